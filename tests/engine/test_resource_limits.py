"""A trace uses up nothing that the process is allowed, and keeps nothing afterwards."""

import re
import resource
import shutil
from pathlib import Path

import pytest

from harness.endurance import code_of, leftovers
from harness.process import AS_NOBODY

SCRIPT = "pid$target:a.out:work:entry { @[copyinstr(arg0)] = count(); }"


@pytest.fixture
def start(spawn, compile_program, public_folder):
    """The target is not root's, so that its limits bind it."""
    def started(*words, until="ready"):
        target = spawn(*AS_NOBODY, shutil.copy(compile_program("limited.c"), public_folder), *words)
        target.wait_for_output("ready")
        target.send("" if until == "ready" else "\n")
        target.wait_for_output(until)
        return target
    return started


@pytest.fixture
def start_as_nobody(fathom, spawn, public_folder):
    return lambda *words: spawn(*AS_NOBODY, shutil.copy(fathom.path, public_folder), *words)


def attached(tracer):
    tracer.wait_until(lambda: "matched" in tracer.stderr, "matching probes")
    return tracer


def has_room(target):
    target.send()
    target.wait_for_output("room")
    return "has room" in target.stdout


def address_limit(pid):
    return re.search(r"Max address space +(\w+)", Path(f"/proc/{pid}/limits").read_text())[1]


@pytest.mark.parametrize("what, cause", [("hard", "address space"), ("data", "data"), ("descriptors", "open files")])
def test_root_gets_uprobes_for_a_process_that_has_nothing_to_spare(fathom, start, what, cause):
    target = start(what, until="limited")
    tracer = fathom.start("-v", "-n", SCRIPT, "-p", target.pid)
    assert leftovers(target.pid) == 0 and has_room(target)
    result = tracer.stop()
    assert re.search(f"using the kernel engine: .*{cause}", result.stderr) and ["after", "100"] in result.rows


@pytest.mark.parametrize("what, cause", [("hard", "address space"), ("descriptors", "open files")])
def test_anyone_else_is_refused_and_the_process_is_as_it_was(start, start_as_nobody, what, cause):
    target = start(what, until="limited")
    before = Path(f"/proc/{target.pid}/maps").read_text(), code_of(target.pid)
    refusal = start_as_nobody("-n", SCRIPT, "-p", target.pid).wait()
    assert refusal.status == 1 and cause in refusal.stderr
    assert (Path(f"/proc/{target.pid}/maps").read_text(), code_of(target.pid)) == before and has_room(target)


def test_a_soft_limit_is_raised_by_our_share_and_put_back(start, start_as_nobody):
    target = start("soft", until="limited")
    limit = address_limit(target.pid)
    tracer = attached(start_as_nobody("-n", SCRIPT, "-p", target.pid))
    assert has_room(target)
    assert tracer.stop().rows == [["after", "100"]]
    assert address_limit(target.pid) == limit != "unlimited"


def test_so_is_one_that_is_set_during_the_trace(start, start_as_nobody):
    target = start("soft", "at-once")
    tracer = attached(start_as_nobody("-n", SCRIPT, "-p", target.pid))
    assert has_room(target)
    assert sorted(tracer.stop().rows) == [["after", "100"], ["before", "100"]]


@pytest.mark.parametrize("what", ["hard", "lock"])
def test_the_trace_gives_way_to_a_limit_that_it_cannot_raise(start, start_as_nobody, what):
    assert resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] >> 20 not in range(5), "the limit is too low for the program"
    target = start(what, "at-once")
    tracer = attached(start_as_nobody("-n", SCRIPT, "-p", target.pid))
    assert has_room(target)
    target.wait_until(lambda: leftovers(target.pid) == 0, "losing its probes")
    result = tracer.stop()
    assert "is traced no further" in result.stderr and ["before", "100"] in result.rows


def test_a_child_that_is_not_followed_has_none_of_the_memory_and_later_none_of_the_patches(fathom, start):
    target = start("child")
    code = code_of(target.pid)
    tracer = fathom.start("-n", SCRIPT, "-p", target.pid)
    target.send()
    target.wait_for_output("limited")
    child = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    assert leftovers(child) > 0 and "fathom-data" not in Path(f"/proc/{child}/maps").read_text()
    assert tracer.stop().stderr.count("\n") == 1
    assert leftovers(child) == 0 and code_of(child) == code and has_room(target)


def test_a_process_that_can_no_longer_be_stopped_is_told_of(spawn, start_as_nobody):
    shut = """import ctypes
print('ready', flush=True)
input()
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
print('shut', flush=True)
input()"""
    target = spawn(*AS_NOBODY, "/usr/bin/python3", "-c", shut, cwd="/")
    target.wait_for_output("ready")
    tracer = attached(start_as_nobody("-n", "pid$target:libc:write:entry { @ = count(); }", "-p", target.pid))
    target.send()
    target.wait_for_output("shut")
    assert re.search(r"keeps \d+ patches to its code and \d+ kB of fathom's mappings", tracer.stop().stderr)
    target.send()
    assert target.wait().status == 0


def test_a_detach_is_whole_after_the_main_thread_has_ended(fathom, spawn):
    leave = """import ctypes, threading, sys
print('ready', flush=True)
input()
threading.Thread(target=lambda: (sys.stdin.read(), ctypes.CDLL(None)._exit(0))).start()
ctypes.CDLL(None).syscall(60, 0)"""
    target = spawn("/usr/bin/python3", "-c", leave)
    target.wait_for_output("ready")
    tracer = fathom.start("-n", "pid$target:libc:read:entry { @ = count(); }", "-p", target.pid)
    target.send()
    target.wait_until(lambda: ") Z" in Path(f"/proc/{target.pid}/stat").read_text(), "ending its main thread")
    assert tracer.stop().stderr.count("\n") == 1
    thread = max(int(path.name) for path in Path(f"/proc/{target.pid}/task").iterdir() if path.name != str(target.pid))
    assert "libc" in Path(f"/proc/{thread}/maps").read_text() and leftovers(thread) == 0
    assert target.wait().status == 0
