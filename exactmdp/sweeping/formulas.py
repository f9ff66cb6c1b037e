"""SymPy formulas and conditions, taken apart once and then evaluated at many points. No code is generated from them."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import Array
from exactmdp.algebra.constants import to_float
from exactmdp.algebra.fields import ExactField, Functions, field_of
from exactmdp.algebra.numbers import exact_float, substitute
from exactmdp.algebra.ratio import terms_of
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError
from exactmdp.sweeping.polynomials import Polynomial, Tables, split_exponent

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_FUNCTIONS: dict[type, Callable[..., Array]] = {
    sympy.Pow: np.power,
    sympy.exp: np.exp,
    sympy.log: np.log,
    sympy.sin: np.sin,
    sympy.cos: np.cos,
    sympy.tan: np.tan,
    sympy.atan: np.arctan,
    sympy.sinh: np.sinh,
    sympy.cosh: np.cosh,
    sympy.tanh: np.tanh,
    sympy.Abs: np.abs,
    sympy.sign: np.sign,
    sympy.Max: lambda *values: functools.reduce(np.maximum, values),
    sympy.Min: lambda *values: functools.reduce(np.minimum, values),
}
UNBOUNDED = (sympy.oo, -sympy.oo, sympy.nan)


class Factor(NamedTuple):
    """A polynomial in symbols and in atoms such as ``exp(theta)``."""

    polynomial: Polynomial
    generators: tuple[sympy.Expr, ...]
    expression: sympy.Expr | None  # only with atoms, where FLINT cannot give exact values


class Product(NamedTuple):
    scale: fmpq
    factors: list[tuple[Factor, int]]

    def exactly(self, point: Mapping[str, fmpq], known: dict[Polynomial, fmpq]) -> fmpq:
        """The value at a rational point, if there are no atoms. ``known`` keeps factors for other formulas there."""
        value = self.scale
        for (polynomial, generators, _), power in self.factors:
            if polynomial not in known:
                known[polynomial] = polynomial.exactly([point[g.name] for g in generators])
            value *= known[polynomial] ** power
        return value


class Formulas:
    """Remembers each formula as a product of powers of polynomials, and shares those that recur."""

    def __init__(self) -> None:
        self._products: dict[sympy.Expr, Product] = {}
        self._fields: dict[tuple[sympy.Expr, ...], ExactField] = {}

    def product(self, formula: sympy.Expr) -> Product:
        if formula not in self._products:
            self._products[formula] = self._factorise(formula)
        return self._products[formula]

    def _factorise(self, formula: sympy.Expr) -> Product:
        if formula.is_Rational:
            return Product(fmpq(formula.p, formula.q), [])
        if formula.is_Mul:
            products = [self.product(argument) for argument in formula.args]
            return Product(math.prod(p.scale for p in products), [f for p in products for f in p.factors])
        if formula.is_Pow and formula.exp.is_Integer:
            base, power = self.product(formula.base), int(formula.exp)
            if power < 0 and not base.scale:
                raise ExactMDPError(f"{printing.brief(formula)} divides by zero everywhere; change the divisor")
            return Product(base.scale**power, [(factor, k * power) for factor, k in base.factors])
        field = field_of([formula])
        field = self._fields.setdefault(field.generators, field)
        scale, factors = fmpq(1), []
        for part, power in zip(field.split(field.element(formula)), (1, -1), strict=True):
            if part.is_constant():
                scale *= fmpq(sum(c for _, c in terms_of(part))) ** power
            else:
                assert isinstance(field, Functions)
                expression = field.expression(field.whole(part)) if field.has_atoms else None
                factors.append((Factor(Polynomial(part), field.generators, expression), power))
        return Product(scale, factors)


class Points:
    """Floating-point values of the parameters, and what has been worked out at them."""

    def __init__(self, formulas: Formulas, columns: Mapping[str, Array], count: int) -> None:
        self._formulas, self._columns, self._count = formulas, columns, count
        self._factors: dict[Polynomial, tuple[Array, Array]] = {}
        self._tables: dict[tuple[sympy.Expr, ...], Tables] = {}
        self._truths: dict[sympy.Basic, Array] = {}
        self._parts: dict[bytes, Points] = {}

    def holds(self, condition: sympy.Basic) -> Array:
        if condition not in self._truths:
            self._truths[condition] = self._decide(condition)
        return self._truths[condition]

    def _decide(self, condition: sympy.Basic) -> Array:
        if condition in (sympy.true, sympy.false):
            return np.full(self._count, bool(condition))
        if isinstance(condition, (sympy.And, sympy.Or)):
            combine = np.logical_and if isinstance(condition, sympy.And) else np.logical_or
            return functools.reduce(combine, map(self.holds, condition.args))
        if isinstance(condition, sympy.Not):
            return ~self.holds(condition.args[0])
        if isinstance(condition, sympy.ITE):
            return np.where(*map(self.holds, condition.args))
        if not isinstance(condition, sympy.Rel):
            raise ExactMDPError(f"cannot evaluate {printing.brief(condition)}; write it with And, Or and inequalities")
        difference = condition.lhs - condition.rhs
        signed = self.value(difference) if difference in UNBOUNDED else self._scaled(difference)[0]
        return COMPARISONS[condition.rel_op](signed, 0) & ~np.isnan(signed)

    def value(self, formula: sympy.Expr) -> Array:
        if isinstance(formula, float) or formula in UNBOUNDED or formula.is_Rational:
            return np.full(self._count, to_float(formula))
        if not isinstance(formula, sympy.Piecewise):
            return np.ldexp(*self._scaled(formula))
        values, left = np.full(self._count, np.nan), np.ones(self._count, dtype=bool)
        for piece, condition in formula.args:
            inside = left & self.holds(condition)
            if inside.any():
                values[inside] = self._part(inside).value(piece)
                left &= ~inside
        return values

    def _part(self, kept: Array) -> Points:
        key = np.packbits(kept).tobytes()
        if key not in self._parts:
            columns = {name: column[kept] for name, column in self._columns.items()}
            self._parts[key] = Points(self._formulas, columns, int(kept.sum()))
        return self._parts[key]

    def _scaled(self, formula: sympy.Expr) -> tuple[Array, Array]:
        """Mantissas and exponents, since a numerator and a denominator may each be far beyond the floats."""
        product = self._formulas.product(formula)
        mantissa, exponent = (np.full(self._count, part) for part in split_exponent(product.scale))
        for factor, power in product.factors:
            base, shift = self._factor(factor)
            for done in range(0, abs(power), 1000):  # a mantissa to a higher power could leave the floats
                taken = min(1000, abs(power) - done) * (1 if power > 0 else -1)
                mantissa, carried = np.frexp(mantissa * base**taken)
                exponent = exponent + shift * taken + carried
        return mantissa, exponent

    def _factor(self, factor: Factor) -> tuple[Array, Array]:
        if factor.polynomial not in self._factors:
            columns = [self._generator(g) for g in factor.generators]
            symbols, tables = [g.is_Symbol for g in factor.generators], self._tables.setdefault(factor.generators, {})
            mantissa, exponent, trusted = factor.polynomial.floats(columns, symbols, tables)
            for i in np.flatnonzero(~trusted & np.isfinite(np.array(columns)).all(axis=0)).tolist():
                mantissa[i], exponent[i] = self._exactly(factor, i)
            self._factors[factor.polynomial] = mantissa, exponent
        return self._factors[factor.polynomial]

    def _exactly(self, factor: Factor, i: int) -> tuple[float, int]:
        if factor.expression is None:
            point = [exact_float(self._columns[g.name][i]) for g in factor.generators]
            return split_exponent(factor.polynomial.exactly(point))
        at = {s.name: sympy.Rational(self._columns[s.name][i]) for s in factor.expression.free_symbols}
        try:
            return math.frexp(constants.nearest_float(substitute(factor.expression, at)))
        except ExactMDPError:  # no real value here
            return math.nan, 0

    def _generator(self, generator: sympy.Expr) -> Array:
        if generator.is_Symbol:
            return self._columns[generator.name]
        if isinstance(generator, sympy.Piecewise):
            return self.value(generator)
        if not generator.free_symbols:
            return np.full(self._count, to_float(generator))
        if generator.func not in _FUNCTIONS:
            raise ExactMDPError(
                f"cannot evaluate {printing.brief(generator)}; rewrite it with arithmetic, "
                f"{', '.join(f.__name__ for f in _FUNCTIONS)} and Piecewise"
            )
        return _FUNCTIONS[generator.func](*map(self.value, generator.args))
