"""The process engine: it gives what the kernel engine gives, needs no root, and leaves the process as it was."""

import os
import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import endurance
from harness.apache import PAGE, free_port, serve
from harness.demo import SCRIPT as APACHE_SCRIPT
from harness.process import AS_NOBODY, Process, run
from harness.programs import PROGRAMS
from harness.tracer import matched_probes

PROCESS = ("-x", "engine=process")
KERNEL = ("-x", "engine=kernel")
EVERYTHING = "pid$target:::entry, pid$target:::return { @ = count(); }"
EACH_FUNCTION = "pid$target:a.out::entry, pid$target:a.out::return { @[probefunc, probename] = count(); }"


def runs_as_if_untraced(fathom, tmp_path, *command):
    """Returns how many probes fired."""
    untraced = run(command, check=True)
    output = tmp_path / "trace"
    traced = fathom.trace(EVERYTHING, *PROCESS, "-o", output, "-c", " ".join(map(str, command)))
    assert traced.stdout == untraced.stdout
    assert not re.search(r"\d drop|dropped|error on", traced.stderr)
    return int(output.read_text())


def refused_sites(stderr):
    found = re.search(r"left out (\d+) sites?, because no jump", stderr)
    return int(found[1]) if found else 0


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-O0"]), ("gcc", ["-O2"]), ("gcc", ["-Os"]), ("gcc", ["-fcf-protection"]),
    ("gcc", ["-no-pie", "-fno-pie"]),
    ("clang", ["-O2"]), ("clang", ["-Os"]),
])
@pytest.mark.parametrize("source", ["call_tree.c", "tail_calls.c"])
def test_counts_equal_the_kernel_engines(fathom, compile_program, source, compiler, flags):
    program = compile_program(source, *flags, "-w", compiler=compiler)
    ours, theirs = (fathom.trace(EACH_FUNCTION, *engine, "-c", program) for engine in (PROCESS, KERNEL))
    left_out = {tuple(name.split(":")[1:]) for name in re.findall(r"\S+:\w+:\w+", ours.stderr + theirs.stderr)}
    assert len({function for function, _ in left_out}) <= 2
    assert len(ours.rows) > 6
    assert ([row for row in ours.rows if tuple(row[:2]) not in left_out] ==
            [row for row in theirs.rows if tuple(row[:2]) not in left_out])


def test_a_static_program(fathom, compile_program, tmp_path):
    assert runs_as_if_untraced(fathom, tmp_path, compile_program("call_tree.c", "-static")) > 100


def test_a_program_that_throws(fathom, compile_program, tmp_path):
    assert runs_as_if_untraced(fathom, tmp_path, compile_program("unwinding.cc")) > 100


def test_python(fathom, tmp_path):
    script = tmp_path / "work.py"
    script.write_text("import json, re, threading\n"
                      "def work(): print(len(json.dumps([re.sub('1+', 'b', str(i) * 3) for i in range(9999)])))\n"
                      "thread = threading.Thread(target=work); thread.start(); thread.join(); work()\n")
    assert runs_as_if_untraced(fathom, tmp_path, sys.executable, script) > 100_000


def test_rust(fathom, tmp_path):
    run(["/usr/bin/rustc", "-O", "-o", tmp_path / "tally", PROGRAMS / "tally.rs"], check=True)
    assert runs_as_if_untraced(fathom, tmp_path, tmp_path / "tally") > 10_000


def test_go(fathom, tmp_path):
    run(["/usr/bin/go", "build", "-o", tmp_path / "tally", PROGRAMS / "tally.go"], check=True, timeout=300)
    assert runs_as_if_untraced(fathom, tmp_path, tmp_path / "tally") > 100_000


