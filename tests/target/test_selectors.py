"""Runs with no target, or with --name or --cgroup. Most watch the whole machine, and so run in the guest."""

import shutil

import pytest

from harness.pool import IN_CONTAINER, Pool, cgroup_path, descendants_of, in_cgroup, private_pool
from harness.process import NOBODY, run

FOR_GUEST = pytest.mark.guest(programs=["pool.c"])
SERVED = "pid$target:a.out:serve:entry { @[execname] = count(); }"


@pytest.fixture
def program(public_folder):
    return private_pool(public_folder)


def counts(result):
    return {key: int(count) for key, count in result.rows}


def told(result):
    return [line.removeprefix("fathom: ") for line in result.stderr.splitlines()
            if " matched " not in line or "ever" in line]


@FOR_GUEST
@pytest.mark.parametrize("probe", ["pool*:::request", "pid*:pool:serve:entry", "pid*:PATH:serve:entry"])
def test_a_glob_with_no_target_is_every_process_that_has_the_file(fathom, program, probe):
    with Pool(program, "grow 2") as old:
        def work():
            old.order("work 3", "brief 2")
            with Pool(program, "grow 1", f"become {NOBODY}", "work 10", launcher=IN_CONTAINER):
                run([program, "once"], check=True)

        script = probe.replace("PATH", str(program)) + " { @ = count(); }"
        assert fathom.watch(script, work).rows == [["19"]]


@FOR_GUEST
def test_a_file_that_is_named_by_its_path_is_probed_before_anyone_has_it(fathom, program):
    script = f"pid*:{program}:serve:entry {{ @ = count(); }}"
    assert fathom.watch(script, lambda: run([program, "once"], check=True)).rows == [["1"]]


@FOR_GUEST
def test_a_program_that_is_first_seen_later_is_picked_up_and_the_gap_is_told(fathom, program):
    tracer = fathom.start("-n", "pool*:::request { @[execname] = count(); }")
    with Pool(program, "grow 1") as pool:
        tracer.wait_until(lambda: "missed what fired in pool before it got its probes" in tracer.stderr, "telling")
        pool.order("work 5")
        result = tracer.stop()
    assert counts(result) == {"pool": 5}
    assert told(result)[0] == "no process has a probe that matches pool*:::request yet; waiting for one"
    assert len(told(result)) == 2


@FOR_GUEST
@pytest.mark.parametrize("arguments, messages", [
    (["-n", "absent*:::request"], ["no process has a probe that matches absent*:::request yet; waiting for one",
                                   "no process ever matched absent*:::request"]),
    (["--name", "absent", "-n", SERVED], ["there is no process named absent yet; waiting for one",
                                          "no process ever matched: there was none named absent"])],
    ids=["glob", "name"])
def test_a_run_that_never_matches_says_so_at_both_ends(fathom, arguments, messages):
    result = fathom.start(*arguments).stop()
    assert (result.status, told(result)) == (0, messages)


@FOR_GUEST
def test_a_name_chooses_processes_present_and_future(fathom, program, public_folder):
    other = private_pool(public_folder, "other")
    (public_folder / "new").mkdir()
    later = shutil.copy(program, public_folder / "new")
    with Pool(program, "grow 2") as chosen, Pool(other, "grow 1") as stranger, \
            Pool(program, "grow 1", "rename x") as renamed:
        def work():
            for pool in chosen, stranger, renamed:
                pool.order("work 2")
            run([later, "once"], check=True)

        script = SERVED + ' syscall::getpgid:entry /pid == $target/ { @["system_calls"] = count(); }'
        assert counts(fathom.watch(script, work, "--name", "pool")) == {"pool": 5, "system_calls": 5}


@FOR_GUEST
def test_a_selector_restricts_the_probes_that_are_of_one_process(fathom, program, public_folder):
    script = "syscall::getpgid:entry, sched:::on-cpu, sched:::sleep { @[execname, probename] = count(); }"
    with Pool(program, "grow 1") as chosen, Pool(private_pool(public_folder, "other"), "grow 1") as stranger:
        result = fathom.watch(script, lambda: [pool.order("work 2") for pool in (chosen, stranger) * 5], "--name",
                              "pool")
    found = {(name, probe): int(count) for name, probe, count in result.rows}
    assert sorted(found) == [("pool", "entry"), ("pool", "on-cpu"), ("pool", "sleep")]
    assert found["pool", "entry"] == 10 and found["pool", "on-cpu"] >= found["pool", "sleep"] - 2 >= 8


