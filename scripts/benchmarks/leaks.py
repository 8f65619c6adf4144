"""time that fathom leaks adds, whole and sampled, to allocation-heavy runs, beside heaptrack"""

import json
import tempfile
from pathlib import Path

from benchmarks.heap_workload import Workload, workloads
from benchmarks.measure import expect, interleave, judge, show
from harness.process import FATHOM


def with_fathom(workload: Workload, folder: Path, *flags: str) -> float:
    elapsed = workload.milliseconds(FATHOM, "leaks", *flags, "-o", folder / "leaks.json", "--")
    report = json.loads((folder / "leaks.json").read_text())
    expect("drops and faults", report["losses"], 0)
    expect("results seen", report["results"], report["calls"])
    return elapsed


def measure(name: str, workload: Workload, folder: Path, rounds: int) -> None:
    """heaptrack takes native stacks, and so does --native."""
    bare, ours, sampled, theirs = interleave(rounds, workload.milliseconds,
                                             lambda: with_fathom(workload, folder, "--native"),
                                             lambda: with_fathom(workload, folder, "--native", "--sample", "512k"),
                                             lambda: workload.milliseconds("heaptrack", "-o", folder / "heaptrack"))
    base = show(f"{name} alone", bare, "ms")
    added = show("added by leaks", [time - base for time in ours], "ms")
    judge("ratio to heaptrack", added / show("added by heaptrack", [time - base for time in theirs], "ms"), 0.5)
    added = show("added by --sample 512k", [time - base for time in sampled], "ms")
    judge("ratio to the time alone", added / base, 0.05)
    if name == "python3":
        show("added with Python's frames", [with_fathom(workload, folder) - base], "ms")


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, command in workloads(1 if quick else 20).items():
            measure(name, Workload(command), Path(folder), 1 if quick else 3)
