import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy

import exactmdp as em
from tests import brute_force
from tests.teaching.models import CRITERIA, drawn, optimum_or_none

LOOP = em.MDP(
    {"a": {"over": [(1, "b")], "out": [(1, "end", 1)]}, "b": {"over": [(1, "a")], "out": [(1, "end", 1)]}},
    discount=1,
    terminal=["end"],
)


@pytest.mark.parametrize("options", CRITERIA, ids=str)
def test_a_policy_passes_just_if_it_attains_the_optimum(options):
    outcomes = set()
    for seed in range(40):
        _, model, _, mdp = drawn(seed, **options)
        if (best := optimum_or_none(model, mdp)) is None:
            continue
        for policy in itertools.islice(brute_force.all_policies(model), 4):
            optimal = brute_force.policy_values(model, policy, Fraction(str(mdp.discount)), mdp.criterion) == best
            assert em.verify(mdp, optimal_policy=policy).ok == optimal, (seed, policy)
            outcomes.add(optimal)
    assert outcomes == {True, False}


def test_the_better_action_and_the_loss():
    robot = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1, discount=0.9)
    report = em.verify(robot, optimal_policy={"high": "search", "low": "wait"})
    assert report.verdicts == {"high": "exact", "low": "wrong"}
    [check] = report.failures
    assert (check.better, check.loss) == ("recharge", Fraction(900, 59) - (1 + Fraction(9, 10) * Fraction(900, 59)))
    assert "recharge is better" in repr(report)


def test_a_loss_is_positive_when_minimising():
    model = em.MDP({"s": {"cheap": [(1, "s", 1)], "dear": [(1, "s", 4)]}}, discount=0.5, objective="min")
    assert em.verify(model, optimal_policy={"s": "dear"}).failures[0].loss == 3


def test_greedy_actions_that_loop_are_not_optimal():
    [check] = em.verify(LOOP, optimal_policy={"a": "over", "b": "over"}).failures[:1]
    assert (check.better, check.loss) == ("out", 1)
    assert em.verify(LOOP, optimal_policy={"a": "over", "b": "out"}).ok
    assert em.verify(LOOP, optimal_policy="uniform").ok
    partial = em.verify(LOOP, optimal_policy={"a": "over"})
    assert partial.ok
    assert "no action was claimed for 1 state: 'b'" in partial.remarks


def test_a_mixture_of_two_infinities_is_not_optimal():
    transitions = {
        "s": {"up": [(1, "rich")], "down": [(1, "poor")], "out": [(1, "end")]},
        "rich": {"stay": [(1, "rich", 1)]},
    }
    transitions["poor"] = {"stay": [(1, "poor", -1)], "leave": [(1, "rich")]}
    model = em.MDP(transitions, discount=1, terminal=["end"])
    assert not em.verify(model, optimal_policy={"s": {"up": 0.5, "down": 0.5}, "poor": "stay"}).ok
    assert em.verify(model, optimal_policy={"s": {"up": 0.5, "down": 0.5}, "poor": "leave"}).ok
    assert em.verify(model, optimal_policy={"s": {"up": 0.5, "out": 0.5}}).ok  # half of oo is oo
    assert not em.verify(model, optimal_policy={"s": ["up", "out"]}).ok


def test_grids_of_arrows_with_ties():
    arrows = "→ all ← all ←\n↑→ ↑ ↑← ← ←\n" + "N,E N NW N/W ^<\n" * 3
    assert em.verify(em.examples.gridworld_5x5(), optimal_policy=arrows).ok
    report = em.verify(em.examples.gridworld_5x5(), optimal_policy=arrows.replace("↑→", "↑↓"))
    assert [check.key for check in report.failures] == [(1, 0)]


def test_arrays_and_results_as_policies():
    model = em.examples.toolbox_two_state()
    for policy in (np.array([1, 0]), np.array([[0.0, 1.0], [1.0, 0.0]]), em.solve(model).greedy_actions):
        assert em.verify(model, optimal_policy=policy).verdicts == {0: "exact", 1: "exact"}


def test_with_a_horizon():
    model = em.examples.puterman_chan_two_state(discount=1, horizon=2)
    first, last = {1: "a11", 2: "a22"}, {1: "a12", 2: "a22"}
    assert em.verify(model, optimal_policy=first).ok
    assert em.verify(model, optimal_policy=[first, last]).ok
    [check] = em.verify(model, optimal_policy=[first, first]).failures
    assert (check.subject, check.loss) == ("policy(1), 1 step left", 2)


def test_with_parameters_it_must_be_optimal_everywhere():
    model = em.examples.toymaker(discount="g")
    report = em.verify(model, optimal_policy={1: 2, 2: 2})
    assert [check.counterexample["g"] < sympy.Rational(20, 29) for check in report.failures] == [True, True]
    assert em.verify(model.replace(assume=["g >= 20/29"]), optimal_policy={1: 2, 2: 2}).ok
    assert not em.verify(model.replace(assume=["g >= 0.6896"]), optimal_policy={1: 2, 2: 2}).ok


def test_a_tie_at_one_point_does_not_hide_a_loss():
    model = em.MDP({"s": {"none": [(1, "s", 0)], "fee": [(1, "s", "-(x - y)^2")]}}, discount=0)
    for y in (0, 1, -1, "1/2"):
        assert not em.verify(model.subs(y=y), optimal_policy={"s": "fee"}).ok
