"""Probes at single instructions, and fathom dis."""

import json
import re

import pytest

from harness.process import run

ENGINES = pytest.mark.parametrize("engine", ["kernel", "process"])


@pytest.fixture
def sorter(compile_program):
    return compile_program("sorter.c")


@ENGINES
def test_an_empty_name_is_every_instruction(fathom, sorter, engine):
    result = fathom.trace("pid$target::classify: { @[probename] = count(); }", f"-xengine={engine}", "-c", sorter)
    assert dict(result.rows) == {"entry": "100", "0": "100", "5": "100", "9": "100", "b": "70", "10": "100",
                                 "return": "100"}


@ENGINES
def test_the_original_instruction_and_the_registers_are_seen(fathom, sorter, engine):
    script = 'pid$target::classify:10 /uregs[R_RDI] == 99/ { printf("%s %d", probeinsn, uregs[R_RAX]); }'
    assert fathom.trace(script, f"-xengine={engine}", "-c", sorter).lines == ["ret 1"]


def test_the_listing_and_the_default_and_flow_output_show_the_instruction(fathom, sorter):
    assert fathom.run("-ln", "pid$target::classify:b", "-c", sorter).lines[1].endswith("classify b     mov $0x01, %eax")
    one = "pid$target::classify:b /arg0 == 30/"
    assert fathom.run("-n", one, "-c", sorter).lines[1].endswith("classify:b mov $0x01, %eax")
    assert fathom.run("-Fn", one, "-c", sorter).rows[1][1:] == ["|", "classify:b", "mov", "$0x01,", "%eax"]


def test_an_offset_inside_an_instruction_is_refused(fathom, sorter):
    result = fathom.run("-n", "pid$target::classify:1", "-c", sorter)
    assert result.status == 1
    assert "no instruction starts at that offset" in result.stderr


def test_dis_counts_instructions_and_branches(fathom, sorter):
    report = json.loads(fathom.run("dis", "--json", "classify", "--", sorter, check=True).stdout)
    assert [(each["offset"], each["hits"], each.get("taken")) for each in report["instructions"]] == [
        (0, 100, None), (5, 100, None), (9, 100, 30), (11, 70, None), (16, 100, None)]
    assert "taken 30 (30%)" in fathom.run("dis", "classify", "--", sorter, check=True).stdout


def test_dis_names_where_control_goes(fathom, sorter, tmp_path):
    fathom.run("dis", "-o", tmp_path / "dis.json", "classify", "--", sorter, check=True)
    instructions = json.loads((tmp_path / "dis.json").read_text())["instructions"]
    assert [each.get("target") for each in instructions] == [None, None, "+10", None, None]
    assert " <classify>" in fathom.run("dis", "a.out`main", "--", sorter, check=True).stdout


def test_dis_shows_source_lines(fathom, sorter):
    assert any("sorter.c:" in line for line in fathom.run("dis", "a.out`main", "--", sorter, check=True).lines)


def test_dis_needs_a_function_that_exists(fathom, sorter):
    assert fathom.run("dis", "--", sorter).status == 2
    result = fathom.run("dis", "clasify", "--", sorter)
    assert result.status == 1
    assert re.fullmatch(r"fathom: no probe matches pid\d+::clasify:; did you mean classify\?\n", result.stderr)


def test_dis_has_the_names_in_mini_debug_info(fathom, sorter, tmp_path):
    run(["sh", "-ec", """objcopy --only-keep-debug "$0" names; strip --strip-debug names; xz names
                         objcopy --strip-all --add-section .gnu_debugdata=names.xz "$0" sorter""", sorter],
        cwd=tmp_path, check=True)
    assert " <classify>" in fathom.run("dis", "a.out`main", "--", tmp_path / "sorter", check=True).stdout


def test_dis_tells_of_damaged_lines(fathom, sorter, tmp_path):
    (tmp_path / "junk").write_bytes(b"\x7e" * 256)
    run(["objcopy", "--update-section", ".debug_line=junk", sorter, "sorter"], cwd=tmp_path, check=True)
    assert "its DWARF is damaged" in fathom.run("dis", "a.out`main", "--", tmp_path / "sorter", check=True).stderr


def test_an_instruction_that_cannot_be_probed_is_not_said_never_to_have_run(fathom):
    """The kernel refuses a uprobe on an instruction with a lock prefix."""
    result = fathom.run("dis", "-x", "engine=kernel", "libc`pthread_spin_lock", "--", "true", check=True)
    assert {row[0] for row in result.rows if "lock" in row} == {"?"} and "." in {row[0] for row in result.rows}


def test_no_uprobe_goes_on_a_system_call_instruction(fathom):
    """The process would run on past the kernel's copy of it, and crash."""
    result = fathom.run("dis", "-x", "engine=kernel", "libc`getppid", "--", "sh", "-c", "echo survived", check=True)
    assert "survived" in result.lines and [row[0] for row in result.rows if "syscall" in row] == ["?"]
