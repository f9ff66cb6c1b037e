"""Q-learning and SARSA on given steps, and the fixed point of linear TD."""

import random
from fractions import Fraction

import numpy as np
import pytest
import sympy

import exactmdp as em
from tests import brute_force
from tests.random_models import random_model, random_policy
from tests.teaching.test_working import assert_true

L, E = em.learning, em.examples
TRIAL = [("a", "x", 2, "b"), ("b", "y", 4, "a"), ("a", "x", 2, "b"), ("b", "z", 0, "end")]
BEHAVIOR = dict.fromkeys(range(1, 8), {"dashed": "6/7", "solid": "1/7"})  # noqa: RUF024
SOLID = dict.fromkeys(range(1, 8), "solid")


def random_trial(rng):
    states = [*rng.choices("abc", k=rng.randint(1, 6)), "end"]
    return [(s, rng.choice("xy"), rng.randint(-3, 3), t) for s, t in zip(states, states[1:], strict=False)]  # noqa: RUF007


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
def test_replay_follows_the_book(algorithm):
    rng = random.Random(algorithm)
    for _ in range(50):
        trials, q, history = [random_trial(rng) for _ in range(3)], {}, {}
        for trial in trials:
            for k, (s, a, r, t) in enumerate(trial):
                ahead = "xy" if algorithm == "q-learning" or t == "end" else trial[k + 1][1]
                target = r + Fraction(9, 10) * max(q.get((t, b), 0) for b in ahead)
                q[s, a] = q.get((s, a), 0) + Fraction(1, 4) * (target - q.get((s, a), 0))
                history[f"Q_{len(history) + 1}({s}, {a})"] = sympy.Rational(q[s, a])
        found = L.replay(trials, algorithm, discount=0.9, step_size=0.25, actions=["x", "y"])
        assert {key: value for key, value in found.items() if value or key in q} == q
        assert assert_true(em.explain(found), history | {f"Q_0({s}, {a})": 0 for s in "abc" for a in "xy"})


def test_the_maximum_is_over_the_actions_that_a_state_has():
    trials = [[("b", "y", -4, "end")], [("a", "x", 0, "b")]]
    settings = {"discount": 1, "step_size": 1}
    assert L.replay(trials, "q-learning", **settings)["a", "x"] == -4
    assert L.replay(trials, "q-learning", actions={"b": ["y", "z"]}, **settings)["a", "x"] == 0
    assert L.replay(trials, "q-learning", start={("b", "z"): -1}, **settings)["a", "x"] == -1


def test_sarsa_needs_the_next_action():
    found = L.replay([TRIAL, TRIAL[:1]], "sarsa", discount=0.5, step_size=0.5)
    assert found["a", "x"] == sympy.Rational(3, 2)


def test_symbols_are_compared_where_their_range_settles_it():
    alpha = sympy.Symbol("alpha")
    assert L.replay([TRIAL[:3]], "q-learning", discount=0, step_size="alpha", actions=["x", "y"])["b", "y"] == 4 * alpha
    with pytest.raises(em.ExactMDPError, match=r"step 2: .*depends on the symbols"):
        L.replay([[("a", "x", "r", "a"), ("a", "y", 0, "a")]], "q-learning", discount=1, step_size=1)


def test_each_td_update_is_shown():
    estimates = L.temporal_difference([TRIAL], discount=0.5, step_size=0.5)
    text = em.explain(estimates, "b").text()
    assert "V(b) ← V(b) + 0.5 (4 + 0.5 V(a) - V(b))" in text
    assert "= 0 + 0.5 (4 + 0.5 × 1 - 0) = 2.25" in text
    assert "V(a) ←" not in text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: L.replay([TRIAL], "td", discount=1, step_size=1), "'q-learning', 'sarsa'"),
        (lambda: L.replay([TRIAL], "sarsa", discount=1, step_size=1, actions=["x"]), "step 2: 'b' has no action 'y'"),
        (lambda: em.explain(L.direct_utility([TRIAL], discount=1)), "not made a step at a time"),
        (lambda: em.explain(L.temporal_difference([TRIAL] * 600, discount=1, step_size=1)), "fewer steps"),
        (lambda: L.td_fixed_point(E.baird(), SOLID, {1: [1]}), "state 2 has none"),
        (lambda: L.td_fixed_point(E.baird(), SOLID, lambda s: [1] * s), "state 2 has 2 and 1 has 1"),
        (lambda: L.td_fixed_point(E.baird(), BEHAVIOR, lambda s: [1], behavior=SOLID), "the behavior never does"),
        (lambda: L.td_fixed_point(E.baird(horizon=2), SOLID, lambda s: [1]), "no horizon"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(em.ExactMDPError, match=message):
        call()


def test_baird_diverges_off_policy_alone():
    assert L.td_fixed_point(E.baird(), SOLID, E.BAIRD_FEATURES, behavior=BEHAVIOR).converges is False
    assert L.td_fixed_point(E.baird(), BEHAVIOR, E.BAIRD_FEATURES).converges is True


def test_where_baird_converges():
    condition = L.td_fixed_point(E.baird(discount="g"), SOLID, E.BAIRD_FEATURES, behavior=BEHAVIOR).converges
    x = np.array(list(E.BAIRD_FEATURES.values()), dtype=float)
    for discount in (0.5, 0.88, 0.89, 0.99):
        parts = np.linalg.eigvals(x.T @ (x - discount * x[[6] * 7])).real
        assert bool(condition.subs("g", discount)) == (parts.min() > -1e-9)


def test_a_feature_for_each_state_gives_the_true_values():
    walk = E.random_walk()
    found = L.td_fixed_point(walk, None, np.eye(len(walk.states), dtype=int))
    assert sorted(found.values.values()) == [sympy.Rational(k, 6) for k in range(1, 6)]  # Sutton and Barto, example 6.2
    assert found.converges is True


def test_the_fixed_point_agrees_with_numpy():
    rng, verdicts = random.Random(0), set()
    for _ in range(60):
        model = {
            s: {a: [(p, t if t in range(9) else 0, r) for p, t, r in o] for a, o in acts.items()}
            for s, acts in random_model(rng).items()
            if acts
        }
        policy, uniform = (
            random_policy(rng, model),
            {s: dict.fromkeys(model[s], Fraction(1, len(model[s]))) for s in model},
        )
        x = np.array([[rng.randint(-3, 3) for _ in range(2)] for _ in model])
        (steps, rewards), moves = brute_force.chain(model, policy), brute_force.chain(model, uniform)[0]
        p, b = (np.array([[float(rows[s].get(t, 0)) for t in model] for s in model]) for rows in (steps, moves))
        d = np.diag(np.linalg.matrix_power((b + np.eye(len(b))) / 2, 4096)[0].round(14))
        a, side = x.T @ d @ (x - 0.99 * p @ x), x.T @ d @ np.array([float(rewards[s]) for s in model])
        if abs(np.linalg.det(a)) < 1e-6:
            continue
        found = L.td_fixed_point(em.MDP(model, discount=0.99, initial=0), policy, x, behavior="uniform")
        assert list(map(float, found.weights)) == pytest.approx(np.linalg.solve(a, side), rel=1e-6, abs=1e-8)
        assert found.converges == (np.linalg.eigvals(a).real.min() > 0)
        verdicts.add(found.converges)
    assert verdicts == {True, False}
