"""What the searches share: the model in symbols, and the *cell*, a part of parameter space with its answer."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import sympy
from flint import fmpq
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.fields import Functions, field_of
from exactmdp.algebra.orders import ExactOrder, Fact, Order, PointOrder, coded_signs
from exactmdp.algebra.ratio import SCALARS, Ratio, parts
from exactmdp.budget import spend
from exactmdp.errors import ExactMDPError, NoValueError
from exactmdp.linear.vectors import Deferred, LazyVector
from exactmdp.model.domain import Constraint, Domain, read_assumptions
from exactmdp.model.mdp import MDP
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.criteria import criterion_of
from exactmdp.solvers.exact import ExactEngine, evaluate_policy
from exactmdp.solvers.problem import Problem, compile_problem, divisors_of, exact_field, numbers_of, start_of

_KEPT_STATES = 60  # the values of a larger model are found again when read, as there may be thousands of regions


class Cell:
    """An answer with the set on which it holds. This base class is the one region of a model without parameters."""

    def __init__(self, answer: Answer, domain: Domain) -> None:
        self.answer, self.domain = answer, domain

    def inequalities(self) -> list[Boolean]:
        """What marks the set out within the domain."""
        return []

    def condition(self) -> Boolean:
        return sympy.true

    def description(self) -> Boolean:
        return sympy.And(*self.inequalities())

    def sample(self) -> dict[str, fmpq]:
        return {}

    def allowed_sample(self) -> dict[str, fmpq] | None:
        """A point that ``subs`` accepts, which for an integer symbol may lie on the border. None if there is none."""
        point = self.sample()
        if self.domain.admits(point):
            return point
        for piece in sympy.Or.make_args(sympy.to_dnf(self.condition())):
            unequal = [part for part in sympy.And.make_args(piece) if isinstance(part, sympy.Ne)]
            constraints = read_assumptions([part for part in sympy.And.make_args(piece) if part not in unequal])
            constraints += [Constraint((part.lhs - part.rhs) ** 2, True) for part in unequal]
            if (found := self.domain.narrowed(constraints).allowed_point()) is not None:
                return found
        return None

    def union(self, cells: Sequence[Self]) -> Boolean:
        """The condition that one of all the cells holds."""
        return sympy.Or(*(cell.condition() for cell in cells))

    def ends(self) -> list[sympy.Expr]:
        """With one parameter, where the cell ends inside the domain."""
        raise ExactMDPError("breakpoints need a model that is a ratio of polynomials in its parameter; read .condition")

    def last_end(self) -> sympy.Expr:
        return self.ends()[-1]


class PointCell(Cell):
    """An exceptional point, which is in no region. The answer is that of the ``fixed`` model."""

    def __init__(self, answer: Answer, domain: Domain, point: dict[sympy.Symbol, sympy.Expr], fixed: MDP) -> None:
        super().__init__(answer, domain)
        self.point, self.fixed = point, fixed

    def inequalities(self) -> list[Boolean]:
        return [sympy.Eq(symbol, value, evaluate=False) for symbol, value in self.point.items()]

    def condition(self) -> Boolean:
        return self.description()

    def sample(self) -> dict[str, fmpq]:
        return {symbol.name: value for symbol, value in self.point.items()}

    def ends(self) -> list[sympy.Expr]:
        inside = all(Constraint(c.value.xreplace(self.point), True).relation() for c in self.domain.constraints)
        return list(self.point.values()) if inside else []


def _same_infinities(one: LazyVector, other: LazyVector) -> bool:
    if one.infinite is None or other.infinite is None:
        return one.infinite is other.infinite
    return np.array_equal(one.infinite, other.infinite)


def _distinct_pairs(one: LazyVector, other: LazyVector) -> Iterator[tuple[Element, Element]]:
    for pair in {tuple(map(id, pair)): pair for pair in zip(one.dense(), other.dense(), strict=True)}.values():
        spend()
        yield pair


class Parametric:
    """A model compiled over rational functions of its parameters."""

    def __init__(self, mdp: MDP) -> None:
        self.definition, self.domain, self.criterion = (
            mdp.definition,
            mdp.definition.domain,
            criterion_of(mdp.definition),
        )
        field = field_of([*exact_field(self.definition).generators, *self.domain.field.generators])
        assert isinstance(field, Functions)
        self.field, self.problem = field, compile_problem(self.definition, field).maximising()
        self.divisors = [parts(field.element(d))[0] for d in divisors_of(self.definition)]
        self._engine: ExactEngine | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_engine": None}

    @functools.cached_property
    def condition(self) -> Boolean:
        """Where the model is defined."""
        return sympy.And(self.domain.condition, *(sympy.Ne(self.field.expression(d), 0) for d in self.divisors))

    @functools.cached_property
    def prices(self) -> list[int]:
        """The positions of the field's generators that only the rewards hold."""
        others = field_of(numbers_of(self.definition, rewards=False)).generators
        return [i for i, generator in enumerate(self.field.generators) if generator not in others]

    @property
    def is_line(self) -> bool:
        """Whether it is a ratio of polynomials in one parameter, with coefficients that may be irrational."""
        return [g for g in self.field.generators if not g.is_number] == list(self.domain.parameters.values()) and (
            len(self.domain.parameters) == 1
        )

    @property
    def is_continuous(self) -> bool:
        """Whether a policy is optimal exactly where no action is better, so that one solve gives its whole region."""
        return self.criterion.is_continuous

    def graph_facts(self, answer: Answer) -> list[Fact]:
        """Values that are not continuous rest on no probability being 0."""
        if self.criterion.is_continuous:
            return []
        stated = self.definition.stated.probabilities.table  # rates, or the low ends of intervals
        table = list(self.problem.matrix.weights.table if self.definition.source is None else self.field.vector(stated))
        if self.definition.initial is not None and answer.values.infinite is not None:
            table += list(start_of(self.definition, self.problem).matrix.weights.table)
        return [Fact(p, 1, True) for p in table if not isinstance(p, SCALARS)]

    def solve(self, order: Order, *, is_near: bool = False) -> Answer:
        """``is_near`` says that the point is beside the last one, whose policy is then the best start."""
        self._engine = ExactEngine(order, self._engine if is_near else None)
        return self.criterion.optimise(self.problem, self._engine)

    def to_keep(self, answer: Answer) -> Answer:
        if self.problem.undiscounted or answer.steps_left is not None or self.problem.size <= _KEPT_STATES:
            return answer
        again = functools.partial(evaluate_policy, answer.problem, answer.rules[0].choices)
        starts = [] if self.definition.initial is None else self.definition.initial.states.tolist()
        known = {state: answer.values.element(state) for state in starts if len(starts) == 1}
        return dataclasses.replace(answer, values=Deferred(self.field, again, known))

    def same_policy(self, one: Answer, other: Answer) -> bool:
        return all(np.array_equal(a.choices, b.choices) for a, b in zip(one.rules, other.rules, strict=True))

    def same_values(self, one: Answer, other: Answer) -> bool:
        """Whether the formulas are the same, at every stage."""
        if self.definition.has_intervals:
            tables = zip(
                *([stage.problem.matrix.weights.dense() for stage in a.earlier] for a in (one, other)), strict=True
            )
            if any(p - q for pair in tables for p, q in zip(*pair, strict=True)):
                return False
        if self.criterion.is_continuous or self.criterion.ranks_policies:
            return self.same_policy(one, other)  # it takes the first greedy action, so it and the values fix each other
        pairs = _distinct_pairs(one.values, other.values)
        return _same_infinities(one.values, other.values) and all(self.field.is_zero(a - b) for a, b in pairs)

    def may_overlap(self, one: Answer, other: Answer) -> bool:
        """Whether both may be right on an open set."""
        return self.same_values(one, other)

    def rests_on_signs(self, answer: Answer) -> bool:
        """Whether the policy may stop attaining the values although their formulas stay the same."""
        return answer.values.infinite is not None and bool((answer.values.infinite > 0).any())

    def attains(self, answer: Answer, order: ExactOrder) -> bool:
        """Whether the answer's policy has its values at another point, where they are known to be optimal."""
        try:
            values = self.criterion.evaluate(self.problem, answer.rules, order).values
        except NoValueError:
            return False
        return all(values.infinity(i) == answer.values.infinity(i) for i in range(self.problem.size))

    def problem_at(self, order: PointOrder) -> Problem:
        """Without the outcomes whose probability is 0 at the point."""
        matrix = self.problem.matrix
        return dataclasses.replace(self.problem, matrix=matrix.keeping(coded_signs(order, matrix.weights) > 0))

    def holds_at(self, answer: Answer, point: dict[str, sympy.Expr]) -> bool:
        """Whether every formula of an undiscounted answer is right at a point on its border."""
        if self.definition.has_intervals:
            return False
        order, criterion = PointOrder(self.field, point), self.criterion
        problem = self.problem_at(order)

        def agree(formulas: LazyVector, there: LazyVector) -> bool:
            for value, true in _distinct_pairs(formulas, there):
                if (isinstance(value, Ratio) and not order.sign(value.denominator)) or order.sign(true - value):
                    return False
            return _same_infinities(formulas, there)

        try:
            best, own = (
                criterion.optimise(problem, ExactEngine(order)),
                criterion.evaluate(problem, answer.rules, order),
            )
        except NoValueError:
            return False
        if criterion.ranks_policies and (best.greedy is None or not best.greedy[answer.rules[0].choices].all()):
            return False
        has_mean = self.definition.initial is not None and answer.values.infinite is not None
        if has_mean and not coded_signs(order, start_of(self.definition, problem).matrix.weights).all():
            return False
        return (
            all(agree(answer.values, other.values) for other in (own, best))
            and _same_infinities(criterion.q_values(answer), criterion.q_values(own))
            and (not criterion.has_bias or agree(criterion.bias(answer), criterion.bias(own)))
        )
