"""x = b + Ax by fraction-free Gaussian elimination (Bareiss, 1968), over the integers or integer polynomials.

Eliminating k rewrites row i as (a_kk row_i - a_ik row_k) / d. Every entry is then a minor of I - A, by Sylvester's
identity, so the division by the earlier pivot d is exact and no gcd is needed.

A row stands for ``sum(row[j] * x[j]) + row[CONSTANT] = 0``. Values are worked out only when asked for.
"""

import collections
import functools
import heapq
from collections.abc import Iterator

import sympy
from flint import fmpq, fmpz

from exactmdp.algebra.arrays import Coded, Element, Vector, objects
from exactmdp.algebra.costly import product, quotient, size_in_bytes
from exactmdp.algebra.fields import ExactField
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.ratio import monic_ratio
from exactmdp.budget import fraction_cost, spend
from exactmdp.linear.denominators import ONE, Denominator, Factors, common_multiple, multiplied
from exactmdp.linear.vectors import LazyVector

type Row = dict[int, Element]
type Quotient = tuple[Element, Denominator]  # perhaps not in lowest terms

CONSTANT = -1
_HUB = 30  # an unknown in this many rows is eliminated late in any case, so its cost may be rough
_REDUCED_COMPONENT = 6  # values from a component this small are put in lowest terms, so that chains of them stay short
_KEPT_BYTES = 50_000_000  # of values that nothing more waits for; older ones are computed again if they are read


def eliminations(rows: dict[int, Row], last: int) -> Iterator[tuple[int, dict[int, Iterator[Element]]]]:
    """Rewrite the rows so that each names only unknowns eliminated after it. Yields each unknown as it goes, and for
    each row that this changed, the factors by which it now exceeds the true remaining row.

    This is Bareiss's method made sparse. Each row is the true remaining row times the determinants of the
    clusters (components among the eliminated unknowns) that it reaches, so the factor to divide out is known and
    no gcd is needed. The row of ``last`` ends with the whole determinant.
    """
    users: dict[int, set[int]] = {i: set() for i in rows}
    for i, row in rows.items():
        for j in row.keys() - {i, CONSTANT}:
            users[j].add(i)
    reached: dict[int, set[int]] = {i: set() for i in rows}
    feeding: dict[int, set[int]] = {i: set() for i in rows}  # the clusters that lead to each unknown
    determinants: dict[int, Element] = {}
    load = dict.fromkeys(rows, 1)  # about how many unknowns each row has absorbed

    def cost(i: int) -> tuple[int, int]:
        others = len(users[i]) * load[i] if len(users[i]) > _HUB else sum(map(load.__getitem__, users[i]))
        return (len(rows[i]) - 1) * (others + len(users[i]) * load[i]), i

    latest = {i: cost(i) for i in rows if i != last}
    queue = sorted(latest.values())
    sizes: dict[int, int] = {}
    while queue:
        entry = heapq.heappop(queue)
        k = entry[1]
        if latest.get(k) is not entry:
            continue
        del latest[k]
        pivot_row = rows[k]
        pivot, rest = pivot_row[k], [(j, a) for j, a in pivot_row.items() if j != k]
        merged = reached[k] & feeding[k]
        beyond = reached[k] - merged
        determinants[k] = (
            quotient(pivot, functools.reduce(product, (determinants[c] for c in beyond))) if beyond else pivot
        )
        sizes[k] = 1 + sum(sizes[c] for c in merged)
        changed = users.pop(k)
        for i in changed:
            spend(len(rest) * fraction_cost(pivot.bit_length()) if isinstance(pivot, fmpz) else 0)
            factor = rows[i].pop(k)
            row = {j: product(pivot, a) for j, a in rows[i].items()}
            for j, a in rest:
                row[j] = row[j] - product(factor, a) if j in row else -product(factor, a)
            if shared := reached[i] & reached[k]:
                divisor = functools.reduce(product, (determinants[c] for c in shared))
                row = {j: quotient(a, divisor) for j, a in row.items()}
            rows[i], reached[i] = row, (reached[i] - merged) | beyond | {k}
            load[i] = 1 + sum(map(sizes.__getitem__, reached[i]))
        for j, _ in rest:
            if j != CONSTANT:
                users[j] |= changed
                users[j] -= {j, k}
                feeding[j] |= feeding[k]
                feeding[j] -= merged
                feeding[j].add(k)
        for i in changed.union(pivot_row):
            if i in latest:
                latest[i] = cost(i)
                heapq.heappush(queue, latest[i])
        yield k, {i: map(determinants.__getitem__, reached[i]) for i in changed}


