"""Arrays of field elements, and arrays cut into rows by a vector of start offsets."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq, fmpz
from numpy.typing import NDArray

type Array = NDArray[Any]
type Element = Any  # a member of some field: an fmpq, a FLINT polynomial or a Ratio
type Vector = Any  # an object array of elements, or Balls

_LONG_ROW = 12
_SLICE = 1 << 15


def objects(items: Iterable[Any]) -> Array:
    """A flat object array. ``np.array`` would unpack tuples and polynomials, which look like sequences."""
    return np.fromiter(items, dtype=object)


def filled(count: int, item: Any) -> Array:
    array = np.empty(count, dtype=object)
    array.fill(item)
    return array


def times(vector: Vector, factor: Element) -> Vector:
    """NumPy would take a polynomial for a sequence, and balls have no product with the 1 that is their denominator."""
    if isinstance(factor, (int, float, fmpz, fmpq)):
        return vector if factor == 1 else vector * factor
    return vector * filled(len(vector), factor)


def offsets(lengths: Array) -> Array:
    """Where each row starts, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def row_numbers(starts: Array, dtype: Any = np.int32) -> Array:
    """The row that each entry belongs to."""
    return np.arange(len(starts) - 1, dtype=dtype).repeat(starts[1:] - starts[:-1])


def row_of(starts: Array, entry: int) -> int:
    return int(np.searchsorted(starts, entry, side="right")) - 1


def entries_of(starts: Array, rows: Array) -> tuple[Array, Array]:
    """The start offsets of the given rows laid end to end, and the positions of their entries."""
    begins = starts[rows]
    lengths = starts[rows + 1] - begins
    new_starts = offsets(lengths)
    return new_starts, (begins - new_starts[:-1]).repeat(lengths) + np.arange(new_starts[-1])


def reduce_rows(operation: np.ufunc, values: Array, starts: Array, empty: Any) -> Array:
    """One result for each row; ``reduceat`` alone gives an empty row its neighbour's first entry."""
    used = starts[1:] > starts[:-1]
    if used.all() and len(used):
        return operation.reduceat(values, starts[:-1])
    result = np.empty(len(used), dtype=values.dtype)
    result.fill(empty)
    if len(values):
        result[used] = operation.reduceat(values, starts[:-1][used])
    return result


def common_length(starts: Array) -> int:
    """The length that all rows have, or 0."""
    width = int(starts[1]) if len(starts) > 1 else 0
    is_common = width * (len(starts) - 1) == starts[-1] and (lengths_of(starts) == width).all()
    return width if is_common else 0


def lengths_of(starts: Array) -> Array:
    return np.subtract(starts[1:], starts[:-1], out=np.empty(len(starts) - 1, dtype=np.int32), casting="unsafe")


def float_row_sums(values: Array, starts: Array) -> Array:
    """Rows of one length need no ``reduceat``, which is slow on short ones. BLAS would leave its threads spinning."""
    if len(starts) > 1000 and (width := common_length(starts)):
        rows = values.reshape(-1, width)
        return np.einsum("ij->i", rows) if width > 6 else functools.reduce(operator.iadd, rows.T[1:], rows[:, 0].copy())
    return reduce_rows(np.add, values, starts, 0.0)


def rows_with(flags: Array, starts: Array) -> Array:
    """Whether each row has a flagged entry."""
    return reduce_rows(np.logical_or, flags, starts, False)


def first_in_rows(flags: Array, starts: Array) -> Array:
    """The position of each row's first flagged entry; ``len(flags)`` where there is none."""
    positions = np.where(flags, np.arange(len(flags)), len(flags))
    return reduce_rows(np.minimum, positions, starts, len(flags))


def best_in_rows(scores: Array, starts: Array) -> Array:
    """The position of each row's first greatest score."""
    best = np.fmax.reduceat(scores, starts[:-1])
    return first_in_rows(~(scores < best.repeat(starts[1:] - starts[:-1])), starts)


def mask_of(positions: Any, count: int) -> Array:
    mask = np.zeros(count, dtype=bool)
    mask[positions] = True
    return mask


def renumber(codes: Array, count: int) -> tuple[Array, Array]:
    """The distinct codes in order, and each code's rank among them. All codes are below ``count``."""
    if count > 8 * len(codes) + 1000:
        return np.unique(codes, return_inverse=True)
    used = mask_of(codes if count > 1 else slice(len(codes)), count)
    ranks = codes.astype(np.int32, copy=False) if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[codes]
    return np.flatnonzero(used), ranks