def test_redis(fathom, spawn, tmp_path):
    port = free_port()
    server = spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", tmp_path)
    server.wait_for_output("Ready to accept")
    before = endurance.code_of(server.pid)
    tracer = fathom.start(*PROCESS, "-n", EVERYTHING, "-p", server.pid)
    with socket.create_connection(("127.0.0.1", port), 60) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"".join(b"INCRBY total %d\r\n" % step for step in range(2000)))
        totals = [int(replies.readline()[1:]) for _ in range(2000)]
    assert totals == [step * (step + 1) // 2 for step in range(2000)]
    assert int(tracer.stop().lines[-1]) > 20_000
    assert endurance.code_of(server.pid) == before


def test_apaches_threads_under_load(fathom):
    with serve(mpm="event") as apache:
        # The thread that starts the others loads this as it ends, which may be after they have begun to listen.
        apache.process.wait_until(lambda: any("libgcc_s" in path for path in endurance.code_of(apache.pid)), "starting")
        before = endurance.code_of(apache.pid)
        script = EVERYTHING + "pid$target::ap_invoke_handler:entry { @requests = count(); }"
        tracer = fathom.start(*PROCESS, "-n", script, "-p", apache.pid)
        apache.load(2000)
        result = tracer.stop()
        assert int(result.lines[0]) > 1_000_000 and int(result.lines[1]) >= 2000
        assert not re.search(r"\d drop|dropped|error on", result.stderr)
        apache.load(100)
        assert endurance.code_of(apache.pid) == before


@pytest.mark.parametrize("module, command", [("a.out", "/usr/sbin/apache2 -v"), ("libc", "true"), ("libstdc++", None)])
@pytest.mark.parametrize("inlined", ["none", "all"])
def test_nearly_every_function_is_patched_whole(fathom, compile_program, module, command, inlined):
    description = f"pid$target:{module}::entry, pid$target:{module}::return"
    target = ("-x", "unnamed", "-x", f"inlined={inlined}", "-c", command or compile_program("unwinding.cc"))
    functions = sum("entry" in row for row in fathom.run("-ln", description, *target, check=True).rows)
    refused = refused_sites(fathom.trace(description + " { @ = count(); }", "-v", *PROCESS, *target).stderr)
    assert functions > 1000 and refused <= 0.005 * functions


def test_counts_in_the_libraries_equal_the_kernel_engines(fathom, compile_program):
    script = ", ".join(f"pid$target:{module}::entry, pid$target:{module}::return" for module in ("libc", "libstdc++"))
    ours, theirs = (fathom.trace(script + "{ @[probemod, probefunc, probename] = count(); }", "-v", *engine,
                                 "-c", compile_program("unwinding.cc")) for engine in (PROCESS, KERNEL))
    told = ours.stderr + theirs.stderr
    ours, theirs = ([row for row in result.rows if ":".join(row[:3]) not in told] for result in (ours, theirs))
    assert len(ours) > 100
    assert ours == theirs


def test_apaches_flow_is_that_of_the_kernel_engine(fathom, apache):
    apache.fetch()
    flows = []
    for engine in (PROCESS, KERNEL):
        tracer = fathom.start("-v", *engine, "-s", APACHE_SCRIPT, "-p", apache.pid)
        assert apache.fetch() == PAGE
        result = tracer.stop()
        assert refused_sites(result.stderr) < 0.005 * matched_probes(result.stderr) / 2
        # How often the clock is read, and what is done when the second has changed, differs between requests.
        flows.append([row[1:] for row in result.rows if row[-1].startswith(("ap_run_", "ap_read", "apr_socket"))])
    assert len(flows[0]) > 50
    assert flows[0] == flows[1]


def test_the_process_goes_about_its_own_affairs(fathom, compile_program, tmp_path):
    program = compile_program("own_affairs.c")
    assert runs_as_if_untraced(fathom, tmp_path, program) > 100
    script = "pid$target::step:entry { @calls = count(); trace(copyinstr(arg0)); } ERROR { @faults = count(); }"
    result = fathom.trace(script, *PROCESS, "-c", program)
    assert result.lines == ["fault handled 1", "child 5", "spawned 1", "library 4", "3", "3"]
    assert "invalid address (0x7)" in result.stderr


def test_it_needs_no_root(fathom, compile_program, public_folder):
    tracer = shutil.copy(fathom.path, public_folder)
    script = 'BEGIN { n = 0; } pid$target::mix:entry { n++; } tick-20ms /n/ { exit(0); } END { trace("seen"); }'
    with Process([*AS_NOBODY, shutil.copy(compile_program("steady_load.c"), public_folder)]) as target:
        target.wait_for_output("rounds")
        assert run([*AS_NOBODY, tracer, "-qn", script, "-p", target.pid], check=True).stdout.strip() == "seen"
    refusal = run([*AS_NOBODY, tracer, "-n", "syscall::read:entry"])
    assert refusal.status == 1
    assert "needs root" in refusal.stderr and "syscall:::entry fires in the kernel" in refusal.stderr


@pytest.mark.parametrize("script, choice", [
    ("pid$target::step:entry { @ = count(); }", "the process engine"),
    ("pid$target::step:entry { n++; } syscall::write:entry /pid == $target/ { n++; }", "both engines"),
    ("pid$target::step:entry { self->n = 1; } syscall::write:entry /self->n/ { }",
     "both engines: they can safely share self->n"),
    ("pid$target::step:entry { trace(curthread->pid); }", "the kernel engine: the clause at .* needs curthread"),
])
def test_the_choice_of_engine_is_explained(fathom, compile_program, script, choice):
    assert re.search(f"using {choice}", fathom.trace(script, "-v", "-c", compile_program("own_affairs.c")).stderr)


def test_two_engines_share_globals_aggregations_and_time_order(fathom, compile_program, tmp_path):
    script = """BEGIN { n = 100; }
                pid$target::note:entry { printf("note %d\\n", ++n); @ = count(); }
                syscall::write:entry /pid == $target/ { printf("write %d\\n", ++n); @ = count(); }"""
    result = fathom.trace(script, "-v", "-o", tmp_path / "trace", "-c", compile_program("sandboxed.c"))
    assert "both engines" in result.stderr
    assert (tmp_path / "trace").read_text().split()[-9:] == "note 101 write 102 note 103 write 104 4".split()


def test_syscall_probes_see_only_the_processs_own_calls(fathom, tmp_path):
    script = """pid$target:libc:dlopen:entry { this->text = strjoin(copyinstr(arg0), execname); this->id = ppid; }
                syscall:::entry, syscall:::return /pid == $target/ { @[probefunc, probename] = count(); }"""
    command = "/usr/bin/python3 -I -S -c 'import _queue'"
    calls = [fathom.trace(script, *engine, "-c", command).rows for engine in (PROCESS, KERNEL)]
    ours, theirs = ({(call, side): count for call, side, count in rows if call not in ("brk", "mmap", "munmap")}
                    for rows in calls)
    assert ours == theirs and ("openat", "return") in ours


def test_a_filter_that_comes_later_is_not_run_into(fathom, compile_program):
    result = fathom.trace("pid$target::note:entry { @[copyinstr(arg0)] = count(); }", *PROCESS,
                          "-c", compile_program("sandboxed.c"))
    assert result.rows == [["free"], ["confined"], ["confined", "1"], ["free", "1"]]
    assert result.stderr == ""


@pytest.mark.parametrize("thread", ["main", "thread"])
def test_a_confined_process_is_left_to_the_kernel_engine(fathom, compile_program, spawn, thread):
    target = spawn(compile_program("sandboxed.c"), thread)
    target.wait_for_output("confined")
    script = "pid$target::note:entry { } BEGIN { exit(0); }"
    forced = fathom.run(*PROCESS, "-n", script, "-p", target.pid)
    assert (forced.status, "seccomp" in forced.stderr) == ((1, True) if thread == "main" else (0, False))
    assert "using the kernel engine" in fathom.trace(script, "-v", "-p", target.pid).stderr
    assert target.wait().status == 0


@pytest.mark.parametrize("action, engine", [
    ('system("true %s", "safe")', "kernel"), ('freopen("/dev/%s", "null")', "kernel"), ('system("true")', "process")])
def test_a_process_gets_no_chance_to_forge_a_command(fathom, action, engine):
    result = fathom.trace(f"pid$target:libc:exit:entry {{ }} END {{ {action}; }}", "-wv", "-c", "true")
    assert f"using the {engine} engine" in result.stderr


@pytest.mark.parametrize("script, danger", [
    ('pid$target:libc:exit:entry { system("true %d", pid); }', "forge the arguments"),
    ('pid$target:libc:exit:entry /0/ { dump("core"); }', "forge the arguments"),
    ("pid$target:libc:exit:entry { n++; } syscall::write:entry /pid == $target/ { n++; }", "reach the probes"),
])
def test_following_lends_no_rights_unless_told(fathom, script, danger):
    told = fathom.run("-v", "-w", "-x", "follow", "-n", script, "-c", "true", check=True).stderr
    assert "using the kernel engine" in told and danger in told and "-x engine=process" in told
    fathom.trace(script, "-w", "-x", "follow", *PROCESS, "-c", "true")


def test_a_stranger_shares_no_globals_with_the_kernel_unless_told(fathom, spawn):
    target = spawn(*AS_NOBODY, "sh", "-c", "echo ready; read line")
    target.wait_for_output("ready")
    start = "BEGIN { exit(0); } syscall::write:entry /pid == $target/ { n++; } pid$target:libc:write:entry "
    for clause, flags, choice in (("{ n++; }", (), "the kernel engine: a process could reach"),
                                  ("{ n++; }", PROCESS, "both engines"), ("{ @ = count(); }", (), "both engines")):
        assert f"using {choice}" in fathom.trace(start + clause, "-v", *flags, "-p", target.pid).stderr


@pytest.mark.parametrize("access", ["trace(*(char *)copyin(place, 1))", "trace(copyinstr(place))",
                                    'copyoutstr("", place, 1)'])
def test_a_process_cannot_steer_a_clause_into_the_tracer(fathom, access):
    """Without address randomisation, the tracer's stack ends at a known place, in a word of zeroes."""
    script = f"uintptr_t place; BEGIN {{ place = 0x7fffffffeff8; {access}; }} BEGIN {{ exit(0); }}"
    command = ["setarch", "-R", fathom.path, *PROCESS, "-qwn", script]
    assert run(command, check=True).stderr == ""
    shared = run([*command, "-n", "pid$target:libc:exit:entry { }", "-c", "true"], check=True)
    assert "invalid address (0x7fffffffeff8)" in shared.stderr


def test_a_process_that_scribbles_spoils_only_its_trace(fathom, compile_program, spawn):
    """END runs in the tracer, on frames that the process has written. So has it the status of exit()."""
    target = spawn(compile_program("scribbler.c"), 0x7e)
    target.wait_for_output("waiting")
    script = "pid$target::main:entry { } END { @[timestamp] = count(); trace(1); }"
    tracer = fathom.start(*PROCESS, "-n", script, "-p", target.pid)
    assert target.wait().status == 0
    assert tracer.wait().status == 0x7e


def test_c_in_a_go_program_keeps_its_red_zone(fathom, compile_program):
    result = fathom.trace("pid$target::sum: { @ = count(); }", *PROCESS, "-c", compile_program("red_zone.c", "-O0"))
    assert result.lines[0] == "55" and int(result.lines[1]) > 10


def test_a_clause_can_signal_and_stop_its_thread(fathom, compile_program):
    program = compile_program("own_affairs.c")
    killed = fathom.run(*PROCESS, "-wn", "pid$target::step:entry /arg0 == 15/ { raise(SIGTERM); }", "-c", program)
    assert "terminated by SIGTERM" in killed.stderr and "library" not in killed.stdout
    script = """pid$target::step:entry /arg0 == 15/ {
        stop();
        system("until grep -q 'State:.T' /proc/%d/status; do :; done; echo stopped; kill -CONT %d", pid, pid); }"""
    assert {"stopped", "library 4"} <= set(fathom.trace(script, *PROCESS, "-w", "-c", program).lines)


def test_time_from_the_counter_keeps_to_the_clock(fathom, compile_program):
    """The program passes the time that it read last, and calls again after reading it anew."""
    script = """int64_t early, late, back, last, n;
                pid$target::tell_time:entry { early += timestamp + 100000 < arg0; back += timestamp < last;
                    late += last > arg0 + 100000; last = timestamp; n++; }
                END { printf("%d %d %d %d", early, late, back, n > 1000); }"""
    assert fathom.trace(script, *PROCESS, "-c", compile_program("timekeeper.c")).rows == [["0", "0", "0", "1"]]


def test_a_process_under_a_debugger_is_left_to_the_kernel_engine(fathom, compile_program, spawn):
    target = spawn(compile_program("offspring.c"), "wait")
    target.wait_for_output("waiting")
    debugger = spawn("gdb", "-nx", "-q", "-iex", "set debuginfod enabled off", "-p", target.pid, "-ex", "echo held\\n")
    debugger.wait_for_output("held\n")
    script = "pid$target::step:entry { } BEGIN { exit(0); }"
    refusal = fathom.run(*PROCESS, "-n", script, "-p", target.pid)
    assert refusal.status == 1 and "already under a debugger" in refusal.stderr
    assert "using the kernel engine" in fathom.trace(script, "-v", "-p", target.pid).stderr
    debugger.wait()
    assert target.wait().status == 0


def test_anothers_breakpoint_in_a_patched_page_is_left_alone(fathom, compile_program, spawn):
    program = compile_program("offspring.c", "-no-pie", "-fno-pie", "-fno-reorder-functions", "-fno-toplevel-reorder")
    addresses = {row[2]: int(row[0], 16) for row in run(["nm", "--defined-only", program], check=True).rows}
    assert addresses["_start"] // 4096 == addresses["step"] // 4096
    target = spawn(program, "wait", "wait")
    target.wait_for_output("waiting")
    with open(f"/proc/{target.pid}/mem", "r+b") as memory:
        os.pwrite(memory.fileno(), b"\xcc", addresses["_start"])
        before = endurance.code_of(target.pid)
        tracer = fathom.start(*PROCESS, "-n", "pid$target::step:entry { @ = count(); }", "-p", target.pid)
        assert os.pread(memory.fileno(), 1, addresses["_start"]) == b"\xcc"
    target.send()
    target.wait_for_output("waiting\nwaiting")
    assert tracer.stop().lines == ["1"]
    assert endurance.code_of(target.pid) == before
    assert target.wait().status == 0


def test_a_stopped_process_stays_stopped(fathom, compile_program, spawn):
    target = spawn(compile_program("steady_load.c"))
    target.wait_for_output("rounds")
    state = Path(f"/proc/{target.pid}/status")
    target.suspend()
    assert fathom.start(*endurance.ARGUMENTS, target.pid).stop().status == 0
    target.wait_until(lambda: "State:\tT" in state.read_text(), "staying stopped")


def test_detaching_puts_every_byte_back():
    with endurance.steady_load() as target:
        before = endurance.code_of(target.pid)
        target.wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/fd")) == 4, "opening its epoll queue")
        for _ in range(25):
            endurance.cycle(target)
        assert endurance.code_of(target.pid) == before
        assert endurance.leftovers(target.pid) == 0
        assert len(os.listdir(f"/proc/{target.pid}/fd")) == 4


def test_killing_the_tracer_does_no_harm(fathom):
    with endurance.steady_load() as target:
        endurance.kill_at_random(target, times=40, seed=1)
        fathom.start(*endurance.ARGUMENTS, target.pid).stop(signal.SIGKILL)
        assert endurance.leftovers(target.pid) > 0
        result = fathom.trace("pid$target::work:entry { exit(0); }", *KERNEL, "-p", target.pid)
        assert result.status == 0
        assert endurance.leftovers(target.pid) == 0
        endurance.cycle(target)
