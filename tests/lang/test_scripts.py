"""Runs each scripts/AREA/NAME.d on each engine, under -q -x errtags -x droptags, and holds it against NAME.out.

A script's first line may be `/* flags: ... */`, with more flags and arguments. The .out file is the standard output,
without white space at the ends of lines or blank lines at the end, and with `#` for the CPU, the probe id and the
address that print() shows. If the run fails or warns, there follow a line `--- status N`, and then lines that standard
error must contain. Otherwise standard error must be empty.
"""

import re
import shlex
import socket
from pathlib import Path

import pytest

LANGUAGE = Path(__file__).parent / "scripts"
SCRIPTS = sorted(LANGUAGE.glob("*/*.d"))
NEED_THE_KERNEL = {"raise", "stop", "copyin", "kernel-symbols", "kernel-types", "identity", "system-call-args",
                   "system-call", "typed-arguments", "vtimestamp"}


def evened(output):
    output = re.sub(r"^[ \d]{2}\d [ \d]{5}\d(?= +\S*:\S)", "  #      #", output, flags=re.MULTILINE)
    output = re.sub(r"^0x[0-9a-f]+ = \*$", "0x# = *", output, flags=re.MULTILINE)
    return "\n".join(line.rstrip() for line in output.splitlines()).rstrip()


@pytest.mark.parametrize("engine", ["kernel", "process"])
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: f"{script.parent.name}/{script.stem}")
def test_script(fathom, script, engine):
    flags = re.match(r"/\* flags: (.*) \*/", script.read_text())
    output, *ending = re.split(r"^--- status (\d+)\n", script.with_suffix(".out").read_text(), flags=re.MULTILINE)
    status, complaints = (int(ending[0]), ending[1].splitlines()) if ending else (0, [])

    result = fathom.run("-q", "-xerrtags", "-xdroptags", "-s", script.name, *shlex.split(flags[1] if flags else ""),
                        cwd=script.parent, env={"TZ": "UTC", "DTRACE_OPT_ENGINE": engine})

    if engine == "process" and script.stem in NEED_THE_KERNEL:
        assert result.status == 1 and re.search("fires in the kernel|only the kernel engine has", result.stderr)
        return
    assert result.status == status, result.stderr
    assert evened(result.stdout) == output.rstrip(), result.stderr
    assert [complaint for complaint in complaints if complaint not in result.stderr] == [], result.stderr
    assert bool(result.stderr) == bool(complaints), result.stderr


def test_every_expected_output_has_its_script():
    assert SCRIPTS
    assert sorted(path.with_suffix(".d") for path in LANGUAGE.glob("*/*.out")) == SCRIPTS


@pytest.mark.guest
@pytest.mark.parametrize("action, written", [
    ('copyout("XY", arg1, 2)', "XYcd"),
    ('copyoutstr("Z", arg1, 4)', "Z\0cd"),
])
def test_writing_to_a_process(fathom, action, written):
    """Some kernels refuse this, so it runs in the guest."""
    result = fathom.trace(f"syscall::write:entry /pid == $target/ {{ {action}; }}", "-w", "-c", "echo abcd")
    assert result.lines == [written]


def test_ports_are_named_and_hosts_are_not(fathom):
    def service(port):
        try:
            return socket.getservbyport(port)
        except OSError:
            return str(port)

    result = fathom.trace('BEGIN { printf("%-8P|%P|%12I\\n", 22, 65001, "127.0.0.1"); exit(0); }')
    assert result.lines == [f"{service(22):8}|{service(65001)}|   127.0.0.1"]


def test_the_kernel_answers_to_its_solaris_name(fathom):
    assert fathom.run("-l", "-n", "io:genunix::start", check=True).stdout == fathom.run("-ln", "io:::start").stdout


def test_a_provider_that_ends_in_a_kernel_threads_id_only_matches_nothing(fathom):
    assert fathom.trace('nfsv2:::op-start {} BEGIN { printf("on\\n"); exit(0); }', "-Z").lines == ["on"]


@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_a_declared_int_keeps_a_pointer_and_the_sign_of_an_int(fathom, engine):
    script = """self int path, result;
        pid$target:libc:access:entry { self->path = arg0; }
        pid$target:libc:access:return /copyinstr(self->path) == "/absent"/
        { self->result = arg1; printf("%d\\n", self->result == -1); }"""
    result = fathom.trace(script, "-x", f"engine={engine}",
                          "-c", """/usr/bin/python3 -Sc 'import os; os.access("/absent", 0)'""")
    assert result.lines == ["1"]


@pytest.mark.guest
def test_the_idle_threads_answer_to_sched(fathom):
    script = """profile-997
        { @[pid == 0, execname == "sched", execname != "sched", substr(execname, 0, 7) == "swapper"] = count(); }
        tick-1s { exit(0); }"""
    kinds = {tuple(row[:4]) for row in fathom.trace(script).rows}
    assert kinds - {("0", "0", "1", "0")} == {("1", "1", "0", "1")}


@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_a_string_can_be_ended_just_after_a_copy(fathom, engine):
    script = """pid$target:libc:write:entry
        { this->s = (char *)copyin(arg1, 8); this->s[8] = 0; printf("<%s>\\n", stringof(this->s)); }"""
    result = fathom.trace(script, "-x", f"engine={engine}", "-x", "scratchsize=8", "-c", "/bin/echo full fathom five")
    assert (sorted(result.lines), result.stderr) == (["<full fat>", "full fathom five"], "")
