"""A model's numbers in one field, with the two halves of the Bellman operator.

    Q(s, a) = r(s, a) + sum over s' of W(s, a, s') v(s')        W is the discount times P
    (Tv)(s) = max over a of Q(s, a)

Every criterion, trace and export gets the first from ``Problem.q`` and the second from ``Problem.greedy``
(Puterman, *Markov Decision Processes*, section 6.2).
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, lengths_of, objects, offsets, times
from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.algebra.fields import RATIONALS, UNSCALED_ROUNDINGS, ExactField, Field, Floats, field_of
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.numbers import read_number
from exactmdp.algebra.orders import Order
from exactmdp.model.columns import is_nonzero
from exactmdp.model.definition import Definition, Paid
from exactmdp.model.domain import nonzero_divisors
from exactmdp.model.graph import Graph
from exactmdp.model.policy import Plan, Rule
from exactmdp.model.rewards import BY_STATE, weights_in


@dataclass(frozen=True, eq=False)
class Problem:
    """Choices grouped by state, each with its expected reward and a row of probabilities. An empty row ends."""

    field: Field
    first: Array
    matrix: Matrix
    rewards: Coded
    discount: Element
    undiscounted: bool
    sense: int = 1  # -1 if less is better
    sign: int = 1  # -1 if the rewards are the negatives of the model's
    discounted: Matrix | None = None  # W, where each choice has its own discount; ``discount`` is then the greatest
    durations: Coded | None = None  # by choice, where they are not all 1
    denominators: Coded | None = None  # by choice, what an average is per unit of: the durations, or a ratio's

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def size(self) -> int:
        return len(self.first) - 1

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.first, self.matrix.starts, self.matrix.columns)

    @cached_property
    def weights(self) -> Matrix:
        """The probabilities times the discount."""
        if self.undiscounted:
            return self.matrix
        if self.discounted is not None:
            return self.discounted
        probabilities = self.matrix.weights
        return self.matrix.with_weights(probabilities.with_table(times(probabilities.table, self.discount)))

    def q(self, values: Vector, choices: Array | None = None, denominator: Element = 1) -> Vector:
        """Q for these choices, or for all. If the values are numerators over a ``denominator``, so is Q."""
        weights, rewards = (
            (self.weights, self.rewards) if choices is None else (self.weights.rows(choices), self.rewards[choices])
        )
        return times(rewards.dense(), denominator) + self.field.product(weights, values)

    def advantages(self, values: Vector, choices: Array | None = None, denominator: Element = 1) -> Vector:
        """Q - V."""
        owners = self.graph.owner if choices is None else self.graph.owner[choices]
        return self.q(values, choices, denominator) - values[owners]

    def greedy(self, order: Order, q: Vector, among: Array | None = None) -> tuple[Vector, Array, Array]:
        """Each state's best Q, the first choice that has it, and which have it; of all choices, or ``among`` some."""
        if self.sense < 0:
            values, policy, flags = self.maximising().greedy(order, -q, among)
            return -values, policy, flags
        if among is None:
            return order.maxima(q, self.first)
        choices, flags = np.flatnonzero(among), among.copy()
        values, best, flags[choices] = order.maxima(q[choices], offsets(among)[self.first])
        return values, choices[best], flags

    def maximising(self) -> Problem:
        """With costs turned into rewards, so that optimisers need only maximise."""
        if self.sense > 0:
            return self
        return replace(self, rewards=self.rewards.with_table(-self.rewards.table), sense=1, sign=-self.sign)

    def as_stated(self) -> Problem:
        """With costs as costs again."""
        return (
            self
            if self.sign > 0
            else replace(self, rewards=self.rewards.with_table(-self.rewards.table), sense=-1, sign=1)
        )

    def unpaid(self) -> Problem:
        """With no rewards, so that Q is the continuation value."""
        return replace(self, rewards=Coded(self.field.constants(1), np.zeros(self.matrix.height, dtype=np.int32)))

    def under(self, rule: Rule) -> Problem:
        """The chain that a policy induces: a problem with one choice for each state."""
        if self.matrix.height == self.size == len(rule.choices):
            return self
        starts = rule.starts
        shares = (
            None
            if rule.shares is None or starts is None
            else probabilities_in(self.field, rule.shares, starts, rule.inexact)
        )

        def rows(matrix: Matrix) -> Matrix:
            taken = matrix.rows(rule.choices)
            if shares is None:
                return taken
            return Matrix(
                taken.starts[starts],
                taken.columns,
                taken.weights.combine(shares[taken.entry_rows], operator.mul),
                taken.width,
            )

        def means(column: Coded) -> Coded:
            return (
                column[rule.choices]
                if shares is None or starts is None
                else self.field.means(shares, column[rule.choices], starts)
            )

        return replace(
            self,
            first=np.arange(self.size + 1),
            matrix=rows(self.matrix),
            rewards=means(self.rewards),
            discounted=self.discounted and rows(self.discounted),
            durations=self.durations and means(self.durations),
            denominators=self.denominators and means(self.denominators),
        )

    def timed(self, by_state: Vector) -> Vector:
        """Each state's amount, times the denominator of each of its choices."""
        spread = by_state[self.graph.owner]
        return spread if self.denominators is None else spread * self.denominators.dense()

    def stopping_at(self, stopped: Array) -> Problem:
        """With the flagged choices paying nothing and ending the process."""
        rewards = extended(self.field, self.rewards.table, self.field.constants(1))
        codes = np.where(stopped, len(self.rewards.table), self.rewards.indices)
        return replace(self, matrix=self.matrix.without_rows(stopped), rewards=Coded(rewards, codes))


