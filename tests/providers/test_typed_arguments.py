"""args[] in pid probes, from DWARF."""

import pytest

BUILDS = [("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-O2 -gdwarf-4"), ("clang", "-O0"), ("clang", "-O2")]


@pytest.fixture
def build(compile_program):
    def build(compiler="gcc", flags="-O2"):
        other = compile_program("typed_calls.c", "-c", "-DHIDDEN", *flags.split(), compiler=compiler, name="other.o")
        return compile_program("typed_calls.c", other, *flags.split(), compiler=compiler)
    return build


@pytest.mark.parametrize("compiler, flags", BUILDS)
@pytest.mark.parametrize("engine", ["kernel", "process"])
def test_members_and_places(fathom, build, compiler, flags, engine):
    result = fathom.trace(r"""
        pid$target::typed_order:entry {
            self->order = args[0];
            printf("%d %s %d %d %d %d %s %d\n", args[0]->number, stringof(args[0]->customer), args[0]->colour,
                   args[0]->low, args[0]->high, args[0]->grid[1][2], args[0]->letters, args[1]);
        }
        pid$target::typed_order:return { printf("%d %d\n", args[1]->number, self->order->hidden->secret); }
        pid$target::typed_other:return { printf("%d\n", args[1]); }
        pid$target::typed_mixed:entry { printf("%d %d %d %s\n", args[1], args[4], args[6], copyinstr(args[7])); }
        """, "-x", f"engine={engine}", "-c", build(compiler, flags))
    assert (result.lines, result.stderr) == (["7 Ariel 1 5 -3 12 pearl -1", "8 99", "-1", "1 2 4 end"], "")


def test_print_shows_the_whole_struct(fathom, build):
    lines = fathom.trace("pid$target::typed_order:entry { print(*args[0]); }", "-c", build()).lines
    assert lines[1:3] == ["(order_t) {", ".number = (int)7,"]
    assert {".colour = (enum colour)GREEN,", ".high = (int)-3,"} <= set(lines)


def test_classes_bases_and_references(fathom, compile_program):
    result = fathom.trace('pid$target::_ZN7harbour4Ship4loadERKS0_:entry'
                          '{ printf("%d %d", args[0]->tonnage, args[1]->cargo); }',
                          "-c", compile_program("named_calls.cc"))
    assert result.lines == ["40 3"]


def test_the_listing_has_them(fathom, build):
    lines = fathom.run("-lvn", "pid$target::typed_order:*[yn]", "-c", build(), check=True).lines
    assert [line for line in lines if line.startswith("args")] == [
        "args[0]: order_t *", "args[1]: short int", "args[0]: int", "args[1]: order_t *"]


@pytest.mark.parametrize("flags, clause, message", [
    ("-O2", "typed_order:entry { trace(args[2]); }", "no typed argument 2"),
    ("-O2", "typed_order:entry { trace(args[0]->nubmer); }", "did you mean number?"),
    ("-O2", "typed_o*:entry { trace(args[0]); }", "differs between the probes"),
    ("-O2 -g0", "typed_order:entry { trace(args[0]); }", "typed_calls has no DWARF for typed_order"),
])
def test_what_cannot_be_read_is_an_error(fathom, build, flags, clause, message):
    result = fathom.run("-n", f"pid$target::{clause}", "-c", build(flags=flags))
    assert result.status == 1 and message in result.stderr
