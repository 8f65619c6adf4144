"""The HTML pages, driven in headless Chromium."""

import os
import random
import re
import shutil

import pytest
from page_viewer import Viewer
from test_formats import ODD_TEXT, with_odd_name

from harness.browser import (CONTROL, DOWN, END, ENTER, ESCAPE, HOME, LEFT, PAGE_DOWN, PAGE_UP, RIGHT, SHIFT, UP,
                             browse)
from harness.process import AS_NOBODY, NOBODY, run
from harness.programs import PROGRAMS

WIDTHS = pytest.mark.parametrize("width", [1280, 800])
FLOW = "flow --from spend_repeating --only spend_*"
BOTTOM = "f_bottom_with_a_name_that_goes_on"


@pytest.fixture(scope="module")
def started_viewer(tmp_path_factory):
    with browse() as browser:
        yield Viewer(browser, tmp_path_factory.mktemp("pages"))


@pytest.fixture
def viewer(started_viewer):
    """Its pages must load nothing, and raise nothing."""
    yield started_viewer
    assert started_viewer.errors() == []


@pytest.fixture
def spending(viewer, compile_program):
    return lambda flags, *words: viewer.load(viewer.record(flags, compile_program("spending.c"), *words))


def short_names(page):
    return [name.removeprefix("spend_").split(" ")[0] for name in page.names()]


def line_of(source, start):
    return [line.startswith(start) for line in (PROGRAMS / source).read_text().splitlines()].index(True) + 1


# Whatever is selected is visible and named in both views.

@WIDTHS
@pytest.mark.parametrize("recording", ["deep", "wide", "family", "deep calls", "wide calls", "family off-cpu"])
def test_the_selection_stays_in_sight_whatever_is_pressed(viewer, recording, width):
    page = viewer.show(recording, width)
    chance = random.Random(f"{recording} {width}")
    keys = {"search": [ENTER], "list": [DOWN, UP, PAGE_DOWN, PAGE_UP, HOME, END, LEFT, RIGHT, ENTER, *" []12345c+"],
            "chart": [DOWN, UP, LEFT, RIGHT, ENTER, ESCAPE, *" []+-"]}
    page.press("/f_")
    seen = {page.selected()}
    for place in ["search", "list", "chart"] * (20 if os.environ.get("FATHOM_TEST_FULL") else 1):
        page.request("/execute/sync", {"script": f"document.getElementById('{place}').focus()", "args": []})
        for _ in range(2 if place == "search" else 7):
            page.press(chance.choice(keys[place]), holding=SHIFT if place == "search" and chance.random() < .5 else "")
            seen.add(page.selected())
    assert None not in seen and len(seen) > 1


@pytest.mark.parametrize("recording", ["deep", "deep calls"])
def test_a_deep_call_is_named_in_a_narrow_window(viewer, recording):
    page = viewer.show(recording, 800)
    page.search("bottom")
    assert page.selected() == BOTTOM
    page.press(ENTER)
    assert page.selected() == BOTTOM
    if recording == "deep":
        assert page.text(".chosen .depth") == "122"
        lefts = page.evaluate("[...document.querySelectorAll('#rows .toggle')].map(each => each.offsetLeft)")
        levels = sorted(set(zip(map(int, page.texts("#rows .depth")), lefts)))
        assert len(levels) > 2 and all(outer[1] < inner[1] for outer, inner in zip(levels, levels[1:]))


@WIDTHS
def test_a_double_click_on_a_thread_shows_it(viewer, width):
    page = viewer.show("crowd", width)
    page.click("#collapse")
    page.evaluate("document.getElementById('list').scrollTop = 1e6")
    name = [name for name in page.names() if name.startswith("thread")][-1]
    page.click_at(*page.middle_of(page.row_of(re.escape(name)) + " .name"), times=2)
    assert page.selected() == name
    assert page.text("#view").removeprefix("Showing ") + " from first to last" in page.texts("#facts span")


def test_closing_rows_or_narrowing_the_window_keeps_the_selection(viewer):
    page = viewer.show("deep")
    page.search("bottom")
    page.set_window(800, 500)
    page.evaluate("0")
    assert page.selected() == BOTTOM
    page.click("#collapse")
    assert page.selected() == "f_down" and page.text(".chosen .depth") == "1"


