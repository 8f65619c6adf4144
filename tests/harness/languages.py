"""Compiles the programs in Rust and Go, once for each source and set of flags."""

import hashlib
import os
from pathlib import Path

from harness import BUILD
from harness.conda import conda_environment
from harness.process import run
from harness.programs import PROGRAMS

# What compile_go() takes as `go`: Debian's compiler, and the newest that conda-forge has.
GO_VERSIONS = ("debian", "newest")
# conda-forge's small package of Go has cgo too, but off, and names no C compiler.
GO_SETTINGS = {"GOCACHE": str(BUILD / "go"), "GOTOOLCHAIN": "local", "CGO_ENABLED": "1", "CC": "gcc"}


def compile_once(command: list[str], source: str) -> Path:
    path = PROGRAMS / source
    contents = [file.read_bytes() for file in sorted(path.rglob("*")) if file.is_file()] or path.read_bytes()
    digest = hashlib.sha256(repr((command, contents)).encode()).hexdigest()[:16]
    program = BUILD / "programs" / digest / path.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        unfinished = program.with_name(f"unfinished-{os.getpid()}")
        folder, built = (path, path / "run") if path.is_dir() else (None, path)
        run([*command, "-o", unfinished, built], check=True, timeout=300, cwd=folder, env=GO_SETTINGS)
        unfinished.rename(program)
    return program


def compile_rust(source: str, *flags: str) -> Path:
    """RUSTC may name another compiler than Debian's."""
    return compile_once([os.environ.get("RUSTC", "/usr/bin/rustc"), "--edition=2021", *flags], source)


def go_command(go: str) -> str:
    return "go" if go == "debian" else str(conda_environment("go-nocgo") / "bin" / "go")


def compile_go(source: str, *flags: str, go: str = "debian") -> Path:
    """The source is a file, or the folder of a module whose program is in `run`. The newest Go compiles its library
    first, and again for each flag that changes the code, such as -buildmode=pie. Flags for the linker cost little."""
    assert go in GO_VERSIONS
    return compile_once([go_command(go), "build", *flags], source)
