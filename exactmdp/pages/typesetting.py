"""Formulas as MathML, in pieces short enough to wrap on a phone."""

from sympy.logic.boolalg import Boolean

from exactmdp.display import decimals, fitting
from exactmdp.display.formulas import Formula, Printed, condition_lines
from exactmdp.display.mathml import mathml

_PIECE = 200.0  # in the points of fitting.py
_LONGEST = 1500  # characters of LaTeX


def pieces(formula: Formula) -> str:
    if len(formula.latex) > _LONGEST:
        return "<i>a formula too long to show</i>"
    return " ".join(map(mathml, fitting.lines(formula.latex, _PIECE, or_whole=True)))


def value(formula: object) -> str:
    return pieces(Printed(formula))


def condition(where: Boolean) -> str:
    """A long constant is shown by its decimal, marked as near."""
    return " ".join(map(pieces, condition_lines(where, decimals.if_long)))
