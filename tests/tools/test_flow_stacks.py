"""fathom flow and profile --calls on coroutines, signal handlers and calls that never return."""

import itertools
import json
import os
import re
import shutil
from collections import Counter

import pytest

from harness.process import AS_NOBODY, run

SCOPES = {"only": ["--only", "f_*"], "program": ["--only", "a.out"], "all": []}


def calls_of(document):
    """The calls that begin with f_, each with its name, and that of its nearest such caller."""
    found = []
    for stack in document["threads"]:
        callers = []
        for call in stack["calls"]:
            name = document["functions"][call["function"]]["name"]
            callers[call["depth"]:] = [name[2:] if name.startswith("f_") else None]
            if callers[-1]:
                caller = next(filter(None, reversed(callers[:-1])), "")
                found.append(call | {"name": callers[-1], "caller": caller, "stack": stack})
    return found


def edges_of(document):
    return Counter(f"{call['caller']}>{call['name']} {call.get('end', '')}".strip() for call in calls_of(document))


def costliest(document):
    return max(document["functions"], key=lambda function: function["self"])["name"]


def expected_edges(shape):
    if shape == "bare":
        return {">main": 1, "main>schedule_bare": 1, "schedule_bare>scheduler_leaf": 2, "schedule_bare>sleep": 1,
                ">first_bare": 1, "first_bare>first_leaf": 2, ">second_bare": 1, "second_bare>second_leaf": 2}
    edges = {">main": 1, "main>schedule": 1, "schedule>scheduler_leaf": 2, "schedule>sleep": 1,
             "schedule>resume": 4 if shape in ("turns", "spin") else 3,
             ">first": 1, "first>first_leaf": 2, "first>yield": 1}
    if shape == "abandoned":
        return edges | {">second unfinished": 1, "second>second_leaf": 1, "second>yield unfinished": 1}
    return edges | {">second": 1, "second>second_leaf": 2, "second>yield": 1} | (
        {">resume": 1} if shape == "moving" else {})


@pytest.fixture
def coroutines(fathom, compile_program):
    def flow(words, *flags, command=("flow",)):
        result = fathom.run(*command, *flags, "--", compile_program("coroutines.c"), *words.split(), check=True)
        return json.loads(result.stdout) if "--json" in flags else result.stdout
    return flow


SHAPES = ["turns", "direct", "bare", "moving", "abandoned"]
SWITCHES = ["ucontext", "return", "jump", "longjmp"]
STACKS = ["heap", "carved", "small"]


def covering_sample():
    """Each shape with each switch, and the stacks and scopes in rotation. FATHOM_TEST_FULL asks for all."""
    if os.environ.get("FATHOM_TEST_FULL"):
        # Where nothing shows the switch, stacks 6 KB apart cannot be told from frames.
        unknowable = [("bare", switch, "small", "only") for switch in ("return", "jump")]
        return [row for row in itertools.product(SHAPES, SWITCHES, STACKS, SCOPES) if row not in unknowable]
    return [(shape, switch, STACKS[index % 3], ["only", "program", "only", "only", "all"][index % 5])
            for index, (shape, switch) in enumerate(itertools.product(SHAPES, SWITCHES))]


@pytest.mark.parametrize("shape, switch, stacks, scope", covering_sample())
def test_each_coroutine_has_its_own_calls(coroutines, shape, switch, stacks, scope):
    assert edges_of(coroutines(f"{shape} {switch} {stacks}", *SCOPES[scope], "--json")) == expected_edges(shape)


@pytest.mark.parametrize("words", ["spin ucontext carved", "spin jump heap"])
def test_a_suspended_call_is_not_charged_for_what_runs_meanwhile(coroutines, words):
    document = coroutines(words, "--only", "f_*", "--hide", "syscall", "--json")
    calls = {call["name"]: call for call in calls_of(document)}
    self = {function["name"]: function["self"] for function in document["functions"]}
    assert calls["first"]["stack"]["coroutine"] == 1 and "coroutine" not in calls["main"]["stack"]
    assert calls["first"]["suspended"] > calls["sleep"]["duration"] >= 20e6
    assert calls["first"]["duration"] - calls["first"]["suspended"] >= self["f_first"] > 3e6
    assert calls["schedule"]["suspended"] >= self["f_first"]
    assert sum(self.values()) == document["total"] <= calls["main"]["duration"]


