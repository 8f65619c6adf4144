"""A stop by ptrace changes nothing in the system call that it interrupts."""

import contextlib
import errno
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness.diagnosis import analyze, functions, settle
from harness import endurance, procfs
from harness.libraries import compile_for
from harness.process import AS_NOBODY, run

TOTAL = 1 << 20
SLEEPS = {"poll": 0, "nanosleep": 0, "nanosleep-rest": 0, "sleep": 0, "clock_nanosleep": 0,
          "futex": -errno.ETIMEDOUT, "futex-until": -errno.ETIMEDOUT}
WAITS = {"epoll_wait": 0, "epoll_pwait": 0, "epoll_pwait2": 0, "sigtimedwait": -errno.EAGAIN,
         "semtimedop": -errno.EAGAIN, "io_getevents": 0, "io_pgetevents": 0, "io_uring_enter": -errno.ETIME,
         "empty-socket": -errno.EAGAIN, "full-socket": -errno.EAGAIN, "accept": -errno.EAGAIN,
         "connect": -errno.EINPROGRESS}
TRANSFERS = ["write/pipe", "write/tcp", "write/terminal", "writev/pipe", "writev/unix", "send/unix", "sendmsg/tcp",
             "sendfile/unix", "recv/tcp", "recv/unix", "recvmsg/unix", "sendmmsg/datagrams", "recvmmsg/datagrams"]
WATCHES = ["guard", "crash"]


def status(pid):
    return Path(f"/proc/{pid}/status").read_text()


class Subject:
    """tests/programs/interrupted_calls.c, and a way to stop it."""

    def __init__(self, fathom, spawn, folder, program, how, words, user):
        self.how, self.folder = how, folder
        self.tool = [*user, shutil.copy(fathom.path, folder) if user else fathom.path]
        program = shutil.copy(program, folder) if user else program
        prefix = {"guard": [*self.tool, "guard", "--"], "crash": [*self.tool, "dump", "-o", folder / "core", "--"]}
        self.process = spawn(*prefix.get(how, user), program, *words)
        self.process.wait_until(lambda: "\n" in self.process.stdout, "getting ready")
        self.pid = int(self.process.stdout.split()[1])
        self.settle()

    @property
    def has_returned(self):
        return "result" in self.process.stdout

    def settle(self):
        def is_settled():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                return re.search(r"State:\tS.*ShdPnd:\t0{16}", status(self.pid), re.DOTALL)
        self.process.wait_until(lambda: is_settled() or self.has_returned, "blocking")

    def stop(self):
        if self.how in WATCHES:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGWINCH)
        else:
            words = {"analyze": ["analyze"], "dump": ["dump", "--small", "-o", self.folder / "core"],
                     "attach": ["-q", "-n", "pid$target:a.out:main:entry { } BEGIN { exit(0); }"]}
            result = run([*self.tool, *words[self.how], "-p", self.pid])
            assert result.status == 0 or self.has_returned, result.stderr
        self.settle()

    def stop_until_it_returns(self):
        """If each stop put the timeout off, this would never end."""
        self.process.wait_until(lambda: self.has_returned or self.stop(), "timing out", timeout=20)

    def move_a_portion(self):
        before = self.process.stdout.count("moved")
        self.process.send()
        self.process.wait_until(lambda: self.process.stdout.count("moved") > before, "moving a portion")
        self.settle()

    def result(self):
        self.process.wait()
        return re.findall("result (.*)", self.process.stdout) or self.process.failure("has no result")

    def assert_whole(self, count=TOTAL):
        assert self.result() == [str(count)]
        deadline = time.monotonic() + 60
        while not re.search("intact|damaged", self.process.stdout) and time.monotonic() < deadline:
            time.sleep(0.005)
        assert "intact" in self.process.stdout


@pytest.fixture
def start(fathom, spawn, compile_program, public_folder):
    def start_subject(how, *words, user=(), flags=()):
        if user and os.getuid() != 0:
            pytest.skip("becoming another user needs root")
        public_folder.chmod(0o777)
        return Subject(fathom, spawn, public_folder, compile_program("interrupted_calls.c", *flags), how, words, user)
    return start_subject


@pytest.mark.parametrize("how", ["analyze", "guard"])
@pytest.mark.parametrize("call", WAITS)
def test_a_timeout_ends_however_often_it_is_stopped(start, call, how):
    subject = start(how, call, "timeout=400")
    subject.stop_until_it_returns()
    assert subject.result() == [str(WAITS[call])]


@pytest.mark.parametrize("how", ["analyze", "dump", "attach", *WATCHES])
def test_the_time_before_the_first_stop_counts(start, how):
    """The kernel's view of the call shows how long it is now to wait."""
    before = time.monotonic()
    subject = start(how, "epoll_wait", "timeout=1000000")
    time.sleep(0.6)
    subject.stop()
    left = int(Path(f"/proc/{subject.pid}/syscall").read_text().split()[4], 16)
    assert 300 <= 1000000 - left <= (time.monotonic() - before) * 1000


