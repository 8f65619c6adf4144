"""The pid provider: entry to and return from the functions of a process."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.libraries import OWN_GLIBC
from harness.process import run

TREE = """
-> tree_root
  -> tree_branch
    -> tree_branch
      -> tree_leaf
      <- tree_leaf
    <- tree_branch
  <- tree_branch
  -> tree_leaf
  <- tree_leaf
<- tree_root
""".strip().splitlines()
TREE_PROBES = "pid$target:a.out:tree_*:entry, pid$target:a.out:tree_*:return"
COUNT_LEAVES = 'pid$target::tree_leaf:entry /pid == $target/ { @ = count(); } END { printa("leaves %@d\\n", @); }'
BETWEEN_MARKS = "self int on; pid$target::mark:entry { self->on = !self->on; }"
OMISSION_NOTE = "left out some functions that cannot be probed; -v lists them"
ARROW = re.compile(r"(->|<-) (\w+)")


def flow(output):
    """The arrows of -F, indented from the first."""
    arrows = [arrow for arrow in map(ARROW.search, output.splitlines()) if arrow]
    return [" " * (arrow.start() - arrows[0].start()) + arrow[0] for arrow in arrows]


def counts(result):
    return {" ".join(row[:-1]): int(row[-1]) for row in result.rows}


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.fixture
def library_calls(compile_program):
    return compile_program("library_calls.c", "-fno-builtin", "-lm", "-Wl,-z,lazy")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-O2 -no-pie"), ("gcc", "-O2 -static"), ("gcc", "-O2 -static-pie"),
    ("gcc", "-O2 -fcf-protection"), ("gcc", "-O2 -s -rdynamic"), ("clang", "-Os"),
])
def test_flow_is_the_known_tree(fathom, compile_program, compiler, flags):
    program = compile_program("call_tree.c", *flags.split(), compiler=compiler)
    assert flow(fathom.run("-F", "-n", TREE_PROBES, "-c", program, check=True).stdout) == TREE


def test_arguments_and_return_values(fathom, compile_program):
    result = fathom.trace('pid$target::tree_leaf:entry { printf("%s %d\\n", probemod, arg0); }'
                          'pid$target::tree_leaf:return { printf("%d %d\\n", arg0 > 0, arg1); }',
                          "-c", compile_program("call_tree.c", "-O0"))
    assert result.lines == ["call_tree 41", "1 42", "call_tree 6", "1 7"]


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_a_command_is_held_before_its_constructors(fathom, compile_program, linking):
    result = fathom.trace('pid$target::constructor:entry, pid$target::main:entry { printf("%s\\n", probefunc); }',
                          "-c", compile_program("call_tree.c", linking))
    assert result.lines == ["constructor", "main"]


@pytest.mark.parametrize("flags", ["-O2", "-O2 -s -rdynamic"])
@pytest.mark.parametrize("shape, number, expected", [
    ("direct", 1, "+direct -direct +callee -callee"),
    ("only_a_jump", 1, "+only_a_jump -only_a_jump +callee -callee"),
    ("plt", 5, "+plt -plt +labs -labs"),
    ("got", 5, "+got -got +labs -labs"),
    ("conditional", 1, "+conditional -conditional"),
    ("conditional", 2, "+conditional -conditional +callee -callee"),
    ("register", 1, "+register -register +callee -callee"),
    ("memory", 1, "+memory -memory +callee -callee"),
    ("either", 0, "+either -either"),
    ("either", 1, "+either -either +callee -callee"),
    ("loop", 2, "+loop -loop +loop -loop"),
    ("split", 1, "+split -split"),
    ("split", 2, "+split +callee -callee -split"),
])
def test_every_way_out_fires_return_once(fathom, compile_program, flags, shape, number, expected):
    command = [str(compile_program("tail_calls.c", *flags.split())), shape, str(number)]
    result = fathom.trace('pid$target::shape_*:return, pid$target::labs:return { printf("-%s\\n", probefunc); }'
                          'pid$target::shape_*:entry, pid$target::labs:entry { printf("+%s\\n", probefunc); }',
                          "-c", " ".join(command))
    assert " ".join(line.replace("shape_", "") for line in result.lines if line[0] in "+-") == expected
    assert run(command).lines[0] in result.lines


def test_result_follows_a_tail_call_into_unexported_code(fathom, compile_program):
    """glibc's aligned_alloc() is little more than a jump."""
    result = fathom.trace("""pid$target::aligned_alloc:entry /arg1 == 640/ { self->frame = uregs[R_SP]; }
                             pid$target::aligned_alloc:result /self->frame == uregs[R_SP]/ {
                                 printf("%d %d\\n", arg1 > 4096, arg1 % 64); self->frame = 0; }""",
                          "-c", compile_program("heap_leaks.c"))
    assert result.lines == ["1 0"]


