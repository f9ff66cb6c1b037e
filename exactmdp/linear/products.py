"""Sparse products that add in place."""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from exactmdp.algebra.arrays import Array

_ENTRIES_PER_THREAD = 320_000  # with fewer, handing the work over takes as long as doing it
_MOST_THREADS = 4  # memory, not arithmetic, is the limit beyond this


@functools.cache
def _kernel() -> Callable[..., None] | None:
    """SciPy's private product, if it still does what is expected. It adds in place, and spares ``@``'s dispatch."""
    try:
        matrix, total = sparse.csr_array([[1.0, 2.0], [0.0, 3.0]]), np.ones(2)
        sparse._sparsetools.csr_matvec(2, 2, matrix.indptr, matrix.indices, matrix.data, np.array([5.0, 7.0]), total)
        return sparse._sparsetools.csr_matvec if total.tolist() == [20, 22] else None
    except AttributeError, TypeError, ValueError:
        return None


def add_product(matrix: sparse.csr_array, vector: Array, total: Array, low: int = 0, high: int | None = None) -> None:
    """``total += matrix @ vector`` on a range of rows."""
    part, kernel = total[low:high], _kernel()
    if kernel is None:
        part += (matrix if len(part) == len(total) else matrix[low:high]) @ vector
    else:
        kernel(len(part), len(vector), matrix.indptr[low:], matrix.indices, matrix.data, vector, part)


class Multiplier:
    """Shares large products among threads, which end with this object. Each row's sum is the same as with one."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = min(cores, _MOST_THREADS)
        self._pool: ThreadPoolExecutor | None = None

    def add_product(self, matrix: sparse.csr_array, vector: Array, total: Array) -> None:
        parts = min(self._threads, len(matrix.data) // _ENTRIES_PER_THREAD)
        if parts < 2:
            add_product(matrix, vector, total)
            return
        self._pool = self._pool or ThreadPoolExecutor(self._threads - 1)
        mine, *others = itertools.pairwise(len(total) * k // parts for k in range(parts + 1))
        running = [self._pool.submit(add_product, matrix, vector, total, *rows) for rows in others]
        add_product(matrix, vector, total, *mine)
        for job in running:
            job.result()
