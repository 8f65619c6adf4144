"""Why CPython died: fathom dump --on exception, and fathom analyze."""

import os
import signal

import pytest

from harness import procfs
from harness.diagnosis import analyze, dump
from harness.process import run
from harness.programs import PROGRAMS
from harness.pythons import VERSIONS, python_of

PROGRAM = PROGRAMS / "exceptions.py"
CLOSED = 'did not catch Shop.Closed with "no stock of größe 9"'
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="--on exception needs root")


def line_of(comment):
    return next(number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)
                if line.endswith(f"# {comment}"))


@pytest.fixture(params=VERSIONS if os.environ.get("FATHOM_TEST_FULL") else VERSIONS[:1])
def python(request):
    return python_of(request.param)


@pytest.fixture
def report_on(fathom, tmp_path, python):
    return lambda case, *flags: analyze(fathom, dump(fathom, tmp_path, "--small", *flags, "--", python, PROGRAM, case))


def places(exception):
    return [(frame["function"], frame["line"]) for frame in exception["frames"]]


def assert_is_closed_shop(report):
    assert report["verdict"] == "unhandled-exception" and report["missing"] == []
    assert f"{CLOSED}, in unhandled (exceptions.py:{line_of('raising')})" in report["summary"]
    closed, cause = report["crash"]["exceptions"]
    assert places(closed)[0] == ("unhandled", line_of("raising"))
    assert (cause["type"], cause["message"]) == ("KeyError", "'ariel'")
    assert places(cause) == [("look_up", line_of("looking up")), ("unhandled", line_of("calling"))]


@needs_root
def test_unhandled_in_the_main_thread(report_on):
    report = report_on("unhandled", "--on", "exception")
    assert_is_closed_shop(report)
    assert report["crash"]["thread"] == report["process"]


@needs_root
def test_unhandled_in_another_thread_of_a_running_process(fathom, spawn, tmp_path, python):
    target = spawn(python, PROGRAM, "in_thread", "wait")
    target.wait_for_output("ready")
    watcher = spawn(fathom.path, "dump", "--on", "exception", "-o", tmp_path / "core", "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    target.send()
    assert "has an unhandled exception" in watcher.wait().stdout
    result = target.wait()
    assert (result.status, result.lines[-1]) == (0, "went on") and "no stock" in result.stderr
    report = analyze(fathom, tmp_path / "core")
    assert_is_closed_shop(report)
    assert "(Ariel) did not catch" in report["summary"]


@needs_root
@pytest.mark.parametrize(("case", "verdict", "words"), [
    ("from_c", "unhandled-exception", f"""ValueError with "invalid literal for int() with base 10: 'nine'", in from_c (exceptions.py:{line_of('converting')})"""),  # noqa: E501
    ("missing_file", "unhandled-exception", "[Errno 2] No such file or directory: '/no/such/file'"),
    ("memory", "heap-exhaustion", f"(MemoryError), in memory (exceptions.py:{line_of('allocating')})"),
    ("recursion", "stack-exhaustion", f"depth exceeded\", in recursion (exceptions.py:{line_of('recursing')})"),
], ids=["from_c", "missing_file", "memory", "recursion"])
def test_kinds_of_unhandled_exception(report_on, case, verdict, words):
    report = report_on(case, "--on", "exception")
    assert report["verdict"] == verdict and words in report["summary"]


@needs_root
@pytest.mark.parametrize(("wanted", "words"), [
    ("KeyError", f"threw KeyError with \"'ariel'\", in look_up (exceptions.py:{line_of('looking up')})"),
    ("json.JSONDecodeError", "threw json.decoder.JSONDecodeError with \"Expecting property name"),
], ids=["builtin", "qualified"])
def test_thrown(report_on, wanted, words):
    report = report_on("caught", "--on", f"exception={wanted}")
    assert report["verdict"] == "thrown-exception" and words in report["summary"]


@needs_root
@pytest.mark.parametrize(("case", "event", "status"),
                         [("caught", "exception", 0), ("caught", "exception=Error", 0), ("leave", "exception", 3)])
def test_no_cause(fathom, tmp_path, python, case, event, status):
    result = fathom.run("dump", "--on", event, "--", python, PROGRAM, case, cwd=tmp_path)
    assert f"exited with status {status} before" in result.stderr and result.status == 1
    assert list(tmp_path.iterdir()) == []


def test_fatal_error(report_on):
    report = report_on("fatal_error")
    assert report["verdict"] == "abort"
    assert f"the ledger is torn\", in fatal_error (exceptions.py:{line_of('giving up')})" in report["summary"]


def test_overflow_of_the_c_stack(fathom, tmp_path):
    """Later versions count their calls in C, and raise RecursionError."""
    report = analyze(fathom, dump(fathom, tmp_path, "--small", "--", python_of("debian"), PROGRAM, "c_stack"))
    assert report["verdict"] == "stack-exhaustion"
    assert f"__repr__ (exceptions.py:{line_of('overflowing')})" in report["summary"]


@pytest.mark.parametrize("case", ["hook", "thread_hook"])
def test_abort_in_the_hook(report_on, case):
    assert_is_closed_shop(report_on(case))


def test_a_dead_program_that_waits_for_its_threads(fathom, spawn, tmp_path, python):
    target = spawn(python, PROGRAM, "lingering")
    target.wait_until(lambda: "Closed: no stock" in target.stderr and set(procfs.states(target.pid)) == {"S"}, "dying")
    assert_is_closed_shop(analyze(fathom, "-p", target.pid))
    assert_is_closed_shop(analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid)))


