"""A guest with QEMU's gdb stub, and the prompt of `fathom kernel debug` as a test drives it."""

import json
from pathlib import Path
from typing import Any

from harness.process import FATHOM, Process, Result, Word, run

PROMPT = "(fathom) "
PATIENCE = 300.0  # seconds: an emulated guest shares the machine with other tests


class Debugger(Process):
    """Its commands come from a pipe, so it ends at the first that fails."""

    def __init__(self, *arguments: Word, cwd: Path | None = None, cache: Path):
        super().__init__([FATHOM, "kernel", "debug", *arguments], cwd=cwd, env={"XDG_CACHE_HOME": str(cache)})
        self._start = 0
        self.greeting = self.answer()

    def __enter__(self) -> "Debugger":
        return self

    def begin(self, command: str) -> None:
        """Returns once it has taken the command."""
        self._start = len(self.stdout) + len(command) + 1
        self.send(command + "\n")
        self.wait_until(lambda: len(self.stdout) >= self._start, f"taking {command!r}")

    def answer(self) -> list[str]:
        self.wait_until(lambda: self.stdout[self._start:].endswith(PROMPT), "prompting", PATIENCE)
        return [line.strip() for line in self.stdout[self._start:-len(PROMPT)].splitlines()]

    def ask(self, command: str) -> list[str]:
        self.begin(command)
        return self.answer()


def kernel(*arguments: Word, cache: Path, stdin: str = "", cwd: Path | None = None) -> Result:
    return run([FATHOM, "kernel", *arguments], stdin=stdin, cwd=cwd, env={"XDG_CACHE_HOME": str(cache)})


def objects(result: Result) -> list[Any]:
    """Those of a command that has succeeded, one a line."""
    assert (result.status, result.stderr) == (0, "")
    return [json.loads(line) for line in result.lines]
