"""An address is named by what was mapped there at its own moment. The fixture passes the number in the name of the
function that is running, so each name can be held against that."""

import json
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.process import run

IN_KERNEL = 'syscall::getppid:entry /progenyof($target) && execname != "sh"/'
IN_LEAF = "pid$target:a.out:moment_leaf:entry"
KEYED = '{ @[arg0, ustack()] = count(); } END { printa("tag %d%k%@d times\\n", @); }'
RECORDED = '{ printf("tag %d", arg0); ustack(); printf("1 times\\n"); }'
ENGINES = pytest.mark.parametrize("engine", ["kernel", "process"])
FORMS = pytest.mark.parametrize("form", [KEYED, RECORDED], ids=["keyed", "recorded"])


def seen(output):
    """How often each tag came with each list of the fixture's functions, generated ones and cuts."""
    counts = Counter()
    for tag, frames, times in re.findall(r"tag (\d+)(.*?)(\d+) times", output, re.S):
        names = re.findall(r"`(moment_\d+|main|_start)\b|\[jit]`(\w+)|(\[cut short)", frames)
        counts[int(tag), " ".join(map("".join, names))] += int(times)
    return counts


def whole(*tags):
    return Counter((tag, f"moment_{tag} main _start") for tag in tags)


def command(*words):
    return " ".join(map(str, words))


@pytest.fixture
def program(compile_program):
    """Each has its functions at the same addresses."""
    return lambda tag, *flags: compile_program("moments.c", f"-DTAG={tag}", "-no-pie", *flags, name=f"program{tag}")


@pytest.fixture
def library(compile_program):
    return lambda tag, *flags: compile_program("moments.c", f"-DTAG={tag}", "-DLIBRARY", "-shared", "-fPIC", *flags,
                                               name=f"lib{tag}.so")


@pytest.fixture
def swapping(program, library):
    return [program(1), *["load", library(2), "load", library(3)] * 20, "load", library(2)]


def check_one_address(result):
    assert len(set(re.findall("loaded at (.*)", result.stderr))) == 1


def trace_unattended(fathom, spawn, script, *words, then=lambda: None):
    """The tracer is stopped from the target's first command to its end."""
    target = spawn(*words)
    target.wait_for_output("waiting")
    tracer = fathom.start("-n", script, "-p", target.pid)
    tracer.suspend()
    assert target.wait().status == 0
    then()
    return tracer.stop(signal.SIGCONT).stdout


@ENGINES
@FORMS
def test_a_library_that_takes_anothers_address_has_its_own_stacks(fathom, swapping, engine, form):
    result = fathom.trace(IN_LEAF + form, "-x", f"engine={engine}", "-c", command(*swapping))
    check_one_address(result)
    assert seen(result.stdout) == whole(*[2, 3] * 20, 2)


@ENGINES
def test_and_its_own_symbols(fathom, swapping, engine):
    result = fathom.trace(IN_LEAF + "{ @[arg0, umod(ucaller), ufunc(ucaller)] = count(); }",
                          "-x", f"engine={engine}", "-c", command(*swapping))
    assert result.rows == [["3", "lib3.so", "lib3.so`moment_3", "20"], ["2", "lib2.so", "lib2.so`moment_2", "21"]]


@ENGINES
def test_and_its_own_printed_addresses(fathom, swapping, engine):
    result = fathom.trace(IN_LEAF + '{ printf("tag %d %A 1 times\\n", arg0, ucaller); }', "-x", f"engine={engine}",
                          "-c", command(*swapping))
    assert seen(result.stdout) == {(2, "moment_2"): 21, (3, "moment_3"): 20}


def test_a_caller_is_named_in_code_that_has_no_table_yet(fathom, spawn, program):
    """The system call is made by a C library that the tracer has never seen."""
    script = IN_KERNEL + '{ printf("tag %d %A\\n", arg0, ucaller); @[ufunc(ucaller), umod(ucaller)] = count(); }'
    output = trace_unattended(fathom, spawn, script, program(1), "wait", "exec", program(2, "-static"), "call", "call")
    assert output.count("tag 2 program2`moment_leaf+0x") == 2
    assert output.split()[-3:] == ["program2`moment_leaf", "program2", "2"]


def test_a_saved_number_is_not_silently_named_by_a_late_library(fathom, spawn, program, library):
    target = spawn(program(1), "wait", "call", "keep", library(2), "wait")
    target.wait_for_output("waiting")
    script = IN_LEAF + '{ @[arg0, ucaller] = count(); printa("tag %d %A\\n", @); }'
    tracer = fathom.start("-n", script, "-p", target.pid)
    target.send()
    tracer.wait_for_output("tag 2 lib2.so`moment_2")
    result = tracer.stop()
    assert "tag 1 program1`moment_1" in result.stdout
    assert re.findall(r"%A named a saved number by (\S+),", result.stderr) == ["lib2.so"]


