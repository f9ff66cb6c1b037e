"""A horizon of n steps, with values as formulas in n.

Under one policy, V(n + 1) = r + discount P V(n) is a linear recurrence. For the optimum, backward induction runs until
one policy stays greedy (Shapiro's turnpike, 1968). Each other action's advantage under it is a linear recurrence too.
If none is ever positive, then by induction that policy is optimal at every later step.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array, Vector, first_in_rows, mask_of
from exactmdp.algebra.fields import ExactField
from exactmdp.algebra.orders import Order
from exactmdp.errors import ExactMDPError, UndecidedError, advice, fixing
from exactmdp.linear.positivity import is_never_positive
from exactmdp.linear.recurrences import Formulas, formulas
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.domain import Domain
from exactmdp.model.graph import periods
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.criteria.horizon import Horizon
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem, final_values, start_of

_MOST_STEPS = 1024  # of backward induction, in which the policy must settle
_LONGEST_PERIOD = 60


def where_formulas_hold(vector: Formulas, positions: Sequence[int], domain: Domain, least: int = 0) -> Boolean:
    start, conditions = max([least, *map(vector.start, positions)]), []
    for divisor in dict.fromkeys(divisor for position in positions for divisor in vector.divisors(position)):
        if (signs := domain.possible_signs(divisor)) == {0}:
            raise UndecidedError(f"{divisor} is 0, so two eigenvalues are one; write equal constants in one way")
        conditions += [sympy.Ne(divisor, 0)] * (0 in signs)
    return sympy.And(sympy.Ge(vector.n, start, evaluate=False), *conditions)


class Qualified(LazyVector):
    """A formula that holds less widely than those ``given`` says where, as a ``Piecewise``."""

    def __init__(self, vector: Formulas, domain: Domain, given: Formulas | None = None) -> None:
        self.field, self.vector, self.domain, self.given = vector.field, vector, domain, given

    def expression(self, position: int) -> sympy.Expr:
        given = self.given
        start = 0 if given is None else max(1, *map(given.start, range(given.count)))
        where = where_formulas_hold(self.vector, [position], self.domain)
        if self.vector.start(position) <= start and (given is not None or not where.has(sympy.Ne)):
            return self.vector.expression(position)
        return sympy.Piecewise((self.vector.expression(position), where), evaluate=False)


class AnyHorizon(Criterion):
    is_continuous = True

    def _following(self, problem: Problem, rule: Rule, start: Vector, first: int) -> Formulas:
        assert isinstance(problem.field, ExactField)
        chain = problem.under(rule)
        return formulas(problem.field, chain.weights, chain.rewards, start, self.definition.horizon, first)

    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        problem = problem.as_stated()
        return Answer(problem, self._following(problem, rules[0], final_values(self.definition, problem), 0), rules[0])

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        if problem.matrix.height == problem.size:
            return self.only_policy(problem, engine.order)
        if problem.field.generators:
            raise UndecidedError(
                f"the optimum for every {self.definition.horizon} is proved only with rational numbers, and the model "
                f"has {problem.field.generators[0]}; fix it with {fixing()}, or evaluate one policy"
            )
        tried = set()
        for steps in (2**k for k in range(3, _MOST_STEPS.bit_length())):
            stages = Horizon(replace(self.definition, horizon=steps)).optimise(problem, engine).stages
            first, policy = _turnpike(problem, stages)
            if 2 * first <= steps and (key := (first, policy.tobytes())) not in tried:
                tried.add(key)
                start = stages[first].values.dense()
                if (greedy := self._proved(problem, policy, start, first)) is not None:
                    values = self._following(problem.as_stated(), Rule(policy), start * problem.sign, first)
                    return Answer(problem.as_stated(), values, Rule(policy), greedy)
        raise UndecidedError(
            f"no one policy was proved optimal from some step on, within {_MOST_STEPS:,} steps; the best action may "
            f"keep changing, so give a number with {fixing()}, or evaluate one policy"
        )

    def _proved(self, problem: Problem, policy: Array, start: Vector, first: int) -> Array | None:
        """The choices that always tie with the policy's, if none is ever better."""
        values = self._following(problem, Rule(policy), start, first)
        q, greedy = values.mapped(problem.weights, problem.rewards), mask_of(policy, problem.matrix.height)
        period = math.lcm(*np.unique(periods(problem.matrix.rows(policy))).tolist())
        own = list(map(q.element, policy.tolist()))
        for choice in np.flatnonzero(~greedy).tolist():
            advantage = q.element(choice) - own[problem.graph.owner[choice]]
            if advantage and not is_never_positive(
                values.series, advantage, period if period <= _LONGEST_PERIOD else 1
            ):
                return None
            greedy[choice] = not advantage
        return greedy

    def holds(self, answer: Answer, domain: Domain) -> Boolean:
        values = answer.values
        assert isinstance(values, Formulas)
        return where_formulas_hold(values, range(values.count), domain, values.first + (values.first > 0))

    def lookahead(self, answer: Answer, problem: Problem) -> LazyVector:
        assert isinstance(answer.values, Formulas)
        q = answer.values.mapped(problem.weights, problem.rewards, delay=1)
        return Qualified(q, self.definition.domain, answer.values)

    def initial_value(self, answer: Answer) -> LazyVector:
        assert isinstance(answer.values, Formulas)
        start = start_of(self.definition, answer.problem)
        return answer.values.mapped(start.matrix, start.rewards)

    def _needs_a_number(self, *_: object) -> NoReturn:
        fix = advice(f".at({self.definition.horizon}=...)", "--horizon")
        raise ExactMDPError(f"only V, Q and C are given as formulas in the number of steps; fix it with {fix}")

    variance = visits = occupancy = rankings = _needs_a_number  # type: ignore[assignment]


def _turnpike(problem: Problem, stages: Sequence[Answer]) -> tuple[int, Array]:
    """The earliest stage after which one policy is greedy in all that follow, and that policy."""
    first, always = len(stages) - 1, np.ones(problem.matrix.height, dtype=bool)
    while first and problem.graph.owners_of(kept := always & stages[first].greedy).all():
        first, always = first - 1, kept
    return first, first_in_rows(always, problem.first)
