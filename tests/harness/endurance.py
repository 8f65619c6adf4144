"""Attaches the process engine to a loaded, threaded program over and over, and checks that it comes to no harm."""

import contextlib
import random
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from harness.process import FATHOM, Failure, Process
from harness.programs import compile_program
from harness.tracer import Fathom

SCRIPT = ("pid$target:a.out::entry, pid$target:libc::entry { self->inside = 1; @ = count(); }"
          "pid$target:a.out::return, pid$target:libc::return { self->inside = 0; }")
ARGUMENTS = ["-x", "engine=process", "-n", SCRIPT, "-p"]


@contextlib.contextmanager
def steady_load(allows_eintr: bool = False) -> Iterator[Process]:
    """EINTR is for a dump or an analysis that gets SIGKILL: see docs/safety.md."""
    with Process([compile_program("steady_load.c"), *(["allow"] if allows_eintr else [])]) as target:
        target.wait_for_output("rounds")
        yield target
        check_progress(target)
        if target.wait().status != 0:
            raise target.failure("failed")


def check_progress(target: Process) -> None:
    lines = target.stdout.count("\n")
    target.send()
    target.wait_until(lambda: target.stdout.count("\n") > lines, "making progress")


def code_of(pid: int) -> dict[str, bytes]:
    """The bytes of each file's code, as the process has them."""
    code = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for fields in map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines()):
            if "x" in fields[1] and fields[5:] and fields[5].startswith("/") and "memfd:" not in fields[5]:
                start, end = (int(address, 16) for address in fields[0].split("-"))
                memory.seek(start)
                code[fields[5]] = memory.read(end - start)
    return code


def leftovers(pid: int) -> int:
    """How many of Fathom's mappings are in the process."""
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:fathom-")


def cycle(target: Process) -> None:
    with Fathom() as fathom:
        tracer = fathom.start(*ARGUMENTS, target.pid)
        check_progress(target)
        result = tracer.stop()
        if result.status != 0 or not result.lines or int(result.lines[-1]) == 0:
            raise tracer.failure("counted nothing")


def kill_at_random(target: Process, times: int, seed: int) -> None:
    """Half of the kills come as soon as the target is seen to be held, so as to land in the middle of the work."""
    chance = random.Random(seed)
    status = Path(f"/proc/{target.pid}/status")
    for _ in range(times):
        with Process([FATHOM, *ARGUMENTS, target.pid]) as tracer:
            deadline = time.monotonic() + chance.uniform(0, 0.3)
            holds_to_pass = chance.choice([0, 1, 2, 1000, 1000, 1000])
            was_held = False
            while time.monotonic() < deadline:
                is_held = "TracerPid:\t0\n" not in status.read_text()
                holds_to_pass -= is_held and not was_held
                was_held = is_held
                if holds_to_pass < 0:
                    time.sleep(chance.uniform(0, 0.01))
                    break
            if not tracer.running:
                raise Failure(f"the tracer ended by itself:\n{tracer.stderr}")
            tracer.stop(signal.SIGKILL)
        check_progress(target)
