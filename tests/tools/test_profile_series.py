"""fathom profile: lines, what pprof's format has, series of files, and comparisons."""

import gzip
import json
import re
import signal

import pytest

from harness.process import FATHOM, run
from harness.programs import PROGRAMS, compile_program
from harness.serving import working


def line_with(words):
    lines = (PROGRAMS / "served_work.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if words in line)


def record(path, first, second, *flags):
    return run([FATHOM, "profile", *flags, "-o", path, "--", compile_program("served_work.c")],
               stdin=f"spin {first} {second}\n", check=True)


def folded(path):
    return {stack: int(weight) for stack, _, weight in (line.rpartition(" ") for line in path.read_text().splitlines())}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    record(folder / "before.pprof", 200, 0)
    record(folder / "after.json", 30, 120)
    return folder


def test_lines(tmp_path):
    record(tmp_path / "out.folded", 150, 0, "--lines")
    stacks = folded(tmp_path / "out.folded")
    outer, inner = max(stacks, key=stacks.get).split(";")[-2:]
    assert re.fullmatch(rf"served_work`spin_first at .*served_work.c:{line_with('the first caller')}", outer)
    assert re.fullmatch(rf"served_work`burn at .*served_work.c:{line_with('the hot line')}", inner)


def test_pprof_has_time_mappings_and_lines(saved):
    program = compile_program("served_work.c")
    raw = run(["go", "tool", "pprof", "-raw", saved / "before.pprof"], check=True).stdout
    build_id = run(["readelf", "-n", program], check=True).stdout.split("Build ID: ")[1].split()[0]
    assert f"PeriodType: cpu nanoseconds\nPeriod: {10**9 // 997}\n" in raw and "\nDuration: " in raw
    assert "samples/count cpu/nanoseconds" in raw and "\nTime: 20" in raw
    samples = re.findall(r"^ +(\d+) +(\d+): ", raw, re.MULTILINE)
    assert samples and all(int(time) == int(count) * (10**9 // 997) for count, time in samples)
    assert re.search(rf"Mappings\n1: 0x\w+/0x\w+/0x\w+ {program} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw)
    address = re.search(rf"(0x\w+) M=1 burn .*served_work.c:{line_with('the hot line')}\b.*\n +spin_first ", raw)[1]
    assert f"served_work.c:{line_with('the hot line')}" in run(["addr2line", "-e", program, address]).stdout


def test_a_series_is_bounded_and_each_file_has_its_own_time(spawn, tmp_path):
    strangers = {tmp_path / name for name in ("cpu.folded", "cpu-old.folded", "cpu-20200101T000000.000Z.pprof")}
    for path in *strangers, tmp_path / "cpu-20200101T000000.000Z.folded":
        path.write_text("kept 1\n")
    with working() as work:
        profiler = spawn(FATHOM, "profile", "--every", "1h", "--keep", 3, "-o", tmp_path / "cpu.folded", "-p", work.pid)
        profiler.wait_until(lambda: "profiling" in profiler.stderr, "starting")
        for first, second in (0, 0), (50, 0), (0, 50):
            known = set(tmp_path.iterdir())
            work.do("spin", first, second)
            profiler.signal(signal.SIGUSR1)
            profiler.wait_until(lambda: set(tmp_path.glob("cpu-*")) - known, "writing")
        assert profiler.stop().status == 0
    assert all(path.read_text() == "kept 1\n" for path in strangers)
    files = sorted(set(tmp_path.iterdir()) - strangers)
    assert all(re.fullmatch(r"cpu-\d{8}T\d{6}\.\d{3}Z\.folded", path.name) for path in files)
    busy = [{name for name in ("spin_first", "spin_second")
             if sum(weight for stack, weight in folded(path).items() if name in stack) > 3} for path in files]
    assert busy == [{"spin_first"}, {"spin_second"}, set()]


def test_a_wait_is_shared_among_the_files_that_it_spans(fathom, compile_program, tmp_path):
    fathom.run("profile", "--off-cpu", "--every", "100ms", "-o", tmp_path / "off.folded", "--",
               compile_program("served_work.c"), stdin="nap 900\n", check=True)
    naps = [sum(weight for stack, weight in folded(path).items() if "`nap;" in stack) for path in tmp_path.iterdir()]
    assert sum(nap > 0 for nap in naps) >= 2 and 0.85e9 < sum(naps) < 1.7e9


def test_stacks_beyond_the_limit_stay_in_the_total(tmp_path):
    result = record(tmp_path / "out.json", 40, 40, "-x", "aggkeys=1", "-x", "follow")
    profile = json.loads((tmp_path / "out.json").read_text())
    (beyond,) = [function["self"] for function in profile["functions"] if function["name"] == "[overflow]"]
    assert 0 < beyond == sum(map(int, re.findall(r"(\d+) key drop", result.stderr))) < profile["total"]


def test_a_comparison_of_two_formats(fathom, saved):
    result = fathom.run("profile", "--diff", saved / "before.pprof", saved / "after.json", check=True)
    changes = {row[-1]: float(row[0]) for row in result.rows[2:4]}
    assert changes["served_work`spin_second"] > 50 and changes["served_work`spin_first"] < -50
    changes = json.loads(fathom.run("profile", "--json", "--diff", saved / "before.pprof", saved / "after.json").stdout)
    (main,) = [change for change in changes["changes"] if change["name"] == "main"]
    assert main["before"]["total"] > 0.8 * changes["before"] and main["after"]["total"] > 0.8 * changes["after"]


def test_shares_are_compared_and_process_ids_are_not(fathom, tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbfx (pid 1);m`f 10\r\n\r\nx (pid 2);m`g 20\r\nx (pid 2);m`gone 10")
    (tmp_path / "b").write_text("x (pid 3);m`f 300\nx (pid 3);m`g 500\nx (pid 3);m`g;m`new 200\n")
    assert fathom.run("profile", "--diff", "a", "b", cwd=tmp_path, check=True).rows[2:] == [row.split() for row in [
        "-25.0 25.0% 10 0.0% 0 -25.0 m`gone", "+20.0 0.0% 0 20.0% 200 +20.0 m`new",
        "+5.0 25.0% 10 30.0% 300 +5.0 m`f", "+0.0 50.0% 20 50.0% 500 +20.0 m`g", "+0.0 0.0% 0 0.0% 0 +0.0 x"]]


@pytest.mark.parametrize("contents, words", [
    (b"", "has no samples"), (b"a;b\n", "line 1: it is not a stack and a weight"), (b"a\0 1", "neither text"),
    (b"a 99999999999999999999\n", "too large"), (b'{"version": 1', "JSON is damaged"), (b'{"version": 9}', "later"),
    (b'{"unit": "samples", "functions": [], "stacks": [{"frames": [0], "self": 1}]}', "not among the functions"),
    (b'{"unit": "bytes", "functions": [], "stacks": [{"frames": [], "self": 1}]}', "in samples with one in bytes"),
    (gzip.compress(b"\x12\x7f"), "is damaged"), (gzip.compress(b"text")[:-3], "cut short"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_is_refused(fathom, saved, tmp_path, contents, words):
    (tmp_path / "bad").write_bytes(contents)
    result = fathom.run("profile", "--diff", saved / "before.pprof", tmp_path / "bad")
    assert (result.status, result.stdout) == (1, "") and words in result.stderr


@pytest.mark.parametrize("arguments, words", [
    ("--diff a", "two saved profiles"), ("--diff a b --lines", "runs nothing"), ("--diff a b -o c.dot", "writes text"),
    ("--diff a b -o b", "replace the input"), ("--every 1s -- true", "needs -o"), ("--keep 3 -- true", "needs --every"),
    ("--calls --lines -- true", "not for --calls"), ("--every 1s -o no/x.pprof -- true", "no/"), ("12", "put -p"),
])
def test_misuse(fathom, tmp_path, arguments, words):
    (tmp_path / "b").write_text("kept 1\n")
    result = fathom.run("profile", *arguments.split(), cwd=tmp_path)
    assert result.status != 0 and words in result.stderr and (tmp_path / "b").read_text() == "kept 1\n"
