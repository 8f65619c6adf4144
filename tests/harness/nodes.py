"""The versions of Node that the tests use."""

import json
import os
import re
from pathlib import Path

from harness.conda import conda_environment
from harness.programs import PROGRAMS

# Node 22 was built with Maglev until 22.8.
VERSIONS = ["20", "22.8", "22", "24"] if os.environ.get("FATHOM_TEST_FULL") else ["24"]
GALLERY = PROGRAMS / "node" / "gallery.js"
SAMPLED = PROGRAMS / "node" / "sampled.js"


def node_of(version: str) -> Path:
    return conda_environment(f"nodejs={version}") / "bin/node"


def account_in(line: str) -> list[str]:
    """The frames that a program has printed. A name that is computed as it runs is not in the function's source."""
    return [re.sub(r"^\[.*?]", "<anonymous>", frame) for frame in json.loads(line)]
