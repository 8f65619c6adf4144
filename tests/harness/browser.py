"""Headless Chromium, driven through chromedriver's WebDriver protocol."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.apache import free_port
from harness.process import TIME_LIMIT, Failure, Process

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--window-size=1280,900"]
ENTER, ESCAPE, LEFT, RIGHT, DOWN = "\ue007", "\ue00c", "\ue012", "\ue014", "\ue015"


class Browser:
    def __init__(self, port: int, profile: str):
        self.port, self.session = port, "/session"
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
                  "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.session += "/" + self.request("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

    def request(self, path: str, body: object = None, method: str = "POST") -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, TIME_LIMIT)) as connection:
            connection.request(method, self.session + path, json.dumps(body or {}) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        if response.status != 200:
            raise Failure(f"the browser refused {path}: {value['message']}")
        return value

    def open(self, page: Path) -> None:
        self.request("/url", {"url": page.as_uri()})

    def evaluate(self, expression: str) -> Any:
        """After the next frame, so that the page has caught up with what was done to it."""
        script = f"requestAnimationFrame(() => setTimeout(() => arguments[0]({expression})))"
        return self.request("/execute/async", {"script": script, "args": []})

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"))

    def errors(self) -> list[str]:
        """Those of the console since the last call: exceptions, and anything that the page tried to load."""
        return [entry["message"] for entry in self.request("/se/log", {"type": "browser"})]

    def find(self, selector: str) -> str:
        (found,) = self.request("/element", {"using": "css selector", "value": selector}).values()
        return str(found)

    def click(self, selector: str) -> None:
        self.request(f"/element/{self.find(selector)}/click")

    def type(self, selector: str, keys: str) -> None:
        self.request(f"/element/{self.find(selector)}/value", {"text": keys})

    def click_at(self, x: int, y: int, times: int = 1) -> None:
        press = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        steps = [{"type": "pointerMove", "x": x, "y": y}, *press * times]
        self.request("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]})

    def scroll_at(self, x: int, y: int, distance: int) -> None:
        step = {"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": distance}
        self.request("/actions", {"actions": [{"type": "wheel", "id": "wheel", "actions": [step]}]})

    def screenshot(self) -> bytes:
        return base64.b64decode(self.request("/screenshot", method="GET"))


@contextlib.contextmanager
def browse() -> Iterator[Browser]:
    port = free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, \
            Process(["chromedriver", f"--port={port}"]) as driver:
        driver.wait_for_output("started successfully")
        browser = Browser(port, profile)
        try:
            yield browser
        finally:
            browser.request("", method="DELETE")
