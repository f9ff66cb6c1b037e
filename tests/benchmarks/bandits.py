"""The bandit results that are too slow for the tests: python -m tests.benchmarks.bandits [speed] [study] [horizon]"""

import random
import resource
import sys
import time

import numpy as np
import sympy

import exactmdp as em

RUNS, STEPS, ARMS, EPSILON = 2000, 1000, 10, 0.1
# P. Jacko's BinaryBandit package prints the first; the second was worked out apart from exactmdp.
PUBLISHED = 38.562343246635564
EXACT = sympy.Rational(38109542541826744607932506257424268277, 988257956682953345186260035452880000)


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def loop_on_arrays():
    """The testbed as it is usually written: one run and one step at a time, with the estimates in an array."""
    rng, total = np.random.default_rng(0), 0.0
    for _ in range(RUNS):
        means, estimates, pulls = rng.normal(size=ARMS), np.zeros(ARMS), np.zeros(ARMS)
        for _ in range(STEPS):
            exploring = rng.random() < EPSILON
            arm = rng.integers(ARMS) if exploring else rng.choice(np.flatnonzero(estimates == estimates.max()))
            reward = rng.normal(means[arm])
            pulls[arm] += 1
            estimates[arm] += (reward - estimates[arm]) / pulls[arm]
            total += reward
    return total / RUNS


def loop_on_lists():
    """The same on lists, which spares NumPy's cost for each call."""
    rng, total = random.Random(0), 0.0
    for _ in range(RUNS):
        means, estimates, pulls = [rng.gauss(0, 1) for _ in range(ARMS)], [0.0] * ARMS, [0] * ARMS
        for _ in range(STEPS):
            if rng.random() < EPSILON:
                arm = rng.randrange(ARMS)
            else:
                best = max(estimates)
                arm = rng.choice([a for a in range(ARMS) if estimates[a] == best])
            reward = rng.gauss(means[arm], 1)
            pulls[arm] += 1
            estimates[arm] += (reward - estimates[arm]) / pulls[arm]
            total += reward
    return total / RUNS


def speed():
    testbed, agent = em.bandits.ten_armed_testbed(), em.bandits.EpsilonGreedy(EPSILON)
    trials = [timed(lambda: em.bandits.simulate(testbed, agent, steps=STEPS, runs=RUNS)) for _ in range(3)]
    runs, seconds = min(trials, key=lambda trial: trial[1])
    print(f"exactmdp: {seconds:.3f} s, mean total {runs.mean_total:.0f} ± {runs.standard_error:.0f}")
    ratios = []
    for loop in (loop_on_arrays, loop_on_lists):
        total, taken = timed(loop)
        ratios.append(taken / seconds)
        print(f"{loop.__name__}: {taken:.2f} s, {ratios[-1]:.0f} times as long, mean total {total:.0f}")
        assert abs(total - runs.mean_total) < 4 * 2**0.5 * runs.standard_error
    assert ratios[0] >= 50


def study():
    found, seconds = timed(em.bandits.parameter_study)
    print(found.table().text(), f"{seconds:.1f} s; best first: {', '.join(found.ranking)}", sep="\n")
    assert found.ranking[0] == "UCB"


def horizon():
    mdp, building = timed(lambda: em.bandits.bayesian_mdp([(1, 1), (1, 1)], 60))
    value, solving = timed(lambda: em.solve(mdp, method="exact").initial_value)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"horizon 60: {len(mdp.states):,} states, built in {building:.1f} s, solved in {solving:.1f} s")
    print(f"{value} = {float(value)!r}; peak memory {gigabytes:.2f} GB")
    assert value == EXACT
    assert abs(value - PUBLISHED) < 1e-13
    assert gigabytes < 4


if __name__ == "__main__":
    parts = {"speed": speed, "study": study, "horizon": horizon}
    for name in sys.argv[1:] or parts:
        parts[name]()
