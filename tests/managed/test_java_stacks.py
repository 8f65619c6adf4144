"""HotSpot's frames in jstack(), in ustack() and in profiles."""

import json
import re
import shlex
from collections import Counter

import pytest

from harness.diagnosis import analyze
from harness.javas import SOURCES, VERSIONS, java_classes, java_command, java_tool, stripped_vm
from harness.process import IN_GUEST, run

PROBES = {"system call": ("syscall::umask:entry /progenyof($target)/",),
          "process": ("pid$target:libc:umask:entry", "-x", "engine=process"),
          "uprobe": ("pid$target:libc:umask:entry", "-x", "engine=kernel")}
MARKS = 14
CALLS = {"main": "work", "work": "batch", "batch": "round", "round": "copy allocate locked interpreted clock area",
         "area": "branch", "branch": "branch", "interpreted": "branch", "copy": "arraycopy", "clock": "nanoTime"}

java_classes()  # before the guest boots, in which compiling them would take minutes


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


def trace(fathom, tmp_path, command, probe, action):
    """Gives the lines of each stack, and those that the program printed."""
    description, *options = PROBES[probe]
    tracer = fathom.start("-q", "-n", f'{description} {{ {action}; printf("end\\n"); }}', *options,
                          "-o", tmp_path / "stacks", "-c", shlex.join(map(str, command)), ready="")

    def stacks():
        text = (tmp_path / "stacks").read_text() if (tmp_path / "stacks").exists() else ""
        return [[line.strip() for line in stack.splitlines() if line] for stack in text.split("end\n")[:-1]]

    tracer.wait_until(lambda: any("clone" in stack[-1] and "missed" not in str(stack) for stack in stacks()), "walking",
                      600)
    tracer.send("\n")
    tracer.wait_until(lambda: "-" * (MARKS - 1) + "C" in "".join("-C"["callBack" in str(each)] for each in stacks()),
                      "marking", 600)
    tracer.send("\n")
    result = tracer.wait()
    assert result.stderr == ""
    return stacks()[-MARKS:], result.lines


def account_of(stack):
    """As Sampled.tell() gives it."""
    found = (re.fullmatch(r"\w+\.java`(\S+)(?: at .*?(?::(\d+))?)?", line) for line in stack)
    return " ".join([f"{each[1]}:{each[2] or 0}" for each in found if each][2:])


def hold_marks(fathom, tmp_path, command, probe):
    stacks, told = trace(fathom, tmp_path, command, probe, "jstack(100)")
    assert len(told) == MARKS and [account_of(stack) for stack in stacks] == told
    assert all("clone" in stack[-1] and "[unknown]" not in str(stack) for stack in stacks), stacks
    assert re.fullmatch(r"n+J+n+JJJn+", "".join("J" if re.search("java`|Lambda", line) else "n" for line in stacks[-1]))


@pytest.mark.parametrize("probe", PROBES)
def test_frames_are_those_that_the_vm_tells(fathom, tmp_path, version, probe):
    """They are interpreted at first, then compiled in turn by both compilers, thrown away and compiled again."""
    hold_marks(fathom, tmp_path, java_command(version, "-Xbatch", "Sampled", "marks"), probe)


@pytest.mark.guest
def test_on_an_older_kernel(fathom, tmp_path):
    assert IN_GUEST
    command = java_command(17, "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Sampled", "marks")
    hold_marks(fathom, tmp_path, command, "system call")


def test_a_library_that_is_loaded_later(fathom, spawn, version):
    """The tracer finishes that walk, from a copy of the stack."""
    target = spawn(*java_command(version, "Sampled", "late"))
    target.wait_for_output("ready")
    tracer = fathom.start("-n", "syscall::umask:entry /pid == $target/ { jstack(100); exit(0); }", "-p", target.pid)
    target.send("\n")
    stack = [line.strip() for line in tracer.wait().lines if "`" in line or "[" in line]
    assert account_of(stack) == target.stdout.splitlines()[1] and "clone" in stack[-1] and "missed" not in str(stack)


