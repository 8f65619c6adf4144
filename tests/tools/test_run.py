"""The tools of fathom run, each against the known work of tool_work.c. Several watch one run of it."""

import contextlib
import json
import os
import re
import signal
import socket
import struct
import sys
from pathlib import Path

import pytest

from harness import ROOT
from harness.disk import mounted_disk
from harness.pool import cgroup_path, in_cgroup
from harness.process import Process, run

IN_GUEST = pytest.mark.guest(programs=["tool_work.c"])
HAS_ALL_IN_GUEST = os.environ.get("FATHOM_TEST_FULL") or os.environ.get("FATHOM_GUEST")
KERNELS = ["here", *([pytest.param("guest", marks=IN_GUEST)] if HAS_ALL_IN_GUEST else [])]
LOCAL = "127.0.0.1"
# An interrupt can reach a tracepoint that is firing already, in any process.
HARMLESS = re.compile(r"fathom: tracing .*\n|.* dropped firings?;.*\n")


class Records(list):
    def __call__(self, members, **wanted):
        """Those members of each record that has the wanted values."""
        names = members.split()
        return [tuple(record[name] for name in names) if len(names) > 1 else record[members] for record in self
                if wanted.items() <= record.items() and record.keys() >= set(names)]


def parse(text):
    header, *records = (json.loads(line) for line in text.splitlines())
    assert header == {"type": "header", "version": 1}
    return Records(record for record in records if record["type"] != "drop")


def total(buckets):
    return sum(bucket["count"] for bucket in buckets)


@pytest.fixture(params=KERNELS)
def on_each_kernel():
    """The guest is slow, and so runs these only when FATHOM_TEST_FULL is set."""


