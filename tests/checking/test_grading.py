"""Grading: steps of a trace, tolerances, cells that hold no claim, and the diagnosis."""

import json
import pickle

import pytest

import exactmdp as em

E = em.examples
CAR, FOREST, WORLD = E.racing_car(), E.forest(), E.world_4x3()
ROBOT = E.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)
RING = em.MDP({"a": {"on": [(1, "b", 1)]}, "b": {"on": [(1, "a", 0)]}}, criterion="average")


def test_a_sweep():
    step = em.value_iteration(CAR, 2)[2]  # (2, 1), and then (2.75, 1.75)
    report = em.verify(step, {"cool": "2.75", "warm": "1.8", "overheated": 1}, q_values={("cool", "slow"): 2})
    assert report.verdicts == {"cool": "exact", "warm": "rounded", "overheated": "wrong", ("cool", "slow"): "exact"}
    assert em.verify(step, optimal_policy={"cool": "fast", "warm": "fast"}).verdicts == {
        "cool": "exact",
        "warm": "wrong",
    }


def test_a_sweep_in_symbols_in_floats_and_from_zeros():
    assert em.verify(em.value_iteration(CAR.replace(discount="g"), 2)[2], {"cool": "2 + 3*g/2"}).ok
    assert not em.verify(em.value_iteration(CAR.replace(discount="g"), 2)[2], {"cool": "2 + g"}).ok
    assert em.verify(em.value_iteration(CAR, 2, method="numeric")[2], {"cool": "2.75"}).ok
    assert em.verify(em.value_iteration(WORLD, 0, method="numeric")[0], {(4, 3): "0.0"}).ok  # not yet its reward


def test_a_round():
    first = em.policy_iteration(CAR)[0]
    assert em.verify(first, {"cool": 2, "warm": 2}, optimal_policy={"cool": "fast"}).ok
    with pytest.raises(em.ExactMDPError, match="has its own policy"):
        em.verify(first, {"cool": 2}, policy="uniform")
    with pytest.raises(em.ExactMDPError, match="this step has no q_values"):
        em.verify(em.value_iteration(CAR, 1)[0], q_values={("cool", "slow"): 0})


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("3.5", "exact"), ("3.48", "close"), ("3.52", "close"), ("3.521", "wrong"), ("4", "wrong"), ("349/100", "close")],
)
def test_a_tolerance_alone_decides(claim, verdict):
    assert em.verify(CAR, {"cool": claim}, tolerance=0.02).verdicts["cool"] == verdict


def test_a_tolerance_on_floats_and_breakpoints():
    inexact = em.from_rows([("s", "a", "s", 1, 2**0.5)], discount=0.5)
    assert [em.verify(inexact, [claim], tolerance=0.01).verdicts["s"] for claim in ("2.83", "2.82", "2.8")] == [
        "rounded",
        "close",
        "wrong",
    ]
    assert em.verify(ROBOT, breakpoints=["0.55"], tolerance=0.01).ok


def test_a_mistyped_name_spoils_only_its_own_cell_of_a_complete_answer():
    values, q_values = {"cool": "3.5", "wram": "2.5"}, {"cool": {"slow": "2.75", "fsat": "3.5"}}
    report = em.verify(CAR, values, q_values=q_values, optimal_policy={"col": "fast"}, complete=True)
    verdicts = {check.subject: check.verdict for check in report.checks}
    assert [verdicts[name] for name in ("V(cool)", "Q(cool, slow)")] == ["exact"] * 2
    assert [verdicts[name] for name in ("V(warm)", "Q(cool, fast)", "policy(cool)")] == ["missing"] * 3
    assert [report.verdicts[key] for key in ("wram", ("cool", "fsat"), "col")] == ["unreadable"] * 3
    assert "did you mean 'warm'" in str(report.feedback())
    with pytest.raises(em.UnknownNameError, match="wram"):
        em.verify(CAR, values)


def test_complete():
    report = em.verify(
        CAR, {"cool": "3.5"}, q_values={"cool": {"slow": "2.75"}}, optimal_policy={"cool": "fast"}, complete=True
    )
    assert [check.subject for check in report.failures] == [
        "V(warm)",
        "Q(cool, fast)",
        "Q(warm, slow)",
        "Q(warm, fast)",
        "policy(warm)",
    ]
    assert {check.verdict for check in report.failures} == {"missing"}
    assert not em.verify(E.world_4x3(step_reward="r"), breakpoints=["-0.085"], complete=True).ok
    assert em.verify(ROBOT, breakpoints=["5/9"], complete=True).ok


@pytest.mark.parametrize(
    ("model", "claims", "note"),
    [
        (FOREST, {"values": {0: "1,5", 1: "29.484"}}, "with a point"),
        (FOREST, {"values": {0: "__import__('os')", 1: "29.484"}}, "a number"),
        (FOREST, {"values": {0: ["x"], 1: "29.484"}}, "a number"),
        (FOREST, {"optimal_policy": {0: "burn", 1: "wait"}}, "unknown action 'burn'"),
        (E.gambler(), {"optimal_policy": {26: "99", 50: 50}}, "unknown action '99'"),
        (
            ROBOT,
            {"values": {"low": "1/(1 - gama)", "high": "1/(1 - gamma)"}, "policy": {"high": "wait", "low": "wait"}},
            "did you mean 'gamma'",
        ),
        (ROBOT, {"breakpoints": ["gamma", "5/9"]}, "not a number"),
    ],
)
def test_an_unreadable_cell_spoils_only_itself(model, claims, note):
    report = em.verify(model, **claims)
    assert sorted(report.verdicts.values()) == ["exact", "unreadable"]
    assert not report.ok
    assert note in report.failures[0].note


