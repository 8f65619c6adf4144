"""Taking and printing measurements."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.process import Failure, Result, Word, run

T = TypeVar("T")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # the peak of resident memory
    result: Result


def cost_of(command: Sequence[Word]) -> Cost:
    """A child of Python would inherit Python's peak of memory, so GNU time starts the command."""
    started = time.perf_counter()
    result = run(["/usr/bin/time", "--format=%M", *command], check=True, timeout=600)
    return Cost(time.perf_counter() - started, int(result.stderr.split()[-1]) / 1024, result)


def interleave(rounds: int, *trials: Callable[[], T]) -> list[list[T]]:
    """The results of each trial. They take turns, so that a noisy spell falls on all alike."""
    results = [[trial() for trial in trials] for _ in range(rounds)]
    return [list(column) for column in zip(*results)]


def expect(what: str, counted: int, happened: int) -> None:
    if counted != happened:
        raise Failure(f"{what}: counted {counted}, not {happened}")


def show(label: str, values: Sequence[float], unit: str) -> float:
    """Prints the median and the range, and returns the median."""
    median = statistics.median(values)
    spread = f"  ({min(values):,.1f} to {max(values):,.1f} in {len(values)} runs)" if len(values) > 1 else ""
    print(f"  {label:32}{median:14,.1f} {unit}{spread}", flush=True)
    return median


def judge(label: str, value: float, limit: float, at_least: bool = False) -> None:
    """Prints a figure beside its goal. Machines are noisy, so a miss is reported and fails nothing."""
    met = value >= limit if at_least else value <= limit
    goal = f"goal: at {'least' if at_least else 'most'} {limit:g}, {'met' if met else 'MISSED'}"
    print(f"  {label:32}{value:14.3g}  {goal}", flush=True)


def compare(what: str, fathom: Sequence[float], peer: Sequence[float], unit: str, limit: float,
            at_least: bool = False) -> None:
    ours, theirs = show(f"{what}, Fathom", fathom, unit), show(f"{what}, bpftrace", peer, unit)
    if theirs <= 0:
        raise Failure(f"bpftrace's {what} is too small to compare with")
    judge(f"{what}, ratio", ours / theirs, limit, at_least)
