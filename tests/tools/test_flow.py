"""fathom flow: which calls it follows, their nesting and their times."""

import json
import os
import pty
import re
import shutil
import subprocess
import time

import pytest

from harness.apache import PAGE
from harness.process import AS_NOBODY, run


def outline(text):
    """Each call as its depth and the rest of its line, without its time or the program's name."""
    lines = [re.fullmatch(r" *[\d.]+ (?:ns|us|ms|s )  ( *)(?:[\w.]+`)?(.*)", line) for line in text.splitlines()
             if not line.startswith("thread ")]
    return [f"{len(line[1]) // 2} {line[2]}" for line in lines]


@pytest.fixture
def flow(fathom, compile_program):
    def flow(*flags, program="spending.c", words=("repeat",)):
        built = compile_program(program, *(["-fno-optimize-sibling-calls"] if program.endswith(".cc") else []))
        return fathom.run("flow", *flags, "--", built, *words, check=True)
    return flow


REPEATING = ["--from", "spend_repeating", "--only", "spend_*"]


def test_functions_that_nobody_named_are_listed_only_on_request(flow):
    only = ["--only", "a.out", "--only", "libc`gett*"]
    brief, full = flow(*only).stderr, flow(*only, "-v").stderr
    assert brief.count("left out some functions that cannot be probed; -v lists them") == 1 and "_start" not in brief
    assert "_start (starts the program" in full and "gettimeofday (runs in the vDSO)" in full and "-v lists" not in full
    assert flow().stderr.count("left out") == 1


def test_a_span_in_which_nothing_is_kept_is_told_from_none(fathom, compile_program):
    program = compile_program("cramped.c")
    assert "inner ran, but" in fathom.run("flow", "--only", "libc", "--from", "inner", "--", program).stderr
    assert "no calls were seen" in fathom.run("flow", "--only", "libc", "--from", "neighbour", "--", program).stderr


def test_repeats_and_rounds_are_folded_and_system_calls_are_in_place(flow):
    assert outline(flow(*REPEATING).stdout) == [
        "0 spend_repeating", "1 spend_second x5", "2 spend_first", "1 => openat = ENOENT",
        "1 x3:", "2 spend_first", "2 spend_second", "3 spend_first", "1 spend_asleep", "2 => clock_nanosleep = 0"]


def test_no_fold(flow):
    lines = outline(flow(*REPEATING, "--no-fold").stdout)
    assert (len(lines), lines.count("1 spend_second")) == (23, 8)


@pytest.mark.parametrize("flags, expected", [
    (["--depth", "1"], ["0 spend_repeating"]),
    (["--min-time", "190ms"], ["0 spend_repeating", "1 spend_asleep", "2 => clock_nanosleep = 0"]),
    (["--hide", "spend_second", "--hide", "syscall"], ["0 spend_repeating", "1 spend_first x11", "1 spend_asleep"]),
    (["--hide", "a.out"], ["0 => openat = ENOENT", "0 => clock_nanosleep = 0"]),
    (["--hide", "a.out`spend_[fs]*", "--hide", "syscall`open*", "--depth=2"], ["0 spend_repeating", "1 spend_asleep"]),
    (["--to", "spend_second"], ["0 spend_repeating (unfinished)", "1 spend_second", "2 spend_first"]),
])
def test_filters(flow, flags, expected):
    assert outline(flow(*REPEATING, *flags).stdout) == expected


def test_only_takes_a_module(flow):
    lines = outline(flow("--from", "spend_asleep", "--only", "libc").stdout)
    assert "0 usleep" in lines and not any("spend" in line for line in lines)


@pytest.mark.parametrize("negation", "!^")
def test_a_glob_can_exclude_characters(flow, negation):
    lines = outline(flow("--from", "spend_repeating", "--only", f"spend_[{negation}fs]*", "--hide", "syscall").stdout)
    assert lines == ["0 spend_repeating", "1 spend_asleep"]


def test_to_alone_stops_the_run(flow):
    assert outline(flow("--to", "spend_second", "--only", "spend_*", "--hide", "syscall").stdout) == [
        "0 spend_repeating (unfinished)", "1 spend_second", "2 spend_first"]


def test_from_a_function_that_calls_itself(flow):
    result = flow("--from", "tree_branch", "--only", "tree_*", program="call_tree.c", words=[])
    assert outline(result.stdout) == ["0 tree_branch", "1 tree_branch", "2 tree_leaf"]


