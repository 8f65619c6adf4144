"""a million threads exit with a variable set, under dynvarsize=256k"""

import time

from benchmarks.measure import expect, show
from harness.process import Failure
from harness.programs import compile_program
from harness.tracer import Fathom

# Each thread calls getppid() twice. The first call must find nothing, and the second what the first left.
SCRIPT = """
self int64_t owner;

syscall::getppid:entry /pid == $target/
{
    @[self->owner == 0 ? "fresh" : self->owner == arg0 ? "kept" : "stale"] = count();
    self->owner = arg0;
}
"""


def churn(threads: int) -> None:
    with Fathom() as fathom:
        result = fathom.trace(SCRIPT, "-x", "dynvarsize=256k", "-c", f"{compile_program('thread_churn.c')} {threads}",
                              timeout=1800)
    if result.stderr:
        raise Failure(result.stderr)
    counts = {kind: int(count) for kind, count in result.rows}
    for kind, expected in ("stale", 0), ("fresh", threads), ("kept", threads):
        expect(f"{kind} values", counts.get(kind, 0), expected)


def run(quick: bool) -> None:
    threads = 40_000 if quick else 1_000_000
    started = time.perf_counter()
    churn(threads)
    show("time", [time.perf_counter() - started], "s")
    print(f"  {threads:,} threads, no drop and no stale value")
