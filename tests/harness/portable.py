"""The portable program, made once in a run of the tests."""

import functools
from pathlib import Path

from harness import BUILD, ROOT
from harness.process import run

BUILD_LIMIT = 900
PORTABLE = BUILD / "portable"


@functools.cache
def portable_fathom() -> Path:
    run([ROOT / "scripts/package", "portable"], check=True, timeout=BUILD_LIMIT)
    return PORTABLE / "fathom"
