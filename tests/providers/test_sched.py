"""The sched provider, and the recorder that is built on it."""

import collections
import os
import re
import select
import signal
import threading
import time
from pathlib import Path

import pytest

from benchmarks import churn, soak
from harness import EXAMPLES
from harness.process import TIME_LIMIT

RECORDER = EXAMPLES / "sched-recorder.c"


def histories(rows):
    """From rows of a thread and an event, the events of each thread as one string."""
    events = collections.defaultdict(str)
    for thread, event in rows:
        events[thread] += event + " "
    return events


@pytest.fixture
def trace_to_the_last_switch(fathom, spawn):
    """A process is seen to end before its threads have left their CPUs, so a second target keeps the run going."""
    def trace(script, command, threads):
        is_dead = "curthread->__state == 0x80"
        ending = f"sched:::off-cpu /pid == $target && {is_dead} && ++dead == {threads}/ {{ exit(0); }}"
        return fathom.trace(script + ending, "-c", command, "-p", spawn("cat").pid)
    return trace


@pytest.mark.guest
def test_slices_pair_up_in_time_order_to_the_exit(trace_to_the_last_switch):
    rows = trace_to_the_last_switch(r"""
        sched:::on-cpu, sched:::off-cpu, proc:::lwp-exit /pid == $target/
        {
            printf("%d %s %s\n", timestamp, probename, execname);
        }""", "sleep 1", threads=1).rows
    times = [int(row[0]) for row in rows]
    assert times == sorted(times)
    assert times[-1] - times[0] >= 1e9
    assert {row[2] for row in rows} == {"sleep"}
    slices = "(off-cpu on-cpu )"
    assert re.fullmatch(f"on-cpu {slices}+lwp-exit {slices}*off-cpu", " ".join(row[1] for row in rows))


@pytest.mark.guest(programs=["lives.c"])
def test_a_threads_whole_life_on_the_queues_and_cpus(trace_to_the_last_switch, compile_program):
    rows = trace_to_the_last_switch(r"""
        sched:::on-cpu, sched:::off-cpu, sched:::sleep, sched:::preempt /pid == $target && tid != pid/
        {
            printf("%d %s\n", tid, probename);
        }
        sched:::enqueue, sched:::dequeue /args[1]->pr_pid == $target && args[0]->pr_lwpid != $target/
        {
            printf("%d %s\n", args[0]->pr_lwpid, probename);
        }""", f"{compile_program('lives.c')} contention", threads=5).rows
    threads = histories(rows)
    assert len(threads) == 4
    waits = "(enqueue dequeue )+"
    leaves = "(sleep off-cpu enqueue |preempt enqueue off-cpu )(dequeue enqueue )*dequeue "
    for events in threads.values():
        assert re.fullmatch(f"{waits}on-cpu ({leaves}on-cpu )+off-cpu ", events)
        assert "sleep" in events
    assert any("preempt" in events for events in threads.values())


@pytest.mark.guest(programs=["lives.c"])
def test_off_cpu_names_the_thread_that_on_cpu_fires_in(fathom, compile_program):
    counts = dict(fathom.trace("""
        int next[int];
        sched:::off-cpu { next[cpu] = args[0]->pr_lwpid + 1; }
        sched:::on-cpu /next[cpu]/
        {
            this->same = next[cpu] == tid + 1 && curlwpsinfo->pr_lwpid == tid && curcpu->cpu_id == cpu;
            @[this->same ? "same" : "other"] = count();
        }""", "-c", f"{compile_program('lives.c')} contention").rows)
    assert list(counts) == ["same"]
    assert int(counts["same"]) >= 80


@pytest.mark.guest(programs=["lives.c"])
def test_vtimestamp_adds_up_the_slices(fathom, compile_program):
    """A thread's time starts and stops within a switch, somewhere between the timestamps of its two probes."""
    rows = fathom.trace(r"""
        uint64_t left[int];
        int leaver[int];
        sched:::off-cpu { left[cpu] = timestamp; leaver[cpu] = pid == $target && tid != pid ? tid : 0; }
        sched:::on-cpu /leaver[cpu]/ { @switches[leaver[cpu]] = sum(timestamp - left[cpu]); }
        sched:::on-cpu /pid == $target && tid != pid/
        {
            self->start = timestamp;
            @switches[tid] = sum(timestamp - left[cpu]);
        }
        sched:::on-cpu /self->start && !self->first/ { self->first = vtimestamp; }
        sched:::off-cpu /self->start/ { @slices[tid] = sum(timestamp - self->start); }
        sched:::off-cpu /self->start/ { @virtual[tid] = max(vtimestamp - self->first); }
        END { printa("%d %@d %@d %@d\n", @slices, @virtual, @switches); }
        """, "-c", f"{compile_program('lives.c')} contention").rows
    assert len(rows) == 4
    for _, slices, virtual, switches in (map(int, row) for row in rows):
        assert 0 < slices <= virtual <= slices + switches


