"""x = b + Ax in floats: LU factorisation, or BiCGSTAB (van der Vorst, 1992) where the factors would fill in.

The bound trusts neither. The inverse of I - A has no negative entry, so any w with w - Aw > |b + Ax - x| bounds the
error of x (Berman and Plemmons, *Nonnegative Matrices in the Mathematical Sciences*, chapter 6).
"""

import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse import linalg as sparse_linalg

from exactmdp.algebra.arrays import Array, offsets
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW, Balls
from exactmdp.algebra.fields import Floats
from exactmdp.algebra.matrix import Matrix, strong_components
from exactmdp.budget import in_thread, spend, thresholds
from exactmdp.errors import UndecidedError
from exactmdp.linear.banded import Band

type Solver = Callable[[Array], Array]

_HUB = 2000  # minimum-degree ordering is quadratic round a state with this many links; COLAMD sets it aside
_SLOW_TO_FACTOR = 10_000  # states; from here fill may make it take seconds, in which Ctrl-C must still work


def _singular() -> UndecidedError:
    return UndecidedError("the equations are singular to the precision of floats")


def _degrees(weights: Any) -> Array:
    return np.bincount(weights.indices, minlength=weights.shape[0]) + np.diff(weights.indptr)


def front_width(weights: Any) -> float:
    """How many unknowns elimination has in hand at once, roughly; hubs, which it leaves to the end, count once."""
    size = weights.shape[0]
    pattern = sparse.csr_array((np.ones(weights.nnz, dtype=np.int8), weights.indices, weights.indptr), weights.shape)
    ordinary = np.flatnonzero(_degrees(weights) <= max(20 * weights.nnz / size, 50))
    if len(ordinary) < size:
        pattern = pattern[ordinary][:, ordinary]
    pattern = (pattern + pattern.T + sparse.eye_array(len(ordinary), dtype=np.int8)).tocsr()
    rank = np.empty(len(ordinary), dtype=np.int64)
    rank[csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True)] = np.arange(len(ordinary))
    reach = rank - np.minimum.reduceat(rank[pattern.indices], pattern.indptr[:-1])
    return float(reach.mean()) + size - len(ordinary)


