"""Runs programs, Fathom above all, with a limit on every wait."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness import BUILD, procfs

FATHOM = Path(os.environ.get("FATHOM", BUILD / "fathom"))
IN_GUEST = "FATHOM_GUEST" in os.environ
TIME_LIMIT = 180.0 if IN_GUEST else 60.0

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")

Word = str | int | Path


class Failure(Exception):
    """A program did not do what was waited for."""


@dataclass(frozen=True)
class Result:
    status: int  # negative for a signal
    stdout: str
    stderr: str

    @property
    def lines(self) -> list[str]:
        """The lines of standard output that are not blank, stripped."""
        return [line.strip() for line in self.stdout.splitlines() if line.strip()]

    @property
    def rows(self) -> list[list[str]]:
        return [line.split() for line in self.lines]


def contents(file: IO[bytes]) -> str:
    """Leaves alone the file's offset, which the writer shares."""
    return Path(f"/proc/self/fd/{file.fileno()}").read_bytes().decode(errors="backslashreplace")


class Process:
    """A program in the background. Leaving a `with` block kills what is left of it and of its children.

    Its output goes to files, so it never waits for a reader. Its standard input is a pipe.
    """

    def __init__(self, command: Sequence[Word], *, cwd: Path | None = None, env: Mapping[str, str] | None = None):
        self.command = [str(word) for word in command]
        self._stdout = tempfile.TemporaryFile("a+b")
        self._stderr = tempfile.TemporaryFile("a+b")
        self._child = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=self._stdout, stderr=self._stderr,
                                       cwd=cwd, env={**os.environ, **(env or {})}, start_new_session=True)
        self.pid = self._child.pid
        self._ended = os.pidfd_open(self.pid)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
        self._close_input()
        os.close(self._ended)
        self._stdout.close()
        self._stderr.close()

    @property
    def stdout(self) -> str:
        return contents(self._stdout)

    @property
    def stderr(self) -> str:
        return contents(self._stderr)

    @property
    def running(self) -> bool:
        """Ctrl-C inside poll() can leave its lock held for good, so that is called only to reap."""
        if self._child.returncode is None and select.select([self._ended], [], [], 0)[0]:
            self._child.poll()
        return self._child.returncode is None

    def send(self, text: str = "\n") -> None:
        assert self._child.stdin
        self._child.stdin.write(text.encode())
        self._child.stdin.flush()

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def suspend(self) -> None:
        """Returns once SIGSTOP has stopped every thread."""
        self.signal(signal.SIGSTOP)
        self.wait_until(lambda: set(procfs.states(self.pid)) == {"T"}, "stopping")

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = TIME_LIMIT) -> None:
        deadline = time.monotonic() + timeout
        while True:
            was_running = self.running
            if condition():
                return
            if not was_running:
                raise self.failure(f"ended with status {self._child.returncode} before {what}")
            if time.monotonic() > deadline:
                raise self.failure(f"ran for {timeout:g} s without {what}")
            select.select([self._ended], [], [], 0.05 if IN_GUEST else 0.005)

    def wait_for_output(self, text: str, timeout: float = TIME_LIMIT) -> None:
        self.wait_until(lambda: text in self.stdout, f"printing {text!r}", timeout)

    def wait(self, timeout: float = TIME_LIMIT) -> Result:
        """Ends the program's input, and waits for it to exit."""
        self._close_input()
        self.wait_until(lambda: not self.running, "exiting", timeout)
        return Result(self._child.returncode, self.stdout, self.stderr)

    def stop(self, number: int = 2, timeout: float = TIME_LIMIT) -> Result:
        """Sends a signal, SIGINT unless told, and waits."""
        self.signal(number)
        return self.wait(timeout)

    def failure(self, what: str) -> Failure:
        return Failure(f"{shlex.join(self.command)} {what}\n"
                       f"standard output:\n{self.stdout[-2000:]}\nstandard error:\n{self.stderr[-4000:]}")

    def _close_input(self) -> None:
        assert self._child.stdin
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.close()


def run(command: Sequence[Word], *, check: bool = False, timeout: float = TIME_LIMIT, stdin: str = "",
        cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Result:
    """With `check`, any status but 0 is a Failure."""
    with Process(command, cwd=cwd, env=env) as process:
        if stdin:
            process.send(stdin)
        result = process.wait(timeout)
        if check and result.status != 0:
            raise process.failure(f"ended with status {result.status}")
        return result
