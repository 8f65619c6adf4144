"""fathom profile --alloc, held against programs that allocate a known amount."""

import sysconfig

import pytest

from harness import pythons
from harness.happenings import DOTNETS, GOS, JAVAS, NODES, PYTHONS, TRIES_GUEST, command_of, watch_running

MB = 1 << 20
# The function, its type, and its bytes.
KNOWN = {
    "python": [("orders", "bytes", 192 * MB), ("buffers", "[buffer]", 64 * MB)],
    "java": [("Happenings.orders", "Happenings$Order", 768 * MB), ("Happenings.buffers", "byte[]", 256 * MB)],
    "dotnet": [("Happenings.Orders", "Order", 768 * MB), ("Happenings.Buffers", "System.Byte[]", 256 * MB)],
    "node": [("orders", "[elements]", 762 * MB), ("buffers", "[elements]", 256 * MB)],
    "go": [("main.orders", "main.Order", 192 * MB), ("main.buffers", "[1048576]uint8", 64 * MB)],
}
CHURNED = {
    "python": [("tickets", "Ticket", 192 * MB), ("parcels", "Parcel", 192 * MB), ("texts", "str", 186 * MB),
               ("numbers_and_items", "int", 192 * MB), ("numbers_and_items", "[buffer]", 192 * MB),
               ("hand_over", "Ticket", 192 * MB)],
    "node": [("tickets", "Ticket", 128 * MB), ("passes", "Pass", 128 * MB), ("stamps", "Stamp", 96 * MB),
             ("texts", "string", 128 * MB), ("closures", "closure", 128 * MB), ("nests", "Object", 384 * MB),
             ("nests", "Array", 384 * MB), ("nests", "[elements]", 768 * MB)],
}


def read_stacks(path):
    return [([frame.rpartition("`")[2] for frame in frames.split(";")], int(weight))
            for frames, _, weight in (line.rpartition(" ") for line in path.read_text().splitlines())]


def bytes_of(stacks, function, name):
    """A constructor has a frame of its own until it is inlined."""
    return sum(weight for frames, weight in stacks
               if frames[-2:] == [function, name] or frames[-3:] == [function, name, name])


def assert_weights(stacks, known):
    """The smallest that is drawn by chance has about 1,500 samples, so 15% is near six standard deviations."""
    for function, name, size in known:
        assert bytes_of(stacks, function, name) == pytest.approx(size, rel=0.15), (
            function, name, sorted(((weight, frames[-3:]) for frames, weight in stacks), reverse=True)[:12])


@pytest.mark.parametrize("runtime", [*PYTHONS, *JAVAS, *DOTNETS, *NODES, *GOS])
def test_weights_are_the_bytes_allocated(tmp_path, runtime):
    path = tmp_path / "stacks.folded"
    result = watch_running(runtime, "allocations", "profile", "--alloc", "-o", path)
    assert "does not tell" not in result.stderr and "cannot be seen" not in result.stderr
    assert_weights(read_stacks(path), KNOWN[runtime.split("-")[0]])


@pytest.mark.parametrize("runtime", NODES)
def test_a_function_is_not_charged_for_another_in_its_loop(fathom, tmp_path, runtime):
    path = tmp_path / "stacks.folded"
    fathom.run("profile", "--alloc", "-o", path, "--", command_of(runtime, "churn")[0], "--max-inlined-bytecode-size=0",
               "--no-maglev" if runtime != "node-20" else "--opt", "-e", """
        function small() { globalThis.first = [1]; }
        function large() { globalThis.second = { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6, g: 7, h: 8, i: 9 }; }
        for (let turn = 0; turn < 5 << 20; turn++) { small(); large(); }""", check=True)
    stacks = read_stacks(path)
    assert bytes_of(stacks, "small", "Object") == bytes_of(stacks, "large", "Array") == 0
    for maker, other, name, size in ("small", "large", "Array", 32), ("large", "small", "Object", 96):
        assert bytes_of(stacks, maker, name) + bytes_of(stacks, f"[a loop with {other}]", name) == pytest.approx(
            size * (5 << 20), rel=0.2)


