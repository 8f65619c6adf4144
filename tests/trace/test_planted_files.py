"""Root is not led, by a link or a planted file, to read, write or run what another user could not."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from harness.diagnosis import analyze, dump, settle
from harness.process import AS_NOBODY, NOBODY, run
from harness.programs import PROGRAMS
from target.test_symbols import COUNT_STACKS, PLAIN, functions, split

HELLO = 'BEGIN { trace("hello"); exit(0); }'
GROUP = 4711
WRITERS = {
    "-o": lambda path: ["-qn", HELLO, "-o", path],
    "-l": lambda path: ["-ln", "BEGIN", "-o", path],
    "freopen": lambda path: ["-wqn", f'BEGIN {{ freopen("{path}"); }} {HELLO}'],
    "stacks": lambda path: ["-qn", "BEGIN { @[ustack()] = count(); exit(0); }", "-o", path],
    "-h": lambda path: ["-hs", path.parents[1] / "shop.d", "-o", path],
    "flow": lambda path: ["flow", "-o", path, "--only", "a.out", "--", "true"],
    "profile": lambda path: ["profile", "-o", path, "--", "true"],
    "dis": lambda path: ["dis", "-o", path, "libc`getppid", "--", "true"],
    "leaks": lambda path: ["leaks", "-o", path, "--", "true"],
    "guard": lambda path: ["guard", "-o", path, "--", "true"],
    "kernel": lambda path: ["kernel", "print", "struct list_head", "-o", path],
    "log": lambda path: ["kernel", "log", "--once", "--new", "-o", path],
}


def give(path, mode=None):
    os.lchown(path, NOBODY, NOBODY)
    if mode:
        os.chmod(path, mode)
    return Path(path)


def plant_link(path, destination):
    path.symlink_to(destination)
    return give(path)


@pytest.fixture
def theirs(public_folder):
    """A folder of another user's."""
    (public_folder / "theirs").mkdir()
    return give(public_folder / "theirs")


@pytest.fixture
def shared(public_folder):
    """A folder like /tmp."""
    (public_folder / "shared").mkdir()
    os.chmod(public_folder / "shared", 0o1777)
    return public_folder / "shared"


@pytest.fixture
def precious(tmp_path):
    """A file of root's, which stays as it is and alone in its folder."""
    path = tmp_path / "vault" / "precious.folded"
    path.parent.mkdir()
    path.write_text("precious\n")
    yield path
    assert path.read_text() == "precious\n" and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("writer", WRITERS)
def test_no_output_follows_a_strangers_link(fathom, theirs, precious, writer):
    (theirs.parent / "shop.d").write_text("provider shop { probe sold(); };")
    to_file = plant_link(theirs / "out.folded", precious)
    to_folder = plant_link(theirs.parent / "folder", precious.parent)
    for path in to_file, to_folder / "new.folded":
        result = fathom.run(*WRITERS[writer](path))
        assert f"a link of user {NOBODY} leads to what is not theirs" in result.stderr
        assert result.status == 1 or writer == "freopen"


def test_nor_does_a_core_a_report_or_a_snapshot(fathom, spawn, compile_program, theirs, precious):
    target = settle(spawn(compile_program("hangs.c"), "idle"))
    folder = plant_link(theirs / "folder", precious.parent)
    dangling = plant_link(theirs / "heap.1.json", precious.with_name("new"))
    for words in (["dump", "-o", folder / precious.name], ["analyze", "-o", dangling],
                  ["leaks", "--save", theirs / "heap"]):
        result = fathom.run(*words, "-p", target.pid)
        assert result.status == 1 and "leads to what is not theirs" in result.stderr


def test_an_output_is_no_hard_link_and_no_planted_file(fathom, theirs, shared, precious):
    (theirs / "hard").hardlink_to(precious)
    (shared / "file").touch()
    os.mkfifo(shared / "pipe")
    for path, words in ((theirs / "hard", "has another name"), (give(shared / "file"), "open to all"),
                        (give(shared / "pipe"), "open to all")):
        result = fathom.run("-qn", HELLO, "-o", path)
        assert result.status == 1 and words in result.stderr
    assert (shared / "file").read_text() == ""


