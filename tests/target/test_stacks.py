"""stack() and ustack(): the frames, with no help from frame pointers."""

import bisect
import contextlib
import re
import socket
import threading
from pathlib import Path

import pytest

from harness.process import run

IN_LEAF = "syscall::getppid:entry /progenyof($target)/"
WAYS = {
    "plain": ["shape_leaf", "shape_plain", "main", "_start"],
    "callback": ["shape_leaf", "shape_compare", "shape_callback", "main", "_start"],
    "signal": ["shape_leaf", "shape_handler", "shape_trap", "shape_signal", "main", "_start"],
    "realigned": ["shape_leaf", "shape_realigned", "main", "_start"],
    "thread": ["shape_leaf", "shape_start"],
    "child": ["shape_leaf", "shape_child", "main", "_start"],
}
PYTHON_WORK = """
import json, re, time, zlib
def descend(depth):
    if depth:
        return sorted([depth - 1], key=descend)
    text = json.dumps({str(number): [number / 3, time.time()] for number in range(200)})
    return re.sub("[0-9]+", lambda found: found[0][::-1], text), zlib.compress(text.encode()), json.loads(text)
descend(0)
print("ready", flush=True)
while True:
    for depth in range(6):
        descend(depth)
"""


def own(lines):
    """The fixture's functions, and the mark of a stack that was cut short."""
    found = (re.search(r"`(shape_\w+|main|_start)\b|(\[cut short.*)", line) for line in lines)
    return [match[1] or match[2] for match in found if match]


def stacks(output):
    return [block.split("\n") for block in output.strip().split("\n\n") if block.strip()]


@pytest.fixture
def shapes(compile_program):
    return compile_program("stack_shapes.c")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("compiler, flags", [("gcc", "-O2"), ("clang", "-O2 -fno-omit-frame-pointer")])
def test_each_way_is_followed_to_its_start(fathom, compile_program, compiler, flags, way):
    program = compile_program("stack_shapes.c", *flags.split(), compiler=compiler)
    assert own(fathom.trace(IN_LEAF + "{ ustack(); }", "-c", f"{program} {way}").lines) == WAYS[way]


@pytest.mark.parametrize("engine", ["kernel", "process"])
@pytest.mark.parametrize("probe, way", [("entry", "realigned"), ("return", "realigned"), ("entry", "signal"),
                                        ("return", "callback"), ("entry", "thread")])
def test_from_a_first_instruction_and_from_a_ret(fathom, shapes, engine, probe, way):
    result = fathom.trace(f"pid$target::shape_leaf:{probe} {{ @[ustack()] = count(); }}", "-x", f"engine={engine}",
                          "-c", f"{shapes} {way}")
    assert own(result.lines) == WAYS[way]


def test_through_the_vdso(fathom, shapes):
    result = fathom.trace("syscall::clock_gettime:entry /pid == $target/ { ustack(); }", "-c", f"{shapes} vdso")
    assert result.lines[0].startswith("[vdso]`")
    assert own(result.lines) == ["shape_vdso", "main", "_start"]


def test_through_lazy_binding(fathom, compile_program):
    """The loader's trampoline counts its frame from rbx, which its callees save."""
    program = compile_program("stack_shapes.c", "-Wl,-z,lazy")
    result = fathom.trace("pid$target::shape_leaf:entry { self->on = 1; }"
                          "pid$target:ld-*::entry /self->on/ { ustack(); }"
                          "syscall::getppid:entry /self->on/ { self->on = 0; }",
                          "-x", "unnamed", "-c", f"{program} plain")
    found = stacks(result.stdout)
    assert len(found) > 3
    assert {tuple(own(stack)) for stack in found} == {tuple(WAYS["plain"])}


@pytest.mark.parametrize("way, expected", [
    ("generated", ["shape_leaf", "shape_generated", "main", "_start"]),
    ("pointerless", ["shape_leaf", "[cut short: no unwind table]"]),
])
def test_generated_code_is_crossed_by_its_frame_pointer(fathom, shapes, way, expected):
    result = fathom.trace(IN_LEAF + '{ printf("%d\\n", pid); ustack(); }', "-c", f"{shapes} {way}")
    Path(f"/tmp/perf-{result.lines[0]}.map").unlink()
    assert own(result.lines) == expected


def test_a_program_without_tables_is_walked_by_frame_pointers(fathom, compile_program):
    program = compile_program("stack_shapes.c", "-O0", "-fno-asynchronous-unwind-tables")
    result = fathom.trace("pid$target::shape_leaf:entry { ustack(); }", "-c", f"{program} plain")
    assert own(result.lines) == WAYS["plain"]


def test_a_deep_stack_says_so_unless_only_its_top_was_asked_for(fathom, shapes):
    result = fathom.trace(IN_LEAF + "{ ustack(); ustack(3); }", "-c", f"{shapes} deep")
    whole, top = stacks(result.stdout)
    assert (len(whole), whole[-1].strip(), len(top)) == (101, "[cut short: too deep]", 3)
    result = fathom.trace(IN_LEAF + "{ ustack(400); }", "-x", "maxframes=400", "-c", f"{shapes} deep")
    assert own(result.lines) == ["shape_leaf", *["shape_recurse"] * 301, "shape_deep", "main", "_start"]


def test_the_caller_and_the_depth_agree_with_the_stack(fathom, shapes):
    result = fathom.trace('pid$target::shape_leaf:entry { ustack(); printf("%d", ustackdepth); ufunc(ucaller); }',
                          "-c", f"{shapes} plain")
    assert result.rows[-1] == [str(len(result.rows) - 1), "stack_shapes`shape_plain"]


