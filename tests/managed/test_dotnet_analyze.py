"""fathom analyze on .NET: live, from small cores, and from the kernel's."""

import os
import re
import shutil

import pytest

from harness import procfs
from harness.diagnosis import analyze, dump, kernel_core, settle
from harness.dotnets import VERSIONS, csharp_program, line_of, single_file
from harness.process import run

ARIEL = "Ariel of the long name \N{SHARK}"


def place(method, comment):
    return f"Shop.Gallery.{method} (Gallery.cs:{line_of('Gallery.cs', comment)})"


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def gallery(version):
    return csharp_program("Gallery.cs", version)


def wait_for_rest(fathom, target, has_arrived):
    """A thread spins and naps for a while before it waits for a lock, and the runtime's own wake now and then."""
    found = []
    settle(target).wait_until(lambda: found.append(analyze(fathom, "-p", target.pid)) or has_arrived(found[-1]),
                              "coming to rest")
    return found[-1]


@pytest.fixture
def reports(fathom, spawn, tmp_path, gallery):
    def on(case, has_arrived=lambda report: report["verdict"] == "deadlock"):
        target = spawn(*gallery, case)
        live = wait_for_rest(fathom, target, has_arrived)
        core = analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid))
        assert live["missing"] == core["missing"] == []
        assert (live["verdict"], live["signature"]) == (core["verdict"], core["signature"])
        return live, core
    return on


@pytest.fixture
def crashes(fathom, tmp_path, gallery, monkeypatch):
    monkeypatch.setenv("DOTNET_GCHeapHardLimit", "0x1000000")

    def on(case):
        folder = tmp_path / "empty"
        folder.mkdir()
        cores = [kernel_core(folder, *gallery, case), dump(fathom, tmp_path, "--small", "--", *gallery, case)]
        found = [analyze(fathom, core) for core in cores if core]
        assert all(report["missing"] == [] for report in found) and len({each["signature"] for each in found}) == 1
        return found
    return on


def thread_named(report, name):
    return next(thread for thread in report["threads"] if thread["name"] == name)


def main_thread(report):
    return next(thread for thread in report["threads"] if thread["id"] == thread["process"])


def managed_frames(report, thread):
    stack = next(stack for stack in report["stacks"] if thread["id"] in stack["threads"])
    return [frame for frame in stack["frames"] if frame["managed"]]


def places(frames):
    return [f"{frame['function']} (Gallery.cs:{frame['line']})" for frame in frames if frame["file"]]


def test_locks_in_a_cycle(reports):
    for report in reports("locks"):
        ariel, main = thread_named(report, ARIEL), main_thread(report)
        assert sorted(report["chain"]) == sorted([ariel["id"], main["id"]])
        assert (ariel["owners"], main["owners"]) == ([main["id"]], [ariel["id"]])
        assert ariel["object"].startswith("the lock of Shop.Account 0x") and ariel["object"] != main["object"]
        assert ariel["place"] == main["place"] == place("Cross", "crossing")


@pytest.mark.parametrize("version", [each for each in VERSIONS if each != "8"])
def test_lock_objects_in_a_cycle(reports):
    for report in reports("lock_objects"):
        ariel, main = thread_named(report, "Ariel"), main_thread(report)
        assert (ariel["owners"], main["owners"]) == ([main["id"]], [ariel["id"]])
        assert ariel["object"].startswith("System.Threading.Lock 0x")
        assert main["place"] == place("Cross", "crossing with Lock")


@pytest.fixture(params=["first code", "optimised"])
def each_tier(request, monkeypatch):
    """The library's methods are inlined in optimised code."""
    monkeypatch.setenv("DOTNET_TieredCompilation", str(int(request.param != "optimised")))


def test_a_join_in_a_cycle(reports, each_tier):
    for report in reports("join"):
        main = main_thread(report)
        assert (main["wait"], main["owners"]) == ("join", [thread_named(report, "Ariel")["id"]])
        assert main["place"] == place("Join", "joining") and thread_named(report, "Miranda")["wait"] == "condition"


