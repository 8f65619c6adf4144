"""The sysinfo provider, against what the kernel counts for this process."""

import ctypes
import os
import resource
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness.process import IN_GUEST

MINE = f"tid == {os.getpid()}"


def sums(fathom, names, work):
    """What each probe adds up to in this thread, between two calls of getppid()."""
    def marked():
        os.getppid()
        work()
        os.getppid()

    probes = ", ".join(f"sysinfo:::{name}" for name in names.split())
    rows = fathom.watch(f"""syscall::getppid:entry /{MINE}/ {{ self->is_on ^= 1; }}
                            {probes} /{MINE} && self->is_on/ {{ @[probename] = sum(arg0); }}""",
                        marked, may_nest=names == "xcalls").rows
    return {name: int(total) for name, total in rows}


@pytest.mark.usefixtures("on_both_kernels")
def test_reads_and_writes(fathom, tmp_path):
    def work():
        os.write(file, bytes(100))
        os.pwritev(file, [bytes(20), bytes(3)], 100)
        os.pread(file, 1000, 50)
        os.read(file, 1000)
        os.sendfile(sink, file, 0, 7)
        with pytest.raises(OSError):
            os.read(sink, 1)

    file, sink = os.open(tmp_path / "file", os.O_RDWR | os.O_CREAT), os.open("/dev/null", os.O_WRONLY)
    assert sums(fathom, "sysread syswrite readch writech", work) == {
        "sysread": 4, "syswrite": 3, "readch": 73 + 23 + 7, "writech": 123 + 7}


@pytest.mark.usefixtures("on_both_kernels")
def test_new_processes_and_messages(fathom):
    def work():
        os.waitpid(os.fork() or os._exit(0), 0)
        for _ in range(2):
            os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
        thread = threading.Thread()
        thread.start()
        thread.join()
        with pytest.raises(OSError):
            os.execv("/nowhere", ["nothing"])
        libc.msgsnd(-1, None, 0, 0)
        libc.msgrcv(-1, None, 0, 0, 0)
        libc.semop(-1, None, 0)

    libc = ctypes.CDLL(None)
    assert sums(fathom, "sysfork sysvfork nthreads sysexec msg sema", work) == {
        "sysfork": 1, "sysvfork": 2, "nthreads": 4, "sysexec": 1, "msg": 2, "sema": 1}


def switches():
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_nvcsw + usage.ru_nivcsw, usage.ru_nivcsw


@pytest.mark.guest
def test_switches(fathom, spawn):
    def work():
        inner.append(switches())
        while switches()[1] < inner[0][1] + 5:
            os.sched_yield()
        rival.stop()
        for _ in range(20):
            time.sleep(0.005)
        inner.append(switches())

    inner, cpus = [], os.sched_getaffinity(0)
    rival = spawn("taskset", "-c", 0, "sh", "-c", "while :; do :; done")
    outer = switches()
    os.sched_setaffinity(0, {0})
    try:
        found = sums(fathom, "pswitch inv_swtch", work)
    finally:
        os.sched_setaffinity(0, cpus)
    for index, name in enumerate(["pswitch", "inv_swtch"]):
        assert inner[1][index] - inner[0][index] <= found[name] <= switches()[index] - outer[index]


@pytest.mark.guest
def test_idlethread_follows_each_switch_to_an_idle_thread(fathom):
    rows = fathom.watch("""
        sched:::on-cpu /curlwpsinfo->pr_flag & PR_IDLE/ { @["switches", pid] = sum(1); }
        sysinfo:unix:idle_enter:idlethread { @["idle", pid] = sum(arg0); }
        """, lambda: [time.sleep(0.005) for _ in range(40)]).rows
    counts = {(name, process): int(count) for name, process, count in rows}
    assert len(counts) == 2 and counts["idle", "0"] == pytest.approx(counts["switches", "0"], abs=4)


@pytest.mark.usefixtures("on_both_kernels")
def test_cross_calls_or_why_there_are_none(fathom):
    """The kernel reads a CPU's counter on that CPU."""
    if IN_GUEST and os.environ["FATHOM_GUEST"] == "6.1":
        assert "this kernel lacks the tracepoint csd_queue_cpu" in fathom.run("-n", "sysinfo:::xcalls").stderr
        return
    cpus = os.sched_getaffinity(0)
    attributes = (ctypes.c_uint32 * 32)(1, 128)  # PERF_TYPE_SOFTWARE, and PERF_COUNT_SW_CPU_CLOCK
    counter = ctypes.CDLL(None).syscall(298, attributes, -1, max(cpus), -1, 0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        found = sums(fathom, "xcalls", lambda: [os.read(counter, 8) for _ in range(10)])
    finally:
        os.sched_setaffinity(0, cpus)
        os.close(counter)
    assert found["xcalls"] >= 10


@pytest.mark.guest
def test_blocks_of_a_device(fathom):
    def work():
        os.pread(disk, 4096, 1 << 24)
        os.pwrite(disk, bytes(4096), 1 << 25)
        os.fsync(disk)

    subprocess.run(["blockdev", "--flushbufs", "--setbsz", "4096", "/dev/vda"], check=True)
    with Path("/dev/vda").open("r+b", buffering=0) as file:
        disk = file.fileno()
        os.posix_fadvise(disk, 0, 0, os.POSIX_FADV_RANDOM)
        assert sums(fathom, "bread bwrite", work) == {"bread": 1, "bwrite": 1}


@pytest.mark.parametrize("probe, cause", [
    ("sysinfo:::lread", "use io:::start"), ("vminfo:::zfod", "as_fault includes these"),
    ("fsinfo:::lookup", "no tracepoint"), ("sched:::schedctl-yield", "Linux has no schedctl")])
def test_a_probe_that_linux_cannot_have_is_refused_with_the_cause(fathom, probe, cause):
    result = fathom.run("-en", probe)
    assert result.status == 1 and cause in result.stderr
