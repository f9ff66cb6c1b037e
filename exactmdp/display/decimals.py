"""Numbers as decimals. A *rule* gives the text that stands for a constant, or None to leave it exact."""

import functools
import math

import sympy
from flint import fmpz

from exactmdp.algebra import constants
from exactmdp.algebra.constants import to_float
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import whole
from exactmdp.algebra.precision import precision
from exactmdp.display import printing
from exactmdp.display.printing import Rule

MOST_PLACES = 1000
READABLE_WIDTH = 16  # characters


def is_constant(value: object) -> bool:
    """Whether this is one finite number."""
    if isinstance(value, float):
        return math.isfinite(value)
    return bool(isinstance(value, sympy.Expr) and value.is_number and value.is_finite)


def decimal(value: sympy.Expr | float, digits: int = 6) -> str:
    return f"{to_float(value):.{digits}g}"


def read_places(places: object) -> int | None:
    return None if places is None else whole(places, "places", 0, MOST_PLACES)


def rounded(value: sympy.Expr | float, places: int) -> sympy.Rational:
    """The nearest multiple of 10^-places. A half goes away from zero, as in books."""
    scale, exact = (
        sympy.Integer(10) ** places,
        sympy.Rational(value) if isinstance(value, sympy.Float) else to_sympy(value),
    )
    if exact.is_Rational:
        scaled = exact * scale
        return (2 * abs(scaled.p) + scaled.q) // (2 * scaled.q) * (1 if scaled.p > 0 else -1) / scale
    side = constants.sign(exact)
    with precision(4 * max(places, 0) + 1200):
        below = int((constants.enclose(side * exact * scale).mid()).floor().unique_fmpz())
    return side * (below + (constants.sign(side * exact * scale - below - sympy.S.Half) >= 0)) / scale


def fixed(value: sympy.Expr | float, places: int) -> str:
    """Correctly rounded, with exactly this many decimal places."""
    scaled = int(rounded(value, places) * 10**places)
    digits = str(fmpz(abs(scaled))).rjust(places + 1, "0")
    point = len(digits) - places
    return f"{'-' * (scaled < 0)}{digits[:point]}.{digits[point:]}".rstrip(".")


def terminating(value: sympy.Expr, most_places: int = 12) -> str | None:
    """The decimal that is exactly this number, if there is a short one."""
    if not value.is_Rational or 10**most_places % value.q:
        return None
    return fixed(value, next(places for places in range(most_places + 1) if 10**places % value.q == 0))


def as_typed(value: sympy.Expr) -> str | None:
    """The rule that gives 0.6 and 0.125, but 1/3 and 1/64."""
    if value.is_Float:
        return f"{float(value):.15g}"
    text = terminating(value)
    return text if text is not None and len(text) <= len(printing.text(value)) + 2 else None


def _in_formula(value: sympy.Expr, places: int) -> str | None:
    """A coefficient that would round to 0 keeps its digits, or its term would be lost."""
    return (
        None if value.is_Integer else fixed(value, places) if rounded(value, places) else decimal(value, max(places, 1))
    )


def rule_for(value: object, places: int | None) -> Rule | None:
    """A number gets all of its places; in a formula, whole numbers stay as they are."""
    return None if places is None else functools.partial(fixed if is_constant(value) else _in_formula, places=places)


def if_long(value: sympy.Expr, width: int = READABLE_WIDTH, digits: int = 6, mark: str = "~") -> str | None:
    """The rule for display: a number that is too long to read is shown by its decimal, marked as near."""
    is_long = value.is_Rational and value.p.bit_length() + value.q.bit_length() > 4 * width + 1
    return mark + decimal(value, digits) if is_long or len(printing.text(value)) > width else None


def short(value: sympy.Expr | float, width: int = READABLE_WIDTH, digits: int = 6, mark: str = "~") -> sympy.Expr | str:
    """The value itself if it fits the width or is a formula, so that a table can typeset it; otherwise text."""
    if isinstance(value, float):
        return decimal(value, digits)
    return (is_constant(value) and if_long(value, width, digits, mark)) or value


def short_text(value: sympy.Expr | float, width: int, digits: int, mark: str = "~", longest: int = 60) -> str:
    shown = short(value, width, digits, mark)
    return shown if isinstance(shown, str) else printing.brief(shown, longest)


def with_decimal(value: sympy.Expr | float) -> str:
    """An exact value, followed by its decimal unless that says nothing new."""
    if isinstance(value, float) or not is_constant(value) or value.is_Integer:
        return short_text(value, 60, 10)
    return f"{printing.brief(value, 40)} (about {decimal(value)})"
