"""memory while every time slice is recorded for 20 minutes of thread churn, in the guest"""

import re
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import judge, show
from harness import ROOT
from harness.process import IN_GUEST, Failure, Process
from harness.programs import compile_program
from harness.tracer import Fathom

SAMPLES = 40
FEWEST_THREADS = 30  # between two samples, however slow the machine
ALLOWED_GROWTH = 1024  # kB; the kernel's caches wander by some hundreds

# The ring is small so that it has gone round, and all its pages are resident, before the samples that count.
# Nothing clears self->slices, so every thread dies with a variable set.
SCRIPT = r"""
sched:::on-cpu { self->start = timestamp; self->slices++; }
sched:::off-cpu /self->start/ { printf("%d %d %d %s\n", self->start, timestamp, tid, execname); self->start = 0; }
proc:::lwp-exit { @exits = count(); }
END { printa("exits %@d\n", @exits); }
"""


@dataclass(frozen=True)
class Soak:
    tracer: list[int]  # samples, in kB
    kernel: list[int]
    exits: int


def kilobytes(path: str, *fields: str) -> int:
    return sum(int(size) for size in re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+)", Path(path).read_text(), re.M))


def threads_started() -> int:
    return int(Path("/proc/stat").read_text().partition("\nprocesses ")[2].split()[0])


def growth(samples: list[int]) -> float:
    """From the second quarter of the run to the last."""
    quarter = len(samples) // 4
    return statistics.median(samples[-quarter:]) - statistics.median(samples[quarter:2 * quarter])


def soak(seconds: float) -> Soak:
    """Watches the whole machine."""
    in_tracer, in_kernel = [], []
    with Fathom() as fathom:
        tracer = fathom.start("-x", "bufpolicy=ring", "-b", "64k", "-x", "dynvarsize=256k", "-n", SCRIPT)
        with Process([compile_program("thread_churn.c"), 1 << 62]) as churn:
            for _ in range(SAMPLES):
                enough = threads_started() + FEWEST_THREADS
                time.sleep(seconds / SAMPLES)
                churn.wait_until(lambda: threads_started() >= enough, "starting threads")
                in_tracer.append(kilobytes(f"/proc/{tracer.pid}/status", "VmRSS"))
                in_kernel.append(kilobytes("/proc/meminfo", "SUnreclaim", "VmallocUsed", "Percpu"))
        result = tracer.stop()
    exits = re.search(r"exits (\d+)", result.stdout)
    if result.status != 0 or len(result.stderr.splitlines()) != 1 or not exits:
        raise Failure(f"the tracer ended with status {result.status}:\n{result.stderr}")
    return Soak(in_tracer, in_kernel, int(exits[1]))


def run(quick: bool) -> None:
    seconds = 20 if quick else 1200
    if not IN_GUEST:
        compile_program("thread_churn.c")
        inside = f"cd {shlex.quote(str(ROOT))}/scripts && python3 -c 'from benchmarks import soak; soak.run({quick})'"
        if subprocess.run([str(ROOT / "scripts/guest"), "--timeout", str(seconds + 900), inside]).returncode != 0:
            raise Failure("the run in the guest failed")
        return
    result = soak(seconds)
    print(f"  {result.exits:,} threads exited in {seconds} s, with no drop")
    for name, samples in ("tracer", result.tracer), ("kernel", result.kernel):
        show(f"{name}, at the end", samples[-1:], "kB")
        judge(f"{name}, growth in kB", growth(samples), ALLOWED_GROWTH)
