"""Stacks of Go programs, stripped and not: in probes, in profiles and in cores."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import procfs
from harness.diagnosis import analyze, dump, functions
from harness.languages import GO_VERSIONS, compile_go

ENGINES = ["process", "kernel"]
STRIPPED = ("-ldflags=-s -w",)
BUILDS = {"plain": (), "stripped": STRIPPED, "external": ("-ldflags=-s -w -linkmode=external",)}
# These compile Go's library once more.
MOVABLE = {"pie": ("-buildmode=pie", *STRIPPED),
           "pie-external": ("-buildmode=pie", "-ldflags=-s -w -linkmode=external"),
           "unoptimised": ("-gcflags=all=-N -l", *STRIPPED)}
EACH_BUILD = [pytest.param(go, flags, id=f"{go}-{name}") for go in GO_VERSIONS
              for name, flags in {**BUILDS, **(MOVABLE if os.environ.get("FATHOM_TEST_FULL") else {})}.items()]
# Go's tracebacks leave out the runtime, and what the compiler wrote to pass a call on.
UNSHOWN = re.compile(r"runtime\..*|.*\.wrapper|main\.\(\*Value\)\.Sum|main\.main\.(gowrap|func)1|main\.glob\.\.func1")
ROOTS = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack", "gogo"}
# Runs a command, and ends its input once it is waiting for some.
FEED = """
import glob, subprocess, sys, time
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
while not any(open(path).read().startswith("0 0x0 ") for path in glob.glob(f"/proc/{child.pid}/task/*/syscall")):
    time.sleep(0.01)
child.communicate()
"""


def own_tracebacks(output):
    """Those of runtime.Stack, as lists of function, file, line and whether it is inlined."""
    frame = re.compile(r"^(?!created by|panic\()(\S+)\((.*)\)\n\t(\S+):(\d+)", re.MULTILINE)
    return [[(name, file, int(line), arguments == "...") for name, arguments, file, line in frame.findall(text)]
            for text in output.split("[running]:")[1:]]


def as_go_shows(frames):
    """The callers of main.mark."""
    names = [frame[0] for frame in frames]
    assert names[-1] == "runtime.goexit"
    return [frame for frame in frames[names.index("main.mark") + 1:] if not UNSHOWN.fullmatch(frame[0])]


def traced_stacks(fathom, folder, script, *arguments):
    """The program's output, and the lines of each stack."""
    result = fathom.trace(script, "-x", "oformat=json", "-o", folder / "stacks", *arguments)
    records = [json.loads(line) for line in (folder / "stacks").read_text().splitlines()]
    assert {record["type"] for record in records} == {"header", "firing"}
    return result.stdout, [record["actions"][0]["value"] for record in records[1:]]


def name_of(line):
    return re.sub(r"^[^`]*`|\+0x\w+$", "", line)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("go, flags", EACH_BUILD)
def test_a_probe_sees_what_the_program_sees(fathom, tmp_path, go, flags, engine):
    output, stacks = traced_stacks(fathom, tmp_path, "pid$target::main.mark:entry { ustack(); }", "-x", "lines",
                                   "-x", f"engine={engine}", "-c", compile_go("tracebacks.go", *flags, go=go))
    frame = re.compile(r"tracebacks`(.+?)(?:\+0x\w+)?( \[inlined\])? at (\S+):(\d+)")
    seen = [[(name, file, int(line), bool(inlined)) for name, inlined, file, line in
             (frame.fullmatch(text).groups() for text in stack)] for stack in stacks]
    assert len(seen) == 4 and [as_go_shows(stack) for stack in seen] == own_tracebacks(output)


def is_reading(pid):
    calls = [(task / "syscall").read_text().split()[:2] for task in Path(f"/proc/{pid}/task").iterdir()]
    return ["0", "0x0"] in calls and set(procfs.states(pid)) == {"S"}


def frames_under_mark(report):
    stack, = [stack for stack in report["stacks"] if "main.mark" in functions(stack)]
    assert stack["complete"] and not any(frame["guess"] for frame in stack["frames"])
    return stack["frames"]


@pytest.mark.parametrize("go, flags", EACH_BUILD)
def test_a_core_shows_what_the_program_sees(fathom, spawn, tmp_path, go, flags):
    """The last traceback is of a recursion, which a report folds."""
    process = spawn(compile_go("tracebacks.go", *flags, go=go), "wait")
    for count in range(1, 4):
        process.wait_until(lambda: process.stdout.count("[running]") == count and is_reading(process.pid), "reading")
        frames = frames_under_mark(analyze(fathom, dump(fathom, tmp_path, "-p", process.pid)))
        seen = [(frame["function"], frame["file"], frame["line"], frame["inlined"]) for frame in frames]
        assert as_go_shows(seen) == own_tracebacks(process.stdout)[-1]
        (tmp_path / "dumped").unlink()
        process.send()


def stacks_at_each_instruction(fathom, folder, program, engine, probed):
    descriptions = ", ".join(f"pid$target:a.out:{function}:" for function in probed)
    fathom.trace(descriptions + ' { @[ustack()] = count(); } END { printa("%k", @); }', "-Z", "-x", f"engine={engine}",
                 "-o", folder / "stacks", "-c", f"{program} 2")
    stacks = [text.strip().splitlines() for text in (folder / "stacks").read_text().split("\n\n")]
    stacks = [[name_of(line.strip()) for line in stack] for stack in stacks if stack]
    # A signal can interrupt the process engine's own code, which is in no file.
    return [stack for stack in stacks if engine == "kernel" or not re.search(r"sigreturn\w* 0x", " ".join(stack))]