def test_honest_links_are_followed(fathom, theirs, shared, tmp_path):
    (theirs / "deep").mkdir()
    give(theirs / "deep")
    (tmp_path / "ours").symlink_to("../" + tmp_path.name + "/out")
    for path in tmp_path / "ours", plant_link(shared / "link", theirs / "deep") / "out", shared / "new":
        fathom.trace(HELLO, "-o", path)
        fathom.trace(HELLO, "-o", path)
        assert path.read_text().count("hello") == 2
    assert fathom.trace(HELLO, "-o", "/dev/stdout").lines == ["hello"]
    assert run(["bash", "-c", f'"$0" -qs <(echo \'{HELLO}\')', fathom.path], check=True).lines == ["hello"]
    link = plant_link(theirs / "callers", tmp_path / "for-the-caller")
    fathom.run("-qn", HELLO, "-o", link, env={"SUDO_UID": str(NOBODY)}, check=True)
    (tmp_path / "loop").symlink_to("loop")
    assert "Too many levels" in fathom.run("-qn", HELLO, "-o", tmp_path / "loop").stderr


def test_inputs_are_not_planted(fathom, theirs, shared, precious):
    link = plant_link(theirs / "link", precious)
    (shared / "script.d").write_text(HELLO)
    os.mkfifo(theirs / "pipe")
    for words, cause in ((["-s", link], "not theirs"), (["analyze", link], "not theirs"),
                         (["leaks", "--diff", link, link], "not theirs"),
                         (["-s", give(shared / "script.d")], "open to all"),
                         (["leaks", "--diff", give(theirs / "pipe"), link], "not a regular file")):
        result = fathom.run(*words)
        assert result.status == 1 and cause in result.stderr and "precious" not in result.stderr
    assert fathom.run("-qs", give(shutil.copy(shared / "script.d", theirs)), check=True).lines == ["hello"]


@pytest.mark.parametrize("flaw, cause", [
    (None, ""), ("owner", "belongs to user"), ("mode", "anyone may write"), ("link", "not theirs"),
    ("pipe", "not a regular file")])
def test_a_library_is_roots_own(fathom, theirs, tmp_path, flaw, cause):
    library = theirs / "answer.d"
    (tmp_path / "real.d").write_text("inline int answer = 42;")
    if flaw == "link":
        plant_link(library, tmp_path / "real.d")
    elif flaw == "pipe":
        os.mkfifo(library)
    else:
        shutil.copy(tmp_path / "real.d", library)
        os.chown(library, NOBODY if flaw == "owner" else 0, 0)
        os.chmod(library, 0o666 if flaw == "mode" else 0o644)
    result = fathom.run("-L", theirs, "-qn", "BEGIN { trace(answer); exit(0); }")
    assert (result.status, result.lines) == ((1, []) if flaw else (0, ["42"])) and cause in result.stderr


@pytest.mark.guest
def test_a_kernel_module_in_the_working_directory_is_roots_own(fathom, theirs):
    (theirs / "planted.ko").touch()
    give(theirs / "planted.ko")
    assert "belongs to user" in fathom.run("-eZn", "fbt:planted::entry", cwd=theirs).stderr


def test_the_guard_library_is_not_put_where_a_stranger_could_replace_it(fathom, theirs, shared):
    (theirs / "inner").mkdir()
    for folder, is_used in (shared, True), (theirs, False), (theirs / "inner", False):
        preloaded = fathom.run("guard", "--", "printenv", "LD_PRELOAD", env={"TMPDIR": str(folder)}, check=True).stdout
        assert preloaded.startswith(str(folder)) == is_used


def trace_stacks(fathom, target):
    target.wait_for_output("ready")
    tracer = fathom.start("-n", COUNT_STACKS, "-p", target.pid)
    target.wait()
    return tracer.wait()