@ENGINES
def test_and_its_own_leaks(fathom, swapping, engine):
    result = fathom.run("leaks", "-x", f"engine={engine}", "--json", "--", *swapping, check=True)
    blocks = Counter()
    for stack in json.loads(result.lines[-1])["stacks"]:
        blocks[tuple(frame["function"] for frame in stack["frames"][:2])] += stack["blocks"]
    assert (blocks["moment_leaf", "moment_2"], blocks["moment_leaf", "moment_3"]) == (21, 20)


def test_a_library_that_comes_while_the_tracer_is_stopped_gets_no_names_of_another(fathom, spawn, program, library):
    target = spawn(program(1), "wait", "keep", library(2), "wait", "load", library(3))
    target.wait_for_output("waiting")
    tracer = fathom.start("-x", "engine=process", "-p", target.pid, "-n",
                          IN_LEAF + "/arg0 == 2/ { saved = ucaller; umod(saved); }" +
                          IN_LEAF + '{ @[arg0, umod(saved)] = count(); } END { printa("tag %d %A\\n", @); }')
    target.send()
    tracer.wait_for_output("lib2.so")
    tracer.suspend()
    check_one_address(target.wait())
    assert re.findall(r"tag (\d) lib2.so", tracer.stop(signal.SIGCONT).stdout) == ["2"]


@ENGINES
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build id", "none"])
def test_a_library_that_is_written_over_keeps_the_names_of_each_version(fathom, spawn, program, library, tmp_path,
                                                                        engine, flags):
    plugin = shutil.copy(library(2, *flags), tmp_path / "plugin.so")
    target = spawn(program(1), "wait", "load", plugin, "wait", "copy", library(3, *flags), plugin, "load", plugin)
    target.wait_for_output("waiting")
    tracer = fathom.start("-x", f"engine={engine}", "-n", IN_LEAF + '{ uaddr(ucaller); }' + IN_LEAF + KEYED,
                          "-p", target.pid)
    target.send()
    tracer.wait_for_output("plugin.so`moment_2")
    target.wait()
    assert seen(tracer.wait().stdout) == whole(2, 3)


@FORMS
@pytest.mark.parametrize("probe, options", [(IN_KERNEL, []), (IN_LEAF, ["-x", "follow"])], ids=["kernel", "process"])
def test_each_program_of_a_process_has_its_own_names(fathom, program, probe, options, form):
    result = fathom.trace(probe + form, *options, "-c",
                          command(program(1), "call", "exec", program(2), "call", "exec", program(3), "call"))
    assert seen(result.stdout) == whole(1, 2, 3)


@pytest.mark.guest(programs=["moments.c"])
def test_the_mappings_of_debians_kernel_are_read(fathom, compile_program, tmp_path):
    first = compile_program("moments.c")
    second = shutil.copy(first, tmp_path / "second")
    result = fathom.trace(IN_KERNEL + KEYED, "-c",
                          command(first, "call", "exec", second, "crowd", "call", "move", "call"))
    assert seen(result.stdout) == whole(1, 1, 1) and "second`moment_1" in result.stdout


def test_processes_that_end_unseen_have_names_and_whole_stacks(fathom, spawn, program):
    """The second has the id of the first. The last has thousands of mappings, and then its code in anonymous pages."""
    output = trace_unattended(fathom, spawn, IN_KERNEL + KEYED, program(1), "wait", "twins", program(2),
                              program(3, "-static"), "exec", program(4), "crowd", "call", "move", "call")
    assert seen(output) == whole(2, 3, 4, 4)


@pytest.mark.parametrize("way", ["deleted", "renamed over", "written over"])
def test_a_file_that_has_gone_is_not_named_from_another(fathom, spawn, program, tmp_path, way):
    path = Path(shutil.copy(program(2), tmp_path / "passing"))

    def replace():
        if way != "written over":
            path.unlink()
        if way != "deleted":
            shutil.copy(program(3), path)

    output = trace_unattended(fathom, spawn, IN_KERNEL + RECORDED, program(1), "wait", "exec", path, "call",
                              then=replace)
    assert "libc.so.6`syscall" in output and "passing`0x4" in output and "moment_" not in output