def test_a_cycle_through_a_native_lock(reports):
    for report in reports("native_lock"):
        main = main_thread(report)
        assert main["object"].startswith("mutex 0x") and main["place"] == place("NativeLock", "going native")
        assert thread_named(report, "Ariel")["owners"] == [main["id"]]


def test_a_cycle_through_a_writer(reports):
    for report in reports("writer"):
        main = main_thread(report)
        assert main["object"].startswith("System.Threading.ReaderWriterLockSlim 0x")
        assert main["owners"] == [thread_named(report, "Ariel")["id"]]


def test_a_holder_is_not_guessed(reports):
    def both_wait(report):
        return ("System.Threading.SemaphoreSlim 0x" in str(main_thread(report)["object"])
                and thread_named(report, "Ariel")["object"] == "a WaitHandle that may be a Mutex")

    for report in reports("no_holder", both_wait):
        assert report["verdict"] == "unknown" and not any(thread["owners"] for thread in report["threads"])


def test_an_idle_server_is_healthy(reports, each_tier):
    for report in reports("idle", lambda report: main_thread(report)["object"] == "a task"):
        assert report["verdict"] == "healthy", report["summary"]
        assert thread_named(report, "Miranda")["wait"] == "condition"
        assert {thread_named(report, name)["object"] for name in (".NET Sockets", ".NET Debugger")} == {"work"}


def is_asleep(report):
    return main_thread(report)["object"] == "the end of its sleep"


@pytest.mark.parametrize("pdb", ["portable", "embedded"])
def test_frames_agree_with_the_runtimes_own_account(fathom, spawn, version, pdb):
    target = spawn(*csharp_program("Gallery.cs", version, *["-debug:embedded"] * (pdb == "embedded")), "nested")
    report = wait_for_rest(fathom, target, is_asleep)
    theirs = re.findall(r"at (.*?)\(.*?\)(?: in (.*):line (\d+))?$", target.stdout, re.MULTILINE)
    ours = [(frame["function"], frame["file"] or "", str(frame["line"] or ""))
            for frame in managed_frames(report, main_thread(report)) if "Threading" not in frame["function"]]
    assert len(theirs) == 4 and ours == [(name.replace("`1", "<System.Int32>"), *rest) for name, *rest in theirs]


def test_files_of_another_build_are_not_used(fathom, spawn, tmp_path, gallery, version):
    program = shutil.copytree(gallery[1].parent, tmp_path / "app") / "Gallery.dll"
    other = csharp_program("Gallery.cs", version, "-debug:embedded")[1]
    target = spawn(gallery[0], program, "nested")
    wait_for_rest(fathom, target, is_asleep)
    core = dump(fathom, tmp_path, "-p", target.pid)
    pdb = program.with_suffix(".pdb").read_bytes()
    start = int.from_bytes(pdb[pdb.index(b"#Pdb") - 8:][:4], "little")
    program.with_suffix(".pdb").write_bytes(pdb[:start] + bytes([pdb[start] ^ 1]) + pdb[start + 1:])
    assert main_thread(analyze(fathom, core))["place"].startswith("Shop.Gallery.<>c.<Nested>")
    assert "Gallery.cs" not in fathom.run("analyze", core).stdout
    shutil.move(shutil.copy(other, tmp_path), program)
    report = analyze(fathom, core)
    assert report["verdict"] == "unknown" and "Shop" not in str(report["stacks"])
    assert any("Gallery.dll: it is not the file that the process had loaded" in each for each in report["missing"])
    copies = shutil.copytree(gallery[1].parent, tmp_path / "copies")
    for module in report["modules"]:
        if not module["build_id"]:
            shutil.copy(module["path"], copies)
    assert "Gallery.cs" in main_thread(analyze(fathom, "--sysroot", copies, core))["place"]


def test_a_null_reference(crashes):
    for report in crashes("null"):
        assert report["verdict"] == "unhandled-exception"
        assert report["summary"].endswith('did not catch System.NullReferenceException with "Object reference not set '
                                          f'to an instance of an object.", in {place("Withdraw", "withdrawing")}.')


