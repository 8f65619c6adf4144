"""Where output goes, and in what state it gets there."""

import contextlib
import filecmp
import json
import os
import pty
import shutil
import subprocess

import pytest

from harness.process import TIME_LIMIT, run

HOSTILE = r"""BEGIN {
    s = "a\033[2J\302\233\377\tb";
    printf("\033[1m%s\n", s);
    trace(s);
    @[s] = count();
    setopt(s);
    exit(0);
}"""


def on_terminal(*command):
    """What a terminal is sent by a command that has it as standard output and standard error."""
    screen, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, stderr=terminal, timeout=TIME_LIMIT, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
    return shown


@pytest.mark.parametrize("pipeline", ['"$0" -qn "$1"', '"$0" -qn "$1" | cat'])
def test_traced_control_characters_do_not_reach_a_terminal(fathom, pipeline):
    shown = on_terminal("sh", "-c", pipeline, fathom.path, HOSTILE)
    assert shown.count(b"a\\033[2J\\302\\233\\377\tb") == 4
    assert shown.count(b"\033") == shown.count(b"\033[1m") == 1


def test_a_file_gets_the_bytes_that_were_traced(fathom, tmp_path):
    on_terminal(fathom.path, "-qn", HOSTILE, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes().count(b"a\033[2J\302\233\377\tb") == 3


def test_a_closed_pipe_ends_the_run_quietly(fathom):
    endless = 'tick-1ms { printf("x\\n"); }'
    result = run(["bash", "-c", 'set -o pipefail; "$0" -qn "$1" | head -1', fathom.path, endless])
    assert (result.status, result.stdout, result.stderr) == (0, "x\n", "")


def test_closed_standard_output_is_a_failure(fathom):
    result = run(["sh", "-c", '"$0" -qn "BEGIN { trace(1); exit(0); }" >&-', fathom.path])
    assert result.status == 1 and "cannot write to standard output" in result.stderr


def test_commands_write_in_order_to_the_output_file(fathom, tmp_path):
    fathom.trace('BEGIN { printf("1 "); system("printf %d", 2); printf(" 3"); exit(0); }', "-wo", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "1 2 3\n"


def test_commands_inherit_no_blocked_signal_and_no_descriptor(fathom):
    result = fathom.trace('BEGIN { system("grep ^Sig[BI] /proc/self/status; ls /proc/self/fd"); exit(0); }', "-w")
    blocked, ignored, *descriptors = result.rows
    assert int(blocked[1], 16) == 0 and not int(ignored[1], 16) & 1 << 12
    assert descriptors == [["0"], ["1"], ["2"], ["3"]]


def test_freopen_switches_files_and_comes_back(fathom, tmp_path):
    result = fathom.run("-wqn", """BEGIN {
        printf("first ");
        freopen("log.%d", 1); printf("one ");
        freopen("/no/such/file"); printf("still one");
        freopen("log.%d", 2); printf("gone"); ftruncate(); printf("two");
        freopen(""); printf("last");
        exit(0);
    }""", cwd=tmp_path, check=True)
    assert result.lines == ["first last"] and "cannot open /no/such/file" in result.stderr
    assert [(tmp_path / name).read_text() for name in ("log.1", "log.2")] == ["one still one", "two"]


def test_ftruncate_leaves_a_pipe_alone(fathom):
    text = 'BEGIN { printf("kept "); ftruncate(); printf("too"); exit(0); }'
    result = run(["sh", "-c", '"$0" -wqn "$1" | cat', fathom.path, text])
    assert (result.lines, result.stderr) == (["kept too"], "")


def test_printing_and_clearing_on_a_tick_loses_and_doubles_nothing(fathom, compile_program):
    program = compile_program("flow_shapes.cc")
    result = fathom.trace("""syscall::getppid:entry /pid == $target/ { @[tid % 3] = count(); }
                             tick-2ms, END { printa("%d %@d\\n", @); clear(@); }
                             tick-7ms { printa("%d %@d\\n", @); trunc(@); }""",
                          "-xaggrate=1ms", "-c", f"{program} crowd")
    counts = [int(count) for _, count in result.rows]
    assert (sum(counts), result.stderr) == (4 * 250000, "")
    assert len([count for count in counts if count]) > 3


def test_addresses_of_children_that_are_long_forgotten(fathom, compile_program):
    """Only the last 128 are remembered. Under the sanitizers, this shows that nothing of the others is used."""
    script = 'pid$target::step:entry /copyinstr(arg0) == "child"/ { uaddr(0x1000); @[uaddr(0x2000)] = count(); }'
    result = fathom.trace(script, "-x", "follow", "-c", f"{compile_program('offspring.c')} litter 140")
    assert result.stdout.count("0x1000") == 140
    assert sum(int(row[1]) for row in result.rows if row[0] == "0x2000") == 140


# For each subcommand, words that it accepts, and words that it accepts and then fails on.
RUNS = ["--", "/bin/echo", "ran"]
ABSENT = ["--", "/no/such/program"]
SUBCOMMANDS = {
    "flow": (RUNS, ABSENT),
    "profile": (RUNS, ABSENT),
    "dis libc`write": (RUNS, ABSENT),
    "leaks": (RUNS, ["-p", 2**31 - 1]),
    "leaks --diff=/dev/null": (["/dev/null"], ["/dev/null"]),
    "guard": (RUNS, ABSENT),
    "dump": (RUNS, ABSENT),
    "analyze": (["/dev/null"], ["/dev/null"]),
    "kernel print": (["no_such_symbol"], ["no_such_symbol"]),
    "kernel log": (["--once"], ["--once"]),
    "doctor": (["cpp"], None),
}


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_a_subcommand_checks_its_output_first_and_replaces_it_last(fathom, tmp_path, name):
    working, failing = SUBCOMMANDS[name]
    result = fathom.run(*name.split(), "-o", "/no/such/file", *working)
    assert (result.status, result.stdout) == (1, "") and "/no/such/file: No such file" in result.stderr

    old = tmp_path / "old.txt"
    old.write_text("precious")
    without_log = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /dev/kmsg && exec "$@"', "-"]
    for path in (old, tmp_path / "new.txt") if failing else ():
        result = run([*without_log, fathom.path, *name.split(), "-o", path, *failing])
        assert result.status == 1 and result.stderr.startswith("fathom: ")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.txt", "precious")]

    if "--show-script" in fathom.run(name.split()[0], "--help").stdout and "--diff" not in name:
        showing = [*name.split(), *(["--on", "exception"] if name == "dump" else []), "--show-script"]
        assert fathom.run(*showing, "-o", old, check=True).stdout == ""
        assert old.read_text() == fathom.run(*showing).stdout


def test_a_guard_that_finds_nothing_leaves_no_old_report(fathom, tmp_path):
    (tmp_path / "report").write_text("an old overrun")
    fathom.run("guard", "-o", tmp_path / "report", "--", "true", check=True)
    assert (tmp_path / "report").read_text() == ""


@pytest.mark.parametrize("words", [["--json", "-o", "report"], ["-o", "report.json"]])
def test_a_guard_that_finds_nothing_says_so_in_a_json_file(fathom, tmp_path, words):
    assert fathom.run("guard", *words, "--", "sh", "-c", "exit 3", cwd=tmp_path).status == 3
    report = json.loads((tmp_path / words[-1]).read_text())
    assert report.pop("summary").startswith("no heap corruption found")
    assert report == {"version": 1, "verdict": "nothing-found", "status": 3}


@pytest.mark.parametrize("words", [
    *(f"{name} -o input -- ./input" for name in ("flow", "profile", "dis main", "leaks", "guard", "dump")),
    "flow -o link -- input",
    "profile -o input -- sh input",
    "leaks -o link --diff input /dev/null",
    "leaks -o input --diff /dev/null input",
    "analyze -o link input",
    "-o link -s /dev/null -s input",
    "-o input -l -s input",
    "-o input -n BEGIN -c true -c ./input",
    "-o input -n BEGIN -c input",
    "-o input -h -s /dev/null -s input",
])
def test_an_output_is_never_an_input(fathom, tmp_path, words):
    text = "#!/bin/sh\necho ran\n"
    (tmp_path / "input").write_text(text)
    (tmp_path / "input").chmod(0o755)
    (tmp_path / "link").symlink_to("input")
    result = fathom.run(*words.split(), cwd=tmp_path, env={"PATH": f"/no/such:{tmp_path}:/bin"})
    assert (result.status, result.stdout) == (1, "") and "name another with -o" in result.stderr
    assert (tmp_path / "input").read_text() == text


def test_a_core_does_not_replace_the_program_of_its_process(fathom, spawn, tmp_path):
    program = shutil.copy("/bin/sleep", tmp_path)
    result = fathom.run("dump", "-o", program, "-p", spawn(program, "60").pid)
    assert result.status == 1 and "name another with -o" in result.stderr
    assert filecmp.cmp(program, "/bin/sleep", shallow=False)
