"""The signs that an answer rests on, as a short list of polynomial inequalities."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import sympy
from sympy.utilities.iterables import sift

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.orders import Fact, PointOrder
from exactmdp.algebra.polyhedra import Polyhedron, is_affine, primitive, rows_of, short_point
from exactmdp.algebra.ratio import SCALARS, parts, terms_of
from exactmdp.algebra.smt import Inequality, Point, Prover
from exactmdp.budget import thresholds
from exactmdp.regions.cells import Parametric
from exactmdp.regions.readable import Rewriter

_FACTORED_TERMS = 2000  # past this, factoring costs more than the solve, and nobody reads the result
_WITNESSES = 100


def negation(inequality: Inequality) -> Inequality:
    return -inequality[0], not inequality[1]


def key(inequality: Inequality) -> tuple[str, bool]:
    return str(inequality[0]), inequality[1]


def in_reading_order(inequalities: Iterable[Inequality]) -> list[Inequality]:
    return sorted(inequalities, key=lambda inequality: (len(terms_of(inequality[0])), key(inequality)))


class Simplifier:
    """Drops factors of known sign and implied inequalities. Without a prover it drops only what is plain."""

    def __init__(self, model: Parametric) -> None:
        self.model, self.field = model, model.field
        self.prover: Prover | None = None
        self.domain = [(self.primitive(f), strict) for f, strict in model.domain.inequalities(model.field) if f]
        linear = all(sum(powers) <= 1 for f, _ in self.domain for powers, _ in terms_of(f))
        self.is_convex = linear and not model.divisors and not self.field.has_atoms
        self._signs = {str(s * f): s for f, _ in self.domain for s in (1, -1)}  # 0 where unknown

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prover": None}

    @cached_property
    def polyhedron(self) -> Polyhedron | None:
        """The domain, if it is one, in few enough variables for its vertices to be listed."""
        count = len(self.field.generators)
        if not self.is_convex or not 1 < count <= thresholds().polyhedra:
            return None
        return Polyhedron.everywhere(count).cut_by_all(rows_of((f for f, _ in self.domain), count))[0]

    def _binding(self, facts: Sequence[Fact]) -> Sequence[Fact]:
        """Without the affine facts that the others imply."""
        if self.polyhedron is None:
            return facts
        affine, rest = sift(facts, lambda fact: is_affine(fact.element) and isinstance(fact.over, SCALARS), binary=True)
        rows = rows_of((f.element * f.sign * f.over for f in affine), len(self.field.generators))
        polyhedron, near = self.polyhedron.cut_by_all(rows)
        facets = {row for row, _ in polyhedron.facets()}
        return [affine[i] for i in near if affine[i].strict or primitive(rows[i]) in facets] + rest

    def primitive(self, polynomial: Any) -> Any:
        integral = self.field.split(polynomial)[0]
        return self.field.whole(integral / integral.content())

    def _factors(self, polynomial: Any) -> list[tuple[Any, int]]:
        if isinstance(polynomial, SCALARS) or polynomial.is_constant():
            return []
        if len(polynomial) > _FACTORED_TERMS:
            return [(self.primitive(polynomial), 1)]
        return [(self.primitive(factor), int(power)) for factor, power in polynomial.factor()[1]]

    def _known_sign(self, factor: Any) -> int:
        """1 if the factor is never negative on the domain, -1 if never positive, else 0."""
        name = str(factor)
        if name not in self._signs:
            self._signs[name] = 0
            points = [] if self.polyhedron is not None and is_affine(factor) else self.points
            seen = {value > 0 for point in points if (value := factor(*point))}
            for side in (1, -1):
                if (side < 0) not in seen and self.implies([], (side * factor, False)):
                    self._signs[name] = side
        return self._signs[name]

    @cached_property
    def points(self) -> list[tuple[Any, ...]]:
        """Points inside the domain, which answer most questions that have a witness."""
        if self.prover is None:
            return []
        return [
            tuple(point[g.name] for g in self.field.generators) for point in self.model.domain.trial_points(_WITNESSES)
        ]

    def from_facts(self, facts: Sequence[Fact], order: PointOrder) -> list[Inequality]:
        """Inequalities that, within the domain, imply the facts. Each is turned to hold at the order's point."""
        found: list[Inequality] = []
        below: dict[int, tuple[Any, list[tuple[Any, int]]]] = {}
        for element, _, strict, over in self._binding(facts):
            top, bottom = parts(element)
            if id(over) not in below:
                below[id(over)] = over, [f for part in parts(over) for f in self._factors(part)]
            divisors = below[id(over)][1] + self._factors(bottom)
            if self.is_convex:  # a determinant has no root inside the domain, so one sign serves throughout
                self._signs |= {str(f): order.sign(f) for f, _ in divisors if not self._signs.get(str(f))}
            factors = self._factors(top)
            changing = [f for f, power in factors + divisors if power % 2 and not self._known_sign(f)]
            if changing:
                product = math.prod(changing)
                found.append((product * order.sign(product), strict))
            for factor, power in factors if strict else ():
                if side := self._known_sign(factor):
                    found.append((side * factor, True))
                elif power % 2 == 0:
                    found.append((factor * factor, True))
        strictest = {str(f): (f, strict) for f, strict in sorted(found, key=lambda inequality: inequality[1])}
        given = {key(i) for i in self.domain} | {(str(f), False) for f, _ in self.domain}
        return in_reading_order(i for i in strictest.values() if key(i) not in given)

    def without_implied(self, inequalities: Sequence[Inequality]) -> list[Inequality]:
        """The same set, borders included. The longest go first."""
        kept = list(inequalities)
        for inequality in reversed(inequalities) if self.prover else ():
            others = [other for other in kept if other is not inequality]
            if self.implies(others, inequality):
                kept = others
        return kept

    def implies(self, premises: Sequence[Inequality], conclusion: Inequality) -> bool:
        """True only with a proof."""
        if (closure := self._closure([f for f, _ in premises], conclusion[0])) is not None and closure.rays:
            strict = [f for f, is_strict in (*self.domain, *premises) if is_strict]
            row, *left_out = map(tuple, rows_of([conclusion[0], *strict], len(self.field.generators)))
            return closure.keeps(row, conclusion[1], left_out)
        return self.prover is not None and self.prover.impossible([*self.domain, *premises, negation(conclusion)])

    def _closure(self, polynomials: Sequence[Element], *others: Element) -> Polyhedron | None:
        """Where the polynomials are not negative in the domain, if they and the others are affine."""
        if self.polyhedron is None or not all(map(is_affine, (*polynomials, *others))):
            return None
        return self.polyhedron.cut_by_all(rows_of(polynomials, len(self.field.generators)))[0]

    def point(self, polynomials: Sequence[Element]) -> Point | None:
        """A short rational point inside the domain where all are positive, or None if there is no real one."""
        if (closure := self._closure(polynomials)) is not None:
            return short_point(closure.inner_point(), closure.rows) if closure.rays else None
        assert self.prover is not None
        witnesses = (point for point in self.points if all(f(*point) > 0 for f in polynomials))
        return next(witnesses, None) or self.prover.point([*(f for f, _ in self.domain), *polynomials])

    def relation(self, inequality: Inequality, *, may_divide: bool = False) -> Any:
        polynomial, strict = inequality
        if strict and len(factors := self._factors(polynomial)) == 1 and factors[0][1] == 2:
            equal = self.relation((factors[0][0], False))
            return sympy.Ne(equal.lhs, equal.rhs, evaluate=False)
        return self._rewriter.relation(polynomial, strict, may_divide=may_divide)

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(self.field, self.model.domain, self.model.prices)
