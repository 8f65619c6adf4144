"""Debian's Apache as one process on loopback, with its files in a temporary folder."""

import contextlib
import re
import socket
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import procfs
from harness.process import TIME_LIMIT, Failure, Process, Word, run

PAGE = "<h1>Full fathom five</h1>\n"
CONFIGURATION = """\
LoadModule mpm_{mpm}_module /usr/lib/apache2/modules/mod_mpm_{mpm}.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
ServerName localhost
Listen 127.0.0.1:{port}
User nobody
Group nogroup
DocumentRoot "{folder}"
DefaultRuntimeDir "{folder}"
PidFile apache.pid
ErrorLog /dev/stderr
"""


@dataclass(frozen=True)
class Apache:
    process: Process
    port: int
    pid: int
    mpm: str

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/index.html"

    def load(self, requests: int, clients: int = 8) -> float:
        """Returns how many requests it served a second. One that fails, or gets another page, is a Failure."""
        report = run(["ab", "-q", "-k", "-n", requests, "-c", clients, self.address], check=True, timeout=600).stdout
        figures = dict(re.findall(r"^([\w -]+): +([\d.]+)", report, re.MULTILINE))
        if (figures["Failed requests"], figures["HTML transferred"]) != ("0", str(requests * len(PAGE))):
            raise Failure(f"Apache failed under load:\n{report}\n{self.process.stderr}")
        return float(figures["Requests per second"])

    def fetch(self) -> str:
        """The page. Reads until Apache closes the connection, by when it has finished processing it."""
        with socket.create_connection(("127.0.0.1", self.port), TIME_LIMIT) as connection:
            connection.sendall(b"GET /index.html HTTP/1.0\r\n\r\n")
            with connection.makefile("rb") as stream:
                head, _, body = stream.read().decode().partition("\r\n\r\n")
        if not head.startswith("HTTP/1.1 200 "):
            raise Failure(f"Apache answered {head!r}\n{self.process.stderr}")
        self.wait_until_idle()
        return body

    def wait_until_idle(self) -> None:
        """Waits until Apache sleeps in accept4(), or one of its threads in epoll_wait()."""
        call = "accept4" if self.mpm == "prefork" else "epoll_wait"
        self.process.wait_until(lambda: procfs.waiting_in(self.pid, call), "waiting for a connection")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def serve(directives: str = "", launcher: Sequence[Word] = (), mpm: str = "prefork") -> Iterator[Apache]:
    """`launcher` is a command that runs Apache as its child."""
    with tempfile.TemporaryDirectory(prefix="fathom-apache-") as name:
        folder, port = Path(name), free_port()
        (folder / "apache.conf").write_text(CONFIGURATION.format(folder=folder, port=port, mpm=mpm) + directives)
        (folder / "index.html").write_text(PAGE)
        (folder / "index.html").chmod(0o644)
        folder.chmod(0o755)
        with Process([*launcher, "/usr/sbin/apache2", "-X", "-d", folder, "-f", "apache.conf"]) as process:
            pid_file = folder / "apache.pid"
            process.wait_until(lambda: pid_file.exists() and pid_file.read_text(), "writing its id")
            apache = Apache(process, port, int(pid_file.read_text()), mpm)
            apache.wait_until_idle()
            yield apache
