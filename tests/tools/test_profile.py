"""fathom profile: samples, events, waits and exact calls."""

import json
import time
from pathlib import Path

import pytest

from harness import procfs


@pytest.fixture
def profile(fathom, compile_program):
    """The JSON, with the functions by name, and each stack as its names."""
    def run(*flags, words):
        result = fathom.run("profile", "--json", *flags, "--", compile_program("spending.c"), *words, check=True)
        document = json.loads(result.stdout)
        assert (document["version"], document["losses"]) == (1, 0)
        assert sum(stack["self"] for stack in document["stacks"]) == document["total"]
        for stack in document["stacks"]:
            stack["frames"] = [document["functions"][index]["name"] for index in stack["frames"]]
        return document, {function["name"]: function for function in document["functions"]}
    return run


@pytest.mark.parametrize("mode", ["spin", "fork"])
def test_samples_fall_where_the_time_goes(profile, mode):
    document, functions = profile(words=[mode])
    assert document["unit"] == "samples"
    assert 2 < functions["spend_much"]["self"] / functions["spend_little"]["self"] < 8
    hottest = max(document["stacks"], key=lambda stack: stack["self"])["frames"]
    assert (hottest[0], hottest[-2:]) == ("spending", ["main", "spend_much"])


def test_off_cpu_time_goes_to_the_stack_that_waited(profile):
    document, functions = profile("--off-cpu", words=["sleep"])
    assert document["unit"] == "nanoseconds" and functions["spend_asleep"]["total"] >= 199e6
    assert functions["do_nanosleep"]["self"] >= 199e6 and functions["do_nanosleep"]["kind"] == "kernel"


def test_the_text_of_off_cpu_time_ranks_the_programs_own_functions(fathom, compile_program):
    result = fathom.run("profile", "--off-cpu", "--top", 0, "--", compile_program("spending.c"), "sleep", check=True)
    costs = [row[-1] for row in result.rows if row[0].endswith("%") and row[0] != "0.0%"]
    assert "spending`spend_asleep" in costs and all(name.startswith("spending`") for name in costs[:1])
    assert "nanosleep" not in result.stdout and "schedule" not in result.stdout


def test_a_wait_that_outlasts_the_run_is_counted(fathom, spawn):
    started = time.monotonic_ns()
    tracer = spawn(fathom.path, "profile", "--off-cpu", "--json", "--", "sleep", "100")
    children = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children")
    tracer.wait_until(lambda: any(procfs.waiting_in(int(child), "clock_nanosleep")
                                  for child in children.read_text().split()), "its command's sleep")
    time.sleep(0.5)
    result = tracer.stop()
    assert result.status == 0 and 500e6 <= json.loads(result.stdout)["total"] < time.monotonic_ns() - started


def test_a_wait_that_began_before_the_run_is_told_of(fathom, spawn):
    target = spawn("sleep", "100")
    target.wait_until(lambda: procfs.waiting_in(target.pid, "clock_nanosleep"), "its sleep")
    result = fathom.run("profile", "--off-cpu", "--duration", "20ms", "-p", target.pid, check=True)
    assert "1 of 1 threads began to wait before the run" in result.stderr


def test_a_descendant_is_profiled_after_its_parent_has_ended(fathom, compile_program):
    """cat ends when the orphan does."""
    shell = f"( (sleep 0.05; exec {compile_program('spending.c')} touch) & ) | cat >/dev/null"
    result = fathom.run("profile", "--event", "page_faults", "--json", "--", "sh", "-c", shell, check=True)
    functions = {function["name"]: function for function in json.loads(result.stdout)["functions"]}
    assert abs(functions["spend_touching"]["self"] - 500) <= 2


def test_a_duration_ends_the_run_of_a_command(fathom):
    result = fathom.run("profile", "--off-cpu", "--duration", "50ms", "--json", "--", "sleep", "1000", check=True)
    assert json.loads(result.stdout)["unit"] == "nanoseconds"


@pytest.mark.parametrize("event, samples", [("page_faults", 500), ("page-faults", 500), ("page_faults-user-10", 50)])
def test_events(profile, event, samples):
    _, functions = profile("--event", event, words=["touch"])
    assert abs(functions["spend_touching"]["self"] - samples) <= 2


def test_calls_are_exact_and_time_is_split(profile):
    _, functions = profile("--calls", "--only", "spend_*", words=["repeat"])
    assert [functions[f"spend_{name}"]["calls"] for name in ["repeating", "second", "first"]] == [1, 8, 11]
    asleep, sleep = functions["spend_asleep"], functions["clock_nanosleep"]
    assert sleep["self"] >= 200e6 and asleep["total"] == asleep["self"] + sleep["total"]


def test_recursion_counts_once_in_the_total(profile):
    _, functions = profile("--calls", "--only", "spend_*", words=["deep", "50"])
    assert functions["spend_deeply"]["calls"] == 50
    assert functions["spend_deeply"]["total"] == functions["spend_deeply"]["self"]


def test_the_top_list(fathom, compile_program):
    result = fathom.run("profile", "--top", "2", "--", compile_program("spending.c"), "spin", check=True)
    assert result.lines[0].startswith("CPU profile at 997 Hz of spending spin: ")
    assert [row[-1] for row in result.rows[1:]] == ["FUNCTION", "spending`spend_much", "spending`spend_little", "all"]


def test_a_duration_ends_the_run_and_spares_the_process(fathom, spawn):
    sleeper = spawn("sleep", "100")
    sleeper.wait_until(lambda: open(f"/proc/{sleeper.pid}/syscall").read().startswith("230 "), "sleeping")
    started = time.monotonic()
    result = fathom.run("profile", "--duration", "200ms", "-p", sleeper.pid, check=True)
    assert time.monotonic() - started >= 0.2 and sleeper.running and "no samples" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--off-cpu"], ["--calls"], ["--event", "page_faults"]])
def test_the_scripts_compile_by_themselves(fathom, flags):
    script = fathom.run("profile", *flags, "--show-script", check=True).stdout
    assert "$target" in script and "${" not in script
    fathom.run("-es", "-", "-c", "true", stdin=script, check=True)
