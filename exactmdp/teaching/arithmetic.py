"""Sums and products written out as they stand, with nothing multiplied out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sympy

from exactmdp.algebra.expressions import to_sympy
from exactmdp.display import decimals, printing
from exactmdp.display.formulas import Formula, word
from exactmdp.results.values import Value

_READ_FRACTION = 9  # characters; beside a longer one, all are shown as decimals
_READ_PLACES = 8
_NEAR_PLACES = 6
_KEPT_UNITS = 10  # of the last place


@dataclass(frozen=True)
class Term:
    """What is written, and whether a number in it was rounded."""

    written: Formula
    is_sum: bool = False
    is_rounded: bool = False

    @property
    def is_negative(self) -> bool:
        return self.written.text.startswith("-")

    def as_factor(self) -> Formula:
        return self.written.bracketed() if self.is_sum else self.written


def times(left: Term, right: Term) -> Term:
    factor, sign = right.as_factor(), Formula(" ", " " if right.is_sum else r"\, ")
    if right.is_negative and not right.is_sum:
        factor = Formula(factor.text, factor.bracketed().latex)
    if not (factor.text[0] == "(" or (factor.text[0].isalpha() and factor.text[-1] == ")" and "/" not in factor.text)):
        sign = Formula(" × ", r" \times ")
    return Term(left.as_factor() + sign + factor, False, left.is_rounded or right.is_rounded)


def over(top: Term, bottom: Term) -> Term:
    text, latex = (
        f"({top.written.text})/({bottom.written.text})",
        rf"\frac{{{top.written.latex}}}{{{bottom.written.latex}}}",
    )
    return Term(Formula(text, latex), False, top.is_rounded or bottom.is_rounded)


def total(terms: Iterable[Term]) -> Term:
    first, *rest = listed = list(terms) or [Term(Formula("0"))]
    written = first.written
    for term in rest:
        if term.is_negative:
            written += Formula(" - ") + Formula(term.written.text[1:], term.written.latex[1:].lstrip())
        else:
            written += Formula(" + ") + term.written
    return Term(written, bool(rest) or first.is_sum, any(term.is_rounded for term in listed))


def negative(term: Term) -> Term:
    inner = term.written.bracketed() if term.is_sum or term.is_negative else term.written
    return Term(Formula("-") + inner, False, term.is_rounded)


def extreme(objective: str, terms: Sequence[Term]) -> Term:
    """``max(a, b)`` or ``min(a, b)``; of one term, the term."""
    if len(terms) == 1:
        return terms[0]
    options = Formula(", ").join(term.written for term in terms).bracketed()
    return Term(Formula(objective, "\\" + objective) + options, False, any(term.is_rounded for term in terms))


def equals(term: Term) -> Formula:
    """The term after ``=``, or after ``≈`` if it was rounded."""
    return (Formula("≈ ", r"\approx ") if term.is_rounded else Formula("= ")) + term.written


def _term(value: Value, rule: printing.Rule) -> Term:
    rounded = []

    def noting(constant: sympy.Expr) -> str | None:
        text = rule(constant)
        rounded.append(text is not None and sympy.Rational(text) != constant)
        return text

    if isinstance(value, float) and not decimals.is_constant(value):
        value = sympy.S(value)
    written = Formula(printing.text(value, noting), printing.latex(value, noting))
    is_sum = isinstance(value, sympy.Piecewise) or (isinstance(value, sympy.Add) and " " in written.text)
    return Term(written, is_sum, any(rounded) or isinstance(value, float))


def _near(value: sympy.Expr) -> str | None:
    return None if value.is_Integer else decimals.terminating(value, _READ_PLACES) or decimals.decimal(value)


def _is_long(value: Value) -> bool:
    if isinstance(value, float) or not decimals.is_constant(value):
        return isinstance(value, float)
    return not decimals.terminating(value, _READ_PLACES) and decimals.if_long(value, _READ_FRACTION) is not None


def typed(numbers: Sequence[sympy.Expr]) -> list[Term]:
    """A model's own numbers, in decimals if all of them are short that way. A measured one shows its first digits."""
    rationals = [x for x in numbers if x.is_Rational and not decimals.if_long(x)]
    in_decimals = all(map(decimals.as_typed, rationals))

    def rule(value: sympy.Expr) -> str | None:
        if value.is_Rational and not value.is_Integer and decimals.if_long(value):
            return decimals.terminating(value, 15) or decimals.decimal(value)
        return decimals.as_typed(value) if in_decimals else None

    return [_term(x, rule) for x in numbers]


@dataclass(frozen=True)
class Numerals:
    """How computed values are written: to some decimal places, or else exactly while they can be read."""

    places: int | None

    def alike(self, values: Sequence[Value]) -> list[Term]:
        """Values that stand side by side."""
        if (places := self.places) is not None:

            def to_places(value: Value) -> Term:
                rule = decimals.rule_for(value, places)
                assert rule is not None
                return _term(value, lambda x: decimals.terminating(x, places) or rule(x))

            return list(map(to_places, values))
        is_long = any(map(_is_long, values))

        def exact(value: sympy.Expr) -> str | None:
            return _near(value) if _is_long(value) else decimals.terminating(value, _NEAR_PLACES)

        return [_term(value, _near if is_long and decimals.is_constant(value) else exact) for value in values]

    def for_coefficients(self, values: Sequence[sympy.Expr]) -> Numerals:
        """Without the places, if they would lose one that is near 0 or 1, and make its equation absurd."""
        if self.places is None:
            return self
        sizes = (min(abs(x), abs(1 - abs(x))) for x in values if x.is_Rational and (x * 10**self.places).q > 1)
        return Numerals(None) if any(size * 10**self.places < _KEPT_UNITS for size in sizes) else self

    def one(self, value: Value) -> Term:
        return self.alike([value])[0]

    def result(self, value: Value, *, after_rounding: bool = False) -> Formula:
        """``= 0.376``, or ``= 900/59 ≈ 15.2542``. A sum of rounded numbers is only near its result."""
        if value is sympy.nan or (isinstance(value, float) and math.isnan(value)):
            return word("has no value")
        term = self.one(value)
        if self.places is None and term.is_rounded and not isinstance(value, float) and decimals.is_constant(value):
            term = term if after_rounding or decimals.if_long(value) else _term(value, lambda _: None)
        written = equals(Term(term.written, is_rounded=term.is_rounded or after_rounding))
        is_decimal = not decimals.is_constant(value) or term.written.text.lstrip("-").replace(".", "").isdigit()
        near = None if is_decimal or term.is_rounded else _term(to_sympy(value), decimals.decimal)
        return written if near is None else written + Formula(" ") + equals(near)
