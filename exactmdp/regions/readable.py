"""A polynomial inequality as a person would write it.

Common factors are taken out and terms are collected by *price*, a parameter that only the rewards hold. Where a
parameter enters linearly, with a coefficient that is proved never to be 0 on the domain, the inequality is solved for
it. Each form holds at exactly the same points of the domain as the polynomial's.
"""

import math
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.expressions import factors_of, polynomial_expression
from exactmdp.algebra.fields import Functions
from exactmdp.algebra.polyhedra import is_affine
from exactmdp.algebra.ratio import constant_of, divide, parts, terms_of
from exactmdp.display import printing
from exactmdp.model.domain import Constraint, Domain

_READ_TERMS = 80  # no form of a longer polynomial can be read
_PROVED_TERMS = 12  # the sign of a longer factor may be slow to prove


class Rewriter:
    def __init__(self, field: Functions, domain: Domain, prices: Sequence[int]) -> None:
        self.field, self.domain, self.prices = field, domain, prices
        self._signs: dict[str, int] = {}

    def relation(self, polynomial: Any, strict: bool, *, may_divide: bool) -> Boolean:
        """``polynomial > 0`` if strict, else ``>= 0``. A form that divides may be undefined outside the domain."""
        integral, generators = self.field.split(polynomial)[0], self.field.generators
        if len(generators) == 1 or is_affine(polynomial) or len(polynomial) > _READ_TERMS:
            return Constraint(polynomial_expression(integral, generators), strict).relation()
        degrees = polynomial.degrees()
        held = [i for i in self.prices if degrees[i]] or range(len(generators))
        linear = (i for i in held if degrees[i] == 1 and generators[i].is_Symbol)
        linear = (i for i in linear if may_divide or polynomial.derivative(i).is_constant())
        if solved := [found for i in linear if (found := self._solved(polynomial, i, strict)) is not None]:
            return min(solved, key=lambda found: len(printing.text(found.rhs)))
        content, factors = factors_of(integral)
        if len(factors) > 1 and all(len(factor) > 1 for factor, _ in factors):
            product = sympy.Mul(*(self._collected(self.field.whole(factor)) ** power for factor, power in factors))
            return _compared(product, content > 0, strict, 0)
        return self._sides(polynomial, strict)

    def _sign(self, polynomial: Any) -> int:
        """Its sign throughout the domain; 0 if it may be 0 there, or no proof is found."""
        content, factors = factors_of(self.field.split(polynomial)[0])
        return (1 if content > 0 else -1) * math.prod(self._factor_sign(factor) ** power for factor, power in factors)

    def _factor_sign(self, factor: Any) -> int:
        if (name := str(factor)) not in self._signs:
            formula = polynomial_expression(factor, self.field.generators)
            signs = self.domain.possible_signs(formula) if len(factor) <= _PROVED_TERMS else {0}
            self._signs[name] = signs.pop() if len(signs) == 1 else 0
        return self._signs[name]

    def _solved(self, polynomial: Any, position: int, strict: bool) -> Boolean | None:
        slope = polynomial.derivative(position)
        if not (side := self._sign(slope)):
            return None
        bound = divide(-polynomial.subs({position: 0}), slope)
        top, bottom = parts(bound)
        if constant_of(bound) is not None or len(self._groups(top)) == 1:
            formula = self.field.expression(bound)
        else:
            top, bottom = map(self.field.whole, self.field.split(bound))
            below = self.field.expression(bottom)
            top, below = (-top, -below) if below.could_extract_minus_sign() and not below.is_Add else (top, below)
            top, below = (-top, -below) if below.is_Add and below.as_coeff_Add()[0] < 0 else (top, below)
            formula = self._collected(top) / below
        return _compared(self.field.generators[position], side > 0, strict, formula)

    def _groups(self, polynomial: Any) -> list[Any]:
        """The terms with the same prices, summed."""
        groups: dict[tuple[int, ...], dict[tuple[int, ...], object]] = {}
        for powers, coefficient in terms_of(polynomial):
            groups.setdefault(tuple(powers[i] for i in self.prices), {})[powers] = coefficient
        return [polynomial.context().from_dict(terms) for terms in groups.values()]

    def _collected(self, polynomial: Any) -> sympy.Expr:
        return sympy.Add(*map(self.field.expression, self._groups(polynomial)))

    def _sides(self, polynomial: Any, strict: bool) -> Boolean:
        """Each group on the side where it has no minus sign, with the prices on the left."""
        groups = self._groups(polynomial)
        if len(groups) == 1:
            terms, ring = terms_of(polynomial), polynomial.context()
            groups = [ring.from_dict({powers: c for powers, c in terms if (c > 0) == side}) for side in (True, False)]
        larger, smaller = list[sympy.Expr](), list[sympy.Expr]()
        for group in filter(None, groups):
            is_negative = min(terms_of(group), key=lambda term: sum(term[0]))[1] < 0
            (smaller if is_negative else larger).append(self.field.expression(-group if is_negative else group))
        left, right = sympy.Add(*larger), sympy.Add(*smaller)
        prices = [self.field.generators[i] for i in self.prices]
        is_flipped = left.is_number or (right.has(*prices) and not left.has(*prices))
        return _compared(right, False, strict, left) if is_flipped else _compared(left, True, strict, right)


def _compared(left: sympy.Expr, is_greater: bool, strict: bool, right: sympy.Expr | int) -> Boolean:
    return sympy.Rel(left, right, (">" if is_greater else "<") + "=" * (not strict), evaluate=False)
