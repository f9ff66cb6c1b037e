"""The arithmetic that every algorithm is written over: rationals, rational functions, and floats with error bounds."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx, fmpq_poly, fmpz, fmpz_mpoly_ctx

from exactmdp.algebra.arrays import (
    Array,
    Coded,
    Element,
    Vector,
    distinct_rows,
    entries_of,
    filled,
    float_row_sums,
    objects,
    reduce_rows,
    row_numbers,
    rows_with,
)
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW, Balls
from exactmdp.algebra.constants import as_floats, is_zero, minimal_polynomial
from exactmdp.algebra.expressions import quotient_expression, to_sympy
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.numbers import stored
from exactmdp.algebra.ratio import Ratio, constant_of, divide, parts
from exactmdp.errors import ExactMDPError

ZERO, ONE = fmpq(0), fmpq(1)
UNSCALED_ROUNDINGS = 16  # floats whose rows sum this nearly to 1 are not copied to be scaled; their slack covers it
_CLEARED_DEGREE = 4  # beyond this, clearing a denominator makes the numbers far longer


def over_one_denominator(numbers: Array) -> tuple[Array, fmpz]:
    """Rationals as ``fmpz`` numerators over their least common denominator."""
    common = functools.reduce(fmpz.lcm, (x.denominator for x in numbers), fmpz(1))
    return objects(x.numerator * (common // x.denominator) for x in numbers), common


def as_integers(table: Array, most_bits: int) -> tuple[Array, int] | None:
    """Rationals as int64 numerators over one denominator, if all of these fit in ``most_bits``."""
    denominator = 1
    for value in table:
        if not isinstance(value, fmpq):
            return None
        denominator = math.lcm(denominator, int(value.q))
        if denominator.bit_length() > most_bits:
            return None
    numerators = [int((value * denominator).p) for value in table]
    if max(map(int.bit_length, numerators), default=0) > most_bits:
        return None
    return np.array(numerators, dtype=np.int64), denominator


class Field(Protocol):
    """Vectors also have ``+``, ``-``, ``*`` and NumPy's indexing. *Weights* are the entries of a matrix."""

    exact: bool
    generators: tuple[sympy.Expr, ...]  # the symbols and irrational constants that elements are functions of

    def vector(self, numbers: Array) -> Vector: ...
    def constants(self, count: int, value: int = 0) -> Vector: ...
    def weights(self, numbers: Array) -> Array: ...
    def from_weights(self, weights: Array) -> Vector: ...
    def normalised(self, weights: Coded, starts: Array) -> Coded:
        """Each row scaled to sum to 1."""

    def row_sums(self, values: Vector, starts: Array) -> Vector: ...
    def means(self, weights: Coded, values: Coded, starts: Array) -> Coded: ...
    def add(self, left: Vector, right: Vector) -> Vector:
        """``+``, in which 0 + 0 is surely 0."""

    def divide(self, top: Vector, bottom: Vector) -> Vector: ...
    def product(self, matrix: Matrix, vector: Vector) -> Vector: ...
    def cleared(self, vector: Vector) -> tuple[Vector, Element]:
        """Numerators and their common denominator, where that makes arithmetic faster; otherwise the vector and 1."""


class ExactField:
    """What the rationals and the rational functions share. Vectors are object arrays."""

    exact = True
    generators: tuple[sympy.Expr, ...] = ()

    def element(self, number: Number) -> Element:
        return stored(number)

    def vector(self, numbers: Array) -> Vector:
        return objects(map(self.element, numbers))

    weights = vector

    def constants(self, count: int, value: int = 0) -> Vector:
        return filled(count, fmpq(value))

    def from_weights(self, weights: Array) -> Vector:
        return weights

    def normalised(self, weights: Coded, starts: Array) -> Coded:
        return weights.combine(self.coded_row_sums(weights, starts)[row_numbers(starts)], self.divide)

    def row_sums(self, values: Vector, starts: Array) -> Vector:
        return reduce_rows(np.add, values, starts, ZERO)

    def coded_row_sums(self, values: Coded, starts: Array) -> Coded:
        """Row sums, in machine integers where they fit, and otherwise once for each distinct row."""
        if len(values) <= 200 or 4 * len(values.table) >= len(values):
            return Coded(self.row_sums(values.dense(), starts))
        scaled = as_integers(values.table, 62 - int(np.diff(starts).max()).bit_length())
        if scaled is not None:
            sums, codes = np.unique(reduce_rows(np.add, values.spread(scaled[0]), starts, 0), return_inverse=True)
            return Coded(objects(fmpq(total, scaled[1]) for total in sums.tolist()), codes)
        examples, codes = distinct_rows(values, starts)
        example_starts, entries = entries_of(starts, examples)
        return Coded(self.row_sums(values[entries].dense(), example_starts), codes)

    def means(self, weights: Coded, values: Coded, starts: Array) -> Coded:
        return self.coded_row_sums(weights.combine(values, operator.mul), starts)

    def add(self, left: Vector, right: Vector) -> Vector:
        return left + right

    def divide(self, top: Vector, bottom: Vector) -> Vector:
        return objects(map(divide, top, bottom, strict=True))

    def product(self, matrix: Matrix, vector: Vector) -> Vector:
        return reduce_rows(np.add, matrix.weights.dense() * vector[matrix.columns], matrix.starts, 0)

    def cleared(self, vector: Vector) -> tuple[Vector, Element]:
        return vector, 1

    def is_zero(self, element: Element) -> bool:
        return not element

    def split(self, element: Element) -> tuple[Any, Any]:
        """Numerator and denominator in the integer ring, where elimination works."""
        return element.numerator, element.denominator

    def whole(self, integral: Any) -> Element:
        """A member of the integer ring as an element."""
        return fmpq(integral)

    def expression(self, element: Element) -> sympy.Expr:
        return to_sympy(element)

    def number(self, element: Element) -> Number:
        """In the form of a model's numbers, from which ``element`` gives it back."""
        return element


