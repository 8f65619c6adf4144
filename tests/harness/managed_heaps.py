"""What the tests of managed heaps share. The programs print a line of JSON, and then take commands."""

import json
import signal
from collections.abc import Callable
from typing import Any

from harness.process import Process, Word
from harness.tracer import Fathom

Report = dict[str, Any]


def heap(fathom: Fathom, *arguments: Word) -> Report:
    report: Report = json.loads(fathom.run("heap", "--json", *arguments, check=True).stdout)
    return report


def types_of(report: Report) -> dict[str, Report]:
    return {each["name"]: each for each in report["types"]}


def holder_of(kind: Report) -> tuple[str, str]:
    return kind["holders"][0]["root"], kind["holders"][0]["chain"]


def own_account(target: Process) -> Report:
    target.wait_for_output("}\n")
    report: Report = json.loads(target.stdout.splitlines()[0])
    return report


def command(target: Process, words: str) -> None:
    before = target.stdout.count("done\n")
    target.send(f"{words}\n")
    target.wait_until(lambda: target.stdout.count("done\n") > before, f"doing {words}")


def take_snapshot(watcher: Process) -> list[str]:
    before = watcher.stdout.count("\n")
    watcher.signal(signal.SIGUSR1)
    watcher.wait_until(lambda: watcher.stdout.count("\n") > before and watcher.stdout.endswith("\n"), "a report")
    return watcher.stdout.splitlines()[before:]


def watch(fathom: Fathom, spawn: Callable[..., Process], *arguments: Word) -> Process:
    """Returns once the first look has been taken."""
    watcher = spawn(fathom.path, "leaks", *arguments)
    watcher.wait_until(lambda: "following the heap" in watcher.stderr, "starting")
    return watcher
