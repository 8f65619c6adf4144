"""fathom analyze on HotSpot, live and from cores."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import procfs
from harness.diagnosis import analyze, dump, functions, kernel_core, settle
from harness.javas import SOURCES, VERSIONS, java_command, java_frames, java_tool, stripped_vm
from harness.process import run

ARIEL = "Ariel \N{SHARK} of the long name"


def at(function, comment):
    lines = (SOURCES / "Gallery.java").read_text().splitlines()
    line = next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"Gallery.{function} (Gallery.java:{line})"


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def start(spawn, version):
    def on(case, *options):
        return settle(spawn(*java_command(version, *options, "Gallery", case)))
    return on


@pytest.fixture
def reports(fathom, start, tmp_path):
    def on(case, *options):
        target = start(case, *options)
        return [analyze(fathom, "-p", target.pid), analyze(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid))]
    return on


def thread_named(report, name):
    return next(thread for thread in report["threads"] if thread["name"] == name)


def cycle_of(report, other="Ariel"):
    main, ariel = thread_named(report, "main"), thread_named(report, other)
    assert report["verdict"] == "deadlock", report["summary"]
    assert (main["owners"], ariel["owners"]) == ([ariel["id"]], [main["id"]])
    return main, ariel


def place_of(frame):
    return f"{frame['function']} ({os.path.basename(frame['file'])}:{frame['line']})"


SETTINGS = {17: ["", "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers -Xshare:off -XX:+UseParallelGC"],
            21: ["", "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=2 -XX:+UseSerialGC"],
            25: ["", "-XX:LockingMode=1", "-XX:+UseCompactObjectHeaders"]}


@pytest.mark.parametrize("version, options", [(each, options) for each in VERSIONS for options in SETTINGS[each]])
def test_monitors_in_a_cycle(reports, options):
    live, core = reports("monitors", *options.split())
    for report in live, core:
        main, ariel = cycle_of(report, ARIEL)
        assert (main["object"], ariel["object"]) == ("the monitor of Gallery.first", "the monitor of Gallery.second")
        assert main["place"] == ariel["place"] == at("inner", "inner")
        assert not thread_named(report, "herald")["stuck"] and report["missing"] == []
    assert live["signature"] == core["signature"]


def test_inlined_methods_have_frames(reports):
    for report in reports("compiled", "-Xbatch", "-XX:TieredStopAtLevel=1"):
        main, _ = cycle_of(report, ARIEL)
        frames = java_frames(next(stack for stack in report["stacks"] if main["id"] in stack["threads"]))
        assert [place_of(frame) for frame in frames[:3]] == [at("inner", "inner"), at("cross", "cross"),
                                                             at("monitors", "monitors")]
        assert [frame["inlined"] for frame in frames[:3]] == [True, False, False]


def test_a_frame_whose_code_has_been_thrown_away(fathom, start):
    target = start("deoptimized", "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=dontinline,*.rest")
    report = analyze(fathom, "-p", target.pid)
    stack = next(stack for stack in report["stacks"] if thread_named(report, "main")["id"] in stack["threads"])
    assert stack["complete"] and place_of(java_frames(stack)[-3]) == at("assume", "assume")


def test_concurrent_locks_in_a_cycle(reports):
    for report in reports("concurrent", "-XX:+UseShenandoahGC"):
        main, ariel = cycle_of(report)
        assert (main["object"], main["place"]) == ("ReentrantLock Gallery.outer", at("concurrent", "concurrent"))
        assert ariel["object"].startswith("ReentrantReadWriteLock 0x")


def test_a_join_in_a_cycle(reports):
    for report in reports("join"):
        main, ariel = cycle_of(report)
        assert (main["wait"], main["place"]) == ("join", at("join", "join"))
        assert ariel["object"] == "the monitor of Gallery.class"


@pytest.mark.parametrize("case, lock", [("notified", "the monitor of Gallery.first"),
                                        ("signalled", "ReentrantLock Gallery.outer")])
def test_who_has_been_woken_waits_for_the_lock(reports, case, lock):
    for report in reports(case):
        assert cycle_of(report)[0]["object"] == lock


def test_a_cycle_through_a_native_lock(reports):
    for report in reports("mixed"):
        main, ariel = cycle_of(report)
        assert (main["object"], ariel["object"]) == ("mutex mutex", "the monitor of Gallery.first")


def test_classes_that_need_each_other(reports):
    for report in reports("classes"):
        assert [each["object"] for each in cycle_of(report)] == ["the initialization of Gallery$Egg",
                                                                 "the initialization of Gallery$Hen"]


def test_a_stripped_vm(fathom, spawn, tmp_path, version):
    """It has no symbols to tell a wait for a class by, nor a fault."""
    target = settle(spawn(*stripped_vm(version, tmp_path), *java_command(version, "Gallery", "classes")))
    assert cycle_of(analyze(fathom, "-p", target.pid))[0]["object"] == "the initialization of Gallery$Egg"
    command = java_command(version, "-XX:-CreateCoredumpOnCrash", f"-XX:ErrorFile={tmp_path}/log", "Gallery", "fault")
    run([*stripped_vm(version, tmp_path), fathom.path, "dump", "--small", "-o", tmp_path / "core", "--", *command],
        check=True)
    hold_fault(json.loads(run([*stripped_vm(version, tmp_path), fathom.path, "analyze", "--json", tmp_path / "core"],
                              check=True).stdout))


def test_a_version_that_is_not_known_is_named(fathom, start, version):
    target = start("monitors")
    library = java_tool(version, "java").parent.parent / "lib/server/libjvm.so"
    offset = re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE", run(["nm", library]).stdout)[1]
    base = re.search(r"(\w+)-.*libjvm.so", Path(f"/proc/{target.pid}/maps").read_text())[1]
    with open(f"/proc/{target.pid}/mem", "wb") as memory:
        os.pwrite(memory.fileno(), bytes([99]), int(base, 16) + int(offset, 16))
    report = analyze(fathom, "-p", target.pid)
    assert report["verdict"] == "unknown" and "the layout of HotSpot 99 is not known" in report["missing"][0]
    assert not any(frame["managed"] for stack in report["stacks"] for frame in stack["frames"])


def test_a_lock_whose_holder_has_ended(reports):
    for report in reports("abandoned"):
        assert report["verdict"] == "dead-owner"
        assert "ReentrantLock Gallery.outer, held by a thread that no longer exists" in report["summary"]


def test_an_idle_server_is_healthy(reports):
    for report in reports("idle"):
        assert report["verdict"] == "healthy", report["summary"]
        assert thread_named(report, "main")["place"] == at("idle", "idle")
        assert thread_named(report, "listener")["object"] == "notify() on the monitor of Gallery.first"
        assert all(stack["complete"] for stack in report["stacks"])


def test_a_collector_that_cannot_be_read_is_named(fathom, start):
    report = analyze(fathom, "-p", start("concurrent", "-XX:+UseZGC").pid)
    assert report["verdict"] == "unknown" and "cannot be read with ZGC" in report["missing"][0]
    assert at("concurrent", "concurrent") in [thread["place"] for thread in report["threads"]]


if max(VERSIONS) >= 21:
    @pytest.mark.parametrize("version", VERSIONS[1:])
    def test_virtual_threads_are_not_called_healthy(reports):
        for report in reports("virtual"):
            assert report["verdict"] == "unknown" and "virtual threads" in report["summary"]

    def test_a_call_back_through_the_foreign_interface(fathom, spawn):
        target = settle(spawn(*java_command(25, "-XX:TieredStopAtLevel=1", "--source", 25, SOURCES / "Upcall.java.25")))
        report = analyze(fathom, "-p", target.pid)
        names = functions(next(each for each in report["stacks"] if "Upcall.main" in functions(each)))
        assert names.index("Upcall.compare") < names.index("qsort_r") < names.index("Upcall.main")
        assert report["verdict"] == "healthy" and report["missing"] == []


@pytest.mark.parametrize("case", ["compiled", "idle"])
def test_frames_are_those_that_the_vm_tells(fathom, start, case):
    target = start(case)
    report = analyze(fathom, "-p", target.pid)
    os.kill(target.pid, signal.SIGQUIT)
    target.wait_for_output("JNI global refs")
    compared = 0
    for name, lines in re.findall(r'^"(.*)" #.*\n((?:[ \t].*\n)*)', target.stdout, re.MULTILINE):
        theirs = [(re.sub(r"/0x\w+", "", function), int(line or 0))
                  for function, line in re.findall(r"\tat (.*)\(.*?(?::(\d+))?\)", lines)]
        if theirs and name.isascii() and not name.startswith("Ariel"):
            stack = next(stack for stack in report["stacks"] if thread_named(report, name)["id"] in stack["threads"])
            ours = [(frame["function"], frame["line"]) for frame in java_frames(stack)]
            # From 21 it leaves out the frames that the JDK marks as hidden.
            shown = [each for each in ours if each in theirs or not re.search(r"\$\$Lambda|Thread.runWith", each[0])]
            assert shown == theirs
            compared += 1
    assert compared >= 5


def test_an_uncaught_exception(reports):
    for report in reports("throw", "-Dlinger=true"):
        assert report["verdict"] == "unhandled-exception"
        assert report["summary"].endswith('(main) did not catch java.lang.IllegalStateException with '
                                          f'"no stock of épées", in {at("parse", "throw")}.')
        first, cause = report["crash"]["exceptions"]
        assert [place_of(frame) for frame in first["frames"]] == [at("parse", "throw"), at("main", "main")]
        assert (cause["type"], cause["message"]) == ("java.lang.NumberFormatException", 'For input string: "seven"')
        assert place_of(cause["frames"][-2]) == at("parse", "parse")
        assert all(frame["line"] for frame in cause["frames"])


def test_a_stack_overflow(reports):
    for report in reports("recurse", "-Dlinger=true"):
        assert report["verdict"] == "stack-exhaustion" and report["summary"].endswith(f"{at('recurse', 'recurse')}.")


@pytest.mark.parametrize("option", ["-XX:+CrashOnOutOfMemoryError", "-XX:+ExitOnOutOfMemoryError", "-Dlinger=true"])
def test_an_exhausted_heap(fathom, start, tmp_path, version, option):
    command = java_command(version, option, f"-XX:ErrorFile={tmp_path}/log", "Gallery", "exhaust")
    source = ["-p", start("exhaust", option).pid] if "linger" in option else ["--", *command]
    report = analyze(fathom, dump(fathom, tmp_path, "--small", *source))
    assert report["verdict"] == "heap-exhaustion" and report["summary"].endswith(f"{at('exhaust', 'exhaust')}.")


def hold_fault(report):
    assert report["verdict"] == "null-dereference", report["summary"]
    assert "in Java_Gallery_fault (native.c:" in report["summary"]
    assert report["summary"].endswith(f"called from Java's {at('main', 'fault')}.")
    names = functions(report["stacks"][0])
    assert names.index("Java_Gallery_fault") < names.index("Gallery.fault") < names.index("JavaMain")


@pytest.mark.parametrize("option", ["-XX:+CreateCoredumpOnCrash", "-XX:-CreateCoredumpOnCrash"])
def test_a_native_fault_has_its_caller(fathom, tmp_path, version, option):
    command = java_command(version, option, f"-XX:ErrorFile={tmp_path}/log", "Gallery", "fault")
    hold_fault(analyze(fathom, dump(fathom, tmp_path, "--small", "--", *command)))


def test_the_kernels_own_core(fathom, tmp_path, version):
    """It lacks the JDK's classes, which are read from their archive."""
    core = kernel_core(tmp_path, *java_command(version, "-XX:ErrorFile=/dev/null", "-Xmx16m", "-XX:+UseSerialGC",
                                               "-XX:ReservedCodeCacheSize=8m", "Gallery", "fault"))
    if not core:
        pytest.skip("this machine sends cores elsewhere")
    hold_fault(analyze(fathom, core))
    core.unlink()


def test_the_vms_own_faults_are_no_crash(fathom, tmp_path, version):
    result = fathom.run("dump", "-o", tmp_path / "core", "--", *java_command(version, "-Xbatch", "Gallery", "nulls"))
    assert "exited with status 0 before there was cause for a dump" in result.stderr
    assert not (tmp_path / "core").exists()


def test_a_thread_that_runs_has_its_frames(fathom, spawn, version):
    target = spawn(*java_command(version, "Sampled", "work", "1000000"))
    target.wait_for_output("ready")
    target.wait_until(lambda: "R" in procfs.states(target.pid), "running")
    for _ in range(5):
        report = analyze(fathom, "-p", target.pid)
        stack = next(stack for stack in report["stacks"] if thread_named(report, "main")["id"] in stack["threads"])
        assert [frame["function"] for frame in java_frames(stack)][-2:] == ["Sampled.work", "Sampled.main"]
