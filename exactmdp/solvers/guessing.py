"""A nearly optimal policy and its values in floats. Nothing here is trusted: callers prove or bound the result."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from exactmdp.algebra.arrays import Array, best_in_rows, mask_of
from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.errors import UndecidedError
from exactmdp.linear.floating import Factored
from exactmdp.model.graph import Graph

_NOISE = 16 * ROUNDOFF  # a smaller gain is no reason to switch, which keeps ties from cycling
_SMALL = 60  # states; up to here a dense solve costs a few sweeps
_MOST_SWEEPS = 400
_MOST_SOLVES = 500


class Guesser:
    """Maximises x = r + Wx over each state's choices."""

    def __init__(self, graph: Graph, weights: Any, rewards: Array) -> None:
        self.graph, self.weights, self.rewards = graph, weights, rewards

    def improve(self, values: Array, policy: Array | None) -> tuple[Array, Array]:
        """One Bellman step, and a greedy policy that keeps the old choice on a tie."""
        q = self.weights @ values
        q += self.rewards
        best = best_in_rows(q, self.graph.first)
        improved = q[best]
        if policy is not None:
            best = np.where(
                improved - q[policy] > _NOISE * (np.abs(improved) + np.abs(self.rewards[best])), best, policy
            )
        return improved, best

    def evaluate(self, policy: Array) -> Array:
        rows, rewards = self.weights[policy], self.rewards[policy]
        solve = Factored(rows).solve
        values = solve(rewards)
        return values + solve(rewards + rows @ values - values)

    def discounted(self, discount: float, tolerance: float) -> tuple[Array, Array]:
        """Modified policy iteration while it converges fast, and then policy iteration."""
        values, policy = self.improve(np.zeros(self.graph.size), None)
        if self.graph.size > _SMALL and discount < 1:
            exits = self.graph.is_exit.any()
            sweeps = 0
            while sweeps < _MOST_SWEEPS:
                rows, rewards = self.weights[policy], self.rewards[policy]
                for _ in range(10):
                    values = rows @ values
                    values += rewards
                sweeps += 15
                improved, policy = self.improve(values, None)
                change = improved - values
                low, high = change.min(), change.max()
                shift = 0.0 if exits else (low + high) / 2
                values = improved + shift * discount / (1 - discount)
                if max(high - shift, shift - low) <= max(tolerance * (1 - discount) / 2, _NOISE * np.abs(values).max()):
                    return values, policy
        return self.iterate(policy, tolerance * (1 - discount) / 2, may_loop=False)

    def undiscounted(self, *, may_loop: bool) -> tuple[Array, Array]:
        """The best policy among those that end."""
        return self.iterate(ending_policy(self.graph, self.weights.data), 0.0, may_loop=may_loop)

    def iterate(self, policy: Array, enough: float, *, may_loop: bool) -> tuple[Array, Array]:
        values, seen, switched = self.evaluate(policy), set(), None
        for step in range(1, _MOST_SOLVES):
            improved, better = self.improve(values, policy)
            if switched is not None and step >= 4 and math.log2(step).is_integer():
                better = self._leap(values, switched, better)
            if may_loop:
                better = np.where(self._ends(better), better, policy)
            switched = better != policy
            if not switched.any() or (key := hash(better.tobytes())) in seen or (improved - values).max() <= enough:
                break
            seen.add(key)
            policy, values = better, self.evaluate(better)
        return values, policy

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


def ending_policy(graph: Graph, weights: Array | None) -> Array:
    """A policy that ends with probability 1, given that each state can reach an exit."""
    exits = graph.owners_of(graph.is_exit)
    _, toward = graph.approach(exits, None, weights)
    return np.where(exits, best_in_rows(graph.is_exit.astype(float), graph.first), toward)
