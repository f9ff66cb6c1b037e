"""The two questions about a model with parameters: every region, or the one round a point."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import sympy
from flint import fmpq
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.numbers import read_number
from exactmdp.algebra.orders import OnBorderError, PointOrder
from exactmdp.algebra.ratio import parts
from exactmdp.budget import report
from exactmdp.errors import BudgetError, ExactMDPError, NoValueError, UndecidedError, advice, fixing, listing, option
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import Assignment
from exactmdp.regions.cells import Cell, Parametric
from exactmdp.regions.constrained import parametric
from exactmdp.regions.inequalities import Simplifier
from exactmdp.regions.line import IntervalCell, interval_around, walk
from exactmdp.regions.polyhedral import Walk, is_polyhedral
from exactmdp.regions.space import Cover, RecordedCell


def find_cells(mdp: MDP, most: float) -> Sequence[Cell]:
    """Every region. Past the budget, the error carries the cells found so far."""
    model, at = parametric(mdp), advice("solve(mdp, at={...})", "--at")
    if not model.is_line and (atoms := [g for g in model.field.generators if not g.is_Symbol]):
        culprit = max(atoms, key=lambda atom: len(atom.free_symbols))
        raise ExactMDPError(
            f"regions in several parameters need rational coefficients, and this model has {culprit}; put a "
            f"parameter or a fraction in its place, fix all but one parameter with {fixing()}, or use {at}"
            if culprit.is_number
            else f"regions need a model that is a ratio of polynomials in its parameters, and this one has {culprit}; "
            f"put a parameter in its place, or use {at}"
        )
    simplifier, found = Simplifier(model), list[Cell]()
    cover = None if len(mdp.parameters) == 1 else Walk(simplifier) if is_polyhedral(simplifier) else Cover(simplifier)
    report("regions")
    try:
        for cell in walk(model) if cover is None else cover.search():
            if len(found) >= most:
                raise BudgetError(f"there are more than {option('max_regions', f'{most:,}')}")
            found.append(cell)
            report(f"regions: {len(found):,}")
        cells: Sequence[Cell] = found if cover is None else cover.finished()
    except (BudgetError, UndecidedError) as error:
        if cover is None and isinstance(error, UndecidedError):
            raise
        kept = advice(f". The {len(found)} found so far are in this error's .regions", "")
        raise BudgetError(
            f"the search for regions stopped unfinished, as {getattr(error, 'cause', error)}{kept}; "
            f"use {at} for the region round one point, "
            f"narrow {option('assume')}, or raise the budget",
            found,
        ) from None
    if not cells:
        shown = ", ".join(map(str, model.domain.constraints[:12]))
        raise ExactMDPError(f"the conditions {shown} leave a parameter no room to vary; fix its value with {fixing()}")
    if model.domain.is_restricted and not (cells := [cell for cell in cells if cell.allowed_sample() is not None]):
        raise ExactMDPError(f"no value that the symbols allow meets {mdp.domain}; loosen {option('assume')}")
    return cells


class _Neighbourhood(Cell):
    """With one parameter, the inequalities come down to an interval, which is found when it is read."""

    def __init__(self, cell: RecordedCell) -> None:
        super().__init__(cell.answer, cell.domain)
        self.cell = cell

    @functools.cached_property
    def interval(self) -> IntervalCell:
        return interval_around(self.cell.model, self.answer, self.cell.order.facts, *self.sample().values())

    def sample(self) -> dict[str, fmpq]:
        return self.cell.sample()

    def allowed_sample(self) -> dict[str, fmpq] | None:
        return self.sample() if self.domain.admits(self.sample()) else self.interval.allowed_sample()

    def inequalities(self) -> list[Boolean]:
        return self.interval.inequalities()

    def condition(self) -> Boolean:
        return self.interval.condition()

    def ends(self) -> list[sympy.Expr]:
        return self.interval.ends()


def cell_at(mdp: MDP, point: Assignment) -> Cell | None:
    """The region that holds the point, or on a border one of those that do. An exceptional point is in none."""
    if missing := [name for name in mdp.parameters if name not in point.values or not point.values[name].is_number]:
        raise ExactMDPError(f"at= has no number for {listing(missing)}; give one for every parameter")
    if mdp.assigned(point).discount == 1 and mdp.discount != 1:
        return None
    model = parametric(mdp)
    for direction in _directions(model, point):
        order = PointOrder(model.field, point.values, direction)
        try:
            if not all(order.sign(f) > 0 for f, _ in model.domain.inequalities(model.field) if f):
                continue
            answer = model.solve(order)
        except NoValueError, OnBorderError:
            if not order.stepped_aside:
                return None
            continue
        jumps = (parts(fact.element)[0] for fact in model.graph_facts(answer) + order.facts if fact.strict)
        if all(map(order.sign_at_point, jumps)) or model.holds_at(answer, point.values):
            cell = RecordedCell(Simplifier(model), answer, order)
            return _Neighbourhood(cell) if model.is_line else cell
    return None


def _directions(model: Parametric, point: Assignment) -> Iterator[dict[str, fmpq]]:
    """Ways to step off a border: toward points of the domain, and away from them."""
    near = {name: read_number(x if x.is_Rational else x.evalf(30)) for name, x in point.values.items()}
    inside: list[dict[str, fmpq] | None] = list(
        itertools.islice(model.domain.trial_points(), 2 ** min(len(near), 4))
    ) or [model.domain.inner_point]
    for target in filter(None, inside):
        toward = {name: target[name] - x or fmpq(1, 1000) for name, x in near.items()}
        yield toward
        yield {name: -step for name, step in toward.items()}