def test_an_exception_with_its_cause(crashes):
    for report in crashes("refuse"):
        outer, inner = report["crash"]["exceptions"]
        assert (outer["type"], outer["message"]) == ("Shop.Refusal", "no funds \N{EURO SIGN}")
        assert places(outer["frames"]) == [place("Refuse", "refusing")] and "(Ariel)" in report["summary"]
        assert inner["type"] == "System.NullReferenceException"
        assert places(inner["frames"]) == [place("Withdraw", "withdrawing"), place("Refuse", "trying")]


@pytest.mark.parametrize("case, verdict, words, method, comment", [
    ("fault", "null-dereference", "read address 0x10, in ", "Fault", "faulting"),
    ("abort", "abort", "called abort()", "Abort", "aborting"),
    ("fail_fast", "abort", 'aborted with "the books do not balance"', "FailFast", "failing"),
    ("exhaust", "heap-exhaustion", "ran out of memory", "Exhaust", "hoarding"),
    ("recurse", "stack-exhaustion", "ran out of stack", "Recurse", "recursing"),
])
def test_other_ends(crashes, case, verdict, words, method, comment):
    for report in crashes(case):
        assert report["verdict"] == verdict and words in report["summary"] and "libcoreclr" not in report["summary"]
        assert report["summary"].endswith(f"{place(method, comment)}.")


@pytest.mark.parametrize("case, verdict, method, comment", [
    ("refuse", "unhandled-exception", "Refuse", "refusing"), ("fault", "null-dereference", "Fault", "faulting")])
def test_the_runtimes_own_dumps(fathom, tmp_path, gallery, case, verdict, method, comment):
    """The crashed thread is waiting for createdump, and of an exception no signal tells."""
    run([*gallery, case], env={"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(tmp_path / "core")})
    report = analyze(fathom, tmp_path / "core")
    assert (report["verdict"], report["missing"]) == (verdict, []) and "libcoreclr" not in report["summary"]
    assert report["summary"].endswith(f"{place(method, comment)}.")


def test_a_thread_that_has_yet_to_wait_for_createdump(fathom, spawn, tmp_path, gallery):
    """On a busy machine, createdump finds it so. That either waits for the thread, or dumps it and ends."""
    target = spawn("sh", "-c", 'read -r _; exec "$@"', "sh", *gallery, "refuse",
                   env={"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(tmp_path / "core")})
    lets_trace = 0x59616d61  # PR_SET_PTRACER
    tracer = fathom.start("-w", "-n", f"syscall::prctl:entry /pid == $target && arg0 == {lets_trace}/ "
                          "{ raise(SIGSTOP); exit(0); }", "-p", target.pid)
    target.send()
    assert tracer.wait().status == 0
    (child,) = run(["pgrep", "-P", target.pid]).lines
    target.wait_until(lambda: set(procfs.states(target.pid)) == {"T"} and (
        procfs.states(child) == ["Z"] or (procfs.states(child) == ["S"] and procfs.waiting_in(child, "read"))),
        "stopping")
    report = analyze(fathom, "-p", target.pid)
    assert report["verdict"] == "unhandled-exception" and report["summary"].endswith(f"{place('Refuse', 'refusing')}.")


if os.environ.get("FATHOM_TEST_FULL"):
    def test_a_runtime_in_a_single_file_is_refused(fathom, spawn, tmp_path):
        program = single_file("Busy.cs", tmp_path)
        target = spawn(program, 20, "pausing", env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
        target.wait_for_output("ready")
        for report in analyze(fathom, "-p", target.pid), analyze(fathom, dump(fathom, tmp_path, "--small", "-p",
                                                                              target.pid)):
            assert report["verdict"] == "unknown" and "published inside a single file" in report["missing"][0]
            assert not managed_frames(report, main_thread(report)) and "Shop." not in str(report["stacks"])
        heap = fathom.run("heap", "-p", target.pid)
        assert heap.status == 1 and "published inside a single file" in heap.stderr
        tracer = fathom.start("-q", "-n", 'BEGIN { printf("begun\\n"); } syscall::getppid:entry /pid == $target/ '
                              "{ jstack(100); exit(0); }", "-p", target.pid, ready="begun")
        target.send()
        result = tracer.wait()
        assert "published inside a single file" in result.stderr
        assert "`getppid" in result.lines[1] and "Shop." not in result.stdout
