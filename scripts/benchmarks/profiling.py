"""a finished profile of 10 s of Apache under load, beside perf record --call-graph dwarf and perf script"""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import interleave, judge, show
from harness.apache import Apache, serve
from harness.process import FATHOM, Failure, Process, Word
from harness.process import run as run_program

RATE = 997


@dataclass(frozen=True)
class Bill:
    milliseconds: float  # of CPU, in the profiler's own processes
    kilobytes: float
    samples: int
    request_microseconds: float  # of Apache's CPU, which pays for taking the samples


def cpu_milliseconds(command: Sequence[Word], output: Path) -> float:
    """Standard output goes to the file."""
    result = run_program(["/usr/bin/time", "--format=%U %S", "sh", "-c", '"$@" >"$0"', output, *command], check=True,
                         timeout=600)
    return sum(map(float, result.stderr.split()[-2:])) * 1e3


def apache_seconds(apache: Apache) -> float:
    fields = Path(f"/proc/{apache.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def under_load(apache: Apache, command: Sequence[Word], output: Path) -> tuple[float, float]:
    """The command's milliseconds of CPU, and Apache's microseconds of it for each request meanwhile."""
    before = apache_seconds(apache)
    with Process(["ab", "-q", "-t", 600, "-n", 5_000_000, "-c", 4, apache.address]) as load:
        milliseconds = cpu_milliseconds(command, output)
        served = re.search(r"Complete requests: +(\d+)", load.stop().stdout)
        if not served:
            raise load.failure("did not count its requests")
    return milliseconds, (apache_seconds(apache) - before) * 1e6 / int(served[1])


def with_fathom(apache: Apache, seconds: int, folder: Path) -> Bill:
    stacks = folder / "stacks.folded"
    command: list[Word] = [FATHOM, "profile", "--rate", RATE, "--duration", f"{seconds}s", "-p", apache.pid]
    milliseconds, each = under_load(apache, [*command, "-o", stacks], folder / "unused")
    lines = stacks.read_text().splitlines()
    if not any("`main;" in line and "ap_read_request" in line for line in lines):
        raise Failure("no stack in Fathom's profile leads from main to ap_read_request")
    return Bill(milliseconds, stacks.stat().st_size / 1e3, sum(int(line.split()[-1]) for line in lines), each)


def with_perf(apache: Apache, seconds: int, folder: Path) -> Bill:
    data, text = folder / "perf.data", folder / "perf.txt"
    command: list[Word] = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", RATE,
                           "--call-graph", "dwarf", "-o", data, "-p", apache.pid, "sleep", seconds]
    recording, each = under_load(apache, command, text)
    scripting = cpu_milliseconds(["perf", "script", "-i", data], text)
    return Bill(recording + scripting, (data.stat().st_size + text.stat().st_size) / 1e3,
                text.read_text().count("cpu-clock"), each)


def run(quick: bool) -> None:
    seconds = 1 if quick else 10
    with serve() as apache, tempfile.TemporaryDirectory() as name:
        ours, theirs = interleave(1 if quick else 3, lambda: with_fathom(apache, seconds, Path(name)),
                                  lambda: with_perf(apache, seconds, Path(name)))

    def ratio(label: str, member: str, unit: str) -> float:
        return (show(f"{label}, Fathom", [getattr(bill, member) for bill in ours], unit) /
                show(f"{label}, perf", [getattr(bill, member) for bill in theirs], unit))

    ratio("samples", "samples", "")
    ratio("Apache's CPU a request", "request_microseconds", "us")
    judge("CPU time, ratio", ratio("CPU time", "milliseconds", "ms"), 0.5)
    judge("bytes written, ratio", ratio("written", "kilobytes", "kB"), 0.05)
