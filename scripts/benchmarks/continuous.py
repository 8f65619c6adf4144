"""the cost of a profile at 19 Hz that never ends, with Apache keeping every CPU busy; in the guest, of --all"""

import os
import re
import tempfile
import time
from pathlib import Path

from benchmarks.measure import judge, show
from benchmarks.soak import kilobytes
from harness.apache import serve
from harness.process import FATHOM, IN_GUEST, Failure, Process, Word
from harness.process import run as run_program


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def run(quick: bool) -> None:
    period = 2 if quick else 10
    with (serve() as apache, tempfile.TemporaryDirectory() as name,
          Process(["ab", "-q", "-t", 600, "-n", 5_000_000, "-c", 2 * (os.cpu_count() or 1), apache.address]) as load):
        target: list[Word] = ["--all"] if IN_GUEST else ["-p", apache.pid, "-p", load.pid]
        with Process([FATHOM, "profile", "--rate", 19, "--every", f"{period}s", "-o", f"{name}/cpu.pprof",
                      *target]) as profiler:
            def at_file(number: int) -> tuple[float, float]:
                while len(os.listdir(name)) < number and profiler.running:
                    time.sleep(0.1)
                if not profiler.running:
                    raise profiler.failure("ended")
                return cpu_seconds(profiler.pid), time.monotonic()

            (first_cpu, first_time), (last_cpu, last_time) = at_file(1), at_file(4)
            peak = kilobytes(f"/proc/{profiler.pid}/status", "VmHWM")
            maps = sum(kilobytes(str(path), "memlock") for path in Path(f"/proc/{profiler.pid}/fdinfo").iterdir())
            shared = re.findall(r"bpf-map\n(?:.*\n)*?Rss: +(\d+)", Path(f"/proc/{profiler.pid}/smaps").read_text())
            maps -= 1024 * sum(map(int, shared))  # which the peak has already
            load.stop()
            profiler.stop()
        files = sorted(Path(name).iterdir())
        summary = run_program([FATHOM, "profile", "--diff", files[1], files[2], "--top", 0], check=True).stdout
    if "ap_read_request" not in summary and not quick:
        raise Failure(f"the profiles lack Apache's functions:\n{summary}")
    show("samples in a file", [int(re.findall(r"(\d+) samples", summary)[0])], "")
    show("CPU to the end of the first file", [first_cpu * 1e3], "ms")
    judge("% of one CPU after that", 100 * (last_cpu - first_cpu) / (last_time - first_time), 1)
    show("peak resident memory", [peak / 1024], "MB")
    show("more of the kernel's, for BPF", [maps / 2**20], "MB")
    judge("both, in MB", peak / 1024 + maps / 2**20, 100)
