"""The translators and constants in lib/."""

import os
import re
import sys

import pytest

from harness import ROOT
from harness.process import IN_GUEST, run


@pytest.fixture
def observe(fathom):
    """The values of D expressions in this process, by their conversions."""
    def values(**conversions):
        prints = "".join(f'printf("%{conversion}\\n", {expression});'
                         for conversion, expressions in conversions.items() for expression in expressions)
        script = f"syscall::getppid:entry /pid == {os.getpid()}/ {{ {prints} }}"
        return fathom.watch(script, os.getppid).lines
    return values


def members(of, names):
    return [f"{of}{name}" for name in names.split()]


@pytest.mark.usefixtures("on_both_kernels")
def test_curpsinfo_and_curlwpsinfo(observe):
    with open("/proc/self/comm") as file:
        name = file.read().strip()
    *values, arguments = observe(
        d=[*members("curpsinfo->pr_", "pid ppid pgid sid uid egid argc nlwp dmodel"),
           *members("curlwpsinfo->pr_", "lwpid pri"), "curlwpsinfo->pr_state == SONPROC"],
        c=["curlwpsinfo->pr_sname"],
        s=["curpsinfo->pr_fname", "curlwpsinfo->pr_clname",
           "copyinstr(*(uintptr_t *)copyin(curpsinfo->pr_argv, 8))", "curpsinfo->pr_psargs"])
    assert values == [str(value) for value in (
        os.getpid(), os.getppid(), os.getpgid(0), os.getsid(0), os.getuid(), os.getegid(), len(sys.orig_argv),
        len(os.listdir("/proc/self/task")), 2, os.getpid(), 120 + os.nice(0), 1, "R", name, "TS", sys.orig_argv[0])]
    assert arguments[:60] == " ".join(sys.orig_argv)[:60]


@pytest.mark.usefixtures("on_both_kernels")
def test_fds_and_directories(observe):
    with open("/proc/sys/kernel/ostype", "rb", buffering=0) as file:
        file.read(3)
        entry = f"fds[{file.fileno()}].fi_"
        assert observe(d=[f"{entry}offset", f"{entry}oflags & O_ACCMODE"],
                       s=[*members(entry, "name dirname pathname fs mount"), "fds[999].fi_name", "fds[-1].fi_pathname",
                          "cwd", "root"]) == [
            "3", "0", "ostype", "/proc/sys/kernel", "/proc/sys/kernel/ostype", "proc", "/proc", "<none>", "<none>",
            os.getcwd(), "/"]


def test_ids_are_those_of_the_tracers_namespace(fathom):
    script = r"""BEGIN { printf("%d %d %d %d", curpsinfo->pr_pid, curpsinfo->pr_pgid, curpsinfo->pr_sid,
                                curlwpsinfo->pr_lwpid); exit(0); }"""
    result = run(["unshare", "--pid", "--fork", "--mount-proc", "setsid", fathom.path, "-qn", script], check=True)
    assert result.lines == ["1 1 1 1"]


@pytest.mark.usefixtures("on_both_kernels")
def test_every_member_of_every_translator_compiles(fathom):
    text = "".join(path.read_text() for path in sorted((ROOT / "lib").glob("*.d")))
    uses = [f"BEGIN {{ trace(xlate <{output}> (({given})arg0).{member}); }}"
            for output, given, body in re.findall(r"^translator (\w+) < (.*?)\w+ > {(.*?)^};", text, re.M | re.S)
            for member in re.findall(r"^    (\w+) = ", body, re.M)
            if IN_GUEST or member not in ("cpu_chip", "cpu_lgrp")]  # these need CONFIG_KALLSYMS_ALL
    assert len(uses) > 90
    fathom.run("-e", "-n", "\n".join(uses), check=True)


def test_curcpu(observe):
    assert observe(d=["curcpu->cpu_id == cpu", "pset"]) == ["1", "0"]


@pytest.mark.guest
def test_chip_and_lgrp(observe):
    assert observe(d=["chip", "lgrp"]) == ["0", "0"]


def test_constants_are_those_of_c(fathom, compile_program, tmp_path):
    text = "".join((ROOT / "lib" / name).read_text() for name in ("errno.d", "signal.d", "file.d", "net.d"))
    # The C library's idea of these differs from the kernel's, or it has none.
    names = [name for name in re.findall(r"^inline int ([A-Z]\w+) =", text, re.M)
             if not re.fullmatch("ERESTART.+|SIGRTMIN|O_LARGEFILE", name)]
    assert len(names) > 200
    prints = [f'printf("{name} %ld\\n", (long){name});' for name in names]
    headers = "".join(f"#include <{name}.h>\n" for name in "errno fcntl net/if_arp netinet/in signal stdio".split())
    (tmp_path / "constants.c").write_text(f"{headers}int main(void) {{ {' '.join(prints)} }}")
    script = "".join(f"BEGIN {{ {line} }}\n" for line in prints) + "BEGIN { exit(0); }"
    assert fathom.trace(script).lines == run([compile_program(tmp_path / "constants.c")], check=True).lines
