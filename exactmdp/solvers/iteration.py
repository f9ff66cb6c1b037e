"""Policy iteration (Howard, 1960; Puterman, *Markov Decision Processes*, section 6.4).

Evaluate the policy, then in each state switch to a choice whose advantage Q - V is positive. The new policy is at least
as good everywhere and better somewhere, so none repeats. When no advantage is positive, V = TV, and V is optimal.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from exactmdp.algebra.arrays import Array, best_in_rows, row_numbers, rows_with
from exactmdp.algebra.orders import Order
from exactmdp.budget import spend
from exactmdp.errors import UndecidedError
from exactmdp.linear.vectors import LazyVector
from exactmdp.solvers.problem import Problem

_PROPOSALS = 12  # on grids at discount 1 they succeed within five rounds, or not at all


class Round[T](NamedTuple):
    """A policy, its values, and the sign of each choice's advantage. ``sizes`` gives some advantages as floats."""

    policy: Array
    values: T
    signs: Array
    sizes: Callable[[Array], Array] = np.zeros_like


class Optimum(NamedTuple):
    policy: Array
    values: LazyVector
    greedy: Array | None  # None if floats cannot say


class Engine(Protocol):
    """Maximises a sum of rewards in one kind of arithmetic. ``memory`` keeps answers from nearby parameter values."""

    order: Order
    memory: dict[object, Array]

    def maximise(self, problem: Problem, *, may_loop: bool = False) -> Optimum:
        """At discount 1, among the policies that end. Unless it ``may_loop``, every policy does."""


class EndlessPolicy(Exception):  # noqa: N818
    """Improving a policy that ends gave one that does not, so the classes in which it stays have positive gain."""

    def __init__(self, policy: Array, states: Array) -> None:
        self.policy, self.states = policy, states


def policy_iteration[T](
    first: Array, policy: Array, assess: Callable[[Array], Round[T]], propose: Callable[[Round[T]], Array] | None = None
) -> Iterator[Round[T]]:
    """Each round in turn. ``propose`` may guess a later policy; nothing proves it better, so it is soon ignored."""
    for count in itertools.count():
        spend()
        yield (latest := assess(policy))
        if not (latest.signs > 0).any():
            return
        guess = propose(latest) if propose is not None and count < _PROPOSALS else policy
        policy = guess if (guess != policy).any() else improved(first, latest)


def improved[T](first: Array, latest: Round[T]) -> Array:
    """Each state takes its greatest positive advantage, or keeps its choice."""
    better = latest.signs > 0
    scores = np.where(better, 0.0, -np.inf)
    if np.bincount(row_numbers(first)[better]).max(initial=0) > 1:
        scores[better] = np.nan_to_num(latest.sizes(np.flatnonzero(better)))
    return np.where(rows_with(better, first), best_in_rows(scores, first), latest.policy)


def last_round[T](rounds: Iterator[Round[T]], order: Order, *, exact: bool = True) -> Round[T]:
    """Only this round's signs stay among the order's facts, since they alone prove the answer."""
    known, seen = len(order.facts), set()
    for latest in rounds:
        if (latest.signs > 0).any():
            del order.facts[known:]
        if not exact:
            if latest.policy.tobytes() in seen:
                raise UndecidedError("floats cannot rank the policies")
            seen.add(latest.policy.tobytes())
    return latest
