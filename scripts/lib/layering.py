"""Checks that the files named include only what their folder under src/ may use, that only a processor's own folder
names its registers, instructions or decoder, and that a language's runtime is reached only through its interface."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may use those listed for it, and whatever they may use. "engine" is the interface that both engines share.
USES: dict[str, list[str]] = {
    "machine": [],
    "base": ["machine"],
    "arch": ["base"],
    "probe": ["machine"],
    "lang": ["base"],
    "image": ["arch"],
    "target": ["image"],
    "managed": ["target", "probe"],
    "compile": ["lang", "probe"],
    "providers": ["managed"],
    "types": ["lang", "providers"],
    "engine": ["compile", "providers"],
    "engine/kernel": ["engine"],
    "engine/process": ["engine"],
    "consume": ["engine"],
    "output": ["consume"],
    "trace": ["output", "types", "managed", "engine/kernel", "engine/process"],
    "tools": ["trace"],
    "cli": ["tools"],
    "portable": ["base"],
}
# Each part of a processor's folder implements headers of one layer, and may use what that may.
PROCESSOR_PARTS = {
    "machine": "machine",
    "probe": "probe",
    "code": "image",
    "target": "target",
    "ptrace": "target",
    "providers": "providers",
    "jit": "engine/process",
    "patch": "engine/process",
    "tools": "tools",
    "preload": "tools",
}
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')
OF_RUNTIME = re.compile(r"managed/\w+/")
REGISTER = r"[re](?:[abcd]x|[sd]i|[sbi]p)|r(?:[89]|1[0-5])|[fg]s_base|eflags|orig_rax"
OF_PROCESSOR = re.compile(rf"zydis|x86intrin|__builtin_ia32|cpuid(?!le)|\bx86_(?!64)\w+|%[fg]s\b|"
                          rf"(?<![a-z0-9])(?:{REGISTER})(?![a-z0-9])", re.IGNORECASE)
# BPF has registers with the same names.
OF_BPF = re.compile(r"\br(?:[89]|10)\b")
BPF_FOLDERS = ("compile/", "engine/process/optimize/")


def is_of_processor(path: str) -> bool:
    return path.startswith("arch/") and path.count("/") > 1


def layer_of(path: str) -> str | None:
    """The layer of a path under src/."""
    if is_of_processor(path):
        return PROCESSOR_PARTS.get(Path(path).parts[2])
    return next((str(folder) for folder in Path(path).parents if str(folder) in USES), None)


def reach(layer: str) -> set[str]:
    return {layer}.union(*(reach(used) for used in USES[layer]))


def faults(file: Path) -> Iterator[str]:
    path = str(file.relative_to("src"))
    layer = layer_of(path)
    if layer is None:
        yield f"{file}: its folder is not a layer; add it to a table in {sys.argv[0]}"
        return
    for number, line in enumerate(file.read_text().splitlines(), 1):
        word = OF_PROCESSOR.search(OF_BPF.sub("", line) if path.startswith(BPF_FOLDERS) else line)
        if word and not is_of_processor(path):
            yield f"{file}:{number}: only a processor's folder may name {word[0]}"
        include = INCLUDE.match(line)
        if not include:
            continue
        used, runtime = layer_of(include[1]), OF_RUNTIME.match(include[1])
        if ".." in Path(include[1]).parts:
            yield f"{file}:{number}: name {include[1]} by its path under src/"
        elif is_of_processor(include[1]) and not is_of_processor(path):
            yield f"{file}:{number}: reach a processor's code through machine/, or a header of the layer that it serves"
        elif runtime and not path.startswith((runtime[0], "managed/runtimes.c")):
            yield f"{file}:{number}: reach a runtime's code through managed/runtime.h"
        elif used is not None and used not in reach(layer):
            yield f"{file}:{number}: {layer} may not use {used}"


def main() -> int:
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
