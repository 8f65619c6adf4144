"""The versions of CPython that the tests use."""

import os
import sys
from pathlib import Path

from harness.conda import conda_environment

VERSIONS = ["debian", "3.11", "3.12", "3.13", "3.14"] if os.environ.get("FATHOM_TEST_FULL") else ["debian", "3.14"]

# Of Debian's own Python, which runs the tests.
HAS_FUNCTION_PROBES = sys.version_info < (3, 12)
NO_FUNCTION_PROBES = "this Python has no static probes on functions"


def python_of(version: str) -> Path:
    return Path("/usr/bin/python3") if version == "debian" else conda_environment(f"python={version}") / "bin/python3"
