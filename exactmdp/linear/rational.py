"""Exact rational solutions: components first, and for each the method that suits its size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import fmpq_mat

from exactmdp.algebra.arrays import Array, Coded, entries_of, objects, offsets
from exactmdp.algebra.fields import RATIONALS, ZERO
from exactmdp.errors import UndecidedError
from exactmdp.linear.elimination import Eliminated
from exactmdp.linear.floating import front_width
from exactmdp.linear.lifting import Lifter
from exactmdp.linear.matrix import Matrix
from exactmdp.linear.solved import Solved

_DENSE = 40  # up to here FLINT's dense solver beats lifting
_DENSE_FALLBACK = 3000
_NARROW_FRONT = 6


def solve_rational(matrix: Matrix, sides: Sequence[Coded]) -> list[Solved]:
    """x = b + Ax for each b."""
    largest = np.bincount(matrix.components[1]).max(initial=0)
    if largest > _DENSE and 3 * largest > matrix.height:
        # One lift for everything spares the states upstream any arithmetic on long fractions.
        try:
            lifter = Lifter(matrix)
            return [lifter.solve(b) for b in sides]
        except UndecidedError:
            pass
    return [Solved(RATIONALS, _by_components(matrix, b)) for b in sides]


def _by_components(matrix: Matrix, b: Coded) -> Array:
    labels = matrix.components[1]
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts, columns, weights = matrix.starts.tolist(), matrix.columns.tolist(), matrix.weights.dense().tolist()
    x, size_of, bounds = b.dense().tolist(), sizes[labels].tolist(), offsets(sizes)
    done = -1
    for state in order.tolist():
        if size_of[state] == 1:
            total, staying = x[state], None
            for entry in range(starts[state], starts[state + 1]):
                target = columns[entry]
                if target == state:
                    staying = weights[entry] + (staying or 0)
                elif x[target]:
                    total += weights[entry] * x[target]
            x[state] = total if staying is None else total / (1 - staying)
        elif labels[state] != done:
            done = labels[state]
            members = order[bounds[done] : bounds[done + 1]].tolist()
            place = {member: i for i, member in enumerate(members)}
            inner = []
            for i, member in enumerate(members):
                for entry in range(starts[member], starts[member + 1]):
                    if columns[entry] in place:
                        inner.append((i, place[columns[entry]], weights[entry]))
                    else:
                        x[member] += weights[entry] * x[columns[entry]]
            right = [x[member] for member in members]
            if any(right):
                solution = _dense(inner, right) if len(members) <= _DENSE else _large(matrix, members, inner, right)
                for member, value in zip(members, solution, strict=True):
                    x[member] = value
    return objects(x)


def _dense(entries: list[tuple[int, int, object]], right: list[object]) -> list[object]:
    size = len(right)
    cells = [ZERO] * (size * size)
    cells[:: size + 1] = [ZERO + 1] * size
    for i, j, weight in entries:
        cells[i * size + j] -= weight
    return fmpq_mat(size, size, cells).solve(fmpq_mat(size, 1, right)).entries()


def _large(
    matrix: Matrix, members: list[int], entries: list[tuple[int, int, object]], right: list[object]
) -> list[object]:
    states = np.array(members)  # in increasing order
    starts, positions = entries_of(matrix.starts, states)
    targets = matrix.columns[positions]
    local = np.minimum(np.searchsorted(states, targets), len(states) - 1)
    block = Matrix(starts, local, matrix.weights[positions].compact(), len(states)).keeping(states[local] == targets)
    b = Coded(objects(right))
    try:
        return Lifter(block).solve(b).dense().tolist()
    except UndecidedError:
        if len(right) <= _DENSE_FALLBACK and front_width(block.floats) > _NARROW_FRONT:
            return _dense(entries, right)
        return Eliminated(RATIONALS, block, b).dense().tolist()
