"""x = b + Ax over the rationals, by block back-substitution.

In the order of its strongly connected components A is block triangular (Tarjan, 1972), so each component is solved
once those that it reaches are, by the method that suits its size.
"""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from exactmdp.algebra.arrays import Array, Coded, objects, offsets
from exactmdp.algebra.fields import ONE, RATIONALS
from exactmdp.algebra.matrix import Matrix
from exactmdp.budget import fraction_cost, guarded, spend, thresholds
from exactmdp.errors import UndecidedError
from exactmdp.linear.elimination import Eliminated
from exactmdp.linear.floating import front_width
from exactmdp.linear.lifting import Lifter
from exactmdp.linear.lumping import stand_ins
from exactmdp.linear.vectors import LazyVector, Repeating

_DENSE_FALLBACK = 3000  # states; past this a dense matrix of fractions takes gigabytes
_NARROW_FRONT = 6  # unknowns in hand at once; up to here sparse elimination is faster than the dense solver
_THIN_STEPS, _THIN_BITS = 12, 600  # past these steps for each state, or bits, lifting is quicker
_NO_VALUE = -1
_ALWAYS_QUICK = 12  # states
_COUNTED_BITS = 256  # shorter fractions cost about what counting them would


def solve_rational(matrix: Matrix, sides: Sequence[Coded]) -> list[LazyVector]:
    """x = b + Ax for each b."""
    if matrix.height <= thresholds().dense_rationals:
        entries = zip(matrix.entry_rows.tolist(), matrix.columns.tolist(), matrix.weights.dense().tolist(), strict=True)
        return [LazyVector(RATIONALS, objects(x)) for x in _solve_dense(entries, [b.dense().tolist() for b in sides])]
    labels = matrix.components[1]
    largest = np.bincount(labels).max(initial=0)
    dominant = largest > thresholds().dense_rationals and 3 * largest > matrix.height
    if dominant:  # one lift for everything spares the states upstream any arithmetic on long fractions
        try:
            lifter = Lifter(matrix)
            return [lifter.solve(b) for b in sides]
        except UndecidedError:
            pass
    hopeless = largest > 0.9 * matrix.height and dominant
    return [Substitution(matrix, b, labels, may_lift=not hopeless).run() for b in sides]


class Substitution:
    """Works through the components from the last to the first. A state with several rows takes the greatest.

    Models of protocols and games repeat a few values over and over. So each value is stored once and known by its
    number, and the same row or component on the same numbers is worked out once.
    """

    def __init__(
        self, matrix: Matrix, b: Coded, labels: Array, first: Array | None = None, *, may_lift: bool = True
    ) -> None:
        self.first = np.arange(matrix.height + 1) if first is None else first
        self.matrix, self.b, self.labels, self.may_lift = matrix, b.compact(), labels, may_lift
        self.weights = matrix.weights.compact()
        is_large = matrix.width >= thresholds().skip_passing
        self.stand_ins = stand_ins(matrix, self.b, self.first) if is_large else np.arange(matrix.width)
        self.starts, self.targets = matrix.starts.tolist(), self.stand_ins[matrix.columns].tolist()
        self.weight_codes, self.b_codes = self.weights.indices.tolist(), self.b.indices.tolist()
        self.weight_table, self.b_table = self.weights.table.tolist(), self.b.table.tolist()
        self.values: list[fmpq] = []
        self.numbers: dict[tuple[int, int], int] = {}
        self.known: dict[tuple[Any, ...], Any] = {}
        self.number_of = [_NO_VALUE] * matrix.width  # by state
        self.offers = [_NO_VALUE] * matrix.height  # by row, for the states that have several

    def number(self, value: fmpq) -> int:
        number = self.numbers.setdefault((int(value.p), int(value.q)), len(self.values))
        if number == len(self.values):
            if (bits := value.height_bits()) > _COUNTED_BITS or number % 4096 == 0:
                spend(6 * fraction_cost(bits), 4 * bits)  # a few products and sums made it, and its key is a copy
            self.values.append(value)
        return number

    def run(self) -> Repeating:
        states = np.flatnonzero(self.stand_ins == np.arange(len(self.stand_ins)))
        states = states[np.argsort(self.labels[states], kind="stable")]
        sizes = np.bincount(self.labels[states])
        bounds, order, done = offsets(sizes), states.tolist(), 0
        for label in np.flatnonzero(sizes > 1).tolist():
            self._singles(order[done : bounds[label]])
            done = bounds[label + 1]
            self.component(order[bounds[label] : done])
        self._singles(order[done:])
        return Repeating(RATIONALS, Coded(objects(self.values), np.array(self.number_of)[self.stand_ins]))

    def _singles(self, states: list[int]) -> None:
        starts, targets, weights, b, known = self.starts, self.targets, self.weight_codes, self.b_codes, self.known
        first, number_of, offers, values = self._first, self.number_of, self.offers, self.values
        look_up = number_of.__getitem__  # a loop reads _NO_VALUE, as its own state has none yet
        for state in states:
            best = _NO_VALUE
            for row in range(first[state], first[state + 1]):
                low, high = starts[row], starts[row + 1]
                key = (b[row], *weights[low:high], *map(look_up, targets[low:high]))
                offer = known.get(key)
                if offer is None:
                    offer = known[key] = self._row(key, high - low)
                offers[row] = offer
                if best == _NO_VALUE or (offer not in (best, _NO_VALUE) and values[offer] > values[best]):
                    best = offer
            number_of[state] = best

    @functools.cached_property
    def _first(self) -> list[int]:
        return self.first.tolist()

    def _row(self, key: tuple[int, ...], length: int) -> int:
        total, staying, table, values = self.b_table[key[0]], None, self.weight_table, self.values
        for i in range(1, length + 1):
            number = key[i + length]
            if number == _NO_VALUE:
                staying = table[key[i]] + (staying or 0)
            elif values[number]:
                term = table[key[i]] * values[number]
                total = total + term if total else term
        if not staying:
            return self.number(total)
        return _NO_VALUE if staying == ONE else self.number(total / (ONE - staying))  # a pure loop never ends

    def folded(self, members: list[int], rows: Sequence[int]) -> tuple[list[tuple[int, int, int]], list[fmpq]]:
        """The entries that stay among the members, as (row, column, weight's code), and b with the others added in."""
        place, table = {member: i for i, member in enumerate(members)}, self.weight_table
        inner, right = [], []
        for i, row in enumerate(rows):
            total = self.b_table[self.b_codes[row]]
            for entry in range(self.starts[row], self.starts[row + 1]):
                target = self.targets[entry]
                if target in place:
                    inner.append((i, place[target], self.weight_codes[entry]))
                elif value := self.values[self.number_of[target]]:
                    total += table[self.weight_codes[entry]] * value
            right.append(total)
        return inner, right

    def block(self, inner: list[tuple[int, int, int]], height: int, width: int) -> Matrix:
        rows, columns, codes = np.array(inner).T
        return Matrix(
            offsets(np.bincount(rows, minlength=height)), columns, Coded(self.weights.table, codes).compact(), width
        )

    def component(self, members: list[int]) -> None:
        """Solve for states that reach each other, each with one row."""
        rows, number_of = [self._first[member] for member in members], self.number_of
        for i, member in enumerate(members):
            number_of[member] = -2 - i
        spans = [(self.b_codes[row], slice(self.starts[row], self.starts[row + 1])) for row in rows]
        key = tuple((b, *self.weight_codes[span], *map(number_of.__getitem__, self.targets[span])) for b, span in spans)
        if key not in self.known:
            self.known[key] = list(map(self.number, self._solve(*self.folded(members, rows))))
        for member, row, number in zip(members, rows, self.known[key], strict=True):
            number_of[member] = self.offers[row] = number

    def _solve(self, inner: list[tuple[int, int, int]], right: list[fmpq]) -> list[fmpq]:
        size = len(right)
        if not any(right):
            return right
        entries = [(i, j, self.weight_table[code]) for i, j, code in inner]
        if len(inner) <= 2 * size and (solution := _solve_thin(entries, right)):
            return solution
        if size > thresholds().dense_rationals:
            block, b = self.block(inner, size, size), Coded(objects(right))
            if self.may_lift:
                with contextlib.suppress(UndecidedError):
                    return Lifter(block).solve(b).dense().tolist()
            if size > _DENSE_FALLBACK or len(inner) <= 2 * size or front_width(block.floats) <= _NARROW_FRONT:
                return Eliminated(RATIONALS, block, b).dense().tolist()
        return _solve_dense(entries, [right])[0]


