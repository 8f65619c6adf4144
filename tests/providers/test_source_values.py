"""Lines, and the variables of the traced program by name."""

import json
import re

import pytest

from harness.programs import PROGRAMS

BUILDS = pytest.mark.parametrize("compiler, level",
                                 [(name, level) for name in ("gcc", "clang") for level in ("-O0", "-O2")])
ENGINES = pytest.mark.parametrize("engine", ["process", "kernel"])


def line(comment):
    lines = (PROGRAMS / "prices.c").read_text().splitlines()
    return f"line-{next(number for number, text in enumerate(lines, 1) if f'/* {comment} */' in text)}"


@pytest.fixture
def prices(compile_program):
    return compile_program("prices", "-O0")


@BUILDS
def test_floating_point_and_structs_by_value(fathom, compile_program, compiler, level):
    result = fathom.trace(r"""
        pid$target::price:entry {
            printf("%g %d %g %d %d %s %g\n", args[0].weight, args[0].count, args[1], args[2], args[3].sides[1],
                   args[3].label, args[4]);
            printf("%d %d %d\n", (int)args[0].weight, (long)args[4], locals.units);
        }
        pid$target::price:return { printf("%g\n", args[1]); }
        pid$target::heavier:return { printf("%g %d\n", args[1].weight, args[1].count); }
        pid$target::pack:return { printf("%d %s\n", args[1].sides[2], args[1].label); }
        """, "-c", compile_program("prices", level, compiler=compiler))
    assert (result.lines, result.stderr) == (["2.5 4", "12 box", "2.5 4 0.5 3 11 box 2.75", "2 2 3", "7"], "")


def test_numbers_are_traced_and_cast(fathom, prices):
    result = fathom.trace(r'pid$target::convert:entry { trace(args[0]); printf(" %d\n", (long)args[0]); }',
                          "-c", prices)
    assert result.lines == ["-3.99 -3", "0.5 0", "1e+18 1000000000000000000", "0.1 0"]
    assert "floating-point number out of range" in result.stderr
    assert ["0.1", "1"] in fathom.trace("pid$target::convert:entry { @[args[0]] = count(); }", "-c", prices).rows
    written = fathom.trace("pid$target::convert:entry { trace(args[0]); }", "-x", "oformat=json", "-c", prices)
    assert "-3.99" in json.dumps(json.loads(written.lines[1])) and '"-3.99"' not in written.stdout


@pytest.mark.parametrize("engine", ["process", "kernel", pytest.param("kernel", marks=pytest.mark.guest)])
def test_lines_and_locals(fathom, prices, engine):
    result = fathom.trace(rf"""
        pid$target:a.out:price:{line("first")} {{ printf("%g %d %s\n", locals.cost, locals.calls, probename); }}
        pid$target::prices.c:{line("in loop")} {{ printf("%s %d %d\n", probefunc, locals.round, arg1); }}
        pid$target::programs/prices.c:{line("last")} {{
            printf("%d %d %d %s\n", (int)locals.cost, locals.calls, *&locals.units, stringof(locals.crate.label));
        }}""", "-x", f"engine={engine}", "-c", prices)
    assert result.lines == [f"7.5 0 {line('first')}", "price 0 3", "price 1 3", "price 2 3", "7 1 3 box"]
    assert result.stderr == ""


@BUILDS
def test_a_line_fires_each_time_that_it_runs(fathom, compile_program, compiler, level):
    program = compile_program("prices", level, "-fno-unroll-loops", compiler=compiler)
    probes = f"pid$target::price:{line('in loop')}, pid$target::price:{line('last')}"
    result = fathom.trace(probes + "{ @[probename] = count(); }", "-c", program)
    assert result.rows == [[line("last"), "1"], [line("in loop"), "3"]]


