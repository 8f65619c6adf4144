"""Processes whose main thread has ended, and the many ways to start a command. The counts are shapes.c's own."""

import json
import os
import re
import shlex
import shutil
import signal

import pytest

from harness import procfs
from harness.process import AS_NOBODY

LOADER = "/lib64/ld-linux-x86-64.so.2"
STEPS = "pid$target:a.out:step:entry { @ = count(); }"
WHOLE = """pid$target:a.out:step:entry { @["entry", ufunc(ucaller)] = count(); }
           shapes$target:::step { @["marker", ufunc(ucaller)] = count(); }"""
both_engines = pytest.mark.parametrize("engine", ["process", "kernel"])


@pytest.fixture
def shapes(compile_program):
    return compile_program("shapes.c")


@pytest.fixture
def waiting(spawn):
    def start(*command):
        target = spawn(*command)
        target.wait_for_output("ready")
        if "leave" in command[:command.index("wait")] and "exec" not in command[:command.index("wait")]:
            target.wait_until(lambda: "Z" in procfs.states(target.pid), "losing its main thread")
        return target
    return start


def watch(fathom, target, *arguments):
    """Lets the target go on from its wait once the probes are live, and gives the tracer's result."""
    tracer = fathom.start(*arguments, "-p", target.pid)
    assert target.wait().status == 0
    return tracer.wait()


def watch_with_tool(spawn, fathom, target, *arguments):
    tracer = spawn(fathom.path, *arguments, "-p", target.pid)
    tracer.wait_until(lambda: "until Ctrl-C" in tracer.stderr, "starting")
    assert target.wait().status == 0
    return tracer.wait()


def warnings(result):
    return [line for line in result.stderr.splitlines() if not re.search("matched|has exited$", line)]


def assert_whole(result, name="shapes"):
    assert sorted(result.rows) == [[kind, f"{name}`work", "1000"] for kind in ("entry", "marker")]
    assert not warnings(result)


def leaked_steps(result):
    stacks = json.loads(result.stdout)["stacks"]
    return [(stack["bytes"], stack["blocks"]) for stack in stacks if stack["frames"][0].get("function") == "step"]


@both_engines
def test_probes_go_into_a_process_without_a_main_thread(fathom, waiting, shapes, engine, on_both_kernels):
    assert_whole(watch(fathom, waiting(shapes, "leave", "wait", "work"), f"-xengine={engine}", "-n", WHOLE))


@both_engines
@pytest.mark.parametrize("before", [[], ["leave"]], ids=["main", "other"])
def test_probes_outlast_the_oldest_thread(fathom, waiting, shapes, engine, before, on_both_kernels):
    target = waiting(shapes, *before, "wait", "leave", "wait", "work")
    tracer = fathom.start(f"-xengine={engine}", "-n", STEPS, "-p", target.pid)
    target.send()
    target.wait_for_output("ready\nready")
    is_tied = engine == "kernel" and os.environ.get("FATHOM_GUEST") == "6.1"
    if is_tied:
        tracer.wait_until(lambda: "may have missed firings" in tracer.stderr, "telling of the gap")
    assert target.wait().status == 0
    result = tracer.wait()
    assert (result.lines, len(warnings(result))) == (["1000"], is_tied)


@both_engines
def test_probes_go_into_a_process_whose_threads_all_end_soon(fathom, waiting, shapes, engine):
    target = waiting(shapes, "leave", "wait", "relay", "work")
    target.send()
    assert_whole(watch(fathom, target, f"-xengine={engine}", "-n", WHOLE))


def test_an_ordinary_user_needs_no_main_thread(spawn, waiting, fathom, shapes, public_folder, on_both_kernels):
    tool, program = (shutil.copy(path, public_folder) for path in (fathom.path, shapes))
    target = waiting(*AS_NOBODY, program, "leave", "wait", "work")
    tracer = spawn(*AS_NOBODY, tool, "-n", WHOLE, "-p", target.pid)
    tracer.wait_until(lambda: "matched" in tracer.stderr, "matching probes")
    assert target.wait().status == 0
    assert_whole(tracer.wait())


@pytest.mark.parametrize("steps", ["fork work", "exec work", "fork leave exec leave work"])
def test_following_needs_no_main_thread(fathom, waiting, shapes, steps):
    result = watch(fathom, waiting(shapes, "leave", "wait", *steps.split()), "-xfollow", "-n", STEPS)
    assert (result.lines, warnings(result)) == (["1000"], [])


def test_a_late_library_needs_no_main_thread(fathom, waiting, shapes):
    target = waiting(shapes, "leave", "wait", "load")
    result = watch(fathom, target, "-Zn", "pid$target:libm:cbrt*:entry { @ = count(); }")
    assert (result.lines, warnings(result)) == (["10"], [])


def test_the_tools_need_no_main_thread(fathom, spawn, waiting, shapes):
    def report(step, *arguments):
        return watch_with_tool(spawn, fathom, waiting(shapes, "leave", "wait", step), *arguments)

    assert report("work", "flow", "--no-fold", "--only", "a.out").stdout.count("shapes`step") == 1000
    assert report("spin", "profile").rows[2][-1] == "shapes`spin"
    assert leaked_steps(report("work", "leaks", "--json")) == [(24000, 1000)]
    assert re.search(r"1000 +0 ", report("work", "dis", "a.out`step").stdout)


def test_a_core_needs_no_main_thread(fathom, waiting, shapes, tmp_path):
    target = waiting(shapes, "leave", "wait")
    fathom.run("dump", "-o", tmp_path / "core", "-p", target.pid, check=True)
    for source in ([tmp_path / "core"], ["-p", target.pid]):
        assert "go_on" in fathom.run("analyze", *source).stdout


