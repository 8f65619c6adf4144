"""leaks on many processes."""

import json
import signal

import pytest

from harness.prefork import Prefork, container_cgroup, inner_id, unique_copy, watching
from harness.process import NOBODY, run

IN_PROCESS = ("-x", "engine=process")
ENGINES = [pytest.param(IN_PROCESS, id="process"),
           pytest.param(("-x", "engine=kernel"), id="kernel", marks=pytest.mark.guest(programs=["prefork"]))]


@pytest.fixture
def program(public_folder):
    return unique_copy(public_folder)


def held_by(report, function):
    """Bytes and blocks, by the id of the process."""
    held = {}
    for stack in report["stacks"]:
        assert sum(share["bytes"] for share in stack["shares"]) == stack["bytes"]
        if any(frame["function"] == function for frame in stack["frames"]):
            for share in stack["shares"]:
                assert report["processes"][share["process"]]["pid"] == share["pid"]
                size, blocks = held.get(share["pid"], (0, 0))
                held[share["pid"]] = (size + share["bytes"], blocks + share["blocks"])
    assert sum(process["bytes"] for process in report["processes"]) == report["bytes"]
    return held


def snapshot(tracer):
    count = tracer.stdout.count("\n")
    tracer.signal(signal.SIGUSR1)
    tracer.wait_until(lambda: tracer.stdout.count("\n") > count, "reporting")
    return json.loads(tracer.stdout.splitlines()[-1])


@pytest.mark.parametrize("engine", ENGINES)
def test_each_process_has_a_heap_of_its_own(program, spawn, engine):
    """The workers get the same addresses from their allocators."""
    server = Prefork(spawn(program, 4, NOBODY))
    with watching("leaks", "--json", "-x", "follow", *engine, "-p", server.pid) as tracer:
        steady, threaded = server.order("r0", "r0", "E0"), server.order("t1", "r1")
        exited, replaced = server.order("r2", "x2"), server.order("r3", "e3", "r3")
        heir = server.order("f4", "i4", "r4")
        result = tracer.stop()
    report = json.loads(result.lines[-1])
    assert held_by(report, "handle_request") == {steady: (3000, 3), threaded: (2002, 2), exited: (2004, 2),
                                                 replaced: (1003, 1), heir: (1004, 1)}
    assert held_by(report, "leak_in_master") == {server.pid: (5000, 1)}
    assert [process["pid"] for process in report["processes"] if process["ended"]] == [exited]
    assert {process["command"] for process in report["processes"]} == {program.name}
    assert (report["version"], report["gaps"], report["losses"], report["missed_blocks"]) == (2, [], 0, 0)


@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_the_room_of_a_process_that_has_ended_is_used_again(program, spawn, engine):
    server = Prefork(spawn(program, 3))
    with watching("leaks", "--json", "--every", "1s", "--blocks", 1024, "-xfollow", f"-xengine={engine}", "-p",
                  server.pid) as tracer:
        workers = []
        for number in range(3):
            workers.append(server.order(f"m{number}", f"x{number}"))
            reports = tracer.stdout.count("\n")
            tracer.wait_until(lambda: number == 2 or tracer.stdout.count("\n") >= reports + 3, "going on")
        report = json.loads(tracer.stop().lines[-1])
    assert {pid: blocks for pid, (_, blocks) in held_by(report, "handle_request").items()} == dict.fromkeys(workers,
                                                                                                            801)
    assert (report["losses"], report["missed_blocks"]) == (0, 0)