@pytest.mark.parametrize("probe, value, is_told", [("aligned_alloc:return", "arg1", True),
                                                   ("aligned_alloc:return", "arg0", False),
                                                   ("getpid:return", "arg1", False)])
def test_a_script_that_reads_the_result_at_a_tail_call_is_warned(fathom, probe, value, is_told):
    result = fathom.run("-qn", f"pid$target:libc:{probe} {{ trace({value}); }}", "-c", "true", check=True)
    assert ("arg1 is not the result" in result.stderr) == is_told


def test_functions_that_share_their_code_are_told_of(fathom):
    script = "pid$target:libc:memmove:entry, pid$target:libc:memmove:return, pid$target:libc:strchr:entry"
    result = fathom.run("-qn", script, "-c", "true", check=True)
    assert re.findall(r"`(\w+) runs the same code as (\w+)", result.stderr) == [("memmove", "memcpy")]


def test_a_cold_part_has_no_probes_of_its_own(fathom, compile_program):
    program = compile_program("tail_calls.c", "-O2")
    assert "shape_split.cold" in run(["nm", program]).stdout
    listing = fathom.run("-l", "-n", "pid$target::shape_split*:entry", "-c", program, check=True)
    assert [row[-2] for row in listing.rows[1:]] == ["shape_split"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("way", ["longjmp", "throw"])
def test_flow_recovers_when_frames_are_skipped(fathom, compile_program, level, way):
    result = fathom.run("-F", "-n", "pid$target::step_*:entry, pid$target::step_*:return",
                        "-c", f"{compile_program('unwinding.cc', level)} {way}", check=True)
    assert flow(result.stdout) == ["-> step_outer", "  -> step_middle", "    -> step_inner", "  -> step_after",
                                   "  <- step_after", "<- step_outer"]
    assert "result 3" in result.stdout


def test_each_thread_has_its_own_flow_across_cpus(fathom, compile_program):
    result = fathom.run("-F", "-n", TREE_PROBES + '{ printf("thread=%d on=%d", tid, cpu); }',
                        "-c", f"{compile_program('call_tree.c')} threads", check=True)
    threads = {}
    for line in result.stdout.splitlines():
        if found := re.search(r"thread=(\d+) on=(\d+)", line):
            threads.setdefault(found[1], []).append((line, found[2]))
    assert len(threads) == 4
    for records in threads.values():
        assert flow("\n".join(line for line, _ in records)) == TREE
        assert len({cpu for _, cpu in records}) >= min(2, len(os.sched_getaffinity(0)))


def test_aliases_fire_once_under_the_public_name(fathom, library_calls):
    result = fathom.trace(BETWEEN_MARKS + "pid$target:libc:*malloc:entry, pid$target:libc.so.6:*free:entry"
                          "/self->on/ { @[probefunc] = count(); }", "-c", library_calls)
    # Other functions, which have names if libc6-dbg is installed.
    private = {"_int_malloc", "_int_free", "sysmalloc", "tcache_free", "tcache_try_malloc"}
    public = {name: count for name, count in counts(result).items() if name not in private}
    assert public == {"result": 1002, "malloc": 10, "free": 10}


@pytest.mark.parametrize("linking", ["-Wl,-z,lazy", "-Wl,-z,now", "-static"])
def test_ifuncs_fire_where_the_work_is_done(fathom, compile_program, linking):
    functions = ["strlen", "strchr", "memset", "strstr", "sin", "cosf"]
    probes = ", ".join(f"pid$target::{function}:{name}" for function in functions for name in ("entry", "return"))
    result = fathom.trace(BETWEEN_MARKS + probes + "/self->on/ { @[probefunc, probename] = count(); }",
                          "-c", compile_program("library_calls.c", "-fno-builtin", "-lm", linking))
    found = counts(result)
    assert found.pop("result") == 1002
    for function in functions:
        assert found[f"{function} entry"] == found[f"{function} return"] >= 10
    by_first_malloc = OWN_GLIBC >= (2, 41) and linking != "-static"
    assert found["memset entry"] - by_first_malloc == found["sin entry"] == 10


@pytest.mark.skipif(OWN_GLIBC >= (2, 41), reason="this glibc's pthread_spin_lock does not start with a lock prefix")
def test_a_refused_site_is_left_out_and_the_rest_attach(fathom, library_calls):
    result = fathom.trace("pid$target:libc:pthread_spin_*:entry { @[probefunc] = count(); }",
                          "-x", "engine=kernel", "-c", library_calls)
    assert result.stderr.count(OMISSION_NOTE) == 1
    assert "pthread_spin_lock" not in counts(result)
    assert sum(count for name, count in counts(result).items() if name != "result") == 11
    named = fathom.trace("pid$target:libc:pthread_spin_*:entry, pid$target:libc:pthread_spin_lock:entry {}",
                         "-x", "engine=kernel", "-c", library_calls)
    assert "pthread_spin_lock" in named.stderr


def test_probing_everything_changes_no_result(fathom, library_calls):
    result = fathom.trace("pid$target:::entry, pid$target:::return { @[probename] = count(); }", "-c", library_calls)
    assert counts(result)["result"] == 1002
    assert counts(result)["entry"] > 80
    assert result.stderr.count(OMISSION_NOTE) == 1 and "`_start" not in result.stderr


def test_copyinstr_reads_an_untouched_page(fathom, library_calls):
    result = fathom.trace('pid$target::mark:entry { printf("[%s]\\n", copyinstr(arg0)); }', "-c", library_calls)
    assert [line for line in result.lines if line[0] == "["] == ["[never read]", "[done]"]


def start_waiting(spawn, *command):
    target = spawn(*command, "wait")
    target.wait_for_output("waiting")
    return target


def count_leaves(fathom, target, pid):
    tracer = fathom.start("-n", COUNT_LEAVES, "-p", pid)
    assert target.wait().status == 0
    return tracer.wait().stdout


def test_only_the_named_process_fires(fathom, compile_program, spawn):
    program = compile_program("call_tree.c")
    target = start_waiting(spawn, program)
    tracer = fathom.start("-n", f"pid{target.pid}::tree_leaf:entry {{ @[pid] = count(); }}", "-p", target.pid)
    run([program], check=True)
    target.wait()
    assert tracer.wait().rows == [[str(target.pid), "2"]]


def test_a_replaced_program_is_still_the_one_probed(fathom, compile_program, spawn, tmp_path):
    program = shutil.copy(compile_program("call_tree.c"), tmp_path)
    target = start_waiting(spawn, program)
    os.unlink(program)
    shutil.copy("/bin/true", program)
    assert "leaves 2" in count_leaves(fathom, target, target.pid)


def test_a_target_in_its_own_namespaces(fathom, compile_program, spawn, tmp_path):
    script = f'mount -t tmpfs none {tmp_path} && cp "$0" {tmp_path}/hidden && exec {tmp_path}/hidden "$1"'
    outer = start_waiting(spawn, "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                          compile_program("call_tree.c"))
    inner = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    assert not (tmp_path / "hidden").exists()
    assert "leaves 2" in count_leaves(fathom, outer, inner)


@pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["its own proc", "the outer proc"])
def test_a_tracer_in_its_own_namespaces(fathom, compile_program, proc):
    result = run(["unshare", "--pid", "--fork", *proc, fathom.path, "-q", "-n", COUNT_LEAVES,
                  "-c", compile_program("call_tree.c")], check=True)
    assert result.lines == ["leaves 2"]


@pytest.mark.parametrize("words", [["-xengine=process", "-n", COUNT_LEAVES, "-c"], ["dump", "-o", "core", "--"]])
def test_no_thread_is_stopped_by_its_id_in_an_outer_proc(fathom, compile_program, tmp_path, words):
    result = run(["unshare", "--pid", "--fork", fathom.path, *words, compile_program("call_tree.c")], cwd=tmp_path)
    assert result.status == 1 and "/proc is that of another PID namespace" in result.stderr


def test_a_tracer_in_one_namespace_and_its_target_in_another_within(fathom, compile_program, tmp_path):
    script = """
        mkfifo go out
        unshare --pid --fork --mount-proc "$1" wait <>go >out &
        exec 3<out && read -r _ <&3
        "$0" -q -n "$2" -p $(cat /proc/$!/task/$!/children) | { read -r _; echo >go; cat; }
    """
    result = run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, fathom.path,
                  compile_program("call_tree.c"), 'BEGIN { printf("live\\n"); }' + COUNT_LEAVES],
                 cwd=tmp_path, check=True)
    assert result.lines == ["leaves 2"]


