"""Timers under the kernel's limit on sampling, and on CPUs that come and go. The right counts come from the clock."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.guest(programs=["shapes.c"])

LIMIT = Path("/proc/sys/kernel/perf_event_max_sample_rate")
ONLINE = Path("/sys/devices/system/cpu/cpu1/online")
TIMED = """BEGIN { start = timestamp; } PROBE { fired++; }
           PROBE /timestamp - start > 2000000000 && !done/ {
               done = 1; printf("%d %d\\n", fired, timestamp - start); exit(0); }"""


def restoring(path):
    before = path.read_text()
    yield path.write_text
    path.write_text(before)


@pytest.fixture
def set_limit():
    yield from restoring(LIMIT)


@pytest.fixture
def set_online():
    yield from restoring(ONLINE)


def throttled(result):
    return sum(map(int, re.findall(r"(\d+) throttled firing", result.stderr)))


def share_accounted_for(result, period):
    """The emulator itself holds up timers now and then, so this is a little under 1."""
    fired, elapsed = map(int, result.rows[-1][-2:])
    return (fired + throttled(result)) * period / elapsed


@pytest.mark.parametrize("is_lowered_late", [False, True])
def test_a_tick_goes_on_above_the_limit(fathom, set_limit, is_lowered_late):
    if not is_lowered_late:
        set_limit("100")
    tracer = fathom.start("-n", TIMED.replace("PROBE", "tick-2ms"))
    set_limit("100")
    result = tracer.wait()
    assert "so fathom fires it" in result.stderr
    assert 0.5 < share_accounted_for(result, 2e6) < 1.01
    assert throttled(result) < 200


def test_a_slow_timer_goes_on_on_an_idle_cpu(fathom, set_limit):
    set_limit("500")
    result = fathom.trace(TIMED.replace("PROBE", "profile-50"), "-xcpu=1")
    assert 0.6 < share_accounted_for(result, 2e7) < 1.01
    assert throttled(result) < 30


def test_throttled_samples_are_counted(fathom, set_limit):
    set_limit("100")
    result = fathom.trace(TIMED.replace("PROBE", "profile-997"), "-xcpu=1")
    assert throttled(result) > 200
    assert 0.5 < share_accounted_for(result, 1e9 / 997) < 1.05


def test_profile_keeps_under_the_limit(fathom, set_limit, compile_program):
    set_limit("500")
    result = fathom.run("profile", "--", compile_program("shapes.c"), "spin", check=True)
    rate = int(re.search(r"sampling at (\d+) Hz", result.stderr)[1])
    assert rate < 500 and f"at {rate} Hz" in result.lines[0]


def test_profile_counts_what_a_lowered_limit_costs(fathom, spawn, set_limit, compile_program):
    target = spawn(compile_program("shapes.c"), "wait", "spin", "spin", "spin")
    target.wait_for_output("ready")
    tracer = spawn(fathom.path, "profile", "--json", "-p", target.pid)
    tracer.wait_until(lambda: "until Ctrl-C" in tracer.stderr, "starting")
    set_limit("100")
    target.wait()
    result = tracer.wait()
    assert json.loads(result.stdout)["losses"] == throttled(result) > 50


@pytest.mark.parametrize("probe", ["profile-97", "cpc:::cpu_clock-all-10000000"])
@pytest.mark.parametrize("at_start", ["0", "1"])
def test_a_cpu_that_comes_online_is_sampled(fathom, set_online, probe, at_start):
    set_online(at_start)
    tracer = fathom.start("-n", f'{probe} /cpu == 1/ {{ printf("sample"); }}')
    for times in (1, 2):
        set_online("0")
        set_online("1")
        tracer.wait_until(lambda: tracer.stderr.count("CPU 1 has come online") >= times, "telling of the CPU")
        seen = tracer.stdout.count("sample")
        tracer.wait_until(lambda: tracer.stdout.count("sample") > seen + 20, "sampling the CPU")


def test_a_tick_goes_on_without_its_cpu(fathom, set_online):
    tracer = fathom.start("-n", TIMED.replace("PROBE", "tick-10ms"), "-xcpu=1")
    set_online("0")
    assert 0.6 < share_accounted_for(tracer.wait(), 1e7) < 1.01
