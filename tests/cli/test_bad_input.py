"""Bad input gets one message with the place, the cause and the remedy. Untidy input works."""

import contextlib
import glob
import os
import shutil
import tempfile

import pytest

from harness.process import AS_NOBODY, run

HELLO = 'BEGIN { printf("hello\\n"); exit(0); }'


def assert_refused(result, status, *words):
    assert (result.status, result.stdout) == (status, ""), result.stderr
    assert result.stderr.startswith("fathom: ") and result.stderr.count("fathom: ") == 1, result.stderr
    assert [word for word in words if word not in result.stderr] == [], result.stderr


@pytest.mark.parametrize("arguments, words", [
    ([], "no probes specified"),
    (["-q"], "no probes specified"),
    (["-Y"], "no flag -Y"),
    (["--quiet"], "no flag --quiet"),
    (["-n"], "-n needs a value"),
    (["-n", HELLO, "-p", "apache2"], 'not "apache2"'),
    (["-n", HELLO, "-p", ""], "one process id"),
    (["-n", HELLO, "-c", "echo 'open"], "never closed"),
    (["-l", "-G"], "only one of"),
    (["verison"], "did you mean version?"),
    ([__file__], "put -s before it"),
    ([HELLO], "put -n before it"),
])
def test_wrong_usage(fathom, arguments, words):
    assert_refused(fathom.run(*arguments), 2, words, "--help")


@pytest.mark.parametrize("arguments, words", [
    (["-a"], "anonymous tracing"),
    (["-A"], "anonymous tracing"),
    (["-x", "grabanon"], "anonymous tracing"),
    (["-32"], "64-bit"),
    (["-x", "queit"], "did you mean quiet?"),
    (["-b", "lots"], "bufsize takes a size"),
    (["-x", "bufresize=manual", "-b", "1g"], "at most 256m"),
    (["-s", "/no/such.d"], "/no/such.d: No such file"),
    (["-s", "/"], "Is a directory"),
    (["-s", "/dev/zero"], "over the limit of 16777216 bytes"),
    (["-o", "/no/such/file"], "/no/such/file"),
    (["-q", "-o", "/dev/full"], "No space left"),
    (["-p", 2**31 - 1], str(2**31 - 1)),
    (["-c", "no-such-command"], "no-such-command"),
    (["-C", "-xcpppath=/no/cpp", "-s", "/dev/null"], "cannot run /no/cpp"),
    (["-n", "BEGIN { panic(); }", "-e"], "panic"),
    (["-n", "BEGIN { breakpoint(); }", "-e"], "breakpoint"),
    (["unused"], "unused"),
])
def test_failures_name_their_cause(fathom, arguments, words):
    assert_refused(fathom.run("-n", HELLO, *arguments), 1, words)


