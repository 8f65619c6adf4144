"""Node's frames in jstack() and in profiles."""

import json
import math
import os
import re
import signal
from collections import Counter

import pytest

from harness.nodes import SAMPLED, VERSIONS, account_in, in_container, inner_id, nearest_node, node_of
from harness.process import IN_GUEST

BEGIN = 'BEGIN { printf("begun\\n"); }'
PROBES = {"system call": ("syscall::umask:entry /pid == $target/",),
          "process": ("pid$target:libc:umask:entry", "-x", "engine=process"),
          "uprobe": ("pid$target:libc:umask:entry", "-x", "engine=kernel")}
# The calls that sampled.js makes. Maglev's code does not say which inlined function it is in, so one may be left off.
WORK = (r"work( cpuSeconds| compute( <anonymous>| middle( few( leaf)?| text|( recurse)+( leaf)?|"
        r" steps( Point( leaf)?)?)?)?)?")
MISSING = r"0x|\[(unknown|truncated|frames|cut|JavaScript)"
NATIVE = r"\.so|^(node|Node|vmlinux|\[.*)$"
CALLERS = {"Builtins_MapPrototypeSet": "middle", "[regular expression]": "text", "Builtins_ArrayMap": "middle",
           "Builtins_RegExpPrototypeTestFast": "text", "Builtins_JSConstructStubGeneric": "middle"}


@pytest.fixture(params=VERSIONS)
def node(request):
    return node_of(request.param)


def finish(tracer, target):
    """The process ends only once the tracer has, so that it can name the last frames whatever the load."""
    target.send()
    target.wait_for_output("done")
    return tracer.stop()


def trace(fathom, target, probe, action, pid=None, is_late=False):
    """Gives the lines of each stack. A tracer that is late does nothing until the program has said that it pauses."""
    description, *options = PROBES[probe]
    target.wait_for_output("ready")
    tracer = fathom.start("-q", "-n", f'{BEGIN} {description} {{ {action}; printf("end\\n"); }}', *options,
                          "-p", pid or target.pid, ready="begun")
    if is_late:
        tracer.suspend()
    target.send()
    if is_late:
        target.wait_for_output("pausing")
        tracer.signal(signal.SIGCONT)
    tracer.wait_for_output("end\n")
    result = finish(tracer, target)
    assert result.stderr == ""
    stacks = result.stdout.removeprefix("begun\n").split("end\n")[:-1]
    return [[line.strip() for line in stack.splitlines() if line] for stack in stacks]


def account_of(stack):
    return [line.partition("`")[2] for line in stack if " at " in line]


def hold_marks(fathom, target, probe, pid=None):
    stacks = trace(fathom, target, probe, "jstack(200)", pid)
    told = [account_in(line) for line in target.stdout.splitlines()[1:-1]]
    # Node's own function for umask() is called after the account has been taken.
    assert len(told) == 2 and [[each for each in account_of(stack) if "umask" not in each.lower()]
                               for stack in stacks] == told
    for stack in stacks:
        assert re.search(r"`(_start|clone3|__clone3)", stack[-1]) and not any("[" in line for line in stack[:12]), stack
        assert "`Builtins_ArrayMap" in stack[stack.index(next(line for line in stack if "`Größe" in line)) - 1]


@pytest.mark.parametrize("probe", PROBES)
def test_frames_are_those_that_v8_tells(fathom, spawn, node, probe):
    hold_marks(fathom, spawn(node, SAMPLED, "marks"), probe)


@pytest.mark.parametrize("probe", ["system call", "process"])
def test_in_a_container(fathom, spawn, tmp_path, node, probe):
    starter = spawn(*in_container(tmp_path, node, has_own_ids=probe != "process"), SAMPLED, "marks")
    hold_marks(fathom, starter, probe, inner_id(starter))