def extended(field: Field, vector: Vector, more: Vector) -> Vector:
    """The two, end to end."""
    both = field.constants(len(vector) + len(more))
    both[: len(vector)], both[len(vector) :] = vector, more
    return both


def _in_bounds(definition: Definition) -> Coded:
    """Their limits and weights."""
    names = list(definition.named)
    return Coded(
        objects(read_number(x) for b in definition.bounds for x in (b.rhs, *weights_in(b.lhs, names).values()))
    )


def _columns(definition: Definition, plan: Plan | None, *, rewards: bool) -> list[Coded]:
    store = definition.store
    columns = [Coded(objects([definition.discount])), store.probabilities]
    columns += [definition.initial.probabilities] if definition.initial else []
    columns += filter(None, (definition.durations, definition.discounts))
    columns += [definition.stated.probabilities] if definition.has_intervals else []
    columns += definition.denominator.columns() if definition.denominator else []
    columns += [_in_bounds(definition)] if rewards and definition.bounds else []
    columns += [c for paid in (definition.paid, *definition.named.values()) for c in paid.columns() if rewards]
    return columns + [rule.shares for rule in (plan.rules if plan else ()) if rule.shares is not None]


def numbers_of(definition: Definition, plan: Plan | None = None, *, rewards: bool = True) -> Iterator[Number]:
    """Each distinct number that is not rational."""
    for column in _columns(definition, plan, rewards=rewards):
        if column.table.dtype == object and set(map(type, column.table)) != {fmpq}:
            yield from (number for number in column.table if not isinstance(number, fmpq))


def divisors_of(definition: Definition, plan: Plan | None = None) -> list[sympy.Expr]:
    """What the model divides by, that may be 0. A sum of rates never is."""
    if not definition.is_continuous:
        return nonzero_divisors(numbers_of(definition, plan))
    given = [*definition.stated.columns(), *(c for kind in BY_STATE for c in definition.further.get(kind, {}).values())]
    return nonzero_divisors(x for column in (*given, _in_bounds(definition)) for x in column.table)


def exact_field(definition: Definition, plan: Plan | None = None) -> ExactField:
    parameters = (plan.domain if plan else definition.domain).parameters.values()
    return field_of([*numbers_of(definition, plan), *parameters])


def float_field(definition: Definition, plan: Plan | None = None) -> Floats:
    """A probability is rounded when read, discounted and mixed, and once more for each term of a sum that scales it."""
    store, roundings, reading = definition.store, 6 if definition.discounts is None else 10, 10 + UNSCALED_ROUNDINGS
    if definition.inexact:
        roundings += (
            reading
            + int(lengths_of(store.starts).max())
            + (len(definition.initial.states) if definition.initial else 0)
        )
    if plan is not None and plan.inexact:
        roundings += reading + int(np.diff(store.first).max())
    return Floats(roundings)


def values_in(field: Field, numbers: Coded) -> Coded:
    return numbers.with_table(field.vector(numbers.table))


