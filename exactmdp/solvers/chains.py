"""The worth of a Markov chain with rewards: a problem in which each state has one choice."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, Vector, best_in_rows, entries_of, mask_of, row_numbers, rows_with
from exactmdp.algebra.domain import Constraint, Domain, conjunction
from exactmdp.algebra.fields import Floats
from exactmdp.algebra.numbers import read_number
from exactmdp.algebra.orders import Order
from exactmdp.errors import NoValueError, listing, quote
from exactmdp.linear.floating import Factored
from exactmdp.linear.system import solve_linear
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.valuation import Cycle, Valuation

VARIES = 2  # in an array of signs: it depends on the parameters
_WAYS_OUT = 'use a discount below 1, a horizon, or criterion="average"'


class LongRun:
    """A chain's recurrent classes, and averages over them.

    Every quantity comes from a system that stops at one home state in each class, so none is singular.
    """

    def __init__(self, chain: Problem) -> None:
        self.chain, self.field, self.matrix = chain, chain.field, chain.matrix
        self.members, self.starts = closed_classes(chain.matrix)
        self.class_of = row_numbers(self.starts)  # by member
        self.recurrent = mask_of(self.members, chain.size)

    def states_of(self, classes: Array) -> Array:
        return self.members[classes[self.class_of]]

    @cached_property
    def _homes(self) -> Array:
        """By position among the members. In floats a much-visited state keeps the systems well conditioned."""
        if not isinstance(self.field, Floats) or not len(self.members):
            return self.starts[:-1]
        backward = (self.matrix.block(self.members).floats.T * (1 - 1e-9)).tocsr()
        return best_in_rows(Factored(backward).solve(np.ones(len(self.members))), self.starts)

    @cached_property
    def occupancy(self) -> Vector:
        """Each member's stationary probability within its class."""
        at_home = mask_of(self._homes, len(self.members))
        arrivals = self.matrix.block(self.members).transposed().without_rows(at_home)
        sources = self.field.constants(len(self.members))
        sources[at_home] = self.field.constants(len(self._homes), 1)
        visits = solve_linear(self.field, arrivals, Coded(sources)).dense()
        return self.field.divide(visits, self.field.row_sums(visits, self.starts)[self.class_of])

    def class_means(self, values: Vector) -> Vector:
        """The long-run mean of the values in each class."""
        if not len(self.members):
            return self.field.constants(0)
        return self.field.row_sums(self.occupancy * values[self.members], self.starts)

    def spread(self, by_class: Vector) -> Vector:
        """For each state, the expected value of the class that it ends in; 0 for ending altogether."""
        if len(by_class) == 1 and not self.matrix.is_empty_row.any():
            return by_class[np.zeros(self.chain.size, dtype=int)]
        ends = self.field.constants(self.chain.size)
        ends[self.members] = by_class[self.class_of]
        return solve_linear(self.field, self.matrix.without_rows(self.recurrent), Coded(ends)).dense()

    def gain_and_bias(self) -> tuple[Vector, Vector]:
        rewards = self.chain.rewards.dense()
        gains = self.class_means(rewards)
        homes = self.members[self._homes]
        excess = rewards - self.spread(gains)
        excess[homes] = self.field.constants(len(homes))
        relative = solve_linear(
            self.field, self.matrix.without_rows(mask_of(homes, self.chain.size)), Coded(excess)
        ).dense()
        return self.spread(gains), relative - self.spread(self.class_means(relative))

    def reaching(self, states: Array) -> Array:
        return self.chain.graph.can_reach(mask_of(states, self.chain.size))


