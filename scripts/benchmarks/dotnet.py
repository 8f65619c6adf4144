"""how much a profile at 997 Hz slows .NET, and what its heap costs to read"""

import json
import os
import time
from pathlib import Path

from benchmarks.measure import cost_of, judge, show
from benchmarks.slowdown import measure_slowdown
from harness.dotnets import csharp_program
from harness.managed_heaps import command, own_account
from harness.process import FATHOM, Failure, Process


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
    measure_slowdown(csharp_program(Path(__file__).with_name("Descent.cs")), quick)
    count, rounds = (100_000, 1) if quick else (1_000_000, 3)
    (fewer, _), (seconds, size) = measure_heap(count, rounds), measure_heap(10 * count, rounds)
    judge("seconds for the larger heap", seconds, 10)
    judge("bytes for each of its objects", size, 50)
    judge("ratio to the smaller heap", seconds / fewer, 10)
