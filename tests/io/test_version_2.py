"""Files that hold several rewards, time or intervals."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from sympy import Rational

import exactmdp as em
from tests.io.models import every_option, version_2, workshop

SAMPLES = Path(__file__).parent / "samples"
MODELS = version_2()
TABLE = """state,action,next_state,probability,output,wear
ok,fast,ok,0.7,10,2
ok,fast,worn,0.3,10,2
ok,slow,ok,1,4,
worn,repair,ok,1,,5
"""


def loaded(folder, text, name="model.csv", **options):
    (folder / name).write_text(text)
    return em.load(folder / name, **options)


@pytest.mark.parametrize("extension", ["yaml", "json", "csv"])
@pytest.mark.parametrize("name", MODELS)
def test_version_2_files_still_open(name, extension):
    assert em.load(SAMPLES / f"{name}_v2.{extension}") == MODELS[name]


@pytest.mark.parametrize("extension", ["yaml", "json", "csv", "tsv"])
@pytest.mark.parametrize(
    "mdp",
    [
        *MODELS.values(),
        workshop(),
        workshop(reward="output/(output + wear)", criterion="average", discount=1),
        em.examples.maintenance(),
        em.examples.admission_control(arrival="lambda"),
        em.chain([["-a", "a"], [1, -1]], continuous=True),
        em.MDP({"s": {"a": [(1, "s", {"life years, in €": 1, "state": 2, "=1+1": 3})]}}, discount=0.5, reward="state"),
    ],
)
def test_round_trips(mdp, extension, tmp_path):
    em.save(mdp, path := tmp_path / f"model.{extension}")
    assert em.load(path) == mdp == pickle.loads(pickle.dumps(mdp))
    assert "version: 2" in path.read_text().replace('"', "")


@pytest.mark.parametrize("extension", ["yaml", "json", "csv"])
def test_a_model_that_needs_nothing_new_is_still_version_1(extension, tmp_path):
    em.save(every_option(), path := tmp_path / f"model.{extension}")
    assert "version: 1" in path.read_text().replace('"', "")


def test_models_that_differ_in_one_new_option_are_unequal():
    bet = MODELS["intervals"]
    assert bet != bet.replace(nature="worst")
    assert workshop(reward="output") != workshop(reward="wear")
    assert workshop(reward="output") != workshop(reward="output", constraints="wear <= 1")
    assert workshop() != workshop(durations={"worn": {"repair": 2}})


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("output,wear", "reward:output,reward:wear"),
        "".join(f"{line},{note}\n" for line, note in zip(TABLE.split(), ["note", "as usual", "", "", ""], strict=True)),
    ],
)
def test_a_table_has_a_column_for_each_reward(text, tmp_path):
    assert loaded(tmp_path, text, discount=0.9, initial="ok") == workshop()


def test_a_data_frame_has_a_column_for_each_reward(tmp_path):
    (tmp_path / "model.csv").write_text(TABLE)
    assert em.from_rows(pd.read_csv(tmp_path / "model.csv").fillna(0), discount=0.9, initial="ok") == workshop()


def test_a_column_beside_the_reward_counts_only_if_a_formula_names_it(tmp_path):
    text = "state,action,next_state,probability,reward,cost\ns,a,s,1,5,2\n"
    assert em.solve(loaded(tmp_path, text, discount=0.5)).values["s"] == 10
    assert em.solve(loaded(tmp_path, text, discount=0.5, reward="reward - cost")).values["s"] == 6


def test_columns_of_durations_rates_and_intervals(tmp_path):
    timed = loaded(tmp_path, "state,action,next_state,probability,reward,Duration\ns,a,s,1,6,4\n", criterion="average")
    assert em.solve(timed).values["s"] == Rational(3, 2)
    rates = loaded(tmp_path, "from,to,rate\nup,down,1\ndown,up,9\n")
    assert em.evaluate(rates).stationary_distribution["up"] == Rational(9, 10)
    text = "state;action;next_state;probability;reward\ns;bet;won;0,4..0,8;10\ns;bet;lost;0,2..0,6;0\n"
    assert em.solve(loaded(tmp_path, text, discount=1, terminal=["won", "lost"])).values["s"] == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "# reward: outptu\n", "line 6: reward: 'outptu' is not the name of a reward; did you mean 'output'"),
        (TABLE + "# constraints: wear < 3\n", "line 6: constraints.*write <= or >="),
        (TABLE.replace("1,4,", "1,N/A,"), "line 4: .*'N/A' is not a number"),
        (TABLE.replace("0.7", "0.5..0.6"), "line 2: .*high ends sum to 9/10"),
        (TABLE.replace("0.7", "0.8..0.6"), "line 2: .*is empty"),
        (
            TABLE.replace("wear", "duration").replace("output", "reward").replace(",5", ",-5"),
            "line 5: .*-5 is negative",
        ),
        (
            TABLE.replace("output,wear", "reward,duration").replace("0.3,10,2", "0.3,10,3"),
            "line 3: an earlier row .* duration 2",
        ),
    ],
    ids=lambda value: "" if "\n" in value else value[:20],
)
def test_errors_give_the_line(text, message, tmp_path):
    with pytest.raises(em.ExactMDPError, match=f"model.csv.*{message}"):
        loaded(tmp_path, text, discount=0.9, initial="ok")
