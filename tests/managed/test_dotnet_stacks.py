""".NET's frames in jstack(), in ustack() and in profiles."""

import collections
import json
import re
import types

import pytest

from harness import procfs
from harness.diagnosis import analyze
from harness.dotnets import VERSIONS, csharp_program, dotnet_root, line_of
from harness.process import run

PROBES = {"system call": ("syscall::getppid:entry /pid == $target/",),
          "process": ("pid$target:libc:getppid:entry", "-x", "engine=process"),
          "uprobe": ("pid$target:libc:getppid:entry", "-x", "engine=kernel")}
CALLING = f"Busy.cs`Shop.Busy.Pause at .*Busy.cs:{line_of('Busy.cs', 'calling')}$"


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def busy(version):
    return csharp_program("Busy.cs", version)


def first_stack(fathom, target, probe, action):
    description, *options = PROBES[probe]
    result = fathom.trace(f"{description} {{ {action}; exit(0); }}", *options, "-p", target.pid)
    assert result.stderr == ""
    return [line.strip() for line in result.lines if line]


@pytest.mark.parametrize("probe", PROBES)
def test_the_first_stack_is_whole(fathom, spawn, busy, probe):
    target = spawn(*busy, 0, "pausing")
    target.wait_for_output("ready")
    named = first_stack(fathom, target, probe, "jstack(100)")
    ours = [line for line in named if "Shop." in line]
    assert re.match(CALLING, ours[0]) and "Shop.Busy.Main at " in ours[1], named
    bare = first_stack(fathom, target, probe, "ustack(100)")
    assert "Shop." not in str(bare) and bare[-1] == named[-1] and "__libc_start_main" in bare[-2]


def tally(report, ways, is_starting):
    """Counts the samples that agree with the program's own account of its work, and those that are wrong anywhere."""
    counts = collections.Counter()
    for stack in report["stacks"]:
        functions = [report["functions"][index] for index in stack["frames"]]
        names = [each["name"] for each in functions if each["module"] != "vmlinux"]
        ours = " ".join(name.split(".")[-1] for name in names if name.startswith("Shop."))
        ours = ours.replace("Faulting Catching", "Faulting")  # a handler runs above the frames that have thrown
        is_whole = {"__libc_start_main", "start_thread"} & set(names) and not any(
            each["name"] == "[unknown]" and ".so" not in each["module"] for each in functions)
        if is_whole and "Round" in ours and any(f"{way} ".startswith(f"{ours} ") for way in ways):
            counts["right"] += stack["self"]
        elif len(names) > 1 and not ((is_whole or is_starting) and (ours in ("", "Main") or "Witness" in str(names))):
            counts[" ".join(name for name in names if "unnamed" not in name)] += stack["self"]
    return counts.pop("right", 0), counts


def wait_for_tracer(tracer):
    """A busy machine may keep it from running while the program does."""
    def is_idle():
        return all(set(procfs.states(pid)) <= {"S"} for pid in [tracer.pid, *run(["pgrep", "-P", tracer.pid]).lines])

    for _ in range(3):
        tracer.wait_until(is_idle, "catching up")


def watch_work(tracer, target):
    wait_for_tracer(tracer)
    target.send()
    target.wait_for_output("done")
    wait_for_tracer(tracer)
    tracer.stop()


def hold_samples(tracer, target, output):
    watch_work(tracer, target)
    ways = target.stdout.partition("\nready")[0].splitlines()
    right, wrong = tally(json.loads(output.read_text()), ways, is_starting=tracer is target)
    print(right, wrong.total(), *wrong.most_common(5), sep="\n")
    assert len(ways) == 7 and right >= 500 and wrong.total() <= right / 100


@pytest.mark.parametrize("counts_calls", ["1", "0"], ids=["optimised", "first code"])
def test_samples_are_whole(fathom, spawn, tmp_path, busy, monkeypatch, counts_calls):
    """Without counting of calls, methods keep their unoptimised or ReadyToRun code, and a loop is replaced."""
    monkeypatch.setenv("DOTNET_TC_CallCounting", counts_calls)
    target = spawn(*busy, 300)
    target.wait_for_output("ready")
    output = tmp_path / "out.json"
    tracer = fathom.start("profile", "--rate", 4000, "-o", output, "-p", target.pid, ready="")
    tracer.wait_until(lambda: "profiling" in tracer.stderr, "starting")
    hold_samples(tracer, target, output)


def test_what_a_stub_has_pushed_is_no_caller(fathom, spawn, busy, monkeypatch):
    """The stub for a call through an interface keeps an argument on the stack, which here is a return address."""
    monkeypatch.setenv("DOTNET_TieredCompilation", "0")  # or the call would come to need no stub
    target = spawn(*busy, 1, "decoy")
    target.wait_for_output("ready")
    tracer = fathom.start("profile", "--json", "--rate", 4000, "-p", target.pid, ready="")
    tracer.wait_until(lambda: "profiling" in tracer.stderr, "starting")
    watch_work(tracer, target)
    report = json.loads(tracer.stdout)
    callers = collections.Counter()
    for stack in report["stacks"]:
        names = [report["functions"][index]["name"] for index in stack["frames"]]
        if names[-1] == "[stub]" and not any(name.startswith(("System.", "Shop.Busy.Round")) for name in names):
            callers[" ".join(names[-3:-1])] += stack["self"]
    right = callers.pop("Shop.Busy.Main Shop.Busy.Mislead", 0)
    assert right >= 100 and callers.total() <= right / 100, callers


def test_a_command(fathom, tmp_path, busy):
    """How much of the runtime's start is whole depends on when the tracer gets to run, so that is not counted."""
    output = tmp_path / "out.json"
    tracer = fathom.start("profile", "--rate", 2000, "-o", output, "--", *busy, 500, ready="")
    tracer.wait_for_output("ready")
    hold_samples(tracer, tracer, output)


def test_a_wait_is_charged_to_the_method_that_waited(fathom, spawn, tmp_path, busy):
    target = spawn(*busy, 20, "pausing")
    target.wait_for_output("ready")
    tracer = fathom.start("profile", "--off-cpu", "-o", tmp_path / "out.folded", "-p", target.pid, ready="")
    tracer.wait_until(lambda: "profiling" in tracer.stderr, "starting")
    watch_work(tracer, target)
    waits = [line for line in (tmp_path / "out.folded").read_text().splitlines() if "Thread.Sleep" in line]
    assert waits and all("Shop.Busy.Main;Busy.cs`Shop.Busy.Pause;" in line for line in waits), waits


def test_in_a_container(fathom, spawn, tmp_path, busy, version):
    """Its files have paths that mean nothing here, its threads have other ids, and it is not root."""
    script = (f"mount -t tmpfs none /opt && mkdir /opt/net /opt/app && mount --bind {dotnet_root(version)}/.. /opt/net "
              f"&& cp {busy[1].parent}/Busy.* /opt/app && "
              "exec setpriv --reuid 1234 --regid 1234 --clear-groups /opt/net/dotnet/dotnet /opt/app/Busy.dll 0 pause")
    outside = spawn("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script)
    outside.wait_for_output("ready")
    (inside,) = map(int, run(["pgrep", "-P", outside.pid]).lines)
    stack = first_stack(fathom, types.SimpleNamespace(pid=inside), "system call", "jstack(100)")
    assert any(re.match(CALLING, line) for line in stack), stack
    report = analyze(fathom, "-p", inside)
    assert report["missing"] == [] and re.match(r"Shop\..* \(Busy.cs", report["threads"][0]["place"])
