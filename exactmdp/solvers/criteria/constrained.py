"""Bounds on the totals of named rewards. ``solvers/bounded.py`` has the method."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from exactmdp.algebra.arrays import Coded, Element, mask_of, objects
from exactmdp.algebra.fields import ExactField
from exactmdp.algebra.numbers import read_number
from exactmdp.algebra.orders import ExactOrder, coded_signs
from exactmdp.algebra.ratio import parts
from exactmdp.display import printing
from exactmdp.display.decimals import with_decimal
from exactmdp.errors import ExactMDPError, NoValueError, Place, UndecidedError, change, error_at, option
from exactmdp.linear.vectors import Deferred, LazyVector, Repeating
from exactmdp.model.policy import Rule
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
from exactmdp.solvers.problem import Problem, rewards_of, start_of


@dataclass(frozen=True, eq=False)
class Bounded(Answer):
    """For each bound, its total and what one more unit of its limit is worth."""

    optimum: bounded.Optimum | None = None
    reached: list[Element] = field(default_factory=list)
    prices: list[Element] = field(default_factory=list)
    value: Element = 0  # at the start


def is_feasible(optimum: bounded.Optimum, order: ExactOrder) -> bool:
    """Whether the policy is one, and keeps the bounds. At discount 1 it must keep its graph as well."""
    shares = (share for row in optimum.shares.values() for share in row.values())
    is_policy = _none_negative(shares, order, strict=optimum.base.problem.undiscounted)
    return _none_negative([*optimum.vertex.point, *optimum.vertex.slacks], order) and is_policy


def _none_negative(elements: Iterable[Element], order: ExactOrder, *, strict: bool = False) -> bool:
    """Unlike a policy's determinant, that of a basis may vanish, so the denominators' signs are recorded too."""
    pairs = list(map(parts, elements))
    tops, bottoms = (objects(pair[k] for pair in pairs) for k in (0, 1))
    return bool((order.signs(tops, strict=strict) * order.signs(bottoms, strict=True) >= 0).all())


def _record_proof(optimum: bounded.Optimum, order: ExactOrder) -> None:
    if not all(generator.is_number for generator in optimum.field.generators):
        is_proved = is_feasible(optimum, order) and _none_negative([*optimum.vertex.duals, *optimum.shortfalls], order)
        assert is_proved


def _bias(problem: Problem, rule: Rule) -> LazyVector:
    return LongRun(problem.under(rule)).bias()


class Constrained(Criterion):
    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        definition, order, numbers = self.definition, engine.order, problem.field
        if not isinstance(order, ExactOrder) or not isinstance(numbers, ExactField):
            raise UndecidedError(
                "constraints have no method in floats, and this model's irrational probabilities or discounts make "
                "exact work slow (decimals in their place would not)"
            )
        if definition.initial is None and not self.has_bias:
            raise error_at(
                Place.of_option("constraints"), f"they bound the totals from the start; use {change('initial')}"
            )
        signs, costs = self._signs, self._costs(problem)
        limits = [
            sign * numbers.element(read_number(bound.rhs)) for sign, bound in zip(signs, definition.bounds, strict=True)
        ]
        self.check(problem, order)
        start = None if self.has_bias else start_of(definition, problem)
        try:
            optimum = bounded.maximise(problem, start, costs, limits, order)
            if not optimum.vertex.is_feasible:
                raise self._infeasible(problem, start, costs, limits, order)
            rule = optimum.rule(problem)
        except bounded.SeveralClasses:
            raise ExactMDPError(
                "constraints on long-run averages need a single recurrent class, and here the best use of the bounds "
                "splits the time among several; let every state lead to every other, or use a discount"
            ) from None
        _record_proof(optimum, order)
        return Bounded(
            problem,
            self._values(optimum, problem.rewards),
            rule,
            mask_of(rule.choices, problem.matrix.height),
            Deferred(numbers, functools.partial(_bias, problem, rule)) if self.has_bias else None,
            optimum=optimum,
            value=optimum.total(problem.rewards),
            reached=[
                sign * (limit - slack) for sign, limit, slack in zip(signs, limits, optimum.vertex.slacks, strict=False)
            ],
            prices=[sign * problem.sign * dual for sign, dual in zip(signs, optimum.vertex.duals, strict=False)],
        )

    @property
    def _signs(self) -> list[int]:
        return [1 if bound.rel_op == "<=" else -1 for bound in self.definition.bounds]

    def _costs(self, problem: Problem) -> list[Coded]:
        """What each bound keeps down."""
        definition, names = self.definition, list(self.definition.named)
        totals = (
            rewards_of(definition, problem, combined(definition, weights_in(b.lhs, names))) for b in definition.bounds
        )
        return [total.with_table(total.table * sign) for total, sign in zip(totals, self._signs, strict=True)]

    def _values(self, optimum: bounded.Optimum, rewards: Coded) -> LazyVector:
        if self.has_bias:
            everywhere = np.zeros(len(optimum.base.policy), dtype=np.int32)
            return Repeating(optimum.field, Coded(objects([optimum.total(rewards)]), everywhere))
        return optimum.values(rewards)

    def total(self, answer: Answer, name: str) -> LazyVector:
        if not isinstance(answer, Bounded) or answer.optimum is None:
            return super().total(answer, name)
        paid = rewards_of(self.definition, answer.problem, self.definition.named[name])
        return self._values(answer.optimum, paid)

    def _infeasible(
        self, problem: Problem, start: Problem | None, costs: list[Coded], limits: list[Element], order: ExactOrder
    ) -> ExactMDPError:
        """For the first bound that cannot be met beside those before it."""
        for count, (cost, limit) in enumerate(zip(costs, limits, strict=True)):
            saving = replace(problem, rewards=cost.with_table(-cost.table))
            optimum = bounded.maximise(saving, start, costs[:count], limits[:count], order)
            _record_proof(optimum, order)
            if not _none_negative([limit - (least := optimum.total(cost))], order):
                break
        bound = self.definition.bounds[count]
        best = with_decimal(optimum.field.expression(self._signs[count] * least))
        beside = f" beside {' and '.join(map(printing.brief, self.definition.bounds[:count]))}" if count else ""
        return NoValueError(
            f"no policy has {printing.brief(bound)}{beside}; the {'least' if bound.rel_op == '<=' else 'most'} that "
            f"{printing.brief(bound.lhs)} can be is {best}, so loosen the bound to that"
        ).within(Place.of_option("constraints"))

    def check(self, problem: Problem, order: ExactOrder) -> None:
        """At discount 1, going round a cycle must never help, so that the best policy ends."""
        graph = problem.graph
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
        inner = graph.end_components()[1]
        signs, helping = np.zeros(len(inner), dtype=np.int8), np.zeros_like(inner)
        signs[inner] = coded_signs(order, problem.rewards[inner])
        savings = (coded_signs(order, cost[inner]) < 0 for cost in self._costs(problem))
        helping[inner] = np.any([signs[inner] > 0, *savings], axis=0)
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


class ConstrainedDiscounted(Constrained, Discounted):
    pass


class ConstrainedTotal(Constrained, Total):
    pass


class ConstrainedShortestPath(Constrained, ShortestPath):
    pass


class ConstrainedAverage(Constrained, Average):
    pass