@pytest.mark.parametrize("switch", ["ucontext", "return"])
def test_a_profile_has_a_coroutines_calls_on_its_own_stack(coroutines, switch):
    document = coroutines(f"turns {switch} heap", "--only", "f_*", "--hide", "syscall", "--json",
                          command=["profile", "--calls"])
    stacks = {" ".join(document["functions"][frame]["name"] for frame in stack["frames"]): stack["calls"]
              for stack in document["stacks"]}
    assert {name: calls for name, calls in stacks.items() if "first" in name} == {
        "f_first": 1, "f_first f_first_leaf": 2, "f_first f_yield": 1}


def test_coroutines_in_text_and_in_a_timeline(coroutines, tmp_path):
    text = coroutines("turns ucontext heap", "--only", "f_*", "--hide", "syscall")
    assert re.findall(r"^thread \d+(.*)", text, re.M) == [
        ": 9 calls", ", coroutine 1: 4 calls", ", coroutine 2: 4 calls"]
    assert re.search(r"`f_first \(suspended [\d.]+ m?s\)\n", text) and "swapcontext" not in text
    coroutines("turns ucontext heap", "--only", "f_*", "-o", tmp_path / "flow.json")
    events = json.loads((tmp_path / "flow.json").read_text())["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert [names[event["tid"]][-11:] for event in events if event["name"] == "f_yield"] == [
        "coroutine 1", "coroutine 2"]


def test_flowindent_keeps_a_depth_for_each_stack(fathom, compile_program):
    result = fathom.run("-Fn", "pid$target::f_*:entry, pid$target::f_*:return", "-c",
                        f"{compile_program('coroutines.c')} turns ucontext heap", check=True)
    lines = re.findall(r"^... ( *) [<-][->] f_(\w+)", result.stdout, re.M)
    depths = {(name, len(indent) // 2) for indent, name in lines}
    assert len(depths) == len(dict(depths)) == 10
    assert (dict(depths)["scheduler_leaf"], dict(depths)["first_leaf"] - dict(depths)["first"]) == (2, 1)


@pytest.fixture
def no_return(fathom, compile_program):
    def flow(words, *flags):
        program = compile_program("no_return.cc", "-fno-optimize-sibling-calls")
        return json.loads(fathom.run("flow", "--json", *flags, "--", program, *words.split(), check=True).stdout)
    return flow


ENDINGS = {
    "signal": ["spender>raise", "raise>handler", "handler>leaf"],
    "jump-from-handler": ["spender>raise left", "raise>jumping_handler left"],
    "jump": ["spender>big left", "big>jumping_handler left"],
    "throw": ["spender>big left", "big>throw left"],
    "thread": [">thread left", "thread>leaf"],
}


@pytest.mark.parametrize("words, scope", [
    ("signal same", "only"), ("signal far", "only"), ("signal carved", "only"), ("signal carved", "all"),
    ("jump-from-handler far", "only"), ("jump-from-handler carved", "all"), ("jump same", "only"), ("jump same", "all"),
    ("throw same", "only"), ("throw same", "all"), ("thread same", "only")])
def test_a_call_that_never_returns_has_only_its_own_time(no_return, words, scope):
    document = no_return(words, *SCOPES[scope])
    assert edges_of(document) == Counter([">spender", "spender>leaf", *ENDINGS[words.split()[0]]])
    assert costliest(document) == "f_spender"


@pytest.mark.parametrize("flags", [[], ["--hide", "syscall"]])
def test_the_calls_of_a_program_end_with_its_exec(no_return, flags):
    document = no_return("exec same", "--only", "f_*", *flags)
    (call,) = calls_of(document)
    assert (call["name"], call["end"]) == ("exec", "unfinished") and call["duration"] < 900e6
    after = [one for one in call["stack"]["calls"] if one["duration"] >= 900e6]
    assert [one["depth"] for one in after] == ([] if flags else [0])


def test_without_root_a_thread_is_not_charged_after_its_end(fathom, compile_program, public_folder):
    built = compile_program("no_return.cc", "-fno-optimize-sibling-calls")
    tracer, program = (shutil.copy(file, public_folder) for file in (fathom.path, built))
    result = run([*AS_NOBODY, tracer, "flow", "--json", "--", program, "brief-thread", "same"], check=True)
    main, thread = json.loads(result.stdout)["threads"]
    assert max(call["duration"] for call in main["calls"]) - thread["calls"][0]["duration"] > 500e6
