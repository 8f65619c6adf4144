"""fathom heap on HotSpot, live and from a core, held against jmap."""

import json
import re
from collections import Counter

import pytest

from harness.diagnosis import dump, settle
from harness.javas import VERSIONS, java_command, java_tool
from harness.managed_heaps import command, heap, holder_of, take_snapshot, types_of, watch
from harness.process import run

HOLDERS = {
    "Order": ("the static Hoard.registry", ".orders[]"),
    "InMap": ("the static Hoard.index", "[]"),
    "InSet": ("the static Hoard.members", "[key]"),
    "InLambda": ("the static Hoard.task", ".arg$1"),
    "InFrame": ("a variable of Hoard.main", ""),
    "InThreadLocal": ("a thread", ".threadLocals.table[].value"),
    "InNative": ("a global reference of native code", ""),
    "InSoft": ("the static Hoard.soft", "[soft referent]"),
    "Link": ("the static Hoard.chain", "(.following)*"),
    "Plugin[]": ("the static Hoard.plugin", ".getClass().state"),
}
PRIMITIVES = dict(zip("ZBCSIJFD", "boolean byte char short int long float double".split()))
COLLECTORS = ["-XX:+UseG1GC", "-XX:+UseParallelGC", "-XX:+UseSerialGC"]
SETTINGS = [(version, options) for version in VERSIONS for options in COLLECTORS]
if len(VERSIONS) > 1:
    SETTINGS += [(17, "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers -XX:MarkSweepDeadRatio=0"),
                 (17, "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
                 (21, "-XX:ObjectAlignmentInBytes=32"), (25, "-XX:+UseCompactObjectHeaders")]


@pytest.fixture
def start(spawn):
    return lambda version, *options: settle(spawn(*java_command(version, "-Xms64m", *options, "Hoard", 20000)))


def spelled(name):
    inner = name.lstrip("[")
    dimensions = len(name) - len(inner)
    return re.sub(r"/0x\w+", "", PRIMITIVES.get(inner, inner[1:-1]) if dimensions else name) + "[]" * dimensions


def histogram(version, target):
    """jmap collects first."""
    output = run([java_tool(version, "jmap"), "-J-XX:TieredStopAtLevel=1", "-histo:live", target.pid],
                 check=True).stdout
    counts, sizes = Counter(), Counter()
    for count, size, name in re.findall(r"\d+: +(\d+) +(\d+) +(\S+)", output):
        counts[spelled(name)] += int(count)
        sizes[spelled(name)] += int(size)
    return {name: (counts[name], sizes[name]) for name in counts if "jdk.internal.vm.Filler" not in name}


@pytest.mark.parametrize("version, options", SETTINGS)
def test_counts_and_holders(fathom, start, tmp_path, version, options):
    target = start(version, *options.split())
    found = {}

    def agrees():
        """The VM's own threads allocate a little after a collection, until it has nothing left to clean up."""
        found["theirs"] = histogram(version, target)
        found["live"] = heap(fathom, "-p", settle(target).pid)
        found["ours"] = {name: (each["count"] + each["garbage_count"], each["bytes"] + each["garbage_bytes"])
                         for name, each in types_of(found["live"]).items()}
        # In 17, the collector fills holes with int[], which jmap may know to be dead.
        arrays = types_of(found["live"])["int[]"]
        if version == 17 and arrays["count"] <= found["theirs"]["int[]"][0] <= found["ours"]["int[]"][0]:
            found["ours"]["int[]"] = found["theirs"]["int[]"]
        return found["ours"] == found["theirs"]

    assert any(agrees() for _ in range(4)) or found["ours"] == found["theirs"]
    live, core = found["live"], heap(fathom, dump(fathom, tmp_path, "-p", target.pid))
    assert live["types"] == core["types"] and not live["partial"] and not core["partial"] and not live["notes"]
    first, types = live["roots"][0], types_of(live)
    assert (first["root"], first["chain"], first["type"], first["count"]) == (*HOLDERS["Order"], "Hoard$Order", 20000)
    assert {name: holder_of(types[f"Hoard${name}"]) for name in HOLDERS} == HOLDERS
    assert version == 17 or types["Hoard$InVirtual"]["count"] == 1
    # What has outlived a collection, and yet is not reached, is held only weakly or by compiled code.
    garbage = {name: each["garbage_count"] for name, each in types.items() if each["garbage_count"]}
    assert sum(garbage.values()) < sum(each["count"] for each in types.values()) / 100

    command(target, "litter")
    after = heap(fathom, "-p", target.pid)
    assert [(types_of(after)[f"Hoard${name}"]["count"], types_of(after)[f"Hoard${name}"]["garbage_count"])
            for name in ("Dropped", "InWeak")] == [(0, 140), (0, 1)] and not after["notes"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_process_that_allocates_all_the_time(fathom, start, version):
    target = start(version, "-XX:+UseG1GC")
    command(target, "churn")
    for _ in range(3):
        types = types_of(report := heap(fathom, "-p", target.pid))
        assert not report["partial"] and (types["Hoard$Order"]["count"], types["Hoard$Link"]["count"]) == (20000, 100)


def test_layout(fathom, start):
    layout = heap(fathom, "--layout", "Hoard$Order", "-p", start(17).pid)
    assert (layout["size"], layout["header"], layout["padding"]) == (32, 12, 7)
    assert [(field["name"], field["offset"]) for field in layout["fields"] if field["kind"] == "field"] == [
        ("isPaid", 12), ("number", 16), ("payload", 24)]


def test_a_collector_that_cannot_be_read_is_named(fathom, start):
    result = fathom.run("heap", "-p", start(17, "-XX:+UseShenandoahGC").pid)
    assert (result.status, result.stdout) == (1, "") and "HotSpot 17 with Shenandoah" in result.stderr


def test_a_small_core_is_partial(fathom, start, tmp_path):
    assert heap(fathom, dump(fathom, tmp_path, "--small", "-p", start(17).pid))["partial"]


@pytest.mark.parametrize("version", VERSIONS)
def test_growth_has_its_holder(fathom, spawn, start, version):
    target = start(version)
    watcher = watch(fathom, spawn, "--json", "-p", target.pid)
    command(target, "grow")
    growth, = json.loads(take_snapshot(watcher)[0])["managed_growth"]
    grown = types_of(growth)["Hoard$Order"]
    assert (grown["count"], holder_of(grown)) == (5000, HOLDERS["Order"])
    assert holder_of(growth["types"][0])[0] == HOLDERS["Order"][0]
