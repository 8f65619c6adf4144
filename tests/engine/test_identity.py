"""A probe knows whose it is: a child that runs in its parent's memory is another process, and names and ids change."""

import pytest

from harness.libraries import compile_for

SCRIPT = """
    pid$target:a.out:work:entry {
        @[copyinstr(arg0), !arg1 || (pid == arg1 && tid == arg2) ? "right" : "wrong"] = count(); }
    pid$target:libc:dup2:entry { @["child", pid != $target && tid == pid ? "right" : "wrong"] = count(); }"""
WAYS = ["vfork", "spawn", "clone", "sharer"]


def firings(fathom, compile_program, arguments, *options):
    result = fathom.trace(SCRIPT, *options, "-c", f"{compile_program('borrowers.c')} {arguments}")
    assert result.stderr == ""
    found = {(who, verdict): int(count) for who, verdict, count in result.rows[1:]}
    assert found.pop(("thread", "right")) == int(result.rows[0][1])
    return found


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_a_child_does_not_fire_unless_it_is_followed(fathom, compile_program, engine, how):
    assert firings(fathom, compile_program, how, f"-xengine={engine}") == {("parent", "right"): 20}


@pytest.mark.parametrize("how", WAYS[:3])
def test_a_child_is_told_apart_where_ids_may_not_be_asked_for(fathom, compile_program, how):
    assert firings(fathom, compile_program, f"{how} confined", "-xengine=process") == {("parent", "right"): 20}


@pytest.mark.parametrize("how", WAYS)
def test_a_followed_child_fires_as_itself(fathom, compile_program, how):
    assert firings(fathom, compile_program, how, "-xfollow") == {("parent", "right"): 20, ("child", "right"): 20}


AS_TOLD = "pid$target:a.out:work:entry { @[execname == copyinstr(arg0), uid == arg1, gid == arg2] = count(); }"


def run_renamed(fathom, target, how):
    target.wait_for_output("ready")
    tracer = fathom.start("-xengine=process", "-n", AS_TOLD, "-p", target.pid)
    target.send()
    assert (target.wait().status, tracer.wait().rows) == (0, [["1", "1", "1", "1000"]]), how


@pytest.mark.parametrize("library", ["bookworm", "trixie", "musl"])
def test_names_and_ids_are_right_just_after_each_change(fathom, spawn, library):
    for how in "prctl", "pthread", "file", "early", "ids", "bare":
        run_renamed(fathom, spawn(compile_for(library, "renamed.c"), how), how)


@pytest.mark.parametrize("how", ["prctl", "pthread", "ids"])
def test_names_and_ids_are_asked_for_only_after_a_change(fathom, spawn, compile_program, how):
    target = spawn(compile_program("renamed.c"), how)
    asked = fathom.watch(f"""syscall::prctl:entry /pid == {target.pid} && arg0 == 16/ {{ @["name"] = count(); }}
                             syscall::getuid:entry /pid == {target.pid}/ {{ @["user"] = count(); }}""",
                         lambda: run_renamed(fathom, target, how))
    assert {what: 10 <= int(count) < 30 for what, count in asked.rows} == {"name": True, "user": True}, asked.rows
