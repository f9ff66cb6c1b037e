"""Solving with free parameters, against the exact solution of each substituted model."""

import pickle
import random
from fractions import Fraction

import pytest
import sympy

import exactmdp as em
from tests.random_regions import check_line, check_space


@pytest.mark.parametrize("seed", range(90))
def test_random_models_in_one_parameter(seed):
    check_line(seed)


@pytest.mark.parametrize("seed", range(100, 170))
def test_random_models_with_polynomial_rewards_and_probabilities(seed):
    check_line(seed, polynomial=True)


@pytest.mark.parametrize("seed", range(36))
def test_random_models_in_two_parameters(seed):
    check_space(seed)


def choice(rewards, **options):
    """One decision among actions that end at once."""
    return em.MDP({"s": {a: [(1, "end", r)] for a, r in rewards.items()}}, terminal=["end"], discount=1, **options)


def test_touching_without_crossing_is_no_breakpoint():
    solution = em.solve(choice({"a": 0, "b": "-(x^2 - 2)^2"}))
    assert solution.breakpoints == ()
    assert solution.at(x="sqrt(2)").greedy_actions["s"] == ("a", "b")


def test_values_at_a_radical_have_no_radical_below_the_line():
    mdp = em.MDP({"s": {"a": [(1, "s", 1)]}}, discount="g")
    assert em.solve(mdp).at(g="sqrt(2)/2").values["s"] == 2 + sympy.sqrt(2)


def test_a_policy_returns_between_two_roots_of_one_polynomial():
    solution = em.solve(choice({"a": 0, "b": "2 - x^2"}))
    assert solution.breakpoints == (-sympy.sqrt(2), sympy.sqrt(2))
    assert [region.policy["s"] for region in solution.regions] == ["a", "b", "a"]


def test_breakpoints_far_closer_than_floats_can_tell():
    solution = em.solve(choice({"a": 0, "b": "1e-80 - (x - 1/3)^2"}))
    assert solution.breakpoints == tuple(sympy.Rational(1, 3) + s * sympy.Rational(1, 10**40) for s in (-1, 1))


def test_a_root_with_no_radical_is_exact_and_prints_its_decimal():
    solution = em.solve(choice({"a": 0, "b": "x^5 - x - 1"}))
    [root], x = solution.breakpoints, sympy.Symbol("x")
    assert root == sympy.CRootOf(x**5 - x - 1, 0)
    assert sympy.minimal_polynomial(root, x) == x**5 - x - 1
    assert sympy.lambdify(x, solution.values["s"])(2.0) == 29
    assert "1.16730397826" in str(root)
    assert "1.16730397826" in sympy.latex(root)
    assert abs(sympy.N(root**5 - root - 1, 5, maxn=60)) < 1e-50
    assert solution.at(x=root).greedy_actions["s"] == ("a", "b")
    assert em.solve(solution.mdp, at={"x": root}).condition.subs("x", 2) == (
        em.solve(solution.mdp, at={"x": root}).policy["s"] == "b"
    )
    assert pickle.loads(pickle.dumps(solution)).breakpoints == (root,)


def test_the_index_of_a_root_counts_those_outside_the_domain():
    [root] = em.solve(choice({"a": 0, "b": "x^3 - 3*x + 1"}, assume=["x > 1"])).breakpoints
    x = sympy.Symbol("x")
    assert root == sympy.CRootOf(x**3 - 3 * x + 1, 2)


def test_a_pole_is_left_out_of_the_condition():
    solution = em.solve(choice({"a": "1/x^2", "b": -1}))
    [region] = solution.regions
    assert [bool(region.condition.subs("x", v)) for v in (-1, 0, 1)] == [True, False, True]
    with pytest.raises(em.ExactMDPError, match="x = 0"):
        solution.at(x=0)


def test_a_domain_in_two_parts():
    solution = em.solve(choice({"a": "x", "b": 0}, assume=["x^2 >= 1"]))
    assert [str(region.condition) for region in solution.regions] == ["x <= -1", "x >= 1"]


def test_an_exceptional_point_is_excluded_and_solved_again():
    mdp = em.MDP(
        {"s": {"try": [("p", "end", 1), ("1 - p", "s")], "quit": [(1, "end", "1/2")]}}, discount=1, terminal=["end"]
    )
    solution = em.solve(mdp)
    assert solution.values["s"] == 1
    assert [bool(solution.condition.subs("p", v)) for v in (0, 1)] == [False, True]
    assert solution.at(p=0).values["s"] == sympy.Rational(1, 2)
    alone = em.solve(mdp, at={"p": 0})
    assert (alone.policy["s"], str(alone.condition)) == ("quit", "Eq(p, 0)")


