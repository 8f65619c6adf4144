"""count every system call entry of /bin/true, from start to exit"""

from benchmarks import peer
from benchmarks.measure import compare, cost_of, expect, interleave
from benchmarks.workload import caller_path
from harness.process import FATHOM

CALLS = 1000


def with_fathom(command: str, call: str, times: int) -> float:
    cost = cost_of([FATHOM, "-qn", "syscall:::entry /pid == $target/ { @[probefunc] = count(); }", "-c", command])
    counts = {row[0]: int(row[1]) for row in cost.result.rows if len(row) == 2}
    expect(f"Fathom's {call}", counts.get(call, 0), times)
    return cost.seconds * 1e3


def with_bpftrace(command: str, call: str, times: int) -> float:
    cost = cost_of(peer.command("tracepoint:syscalls:sys_enter_* /pid == cpid/ { @[probe] = count(); }", "-c", command))
    expect(f"bpftrace's {call}", peer.counts(cost.result.stdout).get(f"tracepoint:syscalls:sys_enter_{call}", 0), times)
    return cost.seconds * 1e3


def run(quick: bool) -> None:
    # The two begin to watch at different points of a program's start, so only its last call is sure to be seen by both.
    # A program that makes a known number of calls shows that neither loses any.
    for tracer in with_fathom, with_bpftrace:
        tracer(f"{caller_path()} {CALLS}", "getppid", CALLS)
    ours, theirs = interleave(1 if quick else 3,
                              lambda: with_fathom("/bin/true", "exit_group", 1),
                              lambda: with_bpftrace("/bin/true", "exit_group", 1))
    compare("time", ours, theirs, "ms", 1 / 200)
