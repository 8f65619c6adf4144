"""Each format of debug information gives the same arguments, stacks and lines."""

import os
import re
import shutil
import struct

import pytest

from harness.conda import conda_environment
from harness.diagnosis import analyze, dump
from harness.process import run
from harness.programs import PROGRAMS

NOBODY = 65534
SOURCES = [PROGRAMS / "debug_formats.c", PROGRAMS / "debug_formats_shelf.c"]
CALLS = ["label", "stock", "middle", "top", "main"]
PLACES = {name: (source.name, number) for source in SOURCES
          for number, line in enumerate(source.read_text().splitlines(), 1)
          for name in re.findall(r"/\* in (\w+) \*/", line)}
STOCK = "pid$target:shop:*stock*:entry"
ARGUMENTS = STOCK + """ {
    @number = sum(args[0]->number); @half = sum(args[0]->pair.halves[1]); @code = sum(args[0]->secret->code);
    @colour = sum(args[1]); @last = sum(args[3] + 1);
}
END { printa("%@d %@d %@d %@d %@d\\n", @number, @half, @code, @colour, @last); }"""
STACK = STOCK + " { @[ustack()] = count(); }"

SPLIT = "-gsplit-dwarf"
TYPES = "-fdebug-types-section"
NO_EH = "-fno-asynchronous-unwind-tables -fno-exceptions"
DROP = "-DDROPPED -ffunction-sections -Wl,--gc-sections"
SEPARATE = "objcopy --only-keep-debug shop shop.debug && objcopy -S --add-gnu-debuglink=shop.debug shop"
DWP = "dwp -o shop.dwp *.dwo && rm *.dwo"
LLVM_DWP = "llvm-dwp -o shop.dwp *.dwo && rm *.dwo"
DWZ = "cp shop twin && dwz -m common {} shop twin && test -s common"


def compress(kind, files):
    return f"for file in {files}; do objcopy --compress-debug-sections={kind} $file; done"


