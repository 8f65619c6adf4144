"""Takes many minutes, and so runs only when named: scripts/test runs tests/trace/failure_endurance.py"""

import pytest

from test_tracer_failures import KINDS, TOOLS, moments, survive


@pytest.mark.parametrize("kind", [*KINDS, "quit"])
@pytest.mark.parametrize("tool", TOOLS)
def test_a_failure_at_fifty_points(tmp_path, tool, kind):
    survive(tool, kind, moments(tool, 50, tmp_path), tmp_path)


@pytest.mark.parametrize("kind", [*KINDS, "quit"])
def test_a_failure_at_a_hundred_points_while_the_process_is_held(tmp_path, kind):
    survive("process", kind, moments("process", 100, tmp_path, "ptrace"), tmp_path, "ptrace")
