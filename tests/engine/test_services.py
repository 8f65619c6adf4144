"""Real servers work as they do untraced, under clauses that read strings and stacks."""

import re

import pytest

from harness import services
from harness.endurance import code_of, leftovers
from harness.process import run

TCMALLOC = "libtcmalloc_minimal.so.4"
EVERY_FUNCTION = "pid$target:::entry, pid$target:::return"
PR_SET_SECCOMP = 22


def reading(probes, more=""):
    """Most first arguments are no strings. The small buffer bounds the reports of that."""
    return ("-v", "-b", "16k", "-n", f"""
        {probes} {{ @counts["firings"] = sum(1); @stacks[ustack(4)] = count(); }}
        {probes} {{ @counts["letters"] = sum(strlen(copyinstr(arg0))); }}
        {more}
        END {{ printa("\\ncounted %s %@d\\n", @counts); trunc(@stacks, 20); printa(@stacks); }}""")


def messages(result):
    return "\n".join(line[:300] for line in result.stderr.splitlines() if not re.search("error on|drops? on", line))


def counts_of(result):
    """Also checks that the process engine served, and that it read strings and stacks."""
    assert result.status == 0, messages(result)
    assert "using the process engine" in messages(result)
    counts = {name: int(count) for name, count in re.findall(r"^counted (\w+) (\d+)$", result.stdout, re.MULTILINE)}
    assert counts["firings"] > 0 and counts["letters"] > 0
    assert re.search(r"^ +\S+`\S+\n +\S+`\S+$", result.stdout, re.MULTILINE), "no stack has a caller"
    return counts


def test_sshd_serves_a_login_with_probes_even_in_its_sandbox(fathom):
    """Only the child that talks to the client before authentication installs a filter."""
    sandboxed = f"""
        pid$target:libc:prctl:entry /arg0 == {PR_SET_SECCOMP}/ {{ self->sandboxed = 1; }}
        pid$target:libc:read:return /self->sandboxed && (long)arg1 > 0/ {{ @counts["sandboxed_reads"] = sum(1); }}
        pid$target:libc:write:entry /execname == "tr"/ {{ @counts["command_writes"] = sum(1); }}"""
    login = ("tr a-z A-Z; echo $USER >&2; exit 7", "full fathom five\n")
    with services.sshd() as server:
        untraced = server.log_in(*login)
        assert (untraced.status, untraced.stdout, untraced.stderr) == (7, "FULL FATHOM FIVE\n", "visitor\n")
        tracer = fathom.start("-x", "follow", *reading(EVERY_FUNCTION, sandboxed), "-p", server.process.pid)
        assert server.log_in(*login) == untraced, server.process.stderr
        result = tracer.stop()
        assert server.log_in(*login) == untraced, server.process.stderr
        assert leftovers(server.process.pid) == 0
    assert {"sandboxed_reads", "command_writes"} <= counts_of(result).keys(), messages(result)


@pytest.mark.parametrize("way", ["launched", "attached"])
def test_threads_on_tcmalloc_give_their_untraced_output(fathom, spawn, compile_program, way):
    program = compile_program("allocating_threads.c", f"-l:{TCMALLOC}")
    untraced = run([program], check=True)
    assert untraced.lines[1].startswith("18000 blocks")
    frees = 'pid$target:libtcmalloc*::entry { @counts["in_tcmalloc"] = sum(1); }'
    arguments = ("-x", "follow", *reading(EVERY_FUNCTION, frees))
    if way == "launched":
        result = fathom.run(*arguments, "-c", program)
        assert untraced.stdout in result.stdout and re.search(r"pid \d+ has exited", messages(result))
    else:
        target = spawn(program)
        target.wait_for_output("ready")
        tracer = fathom.start(*arguments, "-p", target.pid)
        assert target.wait() == untraced
        result = tracer.wait()
    assert counts_of(result)["in_tcmalloc"] >= 2 * 18000


def check_unharmed(fathom, service):
    assert service.ask() == service.answer  # by now it has loaded what it needs
    code = code_of(service.pid)
    tracer = fathom.start(*reading("pid$target:a.out::entry, pid$target:libc::entry"), "-p", service.pid)
    assert [service.ask() for _ in range(5)] == [service.answer] * 5
    assert leftovers(service.pid) > 0
    counts_of(tracer.stop())
    assert service.ask() == service.answer
    assert leftovers(service.pid) == 0
    after = code_of(service.pid)
    assert [file for file in code if after[file] != code[file]] == []


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_apache_stays_on_the_process_engine(fathom, mpm):
    with services.apache(mpm) as service:
        check_unharmed(fathom, service)


@pytest.mark.parametrize("serve", [services.nginx, services.redis, services.cpython])
def test_a_server_stays_on_the_process_engine(fathom, serve):
    with serve() as service:
        check_unharmed(fathom, service)


@pytest.fixture(scope="module")
def postgresql():
    with services.postgresql() as server:
        yield server


@pytest.mark.parametrize("part", [services.PostgreSQL.postmaster, services.PostgreSQL.backend])
def test_postgresql_stays_on_the_process_engine(fathom, postgresql, part):
    with part(postgresql) as service:
        check_unharmed(fathom, service)


def test_a_backend_that_was_forked_during_a_trace_keeps_none_of_its_memory(fathom, postgresql):
    tracer = fathom.start(*reading("pid$target:libc::entry"), "-p", postgresql.pid)
    with postgresql.backend() as backend:
        assert backend.ask() == backend.answer
        counts_of(tracer.stop())
        assert backend.ask() == backend.answer
        assert leftovers(backend.pid) == 0
