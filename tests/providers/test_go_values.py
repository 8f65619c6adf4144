"""Go's arguments, results, inlined calls and lines, and the variables of goroutines."""

import pytest

from harness.languages import GO_VERSIONS, compile_go, go_command
from harness.process import run
from harness.programs import PROGRAMS

VERSIONS = pytest.mark.parametrize("go", GO_VERSIONS)
ENGINES = pytest.mark.parametrize("engine", ["process", "kernel"])
BUILDS = pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",)], ids=["whole", "stripped"])
IN_LOOP = "line-%d" % next(number for number, text in enumerate((PROGRAMS / "values.go").read_text().splitlines(), 1)
                           if text.endswith("in loop"))


def trace(fathom, script, part, *options, flags=(), go="debian"):
    result = fathom.trace(script, *options, "-c", f"{compile_go('values.go', *flags, go=go)} {part}")
    assert result.stderr == ""
    return result.lines


@VERSIONS
@ENGINES
@BUILDS
def test_numbered_arguments(fathom, go, engine, flags):
    assert trace(fathom, r"""
        pid$target::main.greet:entry { printf("%s %d %d\n", copyinstr(arg0, arg1), arg3, arg6); }
        pid$target::main.greet:return { printf("%s %d %d\n", copyinstr(arg1, arg2), arg3, arg4); }
        pid$target::main.many:entry { printf("%d %d %d %d\n", arg0, arg5, arg8, arg9); }
        """, "values", "-x", f"engine={engine}", flags=flags, go=go) == ["Ariel 5 3", "Ariel! 8 0", "1 6 9 10"]


@VERSIONS
@ENGINES
def test_typed_arguments(fathom, go, engine):
    assert trace(fathom, r"""
        pid$target::main.greet:entry {
            printf("%s %d %s %d %d %d\n", args[0], args[0].len, stringof(args[1]), args[2][2], args[2].len, args[3]);
            self->name = args[0];
        }
        pid$target::main.greet:return /self->name == "Ariel"/ { printf("%s %d\n", args[1], args[2]); }
        pid$target::main.(*Point).Move:entry { printf("%s %d %s\n", args[0]->Name, args[1].X, locals.by.Name); }
        pid$target::main.(*Point).Move:return { printf("%d %s\n", args[1].Y, locals.moved.Name); }
        pid$target::main.many:entry { printf("%d %d %d %d\n", args[8], args[9], args[10].Words[2], args[12]); }
        pid$target::main.many:return { printf("%d\n", args[1].Words[3]); }
        pid$target::main.first[...]:entry { printf("%d %d\n", args[0].len, args[1]); }
        pid$target::main.(*Box[...]).Put:entry { printf("%d %d\n", args[1], args[2]); }
        pid$target::main.(*Box[...]).Put:return { printf("%d\n", args[1]); }
        pid$target::main.blank:entry { printf("%d\n", locals.kept); }
        pid$target::main.blank:return { printf("%d\n", args[2]); }
        pid$target::main.sum:entry { printf("%d\n", ``main.served); }
        """, "values", "-x", f"engine={engine}", go=go) == [
            "Ariel 5 pearl 9 3 1", "Ariel! 8", "here -10 there", "22 there", "9 10 13 16",
            "41", "2 1", "3 4", "5", "21", "42",
            "12"]


@VERSIONS
def test_floating_point(fathom, go):
    script = r'pid$target::main.(*Point).Move:entry, pid$target::main.(*Point).Move:return { printf("%g\n", args[2]); }'
    assert trace(fathom, script, "values", go=go) == ["1.25", "2.5"]


@VERSIONS
def test_a_blank_parameter_is_counted_or_refused(fathom, go):
    result = fathom.run("-qn", "pid$target::main.blank:entry { trace(args[0]); }",
                        "-c", f"{compile_go('values.go', go=go)} values")
    assert "21" not in result.stdout and (result.status == 1 or result.lines == ["20"])


