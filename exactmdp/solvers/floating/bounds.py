"""The optimum in floats, with an error bound that rests only on the Bellman residual Tv - v, rounding included.

With a discount, MacQueen's bounds (1966) extrapolate the residual. Otherwise any w with (Q - v) + Ww < w for every
choice makes v + w an upper bound, because T is monotone. ``docs/mathematics.md`` has the arguments in full.
"""

import functools
from collections.abc import Callable
from typing import cast

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from exactmdp.algebra.arrays import Array, rows_with
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW, Balls
from exactmdp.algebra.fields import Floats
from exactmdp.algebra.orders import FloatOrder, Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import LazyVector
from exactmdp.solvers.exact import ExactEngine
from exactmdp.solvers.floating.guess import Guesser, guesser_for
from exactmdp.solvers.floating.kernels import Backup
from exactmdp.solvers.iteration import Optimum, last_round, policy_iteration
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.quotient import Quotient

_SAME_VALUE = 1e-11  # relative to the largest


class FloatEngine:
    """Tries each bound, cheapest first, until one meets the tolerance."""

    def __init__(self, tolerance: float) -> None:
        self.order: Order = FloatOrder()
        self.memory: dict[object, Array] = {}
        self.tolerance = tolerance

    def maximise(self, problem: Problem, *, may_loop: bool = False) -> Optimum:
        guesser = guesser_for(problem, self.order)
        bounds: list[Callable[[Problem, Guesser, Backup, bool], Balls]] = [_corrected]
        if problem.undiscounted:
            step = guesser.undiscounted(may_loop=may_loop, polish=False)
            found = Balls(step.values, np.full(problem.size, np.inf))
            bounds = [functools.partial(_corrected, rough=True), _corrected, _bracketed]
        else:
            step = guesser.discounted(self.tolerance)
            found = _extrapolated(problem, step)
        reason = UndecidedError("the values are beyond the range of floats")
        for bound in bounds:
            if not found.radius.max() <= self.tolerance:
                try:
                    tighter = bound(problem, guesser, step, may_loop)
                    found = tighter if not found.radius.max() <= tighter.radius.max() else found
                except UndecidedError as error:
                    reason = error
        if not np.isfinite(found.radius).all():
            if may_loop:  # this raises EndlessPolicy if a gaining cycle is the cause
                assess = functools.partial(ExactEngine(self.order).assess, problem)
                last_round(policy_iteration(problem.first, step.policy, assess), self.order, exact=False)
            raise reason
        return Optimum(step.policy, LazyVector(problem.field, found), None)


def _extrapolated(problem: Problem, step: Backup) -> Balls:
    """MacQueen's bounds, with rounding: balls that hold both V* and the value of the step's policy.

    If a step changes every value by between low and high, the limit is beyond the step by between those two, times
    discount / (1 - discount). The end of the process counts as a state whose value does not change.
    """
    low, high = (step.taken - step.values).min(), (step.best - step.values).max()
    rewards, ended = problem.rewards.table, problem.graph.is_exit[step.policy] & (np.diff(problem.first) == 1)
    if problem.graph.is_exit.any() or problem.discounted is not None:
        low, high = min(low, 0.0), max(high, 0.0)
    margin = 1 - problem.discount - 2 * ROUNDOFF
    if not margin > 0:
        return Balls(step.values, np.full(problem.size, np.inf))
    shift = (low + high) / 2 * problem.discount / (1 - problem.discount)
    slack = cast(Floats, problem.field).slack + (problem.matrix.longest_row + 8) * ROUNDOFF
    rounding = slack * (np.abs(step.values).max() + abs(shift)) + rewards.radius.max()
    rounding += (problem.matrix.longest_row + 8) * ROUNDOFF * np.abs(rewards.mid).max()
    bound = ((high - low) / 2 * problem.discount + rounding) / margin + (step.best - step.taken).max()
    return Balls(np.where(ended, step.best, step.best + shift), np.full(problem.size, bound * 1.001))


def _corrected(problem: Problem, guesser: Guesser, step: Backup, may_loop: bool, *, rough: bool = False) -> Balls:
    """Balls of radius w that hold both V* and the value of the step's policy, for any discount.

    w must outweigh each choice's advantage: advantage + P w < w. The least such w is the optimum of a second
    problem, whose rewards are those advantages. The strict inequality also proves that every cycle loses.
    A ``rough`` w is a multiple of the policy's expected number of steps, which needs no new factorisation.
    """
    policy = step.policy
    estimate = Balls(step.values if problem.undiscounted else guesser.evaluate(policy))
    gaps = problem.advantages(estimate)
    needed = gaps.upper
    needed[policy] = gaps[policy].magnitude
    spare = needed[policy].max() / 16 + UNDERFLOW * 1e20
    if rough:
        least = guesser.with_rewards(np.full(len(needed), 8 * (needed.max() + spare))).evaluate(policy)
    else:
        correction = guesser.with_rewards(needed + spare)
        least = correction.iterate(policy, spare / 4, may_loop=may_loop, ceiling=spare / ROUNDOFF / 100).values
    bound = Balls(np.abs(least))
    excess = Balls(needed) + problem.field.product(problem.weights, bound) - bound[problem.graph.owner]
    if not (excess.upper < 0).all():
        raise UndecidedError("floats cannot bound the error, as some policy takes too long to end")
    return Balls(estimate.mid, bound.mid)


def _bracketed(problem: Problem, _: Guesser, step: Backup, _may_loop: bool) -> Balls:
    """The same, where a policy could linger for ages among states of nearly one value, at no cost.

    Such states are merged into one, which can only raise the optimum. The policy's own value is the lower end.
    """
    graph, values = problem.graph, step.values
    level = np.abs(values[graph.targets] - values[graph.source]) <= _SAME_VALUE * np.abs(values).max()
    lingering = _is_free(problem) & ~rows_with(~level, graph.starts)
    if not lingering.any():
        raise UndecidedError("floats cannot bound the error, as some policy takes too long to end")
    links = lingering[graph.entry_choice]
    edges = sparse.coo_array((np.ones(links.sum()), (graph.source[links], graph.targets[links])), (graph.size,) * 2)
    labels = csgraph.connected_components(edges, directed=False)[1]
    inner = _is_free(problem) & ~rows_with(labels[graph.targets] != labels[graph.source], graph.starts)
    merged = _merged(problem, labels, inner)
    relaxed = _merged(merged.problem, *merged.problem.graph.end_components(_is_free(merged.problem)))
    guesser = guesser_for(relaxed.problem, FloatOrder())
    optimum = guesser.undiscounted(may_loop=True, polish=True)
    top = _corrected(relaxed.problem, guesser, optimum, True)[relaxed.node[merged.node]]
    own = solve_linear(problem.field, problem.matrix.rows(step.policy), problem.rewards[step.policy]).dense()
    return Balls(own.mid, np.maximum(own.radius, (top - Balls(own.mid)).upper))


def _is_free(problem: Problem) -> Array:
    return problem.rewards.spread(problem.rewards.table.magnitude == 0) & ~problem.graph.is_exit


def _merged(problem: Problem, labels: Array, inner: Array) -> Quotient:
    everyone = np.ones(problem.size, dtype=bool)
    return Quotient(problem, everyone, ~inner, labels, inner)
