"""Checks that no modules under src/ include or call each other, in pairs or rings. It reads what is in build/."""

import graphlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# The parts of each of these are one recursive descent.
DESCENTS = ("src/lang/parse/", "src/lang/check/", "src/compile/lower", "src/providers/process/values/")
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)

Graph = dict[str, dict[str, str]]  # for each module, those that it uses, each with the name that shows it


def module_of(path: str) -> str:
    """A source file and the header of the same name are one module."""
    return next((descent for descent in DESCENTS if path.startswith(descent)), str(Path(path).with_suffix("")))


def add_includes(graph: Graph) -> None:
    for file in Path("src").rglob("*.[chS]"):
        for name in INCLUDE.findall(file.read_text()):
            graph[module_of(str(file))][module_of(f"src/{name}")] = name


def add_calls(graph: Graph) -> None:
    """Two programs may each define a name, so a use is of the definition in the same one, or in the library. The
    parts of the portable program are left out, since only scripts/package builds them."""
    sources = {entry["output"]: entry["file"].removeprefix("../")
               for entry in json.loads(Path("build/compile_commands.json").read_text())
               if entry["file"].startswith("../src/") and not entry["file"].startswith("../src/portable/")}
    listing = subprocess.run(["nm", "--print-file-name", "--extern-only", *sources], cwd="build", check=True,
                             capture_output=True, text=True).stdout
    symbols = [(line.split(":")[0], *line.split()[-2:]) for line in listing.splitlines()]
    definitions = {(Path(output).parent.name, name): sources[output]
                   for output, kind, name in symbols if kind not in "Uw"}
    for output, kind, name in symbols:
        program = Path(output).parent.name
        source = definitions.get((program, name)) or definitions.get(("libfathom.a.p", name))
        if kind == "U" and source:
            graph[module_of(sources[output])][module_of(source)] = name


def find_rings(graph: Graph) -> list[str]:
    """Breaks each ring that it finds, so as to find the next."""
    rings: list[str] = []
    for module, used in graph.items():
        used.pop(module, None)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return rings
        except graphlib.CycleError as error:
            ring = error.args[1][::-1]
            rings.append(" -> ".join(f"{user} ({graph[user][used]})" for user, used in zip(ring, ring[1:])))
            del graph[ring[-2]][ring[-1]]


def main() -> int:
    graph: Graph = defaultdict(dict)
    add_includes(graph)
    add_calls(graph)
    rings = find_rings(graph)
    for ring in rings:
        print(f"a ring: {ring}")
    return 1 if rings else 0


if __name__ == "__main__":
    sys.exit(main())
