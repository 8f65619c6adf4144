"""fathom leaks on managed runtimes, and the versions of its saved snapshots."""

import json
from pathlib import Path

import pytest

from harness.diagnosis import WAIT_IN_NODE
from harness.dotnets import csharp_program
from harness.javas import java_command
from harness.languages import compile_go
from harness.managed_heaps import command, holder_of, own_account, take_snapshot, types_of, watch
from harness.programs import PROGRAMS

STORED = Path(__file__).with_name("stored") / "heap-snapshot-version-1.json"  # written by the first release
# Each function keeps large blocks, through the same native frames.
KEEPER = """
import sys
kept = []
def first():
    kept.append(bytes(70_000))
def second():
    kept.append(bytes(90_000))
print("{}", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        first()
        second()
    print("done", flush=True)
"""


def hoard_in(language):
    if language == "go":
        return [compile_go("hoard.go")], "main.Order", "the variable main.registry"
    return ["/usr/bin/python3", PROGRAMS / "hoard.py"], "__main__.Order", "the global __main__.registry"


@pytest.mark.parametrize("language", ["python", "go"])
def test_growth_has_its_holder(fathom, spawn, tmp_path, language):
    words, order, root = hoard_in(language)
    target = spawn(*words)
    own_account(target)
    watcher = watch(fathom, spawn, "--json", "--save", tmp_path / "heap", "-o", tmp_path / "growth.folded",
                    "-p", target.pid)
    for count in 300, 500:
        command(target, str(count))
        growth, = json.loads(take_snapshot(watcher)[0])["managed_growth"]
        grown = types_of(growth)[order]
        assert (grown["count"], grown["holders"][0]["count"], holder_of(grown)) == (count, count, (root, ".orders[]"))
        assert holder_of(growth["types"][0])[0] == root
    last = json.loads(watcher.stop().lines[-1])
    assert last["version"] == 3 and types_of(last["managed"][0])[order]["count"] == 20800
    assert types_of(last["managed_growth"][0])[order]["count"] == 800
    assert f"managed heap;{root};.orders[];{order} " in (tmp_path / "growth.folded").read_text()

    saved = tmp_path / "heap.1.json", tmp_path / "heap.2.json"
    assert json.loads(fathom.run("leaks", "--json", "--diff", *saved, check=True).stdout)["managed_growth"] == [growth]
    lines = fathom.run("leaks", "--diff", *saved, check=True).lines
    assert lines[0].startswith(f"Growth of the {growth['runtime']} heap") and f"held by {root}, through" in lines[2]
    assert any(line.startswith("Growth of the native heap") for line in lines)
    assert "only one of the snapshots has it" in fathom.run("leaks", "--diff", STORED, saved[1], check=True).lines[0]


def test_chains_that_read_alike_are_one_holder(fathom, spawn):
    target = spawn("/usr/bin/python3", "-c", """
import sys
class Item: pass
kept = [[Item() for _ in range(100)], {Item() for _ in range(50)}]
print("ready", flush=True)
for line in sys.stdin:
    kept[1].update(Item() for _ in range(250))
    print("done", flush=True)
""")
    target.wait_for_output("ready")
    watcher = watch(fathom, spawn, "--json", "-p", target.pid)
    command(target, "grow")
    growth, = json.loads(watcher.stop().lines[-1])["managed_growth"]
    assert [(each["root"], each["chain"], each["count"]) for each in types_of(growth)["__main__.Item"]["holders"]] == [
        ("the global __main__.kept", "[][]", 250)]


def test_growth_in_java(fathom, spawn):
    target = spawn(*java_command(17, "Hoard", 1000))
    target.wait_for_output("ready")
    watcher = watch(fathom, spawn, "--json", "-p", target.pid)
    command(target, "grow")
    growth, = json.loads(watcher.stop().lines[-1])["managed_growth"]
    grown = types_of(growth)["Hoard$Order"]
    assert (grown["count"], holder_of(grown)) == (5000, ("the static Hoard.registry", ".orders[]"))
    assert holder_of(growth["types"][0])[0] == "the static Hoard.registry"


