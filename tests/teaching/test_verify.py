import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import exactmdp as em

WORLD = em.examples.world_4x3()
ROBOT = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)
FOREST = em.examples.forest()


def worth(value, **options):
    return em.MDP({"s": {"go": [(1, "end", value)]}}, discount=1, terminal=["end"], **options)


def verdict(truth, claim, **options):
    return em.verify(worth(truth), {"s": claim}, **options).verdicts["s"]


@pytest.mark.parametrize(
    ("truth", "claim", "expected"),
    [
        ("-7/4", "-1.75", "exact"),
        ("-7/4", "−1.7", "rounded"),
        ("-7/4", "– 1.8", "rounded"),
        ("-7/4", "-1.70", "wrong"),
        ("-7/4", "1.75", "wrong"),
        ("2/3", "0.66", "truncated"),
        ("2/3", ".67", "rounded"),
        ("2/3", "66.7%", "rounded"),
        ("2/3", "6.7e-1", "rounded"),
        ("2/3", Decimal("0.670"), "wrong"),
        ("2/3", "4/6", "exact"),
        ("2/3", "667/1000", "wrong"),
        ("2/3", Fraction(667, 1000), "wrong"),
        ("2/3", "1", "rounded"),
        ("2/3", 1, "wrong"),
        ("2/3", 2 / 3, "rounded"),
        ("2/3", np.float32(0.667), "rounded"),
        ("2/3", sympy.Float(0.67), "rounded"),
        ("2/3", "0.66666666666666999", "rounded"),
        ("2/3", "0.66666666666676666", "wrong"),
        ("1/3", "0.34", "wrong"),
        ("0.7", "0.6", "wrong"),
        ("-0.07", "0.0", "truncated"),
        ("-0.04", "-0.0", "rounded"),
        ("9.96", "+10.0", "rounded"),
        ("1234", "1.2e3", "rounded"),
        ("sqrt(2)", "1.4142", "rounded"),
        ("sqrt(2)", "2/sqrt(2)", "exact"),
        ("1/(1 + sqrt(2))", "sqrt(2) - 1", "exact"),
        ("1", math.nan, "wrong"),
        ("1", "oo", "wrong"),
    ],
)
def test_verdicts(truth, claim, expected):
    assert verdict(truth, claim) == expected


@given(st.fractions(-50, 50, max_denominator=400), st.integers(0, 3), st.integers(-2, 2))
def test_verdicts_follow_their_definition(truth, places, offset):
    scaled = truth * 10**places
    digits = math.floor(scaled) + offset
    if digits == scaled:
        expected = "exact"
    elif abs(digits - scaled) <= Fraction(1, 2):
        expected = "rounded"
    else:
        expected = "truncated" if digits == math.trunc(scaled) else "wrong"
    assert verdict(truth, f"{Decimal(digits).scaleb(-places):f}") == expected


def test_places_apply_to_floats_only():
    assert [verdict("2/3", 0.6671, places=n) for n in (2, 3, 4)] == ["rounded", "rounded", "wrong"]
    assert verdict("2/3", 0.7, places=3) == "wrong"
    assert verdict("2/3", "0.7", places=3) == "rounded"


@pytest.mark.parametrize("claim", ["oo", "∞", "+inf", math.inf, sympy.oo])
def test_infinite_values(claim):
    report = em.verify(em.examples.racing_car(discount=1), {"cool": claim, "warm": "1e9", "overheated": claim})
    assert list(report.verdicts.values()) == ["exact", "wrong", "wrong"]


