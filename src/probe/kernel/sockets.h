/* Which socket a packet is for, and whether it is for this machine at all. */
#pragma once

#include "probe/kernel/notes.h"

enum { PROTOCOL_TCP = 6, TCP_TIME_WAIT = 6, TCP_CLOSED = 7, TCP_LISTEN = 10, TCP_REQUESTED = 12 };

RT_INLINE u64 kernel_short(u64 address)
{
    return kernel_int(address) & 0xffff;
}

RT_INLINE u64 socket_state(u64 socket)
{
    return kernel_int(socket + RT_OFFSET(sock_common, skc_state)) & 0xff;
}

/* Whether it is a struct sock of this protocol, and not one of the smaller things that stand for a connection. */
RT_INLINE bool is_whole_socket(u64 socket, u64 protocol)
{
    enum { RAW = 3 };
    u64 state = socket_state(socket);
    return socket && state != TCP_TIME_WAIT && state != TCP_REQUESTED &&
           kernel_short(socket + RT_OFFSET(sock, sk_protocol)) == protocol &&
           kernel_short(socket + RT_OFFSET(sock, sk_type)) != RAW;
}

/* These take the addresses of a received packet's headers, and its device. The first gives a TCP socket or 0. */
u64 rt_find_connection(u64 network, u64 transport, u64 device);
u64 rt_is_for_host(u64 scratch, u64 network, u64 device);

/* From the kernel's enum netdev_priv_flags, which not every kernel's BTF has. */
enum {
    DEVICE_VLAN = 1 << 0,
    DEVICE_BRIDGE = 1 << 1,
    DEVICE_BONDING = 1 << 2,
    DEVICE_MACVLAN_PORT = 1 << 8,
    DEVICE_BRIDGE_PORT = 1 << 9,
    DEVICE_MACVLAN = 1 << 16,
    DEVICE_TEAM = 1 << 22,
};

RT_INLINE u32 device_kinds(u64 device)
{
    return kernel_int(device + RT_OFFSET(net_device, priv_flags));
}

enum { IPV4_SOURCE = 12, IPV4_DESTINATION = 16, IPV6_SOURCE = 8, IPV6_DESTINATION = 24 };

RT_INLINE u64 ip_version(u64 network)
{
    return (kernel_int(network) & 0xff) >> 4;
}
