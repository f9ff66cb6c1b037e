"""Several rewards. Always running fast at discount 9/10, the workshop is "ok" for 1000/127 discounted days."""

import json
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy import optimize
from sympy import Rational

import exactmdp as em
from tests.io.models import workshop

OUTPUT, WEAR = Rational(10000, 127), Rational(1000, 127) * (2 + Rational(27, 100) * 5)
PRICE = (OUTPUT - 40) / WEAR  # running slowly gives 40, with no wear
GOALS = {"output": "max", "wear": "min"}


def test_totals_need_no_formula():
    totals = em.evaluate(workshop(), {"ok": "fast"}).totals
    assert (totals["output"]["ok"], totals["wear"]["ok"]) == (OUTPUT, WEAR)


def test_a_price_has_the_breakpoint_that_the_frontier_and_a_bound_give():
    assert em.solve(workshop(reward="output - price*wear")).breakpoints == (PRICE,)
    assert em.frontier(workshop(), GOALS).slopes == (1 / PRICE,)
    bounded = em.solve(workshop(reward="output", constraints="wear <= 10"))
    assert (bounded.initial_value, bounded.prices) == (40 + 10 * PRICE, (PRICE,))
    assert em.evaluate(workshop(), bounded.policy).totals["wear"]["ok"] == 10


def test_a_symbolic_budget_gives_the_policy_and_the_price_as_formulas():
    solution = em.solve(workshop(reward="output", constraints="wear <= B", assume="B >= 0"))
    [budget], (tight, slack) = solution.parameters.values(), solution.regions
    assert solution.breakpoints == (WEAR,)
    assert (tight.initial_value, tight.prices, tight.totals["wear"]["ok"]) == (40 + PRICE * budget, (PRICE,), budget)
    assert (slack.initial_value, slack.prices, slack.policy["ok"]) == (OUTPUT, (0,), "fast")
    assert [solution.prices[0].subs(budget, x) for x in (0, 100)] == [PRICE, 0]
    # With the share q, the wear is q (2 + 1.35) / (1 - 0.9 (1 - 0.3 q) - 0.81 * 0.3 q).
    share = tight.policy["ok"]["fast"]
    assert sympy.cancel(335 * share / (10 + Rational(27, 10) * share) - budget) == 0
    assert "ok: mix of fast and slow" in str(solution)
    assert all(step.lhs.subs(budget, WEAR) == step.rhs for step in em.explain(solution).equations)
    assert "It is optimal where 0 <= B <= 3350/127" in em.explain(tight, "ok").text()


def test_a_formula_says_so_where_a_share_of_0_breaks_it():
    """With no budget the workshop is never worn, though any budget at all wears it for sure."""
    tight = em.solve(workshop(reward="output", constraints="wear <= B", assume="B >= 0")).regions[0]
    chance = tight.hitting_probability(["worn"])["ok"]
    assert [chance.subs(tight.parameters["B"], x) for x in (0, 1)] == [sympy.nan, 1]


@pytest.mark.parametrize("discount", ["exp(-1/9)", "sqrt(2)*sqrt(3)/3"])
def test_constraints_take_irrational_constants(discount):
    mdp, near = (
        workshop(reward="output", constraints="wear <= 10", discount=d) for d in (discount, float(sympy.S(discount)))
    )
    expected, found = float(em.solve(near).initial_value), em.solve(mdp)
    assert found.initial_value == pytest.approx(expected, rel=1e-12)
    assert found.occupancy["ok", "fast"] * (2 + 1.5 * float(sympy.S(discount))) == pytest.approx(10)


def test_totals_at_an_exceptional_point():
    moves = {"go": [("p", "end", {"a": "x"}), ("1 - p", "s", 0)], "stop": [(1, "end", {"a": 1, "b": "x"})]}
    found = em.solve(em.MDP({"s": moves}, discount=1, terminal=["end"], reward="a"), at={"p": 0, "x": 2})
    assert (found.values["s"], found.totals["b"]["s"]) == (1, 2)
    assert str(found).startswith("Optimal values (exact), where p = 0 and x = 2\n")


