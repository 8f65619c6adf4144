"""What the tests of dump and analyze share."""

import json
import re
from pathlib import Path

from harness import procfs
from harness.process import run

BUILDS = {"O0": ["-O0"], "O2": ["-O2"], "stripped": ["-O2", "-s"]}
WAIT_IN_NODE = "console.log('ready'); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)"
GDB_FRAMES = """
import json
stacks = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, frames = gdb.newest_frame(), []
    while frame and len(frames) < 2000:
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append([hex(frame.pc()), frame.name(), frame.find_sal().line])
        frame = frame.older()
    stacks[thread.ptid[1]] = frames
print("STACKS", json.dumps(stacks))
"""


def analyze(fathom, *arguments):
    return json.loads(fathom.run("analyze", "--json", *arguments, check=True).stdout)


def dump(fathom, folder, *arguments):
    core = folder / "dumped"
    fathom.run("dump", "-o", core, *arguments, check=True)
    return core


def kernel_core(folder, *command):
    """None where this machine sends cores elsewhere."""
    if re.search("[|/]", Path("/proc/sys/kernel/core_pattern").read_text()):
        return None
    before = set(folder.iterdir())
    run(["sh", "-c", 'ulimit -c unlimited; exec "$@"', "sh", *command], cwd=folder)
    return next(iter(set(folder.iterdir()) - before), None)


def settle(process):
    """Waits until the program has said that it is ready, and all threads of it and of its children sleep."""
    def is_asleep(pid):
        return set(procfs.states(pid)) == {"S"}

    process.wait_for_output("ready")
    children = run(["pgrep", "-P", process.pid]).lines
    process.wait_until(lambda: all(is_asleep(pid) for pid in [process.pid, *children] * 2), "going to sleep")
    return process


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def assert_agrees_with_gdb(report, program, core):
    """Every frame's address and line, and the names in the program itself. gdb also invents frames for tail calls."""
    script = core.with_name("frames.py")
    script.write_text(GDB_FRAMES)
    output = run(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", "set backtrace past-main",
                  "-x", script, program, core], check=True).stdout
    theirs = json.loads(output.partition("STACKS")[2])
    assert sorted(map(int, theirs)) == sorted(thread["id"] for thread in report["threads"])
    for stack in report["stacks"]:
        for thread in stack["threads"]:
            frames = theirs[str(thread)]
            assert len(frames) == min(2000, stack["frames"][-1]["number"] + 1)
            for ours in (frame for frame in stack["frames"] if frame["number"] < len(frames) and not frame["managed"]):
                address, name, line = frames[ours["number"]]
                assert (ours["address"], ours["line"]) == (address, line), ours
                if ours["module"] == Path(program).name and name:
                    assert ours["function"] == name
