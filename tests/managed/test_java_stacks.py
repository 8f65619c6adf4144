"""HotSpot's frames in jstack(), in ustack() and in profiles."""

import json
import re
import shlex
from collections import Counter

import pytest

from harness.diagnosis import analyze, dump, settle
from harness.javas import SOURCES, VERSIONS, java_classes, java_command, java_frames, java_tool, stripped_vm
from harness.process import IN_GUEST, run

PROBES = {"system call": ("syscall::umask:entry /progenyof($target)/",),
          "process": ("pid$target:libc:umask:entry", "-x", "engine=process"),
          "uprobe": ("pid$target:libc:umask:entry", "-x", "engine=kernel")}
MARKS = 14
EXACT = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
DESCENT = ["Virtual.even", "Virtual.odd"] * 40 + ["Virtual.even"]
CALLS = {"main": "work", "work": "batch", "batch": "round", "round": "copy allocate locked interpreted clock area",
         "area": "branch", "branch": "branch", "interpreted": "branch", "copy": "arraycopy", "clock": "nanoTime"}

java_classes()  # before the guest boots, in which compiling them would take minutes


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


def trace(fathom, tmp_path, command, probe, action):
    """Gives the lines of each stack, and those that the program printed."""
    description, *options = PROBES[probe]
    tracer = fathom.start("-q", "-n", f'{description} {{ {action}; printf("end\\n"); }}', *options,
                          "-o", tmp_path / "stacks", "-c", shlex.join(map(str, command)), ready="")

    def stacks():
        text = (tmp_path / "stacks").read_text() if (tmp_path / "stacks").exists() else ""
        return [[line.strip() for line in stack.splitlines() if line] for stack in text.split("end\n")[:-1]]

    tracer.wait_until(lambda: any("clone" in stack[-1] and "missed" not in str(stack) for stack in stacks()), "walking",
                      600)
    tracer.send("\n")
    tracer.wait_until(lambda: "-" * (MARKS - 1) + "C" in "".join("-C"["callBack" in str(each)] for each in stacks()),
                      "marking", 600)
    tracer.send("\n")
    result = tracer.wait()
    assert result.stderr == ""
    return stacks()[-MARKS:], result.lines


def account_of(stack):
    """As Sampled.tell() gives it."""
    found = (re.fullmatch(r"\w+\.java`(\S+)(?: at .*?(?::(\d+))?)?", line) for line in stack)
    return " ".join([f"{each[1]}:{each[2] or 0}" for each in found if each][2:])


def hold_marks(fathom, tmp_path, command, probe):
    stacks, told = trace(fathom, tmp_path, command, probe, "jstack(100)")
    assert len(told) == MARKS and [account_of(stack) for stack in stacks] == told
    assert all("clone" in stack[-1] and "[unknown]" not in str(stack) for stack in stacks), stacks
    assert re.fullmatch(r"n+J+n+JJJn+", "".join("J" if re.search("java`|Lambda", line) else "n" for line in stacks[-1]))


@pytest.mark.parametrize("probe", PROBES)
def test_frames_are_those_that_the_vm_tells(fathom, tmp_path, version, probe):
    """They are interpreted at first, then compiled in turn by both compilers, thrown away and compiled again."""
    hold_marks(fathom, tmp_path, java_command(version, "-Xbatch", "Sampled", "marks"), probe)


@pytest.mark.guest
def test_on_an_older_kernel(fathom, tmp_path):
    assert IN_GUEST
    command = java_command(17, "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Sampled", "marks")
    hold_marks(fathom, tmp_path, command, "system call")


def test_a_library_that_is_loaded_later(fathom, spawn, version):
    """The tracer finishes that walk, from a copy of the stack."""
    target = spawn(*java_command(version, "Sampled", "late"))
    target.wait_for_output("ready")
    tracer = fathom.start("-n", "syscall::umask:entry /pid == $target/ { jstack(100); exit(0); }", "-p", target.pid)
    target.send("\n")
    stack = [line.strip() for line in tracer.wait().lines if "`" in line or "[" in line]
    assert account_of(stack) == target.stdout.splitlines()[1] and "clone" in stack[-1] and "missed" not in str(stack)


