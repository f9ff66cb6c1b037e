"""Real algebraic numbers: isolating them by Descartes' rule, comparing them, and presenting them."""

import functools
import itertools
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import sympy
from flint import arb, fmpq, fmpq_poly, fmpz, fmpz_poly
from sympy.printing.printer import Printer

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.precision import LOCK, precision
from exactmdp.budget import spend

_SHIFT = fmpz_poly([1, 1])
_READABLE = 10**10  # a larger number under a radical tells a reader less than a decimal does
_X = sympy.Dummy("x")  # substituting for a parameter named x must not reach into a root


def sign(number: Any) -> int:
    return (1 if number > 0 else -1) if number else 0


class Algebraic:
    """The one root of a squarefree polynomial in (low, high), whose ends are not roots; or the rational low = high.

    The polynomial may also be a ``Curve``, and the number is then algebraic over its constants.
    """

    def __init__(self, polynomial: fmpz_poly, low: fmpq, high: fmpq) -> None:
        self.polynomial, self.low, self.high = polynomial, low, high
        self._pieces, self._expression = 4, None
        if low < 0 < high and not polynomial[0]:  # no interval round 0 has any relative accuracy
            self._settle(fmpq(0))

    @staticmethod
    def rational(value: fmpq) -> Algebraic:
        return Algebraic(fmpz_poly([-value.p, value.q]), value, value)

    @property
    def is_rational(self) -> bool:
        return bool(self.low == self.high)

    def _settle(self, value: fmpq) -> None:
        self.polynomial, self.low, self.high = fmpz_poly([-value.p, value.q]), value, value

    def refine(self) -> None:
        """Narrow the interval by a secant step, squaring the gain while the steps succeed."""
        with LOCK:
            if not self.is_rational:
                self._secant_step()

    def _secant_step(self) -> None:
        left, right = self.polynomial(self.low), self.polynomial(self.high)
        step = (self.high - self.low) / self._pieces
        guess = self.low + step * min((self._pieces * left / (left - right)).floor(), self._pieces - 1)
        for point in (guess, guess + step, (self.low + self.high) / 2):
            if self.low < point < self.high:
                value = self.polynomial(point)
                if not value:
                    self._settle(point)
                    return
                self.low, self.high = (point, self.high) if (value > 0) == (left > 0) else (self.low, point)
        self._pieces = self._pieces**2 if self.high - self.low <= step else max(4, int(fmpz(self._pieces).isqrt()))

    def enclosure(self, bits: int) -> arb:
        while (self.high - self.low) * 2**bits > max(abs(self.low), abs(self.high)):
            self._pieces = min(self._pieces, 2**bits)
            self.refine()
        with precision(bits + 16):
            return arb(self.low).union(arb(self.high))

    def __neg__(self) -> Algebraic:
        return Algebraic(self.polynomial(fmpz_poly([0, -1])), -self.high, -self.low).minimal()

    def floor(self) -> int:
        """The floor, or one less."""
        while self.high - self.low > 1:
            self.refine()
        return int(self.low.floor())

    def __float__(self) -> float:
        return float(self.enclosure(64))

    def minimal(self) -> Algebraic:
        """This number, after cutting its polynomial down to the irreducible factor."""
        with LOCK:
            if not self.is_rational:
                factor = next(f for f, _ in self.polynomial.factor()[1] if self._is_root_of(f))
                self.polynomial = factor if isinstance(factor, fmpz_poly) else factor.plain()
                if isinstance(self.polynomial, fmpz_poly) and self.polynomial.degree() == 1:
                    self._settle(fmpq(-self.polynomial[0], self.polynomial[1]))
        return self

    def _is_root_of(self, factor: fmpz_poly) -> bool:
        return sign(factor(self.low)) != sign(factor(self.high))

    def sign_of(self, polynomial: fmpz_poly) -> int:
        """The polynomial's sign at this number."""
        bits = 64
        while not self.is_rational:
            with precision(2 * bits):
                value = polynomial(self.enclosure(bits))
            if value > 0 or value < 0:
                return 1 if value > 0 else -1
            one, other = (self.polynomial, polynomial)[:: 1 if isinstance(polynomial, fmpz_poly) else -1]
            if bits == 64 and not self.is_rational and self._is_root_of(one.gcd(other)):
                return 0
            bits *= 4
        return sign(polynomial(self.low))

    def compare(self, other: Algebraic) -> int:
        if self.high < other.low or other.high < self.low:
            return -1 if self.high < other.low else 1
        if self.sign_of(other.polynomial) == 0:
            while not other.is_rational and self.low < other.high and other.low < self.high:
                if other.low <= self.low and self.high <= other.high:
                    return 0
                self.refine()
            if other.is_rational and self.low <= other.low <= self.high:
                return 0
        while self.low <= other.high and other.low <= self.high:
            self.refine()
            other.refine()
        return -1 if self.high < other.low else 1

    def expression(self) -> sympy.Expr:
        """A fraction, a readable radical, or a ``CRootOf``. Call ``minimal`` first."""
        if self._expression is None:
            self._expression = self._presented()
        return self._expression

    def _presented(self) -> sympy.Expr:
        if self.is_rational:
            return to_sympy(self.low)
        if not isinstance(self.polynomial, fmpz_poly):
            self.enclosure(64)
            return self.polynomial.root_expression(self.low, self.high)
        coefficients, degree = [int(c) for c in self.polynomial.coeffs()], self.polynomial.degree()
        if degree == 2 and coefficients[1] ** 2 - 4 * coefficients[0] * coefficients[2] < _READABLE:
            c, b, a = coefficients
            return (self.sign_of(fmpz_poly([b, 2 * a])) * sympy.sqrt(b * b - 4 * a * c) - b) / (2 * a)
        if not any(coefficients[1:-1]) and max(map(abs, coefficients)) < _READABLE:
            size = abs(sympy.Rational(coefficients[0], coefficients[-1]))
            return self.sign_of(fmpz_poly([0, 1])) * size ** sympy.Rational(1, degree)
        bound = root_bound(self.polynomial)
        index = sum(1 for _ in roots_between(self.polynomial, min(-bound, self.low - 1), self.low))
        return ComplexRootOf(sympy.Poly.from_list(coefficients[::-1], _X, domain=sympy.ZZ), index)


