"""Policy iteration, over any field with an order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactmdp.algebra.arrays import Array, Vector, best_in_rows, filled, first_in_rows, mask_of, objects, rows_with
from exactmdp.algebra.balls import ROUNDOFF, Balls
from exactmdp.algebra.fields import RATIONALS, ZERO, Floats, as_floats
from exactmdp.algebra.orders import Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.solved import Solved
from exactmdp.linear.system import solve_linear
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.guessing import Guesser, ending_policy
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


def guesser_for(problem: Problem, order: Order) -> Guesser:
    weights = problem.weights
    rational = not problem.field.generators
    floats = weights.floats if rational else weights.with_floats(order.floats(weights.weights.table))
    return Guesser(problem.graph, floats, problem.rewards.spread(order.floats(problem.rewards.table)))


def memory_key(problem: Problem) -> tuple[bytes, ...]:
    return problem.first.tobytes(), problem.matrix.starts.tobytes(), problem.matrix.columns.tobytes()


def _first_policy(problem: Problem, order: Order, may_loop: bool) -> Array:
    if problem.matrix.height == problem.size:
        return problem.first[:-1]
    if order.memory is not None and (known := order.memory.get(memory_key(problem))) is not None:
        return known
    try:
        with np.errstate(all="ignore"):
            guesser = guesser_for(problem, order)
            if problem.undiscounted:
                return guesser.undiscounted(may_loop=may_loop).policy
            return guesser.discounted(float(order.floats(objects([problem.discount]))[0]), None).policy
    except UndecidedError:
        return ending_policy(problem.graph, None) if problem.undiscounted else problem.first[:-1]


def maximise_exactly(problem: Problem, order: Order, *, may_loop: bool = False) -> Verdict:
    """The best sum of rewards: guessed in floats, proved exactly. At discount 1, among the policies that end.

    Of tied choices the first is taken, so that the answer does not depend on rounding.
    """
    if problem.field is RATIONALS and problem.graph.components()[0] == problem.size:
        return _backward_induction(problem)
    verdict = iterate(problem, order, _first_policy(problem, order, may_loop), assess_total)
    if order.memory is not None:
        order.memory[memory_key(problem)] = verdict.policy
    earliest = first_in_rows(verdict.signs == 0, problem.first)
    if may_loop and (earliest != verdict.policy).any() and len(closed_classes(problem.matrix.rows(earliest))[0]):
        return verdict
    return verdict._replace(policy=earliest)


def _backward_induction(problem: Problem) -> Verdict:
    """One pass, for a graph whose only cycles are loops on one state."""
    matrix = problem.weights
    first, starts, targets = problem.first.tolist(), matrix.starts.tolist(), matrix.columns.tolist()
    weights, q = matrix.weights.dense().tolist(), problem.rewards.dense().tolist()
    values, greedy = [ZERO] * problem.size, [True] * len(q)
    for state in np.argsort(problem.graph.components()[1]).tolist():
        low, high = first[state], first[state + 1]
        for choice in range(low, high):
            total, staying = q[choice], None
            for entry in range(starts[choice], starts[choice + 1]):
                target = targets[entry]
                if target == state:
                    staying = weights[entry] + (staying or 0)
                elif values[target]:
                    total += weights[entry] * values[target]
            q[choice] = total if staying is None else None if staying == 1 else total / (1 - staying)
        if high - low == 1:
            values[state] = q[low]
        else:
            values[state] = best = max(x for x in q[low:high] if x is not None)
            greedy[low:high] = [x is not None and x == best for x in q[low:high]]
    flags = np.array(greedy)
    return Verdict(first_in_rows(flags, problem.first), Solved(RATIONALS, objects(values)), flags.astype(np.int8) - 1)
