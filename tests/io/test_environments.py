"""Gymnasium's own environments, and tables in their form."""

import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from sympy import Rational

import exactmdp as em


@pytest.mark.parametrize(
    ("name", "discount", "value"),
    [
        ("FrozenLake-v1", 1, Rational(14, 17)),
        ("FrozenLake-v1", 0.9, Rational(4348890, 63127201)),
        ("CliffWalking-v1", 1, -13),
        ("Taxi-v4", 1, Rational(793, 100)),
    ],
)
def test_the_value_at_the_start_and_a_policy_that_attains_it(name, discount, value):
    mdp = em.from_gymnasium(name, discount=discount)
    solution = em.solve(mdp)
    assert solution.initial_value == value
    assert em.evaluate(mdp, solution.policy).initial_value == value


def test_taxi_ends_when_the_passenger_is_delivered():
    assert round(float(em.solve(em.from_gymnasium("Taxi-v4", discount=0.9)).initial_value), 2) == -1.26


@pytest.mark.parametrize("name", ["Taxi-v4", "CliffWalking-v1"])
def test_the_policy_earns_its_value_in_the_real_environment(name):
    env = gymnasium.make(name)
    solution = em.solve(em.from_gymnasium(env, discount=1))
    for seed in range(10):
        observation, _ = env.reset(seed=seed)
        promised, earned, done = solution.values[observation], 0, False
        while not done:
            observation, reward, done, truncated, _ = env.step(solution.policy[observation])
            earned += reward
            assert not truncated
        assert earned == promised


def test_frozen_lake_keeps_its_own_states():
    mdp = em.from_gymnasium("FrozenLake-v1", discount=1)
    assert mdp.states == tuple(range(16))
    assert mdp.terminal == (5, 7, 11, 12, 15)
    assert sorted(mdp.outcomes(0, 0)) == [(Rational(1, 3), 4, 0), (Rational(2, 3), 0, 0)]
    assert em.solve(mdp.reaching([15])).initial_value == Rational(14, 17)


def test_terminated_belongs_to_the_transition():
    zero = np.int64(0)
    table = {zero: {zero: [(0.5, zero, 1, False), (0.5, zero, 1, np.True_), (0.0, 99, 7, False)]}}
    mdp = em.from_gymnasium(SimpleNamespace(P=table), discount=1)
    assert dict(em.solve(mdp).values) == {0: 2, "terminated": 0}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPole-v1", "no transition table"),
        ("FrozenLike-v1", "cannot make"),
        (SimpleNamespace(P={0: {0: [(1, 0, 0)]}}), r"P\[0\]\[0\]"),
        (gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
    ],
)
def test_what_has_no_true_table_is_refused(env, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.from_gymnasium(env, discount=1)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(em.ExactMDPError, match=r'pip install "\.\[gym\]"'):
        em.from_gymnasium("FrozenLake-v1", discount=1)
