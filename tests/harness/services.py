"""Debian's servers on loopback or a Unix socket, each with its files in a temporary folder."""

import contextlib
import functools
import http.client
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import apache as apache_server
from harness.apache import PAGE, free_port
from harness.process import AS_NOBODY, NOBODY, TIME_LIMIT, Process, Result, Word, run

POSTGRESQL = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/bin"))

NGINX_CONFIGURATION = """\
daemon off;
worker_processes {workers};
user nobody nogroup;
pid nginx.pid;
events {{ }}
http {{
    access_log off;
    client_body_temp_path spool;
    proxy_temp_path spool;
    fastcgi_temp_path spool;
    uwsgi_temp_path spool;
    scgi_temp_path spool;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""

SSHD_CONFIGURATION = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/client_key.pub
AuthenticationMethods publickey
AllowUsers visitor
DisableForwarding yes
PidFile none
StrictModes no
UsePAM no
"""
SSHD_ACCOUNTS = """\
root:*:0:0::/nonexistent:/usr/sbin/nologin
sshd:*:65533:65534::/run/sshd:/usr/sbin/nologin
visitor:*:65534:65534::{folder}:/bin/sh
"""
# Run in a mount namespace of its own, this gives sshd its accounts and its chroot, and leaves the machine's alone.
SSHD_LAUNCHER = """\
mount -n --bind passwd /etc/passwd && mount -n -t tmpfs -o mode=755 tmpfs /run && mkdir -m 755 /run/sshd &&
exec /usr/sbin/sshd -D -e -f "$PWD/sshd_config"
"""


@dataclass(frozen=True)
class Service:
    pid: int  # of the process that does the work
    ask: Callable[[], str]
    answer: str


@contextlib.contextmanager
def folder_of(user: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fathom-service-") as name:
        os.chmod(name, 0o755)
        os.chown(name, user, user)
        yield Path(name)


def children_of(pid: int) -> list[int]:
    return [int(line) for line in run(["pgrep", "--parent", pid]).lines]


def publish_page(folder: Path) -> None:
    (folder / "index.html").write_text(PAGE)
    (folder / "index.html").chmod(0o644)


def fetch_page(port: int) -> str:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIME_LIMIT)) as connection:
        connection.request("GET", "/index.html")
        return connection.getresponse().read().decode()


@contextlib.contextmanager
def apache(mpm: str) -> Iterator[Service]:
    with apache_server.serve(mpm=mpm) as server:
        yield Service(server.pid, server.fetch, PAGE)


@dataclass(frozen=True)
class WebServer:
    """It has a master and workers."""
    process: Process
    port: int
    configuration: Path

    def load(self, requests: int, clients: int) -> None:
        """Each request has a connection of its own."""
        with ThreadPoolExecutor(clients) as pool:
            if set(pool.map(fetch_page, [self.port] * requests)) != {PAGE}:
                raise self.process.failure("served another page")


