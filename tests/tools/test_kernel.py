"""fathom kernel. Whatever reads the kernel as a whole runs in the guest."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import procfs
from harness.driver import driver_folder
from harness.process import FATHOM, run

guest = pytest.mark.guest(driver=True)

# A /proc in which `kcore` does not exist.
WITHOUT_KCORE = """
mkdir -p /run/real && mount --bind /proc /run/real && mount -t tmpfs none /proc &&
ln -s /run/real/{self,kallsyms} /proc/ && exec "$@"
"""


def ask(fathom, *words):
    return json.loads(fathom.run("kernel", *words, "--json", check=True).stdout)


def in_own_mounts(script, *words):
    return run(["unshare", "--mount", "bash", "-c", script, "-", FATHOM, "kernel", *words])


def threads_in_proc():
    """The process, parent, name, state and counts of switches of each."""
    threads = {}
    for path, text in procfs.read_all("/proc/[0-9]*/task/*/status").items():
        name, state, parent = re.findall(r"^(?:Name|State|PPid):\t(.*)", text, re.MULTILINE)
        switches = re.findall(r"ctxt_switches:\t(\d+)", text)
        threads[int(path.parts[4])] = (int(path.parts[2]), int(parent), name, state[0], switches)
    return threads


@pytest.fixture(scope="module")
def symbols():
    lines = run(["grep", "-wE", "vfs_read|init_task", "/proc/kallsyms"]).rows
    return {row[2]: int(row[0], 16) for row in lines}


@pytest.mark.parametrize("words, cause", [
    ([], "say what to look at"),
    (["sycalls"], "did you mean syscalls?"),
    (["print"], "print needs a type"),
    (["memory", "jiffies", "0"], "the count must be from 1"),
    (["dis", "a", "b"], '"b" is not expected here'),
    (["syscalls", "--stacks"], "only for ps"),
    (["ps", "--once"], "only for log"),
])
def test_wrong_usage(fathom, words, cause):
    result = fathom.run("kernel", *words)
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr


@guest
def test_ps_agrees_with_proc(fathom, spawn):
    threaded = spawn("python3", "-c", "import threading, time\n"
                     "for _ in range(3): threading.Thread(target=time.sleep, args=[999]).start()\n"
                     "time.sleep(999)")
    stopped, zombie = spawn("sleep", 999), spawn("true")
    stopped.suspend()
    threaded.wait_until(lambda: procfs.waiting_in(threaded.pid, "clock_nanosleep") == 4, "going to sleep")
    stopped.wait_until(lambda: procfs.states(zombie.pid) == ["Z"], "the other's end")
    before = threads_in_proc()
    tasks = {task["tid"]: task for task in ask(fathom, "ps", "--stacks")["tasks"]}
    after = threads_in_proc()

    for tid in before.keys() & after.keys():
        process, parent, name, *_ = after[tid]
        assert (tasks[tid]["pid"], tasks[tid]["ppid"]) == (process, parent)
        assert name.startswith(tasks[tid]["command"])  # /proc adds to the names of kernel threads
    extra = [tasks[tid]["command"] for tid in tasks.keys() - before.keys() - after.keys()]
    assert [name for name in extra if not name.startswith("kworker")] == ["fathom"]
    assert not any(task["hidden"] for task in tasks.values())
    assert [task["state"] for task in tasks.values() if task["pid"] == threaded.pid] == ["S"] * 4
    assert (tasks[stopped.pid]["state"], tasks[zombie.pid]["state"]) == ("T", "Z")
    still = {tid: thread[3] for tid, thread in after.items() if thread == before.get(tid)}
    assert {tid: tasks[tid]["state"] for tid in still} == still and "I" in still.values()
    assert any(frame.startswith("vmlinux`do_signal_stop+") for frame in tasks[stopped.pid]["stack"])


@guest
def test_ps_flags_a_task_that_proc_does_not_show(spawn):
    """While other tasks come and go."""
    hidden = spawn("sleep", 999)
    spawn("bash", "-c", "while :; do /bin/true; done")
    result = in_own_mounts(f'mount -t tmpfs none /proc/{hidden.pid} && exec "$@"', "ps")
    assert [row[0] for row in result.rows if "HIDDEN" in row] == [str(hidden.pid)], result.stderr


@guest
def test_syscalls_agree_with_the_kernels_headers(fathom):
    cache = driver_folder(os.environ["FATHOM_GUEST"]) / "headers"
    table = (cache / "arch/x86/include/generated/asm/syscalls_64.h").read_text()
    handlers = [f"__x64_{name}" for name in re.findall(r"\(\d+, (\w+)\)", table)]
    numbers = (cache / "arch/x86/include/generated/uapi/asm/unistd_64.h").read_text()
    names = dict(re.findall(r"__NR_(\w+) (\d+)", numbers))
    calls = ask(fathom, "syscalls")["syscalls"]
    assert [(call["number"], call["handler"], call["module"]) for call in calls] == \
        [(number, handler, "vmlinux") for number, handler in enumerate(handlers)]
    assert all(calls[int(number)]["name"] == name for name, number in names.items() if name != "syscalls")


@guest
def test_print_shows_layouts_and_objects(fathom, symbols):
    assert fathom.run("kernel", "print", "struct", "list_head").rows[2:] == [
        ["0", "8", "struct", "list_head", "*", "next"], ["8", "8", "struct", "list_head", "*", "prev"]]
    assert f'.release = (char [65])"{os.uname().release}",' in fathom.run("kernel", "print", "init_uts_ns").lines
    task, = ask(fathom, "print", "task_struct", f"{symbols['init_task']:x}")["objects"]
    assert (task["value"]["comm"], task["value"]["pid"], task["value"]["prio"]) == ("swapper/0", 0, 120)
    assert [(queue["cpu"], queue["value"]["cpu"]) for queue in ask(fathom, "print", "runqueues")["objects"]] == \
        [(0, 0), (1, 1)]


@guest
def test_memory_is_the_same_through_kcore_and_bpf(fathom):
    words = ["memory", "sys_call_table+8", "600"]
    result = fathom.run("kernel", *words, check=True)
    assert result.rows[0][-1] == "vmlinux`__x64_sys_write"
    assert len(result.lines) == 600
    assert in_own_mounts(WITHOUT_KCORE, *words) == result


@guest
def test_dis_shows_the_live_code(fathom, symbols):
    fathom.start("-n", "fbt::vfs_read:entry /0/ {}")
    code = ask(fathom, "dis", "vfs_read")["instructions"]
    assert int(code[0]["address"], 16) == symbols["vfs_read"]
    assert next(line["text"] for line in code if line["bytes"][:4] not in ("f30f", "660f")).startswith("call")
    assert "(bad)" not in [line["text"] for line in code]
    assert "vmlinux`security_file_permission" in [line["target"] for line in code] or \
        "vmlinux`rw_verify_area" in [line["target"] for line in code]


@guest
def test_log_follows_and_leaves_messages_for_others(fathom, spawn):
    def last(result):
        """The kernel may add a line at any time, when the host has kept an emulated CPU waiting."""
        assert result.status == 0, result.stderr
        return [line for line in result.lines if "hrtimer: interrupt took" not in line][-1]

    Path("/dev/kmsg").write_text("<3>an \x1b old message\n")
    once = fathom.run("kernel", "log", "--once", "--json")
    message = json.loads(last(once))
    assert all(json.loads(line) for line in once.lines)
    assert (message["level"], message["message"]) == ("err", "an \\x1b old message")
    follower = spawn(FATHOM, "kernel", "log")
    follower.wait_for_output("old message")
    assert follower.running and "old message" in last(follower.stop())
    assert fathom.run("kernel", "log", "--duration", "1s", check=True).lines


@guest
@pytest.mark.parametrize("words, cause", [
    (["memory", "0xffffd00000000000"], "0xffffd00000000000 is not mapped in the kernel"),
    (["print", "struct", "file", "0x1000"], "0x1000 is not a kernel address"),
    (["print", "struct", "no_such_thing"], "has the type struct no_such_thing"),
    (["dis", "vfs_raed"], "no symbol vfs_raed; did you mean vfs_read?"),
    (["dis", "init_task"], "init_task is not in a function"),
])
def test_bad_input(fathom, words, cause):
    result = fathom.run("kernel", *words, "--json")
    assert (result.status, result.stdout) == (1, "")
    assert cause in result.stderr


@guest
def test_a_refused_kcore_is_not_worked_round():
    result = run(["setpriv", "--bounding-set", "-sys_rawio", FATHOM, "kernel", "memory", "jiffies"])
    assert (result.status, result.stdout) == (1, "")
    assert "from /proc/kcore: Operation not permitted; the kernel is locked down" in result.stderr


@pytest.mark.parametrize("words", [["ps", "-p", os.getpid()], ["syscalls"], ["print", "init_uts_ns"]],
                         ids=lambda words: words[0])
def test_a_kernel_that_names_no_variables_is_said_to(tmp_path, words):
    (tmp_path / "kallsyms").write_text("ffffffff81000000 T _stext\nffffffff81000100 T init_tasks\n")
    result = run(["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/kallsyms && exec "$@"',
                  tmp_path / "kallsyms", FATHOM, "kernel", *words])
    assert result.status == 1 and result.stderr.endswith("built without CONFIG_KALLSYMS_ALL\n")
