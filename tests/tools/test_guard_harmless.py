"""fathom guard: a sound program that confines or limits itself runs as it does alone, and the summary is honest."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.process import AS_NOBODY, run

CLEAN = "no heap corruption found"
SAMPLES = pytest.mark.parametrize("sample", [1, 5])
FILTERED = "seccomp filter forbids"
BUILDS = {"libc": [], "bare": ["-DBARE"], "libseccomp": ["-DLIBSECCOMP", "-lseccomp"]}


@pytest.fixture
def limited(compile_program):
    return compile_program("heap_limited.c", "-Wl,-z,now")


@pytest.fixture
def harmless(fathom, public_folder):
    """Runs a command alone and then guarded, and gives what guard said."""
    public_folder.chmod(0o1777)

    def check(*command, sample=1, launcher=(), tool=fathom.path):
        for guard in [], [tool, "guard", "--sample", sample, "--"]:
            result = run([*launcher, *guard, *command], env={"TMPDIR": str(public_folder)})
            assert (result.status, result.stdout) == (0, "survived\n"), (guard, result)
        return result.stderr
    return check


@pytest.fixture
def harmless_without_root(fathom, harmless, public_folder):
    def check(program, *arguments, sample=1, launcher=()):
        tool, program = (shutil.copy(each, public_folder) for each in (fathom.path, program))
        return harmless(program, *arguments, sample=sample, launcher=[*launcher, *AS_NOBODY], tool=tool)
    return check


def guarded(summary):
    return int(re.search(r"(\d+) blocks were guarded", summary)[1])


@SAMPLES
@pytest.mark.parametrize("build, way, policy", [
    *((build, "syscall", policy) for build in BUILDS for policy in ("silent", "allocator")),
    *((build, way, policy) for build in ("libc", "bare") for way, policy in [
        ("strict", "silent"), ("thread", "silent"), ("tsync", "silent"), ("twice", "allocator"), ("thread", "loader"),
        ("tsync", "loader")]),
    ("libc", "prctl", "silent"), ("libc", "handle", "allocator")])
def test_a_sandboxed_program_lives(harmless, compile_program, build, way, policy, sample):
    summary = harmless(compile_program("heap_confined.c", *BUILDS[build]), way, policy, sample=sample)
    patterned = re.search(r"(\d+) had only fill patterns", summary)
    if policy == "loader":  # Not even the blocks that other threads are placing or freeing as the filter comes.
        assert guarded(summary) > 1000 and not patterned and "stayed accessible" not in summary
    else:
        assert FILTERED in summary and int(patterned[1]) > 500


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("way", ["fork", "exec"])
def test_an_inherited_filter(harmless, harmless_without_root, compile_program, build, way):
    """Only root can read a filter that is already installed."""
    program = compile_program("heap_confined.c", *BUILDS[build])
    for check in harmless, harmless_without_root:
        assert guarded(check(program, way, "loader")) > 6000


@SAMPLES
@pytest.mark.parametrize("build", ["libc", "bare"])
def test_a_filter_in_a_process_that_cannot_be_read(harmless_without_root, compile_program, build, sample):
    program = compile_program("heap_confined.c", *BUILDS[build])
    assert FILTERED in harmless_without_root(program, "tsync", "silent", "undumpable", sample=sample)


def test_a_filter_from_a_launcher_that_is_not_guarded(harmless, harmless_without_root, compile_program, public_folder):
    program = shutil.copy(compile_program("heap_confined.c"), public_folder / "dynamic")
    launcher = shutil.copy(compile_program("heap_confined.c", "-static"), public_folder / "static")
    command = [shutil.which("env"), launcher, "launch", "loader", program, "none", "roomy"]
    assert guarded(harmless(*command)) > 6000
    assert "could not report on blocks" in harmless_without_root(*command)


def test_a_filter_that_fathom_has_too(harmless, compile_program):
    program = compile_program("heap_confined.c")
    assert guarded(harmless(program, "none", "roomy", launcher=[program, "launch", "no-marks"])) > 6000


@SAMPLES
@pytest.mark.parametrize("way, flags", [("dlopen", ["-DBARE"]), ("dlopen", []), ("dlmopen", [])])
def test_a_filter_from_a_library_that_is_loaded_late(harmless, compile_program, way, flags, sample):
    library = compile_program("heap_confined.c", "-shared", "-fPIC", "-DPLUGIN", *flags)
    assert FILTERED in harmless(compile_program("heap_confined.c"), way, "allocator", library, sample=sample)


@pytest.mark.parametrize("build", ["libc", "bare"])
def test_a_filter_after_fathom_is_killed(fathom, compile_program, spawn, tmp_path, build):
    """cat ends when the program does."""
    shell = spawn("sh", "-c", '"$@" | cat', "sh", fathom.path, "guard", "--",
                  compile_program("heap_confined.c", *BUILDS[build]), "late", "silent", env={"TMPDIR": str(tmp_path)})
    shell.wait_for_output("ready")
    status = Path(f"/proc/{shell.stdout.split()[0]}/status")
    os.kill(int(re.search(r"TracerPid:\t(\d+)", status.read_text())[1]), signal.SIGKILL)
    shell.wait_until(lambda: "TracerPid:\t0" in status.read_text(), "the tracer's end")
    assert shell.wait().lines[1:] == ["survived"]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("policy, is_late", [("roomy", False), ("loader", False), ("silent", True)])
def test_corruption_is_found_in_a_sandbox(fathom, compile_program, build, policy, is_late):
    program = compile_program("heap_confined.c", *BUILDS[build])
    result = fathom.run("guard", "--json", "--", program, "syscall", policy, "stale")
    report = json.loads(result.lines[-1])
    assert (result.status, report["verdict"], report["block"]["found_later"]) == (1, "use-after-free", is_late)


@pytest.mark.parametrize("script, words", [
    ("kill -KILL $$", "died of a signal (Killed)"), ("sh -c 'kill $$'; true", "died of a signal (Terminated)"),
    ("exec {} launch silent true", "died of a signal (Bad system call)")])
def test_no_clean_heap_after_a_death_by_signal(fathom, compile_program, tmp_path, script, words):
    script = script.format(compile_program("heap_confined.c"))
    result = fathom.run("guard", "-o", tmp_path / "report.json", "--", "sh", "-c", script)
    report = json.loads((tmp_path / "report.json").read_text())
    assert words in result.stderr and CLEAN not in result.stderr
    assert report["verdict"] == "inconclusive" and words in report["summary"]


def test_no_clean_heap_without_a_block(fathom, limited, tmp_path):
    result = fathom.run("guard", "--sample", 4000000000, "-o", tmp_path / "report.json", "--", limited, "churn")
    assert "nothing was checked" in result.stderr
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "inconclusive"


def test_a_descendant_without_the_settings_is_named(harmless, limited):
    assert "1 process ran unguarded" in harmless("env", "-u", "FATHOM_GUARD", limited, "churn")


@SAMPLES
@pytest.mark.parametrize("scene", [
    "limit space", "limit data", "lock", "clockless", "descriptors", "small_stacks", "unmapped_stacks",
    "trace_child"])
def test_a_program_near_its_limits(harmless, limited, scene, sample):
    assert guarded(harmless(limited, *scene.split(), sample=sample)) > 0


@pytest.mark.parametrize("scene", ["limit space", "limit data", "lock"])
def test_limits_without_root(harmless_without_root, limited, scene):
    assert guarded(harmless_without_root(limited, *scene.split(), launcher=["prlimit", f"--memlock={8 << 20}"])) > 0


@pytest.mark.parametrize("name, flag", [("space", "--as"), ("data", "--data")])
def test_an_inherited_limit(harmless, harmless_without_root, limited, public_folder, name, flag):
    program = shutil.copy(limited, public_folder)
    for check in harmless, harmless_without_root:
        assert guarded(check(shutil.which("prlimit"), f"{flag}={256 << 20}", program, "limited", name)) > 100


def test_a_program_that_uses_all_its_mappings(harmless, compile_program, limited):
    """Without madvise() there are no guard marks, and each block takes mappings."""
    summary = harmless(compile_program("heap_confined.c"), "launch", "loader", limited, "mappings")
    assert "ran out of mappings" in summary


@pytest.mark.parametrize("sample, room", [(1, 448), (5, 640)])
def test_a_stack_with_little_room(harmless, limited, sample, room):
    assert guarded(harmless(limited, "cramped", room, sample=sample)) > 10000


def test_no_pending_signal_is_lost(harmless, limited):
    assert CLEAN in harmless(limited, "pending_signals")


def test_libraries_that_take_each_others_place(harmless, compile_program, limited):
    flags = ["-shared", "-fPIC", "-fno-optimize-sibling-calls"]
    libraries = [compile_program("heap_exchange.c", *flags, f"-DFRAME={size}") for size in (500000, 1000)]
    assert CLEAN in harmless(limited, "reload", *libraries * 2)


def test_a_set_uid_descendant_has_its_rights(harmless_without_root, limited, public_folder):
    program = Path(shutil.copy(limited, public_folder))
    program.chmod(0o4755)
    assert "it is set-uid" in harmless_without_root(shutil.which("env"), program, "privileged", "word")


@pytest.mark.parametrize("flag, scene", [("-fsanitize=address", "churn"), ("-static", "trace_child")])
def test_a_descendant_that_needs_ptrace(harmless, compile_program, flag, scene):
    assert "is not guarded" in harmless("env", compile_program("heap_limited.c", flag), scene)


def test_a_debugger_as_the_command(fathom, limited, tmp_path):
    gdb = ["gdb", "-batch", "-nx", "-ex", "run", "--args", limited, "churn"]
    result = fathom.run("guard", "--sample", 100, "--", *gdb,
                        env={"TMPDIR": str(tmp_path), "DEBUGINFOD_URLS": ""}, check=True)
    assert "survived" in result.stdout and "exited normally" in result.stdout
    assert "went to another tracer" in result.stderr and "ptrace" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_no_clean_heap_when_blocks_went_unchecked(harmless, limited):
    summary = harmless(limited, "limit", "space")
    assert "went unchecked" in summary and CLEAN not in summary
