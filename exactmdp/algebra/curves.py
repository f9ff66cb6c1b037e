"""Polynomials in one variable whose coefficients are formulas in irrational constants, such as ``exp(-1/500)``.

They offer what ``Algebraic`` asks of an ``fmpz_poly``. Signs come from intervals, and common roots from gcds.
Whatever neither settles raises ``UndecidedError``.
"""

import collections
import functools
import itertools
import math

import flint
import sympy
from flint import arb, arb_poly, fmpq, fmpq_mpoly, fmpq_poly, fmpz_poly
from sympy.printing.printer import Printer

from exactmdp.algebra import constants, costly
from exactmdp.algebra.arrays import Element
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import Functions, field_of
from exactmdp.algebra.precision import precision
from exactmdp.algebra.ratio import divide, terms_of
from exactmdp.algebra.roots import Algebraic, float_of, root_bound, sign_changes
from exactmdp.budget import spend
from exactmdp.errors import UndecidedError

_X = sympy.Dummy("x")
_BITS = 256  # each polynomial keeps an enclosure for every precision used, so precisions are multiples of this


@functools.lru_cache(maxsize=1024)
def _ball(generator: sympy.Expr, bits: int) -> arb:
    with precision(bits):
        return arb(1) if generator.is_Symbol else constants.enclose(generator)


def _midpoint(ball: arb) -> fmpq:
    mantissa, exponent = ball.mid().man_exp()
    return mantissa * fmpq(2) ** int(exponent)


