"""Methods of choosing arms. An agent holds only its settings; ``play`` gives it a memory for many runs at once.

A memory is a table of arms by learners, with a learner for each run and visible context. ``who`` picks one learner for
each run, and ``cells`` are the flat positions of the arms that they pulled.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields

import numpy as np
import sympy
from numpy.random import Generator

from exactmdp.algebra.arrays import Array
from exactmdp.bandits.arms import Bernoulli, Contextual, Gaussian, listed, read_priors
from exactmdp.errors import ExactMDPError, quote
from exactmdp.experiments import as_float, toward, within

type Learners = Array | slice  # columns of a memory


def sample_average(
    total: Array | sympy.Expr, pulls: Array | sympy.Expr, prior_total: float, prior_pulls: float
) -> Array | sympy.Expr:
    """One division, and not a running update, so that equal averages tie in floats as they do exactly."""
    return (total + prior_total) / (pulls + prior_pulls)


def best_arms(scores: Array, rng: Generator) -> Array:
    """Each column's highest row, with ties broken at random. NumPy's argmax is slow down short columns."""
    arms = len(scores)
    tops = scores == scores.max(axis=0)
    flags = tops.view(np.uint8)
    ranks = np.arange(arms, dtype=np.min_scalar_type(arms))[:, None]
    chosen = (flags * ranks).max(axis=0).astype(np.intp)
    if np.count_nonzero(tops) > len(chosen):
        counts = flags.sum(axis=0, dtype=ranks.dtype)
        tied = np.flatnonzero(counts > 1)
        skipped = (rng.random(len(tied)) * counts[tied]).astype(ranks.dtype)
        chosen[tied] = (flags[:, tied].cumsum(axis=0, dtype=ranks.dtype) <= skipped).sum(axis=0)
    return chosen


class Player:
    """An agent's memory during a simulation."""

    def choose(self, who: Learners, rng: Generator) -> Array:
        raise NotImplementedError

    def learn(self, who: Learners, cells: Array, rewards: Array) -> None:
        raise NotImplementedError


class Agent:
    """Prints as the call that makes it, less the settings left at their defaults."""

    def play(self, bandit: Contextual, runs: int) -> Player:
        raise NotImplementedError

    def __repr__(self) -> str:
        settings = sorted((f for f in fields(self) if f.init), key=lambda f: bool(f.kw_only))  # type: ignore[arg-type]
        shown = [f"{f.name}={getattr(self, f.name)}" for f in settings if getattr(self, f.name) is not f.default]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False, kw_only=True)
class _Estimator(Agent):
    initial: object = 0
    initial_pulls: object = 0
    step_size: object = None

    def __post_init__(self) -> None:
        within(self.initial, "initial")
        if within(self.initial_pulls, "initial_pulls", 0) != 0 and self.step_size is not None:
            raise ExactMDPError("initial_pulls applies to sample averages; leave it out, or leave step_size out")
        if self.step_size is not None:
            within(self.step_size, "step_size", 0, 1)


class _ActionValues(Player):
    def __init__(self, agent: _Estimator, arms: int, learners: int) -> None:
        self.estimates = np.full((arms, learners), as_float(agent.initial, "initial"))
        self.pulls, self._totals = np.zeros((arms, learners)), np.zeros(arms * learners)
        self._step_size = None if agent.step_size is None else as_float(agent.step_size, "step_size")
        weight = as_float(agent.initial_pulls, "initial_pulls")
        self._prior = float(within(agent.initial, "initial") * within(agent.initial_pulls, "initial_pulls")), weight

    def learn(self, who: Learners, cells: Array, rewards: Array) -> None:
        estimates, pulls = self.estimates.ravel(), self.pulls.ravel()
        pulls[cells] = count = pulls.take(cells) + 1
        if self._step_size is None:
            self._totals[cells] = total = self._totals.take(cells) + rewards
            estimates[cells] = sample_average(total, count, *self._prior)
        else:
            estimates[cells] = toward(estimates.take(cells), rewards, self._step_size)


