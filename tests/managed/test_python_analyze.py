"""fathom analyze on CPython, live and from a small core."""

import os
import re
import signal

import pytest

from harness import procfs
from harness.conda import conda_environment
from harness.diagnosis import analyze, dump, functions, settle
from harness.programs import PROGRAMS
from harness.pythons import VERSIONS, python_of

GALLERY = PROGRAMS / "gallery.py"


def line_of(comment):
    return next(number for number, line in enumerate(GALLERY.read_text().splitlines(), 1)
                if line.endswith(f"# {comment}"))


@pytest.fixture(params=VERSIONS)
def python(request):
    return python_of(request.param)


@pytest.fixture
def reports(fathom, spawn, tmp_path, python):
    def on(case, sleeps=True):
        target = spawn(python, GALLERY, case)
        target.wait_for_output("ready")
        if sleeps:
            settle(target)
        return [analyze(fathom, "-p", target.pid), analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid))]
    return on


def thread_named(report, name):
    return next(thread for thread in report["threads"] if thread["name"] == name)


def main_thread(report):
    return next(thread for thread in report["threads"] if thread["id"] == thread["process"])


def test_locks_in_a_cycle(reports):
    live, core = reports("locks")
    for report in live, core:
        ariel, main = thread_named(report, "Ariel \N{SHARK}"), main_thread(report)
        assert report["verdict"] == "deadlock" and sorted(report["chain"]) == sorted([ariel["id"], main["id"]])
        assert (ariel["object"], ariel["owners"]) == ("Lock second", [main["id"]])
        assert (main["object"], main["owners"]) == ("Lock first", [ariel["id"]])
        assert ariel["place"] == main["place"] == f"cross (gallery.py:{line_of('crossing')})"
        assert not thread_named(report, "ticker")["stuck"] and report["missing"] == []
    assert live["signature"] == core["signature"]


def test_recursive_locks_in_a_cycle(reports):
    for report in reports("recursive_locks"):
        ariel = thread_named(report, "Ariel")
        assert report["verdict"] == "deadlock" and ariel["owners"] == [main_thread(report)["id"]]
        assert ariel["object"].startswith("RLock 0x") and ariel["place"].endswith(f":{line_of('taking')})")


def test_the_holder_of_a_lock_is_not_guessed(reports):
    for report in reports("bare_locks"):
        assert report["verdict"] == "unknown" and "if each holds the other's lock" in report["summary"]
        assert [thread["owners"] for thread in report["threads"]] == [[], [], []]


def test_a_join_in_a_cycle(reports):
    for report in reports("join"):
        main = main_thread(report)
        assert report["verdict"] == "deadlock" and main["wait"] == "join"
        assert main["owners"] == [thread_named(report, "Ariel")["id"]]
        assert main["place"] == f"join (gallery.py:{line_of('joining')})"


def test_a_cycle_through_a_native_lock(reports):
    for report in reports("native_lock"):
        main = main_thread(report)
        assert report["verdict"] == "deadlock" and main["object"].startswith("mutex 0x")
        assert main["place"] == f"native_lock (gallery.py:{line_of('going native')})"
        assert thread_named(report, "Ariel")["object"] == "Lock first"


def test_who_waits_for_a_condition_has_let_go_of_its_lock(reports):
    for report in reports("let_go"):
        assert thread_named(report, "Ariel")["wait"] == "condition"
        assert thread_named(report, "Ferdinand")["owners"] == [main_thread(report)["id"]]
        assert report["verdict"] == "blocked"


def test_a_sleep_with_the_gil_blocks(fathom, spawn, python):
    """Who wants the GIL wakes every 5 ms to ask again, and may be caught at that."""
    target = spawn(python, GALLERY, "gil")
    target.wait_for_output("ready")
    found = []
    target.wait_until(lambda: found.append(analyze(fathom, "-p", target.pid)) or (
        found[-1]["verdict"] == "blocked" and main_thread(found[-1])["wait"] == "system-call"), "blocking")
    ariel, main = thread_named(found[-1], "Ariel"), main_thread(found[-1])
    assert (ariel["object"], ariel["owners"]) == ("the GIL", [target.pid])
    assert main["place"] == f"gil (gallery.py:{line_of('with the GIL')})"


