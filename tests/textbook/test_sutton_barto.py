import collections

import pytest
import sympy

import exactmdp as em
from tests.textbook.exactly import fractions, g, p, read, same, same_radical

a, b, rs, rw = sympy.symbols("a b rs rw")
c, D, E = b * rs - 3 * (1 - b), 1 + g * (1 - a), (1 - g) * (1 + g * (1 - a - b))
ROBOT = {
    ("search", "recharge"): (rs / ((1 - g) * D), g * rs / ((1 - g) * D)),
    ("search", "search"): (((1 - b * g) * rs + g * (1 - a) * c) / E, ((1 - a * g) * c + g * (1 - b) * rs) / E),
    ("search", "wait"): ((rs + g * (1 - a) * rw / (1 - g)) / (1 - a * g), rw / (1 - g)),
    ("wait", "search"): (rw / (1 - g), (c + g * (1 - b) * rw / (1 - g)) / (1 - b * g)),
    ("wait", "wait"): (rw / (1 - g), rw / (1 - g)),
    ("wait", "recharge"): (rw / (1 - g), g * rw / (1 - g)),
}
CORNER_CLASSES = [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]


def robot(high, low):
    model = em.examples.recycling_robot(alpha=a, beta=b, r_search=rs, r_wait=rw, discount=g)
    return em.evaluate(model, {"high": high, "low": low})


@pytest.mark.parametrize("policy", ROBOT)
def test_robot_closed_forms(policy):
    assert all(map(same, read(robot(*policy).values, ["high", "low"]), ROBOT[policy], strict=True))


def test_robot_advantages():
    result = robot("search", "recharge")
    assert same(result.q_values["low", "wait"] - result.values["low"], rw - g * rs / D)
    assert same(result.q_values["low", "search"] - result.values["low"], b * rs * (1 - a * g) / D - 3 * (1 - b))


def test_robot_breakpoint():
    solution = em.solve(em.examples.recycling_robot(alpha="4/5", beta="3/5", r_search=2, r_wait=1))
    assert list(solution.breakpoints) == fractions("5/9")
    assert [list(region.policy.values()) for region in solution.regions] == [["search", "wait"], ["search", "recharge"]]
    assert list(solution.at(gamma="9/10").values.values()) == fractions("1000/59 900/59")


def test_gridworld_under_the_uniform_policy():
    values = em.evaluate(em.examples.gridworld_5x5(), "uniform").values
    assert [values[cell] * 63930087070970054436332951 for cell in [(0, 1), (0, 3), (2, 2)]] == [
        561900194067938611806437000,
        340259423667866966442001300,
        43032189310060237135680690,
    ]


def test_gridworld_optimum():
    solution = em.solve(em.examples.gridworld_5x5())
    discount, at_a, at_b = fractions("9/10 1000000/40951 795245/40951")
    steps = ["101..", "21234", "32345", "43456", "54567"]
    expected = {(i, j): discount ** int(k) * at_a for i, row in enumerate(steps) for j, k in enumerate(row) if k != "."}
    assert dict(solution.values) == expected | {(0, 3): at_b, (0, 4): discount * at_b}
    actions = ["E NSEW W NSEW W", "NE N NW W W", *["NE N NW NW NW"] * 3]
    assert ["".join(found) for found in solution.greedy_actions.values()] == " ".join(actions).split()
    formulas = em.evaluate(em.examples.gridworld_5x5(discount=g), dict(solution.policy)).values
    assert same(formulas[0, 1], 10 / (1 - g**5))
    assert same(formulas[0, 3], 5 * (1 + g**5) / (1 - g**5))


def test_left_or_right():
    solution = em.solve(em.examples.left_or_right(discount=g))
    left, right = solution.regions
    assert list(solution.breakpoints) == fractions("1/2")
    assert (left.policy["top"], right.policy["top"]) == ("left", "right")
    assert same(left.values["top"], 1 / (1 - g**2))
    assert same(right.values["top"], 2 * g / (1 - g**2))
    assert [solution.at(g="1/2").values["top"]] == fractions("4/3")
    assert solution.at(g="1/2").greedy_actions["top"] == ("left", "right")


def test_corner_gridworld_sweeps():
    trace = em.value_iteration(em.examples.gridworld_4x4(), 10, policy="uniform")
    for sweeps, values in {
        1: "-1 -1 -1 -1 -1",
        2: "-7/4 -2 -2 -2 -2",
        3: "-39/16 -47/16 -3 -23/8 -3",
        10: "-201129/32768 -136845/16384 -293841/32768 -253539/32768 -276163/32768",
    }.items():
        assert read(trace[sweeps].values, CORNER_CLASSES) == fractions(values)


