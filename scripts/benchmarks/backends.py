"""probe 100 and 1,000 of PostgreSQL's backends, and what following adds to a new connection, in both engines"""

import contextlib
import re
import resource
import socket
import statistics
import struct
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import peer
from benchmarks.measure import expect, interleave, judge, show
from harness.own_files import with_own_copies
from harness.process import Failure
from harness.services import POSTGRESQL, PostgreSQL, folder_of, postgresql
from harness.tracer import Fathom

SCRIPT = """postgresql$target:::query-start { self->start = timestamp; }
            postgresql$target:::query-done /self->start/ {
                @[copyinstr(arg0)] = quantize(timestamp - self->start); self->start = 0; }"""
PEER_SCRIPT = """usdt:PROGRAM:query__start { @start[tid] = nsecs; }
                 usdt:PROGRAM:query__done /@start[tid]/ { @[str(arg0)] = count(); delete(@start[tid]); }"""
ENGINES = ("default", "process", "kernel")
READY = b"Z\0\0\0\5I"


def exchange(connection: socket.socket, kind: bytes, body: bytes) -> None:
    connection.sendall(kind + struct.pack("!I", len(body) + 4) + body)
    answer = b""
    while not answer.endswith(READY):
        answer += (part := connection.recv(4096))
        if not part:
            raise Failure(f"PostgreSQL hung up after {answer!r}")


def connect(server: PostgreSQL) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(server.folder / ".s.PGSQL.5432"))
    exchange(connection, b"", b"\0\3\0\0user\0tester\0database\0postgres\0\0")
    return connection


def ask(connection: socket.socket) -> None:
    exchange(connection, b"Q", b"select 1\0")


@contextlib.contextmanager
def following(server: PostgreSQL, engine: str, queries: int) -> Iterator[int]:
    with Fathom() as fathom:
        tracer = fathom.start(*[f"-xengine={engine}"] * (engine != "default"), "-xfollow", "-n", SCRIPT, "-p",
                              server.pid)
        yield tracer.pid
        expect("queries", sum(int(row[-1]) for row in tracer.stop().rows if row[-1].isdigit() and len(row) > 2),
               queries)


def peak_of(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def attach(server: PostgreSQL, connections: list[socket.socket], engine: str) -> tuple[float, float]:
    started = time.perf_counter()
    with following(server, engine, len(connections)) as tracer:
        elapsed = time.perf_counter() - started
        for connection in connections:
            ask(connection)
        return elapsed, peak_of(tracer)


def attach_peer(program: Path, connections: list[socket.socket]) -> tuple[float, float]:
    started = time.perf_counter()
    with peer.start(PEER_SCRIPT.replace("PROGRAM", str(program))) as tracer:
        elapsed = time.perf_counter() - started
        for connection in connections:
            ask(connection)
        peak = peak_of(tracer.pid)
        expect("bpftrace", sum(peer.counts(tracer.stop().stdout).values()), len(connections))
    return elapsed, peak


def connection_time(server: PostgreSQL, engine: str | None, count: int) -> float:
    times = []
    with following(server, engine, count) if engine else contextlib.nullcontext():
        for _ in range(count):
            started = time.perf_counter()
            with connect(server) as connection:
                ask(connection)
                times.append((time.perf_counter() - started) * 1e3)
    return statistics.median(times)


def run(quick: bool) -> None:
    rounds, sizes = (1, [10]) if quick else (3, [100, 1000])
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with folder_of(0) as copies, postgresql(with_own_copies(copies, POSTGRESQL / "postgres"), 1010) as server:
        bare, *traced = interleave(rounds, *(partial(connection_time, server, engine, 10 if quick else 300)
                                             for engine in (None, *ENGINES[1:])))
        base = show("a new connection, untraced", bare, "ms")
        for engine, times in zip(ENGINES[1:], traced):
            judge("milliseconds added", show(f"followed, {engine} engine", times, "ms") - base, 2)
        for size in sizes:
            with contextlib.ExitStack() as stack:
                connections = [stack.enter_context(connect(server)) for _ in range(size)]
                trials = interleave(rounds, *(partial(attach, server, connections, engine) for engine in ENGINES[:2]),
                                    partial(attach_peer, copies / "postgres", connections))
            print(f"  {size:,} backends")
            for name, results in zip((*ENGINES[:2], "bpftrace"), trials):
                seconds = show(f"{name}, start to live", [seconds * 1e3 for seconds, _ in results], "ms") / 1e3
                megabytes = show(f"{name}, memory", [peak for _, peak in results], "MB")
                if name == "default":
                    judge("seconds", seconds, size / 100)
                    judge("megabytes", megabytes, 64 * size / 100)
