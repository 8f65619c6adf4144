"""one function probe in Chromium's own program, from start to exit, beside the kernel engine"""

import os
import tempfile
from functools import partial

from benchmarks.measure import Cost, cost_of, expect, interleave, judge, show
from harness.browser import FLAGS
from harness.process import FATHOM, Process, run as run_command

PROGRAM = "/usr/lib/chromium/chromium"
SCRIPT = "pid$target:a.out:localtime_r:entry { @ = count(); } BEGIN { exit(0); }"


def attach(browser: Process, engine: str) -> Cost:
    cost = cost_of([FATHOM, f"-xengine={engine}", "-n", SCRIPT, "-p", browser.pid])
    expect("lines about what was left out", cost.result.stderr.count("left out"), 0)
    expect("browsers that still run", browser.running, 1)
    return cost


def check_counts(browser: Process) -> None:
    script = "pid$target:a.out:malloc:entry { calls++; } tick-100ms /calls/ { exit(0); } tick-20s { exit(1); }"
    run_command([FATHOM, "-xengine=process", "-qn", script, "-p", browser.pid], check=True)


def run(quick: bool) -> None:
    flags = [*FLAGS, "--remote-debugging-port=0", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    with tempfile.TemporaryDirectory() as profile, Process(
            [PROGRAM, *flags, f"--user-data-dir={profile}", "about:blank"]) as browser:
        browser.wait_until(lambda: "DevTools listening" in browser.stderr, "starting")
        check_counts(browser)
        ours, uprobes = interleave(1 if quick else 5, partial(attach, browser, "process"),
                                   partial(attach, browser, "kernel"))
        browser.stop()
    print(f"  the program has {os.path.getsize(PROGRAM) >> 20} MB")
    judge("seconds", show("time, process engine", [cost.seconds * 1e3 for cost in ours], "ms") / 1e3, 1)
    show("time, kernel engine", [cost.seconds * 1e3 for cost in uprobes], "ms")
    judge("megabytes", show("memory, process engine", [cost.megabytes for cost in ours], "MB"), 150)
    show("memory, kernel engine", [cost.megabytes for cost in uprobes], "MB")
