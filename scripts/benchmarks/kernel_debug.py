"""fathom kernel debug on an emulated guest, from start to the first prompt, and a step"""

import shutil
import signal
import tempfile
import time
from pathlib import Path

from benchmarks.measure import judge, show
from harness import ROOT
from harness.debugged_guest import PATIENCE, Debugger
from harness.process import Process

STEPS = 200


def attach(socket: Path, cache: Path) -> tuple[float, float]:
    """Seconds to the prompt, and milliseconds for each step."""
    started = time.perf_counter()
    with Debugger("--remote", socket, cache=cache) as debugger:
        prompted = time.perf_counter()
        debugger.ask("break schedule")
        debugger.ask("continue")
        debugger.ask("delete")
        stopped = time.perf_counter()
        debugger.ask(f"stepi {STEPS}")
        stepped = time.perf_counter()
        debugger.wait()
    return prompted - started, (stepped - stopped) / STEPS * 1e3


def measure(series: str, rounds: int, folder: Path) -> None:
    socket, cache = folder / "stub", folder / "cache"
    with Process([ROOT / "scripts/guest", "--kernel", series, "--debug", socket, "echo up; sleep 300"]) as guest:
        guest.wait_for_output("up", PATIENCE)
        first, cached = [], []
        for _ in range(rounds):
            shutil.rmtree(cache, ignore_errors=True)
            first.append(attach(socket, cache))
            cached.append(attach(socket, cache))
        guest.stop(signal.SIGTERM)
    judge("seconds", show(f"{series}, first prompt", [seconds for seconds, _ in first], "s"), 10)
    judge("seconds", show(f"{series}, from the cache", [seconds for seconds, _ in cached], "s"), 1)
    show(f"{series}, one instruction", [step for _, step in first + cached], "ms")


def run(quick: bool) -> None:
    for series in ["6.1"] if quick else ["6.1", "6.12"]:
        with tempfile.TemporaryDirectory() as folder:
            measure(series, 1 if quick else 3, Path(folder))
