"""The optimum: its values, its policy, and the regions of the parameters in which each policy is optimal."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.constants import to_float
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import Field, field_of
from exactmdp.budget import seconds_left
from exactmdp.display import tables
from exactmdp.errors import BudgetError, ExactMDPError, advice, change, fixing, option
from exactmdp.model.domain import conjunction
from exactmdp.model.mdp import EVERY_FEATURE, MDP, check_model
from exactmdp.model.policy import ActionMap
from exactmdp.model.substitution import ParameterValues, read_assignment
from exactmdp.regions.cells import Cell, PointCell
from exactmdp.regions.search import cell_at, find_cells
from exactmdp.results import conditions
from exactmdp.results.base import Result, lazy, without_repeats
from exactmdp.results.methods import Method, by_method
from exactmdp.results.values import ByCases, Value, Values
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.criteria import criterion_of
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.criteria.constrained import Bounded
from exactmdp.solvers.problem import compile_problem, divisors_of, exact_field, numbers_of

_SEARCH_SECONDS = 600
_LISTED_CHANGES = 12
_LISTED_STATES = 4  # a longer policy is shown by how it differs from the region before


def solve(
    mdp: MDP,
    *,
    method: str | Method = "auto",
    at: ParameterValues | None = None,
    tolerance: float | None = None,
    max_regions: int = 10_000,
    max_seconds: float | None = None,
    max_bytes: float | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values and policy. With free parameters, every region in which a policy is optimal.

    Parameters
    ----------
    method
        ``"exact"`` never gives a float. ``"numeric"`` gives floats with a true error bound. ``"auto"`` is exact
        unless the model is inexact or too large.
    at
        A value for each parameter. Only the region that holds this point is found, with no search. At an
        exceptional point, where the values jump, the answer holds at that point alone.
    tolerance
        The absolute error allowed on the numeric path. By default it is 1e-8, or what floats can reach.
    max_seconds, max_bytes, progress
        As for :func:`evaluate`. By default a search for regions has 600 seconds.
    max_regions
        The most regions to search for. The :class:`BudgetError` of a search carries those found so far.

    Examples
    --------
    >>> import exactmdp as em
    >>> robot = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)
    >>> em.solve(robot).breakpoints
    (5/9,)
    >>> dict(em.solve(robot.subs(gamma=0.9)).values)
    {'high': 1000/59, 'low': 900/59}
    """
    check_model(mdp, any_horizon=True, serves=EVERY_FEATURE)
    if mdp.definition.lacks_rewards and len(mdp.definition.store.actions) > len(mdp.definition.store.states):
        raise ExactMDPError(
            "the table has no reward column, so every policy is worth 0; add one, "
            f"give a table of rewards with {option('rewards')}{advice(', or ask for .reaching(targets)', '')}"
        )
    return _solve(mdp, Method.of(method, mdp.symbols, tolerance, max_seconds, max_bytes, progress, max_regions), at)


def _solve(mdp: MDP, method: Method, at: ParameterValues | None = None, *, keep_constants: bool = False) -> Solution:
    point, domain = None if at is None else read_assignment(mdp.parameters, at, {}), mdp.definition.domain
    if point is not None and mdp.definition.has_any_horizon:
        raise ExactMDPError(
            f"{option('at', '...')} needs a horizon that is a number; fix the parameters with {fixing()}"
        )
    if not mdp.parameters or mdp.definition.has_any_horizon:
        return _solve_numbers(mdp, method, keep_constants=keep_constants)
    budget = method.budget()
    if point is not None:
        with budget:
            cell = cell_at(mdp, point)
        if cell is None:
            with point.named_in_errors():
                there = _solve_numbers(mdp.subs(point.values), replace(method, name="exact"))
            cell = PointCell(there._answer, domain, {mdp.parameters[n]: x for n, x in point.values.items()}, there.mdp)
        return Solution(mdp, cell.answer, domain, method, budget, _cells=[cell], _is_local=True)
    budget.seconds = method.max_seconds or (_SEARCH_SECONDS if math.isinf(seconds_left()) else math.inf)
    try:
        with budget:
            cells = find_cells(mdp, method.max_regions)
    except BudgetError as error:
        error.regions = tuple(Region(mdp, c.answer, domain, method, method.budget(), _cells=[c]) for c in error.regions)
        raise
    budget.seconds = method.budget().seconds
    return Solution(mdp, cells[0].answer, domain, method, budget, _cells=cells)


