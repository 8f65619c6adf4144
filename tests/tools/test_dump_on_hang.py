"""fathom dump --on hang, and analyze, on programs that were built to be idle or to hang."""

import json

import pytest

from harness.diagnosis import WAIT_IN_NODE, analyze, settle
from harness.languages import compile_rust
from harness.libraries import compile_for
from harness.programs import PROGRAMS

IDLE = ["accept", "epoll", "poll", "datagrams", "input", "sleep", "pause", "pool", "timed-pool", "children", "turns",
        "datagram-turns", "event-turns", "pipe-turns", "signals", "own-pipe-signals"]
HUNG = {"lost-wakeup": "no-progress", "semaphore": "no-progress", "kept-lock": "no-progress", "unread": "no-progress",
        "barrier": "deadlock", "once": "deadlock", "crossed-pool": "deadlock", "own-pipe": "deadlock"}


@pytest.fixture
def watch(fathom, spawn, tmp_path):
    def start(*command, options=()):
        target = spawn(*command)
        target.wait_for_output("ready")
        return target, spawn(fathom.path, "dump", "--json", "--on", "hang=100ms", *options, "-p", target.pid,
                             cwd=tmp_path)
    return start


def reason(watcher):
    return json.loads(watcher.wait().stdout)["reason"]


@pytest.mark.parametrize("library", ["bookworm", "unstable", "musl"])
def test_an_idle_server_has_not_hung(fathom, watch, library):
    program = compile_for(library, "servers.c")
    watched = {shape: watch(program, shape, options=["--duration", "700ms"]) for shape in IDLE}
    for shape, (target, watcher) in watched.items():
        assert "within the duration" in watcher.wait().stderr, shape
        if shape != "signals":
            verdict = "unknown" if (library == "musl" and "turns" in shape) or "own-pipe" in shape else "healthy"
            assert analyze(fathom, "-p", settle(target).pid)["verdict"] == verdict, shape


@pytest.mark.parametrize("library", ["bookworm", "unstable", "musl"])
def test_a_real_hang_is_dumped(fathom, watch, library):
    program = compile_for(library, "servers.c")
    watched = {shape: watch(program, shape) for shape in HUNG}
    for shape, (target, watcher) in watched.items():
        is_unprovable = (library, shape) == ("musl", "crossed-pool")
        assert reason(watcher) == ("no-progress" if is_unprovable else HUNG[shape]) and target.running, shape


@pytest.mark.parametrize("kind, expected", [("ticking", "deadlock"), ("normal", "deadlock"), ("chain", "no-progress")])
def test_together_with_a_watch_for_crashes(compile_program, watch, kind, expected):
    target, watcher = watch(compile_program("hangs.c"), kind, options=["--on", "crash"])
    assert reason(watcher) == expected and target.running


@pytest.mark.parametrize("library", ["bookworm", "musl"])
def test_a_spin_lock_is_known_without_symbols(fathom, spawn, library):
    target = spawn(compile_for(library, "servers.c", "-static", "-s"), "spin")
    target.wait_for_output("ready")
    target.wait_until(lambda: "waits for a spin lock" in analyze(fathom, "-p", target.pid)["summary"], "spinning")
    assert analyze(fathom, "-p", target.pid)["verdict"] == "unknown"


def test_progress_is_no_hang(compile_program, watch):
    _, watcher = watch(compile_program("hangs.c"), "busy", options=["--duration", "600ms"])
    assert "within the duration" in watcher.wait().stderr


def test_other_languages(watch):
    program = compile_rust("panics.rs", "-O")
    idle = [watch(*command, options=["--duration", "700ms"])[1] for command in (
        [program, "serve"], ["/usr/bin/python3", "-uc", "print('ready'); input()"],
        ["node", "-e", "process.stdin.resume(); console.log('ready')"])]
    assert reason(watch(program, "deadlock")[1]) == "deadlock"
    assert reason(watch("/usr/bin/python3", PROGRAMS / "two_locks.py")[1]) == "deadlock"
    assert reason(watch("node", "-e", WAIT_IN_NODE)[1]) == "no-progress"
    assert all("within the duration" in watcher.wait().stderr for watcher in idle)


def test_python_that_waits_for_a_signal_is_idle(watch):
    script = ("import signal, threading; end = threading.Event(); signal.signal(signal.SIGTERM, lambda *_: end.set());"
              "print('ready', flush=True); end.wait()")
    _, watcher = watch("/usr/bin/python3", "-c", script, options=["--duration", "700ms"])
    assert "within the duration" in watcher.wait().stderr
