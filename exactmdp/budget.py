"""What a call may spend. Solvers report each step with ``spend``, which raises once the budget is gone.

Python sees Ctrl-C only between calls into C, and GMP aborts the interpreter when memory runs out. So a single step that
may be long or large goes through ``guarded``, which runs it where it can be stopped.
"""

import atexit
import contextlib
import math
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import ContextVar
from numbers import Real
from types import TracebackType

from exactmdp import memory, progress
from exactmdp.errors import BudgetError, ExactMDPError, fixing, option, quote
from exactmdp.thresholds import Thresholds
lazy from exactmdp.worker import WorkerDiedError, in_worker

_DEFAULTS = Thresholds()
_LOOK_EVERY = 0.05  # seconds between looks at memory and the progress bar; a look takes 30 µs
_UNWATCHED = 0.25  # seconds; a call this short cannot fill memory, and importing psutil would slow it
_LONGEST_STEP = 0.7  # seconds; starting a worker and sending it the operands takes about half of this
_SMALL_BYTES = 20_000_000
_current: ContextVar[Budget] = ContextVar("budget")
_unheeded: list[Future[None]] = []
_pace: dict[object, float] = {}  # by function, the seconds that a nominal nanosecond last took


class OutOfWork(Exception):  # noqa: N818
    """The count set by ``Budget.counting`` has run out."""


class Budget:
    """One call's limits, which go on covering the values that its result computes when they are read.

    Work is done inside ``with budget``, by one thread at a time, since lazy values share what they have computed.
    """

    def __init__(
        self,
        seconds: float = math.inf,
        bytes: float | None = None,
        show: bool | None = None,
        thresholds: Thresholds = _DEFAULTS,
    ) -> None:
        self.seconds, self.bytes, self.show, self.thresholds = seconds, bytes, show, thresholds
        self.doing = "solving"
        self._lock, self._depth, self._used, self._kept = threading.RLock(), 0, 0.0, 0
        self._work_left = self._bits_left = math.inf

    def __reduce__(self) -> tuple[object, ...]:
        return Budget, (self.seconds, self.bytes, self.show, self.thresholds)

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1
        if self._depth == 1:
            self.outer, self._token, self._entered = _current.get(None), _current.set(self), time.monotonic()
            self._next_look = self._entered + min(_LOOK_EVERY, self.seconds - self._used)
            self._start_bytes = None if self.bytes is None else memory.used()
            self._bar: progress.Bar | None = None

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._depth -= 1
        if not self._depth:
            self._used += time.monotonic() - self._entered
            self._kept += 0 if self._start_bytes is None else memory.used() - self._start_bytes
            _current.reset(self._token)
            if self._bar is not None:
                self._bar.close()
        self._lock.release()
        if isinstance(error, MemoryError):
            raise self._out_of_memory() from None

    @contextlib.contextmanager
    def counting(self, work: float, bits: float) -> Iterator[None]:
        """Limit the work and the stored bits too. They are counted and not timed, so every machine stops alike."""
        self._work_left, self._bits_left = work, bits
        try:
            yield
        finally:
            self._work_left = self._bits_left = math.inf

    def spend(self, work: float, bits: float, ahead: int) -> None:
        if self.outer is not None:  # a call made within another spends from both
            self.outer.spend(work, bits, ahead)
        self._work_left -= work
        self._bits_left -= bits
        if self._work_left < work * ahead or self._bits_left < bits * ahead:
            raise OutOfWork
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + min(_LOOK_EVERY, self.seconds_left())
            self._look(now)

    def seconds_left(self) -> float:
        own = self.seconds - self._used - (time.monotonic() - self._entered)
        return own if self.outer is None else min(own, self.outer.seconds_left())

    def bytes_left(self) -> float:
        room = memory.available() if self.outer is None else self.outer.bytes_left()
        if self.bytes is None or self._start_bytes is None:
            return room
        return min(room, self.bytes - self._kept - (memory.used() - self._start_bytes))

    def _look(self, now: float) -> None:
        if self._used + now - self._entered >= self.seconds:
            raise BudgetError(f"it ran past {option('max_seconds', f'{self.seconds:g}')}", advice=_ways_out("seconds"))
        if (self.bytes is not None or now - self._entered > _UNWATCHED) and self.bytes_left() < 0:
            raise self._out_of_memory()
        if self.outer is None or (self.show and not self.outer.show):
            self._bar = progress.bar(self.doing, None, self.show) if self._bar is None else self._bar
            self._bar.set_description_str(self.doing, refresh=False)
            self._bar.update()

    def _out_of_memory(self) -> BudgetError:
        limit = "the memory that is free" if self.bytes is None else option("max_bytes", f"{self.bytes:,.0f}")
        return BudgetError(f"it needs more than {limit}", advice=_ways_out("bytes"))


