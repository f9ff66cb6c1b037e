import pytest
import sympy
from sympy import sqrt

import exactmdp as em
from tests.textbook.exactly import fractions, g, p, read, same, same_radical

AWAKE = ["C1", "C2", "C3", "Pass", "Pub", "FB"]
DECIDING = ["FB", "C1", "C2", "C3"]


def test_student_mrp():
    discounted = read(em.evaluate(em.examples.student_mrp(), {}).values, AWAKE)
    assert [3505799 * value for value in discounted] == [-17573620, 3304760, 14328275, 35057990, 6690440, -26775920]
    total = read(em.evaluate(em.examples.student_mrp(discount=1), {}).values, AWAKE)
    assert total == fractions("-1016/81 118/81 350/81 10 65/81 -1826/81")


def test_student_mdp():
    model = em.examples.student_mdp()
    assert read(em.evaluate(model, "uniform").values, DECIDING) == fractions("-30/13 -17/13 35/13 96/13")
    assert read(em.solve(model).values, DECIDING) == [6, 6, 8, 10]
    assert list(em.solve(model).q_values.values()) == fractions("6 5 6 5 8 0 10 47/5")


def test_racing_car():
    model, states = em.examples.racing_car(), ["cool", "warm"]
    assert [read(step, states) for step in em.value_iteration(model, 2)] == [[0, 0], [2, 1], fractions("2.75 1.75")]
    assert read(em.evaluate(model, lambda _: "slow").values, states) == [2, 2]
    assert read(em.solve(model).values, states) == fractions("7/2 5/2")
    solution = em.solve(model.replace(discount=g))
    assert read(solution.policy, states) == ["fast", "slow"]
    assert all(
        map(same, read(solution.values, states), [(4 - g) / (2 * (1 - g)), (2 + g) / (2 * (1 - g))], strict=True)
    )
    assert read(em.value_iteration(model.replace(discount=1), 2)[2], states) == fractions("7/2 5/2")
    assert read(em.solve(model.replace(discount=1)).values, states) == [sympy.oo, sympy.oo]


def test_forest():
    model, patient = em.examples.forest(), em.examples.forest(discount=0.96)
    assert read(em.solve(model).values, range(3)) == fractions("26.244 29.484 33.484")
    assert read(em.solve(model.replace(horizon=3)).values, range(3)) == fractions("2.6973 5.9373 9.9373")
    assert read(em.solve(model.replace(criterion="average")).values, range(3)) == fractions("81/25") * 3
    assert read(em.value_iteration(patient, 4)[4], range(3)) == fractions("5.93215488 9.38815488 13.38815488")
    assert read(em.solve(patient).values, range(3)) == fractions("74.6496 78.1056 82.1056")


def test_forest_breakpoint():
    solution = em.solve(em.examples.forest(discount=g))
    [point], (cutting, waiting) = solution.breakpoints, solution.regions
    assert same_radical(point, 5 * (sqrt(2) - 1) / 9)
    assert list(cutting.policy.values()) == ["wait", "cut", "wait"]
    assert list(waiting.policy.values()) == ["wait"] * 3
    assert same(waiting.values[0], 81 * g**2 / (25 * (1 - g)))


def test_toolbox_two_state():
    model = em.examples.toolbox_two_state()
    assert em.solve(model).policy == {0: 1, 1: 0}
    assert read(em.solve(model).values, [0, 1]) == fractions("1825/43 1550/43")
    assert read(em.solve(model.replace(criterion="average")).values, [0, 1]) == fractions("35/9 35/9")


def test_growth():
    model = em.examples.growth()
    solution = em.solve(model)
    assert solution.exact
    assert "".join(map(str, solution.policy.values())) == "0000111223345555"
    weights = {1: 2441271, 2: 1077670, 3: 1474031, 5: 1655390, 6: 1655390, 7: 1796221, 10: 66825}
    assert same_radical(solution.values[0], 9 * sum(weight * sqrt(n) for n, weight in weights.items()) / 9104645)
    assert abs(solution.values[15].evalf(30) - sympy.Rational("23.277617618874907584")) < 1e-18
    shares = em.evaluate(model, solution.policy).stationary_distribution.values()
    assert [89540 * x for x in shares] == [1551, 3690, 5170, 6650, 7249, *[8140] * 6, 6589, 4450, 2970, 1490, 891]


def test_knuth_yao_die():
    model, n = em.examples.knuth_yao_die(p=p), 1 - p + p**2
    faces = [p**2 / (1 + p), p**2 / (1 + p), p * (1 - p) / (1 + p), p**2 * (1 - p) / n, p * (1 - p) ** 2 / n]
    for face, chance in enumerate([*faces, (1 - p) ** 3 / n], 1):
        result = em.evaluate(model.reaching([f"d{face}"]), {})
        assert same(result.initial_value, chance)
        assert [result.at(p=0.5).initial_value] == fractions("1/6")
    assert same(em.evaluate(model, {}).initial_value, (p**4 - 5 * p**3 + 4 * p**2 + p - 3) / ((p**2 - 1) * n))
    assert [em.solve(em.examples.knuth_yao_die()).initial_value] == fractions("11/3")


@pytest.mark.parametrize("start", range(1, 5))
def test_gamblers_ruin(start):
    value, odds = em.evaluate(em.examples.gamblers_ruin(), {}).values[start], (1 - p) / p
    assert same(value, (1 - odds**start) / (1 - odds**5))
    assert value.subs(p, sympy.S.Half) == sympy.Rational(start, 5)
