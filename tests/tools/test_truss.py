"""fathom truss."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness.process import run

READ = 0


@pytest.fixture
def workload(compile_program, tmp_path):
    return lambda what: [compile_program("decoded_calls.c", "-pthread"), what, tmp_path]


def events_in(text):
    header, *events = (json.loads(line) for line in text.splitlines())
    assert header == {"type": "header", "version": 1}
    return events


def calls_in(text):
    return [event for event in events_in(text) if event["type"] == "call" and event["end"] != "waiting"]


def wait_for_read(process):
    process.wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().startswith(f"{READ} 0x0 "), "reading")


def start_truss(spawn, fathom, *arguments):
    tracer = spawn(fathom.path, "truss", *arguments)
    tracer.wait_until(lambda: "fathom: tracing" in tracer.stderr, "tracing")
    return tracer


def by_strace(command, folder):
    """For each process, its calls, each with its strings and its error."""
    folder.mkdir()
    run(["strace", "-ff", "-qq", "-xx", "-s", "0", "-o", folder / "log", *command])
    processes = []
    for log in folder.iterdir():
        lines = re.findall(r"^(\w+)\((.*)\) += (?:-1 (\w+))?", log.read_text(), re.MULTILINE)
        processes.append([(call, [bytes.fromhex(text.replace("\\x", "")).decode()
                                  for text in re.findall(r'"([^"]+)"', arguments)], error)
                          for call, arguments, error in lines])
    return processes


@pytest.mark.parametrize("words", [
    "ls -l /usr/share/doc/bash", "tar -cf {0}/archive -C /usr/share/doc bash", "cp -r /usr/share/doc/bash {0}/copy",
    "find /usr/include/arpa -size +1", "sh {0}/script"])
def test_it_agrees_with_strace(fathom, tmp_path, words):
    work = tmp_path / "work"
    command = words.format(work).split()

    def prepare():
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        (work / "script").write_text(f"cd {work}; mkdir a; mv a b; ln -s b c; rm c; rmdir b; cat none; exit 0\n")

    def comparable(calls):
        """When SIGCHLD comes is a matter of chance. With -s 0, strace shows whole only the paths."""
        return [(call, [] if call in ("getcwd", "connect", "uname") else paths[:1] if "xattr" in call else paths, error)
                for call, paths, error in calls if call not in ("wait4", "rt_sigreturn")]

    prepare()
    theirs = by_strace(command, tmp_path / "logs")
    for calls in theirs:
        if calls[0][0] == "execve" and calls[0][1][0] == shutil.which(command[0]):
            del calls[0]
    prepare()
    result = fathom.run("truss", "-f", "-o", tmp_path / "log.json", "--", *command, check=True)
    ours = {}
    for call in calls_in((tmp_path / "log.json").read_text()):
        assert call["start"] == "seen"
        paths = list(filter(None, call["paths"]))
        ours.setdefault(call["pid"], []).append((call["call"], paths, call.get("error", "")))
    assert "fathom" not in result.stderr
    assert sum(bool(paths) for calls in theirs for _, paths, _ in calls) > 10
    assert sorted(map(comparable, ours.values())) == sorted(map(comparable, theirs))


def test_arguments_are_decoded(fathom, workload, on_both_kernels):
    lines = fathom.run("truss", "--", *workload("values"), check=True).lines
    expected = [
        r'openat(AT_FDCWD, "new\n\033[1m", O_RDWR|O_CREAT|O_EXCL, 0640) = 3',
        'write(40, "01234567890123456789012345678901"..., 40) = 40',
        r'writev(40, [{"ab", 2}, {"\0001", 2}], 2) = 4',
        r'pread64(40, "89ab\0001", 16, 38) = 6',
        "mkdir(0x8, 0700) = -1 EFAULT (Bad address)",
        'readlink("link", "far/away", 16) = 8',
        "socketpair(AF_UNIX, SOCK_DGRAM|SOCK_CLOEXEC, 0, [4, 5]) = 0",
        'sendmsg(41, {name=NULL, iov=[{"hello", 5}], controllen=0}, MSG_NOSIGNAL) = 5',
        "poll([{fd=42, events=POLLIN, revents=POLLIN}], 1, -1) = 1",
        'readv(42, [{"hel", 3}, {"lo", 9}], 2) = 5',
        'connect(41, {AF_UNIX, "nobody"}, 110) = -1 ENOENT (No such file or directory)',
        "bind(-1, {AF_INET, 127.0.0.1:8080}, 16) = -1 EBADF (Bad file descriptor)",
        "exit_group(3) = ? <does not return>",
        "+++ exited with 3 +++",
    ]
    assert [line for line in lines if line in expected] == expected


def test_long_paths_and_those_on_absent_pages_are_whole(fathom, workload, on_both_kernels):
    result = fathom.run("truss", "--json", "--calls", "chdir,rename,execve", "--", *workload("absent"), check=True)
    _, longest, renamed, started = calls_in(result.stdout)
    assert longest["paths"] == ["/" * 4095]
    assert renamed["paths"] == ["/no/first", "/no/second"]
    assert started["arguments"][:2] == ['"/bin/true"', '["true", "near", "far"]']
    assert result.stderr == ""


def test_an_exec_by_a_second_thread_returns(fathom, workload):
    result = fathom.run("truss", "--json", "--calls", "execve", "--", *workload("thread-exec"), check=True)
    assert [(call["paths"], call["start"], call.get("result")) for call in calls_in(result.stdout)] == [
        (["/bin/true"], "seen", 0)]


def test_calls_under_way_at_the_attach_and_at_the_end_are_shown_as_such(fathom, spawn):
    target = spawn("cat")
    wait_for_read(target)
    tracer = start_truss(spawn, fathom, "-p", target.pid)
    tracer.wait_for_output("<waiting> <began before tracing>")
    target.send("news\n")
    tracer.wait_for_output("<waiting>\n")
    lines = [re.sub("131072|262144", "SIZE", re.sub(r"0x\w+", "ADDRESS", line)) for line in tracer.stop().lines]
    assert [line for line in lines if not re.match("write.*waiting", line)] == [
        "read(0, ADDRESS, SIZE) ... <waiting> <began before tracing>",
        r'read(0, "news\n", SIZE) = 5 <began before tracing>',
        r'write(1, "news\n", 5) = 5',
        "read(0, ADDRESS, SIZE) ... <waiting>",
        "read(0, ADDRESS, SIZE) = ? <had not returned when tracing ended>"]


def test_the_path_of_a_call_that_was_under_way_is_shown(fathom, spawn, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    target = spawn("cat", pipe)
    place = Path(f"/proc/{target.pid}/wchan")
    target.wait_until(lambda: place.read_text() in ("wait_for_partner", "fifo_open"), "opening")
    tracer = start_truss(spawn, fathom, "--calls", "open", "-p", target.pid)
    tracer.wait_for_output("<waiting>")
    pipe.write_text("")
    assert tracer.wait().lines[:2] == [f'openat(AT_FDCWD, "{pipe}", O_RDONLY) {end} <began before tracing>'
                                       for end in ("... <waiting>", "= 3")]


def test_a_name_chooses_the_process_and_a_signal_is_shown(fathom, spawn, tmp_path):
    name = f"cat{os.getpid()}"
    target = spawn(shutil.copy("/bin/cat", tmp_path / name))
    wait_for_read(target)
    tracer = start_truss(spawn, fathom, "--json", "--name", name)
    target.signal(signal.SIGTERM)
    tracer.wait_for_output('"exit"')
    events = [event for event in events_in(tracer.stop().stdout) if event.get("end") != "waiting"]
    assert {event["pid"] for event in events} == {target.pid}
    assert [(event["type"], event.get("error") or event["signal"]) for event in events] == [
        ("call", "ERESTARTSYS"), ("signal", "SIGTERM"), ("exit", "SIGTERM")]


def test_an_exec_that_changes_the_name_is_not_taken_for_a_wait(fathom, spawn, tmp_path):
    name = f"sh{os.getpid()}"
    target = spawn(shutil.copy("/bin/sh", tmp_path / name), "-c", "read word; exec /bin/cat")
    wait_for_read(target)
    tracer = start_truss(spawn, fathom, "--calls", "execve", "--name", name)
    target.send()
    tracer.wait_for_output("<its process is no longer a target>")
    assert tracer.stop().lines[-1].startswith(f'[{target.pid}] execve("/bin/cat", ["/bin/cat"]')


def test_lost_calls_are_marked_and_none_gets_the_result_of_another(fathom, spawn, workload):
    target = spawn(*workload("many"))
    wait_for_read(target)
    tracer = start_truss(spawn, fathom, "--json", "--calls", "umask", "-x", "bufsize=128k", "-p", target.pid)
    tracer.suspend()
    target.send()
    target.wait_for_output("done")
    tracer.signal(signal.SIGCONT)
    target.wait()
    result = tracer.wait()
    calls = calls_in(result.stdout)
    records = sum((call["start"] == "seen") + (call["end"] == "returned") for call in calls)
    drops = sum(map(int, re.findall(r"(\d+) drops? on", result.stderr)))
    # The records of the thread's end and of the process's are dropped too, if they come before the buffer is read.
    assert drops and records + drops - 2 * 20000 in (0, 1, 2)
    assert any(event["type"] == "gap" for event in events_in(result.stdout))
    whole = [call for call in calls[1:] if "duration" in call]
    assert whole and all((call["result"] + 1) % 0o777 == int(call["arguments"][0], 8) for call in whole)


def test_the_summary_counts_calls_and_errors(fathom, workload):
    result = fathom.run("truss", "--summary", "--json", "--calls", "%network,!sendmsg", "--", *workload("values"),
                        check=True)
    rows = json.loads(result.stdout)["summary"]
    assert {row["call"]: (row["calls"], row["errors"]) for row in rows} == {
        "socketpair": (1, 0), "connect": (1, 1), "bind": (1, 1)}
    assert all(row["nanoseconds"] > 0 for row in rows)


def test_a_traditional_name_chooses_the_modern_call_and_failures_can_be_chosen(fathom):
    result = fathom.run("truss", "--calls", "open", "--failed", "--times", "--", "cat", "/no/such", check=True)
    assert re.fullmatch(r'\d\d:\d\d:\d\d\.\d{6} openat\(AT_FDCWD, "/no/such", O_RDONLY\) = -1 ENOENT .* <\d+\.\d{6}>',
                        next(line for line in result.lines if "/no/such" in line))
    assert all(" = -1 " in line for line in result.lines[:-1] if line.endswith(">"))


def test_a_32_bit_program_is_not_passed_over_in_silence(fathom, compile_program, tmp_path):
    source = tmp_path / "small.S"
    source.write_text(".globl _start; _start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
    small = compile_program(source, "-m32", "-nostdlib", "-static")
    result = fathom.run("truss", "--calls", "exit", "--", "env", small)
    assert "32-bit program, whose system calls are not shown" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--summary"]])
def test_the_script_that_it_shows_compiles(fathom, tmp_path, flags):
    fathom.run("truss", *flags, "--show-script", "-o", tmp_path / "truss.d", check=True)
    fathom.run("-e", "-s", tmp_path / "truss.d", "-c", "true", check=True)


@pytest.mark.parametrize("flags, words", [
    (["--calls", "opeant"], "did you mean openat?"), (["--calls", "%files"], "there is no class"),
    (["--calls", "!*"], "leaves no system call"), (["--bytes", "0"], "--bytes")])
def test_bad_flags_are_refused_and_the_output_is_kept(fathom, tmp_path, flags, words):
    (tmp_path / "log").write_text("old")
    result = fathom.run("truss", *flags, "-o", tmp_path / "log", "--", "true")
    assert (result.status, (tmp_path / "log").read_text()) == (2, "old")
    assert words in result.stderr
