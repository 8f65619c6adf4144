"""CPython's frames in jstack() and in profiles."""

import json
import re

import pytest

from harness.process import IN_GUEST
from harness.programs import PROGRAMS
from harness.pythons import VERSIONS, python_of

SAMPLED = PROGRAMS / "sampled.py"
PROBES = {"system call": ("syscall::umask:entry /progenyof($target)/",),
          "process": ("pid$target:libc:umask:entry", "-x", "engine=process", "-x", "follow"),
          "uprobe": ("pid$target:libc:umask:entry", "-x", "engine=kernel", "-x", "follow")}


@pytest.fixture(params=VERSIONS)
def python(request):
    return python_of(request.param)


def trace(fathom, tmp_path, command, probe, action):
    """Gives the lines of each stack, and those that the program printed."""
    description, *options = PROBES[probe]
    result = fathom.trace(f'{description} {{ {action}; printf("end\\n"); }}', *options, "-o", tmp_path / "stacks",
                          "-c", command)
    assert result.stderr == ""
    stacks = (tmp_path / "stacks").read_text().split("end\n")[:-1]
    return [[line.strip() for line in stack.splitlines() if line] for stack in stacks], result.lines


def account_of(stack):
    found = (re.fullmatch(r".*`(?:.*\.)?([^.]+) at .*:(\d+)", line) for line in stack)
    return " ".join(f"{each[1]}:{each[2]}" for each in found if each)


def hold_marks(fathom, tmp_path, python, probe):
    stacks, told = trace(fathom, tmp_path, f"{python} {SAMPLED} marks", probe, "jstack(100)")
    assert len(told) == 23 and [account_of(stack) for stack in stacks] == told
    for stack in stacks:
        after = [second for first, second in zip(stack, stack[1:]) if " at " in first and " at " not in second]
        assert all("`_PyEval_EvalFrameDefault" in line for line in after), stack
    assert re.fullmatch(r"n+P{6}n+Pn+Pn*PPn+", "".join("P" if " at " in line else "n" for line in stacks[0]))


@pytest.mark.parametrize("probe", PROBES)
def test_frames_are_those_that_python_tells(fathom, tmp_path, python, probe):
    hold_marks(fathom, tmp_path, python, probe)


@pytest.mark.guest
def test_on_an_older_kernel(fathom, tmp_path):
    assert IN_GUEST
    hold_marks(fathom, tmp_path, python_of("debian"), "system call")


def test_a_python_that_starts_later(fathom, tmp_path, python):
    """Its tables are made as they are needed, so the tracer finishes some of the walks."""
    (tmp_path / "later.py").write_text(f"import os, runpy, time\nfor _ in range(5):\n    os.umask(0)\n"
                                       f"    time.sleep(0.1)\nrunpy.run_path('{SAMPLED}')")
    stacks, told = trace(fathom, tmp_path, f"sh -c '{python} {tmp_path}/later.py marks; true'", "system call",
                         "jstack(100)")
    assert [account_of(stack) for stack in stacks[5:]] == told
    after = [second for first, second in zip(stacks[5], stacks[5][1:]) if " at " in first and " at " not in second]
    assert after and all("`_PyEval_EvalFrameDefault" in line for line in after), stacks[5]


def test_ustack_has_only_native_frames(fathom, tmp_path):
    (stack,), _ = trace(fathom, tmp_path, f"/usr/bin/python3 {SAMPLED} deep", "system call", "ustack()")
    assert account_of(stack) == "" and re.match(r"python3\.\d+`_start", stack[-1])


def test_too_many_frames_are_marked(fathom, tmp_path, python):
    (stack,), _ = trace(fathom, tmp_path, f"{python} {SAMPLED} deep", "system call", "jstack(30)")
    assert len(account_of(stack).split()) == 30 and "Python`[truncated]" in stack


def test_samples_are_whole(fathom, spawn, python):
    target = spawn(python, SAMPLED, "work")
    target.wait_for_output("ready")
    tracer = fathom.start("profile", "--json", "--rate", 4000, "-p", target.pid, ready="")
    tracer.wait_until(lambda: "profiling" in tracer.stderr, "starting")
    target.send("\n")
    report = json.loads(tracer.wait().stdout)
    counts = {True: 0, False: 0}
    for stack in report["stacks"]:
        functions = [report["functions"][index] for index in stack["frames"]]
        names = " ".join(each["name"] for each in functions if each["module"].endswith(".py"))
        if "builtin_max" in str(functions) or "compute" in names or "EvalFrame" in str(functions) and not names:
            is_right = re.fullmatch(r"(<module> work|Thread._bootstrap Thread._bootstrap_inner Thread.run) "
                                    r"compute( middle( leaf)?)?", names)
            counts[bool(is_right)] += stack["self"]
    assert counts[True] >= 500 and counts[False] <= counts[True] / 100, counts


def test_a_wait_is_charged_to_the_function_that_waited(fathom, python):
    rows = fathom.run("profile", "--off-cpu", "--", python, SAMPLED, "nap", check=True).rows
    assert any(row[-1] == "sampled.py`nap" and row[2] == "ms" and float(row[1]) >= 300 for row in rows), rows
