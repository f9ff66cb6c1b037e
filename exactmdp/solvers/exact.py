"""The exact optimum of a sum of rewards: policy iteration, started from a guess in floats.

The guess is nearly always optimal, so one exact evaluation and one look at every advantage prove it. Over the
rationals, a model with small strongly connected components is solved a component at a time, last first (topological
policy iteration; Dai, Mausam, Weld and Goldsmith, 2011), since no value depends on a state that it cannot reach.
"""

import contextlib
import functools
from dataclasses import replace

import numpy as np
from flint import arb

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, entries_of, first_in_rows, mask_of, objects, offsets
from exactmdp.algebra.balls import ROUNDOFF, Balls
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import ONE, RATIONALS, ZERO, Floats
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.orders import Order, RationalOrder, coded_signs
from exactmdp.budget import thresholds
from exactmdp.errors import UndecidedError
from exactmdp.linear.rational import Substitution
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import LazyVector, Repeating
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.floating.guess import Guesser, first_policy
from exactmdp.solvers.iteration import EndlessPolicy, Optimum, Round, last_round, policy_iteration
from exactmdp.solvers.problem import Problem

_SECOND_GUESS_SOLVES = 40  # together about the cost of one exact evaluation of a 1,000-state grid
_MOST_ENDS = 4  # distinct rewards; each costs a search of the graph


def evaluate_policy(problem: Problem, policy: Array, *, may_loop: bool = True) -> LazyVector:
    """Raises ``EndlessPolicy`` if it does not end at discount 1."""
    chain = problem.weights if len(policy) == problem.matrix.height else problem.weights.rows(policy)
    if problem.undiscounted and may_loop and len(recurrent := closed_classes(chain)[0]):
        raise EndlessPolicy(policy, recurrent)
    return solve_linear(problem.field, chain, problem.rewards[policy])


class ExactEngine:
    """Over any field. Of tied choices the first is taken, so that the answer does not depend on the guess."""

    def __init__(self, order: Order, earlier: ExactEngine | None = None) -> None:
        """An ``earlier`` engine, at nearby parameter values, lends its policies and its last evaluation."""
        self.order = order
        self.memory: dict[object, Array] = {} if earlier is None else earlier.memory
        self._last: tuple[Problem, bytes, LazyVector, Vector, Element] | None = earlier._last if earlier else None

    def maximise(self, problem: Problem, *, may_loop: bool = False) -> Optimum:
        if problem.matrix.height == problem.size:
            return Optimum(
                problem.first[:-1],
                evaluate_policy(problem, problem.first[:-1], may_loop=may_loop),
                np.ones(problem.size, bool),
            )
        policy, values, signs, _ = self._iterate(problem, may_loop)
        earliest = first_in_rows(signs == 0, problem.first)
        loops = may_loop and (earliest != policy).any() and len(closed_classes(problem.matrix.rows(earliest))[0])
        return Optimum(policy if loops else earliest, values, signs == 0)

    def _iterate(self, problem: Problem, may_loop: bool) -> Round[LazyVector]:
        shape = problem.first.tobytes(), problem.matrix.starts.tobytes(), problem.matrix.columns.tobytes()
        start = self.memory[shape] if shape in self.memory else first_policy(problem, self.order, may_loop=may_loop)
        found = last_round(policy_iteration(problem.first, start, functools.partial(self.assess, problem)), self.order)
        self.memory[shape] = found.policy
        return found

    def assess(self, problem: Problem, policy: Array) -> Round[LazyVector]:
        others = ~mask_of(policy, problem.matrix.height)
        if self._last is None or self._last[:2] != (problem, policy.tobytes()):
            values = evaluate_policy(problem, policy)
            numerators, denominator = values.scaled()
            gaps = problem.advantages(numerators, np.flatnonzero(others), denominator)
            self._last = problem, policy.tobytes(), values, gaps, denominator
        values, gaps, denominator = self._last[2:]
        signs = np.zeros(len(others), dtype=np.int8)
        signs[others] = self.order.signs(gaps, over=denominator)

        def sizes(choices: Array) -> Array:
            found, asked = np.zeros(len(choices)), others[choices]
            found[asked] = np.abs(self.order.approximate(gaps[(np.cumsum(others) - 1)[choices[asked]]]))
            return found * signs[choices]

        return Round(policy, values, signs, sizes)


