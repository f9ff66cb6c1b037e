import functools
import itertools
from fractions import Fraction

import pytest
import sympy
from sympy import Rational

import exactmdp as em
from exactmdp import bandits

UNIFORM = [(1, 1), (1, 1)]


@pytest.mark.parametrize(
    ("horizon", "value"),
    [(0, 0), (1, "1/2"), (2, "13/12"), (3, "5/3"), (4, "41/18"), (5, "26/9"), (6, "421/120"), (10, "16861/2800")],
)
def test_bayes_optimal_values(horizon, value):
    assert em.solve(bandits.bayesian_mdp(UNIFORM, horizon)).initial_value == Rational(value)


def test_three_unlike_arms_against_a_recursion():
    @functools.cache
    def best(arms, left):
        def pull(i, a, b):
            won, lost = ((*arms[:i], arm, *arms[i + 1 :]) for arm in ((a + 1, b), (a, b + 1)))
            return (a * (1 + best(won, left - 1) / 2) + b * best(lost, left - 1) / 2) / (a + b)

        return max(pull(i, *arm) for i, arm in enumerate(arms)) if left else Fraction(0)

    priors = ((Fraction(1, 2), Fraction(1, 2)), (3, 2), (1, 2))
    assert em.solve(bandits.bayesian_mdp(priors, 5, discount=0.5)).initial_value == best(priors, 5)


def test_index_of_the_deterministic_arm():
    """Russell and Norvig's arm, alone and beside one that always pays 1."""
    rewards, half = [0, 2, 0, Rational("7.2"), 0, 0], Rational(1, 2)
    ratios = [sum(r * half**t for t, r in enumerate(rewards[:n])) / (2 - 2 * half**n) for n in range(1, 7)]
    assert ratios == [0, *map(Rational, ["2/3", "4/7", "76/75", "152/155", "304/315"])]
    assert bandits.gittins_index([0, 2, 0, 7.2], discount=0.5) == max(ratios)
    assert bandits.gittins_index([0, 2, 0, 7.2], 2, discount=0.5) == Rational(12, 5)
    both = {i: {"arm": [(1, min(i + 1, 5), r)], "safe": [(1, i, 1)]} for i, r in enumerate(rewards)}
    assert em.solve(em.MDP(both, discount=half)).values[0] == Rational(81, 40)


def test_index_of_a_random_arm_is_the_best_ratio_over_stopping_sets():
    moves = sympy.Matrix([[1, 2, 1], [2, 0, 2], [0, 1, 3]]) / 4
    rewards, discount = sympy.Matrix([1, 5, -2]), Rational(4, 5)
    arm = em.MDP({i: {"pull": [(moves[i, j], j, rewards[i]) for j in range(3)]} for i in range(3)}, discount=discount)
    for state in range(3):
        ratios = []
        for going_on in itertools.product((0, 1), repeat=3):
            visits = (sympy.eye(3) - discount * moves * sympy.diag(*going_on)).inv()[state, :]
            ratios.append((visits * rewards)[0] / sum(visits))
        assert bandits.gittins_index(arm, state) == max(ratios)


def test_index_as_a_function_of_the_discount():
    index = bandits.gittins_index([0, 2, 0, 7.2], discount="g")
    for g in (Rational(1, 10), Rational(1, 2), Rational(9, 10)):
        assert index.subs("g", g) == max(2 * g / (1 + g), (2 * g + 36 * g**3 / 5) / (1 + g + g**2 + g**3))


@pytest.mark.parametrize(
    ("prior", "floor"),
    [((3, 2), 70717), ((7, 4), 69400), ((1, 1), 70288), ((1, 2), 50012), ((2, 1), 80005), ((2, 2), 63463)],
)
def test_brackets_of_beta_arms(prior, floor):
    low, high = bandits.gittins_bracket(prior, discount=0.9, tolerance=1e-8)
    assert Rational(floor, 10**5) < low < high < Rational(floor + 1, 10**5)
    assert high - low <= Rational(1, 10**8)


@pytest.mark.parametrize("tolerance", [0.3, 1e-2, 1e-5])
def test_a_bracket_holds_the_index_of_a_deep_finite_arm(tolerance):
    def pull(state, _):
        a, b = state
        won, lost = (state, state) if a + b > 16 else ((a + 1, b), (a, b + 1))
        return [(Fraction(a, a + b), won, 1), (Fraction(b, a + b), lost, 0)]

    index = bandits.gittins_index(em.explore((2, 1), lambda _: ["pull"], pull, discount="1/4"))  # within 4**-14
    low, high = bandits.gittins_bracket((2, 1), discount="1/4", tolerance=tolerance)
    assert low <= index <= high <= low + tolerance


