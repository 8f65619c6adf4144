"""Sums what fathom leaks and valgrind report, by function."""

import collections
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness.process import Word, run
from harness.tracer import Fathom

PLAIN = "-fno-optimize-sibling-calls"

Report = dict[str, Any]
Stack = tuple[Sequence[str | None], int, int]  # functions, bytes and blocks
Sums = dict[str, tuple[int, int]]


def by_function(stacks: Iterable[Stack], pattern: str = "leak_") -> Sums:
    """Sums the stacks under the first function that matches."""
    sums: Sums = collections.defaultdict(lambda: (0, 0))
    for functions, size, blocks in stacks:
        name = next((name for name in functions if name and re.match(pattern, name)), None)
        if name:
            sums[name] = (sums[name][0] + size, sums[name][1] + blocks)
    return dict(sums)


def stacks_of(report: Report) -> list[Stack]:
    return [([frame["function"] for frame in stack["frames"]], stack["bytes"], stack["blocks"])
            for stack in report["stacks"]]


def in_use_at_exit(program: Path, folder: Path) -> Sums:
    log = folder / "valgrind.xml"
    run(["valgrind", "--leak-check=full", "--show-leak-kinds=all", "--xml=yes", f"--xml-file={log}", program],
        check=True)
    return by_function(([name.text for name in error.iter("fn")], int(error.findtext("xwhat/leakedbytes", "")),
                        int(error.findtext("xwhat/leakedblocks", "")))
                       for error in ElementTree.parse(log).iter("error")
                       if error.findtext("kind", "").startswith("Leak"))


def report_on(fathom: Fathom, *arguments: Word) -> Report:
    report: Report = json.loads(fathom.run("leaks", "--json", *arguments, check=True).lines[-1])
    return report
