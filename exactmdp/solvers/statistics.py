"""More about a policy than its value: where it spends its time, and how much its return varies.

    visits = start + discount P' visits
    variance = E[(r + discount V(s') - V(s))^2] + discount^2 P variance

The second is the law of total variance, applied to the first step (Sobel, 1982). Both are linear systems like V's own.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from flint import fmpz

from exactmdp.algebra.arrays import Coded, Element, Vector, entries_of, mask_of, objects, rows_with, times
from exactmdp.algebra.fields import Field, Floats
from exactmdp.algebra.matrix import Matrix
from exactmdp.budget import spend
from exactmdp.errors import ExactMDPError, advice, change, listing
from exactmdp.linear.stationary import stationary_weights
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import Divided, LazyVector
from exactmdp.model.definition import Definition
from exactmdp.model.graph import Graph
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import NO_VALUE, Answer, Extended, cycles_of
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.problem import Problem, exact_field, outcome_rewards, probabilities_in, start_of


def start_vector(definition: Definition, problem: Problem, needed_for: str) -> Vector:
    if definition.initial is None:
        raise ExactMDPError(
            f"{needed_for} on where the process starts, and the model does not say; use {change('initial')}"
        )
    row, start = start_of(definition, problem).matrix, problem.field.constants(problem.size)
    start[row.columns] = problem.field.from_weights(row.weights.dense())
    return start


def _arrivals(field: Field, matrix: Matrix, start: Vector) -> LazyVector:
    return solve_linear(field, matrix.transposed(), Coded(start))


def visits(definition: Definition, chain: Problem) -> LazyVector:
    """The expected discounted number of steps that begin in each state. Reaching a terminal state counts once."""
    start = start_vector(definition, chain, "visits depend")
    if not chain.undiscounted:
        return _arrivals(chain.field, chain.weights, start)
    assert definition.initial is not None
    recurrent = LongRun(chain).recurrent
    reached = Graph.of_chain(chain.matrix.transposed()).can_reach(mask_of(definition.initial.states, chain.size))
    return Extended(_arrivals(chain.field, chain.matrix.without_rows(recurrent), start), recurrent & reached)


def _by_choice(problem: Problem, rule: Rule, by_state: Vector) -> Vector:
    """Each state's amount, shared out among the choices that the rule takes."""
    field, found = problem.field, problem.field.constants(problem.matrix.height)
    amounts = by_state[problem.graph.owner[rule.choices]]
    if rule.shares is not None and rule.starts is not None:
        amounts = amounts * field.from_weights(probabilities_in(field, rule.shares, rule.starts, rule.inexact).dense())
    found[rule.choices] = amounts
    return found


def occupancy(definition: Definition, answer: Answer) -> LazyVector:
    """The visits to each state and action."""
    problem, field = answer.problem, answer.problem.field
    if answer.steps_left is None:
        assert answer.rule is not None
        states, taken = visits(definition, answer.chain), mask_of(answer.rule.choices, problem.matrix.height)
        infinite = None if states.infinite is None else states.infinite[problem.graph.owner] * taken
        return Extended(LazyVector(field, _by_choice(problem, answer.rule, states.dense())), infinite)
    total = field.constants(problem.matrix.height)
    for rule, present in zip(reversed(answer.rules), _presence(definition, answer), strict=False):
        total = total + _by_choice(problem, rule, present)
    return LazyVector(field, total)


def _presence(definition: Definition, answer: Answer) -> Iterator[Vector]:
    """The discounted chance of being in each state at each step, and after the last."""
    problem = answer.problem
    backward = functools.cache(lambda rule: problem.under(rule).weights.transposed())
    yield (present := start_vector(definition, problem, "visits depend"))
    for rule in reversed(answer.rules):
        spend()
        yield (present := problem.field.product(backward(rule), present))


def visits_by_stages(definition: Definition, answer: Answer) -> LazyVector:
    field, terminal, steps = answer.problem.field, definition.store.is_terminal, _presence(definition, answer)
    total = sum(itertools.islice(steps, len(answer.rules)), field.constants(answer.problem.size))
    present = next(steps)
    total[terminal] = total[terminal] + present[terminal]
    return LazyVector(field, total)


class _Shares(LazyVector):
    """Quotients, of which exact fields work out only those that are read."""

    def __init__(self, field: Field, tops: Vector, bottoms: Vector) -> None:
        self.field, self.tops, self.bottoms = field, tops, bottoms

    def element(self, position: int) -> Element:
        return self.field.divide(self.tops[position : position + 1], self.bottoms[position : position + 1])[0]

    def dense(self) -> Vector:
        return self.field.divide(self.tops, self.bottoms)


def _visits_in_floats(long_run: LongRun) -> tuple[Vector, Vector]:
    field = long_run.field
    assert isinstance(field, Floats)
    weights = stationary_weights(long_run.matrix.block(long_run.members).floats, field.slack)
    return long_run.visits if weights is None else (weights, field.row_sums(weights, long_run.starts))


