"""Running native code in a child process, so that its crash is an error and Ctrl-C can stop it."""

from __future__ import annotations

import faulthandler
import os
import pickle
import signal
from collections.abc import Callable
from typing import TypeVar

from exactmdp.errors import ExactMDPError

T = TypeVar("T")


def isolated(work: Callable[[], T], place: str) -> T:
    """What ``work`` returns or raises. It forks, which every system that runs Storm can do."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.close(reading)
            faulthandler.disable()
            try:
                outcome = True, pickle.dumps(work())
            except Exception as error:
                outcome = False, pickle.dumps(error)
            with open(writing, "wb") as pipe:
                pickle.dump(outcome, pipe)
            os._exit(0)
        finally:
            os._exit(1)  # never return into the parent's code
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            message = pipe.read()
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGFPE:
        raise ExactMDPError(f"{place}: it divides by zero; change the constants, or guard the command that divides")
    if status:
        raise ExactMDPError(
            f"{place}: building it crashed (status {status}); memory may be short, so try a smaller one"
        )
    succeeded, payload = pickle.loads(message)
    if succeeded:
        return pickle.loads(payload)
    raise pickle.loads(payload)
