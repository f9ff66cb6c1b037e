"""Reading one number, whatever its type, as what its writer meant."""

import math
from collections.abc import Iterable
from decimal import Decimal
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import fmpq, fmpz

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.grammar import Number, check_substitution, checked, parse_number
from exactmdp.errors import ExactMDPError, quote

# By size in bytes: the most digits in a decimal that a person typed. A longer one may have been computed.
TYPED_DIGITS = {2: 3, 4: 6, 8: 12}
_WIDE_DIGITS = 16
_COINCIDENCE = 1e-3  # a fraction counts only if a random float is this unlikely to be as near to one as simple
_MEASURED_DIGITS, _MEASURED_COINCIDENCE = 9, 1e-7


class Reading(NamedTuple):
    """``meant`` is None for a float with no short reading; ``epsilon`` is 0 unless a float was involved."""

    meant: Number | None
    literal: Number
    epsilon: float = 0.0

    @property
    def number(self) -> Number:
        return self.literal if self.meant is None else self.meant


def simplest_between(low: fmpq, high: fmpq, largest_denominator: float = math.inf) -> fmpq | None:
    """The fraction with the least denominator in [low, high], found by continued fractions."""
    if low <= 0 <= high:
        return fmpq(0)
    if high < 0:
        mirrored = simplest_between(-high, -low, largest_denominator)
        return None if mirrored is None else -mirrored
    a, b, c, d = int(low.p), int(low.q), int(high.p), int(high.q)
    p, q, previous_p, previous_q = 1, 0, 0, 1
    while q <= largest_denominator:
        whole = -(-a // b)
        if whole * d <= c:
            p, q = whole * p + previous_p, whole * q + previous_q
            return fmpq(p, q) if q <= largest_denominator else None
        whole -= 1
        p, q, previous_p, previous_q = whole * p + previous_p, whole * q + previous_q, p, q
        a, b, c, d = d, c - whole * d, b, a - whole * b
    return None


def exact_float(value: float | np.floating) -> fmpq:
    return fmpq(*(value if isinstance(value, np.longdouble) else float(value)).as_integer_ratio())


def read_float(value: Any, *, measured: bool = False) -> Reading:
    """The short decimal or simple fraction that a float stands for. Only 0 is read as 0.

    Among many ``measured`` floats some look short by chance, so the evidence must be stronger, and a reading may move
    the float only by its own rounding.
    """
    if not np.isfinite(value):
        raise ExactMDPError("it is not a finite number; give a finite one")
    if getattr(value, "itemsize", 8) >= 8 and float(value) == value:
        value = float(value)
    digits = _MEASURED_DIGITS if measured else TYPED_DIGITS.get(getattr(value, "itemsize", 8), _WIDE_DIGITS)
    literal, epsilon = exact_float(value), float(np.finfo(type(value)).eps)
    shortest = np.format_float_scientific(value, trim="-")
    significand = shortest.partition("e")[0].lstrip("-").replace(".", "")
    if len(significand) <= digits:
        # A float16 8192 prints as 8190, and is the simpler of the two.
        is_round_in_binary = literal.q == 1 and value and _odd_part(int(literal.p)) < int(significand)
        return Reading(literal if is_round_in_binary else parse_number(shortest), literal, epsilon)
    if literal.q == 1 or (literal.q < 10**digits and parse_number(shortest) == literal):
        return Reading(literal, literal, epsilon)
    # A difference such as 1 - 0.9999 carries the rounding of 1, not its own.
    reach = 2 * max(0 if measured else epsilon, float(np.spacing(abs(value))))
    if measured and not reach > 1e-20:
        return Reading(None, literal, epsilon)
    # About q * q fractions with denominators up to q lie in each unit.
    largest_denominator = min(math.sqrt((_MEASURED_COINCIDENCE if measured else _COINCIDENCE) / (2 * reach)), 10**6)
    near = simplest_between(literal - exact_float(reach), literal + exact_float(reach), largest_denominator)
    return Reading(near or None, literal, epsilon)


def _odd_part(number: int) -> int:
    return abs(number) // (number & -number)


def is_residue(number: Number | float) -> bool:
    """Whether this may be what rounding leaves of a difference that is 0, as of 0.1 + 0.2 - 0.3: a few tiny bits."""
    number = exact_float(number) if isinstance(number, float) else number
    return isinstance(number, fmpq) and 0 < abs(number.p) < 64 and number.q > 2**36 and not number.q & (number.q - 1)


def stored(number: Number | float) -> Number:
    """What a model's number stands for. It is a float only in a column of measured ones, which are read on demand."""
    return read_float(number, measured=True).number if isinstance(number, float) else number


def _read_expression(value: sympy.Expr) -> Reading:
    if value.is_Float:
        return _read_sympy_float(value)
    if value.atoms(sympy.core.function.AppliedUndef, sympy.Piecewise, sympy.Indexed) or not value.is_commutative:
        raise ExactMDPError("it is not made of numbers, plain symbols and known functions; use Symbol for a parameter")
    floats = {f: _read_sympy_float(f) for f in value.atoms(sympy.Float)}
    number = checked(value.xreplace({f: to_sympy(r.number) for f, r in floats.items()}) if floats else value)
    is_meant = all(r.meant is not None for r in floats.values())
    return Reading(number if is_meant else None, number, math.ulp(1) if floats else 0.0)


def _read_sympy_float(value: sympy.Float) -> Reading:
    if value._prec > 53:
        number = parse_number(str(value))  # digits that were asked for, as with Decimal
        return Reading(number, number)
    if value and not 1e-300 < abs(value) < 1e300:  # a Python float would be 0 or infinite
        return Reading(None, parse_number(str(value)), math.ulp(1))
    return read_float(float(value))


def _read(value: object) -> Reading:
    if isinstance(value, str):
        number = parse_number(value)
    elif isinstance(value, fmpq):
        number = value
    elif isinstance(value, (float, np.floating)):
        return read_float(value)
    elif isinstance(value, (int, np.integer, np.bool_, fmpz)):
        number = fmpq(int(value))
    elif isinstance(value, sympy.Expr):
        return _read_expression(value)
    elif isinstance(value, Rational):
        number = fmpq(int(value.numerator), int(value.denominator))
    elif isinstance(value, Decimal):
        number = parse_number(str(value))
    elif value is np.ma.masked:
        raise ExactMDPError("it is masked; fill it in, as with .filled(0)")
    else:
        raise ExactMDPError('it is not a number; give a number, text such as "1/3" or "1 - p", or a SymPy expression')
    return Reading(number, number)


def read(value: Any, place: Any = "number") -> Reading:
    """Read any kind of number. ``place`` names it in errors: text, or a function that makes the text."""
    try:
        return _read(value)
    except ExactMDPError as error:
        error.given = value
        raise error.within(f"cannot read {quote(value)}").within(place() if callable(place) else place) from None


def read_number(value: Any, place: Any = "number") -> Number:
    """What was meant; a float with no short reading stands for itself."""
    return read(value, place).number


def whole(value: object, name: str, least: int = 1, most: float = math.inf) -> int:
    """A count, given as any kind of number that is whole. ``True`` is not one."""
    try:
        number = None if isinstance(value, (bool, np.bool_)) else _read(value).meant
    except ExactMDPError:
        number = None
    if not isinstance(number, fmpq) or number.q != 1 or not least <= int(number.p) <= most:
        allowed = f", {least} or more" if most == math.inf else f" from {least:,} to {most:,}"
        raise ExactMDPError(f"{name}: cannot use {quote(value)}; give a whole number{allowed}")
    return int(number.p)


def symbols_by_name(numbers: Iterable[Any]) -> dict[str, sympy.Symbol]:
    """One symbol for each name, in order of name. A symbol that has assumptions wins over a plain one."""
    chosen: dict[str, sympy.Symbol] = {}
    for symbol in set().union(*(n.free_symbols for n in numbers if isinstance(n, sympy.Basic))):
        plain = sympy.Symbol(symbol.name)
        other = chosen.get(symbol.name, plain)
        if plain not in (symbol, other) and symbol != other:
            raise ExactMDPError(
                f"two different symbols are both named {quote(symbol.name)}; "
                "give them the same SymPy assumptions, or different names"
            )
        chosen[symbol.name] = other if symbol == plain else symbol
    return dict(sorted(chosen.items()))


def substitute(number: Number, values: dict[str, Any]) -> Number:
    """Replace symbols by name with SymPy values, all at once."""
    if not isinstance(number, sympy.Basic):
        return number
    changes = {s: values[s.name] for s in number.free_symbols if s.name in values and values[s.name] != s}
    if not changes:
        return number
    if not number.is_Symbol:
        check_substitution(number, changes)
    return checked(number.xreplace(changes))
