"""A site that only counts has a counter in the place of its clauses, and gives the same results as those would."""

import pytest

from harness.process import run

STEP = "pid$target:a.out:step:entry"


@pytest.fixture
def pressure(compile_program):
    return compile_program("pressure.c")


@pytest.mark.parametrize("mode", ["free", "shared"])
@pytest.mark.parametrize("tunables", ["", "glibc.pthread.rseq=0"], ids=["with rseq", "without"])
def test_threads_that_are_preempted_and_moved_lose_no_count(fathom, pressure, mode, tunables):
    script = f"""{STEP}, pid$target:libc:syscall:entry {{ @[probefunc] = count(); }}
        tick-5ms {{ printa("%s %@d\\n", @); clear(@); }} END {{ printa("%s %@d\\n", @); }}"""
    result = run(["env", f"GLIBC_TUNABLES={tunables}", fathom.path, "-qn", script, "-xengine=process",
                  "-c", f"{pressure} {mode} 8 200000"], check=True)
    sums = {name: sum(int(count) for other, count in result.rows if other == name) for name, _ in result.rows}
    assert (sums, result.stderr) == ({"step": 1600000, "syscall": 1600000}, "")


def test_keys_are_those_that_the_clauses_would_make(fathom, pressure):
    body = """{ @a[probeprov == "" ? "" : "x"] = count(); }
        DESCRIPTION { @b[probemod, probefunc, probename, -7, 'c', "12345678901234567"] = count(); @c = count(); }
        DESCRIPTION { { @c = count(); } @d["", (unsigned char)300] = count(); }
        BEGIN { @b["pressure", "step", "entry", -7, 'c', "12345678901234567"] = count(); }"""
    description = "pid$target:a.out:step:entry, pid$target:a.out:step:return, pid$target:a.out:work:entry"
    script = ("pid$target:a.out:main:entry " + body).replace("DESCRIPTION", description)
    ours, theirs = (fathom.trace(script, "-xstrsize=10", f"-xengine={engine}", "-c", f"{pressure} free 2 50").rows
                    for engine in ("process", "kernel"))
    assert ours == theirs and ["pressure", "step", "entry", "-7", "99", "1234567890", "101"] in ours


def test_nothing_is_counted_once_the_script_has_ended(fathom, pressure):
    script = f"{STEP} {{ @ = count(); }} pid$target:a.out:step:return /++calls == 1000/ {{ exit(0); }}"
    assert fathom.trace(script, "-xengine=process", "-c", f"{pressure} free 1 100000").rows == [["1000"]]


@pytest.mark.parametrize("how", ["vfork", "clone", "sharer"])
@pytest.mark.parametrize("options, children", [((), 0), (("-xfollow",), 20)])
def test_a_child_counts_only_if_it_is_followed(fathom, compile_program, how, options, children):
    result = fathom.trace("pid$target:a.out:work:entry { @ = count(); }", "-xengine=process", *options,
                          "-c", f"{compile_program('borrowers.c')} {how}")
    assert result.rows[1:] == [[str(int(result.rows[0][1]) + 20 + children)]]
