"""A browser with page_watcher.js in every page, and what the tests of the pages do with it."""

import json
import re
from pathlib import Path

from harness import browser as chromium
from harness.programs import compile_program
from harness.tracer import Fathom

# The command, and the shape that page_shapes.c makes for it.
RECORDINGS = {
    "deep": ("flow --only f_*", "deep"),
    "wide": ("flow --only f_* --hide syscall", "wide"),
    "crowd": ("flow --only f_*", "crowd"),
    "family": ("flow --only f_* -x follow", "crowd"),
    "deep calls": ("profile --calls --only f_*", "deep"),
    "wide calls": ("profile --calls --only f_*", "wide"),
    "off-cpu": ("profile --off-cpu", "crowd"),
    "family off-cpu": ("profile --off-cpu -x follow", "crowd"),
    "leaks": ("leaks", "deep"),
}


class Viewer:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        watcher = Path(__file__).with_name("page_watcher.js").read_text()
        browser.devtools("Page.addScriptToEvaluateOnNewDocument", source=watcher)

    def __getattr__(self, name):
        return getattr(self.browser, name)

    def record(self, flags, *command, name="page"):
        path = self.folder / f"{name}.html"
        with Fathom() as fathom:
            fathom.run(*flags.split(), "-o", path, "--", *command, check=True)
        return path

    def load(self, path, width=1280, is_dark=False):
        self.set_window(width, is_dark=is_dark)
        self.open(path)
        self.evaluate("0")
        return self

    def show(self, name, width=1280, is_dark=False):
        """One of RECORDINGS, which is made once."""
        path = self.folder / f"{name}.html"
        if not path.exists():
            flags, shape = RECORDINGS[name]
            self.record(flags, compile_program("page_shapes.c"), shape, name=name)
        return self.load(path, width, is_dark)

    def text(self, selector):
        return self.texts(selector)[0]

    def names(self):
        return self.texts("#rows .name")

    def selected(self):
        """Its name. It must be in sight, and named, in the chart and in the table."""
        seen = self.evaluate("watcher.look()")
        assert seen["faults"] == [], seen
        return seen["name"]

    def search(self, words):
        self.click("#search")
        self.press("a", holding=chromium.CONTROL)
        self.press(words)

    def row_of(self, name):
        """The selector of the first row in sight that has this name, or whose name matches it."""
        (place, *_) = [place for place, shown in enumerate(self.names()) if re.fullmatch(name, shown)]
        return f"#rows .row:nth-child({place + 1})"

    def middle_of(self, selector):
        return self.evaluate(f"(box => [box.x + box.width / 2, box.y + box.height / 2].map(Math.round))"
                             f"(document.querySelector({json.dumps(selector)}).getBoundingClientRect())")

    def label_at(self, text):
        """Where in the window the chart has a label that starts so."""
        return self.evaluate(f"""(label => [label.x + 5, label.y + document.querySelector('canvas')
            .getBoundingClientRect().y].map(Math.round))
            (watcher.texts().find(label => label.text.startsWith({json.dumps(text)})))""")

    def tab_to(self, name):
        """Presses Tab until the element with that id has the focus."""
        for _ in range(30):
            if self.request("/execute/sync", {"script": "return document.activeElement.id", "args": []}) == name:
                return
            self.press(chromium.TAB)
        raise AssertionError(f"Tab does not reach {name}")