@pytest.mark.parametrize("recording", ["wide", "wide calls"])
def test_short_matches_are_marked_and_the_rest_stays_legible(viewer, recording):
    for is_dark in (False, True):
        page = viewer.show(recording, is_dark=is_dark)
        assert page.evaluate("watcher.marks()") == []
        page.search("f_one_42")
        marks = page.evaluate("watcher.marks()")
        assert marks and all(mark["width"] >= 3 for mark in marks) and page.selected() == "f_one_42"
        assert page.evaluate("watcher.leastContrast()") >= 4.5


def test_a_folded_thread_shows_that_it_has_matches(viewer):
    page = viewer.show("crowd")
    page.click("#tab-threads")
    page.click("#fold-all")
    page.search("f_step")
    assert len({mark["y"] for mark in page.evaluate("watcher.marks()")}) > 5 and page.selected() == "f_step"


@pytest.mark.parametrize("recording, distance", [("deep", 200), ("deep calls", -200)])
def test_shift_and_the_wheel_scroll_the_chart(viewer, recording, distance):
    page = viewer.show(recording)
    top, whole = "document.getElementById('chart').scrollTop", page.text("#view")
    before = page.evaluate(top)
    page.scroll_at(600, 200, distance, holding=SHIFT)
    assert page.evaluate(top) == before + distance and page.text("#view") == whole
    page.scroll_at(600, 200, -500, holding=CONTROL)
    assert page.text("#view") != whole


def test_the_whole_warning_shows_in_a_narrow_window(viewer, compile_program):
    flags = "flow --only f_* -x bufsize=64k"
    page = viewer.load(viewer.record(flags, compile_program("many_calls.c"), 40000, 1, "stop"), 800)
    assert re.match(r"Incomplete: [\d,]+ drops? (and errors|or error)", page.text("#warnings div"))
    assert page.evaluate("[...document.querySelectorAll('#warnings div, #summary span')].every(watcher.isOnTop)")
    page.search("records lost")
    assert page.selected() == "[records lost]"


def test_a_flow_that_stopped_early_says_so(spending):
    assert "stopped at 5 calls" in spending(FLOW + " --max-calls 5", "repeat").text("#warnings")


# Every figure for a function agrees everywhere.

def figures_of_chosen_row(page):
    """Self and total, each as (share, amount), and the calls if they are counted."""
    cells = page.texts(".chosen .weight span, .chosen .count")
    return tuple(cells[0:2]), tuple(cells[2:4]), cells[4:]


@pytest.mark.parametrize("recording, width", [
    ("deep", 800), ("wide", 1280), ("family", 1280), ("crowd", 800), ("deep calls", 1280), ("wide calls", 800),
    ("off-cpu", 800), ("leaks", 1280)])
def test_a_function_has_the_same_figures_everywhere(viewer, recording, width):
    page = viewer.show(recording, width)
    # The tracer's own sums, those of the table, those over the chart's spans, and those over the callers.
    assert page.evaluate("""functions.filter((one, index) => {
        const [, , kind, self, total, calls] = data.functions[index];
        if (kind === "label")
            return false;
        const callers = new Callers(page);
        callers.startFrom(one);
        const [root, ...parts] = callers.rows;
        const totals = [one.total, page.tree.find(each => each === one).cost, root.cost,
            ...parts.length ? [sumOf(parts, part => part.cost)] : []];
        return totals.some(each => each !== total) || one.self !== self || one.calls !== calls;
    }).map(one => one.name)""") == []

    page.click("#tab-functions")
    page.click("#sort-total")
    page.click("#rows .row:nth-child(2) .name")
    name = page.selected()
    (self_share, self_amount), (share, amount), calls = figures_of_chosen_row(page)
    unit = " bytes" if recording == "leaks" else ""
    everywhere = page.texts("#facts span")[-1]
    assert everywhere.endswith(f"total {amount}{unit} ({share}), self {self_amount}{unit} ({self_share})")
    assert not calls or everywhere.startswith(f"Everywhere: {calls[0]} call")
    assert page.text("#found").endswith((f", {share} in all", f", {amount} in all"))
    page.press("c")
    assert page.selected() == name and page.texts(".chosen .weight span, .chosen .count") == [share, amount, *calls]


@pytest.mark.parametrize("recording, places", [("deep", "63 calls"), ("deep calls", "63 frames")])
def test_a_row_stands_for_its_function_alone(viewer, recording, places):
    page = viewer.show(recording)
    page.click("#tab-functions")
    page.search("f_leaf")
    assert sorted(page.names()) == ["f_leaf", "f_leaf_holder"] and page.selected() == "f_leaf"
    page.click(page.row_of("f_leaf") + " .name")
    _, total, calls = figures_of_chosen_row(page)
    assert calls == ["63"]
    assert re.fullmatch(rf"\d+ of {places} of this function, (.*) in all", page.text("#found"))[1] in total


