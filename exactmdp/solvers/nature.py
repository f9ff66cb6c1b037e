"""Nature's best reply within intervals (Givan, Leach and Dean, 2000).

Every outcome gets its low end. What is left of 1 goes to the outcomes in the order that nature likes them, each up to
its high end. No other distribution is better for nature, since any other could move mass to an earlier outcome.
"""

import functools
import operator
from dataclasses import replace

import numpy as np
from flint import fmpq

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, objects, reduce_rows, rows_with, times
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import RATIONALS, ZERO, as_integers
from exactmdp.algebra.orders import VARIES, Order
from exactmdp.errors import UndecidedError, fixing, option
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.definition import Definition
from exactmdp.solvers.problem import Problem, expected_rewards, values_in

_MACHINE_BITS = 40


class Nature:
    """``ranking`` lists the entries row by row, nature's favourites first."""

    def __init__(self, definition: Definition, problem: Problem, order: Order, ranking: Array | None = None) -> None:
        self.definition, self.problem, self.order, self.field = definition, problem, order, problem.field
        self.starts, self.rows = problem.matrix.starts, problem.matrix.entry_rows
        self.ranking = np.arange(len(self.rows)) if ranking is None else ranking
        # Nature goes for low values if the agent goes for high ones and it is the worst, or the other way round.
        self.side = problem.sense * (-1 if definition.further.get("nature") == "best" else 1)
        ends = definition.stated.probabilities, definition.store.probabilities
        tables = [self.field.weights(column.table) for column in ends]
        scaled = as_integers(np.concatenate(tables), _MACHINE_BITS) if self.field is RATIONALS else None
        self.one = 1 if scaled is None else scaled[1]
        tables = tables if scaled is None else np.split(scaled[0], [len(tables[0])])
        self.lows, highs = (column.spread(table) for column, table in zip(ends, tables, strict=True))
        self.widths = highs - self.lows
        self.spare = self.one - reduce_rows(np.add, self.lows, self.starts, self.one)

    def _signs(self, vector: Vector) -> Array:
        if not self.field.generators:
            return (vector > 0).astype(np.int8) - (vector < 0)
        if ((signs := self.order.signs(vector)) == VARIES).any():
            raise UndecidedError(
                f"nature's reply depends on the parameters; fix them with {fixing()}, or narrow {option('assume')}"
            )
        return signs

    def probabilities(self) -> Coded:
        found, spare, lengths = self.lows.copy(), self.spare.copy(), np.diff(self.starts)
        rows = np.flatnonzero(self._signs(spare) > 0)
        for position in range(lengths.max(initial=0)):
            if not len(rows := rows[lengths[rows] > position]):
                break
            entries = self.ranking[self.starts[rows] + position]
            is_filled = self._signs(spare[rows] - self.widths[entries]) > 0
            found[entries] += np.where(is_filled, self.widths[entries], spare[rows])
            spare[rows] -= self.widths[entries]
            rows = rows[is_filled]
        coded = Coded.of_array(found).map(lambda x: fmpq(int(x), self.one)) if found.dtype.kind == "i" else Coded(found)
        return self.field.normalised(coded, self.starts) if self.definition.inexact else coded

    def resolved(self) -> Problem:
        """The ordinary problem that the ranking gives."""
        probabilities, problem = self.probabilities(), self.problem
        rewards = expected_rewards(self.definition, self.field, probabilities)
        signed = rewards if problem.sign > 0 else rewards.with_table(-rewards.table)
        return replace(problem, matrix=problem.matrix.with_weights(probabilities), rewards=signed)

    def _ranks(self, values: LazyVector) -> Array:
        """By entry, numbers in the order of reward + discount V within each row."""
        store, columns = self.definition.store, self.problem.matrix.columns
        numerators, denominator = values.scaled()
        worth = Coded(
            times(numerators, self.problem.discount) if self.field.exact else numerators.mid * self.problem.discount,
            columns,
        )
        if store.rewards_by_entry:
            paid = (
                times(values_in(self.field, store.rewards).table, denominator)
                if self.field.exact
                else as_floats(store.rewards.table)
            )
            worth = worth.combine(
                store.rewards.with_table(paid), operator.add if self.problem.sign > 0 else operator.sub
            )
        if not self.field.exact:
            return worth.dense()
        if not self.field.generators:
            ascending = np.argsort(worth.table, kind="stable")
            ranks, ordered = np.empty(len(ascending), dtype=int), worth.table[ascending]
            ranks[ascending] = np.cumsum(np.append(False, ordered[1:] != ordered[:-1]))
            return worth.spread(ranks)
        return self._ranks_by_signs(worth.dense(), denominator)

    def _ranks_by_signs(self, worth: Vector, denominator: Element) -> Array:
        """Of the comparisons, only those between neighbours are recorded."""
        ranks, side = np.zeros(len(worth), dtype=int), self._signs(objects([denominator]))[0]

        def compare(one: int, other: int) -> int:
            return int(side * self._signs(objects([worth[one] - worth[other]]))[0])

        for low, high in zip(self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True):
            known = len(self.order.facts)
            entries = sorted((e for e in range(low, high) if self.widths[e] != ZERO), key=functools.cmp_to_key(compare))
            del self.order.facts[known:]
            ranks[entries[1:]] = np.cumsum(list(map(compare, entries[1:], entries[:-1], strict=True)))
        return ranks

    def reply(self, values: LazyVector) -> bool:
        """Rank the outcomes by these values, and say whether that changed a probability. Ties keep their order."""
        ranks = self.side * self._ranks(values)
        if values.infinite is not None:  # every outcome is possible, so no reply changes an infinity
            ranks[rows_with(values.infinite[self.problem.matrix.columns] != 0, self.starts)[self.rows]] = 0
        before = self.probabilities().dense()
        self.ranking = self.ranking[np.lexsort((ranks[self.ranking], self.rows))]
        return bool((self.probabilities().dense() != before).any())