@pytest.mark.parametrize("arguments", [("-n", "pid2147483646:::entry"), ("-n", "BEGIN", "-p", "2147483646")])
def test_a_missing_process_is_named(fathom, arguments):
    result = fathom.run(*arguments)
    assert result.status == 1
    assert "there is no process 2147483646" in result.stderr


def test_a_32_bit_program_is_refused(fathom, tmp_path):
    (tmp_path / "old.s").write_text(".globl _start\n_start: mov $1, %eax; int $0x80\n")
    run(["gcc", "-m32", "-nostdlib", "-static", "old.s", "-o", "old"], cwd=tmp_path, check=True)
    result = fathom.run("-n", "pid$target:::entry", "-c", tmp_path / "old")
    try:
        subprocess.run([tmp_path / "old"], check=False)
        reason = "32-bit"
    except OSError as refusal:  # by a kernel that cannot run one
        reason = refusal.strerror
    assert result.status == 1
    assert reason in result.stderr


def test_a_missing_library_ends_the_run(fathom, compile_program, tmp_path):
    run(["gcc", "-shared", "-x", "c", "/dev/null", "-o", tmp_path / "libgone.so"], check=True)
    program = compile_program("call_tree.c", "-Wl,--no-as-needed", f"-L{tmp_path}", "-lgone")
    result = fathom.run("-n", "pid$target:::entry", "-c", program)
    assert result.status == 1
    assert "exited with status 127 while it was being loaded" in result.stderr


