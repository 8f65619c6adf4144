"""Modern system calls under their traditional names."""

import os

import pytest

OURS = "/progenyof($target)/"
NAME_AND_PATH = '{ printf("%s %s\\n", probefunc, copyinstr(arg0)); }'
COUNT = "{ @[probefunc] = count(); }"


@pytest.fixture
def trace(fathom, compile_program, tmp_path):
    program = compile_program("modern_calls.c", "-pthread")
    return lambda script, *flags: fathom.trace(script, *flags, "-c", f"{program} {tmp_path}")


def entries(*names):
    return ", ".join(f"syscall::{name}:entry" for name in names)


def counts(result):
    return {name: int(count) for name, count in result.rows}


def test_arguments_come_in_the_traditional_order(trace):
    result = trace('syscall::open:entry, syscall::mkdir:entry /pid == $target/'
                   '{ printf("%s %o %o\\n", copyinstr(arg0), arg1, arg2); }'
                   'syscall::rename:entry /pid == $target/ { printf("%s %s\\n", copyinstr(arg0), copyinstr(arg1)); }'
                   'syscall::poll:entry /pid == $target/ { printf("%d ms\\n", arg2); }')
    assert result.lines == ["folder 750 0", f"first {os.O_WRONLY | os.O_CREAT:o} 640",
                            f"second {os.O_RDWR | os.O_CREAT:o} 604", "third 0 0", "first last", "2 ms"]
    assert result.stderr == ("fathom: system calls: open fires for openat and openat2; mkdir for mkdirat; "
                             "rename for renameat and renameat2; poll for ppoll\n")


def test_a_return_has_the_arguments_after_the_result(trace):
    result = trace('syscall::mkdir:return /pid == $target/ { printf("%d %s %o\\n", arg0, copyinstr(arg2), arg3); }'
                   'syscall::dup3:return /pid == $target/ { printf("%d %d %d\\n", arg0, arg2, arg3); }')
    assert result.lines == ["0 folder 750", "40 3 40"]


def test_flags_choose_the_name_at_entry_and_return(trace):
    names = ["stat", "lstat", "unlink", "rmdir"]
    result = trace(f'{entries(*names)} /pid == $target/ {{ printf("%s %s ", probefunc, copyinstr(arg0)); }}'
                   'syscall::fstat:entry /pid == $target/ { printf("fstat %d ", arg0); }'
                   + entries("fstat", *names).replace(":entry", ":return")
                   + '/pid == $target/ { printf("%s %d\\n", probefunc, errno); }')
    assert result.lines == ["stat first stat 0", "lstat second lstat 0", "fstat 40 fstat 0", "stat folder stat 0",
                            "lstat third lstat 2", "unlink last unlink 0", "rmdir folder rmdir 0"]


def test_a_thread_is_no_fork_and_a_fork_returns_in_the_child_too(trace):
    result = trace(f"syscall::fork1:, syscall::forkall:, syscall::vfork:, syscall::lwp_create: {OURS}"
                   '{ @[probefunc, probename, pid == $target ? "parent" : "child"] = count(); }')
    assert sorted(result.rows) == sorted(
        [[name, side, "parent", "1"] for name in ("fork1", "vfork", "lwp_create") for side in ("entry", "return")]
        + [[name, "return", "child", "1"] for name in ("fork1", "vfork")])


@pytest.mark.parametrize("names, flags, expected", [
    (["open", "open64"], [], {"open": 3}),
    (["open64"], [], {"open64": 3}),
    (["open", "openat"], [], {"open": 2, "openat": 1}),
    (["open*"], [], {"open": 1, "openat": 1, "openat2": 1}),
    (["open"], ["-x", "nativecalls"], {"open": 1}),
    (["*write"], [], {"pwrite": 1}),
    (["*write*"], [], {"pwrite64": 1}),
    (["lwp_e*", "rexit"], [], {"lwp_exit": 1, "rexit": 1}),
])
def test_each_call_is_counted_once(trace, names, flags, expected):
    assert counts(trace(f"{entries(*names)} /pid == $target/ {COUNT}", *flags)) == expected


def test_a_script_that_matches_every_call_gets_the_modern_names(trace):
    result = trace(f"syscall::open:entry /0/ {{}} syscall:::entry /pid == $target/ {COUNT}")
    assert (counts(result)["open"], counts(result)["openat"], result.stderr) == (1, 1, "")


def test_a_glob_whose_script_reads_the_first_argument_gets_the_path(trace):
    expected = ["open first", "open second", "open third"]
    assert trace(f"syscall::open*:entry /pid == $target/ {NAME_AND_PATH}").lines == expected
    assert trace("syscall:::entry /pid == $target/ { self->first = arg0; } syscall::open*:return /self->first/"
                 + NAME_AND_PATH.replace("arg0", "self->first")).lines == expected


def test_a_glob_whose_script_knows_the_modern_order_keeps_it(trace):
    result = trace('syscall::mkdir*:entry /pid == $target/ { printf("%d %s", (int)arg0, copyinstr(arg1)); }')
    assert result.lines == ["-100 folder"]


def test_the_return_of_exece_is_in_the_new_program(trace):
    result = trace(f"syscall::exec:return, syscall::exece:return {OURS} {{ trace(curpsinfo->pr_psargs); }}")
    assert result.lines == ["true spawned"]


def test_a_name_that_cannot_fire_says_so(trace):
    assert "resolvepath never fires" in trace("syscall::resolvepath:return /0/ {}").stderr