class Rationals(ExactField):
    """Elements are ``fmpq``."""

    def cleared(self, vector: Vector) -> tuple[Vector, Element]:
        return over_one_denominator(vector)


class Functions(ExactField):
    """Rational functions of symbols and of atoms such as ``sqrt(2)`` or ``exp(theta)``.

    Atoms count as independent variables. That is sound for solving a system that is regular at their true values:
    each denominator divides its determinant. Only a test for zero has to know how they are related.
    """

    def __init__(self, generators: tuple[sympy.Expr, ...]) -> None:
        self.generators = generators
        self.has_atoms = not all(g.is_Symbol for g in generators)
        variables = [fmpq_poly([0, 1])] if len(generators) == 1 else fmpq_mpoly_ctx.get(("x", len(generators))).gens()
        self._known: dict[Any, Element] = dict(zip(generators, variables, strict=True))
        self._one = variables[0] ** 0

    def element(self, number: Number) -> Element:
        if not isinstance(number, sympy.Basic):
            return super().element(number)
        if number.is_Rational:
            return fmpq(number.p, number.q)
        if number not in self._known:
            self._known[number] = self._convert(number)
        return self._known[number]

    def number(self, element: Element) -> Number:
        if (constant := constant_of(element)) is not None:
            return constant
        self._known.setdefault(found := self.expression(element), element)  # SymPy merges atoms into new ones
        return found

    def _convert(self, number: sympy.Expr) -> Element:
        if number.is_Add:
            return sum(map(self.element, number.args), ZERO)
        if number.is_Mul:
            return math.prod(map(self.element, number.args), start=ONE)
        base, power = _as_power(number)
        raised = self.element(base) ** abs(power)
        if power < 0 and not raised:
            raise ExactMDPError(f"{number} divides by zero whatever its symbols are; change the divisor")
        return raised if power > 0 else divide(ONE, raised)

    def is_zero(self, element: Element) -> bool:
        if not element or not self.has_atoms or constant_of(element) is not None:
            return not element
        return is_zero(self.expression(parts(element)[0]))

    def split(self, element: Element) -> tuple[Any, Any]:
        if isinstance(element, Ratio):
            (top, over), (bottom, under) = self.split(element.numerator), self.split(element.denominator)
            return top * under, bottom * over
        polynomial = self._one * element
        if isinstance(polynomial, fmpq_poly):
            return polynomial.numer(), (self._one * polynomial.denom()).numer()
        ring = fmpz_mpoly_ctx.get(("x", len(self.generators)))
        coefficients, scale = over_one_denominator(polynomial.coeffs())
        return ring.from_dict(dict(zip(polynomial.monoms(), coefficients, strict=True))), ring.constant(scale)

    def whole(self, integral: Any) -> Element:
        return fmpq_poly(integral) if len(self.generators) == 1 else fmpq_mpoly(integral)

    def expression(self, element: Element) -> sympy.Expr:
        constant = constant_of(element)
        return self.quotient(*self.split(element)) if constant is None else to_sympy(constant)

    def quotient(
        self, numerator: Element, denominator: Element, factors: Sequence[tuple[Element, int]] = ()
    ) -> sympy.Expr:
        """Of coprime members of the integer ring. One algebraic constant of low degree is cleared from below."""
        minimal = minimal_polynomial(self.generators[0]) if len(self.generators) == 1 else None
        if minimal is not None:
            modulus = fmpq_poly(minimal)
            denominator, factors = math.prod((f**k for f, k in factors), start=denominator), ()
            top, bottom = fmpq_poly(numerator) % modulus, fmpq_poly(denominator) % modulus
            cleared = minimal.degree() <= _CLEARED_DEGREE
            numerator, denominator = self.split(
                top * bottom.xgcd(modulus)[1] % modulus if cleared else divide(top, bottom)
            )
        return quotient_expression(numerator, denominator, self.generators, factors)