def test_ustack_is_not_cut_short(fathom, tmp_path, version):
    stacks, _ = trace(fathom, tmp_path, java_command(version, "-Xbatch", "Sampled", "marks"), "system call", "ustack()")
    assert len(stacks) == MARKS
    for stack in stacks:
        assert account_of(stack) == "" and "`JavaMain" in str(stack) and "clone" in stack[-1], stack


def tries():
    """For a loop that ends once it has enough, which on a loaded machine takes longer."""
    yield from range(1, 41)
    pytest.fail("the program was not seen often enough")


def sample(fathom, target, duration="500ms"):
    """Counts the stacks, each as its names from the outermost on. Gives what was warned of too."""
    result = fathom.run("profile", "--json", "--rate", 4000, "--duration", duration, "-p", target.pid, check=True)
    report = json.loads(result.stdout)
    counts = Counter()
    for stack in report["stacks"]:
        counts[tuple(report["functions"][index]["name"] for index in stack["frames"])] += stack["self"]
    return counts, result.stderr


def hold_share(counts, is_right):
    wrong = Counter({names: count for names, count in counts.items() if not is_right(names)})
    print(wrong.total(), "wrong of", counts.total(), *((names[-6:], count) for names, count in wrong.most_common(5)))
    share = wrong.total() / counts.total()
    assert share <= 0.01


def is_possible(names):
    methods = [name.rpartition(".")[2] for name in names if re.match(r"Sampled|java\.", name)]
    if "os::javaTimeNanos" in names and methods[-1:] not in (["batch"], ["round"], ["clock"], ["nanoTime"]):
        return False
    return "JavaMain" in names and methods[:2] == ["main", "work"] and "[unknown]" not in names and all(
        callee in CALLS.get(caller, "").split() for caller, callee in zip(methods, methods[1:]))


@pytest.mark.parametrize("options", ["", "-XX:-Inline -XX:CompileCommand=exclude,*.interpreted",
                                     *(["-Xint", "-XX:TieredStopAtLevel=1 -XX:-Inline"] if len(VERSIONS) > 1 else [])])
def test_samples_are_whole(fathom, spawn, version, options):
    """Without inlining, much of the time goes in prologues, epilogues, stubs and adapters."""
    target = spawn(*java_command(version, *options.split(), "-XX:+UseSerialGC", "Sampled", "work", "1000000"))
    target.wait_for_output("ready")
    counts = Counter()
    while counts.total() < 1000:
        counts.update({names: count for names, count in sample(fathom, target)[0].items()
                       if "thread_native_entry" not in str(names)})  # of the VM's own threads
    hold_share(counts, is_possible)


def test_samples_between_compiled_and_interpreted_methods_are_whole(fathom, spawn, version):
    """Every call passes through an adapter, and half have arguments on the stack."""
    def is_right(names):
        descent = [name for name in names if name in DESCENT]
        return "JavaMain" in names and "Virtual.descend" in names and descent == DESCENT[:len(descent)]

    target = spawn(*java_command(version, "-XX:-Inline", "-XX:CompileCommand=exclude,Virtual.odd", "Virtual", "calls"))
    target.wait_for_output("ready")
    counts = Counter()
    while counts.total() < 2000:
        counts.update({names: count for names, count in sample(fathom, target)[0].items()
                       if "thread_native_entry" not in str(names)})
    hold_share(counts, is_right)


def shares_of(paths):
    """The part of the samples that is in each method itself, and the part that is in it or below it. mix() is three
    instructions, and each sampler has its own way to tell which of two had the time, so it counts as its caller."""
    shares = Counter()
    for path, count in paths.items():
        methods = [name for name in path if name != "Recorded.mix"]
        for key in {("own", *methods[-1:]), *methods}:
            shares[key] += count / paths.total()
    return shares


