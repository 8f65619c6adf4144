"""The vminfo provider, for work that this process does."""

import mmap
import os
import resource
import sys
from pathlib import Path

import pytest

from harness.disk import DISK, mounted_disk
from harness.process import run

PAGE = 4096
MINE = f"tid == {os.getpid()}"
HOG = "memory = bytearray(1) * 12_000_000; memory.count(1)"


def sums(fathom, names, work, predicate=MINE):
    probes = ", ".join(f"vminfo:::{name}" for name in names.split())
    rows = fathom.watch(f"{probes} /{predicate}/ {{ @[probename] = sum(arg0); }}", work).rows
    return {name: int(total) for name, total in rows}


def small_pages(count):
    memory = mmap.mmap(-1, count * PAGE, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memory


def faults():
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_minflt + usage.ru_majflt


@pytest.mark.usefixtures("on_both_kernels")
def test_faults_of_the_process_and_of_the_kernel_on_its_behalf(fathom):
    """Reading maps the page of zeroes, so that writing is then a fault of protection."""
    def work():
        os.getppid()
        counts.append(faults())
        for offset in range(0, len(touched), PAGE):
            touched[offset] = touched[offset] + 1
        zeroes.readinto(filled)
        counts.append(faults())
        os.getppid()

    touched, filled, counts = small_pages(1000), small_pages(500), []
    with open("/dev/zero", "rb", buffering=0) as zeroes:
        rows = fathom.watch(f"""
            syscall::getppid:entry /{MINE}/ {{ self->is_on ^= 1; }}
            vminfo:::as_fault, vminfo:::prot_fault /{MINE} && self->is_on/ {{ @[probename] = sum(arg0); }}
            """, work).rows
    found = {name: int(total) for name, total in rows}
    assert found["as_fault"] >= 1500 and found["prot_fault"] >= 1000
    assert abs(sum(found.values()) - (counts[1] - counts[0])) <= 20


def write_out(path, pages, mode):
    file = os.open(path, os.O_RDWR | os.O_CREAT, mode)
    os.write(file, b"x" * pages * PAGE)
    os.fsync(file)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    return file


@pytest.mark.guest
def test_pages_of_files_and_programs(fathom, tmp_path):
    def work():
        data, program = write_out(tmp_path / "data", 8, 0o644), write_out(tmp_path / "program", 3, 0o755)
        os.pread(data, 8 * PAGE, 0)
        with mmap.mmap(program, 0) as mapped:
            mapped.madvise(mmap.MADV_RANDOM)
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_majflt
            assert mapped[0] == mapped[2 * PAGE]
            assert resource.getrusage(resource.RUSAGE_THREAD).ru_majflt == before + 2
        os.close(data)
        os.close(program)

    with mounted_disk(tmp_path):
        found = sums(fathom, "*pgin *pgout maj_fault", work)
    assert 2 <= found.pop("pgout") <= 11 and 3 <= found.pop("pgin") <= 10
    assert found == {"fspgout": 8, "execpgout": 3, "pgpgout": 11, "fspgin": 8, "execpgin": 2, "pgpgin": 10,
                     "maj_fault": 2}


def vmstat(*names):
    counts = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return [int(counts[name]) for name in names]


@pytest.mark.guest
def test_pages_of_swap_and_their_reclaim(fathom, tmp_path):
    def work():
        run(["sh", "-c", f"echo $$ >{group}/cgroup.procs; exec {sys.executable} -IS -c '{HOG}'"], check=True)

    group = tmp_path / "small"
    run(["mount", "-t", "cgroup2", "none", tmp_path], check=True)
    (tmp_path / "cgroup.subtree_control").write_text("+memory")
    group.mkdir()
    (group / "memory.max").write_text("8M")
    run(["busybox", "mkswap", DISK], check=True)
    run(["busybox", "swapon", DISK], check=True)
    try:
        before = vmstat("pswpout", "pswpin")
        found = sums(fathom, "anonpgin anonpgout scan dfree", work, "1")
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        after = vmstat("pswpout", "pswpin")
    finally:
        run(["busybox", "swapoff", DISK], check=True)
        group.rmdir()
        run(["umount", tmp_path], check=True)
    assert found["anonpgin"] > 0
    assert [found["scan"], found["dfree"]] == pytest.approx([int(counts["pgscan"]), int(counts["pgsteal"])], rel=0.1)
    assert [found["anonpgout"], found["anonpgin"]] == [after[0] - before[0], after[1] - before[1]]
