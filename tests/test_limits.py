"""Each stated limit refuses. All run in one child process with 1 GB of memory, so a missing limit fails and no more."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import exactmdp as em
from exactmdp.io.text import MAX_FILE_BYTES

FORMULAS = {
    "9^9^9": "an exponent",
    "1e999999999": "its exponent",
    "(9^9999)^9999": "bits in its numbers",
    "9" * 2_000_001: "its length",
    "p+" * 50_001 + "p": "its length",
    "(p+" * 70 + "p" + ")" * 70: "its nesting",
    "p^9999*p^9999": "its degree",
    "(a+b+c+d+e)^99": "number of its terms",
    "(p+q+9^999)^300": "its size in bits",
    "sqrt(9^999)": "bits inside sqrt",
    "(9^999)^(1/3)": "under a root",
    "sqrt(10^250+1)*sqrt(10^250+3)*sqrt(10^250+7)": "under its roots",
    "(2*p^9999)^(1/(1 - q))": "degree inside",
    "2^1e-9999": "exponent's denominator",
    "exp(exp(exp(9)))": "an exponent",
    "exp(9000*p*log(9))": "written with log",
    "+".join(f"x{i}" for i in range(1001)): "symbols and functions",
    "+".join(["(9^9999)^50"] * 5000): "the work",
}
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25))
FILES = [
    ("deep.yaml", "[" * 200_000, "nesting"),
    ("deep.json", "[" * 200_000, "nesting"),
    ("deep.csv", "state,action,next_state,probability\ns,a,s,1\n# grid: " + "[" * 200_000, "nesting"),
    ("aliases.yaml", ALIASES, "aliases expand"),
]


def one_action(_):
    return ["go"]


SEARCHES = [
    (0, one_action, lambda s, _: [(1, s + 1)], "1,000,000 states"),
    (0, one_action, lambda *_: itertools.repeat((1, 0, 0)), "outcomes"),
    (0, lambda _: itertools.count(), lambda *_: [(1, 0)], "actions in one state"),
    ((), one_action, lambda s, _: [(1, (s,))], "bytes"),
]


def meet_every_limit(folder):
    for text, limit in FORMULAS.items():
        with pytest.raises(em.ExactMDPError, match=f"{limit}.* past the limit"):
            em.MDP({0: {0: [(1, 0, text)]}}, discount=0)
    for name, text, limit in FILES:
        (folder / name).write_text(text)
        with pytest.raises(em.ExactMDPError, match=f"{limit}.* past the limit"):
            em.load(folder / name)
    with (folder / "large.json").open("wb") as file:
        file.truncate(40 * MAX_FILE_BYTES if os.name == "posix" else MAX_FILE_BYTES + 1)  # a sparse file
    with pytest.raises(em.ExactMDPError, match="past the limit of 150,000,000 bytes"):
        em.load(folder / "large.json")
    for start, actions, outcomes, limit in SEARCHES:
        with pytest.raises(em.ExactMDPError, match=f"its limit of .*{limit}"):
            em.explore(start, actions, outcomes, discount=0)


def test_every_limit_refuses_within_a_gigabyte(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.test_limits", tmp_path],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize(
    "text", ["2^10000", "(1 + p)^200", "1e-300", "(" * 5000 + "1" + ")" * 5000, "exp(-1/3)*2^0.125"]
)
def test_large_but_ordinary_formulas_pass(text):
    assert em.MDP({0: {0: [(1, 0, text)]}}, discount=0).outcomes(0, 0)[0][2] != 0


def test_a_value_cannot_make_a_power_huge():
    mdp = em.MDP({0: {0: [(1, 0, "2^n")]}}, discount=0)
    assert mdp.subs(n=100).outcomes(0, 0)[0][2] == 2**100
    with pytest.raises(em.ExactMDPError, match="past the limit"):
        mdp.subs(n=10**8)


def test_the_limits_on_states_and_bytes_can_be_set(tmp_path):
    def chain(most):
        return em.explore(0, one_action, lambda s, _: [(1, s + 1)], terminal=[9], discount=1, max_states=most)

    em.save(chain(10), tmp_path / "chain.json")
    with pytest.raises(em.ExactMDPError, match="9 states"):
        chain(9)
    with pytest.raises(em.ExactMDPError, match="100 bytes"):
        em.load(tmp_path / "chain.json", max_bytes=100)


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    meet_every_limit(Path(sys.argv[1]))
