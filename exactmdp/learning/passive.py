"""Learners that estimate a policy's values from its trials."""

from collections import Counter
from collections.abc import Hashable, Sequence

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.numbers import whole
from exactmdp.errors import ExactMDPError
from exactmdp.experiments import toward, within
from exactmdp.learning.estimates import LONGEST_EXACT_CHAIN, Arithmetic, Estimates
from exactmdp.learning.fitting import Counts
from exactmdp.learning.trials import read_trials
from exactmdp.results.evaluation import evaluate


def _returns(
    arithmetic: Arithmetic, trial: Sequence[tuple[Hashable, Element, Hashable]]
) -> list[tuple[Hashable, Element]]:
    """Each visit's state, and the discounted rewards from there on."""
    found, total = [], arithmetic.zero
    for state, reward, _ in reversed(trial):
        total = reward + arithmetic.discount * total
        found.append((state, total))
    return found[::-1]


def direct_utility(trials: object, *, discount: object, first_visit: bool = False, method: str = "auto") -> Estimates:
    """The mean return seen from each state: Monte Carlo prediction. The trials should run to their end.

    With ``first_visit``, a state counts once in each trial. Here and in the other learners, ``method="exact"`` never
    rounds and ``"numeric"`` uses floats. ``"auto"`` is exact unless a float has no short reading, or more than 5,000
    updates would build on one another.

    >>> import exactmdp as em
    >>> em.learning.direct_utility([[("a", "go", 1, "b"), ("b", "go", 4, "end")]], discount="gamma")["a"]
    4*gamma + 1
    """
    steps = read_trials(trials)
    long = max(map(len, steps), default=0) > LONGEST_EXACT_CHAIN and within(discount, "discount") != 1
    arithmetic = Arithmetic(steps, discount, method, long=long)
    means: dict[Hashable, Element] = {}
    visits: Counter[Hashable] = Counter()
    for trial in arithmetic.trials:
        seen = set()
        for state, total in _returns(arithmetic, trial):
            if not (first_visit and state in seen):
                seen.add(state)
                visits[state] += 1
                means[state] = toward(means.get(state, arithmetic.zero), total, arithmetic.fraction(1, visits[state]))
    return arithmetic.estimates("Direct utility estimates", means)


def _batch(
    trials: object, discount: object, step_size: object, passes: int | None, method: str, *, bootstrap: bool
) -> Estimates:
    """A pass adds up every visit's increment, which is one step toward the mean target, as long as all of them."""
    if step_size is None or passes is None:
        raise ExactMDPError("step_size and passes go together; give both, or neither for the limit")
    steps, sizes, passes = read_trials(trials), [within(step_size, "step_size", 0, 1)], whole(passes, "passes", 0)
    visits = Counter(step[0] for trial in steps for step in trial)
    arithmetic = Arithmetic(
        steps, discount, method, {"step_size": sizes}, long=passes * len(visits) > LONGEST_EXACT_CHAIN
    )
    values = dict.fromkeys(visits, arithmetic.zero)
    [size], earned = arithmetic.settings["step_size"], dict(values)
    moves: Counter[tuple[Hashable, Hashable]] = Counter()
    for trial in arithmetic.trials:
        for state, amount, *_ in trial if bootstrap else _returns(arithmetic, trial):
            earned[state] += amount
        moves.update((state, target) for state, _, target in trial if bootstrap and target in visits)
    for _ in range(passes):
        totals = dict(earned)
        for (state, target), count in moves.items():
            totals[state] += arithmetic.discount * count * values[target]
        values = {s: toward(values[s], totals[s] * arithmetic.fraction(1, n), size * n) for s, n in visits.items()}
    return arithmetic.estimates(f"Batch {'TD' if bootstrap else 'Monte Carlo'} estimates", values)


def batch_monte_carlo(
    trials: object, *, discount: object, step_size: object = None, passes: int | None = None, method: str = "auto"
) -> Estimates:
    """Constant-step Monte Carlo on a batch presented over and over: its limit, or its estimates after some passes.

    For a small enough step size the limit is each state's mean return.
    """
    if step_size is None and passes is None:
        return direct_utility(trials, discount=discount, method=method)
    return _batch(trials, discount, step_size, passes, method, bootstrap=False)


def batch_temporal_difference(
    trials: object, *, discount: object, step_size: object = None, passes: int | None = None, method: str = "auto"
) -> Estimates:
    """TD(0) on a batch presented over and over: its limit, or its estimates after some passes.

    For a small enough step size the limit is the value in the maximum-likelihood model.
    """
    if step_size is None and passes is None:
        return adaptive_dynamic_programming(trials, discount=discount, method=method)
    return _batch(trials, discount, step_size, passes, method, bootstrap=True)


def adaptive_dynamic_programming(trials: object, *, discount: object, method: str = "auto") -> Estimates:
    """The values in the maximum-likelihood model, of taking actions as often as the trials do."""
    counts = Counts(read_trials(trials))
    model, shares = counts.model(counts.frequencies(), discount=discount), counts.shares()
    result = evaluate(model, shares, method=method)
    return Estimates("ADP estimates", {state: result.values[state] for state in shares}, exact=result.exact)
