"""Reading a model's numbers a column at a time, each distinct value once."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import Array, Coded, objects, row_of
from exactmdp.algebra.fields import field_of
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import TYPED_DIGITS, read, read_float, substitute, symbols_by_name
from exactmdp.algebra.ratio import constant_of
from exactmdp.algebra.roots import sign
from exactmdp.budget import spend
from exactmdp.errors import Place, error_at, quote
from exactmdp.model.distributions import Distributions, Residue

_SAMPLED, _FEW_FLOATS, _PROBED = 256, 64, 9  # reading a float costs 20 µs, so a sample tells if a column is measured
_DECIMAL = re.compile(r"\s*[+-]?(?=[0-9]*[.eE])([0-9]*\.?[0-9]*)(?:[eE][+-]?[0-9]{1,3})?\s*")
# The grammar would take each of these for a formula: N divided by A, or 3 minus Jan.
_MISSING = re.compile(r"n/?a|n\.a\.|null|none|nil|true|false|tbd|unknown|missing", re.IGNORECASE)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = re.compile(rf"\d\d?-{_MONTH}(?:-\d+)?|{_MONTH}-\d+|\d\d?/\d\d?/\d{{4}}|\d{{4}}([-/])\d\d\1\d\d")


def raw_column(values: Sequence[object]) -> Coded:
    """Numbers as a user gave them, each distinct one once. 0.5 and Fraction(1, 2) are equal, but are kept apart."""
    kinds = set(map(type, values))
    if kinds <= {float, np.float64} and len(values) > 1000:
        return Coded(np.array(values, dtype=float))
    try:
        if len(kinds - {str}) <= 1:
            return Coded.of(values)
        return Coded.of(list(zip(values, map(type, values), strict=True))).map(lambda pair: pair[0])
    except TypeError:  # rewards by name, or something that reading will refuse
        try:
            keys = [(*x.items(), *map(type, x.values())) if type(x) is dict else (x, type(x)) for x in values]
            return Coded.of(keys).map(dict(zip(keys, values, strict=True)).__getitem__)
        except TypeError:
            return Coded(objects(values))


def looks_mistaken(text: str) -> str | None:
    """Why text that would pass for a formula was hardly meant as one."""
    if _MISSING.fullmatch(text):
        return "is not a number; give one, or put brackets round it if it is a formula"
    if _DATE.fullmatch(text):
        return "is a date, as a spreadsheet makes of a fraction; format the column as text, and type it again"
    return None


def printed_float(value: object, least_digits: int = 0) -> object:
    """The float that a program would print as this text, if it has enough digits; anything else as it is."""
    match = _DECIMAL.fullmatch(value) if isinstance(value, str) and len(value) < 32 else None
    if not match or not match[1].strip(".") or len(match[1].replace(".", "").lstrip("0")) < least_digits:
        return value
    number = float(match[0])
    return number if 1e-300 < abs(number) < 1e300 else value


def _with_long_floats(raw: Coded) -> Coded:
    return raw.map(lambda x: printed_float(x, TYPED_DIGITS[8] + 1)) if raw.table.dtype == object else raw


@dataclass
class Column:
    """Numbers to read. With ``starts`` they are probabilities, and each row must sum to 1."""

    raw: Coded
    place: Callable[[int], str]  # names a position
    starts: Array | None = None
    row_place: Callable[[int], str] = str
    summed: bool = False  # the rows come from a finished model, so they have been checked
    has_graph: bool = False  # the caller checks what dropping a residue does to the graph
    normalize: bool = False
    targets: Array | None = None  # of a square matrix, which may have been given transposed


@dataclass
class Numbers:
    """A column that has been read. The arrays go by the table's values."""

    values: Coded
    epsilon: Array | float  # the precision that each was given in; 0 for no float
    unread: Array | bool  # which are floats with no short reading
    residues: list[Residue] = field(default_factory=list)  # the probabilities that were read as 0
    scaled: bool = False  # some row misses 1 by rounding

    @property
    def inexact(self) -> bool:
        return self.scaled or bool(np.any(self.unread))

    @property
    def rounding(self) -> float:
        return float(np.max(self.epsilon * self.unread, initial=math.ulp(1))) if self.inexact else 0.0


