"""Rows of probabilities: their sums, their signs, and the residue that a subtraction in floats leaves of 0."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import (
    Array,
    Coded,
    Element,
    entries_of,
    float_row_sums,
    objects,
    offsets,
    reduce_rows,
    row_numbers,
    rows_with,
)
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ZERO, field_of
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import exact_float, read_number
from exactmdp.algebra.ratio import SCALARS, parts, terms_of
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, advice, error_at, option

_COMPUTED_ERROR = 1e-9  # in a sum of computed floats; scipy.stats misses 1 by up to about 1e-11
_RESIDUE_ULPS = 2
_COUNTED_ROWS = 1000  # of those that miss 1, for the message
_PARTS = 300  # a residue may have been shared out in thirds, or by percentages


class Residue(NamedTuple):
    """A positive probability that was read as 0. It is ``explained`` if the rest of its row could have left it."""

    position: int
    size: float
    explained: bool


def explains(others: Sequence[Number], total: float, epsilon: float) -> bool:
    """Whether 1 minus these, in floats, could be ``total``: a multiple of the last place of the smallest."""
    if all(x.q & (x.q - 1) == 0 for x in others):  # these are floats exactly, and leave nothing
        return False
    return _is_multiple(total, math.ulp(float(min(others))) * epsilon / math.ulp(1), epsilon)


def _is_multiple(total: float, unit: float, epsilon: float) -> bool:
    parts = total / unit * _PARTS
    return parts > 0.99 and abs(parts - round(parts)) <= 16 * epsilon * parts


def _has_formulas(numbers: Coded) -> bool:
    return numbers.table.dtype == object and not all(type(x) is fmpq for x in numbers.table)


class Distributions:
    """``epsilon`` and ``unread`` say of each value in the table how precise a float it was, and if it was unread."""

    def __init__(self, numbers: Coded, starts: Array, epsilon: Array | float, unread: Array | bool) -> None:
        self.numbers, self.starts, self.epsilon, self.unread = numbers, starts, epsilon, unread

    def missing_one(self) -> Array:
        """The rows that do not sum to exactly 1."""
        field = field_of(self.numbers.table)
        sums = field.coded_row_sums(self.numbers.with_table(field.vector(self.numbers.table)), self.starts)
        return np.flatnonzero(sums.where(lambda total: total != 1 and not field.is_zero(total - 1)))

    def normalise(self) -> None:
        """Scale each row to sum to 1. A row of zeros stays, for the check of the sums to name."""
        numbers, starts = self.numbers, self.starts
        self.epsilon, self.unread = float(np.max(self.epsilon, initial=0)), bool(np.any(self.unread))
        if numbers.table.dtype != object:
            sums = float_row_sums(numbers.dense(), starts)
            self.numbers = Coded(numbers.dense() / np.where(sums > 0, sums, 1).repeat(np.diff(starts)))
            return
        field = field_of(numbers.table)
        weights = numbers.with_table(field.vector(numbers.table))
        totals = field.coded_row_sums(weights, starts).map(lambda total: ONE if field.is_zero(total) else total)
        scaled = weights.combine(totals[row_numbers(starts)], field.divide)
        distinct = Coded.of(x if isinstance(x, fmpq) else read_number(field.expression(x)) for x in scaled.table)
        self.numbers = Coded(distinct.table, scaled.spread(distinct.indices))

    def drop_residues(self, *, unexplained: bool) -> list[Residue]:
        """Read as 0 the tiny floats that complete a row, if they look like rounding and not like a rare event."""
        numbers, table = self.numbers, self.numbers.table
        if not isinstance(self.unread, np.ndarray) or not isinstance(self.epsilon, np.ndarray):
            return []
        tiny = self.unread.copy()
        for code in np.flatnonzero(tiny).tolist():
            reach = exact_float(_RESIDUE_ULPS * self.epsilon[code])
            tiny[code] = isinstance(table[code], fmpq) and abs(table[code]) <= reach
        if not tiny.any():
            return []
        flags, codes, found = numbers.spread(tiny), numbers.indices.copy(), []
        for row in np.flatnonzero(rows_with(flags, self.starts)).tolist():
            entries = np.arange(self.starts[row], self.starts[row + 1])
            small, others = entries[flags[entries]], [x for x in table[codes[entries[~flags[entries]]]] if x != 0]
            if not all(isinstance(x, fmpq) for x in others) or sum(others) != 1:
                continue
            sizes, epsilon = as_floats(table[codes[small]]), float(self.epsilon[codes[small]].max())
            total = float(sizes[sizes > 0].sum())
            explained = explains(others, total, epsilon)
            if (
                not total
                or explained
                or (unexplained and total >= epsilon / 16 and _is_multiple(total, epsilon / 16, epsilon))
            ):
                codes[small] = len(table)
                found += [
                    Residue(i, x, explained) for i, x in zip(small.tolist(), sizes.tolist(), strict=True) if x > 0
                ]
        used = np.unique(codes)
        self.numbers = Coded(np.append(table, objects([ZERO])), codes).compact()
        self.epsilon, self.unread = np.append(self.epsilon, 0.0)[used], np.append(self.unread, False)[used]
        return found

    def _allowance(self, *, inexact: bool) -> Array:
        """How far each row may miss 1. A row with no float in it has no rounding to blame."""
        lengths, epsilon, computed = np.diff(self.starts), self.epsilon, self.unread
        if isinstance(epsilon, np.ndarray):
            epsilon = reduce_rows(np.maximum, self.numbers.spread(epsilon), self.starts, 0.0)
            computed = rows_with(self.numbers.spread(self.unread), self.starts)
        # Doubles come out of library functions a few ulps off; narrower floats were mostly rounded once.
        rounding = epsilon * np.where(epsilon <= math.ulp(1), 32 + 2 * lengths, 2 + np.sqrt(lengths))
        return np.maximum(rounding, _COMPUTED_ERROR * (computed | inexact))

    def check_sums(self, place: Callable[[int], str], targets: Array | None, *, inexact: bool) -> bool:
        """Whether some row misses 1 by rounding. To miss it by more is an error."""
        numbers, starts = self.numbers, self.starts
        if np.any(self.unread) and not _has_formulas(numbers):
            misses = float_row_sums(numbers.spread(as_floats(numbers.table)), starts)
            misses = np.abs(np.subtract(misses, 1, out=misses), out=misses)
            is_plain = numbers.table.dtype != object and misses.max(initial=0) < _COMPUTED_ERROR
            suspects = np.flatnonzero(() if is_plain else ~(misses < self._allowance(inexact=inexact)))
        else:
            suspects = np.arange(len(starts) - 1)
        if numbers.table.dtype == object:
            suspects = np.intersect1d(suspects, self.missing_one()) if len(suspects) else suspects
        if len(suspects):
            allowed = self._allowance(inexact=inexact)
            rows = suspects[~self._were_float32(suspects)].tolist()
            off = (row for row in rows if not _is_within(self._row(row), float(allowed[row])))
            if (first := next(off, None)) is not None:
                count = 1 + sum(1 for _ in itertools.islice(off, _COUNTED_ROWS))
                raise self._sum_error(first, place, count, targets)
        return bool(len(suspects))

    def _row(self, row: int) -> list[Number]:
        numbers = self.numbers[self.starts[row] : self.starts[row + 1]].dense().tolist()
        return [exact_float(x) if isinstance(x, float) else x for x in numbers]

    def _were_float32(self, rows: Array) -> Array:
        """Which rows were widened from float32, and sum to 1 within its rounding."""
        starts, entries = entries_of(self.starts, rows)
        numbers = self.numbers[entries].compact()
        if _has_formulas(numbers):
            return np.zeros(len(rows), dtype=bool)
        floats = numbers.spread(as_floats(numbers.table))
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            narrow = ~rows_with(floats.astype(np.float32) != floats, starts) & rows_with(floats % 2**-16 > 0, starts)
        misses = np.abs(np.bincount(row_numbers(starts), floats, len(rows)) - 1)
        return narrow & bool(np.any(self.unread)) & (misses <= 2**-23 * (2 + np.sqrt(np.diff(starts))))

    def _sum_error(self, row: int, place: Callable[[int], str], count: int, targets: Array | None) -> ExactMDPError:
        total = sympy.Add(*map(to_sympy, self._row(row)))
        if total.is_rational_function() and total.free_symbols:
            total = sympy.cancel(total)
        shown, missing = (float(x) if np.any(self.unread) and total.is_number else x for x in (total, 1 - total))
        if total.is_number and total > 1:
            fix = f"take {printing.brief(-missing)} off them"
        else:
            fix = f"add an outcome with probability {printing.brief(missing)}"
        is_rounded = total.is_number and abs(total - 1) < 0.02
        if is_rounded:
            fix += ', or write rounded decimals as fractions, such as "1/3"'
        if targets is not None and not is_rounded and self._columns_sum_to_one(targets):
            fix = "the columns do sum to 1, so transpose the matrix, to give each state's outcomes in its row"
        elif total == 0 and any(to_sympy(x) != 0 for x in self._row(row)):
            fix = f"if they are a generator's rates, give {option('continuous', 'True')}"
        elif total != 0:
            rows = (
                f"over {_COUNTED_ROWS:,} rows are"
                if count > _COUNTED_ROWS
                else f"{count} rows are"
                if count > 1
                else "1 row is"
            )
            fix += (
                f". {rows[0].upper()}{rows[1:]} off; {advice('normalize=True', '--normalize')} scales each to sum to 1"
            )
        return error_at(place(row), f"probabilities sum to {printing.brief(shown)}, not 1; {fix}")

    def _columns_sum_to_one(self, targets: Array) -> bool:
        starts = offsets(np.bincount(targets, minlength=len(self.starts) - 1))
        columns = Distributions(self.numbers[np.argsort(targets, kind="stable")], starts, 0, False)
        return all(_is_within(columns._row(row), 0.002) for row in range(len(starts) - 1))

    def check_signs(self, place: Callable[[int], str]) -> None:
        """A float that is negative by rounding alone becomes 0."""
        table = self.numbers.table
        if table.dtype == object:
            flags = [x < 0 if isinstance(x, fmpq) else x.is_number and constants.sign(x) < 0 for x in table]
            negative = np.flatnonzero(flags)
        else:
            negative = np.flatnonzero(table < 0) if table.min(initial=0) < 0 else np.zeros(0, dtype=int)
        for code, slack in zip(negative.tolist(), np.broadcast_to(self.epsilon, len(table))[negative], strict=True):
            if to_sympy(table[code]) < -_RESIDUE_ULPS * sympy.Rational(slack):
                shown = printing.brief(float(table[code]) if np.any(self.unread) else table[code])
                raise error_at(
                    place(self.numbers.first_position(code)), f"{shown} is negative; a probability must lie in [0, 1]"
                )
        if len(negative):
            table = table.copy()
            table[negative] = ZERO if table.dtype == object else 0.0
            self.numbers = self.numbers.with_table(table)


def _is_within(row: list[Number], slack: float) -> bool:
    """Whether the sum is within the slack of 1; for a formula, each of its coefficients."""
    field = field_of(row)
    miss: Element = sum(map(field.element, row), ZERO) - 1
    top = parts(miss)[0]
    if all(
        abs(size) <= exact_float(slack)
        for size in ([top] if isinstance(top, SCALARS) else [c for _, c in terms_of(top)])
    ):
        return True
    shown = field.expression(miss)
    return bool(shown.is_number and abs(constants.nearest_float(shown)) < slack)
