"""The versions of Node that the tests use."""

import json
import os
import re
import shutil
from pathlib import Path

from harness.conda import conda_environment
from harness.process import Process, run
from harness.programs import PROGRAMS

# Node 22 was built with Maglev until 22.8.
VERSIONS = ["20", "22.8", "22", "24"] if os.environ.get("FATHOM_TEST_FULL") else ["24"]
GALLERY = PROGRAMS / "node" / "gallery.js"
SAMPLED = PROGRAMS / "node" / "sampled.js"


def node_of(version: str) -> Path:
    return conda_environment(f"nodejs={version}") / "bin/node"


def nearest_node(version: str) -> Path:
    """The machine's own if it is of this version, which saves a download."""
    own = shutil.which("node")
    return Path(own) if own and run([own, "--version"]).stdout.startswith(f"v{version}.") else node_of(version)


def account_in(line: str) -> list[str]:
    """The frames that a program has printed. A name that is computed as it runs is not in the function's source."""
    return [re.sub(r"^\[.*?]", "<anonymous>", frame) for frame in json.loads(line)]


def in_container(folder: Path, node: Path, has_own_ids: bool = True) -> list[str | Path]:
    """The start of a command that runs Node as the first process of a container, from an overlay. There is no /proc, so
    Node 20 and 22 cannot map their builtins again, and copy them, as they do in any overlay on an older kernel."""
    (folder / "empty").mkdir()
    (folder / "root").mkdir()
    script = ('cd "$1" && mount -t overlay overlay -o "lowerdir=$0:empty" root && mount -t tmpfs none /proc && shift &&'
              'LD_LIBRARY_PATH=$PWD/root/lib exec root/bin/node "$@"')
    return ["unshare", *["--pid"] * has_own_ids, "--mount", "--fork", "--kill-child", "sh", "-c", script,
            node.parent.parent, folder]


def inner_id(starter: Process) -> int:
    starter.wait_for_output("ready")
    return int(Path(f"/proc/{starter.pid}/task/{starter.pid}/children").read_text())