def test_a_slack_bound_has_no_price_and_no_mixing():
    bounded = em.solve(workshop(reward="output", constraints=["wear <= 100"]))
    assert (bounded.policy["ok"], bounded.initial_value, bounded.prices) == ("fast", OUTPUT, (0,))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has the rewards 'output', 'wear'; say how they count"),
        ({"reward": "outptu"}, "reward: 'outptu' is not the name of a reward; did you mean 'output'"),
        ({"reward": "output*wear"}, "reward: output\\*wear is not linear"),
        ({"reward": "output + 1"}, "1 multiplies no reward"),
        ({"reward": "output/wear"}, "a ratio of them needs criterion"),
        ({"reward": "output/wear", "criterion": "average", "discount": 1}, "'ok', where the ratio's denominator is 0"),
        ({"reward": "output", "constraints": "wear <= -1"}, "the least that wear can be is 0"),
        ({"reward": "wear", "constraints": "output >= 80"}, "output can be is 10000/127"),
        ({"reward": "output", "constraints": "waer <= 1"}, "did you mean 'wear'"),
        ({"reward": "output", "constraints": "wear^2 <= 1"}, "constraints: .*not linear"),
        ({"reward": "output", "constraints": "wear <= b"}, "for b < 0, constraints: no policy has wear <= b.*assume"),
        ({"reward": "output", "constraints": "wear <= 1", "initial": None}, "initial"),
        ({"reward": "output", "constraints": "wear <= 1", "horizon": 3}, "horizon"),
    ],
)
def test_bad_formulas_and_bounds(options, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.solve(workshop(**options))


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ({"output": "max"}, "two goals"),
        ({"output": "max", "waer": "min"}, "'wear'"),
        (GOALS | {"wear": "low"}, "'min'"),
    ],
)
def test_bad_goals(goals, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.frontier(workshop(), goals)


@pytest.mark.parametrize(
    "make",
    [
        lambda: em.evaluate(workshop(), {"ok": "fast"}),
        lambda: em.solve(workshop(reward="output - wear")),
        lambda: em.solve(workshop(reward="output", constraints="wear <= 100")),
        lambda: em.solve(workshop(reward="output", constraints="wear <= B", assume="B >= 0")),
        lambda: em.frontier(workshop(), GOALS),
    ],
)
def test_results_print_export_and_pickle(make):
    result = make()
    assert str(WEAR) in str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert str(WEAR) in json.dumps(json.loads(em.export(result, "json")))
    assert str(WEAR) in em.export(result, "csv")
    assert r"\frac{3350}{127}" in em.export(result, "latex")
    assert "<mn>3350</mn>" in em.export(result, "html")


def test_a_constrained_optimum_is_verified_and_explained():
    mdp = workshop(reward="output", constraints="wear <= 10")
    assert em.verify(mdp, {"ok": 40 + 10 * PRICE}).ok
    assert not em.verify(mdp, {"ok": OUTPUT}).ok
    assert "The policy mixes fast and slow" in str(em.explain(em.solve(mdp), "ok"))


def test_a_constrained_policy_is_judged_as_a_whole():
    mdp = workshop(reward="output", constraints="wear <= 10")
    report = em.verify(mdp, optimal_policy=em.solve(mdp).policy)
    assert report.ok and not report.remarks


def test_a_frontier_with_a_horizon_shows_the_step_that_changes():
    """A fast last step risks no repair, so it is the first to be worth its wear."""
    found = em.frontier(workshop(horizon=3, discount=1), GOALS)
    assert [row[-1] for row in found.table().rows[:2]] == ["step 1, ok: slow", "step 3, ok: fast"]
    assert json.loads(em.export(found, "json"))["points"][1]["policies"][2]["ok"] == "fast"


def test_a_sweep_follows_a_price():
    swept = em.sweep(workshop(reward="output - price*wear"), {"price": [0, 2]})
    assert [values["ok"] for values in swept.values] == [OUTPUT, 40]


def random_rows(size, seed):
    rng = random.Random(seed)
    for state in range(size):
        for action in range(3):
            paid = {name: rng.randint(1, 9) for name in "abc"}
            targets = [(state + 1) % size, *rng.sample([t for t in range(size) if t != (state + 1) % size], 2)]
            yield from ((state, action, t, Fraction(k, 6), paid) for k, t in enumerate(targets, 1))


def test_constraints_on_a_large_model_with_irrational_constants_are_refused():
    mdp = em.from_rows(random_rows(101, 0), reward="a", constraints="b <= 40", discount="exp(-1/9)", initial=0)
    with pytest.raises(em.UndecidedError, match="decimals in their place"):
        em.solve(mdp)


@pytest.mark.parametrize("criterion", ["total", "average"])
@pytest.mark.parametrize("seed", range(3))
def test_larger_constrained_models_agree_with_a_linear_program(seed, criterion):
    size, is_average = 80, criterion == "average"
    rows, discount, limit = list(random_rows(size, seed)), 1 if is_average else 0.9, 4 if is_average else 40
    flow, paid = np.repeat(np.eye(size), 3, axis=1), np.zeros((3, 3 * size))
    for state, action, target, chance, rewards in rows:
        flow[target, 3 * state + action] -= discount * float(chance)
        paid[:, 3 * state + action] = list(rewards.values())
    start = np.eye(size)[0]
    if is_average:
        flow[0] = 1  # the shares sum to 1, in place of one redundant balance
    wanted = optimize.linprog(-paid[0], paid[1:], [limit, limit], flow, start)
    options = {"discount": discount, "criterion": criterion, "initial": 0}
    found = em.solve(em.from_rows(rows, reward="a", constraints=[f"b <= {limit}", f"c <= {limit}"], **options))
    assert float(found.initial_value) == pytest.approx(-wanted.fun, rel=1e-9)
    assert list(map(float, found.prices)) == pytest.approx(-wanted.ineqlin.marginals, rel=1e-6)
    assert (found.totals["b"][0], found.totals["c"][0]) == (limit, limit)


def test_each_vertex_of_a_larger_frontier_has_its_policys_totals():
    mdp = em.from_rows(random_rows(70, 0), discount=0.5, initial=0)
    found = em.frontier(mdp, {"a": "max", "b": "min"})
    assert len(found.points) > 20
    assert sorted(set(found.slopes)) == list(found.slopes)
    for point in found.points[::10]:
        totals = em.evaluate(mdp, point.policy).totals
        assert dict(point.totals) == {"a": totals["a"][0], "b": totals["b"][0]}


def test_a_ratio_with_a_symbol():
    mdp = em.MDP(
        {"s": {"a": [("p", "s", {"won": 2}), ("1 - p", "s", {"lost": 1})]}},
        criterion="average",
        reward="won/(won + lost)",
    )
    p = sympy.Symbol("p")
    assert sympy.cancel(em.evaluate(mdp).values["s"] - 2 * p / (1 + p)) == 0
