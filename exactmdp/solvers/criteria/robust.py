"""Interval probabilities, by strategy iteration for nature (Hoffman and Karp, 1966; Iyengar, 2005).

Fix nature's distributions, and solve the ordinary model. Let nature reply to those values, and repeat. Each round moves
the values nature's way, so none repeats. When no reply is better, the values solve the robust Bellman equation, and
the last ordinary model attains them. Floats run the same loop first, so one exact round usually proves the answer.
"""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from exactmdp.algebra.arrays import Array, Coded
from exactmdp.algebra.balls import ROUNDOFF, Balls
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import RATIONALS
from exactmdp.algebra.orders import VARIES, FloatOrder, Order, coded_signs
from exactmdp.budget import spend
from exactmdp.errors import ExactMDPError, UndecidedError
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.criteria.discounted import Discounted
from exactmdp.solvers.criteria.horizon import Horizon
from exactmdp.solvers.criteria.shortest_path import ShortestPath
from exactmdp.solvers.criteria.total import Total
from exactmdp.solvers.floating.bounds import FloatEngine
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.nature import Nature
from exactmdp.solvers.problem import Problem, compile_problem, final_values, float_field, outcome_rewards

_FLOAT_ROUNDS = 40
_GUESSED_FROM = 30  # states
_GUESS_TOLERANCE = 1e-10


class _Robust(Criterion):
    """The answer's problem is the ordinary one that attains it."""

    def _elsewhere(self, *_: object, **__: object) -> NoReturn:
        how = ": evaluate(result.resolved, result.policy)"
        if self.definition.horizon is not None:
            how = ": give evaluate result.resolved, and a policy for each step"
        raise ExactMDPError(f"with intervals, ask this of the ordinary model{how}")

    variance = visits = occupancy = chain = distribution = total = _elsewhere

    def _rounding(self, problem: Problem, values: Array) -> float:
        """At least how far a float reply to these values is from the true one, in Q."""
        largest = np.abs(values).max() + np.abs(as_floats(self.definition.store.rewards.table)).max()
        mass = (
            1
            + np.add.reduceat(
                np.append(as_floats(self.definition.store.probabilities.dense()), 0), problem.matrix.starts[:-1]
            ).max()
        )
        return float(8 * (problem.matrix.longest_row + 4) * ROUNDOFF * mass * largest)

    def _widened(self, problem: Problem, values: Array) -> Problem:
        rewards = problem.rewards.dense()
        return replace(problem, rewards=Coded(Balls(rewards.mid, rewards.radius + self._rounding(problem, values))))


