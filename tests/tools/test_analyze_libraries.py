"""fathom analyze on each C library. The right answers are what the programs say that they built."""

import re

import pytest

from harness.diagnosis import analyze, dump, functions, settle
from harness.libraries import LIBRARIES, LINKINGS, OTHER_GLIBCS, compile_for, glibc_folder
from harness.process import run

BUILDS = [(library, linking) for library in LIBRARIES for linking in ("shared", "stripped")] + [("musl", "static")]


def has_owner(library, kind, how):
    """musl records none for a normal mutex or a read-write lock."""
    return library != "musl" or not (kind == "rwlock" or (kind == "mutex" and re.search("normal|shared", how)))


@pytest.mark.parametrize("library, linking", BUILDS)
def test_every_wait_live_and_in_cores(fathom, spawn, tmp_path, library, linking):
    target = settle(spawn(compile_for(library, "every_wait.c", *LINKINGS[linking])))
    rows = [line.split(maxsplit=4) for line in target.stdout.splitlines()[:-1]]
    assert len(rows) == 28
    reports = [analyze(fathom, "-p", target.pid)]
    assert "cannot be read" not in fathom.run("dump", "-o", tmp_path / "whole", "-p", settle(target).pid).stderr
    reports.append(analyze(fathom, tmp_path / "whole"))
    reports.append(analyze(fathom, dump(fathom, tmp_path, "--small", "-p", settle(target).pid)))
    for report in reports:
        threads = {thread["id"]: thread for thread in report["threads"]}
        for thread, kind, address, owner, how in rows:
            found = threads[int(thread)]
            owners = [int(owner)] if int(owner) and has_owner(library, kind, how) else []
            assert (found["wait"], found["owners"], found["timed"]) == (kind, owners, "timed" in how), how
            is_nameless = kind in ("join", "input") or how == "stream" or found["object"] == "a barrier"
            assert is_nameless or found["object"].endswith(f" {address}"), (kind, how)


@pytest.mark.parametrize("suite", OTHER_GLIBCS)
def test_the_other_library_is_the_one_that_runs(fathom, spawn, suite):
    target = settle(spawn(compile_for(suite, "every_wait.c")))
    paths = [each["path"] for each in analyze(fathom, "-p", target.pid)["modules"]]
    assert str(glibc_folder(suite) / "libc.so.6") in paths


@pytest.mark.parametrize("library, linking", BUILDS)
def test_verdicts(fathom, spawn, tmp_path, library, linking):
    program = compile_for(library, "hangs.c", *LINKINGS[linking])
    unprovable = "unknown" if library == "musl" else "deadlock"
    for kind, verdict in [("normal", "deadlock"), ("join", "deadlock"), ("errorcheck", "deadlock"), ("idle", "healthy"),
                          ("inherit", "deadlock"), ("timed", unprovable)]:
        target = settle(spawn(program, kind))
        report = analyze(fathom, "-p", target.pid)
        assert report["verdict"] == verdict, (kind, report["summary"])


def test_musl_names_both_waits_of_a_deadlock_that_it_cannot_prove(fathom, spawn):
    target = spawn(compile_for("musl", "hangs.c"), "ticking")
    target.wait_until(lambda: "the other's lock" in analyze(fathom, "-p", target.pid)["summary"], "deadlocking")
    report = analyze(fathom, "-p", target.pid)
    assert report["verdict"] == "unknown" and {*re.findall(r"mutex (\w+)", report["summary"])} == {"ledger", "accounts"}


@pytest.mark.parametrize("library", ["unstable", "musl"])
def test_gcores_core(fathom, spawn, tmp_path, library):
    target = settle(spawn(compile_for(library, "hangs.c"), "join"))
    run(["gcore", "-o", tmp_path / "core", target.pid], check=True)
    report = analyze(fathom, tmp_path / f"core.{target.pid}")
    assert report["verdict"] == "deadlock" and report["threads"][0]["owners"] == [report["threads"][1]["id"]]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-static"]], ids=" ".join)
def test_stacks_pass_through_musl_which_has_no_unwind_tables(fathom, spawn, flags):
    program = compile_for("musl", "hangs.c", "-fno-optimize-sibling-calls", *flags)
    report = analyze(fathom, "-p", settle(spawn(program, "normal")).pid)
    assert "in transfer (hangs.c:" in report["summary"] and "in reconcile (hangs.c:" in report["summary"]
    sure = [frame for frame in report["stacks"][0]["frames"] if not frame["guess"]]
    assert [name for name in functions({"frames": sure}) if name in ("transfer", "main")] == ["transfer", "main"]
    assert "memset" not in functions(report["stacks"][0]), "its symbol has no size, and nameless code follows it"


@pytest.mark.parametrize("library", [*OTHER_GLIBCS, "musl"])
@pytest.mark.parametrize("linking", ["shared", "stripped"])
def test_crashes(fathom, tmp_path, library, linking):
    program = compile_for(library, "crashes.c", *LINKINGS[linking])
    for fault, verdict, words in [("assert", "failed-assertion", "balance > 0"), ("abort", "abort", "called abort()"),
                                  ("handler", "null-dereference", "address 0x8"),
                                  *[("double-free", "heap-corruption", "")] * (linking == "shared")]:
        report = analyze(fathom, dump(fathom, tmp_path, "--small", "--", program, fault))
        assert report["verdict"] == verdict and words in report["summary"], report["summary"]
        assert linking == "stripped" or "(crashes.c:" in report["summary"].rpartition(", in ")[2]
