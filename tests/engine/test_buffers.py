"""Buffer policies, the space of dynamic variables, and the sum that must hold: fired = delivered + reported."""

import ctypes
import os
import re
import signal
from pathlib import Path

import pytest

from harness import procfs
from harness.process import run

SYS_GETPPID = 110
KERNEL = ("-q", "-xengine=kernel", "-xdroptags")
CALL = "syscall::getppid:entry /pid == $target/"
OWN_CALL = f"syscall::getppid:entry /pid == {os.getpid()}/"

# A uprobe's clause can be preempted, and a profile probe interrupts any other.
PROBES = {"syscall": "syscall::getppid:entry", "preempted": "pid$target:a.out:step:entry",
          "nested": "pid$target:a.out:step:entry, syscall::getppid:entry, profile-4999"}
in_guest = pytest.mark.guest(programs=["pressure.c"])
overloaded = pytest.mark.parametrize("probes", [*PROBES.values(), pytest.param(PROBES["nested"], marks=in_guest)],
                                     ids=[*PROBES, "nested in the guest"])


def drops(result, kind):
    return sum(int(count) for count in re.findall(rf"\[DTRACEDROP_{kind}\] (\d+) ", result.stderr))


def numbers(result):
    return [int(line) for line in result.lines if line.isdigit()]


def totals(result):
    """Of the lines `NAME=NUMBER`."""
    return {name: int(value) for name, value in re.findall(r"^(\w+)=(\d+)$", result.stdout, re.MULTILINE)}


@pytest.fixture
def press(fathom, compile_program):
    def press(script, load, *flags):
        return fathom.run(*KERNEL, "-n", script, *flags, "-c", f"{compile_program('pressure.c')} {load}", check=True)
    return press


@pytest.fixture
def call():
    """call(NUMBER...) fires OWN_CALL with each as arg0, all on one CPU."""
    def call(*serials):
        for serial in serials:
            ctypes.CDLL(None).syscall(SYS_GETPPID, ctypes.c_long(serial))

    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(usual)])
    yield call
    os.sched_setaffinity(0, usual)


def test_switch_reuses_a_small_buffer(fathom, call):
    tracer = fathom.start(*KERNEL, "-b1000", "-n",
                          f'BEGIN {{ trace("live"); }} {OWN_CALL} {{ printf("\\n%d", arg0); }}', ready="live")
    for first in range(0, 200, 10):
        call(*range(first, first + 10))
        tracer.wait_for_output(f"\n{first + 9}")
    result = tracer.stop()
    assert (numbers(result), result.stderr) == (list(range(200)), "")


def test_records_of_all_cpus_come_in_time_order(press):
    result = press(f'{CALL} {{ printf("%d\\n", timestamp); }}', "free 4 10000")
    assert (len(numbers(result)), result.stderr) == (40000, "")
    assert numbers(result) == sorted(numbers(result))


