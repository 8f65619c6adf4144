"""Runs bpftrace."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator

from harness.process import Failure, Process, Word, run

TRACEFS = "/sys/kernel/tracing"
READY = "ready\n"


@functools.cache
def launcher() -> list[Word]:
    """bpftrace needs tracefs. Where that is not mounted, it is mounted for bpftrace alone, in a private namespace."""
    if os.path.ismount(TRACEFS):
        return []
    words: list[Word] = ["unshare", "--mount", "sh", "-c", f'mount -t tracefs tracefs {TRACEFS} && exec "$@"', "sh"]
    trial = run([*words, "true"])
    if trial.status != 0:
        raise Failure(f"bpftrace needs tracefs, which cannot be mounted here: {trial.stderr.strip()}")
    return words


def command(script: str, *arguments: Word) -> list[Word]:
    return [*(launcher() if "tracepoint:" in script else []), "bpftrace", "-e", script, *arguments]


@contextlib.contextmanager
def start(script: str) -> Iterator[Process]:
    """Returns once the probes are live: bpftrace prints no record before that."""
    with Process(command(f'BEGIN {{ printf("{READY.strip()}\\n"); }} {script}')) as process:
        process.wait_for_output(READY)
        yield process


def counts(output: str) -> dict[str, int]:
    """The map called @."""
    return {key: int(count) for key, count in re.findall(r"^@\[(.*)\]: (\d+)$", output, re.MULTILINE)}
