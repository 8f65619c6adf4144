"""the CPU time that `fathom events` and `profile --alloc` add to programs that only allocate"""

from functools import partial
from pathlib import Path

from benchmarks.measure import interleave, show
from harness.happenings import DOTNETS, GOS, JAVAS, NODES, PYTHONS, command_of
from harness.process import FATHOM, Process, Word


def run_time(pid: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def milliseconds_under(runtime: str, case: str, tool: list[Word]) -> float:
    """Of the target's own threads, from when the probes are on. Each program allocates 256 MB to 2 GB."""
    with Process(command_of(runtime, case, "wait")) as target:
        target.wait_for_output("ready")
        with Process([FATHOM, *tool, "-o", "/dev/null", "-p", target.pid] if tool else ["cat"]) as watcher:
            watcher.wait_until(lambda: not tool or "until Ctrl-C" in watcher.stderr, "watching")
            before = run_time(target.pid)
            target.send()
            target.wait_for_output("went on")
            spent = run_time(target.pid) - before
            watcher.stop()
    return spent / 1e6


def run(quick: bool) -> None:
    cases = [(runtime, "allocations") for runtime in (PYTHONS[0], JAVAS[0], DOTNETS[-1], NODES[-1], GOS[0])]
    cases.append((PYTHONS[0], "churn"))
    for runtime, case in cases[-2:] if quick else cases:
        print(f"  {runtime}, {case}")
        tools: dict[str, list[Word]] = {"untraced": [], "events": ["events"], "profile --alloc": ["profile", "--alloc"]}
        trials = [partial(milliseconds_under, runtime, case, tool) for tool in tools.values()]
        columns = interleave(1 if quick else 3, *trials)
        for label, column in zip(tools, columns):
            show(label, column, "ms")
