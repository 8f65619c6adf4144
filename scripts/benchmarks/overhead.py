"""time added to getppid() by @[execname] = count()"""

from benchmarks import peer
from benchmarks.measure import compare, expect, interleave, show
from benchmarks.workload import caller, let_run
from harness.tracer import Fathom


def untraced(calls: int) -> float:
    with caller(calls) as target:
        return let_run(target) / calls


def with_fathom(calls: int) -> float:
    with caller(calls) as target, Fathom() as fathom:
        tracer = fathom.start("-n", f"syscall::getppid:entry /pid == {target.pid}/ {{ @[execname] = count(); }}")
        elapsed = let_run(target)
        expect("Fathom", sum(int(row[1]) for row in tracer.stop().rows if row[0] == "caller"), calls)
    return elapsed / calls


def with_bpftrace(calls: int) -> float:
    with caller(calls) as target:
        script = f"tracepoint:syscalls:sys_enter_getppid /pid == {target.pid}/ {{ @[comm] = count(); }}"
        with peer.start(script) as tracer:
            elapsed = let_run(target)
            expect("bpftrace", peer.counts(tracer.stop().stdout).get("caller", 0), calls)
    return elapsed / calls


def run(quick: bool) -> None:
    calls = 200_000 if quick else 3_000_000
    bare, ours, theirs = interleave(1 if quick else 11,
                                    lambda: untraced(calls), lambda: with_fathom(calls), lambda: with_bpftrace(calls))
    base = show("an untraced call", bare, "ns")
    compare("added time", [time - base for time in ours], [time - base for time in theirs], "ns", 0.5)
