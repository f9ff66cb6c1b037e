"""What a solver returns, before it is keyed by states and turned into SymPy."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, mask_of, rows_with
from exactmdp.algebra.domain import conjunction
from exactmdp.algebra.fields import ZERO, Floats
from exactmdp.linear.matrix import Matrix
from exactmdp.linear.solved import CommonDenominator, Solved
from exactmdp.solvers.problem import Problem

NO_VALUE = 2  # in an array of infinities, beside -1, 0 and 1
_INFINITIES = {1: sympy.oo, -1: -sympy.oo, NO_VALUE: sympy.nan}


class Cycle(NamedTuple):
    """A recurrent class whose worth depends on the parameters, and the states that can reach it."""

    gaining: Any
    losing: Any
    idle: Any
    reaching: Array


class Valuation:
    """For each state an element of ``solved``, at ``positions`` if given, unless ``infinite`` says otherwise."""

    def __init__(
        self,
        solved: Solved,
        positions: Array | None = None,
        infinite: Array | None = None,
        cycles: Sequence[Cycle] = (),
    ) -> None:
        self.solved, self.field, self.positions, self.cycles = solved, solved.field, positions, cycles
        self.infinite = infinite if infinite is not None and infinite.any() else None

    @staticmethod
    def of(field: Any, vector: Vector, infinite: Array | None = None) -> Valuation:
        return Valuation(Solved(field, vector), None, infinite)

    def infinity(self, i: int) -> int:
        return 0 if self.infinite is None else int(self.infinite[i])

    def element(self, i: int) -> Element:
        """The finite part."""
        return (
            ZERO if self.infinity(i) else self.solved.element(i if self.positions is None else int(self.positions[i]))
        )

    def dense(self) -> Vector:
        """The finite parts."""
        vector = self.solved.dense()
        if self.positions is None and self.infinite is None:
            return vector
        finite = self.field.constants(len(self.positions if self.infinite is None else self.infinite))  # type: ignore[arg-type]
        kept = np.arange(len(finite)) if self.infinite is None else np.flatnonzero(self.infinite == 0)
        finite[kept] = vector[kept if self.positions is None else self.positions[kept]]
        return finite

    def cycles_at(self, i: int) -> list[Cycle]:
        return [cycle for cycle in self.cycles if cycle.reaching[i]]

    def read(self, i: int, sign: int = 1) -> sympy.Expr:
        """The exact value times ``sign``."""
        infinity = self.infinity(i)
        if infinity:
            value = _INFINITIES[infinity] * sign
        elif sign < 0 and self.field.generators:
            value = self.field.expression(-self.element(i))
        else:
            value = self.solved.expression(i if self.positions is None else int(self.positions[i]))
            value = value if sign > 0 else -value
        return _by_cases(value, infinity, cycles) if self.cycles and (cycles := self.cycles_at(i)) else value


def _by_cases(value: sympy.Expr, infinity: int, cycles: list[Cycle]) -> sympy.Expr:
    """Infinite if some cycle gains and none loses, or the reverse; finite if all are idle; else no value."""
    cases = []
    for side, active in ((1, [c.gaining for c in cycles]), (-1, [c.losing for c in cycles])):
        if infinity in (0, side):
            harmless = [sympy.Or(a, c.idle) for a, c in zip(active, cycles, strict=True)]
            some = sympy.true if infinity else sympy.Or(*active)
            cases.append(
                (_INFINITIES[side], some if len(cycles) == 1 and not infinity else conjunction([some, *harmless]))
            )
    if not infinity:
        idle = conjunction(c.idle for c in cycles)
        fixed = {e.lhs: e.rhs for e in sympy.And.make_args(idle) if isinstance(e, sympy.Eq) and e.lhs.is_Symbol}
        cases.append((value.xreplace(fixed), idle))
    return sympy.Piecewise(*((v, c) for v, c in cases if c is not sympy.false), (sympy.nan, True), evaluate=False)


class _Rows(Solved):
    """``added + matrix @ values``, a row at a time for exact fields, whose values are costly."""

    def __init__(self, matrix: Matrix, values: Valuation, added: Coded | None) -> None:
        self.field, self.matrix, self.values, self.added = values.field, matrix, values, added

    def element(self, position: int) -> Element:
        entries, solved = range(self.matrix.starts[position], self.matrix.starts[position + 1]), self.values.solved
        added = ZERO if self.added is None else self.added.item(position)
        if isinstance(solved, CommonDenominator) and self.values.infinite is None:  # one long gcd, not several
            places = self.matrix.columns[entries.start : entries.stop]
            tops = solved.numerators[places if self.values.positions is None else self.values.positions[places]]
            total = sum(map(operator.mul, map(self.matrix.weights.item, entries), tops), added * solved.denominator)
            return total / solved.denominator
        return sum(
            (self.matrix.weights.item(e) * self.values.element(int(self.matrix.columns[e])) for e in entries), added
        )

    def dense(self) -> Vector:
        product = self.matrix.times(self.field, self.values.dense())
        return product if self.added is None else product + self.added.dense()


class Expectation(Valuation):
    """The expected value after each row of a matrix, plus what is ``added``."""

    def __init__(self, matrix: Matrix, values: Valuation, added: Coded | None = None) -> None:
        infinite = None
        if values.infinite is not None:
            up, down = (rows_with(values.infinite[matrix.columns] == s, matrix.starts) for s in (1, -1))
            infinite = np.where(up & down, NO_VALUE, up.astype(np.int8) - down)
        cycles = [c._replace(reaching=rows_with(c.reaching[matrix.columns], matrix.starts)) for c in values.cycles]
        super().__init__(_Rows(matrix, values, added), None, infinite, cycles)


@dataclass(eq=False)
class Answer:
    """Values, and for an optimum its policy (a choice for each state) and which choices are greedy."""

    problem: Problem
    values: Valuation
    policy: Array | None = None
    greedy: Array | None = None  # None on the float path, where it is worked out from the bounds when read
    bias: Valuation | None = None
    stages: list[Answer] = field(default_factory=list)  # with a horizon: by steps left, shared by every stage
    steps_left: int | None = None

    @property
    def earlier(self) -> list[Answer]:
        """This stage and all with fewer steps left; without a horizon, this answer alone."""
        return [self] if self.steps_left is None else self.stages[: self.steps_left + 1]

    def action_values(self, *, with_reward: bool) -> Valuation:
        """Q, or the continuation value C = Q - R."""
        problem = self.problem
        added = problem.rewards if with_reward else None
        if self.bias is None:
            following = self.values if self.steps_left is None else self.stages[self.steps_left - 1].values
            return Expectation(problem.weights, following, added)
        gain = self.values.dense()[problem.graph.owner]
        return Expectation(problem.weights, self.bias, Coded(-gain if added is None else added.dense() - gain))

    @cached_property
    def greedy_choices(self) -> Array:
        if self.greedy is not None:
            return self.greedy
        assert isinstance(self.problem.field, Floats)
        owner, q = self.problem.graph.owner, self.action_values(with_reward=True)
        level = self.values if self.bias is None else self.bias
        possible = (q.dense() - level.dense()[owner]).upper >= 0
        if self.bias is not None:
            gain = self.values.dense()
            possible &= (self.problem.matrix.times(self.problem.field, gain) - gain[owner]).upper >= 0
        if q.infinite is not None and level.infinite is not None:
            possible = (q.infinite == level.infinite[owner]) & (possible | (q.infinite != 0))
        return possible | mask_of(self.policy, len(owner))
