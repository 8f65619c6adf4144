"""fathom dump --on exception in Java, .NET and Go. tests/managed/test_python_crashes.py has Python."""

import os

import pytest

from harness.diagnosis import analyze, dump
from harness.happenings import DOTNETS, GOS, JAVAS, command_of, place_of

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="--on exception needs root")


def assert_is_refusal(report, runtime, verdict, number):
    assert report["verdict"] == verdict
    assert f'Closed with "no stock of größe {number}"' in report["summary"]
    assert report["summary"].endswith(f"efuse ({place_of(runtime, 'throwing')}).")


@pytest.mark.parametrize(("runtime", "case"), [(runtime, "unhandled") for runtime in [*JAVAS, *DOTNETS]] +
                         [(runtime, "in_thread") for runtime in JAVAS])
def test_unhandled(fathom, tmp_path, runtime, case):
    core = dump(fathom, tmp_path, "--small", "--on", "exception", "--", *command_of(runtime, case))
    assert_is_refusal(analyze(fathom, core), runtime, "unhandled-exception", 9)


@pytest.mark.parametrize("runtime", [*JAVAS, *DOTNETS])
def test_thrown_in_a_running_process(fathom, spawn, tmp_path, runtime):
    target = spawn(*command_of(runtime, "exceptions", "wait"))
    target.wait_for_output("ready")
    core = tmp_path / "core"
    watcher = spawn(fathom.path, "dump", "--small", "--on", "exception=Closed", "-o", core, "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    target.send()
    assert "has thrown the exception, and goes on" in watcher.wait().stdout
    assert target.wait().status == 0
    assert_is_refusal(analyze(fathom, core), runtime, "thrown-exception", 0)


@pytest.mark.parametrize("runtime", JAVAS)
def test_one_that_compiled_code_catches_itself(fathom, spawn, tmp_path, runtime):
    target = spawn(*command_of(runtime, "compiled", "wait", options=("-Xbatch", "-XX:-TieredCompilation")))
    target.wait_for_output("ready")
    core = tmp_path / "core"
    watcher = spawn(fathom.path, "dump", "--small", "--on", "exception=Closed", "-o", core, "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    target.send()
    assert watcher.wait().status == 0 and target.wait().status == 0
    assert "threw Happenings$Closed" in analyze(fathom, core)["summary"]


def test_a_type_of_another_package_is_passed_over(fathom, tmp_path):
    result = fathom.run("dump", "--on", "exception=com.example.Closed", "--", *command_of(JAVAS[0], "exceptions"),
                        cwd=tmp_path)
    assert "exited with status 0 before" in result.stderr


def test_the_way_to_a_core_of_java_is_told(fathom, tmp_path):
    assert "give --on exception" in fathom.run("dump", "--", *command_of(JAVAS[0], "unhandled"), cwd=tmp_path).stderr


@pytest.mark.parametrize("runtime", GOS)
def test_go(fathom, tmp_path, runtime):
    core = dump(fathom, tmp_path, "--small", "--on", "exception", "--", *command_of(runtime, "unhandled"))
    assert 'panicked with "no stock"' in analyze(fathom, core)["summary"]
    result = fathom.run("dump", "--on", "exception=string", "--", *command_of(runtime, "exceptions"), cwd=tmp_path)
    assert "cannot be stopped at a thrown exception" in result.stderr
