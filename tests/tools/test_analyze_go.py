"""Goroutines, their waits and their deaths, held against what Go's own runtime prints."""

import json
import os
import random
import re
import signal
import struct
import time

import pytest

from harness.diagnosis import analyze, dump, functions
from harness.languages import GO_VERSIONS, compile_go

IS_FULL = bool(os.environ.get("FATHOM_TEST_FULL"))
SHAPES = {"whole": [], "stripped": ["-ldflags=-s -w"], "pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"],
          "unoptimized": ["-gcflags=-N -l"]}
BUILDS = [("debian", "stripped"), ("newest", "whole")]
if IS_FULL:
    BUILDS = [(go, shape) for go in GO_VERSIONS for shape in SHAPES]

# The verdict, and how many goroutines can never be woken.
WAITS = {"nothing": ("healthy", 0), "workers": ("unknown", 0), "kept": ("unknown", 0), "stopped-timer": ("blocked", 1),
         "leak": ("blocked", 1), "global-mutexes": ("blocked", 0), "global-rwmutex": ("blocked", 0),
         "mutexes": ("deadlock", 2), "rwmutex": ("deadlock", 3), "channels": ("deadlock", 2), "select": ("deadlock", 2),
         "conditions": ("deadlock", 2), "group": ("deadlock", 2)}


@pytest.fixture(params=BUILDS, ids="-".join)
def build(request):
    go, shape = request.param
    return lambda source: compile_go(source, "-tags=netgo", *SHAPES[shape], go=go)


@pytest.fixture
def start(spawn, build):
    def start_waits(*words):
        target = spawn(build("waits.go"), *words)
        target.wait_for_output("ready")
        return target
    return start_waits


def is_shown(name):
    """Go's tracebacks leave out the runtime's frames, and wrappers."""
    return not re.match(r"runtime\.[a-z]|panic$|.*\.(go|defer)wrap\d+$|.*\.wrapper$", name)


def parse_tracebacks(text):
    """By id: the state, the calls with their files and lines, and the go statement."""
    found = {}
    for number, state, body in re.findall(r"^goroutine (\d+) (?:gp=.* )?\[([^],]+).*\]:\n((?:.+\n)+)", text, re.M):
        calls = [(re.sub(r"\([^()]*\)$| in goroutine \d+$", "", name), file, int(line))
                 for name, file, line in re.findall(r"^(\S.*)\n\t(\S+):(\d+)", body, re.M)]
        creator = calls.pop() if calls and calls[-1][0].startswith("created by ") else None
        found[int(number)] = state, [call for call in calls if is_shown(call[0])], creator and creator[1:]
    return found


def own_goroutines(report):
    return {goroutine["id"]: goroutine for goroutine in report["goroutines"] if not goroutine["system"]}


def shown_calls(stack):
    calls = [(frame["function"], frame["file"], frame["line"]) for frame in stack["frames"]]
    return [call for call in calls if is_shown(call[0])]


def assert_agrees_with_go(report, printed):
    """The main goroutine has moved on since it printed them, and the one with the ticker does all the time."""
    theirs, ours = parse_tracebacks(printed), own_goroutines(report)
    assert sorted(ours) == sorted(theirs)
    for number, (state, calls, creator) in theirs.items():
        if number == 1 or re.search(r"startService\.func[23]$", calls[-1][0]):
            continue
        stack = report["goroutine_stacks"][ours[number]["stack"]]
        found = shown_calls(stack)
        if len(found) == len(calls) + 1 and re.search(r"\.func\d+$", found[-1][0]):
            found.pop()  # Go 1.19 names a go statement's wrapper like a closure
        assert (ours[number]["state"], found) == (state, calls)
        assert stack["complete"] and number in stack["goroutines"]
        assert (stack["created_by"]["file"], stack["created_by"]["line"]) == creator
    waited_for = {(goroutine["wait"], address) for goroutine in ours.values() for address in goroutine["objects"]}
    assert set(re.findall(r"^object (\S+) (\S+)$", printed, re.M)) <= waited_for


def settled_report(fathom, target, *source):
    """Takes it again if the program was caught as its main goroutine or its ticker ran."""
    reports = []

    def is_settled():
        reports.append(analyze(fathom, *(source and [dump(fathom, *source, "-p", target.pid)] or ["-p", target.pid])))
        return all(goroutine["wait"] != "none" for goroutine in own_goroutines(reports[-1]).values())
    target.wait_until(is_settled, "settling")
    return reports[-1]