@pytest.mark.parametrize("go, engine", [(go, engine) for go in GO_VERSIONS for engine in ENGINES])
def test_stacks_are_whole_at_each_instruction_of_a_switch(fathom, tmp_path, go, engine):
    probed = ["main.leaf", "main.grow", "main.load", "main.fault*", "main.round", "time.now", "gogo", "gosave_*",
              "runtime.systemstack", "runtime.mcall", "runtime.morestack", "runtime.newstack", "runtime.nanotime1",
              "runtime.sigtramp", "runtime.sigpanic0"]
    if engine == "kernel":
        probed.append("runtime.asyncPreempt")
    stacks = stacks_at_each_instruction(fathom, tmp_path, compile_go("switching.go", *STRIPPED, go=go), engine, probed)
    assert {stack[-1] for stack in stacks} <= ROOTS

    texts = {" ".join(stack) for stack in stacks}
    start = r" main\.round main\.main\.\w+ runtime\.goexit$"
    for text in texts:
        if re.search(r"main\.(leaf|grow|load|fault)", text):
            assert re.search(start, text)
        if re.match(r"runtime\.(systemstack|mcall|morestack|sigtramp)\b", text):
            assert " " in text
    for wanted in [r"^main\.leaf( main\.grow)+" + start,
                   r"^runtime\.newstack (\S+wrapper )?runtime\.morestack( main\.grow)+" + start,
                   r"^runtime\.sigtramp runtime\.sigreturn\w* main\.load main\.fault" + start,
                   r"^main\.fault\.func1 (runtime\.\w+ )+runtime\.sigpanic main\.load main\.fault" + start,
                   r"^runtime\.systemstack runtime\.newproc main\.main runtime\.main runtime\.goexit$",
                   r"^runtime\.mcall runtime\.gopark "]:
        assert any(re.search(wanted, text) for text in texts), wanted
    assert engine != "kernel" or any(text.startswith("runtime.asyncPreempt main.spin ") for text in texts)


def own_calls(names):
    return " ".join(name for name in names if re.fullmatch(r"main\.(back|round)|through_c|own_thread", name))


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_stacks_go_through_calls_between_go_and_c(fathom, spawn, tmp_path, go):
    """The linker's symbols stay, for the names of the functions in C."""
    program = compile_go("callbacks.go", "-ldflags=-w", go=go)
    nested = "main.back through_c main.back through_c main.round"
    probed = ["main.*", "crosscall2", "runtime.cgocallback", "runtime.asmcgocall"]
    for engine in ENGINES:
        (tmp_path / engine).mkdir()
        stacks = stacks_at_each_instruction(fathom, tmp_path / engine, program, engine, probed)
        assert {stack[-1] for stack in stacks} <= ROOTS | {"clone3", "__clone3"}
        assert {own_calls(stack) for stack in stacks if stack[0] == "main.mark"} == {
            nested, "main.back through_c own_thread"}
        assert all(nested.endswith(own_calls(stack)) for stack in stacks if "main.round" in stack)

    process = spawn(program, 1, "wait")
    process.wait_until(lambda: "ready" in process.stdout and is_reading(process.pid), "reading")
    frames = frames_under_mark(analyze(fathom, dump(fathom, tmp_path, "-p", process.pid)))
    assert own_calls(frame["function"] for frame in frames) == nested and frames[-1]["function"] == "runtime.goexit"


def profiled_stacks(fathom, *arguments):
    """The functions in the process, outermost first, and the weight."""
    report = json.loads(fathom.run("profile", "--json", *arguments, check=True).stdout)
    stacks = [([report["functions"][index] for index in stack["frames"][1:]], stack["self"])
              for stack in report["stacks"]]
    stacks = [([each["name"] for each in frames if each["kind"] != "kernel"], weight) for frames, weight in stacks]
    return [(names, weight) for names, weight in stacks if "main.round" in names or "main.grow" in names]


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_samples_lead_from_the_system_stack_and_the_vdso_to_their_goroutine(fathom, go):
    program = compile_go("switching.go", *STRIPPED, go=go)
    stacks = profiled_stacks(fathom, "--rate", 5000, "--", program, 60000)
    assert all(names[0] == "runtime.goexit" and names[2] == "main.round" for names, _ in stacks)
    for outer in ("time.now", "runtime.morestack", "runtime.systemstack"):
        assert any(outer in names[:-1] for names, _ in stacks)


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_time_off_the_cpu_is_charged_to_the_call_that_waits(fathom, go):
    """The program is no target when the profile starts, so its stacks are finished from copies."""
    program = compile_go("tracebacks.go", *STRIPPED, go=go)
    command = ("/usr/bin/python3", "-c", FEED, program, "wait")
    report = json.loads(fathom.run("profile", "--off-cpu", "--json", "--", *command, check=True).stdout)
    stacks = [[report["functions"][index]["name"] for index in stack["frames"][1:]] for stack in report["stacks"]]
    assert any(names[:4] == ["runtime.goexit", "runtime.main", "main.main", "main.generics"] and "syscall.read" in names
               for names in stacks)


def test_stacks_go_through_the_c_code_that_gos_own_linker_places(fathom, tmp_path):
    """That linker drops its unwind rules. A program that uses os/user starts its threads with such code."""
    _, stacks = traced_stacks(fathom, tmp_path, "pid$target:libc:pthread_create:entry { ustack(); }",
                              "-c", compile_go("user_name.go", *STRIPPED))
    stacks = [[name_of(line) for line in stack] for stack in stacks]
    assert all("_cgo_sys_thread_start" in stack and stack[-1] in ROOTS for stack in stacks)
    assert ["runtime.systemstack", "runtime.main", "runtime.goexit"] in [stack[-3:] for stack in stacks]
