"""Runs fathom serve beside a program that makes known events, and reads its metrics."""

import contextlib
import http.client
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.process import FATHOM, TIME_LIMIT, Process, Word, run
from harness.programs import compile_program

SERVING = re.compile(r"serving at http://127\.0\.0\.1:(\d+)/")
REQUEST = "pid$target:a.out:request:entry"


@dataclass(frozen=True)
class Work:
    """See tests/programs/served_work.c."""

    process: Process

    @property
    def pid(self) -> int:
        return self.process.pid

    def do(self, *words: Word) -> None:
        done = len(self.process.stdout)
        self.process.send(" ".join(map(str, words)) + "\n")
        self.process.wait_until(lambda: len(self.process.stdout) > done, "doing its work")

    def call(self, name: bytes, value: int = 1, times: int = 1) -> None:
        self.do("call", name.hex() or "00", value, times)


@contextlib.contextmanager
def working(program: Path | None = None) -> Iterator[Work]:
    with Process([program or compile_program("served_work.c")]) as process:
        process.wait_for_output("done\n")
        yield Work(process)


def parse_metrics(text: str) -> dict[str, float]:
    """By all that comes before the value. No series may come twice."""
    lines = [line.rpartition(" ") for line in text.split("\n") if line and line[0] != "#"]
    values = {series: float(value) for series, _, value in lines}
    if len(values) != len(lines):
        raise ValueError(f"a series is there twice:\n{text}")
    return values


@dataclass(frozen=True)
class Served:
    process: Process
    port: int

    def fetch(self, path: str, method: str = "GET", body: str | None = None) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIME_LIMIT)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read()

    def text(self) -> str:
        status, body = self.fetch("/metrics")
        if status != 200:
            raise self.process.failure(f"answered a scrape with {status}")
        return body.decode()

    def metrics(self) -> dict[str, float]:
        """On a machine so busy that the server gives up waiting for the latest values, this asks again."""
        values: dict[str, float] = {}

        def are_fresh() -> bool:
            values.clear()
            values.update(parse_metrics(self.text()))
            return values.get("fathom_self_age_seconds", 0) < 3 and values.get("fathom_self_tracing", 1) == 1

        self.process.wait_until(are_fresh, "serving fresh values")
        return values

    def of_scripts(self) -> dict[str, float]:
        return {series: value for series, value in self.metrics().items() if not series.startswith("fathom_self_")}

    def workers(self) -> list[int]:
        return [int(word) for word in run(["pgrep", "--parent", self.process.pid]).lines]


@contextlib.contextmanager
def serving(*arguments: Word, env: Mapping[str, str] | None = None, prefix: Sequence[Word] = (),
            program: Path = FATHOM) -> Iterator[Served]:
    """On a free port of loopback. Returns once the probes are on."""
    with Process([*prefix, program, "serve", "--listen", "127.0.0.1:0", *arguments], env=env) as process:
        process.wait_until(lambda: SERVING.search(process.stderr), "serving")
        yield Served(process, int(SERVING.findall(process.stderr)[0]))
