"""Go's functions as probes: their names, written as they are, and the same whether or not the file is stripped."""

import re
import struct

import pytest

from harness.languages import GO_VERSIONS, compile_go
from harness.process import run

STRIPPED = "-ldflags=-s -w"


@pytest.fixture(params=GO_VERSIONS)
def stripped(request):
    return compile_go("tracebacks.go", STRIPPED, go=request.param)


def listed(fathom, program, *arguments):
    return [line.split(None, 3)[3] for line in fathom.run("-l", *arguments, "-c", program, check=True).lines[1:]]


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_stripping_changes_no_probe(fathom, go):
    everything = ("-n", "pid$target:a.out::entry, pid$target:a.out::return")
    names = listed(fathom, compile_go("tracebacks.go", STRIPPED, go=go), *everything)
    assert names == listed(fathom, compile_go("tracebacks.go", go=go), *everything)
    assert len(names) > 2000 and "runtime.morestack entry" in names and not any(".abi0" in name for name in names)


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_the_linkers_name_is_a_second_one(fathom, go):
    program = compile_go("tracebacks.go", go=go)
    shaped = re.search(r"main\.Each\[go\.shape\.int\w*\]", run(["nm", program], check=True).stdout)[0]
    for name in ("runtime.morestack.abi0", shaped):
        assert listed(fathom, program, "-n", f"pid$target::{name}:entry") == [f"{name} entry"]


@pytest.mark.parametrize("engine", ["process", "kernel"])
def test_a_name_means_its_function_and_a_call_fires_once(fathom, stripped, tmp_path, engine):
    """One call of each generic function goes through a wrapper, as does that of runtime.osinit."""
    calls = {"main.(*T).Get": 2, "main.Each[...]": 2, "main.(*List[...]).Push": 2, "main.generics.func1": 1,
             "internal/poll.(*FD).Write": 4, "runtime.osinit": 1}
    script = tmp_path / "count.d"
    script.write_text(",\n".join(f"pid$target::{name}:entry" for name in calls) +
                      '/pid > 0/ { @[probefunc] = count(); } END { printa("fired %s %@d\\n", @); }')
    result = fathom.run("-qs", script, "-x", f"engine={engine}", "-c", stripped, check=True)
    assert {row[1]: int(row[2]) for row in result.rows if row[0] == "fired"} == calls and not result.stderr


@pytest.mark.parametrize("arguments, names", [
    (["-n", "pid$target::main.(*T).*:entry"], {"main.(*T).Get"}),
    (["-n", "pid$target::main.(*).Get:entry"], {"main.(*T).Get", "main.(*BigT).Get"}),
    (["-n", "pid$target::internal/*.(*FD).Write:entry/* a comment */"], {"internal/poll.(*FD).Write"}),
    (["-n", "pid$target:PROGRAM:internal/poll.(*FD).Write:entry/arg0/{}"], {"internal/poll.(*FD).Write"}),
    (["-f", "pid$target::internal/poll.(*FD).Write"], {"internal/poll.(*FD).Write"}),
    (["-f", "pid$target::internal/poll.(*FD).Write/arg0 > 1/{}"], {"internal/poll.(*FD).Write"}),
    (["-f", "pid$target::main.mark/arg0*2>1/{}"], {"main.mark"}),
])
def test_wildcards_paths_and_predicates_go_with_names(fathom, arguments, names):
    program = compile_go("tracebacks.go", STRIPPED)
    found = listed(fathom, program, *(word.replace("PROGRAM", str(program)) for word in arguments))
    assert {line.split()[0] for line in found} == names


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_names_from_a_module(fathom, go):
    """Go escapes a dot in the last part of a path."""
    names = ["github.com/a/b-c.F.func1", "github.com/a/b-c.Größe", "github.com/a/b-c/yaml%2ev2.Pair[...]"]
    program = compile_go("named_module", STRIPPED, "-buildvcs=false", go=go)
    script = ", ".join(f"pid$target::{name}:entry" for name in names) + ' { printf("%d\\n", id); }'
    assert len(set(fathom.trace(script, "-c", program).lines)) == len(names)
    if go == "newest":
        shaped = "github.com/a/b-c/yaml%2ev2.Pair[go.shape.struct { A int; B *int },go.shape.[]string]"
        assert fathom.trace(f"pid$target::{shaped}:entry {{ @ = count(); }}", "-c", program).lines == ["1"]
    for name in names:
        assert "HITS" in fathom.run("dis", name, "--", program, check=True).stdout


def test_subcommands_take_names_as_they_are(fathom, stripped, tmp_path):
    fathom.run("flow", "--from", "main.(*T).Get", "--only", "main.*", "--only", "internal/poll.(*FD).Write",
               "--hide", "main.mark", "-o", tmp_path / "flow.txt", "--", stripped, check=True)
    names = set(re.findall(r"tracebacks`(\S+)", (tmp_path / "flow.txt").read_text()))
    assert {"main.(*T).Get", "main.report", "internal/poll.(*FD).Write"} <= names and "main.(*BigT).Get" not in names

    listing = fathom.run("dis", "main.(*T).Get", "--", stripped, check=True).stdout.partition("tracebacks`")[2]
    assert "main.report" in listing and re.search(r"tracebacks\.go:\d+", listing) and "BigT" not in listing


@pytest.mark.parametrize("offset, value, complaint", [
    (0, 0xfffffff7, "its Go function table has an unknown layout, 0xfffffff7"),
    (8, 7, "its Go function table is damaged"),
])
def test_a_table_that_cannot_be_read_is_named(fathom, stripped, tmp_path, offset, value, complaint):
    sections = run(["readelf", "-SW", stripped], check=True).stdout
    start = int(re.search(r"\.gopclntab +PROGBITS +\w+ (\w+)", sections)[1], 16)
    contents = bytearray(stripped.read_bytes())
    struct.pack_into("<I", contents, start + offset, value)
    (tmp_path / "changed").write_bytes(contents)
    (tmp_path / "changed").chmod(0o755)
    result = fathom.run("-ln", "pid$target::main.mark:entry", "-c", tmp_path / "changed")
    assert result.status != 0 and complaint in result.stderr