@pytest.mark.parametrize("how", WAITS)
def test_waits_beside_a_ticker_and_a_listener(fathom, start, tmp_path, how):
    target = start(how)
    sources = [[], [tmp_path], [tmp_path, "--small"]][:3 if IS_FULL or how in ("select", "workers") else 2]
    reports = [settled_report(fathom, target, *source) for source in sources]
    for report in reports:
        stuck = [goroutine for goroutine in report["goroutines"] if goroutine["stuck"]]
        assert (report["verdict"], len(stuck)) == WAITS[how], report["summary"]
        assert_agrees_with_go(report, target.stdout)
    assert len({report["signature"] for report in reports}) == 1
    assert not reports[0]["missing"] and not reports[1]["missing"]


def test_the_text_groups_goroutines_and_tells_what_they_wait_for(fathom, start, tmp_path):
    text = fathom.run("analyze", "-p", start("workers").pid, check=True).stdout
    assert re.search(r"\nStack of 8 goroutines: [\d, ]+ \[chan receive\]\n"
                     r" +each waits to receive from chan string at 0x\w+ \(holding 0 of 4\)\n", text), text
    assert "whether 8 goroutines are idle or stuck cannot be told" in text
    assert "created by main.start (waits.go:" in text
    text = fathom.run("analyze", "-p", start("channels").pid, "-o", tmp_path / "waits.dot", check=True).stdout
    assert re.match(r"Deadlock: goroutines wait for each other.* in main\.ask \(waits.go:\d+\).* can reach", text)
    assert text.count("it is stuck") == 2 and "main.ask" in (tmp_path / "waits.dot").read_text()


def test_a_wait_is_as_long_as_can_be_shown(fathom, start, tmp_path):
    def waits(report, kind):
        return [goroutine["waited_ns"] for goroutine in report["goroutines"] if goroutine["wait"] == kind]

    target = start("late", "busy")
    began = int(re.search(r"began (\d+)", target.stdout)[1])
    report = analyze(fathom, dump(fathom, tmp_path, "-p", target.pid))
    assert waits(report, "mutex") == [None, None] and report["verdict"] == "unknown"
    target.signal(signal.SIGUSR1)
    target.wait_for_output("collected")
    report = analyze(fathom, "-p", target.pid)  # which watches for half a second
    assert report["verdict"] == "blocked" and "main.main" in functions(report["goroutine_stacks"][0])
    for each in report, analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid)):
        assert each["verdict"] == "blocked" and "for at least" in each["summary"]
        assert [5e8 <= waited <= time.monotonic_ns() - began for waited in waits(each, "mutex")] == [True, True]
        assert all(one["estimate_ns"] > one["waited_ns"] + 9e8 for one in each["goroutines"] if one["wait"] == "mutex")


def test_a_main_goroutine_that_waits_for_ever_beside_a_service_is_no_deadlock(fathom, start):
    """Now and then a process has a stale copy of the channel's address, which leaves the wait in doubt."""
    reports = [settled_report(fathom, start("nothing", "parked")) for _ in range(3)]
    assert {report["verdict"] for report in reports} == {"unknown"}
    assert any("may be meant" in report["summary"] for report in reports)


def test_a_deadlock_that_the_runtime_does_not_report(fathom, spawn, build):
    """It reports none in a program with cgo."""
    target = spawn(build("deaths.go"), "nothing")
    target.wait_until(lambda: "Deadlock: no goroutine" in analyze(fathom, "-p", target.pid)["summary"], "hanging")


def test_many_goroutines_are_grouped(fathom, start):
    report = settled_report(fathom, start("many", "3000"))
    nested = [stack for stack in report["goroutine_stacks"] if "main.nest" in functions(stack)]
    assert sorted((functions(stack).count("main.nest"), len(stack["goroutines"])) for stack in nested) == \
        [(1, 1000), (2, 1000), (3, 1000)]
    members = {number for stack in nested for number in stack["goroutines"]}
    assert len({tuple(each["objects"]) for each in report["goroutines"] if each["id"] in members}) == 1


@pytest.mark.parametrize("how, reason, verdict", [("global-mutexes", "no-progress", "blocked"),
                                                  ("channels", "deadlock", "deadlock")])
def test_dump_on_hang_agrees_with_analyze(fathom, start, tmp_path, how, reason, verdict):
    """The main goroutine spins, and there is no collection, so only the watch can tell how long they have waited."""
    target = start(how, "busy")
    taken = fathom.run("dump", "--json", "--on", "hang=500ms", "-o", tmp_path / "core", "-p", target.pid, check=True)
    assert json.loads(taken.stdout)["reason"] == reason
    assert analyze(fathom, tmp_path / "core")["verdict"] == verdict


@pytest.mark.parametrize("how", ["workers", "kept", "leak"])
def test_an_idle_server_has_not_hung(fathom, start, tmp_path, how):
    target = start(how)
    taken = fathom.run("dump", "--on", "hang=100ms", "--duration", "600ms", "-o", tmp_path / "core", "-p", target.pid)
    assert taken.status == 1 and "no cause" in taken.stderr