class SignsOnDomain(Order):
    """The sign that an element has throughout a domain, or ``VARIES``."""

    def __init__(self, field: Any, domain: Domain) -> None:
        super().__init__()
        self.field, self.domain = field, domain

    def possible(self, element: Any) -> set[int]:
        return (
            {0}
            if self.field.is_zero(element)
            else self.domain.possible_signs(read_number(self.field.expression(element)))
        )

    def sign(self, element: Any) -> int:
        signs = self.possible(element)
        return signs.pop() if len(signs) == 1 else VARIES

    def cycle(self, gain: Any, rewards: Vector, reaching: Array) -> Cycle:
        signs = self.possible(gain)
        top, bottom = sympy.fraction(self.field.expression(gain))
        side = self.domain.possible_signs(read_number(bottom)) - {0}
        numerator = top * side.pop() if len(side) == 1 else top / bottom
        gaining, losing = (Constraint(s * numerator, True).relation() if s in signs else sympy.false for s in (1, -1))
        tops = {sympy.fraction(self.field.expression(r))[0].as_coeff_Mul()[1] for r in rewards if r}
        idle = (
            conjunction(sympy.Eq(top, 0) for top in sorted(tops, key=sympy.default_sort_key))
            if 0 in signs
            else sympy.false
        )
        return Cycle(gaining, losing, idle, reaching)


def class_signs(long_run: LongRun, order: Order) -> tuple[Array, Array, Vector | None]:
    """The sign of each class's gain, which classes have a reward that is not 0, and the gains if they were needed."""
    signs = order.coded_signs(long_run.chain.rewards[long_run.members])
    up, down, varies = (rows_with(signs == s, long_run.starts) for s in (1, -1, VARIES))
    found, mixed, gains = up.astype(np.int8) - down, (up & down) | varies, None
    if mixed.any():
        gains = long_run.class_means(long_run.chain.rewards.dense())
        found[mixed] = order.signs(gains[mixed], strict=True)
    return found, up | down | varies, gains


def total_reward(chain: Problem, order: Order, states: Sequence[Hashable]) -> Valuation:
    """The expected sum of discounted rewards, which at discount 1 may be infinite."""
    long_run = LongRun(chain) if chain.undiscounted else None
    if long_run is None or not len(long_run.members):
        return Valuation(solve_linear(chain.field, chain.weights, chain.rewards))
    signs, rewarded, gains = class_signs(long_run, order)
    name: Callable[[Array], str] = lambda positions: listing(states[i] for i in positions)  # noqa: E731
    if (undefined := rewarded & (signs == 0)).any():
        cycle = long_run.states_of(mask_of(np.argmax(undefined), len(signs)))
        raise NoValueError(
            f"the policy stays for ever among the states {name(cycle)}, whose rewards average 0 without all being 0, "
            f"so their sum has no limit; {_WAYS_OUT}"
        )
    up, down = (long_run.reaching(long_run.states_of(signs == s)) for s in (1, -1))
    if (up & down).any():
        raise NoValueError(
            f"state {quote(states[int(np.argmax(up & down))])} has no value: the policy may gain for ever (among "
            f"{name(long_run.states_of(signs == 1))}) or lose for ever (among "
            f"{name(long_run.states_of(signs == -1))}), and oo - oo is undefined; {_WAYS_OUT}"
        )
    cycles = []
    for c in np.flatnonzero(signs == VARIES):
        assert isinstance(order, SignsOnDomain)
        assert gains is not None
        members = long_run.members[entries_of(long_run.starts, np.array([c]))[1]]
        cycles.append(order.cycle(gains[c], chain.rewards[members].compact().table, long_run.reaching(members)))
    finite = _stopping_at(chain, long_run.recurrent | up | down)
    return Valuation(finite, None, up.astype(np.int8) - down, cycles)


def reward_until_end(chain: Problem, penalty: int) -> Valuation:
    """The expected sum of rewards, or an infinity of the penalty's sign where the chain may never end."""
    long_run = LongRun(chain)
    endless = long_run.reaching(long_run.members)
    return Valuation(_stopping_at(chain, endless), None, endless.astype(np.int8) * penalty)


def _stopping_at(chain: Problem, stopped: Array) -> Any:
    known = len(chain.rewards.table)
    table = chain.field.constants(known + 1)
    table[:known] = chain.rewards.table
    rewards = Coded(table, np.where(stopped, known, chain.rewards.indices))
    return solve_linear(chain.field, chain.matrix.without_rows(stopped), rewards)
