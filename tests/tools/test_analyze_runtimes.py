"""fathom analyze on the panics and the deadlocks of other languages than C."""

import re

import pytest

from harness.diagnosis import analyze, dump, settle
from harness.languages import compile_go, compile_rust
from harness.process import run

RUST_BUILDS = {"debug": ["-g", "-O", "-Cpanic=abort"], "stripped": ["-O", "-Cpanic=abort", "-Cstrip=symbols"]}


@pytest.fixture
def crash(fathom, tmp_path):
    """Gives the report, and what the program itself printed."""
    def report_on(*command):
        printed = fathom.run("dump", "--small", "-o", tmp_path / "core", "--", *command, check=True,
                             env={"GOTRACEBACK": "crash", "RUST_BACKTRACE": "0"}).stderr
        return analyze(fathom, tmp_path / "core"), printed
    return report_on


@pytest.mark.parametrize("build", RUST_BUILDS)
def test_rust_panics_are_told_as_rust_tells_them(crash, build):
    program = compile_rust("panics.rs", *RUST_BUILDS[build])
    signatures = {}
    for how in "index", "parse", "none", "literal", "value":
        report, printed = crash(program, how)
        location, message = report["crash"]["location"], report["crash"]["message"]
        assert report["verdict"] == "panic" and location == re.search(r"/\S+\.rs:\d+:\d+", printed)[0]
        assert message is None if how == "value" else re.search(f"['\n]{re.escape(message)}['\n]", printed)
        assert location in report["summary"] and (message or "") in report["summary"]
        assert build == "stripped" or "panics::fail (panics.rs:" in report["summary"]
        signatures[how] = report["signature"]
    assert len(set(signatures.values())) == 5
    assert crash(program, "index", "9")[0]["signature"] == signatures["index"]


def test_rust_that_unwinds_and_aborts(crash):
    program = compile_rust("panics.rs", "-O")
    assert "the len is 2 but the index is 7" in crash(program, "hook")[0]["summary"]
    report, _ = crash(program, "drop")
    assert report["verdict"] == "panic" and "7 crates were dropped" in report["summary"]
    assert crash(program, "drop", "9")[0]["signature"] == report["signature"]
    seven, nine, literal = (crash(program, "fuse", number)[0] for number in "790")
    assert literal["crash"]["message"] == "the shop is shut" and nine["crash"]["message"].endswith("the index is 9")
    assert seven["signature"] == nine["signature"] != literal["signature"]
    assert "the panic's place was lost" in seven["missing"][0]
    assert crash(program, "abort")[0]["verdict"] == "abort"


def test_rust_that_would_unwind_is_dumped_as_it_panics(fathom, tmp_path):
    program = compile_rust("panics.rs", "-O")
    assert "rust_panic" in fathom.run("dump", "-o", tmp_path / "none", "--", program, "none").stderr
    signatures = set()
    for how in "none", "thread":
        clause = f'pid$target::*rust_panic:entry {{ dump("{tmp_path / how}"); }}'
        printed = fathom.run("-w", "-q", "-n", clause, "-c", f"{program} {how}", env={"RUST_BACKTRACE": "0"}).stderr
        report = analyze(fathom, tmp_path / how)
        assert report["verdict"] == "panic" and report["crash"]["signal"] is None
        assert report["crash"]["location"] in printed and report["crash"]["message"] in printed
        assert (report["crash"]["thread"] == report["process"]) == (how != "thread")
        signatures.add(report["signature"])
    assert len(signatures) == 2


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["whole", "stripped"])
def test_go_panics_are_told_as_go_tells_them(crash, flags):
    program = compile_go("panics.go", *flags)
    signatures = set()
    for how in "index", "nil", "error", "literal":
        report, printed = crash(program, how)
        assert report["verdict"] == "panic" and f"panic: {report['crash']['message']}\n" in printed
        assert f"in main.fail ({re.search('panics.go:[0-9]+', printed)[0]})" in report["summary"]
        signatures.add(report["signature"])
    assert len(signatures) == 4


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["whole", "stripped"])
def test_gos_fatal_errors_are_told_as_go_tells_them(crash, flags):
    program = compile_go("fatal_errors.go", *flags)
    verdicts = {"scribble": "abort", "unlock": "abort", "descend": "stack-exhaustion", "climb": "stack-exhaustion",
                "receive": "deadlock", "relock": "deadlock"}
    signatures = {}
    for how, verdict in verdicts.items():
        report, printed = crash(program, how)
        assert report["verdict"] == verdict and f"fatal error: {report['crash']['message']}\n" in printed
        assert f"in main.{how} (fatal_errors.go:" in report["summary"], report["summary"]
        signatures[how] = report["signature"]
    assert len(set(signatures.values())) == len(verdicts)
    assert crash(program, "receive", "more")[0]["signature"] == signatures["receive"]


@pytest.mark.parametrize("flags", [[], ["-static", "-s"]], ids=["shared", "stripped"])
def test_assertions_and_exceptions_of_one_function_differ(crash, compile_program, flags):
    program = compile_program("one_function.cc", "-fno-crossjumping", *flags)  # or gcc 14 makes two throws one
    reports = [crash(program, str(number))[0] for number in range(5)]
    assert [report["verdict"] for report in reports] == ["failed-assertion"] * 2 + ["uncaught-exception"] * 3
    assert len({report["signature"] for report in reports}) == 5
    assert crash(program, "2", "other words")[0]["signature"] == reports[2]["signature"]


def test_exceptions_that_are_thrown_again_at_one_place_differ(crash, compile_program):
    program = compile_program("rethrows.cc")
    seven, nine, till = (crash(program, *words)[0] for words in (["shelf", "7"], ["shelf", "9"], ["till"]))
    assert seven["signature"] == nine["signature"] != till["signature"] and "first throw was lost" in till["missing"][0]


def test_a_go_program_that_locks_twice_while_a_timer_is_pending_is_not_healthy(fathom, spawn, tmp_path):
    """Its mutex shares a block with other small objects, and may be reached through one of those."""
    target = settle(spawn(compile_go("panics.go", "-ldflags=-s -w"), "deadlock"))
    for source in ["-p", target.pid], [dump(fathom, tmp_path, "--small", "-p", target.pid)]:
        report = analyze(fathom, *source)
        assert report["verdict"] in ("deadlock", "blocked") and "in main.main (panics.go:" in report["summary"]


def test_a_deadlock_on_rusts_own_locks(fathom, spawn, tmp_path):
    program = compile_rust("panics.rs", "-O")
    assert analyze(fathom, "-p", settle(spawn(program, "deadlock")).pid)["verdict"] == "deadlock"
    run(["strip", program, "-o", tmp_path / "bare"], check=True)
    report = analyze(fathom, "-p", settle(spawn(tmp_path / "bare", "deadlock")).pid)
    assert report["verdict"] == "unknown" and not any(thread["understood"] for thread in report["threads"])


def test_a_second_view_of_code_is_no_second_module(fathom, spawn, tmp_path, compile_program):
    target = settle(spawn(compile_program("second_view", "-fno-stack-protector")))
    for source in ["-p", target.pid], [dump(fathom, tmp_path, "--small", "-p", target.pid)]:
        report = analyze(fathom, *source)
        assert [module["path"].endswith("second_view") for module in report["modules"]].count(True) == 1
        assert [frame["function"] for frame in report["stacks"][0]["frames"]][1:3] == ["viewed", "main"]
    assert len(fathom.run("-l", "-n", "pid$target:second_view:viewed:entry", "-p", target.pid, check=True).rows) == 2
