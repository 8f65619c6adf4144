"""Redis's worst reply time from the start of a default `fathom flow -p` to its end, beside untraced"""

import time
from pathlib import Path

from benchmarks.measure import expect, interleave, judge, show
from harness.process import FATHOM, Process, run as run_command
from harness.programs import compile_program
from harness.services import folder_of


def take(pinger: Process) -> tuple[int, float]:
    """How many requests it has made since it was last asked, and the longest that one took."""
    lines = pinger.stdout.count("\n")
    pinger.send()
    pinger.wait_until(lambda: pinger.stdout.count("\n") > lines, "reporting")
    requests, longest = pinger.stdout.splitlines()[-1].split()
    return int(requests), float(longest)


def untraced(pinger: Process, seconds: int) -> float:
    take(pinger)
    time.sleep(seconds)
    return take(pinger)[1]


def traced(pinger: Process, server: Process, seconds: int, output: Path) -> float:
    take(pinger)
    result = run_command([FATHOM, "flow", "--no-fold", "--duration", f"{seconds}s", "-o", output, "-p", server.pid],
                         check=True)
    requests, longest = take(pinger)
    with output.open() as flow:
        seen = sum(line.endswith("`readQueryFromClient\n") for line in flow)
    expect("lines about drops", result.stderr.count(" drop"), 0)
    expect("whether the flow has the requests", requests // 8 < seen <= requests, True)
    return longest


def run(quick: bool) -> None:
    seconds, rounds = (1, 1) if quick else (2, 5)
    with folder_of(0) as folder:
        socket = folder / "socket"
        with Process(["redis-server", "--port", 0, "--unixsocket", socket, "--save", ""], cwd=folder) as server:
            server.wait_until(socket.exists, "listening")
            with Process([compile_program(Path(__file__).with_name("pinger.c")), socket]) as pinger:
                bare, ours = interleave(rounds, lambda: untraced(pinger, seconds),
                                        lambda: traced(pinger, server, seconds, folder / "flow.txt"))
    show("untraced", bare, "ms")
    judge("milliseconds, traced", show("traced", ours, "ms"), 20)