def test_corner_gridworld_limits():
    model = em.examples.gridworld_4x4()
    uniform = em.evaluate(model, "uniform")
    assert read(uniform.values, CORNER_CLASSES) == [-14, -20, -22, -18, -20]
    assert (uniform.q_values[(2, 3), "S"], uniform.q_values[(1, 3), "S"]) == (-1, -15)
    assert read(em.solve(model).values, CORNER_CLASSES) == [-1, -2, -3, -2, -3]
    assert read(em.policy_iteration(model)[-1].values, CORNER_CLASSES) == [-1, -2, -3, -2, -3]


def test_car_rental():
    model = em.examples.car_rental()
    solution = em.solve(model)
    assert (solution.method, solution.exact) == ("numeric", False)
    assert read(solution.values, [(0, 0), (10, 10), (20, 20)]) == pytest.approx(
        [421.4141, 574.9483, 636.9896], abs=5e-5
    )
    assert "".join(str(solution.policy[20, cars]) for cars in range(21)) == "555544333322222111000"
    trace = em.policy_iteration(model, start=lambda _: 0)
    assert (len(trace), trace.converged, trace.exact) == (5, True, False)
    assert trace[-1].policy == solution.policy


@pytest.mark.parametrize(("chance", "at_20"), [("2/5", "64/589"), ("1/4", "7/247")])
def test_gambler_ties(chance, at_20):
    solution = em.solve(em.examples.gambler(p=chance))
    assert [solution.values[20]] == fractions(at_20)
    assert collections.Counter(map(len, solution.greedy_actions.values())) == {1: 27, 2: 48, 3: 24}
    assert all(min(s, 100 - s) in solution.greedy_actions[s] for s in range(1, 100))


def test_gambler_values_and_stakes():
    solution = em.solve(em.examples.gambler())
    assert read(solution.values, [25, 50, 75]) == fractions("4/25 2/5 16/25")
    numerators = [solution.values[s] * 2384184279361225 for s in (1, 51, 99)]
    assert numerators == [4924830119296, 961060956923434, 2299147500532684]
    stakes = {12: (12,), 13: (12, 13), 25: (25,), 26: (1, 24, 26), 37: (12, 13, 37), 49: (1, 49), 50: (50,)}
    stakes |= {51: (1, 49), 64: (11, 14, 36), 75: (25,)}
    assert {s: solution.greedy_actions[s] for s in stakes} == stakes


def test_gambler_bold_play_in_closed_form():
    values = em.evaluate(em.examples.gambler(p=p), lambda s: min(s, 100 - s)).values
    expected = [p**2, p, p * (2 - p), p**3 * (2 - p) / (1 - p**2 * (1 - p) ** 2)]
    assert all(map(same, read(values, [25, 50, 75, 20]), expected, strict=True))


def test_gambler_with_the_odds_has_no_false_ties():
    solution, odds = em.solve(em.examples.gambler(p="11/20")), sympy.Rational(9, 11)
    assert set(solution.greedy_actions.values()) == {(1,)}
    assert all(solution.values[s] == (1 - odds**s) / (1 - odds**100) for s in range(1, 100))


def test_random_walk():
    assert read(em.solve(em.examples.random_walk()).values, range(1, 6)) == fractions("1/6 2/6 3/6 4/6 5/6")
    assert same(em.evaluate(em.examples.random_walk(discount=g), {}).initial_value, g**2 / (2 * (4 - 3 * g**2)))


@pytest.mark.parametrize(("moves", "value"), [(4, -15), (8, -7), (9, -7)])
def test_windy_gridworld(moves, value):
    model = em.examples.windy_gridworld(moves=moves)
    assert len(model.actions((0, 0))) == moves
    assert em.solve(model).initial_value == value


def test_cliff_walking():
    model = em.examples.cliff_walking()
    assert em.solve(model).initial_value == -13
    assert model.outcomes((2, 5), "S") == [(1, (3, 0), -100)]


def test_short_corridor():
    result = em.evaluate(em.examples.short_corridor(), lambda _: {"right": p, "left": 1 - p})
    assert same(result.initial_value, -2 * (2 - p) / (p * (1 - p)))
    [best] = [x for x in sympy.solve(result.initial_value.diff(p), p) if 0 < x < 1]
    assert best == 2 - sympy.sqrt(2)
    assert same_radical(result.at(p=best).initial_value, -6 - 4 * sympy.sqrt(2))
    assert [result.at(p=x).initial_value for x in (0.95, 0.05)] == fractions("-840/19 -1560/19")
