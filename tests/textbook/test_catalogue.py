import functools
import inspect
from fractions import Fraction

import pytest
import sympy

import exactmdp as em
from tests.textbook.exactly import same

QUICK = [name for name in em.examples.CATALOGUE if name != "car_rental"]
SHAPES = {"goal", "length", "moves", "wind", "edition", "capacity", "ages", "most_stored", "most_output", "options"}
SHAPES |= {"years", "longest"}
IN_THE_LONG_RUN = {"selfish_mining", "maintenance", "admission_control"}


@pytest.mark.parametrize("name", QUICK)
def test_every_example_builds_and_takes_options(name):
    example = em.examples.CATALOGUE[name]
    assert example is getattr(em.examples, name)
    assert example.__doc__.splitlines()[0].endswith(".")
    assert example().exact
    options = {"objective": "min"} if name in IN_THE_LONG_RUN else {"discount": sympy.Symbol("g"), "horizon": 2}
    assert example(**options).options.items() >= options.items()


@pytest.mark.parametrize("name", sorted(set(QUICK) - {"tic_tac_toe", "gambler"}))
def test_every_constant_can_be_a_symbol(name):
    example = em.examples.CATALOGUE[name]
    for keyword, parameter in inspect.signature(example).parameters.items():
        if keyword not in SHAPES and not isinstance(parameter.default, tuple):
            assert "x" in example(**{keyword: "x"}).parameters, keyword


def test_a_small_car_rental_takes_symbols():
    small = functools.partial(em.examples.car_rental, capacity=1, most_moved=1)
    formula = em.evaluate(small(rent="x", requests=["m", 4]), lambda _: 0).values[1, 1]
    assert float(formula.subs({"x": 10, "m": 3})) == pytest.approx(em.evaluate(small(), lambda _: 0).values[1, 1])


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("gambler", {"goal": "n"}, "goal: cannot use 'n'"),
        ("forest", {"ages": 1}, "2 or more"),
        ("windy_gridworld", {"moves": 5}, "give 4, 8 or 9"),
        ("windy_gridworld", {"wind": [1]}, "list of 10"),
        ("automobile_replacement", {"prices": [1]}, "list of 41"),
        ("car_rental", {"requests": [-1, 1]}, "means of counts"),
        ("tic_tac_toe", {"epsilon": 2}, "epsilon"),
    ],
)
def test_bad_constants(name, keywords, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.examples.CATALOGUE[name](**keywords)


LINES = [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6}, {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}]


@functools.cache
def has_won(squares):
    return any(line <= squares for line in LINES)


@functools.cache
def negamax(mine, theirs):
    free = set(range(9)) - mine - theirs
    return -1 if has_won(theirs) else max((-negamax(theirs, mine | {s}) for s in free), default=0)


@functools.cache
def chance_of_winning(crosses, noughts, epsilon):
    """By plain recursion over the game tree, with X to move."""
    if has_won(noughts):
        return 0
    best = 0
    for square in set(range(9)) - crosses - noughts:
        after = crosses | {square}
        if has_won(after):
            return 1
        replies = [noughts | {s} for s in set(range(9)) - after - noughts]
        if replies:
            perfect = [reply for reply in replies if -negamax(after, reply) == negamax(noughts, after)]
            at_random, by_minimax = (
                Fraction(sum(chance_of_winning(after, reply, epsilon) for reply in group), len(group))
                for group in (replies, perfect)
            )
            best = max(best, epsilon * at_random + (1 - epsilon) * by_minimax)
    return best


def test_tic_tac_toe():
    assert em.solve(em.examples.tic_tac_toe(epsilon=0)).initial_value == 0  # perfect play draws
    solution = em.solve(em.examples.tic_tac_toe(epsilon="1/10"))
    assert solution.initial_value == chance_of_winning(frozenset(), frozenset(), Fraction(1, 10))
    formula = em.evaluate(em.examples.tic_tac_toe(epsilon="e"), dict(solution.policy)).initial_value
    assert same(formula.subs("e", sympy.Rational(1, 10)), solution.initial_value)
