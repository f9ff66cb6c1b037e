"""Solving a line of points that differ in one parameter. This is the task that goes to a worker."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import Array, objects
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW
from exactmdp.algebra.constants import to_float
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import field_of
from exactmdp.algebra.numbers import substitute
from exactmdp.algebra.ratio import SCALARS, parts
from exactmdp.errors import ExactMDPError
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import Assignment
from exactmdp.results.methods import Method
from exactmdp.results.solution import Solution, solve
from exactmdp.solvers.problem import numbers_of
from exactmdp.sweeping.formulas import COMPARISONS, UNBOUNDED, Formulas

# Past these, putting a point into the formulas is no faster than solving there.
_HIGHEST_DEGREE = 70
_MOST_STATES = 1000
_MOST_STATES_AGAINST_FLOATS = 30
# A policy must stay optimal for this many points, or as many as its formulas' degree, for its region to be sought.
# Timed on sweeps of 2 to 900 states, where a fixed 16 was up to half as slow again.
_LOOKAHEAD = 10


class Outcome(NamedTuple):
    """The optimum at one point, in the order of the states."""

    values: Array
    actions: Array  # None in a terminal state
    exact: bool
    error_bound: float
    reused: bool = False


class Line(NamedTuple):
    """Points in rising order of ``name``. They share the values of the other parameters."""

    name: str
    points: Sequence[Assignment]
    method: Method
    kept: Sequence[int] | None  # the states to report


def solve_line(mdp: MDP, line: Line, done: Callable[[int], object] = lambda _: None) -> list[Outcome]:
    """Each point is solved, unless it lies in the region of a policy that was also optimal some points ahead."""
    solved: dict[int, tuple[Outcome, int | None]] = {}  # each with a hash of its whole policy

    def solve_point(i: int) -> tuple[Outcome, int | None]:
        if i not in solved:
            solved[i] = _solve_point(mdp, line, line.points[i])
        return solved[i]

    def same_policy(i: int, j: int) -> bool:
        (here, policy), (there, later) = solve_point(i), solve_point(j)
        small = len(mdp.definition.store.states) <= _MOST_STATES_AGAINST_FLOATS
        return policy == later and (small or (here.exact and there.exact))

    solve_point(0)  # so that a bad value is reported with its whole point
    along, degree = _one_parameter_model(mdp, line) or (None, 0)
    ahead, region, found = max(_LOOKAHEAD, degree), None, []
    for i, point in enumerate(line.points):
        outcome = solved[i][0] if i in solved else region.at(point) if region else None
        if outcome is None and along is not None and i + ahead < len(line.points) and same_policy(i, i + ahead):
            region = _region_at(along, line, point)
            if region is None or region.at(line.points[i + ahead // 2]) is None:
                ahead *= 2  # so that few regions are found in vain
        found.append(outcome or solve_point(i)[0])
        done(1)
    return found


def solve_lines(mdp: MDP, lines: Sequence[Line]) -> list[Outcome]:
    return [outcome for line in lines for outcome in solve_line(mdp, line)]


def _solve_point(mdp: MDP, line: Line, point: Assignment) -> tuple[Outcome, int | None]:
    model = mdp.assigned(point)
    with point.named_in_errors():
        result = solve(model, method=line.method)
    values = np.asarray(result.values) if line.kept is None else np.array(_values(result, line.kept))
    policy = None if model.horizon == 0 else hash(result.policy.choices.tobytes())
    return Outcome(values, _actions(result, line.kept), result.exact, result.error_bound), policy


def _one_parameter_model(mdp: MDP, line: Line) -> tuple[MDP, int] | None:
    """The model with only the line's parameter free, and a bound on its values' degree. None if formulas are slower."""
    size = len(mdp.definition.store.states)
    if (
        line.method.name == "numeric"
        or size > _MOST_STATES
        or not mdp.exact
        or len(line.points) <= _LOOKAHEAD
        or mdp.constraints
    ):
        return None
    others = {name: value for name, value in line.points[0].values.items() if name != line.name}
    along = mdp.assigned(Assignment(others)) if others else mdp
    definition = along.definition
    field = field_of(numbers_of(definition))
    if not field.generators or not all(g.is_Symbol for g in field.generators):
        return None

    def degree(numbers: Iterable[object]) -> int:
        found = (part for number in numbers for part in parts(field.element(number)))
        return max((part.degree() for part in found if not isinstance(part, SCALARS)), default=0)

    per_step = degree(definition.store.probabilities.table) + degree([definition.discount])
    highest = per_step * (size if mdp.horizon is None else mdp.horizon)
    return (along, highest) if highest <= _HIGHEST_DEGREE else None


def _region_at(along: MDP, line: Line, point: Assignment) -> _Region | None:
    try:
        return _Region(solve(along, at={line.name: point.values[line.name]}), line)
    except ExactMDPError:  # the points are then solved one by one
        return None


def _values(result: Solution, kept: Sequence[int] | None) -> list[sympy.Expr]:
    states = result.mdp.definition.store.states
    return [result.values[state] for state in (states if kept is None else map(states.__getitem__, kept))]


def _actions(result: Solution, kept: Sequence[int] | None) -> Array:
    actions = np.full(len(result.values), None, dtype=object)
    if result.mdp.horizon != 0:
        store = result.mdp.definition.store
        live = ~store.is_terminal
        mixes = len(result.policy.choices) > len(live)
        actions[live] = objects(result.policy.values()) if mixes else store.actions[result.policy.choices[live]].dense()
    return actions if kept is None else actions[kept]


class _Region:
    """One policy's formulas, for the points that meet their condition."""

    def __init__(self, solution: Solution, line: Line) -> None:
        self._line, self._condition, formulas = line, solution.condition, Formulas()
        self._actions = _actions(solution, line.kept)
        self._formulas = [v if v in UNBOUNDED else formulas.product(v) for v in _values(solution, line.kept)]

    def at(self, point: Assignment) -> Outcome | None:
        x, rounded = point.values[self._line.name], point.inexact and self._line.method.name == "auto"
        if not x.is_Rational or not _holds(self._condition, point.values):
            return None
        at, known = {self._line.name: fmpq(x.p, x.q)}, {}  # type: ignore[var-annotated]
        values = objects(f if isinstance(f, sympy.Basic) else to_sympy(f.exactly(at, known)) for f in self._formulas)
        if not rounded:
            return Outcome(values, self._actions, not point.inexact, 0, True)
        floats = np.array(list(map(to_float, values)))
        finite = np.array([v not in UNBOUNDED for v in values])
        bound = float(np.abs(floats[finite]).max(initial=0)) * ROUNDOFF * 1.01 + UNDERFLOW
        return Outcome(floats, self._actions, False, bound, True) if bound <= self._line.method.target else None


def _holds(condition: sympy.Basic, values: dict[str, sympy.Expr]) -> bool:
    if isinstance(condition, (sympy.And, sympy.Or)):
        return (all if isinstance(condition, sympy.And) else any)(_holds(part, values) for part in condition.args)
    if not isinstance(condition, sympy.Rel):
        return condition is sympy.true
    left, right = (to_sympy(substitute(side, values)) for side in condition.args)
    return bool(COMPARISONS[condition.rel_op](constants.sign(left - right), 0))
