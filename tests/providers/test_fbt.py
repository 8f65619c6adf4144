"""The fbt provider. All but the refusal needs the guest, whose kernel allows function tracing."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.driver import driver_folder
from harness.process import run

guest = pytest.mark.guest(driver=True, programs=["blocked_readers.c"])

FILE_SYSTEM_LOAD = """
import os, time
while True:
    with open('/run/load', 'w+') as file:
        file.write('x'); file.flush(); file.seek(0); file.read()
    os.rename('/run/load', '/run/loaded'); os.unlink('/run/loaded')
    os.write(1, b'.')
    time.sleep(0.002)
"""


def tracefs(name):
    folder = Path("/sys/kernel/tracing")
    if not (folder / name).exists():
        run(["mount", "-t", "tracefs", "tracefs", folder], check=True)
    return (folder / name).read_text()


def kernel_log():
    """Without the one line that the kernel prints, once, when the host has kept an emulated CPU waiting."""
    return [line for line in run(["dmesg"], check=True).lines if "hrtimer: interrupt took" not in line]


def attach_and_detach(fathom, spawn, functions, times):
    script = f"fbt::{functions}:entry, fbt::{functions}:return {{ @[probename] = count(); }}"
    load = spawn("python3", "-c", FILE_SYSTEM_LOAD)
    log, hooks = kernel_log(), tracefs("enabled_functions")
    for _ in range(times):
        tracer = fathom.start("-q", "-n", 'BEGIN { printf("live\\n"); }', "-n", script, ready="live", timeout=600)
        rounds = len(load.stdout)
        load.wait_until(lambda: len(load.stdout) > rounds + 30, "using the file system")
        result = tracer.stop(timeout=600)
        assert result.status == 0, result.stderr
        counts = {name: int(count) for name, count in result.rows[1:]}
        assert counts["entry"] > 10 and abs(counts["entry"] - counts["return"]) < 10
        assert "drop" not in result.stderr
        assert (tracefs("enabled_functions"), tracefs("kprobe_events")) == (hooks, "")
    assert load.running
    assert kernel_log() == log


def test_it_works_or_names_what_the_kernel_refuses(fathom):
    result = fathom.run("-q", "-n", "fbt::vfs_read:entry /pid == $target/ { @ = count(); }", "-c", "head -c1 /dev/null")
    if result.status == 0:
        assert int(result.lines[0]) >= 1
    else:
        assert result.status == 1
        assert re.search(r"refuses function tracing \(fentry\)|cannot define kprobes", result.stderr)


def test_a_description_must_name_the_provider(fathom):
    assert "no probe matches ::vfs_read:entry" in fathom.run("-l", "-n", "vfs_read:entry").stderr


@guest
@pytest.mark.parametrize("extra", ["", "this->depth = stackdepth;"], ids=["fentry", "kprobes"])
def test_arguments_and_results_are_typed(fathom, extra):
    result = fathom.trace("""
        fbt::vfs_read:entry /pid == $target && args[2] == 7/ {
            self->name = args[0]->f_path.dentry->d_name.name; EXTRA
        }
        fbt::vfs_read:return /self->name/ { printf("%s %s %d\\n", probemod, stringof(self->name), args[1]); EXTRA
            self->name = 0;
        }""".replace("EXTRA", extra), "-c", "dd if=/dev/zero of=/dev/null bs=7 count=3 status=none")
    assert result.lines == ["vmlinux zero 7"] * 3


@guest
def test_a_stack_starts_at_the_function(fathom):
    result = fathom.trace('fbt::vfs_read:entry /pid == $target/ { printf("%a", caller); stack(2); exit(0); }',
                          "-c", "head -c1 /dev/null")
    names = [line.split("+")[0] for line in result.lines]
    assert names == ["vmlinux`ksys_read", "vmlinux`vfs_read", "vmlinux`ksys_read"]


@guest
@pytest.mark.parametrize("script", ["fbt::pipe_*:entry, fbt::pipe_*:return { this->n = 1; }",
                                    "fbt::pipe_read:return { this->n = stackdepth; }"], ids=["many", "kprobes"])
def test_returns_are_delivered_or_reported(fathom, compile_program, script):
    """More calls are open at once than either kind of kprobe has room for."""
    readers = 2100
    result = fathom.trace(script + "fbt::pipe_read:return /pid == $target && (int)arg1 == 1/ { @ = count(); }",
                          "-c", f"{compile_program('blocked_readers.c')} {readers}")
    dropped = sum(map(int, re.findall(r"(\d+) dropped firing", result.stderr)))
    assert int(result.lines[0]) <= readers <= int(result.lines[0]) + dropped
    assert dropped or "stackdepth" not in script


@guest
def test_every_function_at_once_is_refused(fathom):
    result = fathom.run("-n", "fbt:::entry { @ = count(); }")
    assert result.status == 1
    assert re.search(r"\d{5} fbt probes are too many.*as in fbt::vfs_\*:entry", result.stderr)


@guest
def test_a_misspelt_function_gets_a_suggestion(fathom):
    assert "did you mean vfs_read?" in fathom.run("-n", "fbt::vfs_raed:entry").stderr
    assert "name the provider: fbt::vfs_read:entry" in fathom.run("-n", "vfs_read:entry").stderr


@guest
def test_a_module_is_followed_through_reloads_without_its_file(fathom):
    """And the definitions that a killed tracer leaves are removed by the next."""
    module = driver_folder(os.environ["FATHOM_GUEST"]) / "hello.ko"
    script = 'BEGIN { printf("live\\n"); } fbt:hello:hello_init:entry { @ = count(); }'
    fathom.start("-qZn", script, ready="live").stop(signal.SIGKILL)
    tracer = fathom.start("-qZn", script, ready="live")
    with contextlib.ExitStack() as stack:
        stack.callback(subprocess.run, ["rmmod", "hello"], capture_output=True)
        for _ in range(2):
            run(["insmod", module], check=True)
            run(["rmmod", "hello"], check=True)
    assert tracer.stop().lines == ["live", "2"]
    assert tracefs("kprobe_events") == ""


@guest
def test_attaching_under_load_leaves_nothing_behind(fathom, spawn):
    """fbt_endurance.py does this twenty times, with all of vfs_*."""
    attach_and_detach(fathom, spawn, "vfs_[rw][er][ai]*", 2)
