"""Bounds on the totals of named rewards. ``solvers/bounded.py`` has the method."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace

import numpy as np
from flint import fmpq

from exactmdp.algebra.arrays import Coded, mask_of, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import RATIONALS
from exactmdp.algebra.numbers import read_number
from exactmdp.algebra.orders import RationalOrder, coded_signs
from exactmdp.display import printing
from exactmdp.display.decimals import with_decimal
from exactmdp.errors import ExactMDPError, Place, UndecidedError, change, error_at, option
from exactmdp.linear.vectors import Deferred, LazyVector, Repeating
from exactmdp.model.rewards import combined, weights_in
from exactmdp.solvers import bounded
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.criteria.average import Average
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.criteria.discounted import Discounted
from exactmdp.solvers.criteria.shortest_path import ShortestPath
from exactmdp.solvers.criteria.total import Total
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem, numbers_of, rewards_of, start_of


@dataclass(frozen=True, eq=False)
class Bounded(Answer):
    """For each bound, its total and what one more unit of its limit is worth."""

    optimum: bounded.Optimum | None = None
    reached: list[fmpq] = field(default_factory=list)
    prices: list[fmpq] = field(default_factory=list)


def _bias(chain: Problem) -> LazyVector:
    return LongRun(chain).bias()


class _Constrained(Criterion):
    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        if not problem.field.exact:
            raise UndecidedError("constraints are solved only in exact arithmetic")
        definition, bounds = self.definition, self.definition.bounds
        for constant in [*numbers_of(definition), *(bound.rhs for bound in bounds if not bound.rhs.is_Rational)]:
            is_power = definition.discounts is not None and constant in definition.discounts.table
            fix = "use a unit of time in which each duration is whole" if is_power else "write it as a decimal"
            message = f"they need rational numbers, and {printing.brief(constant)} is not one; {fix}"
            raise error_at(Place.of_option("constraints"), message)
        if definition.initial is None and not self.has_bias:
            raise error_at(
                Place.of_option("constraints"), f"they bound the totals from the start; use {change('initial')}"
            )
        signs = [1 if bound.rel_op == "<=" else -1 for bound in bounds]
        totals = [
            rewards_of(definition, problem, combined(definition, weights_in(b.lhs, list(definition.named))))
            for b in bounds
        ]
        costs = [total.with_table(total.table * sign) for total, sign in zip(totals, signs, strict=True)]
        limits = [sign * read_number(bound.rhs) for sign, bound in zip(signs, bounds, strict=True)]
        self._check(problem, costs)
        start = None if self.has_bias else start_of(definition, problem)
        try:
            optimum = bounded.maximise(problem, start, costs, limits)
            if not optimum.vertex.is_feasible:
                raise self._infeasible(problem, start, costs, limits)
            rule = optimum.rule(problem)
        except bounded.SeveralClasses:
            raise ExactMDPError(
                "constraints on long-run averages need a single recurrent class, and here the best use of the bounds "
                "splits the time among several; let every state lead to every other, or use a discount"
            ) from None
        return Bounded(
            problem,
            self._values(optimum, problem.rewards),
            rule,
            mask_of(rule.choices, problem.matrix.height),
            Deferred(RATIONALS, functools.partial(_bias, problem.under(rule))) if self.has_bias else None,
            optimum=optimum,
            reached=[
                sign * (limit - slack) for sign, limit, slack in zip(signs, limits, optimum.vertex.slacks, strict=False)
            ],
            prices=[sign * problem.sign * dual for sign, dual in zip(signs, optimum.vertex.duals, strict=False)],
        )

    def _values(self, optimum: bounded.Optimum, rewards: Coded) -> LazyVector:
        if not self.has_bias:
            return optimum.values(rewards)
        return Repeating(
            RATIONALS, Coded(objects([optimum.total(rewards)]), np.zeros(len(optimum.base.policy), dtype=np.int32))
        )

    def total(self, answer: Answer, name: str) -> LazyVector:
        if not isinstance(answer, Bounded) or answer.optimum is None:
            return super().total(answer, name)
        return self._values(answer.optimum, rewards_of(self.definition, answer.problem, self.definition.named[name]))

    def _infeasible(
        self, problem: Problem, start: Problem | None, costs: list[Coded], limits: list[fmpq]
    ) -> ExactMDPError:
        """For the first bound that cannot be met beside those before it."""
        for count, (cost, limit) in enumerate(zip(costs, limits, strict=True)):
            saving = replace(problem, rewards=cost.with_table(-cost.table))
            if (least := bounded.maximise(saving, start, costs[:count], limits[:count]).total(cost)) > limit:
                break
        bound = self.definition.bounds[count]
        best = with_decimal(to_sympy(least if bound.rel_op == "<=" else -least))
        beside = f" beside {' and '.join(map(printing.brief, self.definition.bounds[:count]))}" if count else ""
        return error_at(
            Place.of_option("constraints"),
            f"no policy has {printing.brief(bound)}{beside}; the {'least' if bound.rel_op == '<=' else 'most'} that "
            f"{printing.brief(bound.lhs)} can be is {best}, so loosen the bound to that",
        )

    def _check(self, problem: Problem, costs: list[Coded]) -> None:
        """At discount 1, going round a cycle must never help, so that the best policy ends."""
        graph, order = problem.graph, RationalOrder()
        if self.has_bias and graph.is_exit.any():
            ends = self.names(graph.owners_of(graph.is_exit))
            raise ExactMDPError(
                f"constraints on long-run averages need a process that goes on, and it ends in {ends}; use a total"
            )
        if self.has_bias or not problem.undiscounted:
            return
        if not (ending := graph.can_reach(graph.owners_of(graph.is_exit))).all():
            raise ExactMDPError(
                f"constraints at discount 1 need a way to end, and {self.names(~ending)} has none; "
                "use a discount below 1"
            )
        inner, signs = graph.end_components()[1], coded_signs(order, problem.rewards)
        helping = inner & np.any([signs > 0, *(coded_signs(order, cost) < 0 for cost in costs)], axis=0)
        if helping.any():
            raise ExactMDPError(
                f"constraints at discount 1 need cycles that help neither the reward nor a bound, and one through "
                f"{self.names(graph.owners_of(helping))} may; use a discount below 1"
            )
        if isinstance(self, Total) and (idle := graph.end_components(inner & (signs == 0))[0] >= 0).any():
            raise ExactMDPError(
                f"a policy can stay for ever among {self.names(idle)} at no loss, which constraints do not serve; use "
                f"{option('criterion', word='shortest_path')} to count only the policies that end, "
                "or a discount below 1"
            )


class ConstrainedDiscounted(_Constrained, Discounted):
    pass


class ConstrainedTotal(_Constrained, Total):
    pass


class ConstrainedShortestPath(_Constrained, ShortestPath):
    pass


class ConstrainedAverage(_Constrained, Average):
    pass
