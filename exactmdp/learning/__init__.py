"""Learning from experience, with the exact answer beside it.

A trial is a list of ``(state, action, reward, next_state)``.
"""

from exactmdp.learning import updates as updates  # registers the working of estimates
from exactmdp.learning.active import QLearning, q_learning
from exactmdp.learning.approximation import FixedPoint, td_fixed_point
from exactmdp.learning.curves import LearningCurves, learning_curves
from exactmdp.learning.estimates import Estimates
from exactmdp.learning.fitting import maximum_likelihood_model
from exactmdp.learning.passive import (
    adaptive_dynamic_programming,
    batch_monte_carlo,
    batch_temporal_difference,
    direct_utility,
)
from exactmdp.learning.stepwise import replay, temporal_difference
from exactmdp.learning.trials import Step, simulate, trial_probability, trial_through

__all__ = [
    "Estimates",
    "FixedPoint",
    "LearningCurves",
    "QLearning",
    "Step",
    "adaptive_dynamic_programming",
    "batch_monte_carlo",
    "batch_temporal_difference",
    "direct_utility",
    "learning_curves",
    "maximum_likelihood_model",
    "q_learning",
    "replay",
    "simulate",
    "td_fixed_point",
    "temporal_difference",
    "trial_probability",
    "trial_through",
]
