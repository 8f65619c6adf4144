"""the browser's CPU time for the page of a million calls, beside one that only parses them as JSON"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.measure import expect, interleave, judge, show
from harness.browser import DOWN, ENTER, Browser, browse
from harness.process import FATHOM, run as run_command
from harness.programs import compile_program


def milliseconds_so_far(browser: Browser) -> float:
    """Of the main thread since the page was opened, once its next frame has been drawn."""
    browser.evaluate("0")
    metrics = {each["name"]: each["value"] for each in browser.devtools("Performance.getMetrics")["metrics"]}
    return float(metrics["TaskDuration"]) * 1e3


def busy_milliseconds(browser: Browser, action: Callable[[], object]) -> float:
    before = milliseconds_so_far(browser)
    action()
    return milliseconds_so_far(browser) - before


def time_opening(browser: Browser, page: Path) -> dict[str, float]:
    browser.request("/url", {"url": "about:blank"})
    browser.devtools("Performance.disable")
    browser.devtools("Performance.enable", timeDomain="threadTicks")
    browser.open(page)
    return {"open": milliseconds_so_far(browser)}


def time_using(browser: Browser, page: Path) -> dict[str, float]:
    """Each action but the first is timed for one key or click."""
    def each_of(selector: str, keys: str) -> float:
        browser.click(selector)
        return sum(busy_milliseconds(browser, partial(browser.press, key)) for key in keys) / len(keys)

    times = time_opening(browser, page)
    times["zoom"] = busy_milliseconds(browser, partial(browser.scroll_at, 600, 150, -100))
    times["open all"] = busy_milliseconds(browser, partial(browser.click, "#expand"))
    times["next row"] = each_of("#list", DOWN * 10)
    times["search"] = each_of("#search", "spend")
    times["next match"] = each_of("#search", ENTER * 10)
    expect("errors in the page", len(browser.errors()), 0)
    return times


def record(tracer: Path, calls: int, page: Path) -> None:
    run_command([tracer, "flow", "--from", "spend_calling", "--only", "spend_*", "-o", page, "--",
                 compile_program("spending.c"), "calls", calls], check=True)


def run(quick: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, browse() as browser:
        page, bare = Path(folder, "flow.html"), Path(folder, "bare.html")
        calls = 30_000 if quick else 1_000_000
        record(FATHOM, calls, page)
        numbers = json.dumps([1, 2, 120, 80] * calls, separators=(",", ":"))  # function, depth, start and duration
        bare.write_text(f'<!DOCTYPE html><meta charset="utf-8"><script id="data" type="application/json">{numbers}'
                        "</script><script>JSON.parse(data.textContent)</script>")
        ours, parses = interleave(1 if quick else 7, partial(time_using, browser, page),
                                  partial(time_opening, browser, bare))
    parsing = show("parse the data alone", [times["open"] for times in parses], "ms")
    for action in ours[0]:
        taken = show(action, [times[action] for times in ours], "ms")
        judge(f"{action}, ratio", taken / parsing, 2 if action == "open" else 0.5)
