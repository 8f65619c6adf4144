"""The part that runs in the guest. It prints a line of JSON for each script: what that printed, and the facts."""
import contextlib
import fcntl
import json
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Iterator

from .checks import Case, Facts
from .table import CASES

WORK = Path("/run/work")
USER = 1234
TIME_LIMIT = 90
PAUSE, SIGTIMEDWAIT, PPOLL = 34, 128, 271
FIBMAP = 1
# When Java 17's interpreter allocates inline, it passes its probe no size. G1 without TLABs never allocates inline.
RUNTIMES = {"python": ["/usr/bin/python3", "-IS", "/run/bin/calls.py"],
            "java": ["java", "-Xint", "-XX:+UseG1GC", "-XX:+DTraceMethodProbes", "-XX:+DTraceAllocProbes",
                     "-XX:-UseTLAB", "-cp", "/run/bin", "shop.Calls"]}

SET_UP = f"""
mkdir /run/work /run/disk /run/bin /run/sbin /run/sbin.work
cp "$1" /run/bin/fathom
cp -r "$2/workload" "$2/calls.py" "$2/shop" /run/bin
ln -s /run/bin/fathom /run/sbin/dtrace
mount -t overlay -o lowerdir=/usr/sbin,upperdir=/run/sbin,workdir=/run/sbin.work sbin /usr/sbin
mount -t tmpfs work /run/work
mkfs.ext4 -q -b 4096 -O ^has_journal -E lazy_itable_init=0,nodiscard /dev/vda
mount -t ext4 -o noatime,lazytime /dev/vda /run/disk
echo none >/sys/block/vda/queue/scheduler
head -c 2M /dev/zero >/run/disk/blocks
chown {USER} /run/disk/blocks
sync
"""


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + TIME_LIMIT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)


def waits_in(pid: int, call: int) -> bool:
    try:
        return Path(f"/proc/{pid}/syscall").read_text().startswith(f"{call} ")
    except (FileNotFoundError, ProcessLookupError):
        return False


def members_of(leader: int) -> list[int]:
    """The living processes of a group."""
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if os.getpgid(pid) == leader and ") Z " not in Path(f"/proc/{pid}/stat").read_text():
                members.append(pid)
    return members


@contextlib.contextmanager
def group(command: list[str], output: str, user: int = 0) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a command as a process group, as a shell would, and leaves nothing of it behind."""
    with open(f"/run/{output}.out", "wb") as out, open(f"/run/{output}.err", "wb") as err:
        process = subprocess.Popen(command, cwd=WORK, stdin=subprocess.PIPE, stdout=out, stderr=err, bufsize=0,
                                   user=user, start_new_session=True)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def command_of(script: Path) -> list[str]:
    """What the kernel makes of the #! line. Not every script in the collections is marked executable."""
    return [*script.read_text(errors="replace").split("\n")[0][2:].strip().split(None, 1), str(script)]


def first_sector() -> int:
    with open("/run/disk/blocks", "rb") as file:
        return int(struct.unpack("i", fcntl.ioctl(file, FIBMAP, bytes(4)))[0]) * 8


def megahertz() -> int:
    return int(Path("/proc/cpuinfo").read_text().partition("cpu MHz")[2].split()[1].partition(".")[0])


def load_averages(when: str) -> Facts:
    values = Path("/proc/loadavg").read_text().split()
    return {f"load{minutes}_{when}": round(float(value) * 100) for minutes, value in zip((1, 5, 15), values)}


def wait_for_workload(workload: "subprocess.Popen[bytes]", call: int, word: str) -> None:
    """Waits until it has ended, or shows that it waits: by that system call, or by printing that word."""
    wait_until(lambda: workload.poll() is not None or waits_in(workload.pid, call) or
               word in Path("/run/workload.out").read_text(), f"the workload to be {word}")


def trace(case: Case, script: Path, facts: Facts, workload: "subprocess.Popen[bytes] | None") -> None:
    with group(command_of(script) + case.arguments.format(**facts).split(), "script") as tracer:
        if workload:
            # A quiet script does not say that it has started, but Fathom's main loop waits in ppoll().
            wait_until(lambda: tracer.poll() is not None or any(waits_in(pid, PPOLL) for pid in members_of(tracer.pid)),
                       "the script to start")
            if case.workload == "java" and workload.stdin:
                workload.stdin.write(b".")
            else:
                workload.send_signal(signal.SIGUSR1)
            wait_for_workload(workload, PAUSE, "done")
            time.sleep(case.linger)
            if tracer.poll() is None:
                os.killpg(tracer.pid, signal.SIGINT)
        tracer.wait(TIME_LIMIT)
        # A wrapper's shell may end before its tracer has printed.
        wait_until(lambda: not members_of(tracer.pid), "the script to end")


def run(case: Case, script: Path, port: int) -> dict[str, object]:
    (WORK / "data").unlink(missing_ok=True)
    (WORK / "facts").write_bytes(bytes(4096))
    (WORK / "facts").chmod(0o666)
    os.sync()
    device = os.stat("/dev/vda").st_rdev
    facts = {"uid": USER, "ppid": os.getpid(), "port": port, "major": os.major(device), "minor": os.minor(device),
             "sector": first_sector(), "megahertz": megahertz(), **load_averages("before")}
    problem = ""
    try:
        if case.workload:
            command = RUNTIMES.get(case.workload, ["/run/bin/workload", case.workload, str(port)])
            with group(command, "workload", USER) as workload:
                wait_for_workload(workload, SIGTIMEDWAIT, "waiting")
                facts["pid"] = workload.pid
                trace(case, script, facts, workload)
            problem = Path("/run/workload.err").read_text()
        else:
            trace(case, script, facts, None)
    except (TimeoutError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    facts |= load_averages("after")
    for word in (WORK / "facts").read_text().strip("\0").split():
        facts[word.split("=")[0]] = int(word.split("=")[1])
    return {"script": case.script, "facts": facts, "problem": problem,
            "stdout": Path("/run/script.out").read_text(errors="replace"),
            "stderr": Path("/run/script.err").read_text(errors="replace")}


def main(fathom: str, workloads: str, book: str, toolkit: str, *scripts: str) -> None:
    if "FATHOM_GUEST" not in os.environ:
        sys.exit("this formats a disk and traces the whole machine, so it runs only in scripts/guest")
    subprocess.run(["sh", "-ec", SET_UP, "sh", fathom, workloads], check=True)
    for index, case in enumerate(CASES):
        if case.script in scripts:
            collection, _, path = case.script.partition("/")
            start = time.monotonic()
            result = run(case, Path(book if collection == "book" else toolkit, path), 20000 + 10 * index)
            print(json.dumps(result | {"seconds": time.monotonic() - start}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
