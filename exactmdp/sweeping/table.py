"""The table that a sweep returns."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.constants import to_float
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError
from exactmdp.model.mdp import MDP
from exactmdp.sweeping.lines import Outcome

COLUMNS = ("state", "action", "value", "float_value", "exact", "error_bound")

type Row = dict[str, Any]  # each column has its own type


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(tables.Displayed, Sequence[Row]):
    """A row for each point and state, which ``pandas.DataFrame`` accepts.

    A row has each parameter as it was given, then ``state``, ``action`` (None in a terminal state), ``value`` (exact,
    or a float on the numeric path), ``float_value``, and the point's ``exact`` and ``error_bound``.

    Attributes
    ----------
    points
        Each point's parameters, in the order of the grid.
    states
        The states that have rows.
    """

    mdp: MDP
    points: tuple[Mapping[str, object], ...]
    states: Sequence[Hashable]
    _outcomes: Sequence[Outcome]

    def __len__(self) -> int:
        return len(self.points) * len(self.states)

    def _row(self, point: int, position: int) -> Row:
        outcome = self._outcomes[point]
        value = outcome.values.item(position)
        cells = self.states[position], outcome.actions[position], value, to_float(value)
        return {**self.points[point], **dict(zip(COLUMNS, (*cells, outcome.exact, outcome.error_bound), strict=True))}

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        if not hasattr(index, "__index__"):
            raise ExactMDPError("a sweep is indexed by row number; for columns, use pandas.DataFrame(sweep) or .values")
        return self._row(*divmod(range(len(self))[index], len(self.states)))

    def __iter__(self) -> Iterator[Row]:
        return (self._row(i, k) for i in range(len(self.points)) for k in range(len(self.states)))

    @property
    def values(self) -> list[dict[Hashable, sympy.Expr | float]]:
        """For each point, ``{state: optimal value}``."""
        return [dict(zip(self.states, outcome.values.tolist(), strict=True)) for outcome in self._outcomes]

    @property
    def policies(self) -> list[dict[Hashable, Hashable]]:
        """For each point, ``{state: optimal action}``."""
        terminal = set(self.mdp.terminal)
        live = [(k, state) for k, state in enumerate(self.states) if state not in terminal]
        return [{state: outcome.actions[k] for k, state in live} for outcome in self._outcomes]

    @property
    def exact(self) -> bool:
        """True if every value is exact."""
        return all(outcome.exact for outcome in self._outcomes)

    @property
    def reused(self) -> int:
        """How many points were served by a neighbour's formulas, and not solved."""
        return sum(outcome.reused for outcome in self._outcomes)

    def to_numpy(self) -> Array:
        """The values rounded to floats, points by states."""
        rows = [o.values if o.values.dtype != object else list(map(to_float, o.values)) for o in self._outcomes]
        return np.array(rows, dtype=float).reshape(len(self.points), len(self.states))

    def _table(self, most: int | None) -> tables.Table:
        names, terminal = list(self.points[0]) if self.points else [], set(self.mdp.terminal)
        rows = (
            [
                *(tables.label(row[name]) for name in (*names, "state")),
                "" if row["state"] in terminal else tables.label(row["action"]),
                row["value"],
            ]
            for row in self
        )
        inexact = sum(not outcome.exact for outcome in self._outcomes)
        guarantee = f"{inexact:,} not exact" if inexact else "exact"
        title = f"Optimal values at {tables.count(len(self.points), 'point')} ({guarantee})"
        return tables.Table.of(title, [*names, "state", "action", "value"], rows, most)


class SweepError(ExactMDPError):
    """The executor lost some of the work.

    Attributes
    ----------
    finished
        The :class:`Sweep` of the points that were solved.
    missing
        The others, as a grid to sweep again.
    """

    def __init__(
        self, message: str, finished: Sweep | None = None, missing: Sequence[Mapping[str, object]] = ()
    ) -> None:
        super().__init__(message)
        self.finished, self.missing = finished, list(missing)
