"""Many independent runs of a method on a bandit, all advanced together."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.numbers import whole
from exactmdp.bandits.agents import UCB, Agent, EpsilonGreedy, Gradient, Greedy
from exactmdp.bandits.arms import Bernoulli, Contextual, Gaussian, listed, ten_armed_testbed
from exactmdp.budget import spend
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, quote
from exactmdp.experiments import as_float, generator
from exactmdp.model.callbacks import check_function
from exactmdp.progress import bar


@dataclass(frozen=True, repr=False, eq=False)
class Runs(tables.Displayed):
    """What :func:`simulate` measured. These are sample means, not exact values.

    Attributes
    ----------
    agent
        The method.
    rewards
        By step, the mean reward over the runs.
    best_arm_share
        By step, the share of runs that pulled an arm with the highest mean at that time.
    totals
        By run, the sum of its rewards.
    """

    agent: Agent
    rewards: Array
    best_arm_share: Array
    totals: Array

    @property
    def mean_total(self) -> float:
        """The estimate of the expected total reward."""
        return float(self.totals.mean())

    @property
    def standard_error(self) -> float:
        """That of ``mean_total``; infinite with one run."""
        return float(self.totals.std(ddof=1)) / math.sqrt(len(self.totals)) if len(self.totals) > 1 else math.inf

    def _table(self, most: int | None) -> tables.Table:
        rows = [
            ["total reward", f"{self.mean_total:.5g} ± {self.standard_error:.2g}"],
            ["reward at the last step", f"{self.rewards[-1]:.3g}"],
            ["best arm at the last step", f"{self.best_arm_share[-1]:.1%}"],
        ]
        size = f"{tables.count(len(self.totals), 'run')} of {tables.count(len(self.rewards), 'step')}"
        return tables.Table(f"{self.agent}, simulated for {size}", ["measure", "mean"], rows)


class _Bandits:
    """Every run's bandits: a table of means, arms by columns, with a block of columns for each context."""

    def __init__(self, bandit: Contextual, runs: int, rng: Generator) -> None:
        self.bandits, self._rng, self._runs = bandit.bandits, rng, np.arange(runs)
        self._edges = np.cumsum(bandit.probabilities or ())[:-1]
        self.means = np.hstack([b.first_means(runs, rng) for b in self.bandits])
        self._best = self.means.max(axis=0)

    def next_columns(self) -> Array:
        if len(self.bandits) == 1:
            return self._runs
        self._contexts = np.searchsorted(self._edges, self._rng.random(len(self._runs)), side="right")
        return self._contexts * len(self._runs) + self._runs

    def pull(self, columns: Array, cells: Array) -> tuple[Array, int | np.intp]:
        """The rewards, and how many runs chose a best arm."""
        means = self.means.take(cells)
        if len(self.bandits) == 1:
            return self.bandits[0].pay(means, self._rng), np.count_nonzero(means == self._best)
        rewards = np.empty(len(means))
        for context, bandit in enumerate(self.bandits):
            here = self._contexts == context
            rewards[here] = bandit.pay(means[here], self._rng)
        return rewards, np.count_nonzero(means == self._best[columns])

    def drift(self) -> None:
        for context, bandit in enumerate(self.bandits):
            if bandit.drift:
                block = slice(context * len(self._runs), (context + 1) * len(self._runs))
                bandit.drift_means(self.means[:, block], self._rng)
                self._best[block] = self.means[:, block].max(axis=0)


def simulate(
    bandit: Gaussian | Bernoulli | Contextual,
    agent: Agent,
    *,
    steps: int = 1000,
    runs: int = 2000,
    seed: object = 0,
    progress: bool | None = None,
) -> Runs:
    """Independent runs of an agent on a bandit. With the same seed, every agent meets the same drawn bandits.

    >>> import exactmdp as em
    >>> runs = em.bandits.simulate(em.bandits.ten_armed_testbed(), em.bandits.EpsilonGreedy(0.1), steps=500, runs=200)
    >>> bool(runs.rewards[-100:].mean() > 1)
    True
    """
    if not isinstance(bandit, (Gaussian, Bernoulli, Contextual)):
        raise ExactMDPError(f"{quote(bandit)} is not a bandit; give Gaussian(...), Bernoulli(...) or Contextual(...)")
    if not isinstance(agent, Agent):
        raise ExactMDPError(f"{quote(agent)} is not an agent; give one such as EpsilonGreedy(0.1) or Thompson()")
    steps, runs, rng = whole(steps, "steps"), whole(runs, "runs"), generator(seed)
    bandit = bandit if isinstance(bandit, Contextual) else Contextual([bandit])
    bandits, contexts, own = _Bandits(bandit, runs, rng), len(bandit.bandits), np.arange(runs)
    apart, player = len(bandit.told_apart) > 1, agent.play(bandit, runs)
    rewards, shares, totals = np.empty(steps), np.empty(steps), np.zeros(runs)
    with bar(str(agent), steps, progress) as shown:
        for step in range(steps):
            columns = bandits.next_columns()
            who = columns if apart else slice(None)
            arms = player.choose(who, rng)
            cells = arms * (runs * contexts) + columns
            paid, best = bandits.pull(columns, cells)
            player.learn(who, cells if apart or contexts == 1 else arms * runs + own, paid)
            bandits.drift()
            totals += paid
            rewards[step], shares[step] = paid.sum(), best
            shown.update(1)
            spend()
    return Runs(agent, rewards / runs, shares / runs, totals)


