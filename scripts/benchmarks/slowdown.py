"""How much a profiler slows a program. For each line of input, the program prints the seconds that each of a hundred
equal pieces of work has taken, and then "done". A piece is long enough to have several samples."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import quantiles

from benchmarks.measure import interleave, judge, show
from harness.managed_heaps import command
from harness.process import FATHOM, Failure, Process, Word

RATE = 997
# Gives the command that profiles a process into a file.
Profiler = Callable[[int, Path], Sequence[Word]]


def fathom(pid: int, output: Path) -> Sequence[Word]:
    return [FATHOM, "profile", "--rate", RATE, "-o", output, "-p", pid]


def bare_timer(pid: int, output: Path) -> Sequence[Word]:
    return ["perf", "record", "--event", "cpu-clock", "--freq", RATE, "--no-buildid", "--no-bpf-event",
            "--output", output, "--pid", pid]


def pieces_of(target: Process) -> list[float]:
    command(target, "work")
    return [float(word) for word in target.stdout.splitlines()[-1].split()[:-1]]


def pieces_under(target: Process, profiler: Profiler) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "stacks.folded")
        with Process(profiler(target.pid, output)) as running:
            time.sleep(1)
            pieces = pieces_of(target)
            running.stop()
        if profiler is not bare_timer and "descend" not in output.read_text().lower():
            raise Failure("the profile lacks the workload's function")
    return pieces


def measure_slowdown(program: Sequence[Word], quick: bool, peers: Mapping[str, Profiler] = {}) -> dict[str, float]:
    """In per cent, by profiler. Noise only adds, so it compares the fastest tenth of the pieces of all rounds."""
    profilers: dict[str, Profiler] = {"Fathom": fathom, "the bare timer": bare_timer, **peers}
    with Process(program) as target:
        pieces_of(target)  # for the compilers to finish
        trials = interleave(1 if quick else 9, partial(pieces_of, target),
                            *(partial(pieces_under, target, each) for each in profilers.values()))
    alone, *profiled = (quantiles([piece for pieces in rounds for piece in pieces], n=10)[0] for rounds in trials)
    show("a piece of work", [1000 * alone], "ms")
    added = {name: show(f"slowed by {name}", [100 * (seconds / alone - 1)], "%")
             for name, seconds in zip(profilers, profiled)}
    judge("slowed by Fathom, in per cent", added["Fathom"], 2)
    return added
