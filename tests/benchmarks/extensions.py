"""Constraints, frontiers, intervals, ratios, durations and Blackwell optimality, each beside its peer in one run.

    python -m tests.benchmarks.extensions constraints|frontier|intervals|long-run [--seed N] [--cap SECONDS]

Timed: the solving call on a model that is built already, and reading the value at the start. A solver that is cut off
counts as the cap. Every answer that both sides give is compared.
"""

import argparse
import math
import random
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy import optimize, sparse

import exactmdp as em
from tests.benchmarks.race import Case, clock, pair_arrays, typical
from tests.benchmarks.workloads import END, garnet, grid

DISCOUNT = Fraction(19, 20)
RADIUS = Fraction(1, 5)  # of each interval, relative to its probability


def cases(seed, sides, states):
    found = {f"grid {side * side}": list(grid(side, seed)) for side in sides}
    found |= {f"garnet {count}": list(garnet(count, seed)) for count in states}
    return {name: Case(rows, str(DISCOUNT), seed=seed) for name, rows in found.items()}


def costs(case):
    """A second reward for each state and action, from 1 to 9."""
    rng = random.Random(case.seed)
    return {pair: rng.randint(1, 9) for pair in dict.fromkeys(row[:2] for row in case.rows)}


def named(case, **options):
    cost = costs(case)
    rows = [(s, a, t, p, {"gain": r, "cost": cost[s, a]}) for s, a, t, p, r in case.rows]
    return em.from_rows(rows, **{"discount": case.discount, "terminal": case.terminal, "initial": 0} | options)


def solved(mdp, **options):
    em.solve(em.examples.maintenance(), **options)  # the first call pays for imports
    seconds, value = clock(lambda: em.solve(mdp, **options).initial_value)
    return seconds, float(value)


def limit(case):
    """Halfway between the least cost and that of the best policy."""
    least = em.solve(named(case, reward="cost", objective="min"), method="numeric").initial_value
    return f"{(least + em.solve(named(case, reward='gain'), method='numeric').totals['cost'][0]) / 2:.2f}"


def ours_constrained(case):
    return solved(named(case, reward="gain", constraints=f"cost <= {limit(case)}"), method="exact")


def highs(case):
    rewards, transitions, owners, _ = pair_arrays(case, lambda text: float(Fraction(text)))
    cost = np.append(list(costs(case).values()), [0] * len(case.terminal))
    leaving = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    flow, start, bound = leaving - float(DISCOUNT) * transitions.T, np.eye(1, leaving.shape[0])[0], float(limit(case))
    seconds, found = clock(lambda: optimize.linprog(-rewards, cost[None], [bound], flow, start))
    return seconds, -found.fun


def storm_model(case, number, probability):
    """With the discount as a leak into one more state."""
    import stormpy

    table, cost, n = case.choices(Fraction), costs(case), len(case.states)
    lines = ["@type: MDP", "@parameters", "", "@reward_models", "gain cost", "@nr_states", n + 1]
    lines += ["@nr_choices", len(cost) + 1, "@model"]
    for state, options in table.items():
        lines.append(f"state {state} [0, 0]" + " init" * (state == 0))
        for k, (action, (reward, row)) in enumerate(options.items()):
            lines.append(f"\taction {k} [{reward}, {cost[state, action]}]")
            lines += [f"\t\t{t} : {probability(DISCOUNT, p)}" for t, p in sorted(row.items(), key=str) if t != END]
            lines.append(f"\t\t{n} : {probability(1 - DISCOUNT + DISCOUNT * row.get(END, 0), 1)}")
    lines += [f"state {n} [0, 0] done", "\taction 0 [0, 0]", f"\t\t{n} : {probability(1, 1)}", ""]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.drn").write_text("\n".join(map(str, lines)))
        return stormpy.build_model_from_drn[number](Path(folder, "model.drn"))


def nonnegative(case):
    """Storm takes no rewards of both signs, and merges the outcomes that have one target."""
    merged = (
        (s, a, t, p, r)
        for s, options in case.choices(Fraction).items()
        for a, (r, row) in options.items()
        for t, p in row.items()
    )
    return Case([(s, a, t, str(p), str(max(r, 0))) for s, a, t, p, r in merged], case.discount, seed=case.seed)


def ours_frontier(case):
    mdp, goals = named(case), {"gain": "max", "cost": "min"}
    em.frontier(em.examples.hiv_therapy(years=1), {"life_years": "max", "cost": "min"})
    seconds, found = clock(lambda: em.frontier(mdp, goals))
    return seconds, float(found.points[-1].totals["gain"])


