"""Holds what Fathom knows of the layout of each version of CPython against its headers."""

import pytest

from harness import ROOT
from harness.process import run
from harness.programs import PROGRAMS
from harness.pythons import VERSIONS, python_of


@pytest.mark.parametrize("version", VERSIONS)
def test_offsets_are_those_of_the_headers(tmp_path, version):
    question = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = run([python_of(version), "-c", question], check=True).lines[0]
    folders = [headers, f"{headers}/internal", f"{headers}/internal/mimalloc", ROOT / "src", ROOT / "src/arch/x86_64"]
    sources = [PROGRAMS / "python_layout.c", ROOT / "src/managed/python/layout.c"]
    run(["gcc", "-w", *(f"-I{folder}" for folder in folders), *sources, "-o", tmp_path / "hold"], check=True)
    *differences, count = run([tmp_path / "hold"], check=True).lines
    assert differences == [] and int(count.split()[1]) >= 50
