"""requests a second from Apache's event MPM with every function counted, beside untraced"""

from benchmarks.measure import expect, interleave, judge, show
from harness.apache import Apache, serve
from harness.tracer import Fathom

SCRIPT = "pid$target:::entry { @[probefunc] = count(); }"


def counted(apache: Apache, requests: int, engine: str, calls: list[float]) -> float:
    with Fathom() as fathom:
        tracer = fathom.start("-x", f"engine={engine}", "-n", SCRIPT, "-p", apache.pid)
        rate = apache.load(requests)
        result = tracer.stop()
    counts = {row[0]: int(row[-1]) for row in result.rows}
    expect("requests counted", min(counts["ap_invoke_handler"], requests), requests)
    expect("lines about drops", result.stderr.count(" drop"), 0)
    calls.append(sum(counts.values()) / requests)
    return rate


def run(quick: bool) -> None:
    requests, rounds = (2000, 1) if quick else (30_000, 5)
    calls: list[float] = []
    with serve(mpm="event") as apache:
        bare, ours, uprobes = interleave(rounds, lambda: apache.load(requests),
                                         lambda: counted(apache, requests, "process", calls),
                                         lambda: counted(apache, requests // 20, "kernel", calls))
    show("calls in a request", calls, "")
    base = show("untraced", bare, "a second")
    judge("share of untraced", show("process engine", ours, "a second") / base, 0.8, at_least=True)
    print(f"  kernel engine: {show('kernel engine', uprobes, 'a second') / base:.3f} of untraced")
