"""The fixtures that all tests share."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

import pytest

from harness import apache as apache_server
from harness import programs
from harness.own_files import use_own_c_library
from harness.process import Process
from harness.tracer import Fathom

pytest_plugins = ["harness.guest_plugin", "harness.sanitizer_plugin"]
os.environ.pop("DEBUGINFOD_URLS", None)  # Debian's login shells may set it, and no test is to leave the machine
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # as under nohup; a handler is not handed on to the tracers
    signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_sessionstart():
    use_own_c_library()


def pytest_terminal_summary(terminalreporter):
    """pytest's own list counts the tests that share a reason, and does not name them."""
    for report in terminalreporter.stats.get("skipped", []):
        terminalreporter.write_line(f"SKIPPED {report.nodeid}: {report.longrepr[2].removeprefix('Skipped: ')}")


@pytest.fixture
def fathom():
    """fathom.run(ARGUMENT...) and fathom.trace(SCRIPT, ARGUMENT...) give a Result, fathom.start(...) a Process."""
    with Fathom() as tracer:
        yield tracer


@pytest.fixture(scope="session")
def compile_program():
    """compile_program("name.c", FLAG...) gives the path of a program from tests/programs."""
    return programs.compile_program


@pytest.fixture
def spawn():
    """spawn(PROGRAM, ARGUMENT...) gives a Process that ends with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(Process(command, **options))


@pytest.fixture
def public_folder():
    """Unlike tmp_path, it is open to other users' reading."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(autouse=True)
def folder_for_dotnet(request):
    """A .NET process that is killed leaves its socket and its pipes in TMPDIR. A socket's path must be short."""
    if "dotnet" in request.node.nodeid:
        request.getfixturevalue("monkeypatch").setenv("TMPDIR", str(request.getfixturevalue("public_folder")))


@pytest.fixture
def apache():
    with apache_server.serve() as server:
        yield server


@pytest.fixture(params=["here", pytest.param("guest", marks=pytest.mark.guest)])
def on_both_kernels():
    """Runs a test twice: on this machine's kernel and on the guest's."""
