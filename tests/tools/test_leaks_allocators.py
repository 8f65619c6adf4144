"""fathom leaks under every kind of allocator. The figures are valgrind's for the same source on glibc, or are known by
construction."""

import json
import re

import pytest

from harness import programs
from harness.heap_reports import PLAIN, by_function, in_use_at_exit, report_on, stacks_of
from harness.process import run

LINKED = "-Wl,--no-as-needed"
JEMALLOC_NAMES = ["malloc", "calloc", "realloc", "free", "memalign", "valloc", "aligned_alloc", "posix_memalign",
                  "mallocx", "rallocx", "dallocx"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return in_use_at_exit(programs.compile_program("heap_leaks.c", PLAIN), tmp_path_factory.mktemp("valgrind"))


def assert_whole(report, expected, pattern="leak_"):
    """The only mappings are the program's own and its threads' stacks, and no block is as large as an arena."""
    assert by_function(stacks_of(report), pattern) == expected
    assert (report["missed_bytes"], report["missed_blocks"], report["losses"], report["gaps"]) == (0, 0, 0, [])
    assert report["calls"] == report["results"] > 0
    others = [stack for stack in stacks_of(report) if not by_function([stack], f"{pattern}|map_pages|pthread_create")]
    assert sum(size for _, size, _ in others) < 100_000, others


def part(source, *flags):
    return programs.compile_program(source, "-fno-builtin", *flags)


def library(source, *flags):
    return part(source, "-shared", "-fPIC", "-s", LINKED, *flags)


@pytest.mark.parametrize("flags", [
    "-ltcmalloc_minimal", "-ltcmalloc", "-l:libtcmalloc_minimal.a -lstdc++ -lm", "-lmimalloc",
    "-l:libjemalloc_pic.a -lm", "-static -ljemalloc -lm"])
def test_common_allocators(fathom, compile_program, expected, flags):
    assert_whole(report_on(fathom, "--", compile_program("heap_leaks.c", PLAIN, LINKED, *flags.split())), expected)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -static", "-O0"])
def test_musl(fathom, compile_program, expected, flags):
    """It has no unwind tables, and its shared form no names for the functions that do the work."""
    report = report_on(fathom, "--", compile_program("heap_leaks.c", PLAIN, *flags.split(), compiler="musl-gcc"))
    assert_whole(report, expected)
    assert not [names for names, _, _ in stacks_of(report) if "[truncated]" in names]


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["shared", "static"])
def test_mappings_on_musl(fathom, compile_program, flags):
    report = report_on(fathom, "--", compile_program("heap_mappings.c", *flags, compiler="musl-gcc"))
    assert (report["bytes"], report["blocks"], report["gaps"]) == (20 * 8192, 20, [])


def test_mappings_that_were_not_seen_are_in_the_report(fathom, compile_program):
    report = report_on(fathom, "--", compile_program("heap_mappings.c", "-DOWN_MMAP"))
    assert report["gaps"] == ["some results of mmap() were not seen, so mappings may be missing"]


@pytest.mark.parametrize("prefix", ["je_", "own_"])
def test_jemalloc_with_a_prefix(fathom, compile_program, expected, tmp_path, prefix):
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in JEMALLOC_NAMES]
    archive = run(["gcc", "-print-file-name=libjemalloc_pic.a"], check=True).lines[0]
    run(["objcopy", *renames, archive, tmp_path / "je.a"], check=True)
    run(["objcopy", *renames, compile_program("heap_leaks.c", PLAIN, "-c"), tmp_path / "main.o"], check=True)
    run(["gcc", "main.o", "je.a", "-lm", "-pthread", "-o", "named"], cwd=tmp_path, check=True)
    assert_whole(report_on(fathom, "--", tmp_path / "named"), expected)
    run(["strip", tmp_path / "named"], check=True)
    assert "has jemalloc in it without names" in report_on(fathom, "--", tmp_path / "named")["gaps"][0]


@pytest.mark.parametrize("way", ["DIRECT", "BY_POINTER", "BY_TABLE", "BY_NAME", "WITH_HEADER",
                                 "BY_POINTER -mindirect-branch=thunk -fcf-protection=none"])
def test_tail_calls_between_libraries(fathom, compile_program, expected, way):
    front = library("heap_front.c", *f"-D{way}".split(), library("heap_core.c"))
    assert_whole(report_on(fathom, "--", compile_program("heap_leaks.c", PLAIN, LINKED, front)), expected)


@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_allocator_in_the_program_with_an_arena_mapped_ahead(fathom, compile_program, expected, engine):
    program = compile_program("heap_leaks.c", PLAIN, part("heap_front.c", "-c", "-DBY_TABLE"),
                              part("heap_core.c", "-c", "-DMAPS_AHEAD"))
    assert_whole(report_on(fathom, "-x", f"engine={engine}", "--", program), expected)


def test_allocator_in_a_static_program(fathom, compile_program, expected):
    program = compile_program("heap_leaks.c", PLAIN, "-static", part("heap_front.c", "-c", "-fno-pie", "-DBY_INDEX"),
                              part("heap_core.c", "-c"))
    assert_whole(report_on(fathom, "--", program), expected)


