"""The probes of ip, udp and tcp that fire for each packet, held against a capture of the same packets."""

import os
import socket
import struct

import pytest

from harness.process import IN_GUEST, TIME_LIMIT, run

ALL_PROTOCOLS = 3
SEGMENTS = r"""
tcp:::send, tcp:::receive
{
    printf("%s %s %d %s %d %x %u %u %d %d\n", probename, args[2]->ip_saddr, args[4]->tcp_sport, args[2]->ip_daddr,
        args[4]->tcp_dport, args[4]->tcp_flags, args[4]->tcp_seq, args[4]->tcp_ack, args[4]->tcp_window,
        args[2]->ip_plength - args[4]->tcp_offset);
}"""


def captured_segments(capture):
    """Those that loopback has delivered, in the words of SEGMENTS."""
    capture.setblocking(False)
    while True:
        try:
            packet, (_, _, kind, *_) = capture.recvfrom(1 << 17)
        except BlockingIOError:
            return
        family, start, size = (socket.AF_INET, 12, 4) if packet[0] >> 4 == 4 else (socket.AF_INET6, 8, 16)
        source, target = (socket.inet_ntop(family, packet[at:at + size]) for at in (start, start + size))
        segment = packet[start + 2 * size:]
        near, far, sequence, acknowledged, offset, flags, window = struct.unpack_from("!HHIIBBH", segment)
        if kind != socket.PACKET_OUTGOING:
            yield (f"{source} {near} {target} {far} {flags:x} {sequence} {acknowledged} {window} "
                   f"{len(segment) - (offset >> 4) * 4}")


def read_to_the_end(connection):
    connection.settimeout(TIME_LIMIT)
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


@pytest.mark.guest
@pytest.mark.parametrize("family, address", [(socket.AF_INET, "127.0.0.2"), (socket.AF_INET6, "::1")])
def test_every_segment_is_sent_and_received_once(fathom, family, address):
    def work():
        with socket.create_connection(listener.getsockname()[:2]) as caller, listener.accept()[0] as accepted:
            caller.sendall(bytes(1000))
            caller.shutdown(socket.SHUT_WR)
            read_to_the_end(accepted)
            accepted.sendall(bytes(20000))
            accepted.shutdown(socket.SHUT_WR)
            read_to_the_end(caller)
            while accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != 7:  # until it is closed
                os.sched_yield()

    with socket.create_server((address, 0), family=family) as listener, \
            socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ALL_PROTOCOLS)) as capture:
        port = f" {listener.getsockname()[1]} "
        lines = [line for line in fathom.watch(SEGMENTS, work).lines if port in line]
        expected = sorted(line for line in captured_segments(capture) if port in line)
    assert sum(int(line.split()[-1]) for line in expected) >= 21000
    for name in ("send", "receive"):
        assert sorted(line.split(None, 1)[1] for line in lines if line.startswith(name)) == expected


@pytest.mark.guest
def test_a_segment_knows_its_connection_and_process(fathom):
    def work():
        with socket.create_connection(listener.getsockname()) as caller, listener.accept()[0] as accepted:
            ports.append(caller.getsockname()[1])
            accepted.send(b"hello")
            caller.recv(5)

    ports = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        lines = fathom.watch(r"""
            tcp:::connect-established { known[args[1]->cs_cid] = 1; }
            tcp:::send, tcp:::receive /args[2]->ip_plength > args[4]->tcp_offset || args[4]->tcp_flags == TH_SYN/
            {
                printf("%s %d %d %s %d %d\n", probename, args[3]->tcps_lport, args[3]->tcps_rport,
                    tcp_state_string[args[3]->tcps_state], known[args[1]->cs_cid], args[1]->cs_pid);
            }""", work).lines
        near, far = ports[0], listener.getsockname()[1]
    assert lines == [f"send {near} {far} state-syn-sent 0 {os.getpid()}", f"receive {far} {near} <unknown> 0 0",
                     f"send {far} {near} state-established 0 {os.getpid()}",
                     f"receive {near} {far} state-established 1 {os.getpid()}"]


@pytest.mark.guest
def test_a_refusal_fires_once_and_a_reset_of_a_connection_does_not(fathom):
    def work():
        with socket.create_connection(listener.getsockname()) as rude:
            rude.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        caller.connect_ex(deaf.getsockname())

    with socket.socket() as deaf, socket.socket() as caller, socket.create_server(("127.0.0.1", 0)) as listener:
        deaf.bind(("127.0.0.2", 0))
        caller.bind(("127.0.0.3", 0))
        lines = fathom.watch(r"""
            tcp:::accept-* /probename == "accept-refused"/
            {
                printf("%s %d %s %d %x %d\n", args[2]->ip_saddr, args[4]->tcp_sport, args[2]->ip_daddr,
                    args[4]->tcp_dport, args[4]->tcp_flags, args[3]->tcps_lport);
            }""", work).lines
        near, far = deaf.getsockname()[1], caller.getsockname()[1]
    assert lines == [f"127.0.0.2 {near} 127.0.0.3 {far} 14 {near}"]