@pytest.fixture
def observe(fathom, compile_program, tmp_path):
    """Gives the facts that the work printed, and what each tool saw. A stranger does the same work meanwhile."""
    def observe(parts, *tools, target=None, folder=tmp_path, prefix=(), has_stranger=True, then=lambda: None,
                after_each=lambda: None):
        with contextlib.ExitStack() as stack:
            def start(place, *before):
                place.mkdir()
                work = stack.enter_context(Process([*before, compile_program("tool_work.c"), place, *parts.split()]))
                work.wait_for_output("ready")
                return work

            works = [start(folder / "own", *prefix), *([start(folder / "other")] if has_stranger else [])]
            flags = ["-p", works[0].pid] if target is None else target
            tracers = [stack.enter_context(Process([fathom.path, "run", *tool.split(), *flags])) for tool in tools]
            for tracer in tracers:
                tracer.wait_until(lambda: "until Ctrl-C" in tracer.stderr, "tracing")
            for work in works:
                work.send()
                work.wait_for_output("done")
                after_each()
            then()
            results = [tracer.stop() for tracer in tracers]
            assert [(result.status, HARMLESS.sub("", result.stderr)) for result in results] == [(0, "")] * len(tools)
            facts = {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", works[0].stdout)}
            return {**facts, "pid": works[0].pid}, *(parse(result.stdout) if "--json" in tool else result
                                                     for tool, result in zip(tools, results))
    return observe


@pytest.mark.usefixtures("on_each_kernel")
def test_processes(observe):
    facts, execs, text, exits, threads, calls, by_process = observe(
        "processes", "execsnoop --json", "execsnoop", "exitsnoop --json", "threadsnoop --json", "syscount --json",
        "syscount --by-process --json")
    pid = facts["pid"]
    assert execs("pid ppid process error path arguments") == [
        (facts["short"], pid, "tool_work", "ENOENT", "/no/such/program", None),
        (facts["short"], pid, "false", None, "/bin/false", "false one two\nthree"),
        (facts["long"], pid, "true", None, "/bin/true", "true " + "x" * (20000 - execs("omitted_bytes")[0]))]
    assert len(text.lines) == 4 and text.lines[2].endswith(r"false one two\nthree") and "more bytes)" in text.lines[3]
    assert exits("pid how code signal") == [
        (facts["short"], "exited", 1, None), (facts["long"], "exited", 0, None),
        (facts["killed"], "killed", None, "SIGTERM")]
    assert threads("pid tid new_tid threads") == [(pid, pid, facts["thread"], 2)]
    assert calls("count errors", call="getsid") == [(100, 7)] and calls("count errors", call="execve") == [(3, 1)]
    assert sum(by_process("count")) == sum(calls("count"))
    assert set(by_process("pid")) == {facts[name] for name in ("pid", "short", "long", "killed")}


@pytest.mark.usefixtures("on_each_kernel")
def test_files(observe, tmp_path):
    facts, opens, text, stats, gone, top, slow, slower, syncs, counts, mappings = observe(
        "files", "opensnoop --json", "opensnoop --failed", "statsnoop --json", "filegone --json",
        "filetop --interval 0 --json", "fileslower --min-us 0 --json", "fileslower --min-us 1000000000 --json",
        "syncsnoop --json", "vfscount --json", "mmapsnoop --json")
    own = tmp_path / "own"
    notes = f"{own}/notes"
    assert opens("error mode path") == [
        (None, "both", notes), ("ENOENT", "read", f"{own}/far-away"), ("EFAULT", "read", "<unreadable>"),
        ("ENOENT", "write", f"{own}/two\nlines\033[2J"), (None, "path", f"{own}/inner"),
        (None, "write", f"{own}/inner/deep")]
    assert opens("pid fd flags")[:2] == [(facts["pid"], facts["fd"], os.O_RDWR | os.O_CREAT), (facts["pid"], None, 0)]
    assert [row[-1] for row in text.rows] == ["PATH", f"{own}/far-away", "<unreadable>", rf"{own}/two\nlines\033[2J"]
    assert stats("error path") == [(None, notes), ("ENOENT", f"{own}/absent")]
    assert gone("action error path new_path") == [
        ("rename", None, f"{own}/inner/deep", f"{own}/shallow"), ("remove", None, f"{own}/shallow", None),
        ("remove", "ENOENT", f"{own}/shallow", None), ("remove", None, f"{own}/inner", None)]
    assert top("bytes reads read_bytes writes written_bytes", path=notes) == [(1400, 1, 400, 2, 1000)]
    assert slow("call bytes", path=notes) == [("write", 9), ("write", 991), ("pread64", 400), ("fsync", 0)]
    assert slower("call") == []
    assert syncs("call error path") == [("fsync", None, notes)]
    assert {("open", 3), ("mkdir", 1), ("rename", 1), ("remove", 1), ("fsync", 1)} <= set(counts("operation count"))
    assert mappings("address bytes access sharing", path=notes) == [(facts["mapping"], 1000, "r--", "shared")]


@pytest.mark.usefixtures("on_each_kernel")
def test_the_scheduler(observe):
    def count_switches():
        pid = re.search(r"\d+", (own / "cgroup.procs").read_text())[0]
        switches.extend(re.findall(r"ctxt_switches:\s(\d+)", Path(f"/proc/{pid}/status").read_text()))

    switches = []
    with cgroup_path() as own:
        facts, latency, waits, turns, sleeps = observe(
            "scheduler", "runqlat --json", "runqslower --min-us 0 --json", "cpudist --json", "offcputime --json",
            target=["--cgroup", own], prefix=in_cgroup(own), then=count_switches)
    most = sum(map(int, switches)) + 2
    assert 20 <= total(latency("waited_us")[0]) <= most and 20 <= len(waits("tid")) <= most
    assert set(waits("tid")) == {facts["pid"]}
    assert 20 <= sum(total(buckets) for buckets in turns("ran_us")) <= most
    assert sum(2 * bucket["value"] * bucket["count"] for buckets in turns("ran_us") for bucket in buckets) >= 25000
    naps = [(time, kernel) for time, stack, kernel in sleeps("slept_us stack kernel_stack")
            if "take_naps" in str(stack)]
    assert sum(time for time, _ in naps) >= 50000 and "nanosleep" in str(naps[-1][1])


@pytest.mark.usefixtures("on_each_kernel")
def test_the_network(observe):
    facts, connects, accepts, lives, states, repeats, top, listens, datagrams = observe(
        "tcp udp", "tcpconnect --json", "tcpaccept --json", "tcplife --json", "tcpstates --json", "tcpretrans --json",
        "tcptop --interval 0 --json", "solisten --json", "udptop --interval 0 --json")
    pid, port, caller = facts["pid"], facts["port"], facts["caller_port"]
    assert connects("pid remote_address remote_port result") == [
        (pid, LOCAL, port, "connected"), (pid, LOCAL, facts["deaf_port"], "ECONNREFUSED"),
        (facts["routeless"], LOCAL, 9, "ENETUNREACH")]
    assert connects("local_port")[0] == caller
    assert accepts("pid local_port remote_address remote_port error") == [(pid, port, LOCAL, caller, None)]
    ends = {(pid, caller, port, 1000, 300), (pid, port, caller, 300, 1000)}
    assert set(lives("pid local_port remote_port sent_bytes received_bytes")) == ends and len(lives) == 2
    assert set(top("pid local_port remote_port sent_bytes received_bytes")) == ends
    assert all(0 < lasted <= ended for lasted, ended in lives("lasted_ms time_ms"))
    assert states("to", local_port=port) == ["listen", "established", "close-wait", "last-ack", "closed"]
    assert states("to", remote_port=facts["deaf_port"]) == ["syn-sent", "closed"] and set(states("pid")) == {pid}
    assert repeats("pid local_port state unacknowledged_bytes")[0] == (pid, caller, "established", 1000)
    assert set(repeats("pid")) == {pid}
    assert listens("address port backlog error") == [(LOCAL, port, 7, None), (LOCAL, port, None, "EADDRINUSE")]
    assert datagrams("pid bytes datagrams", direction="sent", remote_port=facts["udp_port"]) == [(pid, 300, 3)]
    assert datagrams("pid bytes datagrams", direction="received", local_port=facts["udp_port"]) == [(pid, 300, 3)]
    assert len(datagrams) == 2


@pytest.mark.usefixtures("on_each_kernel")
def test_a_connection_from_before_the_run_has_its_owner_though_that_never_uses_it(fathom, spawn):
    holder = spawn(sys.executable, "-c", r"""if True:
        import resource, socket, sys
        resource.setrlimit(resource.RLIMIT_NOFILE, (4200, 4200))
        open("/proc/self/comm", "w").write('a"; }\\')
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        held = [listener.accept()[0], *(socket.socket() for _ in range(4100))]
        print("ready", flush=True)
        sys.stdin.read()""")
    holder.wait_for_output("\n")
    with socket.create_connection((LOCAL, int(holder.stdout))) as caller:
        holder.wait_for_output("ready")
        tracer = spawn(fathom.path, "run", "tcplife", "--json", "-p", holder.pid)
        tracer.wait_for_output("header")
        caller.send(b"unread")
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    tracer.wait_for_output("connection")
    result = tracer.stop()
    assert parse(result.stdout)("pid process received_bytes lasted_ms") == [(holder.pid, 'a"; }\\', 6, None)]
    assert "102 of 4102 sockets" in result.stderr


@pytest.mark.usefixtures("on_each_kernel")
def test_signals_and_faults(observe):
    def signal_from_outside():
        os.kill(int(re.search(r"\d+", (own / "cgroup.procs").read_text())[0]), signal.SIGWINCH)

    with cgroup_path() as own:
        facts, kills, signals, faults = observe(
            "signals memory", "killsnoop --json", "sigsnoop --json", "faults --json",
            target=["--cgroup", own], prefix=in_cgroup(own), then=signal_from_outside)
    pid = facts["pid"]
    assert kills("pid call to signal error") == [
        (pid, "kill", pid, "SIGUSR1", None), (pid, "tgkill", pid, "SIG99", "EINVAL")]
    assert signals("sender_pid pid signal fate") == [
        (pid, pid, "SIGUSR1", "ignored"), (None, pid, "SIGALRM", "queued"), (None, pid, "SIGCHLD", "ignored"),
        (os.getpid(), pid, "SIGWINCH", "ignored")]
    assert 1000 <= faults("unmapped", pid=facts["toucher"])[0] < 1100 and set(faults("pid")) == {pid, facts["toucher"]}


@pytest.mark.usefixtures("on_each_kernel")
def test_locks(observe):
    facts, locks, futexes = observe("locks", "locksnoop --json", "futexctn --json")
    [(lock, thread, stack, waited)] = locks("lock tid stack waited_us")
    assert (lock, thread) == ("tool_work`ledger_lock", facts["waiter"])
    assert "want_lock" in str(stack) and waited >= 20000
    lock, thread, stack, held = max(locks("lock tid stack held_us"), key=lambda row: row[1] == facts["pid"])
    assert (lock, thread) == ("tool_work`ledger_lock", facts["pid"])
    assert "keep_waiting" in str(stack) and held >= 20000
    [(lock, thread, holder, place)] = locks("lock tid holder_tid locked_at")
    assert (lock, thread, holder) == ("tool_work`forgotten_lock", facts["stuck"], facts["pid"])
    assert "keep_waiting" in place
    assert "keep_waiting" in locks("locked_at", type="holder", tid=facts["pid"])[0]
    assert "quiet_lock" not in str(locks)
    [(stack, waited)] = futexes("stack waited_us", futex="tool_work`ledger_lock")
    assert "want_lock" in str(stack) and waited >= 20000 and futexes("count", type="unfinished") == [1]


@pytest.mark.guest(programs=["lock_waiter.c"])
def test_the_kernels_locks(fathom, compile_program):
    locks = parse(fathom.run("run", "klockstat", "--min-us", 100000, "--json", "--", compile_program("lock_waiter.c"),
                             check=True).stdout)
    assert "fdget_pos" in str(locks("kernel_stack", kind="mutex")) and locks("waits", kind="rwsem") == [1]


@IN_GUEST
def test_disks(observe, tmp_path):
    with mounted_disk(tmp_path):
        facts, requests, latency, top, sizes = observe(
            "disk", "biosnoop --json", "biolatency --json", "biotop --interval 0 --json", "bitesize --json",
            after_each=os.sync)
        # Now the two files are written back together, and can be merged into one request.
        (tmp_path / "again").mkdir()
        _, merged = observe("disk", "biotop --interval 0 --json", folder=tmp_path / "again", then=os.sync)
    assert set(requests("pid process device error")) == {(facts["pid"], "tool_work", "vda", None)}
    assert 4096 in requests("bytes", direction="read") and sum(requests("bytes", direction="write", path=None)) == 8192
    assert sum(requests("bytes", path=f"{tmp_path}/own/cached")) == 32768
    assert top("bytes", direction="write") == merged("bytes", direction="write") == [32768 + 8192]
    assert top("bytes", direction="read") == [sum(requests("bytes", direction="read"))]
    for direction in ("read", "write"):
        each = requests("bytes", direction=direction)
        assert total(latency("took_us", disk="vda", direction=direction, outcome="done")[0]) == len(each)
        assert top("pid requests errors", direction=direction) == [(facts["pid"], len(each), 0)]
        assert {bucket["value"] for bucket in sizes("bytes", direction=direction)[0]} == {
            1 << size.bit_length() - 1 for size in each}


@IN_GUEST
def test_a_shortage_of_memory_in_a_run_of_the_whole_machine(observe):
    with cgroup_path() as own:
        prefix = in_cgroup(own)
        (own.parent / "cgroup.subtree_control").write_text("+memory")
        (own / "memory.max").write_text("8M")
        facts, kills, stalls = observe("hunger", "oomkill --json", "drsnoop --json", target=[], prefix=prefix,
                                       has_stranger=False)
    assert kills("pid process asker_pid asker_cgroup") == [
        (facts["hungry"], "tool_work", facts["hungry"], f"/{own.name}")]
    assert 5000 < kills("resident_kb")[0] < 11000
    assert set(stalls("short", pid=facts["hungry"])) == {"cgroup"}


def tool_names(fathom):
    return [tool["name"] for tool in json.loads(fathom.run("run", "--list", "--json", check=True).stdout)["tools"]]


def test_each_tool_is_listed_documented_and_tested(fathom):
    names = tool_names(fathom)
    assert sorted(names) == sorted(path.stem for path in (ROOT / "lib/tools").glob("*.d"))
    assert [row[0] for row in fathom.run("run", "--list", check=True).rows if len(row) > 1] == names
    for name in names:
        assert f"| `{name}` |" in (ROOT / "docs/tools.md").read_text() and f'"{name}' in Path(__file__).read_text()
        assert fathom.run("run", name, "--help", check=True).stdout.startswith(f"Usage: fathom run {name} ")


def test_each_script_that_is_shown_compiles(fathom):
    for name in tool_names(fathom):
        script = fathom.run("run", name, "--show-script", check=True).stdout
        assert fathom.run("-es", "-", "-c", "true", stdin=script, check=True).stderr == ""


def test_a_script_that_is_shown_has_its_flags_and_runs(fathom, tmp_path):
    script = fathom.run("run", "opensnoop", "--failed", "--show-script", check=True).stdout
    result = fathom.run("-s", "-", "-c", "sh -c 'cat /dev/null absent; true'", stdin=script, cwd=tmp_path,
                        env={"LC_ALL": "C"}, check=True)
    assert f"{tmp_path}/absent" in result.stdout and {row[4] for row in result.rows} == {"ERROR", "ENOENT"}


def test_a_command_is_traced_from_its_loader_on_and_its_file_is_replaced(fathom, tmp_path):
    (tmp_path / "out.json").write_text("old\n" * 10000)
    fathom.run("run", "opensnoop", "-o", tmp_path / "out.json", "--", "true", check=True)
    assert "libc.so.6" in str(parse((tmp_path / "out.json").read_text())("path"))


def test_each_interval_reports_what_is_new(fathom, spawn, compile_program, tmp_path):
    work = spawn(compile_program("tool_work.c"), tmp_path, "processes")
    work.wait_for_output("ready")
    tracer = spawn(fathom.path, "run", "syscount", "--interval", 1, "--json", "-x", "follow=no", "-p", work.pid)
    tracer.wait_for_output("header")
    work.send()
    work.wait_for_output("done")
    tracer.wait_for_output("getsid")
    calls = parse(tracer.stop().stdout)
    assert sum(calls("count", call="getsid")) == 100 and calls("count", call="execve") == []


def test_a_tool_is_no_command(fathom):
    assert "did you mean run execsnoop?" in fathom.run("execsnoop", "--", "true").stderr


def test_a_name_chooses_processes_and_a_duration_ends_the_run(fathom, spawn, tmp_path):
    program = tmp_path / f"nap{os.getpid()}"
    run(["cp", "/bin/sh", program], check=True)
    spawn(program, "-c", "for i in $(seq 3000); do sleep 0.02; done")
    tracer = spawn(fathom.path, "run", "execsnoop", "--name", program.name)
    tracer.wait_for_output("sleep 0.02")
    assert {row[-2] for row in tracer.stop().rows[1:]} <= {"sleep", "seq"}
    assert fathom.run("run", "syscount", "--name", program.name, "--duration", "10ms").status == 0


@pytest.mark.parametrize("words, message", [
    ("opensnop -- true", "did you mean opensnoop?"), ("biolatency-bpfcc -- true", "did you mean biolatency?"),
    ("zzz", "--list"), ("", "needs a tool's name"), ("--json execsnoop -- true", "name first"),
    ("opensnoop --faild -- true", "did you mean --failed?"),
    ("fileslower --min-us soon -- true", "takes a whole number"),
    pytest.param("locksnoop", "needs a target", marks=pytest.mark.guest)])
def test_a_misuse_is_explained(fathom, words, message):
    result = fathom.run("run", *words.split())
    assert result.status == 2 and message in result.stderr
