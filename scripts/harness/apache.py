"""Debian's Apache as one process on loopback, with its files in a temporary folder."""

import contextlib
import socket
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.process import TIME_LIMIT, Failure, Process, Word

PAGE = "<h1>Full fathom five</h1>\n"
CONFIGURATION = """\
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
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
        """Waits until Apache sleeps in accept4(), system call 288."""
        state = Path(f"/proc/{self.pid}/syscall")
        self.process.wait_until(lambda: state.read_text().startswith("288 "), "waiting for a connection")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def serve(directives: str = "", launcher: Sequence[Word] = ()) -> Iterator[Apache]:
    """`launcher` is a command that runs Apache as its child."""
    with tempfile.TemporaryDirectory(prefix="fathom-apache-") as name:
        folder, port = Path(name), free_port()
        (folder / "apache.conf").write_text(CONFIGURATION.format(folder=folder, port=port) + directives)
        (folder / "index.html").write_text(PAGE)
        (folder / "index.html").chmod(0o644)
        folder.chmod(0o755)
        with Process([*launcher, "/usr/sbin/apache2", "-X", "-d", folder, "-f", "apache.conf"]) as process:
            pid_file = folder / "apache.pid"
            process.wait_until(lambda: pid_file.exists() and pid_file.read_text(), "writing its id")
            apache = Apache(process, port, int(pid_file.read_text()))
            apache.wait_until_idle()
            yield apache