def storm_frontier(case):
    import stormpy

    model = storm_model(case, stormpy.Rational, lambda scale, p: scale * p)
    query = stormpy.parse_property('multi(R{"gain"}max=? [F "done"], R{"cost"}min=? [F "done"])')
    environment = stormpy.environments.default(model)
    environment.modelchecker().multi().precision = stormpy.Rational("1/1000000000000")  # with 0 it never stops
    seconds, found = clock(lambda: stormpy.model_checking(model, query, environment=environment))
    return seconds, max(float(point[0]) for point in found.get_under_approximation().vertices)


def ends(p):
    return (p, p) if p == 1 else (p * (1 - RADIUS), min(p * (1 + RADIUS), 1))


def ours_robust(case):
    rows = [(s, a, t, em.between(*ends(Fraction(p))), r) for s, a, t, p, r in case.rows]
    return solved(em.from_rows(rows, discount=case.discount, terminal=case.terminal, initial=0), method="exact")


def storm_robust(exact):
    def run(case):
        import stormpy

        def interval(scale, p):
            return "[{}, {}]".format(*(scale * end if exact else float(scale * end) for end in ends(p)))

        model = storm_model(case, stormpy.RationalInterval if exact else stormpy.Interval, interval)
        query, environment = stormpy.parse_property('R{"gain"}max=? [F "done"]'), stormpy.environments.default(model)
        environment.solver().min_max().precision = stormpy.Rational("1/10000000000000000")
        mode = stormpy.UncertaintyResolutionMode.ROBUST
        seconds, found = clock(
            lambda: stormpy.model_checking(model, query, uncertainty_resolution_mode=mode, environment=environment)
        )
        return seconds, float(found.get_value(0))

    return run


def restarting(case):
    return Case([(s, a, 0 if t == END else t, p, r) for s, a, t, p, r in case.rows], "1", seed=case.seed)


def in_the_long_run(*, timed=False, **options):
    def run(case):
        cost = costs(case)
        chosen = {"criterion": "average", "reward": "gain", "durations": (lambda *pair: cost[pair]) if timed else None}
        return solved(named(case, **chosen | options), method="exact")

    return run


def discounted(*, timed=False):
    def run(case):
        cost = costs(case)
        durations = (lambda *pair: 1 + cost[pair] % 3) if timed else None
        return solved(named(case, reward="gain", durations=durations), method="exact")

    return run


SIZES = (10, 32, 70), (100, 1000, 5000)
# By suite: our run, the peer's, whether their answers must agree, the least ratio, the models, and how each is changed.
SUITES = {
    "constraints": [("against HiGHS", ours_constrained, highs, True, 0.5, SIZES, None)],
    "frontier": [
        ("against exact Storm", ours_frontier, storm_frontier, True, 2, ((5, 10, 20), (25, 100, 500)), nonnegative)
    ],
    "intervals": [
        ("against exact Storm", ours_robust, storm_robust(True), True, 2, SIZES, nonnegative),
        ("against Storm in floats", ours_robust, storm_robust(False), True, 0, SIZES, nonnegative),
    ],
    "long-run": [
        ("ratio", in_the_long_run(reward="gain/cost"), in_the_long_run(), False, 0.2, SIZES, restarting),
        ("durations", in_the_long_run(timed=True), in_the_long_run(), False, 0.2, SIZES, restarting),
        ("Blackwell", in_the_long_run(criterion="blackwell"), in_the_long_run(), False, 0.2, SIZES, restarting),
        ("discounted durations", discounted(timed=True), discounted(), False, 0.2, SIZES, None),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cap", type=float, default=30)
    parser.add_argument("--most-states", type=int, default=5000)
    options, is_met = parser.parse_args(), True
    for title, ours, peer, must_agree, target, sizes, change in SUITES[options.suite]:
        ratios = []
        for name, given in cases(options.seed, *sizes).items():
            if len(given.states) > options.most_states:
                continue
            case = change(given) if change else given
            (mine, value), (theirs, wanted) = (typical(run, case, options.cap + 5) for run in (ours, peer))
            assert not must_agree or math.inf in (value, wanted) or math.isclose(value, wanted, rel_tol=1e-6), (
                value,
                wanted,
            )
            ratios += [] if min(mine, theirs) > options.cap else [min(theirs, options.cap) / min(mine, options.cap)]
            print(f"{title}, {name}: exactmdp {mine:.3g} s, peer {theirs:.3g} s", flush=True)
        mean = math.prod(ratios) ** (1 / len(ratios))
        print(f"{title}: mean {mean:.3g}x (target {target}), worst {min(ratios):.3g}x", flush=True)
        is_met &= mean >= target
    raise SystemExit(not is_met)


if __name__ == "__main__":
    main()
