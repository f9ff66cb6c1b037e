import itertools
import pickle
from fractions import Fraction

import pytest
import sympy

import exactmdp as em
from tests import brute_force
from tests.latex import compiled, needs_latex
from tests.random_models import random_policy
from tests.small_models import drawn

AWKWARD = ["a_b & 50%", "<b>", r"\input{x}", "#$^~{", "γ", "[0]", (1, "it's")]


def awkward_model(**options):
    pairs = zip(AWKWARD, AWKWARD[1:] + AWKWARD[:1], strict=True)
    transitions = {s: {s: [("p_1", s, 1), ("1 - p_1", t, "r_a_b")], t: [(1, t, 0)]} for s, t in pairs}
    return em.MDP(transitions, **{"discount": "gamma"} | options)


def holds(equations, known):
    return all(equation.lhs.xreplace(known) == equation.rhs.xreplace(known) for equation in equations)


def assigned(equations, values):
    return {
        unknown: sympy.Rational(values[key])
        for key, unknown in zip(equations.subjects, equations.unknowns, strict=True)
    }


@pytest.mark.parametrize("seed", range(12))
def test_brute_force_values_satisfy_every_form_and_conversion(seed):
    rng, model, sign, mdp = drawn(seed)
    discount, policy = Fraction(str(mdp.discount)), random_policy(rng, model) if seed % 2 else None
    v = brute_force.policy_values(model, policy, discount) if policy else brute_force.optimal_values(model, discount)
    pairs = {(s, a): outcomes for s in model for a, outcomes in model[s].items()}
    tables = {
        "v": {s: sign * value for s, value in v.items()},
        "q": {key: sign * brute_force.action_value(outcomes, v, discount) for key, outcomes in pairs.items()},
        "c": {key: sign * discount * sum(p * v[t] for p, t, _ in outcomes) for key, outcomes in pairs.items()},
    }
    known = {}
    for form, values in tables.items():
        known |= assigned(em.bellman_equations(mdp, policy, form=form), values)
    for form, given in itertools.product(tables, repeat=2):
        equations = em.bellman_equations(mdp, policy, form=form, in_terms_of=given)
        assert set(equations.subjects) == set(tables[form])
        assert all(symbol.name[0] == given.upper() for e in equations for symbol in e.rhs.free_symbols)
        assert holds(equations, known)
    assert not holds(em.bellman_equations(mdp, policy), {unknown: value + 1 for unknown, value in known.items()})


def test_sympy_solves_them():
    equations = em.bellman_equations(em.examples.recycling_robot(), {"high": "search", "low": "recharge"})
    alpha, gamma, reward = sympy.symbols("alpha gamma r_search")
    high = sympy.solve(equations, equations.unknowns)[equations.of["high"].lhs]
    assert sympy.cancel(high - reward / ((1 - gamma) * (1 + gamma - alpha * gamma))) == 0
    copy = pickle.loads(pickle.dumps(equations))
    assert (copy, copy.subjects) == (equations, ("high", "low"))


def test_state_rewards_and_terminal_worth():
    equations = em.bellman_equations(em.examples.world_4x3(), em.solve(em.examples.world_4x3()).policy)
    assert sympy.solve(equations)[equations.of[3, 3].lhs] == sympy.Rational(67, 73)


def test_with_a_horizon_each_step_has_its_policy():
    model = em.examples.puterman_chan_two_state(discount=1, horizon=2)
    equations = em.bellman_equations(model, [{1: "a11", 2: "a22"}, {1: "a12", 2: "a22"}])
    assert equations.of[1].lhs.name == "V_2(1)"
    assert sympy.solve(equations)[equations.of[1].lhs] == sympy.Rational(37, 5)


def test_average_reward():
    equations = em.bellman_equations(em.examples.toymaker(discount=1, criterion="average"), {1: 2, 2: 2})
    first, second = equations.unknowns
    gain = sympy.Symbol("g")
    assert sympy.solve(equations, [gain, first]) == {gain: 2, first: second + 10}
    split = em.bellman_equations(em.examples.now_or_forever(discount=1, criterion="average"), {"start": "forever"})
    gains = sympy.solve(split)
    assert {u.name: gains[u] for u in split.unknowns[:3]} == {"g(start)": 1, "g(spent)": 0, "g(invested)": 1}


def test_names_that_print_alike_stay_apart():
    states = [1, "1", (1, 2), "1, 2"]
    model = em.MDP({s: {1: [(1, s)], "1": [(1, s)]} for s in states}, discount=0.5)
    assert len(set(em.bellman_equations(model).unknowns)) == 4
    assert len(set(em.bellman_equations(model, form="q").unknowns)) == 8
    commas = em.MDP({"a, b": {"c": [(1, "a")]}, "a": {"b, c": [(1, "a")]}}, discount=0.5)
    assert len(set(em.bellman_equations(commas, form="q").unknowns)) == 2


def test_an_inexact_model_shows_floats():
    [equation] = em.bellman_equations(em.MDP({"s": {"go": [(1, "s", 2**0.5)]}}, discount=0.5))
    assert str(equation.rhs) == "0.5*V(s) + 1.4142135623731"


@needs_latex
def test_the_latex_compiles(tmp_path):
    model = awkward_model()
    numbers = model.subs(p_1=0.5, r_a_b=2, gamma=0.5)
    parts = [em.bellman_equations(model, policy, form=form).latex() for policy in (None, "uniform") for form in "vqc"]
    parts += [em.bellman_equations(awkward_model(horizon=1)).latex(), em.bellman_equations(model)._repr_latex_()]
    parts += [f"${sympy.latex(em.bellman_equations(model)[0])}$"]
    shown = [em.verify(numbers, ["1.5"] * 7, optimal_policy=lambda s: s), em.value_iteration(numbers, 2)]
    shown += [
        em.policy_iteration(numbers),
        em.value_iteration(em.examples.world_4x3(), 1),
        em.value_iteration(model, 1),
    ]
    parts += [thing._repr_latex_() for thing in shown]
    body = "\n\n".join(parts)
    assert r"V(\text{a\_b \& 50\%})" in body
    compiled(body, tmp_path)


def test_html_shows_names_as_text():
    numbers = awkward_model().subs(p_1=0.5, r_a_b=2, gamma=0.5)
    trace = em.value_iteration(numbers, 1)
    for html in (trace._repr_html_(), trace[1]._repr_html_(), em.bellman_equations(numbers).table().html()):
        assert "<b>" not in html
    assert "&lt;b&gt;" in trace._repr_html_()


def test_an_unknown_form():
    with pytest.raises(em.ExactMDPError, match="choose from 'v', 'q', 'c'"):
        em.bellman_equations(em.examples.forest(), form="u")
