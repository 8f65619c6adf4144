"""how a probe's cost grows from 1 thread to 2,000, and an attach's from 4,000 probes to 40,000"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import Cost, cost_of, expect, interleave, judge, show
from benchmarks.probes import ROWS
from benchmarks.workload import let_run
from harness.process import FATHOM, Process
from harness.programs import compile_program
from harness.tracer import Fathom, matched_probes

FUNCTION = ".globl step{0}\n.type step{0}, @function\nstep{0}:\nlea {0}000(%rdi), %rax\nadd %rsi, %rax\nret\n" \
           ".size step{0}, . - step{0}\n.p2align 4\n"
MAIN = ".globl main\nmain:\njmp getchar\n.section .note.GNU-stack, \"\", @progbits\n"


def time_of_call(script: str, threads: int, calls: int) -> float:
    with Process([compile_program(Path(__file__).with_name("leaves.c")), threads, calls]) as target, Fathom() as fathom:
        tracer = fathom.start("-n", script, "-p", target.pid)
        elapsed = let_run(target)
        expect("Fathom", sum(int(row[-1]) for row in tracer.wait().rows if row[-1].isdigit()), calls)
    return elapsed / calls


def attach(program: Path, functions: int) -> Cost:
    with Process([program]) as target:
        script = "pid$target:a.out:step*:entry, pid$target:a.out:step*:return { self->n++; } BEGIN { exit(0); }"
        cost = cost_of([FATHOM, "-xengine=process", "-n", script, "-p", target.pid])
    expect("probes", matched_probes(cost.result.stderr), 2 * functions + 1)
    return cost


def program_of(folder: str, functions: int) -> Path:
    source = Path(folder, f"steps{functions}.s")
    source.write_text("".join(FUNCTION.format(number + 1) for number in range(functions)) + MAIN)
    return compile_program(source)


def run(quick: bool) -> None:
    calls, rounds = (2_000_000, 1) if quick else (100_000_000, 3)
    for name, script, _, _ in ROWS:
        if name in ("count", "string", "latency"):
            one, many = interleave(rounds, partial(time_of_call, script, 1, calls // 10),
                                   partial(time_of_call, script, 2000, calls))
            base = show(f"{name}, 1 thread", one, "ns")
            judge(f"{name}, ratio", show(f"{name}, 2,000 threads", many, "ns") / base, 1.25)
    with tempfile.TemporaryDirectory() as folder:
        few, more = interleave(rounds, *(partial(attach, program_of(folder, count), count) for count in (2000, 20_000)))
    base = show("attach, 4,000 probes", [cost.seconds * 1e3 for cost in few], "ms")
    judge("time, ratio", show("attach, 40,000 probes", [cost.seconds * 1e3 for cost in more], "ms") / base, 10)
    base = show("memory, 4,000 probes", [cost.megabytes for cost in few], "MB")
    judge("memory, ratio", show("memory, 40,000 probes", [cost.megabytes for cost in more], "MB") / base, 10)