DATAGRAMS = r"""
udp:::send, udp:::receive /WANTED/
{
    printf("udp %s %s %d %s %d %d %s %d\n", probename, args[2]->ip_saddr, args[4]->udp_sport, args[2]->ip_daddr,
        args[4]->udp_dport, args[4]->udp_length, args[3]->udps_laddr, args[3]->udps_lport);
}
ip:::send, ip:::receive /WANTED && (args[4]->ipv4_protocol == IPPROTO_UDP || args[5]->ipv6_nexthdr == IPPROTO_UDP)/
{
    printf("ip %s %s %s %d %s %d\n", probename, args[3]->if_name, args[2]->ip_daddr, args[2]->ip_plength,
        args[2]->ip_ver == 4 ? args[4]->ipv4_protostr : args[5]->ipv6_nextstr,
        args[2]->ip_ver == 4 ? args[4]->ipv4_ttl : args[5]->ipv6_hlim);
}"""


@pytest.mark.usefixtures("on_both_kernels")
@pytest.mark.parametrize("family, address", [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")])
def test_a_datagram_goes_down_the_layers_and_up_again(fathom, family, address):
    """The kernel may leave the way up to ksoftirqd, and outside the guest only this process is traced."""
    def work():
        sender.sendto(bytes(100), receiver.getsockname())
        receiver.recv(100)

    with socket.socket(family, socket.SOCK_DGRAM) as sender, socket.socket(family, socket.SOCK_DGRAM) as receiver:
        sender.bind((address, 0))
        receiver.bind((address, 0))
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 33)
        if family == socket.AF_INET6:
            sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, 33)
        near, far = sender.getsockname()[1], receiver.getsockname()[1]
        lines = fathom.watch(DATAGRAMS.replace("WANTED", "1" if IN_GUEST else f"pid == {os.getpid()}"), work).lines
    datagram = f"{address} {near} {address} {far} 108 {address}"
    down = [f"udp send {datagram} {near}", f"ip send lo {address} 108 UDP 33"]
    up = [f"ip receive lo {address} 108 UDP 33", f"udp receive {datagram} {far}"]
    assert lines == down + up or (lines == down and not IN_GUEST)


@pytest.mark.guest
def test_a_forwarded_datagram_is_received_only_at_its_end(fathom, spawn):
    """This namespace is the router between two others, and reaches the first through a bridge."""
    def inside(process, commands):
        run(["nsenter", "-n", "-t", process.pid, "sh", "-ec", commands], check=True)

    def work():
        inside(first, "bash -c 'echo hi >/dev/udp/10.0.2.2/9; echo hello >/dev/udp/10.0.1.1/9'")
        router.recv(6)

    first, second = (spawn("unshare", "-n", "sh", "-c", "echo; exec cat") for _ in range(2))
    for process in (first, second):
        process.wait_for_output("\n")
    run(["ip", "-batch", "-"], check=True, stdin=f"""link add near type veth peer name first netns {first.pid}
        link add far type veth peer name second netns {second.pid}
        link add hub up type bridge
        link set near master hub up
        link set far up
        address add 10.0.1.1/24 dev hub
        address add 10.0.2.1/24 dev far
        """)
    inside(first, "ip a add 10.0.1.2/24 dev first; ip link set first up; ip route add default via 10.0.1.1")
    inside(second, "ip a add 10.0.2.2/24 dev second; ip link set second up")
    run(["sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward"], check=True)
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as router:
            router.bind(("10.0.1.1", 9))
            router.settimeout(TIME_LIMIT)
            rows = fathom.watch(DATAGRAMS.replace("WANTED", "args[2]->ip_ver == 4"), work).rows
    finally:
        run(["ip", "-batch", "-"], stdin="link del hub\nlink del near\nlink del far\n")
    assert sorted((row[1], row[4]) for row in rows if row[0] == "udp") == [
        ("receive", "10.0.1.1"), ("receive", "10.0.2.2"), ("send", "10.0.1.1"), ("send", "10.0.2.2")]
    assert [(row[1], row[2]) for row in rows if row[0] == "ip" and row[3] == "10.0.2.2"] == [
        ("send", "first"), ("receive", "hub"), ("send", "far"), ("receive", "second")]


@pytest.mark.guest
def test_a_fragmented_ipv6_datagram_fires_once(fathom, spawn):
    def work():
        run(["nsenter", "-n", "-t", other.pid, "bash", "-c", "head -c 4000 /dev/zero >/dev/udp/fd00::1/9"], check=True)
        receiver.recv(4000)

    other = spawn("unshare", "-n", "sh", "-c", "echo; exec cat")
    other.wait_for_output("\n")
    run(["sh", "-ec", f"""ip link add near up type veth peer name far netns {other.pid}
                          ip address add fd00::1/64 dev near nodad
                          nsenter -n -t {other.pid} sh -ec 'ip address add fd00::2/64 dev far nodad; ip link set far up'
                       """], check=True)
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as receiver:
            receiver.bind(("::", 9))
            receiver.settimeout(TIME_LIMIT)
            rows = fathom.watch(DATAGRAMS.replace("WANTED", "1"), work).rows
    finally:
        run(["ip", "link", "del", "near"])
    assert [(row[1], row[4], row[6]) for row in rows] == [("send", "fd00::1", "4008"), ("receive", "fd00::1", "4008")]
