"""Compiles the programs in Rust and Go, once for each source and set of flags."""

import hashlib
import os
from pathlib import Path

from harness import BUILD
from harness.process import run
from harness.programs import PROGRAMS


def compile_once(command: list[str], source: str) -> Path:
    path = PROGRAMS / source
    digest = hashlib.sha256(repr((command, path.read_bytes())).encode()).hexdigest()[:16]
    program = BUILD / "programs" / digest / path.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        unfinished = program.with_name(f"unfinished-{os.getpid()}")
        run([*command, "-o", unfinished, path], check=True, timeout=300, env={"GOCACHE": str(BUILD / "go")})
        unfinished.rename(program)
    return program


def compile_rust(source: str, *flags: str) -> Path:
    """RUSTC may name another compiler than Debian's."""
    return compile_once([os.environ.get("RUSTC", "/usr/bin/rustc"), "--edition=2021", *flags], source)


def compile_go(source: str, *flags: str) -> Path:
    return compile_once(["go", "build", *flags], source)