@pytest.mark.parametrize("script, words", [
    ("pid$target::tree_laef:entry", "did you mean tree_leaf?"),
    ("pid$target:libz::entry", "did you mean libc?"),
    ("pid$target::main:entry { trace(; }", "fathom: "),
])
def test_an_error_leaves_no_child_and_no_stopped_target(fathom, compile_program, spawn, script, words):
    program = compile_program("call_tree.c")
    tracer = spawn(fathom.path, "-n", script, "-c", f"{program} wait")
    result = tracer.wait()
    assert (result.status, result.stdout) == (1, "")
    assert words in result.stderr
    with pytest.raises(ProcessLookupError):
        os.killpg(tracer.pid, 0)

    target = start_waiting(spawn, program)
    assert fathom.run("-n", script, "-p", target.pid).status == 1
    assert state_of(target.pid) in "RS"
    assert target.wait().status == 0


@pytest.mark.guest
def test_a_kernel_thread_is_refused(fathom):
    result = fathom.run("-n", "pid2:::entry")
    assert result.status == 1
    assert "process 2 is a kernel thread" in result.stderr


@pytest.mark.guest(programs=["call_tree.c"])
def test_flow_is_the_known_tree_on_a_stock_kernel(fathom, compile_program):
    assert flow(fathom.run("-F", "-n", TREE_PROBES, "-c", compile_program("call_tree.c"), check=True).stdout) == TREE


def test_all_that_is_left_out_can_be_named(fathom):
    brief, full = (fathom.run(flags, "pid$target:::entry", "-c", "true", check=True).stderr
                   for flags in ("-ln", "-lvn"))
    assert brief == f"fathom: {OMISSION_NOTE}\n"
    assert "`time (runs in the vDSO)" in full and "`gettimeofday (runs in the vDSO)" in full
    assert full.count("`") > 4 and " more" not in full and OMISSION_NOTE not in full


def test_a_function_that_is_asked_for_by_name_is_left_out_with_its_reason(fathom):
    stderr = fathom.run("-ln", "pid$target:libc::entry, pid$target:libc:gettimeofday:entry", "-Z", "-c", "true").stderr
    assert "left out libc.so.6`gettimeofday (runs in the vDSO)" in stderr and stderr.count(OMISSION_NOTE) == 1
