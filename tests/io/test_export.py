"""Results in each format."""

import json
import re

import pytest
from flint import fmpz

import exactmdp as em
from exactmdp.io.export import FORMATS

ROBOT = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)


def test_json_holds_the_values_and_the_policy():
    record = json.loads(em.export(em.solve(ROBOT.subs(gamma=0.9).replace(initial="low")), "json"))
    assert record["values"] == {"high": "1000/59", "low": "900/59"}
    assert record["policy"] == {"high": "search", "low": "recharge"}
    assert (record["exact"], record["error_bound"], record["initial_value"]) == (True, 0, "900/59")


def test_json_holds_each_region():
    record = json.loads(em.export(em.solve(ROBOT), "json"))
    assert record["breakpoints"] == ["5/9"]
    assert [region["policy"]["low"] for region in record["regions"]] == ["wait", "recharge"]
    assert "policy" not in record


def test_json_does_not_call_floats_exact():
    record = json.loads(em.export(em.solve(ROBOT.subs(gamma=0.9), method="numeric"), "json"))
    assert not record["exact"]
    assert abs(float(record["values"]["high"]) - 1000 / 59) <= record["error_bound"] < 1e-8


def test_states_that_print_alike_stay_apart():
    mdp = em.from_rows([(1, "a", 1, 1, 1), ("1", "a", "1", 1, 2)], discount=0)
    assert json.loads(em.export(em.solve(mdp), "json"))["values"] == {"1": "1", "'1'": "2"}


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_is_cut_short(format):
    rows = [(f"s{i}", "a", f"s{i}", 1, "7^6000") for i in range(50)]
    text = em.export(em.solve(em.from_rows(rows, discount=0)), format)
    text = re.sub(r"\$[^$]*\$\\quad \{\}", "", text) if format == "latex" else text  # its lines fit a page
    assert text.count(str(fmpz(7) ** 6000)) == 50


@pytest.mark.parametrize(
    ("name", "expected"), [("out.md", r"| a\_b \& 50% | 2 |"), ("out.tex", r"{a\_b \& 50\%} & $2$"), ("out.csv", "%,2")]
)
def test_save_picks_the_format_by_the_extension(tmp_path, name, expected):
    em.save(em.solve(em.from_rows([("a_b & 50%", "a", "a_b & 50%", 1, 1)], discount=0.5)), tmp_path / name)
    assert expected in (tmp_path / name).read_text()