def test_each_thread_has_its_own_tree(flow):
    result = flow("--from", "tree_root", "--only", "tree_*", "--hide", "syscall", program="call_tree.c",
                  words=["threads"])
    assert result.stdout.count("thread ") == 4
    assert outline(result.stdout) == ["0 tree_root", "1 tree_branch", "2 tree_branch", "3 tree_leaf", "1 tree_leaf"] * 4


@pytest.mark.parametrize("shape", ["jump", "throw"])
def test_calls_that_never_return(flow, shape):
    result = flow("--only", "f_*", "--hide", "syscall", program="flow_shapes.cc", words=[shape])
    assert outline(result.stdout) == ["0 f_outer", "1 f_inner (left)", f"2 f_{shape} (left)", "1 f_leaf"]


def test_json_has_true_durations_that_nest(flow):
    started = time.monotonic_ns()
    document = json.loads(flow(*REPEATING, "--json").stdout)
    (thread,) = document["threads"]
    calls = {document["functions"][call["function"]]["name"]: call for call in thread["calls"]}
    assert (document["version"], document["losses"], len(thread["calls"])) == (1, 0, 23)
    assert 200e6 <= calls["clock_nanosleep"]["duration"] <= calls["spend_asleep"]["duration"]
    assert calls["spend_asleep"]["duration"] < calls["spend_repeating"]["duration"] < time.monotonic_ns() - started
    assert calls["openat"]["error"] == "ENOENT"
    assert sum(one["self"] for one in document["functions"]) == document["total"] == thread["calls"][0]["duration"]


def test_limits_are_told(flow):
    result = flow("--only", "spend_*", "--max-calls", "50", "--no-fold", words=["calls", "300"])
    assert len(outline(result.stdout)) == 50 and "stopped at 50 calls" in result.stderr
    result = flow("--from", "spend_deeply", "--only", "spend_*", words=["deep", "4100"])
    assert len(outline(result.stdout)) == 4096 and "left out 4 calls" in result.stderr


@pytest.mark.parametrize("flags, expected", [
    (["--depth", "2"], ["0 main", "1 spend_climbing", "1 spend_first"]),
    (["--hide", "spend_climbing"], ["0 main", "1 spend_second x10000", "2 spend_first", "1 spend_first"]),
])
def test_the_tree_is_right_after_a_very_deep_recursion(flow, flags, expected):
    result = flow("--only", "main", "--only", "spend_*", "--hide", "syscall", "--from", "main", *flags,
                  words=["climb", "10000"])
    assert (outline(result.stdout), result.stderr) == (expected, "")


def test_a_thread_keeps_its_place_while_thousands_come_and_go(flow):
    result = flow("--only", "spend_*", "--hide", "syscall", words=["crowd", "6000"])
    assert [line for line in outline(result.stdout) if "aside" not in line] == ["0 spend_crowding", "1 spend_first"]


def test_an_empty_flow_and_a_death_are_told(flow):
    result = flow(*REPEATING, words=["crash"])
    assert "no calls were seen from spend_repeating" in result.stderr and "terminated by SIGKILL" in result.stderr


def test_a_commands_flow_starts_with_its_own_calls(flow):
    text = flow("--no-fold").stdout
    assert "`spend_repeating" in text and "=> clock_nanosleep" in text
    assert not re.search(r"_dl_debug_state|=> (gettid|futex)", text)


def test_a_library_that_is_loaded_later_can_be_named(fathom):
    words = ["--from", "PyInit__queue", "--only", "_queue*", "--", "/usr/bin/python3", "-ISc", "import _queue"]
    assert "give -Z" in fathom.run("flow", *words).stderr
    assert "`PyInit__queue" in fathom.run("flow", "-Z", *words, check=True).stdout


def test_without_root_only_the_system_calls_are_missing(fathom, compile_program, public_folder):
    tracer, program = (shutil.copy(file, public_folder) for file in (fathom.path, compile_program("spending.c")))
    plain, hidden = (run([*AS_NOBODY, tracer, "flow", *REPEATING, *flags, "--", program, "repeat"], check=True)
                     for flags in ([], ["--hide", "syscall"]))
    assert outline(plain.stdout)[:4] == ["0 spend_repeating", "1 spend_second x5", "2 spend_first", "1 x3:"]
    assert outline(hidden.stdout) == outline(plain.stdout)
    assert (plain.stderr, hidden.stderr) == ("fathom: left out the system calls, which only root can see\n", "")


def test_sizes_can_be_set(flow):
    assert "records were lost" in flow("-x", "bufsize=64").stderr


