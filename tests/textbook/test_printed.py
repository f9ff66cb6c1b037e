import pytest
import sympy

import exactmdp as em
from tests.textbook.exactly import fractions
from tests.textbook.printed_page import PAGE, page, report_on

# Every printed claim that does not hold. All others must.
FAILURES = {
    "short_corridor/best": {0: "truncated"},
    "world_4x3/edition 3 ranges": {"-1.6284": "wrong"},
    "world_4x3/edition 4 ranges": {"-0.0273": "truncated", ("-0.0850", "-0.0273"): "wrong", ("-0.0274", "0"): "wrong"},
    "world_4x3/edition 4 tie": {(3, 1): "wrong"},
    "puterman_chan_two_state/closed form": {1: "wrong"},
    "student_mdp/optimal": {("C3", "pub"): "wrong"},
    "forest/value iteration": dict.fromkeys(range(3), "wrong"),
    "toolbox_two_state/value iteration": dict.fromkeys(range(2), "wrong"),
}


@pytest.mark.parametrize("key", em.examples.PRINTED | FAILURES)
def test_verdicts(key):
    report = report_on(key)
    assert {check.key: check.verdict for check in report.failures} == FAILURES.get(key, {})
    assert report.ok == (key not in FAILURES)


def test_all_50_gridworld_values_hold():
    verdicts = [v for key in ("uniform", "optimal") for v in report_on(f"gridworld_5x5/{key}").verdicts.values()]
    assert verdicts == ["rounded"] * 50


def test_exact_halves_hold_whichever_way_they_went():
    assert report_on("gridworld_4x4/sweep 2").verdicts[0, 1] == "rounded"  # -1.75 as -1.7
    assert report_on("puterman_chan_two_state/a11 a22").verdicts[1] == "rounded"  # 27.1875 as 27.188


def test_what_is_true_instead():
    assert [report_on("student_mdp/optimal").failures[0].truth] == fractions("47/5")
    assert [report_on("world_4x3/edition 3 ranges").failures[0].truth] == fractions("-40888/24785")
    inside = [check.truth for check in report_on("world_4x3/edition 4 ranges").failures[1:]]
    assert inside == fractions("-165632/3694415 -32/1445")
    [tie], (left, up) = report_on("world_4x3/edition 4 tie").failures, fractions("7133/10950 997393/1576800")
    assert (tie.better, tie.loss) == ("L", left - up)


def test_the_closed_form_has_a_counterexample():
    [check] = report_on("puterman_chan_two_state/closed form").failures
    g = check.counterexample["g"]
    assert 0 < g < 1  # the two numerators agree only at 0
    assert check.truth.subs("g", g) == (3 - sympy.Rational(27, 10) * g) / ((1 - g) * (1 - 3 * g / 5))


def test_numbers_that_are_no_breakpoints():
    model = em.examples.world_4x3(step_reward="r", assume=["r < 0"])
    assert list(em.verify(model, breakpoints="-1.6294 -0.4278").verdicts.values()) == ["wrong", "wrong"]


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m tests.textbook.printed_page"