@pytest.mark.guest
def test_wakeup_fires_in_the_waker(fathom, spawn):
    sleeper = spawn("cat")
    sleeper.wait_until(lambda: Path(f"/proc/{sleeper.pid}/syscall").read_text().startswith("0 0x0 "), "reading")
    result = fathom.watch(rf"""sched:::wakeup /args[1]->pr_pid == {sleeper.pid}/
                               {{ printf("%d %s %c\n", pid, args[1]->pr_fname, args[0]->pr_sname); }}""", sleeper.send)
    assert result.rows[0] == [str(os.getpid()), "cat", "S"]


@pytest.fixture
def start_recorder(fathom, compile_program, spawn):
    def start(rounds):
        return spawn(compile_program(RECORDER), EXAMPLES / "sched-recorder.d", rounds,
                     env={"PATH": f"{fathom.path.parent}:{os.environ['PATH']}"})
    return start


def recorded_slices(output):
    *lines, last = output.strip().splitlines()
    length = int(re.fullmatch(r"recorded for (\d+) ns", last)[1])
    slices = [(*map(int, line.split()[:5]), line.split(None, 5)[5]) for line in lines]
    free_since = collections.defaultdict(int)
    for start, end, cpu, *_ in slices:
        assert free_since[cpu] <= start <= end <= length
        free_since[cpu] = end
    return slices


@pytest.mark.guest(programs=[RECORDER])
def test_the_recorder_runs_until_the_program_stops_it(start_recorder):
    driver = start_recorder(25)
    result = driver.wait()
    assert (result.status, result.stderr) == (0, "sched-recorder: recording\n")
    workers = {(tid, pid) for _, _, _, tid, pid, name in recorded_slices(result.stdout) if name == "worker"}
    assert len(workers) == 100
    assert {pid for _, pid in workers} == {driver.pid}


@pytest.mark.guest(programs=[RECORDER])
def test_the_recorder_stops_when_the_program_is_killed(start_recorder):
    driver = start_recorder(1 << 60)
    threads = set()

    def has_finished_a_round():
        threads.update(os.listdir(f"/proc/{driver.pid}/task"))
        return len(threads) > 5

    driver.wait_until(has_finished_a_round, "finishing a round")
    recorder = os.pidfd_open(int(Path(f"/proc/{driver.pid}/task/{driver.pid}/children").read_text()))
    assert driver.stop(signal.SIGTERM).status == -signal.SIGTERM
    assert select.select([recorder], [], [], TIME_LIMIT)[0]
    os.close(recorder)
    assert any(pid == driver.pid for *_, pid, _ in recorded_slices(driver.stdout))


def test_threads_that_exit_with_a_variable_set_leave_nothing():
    churn.churn(40_000)


@pytest.mark.guest(programs=["thread_churn.c"])
def test_a_reused_thread_id_reads_zero():
    limit = Path("/proc/sys/kernel/pid_max")
    usual = limit.read_text()
    limit.write_text("500")
    try:
        churn.churn(2000)
    finally:
        limit.write_text(usual)


@pytest.mark.guest(programs=["thread_churn.c"])
def test_a_short_soak_holds_memory_flat():
    result = soak.soak(10)
    assert result.exits > 1000
    assert soak.growth(result.tracer) <= soak.ALLOWED_GROWTH
    assert soak.growth(result.kernel) <= soak.ALLOWED_GROWTH


def test_on_cpu_reads_the_memory_of_the_incoming_process(fathom, compile_program, spawn):
    """Two processes on one CPU each have their own name at the same address."""
    cpu = str(min(os.sched_getaffinity(0)))
    program = compile_program("turns.c", "-no-pie")
    other = spawn("taskset", "-c", cpu, program, "other", 1 << 22)
    other.wait_for_output("\n")
    script = f"sched:::on-cpu /pid == $target/ {{ @[copyinstr({other.stdout.strip()})] = count(); }}"
    result = fathom.run("-qn", script, "-c", f"taskset -c {cpu} {program} target 50", check=True)
    other.stop()
    assert "other" not in result.stdout and "target" in result.stdout


@pytest.mark.usefixtures("on_both_kernels")
def test_stacks_in_on_cpu_are_those_that_the_thread_left_with(fathom, spawn):
    def work():
        for count in range(1, 11):
            sleeper.wait_until(is_reading, "reading")
            sleeper.send()
            sleeper.wait_for_output("\n" * count)

    def is_reading():
        return Path(f"/proc/{sleeper.pid}/syscall").read_text().startswith("0 0x0 ")

    sleeper = spawn("cat")
    sleeper.wait_until(is_reading, "reading")
    output = fathom.watch(rf"""
        proc:::start /pid == {sleeper.pid}/ {{ printf("never"); }}
        sched:::on-cpu /pid == {sleeper.pid}/ {{ @[stack(), ustack()] = count(); }}
        END {{ printa("%k%k%@d;", @); }}""", work).stdout
    in_read = [stack for stack in output.split(";") if "pipe_read" in stack and re.search(r"libc.so.6`\w*read", stack)]
    assert all("__libc_start_main" in stack for stack in in_read)
    assert sum(int(stack.split()[-1]) for stack in in_read) >= 10


