"""The best long-run average reward, for multichain and periodic models too."""

from __future__ import annotations

import dataclasses

import numpy as np

from exactmdp.algebra.arrays import Array, mask_of
from exactmdp.algebra.balls import Balls
from exactmdp.algebra.fields import RATIONALS, Floats, over_one_denominator
from exactmdp.algebra.orders import Order
from exactmdp.errors import UndecidedError
from exactmdp.model.policy import Rule
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.guessing import Guesser, guesser_for
from exactmdp.solvers.iteration import Verdict, advantages, iterate
from exactmdp.solvers.numeric import maximise
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.quotient import Quotient
from exactmdp.solvers.valuation import Answer, Valuation

_FLOAT_TIE = 1e-11  # relative; the bias's own bound is too wide to steer by, and the gain is bounded afterwards


def _assess(problem: Problem, order: Order, policy: Array) -> Verdict:
    """A choice is better if it leads to a higher gain, or to the same gain and a higher Q."""
    gain, bias = LongRun(problem.under(Rule(policy))).gain_and_bias()
    owner, signs = problem.graph.owner, np.zeros(problem.matrix.height, dtype=np.int8)
    others = np.flatnonzero(~mask_of(policy, len(signs)))
    gains, biases, denominator = gain, bias, 1
    if problem.field is RATIONALS:  # integers spare every sum a long gcd
        both, denominator = over_one_denominator(np.concatenate((gain, bias)))
        gains, biases = np.split(both, 2)
    signs[others] = order.signs(problem.matrix.rows(others).times(problem.field, gains) - gains[owner[others]])
    level = others[signs[others] == 0]
    gaps = advantages(problem, biases, denominator, level) - gains[owner[level]]
    if isinstance(gaps, Balls):
        gaps = Balls(gaps.mid, np.minimum(gaps.radius, _FLOAT_TIE * (np.abs(bias.mid).max() + np.abs(gain.mid).max())))
    first_order = signs > 0
    signs[level] = order.signs(gaps)

    def sizes(choices: Array) -> Array:
        found = np.zeros(len(signs))
        rising = signs[level] > 0
        found[level[rising]] = order.floats(
            gaps[rising] if isinstance(denominator, int) else gaps[rising] / denominator
        )
        found[first_order] = 1e300
        return found[choices]

    return Verdict(policy, (gain, bias), signs, sizes)


def _first_policy(problem: Problem, order: Order) -> Array:
    """A policy that is optimal for a discount near 1 is nearly always optimal here too."""
    if order.memory is not None and "average" in order.memory:
        return order.memory["average"]
    discount = 1 - max(1e-3 / problem.size, 1e-9)
    try:
        with np.errstate(all="ignore"):
            guesser = guesser_for(problem, order)
            return Guesser(problem.graph, guesser.weights * discount, guesser.rewards).discounted(discount, None).policy
    except UndecidedError:
        return problem.first[:-1]


def solve_average(problem: Problem, order: Order) -> Answer:
    policy, (gain, bias), signs, _ = iterate(problem, order, _first_policy(problem, order), _assess)
    if order.memory is not None:
        order.memory["average"] = policy
    if isinstance(problem.field, Floats):
        gain, signs = (
            Balls(gain.mid, np.maximum(gain.radius, (_ceiling(problem, order, bias) - Balls(gain.mid)).upper)),
            None,
        )
    values, relative = Valuation.of(problem.field, gain), Valuation.of(problem.field, bias)
    return Answer(problem, values, policy, None if signs is None else signs == 0, relative)


def _ceiling(problem: Problem, order: Order, bias: Balls) -> Balls:
    """Balls whose tops no policy's gain exceeds.

    Within an end component, no gain exceeds the greatest r + Ph - h, whatever h is. What remains is to find the best
    component to settle in.
    """
    graph, relative = problem.graph, Balls(bias.mid)
    labels, inner = graph.end_components()
    best = np.full(graph.size, -np.inf)
    np.maximum.at(best, labels[graph.owner[inner]], (problem.backup(relative) - relative[graph.owner]).upper[inner])
    unpaid = dataclasses.replace(
        problem, rewards=problem.rewards.with_table(Balls(np.zeros(len(problem.rewards.table))))
    )
    quotient = Quotient(
        unpaid,
        states=np.ones(graph.size, dtype=bool),
        choices=~inner,
        labels=labels,
        inner=inner,
        stopping=labels >= 0,
        stop_rewards=Balls(best[labels]),
    )
    return maximise(quotient.problem, order).values.dense()[quotient.node]