@pytest.mark.parametrize("runtime", [*PYTHONS, *NODES])
def test_small_objects_that_are_soon_dropped(tmp_path, runtime):
    path = tmp_path / "stacks.folded"
    watch_running(runtime, "churn", "profile", "--alloc", "-o", path)
    stacks = [([frame.replace("[a loop with nests]", "nests") for frame in frames], weight)
              for frames, weight in read_stacks(path)]
    known = CHURNED[runtime.split("-")[0]]
    assert_weights(stacks, known)
    for function in {function for function, *_ in known}:
        right = sum(bytes_of(stacks, function, name) for maker, name, _ in known if maker == function)
        # How much V8 allocates for itself depends on how soon it compiles.
        whole = sum(weight for frames, weight in stacks if function in frames[-2:] and frames[-1] != "[internal]")
        assert right > 0.9 * whole, function


@pytest.mark.parametrize("allocator", ["malloc", "pymalloc_debug"])
def test_other_allocators_of_python(fathom, tmp_path, allocator):
    """The debugging one adds 24 bytes, and hides an object's type."""
    path = tmp_path / "stacks.folded"
    fathom.run("profile", "--alloc", "-o", path, "--", *command_of(PYTHONS[0], "tickets"), check=True,
               env={"PYTHONMALLOC": allocator})
    assert_weights(read_stacks(path), [("tickets", "Ticket", 192 * MB) if allocator == "malloc" else
                                       ("<module>", "tickets", 240 * MB)])


def test_mimalloc_is_not_shown_as_quiet(fathom):
    result = fathom.run("profile", "--alloc", "--", pythons.python_of("3.14"), "-c", "pass", check=True,
                        env={"PYTHONMALLOC": "mimalloc"})
    assert "PYTHONMALLOC=mimalloc, its objects cannot be seen" in result.stderr


def test_an_interpreter_that_is_loaded_late(fathom, compile_program, tmp_path):
    """Debian's library is stripped, and was not optimised as its program was."""
    path = tmp_path / "stacks.folded"
    library = sysconfig.get_config_var("INSTSONAME")
    command = [compile_program("late_python.c"), library, *command_of("python-debian", "tickets")[1:]]
    fathom.run("profile", "--alloc", "-o", path, "--", *command, check=True)
    assert_weights(read_stacks(path), [("tickets", "Ticket", 192 * MB)])


def assert_only_growth_is_seen(fathom, tmp_path):
    path = tmp_path / "stacks.folded"
    program = ("def drop():\n for _ in range(1 << 17): bytes(463)\n"
               "def keep(kept):\n for _ in range(1 << 15): kept.append(bytes(463))\n"
               "drop(), keep([])")
    result = fathom.run("profile", "--alloc", "-x", "engine=kernel", "-o", path, "--", pythons.python_of("debian"),
                        "-S", "-c", program, check=True)
    assert "does not tell of small objects" in result.stderr and "give -x engine=process" in result.stderr
    stacks = read_stacks(path)
    assert sum(weight for frames, weight in stacks if "drop" in frames) <= 2 * MB
    assert sum(weight for frames, weight in stacks if frames[-1] == "keep") >= 13 * MB


def test_small_objects_are_spared_uprobes(fathom, tmp_path):
    assert_only_growth_is_seen(fathom, tmp_path)


@pytest.mark.guest
@pytest.mark.skipif(not TRIES_GUEST, reason="slow in the guest: scripts/test full runs it")
def test_the_whole_program_loads_in_the_oldest_kernel(fathom, tmp_path):
    assert_only_growth_is_seen(fathom, tmp_path)


def test_the_list_names_types_with_their_callers(fathom):
    result = fathom.run("profile", "--alloc", "--", *command_of(GOS[0], "allocations"), check=True)
    assert result.lines[0].startswith("Bytes allocated by") and result.lines[2].endswith("main.Order in main.orders")


def test_a_native_program_is_refused(fathom):
    result = fathom.run("profile", "--alloc", "--", "true")
    assert result.status == 1 and "use fathom leaks" in result.stderr and not result.stdout
