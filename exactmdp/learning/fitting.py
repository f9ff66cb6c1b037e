"""A model from logged transitions: their frequencies, or intervals round them."""

import math
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import sympy
from flint import fmpq
from scipy import special

from exactmdp.errors import ExactMDPError, listing, one_of, quote
from exactmdp.experiments import as_float
from exactmdp.learning.estimates import Arithmetic
from exactmdp.learning.trials import FinalStep, ModelStep, Step, read_trial, read_trials
from exactmdp.model.builders import from_rows
from exactmdp.model.intervals import Between
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import number

_PLACES = 10**4  # the ends of an interval are rounded outward to this, so that the model is exact
_MOST_INTERVALS = 2_000_000


class Counts:
    """How often each outcome of each action was seen."""

    def __init__(self, trials: list[list[Step]]) -> None:
        self.trials = steps = [trial for trial in trials if trial]
        if not steps:
            raise ExactMDPError("trials: there are no steps to fit a model to; give at least one")
        left = {step[0] for trial in steps for step in trial}
        for trial in steps:
            if (
                type(trial[-1]) is FinalStep and trial[-1].next_state in left
            ):  # at the horizon, with its final reward paid
                trial[-1] = trial[-1]._replace(next_state=("horizon", trial[-1].next_state))
        try:
            self.outcomes = Counter((s, a, type(r), r, target) for trial in steps for s, a, r, target in trial)
        except TypeError:
            Arithmetic(steps, 1, "auto")  # names the reward that is no number
            raise
        self.tries = Counter((step[0], step[1]) for trial in steps for step in trial)
        self.never_left = list(dict.fromkeys(trial[-1][3] for trial in steps if trial[-1][3] not in left))

    def shares(self) -> dict[Hashable, dict[Hashable, fmpq]]:
        """Of each state's visits, those in which it took each action."""
        visits, found = (
            Counter(step[0] for trial in self.trials for step in trial),
            dict[Hashable, dict[Hashable, fmpq]](),
        )
        for (state, action), count in self.tries.items():
            found.setdefault(state, {})[action] = fmpq(count, visits[state])
        return found

    def frequencies(self) -> Iterator[tuple[object, ...]]:
        return (
            (s, a, target, fmpq(count, self.tries[s, a]), r) for (s, a, _, r, target), count in self.outcomes.items()
        )

    def intervals(self, confidence: float, *, unseen: bool) -> Iterator[tuple[object, ...]]:
        """Clopper and Pearson's, with the risk shared equally among them all. Each pays its mean reward."""
        seen: dict[tuple[Hashable, Hashable], dict[Hashable, tuple[int, sympy.Expr]]] = {
            pair: {} for pair in self.tries
        }
        for (state, action, _, reward, target), count in self.outcomes.items():
            before, paid = seen[state, action].get(target, (0, sympy.S.Zero))
            seen[state, action][target] = before + count, paid + count * number(reward, "reward")
        states = [*dict.fromkeys(state for state, _ in self.tries), *self.never_left]
        total = len(seen) * len(states) if unseen else sum(map(len, seen.values()))
        if total > _MOST_INTERVALS:
            raise ExactMDPError(
                f'that is {total:,} intervals, past the limit of {_MOST_INTERVALS:,}; give successors="seen"'
            )
        risk = (1 - confidence) / total / 2
        for (state, action), found in seen.items():
            tries, targets = self.tries[state, action], states if unseen else list(found)
            counts = np.array([found.get(target, (0,))[0] for target in targets])
            lows = np.where(counts > 0, special.betaincinv(counts.clip(1), tries - counts + 1, risk), 0)
            highs = np.where(counts < tries, special.betainccinv(counts + 1, (tries - counts).clip(1), risk), 1)
            usual = sum(paid for _, paid in found.values()) / tries
            for target, count, low, high in zip(targets, counts.tolist(), lows, highs, strict=True):
                scale = _PLACES * 10 ** max(-math.floor(math.log10(low)) - 3, 0) if low else _PLACES  # keeps it above 0
                ends = Between(fmpq(math.floor(low * scale), scale), fmpq(math.ceil(high * _PLACES), _PLACES))
                yield state, action, target, ends, found[target][1] / count if count else usual

    def model(self, rows: Iterable[tuple[object, ...]], *, has_starts: bool = True, **options: Any) -> MDP:
        starts = Counter(trial[0][0] for trial in self.trials)
        initial = {state: fmpq(count, len(self.trials)) for state, count in starts.items()} if has_starts else None
        return from_rows(rows, **{"terminal": self.never_left, "initial": initial} | options)


