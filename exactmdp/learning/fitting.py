"""A model from logged transitions: their frequencies, or intervals round them."""

import functools
import math
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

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


def _outward(low: float, high: float) -> Between:
    scale = _PLACES * 10 ** max(-math.floor(math.log10(low)) - 3, 0) if low else _PLACES  # keeps it above 0
    return Between(fmpq(math.floor(low * scale), scale), fmpq(math.ceil(high * _PLACES), _PLACES))


@functools.lru_cache(4096)
def _of_count(count: int, tries: int, risk: float) -> Between:
    """Clopper and Pearson's interval."""
    low = special.betaincinv(count, tries - count + 1, risk) if count else 0
    return _outward(low, special.betainccinv(count + 1, tries - count, risk) if count < tries else 1)


def _shares(counts: Counter[sympy.Expr], tries: int, risk: float) -> list[tuple[Between, sympy.Expr]]:
    """One transition's least and greatest rewards, with their chances. Those between need Hoeffding's inequality."""
    if len(counts) <= 2:
        return [(_of_count(count, tries, risk), paid) for paid, count in counts.items()]
    least, most, margin = min(counts), max(counts), math.sqrt(-math.log(risk) / (2 * tries))
    upper = float(sum(count * (paid - least) for paid, count in counts.items()) / (most - least))
    means = {least: (counts.total() - upper) / tries, most: upper / tries}
    return [(_outward(max(mean - margin, 0), min(mean + margin, 1)), paid) for paid, mean in means.items()]


class Counts:
    """How often each outcome of each action was seen."""

    def __init__(self, trials: list[list[Step]]) -> None:
        self.trials = steps = [trial for trial in trials if trial]
        if not steps:
            raise ExactMDPError("trials: there are no steps to fit a model to; give at least one")
        left = {step[0] for trial in steps for step in trial}
        for trial in steps:
            # At the horizon, with its final reward paid, it is not the state that was left earlier.
            if type(trial[-1]) is FinalStep and trial[-1].next_state in left:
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
        visits = Counter(step[0] for trial in self.trials for step in trial)
        found: dict[Hashable, dict[Hashable, fmpq]] = {}
        for (state, action), count in self.tries.items():
            found.setdefault(state, {})[action] = fmpq(count, visits[state])
        return found

    def frequencies(self) -> Iterator[tuple[object, ...]]:
        return (
            (s, a, target, fmpq(count, self.tries[s, a]), r) for (s, a, _, r, target), count in self.outcomes.items()
        )

    def intervals(self, confidence: float, *, unseen: bool) -> Iterator[tuple[object, ...]]:
        """With the risk shared equally among them all.

        What a transition pays is uncertain too. In expectation, any reward is a mixture of the least and the greatest
        that it could be, so those two stand for it, each with an interval of its own.
        """
        seen: dict[tuple[Hashable, Hashable], dict[Hashable, Counter[sympy.Expr]]] = {pair: {} for pair in self.tries}
        for (state, action, _, reward, target), count in self.outcomes.items():
            if not (paid := number(reward, "reward")).is_number:
                raise ExactMDPError(f"reward: {quote(reward)} is not a number, so it has no interval; give its value")
            seen[state, action].setdefault(target, Counter())[paid] += count
        rewards = {paid for found in seen.values() for counts in found.values() for paid in counts}
        extremes = dict.fromkeys([min(rewards), max(rewards)])
        states = [*dict.fromkeys(state for state, _ in self.tries), *self.never_left]
        total = len(seen) * len(states) if unseen else sum(map(len, seen.values()))
        total += sum(len(counts) > 1 for found in seen.values() for counts in found.values())
        if total > _MOST_INTERVALS:
            raise ExactMDPError(
                f'that is {total:,} intervals, past the limit of {_MOST_INTERVALS:,}; give successors="seen"'
            )
        risk = (1 - confidence) / total / 2
        for (state, action), found in seen.items():
            tries = self.tries[state, action]
            for target in states if unseen else found:
                if target in found:
                    yield from ((state, action, target, *each) for each in _shares(found[target], tries, risk))
                else:
                    yield from ((state, action, target, _of_count(0, tries, risk), paid) for paid in extremes)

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
        Such as 0.95: given how often each action was tried, the chance that all the intervals hold together. It takes
        each transition's rewards to lie within the range that the log shows for it.
    successors
        With ``"any"``, a next state that was never seen may still have a small probability, and pay anything in the
        range of the whole log. ``"seen"`` takes it to be impossible, and the confidence then rests on that.

    Examples
    --------
    >>> import exactmdp as em
    >>> log = [("s", "try", 1, "won")] * 70 + [("s", "try", 0, "lost")] * 30
    >>> model = em.learning.maximum_likelihood_model(log, discount=0.9, confidence=0.95, terminal=["won", "lost"])
    >>> model.outcomes("s", "try")[2]
    (0.5785..0.8043, 'won', 1)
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
