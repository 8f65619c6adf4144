"""Debian's prometheus, a large Go program that is stripped. Its package is unpacked and never installed, since that
would start a service."""

import contextlib
import fcntl
import http.client
import json
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD
from harness.apache import free_port
from harness.process import TIME_LIMIT, Process, run


def unpack() -> Path:
    folder = BUILD / "prometheus"
    with (BUILD / "prometheus.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=BUILD) as name:
                work = Path(name)
                # From Debian 13, promtool is a package of its own.
                packages = ["prometheus", *(["promtool"] if run(["apt-cache", "show", "promtool"]).stdout else [])]
                run(["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", *packages], cwd=work, check=True,
                    timeout=600)
                for package in work.glob("*.deb"):
                    run(["dpkg-deb", "--extract", package, work / "tree"], check=True)
                (work / "tree").rename(folder)
    return folder / "usr/bin/prometheus"


@dataclass(frozen=True)
class Prometheus:
    process: Process
    port: int

    def fetch(self, path: str, times: int = 1) -> set[int]:
        """Gives the statuses."""
        statuses = set()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIME_LIMIT)) as connection:
            for _ in range(times):
                connection.request("GET", path)
                response = connection.getresponse()
                response.read()
                statuses.add(response.status)
        return statuses

    def get(self, path: str) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIME_LIMIT)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()

    def load(self, path: str, clients: int, times: int) -> None:
        with ThreadPoolExecutor(clients) as pool:
            if any(statuses != {200} for statuses in pool.map(self.fetch, [path] * clients, [times] * clients)):
                raise self.process.failure(f"did not serve {path}")


@contextlib.contextmanager
def serve(scraped_ports: Sequence[int] = ()) -> Iterator[Prometheus]:
    """It listens on loopback, and scrapes only those ports there."""
    program = unpack()
    with tempfile.TemporaryDirectory(prefix="fathom-prometheus-") as name:
        port = free_port()
        job = {"job_name": "fathom", "scrape_interval": "1s",
               "static_configs": [{"targets": [f"127.0.0.1:{each}" for each in scraped_ports]}]}
        (Path(name) / "jobs.yml").write_text(json.dumps({"scrape_configs": [job] if scraped_ports else []}))
        with Process([program, f"--config.file={name}/jobs.yml", f"--storage.tsdb.path={name}/data",
                      f"--web.listen-address=127.0.0.1:{port}"]) as process:
            process.wait_until(lambda: "ready to receive web requests" in process.stderr, "listening")
            yield Prometheus(process, port)