@pytest.mark.parametrize("flags", ["", "-ltcmalloc_minimal", "-DPOOL=0", "-DPOOL=16", "-DHEADER"])
def test_operator_new_that_throws(fathom, compile_program, flags):
    program = compile_program("heap_pool.cc", "-Wno-error", "-w", LINKED, *flags.split())
    assert_whole(report_on(fathom, "--", program), {"leak_after_throw": (10_000, 10)})


def test_names_of_mimalloc(fathom, compile_program):
    program = compile_program("heap_mimalloc.c", "-lmimalloc")
    assert_whole(report_on(fathom, "--", program), {"leak_by_name": (5007, 6)})
    assert "destroyed whole" in report_on(fathom, "--", program, "destroy")["gaps"][0]


def test_resizing_in_place(fathom, compile_program):
    assert_whole(report_on(fathom, "--", compile_program("heap_jemalloc.c", "-ljemalloc")), {"leak_resized": (1110, 2)})


@pytest.mark.parametrize("flags", [[], ["--cfg", "bump"]])
def test_global_allocator_of_rust(fathom, tmp_path, flags):
    run(["rustc", *flags, "-o", tmp_path / "vectors", programs.PROGRAMS / "heap_global.rs"], check=True)
    assert_whole(report_on(fathom, "--", tmp_path / "vectors"), {"leak_vectors": (13077, 12)})


def test_results_that_were_not_seen_are_in_the_report(fathom, compile_program, tmp_path):
    front = library("heap_front.c", "-DBY_GENERATED_CODE", library("heap_core.c"))
    program = compile_program("heap_sizes.c", LINKED, front)
    text = fathom.run("leaks", "--save", tmp_path / "heap", "--", program, check=True).stdout
    report = json.loads((tmp_path / "heap.1.json").read_text())
    blocks, size = 202_003, 200_000 * 40 + 2000 * 5000 + 3 * 2**20
    assert by_function(stacks_of(report)) == {"leak_small": (8_000_000, 200_000), "leak_medium": (10_000_000, 2000),
                                              "leak_large": (3 * 2**20, 3)}, "realloc() returns these itself"
    assert (report["calls"], report["results"]) == (3 * blocks, blocks)
    assert (report["unseen_bytes"], report["unseen_blocks"]) == (size + blocks, 2 * blocks)
    assert (report["missed_bytes"], report["missed_blocks"]) == (size + blocks, 2 * blocks)
    lines = [line for line in text.splitlines() if line.startswith("Incomplete")]
    assert f"missed {size + blocks:,} bytes in {2 * blocks:,} blocks" in lines[0] and "is in no file" in lines[1]
    again = fathom.run("leaks", "--diff", tmp_path / "heap.1.json", tmp_path / "heap.1.json", check=True)
    assert again.lines[1:] == lines


def test_allocators_without_known_names(fathom, compile_program):
    program = compile_program("heap_unnamed.c", "-fno-builtin")
    report = report_on(fathom, "--", program, "break")
    assert by_function(stacks_of(report), "map_") == {"map_by_break": (4000, 1)}
    assert "no call to an allocator was seen" in report["gaps"][0]
    report = report_on(fathom, "--", program)
    assert by_function(stacks_of(report)) == {"leak_last": (64, 1)}
    assert report["gaps"][0].startswith("9 blocks were freed by no known function")


@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_inlined_allocator_is_told_of(fathom, compile_program, flags):
    program = compile_program("heap_unnamed.c", "-fno-builtin", "-DINLINES", flags)
    result = fathom.run("leaks", "--", program, check=True)
    assert re.search("^Incomplete: .* has inlined copies of malloc", result.stdout, re.MULTILINE)


def test_sampled_totals(fathom, compile_program):
    """Each total is of at least 2,000 samples, so a sixth is more than seven standard deviations."""
    report = report_on(fathom, "--sample", "4k", "--", compile_program("heap_sizes.c"))
    totals = by_function(stacks_of(report))
    assert totals["leak_small"] == pytest.approx((8_000_000, 200_000), rel=1 / 6)
    assert totals["leak_small"][0] % 4096 == 0
    assert (totals["leak_medium"], totals["leak_large"]) == ((10_000_000, 2000), (3 * 2**20, 3))
    assert (report["sample"], report["missed_blocks"], report["gaps"]) == (4096, 0, [])
    text = fathom.run("leaks", "--sample", "512k", "--blocks", 256, "--", compile_program("heap_sizes.c")).stdout
    assert "Estimated: one block was followed in about every 524,288 bytes" in text and "Incomplete" not in text


def test_snapshot_without_the_checks_opens(fathom, tmp_path):
    for name, size in ("before", 100), ("after", 350):
        frame = {"module": "server", "offset": "0x1234", "function": "drip", "file": "server.c", "line": 7}
        (tmp_path / name).write_text(json.dumps({
            "format": "fathom-heap-snapshot", "version": 1, "subject": "server", "time_ms": size, "intervals": 0,
            "bytes": size, "blocks": 1, "missed_bytes": 0, "missed_blocks": 0, "losses": 0,
            "stacks": [{"kind": "heap", "bytes": size, "blocks": 1, "rises": 0, "frames": [frame]}]}))
    result = fathom.run("leaks", "--diff", "before", "after", cwd=tmp_path, check=True)
    assert result.lines[1:] == ["+250 bytes in +0 blocks", "drip at server.c:7 in server"]
