"""Random expressions give the same results in D as in C, on both engines. FATHOM_SEEDS=N tries more seeds."""

import os
import textwrap

import pytest

from expression_generator import Integers, Strings
from harness.process import run
from harness.programs import PROGRAMS

SEEDS = range(int(os.environ.get("FATHOM_SEEDS", 3)))
STATEMENTS = 400
CLAUSE_LENGTH = 5


@pytest.fixture(params=["kernel-BEGIN", "kernel-function", "process-BEGIN", "process-function"])
def site(request, compile_program):
    """The probe that runs the statements, and the flags that it needs. The process engine has a JIT of its own."""
    engine, place = request.param.split("-")
    if place == "BEGIN":
        return "BEGIN", [f"-xengine={engine}"]
    return "pid$target:a.out:probed:entry", [f"-xengine={engine}", "-c", compile_program("one_call.c")]


def compare(fathom, folder, site, maker, strsize):
    probe, flags = site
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
    script = "".join(f"{probe} {{\n{textwrap.indent(clause, '    ')}\n}}\n" for clause in [*clauses, "exit(0);"])
    (folder / "twin.d").write_text(f"{maker.declarations.d}\n{script}")
    result = fathom.run("-q", f"-xstrsize={strsize}", *flags, "-s", folder / "twin.d", check=True)

    assert result.stderr == ""
    for statement, got, right in zip(statements, result.lines, wanted):
        assert got == right, statement.d
    assert len(result.lines) == len(wanted) == STATEMENTS


@pytest.mark.parametrize("seed", SEEDS)
def test_integers(fathom, tmp_path, site, seed):
    compare(fathom, tmp_path, site, Integers(seed), 256)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("strsize", [15, 256])
def test_strings(fathom, tmp_path, site, seed, strsize):
    compare(fathom, tmp_path, site, Strings(seed), strsize)