@pytest.mark.parametrize("how", ["analyze", "attach"])
def test_the_c_librarys_epoll_wait_needs_nothing_left_in_the_process(start, how):
    subject = start(how, "epoll_wait", "timeout=1000000", "libc")
    before = endurance.code_of(subject.pid)
    time.sleep(0.6)
    subject.stop()
    assert int(Path(f"/proc/{subject.pid}/syscall").read_text().split()[4], 16) <= 1000000 - 300
    assert endurance.code_of(subject.pid) == before
    subject = start(how, "epoll_wait", "timeout=600", "libc")
    subject.stop_until_it_returns()
    assert subject.result() == ["0"]


def test_timeouts_and_transfers_on_both_kernels(start, on_both_kernels):
    subject = start("analyze", "epoll_wait", "timeout=1000000")
    time.sleep(2)
    subject.stop()
    assert int(Path(f"/proc/{subject.pid}/syscall").read_text().split()[4], 16) <= 1000000 - 1000
    subject = start("analyze", "sendmsg/unix", "sandbox")
    subject.stop()
    subject.assert_whole()


@pytest.mark.parametrize("how, user", [("analyze", ()), ("analyze", AS_NOBODY), ("crash", ())])
@pytest.mark.parametrize("call", SLEEPS)
def test_a_sandbox_need_not_allow_restart_syscall(start, call, how, user):
    subject = start(how, call, "timeout=400", "sandbox", user=user)
    subject.stop_until_it_returns()
    assert subject.result() == [str(SLEEPS[call])]


@pytest.mark.parametrize("library, words, call", [("bookworm", [], "clock_nanosleep"),
                                                  ("trixie", [], "clock_nanosleep"), ("trixie", ["poll"], "poll")])
def test_a_sleep_that_was_restarted_may_come_under_a_filter(fathom, spawn, tmp_path, library, words, call):
    target = spawn(compile_for(library, "confined_while_asleep.c"), *words)
    target.wait_until(lambda: procfs.waiting_in(target.pid, call), "sleeping")
    fathom.run("dump", "--small", "-o", tmp_path / "before", "-p", target.pid, check=True)
    target.send()
    target.wait_for_output("confined")
    fathom.run("dump", "--small", "-o", tmp_path / "after", "-p", target.pid, check=True)
    ended = target.wait()
    assert (ended.status, sorted(ended.lines)) == (0, ["confined", "ready", "slept"])


@pytest.mark.parametrize("user", [(), AS_NOBODY])
@pytest.mark.parametrize("call", ["epoll_wait", "empty-socket"])
def test_a_sandbox_sees_no_other_call_for_a_timeout(start, call, user):
    subject = start("dump", call, "timeout=400", "sandbox", user=user)
    subject.stop_until_it_returns()
    assert subject.result() == [str(WAITS[call])]


def test_a_socket_times_out_after_the_last_stop(start):
    subject = start("analyze", "empty-socket", "timeout=1000000")
    subject.stop()
    number, _, _, left = Path(f"/proc/{subject.pid}/syscall").read_text().split()[:4]
    assert number == "7" and int(left, 16) < 1000000
    subject = start("analyze", "empty-socket", "timeout=500")
    subject.stop()
    assert subject.result() == [str(-errno.EAGAIN)]


@pytest.mark.parametrize("words", [["guard"], ["dump", "-o", "core"]])
def test_ignored_signals_fail_no_threads_wait(fathom, compile_program, tmp_path, words):
    assert fathom.run(*words, "--", compile_program("signal_storm.c"), 2000, 100, cwd=tmp_path).lines == ["0"]


def stop_at_each_portion(subject):
    for _ in range(3):
        subject.stop()
        subject.stop()
        subject.move_a_portion()
    subject.stop()


@pytest.mark.parametrize("how", ["analyze", "guard"])
@pytest.mark.parametrize("call", TRANSFERS)
def test_a_transfer_is_whole(start, call, how):
    subject = start(how, call)
    stop_at_each_portion(subject)
    subject.assert_whole(64 if "mmsg" in call else TOTAL)


@pytest.mark.parametrize("how, words, user, flags", [
    ("dump", ["writev/pipe"], (), ()),
    ("attach", ["writev/pipe"], (), ()),
    ("crash", ["writev/pipe"], (), ()),
    ("analyze", ["writev/pipe"], (), ("-static",)),
    ("analyze", ["write/pipe", "strict"], (), ()),
    ("analyze", ["sendmsg/unix", "sandbox"], AS_NOBODY, ()),
    ("analyze", ["sendmsg/tcp", "timeout=1000000"], (), ()),
    ("analyze", ["recvmsg/tcp", "timeout=1000000"], (), ()),
])
def test_a_transfer_is_whole_in_other_settings(start, how, words, user, flags):
    subject = start(how, *words, user=user, flags=flags)
    stop_at_each_portion(subject)
    subject.assert_whole()


