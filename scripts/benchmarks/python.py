"""how much a profile at 997 Hz slows CPython, beside py-spy at that rate and the bare timer"""

from benchmarks.measure import judge
from benchmarks.slowdown import RATE, measure_slowdown
from harness.conda import conda_environment

# It works thirty calls deep, and no two of those are of one function.
WORKLOAD = """
import sys, time
def descend0():
    total = 0
    for number in range(400_000):
        total += number & 7
for depth in range(30):
    exec(f"def descend{depth + 1}(): descend{depth}()")
def piece():
    start = time.perf_counter()
    descend30()
    return time.perf_counter() - start
for line in sys.stdin:
    print(*[piece() for _ in range(100)], "done", flush=True)
"""


def run(quick: bool) -> None:
    peer = conda_environment("py-spy") / "bin/py-spy"
    added = measure_slowdown(["/usr/bin/python3", "-c", WORKLOAD], quick, {
        "py-spy": lambda pid, output: [peer, "record", "--rate", RATE, "--format", "raw", "-o", output, "--pid", pid]})
    judge("ratio to py-spy", added["Fathom"] / added["py-spy"], 0.1)
