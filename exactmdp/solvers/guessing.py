"""A nearly optimal policy and its values in floats. Nothing here is trusted: callers prove or bound the result."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from exactmdp.algebra.arrays import Array, best_in_rows, entries_of, mask_of
from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.algebra.orders import Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.floating import Factored, bandwidths
from exactmdp.linear.matrix import add_product
from exactmdp.model.graph import Graph
from exactmdp.solvers.problem import Problem

_NOISE = 16 * ROUNDOFF  # a smaller gain is no reason to switch, which keeps ties from cycling
_SMALL = 60  # states; up to here a dense solve costs a few sweeps
_MOST_SOLVES = 500
_SWEEPS_PER_CHECK = 4
_SWEEPS_PER_STEP = 24


class Step(NamedTuple):
    """One Bellman step from ``values``: each state's best Q, and a policy whose Q is ``taken``."""

    values: Array
    best: Array
    policy: Array
    taken: Array
    switched: Array  # the states whose choice changed


class _PolicyRows:
    """The rows of the choices that a policy takes, rewritten in place when few of them change."""

    def __init__(self, weights: Any, policy: Array) -> None:
        self.weights, self.rows = weights, weights[policy]

    def update(self, policy: Array, switched: Array) -> None:
        if not len(switched):
            return
        if 6 * len(switched) < len(policy):
            starts, sources = entries_of(self.weights.indptr, policy[switched])
            old_starts, places = entries_of(self.rows.indptr, switched)
            if np.array_equal(starts, old_starts):
                self.rows.data[places], self.rows.indices[places] = (
                    self.weights.data[sources],
                    self.weights.indices[sources],
                )
                return
        self.rows = self.weights[policy]