def _solve_thin(entries: list[tuple[int, int, fmpq]], right: list[fmpq]) -> list[fmpq] | None:
    """Plain substitution, for loops that hardly branch. It gives up once rows or numbers grow.

    States mostly come in the order in which they were reached, so the last go first and the hubs stay to the end.
    """
    rows: list[dict[int, fmpq]] = [{} for _ in right]
    for i, j, weight in entries:
        rows[i][j] = rows[i][j] + weight if j in rows[i] else weight
    x, work = list(right), _THIN_STEPS * len(right)
    for i, row in reversed(list(enumerate(rows))):
        while row and (j := max(row)) > i:
            weight = row.pop(j)
            work -= len(rows[j]) + 1
            if work < 0 or weight.height_bits() > _THIN_BITS:
                return None
            x[i] += weight * x[j]
            for k, onward in rows[j].items():
                row[k] = row[k] + weight * onward if k in row else weight * onward
        if i in row:
            scale = ONE / (ONE - row.pop(i))
            if scale.height_bits() > _THIN_BITS:
                return None
            x[i], rows[i] = x[i] * scale, {k: weight * scale for k, weight in row.items()}
    for i, row in enumerate(rows):
        for k, weight in row.items():
            x[i] += weight * x[k]
    return x


def _solve_dense(entries: Iterable[tuple[int, int, fmpq]], sides: list[list[fmpq]]) -> list[list[fmpq]]:
    """Dixon's lifting takes a product by the matrix for each word of the answer."""
    entries, size = list(entries), len(sides[0])
    if size < _ALWAYS_QUICK:
        return _by_flint(entries, sides)
    words = size * max((weight.height_bits() for _, _, weight in entries), default=0) / 32
    return guarded(size**2 * (size + 10 * words * len(sides)), 8 * size * (4 * size + words), _by_flint, entries, sides)


def _by_flint(entries: list[tuple[int, int, fmpq]], sides: list[list[fmpq]]) -> list[list[fmpq]]:
    system = fmpq_mat(len(sides[0]), len(sides[0]))
    for i in range(len(sides[0])):
        system[i, i] = ONE
    for i, j, weight in entries:
        system[i, j] -= weight
    return system.solve(fmpq_mat(sides).transpose()).transpose().tolist()
