"""fathom doctor, against what the commands themselves do."""

import json
import os
import re
import select
import shutil
import signal
from pathlib import Path

import pytest

from harness import ROOT
from harness.process import AS_NOBODY, FATHOM, TIME_LIMIT, run

WITHOUT_ROOT = ["launch", "guard", "kernel-types", "cpp"]
PROVIDERS = ["bpf", "syscall", "profile", "cpc", "sched", "proc", "io", "tcp", "lockstat", "uprobes", "signals"]
guards_itself = pytest.mark.unsanitized("Fathom has a malloc() of its own, and so cannot try guard on itself")


def findings(result):
    report = json.loads(result.stdout)
    assert report["version"] == 1 and result.stderr == ""
    for feature in report["features"]:
        assert (feature["reason"] is None) == (feature["outcome"] == "works") and feature["gives"] and feature["needs"]
    return {feature["name"]: feature for feature in report["features"]}


def outcomes(found, names):
    return {name: found[name]["reason"] or found[name]["outcome"] for name in names}


def all_work(names):
    return dict.fromkeys(names, "works")


def members(group):
    return run(["pgrep", "--pgroup", group]).lines


@guards_itself
def test_as_root(fathom, spawn, tmp_path):
    doctor = spawn(FATHOM, "doctor", "--json", cwd=tmp_path, env={"TMPDIR": str(tmp_path), "DTRACE_OPT_CPU": "junk"})
    result = doctor.wait()
    found = findings(result)
    assert result.status == 0 and list(found) == [row[0] for row in fathom.run("doctor", "--list", check=True).rows]
    expected = [*WITHOUT_ROOT, *PROVIDERS, "attach", "analyze", "dump", "debuginfod", "kernel-symbols", "kernel-memory"]
    assert outcomes(found, expected) == all_work(expected)
    assert found["copyout"]["outcome"] == "untried" and "-w" in found["copyout"]["reason"]
    assert members(doctor.pid) == [] and list(tmp_path.iterdir()) == []

    for name, probe in ("fbt", "fbt::vfs_read:entry"), ("counters", "cpc:::instructions-user-100000"):
        direct = fathom.run("-qn", f"{probe} /pid == $target/ {{ }}", "-c", "true")
        assert found[name]["outcome"] == ("works" if direct.status == 0 else "fails")


@guards_itself
def test_as_an_ordinary_user(public_folder):
    doctor = [*AS_NOBODY, shutil.copy(FATHOM, public_folder), "doctor"]
    found = findings(run([*doctor, "--json"], env={"TMPDIR": "/tmp"}, check=True))
    asked = run([*doctor, "syscall", "io"])
    assert outcomes(found, WITHOUT_ROOT) == all_work(WITHOUT_ROOT)
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    assert found["attach"]["outcome"] == ("fails" if yama.exists() and int(yama.read_text()) else "works")
    assert found["bpf"]["outcome"] == "fails" and "root" in found["bpf"]["reason"]
    assert outcomes(found, PROVIDERS[1:]) == dict.fromkeys(PROVIDERS[1:], "bpf must work first")
    assert asked.status == 1
    assert [row[0] for row in asked.rows] == ["fails", "why:", "needs:", "untried", "untried", "why:"]


@pytest.mark.guest
def test_in_the_guest(fathom):
    names = ["kernel-variables", "multi-uprobes", "kprobes", "multi-kprobes", "copyout"]
    found = findings(fathom.run("doctor", "--json", "-w", *names))
    lacking = {"6.1": ["multi-uprobes", "multi-kprobes"], "6.12": []}[os.environ["FATHOM_GUEST"]]
    assert {name: feature["outcome"] for name, feature in found.items()} == {
        **all_work(names), **dict.fromkeys(lacking, "fails")}, found


def test_root_without_a_capability_and_a_path_without_cpp(tmp_path):
    found = findings(run([shutil.which("setpriv"), "--bounding-set=-bpf,-sys_admin", FATHOM, "doctor", "--json", "bpf",
                          "cpp", "launch"], env={"PATH": str(tmp_path)}))
    assert {name: feature["outcome"] for name, feature in found.items()} == {
        "launch": "works", "bpf": "fails", "cpp": "fails"}
    assert "CAP_BPF" in found["bpf"]["reason"] and "install cpp" in found["cpp"]["reason"]


def test_a_trial_that_cannot_be_set_up_is_not_a_failure_of_the_feature(fathom, tmp_path):
    found = findings(fathom.run("doctor", "--json", "dump", env={"TMPDIR": str(tmp_path / "absent")}))
    assert found["dump"]["outcome"] == "untried" and "TMPDIR" in found["dump"]["reason"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_it(spawn, tmp_path, number):
    """The trial is held up by a cpp that waits for as long as its caller lives."""
    cpp = tmp_path / "cpp"
    cpp.write_text(f"#!/bin/sh\n: >{tmp_path}/started\nexec tail --pid=$PPID -s 0.01 -f /dev/null\n")
    cpp.chmod(0o755)
    doctor = spawn(FATHOM, "doctor", "cpp", env={"PATH": f"{tmp_path}:/usr/bin"})
    doctor.wait_until((tmp_path / "started").exists, "starting its trial")
    children = run(["pgrep", "--parent", doctor.pid], check=True).lines
    ends = [os.pidfd_open(int(child)) for child in children]
    result = doctor.stop(number)
    assert len(ends) == 2 and result.status != 0 and result.stdout == ""
    for end in ends:
        assert select.select([end], [], [], TIME_LIMIT)[0]
        os.close(end)


def test_a_file_gets_the_report(fathom, tmp_path):
    for name in "report", "report.json":
        assert fathom.run("doctor", "-o", tmp_path / name, "cpp", check=True).stdout == ""
    assert (tmp_path / "report").read_text().split()[:2] == ["works", "cpp"]
    assert json.loads((tmp_path / "report.json").read_text())["features"][0]["outcome"] == "works"


@pytest.mark.parametrize("words, message", [(["uprobe"], "did you mean uprobes?"), (["-p", "1"], "only a child"),
                                            (["--list", "cpp"], "every feature"), (["--duration=1s"], "no flag")])
def test_wrong_usage(fathom, words, message):
    result = fathom.run("doctor", *words)
    assert (result.status, result.stdout) == (2, "") and message in result.stderr


def test_the_manual_lists_exactly_the_features_that_exist(fathom):
    section = (ROOT / "docs/command-line.md").read_text().split("\n## What works here\n")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    assert sorted(re.findall(r"`([-\w]+)`", first_cells)) == sorted(
        row[0] for row in fathom.run("doctor", "--list", check=True).rows)
