"""The versions of HotSpot that the tests use, and the programs that run on them."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from harness import BUILD
from harness.conda import conda_environment
from harness.process import Word, run
from harness.programs import PROGRAMS, compile_program

DEBIAN = 21 if Path("/usr/lib/jvm/java-21-openjdk-amd64/bin/javac").exists() else 17  # in releases 13 and 12
SOURCES = PROGRAMS / "java"
VERSIONS = [17, 21, 25] if os.environ.get("FATHOM_TEST_FULL") else [DEBIAN]


def java_tool(version: int, name: str) -> Path:
    if version == DEBIAN:
        return Path(f"/usr/lib/jvm/java-{version}-openjdk-amd64/bin", name)
    return conda_environment(f"openjdk={version}") / "lib/jvm/bin" / name


def java_classes() -> Path:
    """The folder with the classes of all the programs, which are compiled once."""
    sources = sorted(SOURCES.glob("*.java"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    folder = BUILD / "programs" / digest
    if not folder.exists() and not os.access(BUILD, os.W_OK):  # as in the guest
        folder = Path(tempfile.gettempdir(), "fathom-programs", digest)
    if not folder.exists():
        unfinished = folder.with_name(f"unfinished-{os.getpid()}")
        run([java_tool(DEBIAN, "javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "--release", 17,
             "-d", unfinished, *sources], check=True, timeout=300)
        try:
            unfinished.rename(folder)
        except OSError:  # another run has got there first
            shutil.rmtree(unfinished)
    return folder


def java_command(version: int, *words: Word) -> list[Word]:
    """`words` are options, a class and its arguments."""
    library = compile_program(SOURCES / "native.c", "-shared", "-fPIC", name="libnative.so")
    access = ["--enable-native-access=ALL-UNNAMED"] if version > 21 else []
    return [java_tool(version, "java"), "-Xmx64m", "-XX:-UsePerfData", *access, f"-Dlibrary={library}",
            "-cp", java_classes(), *words]


def stripped_vm(version: int, folder: Path) -> list[Word]:
    """The start of a command that sees the VM's file without its symbols."""
    library = java_tool(version, "java").parent.parent / "lib/server/libjvm.so"
    if not (folder / "libjvm.so").exists():
        run(["strip", "-o", folder / "libjvm.so", library], check=True)
    return ["unshare", "--mount", "sh", "-c", f'mount --bind {folder}/libjvm.so {library} && exec "$@"', "-"]


def java_frames(stack: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of a stack in a report of analyze, with each recursion unfolded."""
    frames: list[dict[str, Any]] = []
    for frame in stack["frames"]:
        frames.append(frame)
        frames += frames[-frame["period"]:] * (frame["folded"] // frame["period"]) if frame["folded"] else []
    return [frame for frame in frames if frame["managed"]]
