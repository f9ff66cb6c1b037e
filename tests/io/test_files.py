"""Saving and loading, and the YAML and JSON that people write."""

import json
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

import exactmdp as em
from tests.io.models import every_option

SAMPLES = Path(__file__).parent / "samples"
EXTENSIONS = ["yaml", "json", "csv", "tsv"]
p, q = sympy.symbols("p q")


def loop(reward=1, state="s", **options):
    return em.MDP({state: {"a": [(1, state, reward)]}}, **{"discount": 0.5} | options)


def random_rows(dtype):
    generator = np.random.default_rng(0)
    rows = generator.dirichlet([1] * 4, (2, 4)).astype(dtype)
    return em.from_arrays(rows, generator.random((4, 2)), layout="action-first", discount=0.9)


def loaded(folder, text, name="model.yaml", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return em.load(folder / name, **options)


@pytest.mark.parametrize("extension", ["yaml", "json", "csv"])
def test_version_1_files_still_open(extension):
    assert em.load(SAMPLES / f"every_option_v1.{extension}") == every_option()


def test_a_version_1_file_written_by_hand_still_opens():
    assert em.load(SAMPLES / "robot_v1.yaml") == em.examples.recycling_robot(assume=["r_search > r_wait"])


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize(
    "mdp",
    [
        every_option(),
        em.examples.world_4x3(step_reward="r"),
        em.examples.recycling_robot().replace(criterion="average"),
        em.examples.recycling_robot().reaching(["low"]),
        loop(Fraction(-(7**6000), 3**10000)),
        loop(-(1 - p) * 1 / (2 * q * (1 + q)) + sympy.Mul(-1, 1 - p, 1 - q) + sympy.E),
        loop(sympy.Symbol("NA") * sympy.Symbol("lambda", integer=True, nonnegative=True)),
        loop(sympy.Symbol("N") / sympy.Symbol("A")),
        loop(state="x" * 3000, initial="x" * 3000),
        em.from_rows([("(", ")", ")", 1), (")", "e\u0301", "(", 1)], discount=0.5),
        loop(state="null", initial="null"),
        loop(state=(np.int64(1), ("a", 0.5), ())),
        loop(np.pi, discount="1/3"),
        random_rows(np.float64),
        random_rows(np.float32),
    ],
    ids=lambda _: "",
)
def test_a_saved_model_comes_back_equal(mdp, extension, tmp_path):
    em.save(mdp, tmp_path / f"model.{extension}")
    assert em.load(tmp_path / f"model.{extension}") == mdp


AWKWARD = st.sampled_from(
    ["no", "007", "7", "", " a", "(0, 1)", "(1)", "'=", "=1", "-", "<<", "~", "1e3", "# a", "a\nb"]
)
NAMES = st.recursive(
    AWKWARD
    | st.text(max_size=4)
    | st.text("0-'\"(),:# \\", max_size=3)
    | st.integers(-9, 9)
    | st.none()
    | st.booleans(),
    lambda inner: st.lists(inner, max_size=2).map(tuple),
    max_leaves=3,
)


@pytest.mark.parametrize("extension", EXTENSIONS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(names=st.lists(NAMES, min_size=2, max_size=4, unique=True))
def test_any_names_come_back(tmp_path_factory, extension, names):
    transitions = {state: {state: [(1, names[-1], i)]} for i, state in enumerate(names[:-1])}
    mdp = em.MDP(transitions, discount=1, terminal=[names[-1]], initial={names[0]: 1})
    path = tmp_path_factory.getbasetemp() / f"names.{extension}"
    em.save(mdp, path)
    assert em.load(path) == mdp
    assert repr(em.load(path).states) == repr(mdp.states)


def test_other_readers_see_the_same_names(tmp_path):
    names = ["no", "on", "007", "null", "1e3", "1:30", "1_000"]
    mdp = em.from_rows([(name, "a", name, 1) for name in names], discount=0.5)
    for extension, read in (("yaml", yaml.safe_load), ("json", json.loads)):
        em.save(mdp, tmp_path / f"model.{extension}")
        assert list(read((tmp_path / f"model.{extension}").read_text())["transitions"]) == names


@pytest.mark.parametrize(
    "mdp",
    [
        loop(state=frozenset([1])),
        loop(state=(Fraction(1, 2),)),
        loop(sympy.gamma(p)),
        loop(sympy.pi),
        loop(sympy.Symbol("a b")),
        loop(sympy.Symbol("x", prime=True)),
        loop(sympy.Dummy("x")),
    ],
)
def test_what_a_file_cannot_hold_is_an_error(mdp, tmp_path):
    with pytest.raises(em.ExactMDPError, match="cannot hold"):
        em.save(mdp, tmp_path / "model.yaml")
    assert not list(tmp_path.iterdir())


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    em.save(loop(1), tmp_path / "model.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(em.ExactMDPError, match="No space"):
        em.save(loop(2), tmp_path / "model.json")
    assert em.load(tmp_path / "model.json") == loop(1)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.skipif(os.name == "nt", reason="links and modes are POSIX's")
def test_saving_keeps_a_link_and_the_mode(tmp_path):
    (tmp_path / "real.yaml").touch(0o600)
    (tmp_path / "link.yaml").symlink_to("real.yaml")
    em.save(loop(), tmp_path / "link.yaml")
    assert em.load(tmp_path / "real.yaml") == loop()
    assert (tmp_path / "real.yaml").stat().st_mode & 0o777 == 0o600


def test_names_stay_as_typed(tmp_path):
    names = ["no", "on", "007", "7", "null", "1.10", "2027-01-02"]
    text = "discount: 0.5\ntransitions:\n" + "".join(f"  {name}: {{yes: [[1, {name}]]}}\n" for name in names)
    mdp = loaded(tmp_path, text)
    assert list(mdp.states) == names
    assert mdp.actions("no") == ("yes",)


def test_tuples_aliases_and_merges(tmp_path):
    text = """
    discount: 1
    terminal: [(1, 1)]
    initial: [0, 0]
    transitions:
      (0,0): &moves
        out: [[1, (1, 1), 2]]
      [0, 1]:
        <<: *moves
        back: [[1, [0, 0], 1]]
    """
    assert dict(em.solve(loaded(tmp_path, text)).values) == {(0, 0): 2, (0, 1): 3, (1, 1): 0}


def test_decimals_are_exact_unless_a_program_rounded_them(tmp_path):
    digits = "0.12345678901234567890123"
    exact = loaded(tmp_path, f'{{"discount": 0, "transitions": {{"s": {{"a": [[1, "s", {digits}]]}}}}}}', "m.json")
    assert exact.outcomes("s", "a")[0][2] == Rational(digits)
    dumped = json.dumps({"discount": 0.9, "transitions": {0: {0: [(1 / 3, 0, r) for r in range(3)]}}})
    assert em.solve(loaded(tmp_path, dumped, "m.json")).values[0] == 10


def test_options_take_the_place_of_the_files(tmp_path):
    text = "discount: 0.5\ntransitions:\n  1: {a: [1, 2, 3]}\n"
    mdp = loaded(tmp_path, text, discount=1, terminal=["2"], initial="1")
    assert (mdp.discount, mdp.terminal, mdp.initial) == (1, (2,), {1: 1})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_encodings(tmp_path, encoding, ending):
    text = "# é\ndiscount: 0.5\ntransitions:\n  Ã€é: {a: [1, Ã€é, 1]}\n".replace("\n", ending)
    assert loaded(tmp_path, text.encode(encoding)) == loop(state="Ã€é")


@pytest.mark.parametrize("name", ["↑β", "눌먹불", "é€", "🎲"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    assert loaded(tmp_path, f"# {name}\ndiscount: 0.5\ntransitions:\n  {name}: {{a: [1, {name}, 1]}}") == loop(
        state=name
    )


GOOD = "discount: 0.5\ntransitions:\n  s:\n    a:\n      - [1/2, s, 1]\n      - [1/2, s, 2]\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "  s: {}\n", "line 7: the key 's' is repeated from line 3"),
        (GOOD + "  (0,1): {}\n  (0, 1): {}\n", r"line 8: the key '\(0, 1\)' repeats"),
        (GOOD + "discont: 1\n", "line 7: unknown key 'discont'; did you mean 'discount'"),
        (GOOD + "version: 3\n", "line 7: version '3'"),
        (GOOD + "initial: t\n", "line 7: initial: unknown state 't'"),
        (GOOD + "horizon: infinite\n", "line 7: horizon: cannot use 'infinite'"),
        (GOOD + "objective: most\n", "line 7: .*objective"),
        (GOOD + "assume: z > 1\n", "line 7: assume"),
        (GOOD + "---\na: 1\n", "line 8: a second document"),
        (GOOD.replace("0.5", "1.5"), "line 1: discount 3/2"),
        (GOOD.replace("1/2, s, 2", "1/3, s, 2"), "line 4: state 's', action 'a': probabilities sum to 5/6"),
        (GOOD.replace("s, 2", "t, 2"), "line 6: .*'t' has no actions"),
        (GOOD.replace("s, 2", "s, 2 +"), "line 6: .*ends too soon"),
        (GOOD.replace("s, 2", "s, N/A"), "line 6: .*'N/A' is not a number"),
        (GOOD.replace("s, 2", "s, 2,5"), "line 6: .* is not an outcome"),
        (GOOD.replace("s, 2]", "s, 2"), "it is not YAML.*line 6"),
        (GOOD.replace("  s:", "\ts:"), "line 3: .*tabs"),
        (GOOD.replace("0.5", "!!python/object/apply:os.getpid []"), "line 1: the tag"),
        (GOOD.replace("discount: 0.5\n", ""), "no discount"),
        ("a: &a [*a]", "no finished anchor"),
        ("", "is empty"),
    ],
    ids=lambda value: value[:20] if "\n" not in value else "",
)
def test_errors_in_yaml_give_the_line(tmp_path, text, message):
    with pytest.raises(em.ExactMDPError, match=f"model.yaml.*{message}"):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ('"a": [[1, "s"]],\n"a": [[1, "s"]]', "line 4: the key 'a' is repeated"),
        ('"a": [\n[1, "s", NaN]]', "line 4: .*finite"),
        ('"a": [\n[1, "s", true]]', "line 4: .*'true' is not a number"),
        ('"a": [\n[1/1, "s"]]', "line 4: it is not JSON"),
    ],
)
def test_errors_in_json_give_the_line(tmp_path, outcomes, message):
    with pytest.raises(em.ExactMDPError, match=message):
        loaded(tmp_path, f'{{"discount": 0.5,\n\t"transitions": {{"s": {{\n{outcomes}}}}}}}', "model.json")


@pytest.mark.parametrize(("name", "message"), [("missing.yaml", "cannot be read"), ("model.docx", "extension")])
def test_a_path_that_holds_no_model(tmp_path, name, message):
    with pytest.raises(em.ExactMDPError, match=message):
        em.load(tmp_path / name)


def test_a_reloaded_float_model_equals_its_original_and_no_other(tmp_path):
    original = em.examples.car_rental(capacity=3, most_moved=1)
    em.save(original, tmp_path / "jack.json")
    loaded = em.load(tmp_path / "jack.json")
    assert loaded == original
    assert loaded != em.examples.car_rental(capacity=3, most_moved=1, rent=10.000001)
    assert loaded != em.examples.car_rental(capacity=3, most_moved=1, returns=(3, 2.000001))