@pytest.mark.parametrize("recording", ["deep", "deep calls"])
def test_callers_are_found_through_a_recursion(viewer, recording):
    page = viewer.show(recording)
    page.search("f_leaf")
    page.click("#tab-callers")
    assert dict(zip(page.names(), page.texts("#rows .count"))) == \
        {"f_leaf": "63", "f_down": "61", "f_leaf_holder": "1", BOTTOM: "1"}
    page.click(page.row_of("f_down") + " .toggle")
    assert page.selected() == "f_down"
    rows = list(zip(page.names(), page.texts("#rows .count")))
    assert {("f_step", "60"), ("f_down", "1")} < set(rows) and len(rows) == 6
    page.press(LEFT + LEFT)
    assert page.selected() == "f_leaf" and len(page.names()) == 4


def test_a_threads_figures_are_labelled(spending):
    page = spending("flow --only spend_first --hide syscall", "repeat")
    page.click("#rows .name")
    total = page.text(".chosen .number")
    figures = [f"{total} in calls", page.text("#view").removeprefix("Showing ") + " from first to last"]
    assert figures[0].split()[:2] != figures[1].split()[:2]
    assert page.texts("#summary span")[-2:] == page.texts("#facts span")[-2:] == figures
    assert [label for label in page.evaluate("watcher.texts()") if label["text"].endswith(figures[0])]
    page.click("#tab-threads")
    assert page.text(".chosen .number") == total


def test_suspended_time_is_in_no_total(viewer, compile_program):
    page = viewer.load(viewer.record("flow --only f_*", compile_program("coroutines.c"), "turns", "ucontext", "heap"))
    page.click("#expand")
    assert "2 coroutines" in page.texts("#summary span") and "suspended" in page.text("#rows")
    assert page.evaluate("functions.every(one => one.total === data.functions[one.index][4])")


def test_a_double_click_on_repeats_zooms_to_all_of_them(viewer):
    page = viewer.show("wide")
    page.click_at(*page.middle_of(page.row_of("f_leaf_holder") + " .name"), times=2)
    assert page.selected() == "f_leaf_holder" and page.text(".chosen .times") == "×50"
    assert page.text("#facts span").startswith(f"These 50 calls: total {page.text('.chosen .number')},")
    assert page.evaluate("""(calls => page.chart.from === page.tree.start[calls[0]] &&
        page.chart.to === page.tree.finish(calls[49]))(page.tree.find(one => one.name === "f_leaf_holder").spans)""")


def test_the_leaks_page_has_units_and_marks_stacks_that_were_cut(viewer):
    page = viewer.show("leaks", 800)
    assert page.texts("#columns .weight") == ["Self, bytes ▾", "Total, bytes"]
    assert page.text("#warnings").startswith("Cut short: the stacks of 1,000 bytes")
    page.click_at(*page.label_at("[cut"))
    assert page.selected() == "[cut short: too deep]" and page.text(".chosen .name.bad")


def test_saved_snapshots_keep_the_mark_of_a_cut(viewer, fathom, compile_program, tmp_path):
    for shape in ("nothing", "deep"):
        text = fathom.run("leaks", "--save", tmp_path / shape, "--", compile_program("page_shapes.c"), shape).stdout
    assert text.count("\n    ...\n") == 1
    fathom.run("leaks", "-o", tmp_path / "growth.html", "--diff", tmp_path / "nothing.1.json", tmp_path / "deep.1.json",
               check=True)
    assert viewer.load(tmp_path / "growth.html").text("#warnings").startswith("Cut short: the stacks of 1,000 bytes")


# Every action can be done by keyboard.

def has_focus_ring(page, frame):
    return page.evaluate(f"getComputedStyle(document.getElementById('{frame}'), '::after').borderTopWidth") == "2px"


@pytest.mark.parametrize("recording, width", [("family", 800), ("family off-cpu", 1280)])
def test_tab_reaches_all_that_can_be_clicked(viewer, recording, width):
    page = viewer.show(recording, width)
    page.press("2" if recording == "family" else "1")
    controls = page.evaluate("[...document.querySelectorAll('input, button, [tabindex]')].map(each => each.id)")
    assert {"search", "reset", "chart", "tab-processes", "sort-total", "list"} < set(controls)
    for name in filter(None, controls):
        page.tab_to(name)
        if name in ("chart", "list"):
            assert has_focus_ring(page, f"{name}-frame")
        else:
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
            assert page.evaluate("watcher.isWhole(document.activeElement)"), name