def test_growth_in_dotnet(fathom, spawn, monkeypatch):
    monkeypatch.setenv("DOTNET_EnableDiagnostics", "0")
    target = spawn(*csharp_program("Hoard.cs"))
    own_account(target)
    command(target, "leak 0")
    watcher = watch(fathom, spawn, "--json", "-p", target.pid)
    command(target, "leak 5000")
    growth, = json.loads(watcher.stop().lines[-1])["managed_growth"]
    grown = types_of(growth)["Shop.Order"]
    assert (grown["count"], holder_of(grown)) == (5000, ("the static Shop.Hoard.registry", ".orders[]"))
    assert holder_of(growth["types"][0])[0] == "the static Shop.Hoard.registry"


@pytest.mark.parametrize("engine", ["process", "kernel", pytest.param("kernel", marks=pytest.mark.guest, id="guest")])
def test_native_blocks_have_managed_frames(fathom, spawn, engine):
    target = spawn("/usr/bin/python3", "-c", KEEPER)
    own_account(target)
    watcher = watch(fathom, spawn, "--json", "-x", f"engine={engine}", "-p", target.pid)
    command(target, "20")
    stacks = json.loads(watcher.stop().lines[-1])["stacks"]
    found = {(frame["function"], frame["line"]): 0 for stack in stacks for frame in stack["frames"]}
    for stack in stacks:
        for frame in stack["frames"]:
            found[frame["function"], frame["line"]] += stack["bytes"]
    assert (found["first", 5] // 70_000, found["second", 7] // 90_000) == (20, 20)
    assert "jstack(" in fathom.run("leaks", "--show-script", "-p", target.pid, check=True).stdout
    assert "jstack" not in fathom.run("leaks", "--native", "--show-script", "-p", target.pid, check=True).stdout


def test_a_command_is_reported_as_it_was_last_seen(fathom, spawn):
    watcher = spawn(fathom.path, "leaks", "--", "/usr/bin/python3", "-c", KEEPER)
    command(watcher, "30")
    take_snapshot(watcher)
    before = len(watcher.stdout)
    lines = [line for line in watcher.wait().stdout[before:].splitlines() if line]
    start = max(index for index, line in enumerate(lines) if line.startswith("Growth of the CPython"))
    assert "the process has ended" in lines[start + 1]
    assert lines[start + 2].startswith(("bytes: +4,8", "bytes: +4,9"))  # with the interpreter's own, by its version
    assert "held by the global __main__.kept" in lines[start + 3]


def test_each_of_many_processes_has_its_heap(fathom, spawn):
    targets = [spawn("/usr/bin/python3", "-c", KEEPER) for _ in range(2)]
    for target in targets:
        own_account(target)
    watcher = watch(fathom, spawn, "--json", "-p", targets[0].pid, "-p", targets[1].pid)
    for count, target in enumerate(targets, 3):
        command(target, str(count))
    report = json.loads(watcher.stop().lines[-1])
    assert {each["pid"]: types_of(each)["bytes"]["bytes"] // 160_000 for each in report["managed_growth"]} == {
        targets[0].pid: 3, targets[1].pid: 4}


def test_a_heap_that_cannot_be_read_is_said_first(fathom, spawn):
    target = spawn("node", "-e", WAIT_IN_NODE)
    target.wait_for_output("ready")
    lines = watch(fathom, spawn, "-p", target.pid).stop().lines
    assert lines[0].startswith("The Node heap of") and "was not read" in lines[0] and "native memory alone" in lines[1]
    assert lines[2].startswith("Outstanding in the native heap of")


def test_version_1_still_opens_whole(fathom, tmp_path):
    stored = json.loads(STORED.read_text())
    empty = tmp_path / "empty.json"
    empty.write_text(json.dumps({**stored, "stacks": []}))
    growth = json.loads(fathom.run("leaks", "--json", "--diff", empty, STORED, check=True).stdout)
    assert (stored["version"], growth["bytes"], growth["blocks"]) == (1, 37_379_812, 471)
    assert sorted(growth["stacks"], key=str) == sorted(stored["stacks"], key=str)


@pytest.mark.parametrize("change, words", [
    ({"managed": 3}, '"managed" is missing'),
    ({"managed": [{"pid": 1, "runtime": "Go", "time_ms": 0, "problem": None}]}, '"gaps" is missing'),
])
def test_a_damaged_snapshot_is_refused(fathom, tmp_path, change, words):
    damaged = tmp_path / "damaged.json"
    damaged.write_text(json.dumps({**json.loads(STORED.read_text()), "version": 3, **change}))
    result = fathom.run("leaks", "--diff", STORED, damaged)
    assert (result.status, result.stdout) == (1, "") and words in result.stderr
