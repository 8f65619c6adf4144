"""Each format, read by a real consumer, with a function and a string whose names try to be more than text."""

import json
import xml.etree.ElementTree as ElementTree

import pytest

from harness.process import run

ODD_BYTES = b'</script><img src=x onerror="alert(1)">&amp;\';\\N\n\x1b[H\xff'
ODD_TEXT = ODD_BYTES.decode(errors="replace")
ODD_ESCAPED = '</script><img src=x onerror="alert(1)">&amp;\';\\N\\012\\033[H\\377'
ODD_IN_D = '"' + "".join(f"\\{byte:03o}" for byte in ODD_BYTES) + '"'


def with_odd_name(program, folder):
    """A copy of spending.c's program in which spend_oddly is called ODD_BYTES."""
    run(["objcopy", "--strip-debug", "--redefine-sym", "spend_oddly=" + ODD_BYTES.decode(errors="surrogateescape"),
         program, folder / "odd"], check=True)
    return folder / "odd"


def strict_json(content):
    def refuse(word):
        raise ValueError(word)
    return json.loads(content.decode("utf-8"), parse_constant=refuse)


@pytest.fixture
def export(fathom, compile_program, tmp_path):
    """Writes a file from one of the three sources of stacks, each of which meets the odd name."""
    def write(source, name, *flags):
        program, path = with_odd_name(compile_program("spending.c"), tmp_path), tmp_path / name
        path.write_text("what was there before " * 1000)
        if source == "script":
            script = f"pid$target::main:entry {{ @[ustack(1), {ODD_IN_D}] = sum(7); }}"
            fathom.trace(script, "-o", path, "-c", f"{program} odd")
        else:
            choice = ["--from", "main", "--only", "a.out"] if source == "flow" else []
            fathom.run(source, *choice, *flags, "-o", path, "--", program, "odd", check=True)
        return path
    return write


SOURCES = pytest.mark.parametrize("source", ["flow", "profile", "script"])


@SOURCES
def test_folded(export, source):
    lines = [line.rpartition(" ") for line in export(source, "out.folded").read_text("utf-8").splitlines()]
    frames = {frame.removeprefix("odd`") for stack, _, weight in lines if int(weight) > 0 for frame in stack.split(";")}
    assert {"main", ODD_ESCAPED.replace(";", "\\073")} <= frames


@SOURCES
def test_pprof(export, source):
    report = run(["go", "tool", "pprof", "-top", "-nodefraction=0", export(source, "out.pb.gz")], check=True)
    assert report.stderr == ""
    rows = {line.split("%")[-1].strip(): line.split() for line in report.lines if line.count("%") == 3}
    assert "main" in rows and float(rows[ODD_ESCAPED][4].rstrip("%")) > 50


def test_pprof_has_the_counts_of_calls(fathom, compile_program, tmp_path):
    fathom.run("profile", "--calls", "--only", "spend_*", "-o", tmp_path / "out.pprof", "--",
               compile_program("spending.c"), "calls", "300", check=True)
    report = run(["go", "tool", "pprof", "-top", "-sample_index=calls", tmp_path / "out.pprof"], check=True)
    assert {row[-1]: row[0] for row in report.rows}["spend_first"] == "200"


def test_pprof_has_a_heap_in_bytes(fathom, compile_program, tmp_path):
    fathom.run("leaks", "-o", tmp_path / "out.pprof", "--", compile_program("heap_leaks.c"), check=True)
    assert "bytes/bytes" in run(["go", "tool", "pprof", "-raw", tmp_path / "out.pprof"], check=True).lines


@SOURCES
def test_graphviz(export, source):
    drawing = run(["dot", "-Tsvg", export(source, "out.dot")], check=True)
    assert drawing.stderr == ""
    picture = ElementTree.fromstring(drawing.stdout)
    assert {"main", ODD_ESCAPED} <= {text.text for text in picture.findall(".//{*}text")}
    assert picture.findall(".//{*}g[@class='edge']")


def test_chrome_trace(export):
    events = strict_json(export("flow", "out.json").read_bytes())["traceEvents"]
    outer, inner = [event for event in events if event.get("cat") == "odd"]
    assert (outer["name"], inner["name"], outer["ph"], inner["tid"]) == ("main", ODD_TEXT, "X", outer["pid"])
    assert outer["ts"] < inner["ts"] and inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]
    assert inner["dur"] > 40_000


