import pytest
import sympy

import exactmdp as em
from tests.textbook.exactly import fractions, g, read, same, same_radical


def average(model):
    return model.replace(criterion="average")


def values_of(result):
    return list(result.values.values())


def actions_of(result):
    return list(result.policy.values())


def test_puterman_two_state():
    solution = em.solve(em.examples.puterman_two_state(discount=g))
    low, high = solution.regions
    assert list(solution.breakpoints) == fractions("10/11")
    assert (low.policy[1], high.policy[1]) == ("b", "a")
    assert same(low.values[1], (10 - 11 * g) / (1 - g))
    assert same(high.values[1], (10 - 11 * g) / ((2 - g) * (1 - g)))
    assert same(high.values[2], -1 / (1 - g))
    assert solution.at(g="10/11").values[1] == 0
    assert values_of(em.solve(em.examples.puterman_two_state())) == fractions("-60/7 -20")


def test_inventory_over_three_periods():
    solution = em.solve(em.examples.inventory(discount=1, horizon=3))
    for left, order, values in ((1, 0, "0 5 6 5"), (2, 2, "2 6.25 10 10.5"), (3, 3, "67/16 129/16 97/8 227/16")):
        assert values_of(solution.stage(left)) == fractions(values)
        assert actions_of(solution.stage(left)) == [order, 0, 0, 0]


def test_inventory_for_ever():
    solution = em.solve(em.examples.inventory())
    assert [4244 * value for value in values_of(solution)] == [74405, 92185, 107985, 116845]
    assert actions_of(solution) == [3, 0, 0, 0]
    assert values_of(em.solve(average(em.examples.inventory()))) == fractions("97/44") * 4


def test_inventory_breakpoints():
    solution = em.solve(em.examples.inventory(discount=g))
    first, second = solution.breakpoints
    assert same_radical(first, 5 - sympy.sqrt(21))
    assert same_radical(second, (2 * sympy.sqrt(94) - 8) / 13)
    assert list(map(actions_of, solution.regions)) == [[order, 0, 0, 0] for order in (0, 2, 3)]


def test_puterman_chan_closed_form():
    result = em.evaluate(em.examples.puterman_chan_two_state(discount=g), {1: "a11", 2: {"a21": 0.5, "a22": 0.5}})
    below = (1 - g) * (1 - 3 * g / 5)
    assert same(result.values[1], (3 - 27 * g / 10) / below)
    assert same(result.values[2], 3 * (6 * g - 5) / 10 / below)
    assert [result.at(g=0.9).values[1]] == fractions("285/23")


@pytest.mark.parametrize(
    ("policy", "values", "gain_and_gap"),
    [
        ("a11 a21", "-150/7 -50", None),
        ("a11 a22", "435/16 205/8", "8/3 5/3"),
        ("a12 a21", "-40 -50", "-5 10"),
        ("a12 a22", "1025/34 475/17", "20/7 15/7"),
    ],
)
def test_puterman_chan_policies(policy, values, gain_and_gap):
    model = em.examples.puterman_chan_two_state()
    assert values_of(em.evaluate(model, policy.split())) == fractions(values)
    if gain_and_gap:
        result = em.evaluate(average(model), policy.split())
        assert [result.values[1], result.bias[1] - result.bias[2]] == fractions(gain_and_gap)


def test_puterman_chan_optimum():
    model = em.examples.puterman_chan_two_state(discount=g)
    assert actions_of(em.solve(model)) == ["a12", "a22"]
    stages = em.solve(model.replace(discount=1, horizon=2))
    assert (values_of(stages.stage(1)), actions_of(stages.stage(1))) == ([5, 2], ["a12", "a22"])
    assert (values_of(stages), actions_of(stages)) == (fractions("37/5 26/5"), ["a11", "a22"])


def test_puterman_chan_average_policy_iteration():
    trace = em.policy_iteration(average(em.examples.puterman_chan_two_state()), start={1: "a12", 2: "a21"})
    assert list(map(actions_of, trace)) == [["a12", "a21"], ["a11", "a22"], ["a12", "a22"]]
    last = trace[-1]
    shift = last.values[1] - last.bias[2]  # the book shows r + Ph, with h(2) = 0
    assert [q + shift for q in last.q_values.values()] == fractions("33/7 5 -5 20/7")


def test_now_or_forever():
    solution = em.solve(em.examples.now_or_forever())
    assert list(solution.breakpoints) == fractions("1/2")
    assert [region.policy["start"] for region in solution.regions] == ["now", "forever"]


def test_toymaker():
    model = em.examples.toymaker()
    stages = em.solve(model.replace(discount=1, horizon=4))
    totals = [value for left in range(1, 5) for value in values_of(stages.stage(left))]
    assert totals == fractions("6 -3 8.2 -1.7 10.22 0.23 12.222 2.223")
    for action, values in ((1, "1410/91 510/91"), (2, "2020/91 160/13")):
        assert values_of(em.evaluate(model, {1: action, 2: action})) == fractions(values)
        result = em.evaluate(average(model), {1: action, 2: action})
        assert (values_of(result), result.bias[1] - result.bias[2]) == ([action, action], 10)


def test_toymaker_switches_both_states_at_once():
    solution = em.solve(em.examples.toymaker(discount=g))
    assert list(solution.breakpoints) == fractions("20/29")
    assert list(map(actions_of, solution.regions)) == [[1, 1], [2, 2]]


def keeping(first, last):
    return ["keep" if first <= age <= last else 12 for age in range(1, 41)]


def test_automobile_replacement():
    solution = em.solve(em.examples.automobile_replacement())
    assert read(solution.values, [1, 40]) == fractions("3116406523506347001151057430/20645859466135059605927897") * 2
    assert actions_of(solution) == keeping(3, 25)
    assert actions_of(em.solve(em.examples.automobile_replacement(discount=0.97))) == keeping(4, 26)


def test_automobile_replacement_from_the_myopic_policy():
    trace = em.policy_iteration(em.examples.automobile_replacement(), start_values=0)
    gains = [250, 193.8931, 162.4387, 157.0734, 151.0498, 150.9878, 150.9458]
    assert [float(step[1]) for step in trace] == pytest.approx(gains, abs=5e-5)
