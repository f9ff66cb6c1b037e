"""The best policy whose totals keep within bounds: a linear program in the visits (Altman, 1999), solved exactly.

Take one base policy. If another choice j is taken y_j times in all, each total changes by y_j times that choice's
advantage for it. So a few such choices make a small program, whose rows are the bounds and, for each state in which
they stand, that the base choice is taken 0 times or more. Its duals price the costs. If no other choice has a positive
advantage at those prices, duality proves the optimum. Otherwise the best ones join the program.

With parameters, the answer holds wherever the visits, the prices and the priced advantages keep their signs.

For long-run averages, the sums are over one cycle from a home state back to it, divided by that cycle's time.
"""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb

from exactmdp.algebra.arrays import (
    Array,
    Coded,
    Element,
    Vector,
    best_in_rows,
    mask_of,
    objects,
    offsets,
    rows_with,
    times,
)
from exactmdp.algebra.balls import Balls
from exactmdp.algebra.fields import ONE, RATIONALS, ZERO, ExactField, over_one_denominator
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.orders import ExactOrder
from exactmdp.algebra.ratio import divide
from exactmdp.budget import spend
from exactmdp.errors import UndecidedError
from exactmdp.linear import simplex
from exactmdp.linear.rational import solve_rational
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.graph import closed_classes
from exactmdp.model.policy import Rule
from exactmdp.solvers.exact import rounded_advantages
from exactmdp.solvers.floating.guess import Guesser, approximate, ending_policy, guesser_for
from exactmdp.solvers.floating.mixtures import best_mixture
from exactmdp.solvers.problem import Problem

_NEW_BASES = 40  # after that, choices only join the program, which must end
_JOINING = 3  # choices in a round; each may cost a solve
_NEAR_ONE = 1 - 1e-8


class SeveralClasses(Exception):  # noqa: N818
    """No one recurrent class serves, so the program's optimum may be no policy's."""


class Sum(LazyVector):
    """Vectors, times coefficients."""

    def __init__(self, field: ExactField, terms: Sequence[tuple[Element, LazyVector]]) -> None:
        self.field, self.terms = field, terms

    def element(self, position: int) -> Element:
        return sum((weight * vector.element(position) for weight, vector in self.terms), ZERO)

    def scaled(self) -> tuple[Vector, Element]:
        if self.field.generators:
            return sum(times(vector.dense(), weight) for weight, vector in self.terms), 1
        scaled = [vector.scaled() for _, vector in self.terms]
        weights, common = over_one_denominator(
            objects(w / d for (w, _), (_, d) in zip(self.terms, scaled, strict=True))
        )
        return sum(numerators * weight for (numerators, _), weight in zip(scaled, weights, strict=True)), common

    def dense(self) -> Vector:
        numerators, denominator = self.scaled()
        return times(numerators, divide(ONE, denominator))


class _Side:
    """One reward under the base policy."""

    def __init__(self, problem: Problem, values: LazyVector, total: Element) -> None:
        self.problem, self.values, self.total = problem, values, total

    @cached_property
    def rounded(self) -> Balls:
        return rounded_advantages(self.problem, self.values)

    @cached_property
    def _scaled(self) -> tuple[Vector, Element]:
        return self.values.scaled()

    def advantages(self, choices: Array) -> tuple[Vector, Element]:
        numerators, denominator = self._scaled
        return self.problem.advantages(numerators, choices, denominator), denominator


type Terms = list[tuple[Element, _Side]]  # a linear combination