@pytest.mark.parametrize("source", ["flow", "profile"])
def test_json_and_text(export, source):
    document = strict_json(export(source, "out.json", "--json").read_bytes())
    assert ODD_TEXT in [function["name"] for function in document["functions"]]
    assert f"odd`{ODD_ESCAPED}\n" in export(source, "out.txt").read_text("utf-8")


def test_a_script_that_writes_a_format_itself_keeps_its_file(fathom, tmp_path):
    fathom.trace('BEGIN { printf("digraph {}"); @ = count(); exit(0); }', "-o", tmp_path / "own.dot")
    assert (tmp_path / "own.dot").read_text().split() == ["digraph", "{}", "1"]
    fathom.trace('BEGIN { @[ustack()] = count(); printa("<p>%@d", @); exit(0); }', "-o", tmp_path / "own.html")
    assert (tmp_path / "own.html").read_text().strip() == "<p>1"


def test_what_has_no_stack_goes_to_standard_output(fathom, tmp_path):
    result = fathom.trace("""BEGIN { printf("hello"); @plain = sum(5); @a["x", stack(1)] = sum(3);
        @a["y", stack(1)] = sum(-1); @b[7, stack(1)] = quantize(9, 2); exit(0); }""",
                          "-o", tmp_path / "out.folded")
    assert result.stdout.split() == ["hello", "5"] and "leaves out 1 of the stacks of @a" in result.stderr
    lines = [line.split(" ") for line in (tmp_path / "out.folded").read_text().splitlines()]
    assert [(stack.split(";")[:2], weight) for stack, weight in lines] == [(["@a", "x"], "3"), (["@b", "7"], "2")]


@pytest.fixture
def json_lines(fathom, tmp_path):
    def trace(script, *flags):
        fathom.trace(script, "-x", "oformat=json", "-o", tmp_path / "out", *flags)
        header, *lines = map(strict_json, (tmp_path / "out").read_bytes().splitlines())
        assert header == {"type": "header", "version": 1}
        return lines
    return trace


def test_json_lines_of_actions(json_lines):
    firing, left = json_lines(f"""BEGIN {{
        trace({ODD_IN_D}); trace(-1); trace(0xffffffffffffffff); printf("%c%s", 0, "x"); tracemem("hi", 2);
        @a["k", 2] = quantize(-5); @b = sum(3); printa("%@d", @b); clear(@b); system("echo not JSON"); exit(0); }}""",
                              "-w")
    assert firing["probe"] == {"id": 1, "provider": "dtrace", "module": "", "function": "", "name": "BEGIN"}
    assert firing["actions"] == [
        {"action": "trace", "value": ODD_TEXT}, {"action": "trace", "value": -1},
        {"action": "trace", "value": 2**64 - 1}, {"action": "printf", "text": "\0x", "values": [0, "x"]},
        {"action": "tracemem", "value": "6869"},
        {"action": "printa", "text": "3",
         "aggregations": [{"name": "@b", "function": "sum", "rows": [{"keys": [], "value": 3}]}]}]
    assert left == {"type": "aggregation", "name": "@a", "function": "quantize",
                    "rows": [{"keys": ["k", 2], "buckets": [{"value": -4, "count": 1}]}]}


def test_json_lines_of_stacks(json_lines):
    (firing,) = json_lines("pid$target:libc:exit:entry { ustack(1); }", "-c", "true")
    assert firing["actions"][0]["value"][0] == "libc.so.6`exit"


def test_json_lines_of_errors(json_lines):
    lines = json_lines("BEGIN { trace(*(int *)8); } BEGIN { @ = count(); zero = 0; normalize(@, zero); exit(0); }")
    errors = [line["message"] for line in lines if line["type"] == "error"]
    assert len(errors) == 2 and "invalid address (0x8)" in errors[0] and "cannot normalize" in errors[1]


def test_json_lines_account_for_every_firing(json_lines, compile_program):
    lines = json_lines("pid$target::spend_first:entry { trace(1); }", "-b", "1k", "-x", "switchrate=10s",
                       "-c", f"{compile_program('spending.c')} calls 3000")
    drops = [line for line in lines if line["type"] == "drop"]
    assert {drop["kind"] for drop in drops} == {"DTRACEDROP_PRINCIPAL"} and "raise bufsize" in drops[0]["message"]
    assert sum(drop["count"] for drop in drops) + sum(line["type"] == "firing" for line in lines) == 2000
