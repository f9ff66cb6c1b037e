"""A smaller system with the same solution, for models of protocols and games, in which many states behave alike.

States are *lumpable* if they have the same b and send the same weight into each class; they then have the same value
(Kemeny and Snell, *Finite Markov Chains*, section 6.3). The classes are proposed by hashing and confirmed exactly.
"""

import random
from typing import NamedTuple

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, Element, objects
from exactmdp.algebra.fields import ONE, over_one_denominator
from exactmdp.algebra.matrix import Matrix, csr
from exactmdp.algebra.ratio import SCALARS, Ratio, terms_of
from exactmdp.budget import spend

_ROUNDS_PER_COUNT = 6  # counting the classes costs about as much as this many rounds
_MOST_ROUNDS = 150  # a round tells states apart by one more step; a deeper model is left to substitution
_LEAST_GAIN = 2  # with fewer states to a class, the smaller system does not repay its confirmation


class System(NamedTuple):
    """x = b + Ax, and the unknown that stands for each original state."""

    matrix: Matrix
    b: Coded
    positions: Array

    def on(self, kept: Array, labels: Array) -> System:
        """Only the kept rows, with each column moved to its label."""
        matrix = self.matrix.rows(kept).relabelled(labels, len(kept))
        return System(matrix, self.b[kept].compact(), labels[self.positions])


def stand_ins(matrix: Matrix, b: Coded, first: Array) -> Array:
    """For a state that only passes on to another, the first one down the line that does more."""
    rows, found = first[:-1], np.arange(matrix.width, dtype=np.int32)
    passing = np.flatnonzero((np.diff(first) == 1) & (np.diff(matrix.starts)[rows] == 1) & ~b.where(bool)[rows])
    entries = matrix.starts[rows[passing]]
    sure = matrix.weights[entries].compact().where(lambda weight: weight == ONE)
    passing = passing[sure]
    found[passing] = matrix.columns[entries[sure]]
    for _ in range(len(passing).bit_length()):
        moved = found[passing]
        found[passing] = further = found[moved]
        passing = passing[further != moved]
    return found


def without_passing(matrix: Matrix, b: Coded) -> System:
    found = stand_ins(matrix, b, np.arange(matrix.height + 1))
    kept = found == np.arange(matrix.height)
    return System(matrix, b, np.arange(matrix.height)).on(
        np.flatnonzero(kept), (np.cumsum(kept, dtype=np.int32) - 1)[found]
    )


def _as_vectors(table: Array, longest_row: int) -> list[Array] | None:
    """Integers that add up exactly as the weights do: their coefficients, packed into as few machine words as fit."""

    def terms(code: int, weight: Element) -> dict[object, Element]:
        if isinstance(weight, Ratio):
            return {code: ONE}
        return {(): weight} if isinstance(weight, SCALARS) else {k if any(k) else (): c for k, c in terms_of(weight)}

    expansions = [terms(code, weight) for code, weight in enumerate(table)]
    words, used = [np.zeros(len(table), dtype=np.int64)], 0
    for monomial in dict.fromkeys(monomial for expansion in expansions for monomial in expansion):
        integers, _ = over_one_denominator(objects(expansion.get(monomial, 0 * ONE) for expansion in expansions))
        bits = max(x.bit_length() for x in integers) + longest_row.bit_length() + 2
        if bits > 62 or len(words) > 8:
            return None
        if used + bits > 62:
            words, used = [*words, np.zeros(len(table), dtype=np.int64)], 0
        words[-1] += np.array(list(map(int, integers)), dtype=np.int64) << used
        used += bits
    return words


def lumped(system: System) -> System:
    """The quotient by the coarsest lumping, or the system itself if that is too deep or too fine to pay."""
    matrix, b, weights = system.matrix, system.b.compact(), system.matrix.weights.compact()
    words = _as_vectors(weights.table, matrix.longest_row) if len(weights.table) <= matrix.height else None
    if words is None:
        return system
    rng, numbers = random.Random(0), dict[str, int]()
    mixed = sum(word.view(np.uint64) * np.uint64(rng.getrandbits(64) | 1) for word in words)
    step = csr(weights.spread(mixed), matrix.columns, matrix.starts, matrix.width)
    # Only 0 hashes to 0, so all the states that are worth 0 stay in one class, whatever they lead to.
    own = b.spread(np.array([numbers.setdefault(str(x), rng.getrandbits(64)) if x else 0 for x in b.table], np.uint64))
    hashes, distinct = own, own[:0]
    for _ in range(_MOST_ROUNDS // _ROUNDS_PER_COUNT):
        spend()
        for _ in range(_ROUNDS_PER_COUNT):
            hashes = step @ hashes
            hashes += own
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(32)
        ordered = np.sort(hashes)
        count, distinct = len(distinct), ordered[np.append(True, ordered[1:] != ordered[:-1])]
        if len(distinct) == count or _LEAST_GAIN * len(distinct) > matrix.height:
            break
    if len(distinct) != count:
        return system
    classes, examples = np.searchsorted(distinct, hashes).astype(np.int32), np.empty(count, dtype=np.int64)
    examples[classes] = np.arange(matrix.height)
    worthless = hashes == 0
    rest = matrix.with_weights(weights).keeping(~worthless[matrix.columns])
    if (own != own[examples][classes]).any() or own[worthless].any() or not rest.is_empty_row[worthless].all():
        return system
    for word in words:
        sums = csr(rest.weights.spread(word), classes[rest.columns], rest.starts, count)
        sums.sum_duplicates()
        if (sums != sums[examples][classes]).nnz:
            return system
    return system._replace(matrix=rest).on(examples, classes)
