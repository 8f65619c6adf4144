"""how much a profile at 997 Hz slows CPython, beside py-spy at that rate and the bare timer"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import interleave, judge, show
from harness.conda import conda_environment
from harness.process import FATHOM, Failure, Process, Word

RATE = 997
# For each line of input it does the same work, thirty calls deep, and says how long that took.
WORKLOAD = """
import sys, time
def descend(depth):
    if depth:
        return descend(depth - 1)
    total = 0
    for number in range(6_000_000):
        total += number & 7
for line in sys.stdin:
    start = time.perf_counter()
    descend(30)
    print(time.perf_counter() - start, "done", line, end="", flush=True)
"""


def seconds_under(target: Process, command: Sequence[Word], output: Path | None) -> float:
    """The fastest of three, since noise only adds. `output` is the command's profile, if that has stacks."""
    def work() -> float:
        times = []
        for _ in range(3):
            mark = f"{time.monotonic_ns()}\n"
            target.send(mark)
            target.wait_for_output(f"done {mark}")
            times.append(float(target.stdout.splitlines()[-1].split()[0]))
        return min(times)

    if not command:
        return work()
    with Process(command) as profiler:
        time.sleep(1)
        seconds = work()
        profiler.stop()
    if output:
        if "descend" not in output.read_text():
            raise Failure(f"the profile of {command[0]} lacks the workload's function")
        output.unlink()
    return seconds


def run(quick: bool) -> None:
    peer = conda_environment("py-spy") / "bin/py-spy"
    with Process(["/usr/bin/python3", "-c", WORKLOAD]) as target, tempfile.TemporaryDirectory() as name:
        output = Path(name, "stacks.folded")
        ours: list[Word] = [FATHOM, "profile", "--rate", RATE, "-o", output, "-p", target.pid]
        theirs: list[Word] = [peer, "record", "--rate", RATE, "--format", "raw", "-o", output, "--pid", target.pid]
        timer: list[Word] = ["perf", "record", "--event", "cpu-clock", "--freq", RATE, "--no-buildid", "--no-bpf-event",
                             "--output", Path(name, "samples"), "--pid", target.pid]
        alone, with_ours, with_theirs, with_timer = interleave(
            1 if quick else 9, lambda: seconds_under(target, [], output), lambda: seconds_under(target, ours, output),
            lambda: seconds_under(target, theirs, output), lambda: seconds_under(target, timer, None))
    added = [show(f"slowed by {label}", [100 * (each / base - 1) for each, base in zip(times, alone)], "%")
             for label, times in (("Fathom", with_ours), ("py-spy", with_theirs), ("the bare timer", with_timer))]
    judge("slowed by Fathom, in per cent", added[0], 2)
    judge("ratio to py-spy", added[0] / added[1], 0.1)
