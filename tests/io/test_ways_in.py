"""Models as people already keep them."""

import json
import os
import threading
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io
import sympy
from click.testing import CliRunner
from scipy import sparse

import exactmdp as em
from exactmdp.cli.main import main

WEATHER = em.chain([[0.9, 0.1], [0.3, 0.7]], states=["dry", "wet"])
NUMBERED = em.chain([[0.9, 0.1], [0.3, 0.7]])
ROWS = [
    ("cold", "idle", "cold", 1, 1),
    ("cold", "fire", "cold", 0.5, 0),
    ("cold", "fire", "hot", 0.5, 0),
    ("hot", "idle", "hot", 1, 6),
]
HEADER = ("state", "action", "next_state", "probability", "reward")
KILN = em.from_rows(ROWS, discount=0.5)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text if isinstance(text, str) else "\n".join(",".join(map(str, row)) for row in text))
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("m.xlsx")
    return "m.xlsx"


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (",dry,wet\ndry,0.9,0.1\nwet,0.3,0.7\n", WEATHER),
        ('"dry" "wet"\n"dry" 0.9 0.1\n"wet" 0.3 0.7\n', WEATHER),
        ('"","V1","V2"\n"dry",0.9,0.1\n"wet",0.3,0.7\n', WEATHER),
        (",DRY,WET,Notes\ndry,0.9,0.1,see p. 3\nwet,0.3,0.7,\n", WEATHER),
        ("dry,wet,\n0.9,0.1,dry\n0.3,0.7,wet\n", WEATHER),
        ("dry,wet\n0.9,0.1\n0.3,0.7\n", WEATHER),
        ("dry,0.9,0.1\nwet,0.3,0.7\n", WEATHER),
        (
            "Weather;;;\n;;;\nfrom \\ to;dry;wet;Total\nwet;30%;70%;100%\ndry;0,900;0,100;1\nSource: a book;;;\n",
            WEATHER,
        ),
        ("from,to,p\ndry,dry,0.9\ndry,wet,0.1\nwet,dry,0.3\nwet,wet,0.7\n", WEATHER),
        (",0,1\n0,0.9,0.1\n1,0.3,0.7\n", NUMBERED),
        ("0,1\n0.9,0.1\n0.3,0.7\n", NUMBERED),
        ("9.0e-01 1.0e-01\n3.0e-01 7.0e-01\n", NUMBERED),
        ("0,1\n1,0\n", em.chain([[0, 1], [1, 0]])),
        ("1-a,a\na,1-a\n", em.chain([["1-a", "a"], ["a", "1-a"]])),
        (",a,b\na,,1\n", em.chain({"a": {"b": 1}, "b": {}})),
    ],
)
def test_matrices(text, model):
    assert em.load(written("m.csv", text)) == model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\na,0.5,0.5\nb,0.3,0.6\n", "line 3: state 'b': probabilities sum to 9/10"),
        (",a,b\na,0.9,0.3\nb,0.1,0.7\n", "columns do sum to 1"),
        (",a,b,c\na,1,0,0\nb,0,1,0\nd,0,0,1\n", "line 4: the row 'd' is not one of 'a', 'b', 'c'"),
        ("s,a,next,p\nCold,x,cold,1\ncold,y,cold,1\n", "line 2: nothing leads to 'Cold'; write 'cold'"),
        ("von,wahl,nach,chance\na,x,a,1\n", "the header has 'von'.*columns="),
    ],
)
def test_a_fault_in_a_table_is_named(text, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.load(written("m.csv", text))


def test_a_heading_of_ones_own_outranks_the_usual_meaning():
    path = written("m.csv", [("to", "a", "from", "p", "r"), *ROWS])
    assert em.load(path, discount=0.5, columns={"state": "to", "next_state": "from"}) == KILN


def test_rewards_in_a_second_table():
    path = written("m.csv", [HEADER[:4], *(row[:4] for row in ROWS)])
    for table in ("state,action,reward\ncold,idle,1\nhot,idle,6", "s,a,next,r\ncold,idle,cold,1\nhot,idle,hot,6"):
        assert em.load(path, discount=0.5, rewards=written("r.csv", table)) == KILN
    with pytest.raises(em.ExactMDPError, match=r"^r\.csv, line 2: unknown state 'colt'"):
        em.load(path, discount=0.5, rewards=written("r.csv", "state,reward\ncolt,1"))
    with pytest.raises(em.ExactMDPError, match="no reward column"):
        em.solve(em.load(path, discount=0.5))
    assert em.solve(em.load(path, discount=0.5).reaching("hot")).values["cold"] == 1


def test_records():
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    assert em.load(written("m.json", json.dumps({"gamma": 0.5, "transitions": records}))) == KILN
    assert em.load(written("m.json", "[[0.9, 0.1], [0.3, 0.7]]")) == NUMBERED
    assert em.load(written("m.yaml", "states: [dry, wet]\ntransitions: [[0.9, 0.1], [0.3, 0.7]]")) == WEATHER
    records[2]["probability"] = "half"
    text = (
        "[\n"
        + ",\n".join(json.dumps(record | {"reward": "N/A"} if i == 3 else record) for i, record in enumerate(records))
        + "]"
    )
    with pytest.raises(em.ExactMDPError, match=r"m\.json, line 5: .*N/A"):
        em.load(written("m.json", text.replace('"half"', "0.5")), discount=0.5)


def test_workbooks():
    paid = [("state", "action", "reward"), ("cold", "idle", 1), ("hot", "idle", 6)]
    path = workbook(Notes=[["About the kiln"]], Moves=[HEADER[:4], *(row[:4] for row in ROWS)], Pay=paid)
    assert em.load(path, discount=0.5, rewards="Pay") == KILN
    assert (
        em.load(workbook(P=[[], [None, None, "dry", "wet"], [None, "dry", 0.9, 0.1], [None, "wet", 0.3, 0.7]]))
        == WEATHER
    )
    with pytest.raises(em.ExactMDPError, match="sheets 'A', 'B' hold transitions"):
        em.load(workbook(A=[[1]], B=[[1]]))
    with pytest.raises(em.ExactMDPError, match=r"cell E2 .* never calculated"):
        em.load(workbook(A=[HEADER, ("a", "x", "a", 1, "=1+1")]), discount=0.5)
    with pytest.raises(em.ExactMDPError, match="sheet 'A', row 2: state 'a'"):
        em.load(workbook(A=[HEADER, ("a", "x", "a", 0.5, 1)]), discount=0.5)


@pytest.mark.parametrize("name", ["m.xlsx", "m.npz"])
def test_the_size_limit_is_on_what_is_unpacked(name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("P.npy", bytes(2_000_000))
    with pytest.raises(em.ExactMDPError, match="unpacked, it is past the limit"):
        em.load(name, max_bytes=1_000_000)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_read_whole_past_the_default_limit(monkeypatch):
    monkeypatch.setattr("exactmdp.io.text.MAX_FILE_BYTES", 60)
    text = "state,action,next_state,probability,reward\n" + "".join(f"s,a{i},s,1,{i}\n" for i in range(10))
    os.mkfifo("m.csv")
    threading.Thread(target=Path("m.csv").write_text, args=[text], daemon=True).start()
    assert len(em.load("m.csv", discount=0, max_bytes=10**30).actions("s")) == 10


def test_saved_arrays():
    moves, pay = np.array([[[1, 0], [0, 1]], [[0.5, 0.5], [0, 1]]]), np.array([[1, 0], [6, 6]])
    scipy.io.savemat("m.mat", {"P": np.moveaxis(moves, 0, 2), "R": pay, "discount": 0.5})
    assert em.solve(em.load("m.mat", layout="action-last")).values[0] == 4
    with pytest.raises(em.ExactMDPError, match="layout="):
        em.load("m.mat")
    sparse.save_npz("m.npz", sparse.csr_array([[0.9, 0.1], [0.3, 0.7]]))
    assert em.load("m.npz") == NUMBERED
    np.savez("m.npz", P=np.array([[sympy.S.One]], dtype=object))
    with pytest.raises(em.ExactMDPError, match="plain arrays"):
        em.load("m.npz")


def test_the_command():
    def run(*arguments):
        return CliRunner().invoke(main, arguments).output

    written("m.csv", ",visit,cart,paid,gone\nvisit,0,0.5,0,0.5\ncart,0.25,0,0.5,0.25\n")
    assert "ends in paid" in run("evaluate", "m.csv")
    assert "visit,2/7,oo" in run("evaluate", "m.csv", "--hitting=paid", "--format=csv")
    assert "paid,1/4" in run("evaluate", "m.csv", "--steps=2", "--initial=visit", "--format=csv")
    assert json.loads(run("evaluate", "m.csv", "--format=json"))["chain"]["visit"]["ends in paid"] == "2/7"
    written("m.map", "S.G\n")
    assert "At the start: 8" in run("solve", "m.map", "--exits=G=10", "--set=step_reward=-1", "--discount=1")


def test_an_environment_samples_the_model():
    from gymnasium.utils.env_checker import check_env

    env = em.to_gymnasium(KILN.replace(initial="cold", horizon=3))
    check_env(env, skip_render_check=True)
    returns = []
    for seed in range(2000):
        state, total = env.reset(seed=seed)[0], 0
        for step in range(3):
            state, reward, _, is_over, _ = env.step(
                env.actions.index("fire" if env.states[state] == "cold" else "idle")
            )
            total += reward / 2**step
        assert is_over
        returns.append(total)
    assert np.mean(returns) == pytest.approx(0.5 * 3 + 0.75 * 1.5, abs=0.15)


def test_a_table_on_a_wrapper_or_alone():
    import gymnasium

    class WithTable(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.P = {0: {0: [(0.75, 0, 1, False), (0.25, 0, 1, True)]}}

    wrapped = gymnasium.wrappers.TimeLimit(WithTable(gymnasium.make("FrozenLake-v1")), 5)
    for source in (wrapped, wrapped.env.P):
        assert em.solve(em.from_gymnasium(source, discount=1)).values[0] == 4


def test_a_policy_may_skip_a_state_only_if_its_actions_are_alike():
    model = {"s": {"a": [(0.5, "s", 1), (0.5, "t", 1)], "b": [(0.5, "t", 1), (0.5, "s", 1)]}, "t": {"a": [(1, "t")]}}
    assert em.evaluate(em.MDP(model, discount=1)).values["s"] == 2
    model["s"]["b"][0] = (0.5, "t", 2)
    with pytest.raises(em.ExactMDPError, match="no action for 1 state"):
        em.evaluate(em.MDP(model, discount=1))


def test_a_far_cell_is_refused_unless_it_is_only_formatted():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"].number_format = 1, "0.00"
    book.save("m.xlsx")
    assert em.load("m.xlsx") == em.chain([[1]])
    book.active["ZZ1000000"] = "x"
    book.save("m.xlsx")
    with pytest.raises(em.ExactMDPError, match="column ZZ and row 1,000,000"):
        em.load("m.xlsx")
