"""time added to a function call by its probes"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import peer
from benchmarks.measure import compare, expect, interleave, judge, show
from benchmarks.workload import let_run
from harness.process import Process, run as run_command
from harness.programs import compile_program
from harness.tracer import Fathom

ENTRY, PEER_ENTRY = "pid$target:a.out:leaf:entry", "uprobe:PATH:leaf"
LATENCY = (ENTRY + "{ self->ts = timestamp; }"
           "pid$target:a.out:leaf:return /self->ts/ { @ = quantize(timestamp - self->ts); self->ts = 0; }")
PEER_LATENCY = (PEER_ENTRY + "{ @ts[tid] = nsecs; } "
                "uretprobe:PATH:leaf /@ts[tid]/ { @took = hist(nsecs - @ts[tid]); delete(@ts[tid]); }")
RECORD = ENTRY + ", pid$target:a.out:leaf:return { }"

# The name of each row, Fathom's script, bpftrace's, and the goal for their ratio.
ROWS = [
    ("count", ENTRY + "{ @ = count(); }", PEER_ENTRY + "{ @[0] = count(); }", 1 / 200),
    ("string", ENTRY + "{ @[copyinstr(arg1)] = count(); }", PEER_ENTRY + "{ @[str(arg1)] = count(); }", 1 / 20),
    ("execname", ENTRY + "{ @[execname] = count(); }", PEER_ENTRY + "{ @[comm] = count(); }", 1 / 40),
    ("latency", LATENCY, PEER_LATENCY, 1 / 50),
    ("mixed", LATENCY + "syscall:::entry /self->ts/ { @calls = count(); }",
     PEER_LATENCY + "tracepoint:raw_syscalls:sys_enter /@ts[tid]/ { @calls = count(); }", 1 / 30),
]


def program() -> Path:
    return compile_program(Path(__file__).with_name("leaf.c"))


def untraced(calls: int) -> float:
    with Process([program(), calls]) as target:
        return let_run(target) / calls


def with_fathom(script: str, calls: int) -> float:
    with Process([program(), calls]) as target, Fathom() as fathom:
        tracer = fathom.start("-b", "64m", "-n", script, "-p", target.pid)
        elapsed = let_run(target)
        rows = tracer.wait().rows
    if script == RECORD:
        expect("Fathom", sum(row[-1].startswith("leaf:") for row in rows), 2 * calls)
    else:
        expect("Fathom", sum(int(row[-1]) for row in rows if row[-1].isdigit()), calls)
    return elapsed / calls


def with_bpftrace(script: str, calls: int) -> float:
    with Process([program(), calls]) as target, peer.start(script.replace("PATH", str(program()))) as tracer:
        elapsed = let_run(target)
        result = tracer.stop()
    histogram = sum(int(line.partition("|")[0].split()[-1]) for line in result.lines if "|" in line)
    expect("bpftrace", histogram or sum(peer.counts(result.stdout).values()), calls)
    return elapsed / calls


def with_uftrace(calls: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        recording = run_command(["uftrace", "record", "-d", data, "--no-libcall", "-P", "leaf", program(), calls],
                                check=True)
        report = run_command(["uftrace", "report", "-d", data], check=True)
    expect("uftrace", sum(int(row[-2]) for row in report.rows if row[-1] == "leaf"), calls)
    return int(recording.stdout) / calls


def run(quick: bool) -> None:
    calls, rounds = (100_000, 1) if quick else (1_000_000, 11)
    pairs = [measurement for _, script, peer_script, _ in ROWS for measurement in
             (partial(with_fathom, script, calls), partial(with_bpftrace, peer_script, calls // 4))]
    bare, record, peer_record, *times = interleave(
        rounds, partial(untraced, calls), partial(with_fathom, RECORD, calls), partial(with_uftrace, calls), *pairs)
    base = show("an untraced call", bare, "ns")

    def added(times: list[float]) -> list[float]:
        return [time - base for time in times]

    for (name, _, _, goal), ours, theirs in zip(ROWS, times[::2], times[1::2]):
        compare(name, added(ours), added(theirs), "ns", goal)
    judge("record, ratio",
          show("record, Fathom", added(record), "ns") / show("record, uftrace", added(peer_record), "ns"), 0.35)
