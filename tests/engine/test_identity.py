"""A child that runs in its parent's memory is another process, and never fires as its parent."""

import pytest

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