def test_ustack_is_not_cut_short(fathom, tmp_path, version):
    stacks, _ = trace(fathom, tmp_path, java_command(version, "-Xbatch", "Sampled", "marks"), "system call", "ustack()")
    assert len(stacks) == MARKS
    for stack in stacks:
        assert account_of(stack) == "" and "`JavaMain" in str(stack) and "clone" in stack[-1], stack


def is_possible(names):
    methods = [name.rpartition(".")[2] for name in names if re.match(r"Sampled|java\.", name)]
    if "os::javaTimeNanos" in names and methods[-1:] not in (["batch"], ["round"], ["clock"], ["nanoTime"]):
        return False
    return "JavaMain" in names and methods[:2] == ["main", "work"] and "[unknown]" not in names and all(
        callee in CALLS.get(caller, "").split() for caller, callee in zip(methods, methods[1:]))


@pytest.mark.parametrize("options", ["", "-XX:-Inline -XX:CompileCommand=exclude,*.interpreted",
                                     *(["-Xint", "-XX:TieredStopAtLevel=1 -XX:-Inline"] if len(VERSIONS) > 1 else [])])
def test_samples_are_whole(fathom, spawn, version, options):
    """Without inlining, much of the time goes in prologues, epilogues, stubs and adapters."""
    target = spawn(*java_command(version, *options.split(), "-XX:+UseSerialGC", "Sampled", "work", "1000000"))
    target.wait_for_output("ready")
    counts = Counter()
    while counts.total() < 1000:
        report = json.loads(fathom.run("profile", "--json", "--rate", 4000, "--duration", "500ms", "-p", target.pid,
                                       check=True).stdout)
        for stack in report["stacks"]:
            names = tuple(report["functions"][index]["name"] for index in stack["frames"])
            if "thread_native_entry" not in str(names):  # of the VM's own threads
                counts[names] += stack["self"]
    wrong = Counter({names: count for names, count in counts.items() if not is_possible(names)})
    print(wrong.total(), "wrong of", counts.total(), *((names[-6:], count) for names, count in wrong.most_common(5)))
    share = wrong.total() / counts.total()
    assert share <= 0.01


def test_a_wait_is_charged_to_the_method_that_waited(fathom, spawn, version):
    target = spawn(*java_command(version, "Sampled", "rest"))
    target.wait_for_output("ready")
    report = json.loads(fathom.run("profile", "--off-cpu", "--json", "--duration", "500ms", "-p", target.pid,
                                   check=True).stdout)
    stacks = [" ".join(report["functions"][index]["name"] for index in stack["frames"]) for stack in report["stacks"]]
    assert any(re.search("JavaMain .* Sampled.main Sampled.rest java.lang.Thread.sleep", stack) for stack in stacks)


def test_a_stripped_vm_in_a_container(fathom, spawn, tmp_path, version):
    outside = spawn(*stripped_vm(version, tmp_path), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                    *java_command(version, "Sampled", "rest"))
    outside.wait_for_output("ready")
    pid = run(["pgrep", "-P", outside.pid], check=True).lines[0]
    assert "Sampled.rest" in fathom.run("profile", "--off-cpu", "--duration", "500ms", "-p", pid, check=True).stdout
    report = analyze(fathom, "-p", pid)
    assert report["verdict"] == "healthy" and any(thread["name"] == "main" and thread["place"].startswith("Sampled.")
                                                  for thread in report["threads"]), report["summary"]


if len(VERSIONS) > 1:
    def test_samples_of_a_real_program_are_whole(fathom, tmp_path, version):
        """It starts under the profile, and loads, compiles and throws away code all the time."""
        report = json.loads(fathom.run("profile", "--json", "--", java_tool(version, "javac"), "-d", tmp_path,
                                       *SOURCES.glob("*.java"), check=True, timeout=300).stdout)
        counts = Counter()
        for stack in report["stacks"]:
            names = [report["functions"][index]["name"] for index in stack["frames"]]
            counts[not any(re.match(r"\[(cut|unknown|frames)|0x", name) for name in names)] += stack["self"]
        print(counts)
        assert counts[False] <= counts.total() / 100
