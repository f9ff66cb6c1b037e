"""Closed forms in the discount alone, from the power series b + tMb + t²M²b + ...

Each value is a quotient of polynomials of degree at most n, so 2n terms fix it. The denominator is found modulo one
large prime by the Berlekamp-Massey algorithm (Massey, 1969), and then checked against those terms in exact
integers.
"""

import functools
import math
from typing import Any

import numpy as np
from flint import fmpq, fmpq_poly, fmpz, fmpz_mod_poly_ctx, fmpz_poly

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, objects
from exactmdp.algebra.fields import ZERO, Functions, over_one_denominator
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.ratio import SCALARS, divide
from exactmdp.budget import spend, thresholds
from exactmdp.linear.elimination import Eliminated
from exactmdp.linear.vectors import LazyVector

_MERSENNE_EXPONENTS = (61, 127, 521, 607, 1279, 2203, 3217, 4423, 9689)
_MOST_STORED_BITS = 4e9


@functools.cache
def _ring(exponent: int) -> Any:
    return fmpz_mod_poly_ctx(2**exponent - 1)


def solve_by_series(field: Functions, matrix: Matrix, b: Coded) -> LazyVector | None:
    """The solution of x = b + Ax, if A is a rational matrix times the one variable, b is rational, and it pays."""
    matrix, b = matrix.with_weights(matrix.weights.compact()), b.compact()
    weights, size = matrix.weights.table, matrix.height
    if len(field.generators) > 1 or not all(isinstance(w, fmpq_poly) and w.degree() == 1 and not w[0] for w in weights):
        return None
    largest = np.bincount(matrix.components[1]).max()
    if (
        largest <= thresholds().series_component
        or 4 * largest < size
        or not all(isinstance(x, SCALARS) for x in b.table)
    ):
        return None
    integers, scale = over_one_denominator(objects(w[1] for w in weights))
    bits = size * math.log2(1 + int(scale)) + 2  # no eigenvalue exceeds the scale, which bounds every coefficient
    if bits > _MERSENNE_EXPONENTS[-1] or 2 * size * size * bits > _MOST_STORED_BITS:
        return None
    term, divisor = over_one_denominator(b.table)
    terms, entries = [b.spread(term)], matrix.weights.spread(integers)
    filled_rows = np.flatnonzero(~matrix.is_empty_row)
    starts, columns = matrix.starts[filled_rows], matrix.columns.astype(np.intp)
    for _ in range(2 * size):
        spend()
        terms.append(np.zeros(size, dtype=object))
        terms[-1][filled_rows] = np.add.reduceat(entries * terms[-2][columns], starts)
    return _Series(field, matrix, b, np.array(terms), scale, divisor, next(e for e in _MERSENNE_EXPONENTS if e >= bits))


class _Series(LazyVector):
    """Each state's series in t = discount / scale, times ``divisor``, summed when it is read."""

    def __init__(
        self, field: Functions, matrix: Matrix, b: Coded, terms: Array, scale: fmpz, divisor: fmpz, exponent: int
    ) -> None:
        self.field, self.matrix, self.b, self.terms = field, matrix, b, terms
        self.scale, self.divisor, self.exponent = scale, divisor, exponent
        self.denominator = fmpz_poly(1)  # serves every state read so far

    def _numerator(self, series: list[int]) -> fmpz_poly | None:
        """Over the shared denominator, which grows if it must. None if the prime hides a factor, which is very rare."""
        size, prime, polynomial = self.matrix.height, 2**self.exponent - 1, fmpz_poly(series)
        numerator = polynomial.mul_low(self.denominator, len(series))
        if numerator.degree() >= size:
            recurrence = _ring(self.exponent).minpoly(series).coeffs()
            own = fmpz_poly([(int(c) + prime // 2) % prime - prime // 2 for c in reversed(recurrence)])
            widened = self.denominator * (own // own.gcd(self.denominator))
            numerator = polynomial.mul_low(widened, len(series))
            if widened.degree() > size or numerator.degree() >= size:
                return None
            self.denominator = widened
        return numerator

    @functools.cached_property
    def _eliminated(self) -> LazyVector:
        return Eliminated(self.field, self.matrix, self.b)

    def _in_discount(self, polynomial: fmpz_poly) -> fmpq_poly:
        return fmpq_poly(polynomial)(fmpq_poly([ZERO, fmpq(1, self.scale)]))

    def element(self, position: int) -> Element:
        numerator = self._numerator(self.terms[:, position].tolist())
        if numerator is None:
            return self._eliminated.element(position)
        return divide(self._in_discount(numerator), self._in_discount(self.denominator * self.divisor))

    def dense(self) -> Vector:
        return objects(map(self.element, range(self.matrix.height)))

    def scaled(self) -> tuple[Vector, Element]:
        size = self.matrix.height
        self._numerator((self.terms @ objects(1 + i * i * 7919 % 65521 for i in range(size))).tolist())
        denominator = self.denominator  # a mixture of all the states needs every factor, barring a coincidence
        numerators = [self._numerator(series) for series in self.terms.T.tolist()]
        if self.denominator is not denominator or any(n is None for n in numerators):
            return self._eliminated.scaled()
        whole = fmpz(self.scale) ** denominator.degree()
        return objects(self._in_discount(n * whole) for n in numerators), self._in_discount(
            denominator * whole * self.divisor
        )
