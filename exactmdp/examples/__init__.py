"""Models from textbooks. Each takes its constants as keywords, numbers or symbols, and then any option of ``MDP``."""

from collections.abc import Callable

from exactmdp.examples.courses import (
    forest,
    gamblers_ruin,
    growth,
    knuth_yao_die,
    racing_car,
    student_mdp,
    student_mrp,
    toolbox_two_state,
)
from exactmdp.examples.games import tic_tac_toe
from exactmdp.examples.jack import car_rental
from exactmdp.examples.operations_research import (
    automobile_replacement,
    inventory,
    now_or_forever,
    puterman_chan_two_state,
    puterman_two_state,
    toymaker,
)
from exactmdp.examples.printed import PRINTED, Printed
from exactmdp.examples.research import admission_control, hiv_therapy, maintenance, selfish_mining
from exactmdp.examples.russell_norvig import three_states, world_4x3, world_101x3
from exactmdp.examples.sutton_barto import (
    BAIRD_FEATURES,
    baird,
    cliff_walking,
    gambler,
    gridworld_4x4,
    gridworld_5x5,
    left_or_right,
    random_walk,
    recycling_robot,
    short_corridor,
    windy_gridworld,
)
from exactmdp.model.mdp import MDP

__all__ = [  # noqa: RUF022  # the models are in the order of the catalogue
    "recycling_robot",
    "gridworld_5x5",
    "left_or_right",
    "gridworld_4x4",
    "gambler",
    "random_walk",
    "windy_gridworld",
    "cliff_walking",
    "short_corridor",
    "baird",
    "car_rental",
    "tic_tac_toe",
    "world_4x3",
    "world_101x3",
    "three_states",
    "puterman_two_state",
    "inventory",
    "puterman_chan_two_state",
    "now_or_forever",
    "toymaker",
    "automobile_replacement",
    "student_mrp",
    "student_mdp",
    "racing_car",
    "forest",
    "toolbox_two_state",
    "growth",
    "knuth_yao_die",
    "gamblers_ruin",
    "hiv_therapy",
    "selfish_mining",
    "maintenance",
    "admission_control",
    "BAIRD_FEATURES",
    "CATALOGUE",
    "PRINTED",
    "Printed",
]

#: Every example by name. Each can be called with no arguments, and its docstring's first line is its summary.
CATALOGUE: dict[str, Callable[..., MDP]] = {name: globals()[name] for name in __all__ if name.islower()}
