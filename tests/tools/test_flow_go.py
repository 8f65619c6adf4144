"""Flows of a Go program, whose runtime copies stacks and moves them between threads."""

import json
import re
from collections import Counter

import pytest

from harness.languages import compile_go

WORKERS, ROUNDS, DEPTH = 12, 3, 150
NAMES = {"work", "descend", "leaf", "await", "survive", "fail"}
OF_A_WORKER = {">work": 1, "work>descend": ROUNDS, "descend>descend": ROUNDS * DEPTH, "descend>leaf": ROUNDS,
               "work>await": ROUNDS, "work>survive": ROUNDS, "survive>fail left": ROUNDS, "work>leaf": ROUNDS}
ENGINES = pytest.mark.parametrize("engine", ["process", "kernel"])


def flow(fathom, *flags):
    return json.loads(fathom.run("flow", "--json", *flags, "--", compile_go("goroutines.go"), check=True).stdout)


def edges_of(document, stack):
    edges, callers = Counter(), []
    for call in stack["calls"]:
        name = document["functions"][call["function"]]["name"].removeprefix("main.")
        callers[call["depth"]:] = [name if name in NAMES else None]
        if name in NAMES:
            edges[f"{next(filter(None, reversed(callers[:-1])), '')}>{name} {call.get('end', '')}".strip()] += 1
    return edges


@pytest.mark.parametrize("flags", ["", "--only main.*", "--only main.* -x engine=kernel", "--from main.work",
                                   "--from main.work --only main.*"])
def test_each_goroutine_has_one_whole_tree(fathom, flags):
    document = flow(fathom, *flags.split())
    trees = [edges_of(document, stack) for stack in document["threads"]]
    assert list(filter(None, trees)) == [OF_A_WORKER] * WORKERS


def test_the_calls_of_the_collector_all_return(fathom):
    document = flow(fathom, "--only", "runtime.*workbuf*", "--only", "runtime.scan*")
    assert {call.get("end") for stack in document["threads"] for call in stack["calls"]
            if document["functions"][call["function"]]["kind"] == "user"} == {None}


@ENGINES
def test_a_call_fires_once_though_its_stack_must_grow(fathom, engine):
    result = fathom.trace("pid$target::main.descend:entry, pid$target::main.descend:return { @[probename] = count(); }",
                          "-x", f"engine={engine}", "-c", compile_go("goroutines.go"))
    assert result.rows == [[name, str(WORKERS * ROUNDS * (DEPTH + 1))] for name in ("entry", "return")]


def test_a_function_that_recovers_returns(fathom):
    result = fathom.trace("pid$target::main.survive:return { @ = count(); }", "-c", compile_go("goroutines.go"))
    assert result.rows == [[str(WORKERS * ROUNDS)]]


def test_flowindent_keeps_a_depth_for_each_goroutine(fathom):
    probes = ", ".join(f"pid$target::main.{name}:{end}" for name in ("work", "descend", "leaf")
                       for end in ("entry", "return"))
    result = fathom.run("-Fn", probes, "-c", compile_go("goroutines.go"), check=True)
    depths = Counter((name, len(indent) // 2)
                     for indent, name in re.findall(r"^... ( *) [<-][->] main\.(work|leaf)", result.stdout, re.M))
    assert depths == {("work", 0): 2 * WORKERS, ("leaf", 1): 2 * WORKERS * ROUNDS,
                      ("leaf", DEPTH + 2): 2 * WORKERS * ROUNDS}