@pytest.mark.parametrize("groups, is_read", [("--clear-groups", False), (f"--groups=7,{GROUP}", True)])
def test_a_debug_file_is_read_with_the_targets_rights(fathom, spawn, compile_program, public_folder, groups, is_read):
    program, debug = split(compile_program("stack_shapes.c"), public_folder)
    os.chown(debug, 0, GROUP)
    os.chmod(debug, 0o640)
    result = trace_stacks(fathom, spawn(*AS_NOBODY[:-1], groups, program, "plain", "wait"))
    assert (functions(result) == PLAIN) == is_read
    assert (f"user {NOBODY} may not read {debug}" in result.stderr) != is_read


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_link_in_a_container_stays_in_it(fathom, spawn, compile_program, tmp_path, is_inside):
    root = tmp_path / "root"
    root.mkdir()
    _, debug = split(compile_program("stack_shapes.c", "-static"), root)
    debug.rename(root / "kept" if is_inside else tmp_path / "kept")
    debug.symlink_to("/kept" if is_inside else tmp_path / "kept")
    enter = 'mount --bind "$0" "$0" && cd "$0" && pivot_root . . && exec /stack_shapes plain wait'
    result = trace_stacks(fathom, spawn("unshare", "--mount", "sh", "-c", enter, root))
    assert functions(result) and ("shape_leaf" in functions(result)) == is_inside


def test_a_perf_map_is_read_with_the_targets_rights(fathom, spawn, compile_program, public_folder):
    target = spawn(*AS_NOBODY, shutil.copy(compile_program("stack_shapes.c"), public_folder), "generated", "wait")
    target.wait_for_output("ready")
    path = Path(f"/tmp/perf-{target.pid}.map")
    try:
        path.write_text("0 ffffffff secret\n")
        os.chmod(path, 0o640)
        result = trace_stacks(fathom, target)
    finally:
        path.unlink()
    assert "may not be read by the process's user" in result.stderr and "[jit]" not in result.stdout


def test_a_pipe_that_dwarf_names_is_not_opened(fathom, tmp_path):
    """Opening it would never return."""
    run(["gcc", "-D_GNU_SOURCE", "-O2", "-g", "-gsplit-dwarf", "-pthread", PROGRAMS / "crashes.c", "-o", "shop"],
        cwd=tmp_path, check=True)
    part, = tmp_path.glob("*.dwo")
    part.unlink()
    os.mkfifo(part)
    assert analyze(fathom, dump(fathom, tmp_path, "--", tmp_path / "shop", "null"))["verdict"] == "null-dereference"
    fathom.run("-x", "lines", "-lvn", "pid$target:a.out::entry", "-c", tmp_path / "shop", check=True)


def test_what_a_core_names_is_read_with_its_users_rights(fathom, theirs, tmp_path):
    source, program = Path(shutil.copy(PROGRAMS / "crashes.c", theirs.parent)), theirs.parent / "shop"
    run(["gcc", "-D_GNU_SOURCE", "-g", "-pthread", source, "-o", program], check=True)
    core = dump(fathom, tmp_path, "--", *AS_NOBODY, program, "null")
    assert stat.S_IMODE(core.stat().st_mode) == 0o600 and analyze(fathom, core)["crash"]["source"]

    os.chmod(source, 0o640)
    with_roots_group = ["setpriv", "--groups=0", fathom.path, "analyze"]
    for words in [core], ["--sysroot", "/", core]:
        report = run([*with_roots_group, *words], check=True).stdout
        assert "price_of" in report and "\nSource, " not in report

    os.chmod(program, 0o750)
    result = run([*with_roots_group, core], check=True)
    assert f"user {NOBODY}, whose core it is, may not read {program}" in result.stderr
    assert "price_of" not in result.stdout
    assert "price_of" in analyze(fathom, "--sysroot", "/", core)["summary"]


def test_a_core_cannot_claim_to_be_roots(fathom, compile_program, tmp_path):
    core = dump(fathom, tmp_path, "--", shutil.copy(compile_program("crashes.c"), tmp_path), "null")
    assert "price_of" in analyze(fathom, core)["summary"]
    assert "whose core it is, may not read" in analyze(fathom, give(core))["missing"][0]
