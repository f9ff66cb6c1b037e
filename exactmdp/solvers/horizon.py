"""A finite horizon: backward induction, keeping every stage."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from exactmdp.algebra.arrays import Array, Vector, best_in_rows, first_in_rows, mask_of
from exactmdp.algebra.balls import Balls
from exactmdp.algebra.orders import Order
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.valuation import Answer, Valuation


def _add_stage(
    stages: list[Answer], problem: Problem, values: Vector, policy: Array | None = None, greedy: Array | None = None
) -> None:
    stages.append(Answer(problem, Valuation.of(problem.field, values), policy, greedy, None, stages, len(stages)))


def evaluate_stages(problem: Problem, chains: Sequence[Problem], final: Vector) -> Answer:
    """``chains`` has one chain for each step, first step first."""
    stages: list[Answer] = []
    _add_stage(stages, problem, final)
    for chain in reversed(chains):
        _add_stage(stages, problem, chain.backup(stages[-1].values.dense()))
    return stages[-1]


def solve_stages(problem: Problem, order: Order, horizon: int, final: Vector) -> Answer:
    stages: list[Answer] = []
    _add_stage(stages, problem, final)
    for _ in range(horizon):
        _add_stage(stages, problem, *best_choices(problem, order, problem.backup(stages[-1].values.dense())))
    return stages[-1]


def best_choices(problem: Problem, order: Order, q: Vector) -> tuple[Vector, Array, Array | None]:
    """Each state's greatest Q, the first choice that has it, and which choices have it."""
    first, owner = problem.first, problem.graph.owner
    if isinstance(q, Balls):
        best = best_in_rows(q.mid, first)
        # The true maximum is at least the best ball's bottom, and at most the highest top.
        radius = np.maximum(np.maximum.reduceat(q.upper, first[:-1]) - q.mid[best], q.radius[best])
        return Balls(q.mid[best], np.nextafter(radius, np.inf)), best, None
    if not problem.field.generators:
        values = np.maximum.reduceat(q, first[:-1])
        greedy = q == values[owner]
        return values, first_in_rows(greedy, first), greedy
    known, best, counts = len(order.facts), first[:-1].copy(), np.diff(first)
    for slot in range(1, counts.max()):
        states = np.flatnonzero(counts > slot)
        winners = states[order.signs(q[first[states] + slot] - q[best[states]]) > 0]
        best[winners] = first[winners] + slot
    order.forget_since(known)
    greedy = mask_of(best, len(q))
    greedy[~greedy] = order.signs(q[~greedy] - q[best[owner[~greedy]]]) == 0
    return q[best], best, greedy
