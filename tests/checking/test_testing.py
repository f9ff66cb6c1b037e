import math

import numpy as np
import pytest

import exactmdp as em

FOREST, BEST = em.examples.forest(), np.array([26.244, 29.484, 33.484])
ROBOT = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1, discount=0.9)


def test_the_tolerance_is_absolute():
    em.testing.assert_values(FOREST, BEST + 9e-7)
    em.testing.assert_values(FOREST, BEST, tolerance=0)
    with pytest.raises(AssertionError, match=r"1 of 3 values differ from V\*(.|\n)*V\(1\).*7371/250.*\+2e-06"):
        em.testing.assert_values(FOREST, BEST + np.array([0, 2e-6, 0]))


@pytest.mark.parametrize(
    ("values", "hint"),
    [(BEST - 3, "one constant"), (-BEST, "wrong sign"), (0.9 * BEST, "first reward"), (BEST * math.nan, "nan")],
)
def test_usual_mistakes_are_named(values, hint):
    with pytest.raises(AssertionError, match=hint):
        em.testing.assert_values(FOREST, values)


def test_nothing_may_be_missing_but_terminal_states():
    em.testing.assert_values(em.examples.racing_car(), {"cool": 3.5, "warm": 2.5})
    with pytest.raises(AssertionError, match=r"no entry.*'warm'"):
        em.testing.assert_values(em.examples.racing_car(), {"cool": 3.5})
    with pytest.raises(AssertionError, match="no action for 1 state: 'low'"):
        em.testing.assert_optimal_policy(ROBOT, {"high": "search"})


def test_values_of_a_policy_and_q():
    slow = {"cool": "slow", "warm": "slow"}
    em.testing.assert_values(em.examples.racing_car(), [2, 2, 0], policy=slow)
    em.testing.assert_q_values(em.examples.racing_car(), np.array([[2, 3], [2, -10], [0, 0]]), policy=slow)
    with pytest.raises(AssertionError, match=r"Q\(cool, fast\)"):
        em.testing.assert_q_values(em.examples.racing_car(), np.array([[2, 3], [2, -10], [0, 0]]))


def test_formulas_infinities_and_inexact_models():
    em.testing.assert_values(em.examples.racing_car(discount="g"), ["(4 - g)/(2 - 2*g)", "(2 + g)/(2 - 2*g)"])
    with pytest.raises(AssertionError, match="at g = "):
        em.testing.assert_values(em.examples.racing_car(discount="g"), ["7/2", "5/2"])
    em.testing.assert_values(em.examples.racing_car(discount=1), [math.inf, math.inf])
    inexact = em.MDP({"s": {"go": [(1, "s", math.pi)]}}, discount=0.5)
    em.testing.assert_values(inexact, [6.283185])
    with pytest.raises(AssertionError):
        em.testing.assert_values(inexact, [6.28318])


def test_any_tie_break_is_optimal():
    em.testing.assert_optimal_policy(em.examples.gambler(), lambda s: min(s, 100 - s))
    with pytest.raises(AssertionError, match="is better"):
        em.testing.assert_optimal_policy(em.examples.gambler(goal=8), lambda _: 1)


def test_a_policy_within_a_tolerance():
    waiting = {"high": "search", "low": "wait"}  # worth 10 in low, where the optimum is 900/59
    em.testing.assert_optimal_policy(ROBOT, waiting, tolerance="310/59")
    with pytest.raises(AssertionError, match="from 'low' it is worth 10"):
        em.testing.assert_optimal_policy(ROBOT, waiting, tolerance=5.25)


def test_one_policy_must_serve_every_step_of_a_horizon():
    with pytest.raises(AssertionError, match="1 step left"):
        em.testing.assert_optimal_policy(em.examples.puterman_chan_two_state(discount=1, horizon=2), ["a11", "a22"])


def test_a_bad_tolerance():
    with pytest.raises(em.ExactMDPError, match="tolerance -1"):
        em.testing.assert_values(FOREST, BEST, tolerance=-1)


def test_a_tolerance_finer_than_the_first_error_bound():
    model = em.MDP({"s": {"good": [(1, "s", math.pi)], "bad": [(1, "s", math.pi - 1e-3)]}}, discount="0.999999")
    em.testing.assert_optimal_policy(model, {"s": "good"})
    em.testing.assert_optimal_policy(model, {"s": "bad"}, tolerance="1000.0001")  # it loses 0.001 / (1 - discount)
    for tolerance in (0, 1, "999.9999"):
        with pytest.raises(AssertionError, match="good is better"):
            em.testing.assert_optimal_policy(model, {"s": "bad"}, tolerance=tolerance)


@pytest.mark.parametrize("horizon", [None, 5])
def test_the_tolerance_holds_for_each_listed_action(horizon):
    with pytest.raises(AssertionError, match="search is better"):
        em.testing.assert_optimal_policy(
            em.MDP({"s": {"search": [(1, "s", 1)], "wait": [(1, "s", 0)]}}, discount=0.5, horizon=horizon),
            {"s": ["search", "wait"]},
            tolerance=1,
        )


@pytest.mark.parametrize("blank", ["", None, "?"])
def test_a_blank_is_no_answer(blank):
    with pytest.raises(AssertionError, match="no entry"):
        em.testing.assert_values(FOREST, [blank, 29.484, 33.484])
    with pytest.raises(AssertionError, match="no entry"):
        em.testing.assert_q_values(em.examples.racing_car(), [[blank, 3.5], [2.5, -10]])
    with pytest.raises(AssertionError, match="no action"):
        em.testing.assert_optimal_policy(FOREST, [blank, "wait", "wait"])
