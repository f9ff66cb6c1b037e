"""Signs of field elements: what optimising needs beyond arithmetic.

An order on rational functions notes each sign that it gives out. An answer computed with it holds wherever
those signs do, which is how one solver serves both a single point and a whole region.
"""

import math
import random
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy
from flint import arb, fmpq, fmpq_poly, fmpz_poly

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import (
    Array,
    Coded,
    Element,
    Vector,
    best_in_rows,
    first_in_rows,
    mask_of,
    row_numbers,
    rows_with,
)
from exactmdp.algebra.balls import Balls
from exactmdp.algebra.curves import Curve
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ZERO, Field, Functions
from exactmdp.algebra.precision import precision
from exactmdp.algebra.ratio import SCALARS, Ratio, parts, terms_of
from exactmdp.algebra.roots import Algebraic, root_of, sign
from exactmdp.errors import UndecidedError

VARIES = 2  # in an array of signs: it depends on the parameters


class OnBorderError(Exception):
    """A function is 0 at the point, and its sign beside the point cannot be found."""


class Fact(NamedTuple):
    """A sign that an answer rests on. If it is not ``strict``, the answer still holds where the element is 0."""

    element: Element
    sign: int
    strict: bool
    over: Element = 1  # the sign is that of element / over. A denominator never vanishes, so it needs no fact.


class Order(Protocol):
    """Gives signs, and records in ``facts`` those that depend on the parameters."""

    facts: list[Fact]

    def signs(self, vector: Vector, *, strict: bool = False, over: Element = 1) -> Array:
        """The signs of ``vector / over``. With ``strict``, the answer changes as soon as one becomes 0."""

    def maxima(self, vector: Vector, starts: Array) -> tuple[Vector, Array, Array]:
        """Each row's greatest element, the first position that has it, and which positions have it, or may."""

    def approximate(self, vector: Vector) -> Array:
        """Floats in about the same order, good only for guessing."""


class ExactOrder:
    """An order that decides one element's sign at a time."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []

    def sign(self, element: Element) -> int:
        return sign(element)

    def signs(self, vector: Vector, *, strict: bool = False, over: Element = 1) -> Array:
        scale = self.sign(over)
        found = [scale * self.sign(element) if element else 0 for element in vector]
        pairs = zip(vector, found, strict=True)
        self.facts += [Fact(x, s, strict, over) for x, s in pairs if s and not isinstance(x, SCALARS)]
        return np.array(found, dtype=np.int8)

    def maxima(self, vector: Vector, starts: Array) -> tuple[Vector, Array, Array]:
        """A knockout, of which only the comparisons with the winner are recorded. A row with no winner has no flag."""
        known, best, counts, rows = len(self.facts), starts[:-1].copy(), np.diff(starts), row_numbers(starts)
        for slot in range(1, counts.max()):
            playing = np.flatnonzero(counts > slot)
            winners = playing[self.signs(vector[starts[playing] + slot] - vector[best[playing]]) == 1]
            best[winners] = starts[winners] + slot
        del self.facts[known:]
        signs, others = np.zeros(len(vector), dtype=np.int8), ~mask_of(best, len(vector))
        signs[others] = self.signs(vector[others] - vector[best[rows[others]]])
        return vector[best], best, (signs == 0) & ~rows_with(signs > 0, starts)[rows]

    def approximate(self, vector: Vector) -> Array:
        return constants.as_floats(vector)


class RationalOrder(ExactOrder):
    def maxima(self, vector: Vector, starts: Array) -> tuple[Vector, Array, Array]:
        greatest = np.maximum.reduceat(vector, starts[:-1])
        flags = vector == greatest.repeat(np.diff(starts))
        return greatest, first_in_rows(flags, starts), flags


class FloatOrder:
    """Signs of balls; 0 means too close to call."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []

    def signs(self, vector: Balls, *, strict: bool = False, over: Element = 1) -> Array:
        clear = np.abs(vector.mid) > vector.radius
        if strict and not (clear | (vector.radius == 0)).all():
            raise UndecidedError("floats cannot tell whether a cycle's reward is zero")
        return np.where(clear, np.sign(vector.mid), 0).astype(np.int8)

    def maxima(self, vector: Balls, starts: Array) -> tuple[Balls, Array, Array]:
        """The true maximum is at least the best ball's bottom, and at most the highest top."""
        best, tops = best_in_rows(vector.mid, starts), vector.upper
        leader = vector[best]
        radius = np.maximum(np.maximum.reduceat(tops, starts[:-1]) - leader.mid, leader.radius)
        flags = ~(tops < -(-leader).upper.repeat(np.diff(starts)))
        return Balls(leader.mid, np.nextafter(radius, np.inf)), best, flags

    def approximate(self, vector: Balls | Array) -> Array:
        return vector.mid if isinstance(vector, Balls) else vector


