"""Published results that need several rewards, time or intervals."""

import pytest
from sympy import Rational

import exactmdp as em


@pytest.mark.parametrize(("share", "printed"), [("0.35", 0.37077), ("0.4", 0.48866)])
def test_selfish_mining(share, printed):
    """Sapirshtein, Sompolinsky and Zohar (2016), table 2."""
    best = em.solve(em.examples.selfish_mining(share=share, longest=95), method="numeric")
    assert abs(best.initial_value - printed) + best.error_bound < 5e-6


def test_an_attacker_with_a_quarter_of_the_power_gains_nothing():
    assert em.solve(em.examples.selfish_mining(share="1/4", longest=8)).initial_value == Rational(1, 4)


def test_two_drugs_against_hiv():
    """Briggs, Claxton and Sculpher (2006), exercise 2.5."""
    found = em.frontier(mdp := em.examples.hiv_therapy(), {"life_years": "max", "cost": "min"})
    rounded = [(round(float(p.totals["life_years"]), 2), round(float(p.totals["cost"]))) for p in found.points]
    assert rounded == [(7.99, 44663), (8.94, 50602)]
    assert round(float(found.slopes[0])) == 6276
    assert em.solve(mdp).breakpoints == found.slopes


def test_maintenance():
    """Tijms (2003): repair from condition 4 on, at 0.4338 a day."""
    best = em.solve(em.examples.maintenance())
    assert list(best.policy.values()) == ["run", "run", "run", "repair", "repair"]
    assert round(float(best.values[1]), 4) == 0.4338


@pytest.mark.parametrize("load", [Rational(1, 2), Rational(3, 2)])
def test_admission_control(load):
    """Naor (1969): room for n pays from the fee (n (1 - load) - load (1 - load^n))/(1 - load)^2."""
    wanted = tuple((n * (1 - load) - load * (1 - load**n)) / (1 - load) ** 2 for n in range(1, 6))
    assert em.solve(em.examples.admission_control(arrival=load)).breakpoints == wanted


def test_reaching_a_goal_against_nature():
    """The example in the manual of IntervalMDP.jl (Mathiesen, Lahijanian and Laurenti, 2024)."""
    ends = {
        1: {"a": ["0..0.5", "0.1..0.6", "0.2..0.7"], "b": ["0.5..0.7", "0.3..0.5", "0.1..0.3"]},
        2: {"a": ["0.1..0.6", "0.2..0.5", "0.3..0.4"], "b": ["0.2..0.6", "0.3..0.5", "0.4"]},
    }
    rows = [(s, a, t, p, int(t == 3)) for s in ends for a in ends[s] for t, p in enumerate(ends[s][a], 1)]
    best = em.solve(em.from_rows(rows, terminal=[3], discount=1, horizon=10))
    assert (best.values[1], best.values[2]) == (Rational("0.9597716064"), Rational("0.9710050144"))
    assert dict(best.policy) == {1: "a", 2: "b"}
