"""fathom heap on Go, live and from a core, held against counts that are known by construction."""

import os

import pytest

from harness.diagnosis import dump
from harness.languages import GO_VERSIONS, compile_go, go_command
from harness.managed_heaps import heap, holder_of, own_account, types_of
from harness.process import run

HOLDERS = {
    "InSlice": ("the variable main.slice", "[]"),
    "InArray": ("the variable main.big", ".items[]"),
    "InInterface": ("the variable main.anything", "[]"),
    "InError": ("the variable main.errors", "[]"),
    "InChannel": ("the variable main.channel", "[]"),
    "InAtomic": ("the variable main.latest", "[]"),
    "InFrame": ("the variable local of main.work", "[]"),
    "InValues": ("the variable main.rows", "[].item"),
    "InQueue": ("the variable main.queue", "[]"),
    "InTable": ("the variable main.table", "[]"),
}
SHAPES = [[], ["-buildmode=pie"], ["-gcflags=-N -l"]] if os.environ.get("FATHOM_TEST_FULL") else [[]]


@pytest.fixture(params=GO_VERSIONS)
def go(request):
    return request.param


@pytest.fixture
def start(spawn, go):
    def start_hoard(*flags):
        target = spawn(compile_go("hoard.go", *flags, go=go))
        own_account(target)
        return target
    return start_hoard


def assert_totals(report, target):
    """A few more are allocated to print the runtime's figures, and to read commands."""
    theirs = own_account(target)
    assert 0 <= report["count"] + report["garbage_count"] - theirs["objects"] < 50
    assert 0 <= report["bytes"] + report["garbage_bytes"] - theirs["bytes"] < 50_000
    assert types_of(report)["(untyped, 320 bytes)"]["garbage_count"] in (499, 500)  # a register may have one
    assert report["garbage_count"] < 530 and not report["partial"]


@pytest.mark.parametrize("flags", SHAPES, ids=" ".join)
def test_counts_and_holders(fathom, start, go, flags, tmp_path):
    target = start(*flags)
    for report in heap(fathom, "-p", target.pid), heap(fathom, dump(fathom, tmp_path, "-p", target.pid)):
        assert_totals(report, target)
        first = report["roots"][0]
        assert (first["root"], first["chain"], first["type"], first["count"]) == (
            "the variable main.registry", ".orders[]", "main.Order", 20000)
        types = types_of(report)
        assert (types["main.Order"]["bytes"], types["main.Order"]["retained"]) == (20000 * 64, 20000 * (64 + 208))
        assert {name: holder_of(types[f"main.{name}"]) for name in HOLDERS} == HOLDERS
        assert {types[f"main.{name}"]["count"] for name in [*HOLDERS, "InSyncMap"]} == {100}
        assert holder_of(types["main.InSyncMap"])[0] == "the variable main.shared"
        assert (types["main.InSmallMap"]["count"], types["map[int]*main.Order"]["count"]) == (3, 1)
        assert holder_of(types["main.Link"]) == ("the variable main.chain", "(.next)*")
        assert holder_of(types["closure of main.makeClosure.func1"])[0] == "the variable main.closure"
        if go == "newest":
            assert holder_of(types["main.InClosure"]) == ("the variable main.closure", ".kept[]")


def test_layout_and_object(fathom, start):
    target = start()
    layout = heap(fathom, "--layout", "Order", "-p", target.pid)
    assert (layout["size"], layout["header"], layout["padding"]) == (64, 0, 7 + 8)
    assert [(field["name"], field["offset"]) for field in layout["fields"]][:4] == [
        ("Paid", 0), (None, 1), ("Number", 8), ("Payload", 16)]
    order = heap(fathom, "--object", hex(int(own_account(target)["order"], 16) + 9), "-p", target.pid)
    values = {field["name"]: field["value"] for field in order["fields"]}
    assert (order["address"], order["retained"]) == (own_account(target)["order"], 64 + 208)
    assert (values["Paid"], values["Number"], values["Payload (len)"]) == ("true", "1007", "200")
    assert [(each["field"], each["address"]) for each in order["references"]] == [("Payload", values["Payload"])]


def test_a_stripped_program_says_what_it_lacks(fathom, start, go):
    target = start("-ldflags=-s -w")
    report = heap(fathom, "-p", target.pid)
    assert_totals(report, target)
    assert "no DWARF" in report["notes"][0] and report["roots"][0]["root"].startswith("the variable at hoard+0x")
    types = types_of(report)
    assert types["main.InError"]["count"] == 100
    is_old = " go1.19" in run([go_command(go), "version"], check=True).stdout
    assert types["(untyped, 64 bytes)" if is_old else "main.Order"]["count"] in range(20000, 20100)


def test_a_truncated_core_gives_partial_totals(fathom, start, tmp_path):
    core = dump(fathom, tmp_path, "-p", start().pid)
    whole = heap(fathom, core)
    for kept in core.stat().st_size - 1, core.stat().st_size // 2, core.stat().st_size // 20:
        os.truncate(core, kept)
        report = heap(fathom, core)
        assert report["partial"] and "is truncated" in report["gaps"][0] and report["count"] <= whole["count"]
