"""Flows at full speed come through whole, and where records are lost all the same, the gap is marked."""

import json
import re

import pytest

LOST = "[records lost]"
CALLERS = {"f_outer": None, "f_middle": "f_outer", "f_leaf": "f_middle"}


@pytest.fixture
def program(compile_program):
    return compile_program("many_calls.c")


@pytest.fixture
def lossy(fathom, program):
    """The program stops the tracer for half of its calls, which are several times what the buffers hold."""
    def flow(*words):
        result = fathom.run(*words, "--only", "f_*", "-x", "bufsize=64k", "--", program, 40000, 1, "stop", check=True)
        assert "records were lost" in result.stderr
        return result
    return flow


def test_ten_million_calls_come_through_a_flow(fathom, program):
    result = fathom.run("flow", "--", program, 10_000_000, 1, check=True)
    assert re.findall(r"`(f_\w+.*)", result.stdout) == ["f_outer", "f_middle x2500000", "f_leaf x3"]
    assert "lost" not in result.stdout + result.stderr


def test_ten_million_calls_of_many_threads_come_through_a_profile(fathom, program):
    document = json.loads(fathom.run("profile", "--calls", "--json", "--", program, 10_000_000, 50, check=True).stdout)
    names = [function["name"] for function in document["functions"]]
    stacks = {tuple(names[frame] for frame in stack["frames"] if names[frame].startswith("f_")): stack["calls"]
              for stack in document["stacks"] if names[stack["frames"][-1]].startswith("f_")}
    assert (document["losses"], stacks) == (0, {
        ("f_outer",): 50, ("f_outer", "f_middle"): 2_500_000, ("f_outer", "f_middle", "f_leaf"): 7_500_000})


def test_a_gap_is_marked_at_its_place_and_nothing_is_invented(lossy):
    document = json.loads(lossy("flow", "--json").stdout)
    names = [function["name"] for function in document["functions"]]
    (calls,) = [thread["calls"] for thread in document["threads"]
                if any(names[call["function"]] == "f_leaf" for call in thread["calls"])]
    callers = []
    for call in calls:
        name = names[call["function"]]
        callers[call["depth"]:] = [name]
        assert call.get("end") != "left"
        assert name not in CALLERS or callers[-2:-1] in ([], [CALLERS[name]])

    order = [names[call["function"]] for call in calls]
    first, last = order.index(LOST), len(order) - order[::-1].index(LOST)
    assert order[:first].count("f_middle") >= 2500 and order[last:].count("f_middle") >= 2500
    assert calls[order.index("f_outer")]["end"] == "lost"
    assert all(call["start"] + call["duration"] <= calls[first]["start"] for call in calls[:first])
    assert all(call["start"] >= calls[last - 1]["start"] + calls[last - 1]["duration"] for call in calls[last:])


@pytest.mark.parametrize("command, name", [("flow", "out.txt"), ("flow", "out.json"), ("flow", "out.html"),
                                           ("flow", "out.folded"), ("flow", "out.dot"), ("profile --calls", "out.txt")])
def test_each_format_has_the_mark(lossy, tmp_path, command, name):
    lossy(*command.split(), "-o", tmp_path / name)
    assert LOST in (tmp_path / name).read_text()


def test_flowindent_and_json_lines_mark_a_gap(fathom, program):
    words = ["-b", "1m", "-n", "pid$target::f_*:entry, pid$target::f_*:return", "-c", f"{program} 60000 1 stop"]
    before, *_, after = fathom.run("-F", *words, check=True).stdout.split("--- records lost\n")
    assert before.count("-> f_middle") >= 3750
    assert not re.search(r"^... {5,}-> f_middle|^... {7,}-> f_leaf", before + after, re.M)

    lines = [json.loads(line) for line in fathom.run("-x", "oformat=json", *words, check=True).stdout.splitlines()]
    place = next(index for index, line in enumerate(lines) if line["type"] == "gap")
    times = [line["timestamp"] for line in lines[:place] if line["type"] == "firing"]
    assert len(times) >= 30000 and max(times) <= lines[place]["timestamp"] <= lines[place]["until"]


def test_a_python_script_is_followed_whole_into_the_modules_that_it_loads(fathom, tmp_path):
    script = "import json; json.dumps(list(range(1000)))"
    result = fathom.run("flow", "-o", tmp_path / "out.folded", "--", "/usr/bin/python3", "-I", "-S", "-c", script,
                        check=True)
    stacks = (tmp_path / "out.folded").read_text()
    assert "`PyInit__json" in stacks and "lost" not in result.stderr and LOST not in stacks
