"""A finite horizon: backward induction, keeping every stage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from exactmdp.algebra.arrays import Array, Vector, best_in_rows, first_in_rows, mask_of, reduce_rows
from exactmdp.algebra.balls import Balls
from exactmdp.algebra.fields import RATIONALS, over_one_denominator
from exactmdp.algebra.orders import Order
from exactmdp.linear.solved import CommonDenominator, Solved
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.valuation import Answer, Valuation


def _add_stage(
    stages: list[Answer], problem: Problem, values: Solved, policy: Array | None = None, greedy: Array | None = None
) -> None:
    stages.append(Answer(problem, Valuation(values), policy, greedy, None, stages, len(stages)))


class _Backups:
    """Q from the values of the stage before. Rationals stay integers over one denominator, which spares every gcd."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.scale = problem, None
        if problem.field is RATIONALS:
            weights, rewards = problem.weights.weights.compact(), problem.rewards.compact()
            (tops, self.scale), (paid, self.reward_scale) = (over_one_denominator(c.table) for c in (weights, rewards))
            self.weights, self.rewards = weights.spread(tops), rewards.spread(paid)

    def __call__(self, values: Solved) -> tuple[Vector, Any]:
        """Q times a denominator, and that denominator, or None if there is none."""
        if self.scale is None:
            return self.problem.backup(values.dense()), None
        numerators, denominator = (
            values.scaled() if isinstance(values, CommonDenominator) else over_one_denominator(values.dense())
        )
        matrix, common = self.problem.matrix, (self.scale * denominator).lcm(self.reward_scale)
        numerators = numerators * (common // (self.scale * denominator))
        following = reduce_rows(np.add, self.weights * numerators[matrix.columns], matrix.starts, 0)
        return following + self.rewards * (common // self.reward_scale), common

    def solved(self, values: Vector, denominator: Any) -> Solved:
        if denominator is None:
            return Solved(self.problem.field, values)
        shared = denominator
        for value in values:
            if (shared := shared.gcd(value)) == 1:
                break
        values = values if shared == 1 else values // shared
        return CommonDenominator(RATIONALS, values, denominator // shared, np.zeros(len(values), dtype=bool))


def evaluate_stages(problem: Problem, chains: Sequence[Problem], final: Vector) -> Answer:
    """``chains`` has one chain for each step, first step first."""
    stages: list[Answer] = []
    _add_stage(stages, problem, Solved(problem.field, final))
    backups = {chain: _Backups(chain) for chain in set(chains)}
    for chain in reversed(chains):
        _add_stage(stages, problem, backups[chain].solved(*backups[chain](stages[-1].values.solved)))
    return stages[-1]


def solve_stages(problem: Problem, order: Order, horizon: int, final: Vector) -> Answer:
    stages: list[Answer] = []
    _add_stage(stages, problem, Solved(problem.field, final))
    backups = _Backups(problem)
    for _ in range(horizon):
        q, denominator = backups(stages[-1].values.solved)
        values, policy, greedy = best_choices(problem, order, q)
        _add_stage(stages, problem, backups.solved(values, denominator), policy, greedy)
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
