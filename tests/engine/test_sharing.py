"""Dynamic variables and speculations that probes in the kernel share with those in a process of another user's."""

import re
import shutil
from pathlib import Path

import pytest

from harness.process import AS_NOBODY, Result

ENTRY, RETURN = "pid$target:a.out:serve:entry", "pid$target:a.out:serve:return"


@pytest.fixture
def start(spawn, compile_program, public_folder):
    program = shutil.copy(compile_program("requests.c"), public_folder)

    def start_as_nobody(*arguments):
        target = spawn(*AS_NOBODY, program, *arguments)
        target.wait_for_output("ready")
        return target
    return start_as_nobody


def traced(fathom, target, script, *others):
    tracer = fathom.start("-qv", "-n", 'BEGIN { printf("live\\n"); }', "-n", script, "-p", target.pid, ready="live\n")
    for process in *others, target:
        process.send()
        assert process.wait().status == 0
    result = tracer.wait()
    assert "using both engines: they can safely share" in result.stderr and "drop" not in result.stderr, result.stderr
    return Result(result.status, result.stdout.partition("live\n")[2], result.stderr)


def test_each_kind_of_variable_goes_both_ways(fathom, start, on_both_kernels):
    script = f"""
        struct pair {{ int number, size; }};
        self struct pair pair; struct pair pairs[int];
        self string text; string texts[int]; self int size; int sizes[int]; self int list[int];
        {ENTRY} {{
            self->path = paths[tid] = copyinstr(arg1);
            self->in = numbers[tid, self->path] = arg0 + 1;
            self->pair.number = pairs[tid].number = self->list[7] = arg0;
        }}
        syscall::write:entry /self->in/ {{
            @seen[self->path, paths[tid] == self->path, numbers[tid, self->path] == self->in,
                  self->pair.number == self->in - 1 && pairs[tid].number == self->list[7]] = sum(arg2);
            self->size = sizes[tid] = self->pair.size = pairs[tid].size = self->list[8] = arg2;
            self->text = texts[tid] = copyinstr(arg1, arg2);
            numbers[tid, self->path] = 0;
            paths[tid] = NULL;
        }}
        {RETURN} {{
            @told[self->text, texts[tid], self->size + sizes[tid] + self->pair.size + pairs[tid].size + self->list[8],
                  numbers[tid, self->path], paths[tid] == NULL] = count();
            self->in = 0;
        }}"""
    assert traced(fathom, start(), script).rows == [
        ["/even", "1", "1", "1", "600"], ["/odd", "1", "1", "1", "900"],
        *([text, text, str(5 * len(text)), "0", "1", "150"] for text in ("a", "ab", "abc", "abcd"))]


def test_a_speculation_takes_records_from_both_engines(fathom, start, on_both_kernels):
    script = f"""#pragma D option nspec=8
        {ENTRY} {{ self->number = arg0; self->spec = speculation(); }}
        {ENTRY} {{ speculate(self->spec); printf("request %d\\n", arg0); }}
        syscall::write:entry /self->spec/ {{ speculate(self->spec); printf("write %d\\n", arg2); }}
        syscall::write:return /self->spec && self->number == 5/ {{ commit(self->spec); self->spec = 0; }}
        {RETURN} /self->number == 6/ {{ commit(self->spec); self->spec = 0; }}
        {RETURN} /self->spec/ {{ discard(self->spec); self->spec = 0; }}"""
    lines = traced(fathom, start(), script).lines
    assert sorted(zip(lines[::2], lines[1::2])) == [("request 5", "write 2")] * 3 + [("request 6", "write 3")] * 3


