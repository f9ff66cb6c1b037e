"""The optimum in floats, with an error bound that rests only on the Bellman residual."""

from __future__ import annotations

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW, Balls
from exactmdp.algebra.fields import Floats
from exactmdp.algebra.orders import FloatOrder, Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.solved import Solved
from exactmdp.solvers.bellman import Step
from exactmdp.solvers.exact import maximise_exactly
from exactmdp.solvers.guessing import Guesser, guesser_for
from exactmdp.solvers.iteration import Verdict, assess_total, iterate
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
        step = guesser.undiscounted(may_loop=may_loop)
        found = Balls(step.values, np.full(problem.size, np.inf))
    else:
        step = guesser.discounted(problem.discount, order.tolerance)
        found = _extrapolated(problem, step)
    if not found.radius[0] <= order.tolerance:
        try:
            values = step.values if problem.undiscounted else guesser.evaluate(step.policy)
            radius = _correction_bound(problem, guesser, values, step.policy, may_loop)
            found = found if found.radius[0] < radius.max() else Balls(values, radius)
        except UndecidedError:
            if may_loop:
                iterate(problem, order, step.policy, assess_total)  # raises Trapped if a gaining cycle is the cause
            if not np.isfinite(found.radius[0]):
                raise
    return Verdict(step.policy, Solved(problem.field, found), None)


def _extrapolated(problem: Problem, step: Step) -> Balls:
    """MacQueen's bounds, with rounding: balls that hold both V* and the value of the step's policy.

    If a step changes every value by between low and high, the limit is beyond the step by between those two, times
    discount / (1 - discount). The end of the process counts as a state whose value does not change.
    """
    assert isinstance(problem.field, Floats)
    low, high = (step.taken - step.values).min(), (step.best - step.values).max()
    rewards, ended = problem.rewards.table, problem.graph.is_exit[step.policy] & (np.diff(problem.first) == 1)
    if problem.graph.is_exit.any():
        low, high = min(low, 0.0), max(high, 0.0)
    margin = 1 - problem.discount - 2 * ROUNDOFF
    if not margin > 0:
        return Balls(step.values, np.full(problem.size, np.inf))
    shift = (low + high) / 2 * problem.discount / (1 - problem.discount)
    slack = problem.field.slack + (problem.matrix.longest_row + 8) * ROUNDOFF
    rounding = slack * (np.abs(step.values).max() + abs(shift)) + rewards.radius.max()
    rounding += (problem.matrix.longest_row + 8) * ROUNDOFF * np.abs(rewards.mid).max()
    bound = ((high - low) / 2 * problem.discount + rounding) / margin + (step.best - step.taken).max()
    return Balls(np.where(ended, step.best, step.best + shift), np.full(problem.size, bound * 1.001))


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
    bound = Balls(np.abs(correction.iterate(policy, spare / 4, may_loop=may_loop).values))
    excess = Balls(needed) + problem.weights.times(problem.field, bound) - bound[problem.graph.owner]
    if not (excess.upper < 0).all():
        raise UndecidedError("floats cannot bound the error, as some policy takes too long to end")
    return bound.mid
