"""Reading all of a model's numbers together, since one float with no short reading changes what the others mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants, printing
from exactmdp.algebra.arrays import Array, Coded, objects, reduce_rows, row_of
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ZERO, field_of
from exactmdp.algebra.numbers import Reading, exact_float, read, substitute, symbols_by_name
from exactmdp.algebra.ratio import SCALARS, parts, terms_of
from exactmdp.errors import ExactMDPError, error_at

_PROBED_FLOATS = 64  # an unreadable float among the first few saves sorting millions


def raw_column(values: Sequence[Any]) -> Coded:
    """Numbers as a user gave them, each distinct one once. 0.5 and Fraction(1, 2) are equal, but are kept apart."""
    kinds = set(map(type, values))
    if kinds <= {float, np.float64} and len(values) > 1000:
        return Coded(np.array(values, dtype=float))
    try:
        if len(kinds - {str}) <= 1:
            return Coded.of(values)
        return Coded.of(list(zip(values, map(type, values), strict=True))).map(lambda pair: pair[0])
    except TypeError:  # something unhashable, which reading will name
        return Coded(objects(values))


@dataclass
class Column:
    """Numbers to read. With ``starts`` they are probabilities, and each row must sum to 1."""

    raw: Coded
    place: Callable[[int], str]  # names a position
    starts: Array | None = None
    row_place: Callable[[int], str] | None = None
    summed: bool = False  # the rows come from a finished model, so their sums have been checked

    def reading(self, code: int) -> Reading:
        def place() -> str:
            return self.place(self.raw.first_position(code))

        return read(self.raw.table[code], place, may_vanish=self.starts is not None)

    def meant(self) -> Coded | None:
        """The numbers that were meant, or None if a float has no short reading."""
        table = self.raw.table
        if table.dtype != object and self.raw.codes is None:
            step = max(len(table) // _PROBED_FLOATS, 1)
            if any(self.reading(i).meant is None for i in range(0, len(table), step)):
                return None
            distinct = np.unique(table)
            self.raw = Coded(distinct, np.searchsorted(distinct, table).astype(np.int32))
        numbers = self.raw.table.tolist() if self.raw.table.dtype == object else [None] * len(self.raw.table)
        for code, number in enumerate(numbers):
            if not isinstance(number, fmpq):
                numbers[code] = self.reading(code).meant
                if numbers[code] is None:
                    return None
        return self.raw.with_table(objects(numbers))

    def literal(self) -> tuple[Coded, Any]:
        """The numbers with each float standing for itself, and the precision that each was given in."""
        table = self.raw.table
        if table.dtype == object and all(
            type(x) in (float, np.float64) or (type(x) is int and abs(x) < 2**53) for x in table
        ):
            table = table.astype(float)
        if table.dtype.kind == "f":
            if not np.isfinite(table).all():
                self.reading(int(np.argmin(np.isfinite(table))))
            return self.raw.with_table(table.astype(float, copy=False)), max(
                float(np.finfo(table.dtype).eps), math.ulp(1)
            )
        readings = [
            Reading(None, exact_float(x), math.ulp(1)) if type(x) is float and math.isfinite(x) else self.reading(code)
            for code, x in enumerate(table)
        ]
        epsilons = np.array([r.epsilon for r in readings])
        return self.raw.with_table(objects(r.literal for r in readings)), epsilons


def _unified(columns: list[Coded], others: Sequence[Any]) -> tuple[list[Coded], dict[str, sympy.Symbol]]:
    symbols = symbols_by_name([*others, *(x for c in columns if c.table.dtype == object for x in c.table)])
    if symbols:
        columns = [c.map(lambda x: substitute(x, symbols)) if c.table.dtype == object else c for c in columns]
    return columns, symbols


def read_columns(
    columns: Sequence[Column], others: Sequence[Any] = (), *, inexact: bool = False
) -> tuple[list[Coded], dict[str, sympy.Symbol], bool]:
    """The numbers, the symbols in them and in ``others``, and whether the model is inexact."""
    if not inexact:
        meant = []
        for column in columns:
            if (numbers := column.meant()) is None:
                break
            meant.append(numbers)
        else:
            meant, symbols = _unified(meant, others)
            checks = [(c, n) for c, n in zip(columns, meant, strict=True) if c.starts is not None and not c.summed]
            missed = [(c, n, row) for c, n in checks for row in _rows_that_miss(n, c.starts)[:1]]
            if not missed:
                return [_without_negatives(c, n, 0.0) for c, n in zip(columns, meant, strict=True)], symbols, False
            column, numbers, row = missed[0]
            literal, epsilon = column.literal()
            if row in _rows_beyond_rounding(literal, column.starts, epsilon):
                raise _sum_error(column, numbers, row)
    literals, epsilons = zip(*(column.literal() for column in columns), strict=True)
    unified, symbols = _unified(list(literals), others)
    found = []
    for column, numbers, epsilon in zip(columns, unified, epsilons, strict=True):
        found.append(_without_negatives(column, numbers, epsilon))
        if column.starts is not None and not column.summed:
            for row in _rows_beyond_rounding(numbers, column.starts, epsilon)[:1]:
                raise _sum_error(column, numbers, row, as_float=True)
    return found, symbols, True


def _rows_that_miss(numbers: Coded, starts: Any) -> Array:
    field = field_of(numbers.table)
    sums = field.coded_row_sums(numbers.with_table(field.vector(numbers.table)), starts)
    return np.flatnonzero(sums.where(lambda total: total != 1 and not field.is_zero(total - 1)))


def _rows_beyond_rounding(numbers: Coded, starts: Any, epsilon: Any) -> Array:
    """A row with no float in it has no rounding to blame."""
    if isinstance(epsilon, np.ndarray):
        epsilon = reduce_rows(np.maximum, numbers.spread(epsilon), starts, 0.0)
    # Doubles come out of library functions a few ulps off; narrower floats were mostly rounded once.
    allowed = epsilon * np.where(epsilon <= math.ulp(1), 32 + 2 * np.diff(starts), 2 + np.sqrt(np.diff(starts)))
    if numbers.table.dtype != object:
        return np.flatnonzero(np.abs(reduce_rows(np.add, numbers.dense(), starts, 0.0) - 1) > allowed)
    field = field_of(numbers.table)
    sums = field.row_sums(numbers.spread(field.vector(numbers.table)), starts)

    def beyond(total: Any, slack: float) -> bool:
        top = parts(total - 1)[0]
        sizes = [top] if isinstance(top, SCALARS) else [c for _, c in terms_of(top)]
        if all(abs(size) <= exact_float(slack) for size in sizes):
            return False
        miss = field.expression(total - 1)
        return not (field.is_zero(total - 1) or (miss.is_number and abs(constants.nearest_float(miss)) < slack))

    return np.flatnonzero(list(map(beyond, sums, allowed)))


def _sum_error(column: Column, numbers: Coded, row: int, *, as_float: bool = False) -> ExactMDPError:
    assert column.starts is not None
    assert column.row_place is not None
    total = sympy.Add(*map(to_sympy, numbers[column.starts[row] : column.starts[row + 1]].dense().tolist()))
    if total.is_rational_function() and total.free_symbols:
        total = sympy.cancel(total)
    shown, missing = (float(x) if as_float and total.is_number else x for x in (total, 1 - total))
    if total.is_number and total > 1:
        fix = f"take {printing.brief(-missing)} off them"
    else:
        fix = f"add an outcome with probability {printing.brief(missing)}"
    if total.is_number and abs(total - 1) < 0.02:
        fix += ', or write rounded decimals as fractions, such as "1/3"'
    return error_at(column.row_place(row), f"probabilities sum to {printing.brief(shown)}, not 1; {fix}")


def _without_negatives(column: Column, numbers: Coded, epsilon: Any) -> Coded:
    """Probabilities, with a float that is negative by rounding alone set to 0."""
    if column.starts is None:
        return numbers
    table = numbers.table
    if table.dtype == object:
        flags = [x < 0 if isinstance(x, fmpq) else x.is_number and constants.sign(x) < 0 for x in table]
        negative = np.flatnonzero(flags)
    else:
        negative = np.flatnonzero(table < 0)
    if not len(negative):
        return numbers
    for code, slack in zip(negative.tolist(), np.broadcast_to(epsilon, len(table))[negative], strict=True):
        if to_sympy(table[code]) < -2 * sympy.Rational(slack):
            position = numbers.first_position(code)
            shown = printing.brief(float(table[code]) if slack else table[code])
            raise error_at(column.place(position), f"{shown} is negative; a probability must lie in [0, 1]")
    table = table.copy()
    table[negative] = ZERO if table.dtype == object else 0.0
    return numbers.with_table(table)


def is_nonzero(numbers: Coded) -> Array:
    """Which positions hold something other than 0, however it is written."""
    if numbers.table.dtype != object:
        return numbers.spread(numbers.table != 0)
    field = field_of(numbers.table)
    return numbers.where(lambda x: bool(x) if isinstance(x, fmpq) else not field.is_zero(field.element(x)))


def distribution_column(raw: Coded, starts: Array, row_place: Callable[[int], str], *, summed: bool) -> Column:
    return Column(raw, lambda entry: f"{row_place(row_of(starts, entry))}, probability", starts, row_place, summed)
