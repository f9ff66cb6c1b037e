"""k-armed bandits: simulations of the usual methods, and the exact answers to measure them against."""

from exactmdp.bandits.agents import UCB, EpsilonGreedy, Gradient, Greedy, Thompson
from exactmdp.bandits.arms import Bernoulli, Contextual, Gaussian, ten_armed_testbed
from exactmdp.bandits.bayesian import bayesian_mdp, expected_reward
from exactmdp.bandits.gittins import gittins_bracket, gittins_index
from exactmdp.bandits.simulation import Runs, Study, parameter_study, simulate
from exactmdp.bandits.weights import reward_weights

__all__ = [
    "UCB",
    "Bernoulli",
    "Contextual",
    "EpsilonGreedy",
    "Gaussian",
    "Gradient",
    "Greedy",
    "Runs",
    "Study",
    "Thompson",
    "bayesian_mdp",
    "expected_reward",
    "gittins_bracket",
    "gittins_index",
    "parameter_study",
    "reward_weights",
    "simulate",
    "ten_armed_testbed",
]
