"""The two questions about a model with parameters: every region, or the one round a point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from exactmdp.algebra.orders import PointOrder
from exactmdp.algebra.ratio import parts
from exactmdp.errors import ExactMDPError, listing
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import Assignment
from exactmdp.regions.cells import Budget, Cell, Parametric
from exactmdp.regions.inequalities import Simplifier
from exactmdp.regions.line import walk
from exactmdp.regions.space import Zone, cover


def _flat_domain(mdp: MDP) -> ExactMDPError:
    shown = ", ".join(map(str, mdp.definition.domain.constraints[:12]))
    return ExactMDPError(f"the conditions {shown} leave a parameter no room to vary; fix its value with subs(...)")


def find_cells(mdp: MDP, budget: Budget) -> tuple[Sequence[Cell], list[Any] | None]:
    """Every region, and with one parameter the breakpoints."""
    model = Parametric(mdp)
    atoms = [g for g in (*model.field.generators, *model.domain.field.generators) if not g.is_Symbol]
    if atoms:
        raise ExactMDPError(
            f"regions need a model that is a ratio of polynomials in its parameters, and this one has {atoms[0]}; "
            "put a parameter or a fraction in its place, or use solve(mdp, at={...})"
        )
    cells, breakpoints = walk(model, budget) if len(mdp.parameters) == 1 else (cover(model, budget), None)
    if not cells:
        raise _flat_domain(mdp)
    return cells, breakpoints


def cell_at(mdp: MDP, point: Assignment) -> Cell:
    """The region that holds the point; on a border, one of those that meet there."""
    if missing := [name for name in mdp.parameters if name not in point.values or not point.values[name].is_number]:
        raise ExactMDPError(f"at= has no number for {listing(missing)}; give one for every parameter")
    if mdp.assigned(point).discount == 1 and mdp.discount != 1:
        raise ExactMDPError(f"with {point}: a symbolic discount lies in [0, 1); for discount 1 use solve(mdp.subs(...))")
    model = Parametric(mdp)
    if model.domain.inner_point is None:
        raise _flat_domain(mdp)
    order = PointOrder(model.field, point.values, model.domain.inner_point)
    with point.named_in_errors():
        answer = model.solve(order)
        fragile = (parts(fact.element)[0] for fact in model.graph_facts() + order.facts if fact.strict)
        if not all(map(order.sign_at_point, fragile)) and not model.holds_at(answer, point.values):
            raise ExactMDPError("the values jump at this point, so no region holds it; use solve(mdp.subs(...))")
    return Zone(Simplifier(model, None), answer, order)
