"""What fathom heap does alike for every runtime: its reports, its pictures, and bad input."""

import gzip
import os
import re
from pathlib import Path

import pytest

from harness import procfs
from harness.diagnosis import dump
from harness.managed_heaps import command, heap, own_account, types_of
from harness.programs import PROGRAMS


@pytest.fixture
def target(spawn):
    process = spawn("/usr/bin/python3", PROGRAMS / "hoard.py")
    own_account(process)
    process.wait_until(lambda: set(procfs.states(process.pid)) == {"S"}, "going to sleep")
    return process


@pytest.fixture
def core(fathom, target, tmp_path):
    return dump(fathom, tmp_path, "-p", target.pid)


def test_the_report_starts_with_the_leak(fathom, core):
    lines = fathom.run("heap", core, check=True).lines
    assert re.fullmatch(r"\d\d% is held by the global __main__.registry: 20,000 __main__.Order, through \.orders\[\]",
                        lines[3])
    assert re.fullmatch(r"Garbage, not yet collected: [\d,]+ bytes in 141 objects", lines[2])
    for order, key in ("own", "bytes"), ("retained", "retained"), ("count", "count"):
        report = heap(fathom, "--sort", order, core)
        figures = [each[key] for each in report["types"]]
        assert figures == sorted(figures, reverse=True)
    assert sum(figures) == report["count"]


def test_paths(fathom, core):
    rows = fathom.run("heap", "--path", "Order", core, check=True).rows
    assert " ".join(rows[1]) == "100% of the __main__.Order objects are held by the global __main__.registry"
    assert rows[3:] == [["the", "global", "__main__.registry", "__main__.Registry"], [".orders", "dict"],
                        ["[]", "__main__.Order"]]
    assert heap(fathom, "--object", rows[2][-1].rstrip(":"), core)["type"] == "__main__.Order"
    paths = heap(fathom, "--path", "bytes", core)
    assert sum(root["count"] for root in paths["roots"]) == paths["count"]
    assert paths["count"] == types_of(heap(fathom, core))["bytes"]["count"]
    assert paths["roots"][0]["chains"][0]["chain"] == ".orders[].payload"
    assert fathom.run("heap", "--path", "InCycle", core, check=True).lines == [
        "__main__.InCycle: 0 reachable, of 0 bytes; 140 garbage"]


def test_pictures_add_up_to_what_is_reachable(fathom, core, tmp_path):
    report = heap(fathom, "-o", tmp_path / "heap.folded", core)
    stacks = dict(line.rsplit(" ", 1) for line in (tmp_path / "heap.folded").read_text().splitlines())
    assert sum(map(int, stacks.values())) == report["bytes"]
    order = types_of(report)["__main__.Order"]
    under = "the global __main__.registry, with other roots;dict;__main__.Order"  # `measured` has it too
    assert int(stacks["the global __main__.chain;__main__.Link"]) == types_of(report)["__main__.Link"]["bytes"]
    assert sum(int(size) for stack, size in stacks.items() if stack.startswith(under)) == order["retained"]
    fathom.run("heap", "-o", tmp_path / "heap.pprof", core, check=True)
    assert b"__main__.Order" in gzip.decompress((tmp_path / "heap.pprof").read_bytes())
    fathom.run("heap", "-o", tmp_path / "heap.html", core, check=True)
    assert "Retained memory of" in (tmp_path / "heap.html").read_text()


def test_names_stay_text(fathom, core):
    for arguments in ["--top", "0"], ["--path", "Red\x1b[31m\n<script>"], ["--layout", "Red\x1b[31m\n<script>"]:
        output = fathom.run("heap", *arguments, core, check=True).stdout
        assert "Red\\033[31m\\n<script>" in output and "\x1b" not in output


def test_a_core_that_is_not_whole_gives_partial_totals(fathom, target, core, tmp_path):
    whole = heap(fathom, core)
    size = core.stat().st_size
    counts = set()
    for kept in size - 1, size - 3_000_000, size - 9_000_000, size // 2:
        os.truncate(core, kept)
        lines = fathom.run("heap", core, check=True).lines
        assert lines[0].startswith("Part of the heap") and lines[1].startswith("Reachable: at least")
        assert lines[2].startswith("Not reached") and "is truncated" in lines[3]
        counts.add(int(lines[1].split()[-2].replace(",", "")))
    assert max(counts) == whole["count"] and len(counts) > 1
    assert heap(fathom, dump(fathom, tmp_path, "--small", "-p", target.pid))["partial"]


def test_the_target_goes_on_and_gains_no_memory(fathom, target, tmp_path):
    def memory():
        return re.findall(r"(?:VmSize|RssAnon|RssShmem):\s*(\d+)", Path(f"/proc/{target.pid}/status").read_text())

    before = memory()
    fathom.run("heap", "-p", target.pid, check=True, env={"TMPDIR": str(tmp_path)})
    assert memory() == before and list(tmp_path.iterdir()) == []
    command(target, "5")
    assert types_of(heap(fathom, "-p", target.pid))["__main__.Order"]["count"] == 20005
    refused = fathom.run("heap", "-p", target.pid, env={"TMPDIR": str(tmp_path / "absent")})
    assert refused.status == 1 and "absent" in refused.stderr and "set TMPDIR" in refused.stderr


def test_bad_input(fathom, spawn, core):
    for arguments, status, words in [
        ([], 2, "give a core file or -p PID"),
        (["--path", "A", "--layout", "B", core], 2, "only one of"),
        (["--object", "order", core], 2, "hexadecimal"),
        (["--sort", "size", core], 2, "own, retained or count"),
        (["--object", "0x10", core], 1, "no object at 0x10"),
        (["--path", "Ordre", core], 1, "did you mean Order?"),
        ([__file__], 1, "is not a core file"),
        (["-p", spawn("cat").pid], 1, "no managed runtime"),
    ]:
        result = fathom.run("heap", *arguments)
        assert (result.status, result.stdout) == (status, "") and words in result.stderr, result.stderr
