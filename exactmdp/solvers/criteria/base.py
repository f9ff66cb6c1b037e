"""What a criterion must give, and what follows from that for most of them."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.orders import Order
from exactmdp.errors import ExactMDPError, change, fixing, listing
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.definition import Definition
from exactmdp.model.domain import Domain, order_on
from exactmdp.model.policy import Rule
from exactmdp.solvers import passage, statistics
from exactmdp.solvers.answer import NO_VALUE, Answer, action_values, advantages, cycles_of
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem, compile_problem, start_of


class Criterion(ABC):
    """What the values of a model mean. Each method that takes an ``Answer`` is the result's attribute of that name."""

    label = "V"
    has_bias = False
    is_continuous = False  # the values are continuous in the model's numbers, and every greedy policy is optimal
    ranks_policies = False  # only the greedy policies are optimal, even where others have the same values

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    @abstractmethod
    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        """A policy's values. There is one rule, or one for each step, first step first."""

    @abstractmethod
    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        """The greatest values; costs have been negated."""

    def only_policy(self, problem: Problem, order: Order) -> Answer:
        """The optimum of a problem with no choice to make."""
        return replace(self.evaluate(problem, [Rule(problem.first[:-1])], order), greedy=np.ones(problem.size, bool))

    def holds(self, answer: Answer, domain: Domain) -> Boolean:
        """What the values need, besides what the domain and the graph of the model do."""
        return sympy.true

    def values(self, answer: Answer) -> LazyVector:
        return answer.values

    def lookahead(self, answer: Answer, problem: Problem) -> LazyVector:
        """Q, with this problem's rewards."""
        return action_values(problem, answer.values)

    def q_values(self, answer: Answer) -> LazyVector:
        return self.lookahead(answer, answer.problem)

    def continuation_values(self, answer: Answer) -> LazyVector:
        return self.lookahead(answer, answer.problem.unpaid())

    def initial_value(self, answer: Answer) -> LazyVector:
        return action_values(start_of(self.definition, answer.problem), answer.values)

    def bias(self, answer: Answer) -> LazyVector:
        if answer.bias is None:
            raise ExactMDPError(f"only the average criterion has a bias; use {change('criterion', 'average')}")
        return answer.bias

    def total(self, answer: Answer, name: str) -> LazyVector:
        """One named reward's values under the answer's policy."""
        own = self.definition.counting(self.definition.named[name])
        own = own if answer.steps_left is None else replace(own, horizon=answer.steps_left)
        field = answer.problem.field
        problem, order = compile_problem(own, field), order_on(field, own.domain)
        return type(self)(own).evaluate(problem, answer.rules[::-1], order).values

    def variance(self, answer: Answer) -> LazyVector:
        return statistics.variance(self.definition, answer)

    def visits(self, answer: Answer) -> LazyVector:
        return statistics.visits(self.definition, answer.chain)

    def occupancy(self, answer: Answer) -> LazyVector:
        return statistics.occupancy(self.definition, answer)

    def advantages(self, answer: Answer) -> LazyVector:
        q, values = self.rankings(answer)[-1]
        if cycles_of(q):
            raise ExactMDPError(f"whether Q is finite depends on the parameters; fix them with {fixing()} first")
        return advantages(q, values, answer.problem.graph.owner)

    def chain(self, answer: Answer) -> Problem:
        """The one chain that the policy follows at every step."""
        if answer.rule is None or not all(answer.rule.is_like(rule) for rule in answer.rules):
            raise ExactMDPError("the policy differs from step to step, so it has no one chain; evaluate one policy")
        return answer.chain

    def stationary_distribution(self, answer: Answer) -> LazyVector:
        return statistics.stationary_distribution(self.definition, self.chain(answer))

    def hitting_probability(self, answer: Answer, targets: Array) -> LazyVector:
        return passage.hitting_probability(self.chain(answer), targets)

    def hitting_time(self, answer: Answer, targets: Array) -> LazyVector:
        return passage.hitting_time(self.chain(answer), targets)

    def distribution(self, answer: Answer, steps: int | sympy.Symbol) -> LazyVector:
        if self.definition.is_continuous:
            raise ExactMDPError(
                "continuous time has no steps, and the distribution at a time is not served; "
                "read .stationary_distribution"
            )
        start = statistics.start_vector(self.definition, answer.problem, "the distribution depends")
        if not isinstance(steps, int):
            return passage.distribution_in(steps, self.chain(answer), start)
        if steps <= len(answer.rules):
            return passage.distribution(answer.problem, start, answer.rules[::-1][:steps])
        self.chain(answer)
        return passage.distribution(answer.problem, start, itertools.repeat(answer.rules[0], steps))

    def rankings(self, answer: Answer) -> list[tuple[LazyVector, LazyVector]]:
        """The scores by choice that actions are compared on, each breaking the ties of the one before.

        Beside each stands the value by state that the policy's own actions score.
        """
        return [(self.q_values(answer), answer.values)]

    def greedy(self, answer: Answer, order: Order) -> Array:
        """Which choices rank first in their state, or in floats may. None does where that depends on a parameter."""
        problem, owner = answer.problem, answer.problem.graph.owner
        flags, undecided = np.ones(len(owner), dtype=bool), np.zeros(problem.size, dtype=bool)
        for scores, _ in self.rankings(answer):
            if scores.infinite is not None:  # an action with no value ranks below every other
                ranks = np.where(scores.infinite == NO_VALUE, -2, scores.infinite * problem.sense)
                flags &= ranks == np.maximum.reduceat(np.where(flags, ranks, -3), problem.first[:-1])[owner]
            for cycle in cycles_of(scores):
                undecided |= problem.graph.owners_of(cycle.reaching) & (np.diff(problem.first) > 1)
            flags = problem.greedy(order, scores.dense() if problem.field.generators else scores.scaled()[0], flags)[2]
            undecided |= ~problem.graph.owners_of(flags)
            flags |= undecided[owner]
        return flags & ~undecided[owner]

    def names(self, states: Array) -> str:
        """The first few of the flagged states, for a message."""
        return listing(self.definition.store.states[i] for i in np.flatnonzero(states).tolist())
