"""The HTML pages, driven in headless Chromium."""

import re

import pytest
from test_formats import ODD_TEXT, with_odd_name

from harness import browser as chromium


@pytest.fixture(scope="module")
def browser():
    with chromium.browse() as started:
        yield started


@pytest.fixture
def page(fathom, compile_program, browser, tmp_path):
    """Opens the page that a command writes. It must load nothing, and raise nothing."""
    def open_page(flags, *words, program=None):
        path = tmp_path / "page.html"
        fathom.run(*flags.split(), "-o", path, "--", program or compile_program("spending.c"), *words, check=True)
        browser.open(path)
        return browser
    yield open_page
    assert browser.errors() == []


FLOW = "flow --from spend_repeating --only spend_*"


def names(browser):
    return [name.removeprefix("spend_").split(" ")[0] for name in browser.texts("#rows .name")]


def middle_of(browser, name):
    """Where the chart has the longest span of a function."""
    return browser.evaluate(f"""(() => {{
        const [span] = [...tree.routine.keys()].filter(span => label(span) === "{name}")
            .sort((first, second) => tree.length[second] - tree.length[first]);
        const row = chart.rowOf(chart.tracks.findIndex(track => track.includes(span)));
        return [chart.xOf(tree.start[span] + tree.length[span] / 2),
                chart.box.offsetTop - chart.box.scrollTop + chart.top + (row + 0.5) * CHART_ROW].map(Math.round);
    }})()""")


def pixel(browser, x, y):
    return browser.evaluate(f"[...chart.canvas.getContext('2d').getImageData({x}, {y} - chart.box.offsetTop + 7, 1, 1)"
                            ".data]")


def test_the_tree_opens_closes_and_unfolds(page):
    browser = page(FLOW, "repeat")
    first = names(browser)
    assert first[:4] == ["thread", "repeating", "second", "openat"] and first[-2:] == ["asleep", "clock_nanosleep"]
    assert browser.texts(".times") == ["×5"] and " = ENOENT" in browser.texts(".bad")
    browser.click("[data-row='1'] .toggle")
    assert names(browser) == ["thread", "repeating"]
    browser.type("#list", chromium.RIGHT)
    assert names(browser) == first
    browser.click(".times")
    assert names(browser)[2:9] == ["second", "first", "second", "second", "second", "second", "openat"]
    browser.click("#collapse")
    assert names(browser) == ["thread", "repeating"]
    browser.click("#expand")
    assert names(browser).count("first") == 6


def test_search_finds_calls_in_closed_rows(page):
    browser = page(FLOW, "repeat")
    browser.click("#collapse")
    browser.type("#search", "D_FIRST")
    assert browser.texts("#found")[0].startswith("11 calls, ")
    assert browser.texts(".chosen .match") == ["spend_first"]
    browser.type("#search", chromium.ENTER * 2)
    assert browser.texts("#found") == ["3 of 11 calls"] and browser.texts(".chosen .match") == ["spend_first"]


def test_the_timeline_zooms_and_selects(page):
    browser = page(FLOW, "repeat")
    whole = browser.texts("#view")
    browser.click_at(*middle_of(browser, "spend_asleep"))
    assert browser.texts(".chosen .name") == ["spend_asleep"]
    browser.scroll_at(*middle_of(browser, "spend_asleep"), -500)
    browser.evaluate("0")
    assert browser.evaluate("(chart.to - chart.from) / chart.whole") < 0.5 and browser.texts("#view") != whole
    browser.click("#reset")
    assert browser.texts("#view") == whole
    browser.click("[data-row='3'] .name")
    browser.type("#list", chromium.ENTER)
    assert browser.texts("#view")[0].endswith(browser.texts(".chosen .number")[0])


def test_the_flame_graph_zooms_and_searches(page):
    browser = page("profile", "spin")
    assert names(browser)[:2] == ["much", "little"]
    place = middle_of(browser, "spend_little")
    before = pixel(browser, *place)
    browser.type("#search", "little")
    share = browser.texts("#rows .number")[2]
    assert names(browser) == ["little"] and browser.texts("#found")[0].startswith(f"{share} in ")
    assert before[3] == 255 and pixel(browser, *place) != before
    browser.click_at(*place)
    assert browser.texts("#view")[0].endswith(f"showing {share}")
    browser.type("body", chromium.ESCAPE)
    assert browser.texts("#view")[0].endswith("showing 100.0%")


@pytest.mark.parametrize("flags", ["flow --from main --only a.out", "profile"])
def test_markup_stays_text(page, compile_program, tmp_path, flags):
    browser = page(flags, "odd", "<b>", program=with_odd_name(compile_program("spending.c"), tmp_path))
    assert ODD_TEXT in browser.texts("#rows .name") and browser.texts("h1")[0].endswith("odd odd <b>")
    assert browser.texts("img, b") == []


@pytest.mark.parametrize("flags", [FLOW, "profile --rate 1"])
def test_an_empty_page_works(page, flags):
    browser = page(flags, "nothing")
    browser.type("#search", "x" + chromium.ENTER)
    assert re.match(r"0(\.0%| calls)", browser.texts("#found")[0])


def test_a_long_flow_keeps_few_rows_and_reaches_its_last(page):
    browser = page("flow --from spend_calling --only spend_*", "calls", "30000")
    browser.click("#expand")
    assert browser.texts("#summary")[0].startswith("30,001 calls") and len(names(browser)) < 50
    browser.evaluate("list.box.scrollTop = 1e9")
    assert browser.evaluate("byId('rows').lastChild.dataset.row") == "30001"
