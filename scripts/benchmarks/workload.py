"""The program that the tracers watch."""

from pathlib import Path

from harness.process import Process
from harness.programs import compile_program


def caller_path() -> Path:
    return compile_program(Path(__file__).with_name("caller.c"))


def caller(calls: int, rate: int = 0) -> Process:
    """A process that will call getppid() when let_run() says so."""
    return Process([caller_path(), calls, rate])


def let_run(process: Process) -> int:
    """The nanoseconds that a caller's calls took."""
    return int(process.wait(timeout=600).stdout)