@pytest.mark.parametrize("options", ["", *([EXACT] if len(VERSIONS) > 1 else [])])
def test_samples_agree_with_flight_recorder(fathom, spawn, tmp_path, version, options):
    """Under load the recorder's samples come in bursts, so shares that differ get more of them before they count."""
    def path_of(names):
        return tuple(name for name in names if name.startswith("Recorded"))

    target = spawn(*java_command(version, *options.split(), "-XX:CompileCommand=quiet", f"-Djava.io.tmpdir={tmp_path}",
                                 "-XX:CompileCommand=exclude,Recorded.interpreted", "Recorded", tmp_path / "jfr"))
    ours, theirs = Counter(), Counter()
    for turn in tries():
        target.send()
        target.wait_for_output(f"began {turn}\n")
        for names, count in sample(fathom, target, "2500ms")[0].items():
            if path_of(names) or names[0] == "java" and "thread_native_entry" not in str(names):
                ours[path_of(names)] += count
        target.send()
        target.wait_for_output(f"ended {turn}\n")
        theirs = Counter(path_of(line.split()[::-1]) for line in target.stdout.splitlines() if "Recorded.work" in line)
        our_shares, their_shares = shares_of(ours), shares_of(theirs)
        gaps = {key: abs(our_shares[key] - their_shares[key]) for key in {*our_shares, *their_shares}}
        if min(ours.total(), theirs.total()) >= (2000 if max(gaps.values(), default=0) <= 0.08 else 10_000):
            break
    seen = {path[:length] for path in theirs for length in range(2, len(path) + 1)}
    hold_share(ours, seen.__contains__)
    print(theirs.total(), "recorded; the widest gap is", max(gaps.values()))
    assert max(gaps.values()) <= 0.08, gaps
    assert min(our_shares[f"Recorded.{name}"] for name in ("light", "heavy", "nest", "interpreted")) >= 0.01
    for paths in (ours, theirs) if options else ():
        assert sum(count for path, count in paths.items() if "Recorded.mix" in path) >= paths.total() / 50


@pytest.mark.parametrize("options", ["", EXACT, "-Xint"])
def test_a_profile_says_when_inlined_methods_cannot_be_told(fathom, spawn, version, options):
    target = spawn(*java_command(version, *options.split(), "-Xbatch", "-XX:TieredStopAtLevel=1", "Sampled", "work",
                                 "1000000"))
    target.wait_for_output("ready")
    for _ in tries():
        counts, warnings = sample(fathom, target, "200ms")
        if sum(count for names, count in counts.items() if "Sampled.batch" in names) >= 50:
            break
    note = re.search(r"(\d+) of (\d+) samples \(\d+%\) were in compiled Java .*" + re.escape(EXACT), warnings)
    assert bool(note) == (options == ""), warnings
    assert not note or 0 < int(note[1]) <= int(note[2]) == counts.total()


def waits_of(fathom, pid):
    """A line for each stack, of a profile in which the main thread has got to run and wait again."""
    for _ in tries():
        report = json.loads(fathom.run("profile", "--off-cpu", "--json", "--duration", "300ms", "-p", pid,
                                       check=True).stdout)
        text = "\n".join(" ".join(report["functions"][index]["name"] for index in stack["frames"])
                         for stack in report["stacks"])
        if "JVM_Sleep" in text:
            break
    return text


def test_a_wait_is_charged_to_the_method_that_waited(fathom, spawn, version):
    target = spawn(*java_command(version, "Sampled", "rest"))
    target.wait_for_output("ready")
    assert re.search("JavaMain .* Sampled.main Sampled.rest java.lang.Thread.sleep", waits_of(fathom, target.pid))