def test_two_pulls_by_hand():
    """After a success the second pull pays 2/3 or, on the other arm, 1/2; after a failure, 1/3 or 1/2."""
    epsilon, half = sympy.Symbol("epsilon"), Rational(1, 2)

    def total(stay_after_success, stay_after_failure):
        return sympy.expand(1 + (stay_after_success - stay_after_failure) / 12)

    assert bandits.expected_reward(UNIFORM, bandits.Greedy(), 2) == total(1, half)
    assert bandits.expected_reward(UNIFORM, bandits.EpsilonGreedy(epsilon), 2) == total(1 - epsilon / 2, half)
    assert bandits.expected_reward(UNIFORM, bandits.Greedy(initial=half, initial_pulls=2), 2) == total(sympy.S.One, 0)
    assert bandits.expected_reward(UNIFORM, bandits.Thompson(), 2) == total(Rational(2, 3), Rational(1, 3))


def test_three_pulls_against_every_history():
    x = sympy.Symbol("x")

    def greedy(arms):
        first, second = (Fraction(a - 1, max(a + b - 2, 1)) for a, b in arms)
        return Rational(1, 2) if first == second else int(first > second)

    def thompson(arms):
        first, second = (sympy.Poly(x ** (a - 1) * (1 - x) ** (b - 1), x) for a, b in arms)
        return (first * second.integrate()).integrate()(1) / first.integrate()(1) / second.integrate()(1)

    def worth(chance_of_first, arms, left):
        total, first = 0, chance_of_first(arms)
        for i, (a, b) in enumerate(arms if left else ()):
            for won, chance in ((1, Rational(a, a + b)), (0, Rational(b, a + b))):
                after = [*arms[:i], (a + won, b + 1 - won), *arms[i + 1 :]]
                total += (first, 1 - first)[i] * chance * (won + worth(chance_of_first, after, left - 1))
        return total

    assert bandits.expected_reward(UNIFORM, bandits.Greedy(), 3) == worth(greedy, UNIFORM, 3)
    assert bandits.expected_reward(UNIFORM, bandits.Thompson(), 3) == worth(thompson, UNIFORM, 3)


def test_a_prior_averages_the_fixed_bandits():
    p, q = sympy.symbols("p q")
    fixed = bandits.expected_reward(bandits.Bernoulli([p, q]), bandits.Thompson(), 4)
    averaged = sympy.integrate(sympy.expand(fixed), (p, 0, 1), (q, 0, 1))
    assert averaged == bandits.expected_reward(UNIFORM, bandits.Thompson(), 4) < Rational(41, 18)


def test_weights_give_the_running_estimate():
    a, n, i, estimate, *rewards = sympy.symbols("a n i q r1:5")
    weights, running = bandits.reward_weights(a, 4), estimate
    for reward in rewards:
        running += a * (reward - running)
    assert sympy.expand(running - sum(w * x for w, x in zip(weights, [estimate, *rewards], strict=True))) == 0
    first, each = bandits.reward_weights(a, n)
    assert [first.subs(n, 4), *(each.subs({n: 4, i: k}) for k in range(1, 5))] == weights
    assert bandits.reward_weights(lambda k: 1 / k, n) == [0, 1 / n]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bandits.bayesian_mdp((1, 1), 3), "prior of arm 0"),
        (lambda: bandits.bayesian_mdp([(0, 1)], 3), "positive"),
        (lambda: bandits.bayesian_mdp(UNIFORM, 2.5), "horizon"),
        (lambda: bandits.bayesian_mdp(UNIFORM * 5, 100), "max_states"),
        (lambda: bandits.expected_reward(UNIFORM, bandits.UCB(2), 3), "simulate"),
        (lambda: bandits.expected_reward([(0.5, 0.5)] * 2, bandits.Thompson(), 3), "whole numbers"),
        (lambda: bandits.gittins_bracket((1, 1), discount=1), "below 1"),
        (lambda: bandits.gittins_bracket((1, 1), discount=0.9, tolerance=1e-15), "out of reach"),
        (lambda: bandits.gittins_index(em.examples.gridworld_5x5(), (0, 0)), "several actions"),
        (lambda: bandits.gittins_index([1, 2]), "discount"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(em.ExactMDPError, match=words):
        call()
