import pytest
import sympy

import exactmdp as em
from tests.textbook.exactly import fractions, g, r, read, same

CELLS = [(1, 3), (2, 3), (3, 3), (1, 2), (3, 2), (1, 1), (2, 1), (3, 1), (4, 1)]
POLICY = dict(zip(CELLS, "RRRUUULLL", strict=True))
UTILITIES = {
    3: "9479/11680 1267/1460 67/73 1779/2336 241/365 4119/5840 3827/5840 1339/2190 3823/9855",
    4: "49731/58400 6627/7300 1748/1825 46811/58400 1278/1825 21763/29200 20303/29200 7133/10950 21086/49275",
}


@pytest.mark.parametrize("edition", [3, 4])
def test_utilities(edition):
    solution = em.solve(em.examples.world_4x3(edition=edition))
    assert read(solution.values, CELLS) == fractions(UTILITIES[edition])
    assert solution.policy == POLICY


@pytest.mark.parametrize(("edition", "slope"), [(3, 7805), (4, 6637)])
def test_utility_in_the_step_reward(edition, slope):
    value = em.evaluate(em.examples.world_4x3(step_reward=r, edition=edition), POLICY).initial_value
    assert same(value, sympy.Rational(71, 73) + slope * r / 1168)


def test_fixed_sequence_of_moves():
    model = em.examples.world_4x3(horizon=5).reaching([(4, 3)])
    moves = [dict.fromkeys(CELLS, move) for move in "UURRR"]
    assert [em.evaluate(model, moves).initial_value] == fractions("4097/12500")


@pytest.mark.parametrize("edition", [3, 4])
def test_every_breakpoint(edition):
    solution = em.solve(em.examples.world_4x3(step_reward="r", edition=edition).replace(assume=["r < 0"]))
    assert list(solution.breakpoints) == fractions(
        "-40888/24785 -258048/164965 -9216/12605 -36864/81445 -20736/243985 -165632/3694415 -544/19885 -32/1445"
    )
    policies = " ".join("".join(read(region.policy, CELLS)) for region in solution.regions)
    assert policies == "RRRURRRRU RRRUURRRU RRRUURRUU RRRUUURUU RRRUUURUL RRRUUULUL RRRUUULLL RRRULULLL RRRULULLD"


def test_a_positive_step_reward_is_worth_infinity():
    last = em.solve(em.examples.world_4x3(step_reward="r")).regions[-1]
    assert last.sample["r"] > 0
    assert last.initial_value == sympy.oo


def test_left_and_up_do_not_tie():
    q = em.solve(em.examples.world_4x3(edition=4)).q_values
    assert [q[(3, 1), "L"], q[(3, 1), "U"]] == fractions("7133/10950 997393/1576800")


def test_breakpoint_of_degree_100():
    solution = em.solve(em.examples.world_101x3(discount=g))
    [root], (up, down) = solution.breakpoints, solution.regions
    assert (up.policy["start"], down.policy["start"]) == ("Up", "Down")
    assert same(up.initial_value, 50 * g - g**2 * (1 - g**100) / (1 - g))
    assert root.poly.all_coeffs() == [1] * 100 + [-50]
    assert float(root) == pytest.approx(0.984397669206, abs=5e-13)


def test_three_states():
    model = em.examples.three_states()
    assert read(em.evaluate(model, {1: "b", 2: "b"}).values, [1, 2]) == [-10, -20]
    assert read(em.evaluate(model, {1: "a", 2: "a"}).values, [1, 2]) == [-sympy.oo, -sympy.oo]
    assert read(em.solve(model).values, [1, 2]) == fractions("-10 -25/2")
    assert em.solve(model).policy == em.solve(model.replace(discount=g)).policy == {1: "b", 2: "a"}
