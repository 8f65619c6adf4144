"""fathom profile --alloc, held against programs that allocate a known amount."""

import pytest

from harness.happenings import DOTNETS, GOS, JAVAS, NODES, PYTHONS, command_of, watch_running

MB = 1 << 20
# The function, its type if the runtime tells that, and its bytes.
KNOWN = {
    "python": [("orders", None, 192 * MB), ("buffers", None, 64 * MB)],
    "java": [("Happenings.orders", "Happenings$Order", 768 * MB), ("Happenings.buffers", "byte[]", 256 * MB)],
    "dotnet": [("Happenings.Orders", "Order", 768 * MB), ("Happenings.Buffers", "System.Byte[]", 256 * MB)],
    "node": [("orders", None, 786 * MB), ("buffers", None, 256 * MB)],
    "go": [("main.orders", "main.Order", 192 * MB), ("main.buffers", "[1048576]uint8", 64 * MB)],
}


@pytest.mark.parametrize("runtime", [*PYTHONS, *JAVAS, *DOTNETS, *NODES, *GOS])
def test_weights_are_the_bytes_allocated(tmp_path, runtime):
    """The smallest has 1,536 samples by chance, so 15% is six standard deviations."""
    path = tmp_path / "stacks.folded"
    result = watch_running(runtime, "allocations", "profile", "--alloc", "-o", path)
    stacks = [(frames.split(";"), int(weight))
              for frames, _, weight in (line.rpartition(" ") for line in path.read_text().splitlines())]
    for function, name, size in KNOWN[runtime.split("-")[0]]:
        assert ("the types that it allocates" in result.stderr) == (name is None)
        found = sum(weight for frames, weight in stacks
                    if frames[-2 if name else -1].rpartition("`")[2] == function and name in (None, frames[-1]))
        assert found == pytest.approx(size, rel=0.15), (function, sorted(stacks, key=lambda stack: -stack[1])[:4])


def test_the_list_names_types_with_their_callers(fathom):
    result = fathom.run("profile", "--alloc", "--", *command_of(GOS[0], "allocations"), check=True)
    assert result.lines[0].startswith("Bytes allocated by") and result.lines[2].endswith("main.Order in main.orders")


def test_a_native_program_is_refused(fathom):
    result = fathom.run("profile", "--alloc", "--", "true")
    assert result.status == 1 and "use fathom leaks" in result.stderr and not result.stdout
