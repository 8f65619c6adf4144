"""Each format of debug information gives the same arguments, stacks and lines."""

import os
import re
import shutil
import struct

import pytest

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
    "dwo-lto": (f"clang {SPLIT} -flto -fuse-ld=lld", "test -d shop_dwo"),
    "dwo-thin-lto": (f"clang {SPLIT} -flto=thin -fuse-ld=lld", "test -d shop_dwo"),
    "single-4": ("clang -gdwarf-4 -gsplit-dwarf=single", ""),
    "macros": (f"gcc -g3 {SPLIT}", ""),
    "no-aranges": ("gcc", "objcopy -R .debug_aranges shop"),
    "index": ("gcc", "gdb-add-index shop"),
    "dwz": ("g++", "dwz shop"),
    "dwz-supplement": ("gcc", DWZ.format("")),
    "dwz-4-separate": ("g++ -gdwarf-4", f"{DWZ.format('-M $PWD/common')} && {SEPARATE} && {compress('zstd', 'common')}"),
}
SHAPES = USUAL | (OTHERS if os.environ.get("FATHOM_TEST_FULL") else {})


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


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape(fathom, tmp_path, shape):
    program = build(tmp_path, *SHAPES[shape])
    result = fathom.trace(ARGUMENTS, "-c", program)
    assert (result.lines, result.stderr) == (["45 60 990 20 10"], "")
    for engine in ["kernel", "process"] if NO_EH in SHAPES[shape][0] else ["process"]:
        assert_stacks(fathom, program, engine)
    report, frames = crash_frames(fathom, program)
    assert_places(frames)
    label, stock, middle = map(values, frames[:3])
    assert (label["crashes"], stock["colour"], stock["crashes"], middle["crashes"]) == ("7", "BLUE", "7", "7")
    assert stock["order"].startswith("0x7") and not report["missing"]