@pytest.fixture
def late(compile_program, spawn, shapes):
    library = compile_program("stack_shapes.c", "-shared", "-fPIC", name="liblate.so")
    target = spawn(shapes, "late", "wait", env={"LATE_LIBRARY": str(library)})
    target.wait_for_output("ready")
    return target


LATE = ["shape_leaf", "shape_relay", "shape_late", "main", "_start"]


@pytest.mark.parametrize("options", [[], ["-x", "unwindsize=1k"]])
@pytest.mark.parametrize("is_named", [True, False])
def test_late_libraries_and_other_processes_have_whole_stacks(fathom, late, is_named, options):
    tracer = fathom.start("-n", f"syscall::getppid:entry /pid == {late.pid}/ {{ @[ustack()] = count(); }}", *options,
                          *(["-p", late.pid] if is_named else []))
    late.send("\n\n")
    late.wait()
    assert own(tracer.stop().lines) == LATE


def test_the_process_engine_gets_the_table_of_a_late_library(fathom, late):
    tracer = fathom.start("-x", "engine=process", "-n", "pid$target:a.out:shape_leaf:entry { @[ustack()] = count(); }",
                          "-p", late.pid)
    late.send("\n\n")
    late.wait()
    assert own(tracer.wait().lines) == LATE


def test_tables_that_do_not_fit_are_told_of(fathom, late):
    tracer = fathom.start("-x", "unwindsize=1k", "-x", "engine=process", "-p", late.pid, "-n",
                          "pid$target:a.out:shape_leaf:entry { ustack(); }")
    late.send("\n\n")
    tracer.wait_until(lambda: "raise unwindsize" in tracer.stderr, "a warning")
    tracer.wait_for_output("[cut short")
    assert tracer.stop().status == 0


def check_kernel_stack(fathom, shapes):
    result = fathom.trace('sched:::off-cpu /pid == $target && !done++/'
                          '{ stack(); printf("%d", stackdepth); func(caller); }',
                          "-x", "stackframes=127", "-c", f"{shapes} thread")
    *frames, (depth, caller) = result.rows
    assert frames[0][0].startswith("vmlinux`__schedule+")
    assert (int(depth), caller) == (len(frames), frames[1][0].partition("+")[0])


def test_a_kernel_stack_has_no_frames_of_the_tracing(fathom, shapes):
    check_kernel_stack(fathom, shapes)


@pytest.mark.guest(programs=["stack_shapes.c"])
def test_stacks_on_debians_kernel(fathom, shapes):
    check_kernel_stack(fathom, shapes)
    for probe in IN_LEAF, "pid$target::shape_leaf:entry":
        result = fathom.trace(probe + "{ @[ustack()] = count(); } ERROR { ustack(); }", "-x", "engine=kernel",
                              "-c", f"{shapes} signal")
        assert own(result.lines) == WAYS["signal"]


def compare_with_elfutils(fathom, spawn, compile_program, target):
    """Each sample stops the process where it is, and elfutils then unwinds it."""
    points = 1000
    reference = spawn(compile_program("reference_stacks.c", "-ldw"), target.pid, points)
    reference.wait_for_output("ready")
    tracer = fathom.start("-w", "-x", "noresolve", "-x", "maxframes=1000", "-p", target.pid, "-n",
                          'profile-1999 /pid == $target/ { printf("at %d", timestamp); ustack(1000); stop(); }')
    stops = reference.wait().rows[1:]
    samples = sorted((int(sample.split()[0]), re.findall(r"0x(\w+)|(\[cut)", sample))
                     for sample in tracer.stop().stdout.split(" at ")[1:])
    times = [time for time, _ in samples]
    ours = [[address for address, _ in samples[bisect.bisect(times, int(stop[0])) - 1][1]] for stop in stops]
    wrong = [(stack, stop[1:]) for stack, stop in zip(ours, stops) if stack != stop[1:]]
    distinct = len({tuple(stack) for stack in ours})
    print(f"{points - len(wrong)} of {points} match; {distinct} distinct; deepest {max(map(len, ours))}", wrong[:3])
    assert len(stops) == points and distinct > 50
    assert len(wrong) <= points // 100


def test_python_unwinds_as_elfutils_does(fathom, spawn, compile_program):
    python = spawn("/usr/bin/python3", "-c", PYTHON_WORK)
    python.wait_for_output("ready")
    compare_with_elfutils(fathom, spawn, compile_program, python)


def test_apache_unwinds_as_elfutils_does(fathom, spawn, compile_program, apache):
    is_over = threading.Event()

    def load():
        while not is_over.is_set():
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", apache.port), 0.5) as connection:
                connection.sendall(b"GET /index.html HTTP/1.0\r\n\r\n")
                while connection.recv(4096):
                    pass

    apache.fetch()
    threading.Thread(target=load).start()
    try:
        compare_with_elfutils(fathom, spawn, compile_program, apache)
    finally:
        is_over.set()


def test_a_damaged_table_costs_frames_and_not_the_run(fathom, shapes, tmp_path):
    program = tmp_path / "stack_shapes"
    place = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", run(["readelf", "-SW", shapes]).stdout)
    start, size = int(place[1], 16), int(place[2], 16)
    for step in 3, 7, 19:
        contents = bytearray(shapes.read_bytes())
        for offset in range(start + 100, start + size, step):
            contents[offset] ^= offset & 0xff
        program.write_bytes(contents)
        program.chmod(0o755)
        result = fathom.trace(IN_LEAF + "{ ustack(); }", "-x", "unnamed", "-c", f"{program} plain")
        assert own(result.lines)[0] == "shape_leaf"
