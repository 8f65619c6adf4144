"""The versions of .NET that the tests use, and C# programs for them."""

import fcntl
import hashlib
import json
import os
import shutil
from pathlib import Path

from harness import BUILD
from harness.conda import conda_environment
from harness.process import run
from harness.programs import PROGRAMS

VERSIONS = ["8", "9", "10"] if os.environ.get("FATHOM_TEST_FULL") else ["10"]


def dotnet_root(version: str) -> Path:
    """The newest runtime comes with the compiler."""
    return conda_environment("dotnet-sdk=10" if version == "10" else f"dotnet-runtime={version}") / "lib/dotnet"


def runtime_folder(version: str) -> Path:
    return next((dotnet_root(version) / "shared/Microsoft.NETCore.App").iterdir())


def csharp_program(source: str | Path, version: str = "10", *flags: str) -> list[Path]:
    """The command that runs a file of tests/programs, or any other by its full path. It is optimised, and has a PDB
    beside it, unless `flags` for the compiler say otherwise. The compiler takes seconds, so the result is kept."""
    path = PROGRAMS / source
    runtime = runtime_folder(version)
    digest = hashlib.sha256(repr((path, path.read_bytes(), runtime.name, flags)).encode()).hexdigest()[:16]
    program = BUILD / "programs" / digest / f"{path.stem}.dll"
    settings = program.with_suffix(".runtimeconfig.json")
    if not settings.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        with (program.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not settings.exists():
                compile_csharp(path, program, runtime, f"-define:NET{version}", *flags)
                options = {"framework": {"name": runtime.parent.name, "version": runtime.name},
                           "configProperties": {"System.Globalization.Invariant": True}}
                unfinished = settings.with_suffix(".unfinished")
                unfinished.write_text(json.dumps({"runtimeOptions": options}))
                unfinished.rename(settings)
    return [dotnet_root(version) / "dotnet", program]


def compile_csharp(source: Path, output: Path, runtime: Path, *flags: str) -> None:
    sdk = dotnet_root("10")
    references = [f"-reference:{library.name}" for library in sorted(runtime.glob("System.*.dll"))]
    run([sdk / "dotnet", next(sdk.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-noconfig", "-optimize", "-unsafe",
         "-debug:portable", "-warnaserror", f"-lib:{runtime}", *references, *flags, f"-out:{output}", source],
        env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_gcServer": "0", "DOTNET_TieredPGO": "0"},
        check=True, timeout=300)


def single_file(source: str, folder: Path) -> Path:
    """Makes a program in `folder` that has a file of tests/programs and the newest runtime inside it."""
    sdk = dotnet_root("10")
    library = next(sdk.glob("sdk/*/Microsoft.NET.HostModel.dll"))
    dotnet, bundler = csharp_program("Bundle.cs", "10", f"-lib:{library.parent}", f"-reference:{library.name}")
    shutil.copy(library, bundler.parent)
    run([dotnet, bundler, next(sdk.glob("packs/*/*/runtimes/*/native/singlefilehost")), csharp_program(source)[1],
         runtime_folder("10"), folder], check=True)
    return folder / Path(source).stem


def line_of(source: str, comment: str) -> int:
    """The line of a file of tests/programs that ends in this comment."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
