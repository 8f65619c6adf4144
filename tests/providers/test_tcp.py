"""The tcp provider, on the guest's loopback.

The kernel may leave a segment to ksoftirqd, so a call can return before the other end has seen what it sent. Each
piece of work therefore waits for the last change that its test expects.
"""

import socket
import time

import pytest

from harness.process import TIME_LIMIT, run

pytestmark = pytest.mark.guest

TCP_CLOSE = 7

SEGMENTS = r"""
tcp:::connect-request, tcp:::connect-established, tcp:::connect-refused, tcp:::accept-established
{
    printf("%s v%d %s %d > %s %d flags %x %s\n", probename, args[2]->ip_ver, args[2]->ip_saddr, args[4]->tcp_sport,
        args[2]->ip_daddr, args[4]->tcp_dport, args[4]->tcp_flags, tcp_state_string[args[3]->tcps_state]);
}"""


@pytest.mark.parametrize("family, listen_on, server, client, version", [
    (socket.AF_INET, "127.0.0.2", "127.0.0.2", "127.0.0.3", 4),
    (socket.AF_INET6, "::1", "::1", "::1", 6),
    (socket.AF_INET6, "::ffff:127.0.0.2", "127.0.0.2", "127.0.0.3", 4),
])
def test_a_handshake_from_both_ends(fathom, family, listen_on, server, client, version):
    def work():
        caller.connect((server, listener.getsockname()[1]))
        listener.settimeout(TIME_LIMIT)
        listener.accept()[0].close()  # the listener is readable a moment before the connection is established

    with socket.create_server((listen_on, 0), family=family, dualstack_ipv6=family == socket.AF_INET6) as listener, \
            socket.socket(socket.AF_INET if version == 4 else socket.AF_INET6) as caller:
        caller.bind((client, 0))
        near, far = f"{client} {caller.getsockname()[1]}", f"{server} {listener.getsockname()[1]}"
        result = fathom.watch(SEGMENTS, work)
    assert result.lines == [f"connect-request v{version} {near} > {far} flags 2 state-syn-sent",
                            f"connect-established v{version} {far} > {near} flags 12 state-established",
                            f"accept-established v{version} {near} > {far} flags 10 state-established"]


def test_a_refused_connection(fathom):
    with socket.socket() as deaf, socket.socket() as caller:
        deaf.bind(("127.0.0.1", 0))
        rows = fathom.watch(SEGMENTS, lambda: caller.connect_ex(deaf.getsockname())).rows
        assert [row[0] for row in rows] == ["connect-request", "connect-refused"]
        assert rows[1][3] == str(deaf.getsockname()[1])


def test_state_changes_form_a_chain(fathom):
    def work():
        with socket.create_connection(listener.getsockname()):
            accepted, _ = listener.accept()
        with accepted:
            accepted.recv(1)
            accepted.shutdown(socket.SHUT_WR)
            deadline = time.monotonic() + TIME_LIMIT
            while accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != TCP_CLOSE:
                assert time.monotonic() < deadline
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = fathom.watch(rf"""
            tcp:::state-change /args[3]->tcps_lport == {listener.getsockname()[1]}/
            {{
                printf("%d %s %s\n", args[1]->cs_cid, tcp_state_string[args[5]->tcps_state],
                    tcp_state_string[args[3]->tcps_state]);
            }}""", work)
    states = [f"state-{name}" for name in "listen syn-received established close-wait last-ack closed".split()]
    assert [tuple(row[1:]) for row in result.rows] == list(zip(states, states[1:]))
    assert len({row[0] for row in result.rows}) == 1


def test_a_lost_segment_is_retransmitted(fathom):
    def work():
        run(["tc", "qdisc", "add", "dev", "lo", "root", "netem", "loss", "100%"], check=True)
        try:
            caller.send(b"again")
        finally:
            run(["tc", "qdisc", "del", "dev", "lo", "root"], check=True)
        assert accepted.recv(5) == b"again"

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as caller:
        accepted, (_, port) = listener.accept()
        with accepted:
            result = fathom.watch(r"""
                tcp:::retransmit
                {
                    printf("%d %s %d %x\n", args[3]->tcps_lport, args[3]->tcps_raddr,
                        args[3]->tcps_snxt - args[3]->tcps_suna, args[4]->tcp_flags);
                }""", work)
    assert set(result.lines) == {f"{port} 127.0.0.1 5 18"}
