"""A small linear program in exact fractions: maximise c y where M y <= d and y >= 0.

The simplex method on a dictionary, with Bland's rule, which cannot cycle. A first phase lowers the rows that are
violated (Chvátal, *Linear Programming*, chapter 3).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from exactmdp.algebra.fields import ONE, ZERO
from exactmdp.budget import spend

_VIOLATION = -1  # the variable of the first phase; Bland's rule lets it leave first


class Vertex(NamedTuple):
    """If it is not feasible, the point and the duals are those of the least violation."""

    is_feasible: bool
    point: list[fmpq]
    slacks: list[fmpq]
    duals: list[fmpq]
    value: fmpq


class _Dictionary:
    """Each row is a constant and then a coefficient for each free variable. The last rows are objectives."""

    def __init__(self, rows: list[list[fmpq]], basic: list[int], free: list[int]) -> None:
        self.rows, self.basic, self.free = rows, basic, free

    def pivot(self, i: int, j: int) -> None:
        spend()
        scale = -1 / self.rows[i][j + 1]
        solved = self.rows[i] = [-scale if k == j + 1 else x * scale for k, x in enumerate(self.rows[i])]
        for row in self.rows:
            if row is not solved and (factor := row[j + 1]):
                row[j + 1] = ZERO
                row[:] = [x + factor * y if y else x for x, y in zip(row, solved, strict=True)]
        self.basic[i], self.free[j] = self.free[j], self.basic[i]

    def maximise(self, objective: list[fmpq], *, barred: int | None = None) -> None:
        while rising := [j for j, name in enumerate(self.free) if objective[j + 1] > 0 and name != barred]:
            j = min(rising, key=self.free.__getitem__)
            limits = (
                (row[0] / -row[j + 1], name, i)
                for i, (row, name) in enumerate(zip(self.rows, self.basic, strict=False))
                if row[j + 1] < 0
            )
            self.pivot(min(limits)[2], j)


def maximise(objective: Sequence[fmpq], matrix: Sequence[Sequence[fmpq]], limits: Sequence[fmpq]) -> Vertex:
    """The program must be bounded."""
    width, height = len(objective), len(limits)
    rows = [[limit, *(-x for x in row), ONE if limit < 0 else ZERO] for row, limit in zip(matrix, limits, strict=True)]
    goal, violation = [ZERO, *objective, ZERO], [ZERO] * (width + 1) + [-ONE]
    table = _Dictionary([*rows, goal, violation], list(range(width, width + height)), [*range(width), _VIOLATION])
    if min(limits, default=ZERO) < 0:
        table.pivot(min(range(height), key=limits.__getitem__), width)
        table.maximise(violation)
    is_feasible = not violation[0]
    if is_feasible:
        if _VIOLATION in table.basic:
            i = table.basic.index(_VIOLATION)
            table.pivot(i, next(j for j, x in enumerate(table.rows[i][1:]) if x))
        table.maximise(goal, barred=_VIOLATION)
    values = {name: row[0] for name, row in zip(table.basic, table.rows, strict=False)}
    costs = dict(zip(table.free, (goal if is_feasible else violation)[1:], strict=True))
    found = [values.get(name, ZERO) for name in range(width + height)]
    duals = [-costs.get(name, ZERO) for name in range(width, width + height)]
    return Vertex(is_feasible, found[:width], found[width:], duals, goal[0])