class Guesser:
    """Maximises x = r + Wx over each state's choices."""

    def __init__(self, graph: Graph, weights: Any, rewards: Array) -> None:
        self.graph, self.weights, self.rewards = graph, weights, rewards
        self._owner = graph.owner.astype(np.intp)
        self._q, self._bar = np.empty((2, len(rewards)))

    def step(self, values: Array, policy: Array, *, at_zero: bool = False) -> Step:
        """The old choice stays unless another is better by more than rounding."""
        q = self._q
        q[:] = self.rewards
        if not at_zero:
            add_product(self.weights, values, q)
        taken = q[policy]
        better = np.flatnonzero(q > taken.take(self._owner, out=self._bar, mode="clip"))
        states, offers, best = self._owner[better], q[better], taken.copy()
        np.maximum.at(best, states, offers)
        winners = np.flatnonzero(offers == best[states])
        states, better, offers = states[winners], better[winners], offers[winners]
        clear = offers - taken[states] > _NOISE * (np.abs(offers) + np.abs(self.rewards[better]))
        clear[1:] &= states[1:] != states[:-1]
        switched, policy = states[clear], policy.copy()
        policy[switched], taken[switched] = better[clear], offers[clear]
        return Step(values, best, policy, taken, switched)

    def evaluate(self, policy: Array) -> Array:
        rows, rewards = self.weights[policy], self.rewards[policy]
        solve = Factored(rows).solve
        values = solve(rewards)
        return values + solve(rewards + rows @ values - values)

    def discounted(self, discount: float, tolerance: float | None) -> Step:
        """Within the tolerance once extrapolated, or with ``None`` near enough to rank the choices.

        Modified policy iteration comes first, unless a direct solve is as cheap as a few sweeps. If the model mixes
        too slowly for that, policy iteration takes over.
        """
        size, enough = self.graph.size, (tolerance or 0.0) * (1 - discount)
        step = self.step(np.zeros(size), self.graph.first[:-1], at_zero=True)
        if size <= _SMALL or not discount < 1 or bandwidths(self.weights, self._owner) is not None:
            return self.iterate(step.policy, enough / 2, may_loop=False)
        exits, chain = bool(self.graph.is_exit.any()), _PolicyRows(self.weights, step.policy)

        def spread(change: Array) -> float:
            low, high = change.min(), change.max()
            return float(max(high, 0) - min(low, 0) if exits else high - low)

        values, goal, sweeps = step.best, spread(step.best) / 8, 0
        while sweeps < 100 + 12 * math.sqrt(size):
            rewards = self.rewards[step.policy]
            for sweep in range(1, _SWEEPS_PER_STEP + 1):
                previous, values = values, rewards.copy()
                add_product(chain.rows, previous, values)
                if sweep % _SWEEPS_PER_CHECK == 0 and not spread(values - previous) > goal:
                    break
            sweeps += sweep + _SWEEPS_PER_CHECK
            step = self.step(values, step.policy)
            residual = spread(step.best - values)
            if not residual > max(1.5 * enough, _NOISE * np.abs(values).max()):
                return step
            if tolerance is None and not len(step.switched) and self._is_settled(step, residual / (1 - discount)):
                return step
            chain.update(step.policy, step.switched)
            # The fewer states switch, the more the evaluation of this policy is worth.
            values, goal = step.best, max(residual * min(len(step.switched) / size, 0.1), enough)
        return self.iterate(step.policy, enough / 2, may_loop=False)

    def _is_settled(self, step: Step, error: float) -> bool:
        """Whether each choice either ties with the best or trails it by more than the error."""
        gaps = step.best[self._owner] - self._q
        return not ((gaps > 0) & (gaps < error)).any()

    def undiscounted(self, *, may_loop: bool) -> Step:
        """The best policy among those that end."""
        return self.iterate(ending_policy(self.graph, self.weights.data), 0.0, may_loop=may_loop)

    def iterate(self, policy: Array, enough: float, *, may_loop: bool) -> Step:
        """Policy iteration. The step that comes back starts from the values of its own policy."""
        seen, switched = set(), None
        for count in itertools.count(1):
            values = self.evaluate(policy)
            step = self.step(values, policy)
            better = step.policy
            if switched is not None and len(step.switched) and count >= 8 and math.log2(count).is_integer():
                better = self._leap(values, switched, better)
            if may_loop and len(step.switched):
                better = np.where(self._ends(better), better, policy)
            switched, key = better != policy, hash(better.tobytes())
            if not switched.any() or key in seen or count == _MOST_SOLVES or not (step.best - values).max() > enough:
                break
            seen.add(key)
            policy = better
        return step._replace(policy=policy, taken=self._q[policy])

    def _ends(self, policy: Array) -> Array:
        return self.graph.can_reach(self.graph.is_exit[policy], mask_of(policy, len(self.rewards)))

    def _leap(self, values: Array, switched: Array, policy: Array) -> Array:
        """Let every state head for those that have just improved, where that pays.

        On a long chain, plain policy iteration would pass the news on by one state for each solve.
        """
        movers, toward = self.graph.approach(switched, None, self.weights.data)
        rows = self.weights[toward].multiply(movers[:, None]).tocsr()
        rows.eliminate_zeros()
        try:
            offered = Factored(rows).solve(np.where(movers, self.rewards[toward], values))
        except UndecidedError:
            return policy
        return np.where(movers & (offered - values > 1e-12 * np.abs(offered)), toward, policy)


def guesser_for(problem: Problem, order: Order) -> Guesser:
    weights = problem.weights
    rational = not problem.field.generators
    floats = weights.floats if rational else weights.with_floats(order.floats(weights.weights.table))
    return Guesser(problem.graph, floats, problem.rewards.spread(order.floats(problem.rewards.table)))


def ending_policy(graph: Graph, weights: Array | None) -> Array:
    """A policy that ends with probability 1, given that each state can reach an exit."""
    exits = graph.owners_of(graph.is_exit)
    _, toward = graph.approach(exits, None, weights)
    return np.where(exits, best_in_rows(graph.is_exit.astype(float), graph.first), toward)
