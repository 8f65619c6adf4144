"""Runs Fathom. Set FATHOM to try a program other than build/fathom."""

import contextlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from harness.process import FATHOM, TIME_LIMIT, Process, Result, Word, run

MATCHED = re.compile(r"matched (\d+) probes?$", re.MULTILINE)


class Fathom(contextlib.ExitStack):
    """Closing it ends the runs that are still in the background."""

    path = FATHOM

    def run(self, *arguments: Word, check: bool = False, timeout: float = TIME_LIMIT, stdin: str = "",
            cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Result:
        return run([self.path, *arguments], check=check, timeout=timeout, stdin=stdin, cwd=cwd, env=env)

    __call__ = run

    def trace(self, script: str, *arguments: Word, timeout: float = TIME_LIMIT) -> Result:
        """Runs D text under -q. Any status but 0 is a Failure."""
        return self.run("-q", "-n", script, *arguments, check=True, timeout=timeout)

    def start(self, *arguments: Word, ready: str | None = None, timeout: float = TIME_LIMIT) -> Process:
        """Returns once the probes are live. A quiet run does not say so: have BEGIN print the text `ready`."""
        process: Process = self.enter_context(Process([self.path, *arguments]))
        if ready is None:
            process.wait_until(lambda: MATCHED.search(process.stderr), "matching probes", timeout)
        else:
            process.wait_for_output(ready, timeout)
        return process

    def watch(self, script: str, work: Callable[[], object], *arguments: Word, may_nest: bool = False) -> Result:
        """Runs D text under -q while `work` is done. Any status but 0, a drop or a fault is a Failure.

        `may_nest` allows the dropped firings of a tracepoint that an interrupt can reach again, in any process.
        """
        tracer = self.start("-q", "-n", 'BEGIN { printf("live\\n"); }', "-n", script, *arguments, ready="live\n")
        work()
        result = tracer.stop()
        if result.status != 0 or (re.sub(".* dropped firings?;.*\n", "", result.stderr) if may_nest else result.stderr):
            raise tracer.failure(f"ended with status {result.status}")
        return Result(result.status, result.stdout.replace("live\n", "", 1), result.stderr)


def matched_probes(stderr: str) -> int:
    return sum(int(count) for count in MATCHED.findall(stderr))