def test_growth_leaves_out_what_has_ended(fathom, program, spawn, tmp_path):
    server = Prefork(spawn(program, 3))
    with watching("leaks", "--json", "--save", tmp_path / "heap", *IN_PROCESS, "--name", program.name) as tracer:
        stays = server.order("r1", "r0")
        assert len(held_by(snapshot(tracer), "handle_request")) == 2
        server.order("x1", "x2", "r0", "r0")
        growth = snapshot(tracer)
        assert tracer.stop().status == 0
    assert held_by(growth, "handle_request") == {stays: (2000, 2)}
    saved = ["--diff", tmp_path / "heap.1.json", tmp_path / "heap.2.json"]
    assert json.loads(fathom.run("leaks", "--json", *saved, check=True).stdout)["stacks"] == growth["stacks"]
    text = fathom.run("leaks", "-o", tmp_path / "heap.folded", *saved, check=True).stdout
    assert f"\n  {program.name} (pid {stays}): +2,000 bytes in +2 blocks\n    leak_request" in text
    assert (tmp_path / "heap.folded").read_text().startswith(f"{program.name} (pid {stays});")

    damaged = json.loads(saved[1].read_text())
    damaged["stacks"][0]["shares"][0]["process"] = 99
    saved[1].write_text(json.dumps(damaged))
    assert '"shares" is missing or wrong' in fathom.run("leaks", *saved).stderr


def test_a_command_is_followed_through_its_wrapper(fathom, program, tmp_path):
    for name, orders in [("less", "r0 r1\n"), ("more", "r0 r1 r1 r1\n")]:
        result = fathom.run("leaks", "--save", tmp_path / name, "-x", "follow", *IN_PROCESS, "--", "sh", "-c",
                            f"exec {program} 2", stdin=orders, check=True)
    assert ", ended): 3,003 bytes in 3 blocks" in result.stdout and "  sh (pid" not in result.stdout
    assert "Of that, processes that have ended left " in result.stdout and "Incomplete" not in result.stdout
    saved = ["--diff", tmp_path / "less.1.json", tmp_path / "more.1.json"]
    assert json.loads(fathom.run("leaks", "--json", *saved, check=True).stdout)["bytes"] == 2002


def test_several_ids_and_a_snapshot_of_one(fathom, program, spawn, tmp_path):
    server = Prefork(spawn(program, 3))
    first, second = server.order("r0"), server.order("r1")
    for name, targets in [("one", ["-p", first]), ("two", ["-p", first, "-p", second])]:
        with watching("leaks", "--save", tmp_path / name, *targets) as tracer:
            server.order("r0", "r1", "r2")
            assert tracer.stop().status == 0
    one, two = (tmp_path / f"{name}.1.json" for name in ["one", "two"])
    assert json.loads(one.read_text())["version"] == 1 and "shares" not in one.read_text()
    assert held_by(json.loads(two.read_text()), "handle_request") == {first: (1000, 1), second: (1001, 1)}
    assert json.loads(fathom.run("leaks", "--json", "--diff", one, two, check=True).stdout)["bytes"] == 1001


@pytest.mark.guest(programs=["prefork"])
def test_a_container_is_followed_from_outside_by_its_cgroup(program, spawn):
    with container_cgroup() as (cgroup, launcher):
        server = Prefork(spawn(*launcher, program, 1))
        with watching("leaks", "--json", "--cgroup", cgroup) as tracer:
            old, new = server.order("r0"), server.order("f1", "r1", "r1")
            report = json.loads(tracer.stop().lines[-1])
        held = {inner_id(pid): amounts for pid, amounts in held_by(report, "handle_request").items()}
        server.process.wait()
    assert held == {old: (1000, 1), new: (2002, 2)}
    assert not any(process["ended"] for process in report["processes"])


@pytest.mark.guest(programs=["prefork"])
@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_an_id_that_is_used_again(program, spawn, engine):
    server = Prefork(spawn(program, 1))
    with watching("leaks", "--json", "-x", "follow", "-x", f"engine={engine}", "-p", server.pid) as tracer:
        first = server.order("r0", "c0")
        snapshot(tracer)
        run(["sh", "-c", f"echo {first - 1} >/proc/sys/kernel/ns_last_pid"], check=True)
        assert server.order("f0", "r0", "r0") == first
        report = json.loads(tracer.stop().lines[-1])
    assert [(each["bytes"], each["ended"]) for each in report["processes"] if each["pid"] == first] == \
        [(2000, False), (1000, True)]