# A compiler with its flags, and what is then done to the files.
USUAL = {
    "dwo": (f"gcc {SPLIT}", ""),
    "dwo-4-types-moved": (f"g++ -gdwarf-4 {SPLIT} {TYPES} -fdebug-prefix-map=$PWD=/nonexistent", ""),
    "dwp-4-types": (f"gcc -gdwarf-4 {SPLIT} {TYPES}", DWP),
    "dwp-clang-types": (f"clang++ {SPLIT} {TYPES} -ffunction-sections", LLVM_DWP),
    "single": ("clang -gsplit-dwarf=single", ""),
    "zstd-frame-separate": (f"gcc {NO_EH}", f"{SEPARATE} && {compress('zstd', 'shop.debug')}"),
    "zdebug-frame-dropped": (f"gcc {NO_EH} {DROP}", compress("zlib-gnu", "shop")),
    "frame-64-clang": (f"clang {NO_EH} -gdwarf64", ""),
    "dwz-5": ("gcc", DWZ.format("-5")),
    "lto": ("gcc -flto", ""),
    "dwo-lto": (f"clang {SPLIT} -flto -ffunction-sections -fuse-ld=lld", "test -d shop_dwo"),
    "2-O0": ("gcc -gdwarf-2 -O0", ""),
}
OTHERS = {
    **{f"{compiler}-{version}": (f"{compiler} -gdwarf-{version}", "")
       for compiler in ["gcc", "clang"] for version in [2, 3, 4, 5]},
    **{f"{compiler}-{version}-{name}": (f"{compiler} -gdwarf-{version} {flags}", after)
       for compiler in ["gcc", "g++", "clang", "clang++"] for version in [4, 5]
       for name, (flags, after) in {
           "64": ("-gdwarf64", ""),
           "types": (TYPES, ""),
           "dropped": (DROP, ""),
           "lto": ("-flto -fuse-ld=" + ("lld" if "clang" in compiler else "bfd"), ""),
           "frame": (NO_EH, ""),
           "dwo": (SPLIT, ""),
           "dwo-O0": (f"{SPLIT} -O0", ""),
           "dwo-64": (f"{SPLIT} -gdwarf64", ""),
           "dwo-types": (f"{SPLIT} {TYPES}", ""),
           "dwo-dropped": (f"{SPLIT} {DROP}", ""),
           "dwo-zstd": (SPLIT, compress("zstd", "shop *.dwo")),
           "dwp": (f"{SPLIT} -ffunction-sections", DWP if version == 4 else LLVM_DWP),
           "dwp-types": (f"{SPLIT} {TYPES}", LLVM_DWP),
       }.items()},
    **{f"{kind}-{name}": (f"gcc {NO_EH} {flags}", f"{before} && {compress(kind, files)}")
       for kind in ["zlib", "zlib-gnu", "zstd"]
       for name, (flags, before, files) in {
           "own": ("", "true", "shop"),
           "separate": ("", SEPARATE, "shop.debug"),
           "dwo": (SPLIT, SEPARATE, "shop.debug *.dwo"),
           "dwp": (f"{SPLIT} -gdwarf-4", f"{DWP} && {SEPARATE}", "shop.dwp"),
       }.items()},
    **{f"cie-{version}": (f"gcc {NO_EH} -Wa,--gdwarf-cie-version={version}", "") for version in [1, 3, 4]},
    **{f"dropped-{linker}": (f"gcc {NO_EH} {DROP} -fuse-ld={linker}", "") for linker in ["gold", "lld"]},
    "frame-static": (f"gcc {NO_EH} -static", ""),
    "frame-by-gcc": (f"gcc {NO_EH} -fno-dwarf2-cfi-asm -gdwarf64", ""),
    "dwo-3": (f"gcc -gdwarf-3 {SPLIT}", ""),
    "dwo-inlining": (f"clang {SPLIT} -fsplit-dwarf-inlining", ""),
    "dwo-inlining-4": (f"clang -gdwarf-4 {SPLIT} -fsplit-dwarf-inlining", ""),
    "dwo-relative": (f"clang {SPLIT} -fdebug-compilation-dir=.", ""),
    "dwo-thin-lto": (f"clang {SPLIT} -flto=thin -fuse-ld=lld", "test -d shop_dwo"),
    "single-4": ("clang -gdwarf-4 -gsplit-dwarf=single", ""),
    "macros": (f"gcc -g3 {SPLIT}", ""),
    "no-aranges": ("gcc", "objcopy -R .debug_aranges shop"),
    "index": ("gcc", "gdb-add-index shop"),
    "dwz": ("g++", "dwz shop"),
    "dwz-supplement": ("gcc", DWZ.format("")),
    "dwz-4-zstd": ("g++ -gdwarf-4", f"{DWZ.format('-M $PWD/common')} && {SEPARATE} && {compress('zstd', 'common')}"),
}
IS_FULL = bool(os.environ.get("FATHOM_TEST_FULL"))
SHAPES = USUAL | (OTHERS if IS_FULL else {})
# The newest elfutils cannot read the line tables of clang's 64-bit DWARF 5, even in its own tools.
CASES = [(shape, "system") for shape in SHAPES] + [
    (shape, "newest") for shape in USUAL if IS_FULL and shape != "frame-64-clang"]


def build(folder, command, after="", second_flags=""):
    compiler, _, flags = command.partition(" ")
    start = f"{compiler} -w -O2 -g {flags}"
    language = "-x c++" if "++" in compiler else ""
    run(["sh", "-ec", f"""{start} {language} -c {SOURCES[0]} -o first.o
                          {start} {language} {second_flags} -c {SOURCES[1]} -o second.o
                          {start} first.o second.o -o shop
                          {after}"""], cwd=folder, check=True)
    return folder / "shop"


def plain(function):
    return re.match(r"\w*", function or "")[0]


def assert_stacks(fathom, program, engine):
    result = fathom.trace(STACK, "-x", "lines", "-x", f"engine={engine}", "-c", program)
    frames = re.findall(r"shop`(\w+)\S* at \S*/(\S+):(\d+)", result.stdout)
    callers = [(name, (file, int(line))) for name, file, line in frames if name in CALLS[2:]]
    assert callers == [(name, PLACES[name]) for name in CALLS[2:]]
    assert "cut short" not in result.stdout and result.lines[-1] == "10" and not result.stderr


def crash_frames(fathom, program, *options):
    report = analyze(fathom, *options, dump(fathom, program.parent, "--", program, "crash"))
    return report, report["stacks"][0]["frames"][:len(CALLS)]


def assert_places(frames):
    found = [(plain(frame["function"]), (os.path.basename(frame["file"] or ""), frame["line"])) for frame in frames]
    assert found == [(name, PLACES[name]) for name in CALLS]