def probabilities_in(field: Field, numbers: Coded, starts: Array, inexact: bool) -> Coded:
    """Rows of probabilities; those of an inexact model are scaled to sum to 1."""
    weights = numbers.with_table(field.weights(numbers.table))
    return field.normalised(weights, starts) if inexact else weights


def _with_state_rewards(definition: Definition, field: Field, rewards: Coded, states: Array) -> Coded:
    if definition.state_rewards is None or not is_nonzero(definition.state_rewards).any():
        return rewards
    return rewards.combine(values_in(field, definition.state_rewards)[states], field.add)


def outcome_rewards(definition: Definition, field: Field, entries: Array) -> Coded:
    """All that each of these outcomes pays, its state's own reward included."""
    store = definition.store
    rewards = values_in(field, store.entry_rewards()[entries].compact())
    return _with_state_rewards(definition, field, rewards, definition.graph.source[entries])


def expected_rewards(definition: Definition, field: Field, probabilities: Coded) -> Coded:
    store = definition.store
    rewards = values_in(field, store.rewards)
    if store.rewards_by_entry:
        rewards = field.means(probabilities, rewards, store.starts)
    return _with_state_rewards(definition, field, rewards, store.owner)


def _sums_exactly(definition: Definition) -> bool:
    """Whether floats should round the exact expected rewards, so that a fair bet stays exactly 0."""
    is_sum = definition.store.rewards_by_entry or definition.state_rewards is not None
    is_short = all(c.table.dtype == object for c in _columns(definition, None, rewards=True))
    return is_sum and is_short and not exact_field(definition).generators


def _rewards(definition: Definition, field: Field, probabilities: Coded) -> Coded:
    if field.exact or not _sums_exactly(definition):
        return expected_rewards(definition, field, probabilities)
    return values_in(field, expected_rewards(definition, RATIONALS, _probabilities(definition, RATIONALS)))


def _probabilities(definition: Definition, field: Field) -> Coded:
    is_rounded = definition.inexact and not definition.has_intervals
    return probabilities_in(field, definition.store.probabilities, definition.store.starts, is_rounded)


def rewards_of(definition: Definition, problem: Problem, paid: Paid) -> Coded:
    """Another of the model's rewards, by choice."""
    return _rewards(definition.counting(paid), problem.field, problem.matrix.weights)


def compile_problem(definition: Definition, field: Field) -> Problem:
    """With intervals, the probabilities and the rewards mean nothing until nature has replied."""
    store, probabilities = definition.store, _probabilities(definition, field)
    matrix, rewards = (
        Matrix(store.starts, store.targets, probabilities, len(store.states)),
        _rewards(definition, field, probabilities),
    )
    discount, sense = field.weights(objects([definition.discount])).item(0), 1 if definition.objective == "max" else -1
    problem = Problem(field, store.first, matrix, rewards, discount, bool(definition.discount == 1), sense)
    if definition.discounts is not None:
        discounts = definition.discounts.with_table(field.weights(definition.discounts.table))[matrix.entry_rows]
        greatest = discount if field.exact else discounts.dense().max(initial=0) * (1 + 4 * ROUNDOFF)
        problem = replace(
            problem, discounted=matrix.with_weights(probabilities.combine(discounts, operator.mul)), discount=greatest
        )
    if definition.durations is not None:
        durations = values_in(field, definition.durations)
        problem = replace(problem, durations=durations, denominators=durations)
    if definition.denominator is not None:
        problem = replace(problem, denominators=rewards_of(definition, problem, definition.denominator))
    return problem


def final_values(definition: Definition, problem: Problem) -> Vector:
    """What each state is worth with no steps left."""
    values, terminal = problem.field.constants(problem.size), definition.store.is_terminal
    if definition.final_rewards is not None:
        final = values_in(problem.field, definition.final_rewards).dense()
        values = final.copy() if problem.sign > 0 else -final
    values[terminal] = problem.rewards[problem.first[:-1][terminal]].dense()
    return values


def start_of(definition: Definition, problem: Problem) -> Problem:
    """The start distribution as one choice that pays nothing and takes no time."""
    assert definition.initial is not None
    starts = np.array([0, len(definition.initial.states)])
    shares = probabilities_in(problem.field, definition.initial.probabilities, starts, definition.inexact)
    row = Matrix(starts, definition.initial.states, shares, problem.size)
    return replace(
        problem, first=np.arange(2), matrix=row, undiscounted=True, durations=None, denominators=None
    ).unpaid()
