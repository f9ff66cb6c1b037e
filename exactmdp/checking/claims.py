"""Reading a claimed number with the precision at which it was printed, and judging it."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import sympy

from exactmdp.algebra import constants
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.grammar import parse_cases, plain
from exactmdp.algebra.numbers import read_number
from exactmdp.checking.report import Verdict
from exactmdp.display import printing
from exactmdp.display.decimals import fixed, rounded
from exactmdp.errors import ExactMDPError, quote

MOST_DIGITS = 14  # later ones are the noise of whichever floats produced the printed number
_DECIMAL = re.compile(r"[+-]?(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?(%?)")
_INFINITE = re.compile(r"([+-]?)(?:oo|∞|inf|infinity)", re.IGNORECASE)
_TEN = sympy.Integer(10)


@dataclass(frozen=True)
class Claim:
    """``places`` is the decimal place that counts, or None for a claim that is meant exactly."""

    text: str
    value: sympy.Expr
    places: int | None = None
    tolerance: sympy.Expr | None = None  # if there is one, it alone decides whether the claim passes


def read_tolerance(tolerance: object) -> sympy.Expr:
    margin = to_sympy(read_number(tolerance, "tolerance"))
    if not margin.is_number or sign(margin) < 0:
        raise ExactMDPError(f"tolerance {quote(tolerance)} is not 0 or more; give a number such as 1e-6")
    return margin


def read_claim(given: object, place: str, places: int | None = None) -> Claim:
    """A float counts to ``places``; text to its last printed place, or to ``places`` if that is finer."""
    if isinstance(given, str) and " if " in given:
        try:
            given = parse_cases(given)
        except ExactMDPError as error:
            raise error.within(place) from None
    if isinstance(given, sympy.Basic) and (given.has(sympy.Piecewise) or given in (sympy.oo, -sympy.oo, sympy.nan)):
        return Claim(printing.brief(given), given)
    is_float = isinstance(given, (float, np.floating, sympy.Float))
    if not is_float and not isinstance(given, (str, Decimal)):
        value = to_sympy(read_number(given, place))
        return Claim(printing.brief(value), value)
    shown = str(float(given) if isinstance(given, sympy.Float) else given).strip()
    text = re.sub(r"^([+-])\s+", r"\1", plain(shown.lstrip("≈~ ")))
    if infinite := _INFINITE.fullmatch(text):
        return Claim(shown, -sympy.oo if infinite[1] == "-" else sympy.oo)
    if text.lower() == "nan":
        return Claim(shown, sympy.nan)
    value, decimal = to_sympy(read_number(text, place)), _DECIMAL.fullmatch(text)
    shown = " ".join(shown.split()) if len(shown) <= 100 else printing.brief(value)
    if decimal is None:
        return Claim(shown, value)
    whole, fraction, exponent, percent = decimal.groups("")
    printed = len(fraction) - int(exponent or 0) + 2 * len(percent)
    finest = printed - len((whole + fraction).lstrip("0")) + MOST_DIGITS
    if places is None:
        return Claim(shown, value, min(printed, finest))
    if is_float:
        return Claim(shown, value, min(places, finest) if value else places)
    return Claim(shown, value, max(min(printed, finest), places))


def sign(value: sympy.Expr) -> int:
    """Of an exact constant."""
    return (value.p > 0) - (value.p < 0) if value.is_Rational else constants.sign(value)


def is_infinite(value: sympy.Expr) -> bool:
    """Infinite or undefined."""
    return not math.isfinite(value) if isinstance(value, float) else value in (sympy.oo, -sympy.oo, sympy.nan)


def exactly(value: sympy.Expr | float) -> sympy.Expr:
    """A float as the number that it is."""
    return sympy.S(value) if isinstance(value, float) and not math.isfinite(value) else to_sympy(value)


def is_close(left: sympy.Expr | float, right: sympy.Expr | float, tolerance: sympy.Expr | float) -> bool:
    """Whether two constants are at most ``tolerance`` apart, without rounding."""
    if is_infinite(left) or is_infinite(right):
        return bool(exactly(left) == exactly(right))
    gap = to_sympy(left) - to_sympy(right)
    return sign(to_sympy(tolerance) + gap) >= 0 <= sign(to_sympy(tolerance) - gap)


def judge(claim: Claim, truth: sympy.Expr) -> Verdict:
    """Both neighbours of an exact half count as rounded."""
    if is_infinite(claim.value) or is_infinite(truth):
        return Verdict.EXACT if claim.value == truth else Verdict.WRONG
    error = truth - claim.value
    side = sign(error)
    if side == 0:
        return Verdict.EXACT
    if claim.tolerance is not None:
        if sign(claim.tolerance - side * error) < 0:
            return Verdict.WRONG
        return Verdict.ROUNDED if judge(replace(claim, tolerance=None), truth).ok else Verdict.CLOSE
    if claim.places is None:
        return Verdict.WRONG
    unit = _TEN**-claim.places
    nearest = rounded(claim.value, claim.places)  # differs only if the claim has more digits than count
    if sign(unit / 2 - side * error) >= 0 or (nearest != claim.value and is_close(truth, nearest, unit / 2)):
        return Verdict.ROUNDED
    toward_zero = sign(claim.value) in (0, side)
    return Verdict.TRUNCATED if toward_zero and sign(unit - side * error) > 0 else Verdict.WRONG


def judge_between(claim: Claim, near: float, bound: float) -> Verdict | None:
    """The verdict if it is the same for every truth within ``bound`` of a float. It is never ``"exact"``."""
    if not math.isfinite(near):
        return judge(claim, exactly(near))
    if claim.tolerance is not None and not is_infinite(claim.value):
        slack = to_sympy(float(bound))
        if is_close(claim.value, near, claim.tolerance - slack):
            return (
                Verdict.ROUNDED
                if judge_between(replace(claim, tolerance=None), near, bound) is Verdict.ROUNDED
                else Verdict.CLOSE
            )
        return None if is_close(claim.value, near, claim.tolerance + slack) else Verdict.WRONG
    if _is_plainly_rounded(claim, near, bound):
        return Verdict.ROUNDED
    low, high = (to_sympy(near) + side * to_sympy(float(bound)) for side in (-1, 1))
    truths = [low, high]
    if not is_infinite(claim.value) and sign(claim.value - low) >= 0 <= sign(high - claim.value):
        if claim.places is None:
            return None
        truths.append(claim.value)
    found = {Verdict.ROUNDED if (verdict := judge(claim, truth)).ok else verdict for truth in truths}
    return found.pop() if len(found) == 1 else None


def _is_plainly_rounded(claim: Claim, near: float, bound: float) -> bool:
    """The usual case, settled in floats with a margin for their own rounding."""
    if claim.places is None or abs(claim.places) > 100 or abs(claim.value.p) > 10**100:
        return False
    error = abs(claim.value.p / claim.value.q - near) + bound + 4 * math.ulp(near)
    return bool(error < 0.499 * 10.0**-claim.places)


def correction(claim: Claim, truth: sympy.Expr, verdict: Verdict) -> str:
    """What should have been printed."""
    if verdict.ok or claim.places is None or not 0 <= claim.places <= 30 or is_infinite(truth):
        return ""
    fault = "is cut off, not rounded" if verdict is Verdict.TRUNCATED else "is wrong"
    return f"{claim.text} {fault}; the true value rounds to {fixed(truth, claim.places)}"