class Factored:
    """Solves x = b + Ax for any b, given A or its band. ``log2_determinant`` is that of I - A, or 0 where unknown."""

    def __init__(self, weights: Any) -> None:
        self._diagonals: list[Callable[[], Array]] = []
        if not isinstance(weights, Band) and weights.shape[0] > thresholds().dense_floats:
            weights = Band.of(weights, np.arange(weights.shape[0] + 1)) or weights
        if isinstance(weights, Band):
            self.solve, pivots = weights.factor()
            self._diagonals.append(lambda: pivots)
            if not pivots.all():
                raise _singular()
        else:
            branching = np.count_nonzero(np.diff(weights.indptr) > 1)  # only these rows cause fill
            self.solve = self._direct(weights) if branching <= thresholds().always_factor else self._in_stages(weights)

    @property
    def log2_determinant(self) -> float:
        return float(sum(np.log2(np.abs(diagonal())).sum() for diagonal in self._diagonals))

    def _direct(self, weights: Any, ordering: str = "MMD_AT_PLUS_A") -> Solver:
        size = weights.shape[0]
        if size <= thresholds().dense_floats or weights.nnz > size * size / 10:
            system = -weights.toarray()
            system.flat[:: size + 1] += 1
            factors, pivots, status = linalg.lapack.dgetrf(system, overwrite_a=True)
            if status:
                raise _singular()
            self._diagonals.append(factors.diagonal)
            return lambda b: linalg.lapack.dgetrs(factors, pivots, b)[0]
        # I - A is an M-matrix, so it needs no pivoting. Its rows, read as columns, are the transpose at no cost.
        system = (sparse.eye_array(size, format="csr") - weights).T
        if ordering != "NATURAL" and size > _HUB and _degrees(weights).max() > _HUB:
            ordering = "COLAMD"
        settings = {"diag_pivot_thresh": 0, "relax": 1, "panel_size": 2, "options": {"SymmetricMode": True}}
        factor = functools.partial(sparse_linalg.splu, system, permc_spec=ordering, **settings)
        try:
            lu = in_thread(factor) if size > _SLOW_TO_FACTOR else itertools.repeat(factor()).__next__
        except RuntimeError:
            raise _singular() from None
        self._diagonals.append(lambda: lu().U.diagonal())  # noqa: PLW0108 (reading U copies it)
        return lambda b: lu().solve(b, "T")

    def _component(self, weights: Any) -> Solver:
        size = weights.shape[0]
        if (
            size <= thresholds().always_factor
            or weights.nnz > size * size / 10
            or front_width(weights) <= thresholds().widest_front * size**0.5
        ):
            return self._direct(weights)
        return _Iterative(weights, self._direct).solve

    def _in_stages(self, weights: Any) -> Solver:
        """Each large component by itself; a run of small ones is nearly triangular in the order of its labels."""
        _, labels = strong_components(weights.indptr, weights.indices)
        sizes = np.bincount(labels)
        if sizes.max() > 0.8 * len(labels):
            return self._component(weights)
        order, bounds = np.argsort(labels, kind="stable"), offsets(sizes)
        large = np.flatnonzero(sizes > thresholds().small_component)
        cuts = np.unique(np.concatenate(([0, len(labels)], bounds[large], bounds[large + 1]))).tolist()
        ordered, stages = weights[order][:, order], []
        for low, high in itertools.pairwise(cuts):
            rows = ordered[low:high]
            block = rows[:, low:high]
            is_large = sizes[labels[order[low]]] > thresholds().small_component
            stages.append((low, high, rows, self._component(block) if is_large else self._direct(block, "NATURAL")))

        def solve(b: Array) -> Array:
            x, right = np.zeros(len(b)), b[order]
            for low, high, rows, solver in stages:
                x[low:high] = solver(right[low:high] + rows @ x)
            result = np.empty(len(b))
            result[order] = x
            return result

        return solve


def _left_side(weights: Any, x: Array) -> Array:
    spend()
    return x - weights @ x


class _Iterative:
    """BiCGSTAB with refinement, for a matrix that would fill in. If that stalls, it is factored after all."""

    def __init__(self, weights: Any, factor: Callable[[Any], Solver]) -> None:
        self.weights, self.factor = weights, factor
        self.direct: Solver | None = None
        self.system = sparse_linalg.LinearOperator(weights.shape, functools.partial(_left_side, weights), dtype=float)

    def solve(self, b: Array) -> Array:
        if self.direct is None:
            x, residual, rng = np.zeros(len(b)), b, np.random.default_rng(0)
            for _ in range(6):
                size = np.abs(residual).max()
                if size <= 16 * ROUNDOFF * np.abs(x).max():
                    return x
                start = rng.random(len(b)) * 1e-3  # a sparse first residual makes the method break down
                with warnings.catch_warnings(action="ignore"):
                    step, _ = sparse_linalg.bicgstab(self.system, residual / size, start, rtol=1e-9, maxiter=400)
                x = x + size * step
                residual = b - self.system @ x
                if not np.abs(residual).max() < size / 2:
                    break
            if np.abs(residual).max() <= 1000 * ROUNDOFF * np.abs(x).max():
                return x
            self.direct = self.factor(self.weights)
        return self.direct(b)


def enclose(field: Floats, matrix: Matrix, b: Balls) -> Balls:
    """Balls that hold the solution. If w > 0 and w - Aw exceeds the residual of x, the error of x is below w."""
    solve = Factored(matrix.floats).solve
    rough = solve(b.mid)
    x = Balls(rough + solve(b.mid + matrix.floats @ rough - rough))
    residual = (b + field.product(matrix, x) - x).magnitude
    floor = residual.max(initial=0) * 1e-3 + UNDERFLOW * 1e20
    bound = Balls(np.abs(solve(1.25 * residual + floor)))
    if not ((field.product(matrix, bound) - bound + Balls(residual)).upper < 0).all():
        raise _singular()
    return Balls(x.mid, bound.mid)