@pytest.mark.parametrize("probe", ["system call", "process"])
def test_ustack_is_not_cut_short(fathom, spawn, node, probe):
    for stack in trace(fathom, spawn(node, SAMPLED, "marks"), probe, "ustack(200)"):
        assert not account_of(stack) and "`_start" in stack[-1] and any("`Builtins_ArrayMap" in each for each in stack)


@pytest.mark.parametrize("flags", [[], ["--stress-compaction"]])
def test_a_name_is_never_that_of_another_function(fathom, spawn, node, flags):
    stacks = trace(fathom, spawn(node, "--expose-gc", *flags, SAMPLED, "churn"), "system call", "jstack(200)",
                   is_late=True)

    def names(stack):
        return [line.partition(" at ")[0] for line in stack if not re.search(r"[+`]0x", line)]

    for turn, stack in enumerate(stacks):
        right = [name.replace("f29", f"f{turn}") for name in names(stacks[-1])]
        assert len(names(stack)) == len(right) and all(
            ours in (theirs, "Node`[unknown]") for ours, theirs in zip(names(stack), right)), (names(stack), right)
        assert all(line.endswith(f":{turn + 1}") for line in account_of(stack) if re.match(r"f\d", line))
    assert len(stacks) == 30 and "f29 at f29.js:30" in account_of(stacks[-1])  # which nothing has moved


def trace_late(fathom, spawn, node, case):
    """Gives the frames of JavaScript of a stack that is read after collections, and V8's account of them."""
    target = spawn(node, "--expose-gc", "--compact-on-every-full-gc", "--no-compact-code-space", SAMPLED, case)
    (stack,) = trace(fathom, target, "system call", "jstack(200)", is_late=True)
    ours = [line.partition("`")[2] for line in stack if not re.search(r"[+`]0x|`Builtins_|(?i:umask)", line)]
    return ours, account_in(target.stdout.splitlines()[1])


def test_functions_are_found_after_they_have_moved(fathom, spawn, node):
    ours, told = trace_late(fathom, spawn, node, "moved")
    assert ours == told


def test_inlined_functions_are_never_lost_in_silence(fathom, spawn, node):
    """Before Node 24, V8 keeps the code."""
    ours, told = trace_late(fathom, spawn, node, "freed")
    start = next(index for index, frame in enumerate(told) if frame.startswith("innermost"))
    assert ours == told or ours[:start + 2] == [*told[:start], "[unknown]", "turbofan"], ours


def tally(report):
    counts = Counter()
    for stack in report["stacks"]:
        functions = [report["functions"][index] for index in stack["frames"]]
        every = [each["name"] for each in functions]
        own = " ".join(each["name"] for each in functions if each["module"] == "sampled.js")
        is_whole = not any(re.match(MISSING, name) for name in every)
        if is_whole and not re.search("work|compute|middle", own):  # before it, after it, or in another thread
            continue
        is_whole &= every[1] in ("_start", "clone3")
        is_right = re.fullmatch(f"<anonymous> {WORK}", own) and all(
            caller in every for name, caller in CALLERS.items() if name in every)
        counts[bool(is_whole and is_right) or f"{own}: {every[1]} ... {every[-3:]}"] += stack["self"]
    return counts


@pytest.mark.parametrize("words", ["--max-opt=0 work", "--max-opt=1 work", "--max-opt=2 work", "--opt worker work"])
def test_samples_are_whole(fathom, spawn, tmp_path, node, words):
    """The flags keep the code from rising above a tier. Sparkplug's runs in a container."""
    flag, *case = words.split()
    is_contained = flag == "--max-opt=1"
    target = spawn(*(in_container(tmp_path, node) if is_contained else [node]), flag, SAMPLED, *case)
    target.wait_for_output("ready")
    pid = inner_id(target) if is_contained else target.pid
    tracer = fathom.start("profile", "--json", "--rate", 4000, "-p", pid, ready="")
    tracer.wait_until(lambda: "profiling" in tracer.stderr, "starting")
    counts = tally(json.loads(finish(tracer, target).stdout))
    assert counts[True] >= 500 and counts[True] >= 0.99 * counts.total(), counts.most_common(10)