def test_infinite_values_change_policy_only_where_they_must():
    loops = {"s": {a: [(1, "s", r)] for a, r in {"short": "1 - x", "long": "2 - x", "late": "x - 1"}.items()}}
    solution = em.solve(em.MDP(loops, discount=1, assume=["0 < x < 3"]))
    assert [region.values["s"] for region in solution.regions] == [sympy.oo] * 2
    assert solution.regions[1].policy["s"] == "late"


def test_a_range_with_no_value_is_named():
    mdp = em.MDP(
        {"s": {"loop": [(1, "s", "r - 2")], "go": [(1, "end")]}},
        discount=1,
        terminal=["end"],
        criterion="shortest_path",
    )
    with pytest.raises(em.NoValueError, match="r > 2"):
        em.solve(mdp)


def test_the_robot_has_three_regions_with_two_inequalities_each():
    regions = em.solve(em.examples.recycling_robot(assume=["r_search > r_wait > 0"])).regions
    assert [tuple(r.policy.values()) for r in regions] == [("search", low) for low in ("search", "wait", "recharge")]
    assert [len(r.inequalities) for r in regions] == [2, 2, 2]


def test_the_robot_without_assumptions_is_covered():
    robot, rng = em.examples.recycling_robot(), random.Random(0)
    regions = em.solve(robot).regions
    for _ in range(40):
        point = {
            s: Fraction(rng.randrange(-997, 997) if s.name[0] == "r" else rng.randrange(1, 101), 101)
            for s in robot.parameters.values()
        }
        [region] = [r for r in regions if r.condition.subs(point)]
        assert {s: v.subs(point) for s, v in region.values.items()} == em.solve(robot.subs(point)).values


def test_at_gives_the_closed_form_and_where_it_stays_optimal():
    robot = em.examples.recycling_robot(alpha="4/5", beta="3/5", r_search=2, r_wait=1)
    solution, gamma = em.solve(robot, at={"gamma": 0.9}), robot.parameters["gamma"]
    assert dict(solution.policy) == {"high": "search", "low": "recharge"}
    assert sympy.cancel(solution.values["high"] - 2 / ((1 - gamma) * (1 + gamma / 5))) == 0
    assert [bool(solution.condition.subs(gamma, sympy.Rational(g))) for g in ("0.55", "5/9", "0.99", "1")] == [
        False,
        True,
        True,
        False,
    ]


def test_at_takes_functions_of_the_parameters():
    solution = em.solve(choice({"a": "exp(t)", "b": "sqrt(2)"}), at={"t": 1})
    assert solution.policy["s"] == "a"
    assert not solution.condition.subs("t", 0)
    with pytest.raises(em.ExactMDPError, match="at="):
        em.solve(choice({"a": "exp(t)", "b": 2}))


@pytest.mark.parametrize("options", [{"step_reward": "r"}, {"step_reward": "r", "discount": "g"}])
def test_past_the_budget_the_error_carries_what_was_found(options):
    with pytest.raises(em.BudgetError, match="at=") as caught:
        em.solve(em.examples.world_4x3(**options), max_regions=3)
    assert len(caught.value.regions) == 3
    assert all(region.condition.subs(region.sample) for region in caught.value.regions)


def test_a_question_that_z3_cannot_decide_is_no_answer(monkeypatch):
    import z3

    monkeypatch.setattr(z3.Solver, "check", lambda self: z3.unknown)
    with pytest.raises(em.BudgetError, match="z3"):
        em.solve(em.examples.recycling_robot())


def test_progress_goes_to_stderr(capsys, monkeypatch):
    monkeypatch.setattr("exactmdp.progress._DELAY_SECONDS", 0)
    monkeypatch.setattr("exactmdp.budget._LOOK_EVERY", 0)
    em.solve(em.examples.world_4x3(step_reward="r"), progress=True)
    printed = capsys.readouterr()
    assert "regions" in printed.err
    assert not printed.out


def test_the_policy_of_several_regions_points_the_way():
    with pytest.raises(em.ExactMDPError, match=r"\.regions.*\.at"):
        _ = em.solve(choice({"a": "x", "b": 0})).policy


def test_the_optimum_on_a_root_of_degree_100():
    solution = em.solve(em.examples.world_101x3(discount="g"))
    [root] = solution.breakpoints
    there = solution.at(g=root)
    start = there.mdp.states[0]
    assert len(there.greedy_actions[start]) == 2
    assert there.values[start] == 0  # the two streams are each other's negatives
    assert "~-44.3867" in repr(there)


def test_an_interval_typesets_as_a_chain():
    table = em.solve(choice({"a": "x", "b": "1/2"}, assume="0 < x < 1")).table().latex()
    assert r"$\displaystyle 0 < x \leq \frac{1}{2}$" in table
