"""Several runs probe the same instructions of one process, and each counts every call, however they come and go."""

import re
import shutil
import signal

import pytest

from harness import endurance
from harness.pool import Pool, descendants_of, private_pool
from harness.process import AS_NOBODY

SCRIPT = """pid$target:a.out:serve:entry { @["calls"] = count(); }
            pid$target:a.out:serve:return { @["returns"] = count(); }
            pool$target:::request { @["markers"] = count(); }"""


@pytest.fixture
def pool(public_folder):
    with Pool(private_pool(public_folder), "grow 1") as started:
        yield started


def start(fathom, engine, *target):
    return fathom.start("-n", SCRIPT, *([f"-xengine={engine}"] if engine else []), *target)


def check_counts(tracer, calls):
    result = tracer.stop()
    assert (result.status, dict(result.rows)) == (0, dict.fromkeys(["calls", "markers", "returns"], str(calls))), result
    messages = [line for line in result.stderr.splitlines()
                if not re.search("matched|rest on them|the same goes", line)]
    assert messages == [] and result.stderr.count("rest on them") <= 1


@pytest.mark.parametrize("leaver", [0, 1], ids=["first leaves first", "second leaves first"])
@pytest.mark.parametrize("engines", [("process", "process"), ("process", "kernel"), ("kernel", "kernel"),
                                     ("kernel", None)], ids=str)
def test_each_counts_what_ran_while_it_was_there(fathom, pool, engines, leaver):
    worker, = descendants_of(pool.pid)
    code = endurance.code_of(worker)
    tracers = []
    for engine, calls in zip(engines, (1, 10)):
        tracers.append(start(fathom, engine, "-p", worker))
        pool.order(f"work {calls}")
    check_counts(tracers[leaver], (11, 10)[leaver])
    pool.order("work 100")
    check_counts(tracers[1 - leaver], (110, 111)[leaver])
    pool.order("work 1")
    assert (endurance.code_of(worker), endurance.leftovers(worker)) == (code, 0)


@pytest.mark.parametrize("killed", [0, 1, 2])
@pytest.mark.parametrize("last", ["process", "kernel"])
def test_one_of_three_is_killed(fathom, pool, killed, last):
    worker, = descendants_of(pool.pid)
    code = endurance.code_of(worker)
    tracers = [start(fathom, engine, "-p", worker) for engine in ("process", "process", last)]
    pool.order("work 1")
    tracers.pop(killed).stop(signal.SIGKILL)
    pool.order("work 10")
    tracers.append(start(fathom, None, "-p", worker))
    pool.order("work 100")
    for tracer, calls in zip(tracers, (111, 111, 100)):
        check_counts(tracer, calls)
    pool.order("work 1")
    assert (endurance.code_of(worker), endurance.leftovers(worker)) == (code, 0)


@pytest.mark.parametrize("engines", [("process",) * 2, ("process",) * 3, ("kernel",) * 2, ("kernel", None)], ids=str)
def test_both_follow_a_tree(fathom, pool, engines):
    tracers = [start(fathom, engine, "-xfollow", "-p", pool.pid) for engine in engines]
    pool.order("work 1", "grow 2", "work 10", "brief 5", "run /nonexistent", f"run {pool.command[0]}")
    for tracer in tracers:
        check_counts(tracer, 37)
    pool.order("work 1")
    assert {endurance.leftovers(pid) for pid in (pool.pid, *descendants_of(pool.pid))} == {0}


def test_uprobes_on_anothers_patches_reach_a_new_worker_and_tell_of_the_gap(fathom, pool):
    first, second = [start(fathom, engine, "-xfollow", "-p", pool.pid) for engine in ("process", "kernel")]
    pool.order("grow 1")
    second.wait_until(lambda: "missed what fired in pool before a new process" in second.stderr, "telling")
    pool.order("work 10")
    assert dict(second.stop().rows) == dict.fromkeys(["calls", "markers", "returns"], "20")
    check_counts(first, 20)


def test_one_follows_a_tree_and_the_other_has_a_worker(fathom, pool):
    worker, = descendants_of(pool.pid)
    for order in slice(None), slice(None, None, -1):
        whole, part = [start(fathom, None, *target)
                       for target in [("-xfollow", "-p", pool.pid), ("-p", worker)][order]][order]
        pool.order("work 10", "brief 3")
        check_counts(whole, 13)
        check_counts(part, 10)


def test_patches_cannot_rest_on_uprobes(fathom, pool):
    first, second = [start(fathom, engine, "-p", descendants_of(pool.pid)[0]) for engine in ("kernel", "process")]
    pool.order("work 3")
    assert "another tracer has a breakpoint there" in second.stop().stderr
    check_counts(first, 3)


@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_a_run_can_itself_be_traced(fathom, pool, engine):
    """It has the shared memory too, which is no leftover of a trace."""
    first = start(fathom, "process", "-xfollow", "-p", pool.pid)
    second = fathom.start("-n", "pid$target:libc:pread64:entry { @ = count(); }", f"-xengine={engine}", "-p", first.pid)
    pool.order("work 3", "brief 2")
    assert int(second.stop().lines[0]) > 0
    pool.order("work 1")
    check_counts(first, 6)


def test_they_need_no_root(fathom, spawn, public_folder):
    program = shutil.copy(fathom.path, public_folder)
    with Pool(private_pool(public_folder), "grow 1", launcher=AS_NOBODY) as pool:
        tracers = []
        for _ in range(2):
            tracers.append(spawn(*AS_NOBODY, program, "-n", SCRIPT, "-xfollow", "-p", pool.pid))
            tracers[-1].wait_until(lambda: "matched" in tracers[-1].stderr, "attaching")
            pool.order("work 3", "brief 2")
        check_counts(tracers[0], 10)
        check_counts(tracers[1], 5)
