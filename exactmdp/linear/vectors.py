"""Vectors that are kept in whichever form was cheapest to produce, and converted where they are read."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from flint import fmpq, fmpz

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, objects
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.expressions import coprime_rational
from exactmdp.algebra.fields import Field
from exactmdp.algebra.ratio import divide


class LazyVector:
    """A vector of field elements. Subclasses hold it in other forms, and work out only what is read."""

    infinite: Array | None = None  # by position, a sign where the value is infinite

    def __init__(self, field: Any, vector: Vector) -> None:
        self.field, self._vector = field, vector

    def __getitem__(self, positions: Array) -> Vector:
        return objects(map(self.element, positions.tolist()))

    def infinity(self, position: int) -> int:
        return 0 if self.infinite is None else int(self.infinite[position])

    def dense(self) -> Vector:
        return self._vector

    def element(self, position: int) -> Element:
        return self._vector[position]

    def expression(self, position: int) -> sympy.Expr:
        return self.field.expression(self.element(position))

    def scaled(self) -> tuple[Vector, Element]:
        """Numerators, and the denominator that they share, which spares arithmetic on them every gcd."""
        return self.dense(), 1

    def floats(self) -> Array:
        """For rationals: floats with a relative error of a few roundings."""
        return as_floats(self.dense())


class Deferred(LazyVector):
    """A vector that ``make`` computes when it is first read, unless the element is among the ``known``."""

    def __init__(self, field: Field, make: Callable[[], LazyVector], known: dict[int, Element] | None = None) -> None:
        self.field, self._make, self._known = field, make, known or {}
        self._made: LazyVector | None = None

    @property
    def made(self) -> LazyVector:
        if self._made is None:
            self._made = self._make()
        return self._made

    def dense(self) -> Vector:
        return self.made.dense()

    def element(self, position: int) -> Element:
        return self._known[position] if position in self._known else self.made.element(position)

    def expression(self, position: int) -> sympy.Expr:
        return super().expression(position) if position in self._known else self.made.expression(position)

    def scaled(self) -> tuple[Vector, Element]:
        return self.made.scaled()


class Gathered(LazyVector):
    """The elements of another vector at some positions."""

    def __init__(self, vector: LazyVector, positions: Array) -> None:
        self.field, self.vector, self.positions = vector.field, vector, positions
        self._expressions: dict[int, sympy.Expr] = {}

    def dense(self) -> Vector:
        return self.vector.dense()[self.positions]

    def element(self, position: int) -> Element:
        return self.vector.element(self.positions.item(position))

    def expression(self, position: int) -> sympy.Expr:
        if (source := self.positions.item(position)) not in self._expressions:
            self._expressions[source] = self.vector.expression(source)
        return self._expressions[source]

    def scaled(self) -> tuple[Vector, Element]:
        numerators, denominator = self.vector.scaled()
        return numerators[self.positions], denominator


class Divided(LazyVector):
    """Numerators over one denominator. Lowest terms cost a gcd each, so they wait."""

    def __init__(self, numerators: LazyVector, denominator: Element) -> None:
        self.field, self.numerators, self.denominator = numerators.field, numerators, denominator

    @staticmethod
    def of(numerators: LazyVector, denominator: Element) -> LazyVector:
        return numerators if denominator == 1 else Divided(numerators, denominator)

    def dense(self) -> Vector:
        return objects(divide(numerator, self.denominator) for numerator in self.numerators.dense())

    def element(self, position: int) -> Element:
        return divide(self.numerators.element(position), self.denominator)

    def scaled(self) -> tuple[Vector, Element]:
        numerators, denominator = self.numerators.scaled()
        return numerators, denominator * self.denominator


class Repeating(LazyVector):
    """Rationals, many of which are the same."""

    def __init__(self, field: Any, coded: Coded) -> None:
        self.field, self.coded = field, coded

    def dense(self) -> Vector:
        return self.coded.dense()

    def element(self, position: int) -> Element:
        return self.coded.item(position)

    def floats(self) -> Array:
        return self.coded.spread(as_floats(self.coded.table))


class CommonDenominator(LazyVector):
    """Integers over one large denominator, nearly all of which the values flagged ``core`` need."""

    _BATCH = 128
    _SMALL_PRIMES = fmpz.primorial_ui(1000)

    def __init__(self, field: Any, numerators: Array, denominator: fmpz, core: Array) -> None:
        self.field, self.numerators, self.denominator = field, numerators, denominator
        self._core, self._ranks = numerators[core], np.where(core, np.cumsum(core, dtype=np.int32) - 1, -1)
        self._batches: dict[int, list[sympy.Expr]] = {}

    def dense(self) -> Vector:
        return objects(fmpq(numerator, self.denominator) for numerator in self.numerators)

    def element(self, position: int) -> Element:
        return fmpq(self.numerators[position], self.denominator)

    def scaled(self) -> tuple[Vector, Element]:
        return self.numerators, self.denominator

    def floats(self) -> Array:
        shift = max(self.denominator.bit_length() - 80, 0)
        bottom = self.denominator >> shift
        tops = (n >> shift for n in self.numerators)
        pairs = zip(tops, self.numerators, strict=True)
        return as_floats(
            objects(_near(t, bottom) if t.bit_length() > 60 else _near(n, self.denominator) for t, n in pairs)
        )

    @cached_property
    def _split_denominator(self) -> tuple[fmpz, fmpz]:
        """Its part made of small primes, and the rest."""
        rough = self.denominator
        shared = rough.gcd(self._SMALL_PRIMES)
        while shared != 1:
            rough //= shared
            shared = rough.gcd(shared * shared)
        return self.denominator // rough, rough

    def expression(self, position: int) -> sympy.Expr:
        if self._ranks.item(position) < 0:
            return super().expression(position)
        batch, offset = divmod(self._ranks.item(position), self._BATCH)
        if batch not in self._batches:
            self._batches[batch] = self._reduce(self._core[batch * self._BATCH : (batch + 1) * self._BATCH].tolist())
        return self._batches[batch][offset]

    def _reduce(self, numerators: list[fmpz]) -> list[sympy.Expr]:
        """Lowest terms. A large prime seldom cancels, and one gcd of a product shows that for the whole batch."""
        smooth, rough = self._split_denominator
        product = fmpz(1)
        for numerator in numerators:
            product = product * numerator % rough
        suspects = product.gcd(rough) * smooth
        found, denominators = [], {}
        for numerator in numerators:
            shared = numerator.gcd(suspects)
            if (key := int(shared)) not in denominators:
                denominators[key] = int(self.denominator // shared)
            found.append(coprime_rational(int(numerator if key == 1 else numerator // shared), denominators[key]))
        return found


def _near(top: fmpz, bottom: fmpz) -> float:
    try:
        return int(top) / int(bottom)
    except OverflowError:
        return math.inf * np.sign(top)
