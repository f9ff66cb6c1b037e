import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sympy import Eq, Ne, Piecewise

import exactmdp as em
from exactmdp.cli.main import main

WORLD = em.examples.world_4x3()
ROBOT = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)
FOREST = em.examples.forest()
x, y = sympy.symbols("x y")
HALF = sympy.S.Half


def worth(value, **options):
    return em.MDP({"s": {"go": [(1, "end", value)]}}, discount=1, terminal=["end"], **options)


def best_of(*rewards, **options):
    actions = {i: [(1, "end", reward)] for i, reward in enumerate(rewards)}
    return em.MDP({"s": actions}, discount=1, terminal=["end"], **options)


def counterexample(mdp, claim, **options):
    """None if the claim passes. The model must accept the point."""
    [check] = em.verify(mdp, {"s": claim}, **options).checks
    if not check.verdict.ok:
        mdp.subs(check.counterexample)
    return check.counterexample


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


@pytest.mark.parametrize("kind", [str, Decimal, float])
@pytest.mark.parametrize(
    ("truth", "claim", "places", "expected"),
    [
        ("0.812", "1", 3, "wrong"),
        ("2/3", "0.7", 3, "wrong"),
        ("7/2", "3.5", 3, "exact"),
        ("3.5004", "3.5", 3, "rounded"),
        ("0.8108", "0.81", 3, "truncated"),
        ("2/3", "0.6667", 2, "rounded"),
        ("16.9", "17", 0, "rounded"),
        ("0.4", "0", 0, "rounded"),
    ],
)
def test_places_is_the_least_precision(kind, truth, claim, places, expected):
    assert verdict(truth, kind(claim), places=places) == expected
    assert em.verify(worth(truth), q_values={("s", "go"): kind(claim)}, places=places).verdicts["s", "go"] == expected


def test_text_may_be_finer_than_places_and_a_float_is_judged_at_them():
    assert (verdict("2/3", "0.6671", places=2), verdict("2/3", 0.6671, places=2)) == ("wrong", "rounded")
    assert verdict("1e-18", "0", places=20) == verdict("1e-18", 0.0, places=20) == "wrong"


def test_places_binds_breakpoints():
    claims = ["0.6", "0.556", ("0.6", None), (None, "0.6")]  # about 5/9
    assert list(em.verify(ROBOT, breakpoints=claims).verdicts.values()) == ["rounded", "rounded", "exact", "rounded"]
    report = em.verify(ROBOT, breakpoints=claims, places=3)
    assert list(report.verdicts.values()) == ["wrong", "rounded", "exact", "wrong"]


@pytest.mark.parametrize("blank", ["", " ", None, "?", "-", "#", "."])
def test_a_blank_is_missing(blank):
    car = em.examples.racing_car()
    for claims, key in [
        ({"values": {"cool": blank, "warm": "2.5"}}, "cool"),
        ({"values": {"overheated": blank, "warm": "2.5"}}, "overheated"),
        ({"values": [blank, "2.5", blank]}, "cool"),
        ({"q_values": {"cool": {"slow": blank, "fast": "3.5"}}}, ("cool", "slow")),
        ({"q_values": [[blank, "3.5"], ["2.5", "-10"]]}, ("cool", "slow")),
        ({"optimal_policy": {"cool": blank, "warm": "slow"}}, "cool"),
        ({"optimal_policy": ["fast", blank]}, "warm"),
        ({"optimal_policy": {"cool": blank}}, "cool"),
    ]:
        report = em.verify(car, **claims)
        assert [(check.key, check.verdict) for check in report.failures] == [(key, "missing")], claims
        assert "1 missing" in repr(report)
    for claim in (blank or "", [blank]):
        assert not em.verify(em.examples.racing_car(discount="g"), breakpoints=claim).ok


def test_other_ways_to_leave_a_blank():
    assert em.verify(FOREST, np.ma.array([26.244, 29.484, 33.484], mask=[0, 1, 0])).verdicts[1] == "missing"
    assert set(em.verify(FOREST, q_values={0: {}}).verdicts.values()) == {"missing"}
    assert em.verify(FOREST, optimal_policy={0: [], 1: "wait"}).verdicts == {0: "missing", 1: "exact"}
    steps = [{1: "a11", 2: "a22"}, {1: None, 2: "a22"}]
    [check] = em.verify(em.examples.puterman_chan_two_state(discount=1, horizon=2), optimal_policy=steps).failures
    assert (check.subject, check.verdict) == ("policy(1), 1 step left", "missing")


