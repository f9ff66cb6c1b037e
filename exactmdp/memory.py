"""How much memory this process has, and how much more it can safely take."""

import contextlib
import sys
from pathlib import Path

lazy import psutil

_RESERVE = 0.1  # of the whole, left for the step that crosses the limit and for whatever else runs


def used() -> int:
    return psutil.Process().memory_info().rss


def available() -> float:
    """The least that the machine, a container and a limit on the address space leave."""
    machine, own = psutil.virtual_memory(), psutil.Process()
    room = [machine.available - _RESERVE * min(machine.total, machine.available + own.memory_info().rss)]
    if sys.platform == "linux":
        if (limit := own.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append((1 - _RESERVE) * limit - own.memory_info().vms)
        with contextlib.suppress(OSError, ValueError):  # "max" means none
            room.append((1 - _RESERVE) * int(Path("/sys/fs/cgroup/memory.max").read_text()) - own.memory_info().rss)
    return min(room)