class Floats:
    """Floating point with error bounds. Vectors are ``Balls``.

    Probabilities stay bare floats, since there are many. ``slack`` bounds the relative error of each.
    """

    exact = False
    generators: tuple[sympy.Expr, ...] = ()

    def __init__(self, roundings: int) -> None:
        self.slack = roundings * ROUNDOFF * 1.01

    def vector(self, numbers: Array) -> Balls:
        """Zero stays exactly zero, because at discount 1 it means more than a small number."""
        floats = as_floats(numbers)
        balls = Balls.rounded(floats, 0.0 if numbers.dtype == object else 4 * ROUNDOFF * np.abs(floats))  # see stored
        vanished = np.flatnonzero(balls.mid == 0)
        balls.radius[vanished[numbers[vanished] == 0]] = 0
        return balls

    def constants(self, count: int, value: int = 0) -> Balls:
        return Balls(np.full(count, float(value)))

    def weights(self, numbers: Array) -> Array:
        return as_floats(numbers)

    def from_weights(self, weights: Array) -> Balls:
        return Balls.rounded(weights, self.slack * weights)

    def normalised(self, weights: Coded, starts: Array) -> Coded:
        sums = float_row_sums(weights.dense(), starts)
        counted = sums if sums.min() > 0 else sums[starts[1:] > starts[:-1]]
        if max(counted.max(initial=1) - 1, 1 - counted.min(initial=1)) <= UNSCALED_ROUNDINGS * ROUNDOFF:
            return weights
        sums = sums.repeat(np.diff(starts))
        return Coded(np.divide(weights.dense(), sums, out=sums))

    def row_sums(self, values: Balls, starts: Array) -> Balls:
        growth = (np.diff(starts) + 2) * ROUNDOFF
        errors = reduce_rows(np.add, values.radius, starts, 0.0) * (1 + growth)
        errors += reduce_rows(np.add, np.abs(values.mid), starts, 0.0) * growth
        return Balls.rounded(reduce_rows(np.add, values.mid, starts, 0.0), errors)

    def means(self, weights: Coded, values: Coded, starts: Array) -> Coded:
        products = weights.with_table(self.from_weights(weights.table)).combine(values, operator.mul)
        means = self.row_sums(products.dense(), starts)
        means.radius[~rows_with(values.spread(values.table.magnitude > 0), starts)] = 0
        return Coded(means)

    def add(self, left: Balls, right: Balls) -> Balls:
        total = left + right
        total.radius[(left.magnitude == 0) & (right.magnitude == 0)] = 0
        return total

    def divide(self, top: Balls, bottom: Balls) -> Balls:
        return top / bottom

    def product(self, matrix: Matrix, vector: Balls) -> Balls:
        slack, size = self.slack + (matrix.longest_row + 1) * ROUNDOFF * 1.01, vector.magnitude
        error = matrix.floats @ (vector.radius + slack * size) * (1 + slack) + UNDERFLOW * size.max(initial=0)
        return Balls.rounded(matrix.floats @ vector.mid, error)

    def cleared(self, vector: Balls) -> tuple[Balls, int]:
        return vector, 1


RATIONALS = Rationals()


def _as_power(number: sympy.Expr) -> tuple[sympy.Expr, int]:
    """``exp(-2*t)`` is ``exp(t)`` to the -2, so that both share a variable."""
    if number.is_Pow and number.exp.is_Integer:
        return number.base, int(number.exp)
    if isinstance(number, sympy.exp) or (number.is_Pow and number.base.free_symbols):
        base, exponent = number.as_base_exp()
        coefficient, rest = exponent.as_coeff_Mul(rational=True)
        if abs(coefficient.p) <= 64:
            return base ** (rest / coefficient.q), coefficient.p
    return number, 1


def _collect_generators(number: sympy.Expr, found: set[sympy.Expr]) -> None:
    if number.is_Add or number.is_Mul:
        for argument in number.args:
            _collect_generators(argument, found)
    elif not number.is_Rational:
        base, power = _as_power(number)
        if base == number and power == 1:
            found.add(number)
        else:
            _collect_generators(base, found)


def field_of(numbers: Iterable[Number]) -> ExactField:
    """The smallest exact field that holds these numbers."""
    found: set[sympy.Expr] = set()
    for number in numbers:
        if isinstance(number, sympy.Basic):
            _collect_generators(number, found)
    return Functions(tuple(sorted(found, key=sympy.default_sort_key))) if found else RATIONALS


def canonical(formula: sympy.Expr) -> sympy.Expr:
    """In lowest terms, as results are."""
    if formula.is_Rational or formula.has(sympy.Float, sympy.Piecewise, sympy.oo, -sympy.oo, sympy.nan):
        return formula
    field = field_of([formula])
    return field.expression(field.element(formula))
