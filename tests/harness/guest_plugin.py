"""Runs the tests marked `guest` in one boot of scripts/guest, and reports them as if they had run here.

The pytest inside the guest writes each report as a line of JSON, and the one outside replays them.
"""

import collections
import json
import shlex
import sys

import pytest

from harness import ROOT
from harness.driver import build_driver
from harness.languages import compile_go
from harness.process import FATHOM, IN_GUEST, run
from harness.programs import compile_program

REPORT_MARK = "guest-report: "
USUAL_MINUTES = 30


def pytest_addoption(parser):
    parser.addoption("--kernel", default="6.1", help="the guest's kernel: 6.1 or 6.12")


def pytest_configure(config):
    config.pluginmanager.register(Inside(config) if IN_GUEST else Outside(config))


def is_for_guest(item):
    return item.get_closest_marker("guest") is not None


class Inside:
    def __init__(self, config):
        self.config = config

    def pytest_runtest_logreport(self, report):
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        print(f"\n{REPORT_MARK}{json.dumps(data)}", flush=True)


class Outside:
    def __init__(self, config):
        self.config = config
        self.reports = None
        self.transcript = ""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items.sort(key=is_for_guest)

    def pytest_runtest_protocol(self, item):
        if not is_for_guest(item):
            return None
        if self.reports is None:
            self.boot([other for other in item.session.items if is_for_guest(other)])
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self.reports_of(item):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def boot(self, items):
        # Compiling under emulation takes seconds a program.
        marks = [mark for item in items for mark in item.iter_markers("guest")]
        for program in {program for mark in marks for program in mark.kwargs.get("programs", ())}:
            (compile_go if str(program).endswith(".go") else compile_program)(program)
        if any(mark.kwargs.get("driver") for mark in marks):
            build_driver(self.config.option.kernel)

        limit = 60 * max(mark.kwargs.get("minutes", USUAL_MINUTES) for mark in marks)
        command = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", f"PYTHONPYCACHEPREFIX={sys.pycache_prefix or ''}",
                   f"FATHOM={FATHOM}", "/usr/bin/python3", "-m", "pytest", "-q", *(item.nodeid for item in items)]
        result = run([ROOT / "scripts/guest", "--kernel", self.config.option.kernel, "--timeout", limit,
                      shlex.join(command)], cwd=ROOT, timeout=limit + 600)
        self.reports = collections.defaultdict(list)
        for line in result.stdout.split("\n")[:-1]:
            if line.startswith(REPORT_MARK):
                report = self.revive(json.loads(line.removeprefix(REPORT_MARK)))
                self.reports[report.nodeid].append(report)
            else:
                self.transcript += line + "\n"
        self.transcript += f"{result.stderr}\nscripts/guest ended with status {result.status}"

    def revive(self, data):
        report = self.config.hook.pytest_report_from_serializable(config=self.config, data=data)
        if isinstance(report.longrepr, list):  # the place and reason of a skip
            report.longrepr = tuple(report.longrepr)
        return report

    def reports_of(self, item):
        reports = self.reports[item.nodeid]
        if reports and reports[-1].when == "teardown":
            return reports
        reason = f"the guest did not finish this test:\n{self.transcript[-4000:]}"
        return [pytest.TestReport(item.nodeid, item.location, {}, "failed", reason, "call")]
