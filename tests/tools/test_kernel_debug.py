"""fathom kernel debug, --remote and --vmcore, and analyze of a kernel, against a real guest.

A boot is costly, so each kernel has one, and a fixture takes it through its life: the steps of docs/drivers.md, a
time in which it idles, an oops, and a panic. Each test asks for the stage that it needs, and they are in that order.
"""

import contextlib
import json
import mmap
import os
import pty
import re
import select
import shlex
import shutil
import signal
import struct
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from harness import BUILD, ROOT
from harness.debugged_guest import PATIENCE, PROMPT, Debugger, kernel, objects
from harness.driver import build_driver, build_module
from harness.process import FATHOM, Process, run

IS_FULL = os.environ.get("FATHOM_TEST_FULL")
SERIES = ["6.1", "6.12"] if IS_FULL else ["6.1"]
PAGE = (ROOT / "docs/drivers.md").read_text().split("\n## Stop and step it\n")[1]
SHELL_STEPS = [shlex.split(line) for line in re.findall(r"^    \$ (.*)", PAGE, re.MULTILINE)]
FAULTY = ROOT / "tests/programs/faulty.c"
FAULT_LINE = next(number for number, line in enumerate(FAULTY.read_text().splitlines(), 1) if "the fault" in line)
REPORTS = [["ps"], ["print", "struct", "task_struct"], ["print", "struct", "hello_greeting"], ["syscalls"],
           ["print", "struct", "file_operations", "hello_operations"], ["dis", "hello_ioctl"], ["log", "--once"]]


def start_guest(series, socket, job):
    """As the page starts it, but for the kernel, the socket, and less memory to dump."""
    assert SHELL_STEPS[0][:4] == ["scripts/guest", "--debug", "/tmp/guest.sock", "--wait"]
    command = SHELL_STEPS[0][4].replace("6.1", series) + job
    return Process([ROOT / "scripts/guest", "--kernel", series, "--memory", 384, "--timeout", 1800, "--debug", socket,
                    "--wait", command], cwd=ROOT)


def wait_for_hold(process):
    process.wait_until(lambda: "the guest waits for a debugger" in process.stderr, "booting", PATIENCE)


def shown_steps(section):
    """Each command of the page's section, with the lines that it is shown to print."""
    text = PAGE.split("\n## Read a panic\n")[section]
    steps = re.findall(r"^    \(fathom\) (.*)\n((?:    (?!\(fathom\)|\$).*\n)*)", text, re.MULTILINE)
    return [(command, [line.strip() for line in shown.splitlines() if line.strip() != "..."])
            for command, shown in steps]


def assert_shown(shown, printed):
    """The page's lines are among those printed, in order, but for addresses, ids and which CPU it was."""
    def plain(line):
        varying = r"\b(0x)?[0-9a-f]{12,16}\b|(?<=\+)0x\w+|(?<=pid )\d+|(?<=CPU )\d|^\d+ +\d+ +\d+|(?<=#)\d+"
        return re.sub(varying, "N", line).split()
    rest = iter(map(plain, printed))
    for line in shown:
        assert plain(line) in rest, "\n".join([line, "is not in", *printed])


def walk_through(series, socket, cache):
    """Gives what each command printed."""
    assert SHELL_STEPS[1] == "fathom kernel debug --remote /tmp/guest.sock --modules build/driver/6.1".split()
    with Debugger("--remote", socket, "--modules", f"build/driver/{series}", cwd=ROOT, cache=cache) as debugger:
        assert debugger.greeting[0].startswith(f"Linux {series}.")
        *steps, last = shown_steps(0)
        answers = [(command, shown, debugger.ask(command)) for command, shown in steps]
        assert last[0] == "quit"
        debugger.send("quit\n")
        result = debugger.wait()
    assert (result.status, result.stderr) == (0, "")
    return answers


