"""dump on many processes."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import services
from harness.prefork import IN_CONTAINER, Prefork, inner_id, status_of, unique_copy, watching
from harness.process import AS_NOBODY, NOBODY


@pytest.fixture
def program(public_folder):
    return unique_copy(public_folder)


def cores_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("choice", ["follow", "name"])
@pytest.mark.parametrize("orders", [["c1"], ["f2", "t2", "c2"], ["C2"], ["e1", "c1"]], ids="-".join)
def test_the_worker_that_crashes_is_dumped(fathom, program, spawn, tmp_path, choice, orders):
    server = Prefork(spawn(program, 2, NOBODY))
    flags = ["--name", program.name] if choice == "name" else ["-x", "follow", "-p", server.pid]
    with watching("dump", "--on", "crash", *flags, cwd=tmp_path) as dumper:
        crashed = server.order("r0", "f5", "x5", *orders)
        result = dumper.wait()
    assert result.status == 0 and f"Process {crashed} crashed with SIGSEGV" in result.stdout
    assert result.stderr.startswith("fathom: watching 3 processes") and result.stderr.count("\n") == 1
    assert cores_in(tmp_path) == [f"core.{crashed}"]
    assert ", in crash (prefork.c" in fathom.run("analyze", tmp_path / f"core.{crashed}", check=True).lines[0]
    assert f"signal {signal.SIGSEGV:d}\n" in server.process.stdout
    assert status_of(server.order("r0"), "TracerPid") == status_of(server.pid, "TracerPid") == 0


def test_several_cores_for_several_causes(program, spawn, tmp_path):
    server = Prefork(spawn(program, 3))
    with watching("dump", "--on", "crash", "--on", "memory=48M", "--count", 3, "--json", "-o", tmp_path / "web", "-x",
                  "follow", "-p", server.pid) as dumper:
        first, grown = server.order("c0"), server.order("g1")
        dumper.wait_for_output('"memory"')
        assert server.order("r1", "c1") == grown
        result = dumper.wait()
    cores = [json.loads(line) for line in result.lines]
    assert [(core["process"], core["reason"]) for core in cores] == \
        [(first, "crash"), (grown, "memory"), (grown, "crash")]
    assert cores_in(tmp_path) == sorted(Path(core["path"]).name for core in cores)


def test_a_name_is_waited_for_and_other_names_are_left_alone(program, spawn, tmp_path, public_folder):
    other = Prefork(spawn(unique_copy(public_folder), 1))
    with watching("dump", "--on", "crash", "--name", program.name, cwd=tmp_path) as dumper:
        assert f"there is no process named {program.name} yet" in dumper.stderr
        other.order("c0")
        server = Prefork(spawn(program, 0))
        dumper.wait_until(lambda: status_of(server.pid, "TracerPid"), "finding it")
        crashed = server.order("C0")
        assert dumper.wait().status == 0
    assert cores_in(tmp_path) == [f"core.{crashed}"]


def test_a_command_and_its_descendants(fathom, program, tmp_path):
    result = fathom.run("dump", "-x", "follow", "--count", 0, "--", "sh", "-c", f"{program} 2; echo over",
                        stdin="r0 c1 C2 r0\n", cwd=tmp_path, check=True)
    assert len(cores_in(tmp_path)) == 2 and result.stdout.count("signal 11") == 2 and "over" in result.stdout
    result = fathom.run("dump", "-x", "follow", "--", "sh", "-c", "true & /bin/true", cwd=tmp_path)
    assert result.status == 1 and "all the processes ended before there was cause" in result.stderr


def test_each_is_dumped_at_once(fathom, program, spawn, tmp_path):
    server = Prefork(spawn(program, 2))
    ids = [server.pid, server.order("r0"), server.order("r1")]
    fathom.run("dump", "--name", program.name, cwd=tmp_path, check=True)
    fathom.run("dump", "-o", "two", "-p", ids[1], "-p", ids[2], cwd=tmp_path, check=True)
    assert cores_in(tmp_path) == sorted([f"core.{pid}" for pid in ids] + [f"two.{pid}" for pid in ids[1:]])
    assert server.order("r1") == ids[2]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_workers_outlive_the_watch(program, spawn, tmp_path, ending):
    server = Prefork(spawn(program, 2))
    with watching("dump", "--on", "crash", "--name", program.name, cwd=tmp_path) as dumper:
        server.process.send("f2 t2 x2\n" * 200)
        server.done += 600
        server.process.wait_for_output("done 30 ")
        dumper.stop(ending)
        worker = server.order("r0")
    server.process.wait_until(lambda: not status_of(worker, "TracerPid"), "being let go")
    assert "signal" not in server.process.stdout and not cores_in(tmp_path)


def test_those_of_another_user_are_counted(program, spawn, public_folder):
    Prefork(spawn(program, 2))
    public_folder.chmod(0o777)
    with watching("dump", "--on", "crash", "--duration", "100ms", "--name", program.name, launcher=AS_NOBODY,
                  cwd=public_folder) as dumper:
        result = dumper.wait()
    assert result.status == 1 and "left out 3 processes that you may not trace" in result.stderr
    assert "no process ever matched" in result.stderr


def test_a_container_is_watched_from_outside(fathom, program, spawn, tmp_path):
    server = Prefork(spawn(*IN_CONTAINER, program, 1))
    with watching("dump", "--on", "crash", "--json", "--name", program.name, cwd=tmp_path) as dumper:
        inner = server.order("f1")
        [master] = services.children_of(server.pid)
        [outer] = [pid for pid in services.children_of(master) if inner_id(pid) == inner]
        server.order("c1")
        assert json.loads(dumper.wait().stdout)["process"] == outer
    assert ", in crash (prefork.c" in fathom.run("analyze", tmp_path / f"core.{outer}", check=True).lines[0]


def test_a_hung_worker_is_found_among_idle_ones(compile_program, program, spawn, tmp_path):
    shell = spawn("sh", "-c", f"{compile_program('hangs')} deadlock & {program} 2")
    Prefork(shell)
    with watching("dump", "--on", "hang=200ms", "--small", "--json", "-x", "follow", "-p", shell.pid,
                  cwd=tmp_path) as dumper:
        core = json.loads(dumper.wait().stdout)
    assert (core["reason"], Path(f"/proc/{core['process']}/comm").read_text()) == ("deadlock", "hangs\n")


def test_nginx_across_a_reload(fathom, tmp_path):
    with services.nginx() as worker:
        master = status_of(worker.pid, "PPid")
        with watching("dump", "--on", "crash", "-x", "follow", "-p", master, cwd=tmp_path) as dumper:
            os.kill(master, signal.SIGHUP)
            dumper.wait_until(lambda: worker.pid not in services.children_of(master), "reloading")
            assert worker.ask() == worker.answer
            [successor] = services.children_of(master)
            os.kill(successor, signal.SIGABRT)
            assert dumper.wait().status == 0
        assert worker.ask() == worker.answer
    assert json.loads(fathom.run("analyze", "--json", tmp_path / f"core.{successor}").stdout)["process"] == successor
