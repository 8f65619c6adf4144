"""fathom heap on a million objects and on ten million, and its pause of a JVM beside jmap -dump"""

import json
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from benchmarks.measure import cost_of, expect, judge, show
from harness.languages import compile_go
from harness.process import FATHOM, Process, Word, run as run_command

HERE = Path(__file__).parent
# Seconds before each run. A virtual machine may give idle memory back to its host, and is slow to touch that again.
# A run that took over the memory of the one before would be faster than any that a user makes.
REST = 4
# Each program keeps half as many orders as it is given, in a table, and each order has one object of its own.
PYTHON = """
import gc, sys
class Order:
    def __init__(self, number):
        self.total = number / 7
gc.disable()
orders = [Order(number) for number in range(int(sys.argv[1]) // 2)]
print("ready", flush=True)
sys.stdin.read()
"""


def own_memory(target: Process) -> int:
    status = Path(f"/proc/{target.pid}/status").read_text()
    return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))


def measure(target: Process, count: int) -> tuple[float, float, int]:
    """The seconds, the bytes for each object, and the kB that the target gained."""
    before = own_memory(target)
    time.sleep(REST)
    cost = cost_of([FATHOM, "heap", "--json", "-p", target.pid])
    gained = own_memory(target) - before
    report = json.loads(cost.result.stdout)
    expect("orders", next(each["count"] for each in report["types"] if each["name"].endswith("Order")), count // 2)
    print(f"    {count:,} objects: {cost.seconds:.2f} s, with a pause of {report['pause_us'] / 1000:.0f} ms")
    return cost.seconds, cost.megabytes * 2 ** 20 / (report["count"] + report["garbage_count"]), gained


def longest_stall(target: Process, command: Sequence[Word]) -> float:
    """In milliseconds, as a thread of the target has seen it."""
    def ask() -> float:
        before = target.stdout.count("\n")
        target.send()
        target.wait_until(lambda: target.stdout.count("\n") > before, "answering")
        return float(target.stdout.splitlines()[-1])

    time.sleep(REST)
    ask()
    run_command(command, check=True, timeout=600)
    return ask()


def compare_pauses(target: Process) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        ours = longest_stall(target, [FATHOM, "heap", "-p", target.pid])
        theirs = longest_stall(target, ["jmap", f"-dump:format=b,file={folder}/heap.hprof", target.pid])
    judge("pause, ratio to jmap -dump", show("pause, Fathom", [ours], "ms") / show("pause, jmap", [theirs], "ms"), 0.5)


def run_runtime(name: str, command: Sequence[Word], large: int, rounds: int,
                first: Callable[[Process], None] | None = None) -> None:
    print(f"  {name}")
    with Process([*command, large // 10]) as smaller, Process([*command, large]) as larger:
        for target in smaller, larger:
            target.wait_for_output("ready", timeout=300)
        if first:
            first(larger)
        runs = [(measure(smaller, large // 10)[0], *measure(larger, large)) for _ in range(rounds)]
    small_seconds, seconds, sizes, gains = zip(*runs)
    judge("seconds", median(seconds), 10)
    judge("bytes for each object", max(sizes), 50)
    judge("ratio to a tenth as many", median(seconds) / median(small_seconds), 10)
    judge("kB that the target gained", sum(gains), 0)


def run(quick: bool) -> None:
    large, rounds = (1_000_000, 1) if quick else (10_000_000, 3)
    run_runtime("CPython", ["/usr/bin/python3", "-c", PYTHON], large, rounds)
    run_runtime("Go", [compile_go(str(HERE / "orders.go"))], large, rounds)
    run_runtime("HotSpot", ["java", "-Xmx2g", HERE / "Orders.java"], large, rounds, compare_pauses)
