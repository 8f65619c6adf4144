"""fathom events, held against what each runtime says itself."""

import json
import re
import signal
from dataclasses import dataclass

import pytest

from harness import procfs
from harness.happenings import (DOTNETS, GOS, IS_FULL, JAVAS, NODES, PYTHONS, TRIES_GUEST, command_of, place_of,
                                watch_running)
from harness.process import run
from harness.programs import PROGRAMS

MILLISECOND = 1_000_000
ALL = [*PYTHONS, *JAVAS, *DOTNETS, *NODES, *GOS]


@dataclass
class Log:
    events: list
    summary: dict
    stdout: str
    stderr: str

    def of(self, kind, **members):
        return [event for event in self.events if event["event"] == kind and members.items() <= event.items()]

    def load(self, name):
        (found,) = self.of("failed-load", name=name)
        return found


def read_log(path, result):
    *events, summary = map(json.loads, path.read_text().splitlines())
    assert summary["event"] == "summary" and summary["dropped"] == 0
    return Log(events, summary, result.stdout, result.stderr)


@pytest.fixture
def events(fathom, tmp_path):
    def on(only, command, *flags):
        path = tmp_path / "events.json"
        return read_log(path, fathom.run("events", "--only", only, "-o", path, *flags, "--", *command, check=True))
    return on


@pytest.fixture
def events_of_running(tmp_path):
    def on(only, runtime, case):
        path = tmp_path / "events.json"
        return read_log(path, watch_running(runtime, case, "events", "--only", only, "-o", path))
    return on


