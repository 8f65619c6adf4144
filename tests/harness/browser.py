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
TAB, ENTER, SHIFT, CONTROL, ESCAPE = "\ue004", "\ue007", "\ue008", "\ue009", "\ue00c"
PAGE_UP, PAGE_DOWN, END, HOME, LEFT, UP, RIGHT, DOWN = (chr(code) for code in range(0xe00e, 0xe016))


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

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.request("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def set_window(self, width: int, height: int = 800, is_dark: bool = False) -> None:
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=False)
        self.devtools("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": "dark" if is_dark else "light"}])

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

    def press(self, keys: str, holding: str = "") -> None:
        """Wherever the focus is."""
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        steps = [*({"type": "keyDown", "value": key} for key in holding), *steps,
                 *({"type": "keyUp", "value": key} for key in holding)]
        self.request("/actions", {"actions": [{"type": "key", "id": "keys", "actions": steps}]})

    def click_at(self, x: int, y: int, times: int = 1) -> None:
        press = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        steps = [{"type": "pointerMove", "x": x, "y": y, "duration": 0}, *press * times]
        self.request("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]})

    def scroll_at(self, x: int, y: int, distance: int, holding: str = "") -> None:
        modifiers = {"": 0, CONTROL: 2, SHIFT: 8}[holding]
        self.devtools("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, deltaX=0, deltaY=distance,
                      modifiers=modifiers)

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
