"""Probes go along into the libraries that a process loads and, with -x follow, into its children and their programs."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import endurance
from harness.process import AS_NOBODY, run

FOLLOW = ("-x", "follow")
STEPS = 'pid$target:a.out:step:entry { printf("%s %d %d\\n", copyinstr(arg0), pid == $target, pid == tid); }'
WORK = "pid$target:plugin.so:plugin_work:entry { @[arg0] = count(); }"


@pytest.fixture
def offspring(compile_program):
    return compile_program("offspring.c")


@pytest.fixture
def plugin(compile_program):
    return compile_program("plugin.c", "-shared", "-fPIC", name="plugin.so")


def command(*words):
    return ("-c", " ".join(map(str, words)))


def steps(fathom, tmp_path, *arguments):
    """Each as its verb, whether it was in the first process, and whether it was in a main thread."""
    result = fathom.trace(STEPS, "-o", tmp_path / "steps", *arguments)
    assert (result.stdout, result.stderr) == ("done\n", "")
    return (tmp_path / "steps").read_text().strip().splitlines()


def test_a_library_is_probed_from_its_constructor_on_each_time_that_it_is_loaded(fathom, offspring, plugin):
    result = fathom.trace(WORK, "-Z", *command(offspring, "load", plugin, 30))
    assert (result.rows, result.stderr) == ([["done"], ["1", "30"], ["100", "30"]], "")


def test_a_late_library_has_markers_stacks_and_flow(fathom, offspring, plugin):
    marked = fathom.trace("plugin$target:::working /arg0 == 1/ { trace(probemod); ustack(2); }", "-Z",
                          *command(offspring, "load", plugin, 1))
    assert "plugin.so`plugin_work" in marked.stdout and "offspring`" in marked.stdout
    calls = fathom.run("profile", "--calls", "--json", "--", offspring, "load", plugin, 7, check=True)
    assert [each["calls"] for each in json.loads(calls.lines[-1])["functions"] if each["name"] == "plugin_work"] == [14]


def test_unloading_leaves_nothing_behind(fathom, spawn, offspring, plugin):
    target = spawn(offspring, "wait", "load", plugin, 20, "wait")
    target.wait_for_output("waiting")
    before = endurance.code_of(target.pid)
    tracer = fathom.start("-Z", "-n", WORK, "-p", target.pid)
    mappings = endurance.leftovers(target.pid)
    target.send()
    target.wait_for_output("waiting\nwaiting")
    assert endurance.leftovers(target.pid) == mappings
    assert tracer.stop().rows == [["1", "20"], ["100", "20"]]
    assert (endurance.code_of(target.pid), endurance.leftovers(target.pid)) == (before, 0)


def test_pythons_modules_are_probed(fathom):
    script = "pid$target:_queue*:PyInit__queue:entry { @ = count(); }"
    assert fathom.trace(script, "-Z", *command(sys.executable, "-c", "__import__(\"'_queue'\")")).lines == ["1"]


def test_a_stopped_tracer_does_not_hold_the_process_and_owns_up(fathom, spawn, offspring, plugin):
    target = spawn(offspring, "wait", "keep", plugin)
    target.wait_for_output("waiting")
    tracer = fathom.start("-Z", "-n", "pid$target::plugin_work:entry { exit(7); }", "-p", target.pid)
    tracer.suspend()
    target.send()
    target.wait_for_output("loaded")
    result = tracer.stop(signal.SIGCONT)
    assert result.status == 7 and "loaded plugin.so without waiting" in result.stderr
    assert target.wait().status == 0


def test_a_library_that_is_reloaded_unseen_gets_its_probes_again(fathom, spawn, offspring, plugin):
    target = spawn(offspring, "open", plugin, "wait", "close", "keep", plugin)
    target.wait_for_output("waiting")
    tracer = fathom.start("-n", "pid$target::plugin_work:entry { exit(7); }", "-p", target.pid)
    tracer.suspend()
    target.send()
    target.wait_for_output("loaded")
    result = tracer.stop(signal.SIGCONT)
    assert result.status == 7 and "loaded plugin.so without waiting" in result.stderr


@pytest.mark.parametrize("is_seen", [True, False], ids=["seen", "unseen"])
def test_a_library_that_is_overwritten_in_place_is_read_afresh(fathom, compile_program, spawn, offspring, plugin,
                                                               tmp_path, is_seen):
    path = shutil.copy(plugin, tmp_path)
    other = compile_program("plugin.c", "-shared", "-fPIC", "-O0", "-falign-functions=256", name="plugin.so")
    target = spawn(offspring, "open", path, "wait", "close", "wait", "keep", path)
    target.wait_for_output("waiting")
    tracer = fathom.start("-n", "pid$target::plugin_work:entry /arg0 == 1/ { exit(7); }", "-p", target.pid)
    if not is_seen:
        tracer.suspend()
    target.send()
    target.wait_for_output("waiting\nwaiting")
    shutil.copyfile(other, path)
    target.send()
    target.wait_for_output("loaded")
    tracer.signal(signal.SIGCONT)
    assert (tracer.wait(10).status, target.wait().status) == (7, 0)


def test_a_library_that_is_touched_while_loaded_keeps_its_probes(fathom, spawn, offspring, plugin, tmp_path):
    path = shutil.copy(plugin, tmp_path)
    target = spawn(offspring, "open", path, "wait", "load", shutil.copy(plugin, tmp_path / "other.so"), 1,
                   "load", path, 3)
    target.wait_for_output("waiting")
    tracer = fathom.start("-n", WORK, "-p", target.pid)
    os.utime(path, (1, 1))
    assert target.wait().status == 0 and tracer.wait().rows == [["1", "3"]]


def test_a_library_that_comes_and_goes_unseen_is_told(fathom, spawn, offspring, plugin):
    target = spawn(offspring, "wait", "load", plugin, 1)
    target.wait_for_output("waiting")
    tracer = fathom.start("-Z", "-n", WORK, "-p", target.pid)
    tracer.suspend()
    assert target.wait().status == 0
    assert "may have missed firings" in tracer.stop(signal.SIGCONT).stderr


def test_a_confined_process_is_not_made_to_map_probes(fathom, spawn, compile_program, plugin):
    tracer = spawn(fathom.path, "-Z", "-n", WORK, *command(compile_program("sandboxed.c"), "main", plugin))
    tracer.wait_until(lambda: "cannot follow" in tracer.stderr and "might kill it" in tracer.stderr, "saying so")
    assert "has exited" in tracer.wait().stderr


def test_a_thread_that_was_too_slow_to_stop_is_let_go(fathom, offspring, plugin):
    result = fathom.trace(WORK, "-Z", *command(offspring, "stall", plugin, "load", plugin, 1))
    assert result.rows == [["done"], ["1", "1"], ["100", "1"]] and "uninterruptible sleep" in result.stderr


def test_a_child_of_vfork_does_not_keep_its_parent_from_stopping(fathom, offspring, plugin):
    result = fathom.trace(WORK, "-Z", *FOLLOW, *command(offspring, "jostle", plugin))
    assert result.rows == [["done"], ["1", "10"], ["100", "10"]]


def test_a_program_with_no_room_for_probes_is_left_as_it_was(fathom, spawn, offspring):
    target = spawn("sh", "-c", f"echo ready; read line; ulimit -v 20000; exec {offspring} wait")
    target.wait_for_output("ready")
    tracer = fathom.start("-Z", *FOLLOW, "-n", STEPS, "-p", target.pid)
    target.send()
    target.wait_for_output("waiting")
    tracer.wait_until(lambda: "traced no further" in tracer.stderr, "saying so")
    assert endurance.leftovers(target.pid) == 0
    assert target.wait().status == 0


def test_what_cannot_be_probed_late_is_told(fathom, spawn, offspring, plugin):
    script = "pid$target::plugin_work:entry { trace(args[0]); } pid$target::step:entry { }"
    target = spawn(offspring, "wait", "keep", plugin)
    target.wait_for_output("waiting")
    tracer = fathom.start("-Z", "-n", script, "-p", target.pid)
    target.send()
    tracer.wait_until(lambda: "a clause that uses args[]" in tracer.stderr, "saying so")


@pytest.mark.parametrize("verb", ["fork", "clone", "orphan"])
def test_a_child_is_followed(fathom, tmp_path, offspring, verb):
    seen = steps(fathom, tmp_path, *FOLLOW, *command(offspring, verb, "fork"))
    assert seen == ["start 1 1", f"{verb} 0 1", "fork 0 1"]


@pytest.mark.parametrize("flags", [[], ["-static", "-Wl,--no-warnings"], ["-no-pie"]])
@pytest.mark.parametrize("verb", ["exec", "thread-exec", "spawn"])
def test_another_program_is_followed(fathom, compile_program, tmp_path, offspring, verb, flags):
    other = compile_program("offspring.c", *flags)
    same = int(verb != "spawn")
    assert (steps(fathom, tmp_path, *FOLLOW, *command(offspring, "fail", verb, other, "fork", "exec", offspring)) ==
            ["start 1 1", "fail 1 1", f"start {same} 1", "fork 0 1", "start 0 1"])


def test_children_are_not_followed_unasked(fathom, tmp_path, offspring):
    assert steps(fathom, tmp_path, *command(offspring, "fork", "exec", offspring)) == ["start 1 1"]


def test_a_shells_commands_and_their_libraries(fathom, tmp_path, offspring, plugin):
    (tmp_path / "job").write_text(f"for n in 1 2 3; do {offspring} load {plugin} $n | cat; done")
    script = WORK + "pid$target:::entry, pid$target:::return { @all = count(); }"
    result = fathom.trace(script, "-Z", *FOLLOW, *command("sh", tmp_path / "job"))
    assert result.rows[:5] == [["done"]] * 3 + [["1", "6"], ["100", "6"]]
    assert "cannot follow" not in result.stderr


def test_children_that_die_in_probes_hold_nothing_up(fathom, spawn, offspring):
    target = spawn(offspring, "wait", "brood", 200, "wait")
    target.wait_for_output("waiting")
    script = 'pid$target:a.out:step:entry /copyinstr(arg0) == "born"/ { printf("%s\\n", probefunc); }'
    tracer = fathom.start(*FOLLOW, "-n", script, "-p", target.pid)
    target.send()
    tracer.wait_until(lambda: tracer.stdout.count("step\n") == 200, "hearing from each child")
    assert len(os.listdir(f"/proc/{tracer.pid}/fd")) < 500


def test_detaching_restores_the_children_too(fathom, spawn, offspring):
    target = spawn(offspring, "wait", "fork", "wait", "spawn", offspring, "wait")
    target.wait_for_output("waiting")
    tracer = fathom.start(*FOLLOW, "-n", STEPS, "-p", target.pid)
    family = [target.pid]
    for count in (2, 3):
        target.send()
        target.wait_for_output("waiting\n" * count)
        family.append(int(Path(f"/proc/{family[-1]}/task/{family[-1]}/children").read_text()))
    assert all(map(endurance.leftovers, family))
    assert tracer.stop().status == 0
    assert not any(map(endurance.leftovers, family))
    assert endurance.code_of(family[0]) == endurance.code_of(family[1]) == endurance.code_of(family[2])
    assert target.wait().status == 0


def test_killing_the_tracer_while_it_follows_does_no_harm(fathom, spawn, tmp_path, offspring, plugin):
    loop = f"while [ ! -e {tmp_path}/stop ]; do {offspring} fork load {plugin} 2 exec {offspring} || exit 1; done"
    target = spawn("sh", "-c", loop)
    for round in range(8):
        tracer = fathom.start("-Z", *FOLLOW, "-n", STEPS + WORK, "-p", target.pid)
        tracer.wait_until(lambda: tracer.stdout.count("step") > round, "following")
        tracer.stop(signal.SIGKILL)
    (tmp_path / "stop").touch()
    assert target.wait().status == 0


def test_ctrl_z_waits_for_an_exec_to_be_seen_through(fathom, spawn, tmp_path, offspring):
    """A lease on the program holds the exec up. A group takes SIGTSTP only if it has a parent in its session."""
    other = shutil.copy(offspring, tmp_path)
    target = spawn(offspring, "wait", "exec", other, "wait")
    target.wait_for_output("waiting")
    words = [fathom.path, *FOLLOW, "-n", STEPS, "-o", tmp_path / "steps", "-p", str(target.pid)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, process_group=0) as tracer:
        try:
            assert "matched" in tracer.stderr.readline()
            with open(other, "rb") as lease:
                fcntl.fcntl(lease, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
                target.send()
                target.wait_until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "calling exec")
                tracer.send_signal(signal.SIGTSTP)
            target.wait_until(lambda: "State:\tT" in Path(f"/proc/{tracer.pid}/status").read_text(), "the suspension")
            assert target.wait().status == 0
        finally:
            tracer.kill()


@pytest.mark.parametrize("flags, complaint", [([], "its probes are gone"), (FOLLOW, "without waiting")])
def test_an_exec_that_goes_unseen_is_told(fathom, spawn, offspring, flags, complaint):
    target = spawn(offspring, "wait", "bare-exec", offspring, "wait")
    target.wait_for_output("waiting")
    tracer = fathom.start(*flags, "-n", STEPS, "-p", target.pid)
    target.send()
    tracer.wait_until(lambda: complaint in tracer.stderr, "saying so")
    assert target.wait().status == 0


@pytest.mark.parametrize("command, times", [
    ("env true", 1), ("env PATH=/none:/bin true", 1), ("env /none", 0), ("sh -c '/bin/true; /bin/true; :'", 0)])
def test_an_exec_is_told_however_soon_the_process_ends(fathom, command, times):
    """The script names env, which is therefore traced itself."""
    script = "pid$target:libc:malloc:entry { @ = count(); } pid$target:env:none:entry {}"
    result = fathom.trace(script, "-Z", "-c", command)
    assert result.stderr.count("its probes are gone") == times


@pytest.mark.parametrize("as_root", [True, False])
def test_a_set_user_id_program_keeps_its_rights_and_is_not_followed(fathom, public_folder, offspring, as_root):
    tracer, plain = (shutil.copy(path, public_folder) for path in (fathom.path, offspring))
    special = shutil.copy(offspring, public_folder / "special")
    os.chown(special, 1, 1)
    os.chmod(special, 0o4755)
    untraced = run([*AS_NOBODY, special, "identity"])
    result = run([*([] if as_root else AS_NOBODY), tracer, "-q", *FOLLOW, "-n", STEPS,
                  *command(plain, "spawn", special, "identity")], check=True)
    assert sorted(result.lines) == sorted(["start 1 1", *untraced.lines])
    assert "set-user-id" in result.stderr


def test_the_process_engine_tells_of_a_child_in_another_pid_namespace(fathom, offspring):
    result = fathom.trace(STEPS, "-Z", "-xengine=process", *FOLLOW, *command("unshare", "--pid", "--fork", offspring))
    assert result.lines == ["done"] and "another PID namespace" in result.stderr


def test_a_child_in_another_pid_namespace_is_followed(fathom, offspring):
    result = fathom.trace(STEPS, "-Z", *FOLLOW, *command("unshare", "--pid", "--fork", offspring))
    assert (sorted(result.lines), result.stderr) == (["done", "start 0 1"], "")