@WIDTHS
def test_a_table_is_sorted_and_chosen_by_keyboard(viewer, width):
    page = viewer.show("wide calls", width)
    page.tab_to("sort-calls")
    page.press(ENTER)
    assert page.names()[:2] == ["f_leaf", "f_leaf_holder"] and page.texts("#rows .count")[:2] == ["130", "50"]
    page.tab_to("sort-name")
    page.press("  ")
    names = page.names()
    assert names == sorted(names, reverse=True)
    page.tab_to("list")
    page.press(DOWN + DOWN)
    assert page.selected() == names[1]
    page.press(END)
    assert page.selected() < names[-1]


@WIDTHS
def test_the_tree_is_walked_by_keyboard(viewer, width):
    page = viewer.show("wide", width)
    page.search("f_one_10")
    page.tab_to("collapse")
    page.press(ENTER)
    page.press("/f_one_10")
    page.tab_to("list")
    in_sight = len(page.names()) - 1
    page.press(PAGE_DOWN)
    assert page.selected() == f"f_one_{10 + in_sight}"
    page.press(PAGE_UP + RIGHT + RIGHT)
    assert page.selected() == "f_leaf"
    page.press(LEFT + LEFT + LEFT)
    assert page.selected() == "f_wide"


@pytest.mark.parametrize("recording, inwards", [("wide", DOWN), ("wide calls", UP)])
def test_the_chart_is_walked_zoomed_and_moved_by_keyboard(viewer, recording, inwards):
    page = viewer.show(recording, 800)
    whole = page.text("#view")
    page.search("f_one_20")
    page.tab_to("chart")
    page.press(RIGHT)
    assert page.selected() == "f_one_21"
    page.press(inwards)
    assert page.selected() == "f_leaf"
    page.press(UP if inwards == DOWN else DOWN)
    page.press(ENTER)
    assert page.selected() == "f_one_21" and page.evaluate("watcher.outline().width") > 700
    page.press("--")
    before = page.evaluate("watcher.outline()")
    page.press(RIGHT, holding=SHIFT)
    assert 150 < before["width"] < 200 and page.evaluate("watcher.outline().x") < before["x"] - 100
    page.press(ESCAPE)
    assert page.text("#view") == whole and page.selected() == "f_one_21"
    page.press("?")
    assert page.evaluate("document.getElementById('help').open")


@pytest.mark.parametrize("recording, noun", [("wide", "calls"), ("wide calls", "frames")])
def test_enter_steps_through_every_match(viewer, recording, noun):
    page = viewer.show(recording)
    for holding, places in ((SHIFT, [10, 9]), ("", [1, 2])):
        page.search("F_ONE_3")
        for place in places:
            page.press(ENTER, holding=holding)
            assert page.text("#found").startswith(f"{place} of 10 {noun}, ") and page.selected().startswith("f_one_3")


# Threads, processes and sources

def test_threads_are_named_and_found(viewer):
    page = viewer.show("crowd")
    threads = page.evaluate("recording.threads.map(one => one.name)")
    assert sorted(re.fullmatch(r"thread \d+ \((.*)\)", name)[1] for name in threads) == \
        sorted(["page_shapes", *(f"worker-{number}" for number in range(30)), *["<b>nap</b>"] * 10])
    page.search(threads[25].split()[1])
    assert page.selected() == threads[25] and page.text("#found") == "1 of 1 thread"
    page.search("worker-17")
    assert page.selected().endswith("(worker-17)")
    page.search("<b>")
    assert page.text("#found") == "1 of 10 threads" and page.texts("b") == []
    page.search("hread")
    assert page.text("#found") == "No matches"
    page.click("#tab-threads")
    page.click("#rows .row:nth-child(4) .name")
    name = page.selected()
    page.press(ENTER)
    assert page.text("#tabs [aria-pressed=true]") == "Calls" and page.selected() == name
    page.press("]")
    assert page.selected() == threads[(threads.index(name) + 1) % 41]


