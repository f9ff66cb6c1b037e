"""How fast learners approach the exact answer."""

import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, SupportsFloat

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.numbers import whole
from exactmdp.budget import spend
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.experiments import generator
from exactmdp.learning.environment import Behaviour, starts_of
from exactmdp.learning.passive import adaptive_dynamic_programming, direct_utility
from exactmdp.learning.stepwise import temporal_difference
from exactmdp.learning.trials import simulate
from exactmdp.model.callbacks import check_function
from exactmdp.model.mdp import MDP, check_model
from exactmdp.progress import bar
from exactmdp.results.evaluation import evaluate
from exactmdp.solvers.criteria import criterion_of


def decaying_step_size(visits: int) -> float:
    """It starts at 1 and falls like 1/n, but late enough that early estimates are soon forgotten."""
    return 5 / (4 + visits)


def checkpoints(total: int) -> list[int]:
    """1, 2, 5, 10, 20, ... up to the total, which is among them."""
    return [n for k in range(len(str(total))) for n in (10**k, 2 * 10**k, 5 * 10**k) if n < total] + [total]


def check_learnable(mdp: MDP) -> None:
    """The learners keep one float for each state, so the truth must be one too."""
    check_model(mdp)
    if mdp.parameters:
        raise ExactMDPError(f"the parameters {listing(mdp.parameters)} are free; fix them with subs(...) to simulate")
    if mdp.horizon is not None or criterion_of(mdp.definition).has_bias:
        raise ExactMDPError(
            "these learners estimate total reward with no horizon; "
            'use replace(horizon=None, criterion="total", discount=...)'
        )


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurves(tables.Displayed):
    """Errors against the exact answer, measured in simulations.

    Attributes
    ----------
    trials
        The numbers of trials at which the error was measured.
    errors
        For each learner, its error at each of those.
    measure
        What the error is.
    """

    trials: tuple[int, ...]
    errors: dict[str, Array]
    measure: str

    def trials_needed(self, error: float) -> dict[str, int | None]:
        """For each learner, the first number of trials from which its error stays this low; None if there is none."""
        last_above = {name: np.flatnonzero(~(e <= error)).max(initial=-1) for name, e in self.errors.items()}
        return {name: (*self.trials, None)[i + 1] for name, i in last_above.items()}

    def _table(self, most: int | None) -> tables.Table:
        rows = ([str(n), *(f"{e[i]:.3g}" for e in self.errors.values())] for i, n in enumerate(self.trials))
        return tables.Table.of(self.measure, ["trials", *map(tables.label, self.errors)], rows, most)


def learning_curves(
    mdp: MDP,
    policy: object,
    trials: int = 100,
    *,
    runs: int = 20,
    learners: Mapping[str, Callable[..., Mapping[Any, SupportsFloat]]] | None = None,
    seed: object = 0,
    steps: int | None = None,
    progress: bool | None = None,
) -> LearningCurves:
    """Each learner's root-mean-square error against the policy's exact values, as a mean over independent runs.

    All learners see the same trials. The error is over the states that the policy can reach and leave, and one
    that has not been seen yet counts as estimated at 0.

    Parameters
    ----------
    learners
        ``{name: function(trials, discount=...)}``. By default direct utility estimation, ADP, and TD(0) with the
        step size 5/(4 + n), in floats.
    """
    check_learnable(mdp)
    marks, runs, rng = checkpoints(whole(trials, "trials")), whole(runs, "runs"), generator(seed)
    if learners is None:
        learners = {
            "direct utility": functools.partial(direct_utility, method="numeric"),
            "ADP": functools.partial(adaptive_dynamic_programming, method="numeric"),
            "TD(0)": functools.partial(temporal_difference, step_size=decaying_step_size, method="numeric"),
        }
    if not isinstance(learners, Mapping):
        raise ExactMDPError(f"learners: cannot read {quote(learners)}; give {{name: function(trials, discount=...)}}")
    for name, learner in learners.items():
        check_function(learner, f"learners[{quote(name)}]", ["trials"], ["discount"])
    states, values = _reachable(mdp, policy), evaluate(mdp, policy).values
    truth = np.array([float(values[state]) for state in states])
    errors = {name: np.zeros(len(marks)) for name in learners}
    with bar("learning curves", runs, progress) as shown:
        for _ in range(runs):
            seen = simulate(mdp, policy, trials, seed=rng, steps=steps)
            for name, learner in learners.items():
                for i, count in enumerate(marks):
                    estimates = dict(learner(seen[:count], discount=mdp.discount))
                    misses = np.array([float(estimates.get(state, 0)) for state in states]) - truth
                    errors[name][i] += np.sqrt(np.mean(misses**2)) / runs
            shown.update(1)
            spend()
    return LearningCurves(tuple(marks), errors, f"RMS error, mean of {tables.count(runs, 'run')}")


def _reachable(mdp: MDP, policy: object) -> list[Hashable]:
    behaviour, found = Behaviour(mdp, policy), list(starts_of(mdp))
    seen = set(found)
    for state in found:
        for action in behaviour.chances(state):
            fresh = dict.fromkeys(target for _, target, _ in mdp.outcomes(state, action) if target not in seen)
            seen.update(fresh)
            found += fresh
    if not (left := [state for state in found if mdp.actions(state)]):
        raise ExactMDPError("the model starts in a terminal state, so there is nothing to learn; replace(initial=...)")
    return left
