"""Runs the steps of docs/drivers.md in the guest."""

import os
import re
import shlex
import shutil

import pytest

from harness import ROOT, procfs
from harness.driver import driver_folder
from harness.process import FATHOM, run

# tests/tools/test_kernel_debug.py follows the rest, from outside the guest.
PAGE = (ROOT / "docs/drivers.md").read_text().split("\n## Stop and step it\n")[0]


def shown_from(first_line):
    """The block of the page that starts with this line."""
    return [line.strip() for line in PAGE[PAGE.index(f"  {first_line}\n"):].split("\n\n")[0].splitlines()]


@pytest.mark.guest(driver=True)
def test_the_walk_through(spawn, tmp_path):
    folder = driver_folder(os.environ["FATHOM_GUEST"])
    steps = re.findall(r"^    \$ (.*)", PAGE, re.MULTILINE)

    def start(command):
        assert steps.pop(0) == command
        return spawn(*(FATHOM if word == "fathom" else word for word in shlex.split(command)), cwd=folder)

    def step(command):
        result = start(command).wait()
        assert result.status == 0, result.stderr
        return result

    # The module was compiled just before the boot, by this Makefile: under emulation that takes a minute.
    folder = shutil.copytree(folder, tmp_path / "driver", symlinks=True)
    (folder / "greet").unlink()
    assert "greet.c" in step("make").stdout

    log = start("fathom kernel log --new")
    life = start("fathom -s life.d")
    log.wait_until(lambda: procfs.waiting_in(log.pid, "ppoll"), "reaching the end of the log")
    life.wait_for_output("waiting for the driver")
    step("insmod hello.ko")
    try:
        assert step("./greet").lines == ["hello, world"]
        log.wait_for_output("info    hello: loaded\n")
        life.wait_for_output("hello_say")
        assert life.stdout.splitlines()[1:] == shown_from("insmod calls hello_init")

        listing = step("fathom -lvn fbt:hello:hello_ioctl:entry")
        assert [line for line in listing.lines if line.startswith("args[")] == shown_from("args[0]: struct file *")

        request = step("fathom -s request.d -c ./greet")
        assert request.lines.count('greet sends "world" to hello') == request.lines.count("(struct file) {") == 1
        assert ".f_flags = (unsigned int)32770," in request.lines

        table = step("fathom kernel print struct file_operations hello_operations")
        assert f".f_op = (struct file_operations *){table.rows[0][0]}," in request.lines
        assert re.search(r"\.unlocked_ioctl = \(long int \(\*\)\(\)\)0x\w+ <hello`hello_ioctl>", table.stdout)

        flow = step("fathom -s flow.d -c ./greet")
        arrows = re.findall(r"^ *\d+( +)([-=<>]{2} \w+)", flow.stdout, re.MULTILINE)
        assert [arrow for _, arrow in arrows] == shown_from("-> say_hello")
        assert [len(indent) // 2 for indent, _ in arrows] == [1, 2, 3, 4, 5, 5, 4, 3, 2, 1]

        step("rmmod hello")
    finally:
        run(["rmmod", "hello"])
    log.wait_for_output("hello: unloaded\n")
    assert log.stop().status == 0
    assert life.wait().lines[-1] == "rmmod calls hello_exit"
    assert life.stderr == ""
    assert steps == []