def test_a_thread_is_named_and_seen_to_wait_without_root(viewer, fathom, public_folder):
    tracer = shutil.copy(fathom.path, public_folder)
    os.chown(public_folder, NOBODY, NOBODY)
    run([*AS_NOBODY, tracer, "flow", "--only", "libc", "--duration", "1s", "-o", public_folder / "flow.html", "--",
         "sleep", "3600"], check=True)
    page = viewer.load(public_folder / "flow.html")
    page.press("]")
    assert re.fullmatch(r"thread \d+ \(sleep\)", page.selected()) and "of that waiting" in page.text("#facts")


def test_idle_threads_fold(viewer):
    page = viewer.show("crowd")
    page.search("bottom")
    (main, ) = page.evaluate("recording.threads.filter(one => one.ownName === 'page_shapes').map(one => one.name)")
    # The main thread's descent, which comes when the workers have ended and the sleepers sleep.
    page.evaluate("page.select(page.tree.find(one => one.name === 'f_leaf').spans.findLast("
                  "span => recording.threadOf(span).ownName === 'page_shapes'))")
    page.tab_to("list")
    page.press(ENTER)
    page.tab_to("fold-idle")
    page.press(ENTER)
    assert page.selected() == "f_leaf" and main in page.text("#facts")
    assert page.text("#found") == "40 of 41 threads idle in this view"
    page.tab_to("list")
    page.press(END)
    assert all(name.startswith("thread") for name in page.names()[-5:])
    page.press(RIGHT + RIGHT)
    assert not page.selected().startswith("thread")


@pytest.mark.parametrize("recording", ["family", "family off-cpu"])
def test_processes_are_listed_by_name(viewer, recording):
    page = viewer.show(recording, 800)
    assert page.text("#summary span") == "1 process"
    page.click("#tab-processes")
    page.click("#rows .name")
    assert re.match(r"page_shapes \(pid \d+\)", page.selected())
    page.search("worker-23")
    assert "worker-23" in page.selected()


@pytest.mark.parametrize("recording", ["deep", "family", "deep calls", "off-cpu", "leaks"])
def test_a_function_has_its_file_and_line(viewer, recording):
    page = viewer.show(recording)
    page.search("f_step")
    source = f"page_shapes.c:{line_of('page_shapes.c', 'TRACED void f_step')}"
    assert page.text(".chosen .source") == source and page.texts("#selected .where")[1] == f"{PROGRAMS}/{source}"


def test_a_library_that_comes_late_has_its_sources(viewer, compile_program):
    library = compile_program("plugin.c", "-shared", "-fPIC", name="plugin.so")
    page = viewer.load(viewer.record("flow -Z --only plugin_work", "/usr/bin/python3", "-I", "-S", "-c",
                                     f"import _ctypes; _ctypes.dlclose(_ctypes.dlopen('{library}'))"))
    page.search("plugin_work")
    assert page.text(".chosen .source") == f"plugin.c:{line_of('plugin.c', '__attribute__((noinline)) long')}"


def test_the_stacks_of_any_script_have_sources(viewer, fathom, compile_program, tmp_path):
    fathom.trace("pid$target::f_leaf:entry { @[ustack()] = count(); }", "-o", tmp_path / "stacks.html",
                 "-c", f"{compile_program('page_shapes.c')} deep")
    page = viewer.load(tmp_path / "stacks.html")
    assert page.text("#rows .source") == f"page_shapes.c:{line_of('page_shapes.c', 'TRACED void f_leaf(')}"
    assert page.text("#warnings").startswith("Cut short")


# The rest

def test_the_tree_opens_closes_and_unfolds(spending):
    page = spending(FLOW, "repeat")
    page.set_window(1280, 1000)
    first = short_names(page)
    assert first[:4] == ["thread", "repeating", "second", "openat"] and first[-2:] == ["asleep", "clock_nanosleep"]
    assert page.texts(".times") == ["×5"] and " = ENOENT" in page.texts(".bad")
    page.click("[data-row='1'] .toggle")
    assert short_names(page) == ["thread", "repeating"]
    page.press(RIGHT)
    assert short_names(page) == first
    page.click(".times")
    assert short_names(page)[2:9] == ["second", "first", "second", "second", "second", "second", "openat"]
    page.click("#collapse")
    assert short_names(page) == ["thread", "repeating"]
    page.click("#expand")
    assert short_names(page).count("first") == 6
    page.click("#collapse")
    page.search("D_FIRST")
    assert page.text("#found").startswith("1 of 11 calls, ") and page.texts(".chosen .match") == ["spend_first"]


