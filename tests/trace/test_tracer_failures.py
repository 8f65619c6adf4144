"""Whatever goes wrong with the tracer, the target goes on unharmed, and nothing is left in the kernel."""

import contextlib
import ctypes
import functools
import os
import re
import select
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import endurance, procfs
from harness.process import FATHOM, TIME_LIMIT, Process, run
from harness.programs import compile_program

COUNT = "pid$target:a.out:work:entry { self->in = 1; @ = count(); } pid$target:a.out:work:return { self->in = 0; }"
PRINT = 'pid$target:a.out:work:entry { printf("working\\n"); }'
TOTAL = 'pid$target:a.out:work:entry { @ = count(); } END { printa("total %@d\\n", @); }'
BRIEFLY = "tick-20ms { exit(0); }"
ENGINES = {"kernel": ["-x", "engine=kernel"], "process": ["-x", "engine=process"],
           "both": ["-n", "syscall::write:entry /pid == $target/ { @writes = count(); }"]}
SCRIPT_COMMANDS = {"flow": ["flow", "--only", "work"], "profile": ["profile"], "dis": ["dis", "work_once"],
                   "leaks": ["leaks"]}
TOOLS = {
    **{name: [*words, "-qn", COUNT, "-n", BRIEFLY] for name, words in ENGINES.items()},
    **{name: [*words, "--duration", "20ms"] for name, words in SCRIPT_COMMANDS.items()},
    "dump": ["dump", "--small", "-o", "core"],
    "watch": ["dump", "--on", "crash", "--on", "memory=1", "--small", "-o", "core"],
    "analyze": ["analyze"],
}
KINDS = ["memory", "kill", "descriptors", "target"]
BPF, GET_BY_ID = 321, {"prog": 13, "map": 14, "link": 30}


def status_of(pid):
    return Path(f"/proc/{pid}/status").read_text()


def code_of(target):
    """Without the spare bytes at the end of each file's last page, where a killed tracer may leave its stub."""
    return {path: code[:-32] for path, code in endurance.code_of(target.pid).items()}


def kernel_objects(tracer):
    information = "".join(procfs.read_all(f"/proc/{tracer.pid}/fdinfo/*").values())
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", information, re.MULTILINE))


def is_in_kernel(kind, number):
    descriptor = ctypes.CDLL(None).syscall(BPF, GET_BY_ID[kind], struct.pack("III", int(number), 0, 0), 12)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def await_release(target, objects):
    target.wait_until(lambda: not any(is_in_kernel(*each) for each in objects), "the kernel's objects going")


@contextlib.contextmanager
def unharmed_target(allows_eintr=False):
    """At the end it must run, compute rightly, and be as it was once the next run has swept up after any killed one."""
    with endurance.steady_load(allows_eintr) as target:
        code = code_of(target)
        yield target
        target.wait_until(lambda: "TracerPid:\t0\n" in status_of(target.pid),
                          "the last step of a killed tracer's helper")
        if endurance.leftovers(target.pid):
            run([FATHOM, *TOOLS["process"], "-p", target.pid], check=True)
        target.wait_until(lambda: code_of(target) == code, "getting its code back")
        assert endurance.leftovers(target.pid) == 0


def start_watching(spawn, tool, target):
    """Returns once the probes are live."""
    tracer = spawn(FATHOM, *(SCRIPT_COMMANDS.get(tool) or [*ENGINES[tool], "-n", COUNT]), "-p", target.pid)
    tracer.wait_until(lambda: re.search(r"work:entry ' matched|\(pid \d+\)", tracer.stderr), "starting")
    return tracer


def start_with_failure(tool, counted, number, kind, target, folder):
    command = [compile_program("inject_failure.c"), counted, number, kind, target.pid,
               FATHOM, *TOOLS[tool], "-p", target.pid]
    return Process(command, cwd=folder, env={"LSAN_OPTIONS": "detect_leaks=0"})  # which cannot work under ptrace


