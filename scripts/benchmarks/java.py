"""how much a profile at 997 Hz slows HotSpot, and analyze on its core beside jhsdb jstack"""

import tempfile
from pathlib import Path

from benchmarks.measure import cost_of, interleave, judge, show
from benchmarks.slowdown import measure_slowdown
from harness.javas import java_command, java_tool
from harness.process import FATHOM, Failure, Process, Word, run as run_command


def measure_profile(quick: bool, folder: Path) -> None:
    run_command([java_tool(17, "javac"), "-d", folder, Path(__file__).with_name("Descent.java")], check=True)
    measure_slowdown([java_tool(17, "java"), "-cp", folder, "Descent"], quick)


def milliseconds_to_find_deadlock(*command: Word) -> float:
    cost = cost_of(command)
    if "Gallery.cross" not in cost.result.stdout or "deadlock" not in cost.result.stdout.lower():
        raise Failure(f"{command[0]} did not find the deadlock")
    return 1000 * cost.seconds


def measure_analysis(rounds: int, core: Path) -> None:
    with Process(java_command(17, "Gallery", "monitors")) as target:
        target.wait_for_output("ready")
        run_command([FATHOM, "dump", "-o", core, "-p", target.pid], check=True)
    peer: list[Word] = [java_tool(17, "jhsdb"), "jstack", "--exe", java_tool(17, "java"), "--core", core]
    ours, theirs = interleave(rounds, lambda: milliseconds_to_find_deadlock(FATHOM, "analyze", core),
                              lambda: milliseconds_to_find_deadlock(*peer))
    judge("ratio to jhsdb jstack", show("analyze", ours, "ms") / show("jhsdb jstack", theirs, "ms"), 0.2)


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        measure_profile(quick, Path(name))
        measure_analysis(1 if quick else 5, Path(name, "core"))
