"""Solving a line of points that differ in one parameter. This is the task that goes to a worker."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import Array, objects
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import field_of
from exactmdp.algebra.numbers import substitute
from exactmdp.algebra.ratio import SCALARS, parts
from exactmdp.errors import ExactMDPError
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import Assignment
from exactmdp.results.solution import solve
from exactmdp.results.values import to_float
from exactmdp.solvers.problem import numbers_of
from exactmdp.sweeping.formulas import COMPARISONS, UNBOUNDED, Formulas

# Past these, putting a point into the formulas is no faster than solving there.
_HIGHEST_DEGREE = 70
_MOST_STATES = 1000
_MOST_STATES_AGAINST_FLOATS = 30
_ONE_AT_A_TIME = threading.Lock()  # FLINT's precision and z3's context are global, and a worker may have threads


class Outcome(NamedTuple):
    """The optimum at one point, in the order of the states."""

    values: Array
    actions: Array  # None in a terminal state
    exact: bool
    error_bound: float
    reused: bool = False


@dataclass(frozen=True)
class Line:
    """Points in rising order of ``name``. They share the values of the other parameters."""

    name: str
    points: Sequence[Assignment]
    method: str
    tolerance: float
    kept: Sequence[int] | None  # the states to report


def solve_line(mdp: MDP, line: Line, done: Callable[[int], Any] = lambda _: None) -> list[Outcome]:
    """Points are solved one by one, unless a policy is seen to last long enough for its formulas to pay."""
    with _ONE_AT_A_TIME:
        return _Walk(mdp, line).outcomes(done)


def solve_lines(mdp: MDP, lines: Sequence[Line]) -> list[Outcome]:
    return [outcome for line in lines for outcome in solve_line(mdp, line)]


class _Walk:
    def __init__(self, mdp: MDP, line: Line) -> None:
        self.mdp, self.line = mdp, line
        self._solved: dict[int, Outcome] = {}
        self._policies: dict[int, int] = {}

    def solved(self, i: int) -> Outcome:
        if i not in self._solved:
            point, kept = self.line.points[i], self.line.kept
            model = self.mdp.assigned(point)
            with point.named_in_errors():
                result = solve(model, method=self.line.method, tolerance=self.line.tolerance)
            values = np.asarray(result.values) if kept is None else np.array(_values(result, kept))
            self._solved[i] = Outcome(values, _actions(result, kept), result.exact, result.error_bound)
            if model.horizon != 0:
                self._policies[i] = hash(result.policy.choices.tobytes())  # type: ignore[union-attr]
        return self._solved[i]

    @cached_property
    def along(self) -> MDP:
        """The model with only the line's parameter free."""
        others = {name: value for name, value in self.line.points[0].values.items() if name != self.line.name}
        return self.mdp.assigned(Assignment(others)) if others else self.mdp

    def price(self) -> int | None:
        """About how many points could be solved in the time that one region takes; None if formulas never pay."""
        size = len(self.mdp.definition.store.states)
        if self.line.method == "numeric" or size > _MOST_STATES or not self.mdp.exact or len(self.line.points) < 8:
            return None
        definition = self.along.definition
        field = field_of(numbers_of(definition))
        if not field.generators or not all(g.is_Symbol for g in field.generators):
            return None

        def degree(numbers: Any) -> int:
            found = (part for number in numbers for part in parts(field.element(number)))
            return max((part.degree() for part in found if not isinstance(part, SCALARS)), default=0)

        per_step = degree(definition.store.probabilities.table) + degree([definition.discount])
        highest = per_step * (size if definition.horizon is None else definition.horizon)
        if highest > _HIGHEST_DEGREE:
            return None
        return 4 + math.ceil(size / 50 + highest * max(size, highest) / 100)

    def outcomes(self, done: Callable[[int], Any]) -> list[Outcome]:
        count, found = len(self.line.points), []
        self.solved(0)  # so that a bad value is reported with its whole point
        price, next_try, region = self.price(), 0, None
        for i, point in enumerate(self.line.points):
            outcome: Outcome | None = region.at(point) if region and i not in self._solved else None
            if outcome is None and i not in self._solved:
                region = None
            if region is None and price and i >= next_try and i + 2 * price < count and self._lasts(i, 2 * price):
                region = self._region(point)
                if region is None or not region.holds(self.line.points[i + price]):
                    price *= 2  # it did not pay, so such waste is allowed only rarely
                next_try = i + price
            found.append(outcome or self.solved(i))
            done(1)
        return found

    def _lasts(self, i: int, points: int) -> bool:
        """The point ahead has to be solved anyway, so looking costs nothing."""
        exact = all([self.solved(i).exact, self.solved(i + points).exact])
        small = len(self.mdp.definition.store.states) <= _MOST_STATES_AGAINST_FLOATS
        return (exact or small) and self._policies.get(i) == self._policies.get(i + points)

    def _region(self, point: Assignment) -> _Region | None:
        try:
            return _Region(solve(self.along, at={self.line.name: point.values[self.line.name]}), self.line)
        except ExactMDPError:  # the point itself is solved, and its neighbours will speak for themselves
            return None


def _values(result: Any, kept: Sequence[int] | None) -> list[Any]:
    states = result.mdp.definition.store.states
    return [result.values[state] for state in (states if kept is None else map(states.__getitem__, kept))]


def _actions(result: Any, kept: Sequence[int] | None) -> Array:
    actions = np.full(len(result.values), None, dtype=object)
    if result.mdp.horizon != 0:
        store = result.mdp.definition.store
        live = ~store.is_terminal
        actions[live] = store.actions[result.policy.choices[live]].dense()
    return actions if kept is None else actions[kept]


class _Region:
    """One policy's formulas, for the points that meet their condition."""

    def __init__(self, solution: Any, line: Line) -> None:
        self._line, self._condition, formulas = line, solution.condition, Formulas()
        self._actions = _actions(solution, line.kept)
        self._formulas = [v if v in UNBOUNDED else formulas.product(v) for v in _values(solution, line.kept)]

    def holds(self, point: Assignment) -> bool:
        return bool(point.values[self._line.name].is_Rational) and _holds(self._condition, point.values)

    def at(self, point: Assignment) -> Outcome | None:
        rounded = point.inexact and self._line.method == "auto"
        if not self.holds(point):
            return None
        x = point.values[self._line.name]
        at, known = {self._line.name: fmpq(x.p, x.q)}, {}  # type: ignore[var-annotated]
        values = objects(f if isinstance(f, sympy.Basic) else to_sympy(f.exactly(at, known)) for f in self._formulas)
        if not rounded:
            return Outcome(values, self._actions, not point.inexact, 0, True)
        floats = np.array(list(map(to_float, values)))
        finite = np.array([v not in UNBOUNDED for v in values])
        bound = float(np.abs(floats[finite]).max(initial=0)) * ROUNDOFF * 1.01 + UNDERFLOW
        return Outcome(floats, self._actions, False, bound, True) if bound <= self._line.tolerance else None


def _holds(condition: Any, values: dict[str, Any]) -> bool:
    if isinstance(condition, (sympy.And, sympy.Or)):
        return (all if isinstance(condition, sympy.And) else any)(_holds(part, values) for part in condition.args)
    if not isinstance(condition, sympy.Rel):
        return condition is sympy.true
    left, right = (to_sympy(substitute(side, values)) for side in condition.args)
    return bool(COMPARISONS[condition.rel_op](constants.sign(left - right), 0))
