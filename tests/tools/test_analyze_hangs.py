"""fathom analyze on processes that wait."""

import json
import os
import re
import shutil

import pytest

from harness.diagnosis import BUILDS, analyze, assert_agrees_with_gdb, dump, functions, settle
from harness import procfs
from harness.process import run

CYCLES = ["normal", "recursive", "errorcheck", "adaptive", "robust", "inherit", "timed", "heap", "rwlock-read",
          "rwlock-write", "join", "std-mutex"]
GALLERY = {**{kind: ("deadlock", 2) for kind in CYCLES}, "self": ("deadlock", 1), "dead-owner": ("dead-owner", 1),
           "chain": ("blocked", 3), "upgrade": ("deadlock", 1), "idle": ("healthy", 0)}


@pytest.fixture
def hang(compile_program, spawn):
    def start(kind, *arguments, flags=()):
        if kind == "std-mutex":
            return settle(spawn(compile_program("faults.cc", *flags), "deadlock"))
        return settle(spawn(compile_program("hangs.c", *flags), kind, *arguments))
    return start


@pytest.mark.parametrize("flavour", BUILDS)
@pytest.mark.parametrize("kind", GALLERY)
def test_gallery_live_and_in_a_small_core(fathom, hang, tmp_path, kind, flavour):
    target = hang(kind, flags=BUILDS[flavour])
    live = analyze(fathom, "-p", target.pid)
    assert (live["verdict"], len(live["chain"])) == GALLERY[kind], live["summary"]
    settle(target)
    saved = analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid))
    assert (saved["summary"], saved["signature"]) == (live["summary"], live["signature"])
    assert target.running and target.stdout == "ready\n"


@pytest.mark.parametrize("kind", ["normal", "robust", "join", "idle"])
def test_static_and_stripped(fathom, hang, kind):
    assert analyze(fathom, "-p", hang(kind, flags=["-static", "-s"]).pid)["verdict"] == GALLERY[kind][0]


def test_locks_are_named_by_symbol_and_threads_by_line(fathom, hang):
    first = fathom.run("analyze", "-p", hang("normal").pid, check=True).lines[0]
    for words in "transfer (hangs.c:", "mutex ledger", "(reconciler), in reconcile (hangs.c:", "mutex accounts":
        assert words in first
    summary = analyze(fathom, "-p", hang("std-mutex").pid)["summary"]
    assert "mutex shop::till" in summary and "shop::deadlock (faults.cc:" in summary
    assert "read-write lock catalog, held by thread" in analyze(fathom, "-p", hang("rwlock-write").pid)["summary"]


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_mini_debug_info_gives_names_and_leaves_the_signature(fathom, compile_program, spawn, tmp_path, flags):
    def report_on(name, *sections):
        run(["objcopy", "--strip-all", *sections, whole, tmp_path / name], check=True)
        return analyze(fathom, "-p", settle(spawn(tmp_path / name, "normal")).pid)

    whole, symbols = compile_program("hangs.c", *flags), tmp_path / "symbols"
    run(["sh", "-c", 'objcopy --only-keep-debug "$0" "$1" && strip --strip-debug "$1" && xz -0 "$1"', whole, symbols],
        check=True)
    section = f"--add-section=.gnu_debugdata={symbols}.xz"
    bare, named = report_on("bare"), report_on("named", section)
    assert "in reconcile, waits for mutex accounts" in named["summary"] and "reconcile," not in bare["summary"]
    assert (named["signature"], named["missing"]) == (bare["signature"], [])
    os.truncate(f"{symbols}.xz", 200)
    damaged = report_on("damaged", section)
    assert len(damaged["missing"]) == 1 and ".gnu_debugdata is damaged" in damaged["missing"][0]


def test_the_head_of_a_chain_is_named(fathom, hang):
    report = analyze(fathom, "-p", hang("chain").pid)
    assert report["summary"].startswith(f"Blocked: thread {report['chain'][-1]}, in hold (hangs.c:")


def test_idle_threads_are_grouped_and_their_waits_have_no_owner(fathom, hang):
    report = analyze(fathom, "-p", hang("idle").pid)
    assert [thread["object"] for thread in report["threads"]] == [None, "semaphore slots",
                                                                  *["condition variable work"] * 4]
    assert not any(thread["owners"] for thread in report["threads"])
    assert [len(stack["threads"]) for stack in report["stacks"]] == [1, 1, 4]