class Guest:
    """After the page's job, it runs each script that it is handed."""

    def __init__(self, series, stack):
        self.series = series
        self.driver = build_driver(series)
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.scripts = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        self.socket, self.cache = self.scratch / "stub", self.scratch / "cache"
        self.count = 0
        job = (f"; echo job ended with $?; for ((n = 1; ; n++)); do until [ -e {self.scripts}/$n ]; "
               f"do sleep 0.2; done; echo began $n; . {self.scripts}/$n; echo ended $n; done")
        self.process = stack.enter_context(start_guest(series, self.socket, job))
        stack.callback(self.process.stop, signal.SIGTERM)
        wait_for_hold(self.process)
        self.answers = walk_through(series, self.socket, self.cache)
        self.process.wait_for_output("job ended", PATIENCE)

    def begin(self, script):
        self.count += 1
        (self.scripts / "next").write_text(script)
        (self.scripts / "next").rename(self.scripts / str(self.count))

    def finish(self):
        self.process.wait_for_output(f"ended {self.count}\n", PATIENCE)
        return self.process.stdout.split(f"began {self.count}\n")[1].removesuffix(f"ended {self.count}\n")

    def run(self, script):
        self.begin(script)
        return self.finish()

    def debugger(self):
        return Debugger("--remote", self.socket, cwd=self.driver, cache=self.cache)

    def kernel(self, *arguments, **options):
        return kernel(*arguments, "--remote", self.socket, cache=self.cache, **options)

    def assert_runs_freely(self):
        """A breakpoint that was left behind would stop it here."""
        assert self.run("./greet") == "hello, world\n"


@pytest.fixture(scope="module", params=SERIES)
def guest(request):
    with contextlib.ExitStack() as stack:
        yield Guest(request.param, stack)


def test_the_walk_through(guest):
    for _, shown, printed in guest.answers:
        assert_shown(shown, printed)
    answers = {command: printed for command, _, printed in guest.answers}
    assert answers["break"][1].endswith("it has stopped the guest 1 time.")  # though greet makes two ioctls
    assert answers["print args[1]"] == ["(unsigned int)3223349249 (0xc0206801)"]
    assert len([line for line in answers["dis x64_sys_call"] if "_sys_" in line]) > 300
    assert guest.process.stdout.startswith("hello, world\njob ended with 0\n")


def test_it_agrees_with_fathom_inside(guest):
    inside = guest.run("".join(f"../../fathom kernel {shlex.join(report)} --json\n" for report in REPORTS))
    tasks, *reports = [json.loads(line) for line in inside.splitlines()]
    remote_tasks, *remote = [each for report in REPORTS for each in objects(guest.kernel(*report, "--json"))]
    assert remote[:len(reports)] == reports  # the log may have grown
    assert any(each.get("message") == "hello: loaded" for each in remote)

    def lasting(report):
        return {(task["pid"], task["tid"], task["ppid"], task["address"], task["command"]) for task in report["tasks"]
                if not re.match("kworker|sleep|fathom|bash", task["command"])}
    assert lasting(remote_tasks) == lasting(tasks) and len(lasting(tasks)) > 20
    assert {task["hidden"] for task in remote_tasks["tasks"]} == {None}


def test_every_sleeping_task_has_a_whole_stack(guest):
    result = guest.kernel("ps", "--stacks", "--json")
    assert len(result.stderr.splitlines()) <= 2  # each CPU may be at an instruction that has no ORC entry
    tasks = json.loads(result.stdout)["tasks"]
    stacks = {task["pid"]: [frame.split("+")[0] for frame in task["stack"]] for task in tasks}
    inside = re.findall(r"\] (\w+)\+", guest.run("cat /proc/1/stack"))
    assert len(inside) >= 4 and stacks[1][-len(inside):] == [f"vmlinux`{name}" for name in inside]
    assert "vmlinux`kthreadd" in stacks[2]