def assert_pauses_agree(ours, theirs):
    """Each clock is read a moment from the other, and on a busy machine a thread may lose its CPU between the two. So
    this goes by the median of the ratios, for the pauses that are long enough to be measured."""
    assert len(ours) == len(theirs)
    ratios = sorted(mine / other for mine, other in zip(ours, theirs) if other >= MILLISECOND)
    assert ratios and 0.9 <= ratios[len(ratios) // 2] <= 1.1, (ours, theirs)


def figures(log, word):
    return [[int(number) for number in line.split()[1:]] for line in log.stdout.splitlines() if line.startswith(word)]


@pytest.mark.parametrize("runtime", PYTHONS)
def test_failed_imports_of_python(events, runtime):
    log = events("loads", command_of(runtime, "loads"))
    module, part, library = log.load("no_such_module"), log.load("json.no_such_part"), log.load("libnosuch.so")
    assert module["place"] == f"loads ({place_of(runtime, 'importing')})"
    assert module["sought"][:2] == ["/no/such/größe", str(PROGRAMS)] and len(module["sought"]) > 4
    assert part["place"] == f"loads ({place_of(runtime, 'importing a part')})"
    assert [folder.rpartition("/")[2] for folder in part["sought"]] == ["json"]
    assert (library["runtime"], library["place"]) == ("native", f"loads ({place_of(runtime, 'opening')})")
    assert not log.of("exception") and log.summary["exceptions"] is None


@pytest.mark.parametrize("runtime", JAVAS)
def test_a_class_that_is_not_found(events_of_running, runtime):
    command = command_of(runtime, "loads")
    log = events_of_running("loads", runtime, "loads")
    (load,) = log.of("failed-load", runtime="Java")
    assert load["name"] == "com.example.NoSuchDriver"
    assert load["place"] == f"Happenings.loads ({place_of(runtime, 'loading')})"
    assert load["sought"] == ["the JDK's modules", str(command[command.index("-cp") + 1])]


@pytest.mark.parametrize("option", ["+UseZGC", "-UseCompressedClassPointers"] if IS_FULL else ["+UseZGC"])
@pytest.mark.parametrize("runtime", JAVAS)
def test_other_layouts_of_objects(events, runtime, option):
    log = events("loads", command_of(runtime, "loads", options=(f"-XX:{option}",)))
    assert [load["name"] for load in log.of("failed-load", runtime="Java")] == ["com.example.NoSuchDriver"]


def test_a_slow_loader_has_not_failed(events):
    log = events("loads", command_of(JAVAS[0], "loads", options=("-Dloading.milliseconds=1200",)))
    assert [load["name"] for load in log.of("failed-load", runtime="Java")] == ["com.example.NoSuchDriver"]


@pytest.mark.parametrize("runtime", DOTNETS)
def test_an_assembly_that_is_not_found(events, runtime):
    load = events("loads", command_of(runtime, "loads")).load("NoSuchAssembly")
    assert load["place"] == "Happenings.Loads"
    assert "the assemblies of the application and its frameworks" in load["sought"]


@pytest.mark.parametrize("runtime", NODES)
def test_modules_and_exceptions_of_node(events_of_running, runtime):
    log = events_of_running("loads,exceptions", runtime, "loads,exceptions")
    module, file, package = log.load("no-such-module"), log.load("./no-such-file"), log.load("no-such-package")
    assert module["place"] == f"loads ({place_of(runtime, 'requiring')})"
    assert module["sought"][:2] == [f"{PROGRAMS}/node/node_modules", f"{PROGRAMS}/node_modules"]
    assert f"{PROGRAMS}/node/no-such-file.js" in file["sought"]
    assert package["asker"] == f"{PROGRAMS}/node/happenings.js"
    assert f"{PROGRAMS}/node_modules/no-such-package" in package["sought"]
    assert_refusals(log, "Closed", f"refuse ({place_of(runtime, 'throwing')})", " \N{SHARK}")


@pytest.mark.parametrize("runtime", GOS)
def test_dlopen_from_go(events, runtime):
    assert events("loads", command_of(runtime, "loads")).load("libnosuch.so")["place"] == "main.loads (happenings)"


@pytest.mark.guest
@pytest.mark.skipif(not TRIES_GUEST, reason="slow in the guest: scripts/test full runs it")
def test_the_whole_program_loads_in_the_oldest_kernel(events):
    log = events("collections,finalizers,exceptions,loads", command_of(PYTHONS[0], "loads"), "-x", "engine=kernel")
    assert log.load("no_such_module")["sought"][0] == "/no/such/größe" and log.of("collection")


@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_dlopen_of_a_library_whose_own_need_is_missing(events, compile_program, tmp_path, engine):
    needed = tmp_path / "libneeded.so"
    needed.write_bytes(compile_program("plugin.c", "-shared", "-fPIC").read_bytes())
    wanted = compile_program("plugin.c", "-shared", "-fPIC", "-Wl,--no-as-needed", f"-L{tmp_path}", "-lneeded",
                             "-Wl,-rpath,/no/such/folder")
    log = events("loads", [compile_program("failed_load.c"), wanted], "-x", f"engine={engine}")
    (load,) = log.of("failed-load")
    assert (load["name"], load["place"]) == (str(wanted), "try_plugin (failed_load)")
    assert load["message"] == log.stdout.strip() and "libneeded.so: cannot open" in load["message"]
    assert load["sought"][:2] == ["/no/such/folder/libneeded.so", "/etc/ld.so.cache"]


def assert_refusals(log, name, place, end=""):
    thrown = log.of("exception", type=name)
    assert [event["message"] for event in thrown] == [f"no stock of größe {number}{end}" for number in range(100)]
    assert {event["place"] for event in thrown} == {place}
    assert [row["count"] for row in log.summary["exceptions"] if row["type"] == name] == [100]


def assert_exceptions(log, runtime):
    language = runtime.split("-")[0]
    if language == "python":
        assert_refusals(log, "Closed", f"refuse ({place_of(runtime, 'raising')})", " \N{SHARK}")
    elif language == "java":
        assert_refusals(log, "Happenings$Closed", f"Happenings.refuse ({place_of(runtime, 'throwing')})")
    elif language == "node":
        assert_refusals(log, "Closed", f"refuse ({place_of(runtime, 'throwing')})", " \N{SHARK}")
    elif language == "dotnet":
        assert_refusals(log, "Closed", "Happenings.Refuse")
    else:
        assert_refusals(log, "*errors.errorString", "main.refuse (happenings)")


@pytest.mark.parametrize("runtime", ALL if IS_FULL else [PYTHONS[0], *JAVAS, *DOTNETS, *GOS])
def test_exceptions_of_a_running_process(events_of_running, runtime):
    assert_exceptions(events_of_running("exceptions", runtime, "exceptions"), runtime)


@pytest.mark.parametrize(("runtime", "is_stripped"), [(runtime, False) for runtime in PYTHONS] +
                         [(runtime, True) for runtime in PYTHONS[1:] or ["python-3.14"]])
def test_collections_of_python(events, tmp_path, monkeypatch, runtime, is_stripped):
    """Only Debian's has static probes."""
    command = command_of(runtime, "collections")
    if is_stripped:
        monkeypatch.setenv("PYTHONHOME", str(command[0].parents[1]))
        run(["strip", "-o", tmp_path / "python3", command[0]], check=True)
        command[0] = tmp_path / "python3"
    log = events("collections", command)
    theirs = figures(log, "collected")
    ours = [event for event in log.of("collection") if event["freed_objects"] > 90_000]
    assert [(event["generation"], event["freed_objects"], event["freed_bytes"]) for event in ours] == [
        (f"gen{generation}", objects, None) for generation, _, objects in theirs]
    assert_pauses_agree([event["pause_ns"] for event in ours], [pause for _, pause, _ in theirs])
    assert "does not tell of the bytes that a collection frees" in log.stderr


@pytest.mark.parametrize("collector", ["G1", "Parallel", "Serial"] if IS_FULL else ["G1"])
@pytest.mark.parametrize("runtime", JAVAS)
def test_collections_of_java(events, runtime, collector):
    log = events("collections", command_of(runtime, "collections", options=("-Xlog:gc", f"-XX:+Use{collector}GC")))
    theirs = re.findall(r"Pause (\w+).* (\d+)M->(\d+)M\(\d+M\) ([\d.]+)ms", log.stdout)
    ours = log.of("collection")
    assert [event["generation"] for event in ours] == [kind.lower() for kind, *_ in theirs]
    assert_pauses_agree([event["pause_ns"] for event in ours], [float(pause) * MILLISECOND for *_, pause in theirs])
    for event, (kind, before, after, _) in zip(ours, theirs):
        assert kind in ("Remark", "Cleanup") or abs(event["freed_bytes"] / (1 << 20) - (int(before) - int(after))) <= 2


@pytest.mark.parametrize("runtime", DOTNETS)
def test_collections_of_dotnet(events, runtime, monkeypatch):
    monkeypatch.setenv("DOTNET_gcConcurrent", "0")  # or it may choose to do one in the background
    log = events("collections", command_of(runtime, "collections"))
    theirs = figures(log, "collected")
    ours = [event for event in log.of("collection") if (event["freed_bytes"] or 0) > 10 << 20]
    assert [event["generation"] for event in ours] == [f"gen{generation}" for generation, *_ in theirs]
    assert_pauses_agree([event["pause_ns"] for event in ours], [pause for _, pause, _ in theirs])
    assert [event["freed_bytes"] for event in ours] == pytest.approx([freed for *_, freed in theirs], rel=0.1)


@pytest.mark.parametrize("runtime", NODES)
def test_collections_of_node(events, runtime):
    log = events("collections", command_of(runtime, "collections", options=("--trace-gc",)))
    theirs = re.findall(r"ms: (Scavenge|Mark-Compact).*? ([\d.]+) \([\d.]+\) -> ([\d.]+) \([\d.]+\) MB,.*? ([\d.]+) / ",
                        log.stdout)
    ours = log.of("collection")
    assert [event["generation"] for event in ours] == ["young" if kind == "Scavenge" else "full" for kind, *_ in theirs]
    assert_pauses_agree([event["pause_ns"] for event in ours], [float(pause) * MILLISECOND for *_, pause in theirs])
    assert [event["freed_bytes"] / (1 << 20) for event in ours] == pytest.approx(
        [float(before) - float(after) for _, before, after, _ in theirs], abs=0.11)


@pytest.mark.parametrize("runtime", GOS)
def test_collections_of_go(events, runtime):
    log = events("collections", command_of(runtime, "collections"))
    theirs = figures(log, "paused")
    ours = log.of("collection")[:len(theirs)]
    assert len(theirs) >= 3 and [[event["pause_ns"]] for event in ours] == theirs
    assert 6 << 20 <= sum(event["freed_bytes"] for event in ours) <= 7 << 20


@pytest.mark.parametrize("runtime", [*PYTHONS, *JAVAS, *DOTNETS, *GOS])
def test_finalizers(events, runtime):
    """The libraries have a few of their own, and Java may exit as its last one returns."""
    log = events("finalizers", command_of(runtime, "finalizers"))
    (row,) = log.summary["finalizers"]
    tells_queued, tells_run = not runtime.startswith("python"), runtime != "java-17"
    for member, is_told in ("queued", tells_queued), ("run", tells_run):
        assert 999 <= row[member] <= 1030 if is_told else row[member] is None
    assert bool(log.summary["not_told"]) != (tells_queued and tells_run)
    if runtime.startswith(("go", "dotnet")):  # whose first finalizer waits until all are queued
        assert row["most_waiting"] >= 999


def test_a_script_is_followed_into_several_runtimes(events, tmp_path):
    commands = [command_of(runtime, "exceptions") for runtime in (PYTHONS[0], GOS[0])]
    script = tmp_path / "launcher"
    script.write_text("#!/bin/sh\n" + "".join(" ".join(map(str, command)) + "\n" for command in commands))
    script.chmod(0o755)
    log = events("exceptions", [script])
    assert_exceptions(log, PYTHONS[0])
    assert len(log.of("exception", runtime="Go", type="*errors.errorString")) == 100
    assert len({event["process"] for event in log.events}) == 2


def test_text_shows_what_is_not_known_and_escapes_the_rest(fathom):
    result = fathom.run("events", "--", "true", check=True)
    assert "no runtime of Python" in result.stderr
    assert result.lines == ["Collections: not known", "Finalizers: not known", "Exceptions: not known",
                            "Failed loads: none"]
    program = "try: raise OSError('a\\033[2J\\nb')\nexcept OSError: pass"
    result = fathom.run("events", "--only", "exceptions", "--", "/usr/bin/python3", "-c", program, check=True)
    assert re.search(r"\d Python exception +OSError in <module> \(<string>:1\): a\\033\[2J\\(n|012)b\n", result.stdout)


def test_a_dotnet_without_diagnostics_is_not_shown_as_quiet(fathom):
    result = fathom.run("events", "--only", "exceptions", "--", *command_of(DOTNETS[-1], "exceptions"),
                        env={"DOTNET_EnableDiagnostics": "0"})
    assert "Exceptions: not known" in result.lines and "DOTNET_EnableDiagnostics=0" in result.stderr


def test_a_killed_run_leaves_no_session_in_dotnet(fathom, spawn):
    def sessions():
        return [*procfs.read_all(f"/proc/{target.pid}/task/*/comm").values()].count(".NET EventPipe\n") - 1

    target = spawn(*command_of(DOTNETS[-1], "exceptions", "wait"))
    target.wait_for_output("ready")
    watcher = spawn(fathom.path, "events", "--only", "exceptions", "-p", target.pid)
    watcher.wait_until(lambda: "watching" in watcher.stderr and sessions() == 1, "watching")
    watcher.stop(signal.SIGKILL)
    target.send()
    target.wait_for_output("went on")
    target.wait_until(lambda: set(procfs.states(target.pid)) == {"S"} and sessions() == 0, "ending the session")
    assert target.wait().status == 0


def test_flags(fathom):
    result = fathom.run("events", "--only", "gc", "--", "true")
    assert result.status == 2 and "--only takes collections" in result.stderr
    script = fathom.run("events", "--only", "collections", "--show-script", check=True).stdout
    assert "java-gc-begin" in script and "dlopen" not in script