def test_a_script_whose_interpreter_is_missing_is_not_called_missing(fathom, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    assert_refused(fathom.run("-n", HELLO, "-c", script), 1, "its interpreter is missing")


@pytest.mark.parametrize("arguments, status, words", [
    (["flow", "--duration", "0s", "--", "true"], 2, "--duration must be above zero"),
    (["flow", "--duration", "1.5", "--", "true"], 2, "with its unit"),
    (["dump", "--on", "memory=0.0G", "--", "true"], 2, "--on memory must be above zero"),
    (["dump", "--duration", "1s", "-p", 2**31 - 1], 2, "give --on"),
    (["flow", "-c", "echo 1"], 2, "put the command last: -- echo 1"),
    (["-b", "1.5m", "-n", HELLO], 1, "whole number"),
    (["-x", "aggrate=1.5s", "-n", HELLO], 1, "whole number"),
    (["-n", "pid$target:libc:malloc:0x3", "-c", "true"], 1, "without 0x"),
    (["-n", HELLO, "-c", "ls", "/etc"], 1, "-c 'ls /etc'"),
    (["-n", HELLO, "-c", "ls -l", "it's here"], 1, r"-c 'ls -l it\'\''s\ here'"),
    (["-n", HELLO, "spare"], 1, "-x argref"),
    (["-n", HELLO, "--", "ls", "-l"], 1, "-c 'ls -l'"),
    (["-n", "pid$target:::entry", "--", "/bin/echo", "1"], 1, "-c '/bin/echo 1'"),
])
def test_near_misses_get_their_remedy(fathom, arguments, status, words):
    assert_refused(fathom.run(*arguments), status, words)


def test_a_process_id_in_the_place_of_a_core(fathom, spawn, tmp_path):
    target = spawn("sleep", "60")
    assert_refused(fathom.run("analyze", target.pid, cwd=tmp_path), 1, f"-p {target.pid}")


def test_times_and_sizes_can_have_fractions(fathom, spawn, tmp_path):
    result = fathom.run("dump", "--on", "memory=1.5G", "--duration", ".05s", "-p", spawn("sleep", "60").pid,
                        cwd=tmp_path)
    assert result.status == 1 and "within the duration" in result.stderr


@pytest.mark.parametrize("arguments, words", [
    (["-D", "X=1", "-s", "a.d"], "-DX=1 has no effect without -C"),
    (["-C", "-D", "X=1", "-n", HELLO], "-DX=1 has no effect: only the files of -s are preprocessed"),
    (["-L", "/no/such", "-n", HELLO], "/no/such: No such file"),
    (["-n", f"#pragma D option libdir=a.d\n{HELLO}"], "a.d: Not a directory"),
])
def test_a_flag_that_does_nothing_is_told_of(fathom, tmp_path, arguments, words):
    (tmp_path / "a.d").write_text(HELLO)
    result = fathom.run("-q", *arguments, cwd=tmp_path, check=True)
    assert result.lines == ["hello"] and words in result.stderr


@pytest.mark.parametrize("text", ["", "/* nothing */\n", "\0", "\x7fELF\x02\x01\x01\0\0\0"])
def test_a_file_with_no_program(fathom, tmp_path, text):
    (tmp_path / "a.d").write_text(text)
    assert_refused(fathom.run("-s", "a.d", cwd=tmp_path), 1, "a.d")


def test_a_failure_of_the_preprocessor_names_the_line(fathom, tmp_path):
    (tmp_path / "a.d").write_text('#!/usr/bin/fathom -Cs\n\n#include "absent.h"\n')
    result = fathom.run("-Cs", "a.d", cwd=tmp_path)
    assert result.status == 1 and "a.d:3:" in result.stderr and "absent.h" in result.stderr


def running_programs():
    programs = set()
    for link in glob.glob("/proc/[0-9]*/exe"):
        with contextlib.suppress(OSError):  # a kernel thread, or a process that has just ended
            programs.add(os.readlink(link))
    assert programs
    return programs


@pytest.mark.parametrize("text", ["BEGIN { ) }", "pid$target::no_such_function:entry { }", 'BEGIN { trace(2 * ""); }'])
def test_a_bad_script_leaves_no_child_behind(fathom, tmp_path, text):
    program = shutil.copy("/bin/touch", tmp_path)
    assert_refused(fathom.run("-n", text, "-c", f"{program} {tmp_path}/ran"), 1)
    assert program not in running_programs()
    assert not (tmp_path / "ran").exists()


def test_lack_of_privilege(fathom):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(fathom.path, folder)
        assert_refused(run([*AS_NOBODY, program, "-n", "syscall::read:entry"], cwd=folder), 1, "root")
        run([*AS_NOBODY, program, "-e", "-n", "syscall::read:entry"], cwd=folder, check=True)


CLEAN = """#!/usr/bin/fathom -s
#pragma D option quiet
/* Überprüfung: 深さ */
BEGIN
{
    printf("café %d\\n", 1 +
           2); // naïve
    exit(0);
}
"""


@pytest.mark.parametrize("flags", [[], ["-C"]])
@pytest.mark.parametrize("text", [CLEAN, CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN,
                                  "\ufeff" + CLEAN.split("\n", 1)[1].replace("\n", "\r\n"), CLEAN.rstrip()],
                         ids=["clean", "crlf", "mark", "mark-and-crlf", "no-last-newline"])
def test_untidy_files_give_the_same_result(fathom, tmp_path, text, flags):
    (tmp_path / "a.d").write_bytes(text.encode())
    result = fathom.run(*flags, "-s", tmp_path / "a.d", check=True)
    assert (result.lines, result.stderr) == (["café 3"], "")


@pytest.mark.parametrize("flags", [[], ["-C"]])
@pytest.mark.parametrize("text, name", [
    ("BEGIN { trace(\u201chi\u201d); }", "U+201C"),
    ("BEGIN { trace(\u2018x\u2019); }", "U+2018"),
    ("BEGIN { trace(2 \u2013 1); }", "U+2013"),
    ("BEGIN { self\u2014>n = 1; }", "U+2014"),
    ("BEGIN {\u00a0exit(0); }", "U+00A0"),
    ("BEGIN\u00a0{ exit(0); }", "U+00A0"),
])
def test_pasted_characters_are_named(fathom, tmp_path, text, name, flags):
    (tmp_path / "a.d").write_bytes(text.encode())
    assert_refused(fathom.run(*flags, "-s", "a.d", cwd=tmp_path), 1, "a.d:1:", name)


def test_a_pasted_dash_before_a_flag_is_named(fathom):
    assert_refused(fathom.run("\u2013n", HELLO), 2, "U+2013")
    assert_refused(fathom.run("-q", "\u2014n", HELLO), 2, "U+2014")


@pytest.mark.parametrize("text", [
    "BEGIN { trace(" + "(" * 100000 + "1" + ")" * 100000 + "); }",
    "BEGIN { trace(" + "!" * 100000 + "1); }",
    "BEGIN { " + "if (1) { " * 100000 + "}" * 100000 + " }",
    "struct a { " + "struct { " * 100000,
], ids=["parentheses", "operators", "blocks", "structs"])
def test_endless_nesting_is_refused_briefly(fathom, tmp_path, text):
    (tmp_path / "a.d").write_text(text)
    result = fathom.run("-es", "a.d", cwd=tmp_path)
    assert_refused(result, 1, "a.d:1:", "nest")
    assert len(result.stderr) < 1000


def test_messages_quote_no_control_character(fathom):
    result = fathom.run("-n", 'BEGIN { trace("\x1b[2J" + ); }')
    assert result.status == 1 and "\x1b" not in result.stderr
