"""The io provider, on the guest's blank disk."""

import errno
import mmap
import os
from pathlib import Path

import pytest

from harness.disk import DISK, mounted_disk
from harness.process import run

pytestmark = pytest.mark.guest


def test_direct_reads_and_writes_start_and_finish(fathom):
    def work():
        disk = os.open(DISK, os.O_RDWR | os.O_DIRECT)
        os.pwritev(disk, [mmap.mmap(-1, 8192)], 512 * 4000)
        os.preadv(disk, [mmap.mmap(-1, 4096)], 512 * 8000)
        os.close(disk)

    result = fathom.watch(r"""
        io:::start { started[arg0] = timestamp; }
        io:::start, io:::done
        {
            printf("%s %s %d %d %d ", probename, args[0]->b_flags == (B_READ | B_PHYS) ? "R" :
                args[0]->b_flags == (B_WRITE | B_PHYS) ? "W" : "?", args[0]->b_blkno, args[0]->b_bcount,
                args[0]->b_error);
            printf("%s %s %d:%d %s %d\n", args[1]->dev_statname, args[1]->dev_pathname, args[1]->dev_major,
                args[1]->dev_minor, args[2]->fi_pathname, started[arg0] != 0);
        }""", work)
    device = os.stat(DISK).st_rdev
    rest = f"0 vda {DISK} {os.major(device)}:{os.minor(device)} <none> 1"
    assert result.lines == [f"start W 4000 8192 {rest}", f"done W 4000 8192 {rest}",
                            f"start R 8000 4096 {rest}", f"done R 8000 4096 {rest}"]


def test_io_of_the_page_cache_names_its_file(fathom, tmp_path):
    def work():
        (tmp_path / "letters").mkdir()
        with open(tmp_path / "letters/alpha", "wb") as file:
            file.write(bytes(12288))
            file.flush()
            os.fsync(file.fileno())

    with mounted_disk(tmp_path):
        rows = fathom.watch(r"""
            io:::start, io:::done { @events[probename] = count(); }
            io:::done /args[2]->fi_name == "alpha" && args[0]->b_flags & B_PAGEIO/
            {
                @bytes[args[2]->fi_pathname, args[2]->fi_fs, args[2]->fi_mount] = sum(args[0]->b_bcount);
            }
            END { printa(@bytes); printa(@events); }""", work).rows
    assert rows[0] == [f"{tmp_path}/letters/alpha", "ext4", str(tmp_path), "12288"]
    assert rows[1][1] == rows[2][1]


def test_a_failed_read_reports_its_error(fathom):
    def work():
        disk = os.open("/dev/nullb0", os.O_RDONLY | os.O_DIRECT)
        with pytest.raises(OSError):
            os.preadv(disk, [mmap.mmap(-1, 4096)], 0)
        os.close(disk)

    run(["modprobe", "--all", "configfs"], check=True)
    run(["modprobe", "null_blk", "nr_devices=0"], check=True)
    run(["mount", "-t", "configfs", "configfs", "/sys/kernel/config"], check=True)
    settings = Path("/sys/kernel/config/nullb/nullb0")
    settings.mkdir()
    (settings / "badblocks").write_text("+0-7")
    (settings / "power").write_text("1")
    assert fathom.watch(r"""io:::done { printf("%s %d %d %d\n", args[1]->dev_name, args[0]->b_error, args[0]->b_resid,
                                               (args[0]->b_flags & B_ERROR) != 0); }""",
                        work).lines == [f"nullb0 {errno.EIO} 4096 1"]


def test_a_file_that_is_mounted_only_in_part(fathom, tmp_path):
    def work():
        with open(tmp_path / "part/alpha", "wb") as file:
            file.write(bytes(4096))
            file.flush()
            os.fsync(file.fileno())

    for name in ("whole", "other", "part"):
        (tmp_path / name).mkdir()
    with mounted_disk(tmp_path / "whole") as whole:
        for name in ("other", "part"):
            (whole / name).mkdir()
            run(["mount", "--bind", whole / name, tmp_path / name], check=True)
    try:
        rows = fathom.watch(r"""io:::start /args[2]->fi_name == "alpha"/
                                { printf("%s %s\n", args[2]->fi_mount, args[2]->fi_pathname); }""", work).rows
    finally:
        run(["umount", tmp_path / "other", tmp_path / "part"], check=True)
    assert rows == [[f"{tmp_path}/part", f"{tmp_path}/part/alpha"]]


def test_a_wait_names_the_transfer_that_the_thread_asked_for(fathom, tmp_path):
    """A transfer can end before its thread has gone to sleep, so there are many."""
    def work():
        for _ in range(50):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            os.pread(file.fileno(), 8192, 0)

    with mounted_disk(tmp_path), open(tmp_path / "alpha", "w+b", buffering=0) as file:
        file.write(bytes(8192))
        os.fsync(file.fileno())
        lines = fathom.watch(rf"""
            io:::wait-start, io:::wait-done /pid == {os.getpid()}/
            {{
                printf("%s %s %s %d %d\n", probename, args[2]->fi_pathname, args[1]->dev_statname, args[0]->b_bcount,
                    args[0]->b_flags & ~B_ASYNC);
            }}""", work).lines
    pair = [f"wait-{name} {tmp_path}/alpha vda 8192 {0x50}" for name in ("start", "done")]  # B_READ | B_PAGEIO
    assert [line.split()[0] for line in lines] == ["wait-start", "wait-done"] * (len(lines) // 2)
    assert lines[:2] == pair and {line for line in lines if "<none>" not in line} == set(pair)
