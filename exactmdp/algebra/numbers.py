"""Reading one number, whatever its type, as what its writer meant."""

from __future__ import annotations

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
from exactmdp.errors import ExactMDPError, error_at, quote

# By size in bytes: the digits of a decimal that a person typed, and the largest denominator that is no coincidence.
_TYPED = {2: (3, 10), 4: (6, 10**3), 8: (12, 10**6)}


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


def exact_float(value: Any) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())


def read_float(value: Any, *, may_vanish: bool = False) -> Reading:
    """The short decimal or simple fraction that a float stands for. Only a probability may be read as 0."""
    if not math.isfinite(value):
        raise ExactMDPError("it is not a finite number; give a finite one")
    if getattr(value, "itemsize", 8) >= 8:
        value = float(value)
    digits, largest_denominator = _TYPED[getattr(value, "itemsize", 8)]
    literal, epsilon = exact_float(value), float(np.finfo(type(value)).eps)
    shortest = np.format_float_scientific(value, trim="-")
    if sum(map(str.isdigit, shortest.partition("e")[0])) <= digits:
        return Reading(parse_number(shortest), literal, epsilon)
    if abs(value) * epsilon >= 1:
        return Reading(literal, literal, epsilon)  # an integer, and the nearest of the many within reach
    reach = 2 * exact_float(max(epsilon, np.spacing(abs(value))))
    meant = literal if literal.q == 1 else simplest_between(literal - reach, literal + reach, largest_denominator)
    return Reading(None if meant == 0 and not may_vanish else meant, literal, epsilon)


def _read_expression(value: sympy.Expr, may_vanish: bool) -> Reading:
    if value.is_Float:
        return _read_sympy_float(value, may_vanish)
    if value.atoms(sympy.core.function.AppliedUndef, sympy.Piecewise, sympy.Indexed) or not value.is_commutative:
        raise ExactMDPError("it is not made of numbers, plain symbols and known functions; use Symbol for a parameter")
    floats = {f: _read_sympy_float(f, False) for f in value.atoms(sympy.Float)}
    if not floats:
        number = checked(value)
        return Reading(number, number)
    literal = checked(value.xreplace({f: to_sympy(r.literal) for f, r in floats.items()}))
    if any(r.meant is None for r in floats.values()):
        return Reading(None, literal, math.ulp(1))
    return Reading(checked(value.xreplace({f: to_sympy(r.meant) for f, r in floats.items()})), literal, math.ulp(1))


def _read_sympy_float(value: sympy.Float, may_vanish: bool) -> Reading:
    if value._prec <= 53:
        return read_float(float(value), may_vanish=may_vanish)
    number = parse_number(str(value))  # digits that were asked for, as with Decimal
    return Reading(number, number)


def _read(value: Any, may_vanish: bool) -> Reading:
    if isinstance(value, str):
        number = parse_number(value)
    elif isinstance(value, fmpq):
        number = value
    elif isinstance(value, (float, np.floating)):
        return read_float(value, may_vanish=may_vanish)
    elif isinstance(value, (int, np.integer, np.bool_, fmpz)):
        number = fmpq(int(value))
    elif isinstance(value, sympy.Expr):
        return _read_expression(value, may_vanish)
    elif isinstance(value, Rational):
        number = fmpq(int(value.numerator), int(value.denominator))
    elif isinstance(value, Decimal):
        number = parse_number(str(value))
    else:
        raise ExactMDPError('it is not a number; give a number, text such as "1/3" or "1 - p", or a SymPy expression')
    return Reading(number, number)


def read(value: Any, place: Any = "number", *, may_vanish: bool = False) -> Reading:
    """Read any kind of number. ``place`` names it in errors: text, or a function that makes the text."""
    try:
        return _read(value, may_vanish)
    except ExactMDPError as error:
        raise error_at(place() if callable(place) else place, f"cannot read {quote(value)}: {error}") from None


def read_number(value: Any, place: Any = "number") -> Number:
    """What was meant; a float with no short reading stands for itself."""
    return read(value, place).number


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