class RationalEngine(ExactEngine):
    """The same, with the speed-ups that plain numbers allow."""

    def __init__(self) -> None:
        super().__init__(RationalOrder())

    def maximise(self, problem: Problem, *, may_loop: bool = False) -> Optimum:
        if problem.undiscounted and not may_loop:
            problem = _with_sure_ends(problem)
            if problem.graph.is_exit.all() and len(problem.rewards.compact().table) == 1:
                values = Repeating(RATIONALS, problem.rewards[problem.first[:-1]])
                return Optimum(problem.first[:-1], values, problem.graph.is_exit)
        if _has_small_components(problem):
            with contextlib.suppress(EndlessPolicy):  # the iteration on the whole names the cycle
                return _ByComponents(problem, may_loop).optimum()
        return super().maximise(problem, may_loop=may_loop)

    def _iterate(self, problem: Problem, may_loop: bool) -> Round[LazyVector]:
        def second_guess(latest: Round[LazyVector]) -> Array:
            """With the exact advantages as rewards, floats can rank choices that differ far below the values' ulps."""
            with contextlib.suppress(UndecidedError), np.errstate(all="ignore"):
                guesser = Guesser(problem.graph, problem.weights.floats, latest.sizes(np.arange(problem.matrix.height)))
                return guesser.iterate(latest.policy, 0.0, may_loop=may_loop, most=_SECOND_GUESS_SOLVES).policy
            return latest.policy

        start, assess = first_policy(problem, self.order, may_loop=may_loop), functools.partial(self.assess, problem)
        return last_round(policy_iteration(problem.first, start, assess, second_guess), self.order)

    def assess(self, problem: Problem, policy: Array) -> Round[LazyVector]:
        """Floats settle every sign that rounding cannot have changed, and exact arithmetic the rest."""
        if problem.matrix.height - problem.size <= thresholds().filter_signs:
            return super().assess(problem, policy)
        values = evaluate_policy(problem, policy)
        with np.errstate(all="ignore"):
            gaps = rounded_advantages(problem, values)
            sizes = np.where(np.abs(gaps.mid) > gaps.radius, gaps.mid, 0)
        signs, unclear = np.sign(sizes).astype(np.int8), np.flatnonzero(~mask_of(policy, len(sizes)) & (sizes == 0))
        if isinstance(values, Repeating):
            exact, denominator = _repeating_advantages(problem, values.coded, unclear), 1
        else:
            numerators, denominator = values.scaled()
            exact = Coded(problem.advantages(numerators, unclear, denominator))
        signs[unclear] = coded_signs(self.order, exact)
        if (signs > 0).any():
            sizes[unclear] = exact.spread(np.array([float(arb(gap) / denominator) for gap in exact.table]))
        return Round(policy, values, signs, sizes.__getitem__)


def rounded_advantages(problem: Problem, values: LazyVector) -> Balls:
    """Balls round Q - V, for rationals."""
    near, paid = values.floats(), problem.rewards.with_table(Balls.rounded(as_floats(problem.rewards.table)))
    rounded = Problem(Floats(2), problem.first, problem.weights, paid, 1, undiscounted=True)
    return rounded.advantages(Balls.rounded(near, 4 * ROUNDOFF * np.abs(near)))


def _repeating_advantages(problem: Problem, values: Coded, choices: Array) -> Coded:
    """Q - V with each distinct product and sum worked out once."""
    rows = problem.weights.rows(choices)
    q = RATIONALS.means(rows.weights, values[rows.columns], rows.starts).combine(problem.rewards[choices], np.add)
    return q.combine(values[problem.graph.owner[choices]], np.subtract)


