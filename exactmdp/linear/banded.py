"""Matrices whose entries all lie near the diagonal, as in queues and inventories."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from exactmdp.algebra.arrays import Array, row_numbers
from exactmdp.budget import thresholds


class Band(NamedTuple):
    """Rows of I - A, each as its entries from ``below`` places left of the diagonal to ``above`` places right."""

    table: Array
    below: int
    above: int

    @staticmethod
    def of(weights: Any, first: Array, scale: float = 1) -> Band | None:
        """Of the weights times ``scale``, with each state's rows from ``first``. None unless the band is narrow."""
        for part in (first[len(first) // 2 :][:20], first):  # a few states rule most out
            starts = weights.indptr[part[0] : part[-1] + 1]
            lengths, owner = np.diff(starts), row_numbers(part) + np.searchsorted(first, part[0])
            reach = weights.indices[starts[0] : starts[-1]] - owner.repeat(lengths)
            below, above = -int(reach.min(initial=-1)), int(reach.max(initial=1))
            if below + above > thresholds().narrow_band:
                return None
        width = below + above + 1
        reach += np.arange(below, len(owner) * width, width).repeat(lengths)
        table = np.bincount(reach, weights.data, len(owner) * width).astype(float, copy=False).reshape(-1, width)
        table *= -scale
        table[:, below] += 1
        return Band(table, below, above)

    def rows(self, chosen: Array) -> Band:
        return self._replace(table=self.table.take(chosen, axis=0))

    def factor(self) -> tuple[Callable[[Array], Array], Array]:
        """A solver, and the pivots. LAPACK factors the transpose, whose columns dominate, so it never swaps rows."""
        table, below, above = self
        if below == above == 1 and len(table) > 2:  # SciPy's wrapper refuses fewer rows
            *factors, _ = lapack.dgttrf(table[:-1, 2], table[:, 1], table[1:, 0])
            return lambda b: lapack.dgttrs(*factors, b, "T")[0], factors[1]
        room = np.concatenate((np.zeros((len(table), above)), table), axis=1).T
        lu, order, _ = lapack.dgbtrf(room, above, below, overwrite_ab=True)
        return lambda b: lapack.dgbtrs(lu, above, below, b, order, trans=1)[0], lu[below + above]