@functools.singledispatch
def root_bound(polynomial: fmpz_poly) -> fmpq:
    """A power of two above the size of every root (Fujiwara's bound)."""
    *rest, lead = polynomial.coeffs()
    sizes = [(c.bit_length() - lead.bit_length() + 1) // (len(rest) - i) + 2 for i, c in enumerate(rest) if c]
    return fmpq(2) ** max([0, *sizes])


@functools.singledispatch
def sign_changes(polynomial: fmpz_poly, low: fmpq, high: fmpq) -> int:
    """At least the number of roots in (low, high), and of the same parity."""
    on_unit = fmpq_poly(polynomial)(fmpq_poly([low, high - low])).numer()
    signs = [c > 0 for c in fmpz_poly(on_unit.coeffs()[::-1])(_SHIFT).coeffs() if c]
    return sum(a != b for a, b in itertools.pairwise(signs))


def roots_between(squarefree: fmpz_poly, low: fmpq, high: fmpq) -> Iterator[Algebraic]:
    """The roots in the open interval, from left to right, each found only when asked for."""
    pending = [(low, high)]
    while pending:
        spend()
        low, high = pending.pop()
        if low == high:
            yield Algebraic.rational(low)
            continue
        changes = sign_changes(squarefree, low, high)
        if changes == 1 and squarefree(low) and squarefree(high):
            yield Algebraic(squarefree, low, high)
        elif changes:
            middle = (low + high) / 2
            pending += [(middle, high), *([] if squarefree(middle) else [(middle, middle)]), (low, middle)]


def squarefree_part(polynomial: fmpz_poly) -> fmpz_poly:
    return polynomial // polynomial.gcd(polynomial.derivative())


def real_roots(polynomial: fmpz_poly) -> list[Algebraic]:
    if polynomial.degree() < 1:
        return []
    bound = root_bound(polynomial)
    return list(roots_between(squarefree_part(polynomial), -bound, bound))


def float_of(ball: arb, bits: int) -> sympy.Float:
    mantissa, exponent = ball.mid().man_exp()
    return sympy.Float(sympy.Integer(int(mantissa)) * sympy.Integer(2) ** int(exponent), precision=bits)


class ComplexRootOf(sympy.CRootOf):
    """A real ``CRootOf`` that prints its decimal, and that FLINT evaluates and ``lambdify`` can write.

    It equals the plain one, and keeps its class name, by which SymPy hashes and sorts.
    """

    is_real = is_finite = is_algebraic = is_irrational = True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, sympy.CRootOf) and (self.index, self.poly) == (other.index, other.poly)

    __hash__ = sympy.CRootOf.__hash__

    def expand(self, *_: object, **__: object) -> sympy.Expr:
        """The plain root. ``sympy.minimal_polynomial`` expands first, and knows no subclass."""
        return sympy.CRootOf(self.poly, self.index)

    def _sympystr(self, printer: Printer) -> str:
        return root_text(self, printer)

    def _latex(self, printer: Printer) -> str:
        return rf"\operatorname{{Root}}\left({identifying_decimal(self)},\ {_rising_terms(self, printer)}\right)"

    def _eval_evalf(self, prec: int, **_: object) -> sympy.Float:
        return float_of(root_of(self).enclosure(prec + 8), prec)

    def _pythoncode(self, _: object) -> str:
        return repr(float(root_of(self)))

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


def root_of(root: sympy.CRootOf) -> Algebraic:
    """The number that a real ``CRootOf`` stands for."""
    return _real_roots_of(root.poly)[root.index]


@functools.lru_cache(maxsize=1024)
def _real_roots_of(polynomial: sympy.PurePoly) -> list[Algebraic]:
    return real_roots(fmpz_poly([int(c) for c in polynomial.all_coeffs()[::-1]]))


def nearest_root(roots: list[Algebraic], near: fmpq) -> Algebraic:
    bits = near.height_bits() + 64
    with precision(bits):
        return min(roots, key=lambda root: abs(root.enclosure(bits) - near).mid())


def _rising_terms(root: sympy.CRootOf, printer: Printer) -> str:
    terms = root.poly.as_expr(sympy.Symbol("x")).as_ordered_terms("rev-lex")
    return " + ".join(map(printer._print, terms)).replace("+ -", "- ").replace("-  ", "- ")


def root_text(root: sympy.CRootOf, printer: Printer) -> str:
    """As the grammar reads it back."""
    return f"Root({identifying_decimal(root)}, {_rising_terms(root, printer)})"


def identifying_decimal(root: sympy.CRootOf) -> str:
    """Twelve digits, or as many more as tell the root from the other roots of its polynomial."""
    number, digits = root_of(root), 12
    while True:
        text = number.enclosure(4 * digits + 64).mid().str(digits, radius=False)
        if nearest_root(_real_roots_of(root.poly), fmpq(*Decimal(text).as_integer_ratio())) is number:
            return text
        digits *= 2
