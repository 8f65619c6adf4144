"""A process that confines itself, in any way and at any time, is unharmed, and its probes give what they would have."""

import re
import shutil

import pytest

from harness.endurance import code_of, leftovers
from harness.process import AS_NOBODY, NOBODY

SCRIPT = """pid$target:a.out:work:entry /copyinstr(arg0) != "meanwhile"/ {
    this->has_times = vtimestamp >= 0 && timestamp > 0 && ustackdepth > 1;
    @[copyinstr(arg0), execname, uid, ppid > 0, tid == pid, this->has_times] = count(); }"""
WAYS = ["prctl", "syscall", "bare", "any-number", "thread", "library", "strict", "counter", "no-reboot", "no-reads"]
WORDS = ["ready", "confined", "worked", "survived"]


def row(word, user=0):
    return [word, "confined", str(user), "1", "1", "1", "100"]


@pytest.fixture
def start(spawn, compile_program, public_folder):
    program = shutil.copy(compile_program("confined.c"), public_folder)
    library = shutil.copy(compile_program("confined.c", "-shared", "-fPIC", "-DLIBRARY", name="libconfined.so"),
                          public_folder)

    def started(how, *prefix):
        target = spawn(*prefix, program, how, library)
        target.wait_for_output("ready")
        return target
    return started


def advance(target, word):
    target.send("\n" * (WORDS.index(word) + 1 - len(target.stdout.split())))
    target.wait_for_output(word)


def finish(tracer, target):
    advance(target, "worked")
    result = tracer.stop()
    ended = target.wait()
    assert (ended.status, ended.lines) == (0, WORDS)
    assert result.status == 0 and not re.search("drop|error", result.stderr), result.stderr
    return result


@pytest.mark.parametrize("engine", ["kernel", "process"])
@pytest.mark.parametrize("how", WAYS)
def test_probes_go_on_when_a_sandbox_comes(fathom, start, how, engine):
    target = start(how)
    tracer = fathom.start(f"-xengine={engine}", "-n", SCRIPT, "-p", target.pid)
    assert sorted(finish(tracer, target).rows) == [row("after"), row("before")]


@pytest.mark.parametrize("how", ["bare", "strict", "no-reboot"])
def test_the_same_without_root(fathom, spawn, start, public_folder, how):
    target = start(how, *AS_NOBODY)
    tracer = spawn(*AS_NOBODY, shutil.copy(fathom.path, public_folder), "-n", SCRIPT, "-p", target.pid)
    tracer.wait_until(lambda: "matched" in tracer.stderr, "matching probes")
    result = finish(tracer, target)
    assert sorted(result.rows) == [row("after", NOBODY), row("before", NOBODY)]
    assert ("keeps" in result.stderr) == (how != "no-reboot")


@pytest.mark.parametrize("how, engine", [
    ("bare", "kernel"), ("strict", "kernel"), ("no-reads", "kernel"), ("no-reboot", "process"), ("counter", "process"),
])
def test_a_sandbox_that_is_there_already_decides_the_engine(fathom, start, how, engine):
    target = start(how)
    advance(target, "confined")
    tracer = fathom.start("-v", "-n", SCRIPT, "-p", target.pid)
    assert (leftovers(target.pid) > 0) == (engine == "process")
    result = finish(tracer, target)
    assert f"using the {engine} engine" in result.stderr and row("after") in result.rows


def test_a_filter_that_cannot_be_read_is_a_refusal(fathom, spawn, start, public_folder):
    target = start("no-reboot", *AS_NOBODY)
    advance(target, "confined")
    refusal = spawn(*AS_NOBODY, shutil.copy(fathom.path, public_folder), "-n", SCRIPT, "-p", target.pid).wait()
    assert refusal.status == 1 and "seccomp filter" in refusal.stderr
    assert leftovers(target.pid) == 0
    assert target.wait().lines == WORDS


def test_what_a_filter_keeps_in_the_process_is_told_exactly_and_holds_no_memory(fathom, start):
    target = start("bare")
    code = code_of(target.pid)
    tracer = fathom.start("-n", SCRIPT, "-p", target.pid)
    advance(target, "worked")
    told = re.search(r"keeps (\d+) kB of fathom's mappings, which do nothing: .*munmap", tracer.stop().stderr)
    assert {file: text for file, text in code_of(target.pid).items() if file in code} == code
    with open(f"/proc/{target.pid}/smaps") as file:
        regions = re.split(r"\n(?=[0-9a-f]+-)", file.read())
    # The private pages have no name, but follow the code and are the only ones that are wiped in a child or unreserved.
    ours = [text for text in regions if "fathom-" in text or re.search(r"VmFlags:.* nr", text)]
    assert sum(int(re.search(r"\nSize: +(\d+)", text)[1]) for text in ours) == int(told[1])
    assert [re.search(r"\nRss: +(\d+)", text)[1] for text in ours if "fathom-data" in text] == ["0"]
    assert target.wait().lines == WORDS
