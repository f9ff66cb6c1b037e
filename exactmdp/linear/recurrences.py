"""x(n + 1) = b + A x(n) as a formula in n, by generating functions (Graham, Knuth and Patashnik, section 7.3).

The series x(0) + x(1) z + ... solves a linear system, so it is a rational function X(z). Then x(n) is the sum of the
residues of X(1/t) t^(n - 1), one for each eigenvalue t. A pole at 0 affects only the first few terms.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy
from flint import fmpq, fmpq_poly

from exactmdp.algebra import costly
from exactmdp.algebra.arrays import Array, Coded, Element, Vector, objects, times
from exactmdp.algebra.fields import ONE, ZERO, ExactField, Functions
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.ratio import SCALARS, divide, parts
from exactmdp.budget import spend
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import LazyVector

_Z = sympy.Dummy("x")


class Pole(NamedTuple):
    """Each root t of an irreducible polynomial adds ``coefficients[j](t) binomial(n, j) t^n`` to the nth term."""

    factor: Element
    coefficients: list[Element]


class Expansion(NamedTuple):
    poles: list[Pole]
    start: int  # the first term that they give


class Series:
    """The field of generating functions: another field's generators, and then z."""

    def __init__(self, base: ExactField) -> None:
        self.base, self.field = base, Functions((*base.generators, _Z))
        self.z = self.field.element(_Z)
        self._factors: dict[str, list[tuple[Element, int]]] = {}

    def lifted(self, vector: Vector) -> Vector:
        return objects(x if isinstance(x, SCALARS) else self.field.element(self.base.expression(x)) for x in vector)

    def of(self, matrix: Matrix, b: Coded, start: Vector) -> LazyVector:
        """The generating functions. One more unknown, which stays 1, carries b."""
        paying, size, weights = np.flatnonzero(b.where(bool)), matrix.height, matrix.weights.compact()
        paid, ends = b[paying].compact(), np.append(matrix.starts[paying + 1], [len(matrix.columns)])
        table = times(self.lifted(objects([*weights.table, *paid.table, ONE])), self.z)
        codes = np.insert(weights.indices, ends, np.append(len(weights.table) + paid.indices, [len(table) - 1]))
        starts = np.append(matrix.starts + np.searchsorted(paying, np.arange(size + 1)), len(codes))
        system = Matrix(starts, np.insert(matrix.columns, ends, size), Coded(table, codes), size + 1)
        return solve_linear(self.field, system, Coded(self.lifted(objects([*start, ONE]))))

    def coefficients(self, polynomial: Element) -> list[Element]:
        """Of each power of z."""
        if isinstance(polynomial, SCALARS) or not self.base.generators:
            return fmpq_poly(polynomial * ONE).coeffs() if not isinstance(polynomial, SCALARS) else [polynomial]
        found = []
        while polynomial:
            polynomial, rest = divmod(polynomial, self.z)
            found.append(rest)
        return found

    def _at(self, polynomial: Element, point: Element) -> Element:
        return functools.reduce(lambda total, c: point * total + c, reversed(self.coefficients(polynomial)), ZERO)

    def _taylor(self, polynomial: Element, count: int) -> list[Element]:
        found = [polynomial]
        for k in range(1, count):
            found.append(found[-1].derivative(*[len(self.base.generators)] * bool(self.base.generators)) / k)
        return found

    def _reduced(self, top: Element, bottom: Element, factor: Element) -> Element:
        """Something simpler that equals the quotient at each root of the factor."""
        if not self.base.generators:
            return top * (bottom % factor).xgcd(factor)[1] % factor
        if len(line := self.coefficients(factor)) == 2:
            root = divide(-line[0], line[1])
            return divide(self._at(top, root), self._at(bottom, root))
        return divide(top, bottom)

    def expand(self, series: Element) -> Expansion:
        if not series:
            return Expansion([], 0)
        tops, bottoms = map(self.coefficients, parts(series))
        start = max(len(tops) - len(bottoms) + 1, 0)
        top, bottom = (
            sum((c * self.z**k for k, c in enumerate(reversed(part))), self.z * 0) for part in (tops, bottoms)
        )
        top *= self.z ** max(len(bottoms) - len(tops) - 1, 0)
        if str(bottom) not in self._factors:
            self._factors[str(bottom)] = [(f, k) for f, k in costly.factors(bottom) if len(self.coefficients(f)) > 1]
        factors = self._factors[str(bottom)]
        return Expansion([self._pole(top, bottom * self.z**start, f, int(k)) for f, k in factors], start)

    def _pole(self, top: Element, bottom: Element, factor: Element, order: int) -> Pole:
        """The Laurent series at a root is the quotient of two Taylor series, of which the lower starts late."""
        above, below = self._taylor(top, order), self._taylor(bottom, 2 * order)[order:]
        laurent: list[Element] = []  # term k is over below[0] ** (k + 1)
        for k in range(order):
            spend()
            earlier = (laurent[i] * below[k - i] * below[0] ** (k - i - 1) for i in range(k))
            term = above[k] * below[0] ** k - sum(earlier, self.z * 0)
            laurent.append(term if self.base.generators else term % factor)
        return Pole(
            factor,
            [self._reduced(laurent[-1 - j], below[0] ** (order - j) * self.z**j, factor) for j in range(order)],
        )

    def formula(self, poles: list[Pole], n: sympy.Expr) -> sympy.Expr:
        return sympy.Add(*(self._terms(pole, n) for pole in poles))

    def _terms(self, pole: Pole, n: sympy.Expr) -> sympy.Expr:
        show, line = self.field.expression, self.coefficients(pole.factor)
        binomials = (sympy.expand(sympy.ff(n, j) / math.factorial(j)) for j in range(len(pole.coefficients)))
        weight = sympy.Add(*(show(c) * b for c, b in zip(pole.coefficients, binomials, strict=True)))
        if len(line) == 2:
            return weight * show(divide(-line[0], line[1])) ** n
        if len(line) > 3:
            polynomial = sympy.PurePoly(list(map(show, reversed(line))), _Z)
            return sympy.RootSum.new(polynomial, sympy.Lambda(_Z, weight * _Z**n))
        middle, spread = show(divide(-line[1], 2 * line[2])), sympy.sqrt(show(_discriminant(line)))
        tidy = (lambda x: x) if self.base.generators else sympy.expand
        return sympy.Add(*(tidy(weight.xreplace({_Z: t})) * t**n for t in (middle + spread, middle - spread)))

    def divisors(self, poles: list[Pole]) -> list[sympy.Expr]:
        """Where one of these is 0, as when two eigenvalues meet, the formula has no value."""
        if not self.base.generators:
            return []
        found = []
        for factor, coefficients in poles:
            bottoms = (parts(c)[1] * self.z**0 for c in coefficients)
            index = len(self.base.generators)
            found += [self.coefficients(factor)[-1], *(factor.resultant(bottom, index) for bottom in bottoms)]
        return [self.field.expression(f) for polynomial in found for f, _ in costly.factors(polynomial)]


