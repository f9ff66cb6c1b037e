"""Rational functions, which python-flint lacks.

Arithmetic returns a bare polynomial whenever the denominator is constant, so the common case runs in C.
"""

import copyreg
from typing import Any

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx, fmpq_poly, fmpz, fmpz_mpoly, fmpz_mpoly_ctx, fmpz_poly

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.costly import gcd, product, quotient

type Terms = list[tuple[tuple[int, ...], fmpq]]
SCALARS = (fmpq, fmpz, int)


class Ratio:
    """A quotient of coprime polynomials over the rationals, with a monic denominator that is not constant."""

    __slots__ = ("denominator", "numerator")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, numerator: Any, denominator: Any) -> None:
        self.numerator, self.denominator = numerator, denominator

    def __repr__(self) -> str:
        return f"({self.numerator})/({self.denominator})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ratio) and self.numerator == other.numerator and self.denominator == other.denominator

    def __neg__(self) -> Ratio:
        return Ratio(-self.numerator, self.denominator)

    def __add__(self, other: Element) -> Element:
        if not isinstance(other, Ratio):
            return Ratio(self.numerator + product(other, self.denominator), self.denominator) if other else self
        if self.denominator == other.denominator:
            return divide(self.numerator + other.numerator, self.denominator)
        shared = gcd(self.denominator, other.denominator)
        mine, theirs = quotient(self.denominator, shared), quotient(other.denominator, shared)
        numerator = product(self.numerator, theirs) + product(other.numerator, mine)
        cancelled = gcd(numerator, shared)
        return _monic(quotient(numerator, cancelled), product(mine, quotient(other.denominator, cancelled)))

    __radd__ = __add__

    def __sub__(self, other: Element) -> Element:
        return self + -other

    def __rsub__(self, other: Element) -> Element:
        return -self + other

    def __mul__(self, other: Element) -> Element:
        if not other:
            return other
        if isinstance(other, SCALARS):
            return Ratio(self.numerator * other, self.denominator)
        if not isinstance(other, Ratio):
            shared = gcd(other, self.denominator)
            return _monic(product(self.numerator, quotient(other, shared)), quotient(self.denominator, shared))
        left, right = gcd(self.numerator, other.denominator), gcd(other.numerator, self.denominator)
        numerator = product(quotient(self.numerator, left), quotient(other.numerator, right))
        return _monic(numerator, product(quotient(self.denominator, right), quotient(other.denominator, left)))

    __rmul__ = __mul__

    def __pow__(self, power: int) -> Ratio:
        return Ratio(self.numerator**power, self.denominator**power)


def _monic(numerator: Any, denominator: Any) -> Element:
    lead = denominator.leading_coefficient()
    if denominator.is_constant():
        return numerator / lead
    return Ratio(numerator, denominator) if lead == 1 else Ratio(numerator / lead, denominator / lead)


def divide(top: Element, bottom: Element) -> Element:
    """The quotient of any two elements; ``/`` on polynomials refuses a remainder."""
    if isinstance(bottom, SCALARS):
        return top * (1 / fmpq(bottom))
    if not bottom:
        raise ZeroDivisionError("division by the zero polynomial")
    if isinstance(bottom, Ratio):
        return top * _monic(bottom.denominator, bottom.numerator)
    return _monic(bottom**0, bottom) * top


def parts(element: Element) -> tuple[Any, Any]:
    """Numerator and denominator; the latter is 1 unless the element is a ``Ratio``."""
    return (element.numerator, element.denominator) if isinstance(element, Ratio) else (element, 1)


def constant_of(element: Element) -> fmpq | None:
    """The rational number that the element is, if it is one."""
    if isinstance(element, SCALARS):
        return fmpq(element)
    if isinstance(element, Ratio) or not element.is_constant():
        return None
    return fmpq(element.leading_coefficient()) if element else fmpq(0)


def terms_of(polynomial: Any) -> Terms:
    """(exponents, coefficient) for each non-zero term, in one variable or several."""
    if isinstance(polynomial, (fmpq_poly, fmpz_poly)):
        return [((power,), c) for power, c in enumerate(polynomial.coeffs()) if c]
    return [(tuple(map(int, powers)), c) for powers, c in zip(polynomial.monoms(), polynomial.coeffs(), strict=True)]


def monic_ratio(numerator: Element, denominator: Element) -> Element:
    """Of polynomials that are known to be coprime."""
    return _monic(numerator, denominator) if numerator else numerator


def _restore(rational: bool, variables: int, terms: dict[Any, Any]) -> Any:
    return (fmpq_mpoly_ctx if rational else fmpz_mpoly_ctx).get(("x", variables)).from_dict(terms)


def _reduce_multivariate(polynomial: Any) -> Any:
    return _restore, (isinstance(polynomial, fmpq_mpoly), polynomial.context().nvars(), dict(terms_of(polynomial)))


# FLINT's polynomials do not pickle by themselves, and results hold them.
for _kind in (fmpq_poly, fmpz_poly):
    copyreg.pickle(_kind, lambda polynomial: (type(polynomial), (polynomial.coeffs(),)))
copyreg.pickle(fmpq_mpoly, _reduce_multivariate)
copyreg.pickle(fmpz_mpoly, _reduce_multivariate)
