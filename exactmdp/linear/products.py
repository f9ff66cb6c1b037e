"""Sparse products that add in place."""

from __future__ import annotations

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scipy.sparse import _sparsetools

from exactmdp.algebra.arrays import Array

_ENTRIES_PER_THREAD = 120_000  # with fewer, handing the work over takes as long as doing it
_MOST_THREADS = 4  # memory, not arithmetic, is the limit beyond this


def add_product(matrix: Any, vector: Array, total: Array, low: int = 0, high: int | None = None) -> None:
    """``total += matrix @ vector`` on a range of rows, by SciPy's own kernel; on small ones ``@`` mostly dispatches."""
    part = total[low:high]
    _sparsetools.csr_matvec(len(part), len(vector), matrix.indptr[low:], matrix.indices, matrix.data, vector, part)


class Multiplier:
    """Shares large products among threads, which end with this object. Each row's sum is the same as with one."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = min(cores, _MOST_THREADS)
        self._pool: ThreadPoolExecutor | None = None

    def add_product(self, matrix: Any, vector: Array, total: Array) -> None:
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
