"""A real server in Go, stripped, under load."""

import json
import re

import pytest

from harness import prometheus
from harness.process import run

QUERY = "/api/v1/query_range?query=sum(vector(time()))&start=0&end=1000&step=1"
HANDLER = "github.com/prometheus/prometheus/web/api/v1.(*API).queryRange"
LATENCY = f"""
pid$target::{HANDLER}:entry {{ self->start = timestamp; }}
pid$target::{HANDLER}:return /self->start/ {{ @latency = quantize(timestamp - self->start); self->start = 0; }}
"""


@pytest.fixture(scope="module")
def server():
    assert "no symbols" in run(["nm", prometheus.unpack()]).stderr
    with prometheus.serve() as running:
        yield running


def test_a_profile_has_names_and_whole_stacks(fathom, server):
    tracer = fathom.start("profile", "--json", "--rate", 4000, "-p", server.process.pid, ready="")
    tracer.wait_until(lambda: "profiling" in tracer.stderr, "starting")
    server.load(QUERY, clients=4, times=100)
    server.load("/metrics", clients=4, times=25)
    report = json.loads(tracer.stop().stdout)

    frames = named = samples = whole = 0
    for stack in report["stacks"]:
        functions = [report["functions"][index] for index in stack["frames"][1:]]
        names = [each["name"] for each in functions if each["kind"] != "kernel"]
        frames += stack["self"] * len(names)
        named += stack["self"] * sum(not re.match(r"0x|unnamed_|\[", name) for name in names)
        samples += stack["self"]
        whole += stack["self"] * (not names or not names[0].startswith("[cut short"))
    print(f"{named} of {frames} frames are named, and {whole} of {samples} stacks are whole")
    assert HANDLER in {each["name"] for each in report["functions"]}
    assert samples > 200 and named >= 0.99 * frames and whole >= 0.99 * samples


def test_a_histogram_of_a_handler_counts_each_request(fathom, server):
    result = fathom.watch(LATENCY, lambda: server.load(QUERY, clients=8, times=50), "-p", server.process.pid)
    assert sum(int(row[-1]) for row in result.rows if "|" in "".join(row)) == 8 * 50
