"""The sdt provider."""

import re
from pathlib import Path

import pytest

from harness.process import run


def test_every_tracepoint_of_the_kernel_is_listed(fathom):
    names = re.findall(rb"(?<=\0btf_trace_)\w+", Path("/sys/kernel/btf/vmlinux").read_bytes())
    listed = [row[-1] for row in fathom.run("-l", "-n", "sdt:vmlinux::", check=True).rows[1:]]
    assert len(listed) > 500
    assert sorted(listed) == sorted(name.decode() for name in names)


def test_a_listing_shows_argument_types(fathom):
    listing = fathom.run("-lv", "-n", "sdt:::task_rename", "-n", "sched:::wakeup", check=True).stdout
    assert re.findall(r"args\[\d\]: (.*)", listing) == ["lwpsinfo_t *", "psinfo_t *", "struct task_struct *", "char *"]


@pytest.mark.usefixtures("on_both_kernels")
def test_arguments_are_typed(fathom):
    assert fathom.trace(r"""sdt:::task_rename /pid == $target/
                            { printf("%s to %s\n", stringof(args[0]->comm), stringof(args[1])); }""",
                        "-c", "env true").lines == ["env to true"]


@pytest.mark.guest
def test_a_modules_tracepoints_have_the_modules_types(fathom):
    result = fathom.watch(r"""sdt:9pnet::9p_client_req { @[probemod, args[0]->msize > 4096] = count(); }""",
                          lambda: run(["stat", "--file-system", "/"], check=True))
    assert [row[:2] for row in result.rows] == [["9pnet", "1"]]


@pytest.mark.usefixtures("on_both_kernels")
def test_every_argument_type_is_one_that_d_can_read(fathom, tmp_path):
    listing = fathom.run("-lv", "-n", "sdt:::", check=True).stdout
    types = sorted(set(re.findall(r"args\[\d+\]: (.*)", listing)))
    assert len(types) > 100
    (tmp_path / "types.d").write_text("".join(f"BEGIN {{ trace(sizeof ({name})); }}\n" for name in types))
    fathom.run("-e", "-s", tmp_path / "types.d", check=True)