class Eliminated(LazyVector):
    """Solves x = b + Ax a component at a time, and only as far as the values that are read need."""

    def __init__(self, field: ExactField, matrix: Matrix, b: Coded) -> None:
        self.field, self.factors, self.zero = field, Factors(), field.split(field.constants(1)[0])[0]
        self.starts, self.columns, self.weights, self.b = (
            matrix.starts.tolist(),
            matrix.columns.tolist(),
            matrix.weights,
            b,
        )
        self.codes, self.labels = matrix.weights.indices.tolist(), matrix.components[1].tolist()
        sizes = collections.Counter(self.labels)
        self.members: dict[int, list[int]] = {}  # of the components with a loop
        looping = set(matrix.entry_rows[matrix.entry_rows == matrix.columns].tolist())
        for state, label in enumerate(self.labels):
            if sizes[label] > 1 or state in looping:
                self.members.setdefault(label, []).append(state)
        self.split_weights: dict[int, Quotient] = {}
        self.rows: dict[int, Row] = {}  # triangulated; the unknowns are the values times their component's scale
        self.scales: dict[
            int, tuple[Denominator, Element, int, Denominator]
        ] = {}  # with the determinant and its factors
        self.numerators: dict[int, Element] = {}  # over the scale times the determinant
        self.values: dict[int, Quotient] = {}

    def _split(self, element: Element) -> Quotient:
        top, bottom = self.field.split(element)
        sign, denominator = self.factors.of(bottom)
        return top * sign, denominator

    def _weight(self, entry: int) -> Quotient:
        if (code := self.codes[entry]) not in self.split_weights:
            self.split_weights[code] = self._split(self.weights.table[code])
        return self.split_weights[code]

    def _from_outside(self, i: int) -> Quotient:
        """b, plus the terms whose values belong to other components."""
        label, own = self.labels[i], self.b.item(i)
        terms = [(*self._split(own), 1)] if own else []
        for entry in range(self.starts[i], self.starts[i + 1]):
            if self.labels[j := self.columns[entry]] != label and self.values[j][0]:
                (top, bottom), (numerator, denominator) = self._weight(entry), self.values[j]
                terms.append((top, multiplied(bottom, denominator), numerator))
        common, total = common_multiple([term[1] for term in terms]), self.zero
        for top, denominator, numerator in terms:
            term = product(self.factors.raised(top, denominator, common), numerator)
            total = total + term if total else term
        return total, common

    def _open(self, label: int, first_read: int) -> None:
        factors, rows = self.factors, {}
        constants = {i: self._from_outside(i) for i in self.members[label]}
        scale = common_multiple([denominator for _, denominator in constants.values()])
        for i, (constant, denominator) in constants.items():
            entries = [e for e in range(self.starts[i], self.starts[i + 1]) if self.labels[self.columns[e]] == label]
            common = common_multiple([self._weight(entry)[1] for entry in entries])
            row = rows[i] = {i: factors.raised(self.zero - 1, ONE, common)}
            for entry in entries:
                j, weight = self.columns[entry], factors.raised(*self._weight(entry), common)
                row[j] = row[j] + weight if j in row else weight
            if constant:
                row[CONSTANT] = factors.raised(constant, denominator, multiplied(scale, common))
        if len(rows) > 1:
            collections.deque(eliminations(rows, first_read), maxlen=0)
        self.rows.update(rows)
        self.scales[label] = scale, rows[first_read][first_read], *factors.of(rows[first_read][first_read])
        self._keep(first_read, -rows[first_read].get(CONSTANT, self.zero))

    def _keep(self, i: int, numerator: Element) -> None:
        scale, _, sign, determinant = self.scales[self.labels[i]]
        self.numerators[i], numerator = numerator, numerator if sign > 0 else -numerator
        if len(self.members[self.labels[i]]) <= _REDUCED_COMPONENT:
            numerator, determinant = self.factors.cancelled(numerator, determinant)
        self.values[i] = numerator, multiplied(scale, determinant)

    def _substitute(self, position: int) -> None:
        """Within a component that has been triangulated."""
        stack, determinant = [position], self.scales[self.labels[position]][1]
        while stack:
            row = self.rows[i := stack[-1]]
            if i in self.values:
                stack.pop()
            elif missing := [j for j in row if j not in (i, CONSTANT) and j not in self.values]:
                stack += missing
            else:
                spend()
                terms = (
                    product(a, determinant if j == CONSTANT else self.numerators[j]) for j, a in row.items() if j != i
                )
                self._keep(i, quotient(-sum(terms), row[i]))

    def _plan(self, positions: list[int]) -> tuple[list[int], dict[int, list[int]], collections.Counter[int]]:
        """The states that these need, last first; the states that each component reads; and how many read each."""
        needed, inputs = [i for i in positions if i not in self.values], dict[int, list[int]]()
        readers = collections.Counter(needed)
        for i in needed:
            if (label := self.labels[i]) not in inputs and label not in self.scales:
                sources = self.members.get(label, (i,))
                targets = (j for k in sources for j in self.columns[self.starts[k] : self.starts[k + 1]])
                inputs[label] = [j for j in targets if self.labels[j] != label and j not in self.values]
                for j in inputs[label]:
                    needed += [] if j in readers else [j]
                    readers[j] += 1
        return sorted(needed, key=self.labels.__getitem__), inputs, readers

    def _quotients(self, positions: list[int]) -> list[Quotient]:
        needed, inputs, readers = self._plan(positions)
        spare, spare_bytes = collections.deque[tuple[int, float]](), 0.0
        for i in needed:
            spend()
            label = self.labels[i]
            if label not in self.members:
                self.values[i] = self._from_outside(i)
            elif label not in self.scales:
                self._open(label, i)
            else:
                self._substitute(i)
            for j in inputs.pop(label, ()):
                readers[j] -= 1
                if not readers[j] and self.labels[j] not in self.members:
                    spare.append((j, size_in_bytes(self.values[j][0])))
                    spare_bytes += spare[-1][1]
            while spare_bytes > _KEPT_BYTES:
                spare_bytes -= spare[0][1]
                del self.values[spare.popleft()[0]]
        return [self.values[i] for i in positions]

    def _in_lowest_terms(self, position: int) -> Quotient:
        return self.factors.cancelled(*self._quotients([position])[0])

    def _expanded(self, denominator: Denominator) -> Element:
        return self.field.whole(self.factors.raised(self.zero + 1, ONE, denominator))

    def element(self, position: int) -> Element:
        if not self.field.generators:
            [(numerator, denominator)] = self._quotients([position])
            return fmpq(numerator, denominator.whole)
        numerator, denominator = self._in_lowest_terms(position)
        return monic_ratio(self.field.whole(numerator), self._expanded(denominator))

    def expression(self, position: int) -> sympy.Expr:
        if not self.field.generators:
            return super().expression(position)
        numerator, denominator = self._in_lowest_terms(position)
        return self.field.quotient(numerator, self.zero + denominator.whole, self.factors.listed(denominator))

    @functools.cached_property
    def _elements(self) -> Vector:
        self._quotients(list(range(len(self.b))))
        return objects(map(self.element, range(len(self.b))))

    def dense(self) -> Vector:
        return self._elements

    def scaled(self) -> tuple[Vector, Element]:
        quotients = self._quotients(list(range(len(self.b))))
        common = common_multiple([denominator for _, denominator in quotients])
        return objects(self.field.whole(self.factors.raised(*q, common)) for q in quotients), self._expanded(common)
