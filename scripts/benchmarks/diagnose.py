"""dump and analyze on 200 threads and 1 GB, beside gcore and gdb"""

import tempfile
import time
from pathlib import Path

from benchmarks.measure import expect, interleave, judge, show
from harness.process import FATHOM, Process, Word
from harness.process import run as run_program
from harness.programs import compile_program


def pause_of(target: Process, core: Path, command: list[Word]) -> float:
    """The longest gap, in milliseconds, that the target itself saw in its clock."""
    def ask() -> float:
        answers = target.stdout.count("\n")
        target.send()
        target.wait_until(lambda: target.stdout.count("\n") > answers, "answering")
        return float(target.stdout.split()[-1])

    core.unlink(missing_ok=True)
    run_program(["sync", "--file-system", core.parent], check=True, timeout=600)
    ask()
    run_program(command, check=True, timeout=600)
    return ask()


def time_of(command: list[Word], mark: str, count: int) -> float:
    started = time.perf_counter()
    result = run_program(command, check=True, timeout=600)
    elapsed = time.perf_counter() - started
    expect(f"stacks from {command[0]}", result.stdout.count(mark), count)
    return elapsed * 1e3


def run(quick: bool) -> None:
    threads, megabytes, rounds = (20, 32, 1) if quick else (200, 1024, 5)
    program = compile_program(Path(__file__).with_name("crowd.c"))
    with tempfile.TemporaryDirectory() as folder, Process([program, threads, megabytes]) as target:
        target.wait_for_output("ready")
        core = Path(folder, f"core.{target.pid}")
        theirs, ours = interleave(
            rounds,
            lambda: pause_of(target, core, ["gcore", "-o", core.with_suffix(""), target.pid]),
            lambda: pause_of(target, core, [FATHOM, "dump", "-o", core, "-p", target.pid]))
        judge("pause, ratio", show("pause, Fathom", ours, "ms") / show("pause, gcore", theirs, "ms"), 0.5)

        gdb: list[Word] = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "thread apply all bt"]
        ours, theirs = interleave(rounds,
                                  lambda: time_of([FATHOM, "analyze", core], f"Stack of {threads - 1} threads", 1),
                                  lambda: time_of([*gdb, program, core], "\nThread ", threads))
        judge("analysis, ratio", show("analysis, Fathom", ours, "ms") / show("analysis, gdb", theirs, "ms"), 0.2)