class _Base:
    """A deterministic policy, and what any reward is worth under it."""

    def __init__(self, problem: Problem, start: Problem | None, policy: Array) -> None:
        self.policy, self.start, self.home, self.problem = policy, start, 0, problem
        self._sides: dict[object, _Side] = {}
        if start is None:
            self.home = int(closed_classes(problem.matrix.rows(policy))[0][0])
            self.problem = replace(problem, matrix=problem.matrix.keeping(problem.matrix.columns != self.home))
        self._time = problem.denominators or Coded(objects([ONE]), np.zeros(problem.matrix.height, dtype=np.int32))

    def _rewards(self, key: Coded | int) -> Coded:
        """A state stands for the reward 1 on its base choice."""
        if isinstance(key, Coded):
            return key
        return Coded(objects([ZERO, ONE]), mask_of(self.policy[key], self.problem.matrix.height).astype(np.int32))

    def terms(self, keys: Sequence[Coded | int]) -> list[tuple[Element, Terms]]:
        """For each reward, its total and the sides whose advantages add up to its own."""
        if missing := [key for key in (*keys, *[self._time] * (self.start is None)) if key not in self._sides]:
            rewards = list(map(self._rewards, missing))
            field, chain = self.problem.field, self.problem.weights.rows(self.policy)
            own = [paid[self.policy] for paid in rewards]
            solved = [solve_linear(field, chain, b) for b in own] if field.generators else solve_rational(chain, own)
            for key, paid, values in zip(missing, rewards, solved, strict=True):
                total = values.element(self.home) if self.start is None else ZERO + self.start.q(values)[0]
                self._sides[key] = _Side(replace(self.problem, rewards=paid), values, total)
        sides = [self._sides[key] for key in keys]
        if self.start is not None:
            return [(side.total, [(ONE, side)]) for side in sides]
        time = self._sides[self._time]
        gains = [divide(side.total, time.total) for side in sides]
        return [(gain, [(ONE, side), (-gain, time)]) for gain, side in zip(gains, sides, strict=True)]


def _advantages(terms: Terms, choices: Array) -> Vector:
    parts = [(weight, *side.advantages(choices)) for weight, side in terms]
    return sum(
        (times(tops, divide(weight, bottom)) for weight, tops, bottom in parts), RATIONALS.constants(len(choices))
    )


def _collected(terms: Terms) -> Terms:
    merged: dict[_Side, Element] = {}
    for weight, side in terms:
        merged[side] = merged.get(side, ZERO) + weight
    return [(weight, side) for side, weight in merged.items() if weight]


def _positive(terms: Terms, others: Array, order: ExactOrder) -> Array:
    """By choice, about its advantage if that is positive, and otherwise 0."""
    choices, sizes = np.flatnonzero(others), np.zeros(len(others))
    gaps = _advantages(terms, choices)
    gaining = np.array([order.sign(gap) > 0 for gap in gaps], dtype=bool)
    sizes[choices[gaining]] = np.fmax(order.approximate(gaps[gaining]), np.finfo(float).tiny)
    return sizes


def _positive_rationals(terms: Terms, others: Array) -> Array:
    """The same, where floats settle what they can."""
    count = len(others)
    with np.errstate(all="ignore"):
        near = sum(
            (
                side.rounded * Balls.rounded(np.full(count, float(arb(w))), 1e-15 * abs(float(arb(w))))
                for w, side in terms
            ),
            Balls(np.zeros(count)),
        )
        sizes = np.where(others & (near.mid > near.radius), near.mid, 0)
    unclear = np.flatnonzero(others & ~(np.abs(near.mid) > near.radius))
    parts = [side.advantages(unclear) for _, side in terms]
    weights, _ = over_one_denominator(objects(w / bottom for (w, _), (_, bottom) in zip(terms, parts, strict=True)))
    exact = sum(
        (tops * weight for (tops, _), weight in zip(parts, weights, strict=True)), np.zeros(len(unclear), dtype=object)
    )
    sizes[unclear[exact > 0]] = np.finfo(float).tiny
    return sizes


