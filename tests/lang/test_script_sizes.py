"""Large scripts load on defaults, on every kernel; absurd ones are refused before they cost much."""

import os
import re
import subprocess

import pytest

from harness import ROOT
from harness.process import IN_GUEST

STRING_OPERATIONS = ['strjoin(this->s, "/Ab")', "substr(this->s, 1)", "toupper(this->s)", "tolower(this->s)",
                     'strjoin("x/", cleanpath(this->s))']

# Each reaches as deep into the runtime as it can. Those that need a kernel object get a pointer to zeroes.
CALLS = """
    strlen(s) strjoin(s,s) substr(s,1,2) index(s,s) rindex(s,s) strchr(s,97) strrchr(s,97) strstr(s,s) strtok(s,"/")
    toupper(s) tolower(s) json(s,s) basename(s) dirname(s) cleanpath(s) lltostr(n) strtoll(s) rand() getmajor(n)
    getminor(n) htons(n) ntohs(n) htonl(n) ntohl(n) htonll(n) ntohll(n) inet_ntoa(alloca(4)) inet_ntoa6(alloca(16))
    inet_ntop(AF_INET6,alloca(16)) link_ntop(1,alloca(6)) bcopy(alloca(8),alloca(8),8) copyin(uregs[R_SP],8)
    copyinto(uregs[R_SP],8,alloca(8)) copyinstr(uregs[R_SP]) progenyof(1) task_pid(curthread) task_tid(curthread)
    d_path(&curthread->fs->pwd) d_mountpoint(&curthread->fs->pwd) d_execargs(curthread)
    mutex_owned(alloca(64)) mutex_owner(alloca(64)) mutex_type_adaptive(alloca(64)) mutex_type_spin(alloca(64))
    rw_read_held(alloca(8)) rw_write_held(alloca(8)) rw_iswriter(alloca(8)) discard(speculation()) commit(speculation())
""".split()
CALLS += ["__machine_figure(0)", "__socket_user(curthread)", "__awaited_lock(curthread)",
          "__futex_operation(curthread)", "__awaited_transfer(curthread, 0)", "__mount_of((void *)0)",
          "__mounted_path((void *)0, (void *)0)"]
CALLS += ["__try_copyin(n, 8, 8)", "__try_integer(n, 8)", "__try_copyinstr(n, 8)", "__try_word(n)",
          "__retry_copyinstr(n, 8)", "cancopyin(n)", "task_watched(curthread)", "__skip_firings(n)",
          "__await_argument(n)"]
NEEDS_ALL_SYMBOLS = ["per_cpu(curthread)"]  # Debian's kernels list their data symbols, and not all others do
DESTRUCTIVE = {"copyout", "copyoutstr", "raise", "stop", "__signal_thread"}
VARIABLES = """pid tid ppid uid gid execname execargs curthread cpu errno timestamp walltimestamp vtimestamp id epid
               probeprov probemod probefunc probename caller stackdepth ucaller ustackdepth ustackhash jstackhash
               probeinsn cwd cgroup istarget goid""".split()
STATEMENTS = ["@a[stack(), ustack(), s] = quantize(n)", "@j[jstack()] = count()", "@b = stddev(n)",
              "@c[n] = llquantize(n, 10, 0, 6, 20)",
              "self->names[s] = s", "self->pair.second = n"]

PROBES = {"BEGIN": "BEGIN", "syscall": "syscall::exit_group:entry", "pid": "pid$target:libc:exit:entry",
          "tracepoint": "proc:::exit"}


def trace(fathom, folder, script, *flags):
    (folder / "large.d").write_text(script)
    return fathom.run("-q", "-xengine=kernel", "-s", folder / "large.d", "-c", "true", *flags, check=True)


def on(probe):
    return probe if probe == "BEGIN" else f"{probe} /pid == $target/"


def many_clauses(count):
    return "".join(f"""syscall::exit_group:entry /pid == $target && execname != "other{index}"/ {{
                           self->last = {index}; total += self->last; @[probefunc] = count(); }}\n"""
                   for index in range(count)) + 'END { printf("%d ", total); printa("%@d", @); }'


@pytest.mark.parametrize("count", [200, 2000])
def test_many_clauses(fathom, tmp_path, on_both_kernels, count):
    result = trace(fathom, tmp_path, many_clauses(count))
    assert (result.rows, result.stderr) == ([[str(sum(range(count))), str(count)]], "")


def test_memory_to_compile_grows_no_faster_than_the_script(fathom, tmp_path):
    def peak(count):
        (tmp_path / "large.d").write_text(many_clauses(count).replace("$target", "1"))
        _, status, usage = os.wait4(subprocess.Popen([fathom.path, "-es", tmp_path / "large.d"]).pid, 0)
        assert status == 0
        return usage.ru_maxrss

    assert peak(2000) <= 10 * peak(200)


@pytest.mark.parametrize("strsize", ["256", "4k"])
def test_fifty_string_operations_in_a_clause(fathom, tmp_path, on_both_kernels, strsize):
    steps = "".join(f"this->s = {operation}; " for operation in STRING_OPERATIONS * 10)
    result = trace(fathom, tmp_path, f'{on(PROBES["syscall"])} {{ this->s = execname; {steps} trace(this->s); }}',
                   f"-xstrsize={strsize}")
    assert (result.lines, result.stderr) == (["x//rue" + "/ab" * 10], "")


