"""fathom heap on .NET, live and from a core, held against counts that are known by construction."""

import json
import os

import pytest

from harness.diagnosis import dump
from harness.dotnets import VERSIONS, csharp_program
from harness.managed_heaps import command, heap, holder_of, own_account, types_of

COLLECTORS = {"workstation": {}, "server": {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"},
              "segments": {"DOTNET_GCName": "libclrgc.so"}}
HOLDERS = {
    "Order": (20001, "the static Shop.Hoard.registry", ".orders[]"),
    "InDictionary": (30, "the static Shop.Hoard.byKey", "[]"),
    "InKey": (30, "the static Shop.Hoard.byKey", "[key]"),
    "InConcurrent": (30, "the static Shop.Hoard.concurrent", "[]"),
    "InStruct": (30, "the static Shop.Hoard.slots", "[].Held"),
    "InLarge": (30, "the static Shop.Hoard.large", "[]"),
    "InEvent": (30, "the static Shop.Hoard.Changed", "._invocationList[]._target"),
    "InHandle": (30, "a GC handle", ""),
    "InFrame": (1, "a variable of Shop.Hoard.Serve", ""),
    "InThreadStatic": (1, "the thread static Shop.Hoard.mine", ""),
    "InGeneric": (1, "a static field or a GC handle", "[]"),
    "InWeakTable": (1, "the static Shop.Hoard.registry", "[attached by a ConditionalWeakTable]"),
}


@pytest.fixture(params=VERSIONS)
def start(request, spawn, monkeypatch):
    def with_collector(name="workstation"):
        for variable, value in {"DOTNET_EnableDiagnostics": "0", **COLLECTORS[name]}.items():
            monkeypatch.setenv(variable, value)
        target = spawn(*csharp_program("Hoard.cs", request.param))
        own_account(target)
        command(target, "leak 0")
        return target
    return with_collector


@pytest.mark.parametrize("collector", COLLECTORS)
def test_counts_and_holders(fathom, start, tmp_path, collector):
    target = start(collector)
    for report in heap(fathom, "-p", target.pid), heap(fathom, dump(fathom, tmp_path, "-p", target.pid)):
        types = {name.removeprefix("Shop."): each for name, each in types_of(report).items() if name.startswith("Shop")}
        first = report["roots"][0]
        assert not report["partial"] and (first["root"], first["chain"], first["type"], first["count"]) == (
            "the static Shop.Hoard.registry", ".orders[]", "Shop.Order", 20000)
        assert {name: (types[name]["count"], *holder_of(types[name])) for name in HOLDERS} == HOLDERS
        assert {name: each["garbage_count"] for name, each in types.items() if each["garbage_count"]} == {
            "Garbage": 70, "OnlyWeak": 1}
        assert types["Order"]["retained"] == 20001 * own_account(target)["order_bytes"]
        assert types["InThreadLocal"]["count"] == types["InGenericOfThread"]["count"] == 1
        assert ("server" in report["runtime"]) == (collector == "server" and len(os.sched_getaffinity(0)) > 1)


def test_a_leak_heads_the_report_of_leaks(fathom, spawn, start):
    target = start()
    watcher = spawn(fathom.path, "leaks", "--json", "-p", target.pid)
    watcher.wait_until(lambda: "following the heap" in watcher.stderr, "starting")
    command(target, "leak 5000")
    growth, = json.loads(watcher.stop().lines[-1])["managed_growth"]
    orders = types_of(growth)["Shop.Order"]
    assert (orders["count"], *holder_of(orders)) == (5000, *HOLDERS["Order"][1:])
    assert holder_of(growth["types"][0])[0] == "the static Shop.Hoard.registry"


def test_layout(fathom, start):
    layout = heap(fathom, "--layout", "Order", "-p", start().pid)
    assert (layout["size"], layout["header"], layout["padding"]) == (48, 16, 7)
    assert [(field["name"], field["offset"], field["size"]) for field in layout["fields"] if field["kind"] == "field"
            ] == [("Number", 8, 8), ("Payload", 16, 8), ("Note", 24, 8), ("IsPaid", 32, 1)]


def test_a_busy_heap_is_counted_rightly_or_not_at_all(fathom, start):
    target = start()
    command(target, "churn")
    counted = []

    def count():
        result = fathom.run("heap", "--json", "-p", target.pid)
        assert result.status == 0 or "so any count would be wrong" in result.stderr
        if result.status == 0:
            report = json.loads(result.stdout)
            types = types_of(report)
            counted.append((report["partial"], types["Shop.InKey"]["count"], types["Shop.Order"]["count"] // 10 * 10))
        return len(counted) == 3

    target.wait_until(count, "being counted")
    assert counted == [(False, 30, 20000)] * 3


def test_a_core_that_lacks_memory_gives_partial_totals(fathom, start, tmp_path):
    core = dump(fathom, tmp_path, "-p", start().pid)
    os.truncate(core, core.stat().st_size - 4096)
    report = heap(fathom, core)
    assert report["partial"] and types_of(report)["Shop.InKey"]["count"] == 30
