"""Where names come from, for probes and for addresses."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.portable import portable_fathom
from harness.process import NOBODY, run
from harness.programs import PROGRAMS

COUNT_STACKS = "syscall::getppid:entry /pid == $target/ { @[ustack()] = count(); }"
STACK = "syscall::getppid:entry /pid == $target/ { ustack(); }"
PLAIN = ["shape_leaf", "shape_plain", "main", "_start"]
RUST = """
mod harbour {
    pub struct Ship(pub u32);
    impl Ship {
        #[inline(never)]
        pub fn load(&self) -> u32 { self.0 + std::os::unix::process::parent_id() }
    }
}
fn main() { harbour::Ship(1).load(); }
"""


def functions(result, module="stack_shapes"):
    return re.findall(rf"{module}`([^+\s]+)", result.stdout)


def section(path, name):
    """Its offset and size."""
    found = re.search(rf"{re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run(["readelf", "-SW", path]).stdout)
    return int(found[1], 16), int(found[2], 16)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1]


def split(original, folder, link=True):
    """A stripped copy, and its debug file."""
    program, debug = folder / "stack_shapes", folder / "shapes.debug"
    run(["objcopy", "--only-keep-debug", original, debug], check=True)
    run(["objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if link else []), original, program], check=True)
    return program, debug


@pytest.fixture
def shapes(compile_program):
    return compile_program("stack_shapes.c")


@pytest.fixture
def other_debug_file(compile_program, tmp_path):
    (tmp_path / "other").mkdir()
    return split(compile_program("stack_shapes.c", "-O1"), tmp_path / "other")[1]


def test_functions_without_symbols_are_named_by_address(fathom, compile_program):
    whole = compile_program("stack_shapes.c", "-static-pie")
    stripped = compile_program("stack_shapes.c", "-static-pie", "-s")
    names = {f"unnamed_{int(address, 16):x}": name for address, _, name in run(["nm", "--defined-only", whole]).rows}
    rows = fathom.run("-x", "unnamed", "-ln", "pid$target:a.out::entry", "-c", stripped).rows[1:]
    listed = [names.get(row[3], "") for row in rows]
    assert listed.count("") < len(listed) / 100  # libc's assembly describes a few functions in pieces
    assert {"shape_leaf", "shape_compare", "main"} <= set(listed)
    assert ".cold" in "".join(names.values()) and ".cold" not in "".join(listed)
    assert "-x unnamed" in fathom.run("-n", "pid$target:a.out::entry", "-c", stripped).stderr

    leaf = next(made_up for made_up, name in names.items() if name == "shape_leaf")
    result = fathom.trace(f"pid$target::{leaf}:entry {{ ustack(3); }}", "-c", f"{stripped} plain")
    assert [names[made_up] for made_up in functions(result)] == PLAIN[:3]


@pytest.mark.parametrize("function, expected", [
    ("harbour::Ship::load", ["harbour::Ship::load"] * 2),
    ("harbour::weigh<long>", ["harbour::weigh<long>"]),
    ("*::weigh*", ["harbour::weigh<int>", "harbour::weigh<long>"]),
    ("_ZN7harbour4Ship4loadEi", ["_ZN7harbour4Ship4loadEi"]),
])
def test_cxx_names_in_descriptions(fathom, compile_program, function, expected):
    result = fathom.trace(f'pid$target:a.out:{function}:entry {{ printf("%s\\n", probefunc); }}',
                          "-c", compile_program("named_calls.cc"))
    assert sorted(result.lines) == expected


def test_cxx_names_in_stacks_and_advice(fathom, compile_program):
    program = compile_program("named_calls.cc")
    assert functions(fathom.trace(STACK, "-c", program), "named_calls")[0] == "harbour::Ship::load"
    misspelt = fathom.run("-n", "pid$target::harbour::Ship::lod:entry", "-c", program)
    assert "did you mean harbour::Ship::load?" in misspelt.stderr
    assert "too many fields" in fathom.run("-n", "pid$target::harbour:Ship:entry", "-c", program).stderr


def test_rust_names(fathom, tmp_path):
    (tmp_path / "port.rs").write_text(RUST)
    run(["rustc", "-g", "port.rs"], cwd=tmp_path, check=True)
    result = fathom.trace('pid$target::*harbour::Ship*::load:entry { printf("%d", args[0]->__0); ustack(2); }',
                          "-c", tmp_path / "port")
    assert result.lines[0] == "1"
    assert [name.replace("<", "").replace(">", "") for name in functions(result, "port")] == [
        "port::harbour::Ship::load", "port::main"]


def test_a_frame_is_named_by_its_call_unless_it_was_interrupted(fathom, shapes):
    assert functions(fathom.trace(STACK, "-c", f"{shapes} noreturn"))[1:3] == ["shape_last", "shape_noreturn"]
    assert "stack_shapes`shape_trap" in fathom.trace(STACK, "-c", f"{shapes} signal").lines


def test_lines_and_inlined_frames(fathom, shapes):
    source = PROGRAMS / "stack_shapes.c"
    inner, outer = (number for number, line in enumerate(source.read_text().splitlines(), 1) if "the call that" in line)
    lines = fathom.trace("pid$target::shape_leaf:entry { ustack(); }", "-x", "lines", "-c", f"{shapes} plain").lines
    assert lines[1] == f"stack_shapes`shape_inlined [inlined] at {source}:{inner}"
    assert re.fullmatch(rf"stack_shapes`shape_plain\+0x\w+ at {source}:{outer}", lines[2])


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_link_gives_probes_names_and_lines(fathom, compile_program, tmp_path, flags):
    program, _ = split(compile_program("stack_shapes.c", flags), tmp_path)
    result = fathom.trace("pid$target::shape_leaf:entry { ustack(); }", "-x", "lines", "-c", f"{program} callback")
    assert functions(result)[:2] == ["shape_leaf", "shape_compare"]
    assert "stack_shapes.c:" in result.lines[0] and not result.stderr


def test_a_debug_file_is_found_by_build_id(fathom, shapes, tmp_path):
    program, debug = split(shapes, tmp_path, link=False)
    place = tmp_path / "debug" / ".build-id" / build_id(shapes)[:2] / f"{build_id(shapes)[2:]}.debug"
    place.parent.mkdir(parents=True)
    debug.rename(place)
    result = run(["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /usr/lib/debug && exec "$@"', tmp_path / "debug",
                  fathom.path, "-qn", STACK, "-c", f"{program} plain"], check=True)
    assert functions(result) == PLAIN


@pytest.mark.parametrize("flaw, message", [
    ("mismatch", "does not match, and is not used"), ("owner", "has another owner"), ("garbage", "is damaged"),
])
def test_a_bad_debug_file_is_told_of_and_not_used(fathom, shapes, tmp_path, other_debug_file, flaw, message):
    program, debug = split(shapes, tmp_path)
    if flaw == "owner":
        os.chown(program, NOBODY, NOBODY)
    else:
        debug.write_bytes(other_debug_file.read_bytes() if flaw == "mismatch" else b"garbage")
    result = fathom.trace(STACK, "-c", f"{program} plain")
    assert result.stderr.count(message) == 1
    assert [name.partition("_")[0] for name in functions(result)] == ["unnamed"] * len(PLAIN)


@pytest.mark.parametrize("is_whole", [True, False])
def test_mini_debug_info(fathom, shapes, tmp_path, is_whole):
    program, debug = split(shapes, tmp_path, link=False)
    run(["sh", "-c", 'strip --strip-debug "$0" && xz "$0"', debug], check=True)
    if not is_whole:
        os.truncate(f"{debug}.xz", 200)
    run(["objcopy", "--add-section", f".gnu_debugdata={debug}.xz", program], check=True)
    result = fathom.trace(STACK, "-c", f"{program} plain")
    assert (functions(result) == PLAIN, ".gnu_debugdata is damaged" not in result.stderr) == (is_whole, is_whole)


@pytest.mark.parametrize("build", ["usual", "portable"])
def test_debuginfod(fathom, spawn, shapes, tmp_path, build):
    """The server cannot be told to listen on loopback alone, so it gets a network that has nothing else."""
    tracer = portable_fathom() if build == "portable" else fathom.path
    (tmp_path / "served").mkdir()
    program, debug = split(shapes, tmp_path, link=False)
    debug.rename(tmp_path / "served" / "shapes.debug")
    server = spawn("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-",
                   "debuginfod", "-vvv", "-d", ":memory:", "-p", 8002, "-F", tmp_path / "served")
    for pattern, what in ("started http server", "listening"), ("recorded buildid=.*shapes.debug.*atype=", "indexing"):
        server.wait_until(lambda: re.search(pattern, server.stderr + server.stdout), what)

    def trace(port, cache):
        return run(["nsenter", "--net", "--target", server.pid, tracer, "-x", "lines", "-qn", STACK,
                    "-c", f"{program} callback"], check=True,
                   env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(tmp_path / cache),
                        "no_proxy": "127.0.0.1"})

    result = trace(8002, "cache")
    assert "shape_leaf" in result.stdout and "stack_shapes.c:" in result.lines[1] and not result.stderr
    assert "cannot ask debuginfod" in trace(8003, "empty").stderr


def test_names_survive_replacement_and_exit(fathom, spawn, shapes, tmp_path):
    program = Path(shutil.copy(shapes, tmp_path))
    target = spawn(program, "plain", "wait")
    target.wait_for_output("ready")
    program.unlink()
    shutil.copy("/bin/true", program)
    tracer = fathom.start("-n", COUNT_STACKS, "-p", target.pid)
    target.wait()
    assert functions(tracer.wait()) == PLAIN


@pytest.mark.parametrize("planted", [None, "symlink", "hard link", "owner", "pipe"])
def test_a_perf_map_names_generated_code_unless_it_is_planted(fathom, spawn, shapes, tmp_path, planted):
    target = spawn(shapes, "generated", "wait")
    target.wait_for_output("ready")
    path, secret = Path(f"/tmp/perf-{target.pid}.map"), tmp_path / "secret"
    secret.write_text("0 ffffffff secret\n")
    try:
        if planted == "symlink":
            path.symlink_to(secret)
        elif planted == "hard link":
            path.hardlink_to(secret)
        elif planted == "owner":
            os.chown(shutil.copy(secret, path), NOBODY, NOBODY)
        elif planted == "pipe":
            os.mkfifo(path)
        tracer = fathom.start("-n", COUNT_STACKS, "-p", target.pid)
        target.wait()
        result = tracer.wait()
    finally:
        path.unlink(missing_ok=True)
    assert ("[jit]`JS:made up+0x6" in result.lines, f"{path} " in result.stderr) == (not planted, bool(planted))


@pytest.mark.parametrize("part, message", [
    ("end", "symbols"), (".symtab", "symbols"),
    (".debug_info", "DWARF"), (".debug_abbrev", "DWARF"), (".debug_line", "DWARF"),
])
def test_damage_costs_names_and_not_the_run(fathom, shapes, tmp_path, part, message):
    program = Path(shutil.copy(shapes, tmp_path))
    contents = bytearray(program.read_bytes())
    if part == "end":
        del contents[section(shapes, ".debug_info")[0]:]
    else:
        start, size = section(shapes, part)
        contents[start:start + size] = b"\x7e" * size
    program.write_bytes(contents)
    result = fathom.trace(STACK, "-x", "lines", "-c", f"{program} plain")
    assert "libc.so.6`" in result.lines[0] and result.lines[1].startswith("stack_shapes`")
    assert re.fullmatch(f"fathom: {program}: its {message}.*\n", result.stderr)
