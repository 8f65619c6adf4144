"""fathom heap on a million objects and on ten million, and its pause of a JVM beside jmap -dump"""

import json
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.measure import cost_of, expect, judge, show
from harness.languages import compile_go
from harness.process import FATHOM, Process, Word, run as run_command

HERE = Path(__file__).parent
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
    target.wait_for_output("ready", timeout=300)
    before = own_memory(target)
    cost = cost_of([FATHOM, "heap", "--json", "-p", target.pid])
    gained = own_memory(target) - before
    report = json.loads(cost.result.stdout)
    expect("orders", next(each["count"] for each in report["types"] if each["name"].endswith("Order")), count // 2)
    show(f"{count:,} objects, time", [cost.seconds], "s")
    show(f"{count:,} objects, pause", [report["pause_us"] / 1000], "ms")
    return cost.seconds, cost.megabytes * 2 ** 20 / (report["count"] + report["garbage_count"]), gained


def longest_stall(target: Process, command: Sequence[Word]) -> float:
    """In milliseconds, as a thread of the target has seen it."""
    def ask() -> float:
        before = target.stdout.count("\n")
        target.send()
        target.wait_until(lambda: target.stdout.count("\n") > before, "answering")
        return float(target.stdout.splitlines()[-1])

    ask()
    run_command(command, check=True, timeout=600)
    return ask()


def compare_pauses(target: Process) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        ours = longest_stall(target, [FATHOM, "heap", "-p", target.pid])
        theirs = longest_stall(target, ["jmap", f"-dump:format=b,file={folder}/heap.hprof", target.pid])
    judge("pause, ratio to jmap -dump", show("pause, Fathom", [ours], "ms") / show("pause, jmap", [theirs], "ms"), 0.5)


def run_runtime(name: str, command: Sequence[Word], large: int, then: Callable[[Process], None] | None) -> None:
    print(f"  {name}")
    with Process([*command, large // 10]) as target:
        small_seconds, _, _ = measure(target, large // 10)
    with Process([*command, large]) as target:
        seconds, size, gained = measure(target, large)
        judge("seconds", seconds, 10)
        judge("bytes for each object", size, 50)
        judge("ratio to a tenth as many", seconds / small_seconds, 10)
        judge("kB that the target gained", gained, 0)
        if then:
            then(target)


def run(quick: bool) -> None:
    large = 1_000_000 if quick else 10_000_000
    run_runtime("CPython", ["/usr/bin/python3", "-c", PYTHON], large, None)
    run_runtime("Go", [compile_go(str(HERE / "orders.go"))], large, None)
    run_runtime("HotSpot", ["java", "-Xmx2g", HERE / "Orders.java"], large, compare_pauses)