@FOR_GUEST
def test_a_cgroup_chooses_those_below_it_even_when_it_is_made_anew(fathom, program):
    script = "pid$target:a.out:serve:entry { @[cgroup] = count(); }"
    with cgroup_path() as path, Pool(program, "grow 1") as stranger:
        tracer = fathom.start("--cgroup", path, "-n", script)
        for place in path, path, path / "inner":
            with Pool(program, "grow 2", "work 3", launcher=[*in_cgroup(place), *IN_CONTAINER]):
                stranger.order("work 1")
            tracer.wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text(), "its end")
            place.rmdir()
        result = tracer.stop()
    assert counts(result) == {f"/{path.name}": 12, f"/{path.name}/inner": 6}
    assert told(result) == [f"there is no process in the cgroup /{path.name} yet; waiting for one"]


def test_the_process_engine_serves_a_cgroup(fathom, program):
    with cgroup_path() as path, Pool(program, "grow 2", launcher=in_cgroup(path)) as pool, \
            Pool(program, "grow 1") as stranger:
        def work():
            pool.order("work 3", "grow 1", "work 1", f"run {program}")
            stranger.order("work 5")

        assert counts(fathom.watch(SERVED, work, "-xengine=process", "--cgroup", f"/{path.name}")) == {"pool": 10}


def test_the_variable_cgroup_is_as_proc_has_it(fathom, program):
    with cgroup_path() as path, Pool(program, "grow 1", launcher=in_cgroup(path / "a b")) as pool:
        script = 'pid$target:a.out:serve:entry { printf("%s\\n", cgroup); }'
        result = fathom.watch(script, lambda: pool.order("work 1"), "-p", descendants_of(pool.pid)[0])
    assert result.lines == [f"/{path.name}/a b"]


@FOR_GUEST
def test_containers_of_one_image_are_counted_once_each(fathom, program, public_folder):
    def container(name):
        for part in "upper", "work", "root":
            (public_folder / name / part).mkdir(parents=True)
        own, root = public_folder / name, public_folder / name / "root"
        options = f"lowerdir={public_folder}/image,upperdir={own}/upper,workdir={own}/work"
        return Pool(root / "pool", "grow 1", launcher=[*IN_CONTAINER, "sh", "-c",
                                                       f'mount -t overlay -o {options} none {root} && exec "$0"'])

    (public_folder / "image").mkdir()
    shutil.copy(program, public_folder / "image")
    with container("one") as one, container("two") as two:
        result = fathom.watch("pool*:::request { @ = count(); }", lambda: (one.order("work 1"), two.order("work 10")))
    assert result.rows == [["11"]]


@FOR_GUEST
def test_a_probed_file_that_is_written_over_runs_as_it_should(fathom, program):
    tracer = fathom.start("-n", f"pid*:{program}::entry {{ @ = count(); }}")
    run([program, "once"], check=True)
    shutil.copy("/usr/bin/sha256sum", program)
    assert run([program], stdin="text", check=True).stdout == run(["sha256sum"], stdin="text").stdout
    assert tracer.stop().status == 0


@pytest.mark.parametrize("arguments, words", [
    (["--name", "/usr/bin/sleep"], "a name as ps -e shows it"), (["--name", ""], "a name as ps -e shows it"),
    (["--cgroup", ""], "needs a path"), (["--cgroup", "/a/../b"], "cannot have .. in it"),
    (["--cgroup", "/a" * 600], "longer than the limit of 1023"), (["--all", "--name", "x"], "cannot be given with"),
    (["--name", "x", "-c", "true"], "either targets, or a selector")])
def test_a_bad_selector_is_refused(fathom, arguments, words):
    result = fathom.run("-n", "BEGIN { exit(0); }", *arguments)
    assert result.status == 1 and words in result.stderr
