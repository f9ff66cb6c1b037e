"""Several parameters that enter only the rewards, linearly: multiparametric linear programming (Gal and Nedoma, 1972).

A policy's values and advantages are then affine in the parameters, so it is optimal on a polyhedron. The sum of the
optimal values is convex, and these polyhedra are its linear pieces. So they meet facet to facet, and crossing every
facet finds them all.
"""

import collections
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from flint import arb, fmpq, fmpz

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, mask_of, objects, reduce_rows
from exactmdp.algebra.fields import ONE, ZERO, Functions, over_one_denominator
from exactmdp.algebra.orders import ExactOrder, Fact
from exactmdp.algebra.polyhedra import Polyhedron, Row, coefficients, dot, is_affine, rows_of, short_point
from exactmdp.algebra.ratio import SCALARS
from exactmdp.algebra.roots import sign
from exactmdp.linear.rational import solve_rational
from exactmdp.linear.system import Combination
from exactmdp.linear.vectors import LazyVector
from exactmdp.regions.cells import Parametric
from exactmdp.regions.inequalities import Simplifier, in_reading_order
from exactmdp.regions.space import InequalityCell, Piece, in_order_of_policies
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.exact import ExactEngine
from exactmdp.solvers.iteration import Round
from exactmdp.solvers.problem import Problem, final_values


def is_polyhedral(simplifier: Simplifier) -> bool:
    model, problem = simplifier.model, simplifier.model.problem
    return (
        simplifier.polyhedron is not None
        and model.is_continuous
        and not model.definition.has_intervals
        and all(isinstance(weight, SCALARS) for weight in problem.weights.weights.table)
        and all(map(is_affine, (*problem.rewards.table, *final_values(model.definition, problem))))
    )


class _AffineOrder(ExactOrder):
    """Signs of affine functions at a point, or where one is 0 there, a little way along each direction in turn.

    The element of each fact is an array of rows, all of which are positive.
    """

    def __init__(self, *point_and_directions: Row) -> None:
        super().__init__()
        self.variables = len(point_and_directions[0]) - 1
        self.path = [objects(v) for v in (*point_and_directions, *Polyhedron.everywhere(self.variables).lines)]

    def signs(self, vector: Vector, *, strict: bool = False, over: Element = 1) -> Array:
        return self.signs_of_rows(rows_of(vector, self.variables)) * sign(over)

    def signs_of_rows(self, rows: Array) -> Array:
        found, tied = np.zeros(len(rows), dtype=np.int8), np.arange(len(rows))
        for vector in self.path:
            if len(tied):
                found[tied] = list(map(sign, rows[tied] @ vector))
                tied = tied[found[tied] == 0]
        self.facts += [Fact(rows[found < 0] * -1, 1, False), Fact(rows[found > 0], 1, False)]
        return found

    def approximate(self, vector: Vector) -> Array:
        point = np.array([float(arb(x) / self.path[0][-1]) for x in self.path[0]])
        return np.array([[float(arb(c)) for c in coefficients(x, self.variables)] for x in vector]) @ point


