"""Programs that take away what a probe inside them relies on are unharmed, and what they cost the trace is told."""

import json
import re

import pytest

PROCESS = ("-x", "engine=process")
STAGES = 'pid$target:a.out:work:entry /arg0/ { printf("stage %d\\n", arg0); }'
SLOW = "pid$target:a.out:work:entry /!arg0/ { @ = max(ppid); } END { trunc(@); }"


@pytest.fixture
def unruly(compile_program):
    return compile_program("unruly.c")


@pytest.mark.parametrize("how", ["strict", "strict-call", "no-counter"])
def test_firings_go_on_once_the_clock_is_forbidden(fathom, unruly, how):
    result = fathom.run("-qn", STAGES, "-c", f"{unruly} {how}", stdin="\n\n", check=True)
    assert (sorted(result.lines), result.stderr) == (["stage 1", "stage 2", "stage 2", "survived", "waiting"], "")


def test_asking_for_a_mode_forbids_nothing(fathom, unruly):
    result = fathom.run("-qn", STAGES, "-c", f"{unruly} asks-strict", stdin="\n", check=True)
    assert (sorted(result.lines), result.stderr) == (["stage 1", "stage 2", "survived", "waiting"], "")


def test_a_threads_id_is_not_asked_for_under_a_filter(fathom, spawn, unruly):
    target = spawn(unruly, "foreign-threads")
    target.wait_for_output("ready")
    tracer = fathom.start(*PROCESS, "-n", STAGES, "-p", target.pid)
    target.send("\n\n")
    assert target.wait().lines == ["ready", "waiting", "survived"]
    result = tracer.wait()
    assert re.findall(r"stage \d", result.stdout) == ["stage 1"] and "1 dropped firing;" in result.stderr


def test_output_goes_on_after_a_jump_out_of_a_probe(fathom, unruly):
    tracer = fathom.start(*PROCESS, "-qn", STAGES, "-n", SLOW, "-c", f"{unruly} jump", ready="waiting")
    tracer.send()
    tracer.wait_for_output("stage 2")
    result = tracer.wait()
    assert re.fullmatch("fathom: 1 dropped firing; .* a signal handler jumped out of one.*\n", result.stderr)


@pytest.mark.parametrize("policy", ["switch", "ring"])
def test_a_death_in_a_probe_costs_no_other_record_or_key(fathom, compile_program, policy):
    script = """pid$target:a.out:work:entry { printf("record %d %d\\n", arg0, arg2); @[arg0] = sum(arg2); }
        pid$target:a.out:work:entry /arg1/ { *(this->yes = (long *)alloca(8)) = 1; copyout(this->yes, arg1, 8); }
        END { printa("key %d %@d\\n", @); }"""
    options = ["-w", "-xfollow", f"-xbufpolicy={policy}", "-xswitchrate=100s", "-xaggrate=100s"]
    result = fathom.trace(script, *PROCESS, *options, "-c", compile_program("dying.c"))
    deaths = int(re.search(r"died (\d+)", result.stdout)[1])
    assert deaths > 50 and "damaged part" in result.stderr
    for kind in "record", "key":
        seen = [tuple(map(int, line.split()[1:])) for line in result.lines if line.startswith(kind)]
        assert sorted(serial for serial, _ in seen if serial >= 0) == list(range(1, deaths + 1))
        assert {mark for _, mark in seen} == {77}


@pytest.mark.parametrize("policy", ["switch", "ring"])
@pytest.mark.parametrize("flag, mark", [("-F", "--- records lost"), ("-xoformat=json", '"type":"gap"')])
def test_each_damaged_part_is_marked_among_the_records(fathom, compile_program, policy, flag, mark):
    script = """pid$target:a.out:work:entry { printf("record %d %d\\n", arg0, arg2); }
        pid$target:a.out:work:entry /arg1/ { *(this->yes = (long *)alloca(8)) = 1; copyout(this->yes, arg1, 8); }"""
    parts = 0
    for _ in range(4):  # the deaths are some instructions apart, so all may miss the writing of a record
        result = fathom.trace(script, *PROCESS, flag, "-w", "-xfollow", f"-xbufpolicy={policy}", "-c",
                              compile_program("dying.c"))
        parts = sum(map(int, re.findall(r"(\d+) damaged part", result.stderr)))
        if parts:
            break
    assert result.stdout.count(mark) >= parts > 0


def test_a_probe_that_is_only_interrupted_keeps_its_scratch_area(fathom, unruly):
    tracer = fathom.start(*PROCESS, "-qn", STAGES, "-n", SLOW, "-c", f"{unruly} linger", ready="lingering")
    tracer.wait_until(lambda: "the output waits for a probe" in tracer.stderr, "saying why it is silent")
    tracer.send("\n\n")
    result = tracer.wait()
    assert {"stage 1", "stage 2", "survived"} <= set(result.lines) and "dropped" not in result.stderr


@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_each_signal_of_a_firing_is_raised(fathom, unruly, engine):
    script = "pid$target:a.out:work:entry { raise(SIGUSR1); raise(SIGUSR2); }"
    result = fathom.trace(script, "-w", f"-xengine={engine}", "-c", f"{unruly} signals")
    assert sorted(result.lines) == ["first", "second", "survived", "waiting"]


def test_a_named_site_that_takes_no_jump_gets_a_uprobe(fathom, compile_program):
    script = "pid$target:libc::entry { @ = count(); } pid$target::relay:return { trace(probefunc); }"
    result = fathom.trace(script, "-v", "-c", compile_program("cramped.c"))
    assert "using the kernel engine: cramped:relay:return cannot be patched" in result.stderr
    assert "relay" in result.lines


def test_a_call_whose_end_cannot_be_seen_takes_no_ones_time(fathom, compile_program):
    flags = [*PROCESS, "--only", "a.out", "--hide", "syscall", "--", compile_program("cramped.c")]
    result = fathom.run("profile", "--calls", "-v", "--json", *flags, check=True)
    assert "cramped:relay:return" in result.stderr
    names = {function["name"] for function in json.loads(result.stdout)["functions"]}
    assert {"main", "inner"} <= names and "relay" not in names
    assert "may have gone on past it" in fathom.run("flow", "--from", "relay", *flags, check=True).stderr


@pytest.mark.parametrize("options", [(), ("-xfollow",)])
def test_a_firing_that_a_handler_forks_counts_once(fathom, unruly, options):
    script = "pid$target:a.out:work:entry /!arg0/ { this->parent = ppid; @[pid == $target] = count(); }"
    result = fathom.trace(script, *PROCESS, *options, "-c", f"{unruly} fork")
    calls = int(result.lines[0].removeprefix("calls "))
    assert result.rows[-1:] == [["1", str(calls)]] and result.lines[-2] == "survived"
    assert result.stderr.count("interrupted a probe") == result.stderr.count("\n") == (20 if options else 0)
