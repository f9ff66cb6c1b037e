"""Conditions in the form that a person would write, which mean what the polynomials do."""

import random

import sympy

import exactmdp as em
from exactmdp.display import printing

BEST = em.solve(em.examples.recycling_robot())


def test_an_inequality_is_solved_where_the_sign_is_known():
    # With V(high) = r_search/((1 - gamma)(1 + gamma - alpha gamma)) and V(low) = gamma V(high), by hand.
    assert {printing.text(inequality) for inequality in BEST.regions[2].inequalities} == {
        "r_search >= r_wait*(1 + gamma - alpha*gamma)",
        "r_wait <= gamma*r_search/(1 + gamma - alpha*gamma)",
        "beta*r_search*(1 - alpha*gamma) <= 3*(1 - beta)*(1 + gamma - alpha*gamma)",  # beta may be 0
    }


def test_each_inequality_has_a_line():
    assert all(line.count("<") + line.count(">") == 1 for line in repr(BEST).splitlines()[2:])


def test_the_forms_hold_exactly_where_the_policy_is_optimal():
    rng, model = random.Random(0), BEST.mdp
    for _ in range(60):
        point = {name: sympy.Rational(rng.randint(0, 3), 3) for name in ("alpha", "beta")}
        point |= {
            "gamma": sympy.Rational(rng.randint(0, 3), 4),
            "r_search": rng.randint(-2, 6),
            "r_wait": rng.randint(-2, 3),
        }
        there, values = model.subs(point), {model.parameters[name]: x for name, x in point.items()}
        best = em.solve(there).values
        for region in BEST.regions:
            is_optimal = em.evaluate(there, dict(region.policy)).values == best
            assert all(inequality.subs(values) for inequality in region.inequalities) == is_optimal
            assert bool(region.condition.subs(values)) == is_optimal


def test_a_condition_can_be_tested_outside_the_domain():
    corner = dict.fromkeys(BEST.parameters.values(), 1)
    assert [region.condition.subs(corner) for region in BEST.regions] == [sympy.false] * 5


def test_only_the_tightest_bound_is_given():
    rows = {"s": {"try": [("a", "end", "r"), ("1 - a", "s")], "quit": [(1, "end", 1)]}}
    for region in em.solve(em.MDP(rows, discount=1, terminal=["end"])).regions:
        assert "a >= 0" not in printing.text(region.condition) or "0 < a" not in printing.text(region.condition)
        assert len([part for part in region.condition.args if part.lhs.name == "a" and part.rel_op[0] == ">"]) == 1