@pytest.mark.parametrize(
    "grid",
    [
        "0.812 0.868 0.918 +1\n0.762 # 0.660 −1\n0.705 0.655 0.611 0.388\n",
        "0.812, 0.868, 0.918; 0.762, 0.660; 0.705, 0.655, 0.611, 0.388",
        r"\hline 0.812 & 0.868 & 0.918 & $+1$ \\ 0.762 & & 0.660 & $-1$ \\ 0.705 & 0.655 & 0.611 & 0.388 \\ \hline",
        "| 0.812 | 0.868 | 0.918 | |\n|---|---|---|---|\n| 0.762 | | 0.660 | |\n| 0.705 | 0.655 | 0.611 | 0.388 |",
        ["0.812 0.868 0.918 1", "0.762 0.660 -1", "0.705 0.655 0.611 0.388"],
        [[0.812, 0.868, 0.918, 1], [0.762, None, 0.66, -1], [0.705, 0.655, 0.611, 0.388]],
        np.array([[0.812, 0.868, 0.918, 1], [0.762, np.nan, 0.66, -1], [0.705, 0.655, 0.611, 0.388]]),
        np.array([0.812, 0.868, 0.918, 0.762, 0.66, 0.705, 0.655, 0.611, 0.388]),
    ],
)
def test_layouts(grid):
    report = em.verify(WORLD, grid)
    assert report.ok
    assert list(report.verdicts.values()).count("rounded") == 9


def test_states_named_by_row_and_column_imply_a_grid():
    cells = {(row, column): {"go": [(1, (row, column), 2 * row + column)]} for row in (1, 0) for column in (1, 0)}
    assert em.verify(em.MDP(cells, discount=0), "0 1 / 2 3").ok


def test_forms_of_q():
    # Waiting is optimal, and cutting pays (0, 1, 2) + 0.9 * 26.244.
    rows = [["26.244", "23.6196"], ["29.484", "24.6196"], ["33.484", "25.7"]]
    nested = {s: dict(zip(["wait", "cut"], row, strict=True)) for s, row in enumerate(rows)}
    for q in (rows, np.array(rows, dtype=float), nested, {(s, a): x for s in nested for a, x in nested[s].items()}):
        report = em.verify(FOREST, q_values=q)
        assert (len(report.checks), [check.key for check in report.failures]) == (6, [(2, "cut")])


def test_a_data_frame_is_read_by_its_labels():
    frame = pd.DataFrame({"cut": [25.6, None], "wait": [33.5, 26.2]}, index=[2, 0])
    assert em.verify(FOREST, q_values=frame).verdicts == dict.fromkeys(
        [(2, "cut"), (2, "wait"), (0, "wait")], "rounded"
    )


def test_formulas_are_identities_on_the_domain():
    assert verdict("p + 1", "(p^2 - 1)/(p - 1)") == "exact"
    assert verdict("p + 1", sympy.Symbol("p", positive=True) + 1) == "exact"
    assert verdict("p", "p + 1e-40") == "wrong"
    assert verdict("p", "sqrt(p^2)") == "wrong"
    assert em.verify(worth("p", assume=["p > 0"]), {"s": "sqrt(p^2)"}).ok


def test_a_counterexample_lies_in_the_domain():
    [check] = em.verify(worth("p*q", assume=["p > 7", "0 < q - p < 1/1000"]), {"s": "p^2"}).failures
    p, q = check.counterexample["p"], check.counterexample["q"]
    assert 7 < p < q < p + sympy.Rational(1, 1000)


def test_a_formula_for_the_optimum_must_hold_in_every_region():
    gamma = sympy.Symbol("gamma")
    waiting, charging = 1 / (1 - gamma), 10 * gamma / ((1 - gamma) * (5 + gamma))
    assert em.verify(ROBOT, {"low": waiting}).failures[0].counterexample["gamma"] > sympy.Rational(5, 9)
    assert em.verify(ROBOT.replace(assume=["gamma < 1/2"]), {"low": waiting}).ok
    assert em.verify(ROBOT, {"low": sympy.Piecewise((waiting, 9 * gamma < 5), (charging, True))}).ok
    nearly = sympy.Piecewise((waiting, gamma < sympy.Rational(5555, 10000)), (charging, True))
    assert 0.5555 < em.verify(ROBOT, {"low": nearly}).failures[0].counterexample["gamma"] < sympy.Rational(5, 9)


def test_the_optimum_as_a_max_of_formulas():
    gamma = sympy.Symbol("gamma")
    left, right = 1 / (1 - gamma**2), 2 * gamma / (1 - gamma**2)
    assert em.verify(em.examples.left_or_right(), {"top": sympy.Max(left, right)}).ok
    assert not em.verify(em.examples.left_or_right(), {"top": sympy.Min(left, right)}).ok
    p = sympy.Symbol("p")
    assert verdict("p", sympy.Max((p + 1) ** 2, p**2 + 2 * p + 1, evaluate=False)) == "wrong"