def test_a_stripped_vm_in_a_container(fathom, spawn, tmp_path, version):
    outside = spawn(*stripped_vm(version, tmp_path), "unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                    *java_command(version, "Sampled", "rest"))
    outside.wait_for_output("ready")
    pid = run(["pgrep", "-P", outside.pid], check=True).lines[0]
    assert "Sampled.rest" in waits_of(fathom, pid)
    report = analyze(fathom, "-p", pid)
    assert report["verdict"] == "healthy" and any(thread["name"] == "main" and thread["place"].startswith("Sampled.")
                                                  for thread in report["threads"]), report["summary"]


if len(VERSIONS) > 1:
    def test_samples_of_a_real_program_are_whole(fathom, tmp_path, version):
        """It starts under the profile, and loads, compiles and throws away code all the time."""
        report = json.loads(fathom.run("profile", "--json", "--", java_tool(version, "javac"), "-d", tmp_path,
                                       *SOURCES.glob("*.java"), check=True, timeout=300).stdout)
        counts = Counter()
        for stack in report["stacks"]:
            names = [report["functions"][index]["name"] for index in stack["frames"]]
            counts[not any(re.match(r"\[(cut|unknown|frames)|0x", name) for name in names)] += stack["self"]
        print(counts)
        assert counts[False] <= counts.total() / 100


if max(VERSIONS) >= 21:
    LATER = [each for each in VERSIONS if each >= 21]
    COLLECTORS = {21: ["-XX:+UseG1GC", "-XX:+UseZGC", "-XX:+UseZGC -XX:+ZGenerational",
                       "-XX:+UseParallelGC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers"],
                  25: ["-XX:+UseSerialGC -XX:+UseCompactObjectHeaders", "-XX:+UseZGC", "-XX:+UseShenandoahGC"]}
    CARRIER = r"ForkJoinWorkerThread.run .*Continuation.run jdk.internal.vm.Continuation.enterSpecial"

    @pytest.mark.parametrize("version, options, probe", [
        *((each, options, "system call") for each in LATER for options in COLLECTORS[each]),
        (max(VERSIONS), "", "process")])
    def test_a_virtual_thread_has_the_frames_that_are_in_the_heap(fathom, tmp_path, version, options, probe):
        command = java_command(version, *options.split(), "-Xbatch", "-Xlog:disable", "Virtual", "marks")
        stacks, told = trace(fathom, tmp_path, command, probe, "jstack(200)")
        assert len(told) == MARKS
        for stack, line in zip(stacks, told):
            own = [each for each in account_of(stack).split() if each.startswith(("Virtual.", "Sampled."))]
            assert own == [each for each in line.split() if each.startswith(("Virtual.", "Sampled."))], stack
            names = " ".join(each.partition(":")[0] for each in account_of(stack).split()[::-1])
            assert re.search(CARRIER + " jdk.internal.vm.Continuation.enter ", names) and "clone" in stack[-1], stack

    def is_whole_descent(names):
        descent = [name for name in names if name in DESCENT]
        is_virtual = any(name.startswith("Virtual.") for name in names)
        return ("thread_native_entry" in str(names) and not any(re.match(r"\[(cut|unknown|fr)", each) for each in names)
                and descent == DESCENT[:None if "Virtual.spin" in names else len(descent)]
                and (not is_virtual or re.search(CARRIER + " .*Virtual.run Virtual.descend", " ".join(names))))

    @pytest.mark.parametrize("version", LATER)
    @pytest.mark.parametrize("options", ["", "-XX:-Inline -XX:CompileCommand=exclude,Virtual.odd"])
    def test_samples_of_a_virtual_thread_are_whole(fathom, spawn, version, options):
        """It parks tens of thousands of times a second, so some are taken while its frames are in two places."""
        target = spawn(*java_command(version, *options.split(), "Virtual", "work"))
        target.wait_for_output("ready")
        counts = Counter()
        for _ in tries():
            counts.update(sample(fathom, target)[0])
            if sum(count for names, count in counts.items() if "Virtual.spin" in names) >= 3000:
                break
        hold_share(counts, is_whole_descent)
        assert not any(names.count("jdk.internal.vm.Continuation.yield0") > 1 for names in counts)

    @pytest.mark.parametrize("version", LATER)
    def test_analyze_gives_the_frames_that_are_in_the_heap(fathom, spawn, tmp_path, version):
        target = settle(spawn(*stripped_vm(version, tmp_path), *java_command(version, "-Xbatch", "Virtual", "hold")))
        core = dump(fathom, tmp_path, "--small", "-p", target.pid)
        for source in ["-p", target.pid], [core]:
            command = [*stripped_vm(version, tmp_path), fathom.path, "analyze", "--json", *source]
            report = json.loads(run(command).stdout)
            stack = next(each for each in report["stacks"] if "Virtual.hold" in str(each))
            names = [frame["function"] for frame in java_frames(stack)][::-1]
            assert stack["complete"] and is_whole_descent(["thread_native_entry", *names])
            assert [name for name in names if name in DESCENT] == DESCENT
