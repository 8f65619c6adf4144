"""Every request to a real server of many processes is counted, whichever of them takes it."""

import contextlib
import signal
import socket

import pytest

from harness import services
from harness.endurance import leftovers
from harness.own_files import with_own_copies
from harness.pool import IN_CONTAINER, descendants_of
from harness.process import run

QUERIES = """
PROVIDER:::query-start { self->query = copyinstr(arg0); self->start = timestamp; }
syscall::sendto:entry /self->start/ { @["sends", self->query] = count(); }
syscall:::entry /self->start/ { @calls[self->query, probefunc] = count(); }
PROVIDER:::query-done /self->start/ {
    @["queries", self->query] = count(); @latency[self->query] = quantize(timestamp - self->start); self->start = 0;
}
END { printa("%s|%s|%@d\\n", @); trunc(@calls); trunc(@latency); }"""
POOLED, NEW = "select 1;", "do $$ begin raise notice 'hello'; end $$;"  # a notice is sent at once


def check_queries(fathom, server, script, *arguments, times=50):
    with server.backend() as old:
        def work():
            assert [old.ask("select 2;") for _ in range(3)] == ["2"] * 3
            run(server.pgbench(POOLED, "-c", 4, "-t", times), check=True)
            run(server.pgbench(NEW, "-C", "-c", 2, "-t", times // 5), check=True)
            old.ask("select 3;")

        found = {tuple(line.split("|")[:2]): int(line.split("|")[2])
                 for line in fathom.watch(script, work, *arguments).lines}
    wanted = {("queries", "select 2;"): 3, ("queries", "select 3;"): 1, ("queries", POOLED): 4 * times,
              ("queries", NEW): 2 * times // 5, ("sends", NEW): 2 * times // 5}
    assert found == {key: count for key, count in wanted.items() if key[0] == "queries" or "syscall" in script}


@pytest.mark.parametrize("container", [(), IN_CONTAINER], ids=["plain", "container"])
def test_postgresqls_queries_and_their_system_calls(fathom, public_folder, container):
    with services.postgresql([*with_own_copies(public_folder, services.POSTGRESQL / "postgres"), *container]) as server:
        latency = "\n".join(line for line in QUERIES.splitlines() if "syscall" not in line)
        latency = latency.replace("trunc(@calls);", "")
        check_queries(fathom, server, QUERIES.replace("PROVIDER", "postgresql*"), "-p", server.pid)
        check_queries(fathom, server, latency.replace("PROVIDER", "postgresql$target"), "-xfollow", "-p", server.pid)


@pytest.mark.guest
def test_postgresql_with_no_target(fathom):
    with services.postgresql(IN_CONTAINER) as server:
        check_queries(fathom, server, QUERIES.replace("PROVIDER", "postgresql*"), times=10)


def master_of(server):
    return descendants_of(server.process.pid)[0] if "--fork" in server.process.command else server.process.pid


def reload(server, number):
    old = set(descendants_of(master_of(server)))
    run(["kill", f"-{number}", master_of(server)], check=True)
    server.load(60, 4)
    server.process.wait_until(lambda: not old & set(descendants_of(master_of(server))), "replacing its workers")


def grow_nginx(server):
    server.configuration.write_text(server.configuration.read_text().replace("processes 2", "processes 4"))
    reload(server, signal.SIGHUP.value)


def grow_apache(server):
    reload(server, signal.SIGUSR1.value)
    with contextlib.ExitStack() as idle:
        for _ in range(3):
            idle.enter_context(socket.create_connection(("127.0.0.1", server.port))).send(b" ")
        server.process.wait_until(lambda: len(descendants_of(master_of(server))) >= 5, "growing")


SERVERS = {
    "nginx": (lambda launcher: services.nginx_master(2, launcher), "/usr/sbin/nginx", "ngx_http_process_request",
              grow_nginx),
    "apache2": (services.apache_master, "/usr/sbin/apache2", "ap_process_request", grow_apache),
}


def check_requests(fathom, server, name, *arguments, provider="pid$target"):
    *_, function, grow = SERVERS[name]

    def work():
        server.load(100, 4)
        grow(server)
        server.load(40, 8)

    assert fathom.watch(f"{provider}:{name}:{function}:entry {{ @ = count(); }}", work, *arguments).rows == [["200"]]
    assert {leftovers(pid) for pid in descendants_of(master_of(server))} == {0}


@pytest.mark.parametrize("name", SERVERS)
@pytest.mark.parametrize("engine, container", [("process", ()), ("kernel", ()), ("auto", IN_CONTAINER)],
                         ids=["process", "kernel", "container"])
def test_requests_across_a_reload_and_while_the_pool_grows(fathom, public_folder, name, engine, container):
    serve, program, *_ = SERVERS[name]
    with serve([*with_own_copies(public_folder, program), *container]) as server:
        check_requests(fathom, server, name, f"-xengine={engine}", "-xfollow", "-p", master_of(server))


@pytest.mark.guest
def test_requests_by_the_name_of_the_server(fathom):
    with services.nginx_master(2, IN_CONTAINER) as server:
        check_requests(fathom, server, "nginx", "--name", "nginx")