@pytest.mark.parametrize("flags", [[], ["-static"], ["-static", "-s"]], ids=["dynamic", "static", "stripped"])
def test_condition_variables_in_both_groups_of_waiters(fathom, compile_program, spawn, tmp_path, flags):
    target = settle(spawn(compile_program("conditions.c", *flags)))
    places = target.stdout.split()[:4]
    names = [f"condition variable {name}" for name in ("fresh", "once", "even", "odd")]
    core = dump(fathom, tmp_path, "--small", "-p", target.pid)
    for report in analyze(fathom, "-p", target.pid), analyze(fathom, core):
        *objects, relocking = [thread["object"] for thread in report["threads"][1:]]
        if "-s" in flags:
            assert [re.fullmatch(r"condition variable .*(0x\w+)", each)[1] for each in objects] == places
        else:
            assert (objects, relocking) == (names, "mutex kept")
        assert report["threads"][-1]["owners"] == [target.pid]


def test_a_busy_process_is_healthy(fathom, compile_program, spawn):
    target = spawn(compile_program("hangs.c"), "busy")
    target.wait_for_output("ready")
    assert analyze(fathom, "-p", target.pid)["verdict"] == "healthy"


def test_a_thread_that_cannot_be_stopped(fathom, compile_program, spawn, tmp_path):
    target = spawn(compile_program("hangs.c"), "vfork")
    target.wait_until(lambda: procfs.waiting_in(target.pid, "vfork") and procfs.states(target.pid) == ["D"], "sleeping")
    for report in analyze(fathom, "-p", target.pid), analyze(fathom, dump(fathom, tmp_path, "-p", target.pid)):
        assert report["verdict"] == "blocked" and "uninterruptible" in report["summary"]
    assert target.wait().status == 0


def test_a_process_whose_main_thread_has_ended(fathom, compile_program, spawn, tmp_path):
    target = spawn(compile_program("hangs.c"), "leaderless")
    target.wait_for_output("ready")
    target.wait_until(lambda: sorted(procfs.states(target.pid)) == ["S", "Z"], "losing its main thread")
    for report in analyze(fathom, "-p", target.pid), analyze(fathom, dump(fathom, tmp_path, "-p", target.pid)):
        assert report["verdict"] == "deadlock" and "outlive_main" in functions(report["stacks"][0])


def test_an_idle_apache_is_healthy(fathom, apache, tmp_path):
    assert analyze(fathom, "-p", apache.pid)["verdict"] == "healthy"
    core = dump(fathom, tmp_path, "-p", apache.pid)
    report = analyze(fathom, core)
    assert report["verdict"] == "healthy" and apache.fetch()
    assert_agrees_with_gdb(report, "/usr/sbin/apache2", core)


@pytest.mark.parametrize("kind, wait", [("flock", "file-lock"), ("posix-lock", "file-lock"), ("ofd-lock", "file-lock"),
                                        ("pipe", "pipe"), ("shared", "mutex")])
def test_deadlocks_across_processes(fathom, hang, tmp_path, kind, wait):
    target = hang(kind, *[tmp_path / "lock"] * (wait == "file-lock"))
    report = analyze(fathom, "-p", target.pid)
    parent, child = report["threads"]
    assert report["verdict"] == "deadlock" and (parent["wait"], child["wait"]) == ("child", wait)
    assert target.pid in child["owners"] and "hangs.c" in child["place"]
    assert analyze(fathom, "-p", child["id"])["verdict"] == "deadlock"


def test_a_shell_that_waits_for_a_pipeline_is_healthy(fathom, spawn):
    target = settle(spawn("sh", "-c", "(echo ready; exec sleep 600) | cat"))
    assert analyze(fathom, "-p", target.pid)["verdict"] == "healthy"


@pytest.mark.parametrize("kind", ["normal", "idle"])
def test_gcores_core_and_gdbs_stacks(fathom, hang, tmp_path, kind):
    target = hang(kind)
    run(["gcore", "-o", tmp_path / "core", target.pid], check=True)
    core = tmp_path / f"core.{target.pid}"
    report = analyze(fathom, core)
    assert report["verdict"] == GALLERY[kind][0]
    assert_agrees_with_gdb(report, target.command[0], core)


def test_graphviz_reads_the_graph_and_odd_names_stay_text(fathom, compile_program, spawn, tmp_path):
    program = tmp_path / 'a"b\\\033&\udcff'
    shutil.copy(compile_program("hangs.c", "-s"), program)
    target = settle(spawn(program, "normal"))
    text = fathom.run("analyze", "-p", target.pid, "-o", tmp_path / "waits.dot", check=True).stdout
    assert text.startswith("Deadlock: ") and "\033" not in text
    drawn = run(["dot", "-Tjson", tmp_path / "waits.dot"], check=True)
    graph = json.loads(drawn.stdout)
    assert (len(graph["objects"]), len(graph["edges"]), drawn.stderr) == (4, 4, "")
    fathom.run("analyze", "-p", target.pid, "-o", tmp_path / "report.json", check=True)
    assert 'a"b\\\033&\ufffd' in json.loads((tmp_path / "report.json").read_bytes())["command"]