@dataclass(frozen=True, repr=False, eq=False)
class Study(tables.Displayed):
    """What :func:`parameter_study` measured.

    Attributes
    ----------
    rewards
        ``{method: {setting: mean reward per step}}``.
    standard_errors
        Theirs, in the same form.
    """

    rewards: dict[str, dict[float, float]]
    standard_errors: dict[str, dict[float, float]]
    steps: int

    @property
    def ranking(self) -> list[str]:
        """The methods from best to worst, each at its best setting."""
        return sorted(self.rewards, key=lambda method: -max(self.rewards[method].values()))

    def _table(self, most: int | None) -> tables.Table:
        rows = (
            [tables.label(method), f"{setting:g}", f"{reward:.4f} ± {self.standard_errors[method][setting]:.2g}"]
            for method, rewards in self.rewards.items()
            for setting, reward in rewards.items()
        )
        return tables.Table.of(f"Simulated over {self.steps:,} steps", ["method", "setting", "mean reward"], rows, most)


def _powers_of_two(low: int, high: int) -> list[float]:
    return [2.0**k for k in range(low, high + 1)]


_BOOK_METHODS: dict[str, tuple[Callable[..., Agent], Sequence[object]]] = {
    "ε-greedy": (EpsilonGreedy, _powers_of_two(-7, -2)),
    "gradient": (Gradient, _powers_of_two(-5, 2)),
    "UCB": (UCB, _powers_of_two(-4, 2)),
    "optimistic greedy": (lambda initial: Greedy(initial=initial, step_size=0.1), _powers_of_two(-2, 2)),
}


def parameter_study(
    bandit: Gaussian | Bernoulli | Contextual | None = None,
    methods: Mapping[str, tuple[Callable[..., Agent], Sequence[object]]] | None = None,
    *,
    steps: int = 1000,
    runs: int = 2000,
    seed: object = 0,
    progress: bool | None = None,
) -> Study:
    """The mean reward per step of each method at each of its settings, all on the same drawn bandits.

    ``methods`` is ``{name: (function from a setting to an agent, settings)}``. By default this is Sutton and Barto's
    study on the ten-armed testbed: ε, the gradient step size, UCB's c, and the optimistic first estimate.
    """
    bandit, chosen = ten_armed_testbed() if bandit is None else bandit, _BOOK_METHODS if methods is None else methods
    if not isinstance(chosen, Mapping) or not all(
        isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in chosen.values()
    ):
        raise ExactMDPError(f'methods: cannot read {quote(methods)}; give a mapping such as {{"UCB": (UCB, [1, 2])}}')
    for name, (make, _) in chosen.items():
        check_function(make, f"methods[{quote(name)}]", ["setting"])
    agents = [
        (name, as_float(setting, f"setting of {quote(name)}"), make(setting))
        for name, (make, settings) in chosen.items()
        for setting in listed(settings, f"settings of {quote(name)}", "[0.5, 1, 2]")
    ]
    shared_seed = generator(seed).integers(2**63)
    study = Study({name: {} for name in chosen}, {name: {} for name in chosen}, whole(steps, "steps"))
    with bar("parameter study", len(agents), progress) as shown:
        for name, setting, agent in agents:
            found = simulate(bandit, agent, steps=steps, runs=runs, seed=shared_seed, progress=False)
            study.rewards[name][setting] = found.mean_total / steps
            study.standard_errors[name][setting] = found.standard_error / steps
            shown.update(1)
            spend()
    return study