def test_an_index_beyond_a_slice_is_a_fault(fathom):
    result = fathom.trace("pid$target::main.greet:entry { trace(args[2][3]); }",
                          "-c", f"{compile_go('values.go')} values")
    assert result.lines == [] and "index out of bounds (3)" in result.stderr


@VERSIONS
@BUILDS
def test_inlined_calls_and_lines(fathom, go, flags):
    lines = trace(fathom, f"""pid$target::main.small:entry, pid$target::main.small:return,
                              pid$target::values.go:{IN_LOOP} {{ @[probefunc, probename] = count(); }}""",
                  "values", flags=flags, go=go)
    assert sorted(map(str.split, lines)) == [["main.small", "entry", "12"], ["main.small", "return", "12"],
                                             ["main.sum", IN_LOOP, "12"]]


@VERSIONS
def test_locals(fathom, go):
    if " go1.24." in run([go_command(go), "version"], check=True).stdout:
        pytest.skip("the DWARF of Go 1.24 gives the variable no place at the start of that line")
    assert trace(fathom, f"pid$target::main.sum:{IN_LOOP} {{ @ = sum(locals.index); }}", "values", go=go) == ["66"]


@VERSIONS
@ENGINES
@BUILDS
def test_a_goroutine_owns_its_variables(fathom, go, engine, flags):
    lines = trace(fathom, """
        pid$target::main.task:entry { self->number = arg0; self->seen[arg0] = goid; @["ids"] = sum(goid == arg1); }
        syscall::umask:entry /pid == $target/ { @["calls"] = sum(self->number == arg0); }
        pid$target::main.task:return { @["returns"] = sum(self->number == arg1 && self->seen[arg1] == goid); }
        pid$target::main.grow:entry { @["growing"] = sum(1); }
        """, "tasks", "-x", f"engine={engine}", flags=flags, go=go)
    assert dict(map(str.split, lines)) == {"ids": "50", "calls": "150", "returns": "50", "growing": str(50 * 41)}


@pytest.mark.parametrize("flags", [("-buildmode=pie",), ("-ldflags=-linkmode=external",)], ids=["pie", "external"])
def test_system_calls_alone_know_the_goroutine(fathom, flags):
    lines = trace(fathom, """self int last; syscall::umask:entry /pid == $target/
                             { @[goid != 0, !self->last || self->last == arg0] = count(); self->last = arg0; }""",
                  "tasks", flags=flags)
    assert [line.split() for line in lines] == [["1", "1", "150"]]


@pytest.mark.parametrize("engine", ["process", "kernel",
                                    pytest.param("kernel", marks=pytest.mark.guest(programs=["values.go"]))])
def test_the_variables_end_with_their_goroutine(fathom, engine):
    """The table could not hold them all, and a drop would be reported."""
    script = """self int number, keyed[int]; pid$target::main.brief:entry
                { @ = sum(self->number + self->keyed[1] + 1); self->number = self->keyed[1] = arg0; }"""
    assert trace(fathom, script, "brief", "-x", f"engine={engine}", "-x", "dynvarsize=16k") == ["3000"]


def test_they_end_in_a_script_of_system_calls_too(fathom):
    script = """self int number, keyed[int]; syscall::getppid:entry /pid == $target/
                { @ = sum(self->number + self->keyed[1] + 1); self->number = self->keyed[1] = 7; }"""
    assert trace(fathom, script, "brief", "-x", "dynvarsize=16k") == ["3000"]


def test_other_programs_have_no_goroutine(fathom, compile_program):
    assert fathom.trace("pid$target::main:entry { trace(goid); }", "-c", compile_program("inlined")).lines == ["0"]


def test_a_tight_loop_can_still_be_preempted(fathom):
    program = compile_go("values.go")
    script = "pid$target::main.spin: { @ = count(); }"
    assert int(fathom.trace(script, "-c", f"{program} spin").lines[0]) > 10
    forced = fathom.trace(script, "-x", "engine=process", "-c", f"{program} spin")
    assert "Go could not preempt a loop" in forced.stderr
