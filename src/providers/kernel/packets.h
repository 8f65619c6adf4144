/* What the tables of ip, tcp and udp share. probe/sources.h gives the arguments of a packet. */
#pragma once

#include "providers/kernel/tracepoint.h"

#include <netinet/in.h>

#define SENT(above_ip) "net_dev_queue", .source = SOURCE_PACKET_SENT, .protocol = (above_ip)
#define RECEIVED(above_ip) "netif_receive_skb", .source = SOURCE_PACKET_RECEIVED, .protocol = (above_ip)

/* clang-format off */
#define PACKET_AND_SOCKET {"struct sk_buff *", "pktinfo_t *", "arg0"}, {"struct sock *", "csinfo_t *", "arg1"}
#define PACKET_ARGUMENTS PACKET_AND_SOCKET, {"struct iphdr *", "ipinfo_t *", "arg8"}
/* clang-format on */
