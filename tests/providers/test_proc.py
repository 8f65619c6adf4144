"""The proc provider. Its rows differ by kernel, so each test runs both here and in the guest."""

import collections
import errno
import signal

import pytest

pytestmark = pytest.mark.usefixtures("on_both_kernels")


@pytest.fixture
def play(fathom, compile_program):
    def trace(scene, script):
        result = fathom.trace(script, "-c", f"{compile_program('lives.c')} {scene}")
        assert result.stderr == ""
        return result
    return trace


def test_a_process_and_its_threads_from_creation_to_exit(play):
    rows = play("birth", r"""
        proc:::create /progenyof($target)/ { printf("create %d %d\n", args[0]->pr_pid, args[0]->pr_ppid == pid); }
        proc:::lwp-create /progenyof($target)/ { printf("lwp-create %d %d\n", args[0]->pr_lwpid, args[1]->pr_pid); }
        proc:::start, proc:::lwp-start, proc:::lwp-exit, proc:::exit /ppid == $target/
        {
            printf("%s %d %d\n", probename, probename == "exit" ? pid : tid, self->seen++);
        }""").rows
    child = rows[0][1]
    [thread] = {row[1] for row in rows} - {child}
    assert [row[0] for row in rows if row[1] == child] == ["create", "lwp-create", "start", "lwp-start", "lwp-exit",
                                                           "exit"]
    assert rows[0] == ["create", child, "1"]
    assert ["lwp-exit", child, "2"] in rows
    assert [row for row in rows if row[1] == thread] == [
        ["lwp-create", thread, child], ["lwp-start", thread, "0"], ["lwp-exit", thread, "1"]]


def test_exit_fires_once_however_the_threads_end(play):
    rows = play("endings", r"""
        proc:::exit /ppid == $target/
        {
            printf("%d %s\n", pid, args[0] == CLD_EXITED ? "exited" : args[0] == CLD_KILLED ? "killed" : "other");
        }""").rows
    assert len({pid for pid, _ in rows}) == 100
    assert collections.Counter(reason for _, reason in rows) == {"exited": 80, "killed": 20}


def test_exec_names_a_path_that_the_process_never_touched(play):
    assert play("execs", r"""
        proc:::exec /pid == $target/ { printf("%s runs %s\n", execname, args[0]); }
        proc:::exec /pid == $target/ { self->path = stringof(arg0); }
        proc:::exec-failure /pid == $target/ { printf("%s fails with %d\n", self->path, args[0]); }
        proc:::exec-success /pid == $target/ { printf("%s is %s\n", execname, curpsinfo->pr_psargs); }
        """).lines == [
        "lives runs /no/such/program", f"/no/such/program fails with {errno.ENOENT}",
        "lives runs /etc/passwd", f"/etc/passwd fails with {errno.EACCES}",
        "lives runs /bin/true", "true is true two words"]


def test_signals_are_sent_handled_discarded_and_cleared(play):
    assert play("signals", r"""
        proc:::signal-send, proc:::signal-discard /pid == $target && args[1]->pr_pid == $target/
        {
            printf("%s %d %s\n", probename, args[2], args[1]->pr_fname);
        }
        proc:::signal-handle /pid == $target && args[0] == SIGUSR1/
        {
            printf("%s %d %d %d\n", probename, args[1]->si_signo, args[1]->si_pid == pid, arg2 > SIG_IGN);
        }
        proc:::signal-clear /pid == $target/ { printf("%s %d\n", probename, args[0]); }
        """).lines == [
        f"signal-send {signal.SIGUSR1} lives", f"signal-handle {signal.SIGUSR1} 1 1",
        f"signal-discard {signal.SIGUSR2} lives",
        f"signal-send {signal.SIGHUP} lives", f"signal-clear {signal.SIGHUP}"]


def test_a_fatal_signal_is_handled_once_and_an_exit_is_no_signal(play):
    rows = play("endings", "proc:::signal-handle /ppid == $target/ { @[args[0], args[1]->si_signo] = count(); }").rows
    assert rows == [[str(signal.SIGTERM.value), str(signal.SIGTERM.value), "20"]]