class Curve:
    """A polynomial of a field that has one symbol and some constants."""

    def __init__(self, field: Functions, polynomial: Element) -> None:
        self.field, self.index = field, next(i for i, g in enumerate(field.generators) if g.is_Symbol)
        self.x = field.element(field.generators[self.index])
        is_plain = isinstance(polynomial, (fmpz_poly, fmpq_poly))
        terms = (c * self.x**k for (k,), c in terms_of(polynomial)) if is_plain else [polynomial]
        self.polynomial: fmpq_mpoly = sum(terms, self.x * 0)
        self._balls: dict[int, arb_poly] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Curve, (self.field, self.polynomial)

    def __str__(self) -> str:
        return str(self.polynomial)

    def _like(self, polynomial: Element) -> Curve:
        return Curve(self.field, polynomial)

    def _enclosed(self) -> arb_poly:
        """At FLINT's working precision."""
        if (bits := flint.ctx.prec) > 4 * constants.PRECISIONS[-1]:
            raise UndecidedError("cannot tell two breakpoints apart; simplify the irrational constants in the model")
        if bits not in self._balls:
            spend()
            balls = [_ball(g, bits) for g in self.field.generators]
            sums: dict[int, arb] = collections.defaultdict(arb)
            raised = functools.cache(lambda i, power: balls[i] ** power)
            for powers, c in terms_of(self.polynomial):
                sums[powers[self.index]] += math.prod(map(raised, itertools.count(), powers), start=arb(c))
            self._balls[bits] = arb_poly([sums[k] for k in range(max(sums, default=-1) + 1)])
        return self._balls[bits]

    def _coefficient(self, power: int) -> fmpq_mpoly:
        return (self.polynomial // self.x**power).subs({self.index: 0})

    def _near(self, constant: fmpq_mpoly) -> fmpq:
        """A rational of the same sign, and nearly the same size."""
        for bits in (_BITS, *constants.PRECISIONS[1:]) if constant else ():
            with precision(bits):
                ball = self._like(constant)._enclosed()[0]
            if ball.rel_accuracy_bits() > 60:
                return _midpoint(ball)
            if bits == constants.PRECISIONS[1] and not constants.sign(self.field.expression(constant)):
                break
        return fmpq(0)

    def __getitem__(self, power: int) -> fmpq:
        with precision(_BITS):
            ball = self._enclosed()[power]
        return _midpoint(ball) if ball.rel_accuracy_bits() > 60 else self._near(self._coefficient(power))

    def __call__(self, point: fmpq | arb) -> fmpq | arb:
        if isinstance(point, arb):
            return self._enclosed()(point)
        for bits in (_BITS, _BITS * (2 + fmpq(point).height_bits() // 64)):
            with precision(bits):
                if (ball := self._enclosed()(arb(point))).rel_accuracy_bits() > 60:
                    return _midpoint(ball)
        return self._near(self.polynomial.subs({self.index: point}))

    @functools.cached_property
    def _degree(self) -> int:
        return next((k for k in range(self.polynomial.degrees()[self.index], -1, -1) if self[k]), -1)

    def degree(self) -> int:
        return self._degree

    def leading_coefficient(self) -> fmpq:
        return self[self.degree()] if self.degree() >= 0 else fmpq(0)

    def derivative(self) -> Curve:
        return self._like(self.polynomial.derivative(self.index))

    def __mul__(self, factor: int) -> Curve:
        return self._like(self.polynomial * factor)

    def _pseudo_division(self, other: Curve) -> tuple[Curve, Curve]:
        """The quotient and the remainder of a constant multiple of this."""
        quotient, rest, lead = self.x * 0, self, other._coefficient(other.degree())
        while (gap := rest.degree() - other.degree()) >= 0:
            term = rest._coefficient(rest.degree()) * self.x**gap
            reduced = costly.product(lead, rest.polynomial) - costly.product(term, other.polynomial)
            quotient, rest = quotient * lead + term, self._like(reduced % self.x ** rest.degree())
        return self._like(quotient), rest

    def __floordiv__(self, other: Curve) -> Curve:
        quotient, rest = divmod(self.polynomial, other.polynomial)
        return self._pseudo_division(other)[0] if rest else self._like(quotient)

    def _is_surely_coprime_to(self, other: Curve) -> bool:
        with precision(_BITS * (1 + min(self.degree(), other.degree(), 100))):
            a, b = (arb_poly(curve._enclosed().coeffs()[: curve.degree() + 1]) for curve in (self, other))
            while b.degree() > 0 and not b[b.degree()].contains(0):
                a, b = b, a % b
            return b.degree() == 0 and not b[0].contains(0)

    def gcd(self, other: Curve | fmpz_poly) -> Curve:
        """Constants such as ``exp(1/10)`` and ``exp(1/5)`` are related, so Euclid's algorithm may find more."""
        theirs = other if isinstance(other, Curve) else self._like(other)
        shared = self._like(costly.gcd(self.polynomial, theirs.polynomial))
        a, b = self // shared, theirs // shared
        if min(a.degree(), b.degree()) == 0 or a._is_surely_coprime_to(b):
            return shared
        while b.degree() > 0:
            a, b = b, a._pseudo_division(b)[1]
        return shared if b.degree() == 0 else self._like(shared.polynomial * a.polynomial)

    def _in_x(self, factors: list[tuple[fmpq_mpoly, int]]) -> list[tuple[Curve, int]]:
        return [(self._like(factor), int(power)) for factor, power in factors if factor.degrees()[self.index] > 0]

    def factor(self) -> tuple[None, list[tuple[Curve, int]]]:
        return None, self._in_x(costly.factors(self.polynomial))

    def factor_squarefree(self) -> tuple[None, list[tuple[Curve, int]]]:
        return None, self._in_x(self.polynomial.factor_squarefree()[1])

    def plain(self) -> fmpz_poly | Curve:
        """As integers, if it has no constant in it."""
        terms = terms_of(self.polynomial)
        if any(sum(powers) != powers[self.index] for powers, _ in terms):
            return self
        return sum((c * fmpq_poly([0, 1]) ** sum(powers) for powers, c in terms), fmpq_poly()).numer()

    def root_expression(self, low: fmpq, high: fmpq) -> sympy.Expr:
        if self.degree() == 1:
            return self.field.expression(divide(-self._coefficient(0), self._coefficient(1)))
        formula = self.field.expression(self.polynomial).xreplace({self.field.generators[self.index]: _X})
        return BracketedRoot(formula, to_sympy(low), to_sympy(high))


@root_bound.register
def _(polynomial: Curve) -> fmpq:
    return 2 * root_bound(fmpq_poly([polynomial[k] for k in range(polynomial.degree() + 1)]).numer())


@sign_changes.register
def _(polynomial: Curve, low: fmpq, high: fmpq) -> int:
    """A coefficient of unknown sign counts for two changes, so the interval is split."""
    degree = polynomial.degree()
    depth = max((high - low).q.bit_length() - (high - low).p.bit_length(), 0)
    with precision(_BITS * (1 + (degree + 2 * depth) // 32)):
        on_unit = arb_poly(polynomial._enclosed().coeffs()[: degree + 1])(arb_poly([arb(low), arb(high - low)]))
        balls = arb_poly([on_unit[k] for k in range(degree, -1, -1)])(arb_poly([1, 1])).coeffs()
    for end, side in ((high, 1), (low, -1)):  # a root at an end makes the first or last coefficients exactly 0
        derivative, balls = polynomial, balls[::side] + [arb(0)] * (degree + 1 - len(balls)) * (side > 0)
        while balls and balls[0].contains(0) and not derivative(end):
            derivative, balls = derivative.derivative(), balls[1:]
    signs = [ball > 0 for ball in balls if not ball.contains(0)]
    return sum(a != b for a, b in itertools.pairwise(signs)) + 2 * (len(balls) - len(signs))


class BracketedRoot(sympy.Expr):
    """The one root of a polynomial with irrational coefficients between two rationals, ``low`` and ``high``."""

    is_number = is_real = is_finite = is_commutative = True

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set()

    @property
    def low(self) -> sympy.Rational:
        return self.args[1]

    @property
    def high(self) -> sympy.Rational:
        return self.args[2]

    def enclosure(self, bits: int) -> arb:
        return _number(self).enclosure(bits)

    def _eval_evalf(self, prec: int) -> sympy.Float:
        return float_of(self.enclosure(prec + 8), prec)

    def _named(self, printer: Printer) -> tuple[str, str]:
        [variable] = self.args[0].free_symbols
        decimal = self.enclosure(64).mid().str(12, radius=False)
        return decimal, printer._print(self.args[0].xreplace({variable: sympy.Symbol("x")}))

    def _sympystr(self, printer: Printer) -> str:
        return "Root({}, {})".format(*self._named(printer))

    def _latex(self, printer: Printer) -> str:
        return r"\operatorname{{Root}}\left({},\ {}\right)".format(*self._named(printer))

    def _pythoncode(self, _: object) -> str:
        return repr(float(self.enclosure(64)))

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


@functools.lru_cache(maxsize=1024)
def _number(root: BracketedRoot) -> Algebraic:
    field = field_of([root.args[0]])
    assert isinstance(field, Functions)
    return Algebraic(Curve(field, field.element(root.args[0])), *map(field.element, root.args[1:]))