def test_strings_of_four_kilobytes(fathom, tmp_path, on_both_kernels):
    result = trace(fathom, tmp_path, f"""{on(PROBES["syscall"])} {{
        s = "ab"; {"s = strjoin(s, s); " * 12} self->s = s; names[s, s] = toupper(self->s);
        @[names[s, s]] = count(); printf("%s %d\\n", self->s, rindex(s, "ab")); }}""", "-xstrsize=4k")
    assert (result.rows, result.stderr) == ([["ab" * 2048, "4094"], ["AB" * 2048, "1"]], "")


@pytest.mark.parametrize("expression, value", [
    (" + ".join(f"(arg0 + 50 > {index})" for index in range(100)), 50),
    (" + ".join(f"(arg0 + 50 > {index} ? {index} : 1)" for index in range(100)), sum(range(50)) + 50),
    ("".join(f"arg0 + 70 == {index} ? {2 * index} : " for index in range(100)) + "-1", 140),
    ("strlen(" + "".join(f'execname == "n{index}" ? "{index}" : ' for index in range(100)) + '"none")', 4),
    (" && ".join(f"(arg0 != {index + 1} || arg1 > {index})" for index in range(100)), 1),
    (" + ".join(f"(self->a{index % 5} / (arg0 + 1) == {index})" for index in range(100)), 1),
], ids=["sum", "choices", "chain", "strings", "conditions", "faults"])
def test_a_hundred_branches_in_a_clause(fathom, tmp_path, on_both_kernels, expression, value):
    result = trace(fathom, tmp_path, f'self int a0, a1, a2, a3, a4; {on(PROBES["syscall"])} {{ trace({expression}); }}')
    assert (result.lines, result.stderr) == ([str(value)], "")


def test_a_hundred_actions_that_depend_on_a_condition(fathom, tmp_path, on_both_kernels):
    body = "".join(f'if (arg0 + 50 > {index}) printf("%d %s\\n", {index}, execname);' for index in range(100))
    result = trace(fathom, tmp_path, f'{on(PROBES["syscall"])} {{ {body} }}')
    assert (result.lines, result.stderr) == ([f"{index} true" for index in range(50)], "")


def test_the_calls_below_are_all_that_there_are():
    rows = set(re.findall(r'\{"(\w+)",\s+"rt_', (ROOT / "src/lang/builtin.c").read_text()))
    assert rows - DESTRUCTIVE - set(re.findall(r"\w+", " ".join(CALLS + NEEDS_ALL_SYMBOLS + VARIABLES))) == set()


@pytest.mark.parametrize("probe", PROBES.values(), ids=PROBES)
def test_every_subroutine_in_a_probe_and_in_error(fathom, tmp_path, on_both_kernels, probe):
    """ERROR runs inside the firing, so its calls are the deepest that the verifier sees."""
    values = CALLS + VARIABLES + (NEEDS_ALL_SYMBOLS if IN_GUEST else [])
    statements = [f"(void){value}" for value in values] + STATEMENTS
    clauses = "".join(f"{place} {{ {statement}; done++; }}\n" for place in (on(probe), "ERROR /!seen/")
                      for statement in statements)
    result = trace(fathom, tmp_path, f"""
        struct pair {{ int first, second; }}; self struct pair pair; string s; int n, done, seen;
        BEGIN {{ s = "a/b"; }}
        {on(probe)} {{ trace(1 / n); }}
        {clauses}
        ERROR {{ seen = 1; }}
        END {{ printf("%d\\n", done); trunc(@a); trunc(@b); trunc(@c); trunc(@j); }}""")
    faults = result.stderr.splitlines()
    assert "divide-by-zero" in faults[0]
    # The three copyin calls find no process memory in a thread that has exited.
    assert [fault for fault in faults[1:] if "invalid address" not in fault] == [] and len(faults) <= 7
    assert result.lines == [str(2 * len(statements) - len(faults[1:]))]


@pytest.mark.parametrize("text, words", [
    ("BEGIN { }" + " " * (16 << 20), "16"),
    ("BEGIN { x = 1; trace(x" + " + x" * 200000 + "); }", "limit of 1000 levels"),
    ("BEGIN { x = 1; trace(" + "x ? 1 : " * 100000 + "0); }", "limit of 1000 levels"),
    ("BEGIN { x = 1; " + "if (x) x++; else " * 100000 + "x--; }", "limit of 1000 levels"),
    ("BEGIN { " + "x = " * 100000 + "1; }", "limit of 1000 levels"),
    ("BEGIN { trace(curthread" + "->parent" * 100000 + "); }", "limit of 1000 levels"),
    ("int " + "*" * 1000000 + "p; BEGIN { p = 1; }", "limit of 1000 levels"),
    ("int a" + "[1]" * 1000000 + "; BEGIN { a = 1; }", "limit of 1000 levels"),
    ("inline int i0 = pid;" + "".join(f"inline int i{n + 1} = i{n} + i{n};" for n in range(60)) + "BEGIN { i60; }",
     "limit of 2000000 operations"),
    ("BEGIN { x = 1; " + "x = x * 3 + 1; " * 20000 + "}", "limit of 30000 instructions"),
    ("char big[1 << 30]; BEGIN { }", "at most"),
], ids=["size", "sum", "choices", "else", "assignments", "members", "stars", "dimensions", "inlines", "clause", "type"])
def test_limits_are_named(fathom, tmp_path, text, words):
    (tmp_path / "large.d").write_text(text)
    result = fathom.run("-es", tmp_path / "large.d")
    assert result.status == 1 and words in result.stderr and len(result.stderr) < 1000, result.stderr[:1000]
