"""fathom dump, and the dump() action."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.diagnosis import analyze, assert_agrees_with_gdb, dump, functions, settle
from harness.process import AS_NOBODY, NOBODY, run


@pytest.fixture
def hangs(compile_program):
    return compile_program("hangs.c")


@pytest.fixture
def idle(hangs, spawn):
    """Has 64 MB of data, and tells if its epoll_wait() is ever interrupted."""
    return settle(spawn(hangs, "idle", 6, 64))


@pytest.fixture
def watch(fathom, spawn, tmp_path):
    def start(target, *flags):
        watcher = spawn(fathom.path, "dump", "--json", "-o", tmp_path / "core", *flags, "-p", target.pid)
        watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
        return watcher
    return start


def assert_unharmed(target):
    assert "TracerPid:\t0" in Path(f"/proc/{target.pid}/status").read_text()
    assert target.wait().lines == ["ready", "finished"]


@pytest.mark.parametrize("flags, least, most", [([], 64, 67), (["--small"], 0, 1)])
def test_a_core_is_standard_sparse_and_private(fathom, idle, hangs, tmp_path, flags, least, most):
    core = dump(fathom, tmp_path, *flags, "-p", idle.pid)
    assert_unharmed(idle)
    status = core.stat()
    assert status.st_mode & 0o777 == 0o600 and least << 20 < status.st_blocks * 512 < most << 20
    assert flags or status.st_size > 100 << 20
    assert run(["eu-stack", "--core", core], check=True).stdout.count("pthread_cond_wait") == 4
    assert_agrees_with_gdb(analyze(fathom, core), hangs, core)
    assert flags or core.read_bytes().count(b"x" * 4096) >= (64 << 8) - 1


def test_on_crash_sees_a_new_thread_and_lets_the_process_die(fathom, compile_program, spawn, watch, tmp_path):
    target = settle(spawn(compile_program("crashes.c"), "thread-null", "wait", cwd=tmp_path))
    watcher = watch(target, "--on", "crash")
    assert target.wait().status == -signal.SIGSEGV
    assert json.loads(watcher.wait().stdout)["signal"] == "SIGSEGV"


@pytest.mark.parametrize("user", [(), AS_NOBODY], ids=["root", "nobody"])
def test_a_crash_after_the_main_thread_has_ended(fathom, compile_program, public_folder, user):
    public_folder.chmod(0o777)
    tool, program = (shutil.copy(each, public_folder) for each in (fathom.path, compile_program("elusive.c")))
    core = public_folder / "core"
    result = run([*user, tool, "dump", "-o", core, "--", program, "leaderless"], check=True)
    assert "cannot be read" not in result.stderr
    report = analyze(fathom, core)
    assert report["verdict"] == "null-dereference" and report["command"].endswith("elusive leaderless")
    assert_agrees_with_gdb(report, program, core)


def dump_shared_memory(fathom, compile_program, spawn, folder, user, kind, megabytes):
    """Gives the marks that the core has, how many pages exist after the dump, and the warnings."""
    folder.chmod(0o777)
    tool, program = (shutil.copy(each, folder) for each in (fathom.path, compile_program("shared_memory.c")))
    target = spawn(*user, program, kind, megabytes)
    target.wait_for_output("ready")
    warnings = run([*user, tool, "dump", "-o", folder / "core", "-p", target.pid], check=True).stderr
    core = (folder / "core").read_bytes()
    return [mark for mark in (b"OWN-PAGE", b"OTHER-PAGE") if mark in core], int(target.wait().lines[1]), warnings


@pytest.mark.parametrize("user, kind", [
    *(((), kind) for kind in ("anonymous", "sysv", "closed-memfd", "closed-tmpfs", "private")),
    *((AS_NOBODY, kind) for kind in ("memfd", "tmpfs", "private"))])
def test_shared_memory_is_whole_and_its_holes_stay(fathom, compile_program, spawn, public_folder, user, kind):
    assert (dump_shared_memory(fathom, compile_program, spawn, public_folder, user, kind, 24) ==
            ([b"OWN-PAGE", b"OTHER-PAGE"], 2, ""))


@pytest.mark.parametrize("kind", ["anonymous", "sysv", "closed-memfd", "closed-tmpfs"])
def test_shared_memory_whose_holes_only_root_can_find(fathom, compile_program, spawn, public_folder, kind):
    marks, pages, warnings = dump_shared_memory(fathom, compile_program, spawn, public_folder, AS_NOBODY, kind, 24)
    assert (marks, pages) == ([b"OWN-PAGE"], 2) and f"{(24 << 20) - 4096} bytes of shared memory" in warnings
    marks, _, warnings = dump_shared_memory(fathom, compile_program, spawn, public_folder, AS_NOBODY, kind, 1)
    assert (marks, warnings) == ([b"OWN-PAGE", b"OTHER-PAGE"], "")


def test_huge_pages_that_the_process_has_not_touched_are_not_read(fathom, compile_program, spawn, tmp_path):
    target = settle(spawn(compile_program("shared_memory.c"), "huge", 8))
    warnings = fathom.run("dump", "-o", tmp_path / "core", "-p", target.pid, check=True).stderr
    assert f"{8 << 20} bytes of shared memory" in warnings and "cannot be read" not in warnings


def test_a_set_uid_program_never_runs_without_its_rights(fathom, spawn, public_folder):
    if os.getuid() != 0:
        pytest.skip("making a set-uid program needs root")
    public_folder.chmod(0o777)
    tool, program = (Path(shutil.copy(each, public_folder)) for each in (fathom.path, shutil.which("id")))
    os.chown(program, NOBODY - 1, NOBODY - 1)
    program.chmod(0o4755)
    watch = [*AS_NOBODY, tool, "dump", "-o", public_folder / "core", "--"]
    refused = run([*watch, program, "-u"])
    assert (refused.status, refused.stdout) == (1, "") and "set-uid" in refused.stderr
    piped = run(["sh", "-c", '"$@" | cat', "sh", *watch, "env", program, "-u"])
    assert piped.lines == run([*AS_NOBODY, program, "-u"]).lines == [str(NOBODY - 1)]
    assert "goes on unwatched" in piped.stderr


def test_a_leak_check_is_not_made_to_fail(fathom, compile_program, tmp_path):
    program = compile_program("crashes.c", "-fsanitize=address")
    watch = [fathom.path, "dump", "-o", tmp_path / "core", "--"]
    checking = {"ASAN_OPTIONS": ""}
    refused = run([*watch, program, "survive"], env=checking)
    assert (refused.status, refused.stdout) == (1, "") and "cannot watch" in refused.stderr
    piped = run(["sh", "-c", '"$@" 2>&1 | cat', "sh", *watch, "env", program, "survive"], env=checking).stdout
    assert "survived" in piped and "goes on unwatched" in piped and "fatal error" not in piped
    assert "exited with status 0" in run([*watch, program, "survive"], env={"ASAN_OPTIONS": "detect_leaks=0"}).stderr


def test_a_handled_signal_is_no_crash(fathom, compile_program, tmp_path):
    result = fathom.run("dump", "--on", "crash", "--", compile_program("crashes.c"), "survive", cwd=tmp_path)
    assert result.status == 1 and result.lines == ["survived"] and "exited with status 0" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_watch_leaves_no_trace(idle, watch, tmp_path, ending):
    watcher = watch(idle, "--on", "crash")
    settle(idle).signal(signal.SIGWINCH)
    idle.wait_until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{idle.pid}/status").read_text(), "a signal")
    settle(idle)
    watcher.stop(ending)
    if ending == signal.SIGKILL:
        idle.wait_until(lambda: "TracerPid:\t0" in Path(f"/proc/{idle.pid}/status").read_text(), "being let go")
    assert_unharmed(idle)
    assert not list(tmp_path.iterdir())


def test_a_watch_ends_with_the_process_or_the_duration(idle, watch):
    assert "within the duration" in watch(idle, "--on", "crash", "--duration", "50ms").wait().stderr
    watcher = watch(idle, "--on", "crash")
    idle.signal(signal.SIGTERM)
    idle.wait_until(lambda: not idle.running, "dying")  # closing its input would end it too
    assert idle.wait().status == -signal.SIGTERM
    assert "ended before" in watcher.wait().stderr


def test_on_memory_and_a_command_goes_on(fathom, hangs, spawn, tmp_path):
    watcher = spawn(fathom.path, "dump", "--json", "--on", "memory=64M", "--", hangs, "grow", cwd=tmp_path)
    result = json.loads(watcher.wait().stdout)
    assert result["reason"] == "memory" and result["bytes_on_disk"] > 60 << 20 and (tmp_path / result["path"]).exists()
    assert "State:\tZ" not in Path(f"/proc/{result['process']}/status").read_text()


def test_a_full_disk(fathom, idle, tmp_path):
    script = 'mount -t tmpfs -o size=1m none $1 && cd $1 && echo old >core; $2 dump -o core -p $3; ls -A; cat core'
    result = run(["unshare", "--mount", "--map-root-user"][:2 + bool(os.getuid())] +
                 ["sh", "-c", script, "sh", tmp_path, fathom.path, idle.pid])
    assert "No space left on device" in result.stderr and result.lines == ["core", "old"]
    assert_unharmed(idle)


def test_bad_destinations(fathom, idle, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "victim")
    for path, words in (tmp_path / "link", "not a regular file"), (tmp_path / "no/core", "No such file"):
        result = fathom.run("dump", "-o", path, "-p", idle.pid)
        assert result.status == 1 and words in result.stderr
    limited = run(["sh", "-c", 'ulimit -f 1000; "$0" dump -p $1', fathom.path, idle.pid], cwd=tmp_path)
    assert limited.status == 1 and "File too large" in limited.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["link"]
    assert_unharmed(idle)


def test_ones_own_process_needs_no_root(fathom, hangs, spawn, idle):
    if os.getuid() != 0:
        pytest.skip("becoming another user needs root")
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        tool, program = shutil.copy(fathom.path, name), shutil.copy(hangs, name)
        run([*AS_NOBODY, tool, "dump", "--on", "hang=100ms", "-o", f"{name}/core", "--", program, "self"],
            check=True)
        assert run([*AS_NOBODY, tool, "analyze", f"{name}/core"], check=True).stdout.startswith("Deadlock")
        refused = run([*AS_NOBODY, tool, "analyze", "-p", idle.pid])
        assert refused.status == 1 and "run as its owner or as root" in refused.stderr


@pytest.mark.parametrize("words, message", [
    (["dump"], "nothing to dump"), (["dump", "--on", "hang=5", "--", "true"], "with its unit"),
    (["dump", "--on", "fire", "--", "true"], "--on takes"), (["dump", "--smal"], "did you mean --small"),
    (["dump", "-p", "x"], "id of a process"), (["analyze", "-p", "0x7fffffff"], "id of a process"),
    (["dump", "-o"], "needs a value"), (["analyze"], "nothing to analyze"),
    (["analyze", "one", "two"], "not expected")])
def test_misuse(fathom, words, message):
    result = fathom.run(*words)
    assert result.status == 2 and message in result.stderr
    assert "For example" in fathom.run(words[0], "--help", check=True).stdout


def test_the_action_dumps_at_the_probe_and_the_process_goes_on(fathom, hangs, spawn, tmp_path):
    target = settle(spawn(hangs, "idle"))
    script = f'pid$target::puts:entry {{ dump("{tmp_path}/core"); }}'
    assert "-w" in fathom.run("-n", script, "-p", target.pid).stderr
    tracer = fathom.start("-w", "-n", script, "-p", target.pid)
    assert target.wait().lines == ["ready", "finished"] and tracer.wait().status == 0
    assert functions(analyze(fathom, tmp_path / "core")["stacks"][0])[:2] == ["puts", "serve_nobody"]


def test_the_action_that_fails_leaves_nothing_stopped(fathom, hangs, spawn, tmp_path):
    target = settle(spawn(hangs, "idle"))
    tracer = fathom.start("-w", "-n", f'pid$target::puts:entry {{ dump("{tmp_path}/no/core"); }}', "-p", target.pid)
    assert target.wait().lines == ["ready", "finished"] and "cannot create" in tracer.wait().stderr


def test_the_action_never_stops_the_tracer(fathom):
    assert "fathom itself" in fathom.run("-w", "-n", "BEGIN { dump(); exit(0); }", check=True).stderr


def test_a_lost_record_or_a_dead_tracer_leaves_nothing_stopped(fathom, hangs, spawn):
    target = settle(spawn(hangs, "idle"))
    tracer = fathom.start("-w", "-n", "pid$target::puts:entry { dump(); trace(*(int *)0); }", "-p", target.pid)
    assert target.wait().status == 0
    assert "invalid address" in tracer.wait().stderr

    target = settle(spawn(hangs, "idle"))
    tracer = fathom.start("-w", "-n", "pid$target::puts:entry { dump(); }", "-p", target.pid)
    tracer.suspend()
    target.send()
    target.wait_until(lambda: "State:\tT" in Path(f"/proc/{target.pid}/status").read_text(), "stopping")
    tracer.stop(signal.SIGKILL)
    assert target.wait().status == 0
