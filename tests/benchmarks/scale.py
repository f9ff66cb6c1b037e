"""The largest jobs, each in a process of its own, with peak memory:  python -m tests.benchmarks.scale [WORD ...]"""

import resource
import sys

import numpy as np
from scipy import sparse

import exactmdp as em
from tests.benchmarks.race import clock, isolated
from tests.benchmarks.workloads import END, grid

LENGTH = 200_000

# Each is a trap for one algorithm: policy iteration, the search for end components, or almost-sure reachability.
CHAINS = {
    "line": lambda s: {"on": [(1, s + 1, -1)]},
    "late prize": lambda s: {
        "quit": [(1, -1, 0)],
        "back": [(1, s - 1, -1)],
        "on": [(1, s + 1, 2 * LENGTH if s == LENGTH - 1 else -1)],
    },
    "fair walk": lambda s: {"rest": [(1, s, 0)], "bet": [("1/2", s - 1, 0), ("1/2", s + 1, int(s == LENGTH - 1))]},
    "loops in pairs": lambda s: {
        "swap": [(1, s ^ 1, 0)],
        "bet": [("1/2", max(s - 2, -1), 0), ("1/2", min(s + 2, LENGTH), int(s >= LENGTH - 2))],
    },
    "ring": lambda s: {"on": [(1, (s + 1) % LENGTH, 1 if s else -LENGTH)], "out": [(1, -1, -s)]},
}


def chain(moves, criterion, method):
    rows = ((s, a, t, p, r) for s in range(LENGTH) for a, outcomes in moves(s).items() for p, t, r in outcomes)
    mdp = em.from_rows(rows, discount=1, terminal=[-1, LENGTH], criterion=criterion)
    return lambda: f"V(0) = {em.solve(mdp, method=method).values[0]}"


def exact_grid():
    mdp = em.from_rows(grid(100, 1), discount="19/20", terminal=[END])
    return lambda: f"{len(dict(em.solve(mdp, method='exact').values)):,} values"


def million_states():
    states, rng = 1_000_000, np.random.default_rng(1)
    starts = np.arange(0, 5 * states + 1, 5)
    shares = (rng.dirichlet(np.ones(5), states).ravel() for _ in range(4))
    matrices = [sparse.csr_array((p, rng.integers(states, size=len(p)), starts), (states, states)) for p in shares]
    rewards = rng.random((states, 4))
    return lambda: (
        f"bound {em.solve(em.from_arrays(matrices, rewards, layout='action-first', discount=0.99)).error_bound:.1g}"
    )


def regions(mdp):
    return lambda: f"{len(em.solve(mdp).regions)} regions"


JOBS = {
    "exact grid 10,000": exact_grid,
    "arrays 1,000,000": million_states,
    "regions grid 100, discount": lambda: regions(em.from_rows(grid(10, 1), discount="g", terminal=[END])),
    "regions grid 400, step reward": lambda: regions(
        em.from_rows(grid(20, 1, step="c"), discount="19/20", terminal=[END], assume="-2 < c < 0")
    ),
    "regions 4x3, both": lambda: regions(em.examples.world_4x3(step_reward="r", discount="g")),
    "regions robot": lambda: regions(em.examples.recycling_robot(assume="r_search > r_wait > 0")),
    "regions robot, free": lambda: regions(em.examples.recycling_robot()),
} | {
    f"chain {name}, {criterion}, {method}": lambda job=(moves, criterion, method): chain(*job)
    for name, moves in CHAINS.items()
    for criterion in ("total", "shortest_path", "average")
    for method in ("exact", "numeric")
}


def measure(name):
    seconds, answer = clock(JOBS[name]())
    return f"{seconds:.3g} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB; {answer}"


if __name__ == "__main__":
    for name in JOBS:
        if all(word in name for word in sys.argv[1:]):
            print(f"{name}: {isolated(measure, name, 600) or 'over 600 s'}", flush=True)