def test_in_a_grid_only_a_dot_makes_no_claim():
    grid = "| {} | 0.868 | 0.918 | |\n| 0.762 | # | 0.660 | ? |\n| 0.705 | 0.655 | 0.611 | 0.388 |"
    report = em.verify(WORLD, grid.format("."))
    assert report.ok
    assert (1, 3) not in report.verdicts
    assert report.remarks == ("no value was claimed for 1 state: (1, 3)",)
    for blank in ("", "?", "#"):
        assert [(c.key, c.verdict) for c in em.verify(WORLD, grid.format(blank)).failures] == [((1, 3), "missing")]
    assert em.verify(WORLD, optimal_policy="? → → .\n↑ # ↑ .\n↑ ← ← ←").verdicts[1, 3] == "missing"


@pytest.mark.parametrize(
    ("option", "name", "text"),
    [
        ("--values", "claim.csv", "state,value\ncool,\nwarm,2.5\n"),
        ("--values", "claim.yaml", "cool:\nwarm: 2.5\n"),
        ("--q-values", "claim.csv", "state;action;value\ncool;slow;\ncool;fast;3,5\n"),
        ("--q-values", "claim.json", '{"cool": {"slow": null, "fast": 3.5}}'),
        ("--optimal-policy", "claim.csv", "state,action\ncool,\nwarm,slow\noverheated,\n"),
        ("--optimal-policy", "claim.yaml", "cool:\nwarm: slow\n"),
    ],
)
def test_the_command_fails_a_blank(tmp_path, option, name, text):
    (tmp_path / name).write_text(text)
    result = CliRunner().invoke(main, ["verify", "racing_car", option, str(tmp_path / name)])
    assert (result.exit_code, result.stdout.splitlines()[0]) == (1, "Not OK, 2 claims: 1 exact, 1 missing")


def test_the_command_refuses_an_empty_option():
    result = CliRunner().invoke(main, ["verify", "racing_car", "--set", "discount=g", "--breakpoints", ""])
    assert (result.exit_code, "--breakpoints is empty" in result.stderr) == (2, True)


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
    expected = dict.fromkeys([(2, "cut"), (2, "wait"), (0, "wait")], "rounded") | {(0, "cut"): "missing"}
    assert em.verify(FOREST, q_values=frame).verdicts == expected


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


@pytest.mark.parametrize("policy", [None, {}])
def test_a_piecewise_claim_must_cover_the_domain(policy):
    model = worth("x", assume=["0 <= x <= 1"])
    for claim in (
        Piecewise((42, x > 2)),
        Piecewise((x, x < HALF)),
        Piecewise((Piecewise((x, x < HALF)), x < 2), (x, True), evaluate=False),
        sympy.Max(Piecewise((x, x < HALF)), x - 1, evaluate=False),
        1 + Piecewise((x - 1, x < HALF)),
    ):
        assert counterexample(model, claim, policy=policy)["x"] >= HALF
    assert counterexample(model, Piecewise((x, x > 0)), policy=policy) == {"x": 0}
    assert counterexample(model, Piecewise((x, Ne(x, HALF))), policy=policy) == {"x": HALF}
    assert counterexample(model, Piecewise((x, x >= 0)), policy=policy) is None


@pytest.mark.parametrize(("border", "point"), [(2 * x - 1, HALF), (x**2 - 2, sympy.sqrt(2)), (x, 0)])
def test_a_point_that_the_claim_singles_out_is_judged(border, point):
    model = worth("x", assume=["0 <= x <= 2"])
    assert counterexample(model, Piecewise((42, Eq(border, 0)), (x, True))) == {"x": point}
    assert counterexample(model, Piecewise((x, border < 0), (42, border <= 0), (x, True))) == {"x": point}
    assert counterexample(model, Piecewise((point, Eq(border, 0)), (x, True))) is None
    assert counterexample(model, Piecewise((42, Eq(border, 50)), (x, True))) is None


