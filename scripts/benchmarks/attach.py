"""attach and detach a probe on every entry and return of Apache and its libraries"""

import os
import time

from benchmarks.measure import expect, judge, show
from harness.apache import Apache, serve
from harness.demo import SCRIPT
from harness.process import FATHOM, Process
from harness.tracer import MATCHED, Fathom, matched_probes


def trial(apache: Apache, engine: str) -> tuple[int, float, float]:
    with Fathom() as fathom:
        started = time.perf_counter()
        tracer = fathom.start("-x", f"engine={engine}", "-s", SCRIPT, "-p", apache.pid)
        live = time.perf_counter()
        apache.fetch()
        stopping = time.perf_counter()
        result = tracer.stop()
        gone = time.perf_counter()
    expect("requests in the flow", sum(row[-2:] == ["->", "ap_read_request"] for row in result.rows), 1)
    return matched_probes(result.stderr), (live - started) * 1e3, (gone - stopping) * 1e3


def pause(apache: Apache) -> float:
    """The milliseconds in all for which Apache is under ptrace during an attach, as another core sees it."""
    held = 0.0
    with open(f"/proc/{apache.pid}/status") as status, Process([FATHOM, "-s", SCRIPT, "-p", apache.pid]) as tracer:
        before = time.perf_counter()
        while tracer.running and not MATCHED.search(tracer.stderr):
            is_held = b"TracerPid:\t0\n" not in os.pread(status.fileno(), 4096, 0)
            now = time.perf_counter()
            held += (now - before) * is_held
            before = now
        expect("the tracer's status", tracer.stop().status, 0)
    return held * 1e3


def run(quick: bool) -> None:
    rounds = range(1 if quick else 7)
    for engine, goal in ("kernel", 2), ("process", 0.5):
        with serve() as apache:
            probes, attaching, detaching = zip(*(trial(apache, engine) for _ in rounds))
        print(f"  {probes[0]:,} probes in the {engine} engine")
        judge("seconds to attach", show("start to live", attaching, "ms") / 1e3, goal)
        judge("seconds to detach", show("SIGINT to exit", detaching, "ms") / 1e3, 2)
    with serve() as apache:
        judge("milliseconds paused", show("Apache stopped", [pause(apache) for _ in rounds], "ms"), 50)
