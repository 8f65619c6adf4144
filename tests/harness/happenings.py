"""The programs, one for each runtime, on which fathom events, profile --alloc and dump --on exception are tried."""

import os

from harness import dotnets, javas, nodes, pythons
from harness.languages import GO_VERSIONS, compile_go
from harness.process import FATHOM, Process, Result, Word
from harness.programs import PROGRAMS

IS_FULL = bool(os.environ.get("FATHOM_TEST_FULL"))
# The guest has no such variable, and is given only the tests that are to run.
TRIES_GUEST = IS_FULL or "FATHOM_GUEST" in os.environ
PYTHONS = [f"python-{version}" for version in (pythons.VERSIONS if IS_FULL else pythons.VERSIONS[:1])]
JAVAS = [f"java-{version}" for version in javas.VERSIONS]
DOTNETS = [f"dotnet-{version}" for version in dotnets.VERSIONS]
NODES = [f"node-{version}" for version in nodes.VERSIONS]
GOS = [f"go-{version}" for version in (GO_VERSIONS if IS_FULL else GO_VERSIONS[:1])]
SOURCES = {"python": "happenings.py", "java": "java/Happenings.java", "dotnet": "Happenings.cs",
           "node": "node/happenings.js", "go": "happenings.go"}


def command_of(runtime: str, *words: Word, options: tuple[str, ...] = ()) -> list[Word]:
    """`runtime` is from one of the lists above, and `options` are for Java or Node."""
    name, version = runtime.split("-")
    if name == "python":
        return [pythons.python_of(version), PROGRAMS / SOURCES[name], *words]
    if name == "java":
        return javas.java_command(int(version), *options, "Happenings", *words)
    if name == "dotnet":
        return [*dotnets.csharp_program(SOURCES[name], version), *words]
    if name == "node":
        return [nodes.node_of(version), "--expose-gc", *options, PROGRAMS / SOURCES[name], *words]
    return [compile_go(SOURCES[name], "-ldflags=-s -w", go=version), *words]


def watch_running(runtime: str, case: str, *arguments: Word) -> Result:
    """Runs Fathom on a process that is there before it and after it, while that does the case."""
    with Process(command_of(runtime, case, "wait")) as target:
        target.wait_for_output("ready")
        with Process([FATHOM, *arguments, "-p", target.pid]) as watcher:
            watcher.wait_until(lambda: "until Ctrl-C" in watcher.stderr, "watching")
            target.send()
            target.wait_for_output("went on")
            result = watcher.stop()
        assert result.status == 0 and target.wait().status == 0, result.stderr
        return result


def place_of(runtime: str, comment: str) -> str:
    """FILE:LINE of the line of its program that ends in this comment."""
    path = PROGRAMS / SOURCES[runtime.split("-")[0]]
    lines = path.read_text().splitlines()
    return next(f"{path.name}:{number}" for number, line in enumerate(lines, 1)
                if line.endswith((f"// {comment}", f"# {comment}")))