def test_the_cache_is_used_and_a_damaged_one_is_replaced(guest):
    (file,) = (guest.cache / "fathom").iterdir()
    assert re.fullmatch(r"[0-9a-f]{40}\.tables", file.name)
    whole, inode = file.read_bytes(), file.stat().st_ino
    expected = objects(guest.kernel("print", "struct", "file", "--json"))
    assert file.stat().st_ino == inode
    for damaged in (whole[:len(whole) // 2], whole.replace(b"\0f_flags\0", b"\0f_flogs\0")):
        file.write_bytes(damaged)
        assert objects(guest.kernel("print", "struct", "file", "--json")) == expected
        assert file.read_bytes() == whole


EXPRESSIONS = ["args[1] >> 16", "-7 / 2", "(int)args[1] % 7", "(char)args[1] < 0 ? 1 : ~0u", "(int)args[1] >> pid % 2",
               "args[0]->f_inode->i_rdev >> 20", "args[0]->f_op->open != NULL ^^ args[1] > 5", "curthread->comm[2]",
               "curthread->in_execve + curthread->sched_reset_on_fork", "pid == tid && ppid < pid", "uid + gid",
               "strlen(copyinstr(args[2]))", "*(char *)copyin(args[2] + 1, 1)", "ntohl(args[1]) + ntohs(args[1])",
               'execname < "hello"', 'strstr(execname, "ee") == "eet"', "strlen(strjoin(probemod, probefunc))",
               "(xlate<psinfo_t>(curthread)).pr_pid == pid", "sizeof (struct file)", "execname[1]",
               "(uintptr_t)&args[0]->f_mode - (uintptr_t)args[0]", "per_cpu(&`runqueues)->curr == curthread"]


def test_expressions_mean_what_they_do_in_a_probe(guest):
    expressions = [f"(long)({each})" for each in EXPRESSIONS]
    script = "".join(f'printf("%d\\n", {each});' for each in expressions)
    with guest.debugger() as debugger:
        debugger.ask("break hello_say")
        debugger.ask("break hello_ioctl if args[1] == 0xc0206801")
        guest.begin(shlex.join([str(BUILD / "fathom"), "-qn", f"fbt:hello:hello_ioctl:entry /args[1] == 0xc0206801/ "
                                f"{{ {script} }}", "-c", "./greet"]))
        assert debugger.ask("continue")[0] == "Breakpoint 2"
        values = [re.fullmatch(r"\(long\)(-?\d+).*", debugger.ask(f"print {each}")[0])[1] for each in expressions]
        assert debugger.ask("print args[0]->f_path.dentry->d_name.name")[0].endswith(' "hello"')
        assert debugger.ask("print `init_task.comm")[0].endswith('"swapper/0"')
        assert debugger.ask("print struct hello_greeting")[0] == "struct hello_greeting: 32 bytes"
        assert debugger.wait().status == 0  # at the end of its input
    probed = [line for line in guest.finish().splitlines() if line not in ("", "hello, world")]
    assert dict(zip(EXPRESSIONS, values)) == dict(zip(EXPRESSIONS, probed, strict=True))


def test_stepping_and_watching(guest):
    with guest.debugger() as debugger:
        assert debugger.ask("break hello_open") == ["Breakpoint 1 at hello`hello_open."]
        guest.begin("./greet")
        assert debugger.ask("continue")[1].endswith("in hello`hello_open at hello.c:12")
        assert debugger.ask("watch args[1]->f_mode")[0].startswith("Watchpoint 2 on args[1]->f_mode, 4 bytes at 0xffff")
        change, place, _ = debugger.ask("continue")
        before, after = map(int, re.findall(r"\(fmode_t\)(\d+)", change))
        assert before & 4 and not after & 4 and "vmlinux`nonseekable_open+" in place  # FMODE_LSEEK
        debugger.ask("delete 1 2")
        assert debugger.ask("finish")[-1] == "Returned (int)0"

        debugger.ask("break hello_ioctl")
        debugger.ask("continue")
        assert debugger.ask("print args[1]") == ["(unsigned int)21505 (0x5401)"]  # TCGETS
        assert debugger.ask("finish")[-1] == "Returned (long)-25 (0xffffffffffffffe7)"  # ENOTTY
        debugger.ask("continue")
        assert debugger.ask("step")[0].startswith("30 ")
        assert debugger.ask("step") == ["hello`hello_say at hello.c:18", "18  {"]
        debugger.ask("break hello.c:24")
        lines = []
        while lines[-1:] != ["Breakpoint 4"]:
            lines.append(debugger.ask("next")[0])
            assert len(lines) < 8 and (lines[-1] == "Breakpoint 4" or 18 <= int(lines[-1].split()[0]) <= 22)
        assert debugger.ask("next")[0].startswith("25 ")

        listing = debugger.ask("dis")
        current = next(index for index, line in enumerate(listing) if line.startswith("=>"))
        assert debugger.ask("nexti 2") == listing[current + 1:current + 3]
        assert f"rip   {listing[current + 2].split()[0]}" in "\n".join(debugger.ask("registers"))
        assert debugger.ask("next")[0].startswith("vmlinux`__x64_sys_ioctl+")
        assert debugger.wait().stderr == ""
    assert guest.finish() == "hello, world\n"


def test_a_breakpoint_leaves_and_comes_back_with_its_module(guest):
    with guest.debugger() as debugger:
        assert "waits for a module" in debugger.ask("break hello`hello_init")[0]  # which has been freed
        debugger.ask("break hello_exit")
        guest.begin("for n_ in 1 2; do rmmod hello; insmod hello.ko; done")
        assert [debugger.ask("continue")[0] for _ in range(4)] == ["Breakpoint 2", "Breakpoint 1"] * 2
        assert debugger.wait().status == 0
    guest.finish()


def test_a_function_that_its_module_lacks_stops_the_guest(guest):
    with guest.debugger() as debugger:
        debugger.ask("break hello`hello_nothing")
        guest.begin("rmmod hello; insmod hello.ko")
        debugger.send("continue\n")
        result = debugger.wait(PATIENCE)
    assert result.status == 1 and "breakpoint 1: hello has no function hello_nothing" in result.stderr
    guest.finish()


def test_ctrl_c_and_stepping_a_halted_cpu(guest):
    with guest.debugger() as debugger:
        for _ in range(100):
            debugger.begin("continue")
            debugger.signal(signal.SIGINT)
            assert debugger.answer()[0] == "Interrupted"
            idle = re.search(r"CPU (\d), swapper.*`(\w*native_safe_halt)", "\n".join(debugger.ask("cpu")))
            if idle:
                break
            debugger.ask("watch jiffies")
            debugger.ask("continue")
            debugger.ask("delete")
        assert debugger.ask(f"cpu {idle[1]}")[0].startswith(f"CPU {idle[1]}, swapper/{idle[1]} (pid 0)")
        assert any("vmlinux`do_idle+" in line for line in debugger.ask("stack"))
        before = debugger.ask("registers")
        debugger.ask("step")
        assert debugger.ask("print cpu") == [f"(int){idle[1]}"] and debugger.ask("registers") != before

        halt = next(line for line in debugger.ask(f"dis {idle[2]}") if line.endswith(" hlt"))
        debugger.ask(f"break {halt.removeprefix('=>').split()[0]}")
        for _ in range(3):
            assert debugger.ask("continue")[-1].endswith(" hlt")
        assert debugger.wait().status == 0


@pytest.mark.parametrize("number, is_running", [(signal.SIGTERM, True), (signal.SIGTERM, False), (signal.SIGHUP, True)])
def test_a_signal_lets_the_guest_go(guest, number, is_running):
    with guest.debugger() as debugger:
        debugger.ask("break hello_open")
        debugger.ask("watch jiffies if 0" if number == signal.SIGHUP else "break hello_ioctl")
        if is_running:
            debugger.begin("continue")
        debugger.signal(number)
        debugger.wait_until(lambda: not debugger.running, "exiting")
        result = debugger.wait()
    assert (result.status, result.stderr) == (0, "")
    guest.assert_runs_freely()


def test_the_next_debugger_clears_what_a_killed_one_left(guest):
    with guest.debugger() as debugger:
        debugger.ask("break hello_open")
        guest.begin("./greet")
        debugger.ask("continue")
    assert guest.kernel("memory", "jiffies", "1").status == 0
    assert guest.finish() == "hello, world\n"
    guest.assert_runs_freely()


def test_a_second_debugger_is_told_and_does_not_stop_the_guest_later(guest):
    with guest.debugger() as debugger:
        second = guest.kernel("ps")
        assert second.status == 1 and "another debugger is attached" in second.stderr
        assert debugger.wait().status == 0
    guest.assert_runs_freely()


@pytest.mark.parametrize("command, message", [
    ("brek x", 'there is no command "brek"; did you mean break?'),
    ("break vmlinux`vfs_raed", "no function vfs_raed; it may have been inlined. Or did you mean vfs_read?"),
    ("break jiffies", "jiffies is not a function"),
    ("break hello_say+7", "no instruction starts at hello_say+7"),
    ("break hello_ioctl if args[3]", "BTF gives this function 3 typed arguments"),
    ("break hello_ioctl if args[0]->f_flag", "struct file has no member named 'f_flag'"),
    ("break later`later_init if args[0] ==", "expected an expression at the end"),
    ("watch init_task", "from 1 to 8 can be watched"),
    ("print *(int *)0", "0x0 is not mapped"),
    ("print `jiffies = 0", "cannot"),
    ("print timestamp", "timestamp needs a running kernel"),
    ("memory 0xffffffffff5fc000 1", "belongs to a device"),  # the I/O APIC, in the fixmap
])
def test_a_bad_command_ends_a_file_with_its_cause(guest, tmp_path, command, message):
    file = tmp_path / "commands"
    file.write_bytes(f"\ufeff# saved on Windows\r\nbreak hello_open\r\n\r\n{command}\r\ncontinue\r\n".encode())
    result = guest.kernel("debug", "--commands", file)
    assert result.status == 1 and result.stderr.startswith(f"fathom: {file}:4: ") and message in result.stderr


def test_the_prompt_at_a_terminal(guest):
    master, slave = pty.openpty()
    seen = ""

    def press(keys, expected):
        nonlocal seen
        seen = ""
        os.write(master, keys.encode())
        while not re.search(expected, seen, re.DOTALL):
            assert select.select([master], [], [], PATIENCE)[0], seen
            seen += os.read(master, 4096).decode()

    def enter(keys, expected):
        press(keys, expected + ".*" + re.escape(PROMPT) + "$")
        while termios.tcgetattr(slave)[3] & termios.ICANON:  # the editor takes the terminal after it has prompted
            select.select([], [], [], 0.01)

    environment = {**os.environ, "TERM": "xterm", "XDG_CACHE_HOME": str(guest.cache)}
    with subprocess.Popen(["setsid", "--ctty", FATHOM, "kernel", "debug", "--remote", guest.socket], stdin=slave,
                          stdout=slave, stderr=slave, env=environment) as process:
        try:
            enter("", "is stopped")
            enter("brea\thello_io\t\n", "Breakpoint 1 at hello`hello_ioctl")
            enter("print `init_task.real_par\t->tgi\t + 70\n", r"\(pid_t\)70")
            enter("\x1b[A0\n", r"\(pid_t\)700")
            enter("nonsense\n", "there is no command")
            press("break hello_o\t", "pen")
            enter("\x03", "\n")
            press("continue\n", "\n")
            while not termios.tcgetattr(slave)[3] & termios.ICANON:
                select.select([], [], [], 0.01)
            enter("\x03", "Interrupted")
            os.write(master, b"\x04")
            assert process.wait(PATIENCE) == 0
            assert termios.tcgetattr(slave)[3] & termios.ICANON
        finally:
            process.kill()
            os.close(master)
            os.close(slave)
    guest.assert_runs_freely()


@pytest.fixture(scope="module")
def faulty(guest):
    folder = build_module(FAULTY, guest.series)
    guest.run(f"insmod {folder}/faulty.ko")
    return folder


def analyze(dump, *arguments, cwd):
    return run([FATHOM, "analyze", dump, *arguments], cwd=cwd)


def test_an_oops_that_the_kernel_survived(guest, faulty):
    forged = "Kernel panic - not syncing: forged"
    guest.run(f"/bin/echo 1 >/sys/module/faulty/parameters/fault; echo '{forged}' >/dev/kmsg")
    dump = guest.scratch / "oops"
    assert guest.kernel("debug", stdin=f"monitor dump-guest-memory {dump}\n").status == 0
    (report,) = objects(analyze(dump, "--json", cwd=faulty))
    dump.unlink()
    assert report["verdict"] == "null-dereference" and report["summary"].endswith("The kernel has not panicked.")
    assert report["crash"].items() >= {"panicked": False, "message": None, "address": "0x8", "function": "faulty_store",
                                       "module": "faulty"}.items()
    assert [frame["function"] for frame in report["stacks"][0]["frames"][:2]] == ["faulty_store", "faulty_set"]


@pytest.fixture(scope="module")
def vmcore(guest, faulty):
    """The oops before has left the parameters of its module locked, so this one is of a copy."""
    source = guest.scratch / "flawed.c"
    source.write_text(FAULTY.read_text())
    os.utime(source, (FAULTY.stat().st_mtime,) * 2)
    folder = build_module(source, guest.series)
    dump = guest.scratch / "vmcore"
    ((command, _),) = shown_steps(1)
    with guest.debugger() as debugger:
        debugger.ask("break flawed`faulty_set")
        guest.begin(f"echo 1 >/proc/sys/kernel/panic_on_oops; insmod {folder}/flawed.ko fault=1")
        assert debugger.ask("continue")[0] == "Breakpoint 1"  # before the module's init
        assert debugger.ask("continue")[0] == "The kernel is about to panic"
        debugger.ask(f"monitor dump-guest-memory {dump}.early")
        while not any("end Kernel panic" in line for line in debugger.ask("log")):
            debugger.ask("break _printk")
            debugger.ask("continue")
            debugger.ask("delete")
            debugger.ask("finish")
        assert debugger.ask(command.replace("/tmp/vmcore", str(dump))) == []
        assert debugger.ask(f"monitor dump-guest-memory -z {dump}.z") == []
        debugger.send("monitor quit\n")
        result = debugger.wait()
    assert result.status == 1 and "lost the stub" in result.stderr
    return dump, folder


def test_a_panic_is_explained(vmcore):
    dump, folder = vmcore
    assert SHELL_STEPS[2] == ["fathom", "analyze", "/tmp/vmcore"]
    shown = PAGE.split("$ fathom analyze /tmp/vmcore\n")[1].split("\n\n`")[0].splitlines()
    assert_shown([line.strip() for line in shown if line.strip() not in ("", "...")], analyze(dump, cwd=folder).lines)

    (report,) = objects(analyze(dump, "--json", cwd=folder))
    assert report["verdict"] == "null-dereference"
    assert report["crash"].items() >= {"panicked": True, "message": "Fatal exception", "address": "0x8",
                                       "function": "faulty_store", "module": "flawed"}.items()
    stack = report["stacks"][0]
    assert stack["complete"] and stack["task"].startswith("insmod ")
    assert [frame["function"] for frame in stack["frames"][:2]] == ["faulty_store", "faulty_set"]
    assert stack["frames"][0]["line"] == FAULT_LINE and stack["frames"][-1]["system_call"] == "finit_module"


def test_so_is_one_that_has_only_begun(vmcore):
    dump, folder = vmcore
    early, late = (objects(analyze(path, "--json", cwd=folder))[0] for path in (f"{dump}.early", dump))
    assert (early["summary"], early["stacks"][0]) == (late["summary"], late["stacks"][0])


def test_a_module_file_of_another_build_gives_no_lines(vmcore, faulty, tmp_path):
    shutil.copy(faulty / "faulty.ko", tmp_path / "flawed.ko")
    result = analyze(vmcore[0], cwd=tmp_path)
    assert "flawed.ko gives no source lines: it is another build" in result.stderr
    assert re.search(r"in flawed`faulty_store(\+0x\w+)?\. The kernel panicked", result.lines[0])


def test_each_command_reads_a_dump(guest, vmcore):
    def ask(*arguments):
        return objects(kernel(*arguments, "--json", "--vmcore", vmcore[0], cache=guest.cache))
    assert [task["state"] for task in ask("ps")[0]["tasks"] if task["command"] == "insmod"] == ["R"]
    assert ask("syscalls")[0]["syscalls"][16]["handler"] == "__x64_sys_ioctl"
    assert ask("print", "init_uts_ns")[0]["objects"][0]["value"]["name"]["nodename"] == "guest"
    assert [each["value"]["cpu"] for each in ask("print", "vmlinux`runqueues")[0]["objects"]] == [0, 1]
    assert ask("memory", "sys_call_table", "1")[0]["words"][0]["symbol"] == "vmlinux`__x64_sys_read"
    assert any("$0x2a" in each["text"].lower() for each in ask("dis", "flawed`faulty_store")[0]["instructions"])
    assert "Kernel panic - not syncing: Fatal exception" in [each["message"] for each in ask("log")]
    prompt = kernel("debug", "--vmcore", vmcore[0], stdin="print execname\nstep\n", cache=guest.cache)
    assert '"insmod"' in prompt.lines and prompt.stderr == "fathom: step needs a guest, and this is a dump\n"


def test_a_dump_in_the_form_of_proc_vmcore(vmcore):
    """That has VMCOREINFO as a note, and none of QEMU's. The new notes take the place of the old."""
    dump, folder = vmcore
    expected = objects(analyze(dump, "--json", cwd=folder))
    with open(dump, "r+b") as file, mmap.mmap(file.fileno(), 0) as bytes_:
        table = struct.unpack_from("<Q", bytes_, 32)[0]
        header = bytes_[table:table + 56]
        kind, _, start, _, _, size = struct.unpack_from("<IIQQQQ", header)
        assert kind == 4  # PT_NOTE
        notes = bytes_[start:start + size]
        found = re.search(rb"OSRELEASE=\d[^\0]+", bytes_)[0]
        info = struct.pack("<III12s", 11, len(found), 0, b"VMCOREINFO") + found + bytes(-len(found) % 4)
        notes = notes[:notes.index(b"QEMU\0") - 12] + info
        end = len(bytes_)
        os.pwrite(file.fileno(), notes, end)
        struct.pack_into("<QQQQ", bytes_, table + 8, end, 0, 0, len(notes))
        try:
            assert objects(analyze(dump, "--json", cwd=folder)) == expected
        finally:
            bytes_[table:table + 56] = header


def test_a_dump_that_is_compressed_or_cut_short(guest, vmcore):
    dump, folder = vmcore
    for result in (analyze(f"{dump}.z", cwd=folder), kernel("ps", "--vmcore", f"{dump}.z", cache=guest.cache)):
        assert result.status == 1 and "is a compressed dump" in result.stderr and "without -z" in result.stderr
    with open(dump, "rb") as whole:
        (guest.scratch / "short").write_bytes(whole.read(1 << 20))
    result = analyze(guest.scratch / "short", cwd=folder)
    assert result.status == 1 and "is cut short" in result.stderr


if IS_FULL:
    @pytest.mark.parametrize("series", SERIES)
    def test_the_guest_of_the_walk_through_ends_well(series, public_folder):
        build_driver(series)
        with start_guest(series, public_folder / "stub", "") as process:
            wait_for_hold(process)
            walk_through(series, public_folder / "stub", public_folder)
            result = process.wait(PATIENCE)
        assert (result.status, result.stdout) == (0, "hello, world\n")

    def test_the_end_of_the_guest_ends_the_session(public_folder):
        build_driver("6.1")
        with start_guest("6.1", public_folder / "stub", "") as process:
            wait_for_hold(process)
            with Debugger("--remote", public_folder / "stub", cache=public_folder) as debugger:
                debugger.send("continue\n")
                result = debugger.wait(PATIENCE)
            assert (result.status, result.stderr, result.lines[-1]) == (0, "", "The guest has ended.")
            assert process.wait().status == 0
