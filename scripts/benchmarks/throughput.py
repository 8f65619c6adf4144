"""printf records a second without a drop, with default settings and output to a file

A program fires the probe at a steady rate. The rate doubles until a record is lost or the program can go no faster, and
then the gap is halved a few times.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import peer
from benchmarks.measure import compare, expect, interleave
from benchmarks.workload import caller, let_run
from harness.tracer import Fathom

FIRST_RATE = 25_000
FORMAT = r'"record %d %s\n"'


@dataclass(frozen=True)
class Trial:
    nanoseconds: int
    delivered: int


def with_fathom(calls: int, rate: int) -> Trial:
    with caller(calls, rate) as target, Fathom() as fathom:
        script = f"syscall::getppid:entry /pid == {target.pid}/ {{ printf({FORMAT}, tid, execname); }}"
        tracer = fathom.start("-q", "-n", 'BEGIN { printf("ready\\n"); }', "-n", script, ready="ready")
        elapsed = let_run(target)
        result = tracer.stop()
    delivered = result.stdout.count("record ")
    dropped = sum(int(count) for count in re.findall(r"(\d+) drops?\b", result.stderr))
    expect("Fathom's records and drops", delivered + dropped, calls)
    return Trial(elapsed, delivered)


def with_bpftrace(calls: int, rate: int) -> Trial:
    with caller(calls, rate) as target:
        script = f"tracepoint:syscalls:sys_enter_getppid /pid == {target.pid}/ {{ printf({FORMAT}, tid, comm); }}"
        with peer.start(script) as tracer:
            elapsed = let_run(target)
            return Trial(elapsed, tracer.stop().stdout.count("record "))


def highest_rate(tracer: Callable[[int, int], Trial], seconds: float, halvings: int) -> float:
    best, good, bad, rate = 0.0, 0, 0, FIRST_RATE
    while halvings >= 0:
        calls = int(rate * seconds)
        trial = tracer(calls, rate)
        if trial.delivered == calls:
            reached = calls * 1e9 / trial.nanoseconds
            best, good = max(best, reached), rate
            if reached < 0.8 * rate:
                break
        else:
            bad = rate
        halvings -= bad != 0
        rate = (good + bad) // 2 if bad else 2 * rate
    return best


def run(quick: bool) -> None:
    seconds, halvings = (0.3, 0) if quick else (4, 3)
    ours, theirs = interleave(1 if quick else 3,
                              lambda: highest_rate(with_fathom, seconds, halvings),
                              lambda: highest_rate(with_bpftrace, seconds, halvings))
    compare("rate", ours, theirs, "a second", 3, at_least=True)
