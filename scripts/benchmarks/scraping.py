"""a scrape of 10,000 series that have all changed, beside the same bytes from Python's own HTTP server"""

import http.server
import threading
import time
import urllib.request

from benchmarks.measure import expect, interleave, judge, show
from harness.serving import REQUEST, parse_metrics, serving, working

SERIES = 10_000


def milliseconds_to_fetch(port: int) -> float:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    started = time.perf_counter()
    with opener.open(f"http://127.0.0.1:{port}/metrics") as response:
        response.read()
    return (time.perf_counter() - started) * 1e3


def run(quick: bool) -> None:
    rounds = 3 if quick else 21
    script = REQUEST + " { @requests[copyinstr(arg0), arg1 % 7] = count(); }"
    with working() as work, serving("-n", script, "-p", work.pid) as served:
        work.do("keys", 0, SERIES)
        body = served.text().encode()

        class Constant(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

        def scrape() -> float:
            work.do("keys", 0, SERIES)
            return milliseconds_to_fetch(served.port)

        with http.server.HTTPServer(("127.0.0.1", 0), Constant) as peer:
            threading.Thread(target=peer.serve_forever, daemon=True).start()
            ours, theirs = interleave(rounds, scrape, lambda: milliseconds_to_fetch(peer.server_port))
            peer.shutdown()
        values = [value for series, value in parse_metrics(served.text()).items() if "_requests_" in series]
    expect("series", values.count(rounds + 1), SERIES)
    floor = show(f"{len(body) // 1000} kB that never change", theirs, "ms")
    median = show("scrape", ours, "ms")
    show("scrape, ratio", [median / floor], "")
    judge("scrape in ms", median, 50)