class PointOrder(ExactOrder):
    """Signs at a point, with irrational constants decided by intervals.

    Given a ``direction``, a function that is 0 at the point takes its sign from just beside it on that side.
    """

    def __init__(self, field: Functions, point: Mapping[str, Any], direction: Mapping[str, fmpq] | None = None) -> None:
        super().__init__()
        self.field, self.point, self.direction = field, point, direction
        self.stepped_aside = False
        self._at = {s: to_sympy(point[s.name]) for g in field.generators for s in g.free_symbols}
        self._values = [g.xreplace(self._at) for g in field.generators]
        rational = all(v.is_Rational for v in self._values)
        self._rationals = [fmpq(v.p, v.q) for v in self._values] if rational else None

    def sign(self, element: Element) -> int:
        if isinstance(element, SCALARS) or not element:
            return sign(element)
        if isinstance(element, Ratio):
            return self.sign(element.numerator) * self.sign(element.denominator)
        found = self.sign_at_point(element)
        return found if found or self.direction is None else self._sign_beside(element)

    def sign_at_point(self, polynomial: Any) -> int:
        if isinstance(polynomial, SCALARS):
            return sign(polynomial)
        if self._rationals is not None:
            return sign(polynomial(*self._rationals))
        if len(self._values) == 1 and isinstance(self._values[0], sympy.CRootOf):
            return root_of(self._values[0]).sign_of(polynomial.numer())
        ball = self._enclose(polynomial)
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        minimal = constants.minimal_polynomial(self._values[0]) if len(self._values) == 1 else None
        if minimal is not None:
            polynomial = polynomial % fmpq_poly(minimal)
        return constants.sign(self.field.expression(polynomial).xreplace(self._at))

    def _sign_beside(self, polynomial: Any) -> int:
        assert self.direction is not None
        if self.field.is_zero(polynomial):
            return 0
        self.stepped_aside = True
        if self.field.has_atoms or (self._rationals is None and len(self._values) > 1):
            raise OnBorderError
        if len(self._values) == 1:
            [step] = self.direction.values()
            return self.sign(polynomial.derivative()) * sign(step)
        path = self.path()
        terms = (c * math.prod(p**k for p, k in zip(path, powers, strict=True)) for powers, c in terms_of(polynomial))
        return sign(next(c for c in sum(terms, fmpq_poly(0)).coeffs() if c))

    def path(self) -> list[fmpq_poly]:
        """The curve that leaves a rational point. Its bend keeps it out of any surface that holds the straight line."""
        assert self.direction is not None
        rng = random.Random(0)
        return [
            fmpq_poly([x, self.direction[g.name], fmpq(rng.randrange(1, 10**6), 2**20)])
            for g, x in zip(self.field.generators, self._rationals or (), strict=True)
        ]

    @cached_property
    def _balls(self) -> list[arb]:
        return [constants.enclose(value) for value in self._values]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_balls"}

    def _enclose(self, polynomial: Any) -> arb:
        with precision(256):
            total = arb(0)
            for powers, coefficient in terms_of(polynomial):
                total += math.prod(
                    (b**k for b, k in zip(self._balls, powers, strict=True) if k), start=arb(coefficient)
                )
            return total

    def _approximate(self, element: Element) -> float:
        if isinstance(element, SCALARS):
            return float(arb(element))
        top, bottom = parts(element)
        return float(self._enclose(top) / (self._enclose(bottom) if isinstance(element, Ratio) else 1))

    def approximate(self, vector: Vector) -> Array:
        return np.fromiter(map(self._approximate, vector), float, len(vector))


def in_one_variable(field: Functions, polynomial: Element) -> fmpz_poly:
    """A positive multiple of a polynomial in one symbol, in the form that ``Algebraic`` takes."""
    return Curve(field, polynomial) if field.has_atoms else polynomial.numer()


class LineOrder(ExactOrder):
    """Signs of functions of one variable, just right of a point, or just left. ``None`` is minus infinity."""

    def __init__(self, field: Functions, point: Algebraic | None, side: int = 1) -> None:
        super().__init__()
        self.field, self.point, self.side = field, point, side
        is_short = point is not None and point.is_rational and point.low.height_bits() < 64
        self._rational = point.low if point is not None and is_short else None
        self._ball = None if point is None or is_short else point.enclosure(64)

    def signs(self, vector: Vector, *, strict: bool = False, over: Element = 1) -> Array:
        with precision(128):
            return super().signs(vector, strict=strict, over=over)

    def sign(self, element: Element) -> int:
        if isinstance(element, SCALARS) or not element:
            return sign(element)
        if isinstance(element, Ratio):
            return self.sign(element.numerator) * self.sign(element.denominator)
        polynomial = in_one_variable(self.field, element)
        if self._rational is not None and (value := polynomial(self._rational)):
            return 1 if value > ZERO else -1
        if self._ball is not None and not (value := polynomial(self._ball)).contains(0):
            return 1 if value > 0 else -1
        if self.point is None or polynomial.degree() < 0:
            return int(sign(polynomial.leading_coefficient()) * (-1) ** polynomial.degree())
        while not (found := self.point.sign_of(polynomial)):
            polynomial = polynomial.derivative() * self.side
        return found

    def approximate(self, vector: Vector) -> Array:
        near = fmpq(-(10**6)) if self.point is None else self.point.high + fmpq(self.side, 10**6)
        if self.field.has_atoms:
            return PointOrder(self.field, {g.name: near for g in self.field.generators if g.is_Symbol}).approximate(
                vector
            )
        return np.array([float(arb(x) if isinstance(x, SCALARS) else _quotient_at(x, near)) for x in vector])


def _quotient_at(element: Element, point: fmpq) -> arb:
    top, bottom = parts(element)
    return arb(top(point)) / (bottom(point) if isinstance(element, Ratio) else 1)


def order_of(field: Field) -> Order:
    """The order of a field that has no free symbols."""
    if isinstance(field, Functions):
        return PointOrder(field, {})
    return RationalOrder() if field.exact else FloatOrder()


def coded_signs(order: Order, values: Coded) -> Array:
    """Strict signs, decided once for each distinct value."""
    values = values.compact()
    return values.spread(order.signs(values.table, strict=True))
