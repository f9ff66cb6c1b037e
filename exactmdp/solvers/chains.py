"""The long run of a Markov chain, by renewal (Norris, *Markov Chains*, section 1.7).

In a recurrent class, the stationary probability of a state is proportional to its expected visits between two visits to
one home state. Every quantity here comes from a system that stops at the home states, so none is singular.
"""

from functools import cached_property

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, Vector, best_in_rows, mask_of, row_numbers, rows_with
from exactmdp.algebra.orders import VARIES, Order, coded_signs
from exactmdp.linear.floating import Factored
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import Divided, Gathered, LazyVector
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.answer import Extended
from exactmdp.solvers.problem import Problem


class LongRun:
    """A chain's recurrent classes, and averages over them. ``members`` lists their states, in rows from ``starts``."""

    def __init__(self, chain: Problem) -> None:
        self.chain, self.field, self.matrix = chain, chain.field, chain.matrix
        self.members, self.starts = closed_classes(chain.matrix)
        self.class_of = row_numbers(self.starts)  # by member
        self.recurrent = mask_of(self.members, chain.size)

    def states_of(self, classes: Array | np.integer) -> Array:
        """Which states are in the flagged classes, or in the one with this number."""
        return mask_of(self.members[mask_of(classes, len(self.starts) - 1)[self.class_of]], self.chain.size)

    @cached_property
    def _homes(self) -> Array:
        """By position among the members. In floats a much-visited state keeps the systems well conditioned."""
        if self.field.exact or not len(self.members):
            return self.starts[:-1]
        backward = (self.matrix.block(self.members).floats.T * (1 - 1e-9)).tocsr()
        return best_in_rows(Factored(backward).solve(np.ones(len(self.members))), self.starts)

    @cached_property
    def visits(self) -> tuple[Vector, Vector]:
        """Each member's stationary probability within its class, as numerators and each class's denominator."""
        at_home = mask_of(self._homes, len(self.members))
        arrivals = self.matrix.block(self.members).transposed().without_rows(at_home)
        sources = self.field.constants(len(self.members))
        sources[at_home] = self.field.constants(len(self._homes), 1)
        visits = solve_linear(self.field, arrivals, Coded(sources)).scaled()[0]
        return visits, self.field.row_sums(visits, self.starts)

    def class_means(self, values: Vector) -> Vector:
        """The long-run mean of the values in each class, for each unit of the chain's denominators."""
        if not len(self.members):
            return self.field.constants(0)
        return self.field.divide(self.field.row_sums(self.visits[0] * values[self.members], self.starts), self._totals)

    @cached_property
    def _totals(self) -> Vector:
        (visits, totals), denominators = self.visits, self.chain.denominators
        return (
            totals
            if denominators is None
            else self.field.row_sums(visits * denominators[self.members].dense(), self.starts)
        )

    def limit(self, values: Vector) -> LazyVector:
        """P* times the values: for each state, the expected mean of the class that it ends in, or 0 if it stops."""
        means = self.class_means(values)
        if len(means) == 1 and not self.matrix.is_empty_row.any():
            return Gathered(LazyVector(self.field, means), np.zeros(self.chain.size, dtype=int))
        ends = self.field.constants(self.chain.size)
        ends[self.members] = means[self.class_of]
        return solve_linear(self.field, self.matrix.without_rows(self.recurrent), Coded(ends))

    @cached_property
    def gain(self) -> LazyVector:
        return self.limit(self.chain.rewards.dense())

    def bias(self) -> LazyVector:
        return self._bias(self.chain.rewards.dense(), self.gain)

    def bias_of(self, rewards: Vector) -> LazyVector:
        return self._bias(rewards, self.limit(rewards))

    def _bias(self, rewards: Vector, gain: LazyVector) -> LazyVector:
        homes = mask_of(self.members[self._homes], self.chain.size)
        excess = rewards - self.chain.timed(gain.dense())
        excess[homes] = self.field.constants(len(self._homes))
        relative, denominator = solve_linear(self.field, self.matrix.without_rows(homes), Coded(excess)).scaled()
        numerators, more = self.field.cleared(relative - self.limit(self.chain.timed(relative)).dense())
        return Divided.of(LazyVector(self.field, numerators), denominator * more)

    def gain_signs(self, order: Order) -> tuple[Array, Array, Vector]:
        """The sign of each class's gain, which have a reward that is not 0, and the gains if they were needed."""
        signs = coded_signs(order, self.chain.rewards[self.members])
        up, down, varies = (rows_with(signs == s, self.starts) for s in (1, -1, VARIES))
        found, mixed, gains = up.astype(np.int8) - down, (up & down) | varies, self.field.constants(0)
        if mixed.any():
            gains = self.class_means(self.chain.rewards.dense())
            found[mixed] = order.signs(gains[mixed], strict=True)
        return found, up | down | varies, gains


def reward_until_end(chain: Problem, penalty: int) -> Extended:
    """The expected sum of rewards, or an infinity of the penalty's sign where the chain may never end."""
    endless = chain.graph.can_reach(LongRun(chain).recurrent)
    finite = chain.stopping_at(endless)
    return Extended(solve_linear(chain.field, finite.matrix, finite.rewards), endless * penalty)