def _ways_out(limit: str) -> str:
    numeric, greater = option("method", word="numeric"), option(f"max_{limit}")
    return f"fix some parameters with {fixing()}, use {numeric} on a model of numbers, or give a greater {greater}"


def check_limit(name: str, limit: object, example: object) -> None:
    if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
        raise ExactMDPError(f"{name} {quote(limit)} is not a positive number; give one such as {example}")


def limits(*, max_seconds: float | None = None, max_bytes: float | None = None, progress: bool | None = None) -> Budget:
    """One budget for all the calls in a ``with`` block, whichever they are. Past it comes a :class:`BudgetError`.

    >>> import exactmdp as em
    >>> with em.limits(max_seconds=60, max_bytes=2e9):
    ...     trace = em.value_iteration(em.examples.racing_car(), 100)
    """
    check_limit("max_seconds", max_seconds, 60)
    check_limit("max_bytes", max_bytes, "2e9")
    return Budget(max_seconds or math.inf, max_bytes, progress)


@contextlib.contextmanager
def watched(doing: str) -> Iterator[None]:
    """For a call with no limits of its own: it shows progress, and stops before memory runs out."""
    with Budget(thresholds=thresholds()):
        report(doing)
        yield


def spend(work: float = 0, bits: float = 0, ahead: int = 0) -> None:
    """Report a step before it is taken: its work in nominal nanoseconds, and the bits that it will keep.

    ``ahead`` steps that cost at least as much are sure to follow.
    """
    if (budget := _current.get(None)) is not None:
        budget.spend(work, bits, ahead)


def guarded[T](work: float, bytes: float, function: Callable[..., T], *arguments: object) -> T:
    """One long call into C, with estimates of its work and its memory. Its arguments and result must pickle."""
    spend(work)
    budget, began = _current.get(None), time.monotonic()
    room = math.inf if budget is None or bytes < _SMALL_BYTES else budget.bytes_left()
    if budget is None or (work * _pace.get(function, 1e-9) < _LONGEST_STEP and bytes < room):
        result = function(*arguments)
    else:
        try:
            result = in_worker(function, *arguments, on_wait=spend, more_bytes=max(int(budget.bytes_left()), 0))
        except WorkerDiedError:
            raise MemoryError from None
    if (seconds := time.monotonic() - began) > _LOOK_EVERY:
        _pace[function] = seconds / work
    return result


def in_thread[T](function: Callable[[], T], cancel: Callable[[], object] | None = None) -> Callable[[], T]:
    """A long call that releases the GIL, and a way to its result.

    If the wait is cut short, the call is cancelled if it can be, and otherwise finishes unheeded. The thread keeps the
    result for as long as that way exists, since SuperLU frees memory only where it was taken.
    """
    done, unwanted, held, calls = Future[None](), threading.Event(), list[T](), [function]

    def run() -> None:
        try:
            held.append(calls.pop()())  # the caller, and never this thread, lets go of what the function holds
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)
        unwanted.wait()
        held.clear()

    def result() -> T:
        return held[0]

    weakref.finalize(result, unwanted.set)
    threading.Thread(target=run, daemon=True).start()
    try:
        while not wait([done], _LOOK_EVERY).done:
            spend()
    except BaseException:
        unwanted.set()
        while cancel is not None and not wait([done], _LOOK_EVERY).done:
            cancel()
        _unheeded.append(done)
        raise
    done.result()
    return result


@atexit.register
def _finish_unheeded() -> None:
    """Native code crashes if its libraries are unloaded under it. An exit by Ctrl-C unloads none."""
    if getattr(sys, "last_type", None) is not KeyboardInterrupt:
        wait(_unheeded)


def fraction_cost(bits: float) -> float:
    """The nominal nanoseconds of a sum or a product of fractions this long, gcds included; fitted to ``fmpq``."""
    return 400 + 0.03 * bits**1.5


def seconds_left() -> float:
    budget = _current.get(None)
    return math.inf if budget is None else budget.seconds_left()


def report(doing: str) -> None:
    """Say what the progress bar shows."""
    budget = _current.get(None)
    while budget is not None:
        budget.doing, budget = doing, budget.outer


def thresholds() -> Thresholds:
    budget = _current.get(None)
    return _DEFAULTS if budget is None else budget.thresholds