def test_a_decimal_for_a_state_that_no_parameter_touches():
    model = em.examples.puterman_two_state(reward_a="x", discount="0.7")
    assert em.verify(model, {1: "3.3", 2: "-3.3"}).verdicts == {1: "wrong", 2: "rounded"}


def test_floats_never_give_an_exact_verdict():
    model = worth(math.pi)
    assert [em.verify(model, {"s": x}).verdicts["s"] for x in ("3.142", "3.141", "3.2", 3)] == [
        *("rounded", "truncated", "wrong", "wrong")
    ]
    assert "inexact" in repr(em.verify(model, {"s": math.pi, "end": 0}))


def test_breakpoints():
    report = em.verify(em.examples.inventory(discount="g"), breakpoints=["5 - sqrt(21)", "0", (0.42, 0.87), (0, 0.5)])
    assert list(report.verdicts.values()) == ["exact", "wrong", "exact", "wrong"]
    assert "0.876209187" in report.remarks[0]
    assert not em.verify(ROBOT, breakpoints=[]).ok
    assert em.verify(em.examples.racing_car(discount="g"), breakpoints=[]).ok
    assert not em.verify(em.examples.racing_car(discount="g"), breakpoints=0.5).ok
    assert em.verify(em.examples.world_101x3(), breakpoints="0.9844").verdicts == {"0.9844": "rounded"}


def test_a_report_shows_failures_first_and_text_as_text():
    model = em.MDP({s: {"go": [(1, s, 1)]} for s in [*range(40), "<b>"]}, discount=0)
    report = em.verify(model, ["1"] * 40 + ["2.0"])
    assert not report
    assert repr(report).splitlines()[0] == "Not OK, 41 claims: 40 exact, 1 wrong"
    assert repr(report).splitlines()[2].startswith("V(<b>)")
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_()
    assert pickle.loads(pickle.dumps(report)).verdicts == report.verdicts


@pytest.mark.parametrize(
    ("model", "claims", "message"),
    [
        (FOREST, {}, "nothing to verify"),
        (FOREST, {"values": {}}, "nothing to verify"),
        (FOREST, {"policy": "uniform"}, "optimal_policy="),
        (FOREST, {"values": {7: 1}}, "values: unknown state 7"),
        (FOREST, {"values": [1, 2]}, "2 entries and 3 states"),
        (FOREST, {"values": 3}, "cannot read 3"),
        (FOREST, {"values": [[1, 2], [3, 4]]}, "no grid"),
        (FOREST, {"values": {0: "1,5"}}, r"values\[0\].*with a point"),
        (FOREST, {"values": {0: "__import__('os')"}}, "cannot read"),
        (FOREST, {"values": {0: 1.0}, "places": "two"}, "places"),
        (FOREST, {"q_values": {(0, "wiat"): 1}}, "did you mean 'wait'"),
        (FOREST, {"q_values": {0: 1}}, "not a state and an action"),
        (FOREST, {"optimal_policy": {0: "burn"}}, "unknown action 'burn'"),
        (FOREST, {"optimal_policy": {0: {"wait": 0.5}}}, "sum to"),
        (FOREST, {"breakpoints": [0.5]}, "one free parameter"),
        (ROBOT, {"values": {"low": "1/(1 - gama)"}}, "did you mean 'gamma'"),
        (ROBOT, {"breakpoints": ["gamma"]}, "not a number"),
        (ROBOT, {"breakpoints": [(1, 0)]}, "lower end first"),
        (em.examples.gambler(), {"optimal_policy": {26: "99"}}, "unknown action '99'"),
        (WORLD, {"values": "1 2 3 4 / 1 2 3 4"}, "2 rows and the grid has 3"),
        (WORLD, {"values": "1 2 3 4 / 1 / 1 2 3 4"}, "row 1"),
        ("forest", {"values": [1]}, "not a model"),
    ],
)
def test_bad_claims(model, claims, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.verify(model, **claims)