@ENGINES
@BUILDS
def test_globals(fathom, compile_program, compiler, level, engine):
    result = fathom.trace(r"""
        pid$target::price:entry { printf("%d %g %d %d\n", ``total, ``rate, ``stock[1].count, ``visits); }
        pid$target::price:return { printf("%d %d\n", ``visits, *(userland int *)&``optind); }
        pid$target:libc:write:entry { printf("%d %d\n", a.out``total, *(userland int *)&libc``optind); }
        """, "-x", f"engine={engine}", "-c", compile_program("prices", level, compiler=compiler))
    assert (result.lines, result.stderr) == (["100 0.25 4 7", "8 5", "107 5"], "")


def test_a_global_from_a_system_call(fathom, prices):
    result = fathom.trace('syscall::write:entry /pid == $target/ { trace(``total); }', "-c", prices)
    assert (result.lines, result.stderr) == (["107"], "")


@ENGINES
def test_a_parameter_is_recovered_from_its_caller(fathom, compile_program, engine):
    result = fathom.trace(rf'pid$target::forgetful:{line("forgotten")} {{ printf("%d\n", locals.given); }}',
                          "-x", f"engine={engine}", "-c", compile_program("prices"))
    assert (result.lines, result.stderr) == (["41", "43"], "")


def test_the_listing_gives_each_line(fathom, prices):
    listing = fathom.run("-ln", "pid$target::convert:line-*", "-c", prices, check=True).stdout
    assert len(re.findall(r"convert line-\d+ +of prices.c, at 0x", listing)) == 3


@pytest.mark.parametrize("flag, clause, message", [
    ("-O0", f"pid$target::price:{line('no code')}", "that line has no code; the nearest are line-"),
    ("-O0", "pid$target::prise:line-1", "did you mean price?"),
    ("-O0", "pid$target::other.c:line-1", "there is no function or source file of that name"),
    ("-g0", "pid$target::price:line-27", "prices has no DWARF for that"),
    ("-O0", "pid$target::price:entry { trace(locals.cots); }", "price has no such variable (did you mean cost?)"),
    ("-O0", "pid$target::price:entry { trace(locals.total); }", "write ``total for the global"),
    ("-O0", "pid$target::price:entry { trace(locals.cost); }", "is in a frame that is not there"),
    ("-O0", "pid$target::price:return { trace(locals.units); }", "is in a frame that is not there"),
    ("-O0", f"pid$target::price:{line('last')} {{ trace(locals.round); }}", "is not in scope"),
    ("-O0", f"pid$target::price:{line('last')} {{ locals.calls = 0; }}", "read-only"),
    ("-O0", "pid$target::price:entry { trace(``nothing); }", "neither the program nor a library has such a variable"),
    ("-O0", "BEGIN { trace(``total); }", "only a probe that fires in a thread of the process"),
    ("-O0", "BEGIN { trace(locals.cost); }", "only the probes of the pid provider have locals"),
])
def test_what_cannot_be_had_is_an_error(fathom, compile_program, flag, clause, message):
    result = fathom.run("-n", clause, "-c", compile_program("prices", flag))
    assert result.status == 1 and message in result.stderr


def test_the_kernel_engine_refuses_a_vector_register(fathom, prices):
    result = fathom.run("-x", "engine=kernel", "-n", "pid$target::convert:entry { trace(args[0]); }", "-c", prices)
    assert result.status == 1 and "args[0] is in a vector register" in result.stderr
    result = fathom.trace(r"""pid$target::heavier:entry { printf("%d\n", args[0].count); }
                              pid$target::heavier:entry { trace(args[0].weight); }""",
                          "-x", "engine=kernel", "-c", prices)
    assert result.lines == ["3"] and "args[0] is in a vector register" in result.stderr


def test_a_script_may_have_its_own_locals(fathom):
    script = "struct s { int x; } locals; BEGIN { locals.x = 4; goid = 2; trace(locals.x + goid); exit(0); }"
    assert fathom.trace(script).lines == ["6"]