class Optimum(NamedTuple):
    """The program at its optimum, or if it is not feasible at its least violation."""

    base: _Base
    extras: Array
    states: list[int]
    vertex: simplex.Vertex
    priced: Terms  # the reward less the costs at their prices

    @property
    def field(self) -> ExactField:
        assert isinstance(self.base.problem.field, ExactField)
        return self.base.problem.field

    @property
    def shortfalls(self) -> Vector:
        """By how much each choice falls short of the base policy's, at the prices."""
        return -_advantages(self.priced, np.setdiff1d(np.arange(self.base.problem.matrix.height), self.base.policy))

    @property
    def shares(self) -> dict[int, dict[int, Element]]:
        """For each state where the base choice is not all, the share of each choice."""
        owner, slacks = self.base.problem.graph.owner, self.vertex.slacks[len(self.vertex.slacks) - len(self.states) :]
        found = {state: {int(self.base.policy[state]): slack} for state, slack in zip(self.states, slacks, strict=True)}
        for choice, taken in zip(self.extras.tolist(), self.vertex.point, strict=True):
            found[int(owner[choice])][choice] = taken
        is_zero = self.field.is_zero
        used = {s: {c: x for c, x in sorted(visits.items()) if not is_zero(x)} for s, visits in found.items()}
        return {
            s: {c: divide(x, sum(visits.values())) for c, x in visits.items()} for s, visits in used.items() if visits
        }

    def total(self, rewards: Coded) -> Element:
        [(total, terms)] = self.base.terms([rewards])
        return total + sum(_advantages(terms, self.extras) * objects(self.vertex.point), ZERO)

    def values(self, rewards: Coded) -> LazyVector:
        """A sum's values: the base policy's, with a bonus in each state that mixes (Woodbury's identity)."""
        mixed = {s: {c: x for c, x in shares.items() if c != self.base.policy[s]} for s, shares in self.shares.items()}
        own, *visits = (terms for _, terms in self.base.terms([rewards, *mixed]))
        system, side = [], []
        for i, shares in enumerate(mixed.values()):
            choices, weights = np.array(list(shares), dtype=int), objects(shares.values())
            system.append([-sum(_advantages(terms, choices) * weights, ZERO) for terms in visits])
            system[i][i] += ONE - sum(weights, ZERO)
            side.append(sum(_advantages(own, choices) * weights, ZERO))
        parts = zip([ONE, *simplex.solve(system, side, self.field.is_zero)], [own, *visits], strict=True)
        return Sum(self.field, [(weight, terms[0][1].values) for weight, terms in parts if weight])

    def rule(self, problem: Problem) -> Rule:
        shares = {s: {c: self.field.number(x) for c, x in row.items()} for s, row in self.shares.items()}
        policy = self.base.policy
        rule = _mixing(policy, shares)
        if self.base.start is not None:
            return rule
        members, starts = closed_classes(problem.under(rule).matrix)
        used = [part for part in np.split(members, starts[1:-1]) if not shares.keys().isdisjoint(part.tolist())]
        if len(used) != 1:
            raise SeveralClasses
        policy, lost = policy.copy(), ~problem.under(rule).graph.can_reach(mask_of(used[0], problem.size))
        if lost.any():
            movers, toward = problem.graph.approach(~lost)
            if (lost & ~movers).any():
                raise SeveralClasses
            policy[lost] = toward[lost]
        return _mixing(policy, shares)


def _mixing(policy: Array, shares: dict[int, dict[int, Number]]) -> Rule:
    rows = [shares.get(state) or {choice: ONE} for state, choice in enumerate(policy.tolist())]
    choices = np.array([choice for row in rows for choice in row])
    if len(choices) == len(policy):
        return Rule(choices)
    starts, table = (
        offsets(np.array(list(map(len, rows)))),
        [ONE, *(x for row in rows if len(row) > 1 for x in row.values())],
    )
    is_mixed = (np.diff(starts) > 1).repeat(np.diff(starts))
    return Rule(choices, starts, Coded(objects(table), np.cumsum(is_mixed, dtype=np.int32) * is_mixed))


def _as_base(problem: Problem, policy: Array, *, is_average: bool) -> Array | None:
    """The policy, mended to have one recurrent class for an average; None if it should end and does not."""
    if not problem.undiscounted:
        return policy
    members, starts = closed_classes(problem.matrix.rows(policy))
    if not is_average:
        return None if len(members) else policy
    for part in np.split(members, starts[1:-1]):
        reaching = problem.graph.can_reach(mask_of(part, problem.size), mask_of(policy, problem.matrix.height))
        movers, toward = problem.graph.approach(reaching)
        if (reaching | movers).all():
            return np.where(reaching, policy, toward)
    raise SeveralClasses