@dataclass(frozen=True, repr=False)
class EpsilonGreedy(_Estimator):
    """With chance ``epsilon`` any arm, and otherwise one with the best estimate. Ties are broken at random.

    Parameters
    ----------
    initial
        Every arm's first estimate. A high one, with a constant step size, is an optimistic start.
    initial_pulls
        How many pulls the first estimate counts for in a sample average. ``initial="1/2", initial_pulls=2`` gives
        the posterior mean under a uniform prior.
    step_size
        A constant step size; by default the estimates are sample averages.
    """

    epsilon: object

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self.epsilon, "epsilon", 0, 1)

    def play(self, bandit: Contextual, runs: int) -> Player:
        return _EpsilonGreedy(self, bandit.arms, runs * len(bandit.told_apart))


@dataclass(frozen=True, repr=False)
class Greedy(EpsilonGreedy):
    """Always an arm with the best estimate. It takes the keywords of :class:`EpsilonGreedy`."""

    epsilon: object = field(default=0, init=False)


class _EpsilonGreedy(_ActionValues):
    def __init__(self, agent: EpsilonGreedy, arms: int, learners: int) -> None:
        super().__init__(agent, arms, learners)
        self._epsilon = as_float(agent.epsilon, "epsilon")

    def choose(self, who: Learners, rng: Generator) -> Array:
        chosen = best_arms(self.estimates[:, who], rng)
        if self._epsilon:
            draws = rng.random(len(chosen))
            exploring = np.flatnonzero(draws < self._epsilon)
            chosen[exploring] = draws[exploring] / self._epsilon * len(self.estimates)  # uniform again, given that
        return chosen


@dataclass(frozen=True, repr=False)
class UCB(_Estimator):
    """The arm with the highest estimate + c sqrt(ln t / pulls), after each arm has been tried once.

    It takes the keywords of :class:`EpsilonGreedy`.
    """

    c: object

    def __post_init__(self) -> None:
        super().__post_init__()
        as_float(self.c, "c", 0)

    def play(self, bandit: Contextual, runs: int) -> Player:
        return _UCB(self, bandit.arms, runs * len(bandit.told_apart))


class _UCB(_ActionValues):
    def __init__(self, agent: UCB, arms: int, learners: int) -> None:
        super().__init__(agent, arms, learners)
        self._c, self._times = as_float(agent.c, "c"), np.ones(learners)
        self._widths = np.full((arms, learners), np.inf)  # 1/sqrt(pulls)

    def choose(self, who: Learners, rng: Generator) -> Array:
        scale = np.maximum(self._c * np.sqrt(np.log(self._times[who])), 1e-300)  # never 0, which would meet inf
        return best_arms(self.estimates[:, who] + scale * self._widths[:, who], rng)

    def learn(self, who: Learners, cells: Array, rewards: Array) -> None:
        super().learn(who, cells, rewards)
        self._times[who] += 1
        self._widths.ravel()[cells] = 1 / np.sqrt(self.pulls.take(cells))


@dataclass(frozen=True, repr=False)
class Gradient(Agent):
    """The gradient bandit: a softmax over preferences, which climb the expected reward.

    The baseline is the mean of the earlier rewards, and at the first step the reward itself.
    """

    step_size: object
    _: KW_ONLY
    baseline: bool = True

    def __post_init__(self) -> None:
        as_float(self.step_size, "step_size", 0)

    def play(self, bandit: Contextual, runs: int) -> Player:
        return _Gradient(self, bandit.arms, runs * len(bandit.told_apart))