def paths_in_report(report):
    """Counts samples by their frames of JavaScript, and by whatever stands in the place of some."""
    counts = Counter()
    for stack in report["stacks"]:
        functions = [report["functions"][index] for index in stack["frames"][1:]]  # after the thread's name
        counts[tuple(each["name"] for each in functions if not re.search(NATIVE, each["module"])
                     or re.match(MISSING, each["name"]))] += stack["self"]
    return counts


def paths_in_profile(profile):
    """Gives all that V8 has, and the counts of its samples. It lists a caller before its callees."""
    paths = {}
    callers = {child: node["id"] for node in profile["nodes"] for child in node.get("children", [])}
    for node in profile["nodes"]:
        frame = node["callFrame"]
        own = (frame["functionName"] or "<anonymous>",) if frame["url"] else ()
        paths[node["id"]] = paths.get(callers.get(node["id"]), ()) + own
    return set(paths.values()), Counter(paths[each] for each in profile["samples"])


def in_tree(counts):
    return Counter({path: count for path, count in counts.items() if "branch" in path})


@pytest.mark.parametrize("version", VERSIONS if os.environ.get("FATHOM_TEST_FULL") else ["20"])
def test_samples_agree_with_v8s_profile(fathom, spawn, tmp_path, version):
    """V8 samples from a thread, which a busy machine holds up. The program is run until that has taken enough.
    Its profile lacks the functions that Maglev has inlined, which its stack traces have."""
    ours, theirs, known = Counter(), Counter(), set()
    for _ in range(20):
        target = spawn(nearest_node(version), "--cpu-prof", "--cpu-prof-interval=250", "--cpu-prof-name=own.json",
                       "--no-maglev-inlining", SAMPLED, "tree", cwd=tmp_path)
        target.wait_for_output("ready")
        tracer = fathom.start("profile", "--json", "--rate", 4000, "-p", target.pid, ready="")
        tracer.wait_until(lambda started=tracer: "profiling" in started.stderr, "starting")
        ours += paths_in_report(json.loads(finish(tracer, target).stdout))
        assert target.wait().status == 0
        paths, counts = paths_in_profile(json.loads((tmp_path / "own.json").read_text()))
        known |= paths
        theirs += in_tree(counts)
        if theirs.total() >= 800:
            break
    del ours[()]
    strange = Counter({path: count for path, count in ours.items() if path not in known})
    print(ours.total(), theirs.total(), strange.total(), *strange.most_common(5), sep="\n")
    assert min(ours.total(), theirs.total()) >= 800 and strange.total() <= ours.total() / 100
    ours = in_tree(ours)
    assert len(ours) >= 6
    for path in ours + theirs:
        share, own = ours[path] / ours.total(), theirs[path] / theirs.total()
        both = (ours[path] + theirs[path]) / (ours.total() + theirs.total())
        deviation = math.sqrt(both * (1 - both) * (1 / ours.total() + 1 / theirs.total()))
        print(f"{share:.3f} {own:.3f}", *path[path.index("branch"):])
        assert abs(share - own) <= 0.01 + 5 * deviation, path


def test_a_wait_is_charged_to_the_function_that_waited(fathom, node):
    tracer = fathom.start("profile", "--off-cpu", "--", node, SAMPLED, "nap", ready="ready")
    rows = finish(tracer, tracer).rows
    assert any(row[-1] == "sampled.js`nap" and row[2] == "ms" and float(row[1]) >= 300 for row in rows), rows


# Any program with jstack() shows that the verifier takes the code for V8, and Python's tests have one.
if IN_GUEST or os.environ.get("FATHOM_TEST_FULL"):
    @pytest.mark.guest
    def test_on_an_older_kernel(fathom, spawn):
        assert IN_GUEST
        hold_marks(fathom, spawn(node_of("24"), SAMPLED, "marks"), "system call")