@dataclass(frozen=True, eq=False)
class Coded:
    """A long array held as indices into a table of its distinct values, so that work is done once per value."""

    table: Any
    codes: Array | None = None  # None: the table is the array itself

    @staticmethod
    def of(items: Iterable[Any]) -> Coded:
        """Hashable items, numbered in the order in which they first appear."""
        items = items if isinstance(items, (list, tuple)) else list(items)
        index = {item: code for code, item in enumerate(dict.fromkeys(items))}
        return Coded(objects(index), np.fromiter(map(index.__getitem__, items), np.int32, len(items)))

    @staticmethod
    def of_array(numbers: Array) -> Coded:
        """Machine numbers, numbered in increasing order."""
        low, high = (numbers.min(), numbers.max()) if len(numbers) else (0, 0)
        if low == high:
            return Coded(numbers[:1], np.zeros(len(numbers), dtype=np.int32))
        if numbers.dtype.kind in "iu" and low >= 0 and high < len(numbers):
            return Coded(*renumber(numbers.astype(np.int32, copy=False), int(high) + 1))
        distinct = np.unique(numbers)
        return Coded(distinct, np.searchsorted(distinct, numbers).astype(np.int32))

    def __len__(self) -> int:
        return len(self.table if self.codes is None else self.codes)

    def __getitem__(self, positions: Any) -> Coded:
        if self.codes is None:
            return Coded(self.table[positions])
        return Coded(self.table, self.codes[positions])

    @property
    def indices(self) -> Array:
        return np.arange(len(self.table), dtype=np.int32) if self.codes is None else self.codes

    def item(self, position: int) -> Any:
        return self.table[position if self.codes is None else self.codes[position]]

    def dense(self) -> Any:
        return self.spread(self.table)

    def spread(self, per_value: Any) -> Any:
        """Turn one result for each value of the table into one for each position."""
        if self.codes is None:
            return per_value
        if len(self.codes) <= _SLICE or not isinstance(per_value, np.ndarray):
            return per_value[self.codes]
        result = np.empty(len(self.codes), dtype=per_value.dtype)
        for low in range(0, len(result), _SLICE):  # thrice as fast as indexing, as the widened codes stay in cache
            per_value.take(self.codes[low : low + _SLICE], out=result[low : low + _SLICE], mode="clip")
        return result

    def with_table(self, table: Any) -> Coded:
        return Coded(table, self.codes)

    def map(self, function: Callable[[Any], Any]) -> Coded:
        return Coded(objects(map(function, self.table)), self.codes)

    def where(self, test: Callable[[Any], Any]) -> Array:
        return self.spread(np.fromiter(map(test, self.table), bool, len(self.table)))

    def compact(self) -> Coded:
        """The same array without the values that no position uses."""
        if self.codes is None:
            return self
        used, codes = renumber(self.codes, len(self.table))
        return self if len(used) == len(self.table) else Coded(self.table[used], codes)

    def combine(self, other: Coded, operation: Callable[[Any, Any], Any]) -> Coded:
        """``operation(self, other)`` on whole vectors, computed once for each distinct pair."""
        if self.codes is None or other.codes is None:
            return Coded(operation(self.dense(), other.dense()))
        width = max(len(other.table), 1)
        pairs, codes = renumber(self.codes.astype(np.int64) * width + other.codes, len(self.table) * width)
        return Coded(operation(self.table[pairs // width], other.table[pairs % width]), codes)

    def first_position(self, code: int) -> int:
        return code if self.codes is None else int(np.argmax(self.codes == code))


def distinct_rows(values: Coded, starts: Array) -> tuple[Array, Array]:
    """One row of each kind, and each row's kind. Long rows seldom repeat, so each of those is a kind of its own."""
    lengths, codes = np.diff(starts), values.indices
    kinds = np.where(lengths > _LONG_ROW, np.arange(1, len(lengths) + 1), 0)
    count, rows = len(lengths) + 1, np.flatnonzero(lengths <= _LONG_ROW)
    for position in range(min(_LONG_ROW, lengths.max(initial=0))):
        rows = rows[lengths[rows] > position]
        found, ranks = np.unique(kinds[rows] * len(values.table) + codes[starts[rows] + position], return_inverse=True)
        kinds[rows], count = count + ranks, count + len(found)
    used, kinds = renumber(kinds, count)
    examples = np.empty(len(used), dtype=np.int64)
    examples[kinds] = np.arange(len(kinds))
    return examples, kinds
