"""Memory that a probe has read may become unreadable in many ways. The next read is then a fault, and no signal."""

import pytest

SCRIPT = """pid$target:a.out:work:entry { @[copyinstr(arg0)] = count(); } ERROR { @["faults"] = count(); }"""
ENGINES = ["kernel", "process"]


def counts(fathom, compile_program, engine, how):
    result = fathom.trace(SCRIPT, f"-xengine={engine}", "-b", "16k", "-c", f"{compile_program('vanishing.c')} {how}")
    assert result.lines[0] == "survived"
    return {name: int(count) for name, count in result.rows[1:]}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("how", ["munmap", "bare", "mprotect", "mmap", "mremap", "guard", "brk", "shmdt", "truncate",
                                 "truncate-in-child"])
def test_a_page_that_has_gone_is_a_fault(fathom, compile_program, engine, how):
    assert counts(fathom, compile_program, engine, how) == {"text": 400, "faults": 100}


@pytest.mark.parametrize("how, total", [("race", 500400), ("key", 500)])
def test_each_read_is_whole_or_a_fault(fathom, compile_program, how, total):
    seen = counts(fathom, compile_program, "process", how)
    assert seen["text"] >= 400 and seen["text"] + seen.get("faults", 0) == total


@pytest.mark.parametrize("engine", ENGINES)
def test_a_walk_stops_at_a_stack_that_has_gone(fathom, compile_program, engine):
    script = "pid$target:a.out:work:entry { @[ustack()] = count(); }"
    result = fathom.trace(script, f"-xengine={engine}", "-c", compile_program("replaced_stack.c"))
    assert result.lines[0] == "survived" and "call_on" in result.stdout
    assert sum(int(line) for line in result.lines if line.isdigit()) == 200


def test_a_page_that_stays_is_read_with_no_system_call(fathom, compile_program):
    """A second tracer counts them, since a run does not see its own."""
    command = f"{compile_program('vanishing.c')} key"
    counter = "syscall::process_vm_readv:entry /execname == \"vanishing\" && progenyof($target)/ { @ = count(); }"
    inner = f"{fathom.path} -q -s /dev/stdin -c '{command}'"
    result = fathom.run("-qn", counter, "-c", inner, stdin=SCRIPT, check=True)
    assert result.rows[1] == ["text", "500"] and 0 < int(result.lines[-1]) < 250