@contextlib.contextmanager
def nginx_master(workers: int, launcher: Sequence[Word] = ()) -> Iterator[WebServer]:
    with folder_of(0) as folder:
        port = free_port()
        publish_page(folder)
        (folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port, workers=workers))
        with Process([*launcher, "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as master:
            master.wait_until((folder / "nginx.pid").exists, "listening")
            fetch_page(port)
            yield WebServer(master, port, folder / "nginx.conf")


@contextlib.contextmanager
def nginx() -> Iterator[Service]:
    with nginx_master(1) as server:
        yield Service(children_of(server.process.pid)[0], functools.partial(fetch_page, server.port), PAGE)


@contextlib.contextmanager
def apache_master(launcher: Sequence[Word] = ()) -> Iterator[WebServer]:
    """It starts two workers, and more under load."""
    with folder_of(0) as folder:
        port = free_port()
        publish_page(folder)
        configuration = apache_server.CONFIGURATION.format(folder=folder, port=port, mpm="prefork")
        (folder / "apache.conf").write_text(configuration + "StartServers 2\nMinSpareServers 2\nMaxRequestWorkers 16\n")
        with Process([*launcher, "/usr/sbin/apache2", "-DFOREGROUND", "-d", folder, "-f", "apache.conf"]) as master:
            master.wait_until(lambda: "resuming normal operations" in master.stderr, "listening")
            fetch_page(port)
            yield WebServer(master, port, folder / "apache.conf")


@contextlib.contextmanager
def cpython() -> Iterator[Service]:
    """It starts a thread for each request."""
    with folder_of(0) as folder:
        port = free_port()
        publish_page(folder)
        with Process([sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", port], cwd=folder) as server:
            server.wait_for_output("Serving HTTP")
            yield Service(server.pid, functools.partial(fetch_page, port), PAGE)


@contextlib.contextmanager
def redis() -> Iterator[Service]:
    with folder_of(0) as folder:
        socket = folder / "socket"
        with Process(["redis-server", "--port", 0, "--unixsocket", socket, "--save", ""], cwd=folder) as server:
            server.wait_until(socket.exists, "listening")
            commands = "set depth five\nappend depth ' fathoms'\nget depth\n"
            yield Service(server.pid, lambda: run(["redis-cli", "-s", socket], stdin=commands, check=True).stdout,
                          "OK\n12\nfive fathoms\n")


@dataclass(frozen=True)
class PostgreSQL:
    pid: int
    folder: Path

    QUERY = "select sum(n), max(n::text) from generate_series(1, 100) n;"
    ANSWER = "5050|99"

    @property
    def client(self) -> list[Word]:
        return [POSTGRESQL / "psql", "-XAt", "-h", self.folder, "-p", 5432, "-U", "tester", "postgres"]

    def pgbench(self, query: str, *options: Word) -> list[Word]:
        (self.folder / "query.sql").write_text(query)
        return [POSTGRESQL / "pgbench", "-n", "-f", self.folder / "query.sql", "-h", self.folder, "-p", 5432,
                "-U", "tester", *options, "postgres"]

    @contextlib.contextmanager
    def postmaster(self) -> Iterator[Service]:
        """It forks a backend for each question."""
        yield Service(self.pid, lambda: run([*self.client, "-c", self.QUERY], check=True).stdout.strip(), self.ANSWER)

    @contextlib.contextmanager
    def backend(self) -> Iterator[Service]:
        with Process(self.client) as session:
            def ask(query: str = self.QUERY) -> str:
                lines = session.stdout.count("\n")
                session.send(query + "\n")
                session.wait_until(lambda: session.stdout.count("\n") > lines, "answering")
                return session.stdout.splitlines()[-1]

            yield Service(int(ask("select pg_backend_pid();")), ask, self.ANSWER)


@contextlib.contextmanager
def postgresql(launcher: Sequence[Word] = (), connections: int = 100) -> Iterator[PostgreSQL]:
    """It runs as nobody."""
    with folder_of(NOBODY) as folder:
        run([*AS_NOBODY, POSTGRESQL / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "tester", "data"],
            cwd=folder, check=True)
        with Process([*launcher, *AS_NOBODY, POSTGRESQL / "postgres", "-D", "data", "-F", "-h", "", "-k", folder,
                      "-p", 5432, "-N", connections, "-c", "unix_socket_permissions=0700"], cwd=folder) as server:
            pid = server.pid
            try:
                server.wait_until(lambda: "ready to accept connections" in server.stderr, "listening")
                pid = children_of(pid)[0] if "--fork" in launcher else pid
                yield PostgreSQL(pid, folder)
            finally:
                os.kill(pid, signal.SIGQUIT)  # its children have sessions of their own, and its shared memory has names
                server.wait()


@dataclass(frozen=True)
class Sshd:
    process: Process
    port: int
    folder: Path

    def log_in(self, command: str, stdin: str) -> Result:
        options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "GlobalKnownHostsFile=none",
                   "UserKnownHostsFile=known_hosts", "HostKeyAlias=server"]
        return run(["ssh", "-F", "none", "-i", "client_key", *(f"-o{option}" for option in options), "-p", self.port,
                    "visitor@127.0.0.1", command], stdin=stdin, cwd=self.folder)


@contextlib.contextmanager
def sshd() -> Iterator[Sshd]:
    with folder_of(0) as folder:
        port = free_port()
        for key in ("host_key", "client_key"):
            run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text("server " + (folder / "host_key.pub").read_text())
        (folder / "sshd_config").write_text(SSHD_CONFIGURATION.format(folder=folder, port=port))
        (folder / "passwd").write_text(SSHD_ACCOUNTS.format(folder=folder))
        for name in ("passwd", "client_key.pub"):
            (folder / name).chmod(0o644)
        command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", SSHD_LAUNCHER]
        with Process(command, cwd=folder) as server:
            server.wait_until(lambda: "Server listening" in server.stderr, "listening")
            yield Sshd(server, port, folder)