def values(frame):
    return {argument["name"]: argument["value"] for argument in frame["arguments"]}


@pytest.mark.parametrize("shape, elfutils", CASES)
def test_each_shape(fathom, tmp_path, monkeypatch, shape, elfutils):
    program = build(tmp_path, *SHAPES[shape])
    if shape == "frame-64-clang" and "<main>" not in run(["eu-readelf", "--debug-dump=decodedline", program]).stdout:
        pytest.skip("this machine's elfutils cannot read the line tables of clang's 64-bit DWARF 5")
    if elfutils == "newest":
        for library in ["libdw.so.1", "libelf.so.1"]:
            (tmp_path / library).symlink_to(conda_environment("elfutils") / "lib" / library)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
        assert f"{tmp_path}/libdw.so.1" in run(["ldd", fathom.path]).stdout
    result = fathom.trace(ARGUMENTS, "-c", program)
    assert (result.lines, result.stderr) == (["45 60 990 20 10"], "")
    for engine in ["kernel", "process"] if NO_EH in SHAPES[shape][0] else ["process"]:
        assert_stacks(fathom, program, engine)
    report, frames = crash_frames(fathom, program)
    assert_places(frames)
    label, stock, middle = map(values, frames[:3])
    assert (label["crashes"], stock["colour"], stock["crashes"], middle["crashes"]) == ("7", "BLUE", "7", "7")
    assert stock["order"].startswith("0x7") and not report["missing"]


def test_eh_frame_and_debug_frame_share_a_stack(fathom, tmp_path):
    program = build(tmp_path, f"gcc {NO_EH}", second_flags="-fasynchronous-unwind-tables")
    assert_stacks(fathom, program, "kernel")
    assert_places(crash_frames(fathom, program)[1])


def test_a_signature_does_not_depend_on_debug_frame(fathom, tmp_path):
    program = build(tmp_path, f"gcc {NO_EH}", SEPARATE)
    signature = crash_frames(fathom, program)[0]["signature"]
    (tmp_path / "shop.debug").unlink()
    assert crash_frames(fathom, program)[0]["signature"] == signature


def test_profile_and_leaks_unwind_by_debug_frame(fathom, tmp_path):
    source = tmp_path / "hoard.c"
    source.write_text("""
        #include <stdlib.h>
        void *volatile kept;
        __attribute__((noipa)) void inner(void) { for (volatile int i = 0; i < 1000000; i++); kept = malloc(9999); }
        __attribute__((noipa)) void outer(void) { for (int i = 0; i < 100; i++) inner(); }
        int main(void) { outer(); return 0; }""")
    run(["sh", "-ec", f"gcc -O2 -g {NO_EH} hoard.c -o shop && {SEPARATE}"], cwd=tmp_path, check=True)
    fathom.run("profile", "-o", tmp_path / "time.folded", "--", tmp_path / "shop", check=True)
    assert re.search(r"main;\S*outer;\S*inner \d+", (tmp_path / "time.folded").read_text())
    assert re.search(r"inner.*\n.*outer.*\n.*main", fathom.run("leaks", "--", tmp_path / "shop", check=True).stdout)


def change_section(path, name, offset, data):
    start = re.search(rf"{re.escape(name)} +PROGBITS +\w+ (\w+)", run(["readelf", "-SW", path]).stdout)[1]
    with open(path, "r+b") as file:
        file.seek(int(start, 16) + offset)
        file.write(data)


def assert_named(fathom, program, words):
    """Returns the crash's frames."""
    refused = fathom.run("-n", ARGUMENTS, "-c", program)
    assert refused.status != 0 and words in refused.stderr.partition("args[0]")[2] and "no DWARF" not in refused.stderr
    assert fathom.trace(STACK, "-x", "lines", "-c", program).stderr.count(words) == 1
    report, frames = crash_frames(fathom, program)
    assert [words in sentence for sentence in report["missing"]] == [True]
    return frames


OTHER_BUILD = f"gcc -O0 -g {SPLIT} -gdwarf-4 -c {SOURCES[1]} -o second.o"


