"""fathom leaks: its figures equal valgrind's, and growth stands out."""

import gzip
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from harness import apache as apache_server
from harness.heap_reports import PLAIN, by_function, in_use_at_exit, report_on, stacks_of
from harness.process import AS_NOBODY, Process


@pytest.fixture
def leaker(compile_program):
    return compile_program("heap_leaks.c", PLAIN)


def attach(spawn, command, pid, *flags):
    tracer = spawn(*command, "leaks", *flags, "-p", pid)
    tracer.wait_until(lambda: "following the heap" in tracer.stderr, "attaching")
    return tracer


@pytest.mark.parametrize("source, leakers", [("heap_leaks.c", 8), ("heap_leaks_new.cc", 3)])
def test_equal_to_valgrind(fathom, compile_program, tmp_path, source, leakers):
    expected = in_use_at_exit(compile_program(source, PLAIN), tmp_path)
    assert len(expected) == leakers
    for flags in [], ["-ljemalloc"], ["-static"]:
        report = report_on(fathom, "--", compile_program(source, PLAIN, *flags))
        # In a static program, a later libgcc keeps an index that it makes at the first throw.
        stacks = [stack for stack in stacks_of(report) if flags != ["-static"] or "_Unwind_Find_FDE" not in stack[0]]
        assert by_function(stacks) == expected, flags
        assert (report["missed_blocks"], report["losses"]) == (0, 0)
        sizes = [stack["bytes"] for stack in report["stacks"]]
        assert sizes == sorted(sizes, reverse=True)


def test_stack_through_frame_pointers_and_a_signal(fathom, compile_program):
    """At the allocator's return, its unwind rule still says that the frame pointer is on the stack."""
    stacks = stacks_of(report_on(fathom, "--", compile_program("heap_leaks.c", "-O0"), "signal"))
    assert [(names[:2], "main" in names, size) for names, size, _ in stacks] == [(["drip", "on_signal"], True, 1000)]


def test_mappings_in_pieces(fathom, leaker):
    assert by_function(stacks_of(report_on(fathom, "--", leaker)), "map_") == {"map_pages": (26 * 4096, 3)}


def test_growth_between_snapshots(fathom, spawn, leaker, tmp_path):
    target = spawn(leaker, "steps")
    target.wait_for_output("step 0")
    tracer = attach(spawn, [fathom.path], target.pid, "--json", "--save", tmp_path / "heap")
    for step in 1, 2, 3:
        target.send()
        target.wait_for_output(f"step {step}")
        tracer.signal(signal.SIGUSR1)
        tracer.wait_until(lambda: tracer.stdout.count("\n") == step, "taking a snapshot")
    reports = [json.loads(line) for line in tracer.stop().lines]
    assert target.wait().status == 0
    assert [by_function(stacks_of(report), "drip|fill") for report in reports] == [
        {"fill_cache": (50000, 1), "drip": (1000, 1)}, {"drip": (1000, 1)}, {"drip": (1000, 1)},
        {"fill_cache": (50000, 1), "drip": (3000, 3)}]
    assert [stack["rises"] for stack in reports[-1]["stacks"]] == [1, 3]
    assert json.loads((tmp_path / "heap.4.json").read_text()) == reports[-1]
    assert reports[-1]["version"] == 1

    text = fathom.run("leaks", "--diff", tmp_path / "heap.1.json", tmp_path / "heap.3.json", check=True).stdout
    assert re.search(r"\n\+2,000 bytes in \+2 blocks.*\n    drip at heap_leaks.c:\d+", text)
    assert "fill_cache" not in text
    backwards = fathom.run("leaks", "--diff", tmp_path / "heap.4.json", tmp_path / "heap.1.json", check=True)
    assert "earlier one first" in backwards.stderr


def test_every(fathom, spawn, leaker):
    tracer = spawn(fathom.path, "leaks", "--every", "50ms", "--", leaker, "steps")
    tracer.wait_until(lambda: tracer.stdout.count("Growth of") >= 3, "taking three snapshots")
    assert "Outstanding in heap_leaks steps" in tracer.wait().stdout


def test_leak_in_a_module_of_a_running_apache(fathom, spawn, compile_program):
    module = compile_program("mod_drip.c", "-shared", "-fPIC", name="mod_drip.so")
    with apache_server.serve(directives=f"LoadModule drip_module {module}\n") as apache:
        apache.fetch()
        tracer = attach(spawn, [fathom.path], apache.pid, "--json")
        assert [apache.fetch() for _ in range(50)] == [apache_server.PAGE] * 50
        functions, size, blocks = stacks_of(json.loads(tracer.stop().stdout))[0]
        assert (functions[:2], size, blocks) == (["drip_handler", "ap_run_handler"], 200000, 50)
        assert apache.fetch() == apache_server.PAGE


def test_without_root(fathom, spawn, leaker):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        command = [*AS_NOBODY, shutil.copy(fathom.path, folder)]
        with Process([*AS_NOBODY, shutil.copy(leaker, folder), "steps"]) as target:
            target.wait_for_output("step 0")
            tracer = attach(spawn, command, target.pid, "--json")
            target.send()
            target.wait_for_output("step 1")
            assert by_function(stacks_of(json.loads(tracer.stop().stdout)), "drip") == {"drip": (1000, 1)}
            assert "left out" not in tracer.stderr


