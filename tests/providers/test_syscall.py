"""The syscall provider."""

import errno
import re
from pathlib import Path

import pytest


@pytest.fixture
def trace(fathom, compile_program):
    return lambda script: fathom.trace(script, "-c", compile_program("system_calls.c"))


def test_every_call_enters_and_returns_once(trace):
    result = trace("syscall::getppid: /pid == $target/ { @[probeprov, probemod, probename] = count(); }")
    assert result.rows == [["syscall", "vmlinux", "entry", "1000"], ["syscall", "vmlinux", "return", "1000"]]


def test_entry_has_all_six_arguments(trace):
    result = trace('syscall::splice:entry /pid == $target/'
                   '{ printf("%d %d %d %d %d %d", arg0, arg1, arg2, arg3, arg4, arg5); }')
    assert result.lines == ["-1 2 -3 4 5 6"]


def test_return_has_the_result_and_errno(trace):
    result = trace('syscall::mkdirat:entry /pid == $target/ { self->path = arg1; }'
                   'syscall::mkdirat:return /self->path/'
                   '{ printf("%s %d %d\\n", copyinstr(self->path), arg0 < 0, errno); }'
                   'syscall::umask:return /pid == $target && self->calls++/'
                   '{ printf("%o %o %d\\n", arg0, arg1, errno); }')
    assert result.lines == [f"/no/such/place 1 {errno.ENOENT}", "27 27 0"]


def test_a_wildcard_names_each_call_and_skips_an_unknown_number(trace):
    result = trace('syscall:::entry /pid == $target && (self->on |= probefunc == "splice")/'
                   '{ printf("%s\\n", probefunc); }')
    assert result.lines == ["splice", "mkdirat", "umask", "umask", "fchmodat2", "exit_group"]


def test_flow_marks_system_calls(fathom, compile_program):
    result = fathom.run("-F", "-n", "syscall::umask: /pid == $target/", "-c", compile_program("system_calls.c"),
                        check=True)
    assert re.findall(r"(=>|<=) umask", result.stdout) == ["=>", "<="] * 2


def test_the_listing_has_every_call_of_the_headers_under_a_fixed_id(fathom):
    header = Path("/usr/include/x86_64-linux-gnu/asm/unistd_64.h").read_text()
    expected = {name: 4 + 2 * int(number) for name, number in re.findall(r"#define __NR_(\w+) (\d+)", header)}
    listed = {row[3]: int(row[0]) for row in fathom.run("-l", "-n", "syscall:::entry", check=True).rows[1:]}
    assert len(expected) > 300
    assert expected.items() <= listed.items()


def test_a_misspelt_call_gets_a_suggestion(fathom):
    result = fathom.run("-n", "syscall::opeant:entry")
    assert result.status == 1
    assert "did you mean openat?" in result.stderr
