"""The test program that has a pool of worker processes, and the containers and cgroups to run a service in."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import procfs
from harness.process import Process, Word, run
from harness.programs import compile_program

# The command is the first process of the namespace, and the child of this one.
IN_CONTAINER = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--time", "--monotonic", "100000",
                "--boottime", "100000", "--uts", "--ipc")
IN_USER_NAMESPACE = ("unshare", "--user", "--map-root-user")


def descendants_of(pid: int) -> list[int]:
    """Each must have one thread."""
    children = [int(word) for text in procfs.read_all(f"/proc/{pid}/task/{pid}/children").values()
                for word in text.split()]
    return [each for child in children for each in (child, *descendants_of(child))]


class Pool(Process):
    def __init__(self, program: Path, *orders: str, launcher: Sequence[Word] = ()):
        super().__init__([*launcher, program])
        self.orders = 0
        self.order(*orders)

    def __enter__(self) -> "Pool":
        return self

    def begin(self, order: str) -> None:
        self.orders += 1
        self.send(order + "\n")

    def order(self, *orders: str) -> None:
        for order in orders:
            self.begin(order)
        self.wait_until(lambda: self.stdout.count("did") == self.orders, "obeying")


def private_pool(folder: Path, name: str = "pool") -> Path:
    """A copy, which no other test's uprobes reach."""
    return Path(shutil.copy(compile_program("pool.c"), folder / name))


def cgroup_mount() -> Path:
    """One is made if there is none, as in the guest."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    found = [Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"]
    if not found:
        run(["mount", "-t", "cgroup2", "none", "/sys/fs/cgroup"], check=True)
    return found[0] if found else Path("/sys/fs/cgroup")


@contextlib.contextmanager
def cgroup_path() -> Iterator[Path]:
    """It is not made, but is removed with those below it. Its processes must have been ended."""
    path = cgroup_mount() / f"fathom-test-{os.getpid()}.service"
    try:
        yield path
    finally:
        while path.exists() and "populated 1" in (path / "cgroup.events").read_text():
            time.sleep(0.01)
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)


def in_cgroup(path: Path) -> list[Word]:
    path.mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', path]
