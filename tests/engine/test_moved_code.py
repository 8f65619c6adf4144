"""Code that a program has moved to other memory, or made writable. The counts are shapes.c's own."""

import re
from pathlib import Path

import pytest

MOVES = ["mremap", "mmap", "all-code", "headers"]
CALLERS = "pid$target:a.out:step:entry { @[ufunc(uregs[R_PC]), ufunc(ucaller)] = count(); }"
COUNTED = [["shapes`step", "shapes`work", "1000"]]
IN_KERNEL = """pid$target:a.out:step:entry, pid$target:libc:exit:entry /curthread/ { @[probefunc] = count(); }"""


@pytest.fixture
def shapes(compile_program):
    return compile_program("shapes.c")


@pytest.fixture
def attach(fathom, spawn, shapes):
    def trace(move, script, *flags):
        target = spawn(shapes, move, "wait", "work")
        target.wait_for_output("ready")
        tracer = fathom.start(*flags, "-n", script, "-p", target.pid)
        assert target.wait().status == 0
        return tracer.wait()
    return trace


@pytest.mark.parametrize("move", [*MOVES, "writable"])
def test_the_process_engine_probes_and_names_it(attach, move):
    assert attach(move, CALLERS).rows == COUNTED


@pytest.mark.parametrize("move", [*MOVES, "shared"])
def test_jumps_move_with_the_code(fathom, shapes, move):
    result = fathom.trace(CALLERS, "-c", f"{shapes} {move} work")
    assert (result.rows, result.stderr) == (COUNTED, "")


def test_the_process_engine_is_taken_where_uprobes_would_have_been(attach):
    raising = "pid$target:a.out:step:entry /arg0 < 0/ { raise(SIGUSR1); }"
    assert attach("mremap", CALLERS + raising, "-w").rows == COUNTED


@pytest.mark.parametrize("move, cause", [("mremap", "moved"), ("headers", "moved"), ("shared", "moved"),
                                         ("writable", "writable")])
def test_uprobes_that_cannot_fire_are_named(attach, move, cause):
    result = attach(move, IN_KERNEL)
    assert re.search(f"left out 1 site, because uprobes never fire .*{cause}.*: shapes:step:entry\n", result.stderr)
    assert result.rows == [["exit", "1"]]


def test_the_cause_is_given_for_wildcards_too(attach):
    result = attach("all-code", "pid$target:a.out::entry { @ = count(); }", "-xengine=kernel")
    assert re.search(r"left out \d+ sites that wildcards match, because .* moved", result.stderr)


def test_no_jump_is_written_to_shared_memory(attach):
    assert re.search("left out 1 site, .*: shapes:step:entry\n", attach("shared", CALLERS).stderr)


@pytest.mark.parametrize("move", ["mremap", "mmap", "all-code", "shared"])
def test_a_command_survives_copying_its_uprobes(fathom, shapes, move, on_both_kernels):
    result = fathom.trace(IN_KERNEL, "-c", f"{shapes} work {move} work")
    assert re.fullmatch("fathom: left out 1 site, because .* moved .*: shapes:step:entry\n", result.stderr)
    assert result.rows == [["exit", "1"], ["step", "1000"]]


@pytest.mark.parametrize("container", [[], ["unshare", "--pid", "--fork"]], ids=["host", "container"])
def test_a_running_process_survives_copying_its_uprobes(fathom, spawn, shapes, container):
    target = spawn(*container, shapes, "wait", "mremap", "work")
    target.wait_for_output("ready")
    pid = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip() or target.pid
    tracer = fathom.start("-n", IN_KERNEL, "-p", pid)
    target.send()
    tracer.wait_until(lambda: "shapes:step:entry" in tracer.stderr, "naming the probe")
    assert target.wait().status == 0


@pytest.mark.parametrize("move", ["all-code", "headers"])
def test_profiles_and_cores_name_it(fathom, shapes, tmp_path, move):
    assert fathom.run("profile", "--", shapes, move, "spin").rows[2][-1] == "shapes`spin"
    fathom.run("dump", "-o", tmp_path / "core", "--", shapes, move, "crash")
    assert re.search(r"crash.*shapes\.c", fathom.run("analyze", tmp_path / "core").stdout)


def test_code_in_shared_memory_has_names(fathom, shapes):
    result = fathom.trace("pid$target:libc:malloc:entry /arg0 == 24/ { @[ufunc(ucaller)] = count(); }",
                          "-xengine=kernel", "-c", f"{shapes} shared work")
    assert result.rows == [["shapes`step", "1000"]]
