"""A guess at a constrained optimum, by column generation in floats (Dantzig and Wolfe, 1960).

The best mixture of the policies found so far gives a price for each bound. The best policy at those prices joins them,
until it is no better. Nothing here is trusted.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.fields import ONE
from exactmdp.algebra.numbers import exact_float
from exactmdp.linear import simplex
from exactmdp.solvers.floating.guess import Guesser

_MOST_POLICIES = 200
_NO_BETTER = 1e-13  # relative


class _Column(NamedTuple):
    policy: Array
    totals: Array  # of the reward, and then of each cost


def _mixture(columns: list[_Column], limits: Array) -> tuple[simplex.Vertex, Array]:
    """The best, and each column's share of it."""
    base, changes = columns[0].totals, np.array([column.totals - columns[0].totals for column in columns[1:]])
    rows = [list(map(exact_float, row)) for row in changes.reshape(-1, len(base)).T]
    found = simplex.maximise(rows[0], [*rows[1:], [ONE] * len(changes)], [*map(exact_float, limits - base[1:]), ONE])
    return found, np.array([float(share) for share in (found.slacks[-1], *found.point)])


def best_mixture(
    guesser: Guesser, rewards: Array, limits: Array, start: Array, best: Callable[[Guesser], Array], *, may_loop: bool
) -> list[Array]:
    """Policies that nearly mix to the optimum and differ in few states, the most used first.

    ``rewards`` has a row for the reward and for each cost, and ``best`` finds the first policy.
    """

    def column(policy: Array) -> _Column:
        found = _Column(policy, np.array([start @ guesser.with_rewards(row).evaluate(policy) for row in rewards]))
        if not np.isfinite(found.totals).all():
            raise FloatingPointError
        return found

    columns = [column(best(guesser))]
    for _ in range(_MOST_POLICIES):
        vertex, shares = _mixture(columns, limits)
        prices = np.array([vertex.is_feasible, *(-float(dual) for dual in vertex.duals[:-1])])
        nearest = columns[int(shares.argmax())]
        priced = guesser.with_rewards(prices @ rewards)
        latest = column(priced.iterate(nearest.policy, 0.0, may_loop=may_loop).policy)
        if prices @ (latest.totals - nearest.totals) <= _NO_BETTER * (np.abs(prices) @ np.abs(nearest.totals)):
            break
        columns.append(latest)
    used = [columns[i] for i in np.argsort(-_mixture(columns, limits)[1]) if _mixture(columns, limits)[1][i] > 0]
    return [found.policy for found in _brought_together(used, limits, column)]


def _brought_together(columns: list[_Column], limits: Array, column: Callable[[Array], _Column]) -> list[_Column]:
    """Two policies that are both best at the prices can swap any choices, so halve the states in which they differ."""
    for _ in range(_MOST_POLICIES):
        pairs = [(np.flatnonzero(a.policy != b.policy), a, b) for a, b in itertools.combinations(columns, 2)]
        states, one, other = max(pairs, key=lambda pair: len(pair[0]), default=((), None, None))
        if len(states) <= 2 or one is None or other is None:
            break
        policy = one.policy.copy()
        policy[states[::2]] = other.policy[states[::2]]
        between = column(policy)
        trials = ([between if c is left else c for c in columns] for left in (one, other))
        if (
            found := next(
                (
                    trial
                    for trial in trials
                    if _mixture(trial, limits)[0].is_feasible and _mixture(trial, limits)[1].min() > 0
                ),
                None,
            )
        ) is None:
            break
        columns = found
    return columns
