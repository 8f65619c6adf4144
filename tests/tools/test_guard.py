"""fathom guard: each kind of corruption is caught with its stacks, and sound programs run as they would."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import apache as apache_server
from harness import procfs
from harness.process import AS_NOBODY, run

CLEAN = re.compile(r"no heap corruption found: (\d+) blocks were guarded")
KERNELS = pytest.mark.parametrize("kernel", [[], ["old-kernel"]], ids=["marks", "mappings"])


@pytest.fixture
def misuse(compile_program):
    return compile_program("heap_misuse.c", "-fno-optimize-sibling-calls")


def caught(fathom, *arguments, **options):
    result = fathom.run("guard", "--json", *arguments, **options)
    assert result.status == 1, result
    return json.loads(result.stdout.splitlines()[-1])


def functions(frames):
    return [frame["function"] for frame in frames]


def place(report):
    return report["threads"][0]["place"].split()[0]


@KERNELS
@pytest.mark.parametrize("name, verdict, where, size, offset, is_freed", [
    ("overrun", "heap-overrun", "write_byte", 48, 48, False),
    ("overread", "heap-overrun", "read_byte", 48, 50, False),
    ("large", "heap-overrun", "write_byte", 1 << 20, 1 << 20, False),
    ("slack", "heap-overrun", "drop_block", 13, 13, False),
    ("underrun", "heap-underrun", "drop_block", 48, -1, False),
    ("stale-read", "use-after-free", "read_byte", 48, 4, True),
    ("stale-write", "use-after-free", "write_byte", 48, 4, True),
    ("twice", "double-free", "drop_block", 48, 0, True),
    ("interior", "bad-free", "drop_block", 48, 8, False),
])
def test_each_corruption(fathom, misuse, kernel, name, verdict, where, size, offset, is_freed):
    report = caught(fathom, "--", misuse, *kernel, name)
    block = report["block"]
    assert (report["verdict"], place(report), block["size"], block["offset"]) == (verdict, where, size, offset)
    assert functions(block["allocated"]["frames"])[:3] == ["make_block", "misuse", "main"]
    assert ("freed" in block) == is_freed
    if is_freed:
        assert functions(block["freed"]["frames"])[:3] == ["drop_block", "misuse", "main"]


@KERNELS
def test_underrun_stops_at_the_instruction(fathom, misuse, kernel):
    report = caught(fathom, "--underrun", "--", misuse, *kernel, "underrun")
    assert (report["verdict"], place(report), report["block"]["offset"]) == ("heap-underrun", "write_byte", -1)
    report = caught(fathom, "--underrun", "--", misuse, *kernel, "overrun")
    assert (report["verdict"], place(report), report["block"]["found_later"]) == ("heap-overrun", "drop_block", True)


def test_free_of_what_is_no_block(fathom, misuse):
    report = caught(fathom, "--", misuse, "static")
    assert (report["verdict"], place(report), "block" in report) == ("bad-free", "drop_block", False)


def test_slack_of_a_block_that_is_never_freed(fathom, misuse):
    assert caught(fathom, "--", misuse, "slack-kept")["block"]["offset"] == 13


@pytest.mark.parametrize("scene", ["thread", "child", "handler"])
def test_nothing_hides_a_fault(fathom, misuse, scene):
    report = caught(fathom, "--", "sh", "-c", f"{misuse} {scene} stale-write; true")
    assert (report["verdict"], place(report)) == ("use-after-free", "write_byte")
    assert report["block"]["freed"]["thread"] == report["crash"]["thread"]


def test_on_one_processor(fathom, misuse):
    """The tracer polls for the stops of a loader, which cannot run meanwhile."""
    processor = min(os.sched_getaffinity(0))
    result = run(["taskset", "--cpu-list", processor, fathom.path, "guard", "--json", "--",
                  "sh", "-c", f"{misuse} stale-write; true"])
    assert (result.status, json.loads(result.lines[-1])["verdict"]) == (1, "use-after-free")


def test_a_process_whose_main_thread_has_ended(fathom, compile_program):
    report = caught(fathom, "--", compile_program("elusive.c"), "leaderless")
    assert (report["verdict"], place(report), report["block"]["offset"]) == ("use-after-free", "misbehave", 20)


def test_a_fault_that_cannot_be_examined_is_no_clean_heap(fathom, compile_program, public_folder):
    tool, program = (shutil.copy(each, public_folder) for each in (fathom.path, compile_program("elusive.c")))
    result = run([*AS_NOBODY, tool, "guard", "--", program, "undumpable"], env={"TMPDIR": "/tmp"})
    assert result.status == 128 + signal.SIGSEGV
    assert "had a fault that cannot be reported" in result.stderr and not CLEAN.search(result.stderr)


@pytest.mark.parametrize("number", [signal.SIGWINCH, signal.SIGQUIT], ids=["by-default", "by-choice"])
def test_an_ignored_signal_interrupts_nothing(fathom, compile_program, spawn, number):
    guard = spawn(fathom.path, "guard", "--", "sh", "-c", 'echo $$; trap "" QUIT; exec "$0" idle 2',
                  compile_program("hangs.c"))
    guard.wait_for_output("ready")
    pid = int(guard.stdout.split()[0])
    guard.wait_until(lambda: procfs.waiting_in(pid, "epoll_wait"), "waiting")
    os.kill(pid, number)
    guard.wait_until(lambda: not any(re.search(r"ShdPnd:\t0*[1-9a-f]", status)
                                     for status in procfs.read_all(f"/proc/{pid}/status").values()), "the signal")
    assert guard.wait().lines[1:] == ["ready", "finished"]


def test_text_report(fathom, misuse):
    text = fathom.run("guard", "--", misuse, "stale-write").stdout
    assert re.match(r"Use after free: .* wrote to offset 4 of a freed block of 48 bytes, in write_byte", text)
    assert re.search(r"Freed by thread \d+\n  #0 +drop_block at heap_misuse.c", text)
    assert re.search(r"Allocated by thread \d+\n  #0 +make_block at heap_misuse.c", text)


@KERNELS
@pytest.mark.parametrize("flags", [[], ["--underrun"], ["--sample", "7"]], ids=" ".join)
def test_threads_forks_and_alignment(fathom, misuse, kernel, flags):
    result = fathom.run("guard", *flags, "--", misuse, *kernel, "none", check=True)
    assert result.stdout == "survived\n"
    low, high = (500, 4000) if "--sample" in flags else (18000, 20000)
    assert low < int(CLEAN.search(result.stderr)[1]) < high


def test_sampling_catches_what_happens_often(fathom, misuse):
    report = caught(fathom, "--sample", "1000", "--", misuse, "often")
    assert (report["verdict"], place(report)) == ("use-after-free", "read_byte")


@pytest.mark.parametrize("name, verdict", [
    ("overrun", "heap-overrun"), ("stale-write", "use-after-free"), ("twice", "double-free"), ("none", None)])
def test_fill_patterns_near_the_limit_on_mappings(fathom, misuse, name, verdict):
    result = fathom.run("guard", "--json", "--", misuse, "old-kernel", "crowd", name)
    assert "limit on mappings is near" in result.stderr
    if verdict:
        assert json.loads(result.lines[-1])["verdict"] == verdict
    else:
        assert (result.status, result.stdout) == (0, "survived\n")


@pytest.mark.parametrize("flags", [[], ["-ljemalloc"]], ids=["glibc", "jemalloc"])
def test_operators(fathom, compile_program, flags):
    program = compile_program("heap_operators.cc", *flags)
    for sample in (1, 2):
        assert fathom.run("guard", "--sample", sample, "--", program, check=True).stdout == "refused\n"
    report = caught(fathom, "--", program, "stale")
    assert (report["verdict"], report["block"]["size"]) == ("use-after-free", 8)
    assert "main" in functions(report["block"]["allocated"]["frames"])


def test_other_crashes_are_reported_and_take_their_course(fathom, misuse):
    result = fathom.run("guard", "--", misuse, "null")
    assert result.status == 128 + signal.SIGSEGV
    assert result.stdout.startswith("Null dereference")


@pytest.mark.parametrize("command, output", [
    ([sys.executable, "-S", "-c", "import json; print(len(json.dumps([str(n) for n in range(5000)])))"], "38890\n"),
    (["sqlite3", ":memory:", "create table t as select value v from generate_series(1, 5000);"
      "create index i on t(v); create table u(w); select sum(length(printf('%d', v))) from t"], "18893\n"),
], ids=["python3", "sqlite3"])
def test_real_programs_run_clean(fathom, command, output):
    result = fathom.run("guard", "--", *command, env={"PYTHONMALLOC": "malloc"}, check=True)
    assert result.stdout == output
    assert int(CLEAN.search(result.stderr)[1]) > 500


def report_on_apache(*launcher):
    with apache_server.serve(launcher=launcher) as apache:
        assert [apache.fetch() for _ in range(20)] == [apache_server.PAGE] * 20
        result = apache.process.stop(signal.SIGTERM)
    assert (result.status, result.stdout) == (0, "")
    return result.stderr


def test_apache_runs_clean_with_every_block_guarded(fathom):
    """As it ends, it frees blocks with a module on the stack that it has already unloaded."""
    allocated = re.search(r"total heap usage: ([\d,]+) allocs", report_on_apache("valgrind", "--run-libc-freeres=no"))
    assert CLEAN.search(report_on_apache(fathom.path, "guard", "--"))[1] == allocated[1].replace(",", "")


def test_one_binary_without_root(fathom, misuse):
    folder = Path(run(["mktemp", "-d"], check=True).stdout.strip())
    try:
        folder.chmod(0o777)
        copies = [shutil.copy(program, folder) for program in (fathom.path, misuse)]
        result = run([*AS_NOBODY, copies[0], "guard", "--",
                      copies[1], "twice"], env={"TMPDIR": str(folder)})
        assert re.match(r"Double free: .* in drop_block", result.stdout)
        assert sorted(os.listdir(folder)) == ["fathom", "heap_misuse"]
    finally:
        shutil.rmtree(folder)


def test_status_is_the_commands(fathom):
    assert fathom.run("guard", "--", "sh", "-c", "exit 7").status == 7


def test_allocators_out_of_reach(fathom, compile_program, misuse, tmp_path):
    static = compile_program("heap_misuse.c", "-static", "-s")
    privileged = Path(shutil.copy(misuse, tmp_path))
    os.chown(privileged, 65534, 65534)
    privileged.chmod(0o4755)
    own = compile_program("heap_misuse.c", "-l:libjemalloc_pic.a", "-lm")
    for program, cause in [(static, "statically linked"), (privileged, "set-uid"), (own, "malloc() of its own"),
                           (tmp_path / "absent", "No such file")]:
        result = fathom.run("guard", "--", program, "harmless")
        assert (result.status, result.stdout) == (1, "")
        assert cause in result.stderr
    assert "is not guarded: it is statically" in fathom.run("guard", "--", "sh", "-c", f"{static} harmless").stderr
    assert "without LD_PRELOAD" in fathom.run("guard", "--", "env", "-i", misuse, "harmless").stderr


@pytest.mark.parametrize("arguments, words", [
    ([], "nothing to guard"), (["-p", os.getpid()], "cannot be guarded"),
    (["--sample", "0", "--", "true"], "takes a whole number")])
def test_wrong_usage(fathom, arguments, words):
    result = fathom.run("guard", *arguments)
    assert result.status == 2
    assert words in result.stderr
