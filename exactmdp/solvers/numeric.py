"""The optimum in floats, with an error bound that rests only on the Bellman residual."""

from __future__ import annotations

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW, Balls
from exactmdp.algebra.fields import Floats
from exactmdp.algebra.orders import FloatOrder, Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.solved import Solved
from exactmdp.solvers.guessing import Guesser
from exactmdp.solvers.iteration import Verdict, assess_total, guesser_for, iterate, maximise_exactly
from exactmdp.solvers.problem import Problem


class Tolerant(FloatOrder):
    """The order of balls, with the error that the caller will accept."""

    def __init__(self, tolerance: float) -> None:
        super().__init__()
        self.tolerance = tolerance


def maximise(problem: Problem, order: Order, *, may_loop: bool = False) -> Verdict:
    """The best sum of rewards in the problem's own field. At discount 1, among the policies that end."""
    if not isinstance(order, Tolerant):
        return maximise_exactly(problem, order, may_loop=may_loop)
    guesser = guesser_for(problem, order)
    if problem.undiscounted:
        values, policy = guesser.undiscounted(may_loop=may_loop)
    else:
        values, policy = guesser.discounted(problem.discount, order.tolerance)
    bound = np.inf if problem.undiscounted else _contraction_bound(problem, guesser, values, policy)
    radius = np.full(len(values), bound)
    if not bound <= order.tolerance:
        try:
            radius = np.fmin(radius, _correction_bound(problem, guesser, values, policy, may_loop))
        except UndecidedError:
            if may_loop:
                iterate(problem, order, policy, assess_total)  # raises Trapped if a gaining cycle is the cause
            if not np.isfinite(bound):
                raise
    return Verdict(policy, Solved(problem.field, Balls(values, radius)), None)


def _contraction_bound(problem: Problem, guesser: Guesser, values: Array, policy: Array) -> float:
    """The residual, rounding included, over 1 - discount. It bounds the distance to V* and to the policy's value."""
    assert isinstance(problem.field, Floats)
    gaps = guesser.weights @ values
    gaps += guesser.rewards
    best, taken = np.maximum.reduceat(gaps, problem.first[:-1]), gaps[policy]
    residual = max((best - values).max(), (values - taken).max(), 0.0)
    size, rewards = np.abs(values).max(), problem.rewards.table
    slack = problem.field.slack + (problem.matrix.longest_row + 4) * ROUNDOFF
    rounding = slack * size + rewards.radius.max() + ROUNDOFF * np.abs(rewards.mid).max()
    margin = 1 - problem.discount - 2 * ROUNDOFF
    return float((residual + rounding) / margin * 1.001) if margin > 0 and np.isfinite(best).all() else np.inf


def _correction_bound(problem: Problem, guesser: Guesser, values: Array, policy: Array, may_loop: bool) -> Array:
    """A vector w with values - w <= the policy's value <= V* <= values + w, for any discount.

    It must outweigh each choice's advantage: advantage + P w < w. The least such w is the optimum of a second
    problem, whose rewards are those advantages. The strict inequality also proves that every cycle loses.
    """
    estimate = Balls(values)
    gaps = problem.backup(estimate) - estimate[problem.graph.owner]
    needed = gaps.upper
    needed[policy] = gaps[policy].magnitude
    spare = needed[policy].max() / 16 + UNDERFLOW * 1e20
    correction = Guesser(problem.graph, guesser.weights, needed + spare)
    bound = Balls(np.abs(correction.iterate(policy, spare / 4, may_loop=may_loop)[0]))
    excess = Balls(needed) + problem.weights.times(problem.field, bound) - bound[problem.graph.owner]
    if not (excess.upper < 0).all():
        raise UndecidedError("floats cannot bound the error, as some policy takes too long to end")
    return bound.mid
