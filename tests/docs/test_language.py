"""Checks docs/language.md against the program: its examples run, and it names all that is built in."""

import re

import pytest

from harness import ROOT

REFERENCE = (ROOT / "docs/language.md").read_text()
EXAMPLES = re.findall(r"^```d\n(.*?)^```\n(?:```output\n(.*?)^```)?", REFERENCE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("script, output", EXAMPLES, ids=range(1, len(EXAMPLES) + 1))
def test_example(fathom, script, output):
    result = fathom.run("-qs", "-", stdin=script, check=True)
    assert output
    assert result.lines == [line.strip() for line in output.splitlines() if line]
    assert bool(result.stderr) == ("ERROR" in script)


@pytest.mark.parametrize("source, row", [
    ("builtin.c", r'\{"((?!__)\w+)",\s+"rt_'),  # names with two underscores are the library's own
    ("check/action.c", r'\{"(\w+)", check_'),
    ("check/aggregation.c", r'\[AGGREGATE_\w+\] = \{"(\w+)"'),
], ids=["subroutines and variables", "actions", "aggregating functions"])
def test_every_name_is_described(source, row):
    names = re.findall(row, (ROOT / "src/lang" / source).read_text())
    assert names
    assert [name for name in names if not re.search(rf"`{name}[`(]", REFERENCE)] == []
