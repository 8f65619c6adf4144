"""Programs from conda-forge, for versions that Debian lacks. Each is installed in the build folder on first use."""

import fcntl
import shutil
from pathlib import Path

import pytest

from harness import BUILD
from harness.process import run


def conda_environment(package: str) -> Path:
    """The folder that holds `package`, with its programs in bin. Skips the test if the machine has no micromamba."""
    folder = BUILD / "conda" / package
    finished = folder / "finished"
    if finished.exists():
        return folder
    if not shutil.which("micromamba"):
        pytest.skip(f"{package} comes from conda-forge, and micromamba is not on PATH")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            run(["micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", package],
                check=True, timeout=600)
            finished.touch()
    return folder
