"""The long-run average reward, by multichain policy iteration (Puterman, *Markov Decision Processes*, section 9.2).

    A policy's gain g and bias h solve g = Pg and h = r - g + Ph, with P*h = 0.

A choice is better if it has a greater Pg, or the same Pg and a greater Q = r - g + Ph. When none is, the two optimality
equations hold, and g is optimal. Periodic models need no special care.

With durations t, the gain is per unit of time, and Q = r - gt + Ph (section 11.4). A ratio of rewards is the same
problem, with its denominator in the place of t.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from flint import fmpz

from exactmdp.algebra.arrays import Array, Coded, mask_of
from exactmdp.algebra.balls import ROUNDOFF, Balls
from exactmdp.algebra.orders import VARIES, Order, coded_signs
from exactmdp.errors import ExactMDPError, NoValueError, UndecidedError, change, option
from exactmdp.linear.vectors import Deferred, LazyVector
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer, Extended, action_values
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.floating.guess import first_policy
from exactmdp.solvers.iteration import Engine, Round, last_round, policy_iteration
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.quotient import Quotient

_FLOAT_TIE = 1e-11  # relative; the bias's own bound is too wide to steer by, and the gain is bounded afterwards


class Average(Criterion):
    label = "gain"
    has_bias = True

    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        self._check_denominators(problem.under(rules[0]), order)
        return self._evaluate(problem, rules, order)

    def _check_denominators(self, problem: Problem, order: Order) -> None:
        """A ratio has a value only if its denominator keeps growing."""
        if self.definition.denominator is None or problem.denominators is None:
            return
        graph, signs = problem.graph, coded_signs(order, problem.denominators)
        if graph.is_exit.any():
            ends = self.names(graph.owners_of(graph.is_exit))
            raise NoValueError(
                f"a ratio of long-run means is 0/0 once the process ends, in {ends}; let it start again there"
            )
        if (doubtful := (signs < 0) | (signs == VARIES)).any():
            raise NoValueError(
                f"the ratio's denominator may be negative in {self.names(graph.owners_of(doubtful))}; "
                f"divide by a reward that never is, or narrow {option('assume')}"
            )
        if not signs.all() and (stuck := graph.end_components(signs == 0)[0] >= 0).any():
            raise NoValueError(
                f"a policy can stay for ever among the states {self.names(stuck)}, where the ratio's denominator is 0; "
                "remove such an action, or let it add to the denominator"
            )

    def _evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        long_run = LongRun(problem.under(rules[0]))
        return Answer(problem, long_run.gain, rules[0], bias=Deferred(problem.field, long_run.bias))

    def lookahead(self, answer: Answer, problem: Problem) -> Extended:
        excess = problem.rewards.dense() - problem.timed(answer.values.dense())
        return action_values(replace(problem, rewards=Coded(excess)), self.bias(answer))

    def rankings(self, answer: Answer) -> list[tuple[LazyVector, LazyVector]]:
        next_gain = action_values(answer.problem.unpaid(), answer.values)
        return [(next_gain, answer.values), (self.q_values(answer), self.bias(answer))]

    def variance(self, answer: Answer) -> LazyVector:
        raise ExactMDPError(
            f"the average criterion has no return to vary; use {change('criterion', 'total')} and a discount"
        )

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        order, field = engine.order, problem.field
        if problem.matrix.height == problem.size:
            return self.only_policy(problem, order)
        self._check_denominators(problem, order)
        # A policy that is optimal for a discount near 1 is nearly always optimal here too.
        near_one = 1 - max(1e-3 / problem.size, 1e-9)
        start = engine.memory[Average] if Average in engine.memory else first_policy(problem, order, discount=near_one)
        rounds = policy_iteration(problem.first, start, functools.partial(self._assess, problem, order))
        engine.memory[Average], answer, signs, _ = last_round(rounds, order, exact=field.exact)
        if field.exact:
            return replace(answer, greedy=signs == 0)
        gain, ceiling = answer.values.dense(), _ceiling(problem, engine, self.bias(answer).dense())
        return replace(
            answer,
            values=LazyVector(field, Balls(gain.mid, np.maximum(gain.radius, (ceiling - Balls(gain.mid)).upper))),
        )

    def _assess(self, problem: Problem, order: Order, policy: Array) -> Round[Answer]:
        answer = self._evaluate(problem, [Rule(policy)], order)
        signs, sizes = np.zeros(problem.matrix.height, dtype=np.int8), np.zeros(problem.matrix.height)
        tied = np.flatnonzero(~mask_of(policy, len(signs)))
        for rank, (scores, levels) in enumerate(self.rankings(answer)):
            (tops, denominator), (own, _) = scores.scaled(), levels.scaled()
            gaps = tops[tied] - own[problem.graph.owner[tied]]
            if rank and not problem.field.exact:
                size = np.abs(own.mid).max() + np.abs(answer.values.dense().mid).max()
                gaps = Balls(gaps.mid, np.minimum(gaps.radius, _FLOAT_TIE * size))
            signs[tied] = order.signs(gaps, over=denominator)
            better = signs[tied] > 0
            rising = gaps[better] / denominator if isinstance(denominator, fmpz) else gaps[better]  # to fit in floats
            sizes[tied[better]] = np.abs(order.approximate(rising)) if rank else 1e300
            tied = tied[signs[tied] == 0]
        return Round(policy, answer, signs, sizes.__getitem__)


def _greatest_rates(problem: Problem, engine: Engine, bias: Array, inner: Array) -> Array:
    """For each choice within an end component, at least (r + Ph - h)/t.

    Where t is 0, r + Ph - h must not be positive. A multiple of the most steps that can pass in no time is added to h,
    which outweighs the rounding there.
    """
    if problem.denominators is None:
        return problem.advantages(Balls(bias)).upper[inner]
    times, excess = problem.denominators.dense(), problem.advantages(Balls(bias)).upper
    is_instant = inner & (times.magnitude == 0)
    if is_instant.any():
        counting = replace(problem, rewards=Coded(Balls(np.ones(len(inner)))), denominators=None).stopping_at(
            ~is_instant
        )
        lift = 4 * max(excess[is_instant].max(), 0) + 64 * ROUNDOFF * np.abs(bias).max()
        excess = problem.advantages(Balls(bias + lift * engine.maximise(counting).values.dense().mid)).upper
        if (excess[is_instant] > 0).any():
            raise UndecidedError("floats cannot bound the ratio")
    return np.where(is_instant, -np.inf, (Balls(excess) / times).upper)[inner]


def _ceiling(problem: Problem, engine: Engine, bias: Balls) -> Balls:
    """Balls whose tops no policy's gain exceeds.

    Within an end component, no gain exceeds the greatest r + Ph - h, whatever h is. What remains is to find the best
    component to settle in.
    """
    graph = problem.graph
    labels, inner = graph.end_components()
    best = np.full(graph.size, -np.inf)
    np.maximum.at(best, labels[graph.owner[inner]], _greatest_rates(problem, engine, bias.mid, inner))
    everywhere = np.ones(graph.size, dtype=bool)
    quotient = Quotient(problem.unpaid(), everywhere, ~inner, labels, inner, labels >= 0, Balls(best[labels]))
    return engine.maximise(quotient.problem).values.dense()[quotient.node]
