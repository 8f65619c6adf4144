"""Reads /proc, in which processes, threads and descriptors can go at any moment."""

import contextlib
import glob
from pathlib import Path

# x86-64's numbers
SYSTEM_CALLS = {"read": 0, "poll": 7, "vfork": 58, "clock_nanosleep": 230, "epoll_wait": 232, "ppoll": 271,
                "accept4": 288}


def read_all(pattern: str) -> dict[Path, str]:
    """The text of each file that matches, and is still there when its turn comes."""
    texts = {}
    for path in map(Path, glob.glob(pattern)):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts[path] = path.read_text(errors="replace")
    return texts


def states(pid: int | str) -> list[str]:
    """A letter for each thread."""
    return [stat.rpartition(") ")[2][:1] for stat in read_all(f"/proc/{pid}/task/*/stat").values()]


def waiting_in(pid: int, call: str) -> int:
    """How many threads are blocked in that system call."""
    return sum(text.startswith(f"{SYSTEM_CALLS[call]} ") for text in read_all(f"/proc/{pid}/task/*/syscall").values())
