"""fathom heap on CPython, live and from a core, held against what Python says of itself."""

from pathlib import Path

import pytest

from harness import procfs
from harness.diagnosis import dump
from harness.managed_heaps import heap, holder_of, own_account, types_of
from harness.programs import PROGRAMS
from harness.pythons import VERSIONS, python_of

HOLDERS = {
    "InDeque": ("the global __main__.queue", "[]"),
    "InSet": ("the global __main__.members", "[]"),
    "InClosure": ("the global __main__.closure", ".__closure__[].cell_contents[]"),
    "InGenerator": ("the global __main__.generator", ".batch[]"),
    "InFrame": ("the variable local of work", "[]"),
    "InTraceback": ("the global __main__.error", ".__traceback__(.tb_next)*.tb_frame(.f_back)*.evidence[]"),
    "InCache": ("the global __main__.cached", "[]"),
    "InDefault": ("the global __main__.remember", ".__defaults__[][]"),
    "InClass": ("the class attribute __main__.Settings.cache", "[]"),
    "InC": ("native code", "[]"),
    "InJobs": ("the global __main__.jobs", "[]"),
    "InTree": ("the global __main__.tree", "[].attrib['kept']"),
    "InView": ("the global __main__.view", ".obj"),
    "Pointed": ("the global __main__.far", "[][]"),
    "Repeated": ("the global __main__.rival", "[unconfirmed]"),
}


@pytest.fixture(params=VERSIONS)
def target(request, spawn):
    """Compiling its modules anew leaves old addresses in the memory that objects are then made in."""
    process = spawn(python_of(request.param), "-B", "-Xpycache_prefix=/nonexistent", PROGRAMS / "hoard.py")
    own_account(process)
    process.wait_until(lambda: set(procfs.states(process.pid)) == {"S"}, "going to sleep")
    return process


def test_counts_and_holders(fathom, target, tmp_path):
    live, core = heap(fathom, "-p", target.pid), heap(fathom, dump(fathom, tmp_path, "-p", target.pid))
    assert live["types"] == core["types"] and not live["partial"] and not core["partial"]
    types = types_of(live)
    first = live["roots"][0]
    assert (first["root"], first["chain"], first["type"], first["count"]) == (
        "the global __main__.registry", ".orders[]", "__main__.Order", 20000)

    # The collector does not track some dictionaries and tuples, nor the frames of calls that are under way.
    theirs = own_account(target)["counts"]
    ours = {name: types[name]["count"] + types[name]["garbage_count"] for name in theirs}
    assert len(theirs) > 50 and all(ours.pop(name) >= theirs.pop(name) for name in ("dict", "tuple", "frame"))
    # It has since begun to read its input, through a view.
    assert ours == theirs | {name: theirs[name] + 1 for name in ("memoryview", "managedbuffer")}

    assert {name: each["garbage_count"] for name, each in types.items() if each["garbage_count"]} == {
        "__main__.InCycle": 140, "__main__.Watched": 1}
    assert {name: holder_of(types[f"__main__.{name}"]) for name in HOLDERS} == HOLDERS
    assert holder_of(types["__main__.Link"]) == ("the global __main__.chain", "(.following)*")
    assert (types["complex"]["count"], holder_of(types["complex"])) == (100, ("native code", ""))
    # An order has a number of 28 bytes, and 200 or 201 bytes with a head of 33.
    order = types["__main__.Order"]
    assert order["retained"] - order["bytes"] == 20000 * (28 + 33 + 200) + 10000


def test_sizes_are_those_of_getsizeof(fathom, target, tmp_path):
    core = dump(fathom, tmp_path, "-p", target.pid)
    theirs = own_account(target)["sizes"]
    assert {address: heap(fathom, "--object", address, core)["bytes"] for address in theirs} == theirs


def test_layout_and_object(fathom, target):
    layout = heap(fathom, "--layout", "Slotted", "-p", target.pid)
    assert (layout["size"], layout["header"], layout["padding"]) == (48, 32, 0)
    assert [(field["name"], field["offset"]) for field in layout["fields"] if field["kind"] == "field"] == [
        ("left", 16), ("right", 24)]
    order = heap(fathom, "--object", own_account(target)["order"], "-p", target.pid)
    assert (order["type"], order["root"]) == ("__main__.Order", "the global __main__.registry")
    assert {each["field"]: each["value"] for each in order["references"]} == {
        "number": "1007", "payload": "of length 201", "__class__": "__main__.Order"}
    assert order["retained"] == order["bytes"] + 28 + 33 + 201


def test_a_collection_is_waited_for_or_reported(fathom, spawn, target, tmp_path):
    target.send("collect\n")
    target.wait_for_output("collecting")
    refused = fathom.run("heap", dump(fathom, tmp_path, "-p", target.pid))
    assert (refused.status, refused.stdout) == (1, "") and "in the middle of a collection" in refused.stderr

    def switches():
        return Path(f"/proc/{target.pid}/status").read_text().split("voluntary_ctxt_switches:")[1].split()[0]

    before = switches()
    reading = spawn(fathom.path, "heap", "--path", "Order", "-p", target.pid)
    target.wait_until(lambda: int(switches()) > int(before) + 2, "being stopped and let go")
    target.send()
    assert "__main__.Order: 20,000 reachable" in reading.wait().stdout
