"""Models from textbooks. Each takes its constants as keywords, numbers or symbols, and then any option of ``MDP``."""

from exactmdp.examples.russell_norvig import world_4x3
from exactmdp.examples.sutton_barto import gridworld_5x5, recycling_robot

__all__ = ["gridworld_5x5", "recycling_robot", "world_4x3"]