class _Sides:
    """A discounted problem as one rational problem for each variable and one for the constant, in integers."""

    def __init__(self, problem: Problem, field: Functions) -> None:
        count, rewards, self.problem, self.field = len(field.generators), problem.rewards.compact(), problem, field
        table = np.array([coefficients(reward, count) for reward in rewards.table], dtype=object) + ZERO
        self.used = [k for k in range(count + 1) if table[:, k].any()] or [count]
        self.monomials = [tuple(int(i == k) for i in range(count)) for k in self.used]
        self.sides = [rewards.with_table(table[:, k]) for k in self.used]
        weights = problem.weights.weights.compact()
        integers, self.scale = over_one_denominator(objects([*weights.table, *table[:, self.used].flat]))
        self.weights = weights.spread(integers[: len(weights.table)])
        self.rewards = integers[len(weights.table) :].reshape(len(table), -1)[rewards.indices]

    def evaluate(self, policy: Array, others: Array) -> tuple[LazyVector, Array]:
        """The values, and positive multiples of the other choices' advantages as rows."""
        matrix, owners = self.problem.weights, self.problem.graph.owner[others]
        solutions = solve_rational(matrix.rows(policy), [side[policy] for side in self.sides])
        rows = np.full((len(others), len(self.field.generators) + 1), fmpz(0))
        chosen = matrix.with_weights(Coded(self.weights)).rows(others)
        scaled = [_as_integers(solution) for solution in solutions]
        common = functools.reduce(fmpz.lcm, (denominator for _, denominator in scaled))
        for k, paid, (numerators, denominator) in zip(self.used, self.rewards[others].T, scaled, strict=True):
            ahead = reduce_rows(np.add, chosen.weights.dense() * numerators[chosen.columns], chosen.starts, 0)
            rows[:, k] = (paid * denominator + ahead - numerators[owners] * self.scale) * (common // denominator)
        return Combination(self.field, self.monomials, solutions), rows


def _as_integers(vector: LazyVector) -> tuple[Array, fmpz]:
    numerators, denominator = vector.scaled()
    return over_one_denominator(numerators) if denominator == 1 else (numerators, denominator)


class _AffineEngine(ExactEngine):
    """Policy iteration without polynomials. It starts from a neighbour's policy, whose advantages are known."""

    def __init__(self, order: _AffineOrder, sides: _Sides, neighbour: _AffineEngine | None = None) -> None:
        super().__init__(order)
        self.affine, self.sides = order, sides
        self.memory = dict(neighbour.memory) if neighbour else {}
        self.latest: tuple[bytes, LazyVector, Array] | None = neighbour.latest if neighbour else None

    def assess(self, problem: Problem, policy: Array) -> Round[LazyVector]:
        others = np.flatnonzero(~mask_of(policy, problem.matrix.height))
        if self.latest is None or self.latest[0] != policy.tobytes():
            self.latest = policy.tobytes(), *self.sides.evaluate(policy, others)
        signs = np.zeros(problem.matrix.height, dtype=np.int8)
        signs[others] = self.affine.signs_of_rows(self.latest[2])
        return Round(policy, self.latest[1], signs)


class PolyhedralCell(InequalityCell):
    def __init__(self, simplifier: Simplifier, answer: Answer, polyhedron: Polyhedron, facets: Sequence[Row]) -> None:
        super().__init__(simplifier, answer)
        self.facets, self.middle = facets, polyhedron.inner_point()

    @functools.cached_property
    def pieces(self) -> list[Piece]:  # type: ignore[override]
        field = self.model.field
        variables = [*map(field.element, field.generators), ONE]
        return [in_reading_order((dot(variables, row), False) for row in self.facets)]

    def holds(self, point: Row) -> bool:
        return all(dot(row, point) >= 0 for row in self.facets)

    def sample(self) -> dict[str, fmpq]:
        assert self.simplifier.polyhedron is not None
        point = short_point(self.middle, (*self.simplifier.polyhedron.rows, *self.facets))
        return {g.name: x for g, x in zip(self.model.field.generators, point, strict=True)}


class Walk:
    """Breadth first from one region, across each facet that no known region lies behind."""

    def __init__(self, simplifier: Simplifier) -> None:
        self.simplifier, self.cells = simplifier, list[PolyhedralCell]()

    def search(self) -> Iterator[PolyhedralCell]:
        model: Parametric = self.simplifier.model
        domain, sides = self.simplifier.polyhedron, _Sides(model.problem, model.field)
        assert domain is not None
        bounded_by: dict[Row, list[PolyhedralCell]] = collections.defaultdict(list)
        pending: collections.deque[tuple[Row, Row, _AffineEngine | None]] = collections.deque()
        pending += [(domain.inner_point(), domain.rows[0], None)] if domain.rays else []
        while pending:
            point, facet, neighbour = pending.popleft()
            if any(cell.holds(point) for cell in bounded_by.get(facet, ())):
                continue
            engine = _AffineEngine(_AffineOrder(point, (*facet[:-1], fmpz(0))), sides, neighbour)
            answer = model.to_keep(model.criterion.optimise(model.problem, engine))
            rows = np.concatenate([np.empty((0, len(point)), object), *(fact.element for fact in engine.order.facts)])
            polyhedron = domain.cut_by_all(rows)[0]
            facets = polyhedron.facets(len(domain.rows))
            self.cells.append(cell := PolyhedralCell(self.simplifier, answer, polyhedron, [row for row, _ in facets]))
            for row, inside in facets:
                bounded_by[row].append(cell)
                pending.append((inside, tuple(-x for x in row), engine))
            yield cell

    def finished(self) -> list[PolyhedralCell]:
        return in_order_of_policies(self.cells)
