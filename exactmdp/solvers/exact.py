"""The exact optimum of a sum of rewards: components first, and in each a guess in floats with an exact proof."""

from __future__ import annotations

import contextlib
import functools

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, entries_of, first_in_rows, objects, offsets
from exactmdp.algebra.fields import ONE, RATIONALS, ZERO
from exactmdp.algebra.orders import Order
from exactmdp.errors import UndecidedError
from exactmdp.linear.matrix import Matrix
from exactmdp.linear.rational import Substitution
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.guessing import Guesser, ending_policy, guesser_for
from exactmdp.solvers.iteration import Trapped, Verdict, assess_total, iterate
from exactmdp.solvers.problem import Problem

_SECOND_GUESS_SOLVES = 40
_NEAREST_ONE = 1 - 1e-9  # floats cannot solve with a discount much nearer, and the best policy is seldom different
_LARGEST_SHARE = 1 / 3  # a larger component is better lifted together with everything upstream of it
_STATES_PER_COMPONENT = 200  # iterating on one more component costs about as much as this many states do


def maximise_exactly(problem: Problem, order: Order, *, may_loop: bool = False) -> Verdict:
    """At discount 1, the best among the policies that end.

    Of tied choices the first is taken, so that the answer does not depend on rounding.
    """
    if problem.field is RATIONALS and _splits_well(problem):
        with contextlib.suppress(Trapped):  # the iteration on the whole names the cycle
            return _Induction(problem, may_loop).verdict()
    return _iterate(problem, order, may_loop)


def _splits_well(problem: Problem) -> bool:
    count, labels = problem.graph.components()
    if count == problem.size:
        return True
    sizes = np.bincount(labels)
    deciding = (np.bincount(labels, np.diff(problem.first)) > sizes) & (sizes > 1)
    return bool(sizes.max() <= _LARGEST_SHARE * problem.size and deciding.sum() * _STATES_PER_COMPONENT <= problem.size)


def _iterate(problem: Problem, order: Order, may_loop: bool) -> Verdict:
    propose = functools.partial(_second_guess, problem, may_loop) if problem.field is RATIONALS else None
    verdict = iterate(problem, order, _first_policy(problem, order, may_loop), assess_total, propose)
    if order.memory is not None:
        order.memory[_memory_key(problem)] = verdict.policy
    assert verdict.signs is not None
    earliest = first_in_rows(verdict.signs == 0, problem.first)
    if may_loop and (earliest != verdict.policy).any() and len(closed_classes(problem.matrix.rows(earliest))[0]):
        return verdict
    return verdict._replace(policy=earliest)


def _second_guess(problem: Problem, may_loop: bool, verdict: Verdict) -> Array:
    """With the exact advantages as rewards, floats can rank choices that differ far below the values' own precision."""
    assert verdict.sizes is not None
    try:
        with np.errstate(all="ignore"):
            guesser = Guesser(problem.graph, problem.weights.floats, verdict.sizes(np.arange(problem.matrix.height)))
            return guesser.iterate(verdict.policy, 0.0, may_loop=may_loop, most=_SECOND_GUESS_SOLVES).policy
    except UndecidedError:
        return verdict.policy


def _memory_key(problem: Problem) -> tuple[bytes, ...]:
    return problem.first.tobytes(), problem.matrix.starts.tobytes(), problem.matrix.columns.tobytes()


def _first_policy(problem: Problem, order: Order, may_loop: bool) -> Array:
    if problem.matrix.height == problem.size:
        return problem.first[:-1]
    if order.memory is not None and (known := order.memory.get(_memory_key(problem))) is not None:
        return known
    try:
        with np.errstate(all="ignore"):
            guesser = guesser_for(problem, order)
            if problem.undiscounted:
                return guesser.undiscounted(may_loop=may_loop, polish=True).policy
            discount = float(order.floats(objects([problem.discount]))[0])
            if discount > _NEAREST_ONE:
                guesser = Guesser(problem.graph, guesser.weights * (_NEAREST_ONE / discount), guesser.rewards)
            return guesser.discounted(min(discount, _NEAREST_ONE), None).policy
    except UndecidedError:
        return ending_policy(problem.graph, None) if problem.undiscounted else problem.first[:-1]


class _Induction(Substitution):
    """Backward induction, with policy iteration on each component in which there is something to decide."""

    def __init__(self, problem: Problem, may_loop: bool) -> None:
        super().__init__(problem.weights, problem.rewards, problem.graph.components()[1], problem.first)
        self.problem, self.may_loop = problem, may_loop
        self.decided: list[tuple[list[int], Array, Array]] = []

    def verdict(self) -> Verdict:
        values, owner = self.run(), self.problem.graph.owner
        greedy = (np.array(self.offers) == values.coded.indices[owner]) | (self.stand_ins[owner] != owner)
        for _, _, tied in self.decided:
            greedy[tied] = True
        policy = first_in_rows(greedy, self.first)
        for members, chosen, _ in self.decided:
            policy[members] = chosen
        return Verdict(policy, values, greedy.astype(np.int8) - 1)

    def component(self, members: list[int]) -> None:
        first, choices = entries_of(self.first, np.array(members))
        if len(choices) == len(members):
            super().component(members)
            return
        size = len(members)
        inner, right = self.folded(members, choices.tolist())
        matrix = _with_way_out(self.block(inner, len(choices), size))
        part = Problem(RATIONALS, np.append(first, len(choices) + 1), matrix, Coded(objects([*right, ZERO])), ONE, True)
        policy, values, signs, _ = _iterate(part, Order(), self.may_loop)
        assert signs is not None
        for member, value in zip(members, values.dense(), strict=False):
            self.number_of[member] = self.number(value)
        self.decided.append((members, choices[policy[:-1]], choices[signs[:-1] == 0]))


def _with_way_out(block: Matrix) -> Matrix:
    """Rows that sum to less than 1 send the rest to one more state, where the process ends."""
    rests = RATIONALS.coded_row_sums(block.weights, block.starts).map(ONE.__sub__)
    leaving = np.flatnonzero(rests.where(bool))
    ends, rests = block.starts[leaving + 1], rests[leaving].compact()
    codes = np.insert(block.weights.indices, ends, len(block.weights.table) + rests.indices)
    weights = Coded(np.concatenate((block.weights.table, rests.table)), codes)
    lengths = np.append(np.diff(block.starts), 0)
    lengths[leaving] += 1
    return Matrix(offsets(lengths), np.insert(block.columns, ends, block.width), weights, block.width + 1)