class _Stationary(_Robust):
    def _evaluate_plainly(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        return super().evaluate(problem, rules, order)  # type: ignore[safe-super]

    def _optimise_plainly(self, problem: Problem, engine: Engine) -> Answer:
        return super().optimise(problem, engine)  # type: ignore[safe-super]

    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        def solve(ordinary: Problem) -> Answer:
            return self._evaluate_plainly(ordinary, rules, order if ordinary.field is problem.field else FloatOrder())

        return self._answer(problem, order, solve, rules[0])

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        tolerance = getattr(engine, "tolerance", _GUESS_TOLERANCE) / 8
        floats = FloatEngine(
            tolerance if problem.undiscounted or problem.field.exact else tolerance * (1 - problem.discount)
        )

        def solve(ordinary: Problem) -> Answer:
            return self._optimise_plainly(ordinary, engine if ordinary.field.exact else floats)

        return self._answer(problem, engine.order, solve, None)

    def _answer(self, problem: Problem, order: Order, solve: Callable[[Problem], Answer], rule: Rule | None) -> Answer:
        if problem.undiscounted:
            self._check_cycles(problem, order)
        nature = Nature(self.definition, problem, order, self._guess(problem, solve))
        answer = _alternate(nature, solve)
        return answer if problem.field.exact else self._bounded(nature, answer, rule)

    def _guess(self, problem: Problem, solve: Callable[[Problem], Answer]) -> Array | None:
        if problem.field is not RATIONALS or problem.size < _GUESSED_FROM:
            return None
        rounded = compile_problem(self.definition, float_field(self.definition))
        nature = Nature(self.definition, rounded if problem.sign > 0 else rounded.maximising(), FloatOrder())
        with contextlib.suppress(ExactMDPError), np.errstate(all="ignore"):
            _alternate(nature, solve)
        return nature.ranking

    def _check_cycles(self, problem: Problem, order: Order) -> None:
        """Whether a cycle gains must not be up to nature."""
        if not problem.field.exact:
            raise UndecidedError("floats are not served for intervals at discount 1")
        graph = problem.graph
        labels, inner = graph.end_components()
        entries = np.flatnonzero(inner[graph.entry_choice])
        signs = coded_signs(order, outcome_rewards(self.definition, problem.field, entries))
        gaining, losing = (labels[graph.source[entries[(signs == side) | (signs == VARIES)]]] for side in (1, -1))
        if (mixed := np.isin(labels, np.intersect1d(gaining, losing))).any():
            raise ExactMDPError(
                f"a policy can stay for ever among {self.names(mixed)}, with rewards of both signs, so nature "
                "might decide whether the total is finite; use a discount below 1, or a horizon"
            )

    def _bounded(self, nature: Nature, answer: Answer, rule: Rule | None) -> Answer:
        """The robust Bellman operator is a contraction, so the error is at most its residual over 1 - discount."""
        values = answer.values.dense().mid
        problem = self._widened(nature.resolved(), values)
        if rule is None:
            after, policy, _ = problem.greedy(nature.order, problem.q(Balls(values)))
        else:
            after = problem.under(rule).q(Balls(values))
        bound = (after - Balls(values)).magnitude.max() / (1 - problem.discount - 2 * ROUNDOFF) * 1.001
        radius = np.full(problem.size, bound if bound >= 0 else np.inf)
        return Answer(problem, LazyVector(problem.field, Balls(values, radius)), rule or Rule(policy))


def _alternate(nature: Nature, solve: Callable[[Problem], Answer]) -> Answer:
    """Only the last round's signs stay among the order's facts."""
    known, before = len(nature.order.facts), None
    for count in itertools.count():
        spend()
        del nature.order.facts[known:]
        answer = solve(nature.resolved())
        if not nature.reply(answer.values):
            break
        if not nature.field.exact:  # rounding can reorder outcomes that tie, for ever
            values = answer.values.dense()
            if count == _FLOAT_ROUNDS or (before is not None and (np.abs(values.mid - before) <= values.radius).all()):
                break
            before = values.mid
    return answer


class RobustDiscounted(_Stationary, Discounted):
    pass


class RobustTotal(_Stationary, Total):
    pass


class RobustShortestPath(_Stationary, ShortestPath):
    pass


class RobustHorizon(_Robust, Horizon):
    """Backward induction, with nature's reply to each stage."""

    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        return self._stages(problem, order, rules)

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        return self._stages(problem, engine.order, ())

    def _stages(self, problem: Problem, order: Order, rules: Sequence[Rule]) -> Answer:
        assert self.definition.horizon is not None
        nature, stages = Nature(self.definition, problem, order), list[Answer]()
        vector = final_values(self.definition, problem)
        stages.append(Answer(nature.resolved(), LazyVector(problem.field, vector), None, None, None, stages, 0))
        for step in range(self.definition.horizon - 1, -1, -1):
            spend()
            nature.reply(stages[-1].values)
            ordinary, greedy = nature.resolved(), None
            if not problem.field.exact:  # another reply might weigh the errors otherwise
                ordinary = self._widened(ordinary, vector.mid)
                vector.radius[:] = vector.radius.max()
            if rules:
                vector = ordinary.under(rule := rules[step % len(rules)]).q(vector)
            else:
                vector, policy, greedy = ordinary.greedy(order, ordinary.q(vector))
                rule = Rule(policy)
            stages.append(Answer(ordinary, LazyVector(problem.field, vector), rule, greedy, None, stages, len(stages)))
        return stages[-1]
