"""Drives tests/programs/prefork.c, whose head lists its orders."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.process import FATHOM, Process, Word, run
from harness.programs import compile_program

WATCHING = re.compile(r"^fathom: (following|profiling|counting|watching|there is no process)", re.MULTILINE)
IN_CONTAINER = ("unshare", "--user", "--map-root-user", "--pid", "--mount-proc", "--time", "--monotonic=1000",
                "--boottime=1000", "--fork")


class Prefork:
    def __init__(self, process: Process):
        self.process = process
        self.pid = process.pid
        self.done = 0
        process.wait_for_output("ready\n")

    def order(self, *orders: str) -> int:
        """Returns the id of the worker that obeyed the last."""
        self.done += len(orders)
        self.process.send("\n".join(orders) + "\n")
        pattern = re.compile(rf"^done {self.done} (\d+)\n", re.MULTILINE)
        self.process.wait_until(lambda: pattern.search(self.process.stdout), "obeying")
        return int(pattern.findall(self.process.stdout)[0])


def unique_copy(folder: Path) -> Path:
    """The program, under a name that no other process has."""
    return Path(shutil.copy(compile_program("prefork"), folder / f"pre{os.urandom(5).hex()}"))


def status_of(pid: int, label: str) -> int:
    """The last number on that line of /proc/PID/status."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{label}:")[1].split("\n")[0].split()[-1])


def inner_id(pid: int) -> int:
    return status_of(pid, "NSpid")


@contextlib.contextmanager
def container_cgroup() -> Iterator[tuple[str, list[Word]]]:
    """For the guest: a new cgroup, and a command that runs its arguments there in a container."""
    mount = Path("/sys/fs/cgroup")
    if not (mount / "cgroup.procs").exists():
        run(["mount", "-t", "cgroup2", "none", mount], check=True)
    folder = Path(tempfile.mkdtemp(prefix="service", dir=mount))
    yield f"/{folder.name}", ["sh", "-c", f'echo $$ >{folder}/cgroup.procs && exec "$@"', "sh", *IN_CONTAINER]
    folder.rmdir()


@contextlib.contextmanager
def watching(*arguments: Word, launcher: Sequence[Word] = (), cwd: Path | None = None) -> Iterator[Process]:
    """A subcommand, once it watches."""
    with Process([*launcher, FATHOM, *arguments], cwd=cwd) as process:
        process.wait_until(lambda: WATCHING.search(process.stderr), "watching")
        yield process
