"""The one entry point for x = b + Ax, which picks a solver by field."""

import functools
from typing import Any

from flint import fmpq, fmpz

from exactmdp.algebra.arrays import Coded, Element, Vector, objects, times
from exactmdp.algebra.fields import ZERO, Field, Floats, Functions
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.ratio import SCALARS, Ratio, terms_of
from exactmdp.budget import thresholds
from exactmdp.linear.contraction import contracted
from exactmdp.linear.elimination import Eliminated
from exactmdp.linear.floating import enclose
from exactmdp.linear.lumping import lumped, without_passing
from exactmdp.linear.rational import solve_rational
from exactmdp.linear.series import solve_by_series
from exactmdp.linear.vectors import Deferred, Gathered, LazyVector

_MOST_SIDES = 32  # past this many terms in the rewards, one elimination is faster than a rational solve for each


@functools.singledispatch
def solve_linear(field: Field, matrix: Matrix, b: Coded) -> LazyVector:
    """The solution of x = b + Ax."""
    return solve_rational(matrix, [b])[0]


@solve_linear.register
def _in_floats(field: Floats, matrix: Matrix, b: Coded) -> LazyVector:
    return LazyVector(field, enclose(field, matrix, b.dense()))


@solve_linear.register
def _in_symbols(field: Functions, matrix: Matrix, b: Coded) -> LazyVector:
    b, weights = b.compact(), matrix.weights.compact()
    if all(isinstance(w, SCALARS) for w in weights.table) and not any(isinstance(x, Ratio) for x in b.table):
        constant = (0,) * len(field.generators)
        terms = [{constant: x} if isinstance(x, SCALARS) else dict(terms_of(x)) for x in b.table]
        monomials = sorted({constant}.union(*terms))
        if len(monomials) <= _MOST_SIDES:
            sides = [b.with_table(objects(t.get(monomial, ZERO) for t in terms)) for monomial in monomials]
            return Combination(field, monomials, solve_rational(matrix.with_weights(weights), sides))
    if matrix.height < thresholds().skip_passing:
        return solve_by_series(field, matrix.with_weights(weights), b) or Eliminated(field, matrix, b)
    return Deferred(field, functools.partial(_after_reducing, field, matrix.with_weights(weights), b))


def _after_reducing(field: Functions, matrix: Matrix, b: Coded) -> LazyVector:
    system = without_passing(matrix, b)
    if system.matrix.components[0] < system.matrix.height:
        system = lumped(system)
    if (found := solve_by_series(field, system.matrix, system.b)) is None:
        system = contracted(system)
        found = Eliminated(field, system.matrix, system.b)
    return Gathered(found, system.positions)


class Combination(LazyVector):
    """Values are linear in the rewards, so symbols that occur only there need one rational solve for each term."""

    def __init__(self, field: Functions, monomials: list[tuple[int, ...]], solutions: list[LazyVector]) -> None:
        self.field, self.solutions = field, solutions
        variables = [field.element(g) for g in field.generators]
        self.monomials = [
            functools.reduce(lambda a, b: a * b, (v**k for v, k in zip(variables, powers, strict=True)))
            for powers in monomials
        ]

    def element(self, position: int) -> Element:
        return sum(m * s.element(position) for m, s in zip(self.monomials, self.solutions, strict=True))

    def dense(self) -> Vector:
        return self._combine([s.dense() for s in self.solutions], self.monomials)

    def scaled(self) -> tuple[Vector, Element]:
        vectors, denominators = zip(*(s.scaled() for s in self.solutions), strict=True)
        common = functools.reduce(fmpz.lcm, denominators, fmpz(1))
        factors = [m * (common // d) for m, d in zip(self.monomials, denominators, strict=True)]
        return self._combine(vectors, factors), fmpq(common)

    @staticmethod
    def _combine(vectors: Any, factors: list[Element]) -> Vector:
        return sum(times(vector, factor) for vector, factor in zip(vectors, factors, strict=True))
