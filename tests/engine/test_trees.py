"""With -x follow, probes cover the descendants that there are and those to come, in both engines."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import endurance
from harness.libraries import OTHER_GLIBCS, compile_for
from harness.pool import IN_CONTAINER, IN_USER_NAMESPACE, Pool, descendants_of, private_pool
from harness.process import AS_NOBODY, IN_GUEST, NOBODY

BIRTHS = 10 if IN_GUEST else 60
FOR_GUEST = pytest.mark.guest(programs=["pool.c"])
SERVED = 'pid$target:a.out:serve:entry { @[pid] = count(); }'
WORK = 'pid$target:plugin.so:plugin_work:entry { @[arg0] = count(); }'


@pytest.fixture(params=["process", "kernel", pytest.param("kernel", id="guest", marks=FOR_GUEST)])
def engine(request):
    return f"-xengine={request.param}"


@pytest.fixture
def program(public_folder):
    return private_pool(public_folder)


@pytest.fixture
def plugin(compile_program, public_folder):
    return shutil.copy(compile_program("plugin.c", "-shared", "-fPIC", name="plugin.so"), public_folder)


def counts(result):
    return {int(key): int(count) for key, count in (row for row in result.rows if row[0].isdigit())}


def test_workers_that_exist_and_those_that_come_are_counted(fathom, program, engine):
    with Pool(program, "grow 3", "trickle 2") as pool, Pool(program, "grow 1") as stranger:
        old = descendants_of(pool.pid)
        before = [endurance.code_of(pid) for pid in old]

        def work():
            pool.order("work 10", "grow 2", "work 5", "brief 4", f"run {program}")
            stranger.order("work 7", "brief 1")

        found = counts(fathom.watch(SERVED, work, engine, "-xfollow", "-p", pool.pid))
        new = set(descendants_of(pool.pid)) - set(old)
        assert [found.pop(pid) for pid in (*old, *new)] == [15] * 5 + [5] * 2 and list(found.values()) == [1] * 5
        assert [(endurance.code_of(pid), endurance.leftovers(pid)) for pid in old] == [(code, 0) for code in before]
        pool.order("work 1")


def test_a_child_that_is_born_during_the_attach_is_covered(fathom, program, engine):
    with Pool(program, "grow 1") as pool:
        pool.begin(f"trickle {BIRTHS}")
        result = fathom.watch(SERVED, lambda: pool.order("work 2"), engine, "-xfollow", "-p", pool.pid)
        assert counts(result) == dict.fromkeys(descendants_of(pool.pid), 2) and len(result.rows) == BIRTHS + 1


def test_children_that_end_during_the_attach_are_passed_over(fathom, program, engine):
    with Pool(program, "grow 1") as pool:
        pool.begin(f"brief {25 * BIRTHS}")
        result = fathom.watch(SERVED, lambda: pool.order("work 2"), engine, "-xfollow", "-p", pool.pid)
        assert counts(result)[descendants_of(pool.pid)[0]] == 2


@pytest.mark.parametrize("probe", ["pool*:::request", "pid*:pool:serve:entry"])
def test_a_glob_covers_the_targets_tree(fathom, program, engine, probe):
    with Pool(program, "grow 3") as pool, Pool(program, "grow 1") as stranger:
        def work():
            pool.order("work 10", "grow 1", "work 1")
            stranger.order("work 7")

        assert fathom.watch(f"{probe} {{ @ = count(); }}", work, engine, "-p", pool.pid).rows == [["34"]]


def test_a_target_alone_that_never_fires_tells_of_its_workers(fathom, program):
    with Pool(program, "grow 2") as pool:
        tracer = fathom.start("-n", SERVED, "-p", pool.pid)
        pool.order("work 3")
        result = tracer.stop()
    assert result.rows == [] and result.stderr.count("to follow them, give -x follow") == 1


def test_a_library_that_workers_load_is_probed_from_its_constructor(fathom, program, plugin, engine):
    with Pool(program, "grow 3") as pool:
        result = fathom.watch(WORK, lambda: pool.order("grow 1", f"load {plugin}"), "-Z", engine, "-xfollow", "-p",
                              pool.pid)
    assert counts(result) == {100: 4, 1: 4}


@pytest.mark.parametrize("library", ["bookworm", *OTHER_GLIBCS, "musl"])
@pytest.mark.parametrize("way", ["-c", "-p"])
def test_the_kernel_engine_probes_a_late_library_from_its_first_call(fathom, spawn, library, way):
    offspring = compile_for(library, "offspring.c")
    plugin = compile_for("musl" if library == "musl" else "bookworm", "plugin.c", "-shared", "-fPIC")
    script = WORK.replace("plugin.so", plugin.name)
    if way == "-c":
        result = fathom.trace(script, "-Z", "-xengine=kernel", "-o/dev/stderr", "-c", f"{offspring} load {plugin} 1")
        assert result.stderr.split() == ["1", "1", "100", "1"]
        return
    target = spawn(offspring, "wait", "load", plugin, 1, "wait")
    target.wait_for_output("waiting")
    result = fathom.watch(script, lambda: (target.send(), target.wait_for_output("waiting\nwaiting")), "-Z",
                          "-xengine=kernel", "-p", target.pid)
    assert counts(result) == {100: 1, 1: 1}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_loader_does_not_wait_for_a_tracer_that_is_away(fathom, program, plugin, ending):
    with Pool(program, "grow 2") as pool:
        tracer = fathom.start("-Z", "-n", WORK, "-xengine=kernel", "-xfollow", "-p", pool.pid)
        tracer.signal(ending)
        pool.order(f"load {plugin}", "work 1")
        if ending == signal.SIGSTOP:
            tracer.signal(signal.SIGCONT)
            tracer.wait_until(lambda: "missed what fired in plugin.so" in tracer.stderr, "telling")
            pool.order(f"load {plugin}")
            assert counts(tracer.stop()) == {1: 2}


@pytest.mark.usefixtures("on_both_kernels")
def test_calls_and_system_calls_are_counted_together(fathom, program):
    script = """pid$target:a.out:serve:entry { self->request = arg0 + 1; }
                syscall::getpgid:entry /self->request/ { @[self->request] = count(); }
                pid$target:a.out:serve:return { self->request = 0; }"""
    with Pool(program, "grow 3") as pool:
        result = fathom.watch(script, lambda: pool.order("work 1", "grow 1", "work 2"), "-xfollow", "-p", pool.pid)
    assert counts(result) == {1: 7, 2: 4}


@pytest.mark.usefixtures("on_both_kernels")
def test_istarget_is_true_in_the_tree(fathom, program):
    with Pool(program, "grow 2") as pool, Pool(program, "grow 1") as stranger:
        def work():
            pool.order("work 3", "brief 2")
            stranger.order("work 5")

        script = "syscall::getpgid:entry /istarget/ { @ = count(); }"
        assert fathom.watch(script, work, "-xfollow", "-p", pool.pid).rows == [["8"]]
        assert fathom.watch(script, work, "-p", descendants_of(pool.pid)[0]).rows == [["3"]]


@pytest.mark.usefixtures("on_both_kernels")
@pytest.mark.parametrize("launcher", [IN_CONTAINER, (*AS_NOBODY, *IN_USER_NAMESPACE, *IN_CONTAINER)],
                         ids=["root", "user"])
@pytest.mark.parametrize("depth", [0, 1], ids=["from its starter", "from its first process"])
def test_a_tree_in_a_container_is_followed_from_outside(fathom, program, plugin, launcher, depth):
    with Pool(program, "grow 2", launcher=launcher) as pool:
        script = """pid$target:pool:serve:entry { @[pid] = count(); }
                    pid$target:plugin.so:plugin_work:entry { @[0] = count(); }"""
        result = fathom.watch(script, lambda: pool.order("grow 1", "work 4", f"load {plugin}"), "-Z", "-xfollow", "-p",
                              [pool.pid, *descendants_of(pool.pid)][depth])
        assert counts(result) == {0: 6, **dict.fromkeys(descendants_of(pool.pid)[1:], 4)}


def shared_files(pid):
    return set(re.findall(r"^\S+ rw-s \S+ \S+ (\d+) +/memfd:fathom", Path(f"/proc/{pid}/maps").read_text(), re.M))


def test_processes_of_different_users_share_no_memory(fathom, program):
    with Pool(program, "grow 1", f"become {NOBODY}", "grow 1") as pool:
        tracer = fathom.start("-v", "-n", SERVED, "-xfollow", "-p", pool.pid)
        pool.order("work 1", "grow 1", "become 65533", "work 1", "grow 1", "work 1")
        nobody, second, third, root = [shared_files(pid) for pid in descendants_of(pool.pid)]
        assert root == shared_files(pool.pid) and second == third and len(root | nobody | second) == 3
        result = tracer.stop()
        assert "using the process engine" in result.stderr
        assert counts(result) == dict(zip(descendants_of(pool.pid), [3, 3, 2, 1]))
        assert [endurance.leftovers(pid) for pid in descendants_of(pool.pid)] == [0] * 4


def test_a_large_pool_is_patched_only_when_told_and_each_worker_has_its_stacks(fathom, program):
    script = "pid$target:a.out:serve:entry { @[ufunc(ucaller)] = count(); }"
    with Pool(program, "grow 150") as pool:
        for flags, engine in ([], "kernel"), (["-xengine=process"], "process"):
            tracer = fathom.start("-v", "-n", script, *flags, "-xfollow", "-p", pool.pid)
            pool.order("work 2")
            result = tracer.stop()
            assert f"using the {engine} engine" in result.stderr
            assert sum(int(row[1]) for row in result.rows if row[0].startswith("pool`")) == 300


def test_global_variables_stay_whole_across_users(fathom, program):
    script = 'pid$target:a.out:serve:entry { last = arg0; } END { printf("%d\\n", last); }'
    with Pool(program, "grow 1") as pool:
        result = fathom.watch(script, lambda: pool.order(f"become {NOBODY}", "work 8"), "-xfollow", "-p", pool.pid)
    assert result.rows == [["7"]]


def test_a_user_is_told_once_of_those_that_it_may_not_trace(fathom, spawn, program, public_folder):
    tracer_path = shutil.copy(fathom.path, public_folder)
    with Pool(program, "grow 2", launcher=AS_NOBODY) as own, Pool(program, "grow 3") as others:
        name = f"pool{own.pid}"
        for pool in own, others:
            pool.order(f"rename {name}")
        tracer = spawn(*AS_NOBODY, tracer_path, "-n", SERVED, "--name", name)
        tracer.wait_until(lambda: "matched" in tracer.stderr, "attaching")
        for pool in own, others:
            pool.order("work 2")
        result = tracer.stop()
        assert counts(result) == dict.fromkeys(descendants_of(own.pid), 2)
    assert re.findall("left out .* trace", result.stderr) == ["left out 3 processes that you may not trace"]
