"""time that fathom leaks adds to allocation-heavy runs, beside heaptrack"""

import json
import tempfile
from pathlib import Path

from benchmarks.heap_workload import Workload, workloads
from benchmarks.measure import expect, interleave, judge, show
from harness.process import FATHOM


def with_fathom(workload: Workload, folder: Path) -> float:
    elapsed = workload.milliseconds(FATHOM, "leaks", "-o", folder / "leaks.json", "--")
    expect("drops and faults", json.loads((folder / "leaks.json").read_text())["losses"], 0)
    return elapsed


def measure(name: str, workload: Workload, folder: Path, rounds: int) -> None:
    bare, ours, theirs = interleave(rounds, workload.milliseconds, lambda: with_fathom(workload, folder),
                                    lambda: workload.milliseconds("heaptrack", "-o", folder / "heaptrack"))
    base = show(f"{name} alone", bare, "ms")
    added = show("added by leaks", [time - base for time in ours], "ms")
    judge("ratio to heaptrack", added / show("added by heaptrack", [time - base for time in theirs], "ms"), 0.5)


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, command in workloads(1 if quick else 20).items():
            measure(name, Workload(command), Path(folder), 1 if quick else 3)