@pytest.mark.usefixtures("on_both_kernels")
def test_tick_fires_at_the_kernels_rate_in_a_thread_that_runs(fathom):
    def work():
        start = time.thread_time()
        while time.thread_time() < start + 0.3:
            pass

    started = time.monotonic()
    rate, ticks = map(int, fathom.watch(f"""
        sched:::tick /tid == {os.getpid()} && args[0]->pr_lwpid == tid && args[1]->pr_pid == pid/ {{ ticks++; }}
        END {{ printf("%d %d", `hz, ticks); }}""", work, may_nest=True).rows[0])
    assert rate == round(1 / time.clock_getres(6))  # CLOCK_MONOTONIC_COARSE
    assert 0 < ticks <= rate * (time.monotonic() - started)


@pytest.mark.usefixtures("on_both_kernels")
def test_change_pri_has_the_old_priority_and_the_new(fathom, spawn):
    def work():
        os.setpriority(os.PRIO_PROCESS, other.pid, 19)
        os.setpriority(os.PRIO_PROCESS, other.pid, 19)
        with pytest.raises(OSError):
            os.sched_setscheduler(other.pid, os.SCHED_FIFO, os.sched_param(1000))
        thread = threading.Thread(target=os.setpriority, args=(os.PRIO_PROCESS, 0, 18))
        thread.start()
        thread.join()
        threads.append(thread.native_id)

    other, threads, usual = spawn("cat"), [], 120 + os.nice(0)
    lines = fathom.watch(rf"""sched:::change-pri /pid == {os.getpid()}/
        {{ printf("%d %d %d %d\n", args[1]->pr_pid, args[0]->pr_lwpid, args[0]->pr_pri, args[2]); }}""", work).lines
    assert lines == [f"{other.pid} {other.pid} {usual} 139", f"{os.getpid()} {threads[0]} {usual} 138"]


@pytest.mark.guest(programs=["lent_priority.c"])
def test_a_lent_priority_and_what_threads_sleep_on(fathom, compile_program):
    lines = fathom.trace(r"""
        sched:::change-pri /args[1]->pr_pid == $target && args[0]->pr_lwpid == $target/
        {
            printf("%d %d\n", args[0]->pr_pri, args[2]);
        }
        sched:::sleep /pid == $target && curlwpsinfo->pr_stype == SOBJ_USER_PI/ { printf("waits\n"); }
        """, "-c", compile_program("lent_priority.c")).lines
    assert [line for line in lines if line != "waits"] == ["120 89", "89 120"] and "waits" in lines


@pytest.mark.usefixtures("on_both_kernels")
def test_pr_stype_tells_a_futex_from_a_wait_queue(fathom):
    def work():
        for _ in range(5):
            time.sleep(0.002)
            threading.Event().wait(0.002)

    rows = fathom.watch(f"""
        syscall::futex:entry, syscall::clock_nanosleep:entry /tid == {os.getpid()}/ {{ self->call = probefunc; }}
        syscall::futex:return, syscall::clock_nanosleep:return /tid == {os.getpid()}/ {{ self->call = 0; }}
        sched:::sleep /tid == {os.getpid()} && self->call != NULL/ {{ @[self->call, curlwpsinfo->pr_stype] = count(); }}
        syscall::futex:entry /tid == {os.getpid()}/ {{ @["running", curlwpsinfo->pr_stype] = count(); }}""", work).rows
    assert sorted(row[:2] for row in rows) == [["clock_nanosleep", "3"], ["futex", "5"], ["running", "0"]]


def test_a_thread_that_yields_either_remains_or_leaves(fathom):
    if "sched_exit_tp" not in fathom.run("-lP", "sdt").stdout:
        assert "lacks the tracepoint sched_exit_tp" in fathom.run("-en", "sched:::remain-cpu").stderr
        return
    rows = fathom.watch(f"""
        syscall::sched_yield:entry /tid == {os.getpid()}/ {{ self->yields = 1; }}
        sched:::remain-cpu, sched:::off-cpu /self->yields/ {{ self->yields = 0; @ = count(); }}
        syscall::sched_yield:return /self->yields/ {{ printf("neither\\n"); }}
        """, lambda: [os.sched_yield() for _ in range(100)]).rows
    assert rows == [["100"]]


@pytest.mark.guest(programs=["lock_waiter.c"])
def test_pr_stype_tells_the_kernels_locks(fathom, compile_program):
    rows = fathom.trace("""
        sched:::sleep /pid == $target/ { self->type = curlwpsinfo->pr_stype; }
        lockstat:::adaptive-block, lockstat:::rw-block /pid == $target && arg1 > 100000000/
        {
            @[probename, self->type == SOBJ_MUTEX, self->type == SOBJ_RWLOCK] = count();
        }""", "-c", compile_program("lock_waiter.c")).rows
    assert sorted(rows) == [["adaptive-block", "1", "0", "1"], ["rw-block", "0", "1", "1"]]
