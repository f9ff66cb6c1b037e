"""The Bellman operator on bare floats, x -> max(r + Wx), on both cores when the model is large.

This is ``Problem.q`` and ``Problem.greedy`` again, without error bounds and in place. A guess takes hundreds of steps,
and nothing rests on them.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from exactmdp.algebra.arrays import Array, common_length, entries_of, row_numbers, times
from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.linear.products import Multiplier

NOISE = 16 * ROUNDOFF  # a smaller gain is no reason to switch, which keeps ties from cycling
_MANY_CHOICES = 12  # for each state; from here argmax along rows is faster than comparing with the choice taken


class Backup(NamedTuple):
    """One Bellman step from ``values``: each state's best Q, and a policy whose Q is ``taken``."""

    values: Array
    best: Array
    policy: Array
    taken: Array
    switched: Array  # the states whose choice changed


class Bellman:
    """The operator x -> max(r + discount Px) over each state's choices. ``q`` holds the last step's Q."""

    def __init__(self, first: Array, matrix: sparse.csr_array, rewards: Array, discount: float) -> None:
        self.first, self.matrix, self.rewards, self.discount = first, matrix, rewards, discount
        self.size = len(first) - 1
        self.width, self.q, self.multiplier = common_length(first), rewards, Multiplier()

    @cached_property
    def owner(self) -> Array:
        return row_numbers(self.first, np.intp)

    @cached_property
    def _room(self) -> Array:
        """Fresh memory costs as much as the arithmetic, so each step reuses this."""
        return np.empty((2, len(self.rewards)))

    def _owners(self, choices: Array) -> Array:
        return choices // self.width if self.width else self.owner[choices]

    def _above(self, taken: Array) -> Array:
        """The choices whose Q exceeds their state's entry; of many, only the best."""
        if self.width >= _MANY_CHOICES:
            best = self.q.reshape(-1, self.width).argmax(axis=1) + self.first[:-1]
            return best[self.q[best] > taken]
        if self.width and self.q is self.rewards:
            return np.flatnonzero(self.q.reshape(-1, self.width) > taken[:, None])
        return np.flatnonzero(self.q > taken.take(self.owner, out=self._room[1], mode="clip"))

    def step(self, values: Array, policy: Array, *, at_zero: bool = False) -> Backup:
        """The old choice stays unless another is better by more than rounding."""
        q = self.q = self.rewards if at_zero else self._room[0]
        if not at_zero:
            q[:] = self.rewards
            self.multiplier.add_product(self.matrix, times(values, self.discount), q)
        taken = q[policy]
        better = self._above(taken)
        states, offers, best = self._owners(better), q[better], taken.copy()
        np.maximum.at(best, states, offers)
        better = better[np.flatnonzero(offers == best[states])]
        states, offers = self._owners(better), q[better]
        clear = offers - taken[states] > NOISE * (np.abs(offers) + np.abs(self.rewards[better]))
        clear[1:] &= states[1:] != states[:-1]
        kept, policy = np.flatnonzero(clear), policy.copy()
        switched = states[kept]
        policy[switched], taken[switched] = better[kept], offers[kept]
        return Backup(values, best, policy, taken, switched)

    def is_settled(self, step: Backup, error: float) -> bool:
        """Whether each choice either ties with the best or trails it by more than the error."""
        gaps = step.best[self.owner] - self.q
        return not ((gaps > 0) & (gaps < error)).any()

    def around(self, flagged: Array, most: int, hops: int) -> Array:
        """The flagged states and those a few steps on from them, stopping once there are ``most``."""
        inside, frontier = flagged.copy(), np.flatnonzero(flagged)
        spans, count = self.matrix.indptr[self.first], len(frontier)
        for _ in range(hops):
            if count >= most or not len(frontier):
                break
            targets = self.matrix.indices[entries_of(spans, frontier)[1]]
            targets = np.sort(targets[~inside[targets]])
            frontier = targets[np.diff(targets, prepend=-1) > 0]
            inside[frontier], count = True, count + len(frontier)
        return np.flatnonzero(inside)

    def within(self, states: Array, values: Array) -> tuple[Bellman, Array]:
        """The operator on these states, with the others held at their values; and which choices it has."""
        first, choices = entries_of(self.first, states)
        rows, outside = self.matrix[choices], values * self.discount
        outside[states] = 0
        return Bellman(first, rows[:, states], self.rewards[choices] + rows @ outside, self.discount), choices

    def rows(self, choices: Array) -> sparse.csr_array:
        """Times the discount. The whole matrix is never scaled, since that would copy it."""
        rows = self.matrix[choices]
        rows.data *= self.discount
        return rows


class PolicyRows:
    """The rows of the choices that a policy takes, rewritten in place when few of them change."""

    def __init__(self, bellman: Bellman, policy: Array) -> None:
        self.bellman, self.policy = bellman, policy
        self.rows, self.rewards = bellman.rows(policy), bellman.rewards[policy]

    def follow(self, policy: Array) -> None:
        switched, weights = np.flatnonzero(policy != self.policy), self.bellman.matrix
        self.policy, self.rewards[switched] = policy, self.bellman.rewards[policy[switched]]
        if 6 * len(switched) < len(policy):
            starts, sources = entries_of(weights.indptr, policy[switched])
            old_starts, places = entries_of(self.rows.indptr, switched)
            if np.array_equal(starts, old_starts):
                self.rows.data[places] = weights.data[sources] * self.bellman.discount
                self.rows.indices[places] = weights.indices[sources]
                return
        self.rows = self.bellman.rows(policy)

    def sweep(self, values: Array) -> Array:
        following = self.rewards.copy()
        self.bellman.multiplier.add_product(self.rows, values, following)
        return following
