"""how much a profile at 997 Hz slows .NET, and what its heap costs to read"""

import json
import os
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cost_of, interleave, judge, show
from harness.dotnets import csharp_program
from harness.managed_heaps import command, own_account
from harness.process import FATHOM, Failure, Process

RATE = 997


def seconds_of_work(target: Process) -> float:
    """The fastest of three, since noise only adds."""
    for _ in range(3):
        command(target, "work")
    return min(float(line.split()[0]) for line in target.stdout.splitlines()[-3:])


def seconds_profiled(target: Process, output: Path) -> float:
    with Process([FATHOM, "profile", "--rate", RATE, "-o", output, "-p", target.pid]) as profiler:
        profiler.wait_until(lambda: "profiling" in profiler.stderr, "starting")
        time.sleep(0.2)
        seconds = seconds_of_work(target)
        profiler.stop()
    if "Descend" not in output.read_text():
        raise Failure("the profile lacks the workload's method")
    return seconds


def measure_profile(quick: bool) -> None:
    with Process(csharp_program(Path(__file__).with_name("Descent.cs"))) as target, \
            tempfile.TemporaryDirectory() as name:
        seconds_of_work(target)
        alone, profiled = interleave(1 if quick else 9, lambda: seconds_of_work(target),
                                     lambda: seconds_profiled(target, Path(name, "stacks.folded")))
    judge("slowed by Fathom, in per cent",
          show("slowed by a profile", [100 * (each / base - 1) for each, base in zip(profiled, alone)], "%"), 2)


def anonymous_kibibytes(target: Process) -> int:
    return int(Path(f"/proc/{target.pid}/status").read_text().partition("RssAnon:")[2].split()[0])


def measure_heap(count: int, rounds: int) -> tuple[float, float]:
    """The seconds that `heap` takes, and its bytes for each object."""
    with Process(csharp_program("Hoard.cs")) as target:
        own_account(target)
        command(target, f"fill {count}")
        time.sleep(3)  # for the collector and the compiler to finish what they do in the background
        before = anonymous_kibibytes(target)
        costs = [cost_of([FATHOM, "heap", "--json", "-p", target.pid]) for _ in range(rounds)]
        show("added to the target", [anonymous_kibibytes(target) - before], "KiB")
    reports = [json.loads(cost.result.stdout) for cost in costs]
    if next(each["count"] for each in reports[0]["types"] if each["name"] == "Shop.Link") != count:
        raise Failure(f"heap did not count {count} objects")
    return (show(f"heap of {count:,} objects", [cost.seconds for cost in costs], "s"),
            show("memory for each", [cost.megabytes * 2 ** 20 / count for cost in costs], "bytes"))


def run(quick: bool) -> None:
    os.environ["DOTNET_EnableDiagnostics"] = "0"  # or a process that is killed leaves its sockets behind
    measure_profile(quick)
    count, rounds = (100_000, 1) if quick else (1_000_000, 3)
    (fewer, _), (seconds, size) = measure_heap(count, rounds), measure_heap(10 * count, rounds)
    judge("seconds for the larger heap", seconds, 10)
    judge("bytes for each of its objects", size, 50)
    judge("ratio to the smaller heap", seconds / fewer, 10)