def test_a_short_process_in_a_container_has_names(fathom, program, tmp_path):
    """Its root is an overlay, in a mount namespace of its own."""
    for folder in "lower/bin", "other", "root":
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(program(2, "-static"), tmp_path / "lower/bin/first")
    shutil.copy(program(3, "-static"), tmp_path / "lower/bin/second")
    script = tmp_path / "enter"
    script.write_text(f"cd {tmp_path} && mount -t overlay -o lowerdir=lower:other none root && cd root && "
                      "pivot_root . . && exec /bin/first twins /bin/second /bin/second wait")
    tracer = fathom.start("-n", IN_KERNEL + RECORDED, "-c", f"unshare -m sh {script}")
    tracer.wait_until(lambda: sum(seen(tracer.stdout).values()) == 2, "two stacks")
    assert seen(tracer.wait().stdout) == whole(3, 3)


@ENGINES
def test_variables_have_names(fathom, program, engine):
    result = fathom.trace(IN_LEAF + '{ uaddr(arg0); printf("\\n"); }', "-x", f"engine={engine}", "-c",
                          command(program(1), "variables"))
    assert result.rows == [["program1`moment_set"], ["program1`moment_zeroed+0x18000"]]


def test_a_profile_of_a_build_has_names(fathom, tmp_path):
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }\n")
    (tmp_path / "Makefile").write_text("all: 1 2 3 4\n1 2 3 4:\n\tgcc empty.c -o $@ && ./$@\n")
    fathom.run("profile", "-o", tmp_path / "build.folded", "--", "make", "-sC", tmp_path, check=True)
    samples = Counter()
    for line in (tmp_path / "build.folded").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        samples["[unknown]" in stack or "[cut short" in stack] += int(count)
    assert samples[False] > 40 and samples[True] <= samples[False] // 20


@ENGINES
def test_generated_code_has_the_name_that_it_had_then(fathom, spawn, program, engine):
    """The map is written anew, grows a line at the same place, and then one that starts far below and covers many."""
    many = "".join(f"{0x20000000 - 16 * step:x} 10 below\n" for step in range(1, 100))
    maps = [("w", "@ 8 first\n"), ("w", "@ 8 other\n"), ("a", "@ 8 third\n" + many), ("a", "1fff0000 20000 wide\n"),
            ("w", "@ 8 fifth\n")]
    steps = [word for tag, (mode, text) in enumerate(maps) for word in ("wait", "map", mode, text, "generated", tag)]
    target = spawn(program(1), *steps)
    target.wait_for_output("waiting")
    try:
        tracer = fathom.start("-x", f"engine={engine}", "-n", IN_LEAF + "{ ufunc(ucaller); }" + IN_LEAF + KEYED,
                              "-p", target.pid)
        for tag in range(len(maps)):
            target.send()
            tracer.wait_until(lambda count=tag + 1: tracer.stdout.count("[jit]") >= count, "a name")
            time.sleep(0.002)  # the time in a key is rounded up, by as much as half a millisecond
        result = tracer.wait()
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    names = ["first", "other", "third", "wide", "fifth"]
    assert seen(result.stdout) == Counter((tag, f"{name} main _start") for tag, name in enumerate(names))


def test_a_map_that_is_written_late_still_names_the_code(fathom, spawn, program):
    target = spawn(program(1), "wait", "generated", 7, "wait", "map", "w", "@ 8 late\n", "generated", 7)
    target.wait_for_output("waiting")
    try:
        tracer = fathom.start("-n", IN_LEAF + '{ @[arg0, ustack()] = count(); printa("%d\\n", @); }'
                              'END { printa("tag %d%k%@d times\\n", @); }', "-p", target.pid)
        target.send()
        tracer.wait_for_output("7\n")
        target.wait()
        output = tracer.wait().stdout
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    assert seen(output) == {(7, "late main _start"): 2} and output.count("tag 7") == 1


def test_the_map_of_an_earlier_process_with_the_same_id_is_not_used(fathom, spawn, program):
    """In a PID namespace and a /tmp of their own, both are process 1."""
    inner = "unshare -pf ./program1"
    shell = (f"mount -t tmpfs none /tmp && {inner} map w '@ 8 stale\n' && sleep 0.05 && echo waiting && read line && "
             f"{inner} generated 5 wait")
    target = spawn("unshare", "-m", "sh", "-c", shell, cwd=program(1).parent)
    target.wait_for_output("waiting")
    tracer = fathom.start("-n", IN_KERNEL + RECORDED, "-p", target.pid)
    target.send()
    tracer.wait_for_output("times")
    assert seen(tracer.stop().stdout) == {(5, "main _start"): 1}
    assert "stale" in run(["cat", f"/proc/{target.pid}/root/tmp/perf-1.map"]).stdout