def _with_sure_ends(problem: Problem) -> Problem:
    """Where only ending pays, a state that can reach only ends of one reward has that value, and may as well end.

    These are the states of probability 0 and 1 in a question of reachability. Their ties are what floats do worst on.
    """
    graph, rewards = problem.graph, problem.rewards
    if graph.size < thresholds().skip_passing or graph.components()[0] == graph.size:
        return problem
    ends = rewards[graph.is_exit].compact().table.tolist()
    if len(ends) > _MOST_ENDS or (rewards.where(bool) & ~graph.is_exit).any():
        return problem
    codes, sure = rewards.indices.copy(), np.zeros(len(rewards), dtype=bool)
    for end in dict.fromkeys(ends):
        same = rewards.where(end.__eq__) & graph.is_exit
        own = ~graph.can_reach(graph.owners_of(graph.is_exit & ~same))[graph.owner]
        codes[own], sure = codes[np.argmax(same)], sure | own
    if 4 * np.count_nonzero(sure & ~graph.is_exit) < len(sure):
        return problem
    return replace(problem, matrix=problem.matrix.without_rows(sure), rewards=Coded(rewards.table, codes))


def _has_small_components(problem: Problem) -> bool:
    count, labels = problem.graph.components()
    if count == problem.size:
        return True
    sizes, limits = np.bincount(labels), thresholds()
    deciding = np.count_nonzero((np.bincount(labels, np.diff(problem.first)) > sizes) & (sizes > 1))
    return bool(max(sizes.max() / limits.largest_share, deciding * limits.states_per_component) <= problem.size)


class _ByComponents(Substitution):
    """Backward induction, with policy iteration on each component in which there is something to decide."""

    def __init__(self, problem: Problem, may_loop: bool) -> None:
        super().__init__(problem.weights, problem.rewards, problem.graph.components()[1], problem.first)
        self.problem, self.may_loop = problem, may_loop
        self.decided: list[tuple[list[int], Array, Array]] = []

    def optimum(self) -> Optimum:
        values, owner = self.run(), self.problem.graph.owner
        greedy = (np.array(self.offers) == values.coded.indices[owner]) | (self.stand_ins[owner] != owner)
        for _, _, tied in self.decided:
            greedy[tied] = True
        policy = first_in_rows(greedy, self.first)
        for members, chosen, _ in self.decided:
            policy[members] = chosen
        return Optimum(policy, values, greedy)

    def component(self, members: list[int]) -> None:
        first, choices = entries_of(self.first, np.array(members))
        if len(choices) == len(members):
            super().component(members)
            return
        inner, right = self.folded(members, choices.tolist())
        matrix = _with_way_out(self.block(inner, len(choices), len(members)))
        part = Problem(RATIONALS, np.append(first, len(choices) + 1), matrix, Coded(objects([*right, ZERO])), ONE, True)
        policy, values, greedy = ExactEngine.maximise(RationalEngine(), part, may_loop=self.may_loop)
        assert greedy is not None
        for member, value in zip(members, values.dense(), strict=False):
            self.number_of[member] = self.number(value)
        self.decided.append((members, choices[policy[:-1]], choices[greedy[:-1]]))


def _with_way_out(block: Matrix) -> Matrix:
    """Rows that sum to less than 1 send the rest to one more state, where the process ends."""
    rests = RATIONALS.coded_row_sums(block.weights, block.starts).map(ONE.__sub__)
    leaving = np.flatnonzero(rests.where(bool))
    ends, rests = block.starts[leaving + 1], rests[leaving].compact()
    codes = np.insert(block.weights.indices, ends, len(block.weights.table) + rests.indices)
    weights = Coded(np.concatenate((block.weights.table, rests.table)), codes)
    lengths = np.append(np.diff(block.starts), [0])
    lengths[leaving] += 1
    return Matrix(offsets(lengths), np.insert(block.columns, ends, block.width), weights, block.width + 1)
