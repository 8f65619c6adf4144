"""Indentation under -F, for programs that leave functions in every way."""

import re

import pytest

CALLS = "pid$target:a.out:f_*:entry, pid$target:a.out:f_*:return { }"


@pytest.fixture
def flow(fathom, compile_program):
    """Lines as `2>leaf`: the depth, the arrow's direction and the function."""
    def trace(shape, script=CALLS, tail_calls=False):
        program = compile_program("flow_shapes.cc", *([] if tail_calls else ["-fno-optimize-sibling-calls"]))
        heading, *lines = fathom.run("-Fn", script, "-c", f"{program} {shape}", check=True).stdout.rstrip().split("\n")
        assert heading.split() == ["CPU", "FUNCTION"]
        return " ".join(map(shortened, lines))
    return trace


def shortened(line):
    if line.startswith("--- thread "):
        return "switch"
    indent, arrow, name = re.fullmatch(r"[ \d]{3} ((?:  )*)( ->| <-| =>| <=|\|) (\S+) *", line).groups()
    return f"{len(indent) // 2}{arrow.strip(' -=')}{name.removeprefix('f_')}"


@pytest.mark.parametrize("shape", ["jump", "throw"])
def test_unwinding(flow, shape):
    assert flow(shape) == f"0>outer 1>inner 2>{shape} 1>leaf 1<leaf 0<outer"


@pytest.mark.parametrize("shape", ["signal", "other-stack"])
def test_signal_handlers(flow, shape):
    assert flow(shape) == ("0>outer 1>inner 2>handler 3>leaf 3<leaf 2<handler "
                           "2>leaf 2<leaf 1<inner 1>leaf 1<leaf 0<outer")


def test_a_move_to_another_cpu(flow):
    assert flow("move") == "0>outer 1>inner " + "2>leaf 2<leaf " * 3 + "1<inner 1>leaf 1<leaf 0<outer"


def test_a_tail_call_takes_the_place_of_its_caller(flow):
    assert flow("ask", tail_calls=True) == "0>outer 1>inner 1<inner 1>leaf 1<leaf 1>leaf 1<leaf 0<outer"


def test_entries_alone_do_not_drift(flow):
    assert flow("ask", "pid$target:a.out:f_*:entry { }") == "0>outer 1>inner 2>leaf 1>leaf"


def test_system_calls_and_several_clauses(flow):
    inner = "pid$target:a.out:f_inner:entry, pid$target:a.out:f_inner:return { }"
    assert flow("ask", f"{inner} syscall::getppid: /pid == $target/ {{ }} {inner}") == (
        "0>inner 1|inner:entry 1>getppid 1<getppid 1|inner:return 0<inner")


def test_each_thread_has_its_own_depth(flow):
    rest = "2>leaf 2<leaf 1<inner 1>leaf 1<leaf 0<outer"
    assert flow("turns") == f"0>outer 1>inner switch 0>outer 1>inner {rest} switch {rest}"