def _flat_rows(log: object) -> list[object] | None:
    """The rows of a table of transitions; None for a list of trials."""
    if hasattr(log, "columns") and hasattr(log, "itertuples"):
        if not set(Step._fields) <= set(log.columns):
            raise ExactMDPError(
                f"the data frame has the columns {listing(log.columns)}; name them {', '.join(Step._fields)}"
            )
        return list(zip(*(log[name].to_list() for name in Step._fields), strict=True))  # type: ignore[index]
    first = log[0] if isinstance(log, list) and log else None
    is_row = isinstance(first, (tuple, list)) and len(first) == 4 and not isinstance(first[2], (tuple, list))
    return log if is_row and isinstance(log, list) else None


def maximum_likelihood_model(
    trials: object, *, discount: object, confidence: object = None, successors: str = "any", **options: Any
) -> MDP:
    """The model whose probabilities are the frequencies in a log, or with ``confidence`` intervals round them.

    The log is a list of trials, or a flat table of ``(state, action, reward, next_state)``: a list, or a data frame.
    Say which states end the process with ``terminal=``. If another is never left, there is nothing to fit it to, which
    is an error. Only for whole trials and no ``confidence`` is it taken to be terminal, with a warning.

    Parameters
    ----------
    confidence
        Such as 0.95: given how often each action was tried, the chance that all the intervals hold together.
    successors
        With ``"any"``, a next state that was never seen may still have a small probability, and pays the action's mean
        reward. ``"seen"`` takes it to be impossible, and the confidence then rests on that.

    Examples
    --------
    >>> import exactmdp as em
    >>> log = [("s", "try", 1, "won")] * 70 + [("s", "try", 0, "lost")] * 30
    >>> model = em.learning.maximum_likelihood_model(log, discount=0.9, confidence=0.95, terminal=["won", "lost"])
    >>> model.outcomes("s", "try")[1]
    (0.5781..0.8041, 'won', 1)
    """
    trials = list(trials) if isinstance(trials, (tuple, Iterator)) else trials
    rows = _flat_rows(trials)
    counts = Counts(
        read_trials(trials) if rows is None else [read_trial([row], f"row {i}") for i, row in enumerate(rows, 1)]
    )
    _check_ends(counts, options.get("terminal"), is_strict=rows is not None or confidence is not None)
    if confidence is None:
        return counts.model(counts.frequencies(), has_starts=rows is None, discount=discount, **options)
    if not 0 < (level := as_float(confidence, "confidence")) < 1:
        raise ExactMDPError(f"confidence: {quote(confidence)} is not between 0 and 1; give a level such as 0.95")
    found = counts.intervals(level, unseen=one_of("successors", successors, ("any", "seen")) == "any")
    return counts.model(found, has_starts=rows is None, discount=discount, **options)


def _check_ends(counts: Counts, terminal: object, *, is_strict: bool) -> None:
    """A log that was cut off ends in a state that looks just like a terminal one."""
    known = {trial[-1][3] for trial in counts.trials if type(trial[-1]) is FinalStep}
    if terminal is not None or not (doubtful := [state for state in counts.never_left if state not in known]):
        return
    message = (
        f"the log never leaves {listing(doubtful)}; if the process ends there, say so with terminal={quote(doubtful)}"
    )
    if is_strict or any(type(trial[-1]) is ModelStep and trial[-1][3] in doubtful for trial in counts.trials):
        raise ExactMDPError(f"{message}, and otherwise drop the steps into it, or log more")
    warnings.warn(f"{message}; it is taken to be terminal", stacklevel=3)
