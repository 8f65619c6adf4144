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


def test_typed_arguments_lead_into_the_process(fathom, compile_program, tmp_path):
    result = fathom.trace('syscall::openat2:entry /pid == $target/'
                          '{ printf("%d %s %c %o\\n", args[0], stringof(args[1]), args[1][2], args[2]->mode); }'
                          'syscall::ppoll:entry /pid == $target/ { printf("%d\\n", args[2]->tv_nsec); }'
                          'syscall::lxstat:entry /pid == $target/ { printf("%s\\n", copyinstr(args[1])); }',
                          "-c", f"{compile_program('modern_calls.c', '-pthread')} {tmp_path}")
    assert result.lines == ["-100 second c 604", "second", "third", "2000000"]


def test_arguments_on_which_the_calls_disagree_are_longs(trace):
    result = trace('syscall:::entry /pid == $target && probefunc == "splice"/'
                   '{ printf("%d %d %d", args[0], args[5], sizeof(args[0])); }')
    assert result.lines == ["-1 6 8"]


def test_every_listed_type_of_an_argument_is_whole(fathom):
    listing = fathom.run("-lv", "-n", "syscall:::entry", check=True).stdout
    uses = {}
    for call, text in re.findall(r"vmlinux +(\w+) entry\n(.*?)(?=vmlinux|\Z)", listing, re.DOTALL):
        for index, kind in re.findall(r"args\[(\d)\]: (.*(?:struct|int).*\*)", text):
            uses[kind] = f"syscall::{call}:entry {{ trace(sizeof(*args[{index}])); }}"
    assert len(uses) > 12
    fathom.run("-e", "-n", " ".join(uses.values()), check=True)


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


def test_a_call_that_seccomp_denies_has_an_entry_before_its_return(fathom, compile_program):
    result = fathom.trace('syscall::fch*:entry /pid == $target/ { printf("%s(%d)", probefunc, arg0); }'
                          'syscall::fch*:return /pid == $target/ { printf(" %d\\n", errno); }',
                          "-c", f"{compile_program('unusual_calls.c')} denied")
    assert result.lines == [f"fchmod(100) {errno.EROFS}", f"fchmod(101) {errno.EROFS}", f"fchdir(102) {errno.EBADF}",
                            "fchown(103) 0", f"fchdir(104) {errno.EBADF}"]


def test_a_flow_shows_a_denied_call(fathom, compile_program):
    result = fathom.run("flow", "--only", "main", "--", compile_program("unusual_calls.c"), "denied", check=True)
    assert "=> fchmod = EROFS x2" in result.stdout


FROM_CALL = ('syscall::: /pid == $target && (self->on |= probefunc == "%s")/'
             '{ printf("%%s:%%s ", probefunc, probename); }')


def test_a_32_bit_call_is_not_the_64_bit_call_of_its_number(fathom, compile_program):
    result = fathom.trace(FROM_CALL % "umask", "-c", compile_program("unusual_calls.c"))
    assert result.stdout.split() == ["umask:entry", "umask:return", "getuid:entry", "getuid:return", "exit_group:entry"]


def test_a_32_bit_program_fires_only_the_return_of_its_exec(fathom, compile_program, tmp_path):
    source = tmp_path / "small.S"
    source.write_text(".globl _start; _start: mov $20, %eax; int $0x80; mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
    small = compile_program(source, "-m32", "-nostdlib", "-static")
    result = fathom.trace(FROM_CALL % "execve", "-c", f"{compile_program('unusual_calls.c')} exec {small}")
    assert result.stdout.split() == ["execve:entry", "execve:return"]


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
