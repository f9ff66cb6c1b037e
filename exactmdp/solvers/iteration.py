"""Policy iteration, over any field with an order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactmdp.algebra.arrays import (
    Array,
    Coded,
    Vector,
    best_in_rows,
    filled,
    mask_of,
    rows_with,
)
from exactmdp.algebra.balls import ROUNDOFF, Balls
from exactmdp.algebra.fields import RATIONALS, Floats, as_floats
from exactmdp.algebra.orders import Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.solved import Repeating, Solved
from exactmdp.linear.system import solve_linear
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.problem import Problem

_WORTH_FILTERING = 100  # choices


class Verdict(NamedTuple):
    """A policy's values, and the sign of each choice's advantage over it. ``sizes`` ranks the positive ones."""

    policy: Array
    values: Any
    signs: Array | None
    sizes: Callable[[Array], Array] | None = None


class Trapped(Exception):  # noqa: N818
    """Improving a policy that ends gave one that does not, so the classes in which it stays have positive gain."""

    def __init__(self, policy: Array, states: Array) -> None:
        self.policy, self.states = policy, states


def iterate(
    problem: Problem, order: Order, policy: Array, assess: Callable[[Problem, Order, Array], Verdict]
) -> Verdict:
    """Switch to better choices until there are none. Only the last round's signs stay among the order's facts."""
    seen = set()
    while True:
        known = len(order.facts)
        verdict = assess(problem, order, policy)
        assert verdict.signs is not None
        assert verdict.sizes is not None
        better = verdict.signs > 0
        if not better.any():
            return verdict
        order.forget_since(known)
        scores = np.full(len(better), -np.inf)
        if np.bincount(problem.graph.owner[better]).max() == 1:
            scores[better] = 0
        else:
            scores[better] = np.nan_to_num(verdict.sizes(np.flatnonzero(better)))
        policy = np.where(rows_with(better, problem.first), best_in_rows(scores, problem.first), policy)
        if isinstance(problem.field, Floats):
            if policy.tobytes() in seen:
                raise UndecidedError("floats cannot rank the policies")
            seen.add(policy.tobytes())


def advantages(problem: Problem, numerators: Vector, denominator: Any, choices: Array) -> Vector:
    """Q - V for these choices, times the denominator that the values share."""
    rewards = problem.rewards[choices].dense()
    if not isinstance(denominator, int):
        rewards = rewards * filled(len(choices), denominator)
    return (
        rewards
        + problem.weights.rows(choices).times(problem.field, numerators)
        - numerators[problem.graph.owner[choices]]
    )


def _repeating_advantages(problem: Problem, values: Coded, choices: Array) -> Coded:
    """The same, working each distinct product and sum out once."""
    rows = problem.weights.rows(choices)
    following = RATIONALS.coded_row_sums(rows.weights.combine(values[rows.columns], np.multiply), rows.starts)
    return following.combine(problem.rewards[choices], np.add).combine(
        values[problem.graph.owner[choices]], np.subtract
    )


def _clear_signs(problem: Problem, values: Solved) -> tuple[Array, Array]:
    """The signs that rounding cannot have changed, for rationals, and the advantages in floats."""
    field = Floats(2)
    with np.errstate(all="ignore"):
        near = values.floats()
        balls = Balls.rounded(near, 4 * ROUNDOFF * np.abs(near))
        rewards = problem.rewards.spread(Balls.rounded(as_floats(problem.rewards.table)))
        gaps = rewards + problem.weights.times(field, balls) - balls[problem.graph.owner]
        return np.where(np.abs(gaps.mid) > gaps.radius, np.sign(gaps.mid), 0).astype(np.int8), gaps.mid


def assess_total(problem: Problem, order: Order, policy: Array) -> Verdict:
    """For the sum of rewards. Raises ``Trapped`` if the policy does not end at discount 1."""
    count = problem.matrix.height
    signs, open_choices, estimates = np.zeros(count, dtype=np.int8), ~mask_of(policy, count), None
    remembered = None if order.memory is None else order.memory.get("assessed")
    if remembered is not None and remembered[0] is problem and np.array_equal(remembered[1], policy):
        values, denominator, gaps = remembered[2:]
    else:
        chain = problem.weights.rows(policy)
        if problem.undiscounted and len(trapped := closed_classes(chain)[0]):
            raise Trapped(policy, trapped)
        values = solve_linear(problem.field, chain, problem.rewards[policy])
        if not open_choices.any():
            return Verdict(policy, values, signs, np.zeros_like)
        if problem.field is RATIONALS and count > _WORTH_FILTERING:
            signs, estimates = _clear_signs(problem, values)
            open_choices &= signs == 0
            if isinstance(values, Repeating):
                signs[open_choices] = order.coded_signs(
                    _repeating_advantages(problem, values.coded, np.flatnonzero(open_choices))
                )
                return Verdict(policy, values, signs, estimates.__getitem__)
        numerators, denominator = values.scaled()
        gaps = advantages(problem, numerators, denominator, np.flatnonzero(open_choices))
        if order.memory is not None:
            order.memory["assessed"] = problem, policy, values, denominator, gaps
    signs[open_choices] = order.signs(gaps, over=denominator)

    def sizes(choices: Array) -> Array:
        if estimates is not None:
            return estimates[choices]
        return np.abs(order.floats(gaps[(np.cumsum(open_choices) - 1)[choices]]))

    return Verdict(policy, values, signs, sizes)