def stationary_distribution(definition: Definition, chain: Problem) -> LazyVector:
    """The long-run share of time in each state. A terminal state keeps what reaches it."""
    field, long_run, terminal = chain.field, LongRun(chain), definition.store.is_terminal
    tops, bottoms = field.constants(chain.size), field.constants(chain.size, 1)
    if len(long_run.starts) - 1 + terminal.sum() == 1:
        class_shares = field.constants(len(long_run.starts) - 1, 1)
        tops[terminal] = field.constants(int(terminal.sum()), 1)
    else:
        homes = [*long_run.members[long_run.starts[:-1]], *np.flatnonzero(terminal)]
        places = listing(definition.store.states[i] for i in homes)
        start = start_vector(
            definition, chain, f"the policy can settle in several places ({places}), so the distribution depends"
        )
        arrivals = _arrivals(field, chain.matrix.without_rows(long_run.recurrent), start).dense()
        class_shares, tops[terminal] = field.row_sums(arrivals[long_run.members], long_run.starts), arrivals[terminal]
    if len(long_run.members):
        counts, totals = long_run.visits if field.exact else _visits_in_floats(long_run)
        if chain.durations is not None:
            counts = counts * chain.durations[long_run.members].dense()
            totals = field.row_sums(counts, long_run.starts)
        tops[long_run.members] = class_shares[long_run.class_of] * counts
        bottoms[long_run.members] = totals[long_run.class_of]
    return _Shares(field, tops, bottoms)


def paid_under(definition: Definition, field: Field, rule: Rule) -> Coded:
    """The reward of each entry of the chain that the rule induces."""
    return outcome_rewards(definition, field, entries_of(definition.store.starts, rule.choices)[1])


class _Deviations:
    """The mean of (r + discount V(s') - V(s))^2 in each state.

    All is over one denominator, so that no gcd is needed.
    """

    def __init__(self, definition: Definition, problem: Problem, rule: Rule) -> None:
        field, self.chain = problem.field, problem.under(rule)
        paid = paid_under(definition, field, rule).dense()
        self.paid = paid if problem.sign > 0 else -paid
        self.discount = field.vector(objects([definition.discount]))[np.zeros(len(paid), dtype=int)]
        self.weights = replace(self.chain, discount=problem.discount * problem.discount).weights

    def __call__(self, values: Vector, following: Vector, denominator: Element) -> Coded:
        matrix = self.chain.matrix
        errors = times(self.paid, denominator) + self.discount * following[matrix.columns] - values[matrix.entry_rows]
        return self.chain.field.means(matrix.weights, Coded(errors * errors), matrix.starts)


def variance(definition: Definition, answer: Answer) -> LazyVector:
    """Of the return. It is infinite where rewards keep varying for ever, and undefined where V is infinite."""
    if cycles_of(answer.values):
        raise ExactMDPError(
            f"whether the return is finite depends on the parameters; fix them with {advice('.at(...)', '--set')} first"
        )
    if definition.is_continuous or definition.discounts is not None:
        raise ExactMDPError("the variance is not served for a model with rates, or with discounted durations")
    assert answer.rule is not None
    deviations, (values, denominator) = _Deviations(definition, answer.problem, answer.rule), answer.values.scaled()
    chain, infinite = (
        replace(deviations.chain, matrix=deviations.weights, rewards=deviations(values, values, denominator)),
        None,
    )
    if chain.undiscounted:
        recurrent, field = LongRun(chain).recurrent, exact_field(definition)
        paying = paid_under(definition, field, answer.rule).where(lambda reward: not field.is_zero(reward))
        infinite = chain.graph.can_reach(recurrent & rows_with(paying, chain.matrix.starts)).astype(np.int8)
        if answer.values.infinite is not None:
            infinite[answer.values.infinite != 0] = NO_VALUE
        chain = chain.stopping_at(recurrent)
    return Extended(
        Divided.of(solve_linear(chain.field, chain.matrix, chain.rewards), denominator * denominator), infinite
    )


def variance_by_stages(definition: Definition, answer: Answer) -> LazyVector:
    field, deviations_of = (
        answer.problem.field,
        functools.cache(functools.partial(_Deviations, definition, answer.problem)),
    )
    found, below = field.constants(answer.problem.size), fmpz(1)
    for stage, rule in zip(answer.earlier, answer.rules, strict=False):
        spend()
        deviations, (following, denominator) = deviations_of(rule), stage.values.scaled()
        own = deviations(deviations.chain.q(following, None, denominator), following, denominator).dense()
        common = below.lcm(denominator**2)
        total = times(own, common // denominator**2) + times(field.product(deviations.weights, found), common // below)
        found, more = field.cleared(total)
        below = common * more
    return Divided.of(LazyVector(field, found), below)
