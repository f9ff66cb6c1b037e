"""A sparse matrix over any field, and its strongly connected components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from exactmdp.algebra.arrays import Array, Coded, entries_of, lengths_of, offsets, row_numbers
from exactmdp.algebra.constants import as_floats


def csr(data: Array, columns: Array, starts: Array, width: int) -> Any:
    """A SciPy matrix on these arrays, with narrow indices where they fit."""
    kind = np.int32 if len(data) < 2**31 else np.int64
    parts = (data, columns.astype(kind, copy=False), starts.astype(kind, copy=False))
    return sparse.csr_array(parts, shape=(len(starts) - 1, width))


def strong_components(starts: Array, columns: Array) -> tuple[int, Array]:
    """The number of components and each node's label. Edges never lead to a higher label."""
    graph = csr(np.ones(len(columns)), columns.astype(np.int32), starts.copy(), len(starts) - 1)
    graph.sum_duplicates()  # a repeated entry hangs SciPy's search
    count, labels = csgraph.connected_components(graph, connection="strong")
    if (labels[graph.indices] > labels.repeat(graph.indptr[1:] - graph.indptr[:-1])).any():
        raise RuntimeError("this SciPy numbers strong components in an order that exactmdp does not expect")
    return count, labels


@dataclass(frozen=True, eq=False)
class Matrix:
    """Compressed rows. A row may be empty, and may name a column more than once."""

    starts: Array
    columns: Array
    weights: Coded
    width: int

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def entry_rows(self) -> Array:
        return row_numbers(self.starts)

    @cached_property
    def is_empty_row(self) -> Array:
        return self.starts[1:] == self.starts[:-1]

    @cached_property
    def components(self) -> tuple[int, Array]:
        return strong_components(self.starts, self.columns)

    @cached_property
    def floats(self) -> Any:
        """As a SciPy matrix, for weights that are numbers."""
        return self.with_floats(as_floats(self.weights.table))

    def with_floats(self, table: Array) -> Any:
        return csr(self.weights.spread(table), self.columns, self.starts, self.width)

    def with_weights(self, weights: Coded) -> Matrix:
        return Matrix(self.starts, self.columns, weights, self.width)

    def rows(self, rows: Array) -> Matrix:
        starts, entries = entries_of(self.starts, rows)
        return Matrix(starts, self.columns[entries], self.weights[entries], self.width)

    def keeping(self, entries: Array) -> Matrix:
        """Only the flagged entries."""
        return Matrix(offsets(entries)[self.starts], self.columns[entries], self.weights[entries], self.width)

    def without_rows(self, flagged: Array) -> Matrix:
        """The flagged rows left empty."""
        return self.keeping(~flagged[self.entry_rows]) if flagged.any() else self

    def relabelled(self, labels: Array, width: int) -> Matrix:
        """Each column moved to its label; those labelled -1 are dropped."""
        moved = Matrix(self.starts, labels[self.columns], self.weights, width)
        return moved.keeping(moved.columns >= 0) if (moved.columns < 0).any() else moved

    def block(self, members: Array) -> Matrix:
        """The square part on these rows and columns."""
        labels = np.full(self.width, -1, dtype=np.int32)
        labels[members] = np.arange(len(members))
        return self.rows(members).relabelled(labels, len(members))

    def transposed(self) -> Matrix:
        order = np.argsort(self.columns, kind="stable")
        starts = offsets(np.bincount(self.columns, minlength=self.width))
        return Matrix(starts, self.entry_rows[order], self.weights[order], self.height)

    @cached_property
    def longest_row(self) -> int:
        return int(lengths_of(self.starts).max(initial=0))