def test_borders_between_regions():
    assert counterexample(best_of("x^2", 2), Piecewise((2, abs(x) <= sympy.sqrt(2)), (x**2, True))) is None
    quintic = best_of("x^5", "x + 1")
    assert counterexample(quintic, em.solve(quintic).values["s"]) is None
    assert counterexample(quintic, Piecewise((x + 1, em.solve(quintic).regions[0].condition), (x**5, True))) is None
    assert counterexample(best_of("x^2 + y^2", 1), Piecewise((1, x**2 + y**2 < 1), (x**2 + y**2, True))) is None
    assert counterexample(best_of(x, y), Piecewise((x, x >= y), (y, True))) is None
    for claim in (Piecewise((x, x > y), (y, x < y)), Piecewise((x, x > y), (y, x < y), (0, True))):
        point = counterexample(best_of(x, y), claim)
        assert point["x"] == point["y"]


@pytest.mark.parametrize("policy", [None, {}])
@pytest.mark.parametrize("prize", [sympy.S.One, y])
def test_a_point_where_the_value_jumps(policy, prize):
    # Retrying wins the prize for certain, unless x = 0.
    model = em.MDP({"s": {"go": [(x, "end", prize), (1 - x, "s", 0)]}}, discount=1, terminal=["end"])
    assert counterexample(model, Piecewise((42, Eq(x, 0)), (prize, True)), policy=policy)["x"] == 0
    for claim in (prize, Piecewise((prize, x > 0)), Piecewise((0, Eq(x, 0)), (prize, True))):
        assert counterexample(model, claim, policy=policy) is None


def test_an_integer_symbol_takes_integer_values():
    n = sympy.Symbol("n", integer=True, positive=True)
    assert counterexample(best_of(n, 1), n) is None
    assert counterexample(best_of(n**2, 3 * n - 2), n**2) is None  # the second is larger only between 1 and 2
    assert counterexample(best_of(n, "3/2"), n) == {"n": 1}
    assert counterexample(worth(n**2, assume=["n <= 2"]), 3 * n - 2) is None
    assert counterexample(worth(n**2, assume=["n <= 3"]), 3 * n - 2) == {"n": 3}
    assert counterexample(worth(n), Piecewise((n, Ne(n, 700)), (0, True))) == {"n": 700}
    assert counterexample(best_of(n, y), n)["y"] > 1
    assert em.verify(best_of(n**2, 3 * n - 2), optimal_policy={"s": 0}).ok
    assert em.verify(best_of(n**2, 3 * n - 2), optimal_policy={"s": 1}).failures[0].counterexample["n"] >= 3


def test_a_counterexample_is_a_point_that_the_model_accepts():
    even, odd, nonzero = (sympy.Symbol("n", **{fact: True}) for fact in ("even", "odd", "nonzero"))
    assert counterexample(best_of(even**2, 2 * even), even**2) is None
    assert counterexample(best_of(odd**2, 2 * odd), odd**2) == {"n": 1}
    assert counterexample(worth(nonzero), Piecewise((42, Eq(sympy.Symbol("n"), 0)), (nonzero, True))) is None
    for symbol in (even, odd, nonzero):
        assert counterexample(worth(symbol), symbol + 1, policy={})
    for pole in (0, 1, HALF, 7):
        assert counterexample(best_of(1, -1 / (x - pole) ** 2), 2)
        assert counterexample(best_of(1, -1 / (x - pole) ** 2), Piecewise((42, Eq(x, pole)), (1, True))) is None


def test_a_breakpoint_with_commas_and_spaces_inside():
    root = "Root(1.1673, x**5 - x - 1)"
    assert em.verify(best_of("x^5", "x + 1"), breakpoints=f"{root}, 1.167").verdicts == {
        root: "exact",
        "1.167": "rounded",
    }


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
        (FOREST, {"values": {0: 1.0}, "places": "two"}, "places"),
        (FOREST, {"q_values": {(0, "wiat"): 1}}, "did you mean 'wait'"),
        (FOREST, {"q_values": {0: 1}}, "not a state and an action"),
        (FOREST, {"optimal_policy": {0: {"wait": 0.5}}}, "sum to"),
        (FOREST, {"breakpoints": [0.5]}, "one free parameter"),
        (ROBOT, {"breakpoints": [(1, 0)]}, "lower end first"),
        (WORLD, {"values": "1 2 3 4 / 1 2 3 4"}, "2 rows and the grid has 3"),
        (WORLD, {"values": "1 2 3 4 / 1 / 1 2 3 4"}, "row 1"),
        ("forest", {"values": [1]}, "not a model"),
    ],
)
def test_bad_claims(model, claims, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.verify(model, **claims)
