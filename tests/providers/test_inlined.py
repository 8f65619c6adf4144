"""Inlined copies and clones fire their function's probes."""

import json
import re
from collections import Counter

import pytest

from harness.process import run

BUILDS = pytest.mark.parametrize("compiler, flags, engine", [
    ("gcc", "-O0", "process"), ("gcc", "-O2", "process"), ("gcc", "-O2", "kernel"), ("gcc", "-O3", "process"),
    ("gcc", "-O2 -flto", "process"), ("gcc", "-O2 -gdwarf-4", "process"), ("clang", "-O0", "process"),
    ("clang", "-O2", "process"), ("clang", "-O2", "kernel")])
ENGINES = pytest.mark.parametrize("engine", ["process", "kernel"])
CALLS = {"both": 101, "only_inlined": 101, "starts_with_loop": 100, "ends_with_call": 50, "cloned": 100, "split": 300}


def counts(result):
    return {name: int(count) for name, count in result.rows}


@pytest.fixture
def trace(fathom, compile_program):
    def trace(script, compiler="gcc", flags="-O2", engine="auto", options=()):
        program = compile_program("inlined", *flags.split(), compiler=compiler)
        return fathom.trace(script, "-x", f"engine={engine}", *options, "-c", program)
    return trace


@BUILDS
def test_each_call_fires_once(trace, compiler, flags, engine):
    script = ",".join(f"pid$target::{name}:entry" for name in CALLS) + "{ @[probefunc] = count(); }"
    assert counts(trace(script, compiler, flags, engine)) == CALLS


def test_wildcards_match_them_unless_told_not_to(trace):
    def count(*options):
        return counts(trace("pid$target:a.out::entry { @[probefunc] = count(); }", options=options))
    assert CALLS.items() <= count().items()
    called = count("-x", "inlined=called")
    assert called["both"] == 101 and "only_inlined" not in called
    plain = count("-x", "inlined=none")
    assert plain["both"] == 1 and "cloned" not in plain and any(name.startswith("cloned.") for name in plain)


@BUILDS
def test_arguments(trace, compiler, flags, engine):
    result = trace("""pid$target::both:entry { @["typed"] = sum(args[0] * 10 + args[1]);
                                               @["raw"] = sum(arg0 * 10 + (int)arg1); }""", compiler, flags, engine)
    assert (counts(result), result.stderr) == (dict.fromkeys(["typed", "raw"], 49500 + 200 + 10005), "")


def test_a_clone_has_the_parameters_that_were_declared(fathom, trace, compile_program):
    program = compile_program("inlined")
    assert "the clone cloned." in fathom.run("-ln", "pid$target::cloned:entry", "-c", program).stdout
    result = trace("pid$target::cloned:entry { @[arg0, args[0]] = count(); }")
    assert (result.rows, result.stderr) == ([["7", "7", "100"]], "")
    refused = fathom.run("-n", "pid$target::cloned:entry { trace(args[1]); }", "-c", program)
    assert refused.status == 1 and "cannot read args[1]: it is optimised out" in refused.stderr
    faulty = trace("pid$target::cloned:entry { trace(arg1); }")
    assert faulty.lines == [] and "arg1 is optimised out" in faulty.stderr


def test_the_listing_names_each_caller(fathom, compile_program):
    listing = fathom.run("-ln", "pid$target::only_inlined:entry", "-c", compile_program("inlined"), check=True).stdout
    assert len(re.findall(r"only_inlined entry +inlined in both at inlined.c:\d+", listing)) == 2


@BUILDS
def test_calls_nest_as_in_the_source(trace, compiler, flags, engine):
    functions = ["both", "only_inlined", "leaf", "starts_with_loop", "maybe", "ends_with_call"]
    script = ",".join(f"pid$target::{name}:entry, pid$target::{name}:return" for name in functions)
    result = trace(script + r'{ printf("%s %s\n", probefunc, probename); }', compiler, flags, engine)
    open_calls, edges = ["main"], Counter()
    for name, kind in result.rows:
        if kind == "entry":
            edges[f"{open_calls[-1]}>{name}"] += 1
            open_calls.append(name)
        else:
            assert open_calls.pop() == name
    assert open_calls == ["main"]
    assert edges["main>both"] == edges["both>only_inlined"] == edges["only_inlined>leaf"] == 101
    assert edges["main>starts_with_loop"] == 100
    is_left_out = "whose end cannot be told: ends_with_call (inlined in maybe" in result.stderr
    assert (edges["ends_with_call>leaf"], edges["maybe>leaf"]) == ((0, 50) if is_left_out else (50, 0))


def test_a_copy_without_an_end_is_left_out_whole(trace):
    result = trace("pid$target::ends_with_call:entry, pid$target::ends_with_call:return { @[probename] = count(); }")
    assert result.lines == []
    assert "left out the entry and the return of an inlined copy whose end cannot be told" in result.stderr


@pytest.mark.parametrize("leaving, value", [("return", "arg1"), ("return", "args[1]"), ("result", "arg1")])
def test_a_script_that_reads_results_gets_only_real_calls(trace, leaving, value):
    result = trace(f"""pid$target::both:entry {{ @["in"] = count(); }}
                       pid$target::both:{leaving} /{value}/ {{ @["out"] = count(); }}""")
    assert counts(result) == {"in": 1, "out": 1}
    assert "whose result cannot be read: both (inlined in main" in result.stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_names_with_scopes(fathom, compile_program, compiler):
    if compiler == "clang++" and run([compiler, "-dumpversion"], check=True).stdout.startswith("19."):
        pytest.skip("the DWARF of clang 19 gives the argument no place at the start of that copy")
    result = fathom.trace("""pid$target:a.out:shop::Till::add:entry { @[probefunc] = sum(args[1]); }
                             pid$target:a.out:shop::ring:entry { @[probefunc] = sum(1); }""",
                          "-c", compile_program("inlined_members.cc", compiler=compiler))
    assert counts(result) == {"shop::Till::add": 190, "shop::ring": 20}


@ENGINES
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_all_of_the_standard_library_stays_balanced(fathom, compile_program, compiler, engine):
    result = fathom.run("flow", "--json", "--only", "inlined_members", "--from", "main", "-x", "inlined=all",
                        "-x", f"engine={engine}", "--", compile_program("inlined_members.cc", compiler=compiler),
                        check=True)
    document = json.loads(result.stdout)
    calls = [call for thread in document["threads"] for call in thread["calls"]]
    names = Counter(document["functions"][call["function"]]["name"] for call in calls)
    assert names["shop::Till::add"] == 20 and len(calls) > 500 and max(call["depth"] for call in calls) > 6
    assert [call for call in calls if "end" in call] == []


@ENGINES
def test_profile_counts_the_copies(fathom, compile_program, engine):
    result = fathom.run("profile", "--calls", "--json", "--only", "inlined", "-x", f"engine={engine}",
                        "--", compile_program("inlined"), check=True)
    calls = {function["name"]: function["calls"] for function in json.loads(result.stdout)["functions"]}
    assert (calls["both"], calls["cloned"], calls["maybe"]) == (101, 100, 100)


def test_a_library_that_is_loaded_later(fathom, compile_program):
    library = compile_program("inlined", "-shared", "-fPIC", "-Dmain=run", name="libinlined.so")
    result = fathom.trace("pid$target:libinlined.so:only_inlined:entry { @ = sum(arg0); }", "-Z",
                          "-c", f"/usr/bin/python3 -c \"import ctypes; ctypes.CDLL('{library}').run()\"")
    assert (result.lines, result.stderr) == (["205"], "")
