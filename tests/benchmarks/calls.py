"""Time each public call and command on models of several shapes, at one size and at ten times that.

    python -m tests.benchmarks.calls [--shapes WORD ...] [--calls WORD ...] [--seed N] [--peers]

Every measurement has a process of its own. Memory is the rise in that process's peak during the call.
A call that grows more than 30-fold is marked; for exact values, whose digits grow too, 100-fold is natural.
"""

import argparse
import functools
import io
import pickle
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import exactmdp as em
from tests.benchmarks import race
from tests.benchmarks.workloads import END, garnet, grid, queue

CAP = 20


def acyclic(size, seed):
    rng = random.Random(seed)
    for state in range(size):
        for action in range(3):
            for probability in ("1/4", "3/4"):
                target = state + rng.randint(1, size // 10 + 1)
                yield state, action, target if target < size else END, probability, str(rng.randrange(-5, 6))


def dense(size, seed):
    """As many entries as the others have, so fewer states."""
    rng, states = random.Random(seed), round((6 * size) ** 0.5)
    for state in range(states):
        for action in range(2):
            weights = [rng.randint(1, 9) for _ in range(states)]
            reward, total = str(rng.randrange(100)), sum(weights)
            yield from ((state, action, t, f"{w}/{total}", reward) for t, w in enumerate(weights))


def square(size, seed, **constants):
    return grid(round(size**0.5), seed, **constants)


SHAPES = {
    "acyclic": (acyclic, "1"),
    "banded": (queue, "99/100"),
    "grid": (square, "9/10"),
    "random": (garnet, "9/10"),
    "dense": (dense, "9/10"),
    "many actions": (lambda size, seed: garnet(max(size // 25, 4), seed, actions=100), "9/10"),
    "many ties": (lambda size, seed: ((*row[:4], "1") for row in garnet(size, seed)), "9/10"),
    "discount near 1": (garnet, "999999/1000000"),
    "discount 1": (square, "1"),
}


class Subject:
    """One model in each of the forms that a call may start from."""

    def __init__(self, shape, size, seed, folder):
        make, discount = SHAPES[shape]
        self.case, self.folder = race.Case(list(make(size, seed)), discount, seed=seed), Path(folder)
        self.options = {"discount": discount, "terminal": self.case.terminal, "initial": 0}
        self.mdp, self.policy = em.from_rows(self.case.rows, **self.options), self.case.policy()
        self.symbolic = self.mdp.replace(discount="g")

    def nested(self):
        table = {}
        for state, action, target, probability, reward in self.case.rows:
            table.setdefault(state, {}).setdefault(action, []).append((probability, target, reward))
        return table

    def solved(self, method="numeric"):
        return em.solve(self.mdp, method=method)

    def saved(self, suffix):
        path = self.folder / f"model.{suffix}"
        em.save(self.mdp.replace(initial=None) if suffix == "csv" else self.mdp, path)
        return path

    def trials(self):
        return em.learning.simulate(self.mdp, self.policy, 20, steps=len(self.mdp.states) // 10, seed=0)


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "exactmdp", *map(str, arguments)], capture_output=True, check=False)
    assert done.returncode in (0, 1), done.stderr


def load(subject, path):
    return em.load(path, **subject.options) if path.suffix == ".csv" else em.load(path)


def from_arrays(subject, arrays):
    return em.from_arrays(
        *arrays[:2], s_indices=arrays[2], a_indices=arrays[3], layout="pairs", discount=subject.case.discount
    )


def explore(subject, table):
    return em.explore(0, table.get, lambda s, a: table[s][a], **subject.options)


def drawn(figure):
    getattr(figure, "figure", figure).savefig(io.BytesIO(), format="png")


def nothing(_):
    return None


# name: (the smaller size, what to prepare untimed, the call on the subject and that)
CALLS = {
    "MDP": (3000, Subject.nested, lambda s, table: em.MDP(table, **s.options)),
    "from_rows": (3000, nothing, lambda s, _: em.from_rows(s.case.rows, **s.options)),
    "explore": (3000, Subject.nested, explore),
    "gridworld": (
        3000,
        lambda s: [".." * 25] * (len(s.mdp.states) // 50 + 1),
        lambda _, m: em.gridworld(m, slip=0.1, discount=0.9),
    ),
    "to_arrays": (3000, nothing, lambda s, _: em.to_arrays(s.mdp, layout="pairs")),
    "from_arrays": (3000, lambda s: em.to_arrays(s.mdp, layout="pairs"), from_arrays),
    "subs": (3000, nothing, lambda s, _: s.symbolic.subs(g=0.5)),
    "reaching": (3000, nothing, lambda s, _: s.mdp.reaching([1])),
    "rows": (3000, nothing, lambda s, _: list(s.mdp.rows())),
    "== model": (3000, lambda s: s.mdp.replace(), lambda s, other: s.mdp == other),
    "print model": (3000, nothing, lambda s, _: (repr(s.mdp), s.mdp._repr_html_())),
    "pickle model": (3000, nothing, lambda s, _: pickle.loads(pickle.dumps(s.mdp))),
    "solve numeric": (3000, nothing, lambda s, _: np.asarray(s.solved().values)),
    "solve as QuantEcon": (  # to the peer's tolerance, and like the peer after a first run
        3000,
        Subject.solved,
        lambda s, _: np.asarray(em.solve(s.mdp, method="numeric", tolerance=race.TOLERANCE).values),
    ),
    "evaluate numeric": (
        3000,
        nothing,
        lambda s, _: np.asarray(em.evaluate(s.mdp, "uniform", method="numeric").values),
    ),
    "evaluate a dict": (3000, nothing, lambda s, _: em.evaluate(s.mdp, s.policy, method="numeric")),
    "average numeric": (3000, lambda s: s.mdp.replace(criterion="average"), lambda _, m: em.solve(m, method="numeric")),
    "horizon numeric": (3000, lambda s: s.mdp.replace(horizon=50), lambda _, m: em.solve(m, method="numeric")),
    "reaching numeric": (3000, lambda s: s.mdp.reaching([1]), lambda _, m: em.solve(m, method="numeric")),
    "statistics": (
        3000,
        lambda s: em.evaluate(s.mdp, "uniform", method="numeric"),
        lambda _, r: (r.variance, r.visits, r.stationary_distribution),
    ),
    "solve auto": (3000, nothing, lambda s, _: s.solved("auto").initial_value),
    "read numeric": (
        3000,
        Subject.solved,
        lambda _, r: [dict(m) for m in (r.values, r.q_values, r.policy, r.greedy_actions)],
    ),
    "print numeric": (3000, Subject.solved, lambda _, r: repr(r)),
    "solve exact": (100, nothing, lambda s, _: dict(s.solved("exact").values)),
    "evaluate exact": (100, nothing, lambda s, _: dict(em.evaluate(s.mdp, "uniform", method="exact").values)),
    "average exact": (100, lambda s: s.mdp.replace(criterion="average"), lambda _, m: em.solve(m, method="exact")),
    "horizon exact": (100, lambda s: s.mdp.replace(horizon=50), lambda _, m: em.solve(m, method="exact")),
    "read exact Q": (100, lambda s: s.solved("exact"), lambda _, r: dict(r.q_values)),
    "print exact": (100, lambda s: s.solved("exact"), lambda _, r: (repr(r), r._repr_html_())),
    "pickle result": (100, lambda s: s.solved("exact"), lambda _, r: pickle.loads(pickle.dumps(r))),
    "export": (100, lambda s: s.solved("exact"), lambda _, r: em.export(r, format="json")),
    "closed form": (16, nothing, lambda s, _: em.evaluate(s.symbolic, s.policy).text(0)),
    "solve at": (16, nothing, lambda s, _: em.solve(s.symbolic, at={"g": 0.9}).text(0)),
    "regions": (6, nothing, lambda s, _: repr(em.solve(s.symbolic))),
    "numpy_function": (
        16,
        lambda s: em.evaluate(s.symbolic, s.policy).values[0],
        lambda _, v: em.numpy_function(v)(np.linspace(0, 0.99, 1000)),
    ),
    "sweep": (16, nothing, lambda s, _: em.sweep(s.symbolic, {"g": [f"{k}/50" for k in range(50)]})),
    "verify": (
        100,
        lambda s: {k: f"{v:.3f}" for k, v in s.solved().values.items()},
        lambda s, claims: repr(em.verify(s.mdp, claims)),
    ),
    "assert_values": (
        100,
        lambda s: np.asarray(s.solved().values),
        lambda s, v: em.testing.assert_values(s.mdp, v, tolerance=1),
    ),
    "bellman_equations": (30, nothing, lambda s, _: em.bellman_equations(s.mdp).latex()),
    "value_iteration": (100, nothing, lambda s, _: repr(em.value_iteration(s.mdp, 10))),
    "policy_iteration": (30, nothing, lambda s, _: repr(em.policy_iteration(s.mdp))),
    "simulate": (3000, nothing, lambda s, _: s.trials()),
    "temporal_difference": (
        3000,
        Subject.trials,
        lambda _, t: em.learning.temporal_difference(t, discount=0.9, step_size=0.1),
    ),
    "plot": (6, lambda s: em.evaluate(s.symbolic, s.policy), lambda _, r: drawn(em.plot.values_against(r, states=[0]))),
    **{f"save {x}": (1000, nothing, lambda s, _, x=x: s.saved(x)) for x in ("yaml", "json")},
    **{f"load {x}": (1000, lambda s, x=x: s.saved(x), load) for x in ("yaml", "json")},
    "command solve": (100, lambda s: s.saved("json"), lambda _, path: command("solve", path, "--format", "json")),
    "command evaluate": (
        100,
        lambda s: s.saved("json"),
        lambda _, path: command("evaluate", path, "--policy", "uniform"),
    ),
    "command convert": (
        100,
        lambda s: s.saved("json"),
        lambda _, path: command("convert", path, path.with_suffix(".yaml")),
    ),
    "command equations": (30, lambda s: s.saved("json"), lambda _, path: command("equations", path)),
}
PEERS = {"solve as QuantEcon": ("QuantEcon", race.quantecon("mpi")), "solve exact": ("Storm", race.storm)}
START_UP = (
    ["--help"],
    ["examples"],
    ["solve", "gridworld_5x5"],
    ["evaluate", "recycling_robot", "--policy", "uniform"],
)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(job):
    name, subject = job
    _, prepare, call = CALLS[name]
    try:
        prepared = prepare(subject)
        before = peak_megabytes()
        return race.clock(lambda: call(subject, prepared))[0], peak_megabytes() - before
    except em.ExactMDPError as error:
        return f"refused: {str(error)[:70]}"


def cell(result):
    return (
        f"over {CAP} s"
        if result is None
        else result
        if isinstance(result, str)
        else f"{result[0]:8.3f} s {result[1]:4.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shapes", nargs="+", default=[""])
    parser.add_argument("--calls", nargs="+", default=[""])
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    for name in em.__all__:  # imports are timed once, as start-up
        getattr(em, name)
    em.solve(em.examples.world_4x3(step_reward="r"))
    for arguments in START_UP if options.calls == [""] else ():
        print(f"exactmdp {' '.join(arguments)}: {race.clock(functools.partial(command, *arguments))[0]:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for shape in (shape for shape in SHAPES if any(word in shape for word in options.shapes)):
            subject = functools.cache(functools.partial(Subject, shape, seed=options.seed, folder=folder))
            for name in (name for name in CALLS if any(word in name for word in options.calls)):
                sizes = (CALLS[name][0], 10 * CALLS[name][0])
                small, large = (race.isolated(measure, (name, subject(n)), CAP) for n in sizes)
                line = f"{shape:16}{name:20}{sizes[0]:5} {cell(small)}  x10 {cell(large)}"
                if isinstance(small, tuple) and isinstance(large, tuple):
                    line += f"  grows {large[0] / small[0]:4.0f}x" + " !" * (large[0] > 30 * small[0])
                    peer, run = PEERS.get(name, (None, None))
                    if options.peers and peer and SHAPES[shape][1] != "1":
                        theirs = race.isolated(run, subject(sizes[1]).case, CAP)
                        line += (
                            f"  {peer} {'takes' if theirs else 'over'} {(theirs or [CAP])[0] / large[0]:.3g}x as long"
                        )
                print(line, flush=True)


if __name__ == "__main__":
    main()
