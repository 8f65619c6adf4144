"""Compiles programs for each C library that the tests cover: musl, and the glibc of Debian 12, 13 and unstable."""

import functools
import os
from pathlib import Path

from harness import ROOT
from harness.process import Word, run
from harness.programs import compile_program

OTHER_GLIBCS = ("trixie", "unstable")
LIBRARIES = ("bookworm", *OTHER_GLIBCS, "musl")
OWN_GLIBC = tuple(map(int, str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1].split(".")))
LINKINGS = {"shared": [], "static": ["-static"], "stripped": ["-static", "-s"]}

# musl-gcc neither looks for the kernel's headers nor has the unwind tables indexed, as Alpine's gcc does.
MUSL_FLAGS = ("-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu", "-Wl,--eh-frame-hdr")


@functools.cache
def glibc_folder(suite: str) -> Path:
    return Path(run([ROOT / "scripts/lib/other-glibc", suite], check=True, timeout=900).lines[-1])


def compile_for(library: str, source: str, *flags: Word) -> Path:
    """A shared program is linked with this machine's glibc, and runs with the other's loader and library."""
    if library == "musl":
        return compile_program(source, *MUSL_FLAGS, *flags, compiler="musl-gcc")
    if library not in OTHER_GLIBCS:
        return compile_program(source, *flags)
    folder = glibc_folder(library)
    if "-static" in flags:
        return compile_program(source, f"-B{folder}", f"-L{folder}", *flags)
    return compile_program(source, f"-Wl,--dynamic-linker={folder}/ld-linux-x86-64.so.2",
                           f"-Wl,--disable-new-dtags,-rpath={folder}", *flags)
