"""Calling a function in another interpreter, so that native code can be stopped and its crash is an error."""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
lazy import resource

from exactmdp.errors import ExactMDPError

_START = "import sys; sys.path[:] = sys.argv[1:]; from exactmdp.worker import serve; serve()"
_ANSWER = b"exactmdp answers\n"  # what comes before this line is noise, as from a sitecustomize that prints
_HOME = str(Path(__file__).resolve().parents[1])  # the caller may have left the folder that it imported us from
# Starting and importing take about 0.2 s. After a longer call that matters less than the memory that the worker holds.
_REUSE_SECONDS = 1.0
_idle: dict[int, subprocess.Popen[bytes]] = {}  # by the owner's process id, so that a fork starts its own


class WorkerDiedError(ExactMDPError):
    """The worker ended without an answer. ``status`` is its exit status, or minus the signal that ended it."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        return f"the worker process died with status {self.status}; memory may be short, so try a smaller model"


def in_worker[T](
    function: Callable[..., T],
    *arguments: object,
    on_wait: Callable[[], object] | None = None,
    more_bytes: int | None = None,
) -> T:
    """What ``function(*arguments)`` returns or raises in another process. Whatever it prints is dropped.

    The function must be importable, and its arguments and result must pickle. One idle worker is kept for the next
    call, so the function must not rely on global state, the working directory or the environment.

    Parameters
    ----------
    on_wait
        Called about ten times a second. If it raises, or on Ctrl-C, the worker is killed.
    more_bytes
        How far the worker's address space may grow, on Linux. Past it, expect ``MemoryError`` or ``WorkerDiedError``.
    """
    path = [*(entry for entry in sys.path if isinstance(entry, str)), _HOME]
    request = pickle.dumps((path, more_bytes, pickle.dumps((function, arguments))))
    answers: list[bytes] = []
    began, worker = time.monotonic(), _take_worker(path)
    try:
        # Pipes block, and Windows cannot poll them.
        exchange = threading.Thread(target=_exchange, args=(worker, request, answers), daemon=True)
        exchange.start()
        exchange.join(0.1)
        while exchange.is_alive():
            if on_wait is not None:
                on_wait()
            exchange.join(0.1)
        if not answers:
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.wait(5)  # its pipe closes just before it exits
            raise WorkerDiedError(_stop(worker))
    except BaseException:
        _stop(worker)
        raise
    if time.monotonic() - began > _REUSE_SECONDS or _idle.setdefault(os.getpid(), worker) is not worker:
        _stop(worker)
    returned, outcome = pickle.loads(answers.pop())
    if returned:
        return outcome
    raise outcome


def _take_worker(path: list[str]) -> subprocess.Popen[bytes]:
    if (worker := _idle.pop(os.getpid(), None)) is not None:
        if worker.poll() is None:
            return worker
        _stop(worker)
    command = [sys.executable, "-c", _START, *path]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _exchange(worker: subprocess.Popen[bytes], request: bytes, answers: list[bytes]) -> None:
    assert worker.stdin and worker.stdout
    with contextlib.suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):  # it died, or was stopped
        worker.stdin.write(request)
        worker.stdin.flush()
        if any(line.endswith(_ANSWER) for line in worker.stdout):
            answers.append(pickle.load(worker.stdout))


def _stop(worker: subprocess.Popen[bytes]) -> int:
    with contextlib.suppress(OSError), worker:  # which closes the pipes
        worker.kill()
    return worker.wait()


@atexit.register
def _stop_idle() -> None:
    if (worker := _idle.pop(os.getpid(), None)) is not None:
        _stop(worker)


def serve() -> None:
    """The worker's loop, which ends when the caller's pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group, and the caller decides
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers, open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
        while requests.peek(1):
            sys.path[:], more_bytes, call = pickle.load(requests)
            answers.write(_ANSWER)
            pickle.dump(_outcome(call, more_bytes), answers)
            answers.flush()


def _outcome(call: bytes, more_bytes: int | None) -> bytes:
    try:
        function, arguments = pickle.loads(call)
        with _capped(more_bytes):
            result = function(*arguments)
        return pickle.dumps((True, result))
    except Exception as error:
        if not isinstance(error, ExactMDPError):
            error.add_note(f"In the worker: {traceback.format_exc()}")
        try:
            return pickle.dumps((False, error))
        except Exception:
            return pickle.dumps((False, RuntimeError(repr(error))))


@contextlib.contextmanager
def _capped(more_bytes: int | None) -> Iterator[None]:
    if sys.platform != "linux" or more_bytes is None:
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_AS)
    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    cap = min([held + more_bytes, *(limit for limit in before if limit != resource.RLIM_INFINITY)])
    resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
