"""Compiles the programs that are traced, once for each source and set of flags."""

import hashlib
import os
import tempfile
from pathlib import Path

from harness import BUILD, ROOT
from harness.process import Word, run

PROGRAMS = ROOT / "tests" / "programs"
DEFAULT_FLAGS = ("-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-Wall", "-Wextra", "-Werror")


def compile_program(source: str | Path, *flags: Word, compiler: str | None = None, name: str | None = None) -> Path:
    """Compiles a file of tests/programs, or any other by its full path. `flags` follow DEFAULT_FLAGS, and so win.

    The program is named after its source, unless `name` is given.
    """
    path = PROGRAMS / (source if Path(source).suffix else f"{source}.c")
    command = [compiler or ("g++" if path.suffix == ".cc" else "gcc"), *DEFAULT_FLAGS, str(path), *map(str, flags)]
    inputs = [*(Path(word) for word in command[1:] if os.path.isfile(word)), *sorted(path.parent.glob("*.h"))]
    digest = hashlib.sha256(repr((command, [file.read_bytes() for file in inputs])).encode()).hexdigest()[:16]

    program = BUILD / "programs" / digest / (name or path.stem)
    if not program.exists() and not os.access(BUILD, os.W_OK):  # as in the guest
        program = Path(tempfile.gettempdir(), "fathom-programs", digest, program.name)
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        unfinished = program.with_name(f"unfinished-{os.getpid()}")
        run([*command, "-o", unfinished], check=True)
        unfinished.rename(program)
    return program