def _optimum(mdp: MDP, field: Field, method: Method) -> Answer:
    problem = compile_problem(mdp.definition, field).maximising()
    return criterion_of(mdp.definition).optimise(problem, method.engine(field, mdp.definition.domain))


def _solve_numbers(mdp: MDP, method: Method, *, keep_constants: bool = False) -> Solution:
    irrational = bool(field_of(numbers_of(mdp.definition, rewards=False)).generators) and not (
        keep_constants or mdp.symbols
    )
    domain, budget = mdp.definition.domain, method.budget()

    def make(field: Field, numeric: bool) -> Solution:
        answer = _optimum(mdp, field, method)
        return Solution(mdp, answer, domain, method, budget, numeric, irrational, _cells=[Cell(answer, domain)])

    return by_method(make, mdp, None, method, budget, inexact=irrational or not mdp.exact)


class Sample(dict[str, sympy.Expr]):
    """A value for each parameter, found by its name or by its symbol."""

    def __missing__(self, key: object) -> sympy.Expr:
        if isinstance(key, sympy.Symbol):
            return self[key.name]
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key.name if isinstance(key, sympy.Symbol) else key)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Optimum(Result):
    _cells: Sequence[Cell]

    _kind = "Optimal values"

    @property
    def _criterion(self) -> Criterion:
        cell = self._cells[0]
        return criterion_of((cell.fixed if isinstance(cell, PointCell) else self.mdp).definition)

    def _deciding(self) -> Answer:
        self._only_cell("policy")
        return super()._deciding()

    def _only_one(self, wanted: str) -> None:
        self._only_cell(wanted)

    @lazy
    def prices(self) -> tuple[Value, ...]:
        """For each constraint, what one more unit of its limit adds to the value at the start.

        Where the best policy changes at this very limit, it lies between the worth of a unit more and of a unit less.
        """
        return tuple(map(self._number, self._bounded.prices))

    @property
    def _bounded(self) -> Bounded:
        if not isinstance(self._answer, Bounded):
            raise ExactMDPError(f"only constraints have prices; use {change('constraints')}")
        return self._answer

    def _number(self, element: Element) -> Value:
        exact = self._answer.problem.field.expression(element)  # type: ignore[attr-defined]
        return to_float(exact) if self._numeric else exact

    def layout(self, most: int | None) -> list[tables.Table]:
        return [*super().layout(most), *self._bound_tables()]

    def _bound_tables(self) -> list[tables.Table]:
        """With constraints: the chance of each action where the policy mixes, and the bounds."""
        if not self.mdp.constraints:
            return []
        mixed = ((s, a, p) for s, entry in self.policy.items() if isinstance(entry, dict) for a, p in entry.items())
        shares = [[tables.label(s), tables.label(a), to_float(p) if self._numeric else p] for s, a, p in mixed]
        rows = zip(self.mdp.constraints, map(self._number, self._bounded.reached), self.prices, strict=True)
        return [
            *[tables.Table("Where the policy mixes", ["state", "action", "probability"], shares)] * bool(shares),
            tables.Table("Constraints", ["bound", "total", "price"], list(rows)),
        ]

    def _only_cell(self, wanted: str) -> Cell:
        if len(self._cells) > 1:
            raise ExactMDPError(
                f"the optimal policy depends on the parameters, with {len(self._cells)} regions; "
                f"read .regions[i].{wanted}, or fix the parameters with {advice('.at(...)', '--set')}"
            )
        return self._cells[0]

    def _exact_answer(self, name: str) -> Answer:
        if self._criterion.has_bias or name not in ("q_values", "continuation_values", "initial_value"):
            return super()._exact_answer(name)  # these belong to this very policy
        found = _optimum(self.mdp, exact_field(self.mdp.definition), self._method)
        return found if self.steps_left is None else found.stages[self.steps_left]

    def _needed_by(self, name: str, *arguments: Any) -> Boolean:
        """The region is that of the values."""
        definition = self.mdp.definition
        if name == "variance" and self._answer.problem.field.generators:
            return conditions.for_variance(definition, self._answer, exact_field(definition))
        if name == "stationary_distribution" and self._may_lose_moves:
            return conditions.for_stationary_distribution(definition, self._answer, self._domain)
        return super()._needed_by(name, *arguments)

    @lazy
    def condition(self) -> Boolean:
        """Where the policy is optimal and the formulas hold. Elsewhere, :meth:`at` still gives the right answer."""
        if self.mdp.definition.has_any_horizon:
            return sympy.And(self.mdp.domain, self._criterion.holds(self._answer, self._domain), *self._divisors())
        return self._cells[0].condition() if len(self._cells) == 1 else self._cells[0].union(self._cells)

    def _divisors(self) -> list[Boolean]:
        return [sympy.Ne(divisor, 0) for divisor in divisors_of(self.mdp.definition)]

    @lazy
    def inequalities(self) -> tuple[Boolean, ...]:
        """What marks the region out within the model's domain, each solved for a parameter if possible."""
        return tuple(self._only_cell("inequalities").inequalities())

    @lazy
    def sample(self) -> Sample:
        """A rational point of the region, inside it unless an integer symbol allows none there."""
        return Sample({name: to_sympy(x) for name, x in (self._only_cell("sample").allowed_sample() or {}).items()})

    def at(self, mapping: ParameterValues | None = None, /, **values: object) -> Solution:
        """The optimum with parameters fixed. It is solved again, so it is right at exceptional points too."""
        return self._at_own_stage(_solve(self.mdp.subs(mapping, **values), self._method, keep_constants=True))

    @property
    def _is_point(self) -> bool:
        """Whether this is an exceptional point, where the values are those of the model with its parameters fixed."""
        return isinstance(self._cells[0], PointCell)

    @property
    def _where(self) -> Boolean:
        if len(self.mdp.parameters) < 2 or self._is_point or self.mdp.definition.has_any_horizon:
            return self.condition
        return conjunction(*self.inequalities, self.mdp.domain, *self._divisors())

    def _columns(self) -> dict[str, Callable[[Hashable], object]]:
        if self.steps_left == 0 or self.mdp.definition.store.is_chain:
            return super()._columns()
        greedy = {} if self.mdp.constraints else {"greedy": self.greedy_actions.cell}
        return super()._columns() | {"action": self.policy.cell} | greedy

    def _grids(self) -> list[Values | ActionMap]:
        if self.steps_left == 0 or self.mdp.definition.store.is_chain:
            return super()._grids()
        return [
            *super()._grids(),
            self.greedy_actions if self._criterion.is_continuous and not self.mdp.constraints else self.policy,
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Region(_Optimum):
    """A set of parameter values, with one optimal policy and its values in closed form."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(_Optimum):
    """The optimum, as :func:`solve` returns it. With several regions each value is a ``Piecewise``."""

    _is_local: bool = False  # only the region round one point was found

    @lazy
    def regions(self) -> tuple[Region, ...]:
        """In increasing order if there is one parameter. Without parameters there is one region."""
        shared = self._domain, self._method, self._budget, self._numeric, self._inexact
        answers = [cell.answer for cell in self._cells] if len(self._cells) > 1 else [self._answer]
        return tuple(Region(self.mdp, a, *shared, _cells=[cell]) for a, cell in zip(answers, self._cells, strict=True))

    @lazy
    def breakpoints(self) -> tuple[sympy.Expr, ...]:
        """With one parameter, the exact points between the regions; with ``at=``, its ends inside the domain."""
        if len(self.mdp.parameters) > 1:
            raise ExactMDPError(
                f"breakpoints need one free parameter; read .regions, or fix the others with {fixing()}"
            )
        return tuple(self._cells[0].ends() if self._is_local else (cell.last_end() for cell in self._cells[:-1]))

    @lazy
    def prices(self) -> tuple[Value, ...]:
        if len(self._cells) == 1 or not self.mdp.constraints:
            return super().prices
        cases = ([(price, region.condition) for price in region.prices] for region in self.regions)
        return tuple(sympy.Piecewise(*by_region, evaluate=False) for by_region in zip(*cases, strict=True))

    def _quantity(self, name: str, *arguments: Any) -> Any:
        if len(self._cells) == 1:
            return super()._quantity(name, *arguments)
        return self._mapping(name, ByCases([(r._quantity(name, *arguments), r.condition) for r in self.regions]))

    def stage(self, steps_left: int) -> Self:
        """With a horizon, the optimum when this many steps are left."""
        stage = super().stage(steps_left)
        if len(self._cells) == 1:
            return stage
        return _solve(self.mdp.replace(horizon=stage.steps_left), self._method)  # type: ignore[return-value]

    def _table(self, most: int | None) -> tables.Table:
        if len(self._cells) < 2:
            return super()._table(most)
        header = ["region", "where", *self.regions[0].table(0).header]
        rows = (
            [str(i), region.condition, *row] for i, region in enumerate(self.regions) for row in region.table(most).rows
        )
        return tables.Table.of(f"Optimal values in {len(self._cells)} regions", header, rows, most)

    def layout(self, most: int | None) -> list[tables.Table]:
        """With several regions: where each policy is optimal, and in the whole form the values in each region."""
        if len(self._cells) < 2:
            return super().layout(most)
        title = f"Optimal policies ({'exact' if self.exact else 'inexact model'}) in {len(self._cells)} regions"
        is_line, is_listed = len(self.mdp.parameters) == 1, _is_short(self.regions[0].policy)
        header = ["region", "where", "policy" if is_listed else "policy, then changes"]
        order = (0, 1, 2) if is_line else (0, 2, 1)  # inequalities are long, so they go last
        rows = ([str(i), cell.description(), self._changes(i, most)] for i, cell in enumerate(self._cells))
        overview = tables.Table.of(title, [header[k] for k in order], ([r[k] for k in order] for r in rows), most)
        found = [overview if is_line else replace(overview, where=self.mdp.domain)]
        for i, region in enumerate(self.regions if most is None else ()):
            table = without_repeats(region.table()).without("action")
            found.append(replace(table, title=f"Values in region {i}", where=sympy.true))
            found += region._bound_tables()
        return found

    def _changes(self, i: int, most: int | None) -> str:
        return policy_changes(self.regions[i].policy, self.regions[i - 1].policy if i else None, most)


def _is_short(policy: ActionMap) -> bool:
    return int(np.count_nonzero(np.diff(policy.mdp.definition.store.first) > 1)) <= _LISTED_STATES


def policy_changes(policy: ActionMap, before: ActionMap | None, most: int | None) -> str:
    """A short policy in full, and a long one by how it differs from the one before."""
    states = policy.differences(None if _is_short(policy) else before)
    changed = [
        f"{tables.label(state)}: {policy.outline(state)}"
        for state in itertools.islice(states, most and _LISTED_CHANGES + 1)
    ]
    shown = changed if most is None or len(changed) <= _LISTED_CHANGES else [*changed[:_LISTED_CHANGES], "..."]
    return ", ".join(shown) or ("" if before is None else "the same" + " first step" * bool(policy.mdp.horizon))
