"""Formulas as MathML, in pieces short enough to wrap on a phone."""

import re

from sympy.logic.boolalg import Boolean

from exactmdp.display import decimals, fitting, tex
from exactmdp.display.formulas import SCREEN_WIDTH, Formula, Printed, condition_lines
from exactmdp.display.mathml import mathml

_PHONE_WIDTH = 200.0  # in the points of fitting.py
_LONGEST = 1500  # characters of LaTeX


def pieces(formula: Formula) -> str:
    """A quotient stays whole unless it is too wide for any screen."""
    if len(formula.latex) > _LONGEST:
        return "<i>a formula too long to show</i>"
    is_quotient = formula.latex.count(r"\frac") == 1 and fitting.width(formula.latex) < 0.6 * SCREEN_WIDTH
    lines = [formula.latex] if is_quotient else fitting.lines(formula.latex, _PHONE_WIDTH, or_whole=True)
    return " ".join(mathml(re.sub(r"^\\q?quad ?", "", line)) for line in lines)


def value(formula: object) -> str:
    return pieces(Printed(formula))


def condition(where: Boolean) -> str:
    """One inequality to a line. A long constant is shown by its decimal, marked as near."""
    return "".join(f'<span class="line">{pieces(line)}</span>' for line in condition_lines(where, decimals.if_long))


def with_greek(text: str) -> str:
    """For places that hold no MathML, such as a menu."""
    return re.sub("[A-Za-z]+", lambda word: c if (c := tex.LETTERS.get("\\" + word[0])) in tex.GREEK else word[0], text)
