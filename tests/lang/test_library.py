"""The translators and constants in lib/."""

import os
import re
import socket
import sys
from pathlib import Path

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
            if member != "cpu_info"  # a translator of its own
            if IN_GUEST or member not in ("cpu_chip", "cpu_lgrp", "pi_clock")]  # these need CONFIG_KALLSYMS_ALL
    assert len(uses) > 90
    fathom.run("-e", "-n", "\n".join(uses), check=True)


def test_curcpu(observe):
    assert observe(d=["curcpu->cpu_id == cpu", "pset"]) == ["1", "0"]


@pytest.mark.guest
def test_chip_and_lgrp(observe):
    assert observe(d=["chip", "lgrp"]) == ["0", "0"]


@pytest.mark.guest
def test_the_kind_and_rate_of_a_cpu(observe):
    with open("/proc/cpuinfo") as details:
        megahertz = re.search(r"^cpu MHz\s*: (\d+)", details.read(), re.M)[1]
    assert observe(s=["curcpu->cpu_info.pi_processor_type"], d=["curcpu->cpu_info.pi_clock"]) == [
        os.uname().machine, megahertz]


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


@pytest.mark.usefixtures("on_both_kernels")
def test_the_addresses_of_sockets(observe, tmp_path):
    def ends(*files):
        return observe(s=[f"fds[{file.fileno()}].fi_{end}addr" for file in files for end in "lr"],
                       d=[f"fds[{file.fileno()}].fi_{name}" for file in files
                          for name in ("family", "protocol", "lport", "rport")])

    with socket.create_server(("127.0.0.2", 0)) as listener, socket.create_connection(listener.getsockname()) as four, \
            socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as six, socket.socket(socket.AF_UNIX) as server, \
            socket.socket(socket.AF_UNIX) as client, open("/dev/null") as file:
        six.connect(("::1", 9))
        server.bind(str(tmp_path / "s"))
        server.listen()
        client.bind(f"\0fathom-{os.getpid()}")
        client.connect(str(tmp_path / "s"))
        assert ends(four, six, client, file) == [str(value) for value in (
            "127.0.0.1", "127.0.0.2", "::1", "::1", f"@fathom-{os.getpid()}", tmp_path / "s", "<none>", "<none>",
            2, 6, four.getsockname()[1], listener.getsockname()[1], 10, 17, six.getsockname()[1], 9, 1, 0, 0, 0,
            0, 0, 0, 0)]


def test_strerror_has_the_words_of_the_c_library(fathom):
    numbers = range(-1, 136)
    lines = fathom.trace(f"""int n;
                             tick-1ms /n < {len(numbers)}/ {{ printf("%s\\n", strerror(n++ - 1)); }}
                             tick-1ms /n == {len(numbers)}/ {{ exit(0); }}""").lines
    assert lines == [os.strerror(number) for number in numbers]


@pytest.mark.usefixtures("on_both_kernels")
def test_names_from_solaris(observe):
    def loads():
        return Path("/proc/loadavg").read_text().split()

    before, file = loads(), os.open("/dev/null", os.O_RDONLY)
    *numbers, parent, directory, output = observe(
        d=[*(f"`hp_avenrun[{period}] * 100 / 65536" for period in range(3)), "`mpid", "`freemem", "`physmem",
           "`ncpus_online", "`_pagesize", "curthread->t_pri", "curthread->t_procp->p_parent->p_pid",
           "curthread->t_cpu->cpu_id == cpu", "curpsinfo->pr_flag", "curlwpsinfo->pr_flag & PR_IDLE"],
        s=["curthread->t_procp->p_parent->p_user.u_comm", "curthread->t_procp->p_user.u_cdir->v_path",
           f"curthread->t_procp->p_user.u_finfo.fi_list[{file}].uf_file->f_vnode->v_path"])
    os.close(file)
    assert output == "/dev/null"
    after, values = loads(), [int(number) for number in numbers]
    for period in range(3):
        assert values[period] / 100 == pytest.approx(float(after[period]),
                                                     abs=abs(float(after[period]) - float(before[period])) + 0.5)
    assert int(before[4]) < values[3] <= int(after[4]) or int(after[4]) < int(before[4])
    assert 0 < values[4] < values[5]
    assert values[5:] == [os.sysconf("SC_PHYS_PAGES"), os.sysconf("SC_NPROCESSORS_ONLN"), 4096, 120 + os.nice(0),
                          os.getppid(), 1, 0, 0]
    assert [parent, directory] == [Path(f"/proc/{os.getppid()}/comm").read_text().strip(), os.getcwd()]


@pytest.mark.guest
def test_the_length_of_a_run_queue(fathom, spawn):
    for _ in range(4):
        spawn("taskset", "-c", 1, "sh", "-c", "echo; while :; do :; done").wait_for_output("\n")
    rows = fathom.trace("""profile-97 /cpu == 1/ { @ = min(curthread->t_cpu->cpu_disp->disp_nrunnable); }
                           profile-97 /cpu == 1 && ++samples == 30/ { exit(0); }""").rows
    assert rows == [["3"]]


def test_zonename_is_a_containers_host_name(fathom):
    script = 'BEGIN { printf("%s", zonename); exit(0); }'
    contained = ["unshare", "--pid", "--uts", "--fork", "--mount-proc", "sh", "-c", 'hostname box; exec "$@"', "sh"]
    assert run([*contained, fathom.path, "-qn", script], check=True).lines == ["box"]


@pytest.mark.guest
def test_zonename_is_global_outside_containers(observe):
    assert observe(s=["zonename"]) == ["global"]
