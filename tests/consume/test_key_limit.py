"""The tracer keeps a bounded number of keys, and the values of the rest in one row."""

import json
import re

import pytest

from harness.serving import REQUEST


@pytest.fixture
def trace(fathom, compile_program):
    return lambda script, orders, *flags: fathom.run("-q", *flags, "-n", script, "-c", compile_program("served_work.c"),
                                                     stdin=orders, check=True)


def rows(result):
    return [row for row in result.rows if row != ["done"]]


def key_drops(result):
    return sum(map(int, re.findall(r"(\d+) key drops?; @\w* has room for", result.stderr)))


def test_totals_stay_exact(trace):
    result = trace(REQUEST + " { @[arg1, copyinstr(arg0)] = sum(arg1); }", "keys 0 1000\n", "-x", "aggkeys=10")
    assert len(rows(result)) == 11 and rows(result)[-1][:2] == ["[overflow]"] * 2
    assert sum(int(row[-1]) for row in rows(result)) == sum(range(1000)) and key_drops(result) == 990


def test_every_format_shows_the_row_as_text_and_trunc_makes_room(trace):
    script = REQUEST + """ { @[arg1, ustack(1), arg1] = count(); }
        END { trunc(@, 1); printa("%x %k %Y %@d\\n", @); trunc(@); printa(@); }"""
    result = trace(script, "keys 0 10\n", "-x", "aggkeys=3")
    assert result.lines[-1] == "[overflow] [overflow] [overflow] 7" and result.stdout.count("`request") == 1


def test_json_marks_the_row(trace):
    result = trace(REQUEST + " { @[arg1] = quantize(3); }", "keys 0 5\n", "-x", "aggkeys=2", "-x", "oformat=json")
    drop, table = [json.loads(line) for line in result.lines if line != "done"][-2:]
    assert (drop["kind"], drop["count"]) == ("DTRACEDROP_KEY", 3)
    assert table["rows"][2:] == [{"keys": ["[overflow]"], "overflow": True, "buckets": [{"value": 2, "count": 3}]}]
