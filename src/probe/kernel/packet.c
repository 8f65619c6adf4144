/* The programs behind the probes of ip, tcp and udp that fire for a packet, as a device is given it or delivers it. */
#include "probe/kernel/firing.h"
#include "probe/kernel/sockets.h"

/* These are in network order. */
enum { TYPE_IPV4 = 0x0008, TYPE_IPV6 = 0xdd86, TYPE_VLAN = 0x0081, TYPE_OUTER_VLAN = 0xa888 };
enum { IPV4_FRAGMENT_OFFSET = 0xff1f, IPV6_FRAGMENT_OFFSET = 0xf8ff };

enum { VLAN_TAG = 4, IPV6_HEADER = 40, MOST_OPTIONS = 4, TCP_HEADER = 20, UDP_HEADER = 8 };
enum { HOP_OPTIONS = 0, ROUTING = 43, FRAGMENT = 44, DESTINATION_OPTIONS = 60, NO_PROTOCOL = 256 };
enum { PACKET_KIND = 7, BROADCAST = 1, MULTICAST = 2, DEVICE_IS_MASTER = 0x400 };

/* See probe/sources.h. */
enum { PACKET, SOCKET, DEVICE, PROTOCOL, IS_RECEIVED = 6, LENGTH, NETWORK, TRANSPORT };

#define MEMBER(packet, name) ((packet) + RT_OFFSET(sk_buff, name))

/* A packet that the hardware is to cut up can be too long for its header to say, which then says 0. */
RT_INLINE void read_ipv4(u64 *found, u64 network, u64 rest)
{
    u64 size = (kernel_int(network) & 0xf) * 4;
    found[LENGTH] = (__builtin_bswap16(kernel_short(network + 2)) ?: rest) - size;
    found[TRANSPORT] = network + size;
    found[PROTOCOL] = kernel_short(network + 6) & IPV4_FRAGMENT_OFFSET ? NO_PROTOCOL : kernel_int(network + 9) & 0xff;
}

RT_INLINE void read_ipv6(u64 *found, u64 network, u64 rest)
{
    u64 next = kernel_int(network + 6) & 0xff;
    u64 header = network + IPV6_HEADER;
    found[LENGTH] = __builtin_bswap16(kernel_short(network + 4)) ?: rest - IPV6_HEADER;
    for (unsigned count = 0; count < MOST_OPTIONS; count++) {
        if (next != HOP_OPTIONS && next != ROUTING && next != FRAGMENT && next != DESTINATION_OPTIONS)
            break;
        u32 option = kernel_int(header);
        header += next == FRAGMENT ? 8 : ((option >> 8 & 0xff) + 1) * 8;
        next = next == FRAGMENT && option >> 16 & IPV6_FRAGMENT_OFFSET ? NO_PROTOCOL : option & 0xff;
    }
    found[TRANSPORT] = header;
    found[PROTOCOL] = next;
}

/* Fills the firing's arguments. Returns whether the packet is of IP, and of the protocol that the probe is for. */
u64 rt_read_packet(u64 scratch, u64 packet, u64 network)
{
    u64 *found = rt_scratch(scratch)->arguments;
    u64 type = kernel_short(MEMBER(packet, protocol));
    for (unsigned count = 0; count < 2 && (type == TYPE_VLAN || type == TYPE_OUTER_VLAN); count++) {
        type = kernel_short(network + 2);
        network += VLAN_TAG;
    }
    u64 version = ip_version(network);
    if (!(type == TYPE_IPV4 && version == 4) && !(type == TYPE_IPV6 && version == 6))
        return false;
    u64 end = kernel_word(MEMBER(packet, data)) + kernel_int(MEMBER(packet, len));
    found[PACKET] = packet;
    found[SOCKET] = found[4] = found[5] = 0;
    found[DEVICE] = kernel_word(MEMBER(packet, dev));
    found[NETWORK] = network;
    if (version == 4)
        read_ipv4(found, network, end - network);
    else
        read_ipv6(found, network, end - network);
    u64 wanted = RT_CONSTANT(source_detail);
    u64 linear_end = end - kernel_int(MEMBER(packet, data_len));
    if (!wanted)
        return true;
    if (found[PROTOCOL] != wanted || found[TRANSPORT] + (wanted == PROTOCOL_TCP ? TCP_HEADER : UDP_HEADER) > end)
        return false;
    if (found[TRANSPORT] + (wanted == PROTOCOL_TCP ? TCP_HEADER : UDP_HEADER) <= linear_end)
        return true;
    rt_drop(scratch, RT_DROP_FIRING); /* the driver has left the header in a page */
    return false;
}

RT_INLINE int finish(u64 scratch, const u64 *arguments, bool fires)
{
    if (fires)
        return run(scratch, (void *)arguments);
    rt_release_scratch(rt_scratch(scratch));
    return 0;
}

/* Such a device hands each packet on to the one below, where it is seen again. */
RT_INLINE bool is_stacked(u64 device)
{
    u32 kinds = device_kinds(device);
    return kinds & (DEVICE_VLAN | DEVICE_BRIDGE | DEVICE_MACVLAN | DEVICE_TEAM) ||
           (kinds & DEVICE_BONDING && kernel_int(device + RT_OFFSET(net_device, flags)) & DEVICE_IS_MASTER);
}

/* net_dev_queue(packet). One that is only passing through has the number of the interface on which it came. */
int rt_on_packet_sent(const u64 *arguments)
{
    u64 packet = arguments[0];
    if (is_stacked(kernel_word(MEMBER(packet, dev))) ||
        (RT_CONSTANT(source_detail) && kernel_int(MEMBER(packet, skb_iif))))
        return 0;
    u64 scratch = claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK);
    if (!scratch)
        return 0;
    u64 network = kernel_word(MEMBER(packet, head)) + kernel_short(MEMBER(packet, network_header));
    bool fires = rt_read_packet(scratch, packet, network);
    u64 *found = rt_scratch(scratch)->arguments;
    u64 socket = kernel_word(MEMBER(packet, sk));
    found[SOCKET] = fires && is_whole_socket(socket, found[PROTOCOL]) ? socket : 0;
    found[IS_RECEIVED] = false;
    return finish(scratch, arguments, fires);
}

/* netif_receive_skb(packet). What a bridge's port takes in for this machine is seen again at the bridge. */
int rt_on_packet_received(const u64 *arguments)
{
    u64 packet = arguments[0];
    u64 device = kernel_word(MEMBER(packet, dev));
    if (device_kinds(device) & DEVICE_BRIDGE_PORT)
        return 0;
    u64 scratch = claim_if_running(RT_CONSTANT(dispatch), RT_FIRING_KERNEL_STACK);
    if (!scratch)
        return 0;
    bool fires = rt_read_packet(scratch, packet, kernel_word(MEMBER(packet, data)));
    u64 *found = rt_scratch(scratch)->arguments;
    found[IS_RECEIVED] = true;
    if (fires && RT_CONSTANT(source_detail) == PROTOCOL_TCP)
        found[SOCKET] = rt_find_connection(found[NETWORK], found[TRANSPORT], device);
    if (fires && RT_CONSTANT(source_detail) && !found[SOCKET]) {
        u64 kind = kernel_int(MEMBER(packet, __pkt_type_offset)) & PACKET_KIND;
        fires = kind == BROADCAST || kind == MULTICAST || rt_is_for_host(scratch, found[NETWORK], device);
    }
    return finish(scratch, arguments, fires);
}
