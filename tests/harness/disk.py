"""The guest's blank disk."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness.process import run

DISK = "/dev/vda"


@contextlib.contextmanager
def mounted_disk(folder: Path) -> Iterator[Path]:
    """An empty ext4 file system of 16 MB."""
    run(["busybox", "mke2fs", "-b", 4096, DISK, 4096], check=True)
    # The prefetch comes at a random time, and could be half done when tracing starts or stops.
    run(["mount", "-t", "ext4", "-o", "no_prefetch_block_bitmaps", DISK, folder], check=True)
    try:
        yield folder
    finally:
        run(["umount", folder], check=True)