def test_the_script_runs_by_itself(fathom, compile_program):
    script = fathom.run("flow", *REPEATING, "--show-script", check=True).stdout
    result = fathom.run("-Fs", "-", "-c", f"{compile_program('spending.c')} repeat", stdin=script, check=True)
    assert result.stdout.count("-> spend_second") == 8


def test_apache(fathom, apache):
    tracer = fathom.start("flow", "--from", "ap_run_create_connection", "--to", "ap_run_process_connection",
                          "-p", apache.pid, ready="")
    tracer.wait_until(lambda: "following apache2" in tracer.stderr, "following")
    assert apache.fetch() == PAGE
    result = tracer.stop()
    names = [line.split(" ", 1)[1] for line in outline(result.stdout)]
    assert result.status == 0 and names[0] == "ap_run_create_connection"
    assert names.index("ap_read_request") < names.index("ap_invoke_handler")
    assert any(name.startswith("=> writev = ") for name in names) and any("unnamed_" in name for name in names)
    assert not any("process_vm_readv" in name for name in names), "the probes' own calls are not Apache's"
    assert apache.fetch() == PAGE


@pytest.mark.parametrize("words, status, message", [
    ("flow", 2, "flow needs a target"),
    ("flow --depth 0 -- true", 2, "--depth takes a whole number from 1 to 4096"),
    ("flow --min-time 5 -- true", 2, "--min-time needs a time with its unit"),
    ("flow --from a --from b -- true", 2, "one function each"),
    ("flow -x quiet -- true", 2, "the option quiet cannot be set here"),
    ("flow -x bufsize=big -- true", 2, "option bufsize takes a size"),
    ("flow --from mian -- PROGRAM", 1, "--from mian names no function in spending (did you mean main?)"),
    ("flow --from mian --only main -- PROGRAM", 1, "--from mian names no function in spending"),
    ("flow --only nothing -- PROGRAM", 1, "--only nothing names no module or function"),
    ("flow --only main --hide {}/ -- PROGRAM", 1, "--hide {}/ names no module or function"),
    ("flow -o /no/such/flow.html -- PROGRAM", 1, "cannot write to /no/such/flow.html"),
    ("profile -o / -- PROGRAM", 1, "cannot write to /"),
    ("profile --calls --off-cpu -- true", 2, "at most one of"),
    ("profile --only libc -- true", 2, "need --calls"),
    ("profile --rate 9999 -- true", 2, "from 1 to 5000"),
    ("profile --event a{b -- true", 2, "--event takes a name"),
    ("profile --event page_fults -- true", 1, "fathom: no probe matches cpc:::page_fults"),
])
def test_bad_input(fathom, compile_program, words, status, message):
    result = fathom.run(*(compile_program("spending.c") if word == "PROGRAM" else word for word in words.split()))
    assert (result.status, result.stdout) == (status, "") and message in result.stderr


def test_a_failed_run_leaves_the_output_file_alone(fathom, tmp_path):
    (tmp_path / "old.html").write_text("precious")
    for name in ["old.html", "new.html"]:
        assert fathom.run("flow", "-o", tmp_path / name, "--", "/no/such/program").status == 1
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.html", "precious")]


def on_terminal(command, **variables):
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env={"TERM": "xterm", **variables}):
        os.close(terminal)
        with pytest.raises(OSError), open(screen, "rb", buffering=0) as stream:  # EIO is a terminal's end
            while True:
                shown += stream.read(65536)
    return shown.decode()


def test_the_status_of_dis_has_the_time_once(fathom):
    shown = on_terminal([fathom.path, "dis", "--duration", "1200ms", "libc`getppid", "--", "/bin/sleep", "60"])
    assert "counting: 1 s" in shown and " s, " not in shown


@pytest.mark.parametrize("words", [["flow", *REPEATING], ["profile", "--calls", "--only", "spend_*"]])
def test_colour_and_status_are_for_terminals(fathom, compile_program, words):
    command = [fathom.path, *words, "--", compile_program("spending.c"), "repeat"]
    colour = re.compile("\033\\[\\d+m")
    shown = on_terminal(command)
    status, _, results = shown.rpartition("\r\033[K")
    assert "following: 0 s" in status and "following" not in results and colour.search(results)
    assert not colour.search(on_terminal(command, NO_COLOR="1"))
    assert "\033" not in on_terminal(command, TERM="dumb")
    result = fathom.run(*command[1:], check=True)
    assert "\033" not in result.stdout + result.stderr