def test_the_bias():
    assert em.verify(RING, ["1/2", "1/2"], bias={"a": "1/4", "b": "-0.25"}).ok
    assert "one constant" in em.verify(RING, bias={"a": "1/2", "b": "0"}).diagnosis
    with pytest.raises(em.ExactMDPError, match="only the average criterion"):
        em.verify(CAR, bias={"cool": 0})


def test_a_greek_letter_names_its_parameter_unless_both_are_there():
    waiting = {"high": "wait", "low": "wait"}
    assert em.verify(ROBOT, {"low": "1/(1 - γ)"}, policy=waiting).ok
    assert em.verify(ROBOT.subs(gamma="γ"), {"low": "1/(1 - gamma)"}, policy=waiting).ok
    both = em.from_rows([("s", "a", "s", 1, "γ")], discount="gamma")
    assert em.verify(both, ["γ/(1 - gamma)"]).ok
    assert not em.verify(both, ["gamma/(1 - gamma)"]).ok


@pytest.mark.parametrize(
    ("subject", "claims", "words"),
    [
        (CAR, {"values": ["2.75", "1.75"]}, "after 2 sweeps"),
        (CAR, {"values": ["2.0", "2.0"]}, "slow in cool, slow in warm"),
        (CAR, {"values": ["1.75", "1.25"]}, "first reward"),
        (CAR, {"values": ["13.5", "12.5"]}, "one constant"),
        (CAR, {"values": ["-3.5", "-2.5"]}, "wrong sign"),
        (CAR, {"values": ["2.5", "3.5"]}, "cool and warm are swapped"),
        (CAR, {"values": ["15.5", "14.5"]}, "discount 0.9"),
        (CAR, {"values": ["24/17", "-84/17"]}, "uniform policy"),
        (CAR, {"values": ["3.5", "2.5"], "policy": "uniform"}, "the optimal values"),
        (CAR, {"q_values": {"cool": ["2.0", "2.75"], "warm": ["1.75", "-10"]}}, "after 2 sweeps"),
        (em.value_iteration(CAR, 2)[2], {"values": ["2.00", "1.00"]}, "after 1 sweep"),
        (em.value_iteration(CAR, 1, in_place=True)[1], {"values": ["2.00", "1.00"]}, "all states at once"),
        (
            ROBOT,
            {"values": ["1/(1 - gamma)"] * 2, "policy": {"high": "search", "low": "recharge"}},
            "wait in high, wait in low",
        ),
        (E.gridworld_4x4(), {"values": "0 -14 -20 -22 / -14 -18 -20 -20 / -20 -20 -18 -14 / -22 -20 -14 0"}, "uniform"),
    ],
)
def test_the_mistake_is_named(subject, claims, words):
    report = em.verify(subject, **claims)
    assert words in report.diagnosis
    assert report.diagnosis in repr(report)


def test_another_policy_is_found_among_very_many():
    worse = dict(em.solve(WORLD).policy) | {(3, 1): "U", (4, 1): "U"}
    claims = {state: f"{float(value):.4f}" for state, value in em.evaluate(WORLD, worse).values.items()}
    assert "U in (3, 1), U in (4, 1)" in em.verify(WORLD, claims).diagnosis


@pytest.mark.parametrize("values", [["3.5", "2.5"], ["3.1", "7.7"], {"cool": "3.33"}, {"cool": "3.5", "warm": "x"}])
def test_no_mistake_is_made_up(values):
    assert em.verify(CAR, values).diagnosis is None


@pytest.mark.parametrize("format", ["text", "json", "csv", "markdown", "latex", "html"])
def test_feedback_holds_no_true_value(format):
    report = em.verify(ROBOT.subs(gamma=0.9), {"high": "17.7", "low": "15.2"}, optimal_policy={"low": "wait"})
    text = em.export(pickle.loads(pickle.dumps(report)).feedback(), format)
    assert "truncated" in text
    assert [leak for leak in ("59", "16.9", "15.3", "15.25", "recharge") if leak in text] == []


def test_feedback_keeps_the_diagnosis():
    assert "sweep" in json.loads(em.export(em.verify(CAR, ["2.75", "1.75"]).feedback(), "json"))["diagnosis"]


LOOPS = em.MDP({"s": {"a": [(1, "s", 1)]}, "t": {"a": [(1, "t", 2)]}}, discount=0.9)


def test_a_sweep_is_named_only_if_it_gives_the_digits_claimed():
    step = em.value_iteration(LOOPS, 2)[2]
    assert "converged values" in em.verify(step, {"s": "10.000", "t": "20.000"}).diagnosis
    assert (
        "after 68 sweeps"
        in em.verify(step, {"s": f"{10 * (1 - 0.9**68):.4f}", "t": f"{20 * (1 - 0.9**68):.4f}"}).diagnosis
    )
    assert "with 2 steps left" in em.verify(LOOPS.replace(horizon=3), {"s": "1.9", "t": "3.8"}).diagnosis


@pytest.mark.parametrize(
    ("values", "telling"), [((20, 10), "swapped"), ((-10, -20), "wrong sign"), ((9, 18), "once too often")]
)
def test_feedback_only_hints_at_a_slip_that_could_be_undone(values, telling):
    report = em.verify(LOOPS, values)
    assert telling in report.diagnosis
    assert "Look again" in str(report.feedback()) and telling not in str(report.feedback())


def test_answers_as_students_write_them():
    assert em.verify(RING, "0.5").verdicts == {"a": "exact", "b": "exact"}
    assert not em.verify(RING, 1).ok
    assert em.verify(CAR, {"cool": "≈ 3.5", "warm": "~3"}).verdicts == {"cool": "exact", "warm": "rounded"}
    with pytest.raises(em.ExactMDPError, match=r"such as trace\[2\]"):
        em.verify(em.value_iteration(CAR, 2), {"cool": 2})