def test_the_values_of_other_processes_work_and_the_map_goes_at_the_detach(fathom, start):
    target, other = start(), start()
    script = f"""self string path;
        {ENTRY} {{ self->path = "of the target"; }}
        syscall::write:entry /pid == {other.pid}/ {{
            @[self->path == NULL ? "" : self->path] = count(); self->path = "other"; }}"""
    tracer = fathom.start("-n", script, "-p", target.pid)
    other.send()
    assert other.wait().status == 0
    assert "bpf-map" in Path(f"/proc/{target.pid}/maps").read_text()
    assert tracer.stop().rows == [["3"], ["other", "1197"]]
    assert not re.search("bpf-map|fathom", Path(f"/proc/{target.pid}/maps").read_text())


SETS = f"{ENTRY} {{ self->n = arg0; numbers[0] = 1; self->s = speculation(); }} BEGIN {{ exit(0); }}"
MINE = "syscall::write:entry /pid == $target/"


@pytest.mark.parametrize("clause, danger", [
    (f"{MINE} {{ trace(*(int *)self->n); }}", "address"),
    (f"{MINE} {{ this->p = self->n + 8; trace(stringof(this->p)); }}", "address"),
    (f"{MINE} {{ kept = numbers[0]; }} tick-1s {{ trace(*(int *)kept); }}", "address"),
    (f"{MINE} {{ this->p = (long *)alloca(8); *this->p = self->n; trace(*(int *)*this->p); }}", "address"),
    ("syscall::write:entry /0/ { trace(copyinstr(numbers[0])); }", "address"),
    (f"{MINE} {{ self->n = (long)curthread; }}", "learn"),
    (f"{MINE} {{ self->n = *(int *)arg1; }}", "learn"),
    (f"{MINE} {{ if (curthread->pid > 5) {{ self->n = 1; }} }}", "learn"),
    (f"{MINE} {{ self->n = copyinstr(arg1)[200]; }}", "learn"),
    (f"syscall::write:entry /0/ {{ last = arg2; }} {MINE} {{ self->n = last; }}", "learn"),
    ("syscall::write:entry /0/ { numbers[0]++; }", "learn"),
    ("syscall::read:entry /0/ { self->any = 1; } syscall::write:entry /self->any/ { numbers[0] = arg2; }", "learn"),
    ("sched:::wakeup /pid == $target/ { self->n = arg0; }", "learn"),
    (f"{MINE} {{ speculate(self->s); stack(); }}", "learn"),
    (f"{MINE} {{ self->n = *(int *)copyin(arg1, 4) + timestamp; numbers[arg0] = strlen(copyinstr(self->n)); }}", None),
    ("syscall::write:entry /0/ { self->n = arg2; } tick-1s { numbers[0] = 0; }", None),
    ("sched:::off-cpu /self->n/ { self->n = timestamp; @[stack(), curthread->pid] = count(); }", None),
])
def test_what_would_lend_the_target_the_kernels_rights_is_not_shared(fathom, start, clause, danger):
    target = start()
    choice = fathom.trace(SETS + clause, "-v", "-p", target.pid).stderr
    refusal = f"using the kernel engine: at .* a probe in the kernel .*{danger}"
    assert re.search(refusal if danger else "using both", choice)


def test_roots_own_process_or_a_trusted_one_may_share_anything(fathom, start, compile_program):
    script = SETS + f"{MINE} {{ self->n = (long)curthread; }}"
    assert "using both" in fathom.trace(script, "-v", "-xengine=process", "-p", start().pid).stderr
    assert "using both" in fathom.trace(script, "-v", "-c", compile_program("requests.c")).stderr


def test_sharing_ends_when_the_target_gains_rights(fathom, start, public_folder):
    raised = Path(shutil.copy("/bin/true", public_folder))
    raised.chmod(0o4755)
    script = f"""{ENTRY} {{ numbers[0] = 5; }}
                 syscall::execve:entry, syscall::exit_group:entry /pid == $target/ {{ printf("%d\\n", numbers[0]); }}"""
    assert traced(fathom, start("/bin/true"), script).lines == ["5", "5"]
    result = traced(fathom, start(raised), script)
    assert result.lines == ["5", "0"] and "has more rights" in result.stderr
