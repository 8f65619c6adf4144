"""Uprobes for many processes are breakpoints in all who have the file. So that none reaches a stranger on this machine,
what the tests trace runs on copies, which are mounted over the system's own files in a namespace."""

import atexit
import ctypes
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from harness.process import IN_GUEST, Word, run

C_LIBRARY = ("/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6")
CLONE_NEWNS = 0x20000


def mounts_of_copies(folder: Path, *files: Word) -> list[list[str]]:
    paths = [os.path.realpath(str(file)) for file in files]
    return [["mount", "-n", "--bind", str(shutil.copy(path, folder)), path] for path in paths]


def with_own_copies(folder: Path, *files: Word) -> list[Word]:
    """The start of a command that has copies of these files, and of the C library."""
    mounts = map(shlex.join, mounts_of_copies(folder, *C_LIBRARY, *files))
    return ["unshare", "--mount", "--propagation", "private", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "-"]


def use_own_c_library() -> None:
    """For all that this process starts from now on. It must have one thread."""
    if IN_GUEST or os.geteuid() != 0:
        return
    folder = Path(tempfile.mkdtemp(prefix="fathom-libraries-"))
    atexit.register(shutil.rmtree, folder)
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
    for command in ["mount", "--make-rprivate", "/"], *mounts_of_copies(folder, *C_LIBRARY):
        run(command, check=True)