def script(folder, text):
    path = folder / "start"
    path.write_text(text)
    path.chmod(0o755)
    return path


def link_to(program, folder):
    (folder / "link").symlink_to(program)
    return folder / "link"


STARTS = {
    "env": lambda program, _: ["env", "NAME=value", program],
    "nested": lambda program, _: ["nice", "-n", "1", "taskset", "-c", "0", "env", program],
    "inline": lambda program, _: ["sh", "-c", 'cd / && exec "$@"', "-", program],
    "script": lambda program, folder: [script(folder, f"""#!/usr/bin/env bash
exec 2>&1
if [ "$(echo a)" = b ]; then
    exec true
else
    NAME=value exec \\
        {program} "$@"  # the real one
fi
""")],
    "interpreter": lambda program, folder: [script(folder, f"#!{program} work\n")],
    "loader": lambda program, _: [LOADER, program],
    "link": lambda program, folder: [link_to(program, folder)],
}


@pytest.mark.parametrize("way, engine", [*((way, "process") for way in STARTS),
                                         ("script", "kernel"), ("loader", "kernel")])
def test_probes_reach_the_program_however_it_is_started(fathom, shapes, tmp_path, way, engine):
    command = [*STARTS[way](shapes, tmp_path), *["work"][:way != "interpreter"]]
    assert_whole(fathom.run(f"-xengine={engine}", "-n", WHOLE, "-c", shlex.join(map(str, command)), check=True))


@pytest.mark.parametrize("way", ["script", "loader"])
def test_the_tools_reach_the_program_however_it_is_started(fathom, shapes, tmp_path, way):
    command = STARTS[way](shapes, tmp_path)
    assert fathom.run("flow", "--no-fold", "--from", "work", "--", *command, "work").stdout.count("`step") == 1000
    assert fathom.run("profile", "--", *command, "spin").rows[2][-1] == "shapes`spin"
    assert leaked_steps(fathom.run("leaks", "--json", "--", *command, "work")) == [(24000, 1000)]
    fathom.run("dump", "-o", tmp_path / "core", "--", *command, "crash")
    assert re.search(r"crash.*shapes\.c", fathom.run("analyze", tmp_path / "core").stdout)


@both_engines
@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_a_static_program_is_traced_behind_a_wrapper(fathom, compile_program, linking, engine):
    program = compile_program("shapes.c", linking, "-DSTATIC")
    assert_whole(fathom.run(f"-xengine={engine}", "-n", WHOLE, "-c", f"env {program} work", check=True))


@both_engines
@pytest.mark.parametrize("fate", ["deleted", "replaced", "memfd"])
def test_a_program_needs_no_file_on_disk(fathom, waiting, shapes, tmp_path, fate, engine):
    program = shutil.copy(shapes, tmp_path)
    target = waiting(program, *["memfd"][:fate == "memfd"], "wait", "work")
    os.unlink(program)
    if fate == "replaced":
        shutil.copy("/bin/true", program)
    name = "memfd:shapes" if fate == "memfd" else "shapes"
    assert_whole(watch(fathom, target, f"-xengine={engine}", "-n", WHOLE), name)


def test_the_loader_is_followed_as_a_command(fathom, shapes):
    result = fathom.trace(STEPS, "-Z", "-xfollow", "-c", f"sh -c '{LOADER} {shapes} work; true'")
    assert (result.lines, result.stderr) == (["1000"], "")


def test_a_wrapper_itself_can_be_traced(fathom, shapes):
    assert fathom.trace("pid$target:libc:exit:entry { @ = count(); }", "-c", "nice").lines[-1] == "1"
    assert "GLIBC" in fathom.trace("syscall::write:entry /pid == $target/ {}", "-c", f"{LOADER} --version").stdout
    result = fathom.trace("pid$target:bash:main:entry { @ = count(); }", "-c", f"bash -c 'exec {shapes}'")
    assert result.lines == ["1"]


def test_a_wrapper_that_starts_nothing_is_an_error(fathom, shapes):
    result = fathom.run("-n", STEPS, "-c", f"sh -c 'exit 3; exec {shapes}'")
    assert result.status == 1
    assert "exited with status 3 before it had started a program" in result.stderr


@both_engines
@pytest.mark.parametrize("steps, told", [("exec work", "has run another program"),
                                         ("leave exec work", "has run another program"),
                                         ("fork work", "children of pid")])
def test_work_that_is_done_elsewhere_is_told_of(fathom, shapes, steps, told, engine):
    result = fathom.trace(STEPS, f"-xengine={engine}", "-c", f"{shapes} {steps}")
    assert told in result.stderr


def test_a_wrapper_that_forks_is_told_of(fathom, shapes):
    assert "children of pid" in fathom.run("leaks", "--", "sh", "-c", f"{shapes} work; true").stderr
    assert "starts its program as a child" in fathom.run("-n", STEPS, "-c", f"timeout 9 {shapes} work").stderr


@pytest.mark.parametrize("tool", [["-qn", STEPS, "-c"], ["profile", "--"]], ids=["script", "profile"])
def test_a_daemon_is_told_of(fathom, spawn, shapes, tool):
    command = [shapes, "daemon", "wait"]
    tracer = spawn(fathom.path, *tool, *(command if tool[-1] == "--" else [shlex.join(map(str, command))]))
    tracer.wait_until(lambda: not tracer.running, "exiting")
    os.kill(int(re.search(r"has left process (\d+) running", tracer.stderr)[1]), signal.SIGKILL)