def test_the_timeline_zooms_and_selects(spending):
    page = spending(FLOW, "repeat")
    whole = page.text("#view")
    page.click_at(*page.label_at("spend_asleep"))
    assert page.selected() == "spend_asleep"
    page.scroll_at(*page.label_at("spend_asleep"), -500)
    assert page.evaluate("(page.chart.to - page.chart.from) / page.chart.whole") < 0.5 and page.text("#view") != whole
    page.click("#reset")
    assert page.text("#view") == whole
    page.click("[data-row='3'] .name")
    page.press(ENTER)
    assert page.text("#view").endswith(page.text(".chosen .number"))
    page.click_at(*page.label_at("▾"))
    assert short_names(page) == ["thread"] and page.selected().startswith("thread")


def test_the_flame_graph_zooms_and_searches(spending):
    page = spending("profile", "spin")
    assert short_names(page)[:2] == ["much", "little"]
    place = page.label_at("spend_little")
    page.search("little")
    _, (share, _), _ = figures_of_chosen_row(page)
    assert short_names(page) == ["little"] and page.text("#found") == f"1 of 1 frame, {share} in all"
    page.click_at(*place)
    assert page.text("#view") == f"Showing {share}"
    page.press(ESCAPE)
    assert page.text("#view") == "Showing 100.0%"


@pytest.mark.parametrize("flags", ["flow --from main --only a.out", "profile"])
def test_markup_stays_text(viewer, compile_program, tmp_path, flags):
    page = viewer.load(viewer.record(flags, with_odd_name(compile_program("spending.c"), tmp_path), "odd", "<b>"))
    assert ODD_TEXT in page.names() and page.text("h1").endswith("odd odd <b>")
    page.search("onerror")
    page.click_at(*page.label_at("</script>"))
    page.press("c")
    assert page.text("#selected .name") == ODD_TEXT and page.texts("img, b") == []


@pytest.mark.parametrize("flags", [FLOW + " --hide syscall", "profile --rate 1"])
def test_an_empty_page_works(spending, flags):
    page = spending(flags, "nothing")
    assert page.text("#rows p") and page.text("#summary span") in ("0 calls", "0 samples")
    keys = DOWN + UP + LEFT + RIGHT + END + ENTER + " []+-" + ESCAPE
    page.click("#chart")
    page.press(keys + "1" + keys + "2" + keys + "c" + keys + "/x" + ENTER)
    assert page.text("#found") == "No matches" and page.selected() is None


def test_a_long_flow_keeps_few_rows_and_reaches_its_last(spending):
    page = spending("flow --from spend_calling --only spend_* --hide syscall", "calls", "399999")
    page.click("#expand")
    assert page.text("#summary span") == "400,000 calls" and len(page.names()) < 50
    page.evaluate("document.getElementById('list').scrollTop = 1e9")
    assert page.evaluate("document.getElementById('rows').lastChild.dataset.row") == "400000"
    page.tab_to("list")
    page.press(END + PAGE_UP + UP)
    assert page.selected().startswith("spend_")


def test_a_comparison_colours_each_frame_by_its_change(viewer, fathom):
    before, after, path = (viewer.folder / name for name in ("before.folded", "after.folded", "change.html"))
    before.write_text("m`main;m`grew 10\nm`main;m`shrank 50\nm`main;m`shrank;m`grew 20\nm`main;m`<gone> 20\n")
    after.write_text("m`main;m`grew 120\nm`main;m`shrank 30\nm`main;m`shrank;m`grew 10\nm`main;m`new;m`grew 40\n")
    fathom.run("profile", "--diff", before, after, "-o", path, check=True)
    page = viewer.load(path)
    assert page.names()[0] == "grew" and page.names()[-2:] == ["<gone>", "shrank"]
    assert "20.0% of the first" in page.text("#summary")
    frames = page.evaluate("Array.from(page.tree.cost, (_, span) => "
                           "[page.recording.label(span), page.recording.before(span), page.recording.colourOf(span)])")
    assert [frame[:2] for frame in frames] == [
        ["all", 100], ["main", 100], ["grew", 10], ["new", 0], ["grew", 0], ["shrank", 70], ["grew", 20]]
    hues = ["grey" if " 0% " in colour else "red" if colour.startswith("hsl(4 ") else "blue" for *_, colour in frames]
    assert hues == ["grey", "grey", "red", "red", "red", "blue", "blue"]
    page.click(page.row_of("<gone>"))
    page.click(page.row_of("shrank"))
    assert page.selected() == "shrank" and "Before: 70 units (70.0%), change −50.0 points" in page.text("#facts")
