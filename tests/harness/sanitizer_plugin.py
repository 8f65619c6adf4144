"""Fails a test during which a sanitizer made a report, whatever the test itself made of Fathom's status and output.

A test that the sanitizers' own ways defeat is marked `unsanitized(reason)`, and is skipped for such a build.
"""

import os
import tempfile
from pathlib import Path

import pytest

from harness.process import FATHOM, IN_GUEST

IS_SANITIZED = not IN_GUEST and FATHOM.exists() and b"__asan_report_load" in FATHOM.read_bytes()


def pytest_runtest_setup(item):
    mark = item.get_closest_marker("unsanitized")
    if mark and IS_SANITIZED:
        pytest.skip(f"under the sanitizers, {mark.args[0]}")


@pytest.fixture(scope="session")
def sanitizer_reports():
    with tempfile.TemporaryDirectory(prefix="fathom-sanitizers-") as name:
        os.chmod(name, 0o1777)  # some tests run Fathom as another user
        os.environ["ASAN_OPTIONS"] = f"log_path={name}/report:allocator_may_return_null=1"
        os.environ["UBSAN_OPTIONS"] = f"log_path={name}/report:print_stacktrace=1"
        yield Path(name)


@pytest.fixture(autouse=IS_SANITIZED)
def no_sanitizer_reports(sanitizer_reports):
    yield
    reports = []
    for file in sanitizer_reports.iterdir():
        reports.append(file.read_text(errors="replace"))
        file.unlink()
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)