def test_full_table_says_what_it_missed(fathom, leaker):
    report = report_on(fathom, "--blocks", "1000", "--", leaker, "many")
    size, blocks = by_function(stacks_of(report), "drip")["drip"]
    assert 1000 <= blocks < 20000
    assert (size + report["missed_bytes"], blocks + report["missed_blocks"]) == (20_000_000, 20000)
    assert "the table was full, and missed" in fathom.run("leaks", "--blocks", "1000", "--", leaker, "many").stdout


def test_pictures(fathom, leaker, tmp_path):
    for name in "heap.folded", "heap.html", "heap.pprof":
        fathom.run("leaks", "-o", tmp_path / name, "--", leaker, check=True)
    assert re.search(r"main;\S*leak_calloc 77$", (tmp_path / "heap.folded").read_text(), re.MULTILINE)
    assert "leak_calloc" in (tmp_path / "heap.html").read_text()
    assert b"leak_calloc" in gzip.decompress((tmp_path / "heap.pprof").read_bytes())


@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_shown_script_runs_by_itself(fathom, leaker, tmp_path, engine, on_both_kernels):
    (tmp_path / "leaks.d").write_text(fathom.run("leaks", "--blocks", 9000, "--show-script", check=True).stdout)
    result = fathom.run("-x", f"engine={engine}", "-s", tmp_path / "leaks.d", "-c", leaker, check=True)
    assert "leak_calloc" in result.stdout
    assert [row[1] for row in result.rows if len(row) == 2].count("77") == 1


def test_allocators_out_of_reach(fathom, compile_program, leaker, tmp_path):
    privileged = Path(shutil.copy(leaker, tmp_path))
    os.chown(privileged, 65534, 65534)
    privileged.chmod(0o4755)
    for program, cause in [(compile_program("heap_leaks.c", "-static", "-s"), "statically linked and stripped"),
                           (privileged, "set-uid")]:
        result = fathom.run("leaks", "--", program)
        assert (result.status, result.stdout) == (1, "")
        assert cause in result.stderr


def test_exec_is_not_passed_over(fathom, leaker):
    result = fathom.run("leaks", "--", sys.executable, "-S", "-c", f"import os; os.execv('{leaker}', ['leaker'])")
    assert (result.status, result.stdout) == (1, "")
    assert "ran another program" in result.stderr
    spawner = "import os; os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)"
    assert report_on(fathom, "--", sys.executable, "-S", "-c", spawner)["losses"] == 0


@pytest.mark.parametrize("name", ["heap.1.json", "heap.12.json"])
def test_snapshots_of_two_runs_are_not_mixed(fathom, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    for prefix in "heap", tmp_path / "heap":
        result = fathom.run("leaks", "--save", prefix, "--", "echo", "ran", cwd=tmp_path)
        assert (result.status, result.stdout) == (1, "") and f"{name} is there already" in result.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "earlier")]
    fathom.run("leaks", "--save", "hea", "--", "true", cwd=tmp_path, check=True)


def test_a_report_is_not_written_over_a_snapshot(fathom, tmp_path):
    result = fathom.run("leaks", "--save", "heap", "-o", "heap.1.json", "--", "true", cwd=tmp_path)
    assert result.status == 2 and "name another with -o" in result.stderr


def test_a_difference_between_two_programs_is_told_of(fathom, leaker, tmp_path):
    (tmp_path / "alias").symlink_to(leaker)
    for prefix, command in ("a", [leaker]), ("b", ["./alias"]), ("c", ["echo", "1"]), ("d", ["echo", "2"]):
        fathom.run("leaks", "--save", prefix, "--", *command, cwd=tmp_path, check=True)
    pairs = ["ab", "ba", "cd", "ac", "ca"]
    results = [fathom.run("leaks", "--diff", *(f"{each}.1.json" for each in pair), cwd=tmp_path, check=True)
               for pair in pairs]
    assert [pair for pair, result in zip(pairs, results) if "different programs" in result.stderr] == ["ac", "ca"]


@pytest.mark.parametrize("text, cause", [
    ("", "not JSON"), ('{"format": "fathom-heap-snapshot", "ver', "not JSON"), ("[1]", "not a heap snapshot"),
    ('{"format": "fathom-heap-snapshot", "version": 4}', "version 4"),
    ('{"format": "fathom-heap-snapshot", "version": 1, "subject": 3}', '"subject" is missing or wrong')])
def test_bad_snapshots(fathom, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    result = fathom.run("leaks", "--diff", tmp_path / "bad.json", tmp_path / "bad.json")
    assert (result.status, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize("arguments, words", [
    ([], "nothing to watch"), (["--diff", "one"], "two snapshots"), (["--every", "5", "--", "true"], "with its unit"),
    (["--sample", "0", "--", "true"], "size from 1 to 1g"), (["--sample", "often", "--", "true"], "such as 512k")])
def test_wrong_usage(fathom, arguments, words):
    result = fathom.run("leaks", *arguments)
    assert result.status == 2
    assert words in result.stderr
