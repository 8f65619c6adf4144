"""fathom guard on programs whose C library is musl, or a newer glibc than this machine has."""

import json

import pytest

from harness.libraries import OTHER_GLIBCS, compile_for


@pytest.fixture(params=["musl", *OTHER_GLIBCS])
def build(request):
    return lambda source, *more: compile_for(request.param, source, "-fno-optimize-sibling-calls", *more)


@pytest.mark.parametrize("scene, verdict, place", [
    ("overrun", "heap-overrun", "write_byte"), ("thread stale-read", "use-after-free", "read_byte"),
    ("child twice", "double-free", "drop_block"), ("slack", "heap-overrun", "drop_block")])
def test_each_corruption(fathom, build, scene, verdict, place):
    result = fathom.run("guard", "--json", "--", build("heap_misuse.c"), *scene.split())
    report = json.loads(result.lines[-1])
    assert (result.status, report["verdict"], report["threads"][0]["place"].split()[0]) == (1, verdict, place)
    assert [frame["function"] for frame in report["block"]["allocated"]["frames"][:2]] == ["make_block", "misuse"]


@pytest.mark.parametrize("sample", [1, 7])
def test_threads_forks_and_alignment(fathom, build, sample):
    result = fathom.run("guard", "--sample", sample, "--", build("heap_misuse.c"), "none", check=True)
    assert result.stdout == "survived\n" and "no heap corruption found" in result.stderr


@pytest.mark.parametrize("sample", [1, 7])
@pytest.mark.parametrize("way, flags", [("prctl", []), ("handle", []), ("syscall", ["-DBARE"]), ("dlopen", [])])
def test_a_sandboxed_program_lives(fathom, build, way, flags, sample):
    library = build("heap_confined.c", "-shared", "-fPIC", "-DPLUGIN", "-DBARE")
    command = [build("heap_confined.c", *flags), way, "allocator", library]
    result = fathom.run("guard", "--sample", sample, "--", *command, check=True)
    assert result.stdout == "survived\n" and "had only fill patterns" in result.stderr
