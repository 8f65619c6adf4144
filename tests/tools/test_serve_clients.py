"""What fathom serve makes of clients and servers that are slow, or that ask for the wrong thing."""

import contextlib
import http.server
import os
import select
import signal
import socket
import threading
from pathlib import Path

import pytest

from harness.process import TIME_LIMIT, run
from harness.programs import compile_program
from harness.serving import REQUEST, parse_metrics, serving, working


@pytest.fixture(scope="module")
def pair():
    script = REQUEST + ' { @all = count(); @keys[copyinstr(arg0), "' + "x" * 200 + '"] = count(); }'
    with working() as work, serving("-n", script, "-p", work.pid) as served:
        yield served, work


def connect(served, sent=b""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    client.settimeout(TIME_LIMIT)
    client.connect(("127.0.0.1", served.port))
    client.sendall(sent)
    return client


def answer_on(client):
    with contextlib.suppress(ConnectionResetError):
        return client.recv(4096)
    return b""


def test_it_takes_no_orders(pair):
    served, _ = pair
    assert served.fetch("/metrics", "POST", "BEGIN { exit(1); }")[0] == 405
    assert [served.fetch(path)[0] for path in ("/-/reload", "/-/quit", "/../etc/passwd")] == [404] * 3
    assert {served.fetch(f"/debug/pprof/profile?seconds={text}")[0] for text in ("0", "-1", "301", "x", "")} == {400}
    assert served.fetch("/metrics", "HEAD") == (200, b"")
    for request in b"GET /metrics HTTP/1.1\r\nA: " + b"x" * 20_000 + b"\r\n\r\n", b"\x16\x03\x01 \x00\xff\r\n\r\n":
        with connect(served, request) as client:
            assert b" 200 " not in answer_on(client)
    assert served.metrics()["fathom_self_reloads_total"] == 0


def test_it_listens_on_loopback_unless_told(spawn, fathom):
    server = spawn("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-", fathom.path, "serve", "-n",
                   "BEGIN { @ = count(); }")
    server.wait_until(lambda: "serving at" in server.stderr, "serving")
    inside = ["nsenter", "--net", "--target", server.pid]
    assert [row[3] for row in run([*inside, "ss", "-Hltn"], check=True).rows] == ["127.0.0.1:9783"]
    second = run([*inside, fathom.path, "serve", "-n", "BEGIN { @ = count(); }"])
    assert second.status == 1 and "cannot listen at 127.0.0.1:9783: Address already in use" in second.stderr


def test_without_a_target_there_is_no_profile():
    with serving("-n", "BEGIN { @ = count(); }") as served:
        status, body = served.fetch("/debug/pprof/profile?seconds=1")
        assert status == 404 and b"--all" in body


def test_idle_clients_and_ones_that_do_not_read_hold_nothing_up(pair):
    served, work = pair
    for first in range(0, 24_000, 2000):
        work.do("keys", first, 2000)
        served.fetch("/metrics", "HEAD")
    before = served.metrics()["fathom_all_total"]
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(connect(served, b"GET /metr"))
        for _ in range(3):
            stalled = stack.enter_context(connect(served, b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"))
            assert stalled.recv(12) == b"HTTP/1.1 200"
        work.call(b"x", times=100_000)
        values = served.metrics()
        assert len(os.listdir(f"/proc/{served.process.pid}/fd")) < 32 + 12
    assert values["fathom_all_total"] == before + 100_000
    assert sum(count for series, count in values.items() if "drops_total" in series) == 0


def test_a_request_that_never_ends_is_cut_off(pair):
    served, _ = pair
    with connect(served, b"GET /metrics HTTP/1.1\r\nA: ") as client:
        for _ in range(int(2 * TIME_LIMIT)):
            if select.select([client], [], [], 0.5)[0]:
                break
            client.sendall(b"x")
        client.settimeout(0)
        assert answer_on(client) == b""


def test_a_stopped_worker_shows_in_the_age_of_the_values(pair):
    served, _ = pair
    served.metrics()
    (worker,) = served.workers()
    os.kill(worker, signal.SIGSTOP)
    served.process.wait_until(lambda: "\nState:\tT" in Path(f"/proc/{worker}/status").read_text(), "its worker's stop")
    try:
        assert parse_metrics(served.text())["fathom_self_age_seconds"] >= 3
    finally:
        os.kill(worker, signal.SIGCONT)


def test_a_slow_debuginfod_holds_nothing_up_and_its_names_come_later(tmp_path):
    whole, program = compile_program("served_work.c"), tmp_path / "work"
    run(["objcopy", "--strip-all", whole, program], check=True)
    asked, may_answer = threading.Event(), threading.Event()
    build_id = run(["readelf", "-n", whole], check=True).stdout.split("Build ID: ")[1].split()[0]

    class Slow(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if build_id not in self.path:
                return self.send_error(404)
            asked.set()
            may_answer.wait(TIME_LIMIT)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + whole.read_bytes())

    script = "syscall::clock_nanosleep:entry /pid == $target/ { @naps[ustack(8)] = count(); }"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server, working(program) as work:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
               "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        try:
            with serving("-x", "lines", "-n", script, "-p", work.pid, env=env) as served:
                for count in 1, 2:
                    work.do("nap", 1)
                    assert list(served.of_scripts().values()) == [count] and asked.wait(TIME_LIMIT)
                assert f"{program}: until debuginfod has answered" in served.process.stderr
                may_answer.set()
                served.process.wait_until(lambda: work.do("nap", 1) or "served_work.c:" in served.text(), "naming")
        finally:
            may_answer.set()
            server.shutdown()