def moments(tool, count, folder, counted="all"):
    """System calls of a run, evenly spread."""
    with endurance.steady_load() as target, start_with_failure(tool, counted, 0, "none", target, folder) as tracer:
        result = tracer.wait()
    assert result.status == 0, result.stderr
    calls = int(re.search(r"inject_failure: (\d+) calls", result.stderr)[1])
    assert calls >= count
    return sorted({1 + calls * (2 * index + 1) // (2 * count) for index in range(count)})


def assert_orderly(result, number):
    assert result.status == 0 or result.status == 1 and result.stderr.startswith("fathom: "), (number, result)


def survive(tool, kind, numbers, folder, counted="all"):
    if kind == "target":
        for number in numbers:
            with Process([compile_program("steady_load.c")]) as target:
                target.wait_for_output("rounds")
                with start_with_failure(tool, counted, number, kind, target, folder) as tracer:
                    assert_orderly(tracer.wait(), number)
                assert target.stop(signal.SIGKILL).status == -signal.SIGKILL
        return
    with unharmed_target(allows_eintr=kind == "kill" and tool in ("dump", "watch", "analyze")) as target:
        for number in numbers:
            with start_with_failure(tool, counted, number, kind, target, folder) as tracer:
                result = tracer.wait()
            if kind in ("kill", "quit"):
                assert result.status in (0, -signal.SIGKILL, -signal.SIGALRM), (number, result)
            else:
                assert_orderly(result, number)
            endurance.check_progress(target)
    assert {path.name for path in folder.iterdir()} <= {"core"}


@pytest.fixture(scope="module")
def spread(tmp_path_factory):
    """Each kind of failure gets another moment of a run. tests/trace/failure_endurance.py tries many more."""
    all_moments = functools.cache(lambda tool: moments(tool, len(KINDS), tmp_path_factory.mktemp("count")))
    return lambda tool, kind: all_moments(tool)[KINDS.index(kind)]


@pytest.mark.parametrize("kind", [pytest.param("memory", marks=pytest.mark.unsanitized("a lack of memory is fatal")),
                                  *KINDS[1:]])
@pytest.mark.parametrize("tool", TOOLS)
def test_a_failure_at_any_point(spread, tmp_path, tool, kind):
    survive(tool, kind, [spread(tool, kind)], tmp_path)


@pytest.mark.parametrize("kind", ["kill", "quit", "descriptors", "target"])
def test_a_failure_while_the_process_is_held(tmp_path, kind):
    survive("process", kind, moments("process", 3, tmp_path, "ptrace"), tmp_path, "ptrace")


def test_sigkill_just_as_the_threads_stop_gives_them_no_eintr(tmp_path):
    survive("process", "kill", range(6, 20), tmp_path, "ptrace")


def test_ctrl_z_waits_until_the_process_is_let_go(tmp_path):
    """A process group takes SIGTSTP only if it has a parent in its session."""
    with unharmed_target() as target:
        for tool in "process", "analyze", "dump":
            command = [compile_program("inject_failure.c"), "ptrace", 10, "stop", 0,
                       FATHOM, *TOOLS[tool], "-p", target.pid]
            with subprocess.Popen(map(str, command), cwd=tmp_path, process_group=0) as tracer:
                try:
                    target.wait_until(lambda: "State:\tT" in status_of(tracer.pid), "the tracer's suspension")
                    endurance.check_progress(target)
                finally:
                    tracer.send_signal(signal.SIGCONT)
            assert tracer.returncode == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stopped_tracer_holds_nothing_up_and_counts_what_it_missed(fathom, engine):
    with unharmed_target() as target:
        tracer = fathom.start(*ENGINES[engine], "-b", "1k", "-n", PRINT, "-n", TOTAL, "-p", target.pid)
        tracer.suspend()
        for _ in range(60):
            endurance.check_progress(target)
        tracer.signal(signal.SIGCONT)
        result = tracer.stop()
    drops = sum(map(int, re.findall(r"(\d+) drops? on CPU", result.stderr)))
    assert drops and result.stdout.count("working") + drops == int(re.search(r"total (\d+)", result.stdout)[1])


@pytest.mark.parametrize("tool, number", [*((tool, signal.SIGKILL) for tool in [*ENGINES, "flow", "profile"]),
                                          ("both", signal.SIGHUP), ("leaks", signal.SIGHUP)])
def test_nothing_is_left_in_the_kernel(spawn, tool, number):
    with unharmed_target() as target:
        tracer = start_watching(spawn, tool, target)
        objects = kernel_objects(tracer)
        assert objects or tool in ("process", "leaks")
        result = tracer.stop(number)
        await_release(target, objects)
        if number == signal.SIGHUP:
            assert result.status == 0 and endurance.leftovers(target.pid) == 0


def test_nohup_is_obeyed_and_commands_get_their_signals_back(fathom, spawn):
    tracer = spawn("nohup", FATHOM, "-qn", 'tick-10ms { printf("tick\\n"); }')
    tracer.wait_for_output("tick")
    tracer.signal(signal.SIGHUP)
    ticks = tracer.stdout.count("tick")
    tracer.wait_until(lambda: tracer.stdout.count("tick") > ticks + 10, "ticking on")
    show = "grep SigIgn /proc/self/status"
    result = fathom.trace(f'BEGIN {{ system("{show}"); }}', "-w", "-c", show)
    assert [int(mask, 16) >> (signal.SIGXFSZ - 1) & 1 for _, mask in result.rows] == [0, 0]


@pytest.mark.parametrize("sink, tools", [
    ("full", [*ENGINES, *SCRIPT_COMMANDS, "analyze"]), ("limit", ["kernel", "process", "analyze"]),
    ("pipe", [*ENGINES, "flow", "leaks", "analyze", "dump"])])
def test_output_that_cannot_be_written(tmp_path, sink, tools):
    """/dev/full is a full disk. The file at its limit is made first, since the limit holds for shared memory too."""
    script, status, words = {
        "full": ('"$@" >/dev/full', 1, "No space left on device"),
        "limit": ('truncate -s 4G out; ulimit -f 4000000; "$@" >>out', 1, "File too large"),
        "pipe": ('mkfifo -m 600 pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe; "$@" >&4', 0, ""),
    }[sink]
    # Each must have something to write, however late the target runs.
    writers = {**TOOLS, **{name: [*flags, "-qn", PRINT] for name, flags in ENGINES.items()},
               "flow": [*SCRIPT_COMMANDS["flow"], "--max-calls", "10"]}
    with unharmed_target() as target:
        for tool in tools:
            result = run(["bash", "-c", script, "-", FATHOM, *writers[tool], "-p", target.pid], cwd=tmp_path)
            assert result.status == status and words in result.stderr, (tool, result)
            assert endurance.leftovers(target.pid) == 0


@pytest.mark.parametrize("first, second", [
    ("kernel", "kernel"), ("kernel", "both"), ("kernel", "process"), ("process", "kernel"), ("process", "profile"),
    ("process", "analyze"), ("process", "dump"), ("process", "flow"), ("kernel", "leaks")])
def test_two_tracers(spawn, tmp_path, first, second):
    with unharmed_target() as target:
        tracer = start_watching(spawn, first, target)
        result = run([FATHOM, *TOOLS[second], "-p", target.pid], cwd=tmp_path)
        assert (result.status, "another fathom" in result.stderr) == (0, False), result
        endurance.check_progress(target)
        result = tracer.stop()
        assert result.status == 0 and int(result.lines[-1]) > 0


def test_tracers_that_start_together(spawn):
    with unharmed_target() as target:
        for tools in ("process", "kernel", "both"), ("kernel", "process", "process"):
            tracers = [spawn(FATHOM, *TOOLS[tool], "-p", target.pid) for tool in tools]
            results = [tracer.wait() for tracer in tracers]
            assert [each.status for each in results] == [0, 0, 0], results


def test_a_watched_process_is_left_to_the_kernel_engine(fathom, spawn, tmp_path):
    with unharmed_target() as target:
        watcher = spawn(FATHOM, "dump", "--on", "crash", "-p", target.pid, cwd=tmp_path)
        watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
        assert "using the kernel engine" in fathom.run("-v", *TOOLS["both"], "-p", target.pid, check=True).stderr
        assert "already under a debugger" in fathom.run("analyze", "-p", target.pid).stderr
        watcher.stop()


def test_a_guarded_command_outlives_its_guard(spawn, tmp_path):
    guard = spawn(FATHOM, "guard", "--", compile_program("steady_load.c"), env={"TMPDIR": str(tmp_path)})
    guard.wait_for_output("rounds")
    command = int(Path(f"/proc/{guard.pid}/task/{guard.pid}/children").read_text())
    with Process(["sleep", "60"]) as timer:
        guard.signal(signal.SIGKILL)
        timer.wait_until(lambda: "TracerPid:\t0\n" in status_of(command), "the release")
        guard.send()
        timer.wait_until(lambda: guard.stdout.count("rounds") == 2, "progress")


NEVER_DUMPS = "syscall::getppid:entry /pid == $target/ { dump(); }"


def end_with_rescuer(tracer, number):
    """Returns once the process that continues what dump() has stopped has gone too."""
    rescuer = os.pidfd_open(int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text()))
    tracer.stop(number)
    assert select.select([rescuer], [], [], TIME_LIMIT)[0]
    os.close(rescuer)


def test_a_clean_end_continues_nothing(fathom, spawn):
    target = spawn("sleep", "600")
    tracer = fathom.start("-wn", NEVER_DUMPS, "-p", target.pid)
    target.suspend()
    end_with_rescuer(tracer, signal.SIGINT)
    assert procfs.states(target.pid) == ["T"]


def test_a_dead_tracer_leaves_stopped_only_what_has_not_run_since_it_began(fathom, spawn):
    still, woken = spawn("sleep", "600"), spawn("sleep", "600")
    still.suspend()
    woken.suspend()
    tracer = fathom.start("-wn", NEVER_DUMPS, "-p", still.pid, "-p", woken.pid)
    woken.signal(signal.SIGCONT)
    woken.wait_until(lambda: procfs.states(woken.pid) == ["S"], "going on")
    woken.suspend()
    end_with_rescuer(tracer, signal.SIGKILL)
    assert (procfs.states(still.pid), procfs.states(woken.pid)) == (["T"], ["S"])
