"""More about a policy than its value: where it spends its time, and how much its return varies."""

from __future__ import annotations

import dataclasses

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, Vector, mask_of
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import Field
from exactmdp.algebra.grammar import checked
from exactmdp.errors import ExactMDPError, listing
from exactmdp.linear.matrix import Matrix
from exactmdp.linear.system import solve_linear
from exactmdp.model.assembly import Definition
from exactmdp.model.columns import is_nonzero
from exactmdp.model.graph import Graph
from exactmdp.model.policy import Plan
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.problem import Problem, expectation, start_row, values_in
from exactmdp.solvers.valuation import NO_VALUE, Answer, Valuation


def _start(definition: Definition, field: Field, needed_for: str) -> Vector:
    if definition.initial is None:
        raise ExactMDPError(
            f"{needed_for} on where the process starts, and the model does not say; replace(initial=...)"
        )
    row, start = start_row(definition, field), field.constants(len(definition.store.states))
    start[row.columns] = field.weights(row.weights.dense())
    return start


def _arrivals(field: Field, matrix: Matrix, start: Vector) -> Vector:
    return solve_linear(field, matrix.transposed(), Coded(start)).dense()


def visits(definition: Definition, problem: Problem, chains: list[Problem]) -> Valuation:
    """The expected discounted number of steps that begin in each state. Reaching a terminal state counts once."""
    field = problem.field
    start = _start(definition, field, "visits depend")
    if definition.horizon is not None:
        total = field.constants(problem.size)
        for chain in chains:
            total, start = total + start, chain.weights.transposed().times(field, start)
        terminal = definition.store.is_terminal
        total[terminal] = total[terminal] + start[terminal]
        return Valuation.of(field, total)
    [chain] = chains
    if not chain.undiscounted:
        return Valuation(solve_linear(field, chain.weights.transposed(), Coded(start)))
    assert definition.initial is not None
    recurrent = LongRun(chain).recurrent
    reached = Graph.of_chain(chain.matrix.transposed())
    endless = recurrent & reached.can_reach(mask_of(definition.initial.states, chain.size))
    return Valuation.of(field, _arrivals(field, chain.matrix.without_rows(recurrent), start), endless.astype(np.int8))


def stationary_distribution(definition: Definition, chain: Problem) -> Valuation:
    """The long-run share of time in each state. A terminal state keeps what reaches it."""
    field, long_run, terminal = chain.field, LongRun(chain), definition.store.is_terminal
    shares = field.constants(chain.size)
    if len(long_run.starts) - 1 + terminal.sum() == 1:
        class_shares = field.constants(len(long_run.starts) - 1, 1)
        shares[terminal] = field.constants(int(terminal.sum()), 1)
    else:
        homes = [*long_run.members[long_run.starts[:-1]], *np.flatnonzero(terminal)]
        examples = listing(definition.store.states[i] for i in homes)
        start = _start(
            definition, field, f"the policy can settle in several places ({examples}), so the distribution depends"
        )
        arrivals = _arrivals(field, chain.matrix.without_rows(long_run.recurrent), start)
        class_shares = field.row_sums(arrivals[long_run.members], long_run.starts)
        shares[terminal] = arrivals[terminal]
    if len(long_run.members):
        shares[long_run.members] = class_shares[long_run.class_of] * long_run.occupancy
    return Valuation.of(field, shares)


def _surprises(definition: Definition, problem: Problem, values: Vector, following: Vector) -> Problem:
    """The problem with the discount squared, whose rewards are the mean of (r + discount * V' - V) squared."""
    field, store, graph = problem.field, definition.store, problem.graph
    discount = field.vector(np.array([definition.discount], dtype=object))[np.zeros(len(store.targets), dtype=int)]
    errors = (
        values_in(field, store.entry_rewards()).dense() + discount * following[graph.targets] - values[graph.source]
    )
    if definition.state_rewards is not None:
        errors = errors + values_in(field, definition.state_rewards).dense()[graph.source]
    rewards = expectation(field, problem.matrix.weights, Coded(errors * errors), store.starts)
    return dataclasses.replace(problem, rewards=rewards, discount=problem.discount * problem.discount)


def variance(definition: Definition, answer: Answer, plan: Plan) -> Valuation:
    """Of the return. It is infinite where rewards keep varying for ever, and undefined where V is infinite."""
    if definition.criterion == "average":
        raise ExactMDPError('the average criterion has no return to vary; replace(criterion="total", discount=...)')
    problem, field = answer.problem, answer.problem.field
    if answer.steps_left is not None:
        spread = field.constants(problem.size)
        for steps in range(1, answer.steps_left + 1):
            values, following = (answer.stages[k].values.dense() for k in (steps, steps - 1))
            rule = plan.rules[-steps if len(plan.rules) > 1 else 0]
            spread = _surprises(definition, problem, values, following).under(rule, plan.inexact).backup(spread)
        return Valuation.of(field, spread)
    if answer.values.cycles:
        raise ExactMDPError("whether the return is finite depends on the parameters; fix them with .at(...) first")
    values = answer.values.dense()
    chain = _surprises(definition, problem, values, values).under(plan.rules[0], plan.inexact)
    if not chain.undiscounted:
        return Valuation(solve_linear(field, chain.weights, chain.rewards))
    long_run = LongRun(chain)
    infinite = long_run.reaching(np.flatnonzero(long_run.recurrent & _pays(definition, plan, problem.graph))).astype(
        np.int8
    )
    if answer.values.infinite is not None:
        infinite[answer.values.infinite != 0] = NO_VALUE
    rewards = chain.rewards.dense().copy()
    rewards[long_run.members] = field.constants(len(long_run.members))
    return Valuation(solve_linear(field, chain.matrix.without_rows(long_run.recurrent), Coded(rewards)), None, infinite)


def _pays(definition: Definition, plan: Plan, graph: Graph) -> Array:
    """The states in which some outcome of the policy has a reward that is not 0."""
    store = definition.store
    rewards = store.entry_rewards()
    if definition.state_rewards is not None:
        rewards = (
            rewards.map(to_sympy).combine(definition.state_rewards.map(to_sympy)[graph.source], np.add).map(checked)
        )
    taken = mask_of(plan.rules[0].choices, len(graph.owner))[graph.entry_choice]
    return mask_of(graph.source[taken & is_nonzero(rewards)], graph.size)
