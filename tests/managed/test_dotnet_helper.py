"""The helper that runs .NET's data access library, with a library that misbehaves."""

import shutil

import pytest

from harness.diagnosis import analyze, dump, functions, settle


@pytest.fixture
def mock(spawn, compile_program, public_folder):
    def start(way, compiler="gcc", version="10.0.1", dac_version=None):
        def build(name, *flags):
            shutil.copy(compile_program("mock_dotnet.c", *flags, compiler=compiler, name=name), public_folder)

        public_folder.chmod(0o777)
        (public_folder / "secret").write_text("secret")
        shared = ["-shared", "-fPIC"]
        build("libcoreclr.so", *shared, "-DRUNTIME", f'-DVERSION="{version}"', "-Wl,-soname,libcoreclr.so")
        if way:
            build("libmscordaccore.so", *shared, f"-DDAC={way}", f'-DVERSION="{dac_version or version}"',
                  f'-DFOLDER="{public_folder}"')
        build("program", public_folder / "libcoreclr.so", "-Wl,-rpath,$ORIGIN")
        return settle(spawn(public_folder / "program"))
    return start


def problem_in(report):
    assert report["verdict"] == "unknown" and "pause" in functions(report["stacks"][0])
    (problem,) = (each for each in report["missing"] if each.startswith(".NET's frames: "))
    return problem


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_the_library_runs_with_the_targets_libc_and_can_do_nothing(fathom, mock, public_folder, tmp_path, monkeypatch,
                                                                   compiler):
    monkeypatch.setenv("SECRET", "secret")
    target = mock("HOARDS", compiler)
    for source in ["-p", target.pid], [dump(fathom, tmp_path, "-p", target.pid)]:
        assert problem_in(analyze(fathom, *source)).endswith("cannot read the runtime (error 0x8bad0000)")
    assert not (public_folder / "litter").exists()


@pytest.mark.parametrize("way, words", [("CRASHES", "has crashed"), ("SPINS", "has not answered in time"),
                                        (None, "No such file or directory")])
def test_a_library_that_fails_costs_only_its_answers(fathom, mock, way, words):
    target = mock(way)
    assert problem_in(analyze(fathom, "-p", target.pid)).endswith(words)
    assert target.running


def test_a_library_of_another_build_is_not_run(fathom, mock):
    assert "is of another build" in problem_in(analyze(fathom, "-p", mock("CRASHES", dac_version="10.0.2").pid))


def test_an_unknown_version_is_named(fathom, mock):
    report = analyze(fathom, "-p", mock("CRASHES", version="11.0.1").pid)
    assert problem_in(report).endswith("the layout of .NET 11 is not known")
