"""FLINT's working precision, which is one setting for the whole process."""

import contextlib
import threading
from collections.abc import Iterator

import flint

LOCK = threading.RLock()  # also guards the intervals of algebraic numbers, which narrow as they are used


@contextlib.contextmanager
def precision(bits: int) -> Iterator[None]:
    """One thread at a time, or two would restore each other's setting and leave it changed."""
    with LOCK, flint.ctx.workprec(bits):
        yield