class _Gradient(Player):
    def __init__(self, agent: Gradient, arms: int, learners: int) -> None:
        self._step_size, self._with_baseline = as_float(agent.step_size, "step_size"), agent.baseline
        self._preferences = np.zeros((arms, learners))
        self._baselines, self._times = np.zeros(learners), np.zeros(learners)

    def choose(self, who: Learners, rng: Generator) -> Array:
        preferences = self._preferences[:, who]
        self._chances = np.exp(preferences - preferences.max(axis=0))
        self._chances /= self._chances.sum(axis=0)
        left: Array = rng.random(len(self._chances[0]))
        chosen = np.zeros(len(left), dtype=np.intp)
        for chance in self._chances[:-1]:
            left -= chance
            chosen += left >= 0
        return chosen

    def learn(self, who: Learners, cells: Array, rewards: Array) -> None:
        advantages = rewards
        if self._with_baseline:
            self._times[who] += 1
            advantages = np.where(self._times[who] > 1, rewards - self._baselines[who], 0)
            self._baselines[who] = toward(self._baselines[who], rewards, 1 / self._times[who])
        self._preferences[:, who] -= self._chances * (self._step_size * advantages)
        self._preferences.ravel()[cells] += self._step_size * advantages


@dataclass(frozen=True, repr=False)
class Thompson(Agent):
    """Thompson sampling: draw a mean for each arm from its posterior, and pull the highest.

    ``priors`` has a pair for each arm: Beta's ``(a, b)`` on Bernoulli arms, and ``(mean, standard deviation)`` on
    Gaussian ones, whose noise is known. By default they are the distribution that the bandit draws its means from,
    and for fixed means Beta(1, 1) or N(0, 1).
    """

    priors: Sequence[tuple[object, object]] | None = None

    def priors_for(self, bandit: Gaussian | Bernoulli) -> Sequence[tuple[sympy.Expr, sympy.Expr]]:
        if self.priors is None:
            if isinstance(bandit, Bernoulli):
                return read_priors(bandit.priors or [(1, 1)] * bandit.arms)
            return [(bandit.centre, bandit.spread)] * bandit.arms
        priors = listed(self.priors, "priors", "[(1, 1), (1, 1)]")
        if len(priors) != bandit.arms or any(len(listed(prior, "priors", "(1, 1)")) != 2 for prior in priors):
            raise ExactMDPError(
                f"Thompson: cannot use the priors {quote(priors)}; give a pair for each of {bandit.arms} arms"
            )
        return read_priors(priors) if isinstance(bandit, Bernoulli) else priors

    def play(self, bandit: Contextual, runs: int) -> Player:
        if len(set(map(type, bandit.bandits))) > 1:
            raise ExactMDPError("Thompson sampling needs one kind of reward; make every context Gaussian, or Bernoulli")
        bandits = bandit.told_apart
        pairs = [[[as_float(x, "priors") for x in prior] for prior in self.priors_for(b)] for b in bandits]
        first, second = np.array(pairs).T.repeat(runs, axis=2)
        if isinstance(bandits[0], Bernoulli):
            return _BetaPosterior(first, second)
        noise = np.repeat([b.noise for b in bandits if isinstance(b, Gaussian)], runs)
        if second.min() <= 0 or noise.min() <= 0:
            raise ExactMDPError(
                "Thompson sampling needs uncertainty; make the noise and each prior's deviation positive"
            )
        return _NormalPosterior(first, second, noise)


class _BetaPosterior(Player):
    def __init__(self, a: Array, b: Array) -> None:
        self._a, self._b = a.copy(), b.copy()

    def choose(self, who: Learners, rng: Generator) -> Array:
        return best_arms(rng.beta(self._a[:, who], self._b[:, who]), rng)

    def learn(self, who: Learners, cells: Array, rewards: Array) -> None:
        self._a.ravel()[cells] += rewards
        self._b.ravel()[cells] += 1 - rewards


class _NormalPosterior(Player):
    def __init__(self, means: Array, deviations: Array, noise: Array) -> None:
        self._means, self._deviations, self._noise = means.copy(), deviations.copy(), noise

    def choose(self, who: Learners, rng: Generator) -> Array:
        means = self._means[:, who]
        return best_arms(means + self._deviations[:, who] * rng.standard_normal(means.shape), rng)

    def learn(self, who: Learners, cells: Array, rewards: Array) -> None:
        variance = self._deviations.take(cells) ** 2
        gain = variance / (variance + self._noise[who] ** 2)
        self._means.ravel()[cells] = toward(self._means.take(cells), rewards, gain)
        self._deviations.ravel()[cells] = np.sqrt(variance * (1 - gain))