def test_contention_is_no_deadlock(fathom, start):
    target = start("contention")
    target.wait_until(lambda: "mere contention" in analyze(fathom, "-p", target.pid)["summary"], "contending")
    assert not any(goroutine["stuck"] for goroutine in analyze(fathom, "-p", target.pid)["goroutines"])


def test_damaged_memory_is_survived(fathom, start, tmp_path):
    """Pointers are made to point at each other, at themselves and at nothing."""
    core = dump(fathom, tmp_path, "--small", "-p", start("select").pid)
    whole = core.read_bytes()
    words = struct.unpack(f"{len(whole) // 8}Q", whole)
    used = [index for index, word in enumerate(words) if word and index > 4096]
    chance = random.Random(1)
    for _ in range(200 if IS_FULL else 3):
        damaged = bytearray(whole)
        for index in chance.sample(used, chance.choice([30, 300, 1500])):
            value = chance.choice([0, 2**64 - 1, 2**24, words[chance.choice(used)], words[index - 1], words[index] ^ 8])
            struct.pack_into("Q", damaged, 8 * index, value)
        core.write_bytes(damaged)
        assert analyze(fathom, core)["verdict"] in ("deadlock", "blocked", "unknown", "healthy", "abort")


# The verdict, and words of its sentence.
DEATHS = {
    "nil": ("panic", 'with "runtime error: invalid memory address or nil pointer dereference"'),
    "division": ("panic", 'with "runtime error: integer divide by zero"'),
    "number": ("panic", "with -42, of type int"),
    "label": ("panic", 'with "fragile"'),
    "stringer": ("panic", 'with "code 7"'),
    "struct": ("panic", "with a value of type main.order"),
    "again": ("panic", 'with "no stock", after it had recovered from a panic with "no stock"'),
    "during": ("panic", 'with "second", during a panic with "first"'),
    "memory": ("abort", "out of memory"),
    "wild": ("wild-pointer", "read address 0x123456789000"),
    "c-fault": ("null-dereference", "read address 0x0"),
    "c-assertion": ("failed-assertion", "balance > 0"),
    "quit": ("signal", "was sent SIGQUIT"),
}


@pytest.mark.parametrize("traceback", ["single", "crash"])
def test_deaths_are_caught_and_explained(fathom, build, tmp_path, traceback):
    signatures = set()
    ways = list(DEATHS) if IS_FULL or traceback == "single" else ["nil", "c-fault"]
    for how in ways:
        verdict, words = DEATHS[how]
        taken = fathom.run("dump", "--json", "--small", "-o", tmp_path / "core", "--", build("deaths.go"), how,
                           check=True, env={"GOTRACEBACK": traceback})
        assert json.loads(taken.stdout.splitlines()[-1])["reason"] == "crash"
        report = analyze(fathom, tmp_path / "core")
        assert report["verdict"] == verdict and words in report["summary"], report["summary"]
        signatures.add(report["signature"])
        if how == "quit":
            continue
        number = report["crash"]["goroutine"]
        calls = parse_tracebacks(taken.stderr)[number][1]
        ours = shown_calls(report["goroutine_stacks"][own_goroutines(report)[number]["stack"]])
        assert ours[:len(calls)] == calls and "main.fail" in functions(report["stacks"][0]), how
        innermost = next(call for call in calls if call[0].startswith("main."))
        assert how.startswith("c-") or "in {} (deaths.go:{})".format(*innermost[::2]) in report["summary"]
    assert len(signatures) == len(ways)


@pytest.mark.parametrize("through", [[], ["sh", "-c", 'exec "$@"', "sh"]], ids=["itself", "exec"])
def test_a_recovered_panic_and_an_exit_are_no_crash(fathom, build, tmp_path, through):
    taken = fathom.run("dump", "-o", tmp_path / "core", "--", *through, build("deaths.go"), "exit")
    assert taken.status == 1 and "exited with status 2" in taken.stderr and taken.stdout.count("recovered") == 2
    assert not list(tmp_path.iterdir())
    core = dump(fathom, tmp_path, "--small", "--", *through, build("deaths.go"), "label")
    assert analyze(fathom, core)["verdict"] == "panic"


def test_the_panic_of_a_child_is_caught_and_its_parent_sees_it_end(fathom, spawn, build, tmp_path):
    parent = spawn("sh", "-c", 'read go; for how in exit nil; do "$0" $how; echo "status $?"; done', build("deaths.go"))
    watcher = spawn(fathom.path, "dump", "--on", "crash", "--small", "-x", "follow", "-o", tmp_path / "core",
                    "-p", parent.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr, "watching")
    parent.send()
    assert watcher.wait().status == 0 and parent.wait().stdout.count("status 2") == 2
    (core,) = tmp_path.iterdir()
    crash = analyze(fathom, core)["crash"]
    assert (crash["signal"], crash["address"]) == ("SIGSEGV", "0x0") and "nil pointer" in crash["panics"][0]["value"]
