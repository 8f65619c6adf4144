"""The versions of CPython that the tests use."""

import os
from pathlib import Path

from harness.conda import conda_environment

VERSIONS = ["debian", "3.11", "3.12", "3.13", "3.14"] if os.environ.get("FATHOM_TEST_FULL") else ["debian", "3.14"]


def python_of(version: str) -> Path:
    return Path("/usr/bin/python3") if version == "debian" else conda_environment(f"python={version}") / "bin/python3"
