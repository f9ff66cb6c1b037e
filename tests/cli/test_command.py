"""The command, as a user runs it. The recycling robot's values at discount 9/10 are 1000/59 and 900/59."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import exactmdp as em
from exactmdp.cli.main import main
from tests.io.models import workshop

ROBOT = "recycling_robot --set alpha=0.8,beta=0.6 --set r_search=2,r_wait=1"
FIXED = f"{ROBOT},gamma=0.9"
ROWS = "state,action,next_state,probability,reward\nstart,try,end,0.5,1\nstart,try,start,0.5,0\n"
COIN = "dtmc const double p; module m x : [0..2]; [] x=0 -> p : (x'=1) + 1-p : (x'=2); endmodule"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.csv").write_text(ROWS)
    Path("coin.pm").write_text(COIN)


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), prog_name="exactmdp", catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def record(line, status=0):
    return json.loads(run(f"{line} --format json", status).stdout)


def test_solve_a_csv_file():
    assert record("solve model.csv --discount 0.9 --terminal end")["values"] == {"start": "10/11", "end": "0"}


def test_solve_prints_the_two_grids_of_the_book():
    lines = run("solve gridworld_5x5").stdout.splitlines()
    assert lines[1].split() == ["21.98", "24.42", "21.98", "19.42", "17.48"]  # A is worth 10/(1 - 0.9^5)
    assert lines[9].split() == ["↑→", "↑", "↑←", "←", "←"]
    assert len(lines) == 13
    assert "1000000/40951" in run("solve gridworld_5x5 --format text").stdout
    assert "22.0  24.4  22.0  19.4  17.5" in run("solve gridworld_5x5 --places 1").stdout


def test_explain():
    sweep = "explain world_4x3 --discount 0.5 --sweep 2 --start (4,3)=1,(4,2)=-1 --state (3,3) --notation aima"
    assert "U_2(3, 3) = max(0.152, -0.008, -0.04, 0.376) = 0.376" in run(sweep).stdout
    assert "cool switches" in run("explain racing_car --round 1").stdout
    assert "2*gamma - 1 = 0" in run("explain left_or_right --set discount=gamma").stdout
    assert r"\begin{align*}" in run("explain racing_car --policy uniform --format latex").stdout
    assert "--state '1'" in run("explain gambler", 2).stderr
    assert "ends after round 2" in run("explain racing_car --round 3", 2).stderr


def test_grading():
    assert "V_2(warm)" in run("verify racing_car --sweep 2 --values cool=2.75 --complete", 1).stdout
    run("verify racing_car --values cool=3.49 --tolerance 0.02")
    run("verify racing_car --values cool=4 --places 2", 1)
    feedback = run("verify racing_car --values cool=2.75,warm=1.75 --feedback", 1).stdout
    assert "after 2 sweeps" in feedback
    assert "3.5" not in feedback


@pytest.mark.parametrize("claim", ["--values wram=2.5", "--q-values wram:slow=2.5", "--optimal-policy wram=slow"])
def test_a_mistyped_state_is_an_error_or_a_verdict(claim):
    assert "did you mean 'warm'" in run(f"verify racing_car {claim}", 2).stderr
    assert "unreadable" in run(f"verify racing_car {claim} --complete", 1).stdout


def test_evaluate_gives_the_closed_form():
    printed = run("evaluate recycling_robot --policy high=search,low=recharge").stdout
    assert "r_search/((1 - gamma)*(1 + gamma - alpha*gamma))" in printed


def test_regions_assumptions_and_one_point():
    assert record(f"solve {ROBOT}")["breakpoints"] == ["5/9"]
    assert record(f"solve {ROBOT} --assume 'gamma > 3/5'")["policy"]["low"] == "recharge"
    assert record(f"solve {ROBOT} --at gamma=0.1")["policy"]["low"] == "wait"


def test_set_reaches_an_examples_constants():
    assert record("solve left_or_right --set discount=0,left_reward=x --assume 'x > 0'")["values"]["top"] == "x"
    assert record("evaluate gamblers_ruin --set goal=4,p=1/2")["values"]["1"] == "1/4"


def test_options_name_states_by_their_spelling():
    assert record("solve gridworld_5x5 --initial (0,1)")["initial_value"] == "1000000/40951"
    assert record(f"solve {FIXED} --initial high=1/2,low=1/2")["initial_value"] == "950/59"


def test_gymnasium_and_prism():
    assert record("solve gym:FrozenLake-v1 --discount 1")["initial_value"] == "14/17"
    pytest.importorskip("stormpy")
    assert record("solve coin.pm --query 'P=? [F x=2]' --set p=0.3")["initial_value"] == "7/10"


def test_floats_are_announced():
    result = run(f"solve {FIXED} --method numeric --format csv")
    assert "not exact" in result.stderr
    assert float(result.stdout.splitlines()[1].split(",")[1]) == pytest.approx(1000 / 59)


def test_q_values():
    assert "high,wait,959/59" in run(f"solve {FIXED} --table q --format csv").stdout


@pytest.mark.parametrize("name", ["best.json", "best.csv"])
def test_an_exported_result_is_a_policy_and_a_claim(name):
    run(f"solve world_4x3 -o {name}")
    assert record(f"evaluate world_4x3 --policy {name}")["values"] == record("solve world_4x3")["values"]
    assert record(f"verify world_4x3 --values {name} --optimal-policy {name}")["ok"]


def test_a_mixed_policy():
    Path("mixed.yaml").write_text("high: {search: p, wait: 1 - p}\nlow: recharge\n")
    for policy in ("high=search:p,high=wait:1-p,low=recharge", "mixed.yaml"):
        assert record(f"evaluate {ROBOT},gamma=0 --policy {policy}")["values"]["high"] == "1 + p"


def test_verify_exits_with_1_for_a_wrong_claim():
    assert record(f"verify {FIXED} --values high=16.9,low=900/59")["verdicts"] == {"high": "rounded", "low": "exact"}
    assert record(f"verify {FIXED} --values high=16.90", 1)["verdicts"] == {"high": "wrong"}
    assert "recharge" in run(f"verify {FIXED} --optimal-policy low=wait", 1).stdout
    run(f"verify {FIXED} --q-values high:wait=959/59")
    run(f"verify {ROBOT} --breakpoints 5/9")
    run(f"verify {ROBOT} --breakpoints 1/2", 1)


def test_verify_reads_a_grid_as_the_book_prints_it():
    Path("grid.txt").write_text("0 −14 −20 −22\n−14 −18 −20 −20\n−20 −20 −18 −14\n−22 −20 −14 0\n", encoding="utf-8")
    assert "16 exact" in run("verify gridworld_4x4 --policy uniform --values grid.txt").stdout


def test_verify_reads_a_grid_of_arrows():
    Path("policy.txt").write_text("→ → → .\n↑ # ↑ .\n↑ ← ← ←\n", encoding="utf-8")
    run("verify world_4x3 --optimal-policy policy.txt")


def test_equations():
    assert "V(low) = gamma*V(high)" in run("equations recycling_robot --policy high=wait,low=recharge").stdout
    assert r"\begin{align*}" in run("equations recycling_robot --form q --format latex").stdout


@pytest.mark.parametrize("name", ["robot.yaml", "robot.json", "robot.csv"])
def test_convert(name):
    run(f"convert recycling_robot {name} --assume 'r_wait > 0'")
    assert em.load(name) == em.examples.recycling_robot(assume=["r_wait > 0"])


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("plot gridworld_4x4 -o out.png", b"\x89PNG"),
        (f"plot {ROBOT} --range gamma=0:0.9 --state low -o out.pdf", b"%PDF"),
        ("plot recycling_robot --kind backup --state low --action search -o out.svg", b"<?xml"),
        ("plot left_or_right --set left_reward=1,right_reward=b,discount=g -o out.svg", b"<?xml"),
        ("plot recycling_robot -o out.dot", b"digraph"),
    ],
)
def test_plot(line, start):
    run(line)
    assert Path(line.split()[-1]).read_bytes().startswith(start)


def test_examples():
    assert [row[0] for row in record("examples")["rows"]] == list(em.examples.CATALOGUE)
    assert "step_reward" in run("examples world_4x3").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve gridwold_5x5", "did you mean 'gridworld_5x5'"),
        ("solve missing.yaml", "cannot be read"),
        ("solve model.docx", "must end in"),
        ("solve model.csv --terminal end", "add --discount"),
        ("solve model.csv --discount 0.9", "line 2: .*--terminal"),
        ("solve coin.pm", "--query"),
        ("solve gridworld_5x5 --discount 9^9^9", "limit"),
        ("solve world_4x3 --set step_rewards=1", "did you mean 'step_reward'"),
        ("solve recycling_robot --set alpha=0,8", "write name=value"),
        ("solve recycling_robot --set alpha=1,alpha=0", "given twice"),
        ("solve recycling_robot --method numeric", "--set"),
        ("solve gridworld_5x5 -o no/folder.json", "cannot be written"),
        ("solve gridworld_5x5 --format xml", "xml"),
        (f"solve {ROBOT} --max-regions 1", "--max-regions 1.* --at "),
        ("evaluate recycling_robot", "no action for 2 states"),
        ("evaluate recycling_robot --policy high=serch,low=wait", "did you mean 'search'"),
        ("evaluate recycling_robot --policy high=wait,high=search", "given twice"),
        ("verify gridworld_5x5", "nothing to judge"),
        ("verify gridworld_5x5 --values (9,9)=1", "unknown state"),
        ("plot gridworld_5x5 --action N -o out.png", "no meaning"),
    ],
)
def test_bad_input_exits_with_2_and_says_why(line, message):
    result = run(line, 2)
    assert re.search(message, result.stderr)
    assert result.stdout == ""


@pytest.mark.parametrize("name", list(main.commands))
def test_the_examples_in_each_help_run(name):
    lines = re.findall(r"^ +exactmdp (.*)$", run(f"{name} --help").stdout, re.MULTILINE)
    assert lines
    for line in lines:
        run(line)


def test_help_and_version_import_nothing_heavy():
    for arguments in (["--help"], ["solve", "--help"], ["--version"]):
        command = [sys.executable, "-X", "importtime", "-m", "exactmdp", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "click" in done.stderr
        assert not re.search("sympy|scipy|numpy", done.stderr)
    assert done.stdout == f"exactmdp {em.__version__}\n"


def test_several_rewards():
    """As derived in tests/model/test_rewards.py."""
    em.save(workshop(), "shop.csv")
    assert "say how they count, as with --reward" in run("solve shop.csv", 2).stderr
    assert record("solve shop.csv --reward 'output - price*wear'")["breakpoints"] == ["492/335"]
    assert "wear <= 10  10     492/335" in run("solve shop.csv --reward output --constraint 'wear <= 10'").stdout
    assert "3350/127" in run("evaluate shop.csv --policy ok=fast").stdout
    assert "335/492" in run("frontier shop.csv --goal output=max,wear=min").stdout
    run("plot shop.csv --goal output=max,wear=min -o frontier.svg")
    assert "wear (less is better)" in Path("frontier.svg").read_text()


def test_a_goal_may_name_a_column_beside_the_reward():
    Path("two.csv").write_text("state,action,next_state,probability,reward,cost\ns,a,s,1,1,0\ns,b,s,1,4,2\n")
    assert "2/3" in run("frontier two.csv --discount 0.5 --initial s --goal reward=max,cost=min").stdout
    run("plot two.csv --discount 0.5 --initial s --goal reward=max,cost=min -o two.svg")


def test_rates_and_intervals():
    Path("rates.csv").write_text(",up,down\nup,-1,1\ndown,9,-9\n")
    assert "9/10" in run("evaluate rates.csv --continuous").stdout
    Path("bet.csv").write_text(ROWS.replace("0.5", "0.4..0.6"))
    assert record("solve bet.csv --discount 0.5 --terminal end")["values"]["start"] == "4/7"  # p/(1 - (1 - p)/2)
    assert record("solve bet.csv --discount 0.5 --terminal end --nature best")["values"]["start"] == "3/4"
    assert re.search("start +try +end +2/5", run("solve bet.csv --discount 0.5 --terminal end --table resolved").stdout)