def test_fill_keeps_the_oldest_and_stops(press):
    result = press(f'{CALL} {{ printf("%d\\n", arg0); }} END {{ printf("last\\n"); }}', "shared 1 1000000000",
                   "-xbufpolicy=fill", "-b4k")
    assert result.lines == [*map(str, range(1, 4096 // 48 + 1)), "last"]
    assert drops(result, "PRINCIPAL") == 1


@pytest.mark.parametrize("size", [4096, 5000])
def test_a_ring_keeps_the_newest_whole_records(press, size):
    result = press(f'{CALL} {{ printf("%d %s\\n", arg0, substr("{"x" * 60}", 0, arg0 % 60 + 1)); }}'
                   'END { printf("last\\n"); }', "shared 1 10000", "-xbufpolicy=ring", f"-b{size}")
    kept = range(10001 - len(result.lines[:-1]), 10001)
    assert (result.lines, result.stderr) == ([f"{serial} {'x' * (serial % 60 + 1)}" for serial in kept] + ["last"], "")
    used = sum(56 + (serial % 60 + 1) // 8 * 8 + 8 for serial in kept)
    assert size - 128 < used <= size


def test_sigusr1_prints_a_ring_and_goes_on(fathom, call):
    tracer = fathom.start("-xengine=kernel", "-xbufpolicy=ring", "-b560", "-n",
                          f'{OWN_CALL} {{ printf("<%d>", arg0); }}')
    call(*range(100))
    assert "<" not in tracer.stdout
    tracer.signal(signal.SIGUSR1)
    tracer.wait_for_output("<99>")
    call(100, 101)
    assert re.findall(r"<(\d+)>", tracer.stop().stdout) == [str(serial) for serial in range(90, 102)]


def test_sigusr1_outlasts_a_firing_that_stalls(fathom, spawn, compile_program):
    tracer = fathom.start("-xengine=kernel", "-xbufpolicy=ring", "-n", 'BEGIN { trace("kept"); }', "-n",
                          f"syscall::getppid:entry /ppid == {os.getpid()}/ {{ trace(copyinstr(arg1)); }}")
    target = spawn(compile_program("pressure.c"), "stalled", 1500, 1)
    tracer.wait_until(lambda: not target.running or
                      "userfault" in "".join(procfs.read_all(f"/proc/{target.pid}/task/*/wchan").values()), "stalling")
    tracer.signal(signal.SIGUSR1)
    tracer.wait_for_output("kept")


def test_a_ring_read_while_it_is_written_gives_only_whole_records(fathom, spawn, compile_program):
    target = spawn(compile_program("pressure.c"), "shared", 1, 10**12)
    tracer = fathom.start("-xengine=kernel", "-xbufpolicy=ring", "-b1m", "-p", target.pid, "-n",
                          f'{CALL} {{ printf("<%d %s %d>", arg0, lltostr(arg0 % 1000 << arg0 % 40), -arg0); }}')
    for _ in range(5):
        before = len(tracer.stdout)
        tracer.wait_until(lambda: tracer.signal(signal.SIGUSR1) or len(tracer.stdout) > before, "printing the ring")
    result = tracer.stop()
    records = [[int(word) for word in record.split()] for record in re.findall(r"<(.*)>", result.stdout)]
    serials = [serial for serial, *_ in records]
    assert len(records) >= 5
    assert records == [[serial, serial % 1000 << serial % 40, -serial] for serial in serials]
    assert serials == sorted(set(serials)) and "damaged" not in result.stderr


@pytest.mark.parametrize("policy", ["switch", "fill", "ring"])
def test_end_has_room_whatever_came_before(press, policy):
    """END's records together are larger than the buffer."""
    ends = "".join(f'END {{ printf("end {index} %s\\n", "{"x" * 100}"); }}' for index in range(20))
    result = press(f'{CALL} {{ printf("%d\\n", arg0); }} {ends}', "free 2 10000", f"-xbufpolicy={policy}", "-b1k")
    assert result.lines[-20:] == [f"end {index} {'x' * 100}" for index in range(20)]


@pytest.mark.guest
@pytest.mark.parametrize("option, action", [("bufsize", "trace(7)"), ("aggsize", "@[7] = count()")])
def test_bufresize(fathom, tmp_path, option, action):
    """The tracer is in a cgroup with little memory, as in a container."""
    run(["mount", "-t", "cgroup2", "none", tmp_path], check=True)
    (tmp_path / "cgroup.subtree_control").write_text("+memory")
    (tmp_path / option).mkdir()
    (tmp_path / option / "memory.max").write_text("100M")
    command = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', tmp_path / option, fathom.path, *KERNEL,
               f"-x{option}=256m", "-n", f"tick-10ms {{ {action}; exit(0); }}"]
    automatic, manual = run(command), run([*command, "-xbufresize=manual"])
    run(["umount", tmp_path], check=True)
    assert (automatic.status, automatic.rows[0][0]) == (0, "7") and f"{option} lowered to" in automatic.stderr
    assert manual.status == 1 and f"cannot allocate {option}=" in manual.stderr


def test_a_variable_drop_names_the_holders(press):
    result = press(f"{CALL} {{ self->few = 1; many[arg0] = 1; freed[arg0] = 1; freed[arg0] = 0; }}", "free 1 5000",
                   "-xdynvarsize=16k")
    assert re.search(r"\d+ dynamic variable drops; the space is held by many \(\d+ values\)(, self->few \(1 value\))?; "
                     r".*raise dynvarsize", result.stderr)


def test_assigning_zero_frees_at_once(press):
    result = press(f"""struct pair {{ int a, b; }} pairs[int];
                       {CALL} {{ n[arg0] = 1; s[arg0] = "x"; pairs[arg0].b = 1; self->n[arg0] = 1; seen += n[arg0];
                                 n[arg0] = 0; s[arg0] = NULL; pairs[arg0] = 0; self->n[arg0] = 0; }}
                       END {{ printf("seen=%d\\n", seen); }}""", "free 4 20000", "-xdynvarsize=64k")
    assert (totals(result), result.stderr) == ({"seen": 80000}, "")


@pytest.mark.parametrize("company", ["", "sched:::off-cpu /pid == $target/ { self->late[1] = 1; }"],
                         ids=["at exit", "at the last switch"])
def test_a_threads_arrays_go_with_it(fathom, compile_program, company):
    """Threads reuse the kernel's task structures at once, so a value that stayed would be seen."""
    result = fathom.run(*KERNEL, "-xdynvarsize=256k", "-c", f"{compile_program('thread_churn.c')} 5000", "-n", f"""
        self int seen[int]; self string names[string];
        {CALL} {{ @[self->seen[7], self->names["a"] != NULL] = count();
                  self->seen[7] = 1; self->seen[arg0 + 7] = 1; self->names["a"] = "b"; }} {company}""", check=True)
    assert (result.rows, result.stderr) == ([["0", "0", "5000"], ["1", "1", "5000"]], "")


def test_a_key_that_threads_fight_over_spoils_no_other(press):
    """Each time that it is freed, its entry goes to a thread's own key, which is given the same value."""
    turn = """n[0] = -1; n[0] = -2; misread += n[0] > 0; n[0] = 0; n[tid] = -1; spoiled += n[tid] != -1; n[tid] = tid;
              n[tid] = 0;"""
    result = press(f'{CALL} {{ {turn * 4} }} END {{ printf("misread=%d\\nspoiled=%d\\n", misread, spoiled); }}',
                   "free 4 100000")
    assert (totals(result), result.stderr) == ({"misread": 0, "spoiled": 0}, "")


@overloaded
def test_records_add_up(press, probes):
    result = press(f'{probes} /pid == $target/ {{ printf("%d\\n", ++fired); }} END {{ printf("fired=%d\\n", fired); }}',
                   "free 6 5000", "-b2k")
    assert len(set(numbers(result))) == len(numbers(result))
    assert 0 < drops(result, "PRINCIPAL") == totals(result)["fired"] - len(numbers(result))
    assert totals(result)["fired"] + drops(result, "FIRING") >= 30000


@overloaded
def test_faults_add_up(press, probes):
    result = press(f'{probes} /pid == $target/ {{ x = 1 / (fired++ < 0); }} ERROR {{ errors++; }}'
                   'END { printf("fired=%d\\nerrors=%d\\n", fired, errors); }', "free 6 5000", "-b2k")
    assert drops(result, "PRINCIPAL") > 0
    assert totals(result)["fired"] == totals(result)["errors"]
    assert totals(result)["fired"] == result.stderr.count("divide-by-zero") + drops(result, "PRINCIPAL")


@overloaded
def test_aggregations_add_up(press, probes):
    result = press(f"""{probes} /pid == $target/ {{ @[fired++ % 500] = count(); @all = count(); }}
                       tick-3ms, END {{ printa("%@d\\n", @); trunc(@); }}
                       END {{ printf("fired=%d\\n", fired); printa("all=%@d\\n", @all); }}""",
                   "free 6 5000", "-xaggsize=4k")
    assert totals(result)["fired"] == totals(result)["all"]
    assert 0 < drops(result, "AGGREGATION") == totals(result)["fired"] - sum(numbers(result))


@overloaded
def test_variables_add_up(press, probes):
    result = press(f"""{probes} /pid == $target/ {{ this->n = ++fired; kept[this->n] = this->n;
                                                    stored += kept[this->n] == this->n; }}
                       {probes} /pid == $target && this->n % 16/ {{ kept[this->n] = 0; }}
                       END {{ printf("fired=%d\\nstored=%d\\n", fired, stored); }}""",
                   "free 6 5000", "-xdynvarsize=64k")
    assert 0 < drops(result, "DYNAMIC") == totals(result)["fired"] - totals(result)["stored"]


@overloaded
def test_speculations_add_up(press, probes):
    """Each has room for two of its three records. Threads that are preempted keep theirs from the others."""
    on = f"{probes} /pid == $target"
    result = press(f"""{on}/ {{ fired++; this->id = speculation(); granted += this->id != 0; }}
                       {f'{on} && this->id/ {{ speculate(this->id); printf("1%c", 10); }}' * 3}
                       {on} && this->id/ {{ commit(this->id); }}
                       END {{ printf("fired=%d\\ngranted=%d\\n", fired, granted); }}""",
                   "free 6 5000", "-xspecsize=100", "-b4k")
    fired, granted = totals(result)["fired"], totals(result)["granted"]
    assert fired == granted + drops(result, "SPECUNAVAIL") + drops(result, "SPECBUSY")
    assert drops(result, "SPEC") == granted
    assert 0 < drops(result, "PRINCIPAL") == 2 * granted - len(numbers(result))


@overloaded
def test_a_speculation_that_all_cpus_share_adds_up(press, probes):
    """A clause that finds the speculation closed does not run, so it counts itself after speculate()."""
    on = f"{probes} /pid == $target"
    result = press(f"""BEGIN {{ open = speculation(); }}
                       {on}/ {{ speculate(open); printf("%d\\n", ++fired); }}
                       {on} && turn++ % 50 == 0 && (this->next = speculation())/
                       {{ this->last = open; open = this->next; commit(this->last); }}
                       END {{ commit(1); commit(2); commit(3); commit(4); }}
                       END {{ printf("fired=%d\\n", fired); }}""", "free 6 5000", "-xnspec=4", "-xspecsize=2k")
    assert len(set(numbers(result))) == len(numbers(result)) > 0
    assert totals(result)["fired"] == len(numbers(result)) + drops(result, "SPEC") + drops(result, "PRINCIPAL")


def test_firings_that_find_no_scratch_area_add_up(press):
    """A thousand threads wait for a page inside the probe, and hold all the scratch areas."""
    result = press('pid$target:a.out:step:entry { @[copyinstr(arg1)] = count(); } END { printa("%@d\\n", @); }',
                   "stalled 1500 8")
    assert 0 < drops(result, "FIRING") == 12000 - sum(numbers(result)) < 4000


@pytest.mark.parametrize("mode", ["free", "shared"])
def test_system_calls_that_may_sleep_miss_nothing_under_load(press, mode):
    result = press(f"{CALL} {{ @[copyinstr(arg1)] = count(); }}", f"{mode} 8 20000")
    assert (result.rows, result.stderr) == ([["text", "160000"]], "")


@pytest.mark.parametrize("engine, probe", [("kernel", PROBES["syscall"]), ("process", PROBES["preempted"])])
def test_a_flood_of_records_drops_no_command(fathom, compile_program, engine, probe):
    script = f"""{probe} /pid == $target/ {{ @ = count(); printf("%d\\n", arg0); }}
        {probe} /pid == $target && arg0 % 1000 == 0/ {{ printa("so far %@d\\n", @); clear(@); }}"""
    result = fathom.trace(script, f"-xengine={engine}", "-xdroptags", "-b4k", "-xswitchrate=100s",
                          "-c", f"{compile_program('pressure.c')} shared 1 100000")
    counts = [int(row[2]) for row in result.rows if row[0] == "so"]
    assert len(counts) == 100 and sum(counts) == 100000
    assert drops(result, "PRINCIPAL") > 90000 and len(numbers(result)) + drops(result, "PRINCIPAL") == 100000


def bpf_memory(pid):
    return sum(int(size) for info in Path(f"/proc/{pid}/fdinfo").iterdir()
               for size in re.findall(r"^map_type:.*^memlock:\s+(\d+)", info.read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("online, most", [(None, 64 << 20), ("0", 64 << 20), ("0-479", 256 << 20)])
def test_memory_follows_the_cpus_that_are_online(fathom, spawn, tmp_path, online, most):
    lists = {"possible": "0-479", "online": online or Path("/sys/devices/system/cpu/online").read_text()}
    for name, cpus in lists.items():
        (tmp_path / name).write_text(cpus)
    mounts = "".join(f"mount --bind {tmp_path / name} /sys/devices/system/cpu/{name} && " for name in lists)
    script = OWN_CALL + ' { @[arg0] = count(); printf("%d %d\\n", cpu, *(char *)copyin(arg1, 1)); }'
    tracer = spawn("unshare", "-m", "sh", "-c", mounts + 'exec "$@"', "sh", fathom.path, "-qn", script,
                   "-n", 'BEGIN { printf("live\\n"); }')
    tracer.wait_for_output("live")
    assert 4 << 20 < bpf_memory(tracer.pid) < most * max(1, (0 if online else os.cpu_count()) // 4)
    usual = os.sched_getaffinity(0)
    for cpu in sorted(usual):
        os.sched_setaffinity(0, [cpu])
        ctypes.CDLL(None).syscall(SYS_GETPPID, ctypes.c_long(-1), b"*")
    os.sched_setaffinity(0, usual)
    assert tracer.stop().rows[1:] == [[str(cpu), "42"] for cpu in sorted(usual)] + [["-1", str(len(usual))]]
