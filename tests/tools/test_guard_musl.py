"""fathom guard on programs whose C library is musl."""

import json

import pytest


@pytest.fixture
def compile_musl(compile_program):
    """musl-gcc neither looks for the kernel's headers nor has the unwind tables indexed, as Alpine's gcc does."""
    flags = ["-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu", "-Wl,--eh-frame-hdr",
             "-fno-optimize-sibling-calls"]
    return lambda source, *more: compile_program(source, *flags, *more, compiler="musl-gcc")


@pytest.mark.parametrize("scene, verdict, place", [
    ("overrun", "heap-overrun", "write_byte"), ("thread stale-read", "use-after-free", "read_byte"),
    ("child twice", "double-free", "drop_block"), ("slack", "heap-overrun", "drop_block")])
def test_each_corruption(fathom, compile_musl, scene, verdict, place):
    result = fathom.run("guard", "--json", "--", compile_musl("heap_misuse.c"), *scene.split())
    report = json.loads(result.lines[-1])
    assert (result.status, report["verdict"], report["threads"][0]["place"].split()[0]) == (1, verdict, place)
    assert [frame["function"] for frame in report["block"]["allocated"]["frames"][:2]] == ["make_block", "misuse"]


@pytest.mark.parametrize("sample", [1, 7])
def test_threads_forks_and_alignment(fathom, compile_musl, sample):
    result = fathom.run("guard", "--sample", sample, "--", compile_musl("heap_misuse.c"), "none", check=True)
    assert result.stdout == "survived\n" and "no heap corruption found" in result.stderr


@pytest.mark.parametrize("sample", [1, 7])
@pytest.mark.parametrize("way, flags", [("prctl", []), ("handle", []), ("syscall", ["-DBARE"]), ("dlopen", [])])
def test_a_sandboxed_program_lives(fathom, compile_musl, way, flags, sample):
    library = compile_musl("heap_confined.c", "-shared", "-fPIC", "-DPLUGIN", "-DBARE")
    command = [compile_musl("heap_confined.c", *flags), way, "allocator", library]
    result = fathom.run("guard", "--sample", sample, "--", *command, check=True)
    assert result.stdout == "survived\n" and "had only fill patterns" in result.stderr