def _discriminant(line: list[Element]) -> Element:
    """Of a quadratic, over 4a²."""
    return divide(line[1] * line[1] - 4 * line[0] * line[2], 4 * line[2] * line[2])


class Formulas(LazyVector):
    """A formula in n for each position, from the generating function of its terms from ``first`` on."""

    def __init__(
        self, series: Series, function: Callable[[int], Element], count: int, n: sympy.Symbol, first: int = 0
    ) -> None:
        self.series, self.field, self.function, self.count = series, series.field, function, count
        self.n, self.first = n, first
        self._expansions: dict[int, Expansion] = {}

    def element(self, position: int) -> Element:
        return self.function(position)

    def _expansion(self, position: int) -> Expansion:
        if position not in self._expansions:
            self._expansions[position] = self.series.expand(self.element(position))
        return self._expansions[position]

    def expression(self, position: int) -> sympy.Expr:
        return self.series.formula(self._expansion(position).poles, self.n - self.first)

    def start(self, position: int) -> int:
        """The least n from which the formula holds."""
        return self.first + self._expansion(position).start

    def divisors(self, position: int) -> list[sympy.Expr]:
        return self.series.divisors(self._expansion(position).poles)

    def _combined(self, matrix: Matrix, b: Coded, row: int) -> Element:
        entries = slice(matrix.starts[row], matrix.starts[row + 1])
        weights = self.series.lifted(objects([b.item(row), *matrix.weights[entries].dense()]))
        functions = [divide(ONE, 1 - self.series.z), *map(self.element, matrix.columns[entries].tolist())]
        return sum((w * f for w, f in zip(weights, functions, strict=True)), fmpq(0))

    def mapped(self, matrix: Matrix, b: Coded, delay: int = 0) -> Formulas:
        """b + A x(n - delay)."""
        function = functools.partial(self._combined, matrix, b)
        return Formulas(self.series, function, matrix.height, self.n, self.first + delay)


def formulas(field: ExactField, matrix: Matrix, b: Coded, start: Array, n: sympy.Symbol, first: int = 0) -> Formulas:
    """x(n), where x(first) is ``start``."""
    series = Series(field)
    return Formulas(series, series.of(matrix, b, start).element, matrix.height, n, first)