def _is_measured(table: Array) -> bool:
    """Whether these are many different floats, most of which have no short reading."""
    sample = table[:: max(len(table) // _SAMPLED, 1)]
    if len(sample) <= _FEW_FLOATS:
        return False
    if table.dtype == object and not all(
        type(x) in (float, np.float64) or (type(x) is int and abs(x) < 2**53) for x in table
    ):
        return False
    distinct = np.unique(sample.astype(float) if table.dtype == object else sample)
    if len(distinct) <= _FEW_FLOATS or table.dtype.itemsize > 8 or not np.isfinite(distinct).all():
        return False
    probed = distinct[np.linspace(0, len(distinct) - 1, _PROBED).astype(int)]
    unread = (x for x in probed if read_float(x).meant is None)
    return len(list(itertools.islice(unread, _PROBED // 2 + 1))) > _PROBED // 2


def _read_column(raw: Coded, place: Callable[[int], str], *, finished: bool = False) -> Numbers:
    """``finished`` says that a table of floats was found to be measured before."""
    table = raw.table
    if (finished and table.dtype == float) or (table.dtype.kind in "fO" and _is_measured(table)):
        floats = table.astype(float, copy=False)
        if np.isfinite(floats).all():
            return Numbers(
                raw.with_table(floats), float(np.finfo(float if table.dtype == object else table.dtype).eps), True
            )
    if table.dtype != object and raw.codes is None:
        raw = Coded.of_array(table)
    numbers, epsilon, unread = list(raw.table), np.zeros(len(raw.table)), np.zeros(len(raw.table), dtype=bool)
    for code, given in enumerate(numbers):
        if type(given) is not fmpq:
            spend()

            def where(code: int = code) -> str:
                return place(raw.first_position(code))

            if type(given) is str and (cause := looks_mistaken(given)):
                error = error_at(where(), f"{quote(given)} {cause}")
                error.given = given
                raise error
            reading = read(given, where)
            numbers[code], epsilon[code], unread[code] = reading.number, reading.epsilon, reading.meant is None
    return Numbers(raw.with_table(objects(numbers)), epsilon, unread)


def read_columns(
    columns: Sequence[Column], others: Sequence[Number] = (), *, inexact: bool = False, printed: bool = False
) -> tuple[list[Numbers], dict[str, sympy.Symbol]]:
    """The numbers, and the symbols in them and in ``others``. ``inexact`` lets every row miss 1 by rounding.

    Text is exact. But if a row of it misses 1 and has long decimals, a program ``printed`` the model from floats.
    """
    raws = [_with_long_floats(column.raw) if printed else column.raw for column in columns]
    found = [_read_column(raw, c.place, finished=c.summed) for raw, c in zip(raws, columns, strict=True)]
    tables = [numbers.values.table for numbers in found if numbers.values.table.dtype == object]
    symbols = symbols_by_name([*others, *(x for table in tables for x in table)])
    for table in tables if symbols else ():
        table[:] = objects(substitute(x, symbols) for x in table)
    for column, numbers in zip(columns, found, strict=True):
        if column.starts is None:
            continue
        rows = Distributions(numbers.values, column.starts, numbers.epsilon, numbers.unread)
        if column.normalize:
            rows.check_signs(column.place)
            rows.normalise()
            numbers.epsilon = rows.epsilon
        if not column.summed:
            if not printed and _has_long_decimals(column.raw) and len(rows.missing_one()):
                return read_columns(columns, others, inexact=inexact, printed=True)
            numbers.residues = rows.drop_residues(unexplained=column.has_graph)
            numbers.scaled = rows.check_sums(column.row_place, column.targets, inexact=inexact)
        rows.check_signs(column.place)
        numbers.values, numbers.unread = rows.numbers, rows.unread
    return found, symbols


def _has_long_decimals(raw: Coded) -> bool:
    texts = (x for x in raw.table if type(x) is str and len(x) > TYPED_DIGITS[8]) if raw.table.dtype == object else ()
    return any(printed_float(text, TYPED_DIGITS[8] + 1) is not text for text in texts)


def is_nonzero(numbers: Coded) -> Array:
    """Which positions hold something other than 0, however it is written."""
    if numbers.table.dtype != object:
        return numbers.spread(numbers.table != 0)
    field = field_of(numbers.table)
    return numbers.where(lambda x: bool(x) if isinstance(x, fmpq) else not field.is_zero(field.element(x)))


def distribution_column(raw: Coded, starts: Array, row_place: Callable[[int], Place], *, summed: bool) -> Column:
    return Column(raw, lambda entry: row_place(row_of(starts, entry)).part("probability"), starts, row_place, summed)


def constant_column(value: Number, count: int) -> Coded:
    return Coded(objects([value]), np.zeros(count, dtype=np.int32))


def computed(function: Callable[..., Coded], *columns: Coded) -> Coded:
    """``function(field, *columns)`` in exact arithmetic, as a model's numbers again."""
    field = field_of(x for column in columns if column.table.dtype == object for x in column.table)
    found = function(field, *(column.with_table(field.vector(column.table)) for column in columns)).compact()
    return found.map(lambda x: field.expression(x) if (constant := constant_of(x)) is None else constant)


def signs_of(numbers: Coded) -> Array:
    """By position, the sign of a constant, and nan for a formula."""
    if numbers.table.dtype != object:
        return numbers.spread(np.sign(numbers.table))
    found = (
        sign(x) if isinstance(x, fmpq) else math.nan if x.free_symbols else constants.sign(x) for x in numbers.table
    )
    return numbers.spread(np.fromiter(found, float, len(numbers.table)))