@pytest.mark.parametrize("after, words", [
    ("rm second.dwo", "second.dwo is missing, and there is no shop.dwp"),
    (OTHER_BUILD, "second.dwo does not match"),
    (f"{OTHER_BUILD} && {DWP}", "shop.dwp does not match"),
    ("echo garbage >second.dwo", "second.dwo is damaged"),
    (f"chown {NOBODY} second.dwo", "second.dwo has another owner"),
    ("rm second.dwo && mkfifo second.dwo", "second.dwo is missing"),
], ids=["missing", "other-dwo", "other-dwp", "garbage", "owner", "pipe"])
def test_a_split_unit_that_cannot_be_read_is_named(fathom, tmp_path, after, words):
    frames = assert_named(fathom, build(tmp_path, f"gcc {SPLIT} -gdwarf-4", after), words)
    assert [(frame["function"], frame["line"]) for frame in frames[:2]] == [
        ("stock", PLACES["label"][1]), ("middle", PLACES["middle"][1])]
    assert not frames[0].get("arguments") and values(frames[1])["crashes"] == "7"


@pytest.mark.parametrize("offset, data, words", [
    (0, b"\x07", ".debug_info has an unknown compression, of type 7"),
    (8, struct.pack("<Q", 1 << 40), ".debug_info would unpack to over"),
    (24, bytes(8), ".debug_info is damaged"),
], ids=["kind", "size", "contents"])
def test_a_section_that_cannot_be_unpacked_is_named(fathom, tmp_path, offset, data, words):
    program = build(tmp_path, "gcc", compress("zstd", "shop"))
    change_section(program, ".debug_info", offset, data)
    assert_named(fathom, program, words)


def test_a_missing_supplement_is_named(fathom, tmp_path):
    assert_named(fathom, build(tmp_path, "gcc", f"{DWZ.format('-5')} && rm common"), "common is missing")


def test_a_debug_frame_that_cannot_be_read_is_named(fathom, tmp_path):
    program = build(tmp_path, f"gcc {NO_EH}", compress("zlib", "shop"))
    change_section(program, ".debug_frame", 0, b"\x07")
    words = ".debug_frame has an unknown compression"
    assert fathom.trace(STACK, "-c", program).stderr.count(words) == 1
    assert words in crash_frames(fathom, program)[0]["missing"][0]


@pytest.mark.parametrize("command", ["gcc -g1", "clang -gline-tables-only"])
def test_lines_without_types(fathom, tmp_path, command):
    program = build(tmp_path, command)
    assert "has lines for stock, but no types" in fathom.run("-n", ARGUMENTS, "-c", program).stderr
    assert_places(crash_frames(fathom, program)[1])


def test_only_the_units_that_are_needed_are_read(fathom, tmp_path):
    program = build(tmp_path, f"gcc {SPLIT}", "rm second.dwo")
    result = fathom.trace("pid$target::middle:entry { @ = sum(args[0]->number); }", "-x", "inlined=none", "-c", program)
    assert (result.lines, result.stderr) == (["45"], "")
    result = fathom.trace("pid$target::middle:entry { @ = sum(args[0]->number); }", "-c", program)
    assert result.lines == ["45"] and "second.dwo is missing" in result.stderr  # it may have an inlined copy


@pytest.mark.parametrize("after", ["true", DWP], ids=["dwo", "dwp"])
def test_split_files_are_found_in_the_targets_root(fathom, spawn, tmp_path, after):
    """A link there that starts with a slash must stay there."""
    program = build(tmp_path, f"gcc -static -gdwarf-4 {SPLIT} -fdebug-prefix-map=$PWD=/build", f"""{after}
        mkdir kept; for file in *.dw?; do mv $file kept; ln -s /kept/$file $file; done""")
    target = spawn("chroot", program.parent, "/shop", "wait", "first")
    target.wait_for_output("ready")
    tracer = fathom.start("-qn", 'BEGIN { printf("live\\n"); }', "-n", ARGUMENTS, "-p", target.pid, ready="live")
    target.send()
    result = tracer.wait()
    assert (result.lines, result.stderr) == (["live", "45 60 990 20 10"], "")


def test_a_core_finds_split_files_in_a_sysroot(fathom, tmp_path):
    (tmp_path / "built").mkdir()
    core = dump(fathom, tmp_path, "--", build(tmp_path / "built", f"gcc {SPLIT}"), "crash")
    copy = tmp_path / "root" / tmp_path.relative_to("/")
    copy.mkdir(parents=True)
    shutil.move(tmp_path / "built", copy)
    assert_places(analyze(fathom, "--sysroot", tmp_path / "root", core)["stacks"][0]["frames"][:len(CALLS)])
