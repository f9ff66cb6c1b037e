import math
from collections import Counter

import numpy as np
import pytest
import sympy

import exactmdp as em
from exactmdp import learning

ROBOT = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1, discount=0.9, initial="high")


def test_a_seed_fixes_the_trials():
    first, again, other = (learning.simulate(ROBOT, "uniform", 3, steps=20, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_trials_occur_as_often_as_their_probability():
    seen = Counter(map(tuple, learning.simulate(ROBOT, "uniform", 4000, steps=2)))
    chances = {trial: learning.trial_probability(ROBOT, "uniform", trial) for trial in seen}
    assert sum(chances.values()) == 1
    for trial, p in chances.items():
        assert abs(seen[trial] - 4000 * p) < 4 * math.sqrt(4000 * p * (1 - p))


@pytest.mark.parametrize(
    ("mdp", "policy"),
    [
        (em.examples.world_4x3(discount=0.8), "uniform"),
        (ROBOT.replace(horizon=2, final_rewards={"low": 50}), [{"high": "search", "low": "wait"}, "uniform"]),
    ],
)
def test_returns_are_samples_of_the_value(mdp, policy):
    discount = float(mdp.discount)
    returns = [
        sum(discount**i * float(s.reward) for i, s in enumerate(t)) for t in learning.simulate(mdp, policy, 1500)
    ]
    assert abs(np.mean(returns) - em.evaluate(mdp, policy).initial_value) < 4 * np.std(returns) / math.sqrt(1500)


def test_probability_of_a_typed_trial_is_a_formula():
    robot, (a, b) = em.examples.recycling_robot(), sympy.symbols("alpha beta")
    policy = {"high": "search", "low": "search"}
    trial = [("high", "search", "r_search", "low"), ("low", "search", -3, "high")]
    assert learning.trial_probability(robot, policy, trial) == (1 - a) * (1 - b)
    assert learning.trial_probability(robot, policy, [("low", "search", 7, "high")]) == 0
    assert learning.trial_probability(robot, policy, [("low", "search", None, "high")]) == 1 - b
    assert learning.trial_probability(robot, policy, [("low", "wait", None, "low")]) == 0


def test_a_trial_that_cannot_end_is_an_error():
    with pytest.raises(em.ExactMDPError, match="steps="):
        learning.simulate(ROBOT, "uniform")
    with pytest.raises(em.ExactMDPError, match="had not ended"):
        learning.simulate(em.examples.world_4x3(), lambda state: "L")
    with pytest.raises(em.ExactMDPError, match="'alpha' is free"):
        learning.simulate(em.examples.recycling_robot(initial="high"), lambda state: "search", steps=3)


def test_q_learning_finds_the_optimum_and_its_values():
    found = learning.q_learning(ROBOT, 300, steps=100, epsilon=0.5)
    assert found.policy == {"high": "search", "low": "recharge"}
    assert found.loss == {"high": 0, "low": 0}
    assert found.q_values["high", "search"] == pytest.approx(1000 / 59, rel=0.05)


@pytest.mark.parametrize("objective", ["max", "min"])
def test_the_loss_of_a_learner_that_never_explores_is_exact(objective):
    sign = 1 if objective == "max" else -1
    choices = {"s": {"small": [(1, "end", sign * sympy.Rational(1, 3))], "large": [(1, "end", sign)]}}
    mdp = em.MDP(choices, discount=1, terminal=["end"], initial="s", objective=objective)
    runs = [learning.q_learning(mdp, 5, epsilon=0, seed=seed) for seed in range(8)]
    assert {(run.policy["s"], run.initial_loss) for run in runs} == {("small", sympy.Rational(2, 3)), ("large", 0)}
    assert learning.q_learning(mdp, 5, epsilon=0, start=2 * sign).initial_loss == 0


def test_a_policy_that_never_ends_loses_everything():
    corridor = em.gridworld("S......G", step_reward=-1, exits={"G": 0}, discount=1)
    assert learning.q_learning(corridor, 1, steps=1).initial_loss == sympy.oo
    assert learning.q_learning(corridor, 200, step_size=1).initial_loss == 0