@pytest.mark.parametrize("kind", ["pipe", "zero", "random", "sendfile", "copy", "aio", "uring"])
def test_a_busy_program_sees_no_short_result(fathom, compile_program, spawn, tmp_path, kind):
    target = spawn(compile_program("busy_transfers.c"), kind)
    target.wait_for_output("ready")
    for _ in range(20):
        fathom.run("dump", "--small", "-o", tmp_path / "core", "-p", target.pid, check=True)
    watcher = spawn(fathom.path, "dump", "--on", "crash", "-o", tmp_path / "core", "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    for _ in range(200):
        target.signal(signal.SIGWINCH)
        time.sleep(0.001)
    assert target.wait().lines == ["ready", "0"]


def test_a_reset_that_ends_a_continued_write_is_not_swallowed(start):
    """Otherwise the program's next write would raise SIGPIPE. If a late acknowledgement has made room meanwhile, the
    kernel itself gives a count, and keeps the reset for that next write."""
    subject = start("analyze", "write/tcp", "again")
    subject.stop()
    subject.process.send("x")
    assert subject.result() == [str(-errno.ECONNRESET)]


def test_a_stop_by_job_control_still_ends_a_transfer(start):
    subject = start("analyze", "write/pipe")
    subject.process.suspend()
    run([*subject.tool, "analyze", "-p", subject.pid], check=True)
    subject.process.wait_until(lambda: procfs.states(subject.pid) == ["T"], "stopping again")
    subject.process.signal(signal.SIGCONT)
    subject.process.wait_for_output("result")
    assert subject.result() == ["65536"]


@pytest.mark.parametrize("how", ["analyze", "crash"])
@pytest.mark.parametrize("words, result", [(["write/pipe"], "65536"),
                                           (["epoll_wait", "timeout=1000000"], "-4 early"),
                                           (["nanosleep", "timeout=1000000", "sandbox"], "-4 early")])
def test_a_handler_still_ends_the_call(start, how, words, result):
    subject = start(how, *words, "handler")
    subject.stop()
    os.kill(subject.pid, signal.SIGUSR1)
    subject.process.wait_for_output("result")
    assert subject.result() == [result]


def test_a_peer_that_leaves_ends_the_transfer_with_its_count(start):
    subject = start("analyze", "recv/unix")
    subject.move_a_portion()
    subject.stop()
    subject.process.send("x")
    assert subject.result() == [str(11 * TOTAL // 64)]


def test_a_continued_call_shows_the_programs_own_stack(fathom, start):
    subject = start("analyze", "write/pipe")
    first, second = (analyze(fathom, "-p", subject.pid) for _ in range(2))
    assert functions(second["stacks"][0])[:2] == ["make_call", "main"]
    assert (first["stacks"][0], first["summary"]) == (second["stacks"][0], second["summary"])


@pytest.mark.parametrize("library", ["bookworm", "trixie"])
def test_a_thread_that_is_cancelled_in_a_continued_call_runs_its_destructors(fathom, spawn, library):
    """Since glibc 2.41 the call returns its count first."""
    untraced, target = (settle(spawn(compile_for(library, "cancelled_writer.cc"))) for _ in range(2))
    for _ in range(2):
        fathom.run("analyze", "-p", target.pid, check=True)
    lines = settle(target).wait().lines
    assert "destroyed" in lines and lines == untraced.wait().lines


@pytest.mark.parametrize("library", ["trixie", "musl"])
def test_a_continued_call_that_can_be_cancelled_still_transfers_all(fathom, spawn, library):
    target = settle(spawn(compile_for(library, "late_reader.c")))
    for _ in range(2):
        fathom.run("analyze", "-p", target.pid, check=True)
    assert sorted(target.wait().lines) == ["ready", f"received {TOTAL}", f"wrote {TOTAL}"]


def test_what_stays_in_the_process_is_told_exactly(fathom, start):
    subject = start("analyze", "write/pipe")
    before = endurance.code_of(subject.pid)
    told = re.search(r"(\d+) bytes stay in process \d+ at (\w+), in the padding after the code of ([^:,]+)",
                     fathom.run("analyze", "-p", subject.pid, check=True).stderr)
    size, offset, path = int(told[1]), int(told[2], 16) % 4096 - 4096, told[3]
    after = endurance.code_of(subject.pid)
    assert after[path] != before[path]
    mended = after[path][:offset] + before[path][offset:offset + size] + after[path][offset + size:]
    assert {**after, path: mended} == before


@pytest.mark.parametrize("words", [["analyze"], ["dump", "-o", "core"], ["dump", "--on", "crash", "-o", "core"]])
def test_a_tracer_that_is_killed_while_it_holds_the_process(fathom, spawn, start, tmp_path, words):
    subject = start("analyze", "write/pipe")
    caught = 0
    deadline = time.monotonic() + 60
    while caught < 3 and time.monotonic() < deadline:
        tracer = spawn(fathom.path, *words, "-p", subject.pid, cwd=tmp_path)
        while tracer.running and "TracerPid:\t0" in status(subject.pid):
            pass
        if tracer.running:
            os.killpg(tracer.pid, signal.SIGKILL)
            caught += 1
        subject.process.wait_until(lambda: "TracerPid:\t0" in status(subject.pid), "being let go")
        subject.settle()
    assert caught == 3 and procfs.states(subject.pid) == ["S"]
    subject.assert_whole()
