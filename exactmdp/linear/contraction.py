"""State elimination on the parts of a system where it is cheap (Daws, 2004), with equal rows shared.

Back-substitution does one operation on a long value for every entry. So, last state first, a row takes in its
successors' rows while they are short and it names no more unknowns than before. A game of tennis becomes one row with
two short weights, and only the games' first points are ever given a long value.
"""

import functools

import numpy as np

from exactmdp.algebra.arrays import Coded, Element, objects, offsets
from exactmdp.algebra.fields import ONE, ZERO
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.ratio import divide
from exactmdp.budget import spend
from exactmdp.linear.lumping import System

type Row = dict[int, int]  # by unknown, the code of its weight

_CONSTANT, _NOTHING, _UNIT = -1, 0, 1  # the key of b in a row; the codes of 0 and 1
_SHORT = 400  # characters in a weight; timed on retransmission, multiplexing and tennis models from 100 to 3,000
_SMALL_LOOP, _SHORT_IN_LOOP = 4, 60  # states, and characters in a weight, up to which a loop is solved here


class _Weights:
    """Field elements known by a code, so that each distinct sum and product is worked out once."""

    def __init__(self) -> None:
        self.elements: list[Element] = []
        self.lengths: list[int] = []
        self._codes: dict[str, int] = {}
        self.code(ZERO), self.code(ONE)
        self.times = functools.cache(lambda a, b: self.code(self.elements[a] * self.elements[b]))
        self.plus = functools.cache(lambda a, b: self.code(self.elements[a] + self.elements[b]))
        self.repeated = functools.cache(lambda a: self.code(divide(ONE, ONE - self.elements[a])))

    def code(self, element: Element) -> int:
        code = self._codes.setdefault(text := str(element), len(self.elements))
        if code == len(self.elements):
            self.elements.append(element)
            self.lengths.append(len(text))
        return code

    def add(self, row: Row, weight: int, other: Row) -> None:
        for j, code in other.items():
            term = self.times(weight, code)
            row[j] = self.plus(row[j], term) if j in row else term


class _Contraction:
    def __init__(self, system: System) -> None:
        self.weights, matrix = _Weights(), system.matrix
        self.starts, self.columns = matrix.starts.tolist(), matrix.columns.tolist()
        self.codes, self.b = (c.compact().map(self.weights.code).dense().tolist() for c in (matrix.weights, system.b))
        self.rows: list[Row] = [{}]  # of the new unknowns; the first is worth 0
        self.is_short = [True]
        self.numbers: dict[tuple[tuple[int, int], ...], int] = {(): 0}
        self.unknown = [-2] * matrix.height  # by state; -2 until it has one

    def row(self, state: int) -> Row:
        row, plus = {_CONSTANT: self.b[state]} if self.b[state] else {}, self.weights.plus
        for entry in range(self.starts[state], self.starts[state + 1]):
            if j := self.unknown[self.columns[entry]]:
                row[j] = plus(row[j], self.codes[entry]) if j in row else self.codes[entry]
        return row

    def number(self, row: Row) -> int:
        """The unknown that the row defines."""
        rows, is_short = self.rows, self.is_short
        unknowns = [j for j in row if j != _CONSTANT]
        short = [j for j in unknowns if is_short[j]]
        for taken in [short, *([j] for j in short)] if len(short) > 1 else [short] * len(short):
            named = row.keys() - taken
            if len(named.union(*map(rows.__getitem__, taken), [_CONSTANT])) <= len(unknowns) + 1:
                for j, weight in [(j, row.pop(j)) for j in taken]:
                    self.weights.add(row, weight, rows[j])
                if taken is short:
                    break
        if len(row) == 1 and _CONSTANT not in row and _UNIT in row.values():
            return next(iter(row))
        number = self.numbers.setdefault(tuple(sorted(row.items())), len(rows))
        if number == len(rows):
            rows.append(row)
            is_short.append(max(map(self.weights.lengths.__getitem__, row.values())) <= _SHORT)
        return number

    def singles(self, states: list[int]) -> None:
        starts, codes, columns, b, unknown = self.starts, self.codes, self.columns, self.b, self.unknown
        known: dict[tuple[int, ...], int] = {}
        for state in states:
            low, high = starts[state], starts[state + 1]
            key = (b[state], *codes[low:high], *map(unknown.__getitem__, columns[low:high]))
            if (number := known.get(key)) is None:
                if -2 in key:
                    self.loop([state])
                    continue
                if not len(known) % 1024:
                    spend()
                number = known[key] = self.number(self.row(state))
            unknown[state] = number

    def loop(self, members: list[int]) -> None:
        """States that reach each other. A small loop is solved for its ways out, and any other is copied."""
        first, weights = len(self.rows), self.weights
        for i, member in enumerate(members):
            self.unknown[member] = first + i
        rows = list(map(self.row, members))
        if all(j >= first for row in rows for j in row):
            rows = [{} for _ in rows]
        elif len(rows) > _SMALL_LOOP or any(weights.lengths[w] > _SHORT_IN_LOOP for row in rows for w in row.values()):
            self.rows += rows
            self.is_short += [False] * len(rows)
            return
        for i, pivot in enumerate(rows, first):
            scale = weights.repeated(pivot.pop(i, _NOTHING))
            pivot.update({j: weights.times(scale, code) for j, code in pivot.items()})
            for row in rows:
                if i in row:
                    weights.add(row, row.pop(i), pivot)
        for member, number in zip(members, list(map(self.number, rows)), strict=True):
            self.unknown[member] = number


def contracted(system: System) -> System:
    work, labels = _Contraction(system), system.matrix.components[1]
    sizes = np.bincount(labels)
    bounds, order, done = offsets(sizes).tolist(), np.argsort(labels, kind="stable").tolist(), 0
    for label in np.flatnonzero(sizes > 1).tolist():
        work.singles(order[done : bounds[label]])
        done = bounds[label + 1]
        work.loop(order[bounds[label] : done])
    work.singles(order[done:])
    table, rows = objects(work.weights.elements), work.rows
    b = Coded(table, np.array([row.pop(_CONSTANT, _NOTHING) for row in rows]))
    columns = np.array([j for row in rows for j in row], dtype=np.int32)
    weights = Coded(table, np.array([code for row in rows for code in row.values()], dtype=np.int32))
    matrix = Matrix(offsets(np.array(list(map(len, rows)))), columns, weights, len(rows))
    return System(matrix, b, np.array(work.unknown)[system.positions])
