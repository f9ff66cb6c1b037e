"""What a criterion returns: values that may be infinite, and the policy that has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array, Element, Vector, objects, rows_with
from exactmdp.algebra.fields import ZERO
from exactmdp.algebra.ratio import divide
from exactmdp.linear.vectors import Gathered, LazyVector
from exactmdp.model.policy import Rule
from exactmdp.solvers.problem import Problem

NO_VALUE = 2  # in an array of infinities, beside -1, 0 and 1
_INFINITIES = {1: sympy.oo, -1: -sympy.oo, NO_VALUE: sympy.nan}
_ROWS_AT_ONCE = 64  # one row of fractions costs less than NumPy's overhead, and all of them may cost gigabytes


class Cycle(NamedTuple):
    """A recurrent class whose worth depends on the parameters, and the states that can reach it."""

    gaining: Boolean
    losing: Boolean
    idle: Boolean
    reaching: Array


class Extended(LazyVector):
    """Extended reals: an element of ``finite``, unless ``infinite`` says otherwise, in which case the element is 0."""

    def __init__(self, finite: LazyVector, infinite: Array | None, cycles: Sequence[Cycle] = ()) -> None:
        self.finite, self.field, self.cycles = finite, finite.field, cycles
        self.infinite = infinite.astype(np.int8) if infinite is not None and infinite.any() else None

    def _masked(self, vector: Vector) -> Vector:
        if self.infinite is not None:
            vector = vector.copy()
            vector[self.infinite != 0] = self.field.constants(np.count_nonzero(self.infinite))
        return vector

    def element(self, position: int) -> Element:
        return ZERO if self.infinity(position) else self.finite.element(position)

    def dense(self) -> Vector:
        return self._masked(self.finite.dense())

    def scaled(self) -> tuple[Vector, Element]:
        numerators, denominator = self.finite.scaled()
        return self._masked(numerators), denominator

    def expression(self, position: int) -> sympy.Expr:
        infinity = self.infinity(position)
        value = _INFINITIES[infinity] if infinity else self.finite.expression(position)
        cycles = self.cycles and [cycle for cycle in self.cycles if cycle.reaching[position]]
        return _by_cases(value, infinity, cycles) if cycles else value


def cycles_of(values: LazyVector) -> Sequence[Cycle]:
    return values.cycles if isinstance(values, Extended) else ()


def _by_cases(value: sympy.Expr, infinity: int, cycles: Sequence[Cycle]) -> sympy.Expr:
    """Infinite if some cycle gains and none loses, or the reverse; finite if all are idle; else no value."""
    cases = []
    for side, active in ((1, [c.gaining for c in cycles]), (-1, [c.losing for c in cycles])):
        if infinity in (0, side):
            harmless = [sympy.Or(a, c.idle) for a, c in zip(active, cycles, strict=True)]
            some = sympy.true if infinity else sympy.Or(*active)
            cases.append((_INFINITIES[side], some if len(cycles) == 1 and not infinity else sympy.And(some, *harmless)))
    if not infinity:
        idle = sympy.And(*(c.idle for c in cycles))
        fixed = {e.lhs: e.rhs for e in sympy.And.make_args(idle) if isinstance(e, sympy.Eq) and e.lhs.is_Symbol}
        cases.append((value.xreplace(fixed), idle))
    return sympy.Piecewise(*((v, c) for v, c in cases if c is not sympy.false), (sympy.nan, True), evaluate=False)


class _FiniteQ(LazyVector):
    """Q on demand: a formula at a time, from only the values that it needs, and fractions a block at a time."""

    def __init__(self, problem: Problem, values: LazyVector) -> None:
        self.field, self.problem, self.values = problem.field, problem, values
        self._block: tuple[int, Vector] = -1, objects(())

    @cached_property
    def _scaled(self) -> tuple[Vector, Element]:
        return self.values.scaled()

    def element(self, position: int) -> Element:
        if self.field.generators:
            return self.problem.q(self.values, np.array([position]))[0]
        (numerators, denominator), (low, block) = self._scaled, self._block
        if not low <= position < low + len(block):
            choices = np.arange(position, min(position + _ROWS_AT_ONCE, self.problem.matrix.height))
            low, block = self._block = position, self.problem.q(numerators, choices, denominator)
        return divide(block[position - low], denominator)

    def dense(self) -> Vector:
        return self.problem.q(self.values.dense())

    def scaled(self) -> tuple[Vector, Element]:
        numerators, denominator = self._scaled
        return self.problem.q(numerators, None, denominator), denominator


def action_values(problem: Problem, values: LazyVector) -> Extended:
    """Q, which is infinite if a next state's value is, and has no value if both infinities may follow."""
    matrix, infinite = problem.matrix, None
    if values.infinite is not None:
        up, down = (rows_with(values.infinite[matrix.columns] == side, matrix.starts) for side in (1, -1))
        infinite = np.where(up & down, NO_VALUE, up.astype(np.int8) - down)
    cycles = [c._replace(reaching=rows_with(c.reaching[matrix.columns], matrix.starts)) for c in cycles_of(values)]
    return Extended(_FiniteQ(problem, values), infinite, cycles)


class _Differences(LazyVector):
    def __init__(self, one: LazyVector, other: LazyVector) -> None:
        self.field, self.one, self.other = one.field, one, other

    def element(self, position: int) -> Element:
        return self.one.element(position) - self.other.element(position)

    def dense(self) -> Vector:
        return self.one.dense() - self.other.dense()


def advantages(q: LazyVector, values: LazyVector, owner: Array) -> Extended:
    """Q - V, which has no value where both are the same infinity."""
    mine = np.zeros(len(owner), dtype=np.int8) if q.infinite is None else q.infinite
    theirs = 0 * mine if values.infinite is None else values.infinite[owner]
    infinite = np.where((mine == NO_VALUE) | ((mine == theirs) & (mine != 0)), NO_VALUE, np.sign(mine - theirs))
    return Extended(_Differences(q, Gathered(values, owner)), infinite)


@dataclass(frozen=True, eq=False)
class Answer:
    """A policy and its values, in the sign of ``problem``'s rewards."""

    problem: Problem
    values: LazyVector
    rule: Rule | None  # None with no steps left
    greedy: Array | None = None  # by choice, where finding the optimum has shown it
    bias: LazyVector | None = None
    stages: list[Answer] = field(default_factory=list)  # with a horizon: by steps left, shared by every stage
    steps_left: int | None = None

    @property
    def earlier(self) -> list[Answer]:
        """This stage and all with fewer steps left; without a horizon, this answer alone."""
        return [self] if self.steps_left is None else self.stages[: self.steps_left + 1]

    @property
    def rules(self) -> list[Rule]:
        """Last step first."""
        return [stage.rule for stage in self.earlier if stage.rule is not None]

    @property
    def chain(self) -> Problem:
        assert self.rule is not None
        return self.problem.under(self.rule)
