"""Runs the commands of docs/tour.md and docs/one-liners.md, as they are written there."""

import os
import re

import pytest

from harness import ROOT
from harness.process import FATHOM, run
from harness.programs import PROGRAMS
from harness.pythons import HAS_FUNCTION_PROBES, NO_FUNCTION_PROBES

PATH = f"{FATHOM.parent}:{os.environ['PATH']}"
IS_LIVE = re.compile("matched|following|profiling")

# What each must print while programs/errands.py runs.
ONE_PROCESS = {
    "System calls, counted": r"fsync +1\n",
    "Nanoseconds spent in each system call": r"clock_nanosleep +\d{9}",
    "Failed system calls, by error number": r"openat +2 +\d",
    "Files that it looks for and does not find": "/no/such/errand",
    "Bytes written, by file": r"/errand.log +1234\n",
    "What it writes to standard error": "a complaint",
    "Environment variables that it asks libc for": r"ERRAND_LEVEL +1\n",
    "Sizes given to malloc": r"2097152 \|[@ ]+[1-9]",
    "How long one function takes, in nanoseconds": r"\|@{40} 1\b",
    "The stacks that lead to a system call": "(?s)libc.so.6`fsync.*_PyEval_EvalFrameDefault",
    "Python's functions, counted as they return": r"errands.py +run_errands +1\n",
    "Each file that it opens, as JSON Lines": '{"action":"trace","value":"/no/such/errand"}',
    "Allocated bytes by stack, for a flame graph; with .html, the graph itself": r"Py_BytesMain;.*`malloc 3000\d{3}\n",
    "Where its CPU time goes": r"% +\d+  python3[.\d]*`",
    "What it waits for": r"ms  \S+\.py`",
    "Where it touches new memory": r"page_faults.*: \d+ samples\n.*\n.*libc.so.6`",
    "Exact calls and times of some functions": " 1  libc.so.6`getaddrinfo",
    "All that one function does in libc": "(?s)libc.so.6`getaddrinfo.*libc.so.6`malloc",
}
WHOLE_MACHINE = {
    "New programs, with their arguments": "sleep 77",
    "Programs that could not be started": "/no/such/program: error 2",
    "Who signals whom": "python3 sends 15 to sleep",
    "System calls, by program": r"python3 +\d",
    "Who deletes files": "python3 errand.log",
    "Sizes of reads, by program": r"python3 *\n +value",
    "Who is on the CPUs": r"python3 +\d",
    "The kernel's busiest functions": r"vmlinux`\w+ +\d",
    "Who wakes whom": r"python3 +\S+ +\d+\n|\S+ +python3 +\d+\n",
    "Microseconds of waiting for a CPU": r"\|@",
    "Microseconds that each disk takes": r"vda *\n +value",
    "Who connects where": r"python3 to 127.0.0.1:\d",
}

# What each section's commands must print, or leave in a file.
TOUR = {
    "What does it ask of the kernel?": r"(statx|newfstatat) +\d",
    "Which files does it read?": "/etc/passwd",
    "Who wants that file?": "(?s)`getpwuid.*`__libc_start_main",
    "What does that function do?": "(?s)`getpwuid\n.*=> openat = 3.*=> close = 0",
    "All of it, as a picture": '(?s)"title":"Flow of ls -ld /".*"getpwuid"',
    "Where does the time go?": r"(?s)of ls -lR /usr/share: \d+ samples.*vmlinux`.*class Chart",
    "How often, exactly?": r" [1-9]\d*  libc.so.6`strlen",
    "With what arguments?": r"uid 0 is root",
    "A service of many processes": r"(?s)(apache2 +\d+ +\d+\s+){2}.*apache2 \(pid \d+\).*`ap_process_async_request",
}


def sections(page):
    """The text of each section's shell blocks, by its heading."""
    parts = re.split(r"^## (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.MULTILINE)
    blocks = ["".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)) for text in parts[2::2]]
    return {heading: commands for heading, commands in zip(parts[1::2], blocks) if commands}


def one_liners(heading):
    return dict(re.findall(r"# (.*)\n(.*)\n", sections("one-liners.md")[heading]))


def files_in(folder):
    return "".join(file.read_text() for file in sorted(folder.iterdir()))


def test_every_command_has_an_expectation():
    assert list(sections("one-liners.md")) == ["One process", "The whole machine"]
    assert list(one_liners("One process")) == list(ONE_PROCESS)
    assert list(one_liners("The whole machine")) == list(WHOLE_MACHINE)
    assert len(ONE_PROCESS) + len(WHOLE_MACHINE) >= 30
    assert list(sections("tour.md")) == list(TOUR)


@pytest.mark.parametrize("heading", TOUR)
def test_the_tour(heading, tmp_path):
    commands = "trap 'test $? = 0 || kill $server' EXIT\n" + sections("tour.md")[heading]
    result = run(["sh", "-ec", commands], cwd=tmp_path, env={"PATH": PATH, "LC_ALL": "C.UTF-8"}, check=True)
    assert re.search(TOUR[heading], result.stdout + files_in(tmp_path))


def watch_errands(spawn, folder, commands, *words):
    """The result of each command, having run beside the errands."""
    errands = spawn("/usr/bin/python3", PROGRAMS / "errands.py", *words, cwd=folder)
    errands.wait_for_output("waiting")
    tracers = [spawn("sh", "-c", f"exec {command}", cwd=folder, env={"PATH": PATH, "PID": str(errands.pid)})
               for command in commands]
    for tracer in tracers:
        tracer.wait_until(lambda: IS_LIVE.search(tracer.stderr), "enabling its probes")
    errands.send()
    assert errands.wait().status == 0
    return [tracer.stop() for tracer in tracers]


@pytest.mark.parametrize("title", ONE_PROCESS)
def test_one_process(spawn, tmp_path, title):
    if ":::function-" in one_liners("One process")[title] and not HAS_FUNCTION_PROBES:
        pytest.skip(NO_FUNCTION_PROBES)
    (result,) = watch_errands(spawn, tmp_path, [one_liners("One process")[title]])
    assert result.status == 0 and "error on" not in result.stderr
    assert re.search(ONE_PROCESS[title], result.stdout + files_in(tmp_path))


@pytest.mark.guest
def test_the_whole_machine(spawn, tmp_path):
    """All at once, since the errands are slow under emulation."""
    commands = one_liners("The whole machine")
    results = dict(zip(commands, watch_errands(spawn, tmp_path, commands.values(), "/dev/vda")))
    assert {title: result for title, result in results.items()
            if result.status != 0 or "error on" in result.stderr
            or not re.search(WHOLE_MACHINE[title], result.stdout)} == {}
