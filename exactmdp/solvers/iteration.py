"""Policy iteration, over any field with an order."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import arb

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

_BOLD_ROUNDS = 12
_WORTH_FILTERING = 100  # choices


class Verdict(NamedTuple):
    """A policy's values, and the sign of each choice's advantage over it. ``sizes`` has them in floats."""

    policy: Array
    values: Any
    signs: Array | None
    sizes: Callable[[Array], Array] | None = None


class Trapped(Exception):  # noqa: N818
    """Improving a policy that ends gave one that does not, so the classes in which it stays have positive gain."""

    def __init__(self, policy: Array, states: Array) -> None:
        self.policy, self.states = policy, states


def iterate(
    problem: Problem,
    order: Order,
    policy: Array,
    assess: Callable[[Problem, Order, Array], Verdict],
    propose: Callable[[Verdict], Array] | None = None,
) -> Verdict:
    """Switch to better choices until there are none. Only the last round's signs stay among the order's facts.

    ``propose`` may offer a bolder policy. As nothing proves that it is better, it is heard only in the first rounds.
    """
    seen = set()
    for count in itertools.count():
        known = len(order.facts)
        verdict = assess(problem, order, policy)
        assert verdict.signs is not None
        assert verdict.sizes is not None
        better = verdict.signs > 0
        if not better.any():
            break
        order.forget_since(known)
        if propose is not None and count < _BOLD_ROUNDS and ((offer := propose(verdict)) != policy).any():
            policy = offer
            continue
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
    return verdict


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


def _assess_rationals(problem: Problem, policy: Array, values: Solved, others: Array) -> Verdict:
    """Floats settle every sign that rounding cannot have changed, and exact arithmetic the rest."""
    with np.errstate(all="ignore"):
        near = values.floats()
        balls = Balls.rounded(near, 4 * ROUNDOFF * np.abs(near))
        rewards = problem.rewards.spread(Balls.rounded(as_floats(problem.rewards.table)))
        gaps = rewards + problem.weights.times(Floats(2), balls) - balls[problem.graph.owner]
        sizes = np.where(np.abs(gaps.mid) > gaps.radius, gaps.mid, 0)
    signs, unclear = np.sign(sizes).astype(np.int8), np.flatnonzero(others & (sizes == 0))
    if isinstance(values, Repeating):
        exact, denominator = _repeating_advantages(problem, values.coded, unclear), 1
    else:
        numerators, denominator = values.scaled()
        exact = Coded(advantages(problem, numerators, denominator, unclear))
    signs[unclear] = Order().coded_signs(exact)
    if (signs > 0).any():
        sizes[unclear] = exact.spread(np.array([float(arb(gap) / denominator) for gap in exact.table]))
    return Verdict(policy, values, signs, sizes.__getitem__)


def assess_total(problem: Problem, order: Order, policy: Array) -> Verdict:
    """For the sum of rewards. Raises ``Trapped`` if the policy does not end at discount 1."""
    others = ~mask_of(policy, problem.matrix.height)
    signs = np.zeros(len(others), dtype=np.int8)
    remembered = None if order.memory is None else order.memory.get("assessed")
    if remembered is not None and remembered[0] is problem and np.array_equal(remembered[1], policy):
        values, denominator, gaps = remembered[2:]
    else:
        chain = problem.weights.rows(policy)
        if problem.undiscounted and len(trapped := closed_classes(chain)[0]):
            raise Trapped(policy, trapped)
        values = solve_linear(problem.field, chain, problem.rewards[policy])
        if not others.any():
            return Verdict(policy, values, signs, np.zeros_like)
        if problem.field is RATIONALS and len(others) > _WORTH_FILTERING:
            return _assess_rationals(problem, policy, values, others)
        numerators, denominator = values.scaled()
        gaps = advantages(problem, numerators, denominator, np.flatnonzero(others))
        if order.memory is not None:
            order.memory["assessed"] = problem, policy, values, denominator, gaps
    signs[others] = order.signs(gaps, over=denominator)

    def sizes(choices: Array) -> Array:
        found, asked = np.zeros(len(choices)), others[choices]
        found[asked] = np.abs(order.floats(gaps[(np.cumsum(others) - 1)[choices[asked]]]))
        return found * signs[choices]

    return Verdict(policy, values, signs, sizes)
