"""how much a profile at 997 Hz slows HotSpot, and analyze on its core beside jhsdb jstack"""

import tempfile
from pathlib import Path

from benchmarks.measure import cost_of, interleave, judge, show
from benchmarks.python import RATE, seconds_under
from harness.javas import java_command, java_tool
from harness.process import FATHOM, Failure, Process, Word, run as run_command


def measure_profile(rounds: int, folder: Path) -> None:
    run_command([java_tool(17, "javac"), "-d", folder, Path(__file__).with_name("Descent.java")], check=True)
    with Process([java_tool(17, "java"), "-cp", folder, "Descent"]) as target:
        output = folder / "stacks.folded"
        ours: list[Word] = [FATHOM, "profile", "--rate", RATE, "-o", output, "-p", target.pid]
        seconds_under(target, [], output)  # for the compilers to finish
        alone, profiled = interleave(rounds, lambda: seconds_under(target, [], output),
                                     lambda: seconds_under(target, ours, output))
    added = show("slowed by Fathom", [100 * (each / base - 1) for each, base in zip(profiled, alone)], "%")
    judge("slowed by Fathom, in per cent", added, 2)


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
        measure_profile(1 if quick else 9, Path(name))
        measure_analysis(1 if quick else 5, Path(name, "core"))
