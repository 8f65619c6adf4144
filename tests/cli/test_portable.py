"""The portable program: that it needs nothing of the machine, and that its libraries' licences are kept."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT
from harness.dotnets import VERSIONS, csharp_program
from harness.portable import BUILD_LIMIT, PORTABLE, portable_fathom
from harness.process import run
from harness.serving import serving, working

ENGINES = ["process", "kernel"]
UNDER_LGPL = {"glibc", "elfutils", "libiberty", "libmicrohttpd"}


@pytest.fixture(scope="module")
def portable():
    return portable_fathom()


def run_in(root, portable, *arguments):
    """The root gets the program, /proc and /sys."""
    shutil.copy(portable, root)
    for name in "proc", "sys":
        (root / name).mkdir(exist_ok=True)
    enter = """mount -t proc proc "$0/proc" && mount --rbind /sys "$0/sys" &&
               exec env -i "$(command -v chroot)" "$0" "$@" """
    return run(["unshare", "--mount", "--propagation", "private", "sh", "-c", enter, root, "/fathom", *arguments],
               check=True)


@pytest.mark.parametrize("suite, version", [("bookworm", "12."), ("trixie", "13.")])
def test_it_traces_in_a_minimal_root(portable, tmp_path, suite, version):
    unpacked = run([ROOT / "scripts/lib/minimal-root", suite], check=True, timeout=BUILD_LIMIT).lines[-1]
    root = shutil.copytree(unpacked, tmp_path / "root", symlinks=True)
    assert (root / "etc/debian_version").read_text().startswith(version)
    assert not [path for name in ("bpf", "elf", "dw", "json-c", "Zydis") for path in root.rglob(f"lib{name}.so*")]
    script = """pid$target:libc:mkdir:entry { printf("%s %s\\n", probemod, copyinstr(arg0)); }"""
    for engine in ENGINES:
        result = run_in(root, portable, "-x", f"engine={engine}", "-qn", script, "-c", f"/bin/mkdir /{engine}")
        assert (result.lines, result.stderr) == ([f"libc.so.6 /{engine}"], "")
        assert (root / engine).is_dir()


@pytest.mark.parametrize("engine", ENGINES)
def test_it_traces_a_static_program_in_an_empty_root(portable, compile_program, tmp_path, engine):
    shutil.copy(compile_program("many_calls.c", "-static"), tmp_path / "calls")
    script = """pid$target::f_*:entry { @[probefunc] = count(); }
                pid$target::f_outer:entry { @stacks[ustack(2)] = count(); }"""
    result = run_in(tmp_path, portable, "-x", f"engine={engine}", "-qn", script, "-c", "/calls 400 1")
    assert result.rows[:4] == [["f_outer", "1"], ["f_middle", "100"], ["f_leaf", "300"], ["calls`f_outer"]]
    assert result.lines[4].startswith("calls`work+") and result.stderr == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calls", "fathom", "proc", "sys"]


def test_it_loads_no_module_of_the_machines(portable, tmp_path):
    """glibc would load the module that nsswitch.conf names, and with it a second C library."""
    (tmp_path / "nsswitch.conf").write_text("services: compat files\n")
    assert list(Path("/lib").glob("*/libnss_compat.so.2"))
    bind = f'mount --bind {tmp_path}/nsswitch.conf /etc/nsswitch.conf && exec "$@"'
    script = 'BEGIN { printf("%P\\n", 22); system("cat /proc/%d/maps", $pid); exit(0); }'
    result = run(["unshare", "--mount", "--propagation", "private", "sh", "-c", bind, "-", portable, "-qwn", script],
                 check=True)
    assert result.lines[0] == "ssh" and str(portable) in result.stdout and ".so" not in result.stdout


def test_it_serves_with_the_http_library_that_it_has(portable):
    script = "pid$target:a.out:request:entry { @calls = count(); }"
    with working() as work, serving("-n", script, "-p", work.pid, program=portable) as served:
        work.call(b"x", times=3)
        assert served.of_scripts() == {"fathom_calls_total": 3}
        assert ".so" not in Path(f"/proc/{served.process.pid}/maps").read_text()


def test_it_reads_dotnet_through_the_runtimes_own_library(portable, spawn):
    target = spawn(*csharp_program("Busy.cs", VERSIONS[-1]), 0, "pausing", env={"DOTNET_EnableDiagnostics": "0"})
    target.wait_for_output("ready")
    result = run([portable, "-qn", "pid$target:libc:getppid:entry { jstack(100); exit(0); }", "-p", target.pid])
    assert "Shop.Busy.Main at " in result.stdout and (result.status, result.stderr) == (0, "")


def test_its_doctor_finds_what_the_usual_one_does(portable):
    """These trials have Fathom itself for their target, or need a library of the machine's."""
    run([portable, "doctor", "launch", "attach", "guard", "uprobes", "debuginfod"], check=True)


def test_it_carries_its_notices(portable):
    notices = run([portable, "licenses"], check=True).stdout
    assert notices == (PORTABLE / "NOTICES").read_text()
    assert re.search(r"^  licenses ", run([portable, "--help"], check=True).stdout, re.MULTILINE)
    named = set(re.findall(r"^======== (\S+) \S+$", notices, re.MULTILINE))
    assert named >= UNDER_LGPL | {
        "Fathom", "libbpf", "json-c", "zlib", "libdeflate", "xz-utils", "libzstd", "zydis", "libedit"}
    for name in "LGPL-2.1", "LGPL-3", "GPL-3":
        assert Path("/usr/share/common-licenses", name).read_text() in notices


def test_it_can_be_linked_again_with_a_changed_library(portable, tmp_path):
    (archive,) = PORTABLE.glob("fathom-*-relink.tar.gz")
    run(["tar", "-xf", archive, "--strip-components=1"], cwd=tmp_path, check=True)
    run(["./relink"], cwd=tmp_path, check=True)
    assert (tmp_path / "fathom").read_bytes() == portable.read_bytes()

    library = tmp_path / "lib/libc.a"
    library.write_bytes(library.read_bytes().replace(b"No such file or directory", b"Nothing there by the name"))
    run(["./relink"], cwd=tmp_path, check=True)
    assert "Nothing there by the name" in run([tmp_path / "fathom", "-s", tmp_path / "absent.d"]).stderr


if os.environ.get("FATHOM_TEST_FULL"):
    def test_the_sources_are_those_that_were_linked(portable):
        run([ROOT / "scripts/package", "sources"], check=True, timeout=BUILD_LIMIT)
        linked = dict(re.findall(r"^======== (\S+) (\S+)$", (PORTABLE / "NOTICES").read_text(), re.MULTILINE))
        descriptions = list(PORTABLE.glob("sources/*.dsc"))
        assert {path.stem for path in descriptions} == {f"{name}_{linked[name]}" for name in UNDER_LGPL}
        for description in descriptions:
            files = re.findall(r"^ (\w{64}) \d+ (\S+)$", description.read_text(), re.MULTILINE)
            run(["sha256sum", "--check"], stdin="".join(f"{digest}  {name}\n" for digest, name in files),
                cwd=description.parent, check=True)
