"""Holds the results of made-up expressions against the C compiler's. FATHOM_SEEDS=N tries more seeds."""

import os
import textwrap

import pytest

from expressions import Integers, Strings
from harness.process import run
from harness.programs import PROGRAMS

SEEDS = range(int(os.environ.get("FATHOM_SEEDS", 3)))
STATEMENTS = 400
CLAUSE_LENGTH = 5


def compare(fathom, folder, maker, strsize):
    start = maker.start()
    statements = [maker.statement() for _ in range(STATEMENTS)]
    everything = start + statements

    body = "\n".join(statement.c for statement in everything)
    (folder / "twin.c").write_text(f'#include "d_subroutines.h"\n{maker.declarations.c}\nint main() {{\n{body}\n}}\n')
    run(["gcc", "-w", "-fwrapv", "-D_GNU_SOURCE", f"-DSTRSIZE={strsize}", f"-I{PROGRAMS}", "twin.c"], cwd=folder,
        check=True)
    wanted = run([folder / "a.out"], check=True).lines

    clauses = ["\n".join(statement.d for statement in everything[first:first + CLAUSE_LENGTH])
               for first in range(0, len(everything), CLAUSE_LENGTH)]
    script = "".join(f"BEGIN {{\n{textwrap.indent(clause, '    ')}\n}}\n" for clause in [*clauses, "exit(0);"])
    (folder / "twin.d").write_text(f"{maker.declarations.d}\n{script}")
    result = fathom.run("-q", f"-xstrsize={strsize}", "-s", folder / "twin.d", check=True)

    assert result.stderr == ""
    for statement, got, right in zip(statements, result.lines, wanted):
        assert got == right, statement.d
    assert len(result.lines) == len(wanted) == STATEMENTS


@pytest.mark.parametrize("seed", SEEDS)
def test_integers(fathom, tmp_path, seed):
    compare(fathom, tmp_path, Integers(seed), 256)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("strsize", [15, 256])
def test_strings(fathom, tmp_path, seed, strsize):
    compare(fathom, tmp_path, Strings(seed), strsize)
