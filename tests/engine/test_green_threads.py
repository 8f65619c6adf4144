"""Programs that make their own stacks and switch between them."""

import re

import pytest

from harness.endurance import leftovers

BUSY = "pid$target:a.out:triple:entry { @[arg0 & 3, ustack(2)] = count(); } tick-50ms { exit(0); }"


@pytest.fixture
def start(spawn, compile_program):
    def started(how):
        target = spawn(compile_program("green_threads.c"), how)
        target.wait_for_output("ready")
        target.send()
        return target
    return started


@pytest.mark.parametrize("how", ["swap", "jump", "copy"])
def test_contexts_that_a_timer_parks_survive_attaches_and_detaches(fathom, start, how):
    target = start(how)
    for _ in range(6):
        result = fathom.trace(BUSY, "-v", "-p", target.pid)
        assert "triple" in result.stdout
        assert "using the process engine" in result.stderr or (how == "copy" and "context of its own" in result.stderr)
    ended = target.wait()
    assert (ended.status, ended.lines) == (0, ["ready", "survived"])


def test_a_context_that_stays_parked_in_a_probe_keeps_the_code_that_it_needs(fathom, start):
    target = start("rarely")
    tracer = fathom.start("-n", "pid$target:a.out:triple:entry { @ = max(ppid); }", "-p", target.pid)
    target.send("\n" * 15)
    tracer.wait_until(lambda: "the output waits for a probe" in tracer.stderr, "finding a parked firing")
    assert re.search(r"keeps .*\d+ kB .* a probe", tracer.stop().stderr)
    assert leftovers(target.pid) > 0
    target.send("\n" * 32)
    ended = target.wait()
    assert (ended.status, ended.lines) == (0, ["ready", "survived"])


@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_a_probe_needs_next_to_none_of_the_threads_stack(fathom, compile_program, engine):
    script = """pid$target:a.out:work:entry, pid$target:a.out:work:return { self->x[tid] = timestamp; }
        pid$target:a.out:work:entry { @[strjoin(copyinstr(arg0), execname), ustack()] = count(); }"""
    result = fathom.trace(script, f"-xengine={engine}", "-c", f"{compile_program('small_stack.c')} 256")
    assert result.lines[:2] == ["survived", "textsmall_stack"] and result.lines[-1] == "100"