def test_threads_that_take_turns_are_healthy(fathom, spawn, python):
    target = spawn(python, GALLERY, "busy")
    target.wait_for_output("ready")
    target.wait_until(lambda: procfs.states(target.pid).count("R") == 1, "sleeping")
    for _ in range(3):
        report = analyze(fathom, "-p", target.pid)
        assert report["verdict"] == "healthy", report["summary"]
        assert thread_named(report, "Miranda")["place"].startswith("spin (gallery.py:")


def test_an_idle_server_is_healthy(reports):
    for report in reports("idle"):
        assert report["verdict"] == "healthy", report["summary"]
        assert thread_named(report, "Miranda")["wait"] == "condition"


def test_tasks_that_cannot_be_seen_are_not_called_healthy(reports):
    for report in reports("tasks"):
        assert report["verdict"] == "unknown" and "it runs asyncio," in report["summary"]


def test_a_native_fault_has_its_caller(fathom, tmp_path, python):
    report = analyze(fathom, dump(fathom, tmp_path, "--small", "--", python, GALLERY, "fault"))
    assert report["verdict"] == "null-dereference"
    assert report["summary"].endswith(f"called from Python's fault (gallery.py:{line_of('faulting')}).")
    names = functions(report["stacks"][0])
    assert names.index("ffi_call") < names.index("fault") < names.index("Py_BytesMain")


def unfolded(stack):
    frames = []
    for frame in stack["frames"]:
        frames.append(frame)
        assert frame["period"] or not frame["folded"]
        frames += frames[-frame["period"]:] * (frame["folded"] // frame["period"]) if frame["folded"] else []
    return frames


@pytest.mark.parametrize("case", ["layers", "locks", "join", "idle", "tasks"])
def test_frames_are_those_that_python_tells(fathom, spawn, python, tmp_path, case):
    target = settle(spawn("sh", "-c", 'exec "$@" 2>"$0"', tmp_path / "told", python, GALLERY, case))
    report = analyze(fathom, "-p", target.pid)
    os.kill(target.pid, signal.SIGUSR1)
    target.wait_until(lambda: "in <module>\n" in (tmp_path / "told").read_text(), "telling")
    told = (tmp_path / "told").read_text().encode().decode("unicode_escape")
    theirs = [re.findall(r'File "(.*)", line (\d+) in (.*)', thread) for thread in told.split("\n\n")]
    ours = [[(frame["file"], str(frame["line"]), frame["function"].rpartition(".")[2])
             for frame in unfolded(stack) if frame["managed"]]
            for stack in report["stacks"] for _ in stack["threads"]]
    assert sorted(ours) == sorted(theirs)


def test_frames_lie_among_the_native_ones(reports):
    for report in reports("layers"):
        frames = unfolded(report["stacks"][0])
        runs = "".join("P" if frame["managed"] else "n" for frame in frames)
        names = [frame["function"] for frame in frames if frame["managed"]]
        assert names == ["descend"] * 81 + ["Layers.generate", "Layers.größe", "Layers.__init__", "<module>"]
        # A generator that list() runs, and a key that sorted() calls, each take a new call of the interpreter.
        assert re.fullmatch(r"n+P{82}n+Pn+Pn*Pn+", runs)
        assert len(report["stacks"][0]["frames"]) < 80


if os.environ.get("FATHOM_TEST_FULL"):
    @pytest.mark.parametrize("package, words", [("python=3.10", "not CPython 3.11 or later"),
                                                ("python-freethreading=3.14", "free-threaded CPython 3.14")])
    def test_a_version_that_is_not_known_is_named(fathom, spawn, package, words):
        target = settle(spawn(conda_environment(package) / "bin/python3", GALLERY, "locks"))
        report = analyze(fathom, "-p", target.pid)
        assert report["verdict"] == "unknown" and words in report["missing"][0]
        assert not any(frame["managed"] for stack in report["stacks"] for frame in stack["frames"])
        assert "Py_BytesMain" in functions(report["stacks"][0])