def test_a_program_that_goes_on_has_not_died(fathom, spawn, python):
    target = spawn(python, PROGRAM, "own_last_value")
    target.wait_for_output("went on")
    assert "crash" not in analyze(fathom, "-p", target.pid)


def test_the_way_to_a_core_is_told(fathom, tmp_path):
    result = fathom.run("dump", "--", python_of("debian"), PROGRAM, "unhandled", cwd=tmp_path)
    assert result.status == 1 and "give --on exception" in result.stderr


@needs_root
def test_many_processes(fathom, tmp_path):
    command = f"{python_of('debian')} {PROGRAM} from_c; {python_of('debian')} {PROGRAM} unhandled"
    fathom.run("dump", "--on", "exception", "--count", "0", "--small", "-x", "follow", "--", "sh", "-c", command,
               cwd=tmp_path, check=True)
    assert sorted(analyze(fathom, core)["crash"]["exception"] for core in tmp_path.iterdir()) == [
        "Shop.Closed", "ValueError"]


@needs_root
def test_a_wrapper_is_passed(fathom, tmp_path):
    command = ["env", python_of("debian"), PROGRAM, "unhandled"]
    assert_is_closed_shop(analyze(fathom, dump(fathom, tmp_path, "--on", "exception", "--", *command)))


@needs_root
def test_killing_every_part_of_fathom_leaves_the_target_running(fathom, spawn, tmp_path):
    target = spawn(python_of("debian"), PROGRAM, "forever")
    target.wait_for_output("throwing")
    stem = tmp_path / "core"
    watcher = spawn(fathom.path, "dump", "--on", "exception=KeyError", "--small", "--count", "0", "-x", "follow",
                    "-o", stem, "-p", target.pid)
    watcher.wait_until(lambda: len(watcher.stdout.splitlines()) >= 2, "dumping")
    parts = run(["pgrep", "-f", str(stem)]).lines
    assert len(parts) == 3
    for part in parts:
        os.kill(int(part), signal.SIGKILL)
    result = target.wait()
    assert (result.status, result.lines[-1]) == (0, "went on")


def test_a_bad_type_is_refused_and_the_script_is_shown(fathom):
    result = fathom.run("dump", "--on", 'exception=a"b', "--", "true")
    assert result.status == 2 and "takes the name of a type" in result.stderr
    script = fathom.run("dump", "--on", "exception=KeyError", "--show-script", check=True).stdout
    assert '".KeyError"' in script and "python-unwind" in script
