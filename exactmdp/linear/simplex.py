"""A small linear program over an ordered field: maximise c y where M y <= d and y >= 0.

The simplex method on a dictionary, with Bland's rule, which cannot cycle. A first phase lowers the rows that are
violated (Chvátal, *Linear Programming*, chapter 3).
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.fields import ONE, ZERO
from exactmdp.algebra.ratio import divide
from exactmdp.algebra.roots import sign
from exactmdp.budget import spend

type Sign = Callable[[Element], int]

_VIOLATION = -1  # the variable of the first phase; Bland's rule lets it leave first


class Vertex(NamedTuple):
    """If it is not feasible, the point and the duals are those of the least violation."""

    is_feasible: bool
    point: list[Element]
    slacks: list[Element]
    duals: list[Element]
    value: Element


class _Dictionary:
    """Each row is a constant and then a coefficient for each free variable. The last rows are objectives."""

    def __init__(self, rows: list[list[Element]], basic: list[int], free: list[int], sign: Sign) -> None:
        self.rows, self.basic, self.free, self.sign = rows, basic, free, sign
        self.by_size: Callable[[Element], Any] = functools.cmp_to_key(lambda a, b: sign(a - b))

    def pivot(self, i: int, j: int) -> None:
        spend()
        scale = divide(-ONE, self.rows[i][j + 1])
        solved = self.rows[i] = [-scale if k == j + 1 else x * scale for k, x in enumerate(self.rows[i])]
        for row in self.rows:
            if row is not solved and (factor := row[j + 1]):
                row[j + 1] = ZERO
                row[:] = [x + factor * y if y else x for x, y in zip(row, solved, strict=True)]
        self.basic[i], self.free[j] = self.free[j], self.basic[i]

    def maximise(self, objective: list[Element], *, barred: int | None = None) -> None:
        while rising := [j for j, name in enumerate(self.free) if self.sign(objective[j + 1]) > 0 and name != barred]:
            j = min(rising, key=self.free.__getitem__)
            limits = (
                (self.by_size(divide(row[0], -row[j + 1])), name, i)
                for i, (row, name) in enumerate(zip(self.rows, self.basic, strict=False))
                if self.sign(row[j + 1]) < 0
            )
            self.pivot(min(limits)[2], j)


def solve(
    matrix: Sequence[Sequence[Element]], side: Sequence[Element], is_zero: Callable[[Element], bool]
) -> list[Element]:
    """The y with M y = d, for a regular M: each row's slack is exchanged for an unknown."""
    size, rows = len(side), [[d, *(-x for x in row)] for row, d in zip(matrix, side, strict=True)]
    table = _Dictionary(rows, list(range(size, 2 * size)), list(range(size)), sign)
    for i in range(size):
        table.pivot(i, next(j for j, name in enumerate(table.free) if name < size and not is_zero(rows[i][j + 1])))
    return [rows[table.basic.index(name)][0] for name in range(size)]


def maximise(
    objective: Sequence[Element], matrix: Sequence[Sequence[Element]], limits: Sequence[Element], sign: Sign = sign
) -> Vertex:
    """The program must be bounded."""
    width, height = len(objective), len(limits)
    rows = [
        [limit, *(-x for x in row), ONE if sign(limit) < 0 else ZERO] for row, limit in zip(matrix, limits, strict=True)
    ]
    goal, violation = [ZERO, *objective, ZERO], [ZERO] * (width + 1) + [-ONE]
    table = _Dictionary([*rows, goal, violation], list(range(width, width + height)), [*range(width), _VIOLATION], sign)
    if any(row[-1] for row in rows):
        table.pivot(min(range(height), key=lambda i: table.by_size(limits[i])), width)
        table.maximise(violation)
    is_feasible = not sign(violation[0])
    if is_feasible:
        if _VIOLATION in table.basic:
            i = table.basic.index(_VIOLATION)
            table.pivot(i, next(j for j, x in enumerate(table.rows[i][1:]) if sign(x)))
        table.maximise(goal, barred=_VIOLATION)
    values = {name: row[0] for name, row in zip(table.basic, table.rows, strict=False)}
    costs = dict(zip(table.free, (goal if is_feasible else violation)[1:], strict=True))
    found = [values.get(name, ZERO) for name in range(width + height)]
    duals = [-costs.get(name, ZERO) for name in range(width, width + height)]
    return Vertex(is_feasible, found[:width], found[width:], duals, goal[0])
