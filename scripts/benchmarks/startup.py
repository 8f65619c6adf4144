"""BEGIN { exit(0); }, from start to exit"""

from benchmarks import peer
from benchmarks.measure import compare, cost_of, interleave
from harness.process import FATHOM


def run(quick: bool) -> None:
    ours, theirs = interleave(2 if quick else 21,
                              lambda: cost_of([FATHOM, "-n", "BEGIN { exit(0); }"]),
                              lambda: cost_of(peer.command("BEGIN { exit(); }")))
    compare("time", [cost.seconds * 1e3 for cost in ours], [cost.seconds * 1e3 for cost in theirs], "ms", 0.1)
    compare("memory", [cost.megabytes for cost in ours], [cost.megabytes for cost in theirs], "MB", 0.1)