def _guess(
    problem: Problem, start: Problem | None, costs: Sequence[Coded], limits: Sequence[Element], order: ExactOrder
) -> list[Array]:
    rewards = np.array([approximate(column, order) for column in (problem.rewards, *costs)])
    bounds = order.approximate(objects(limits))
    may_loop = problem.undiscounted and start is not None
    if start is None:  # the bounds hold per unit of time, and a discount near 1 stands in for the average
        lengths = 1.0 if problem.denominators is None else approximate(problem.denominators, order)
        rewards[1:], bounds, shares = (
            rewards[1:] - bounds[:, None] * lengths,
            0 * bounds,
            np.full(problem.size, 1 / problem.size),
        )
    else:
        shares = np.bincount(start.matrix.columns, approximate(start.matrix.weights, order), problem.size)

    def best(guesser: Guesser) -> Array:
        return (guesser.undiscounted(may_loop=True, polish=False) if may_loop else guesser.discounted(None)).policy

    with contextlib.suppress(UndecidedError, FloatingPointError, OverflowError), np.errstate(all="ignore"):
        guesser = guesser_for(problem, order, _NEAR_ONE if start is None else None)
        return best_mixture(guesser, rewards, bounds, shares, best, may_loop=may_loop)
    return []


def maximise(
    problem: Problem, start: Problem | None, costs: Sequence[Coded], limits: Sequence[Element], order: ExactOrder
) -> Optimum:
    """The most reward from the ``start``, or with None in the long run, with each total cost at most its limit."""
    owner, is_average, guessed = problem.graph.owner, start is None, _guess(problem, start, costs, limits, order)
    policy = _as_base(problem, guessed[0], is_average=is_average) if guessed else None
    if policy is None:
        fallback = ending_policy(problem.graph, None) if problem.undiscounted and not is_average else problem.first[:-1]
        policy, guessed = _as_base(problem, fallback, is_average=is_average), []
    assert policy is not None
    base = _Base(problem, start, policy)
    extras = np.setdiff1d(np.array(guessed, dtype=int), policy)[: _JOINING * len(costs)]
    for count in itertools.count():
        spend()
        states = sorted({*owner[extras].tolist(), *[base.home] * (start is None)})
        (_, objective), *rows = base.terms([problem.rewards, *costs, *states])
        signs = [1] * len(costs) + [-1] * len(states)
        matrix = [list(sign * _advantages(terms, extras)) for sign, (_, terms) in zip(signs, rows, strict=True)]
        room = [
            limit - sign * total
            for limit, sign, (total, _) in zip([*limits, *[ZERO] * len(states)], signs, rows, strict=True)
        ]
        vertex = simplex.maximise(list(_advantages(objective, extras)), matrix, room, order.sign)
        priced = [
            (-sign * dual * w, side)
            for sign, dual, (_, terms) in zip(signs, vertex.duals, rows, strict=True)
            for w, side in terms
        ]
        priced = _collected([*objective * vertex.is_feasible, *priced])
        others = ~mask_of(np.append(base.policy, extras), len(owner))
        sizes = _positive(priced, others, order) if problem.field.generators else _positive_rationals(priced, others)
        if not sizes.any():
            break
        best, gaining = best_in_rows(sizes, problem.first), rows_with(sizes > 0, problem.first)
        switching = gaining & ~mask_of(states, problem.size)
        if count < _NEW_BASES and np.count_nonzero(switching) > _JOINING:
            policy = _as_base(problem, np.where(switching, best, base.policy), is_average=is_average)
            if policy is not None:
                base, extras = _Base(problem, start, policy), np.setdiff1d(extras, policy)
                continue
        joining = best[gaining]
        extras = np.append(extras, joining[np.argsort(-sizes[joining], kind="stable")[:_JOINING]])
    return Optimum(base, extras, states, vertex, priced)
