/* The arguments of the ip provider, and the IP header for tcp and udp. Numbers are in the machine's own byte order.
 * In the probes of a packet, arg6 says whether it was received, arg7 is its ip_plength, arg8 is the address of its IP
 * header and arg9 that of the next. */

typedef struct ifinfo {
    string if_name;
    int8_t if_local;     /* it is the loopback interface */
    uint32_t if_ipstack; /* the number of its network namespace, as in /proc/PID/ns/net */
    uintptr_t if_addr;   /* of the struct net_device */
} ifinfo_t;

/* For a packet of the other version, each of these two has zeroes and "<none>". */
typedef struct ipv4info {
    uint8_t ipv4_ver;
    uint8_t ipv4_ihl; /* in bytes */
    uint8_t ipv4_tos;
    uint16_t ipv4_length;
    uint16_t ipv4_ident;
    uint8_t ipv4_flags;
    uint16_t ipv4_offset;
    uint8_t ipv4_ttl;
    uint8_t ipv4_protocol;
    string ipv4_protostr;
    uint16_t ipv4_checksum;
    ipaddr_t ipv4_src; /* in network order */
    ipaddr_t ipv4_dst;
    string ipv4_saddr;
    string ipv4_daddr;
    struct iphdr *ipv4_hdr;
} ipv4info_t;

typedef struct ipv6info {
    uint8_t ipv6_ver;
    uint8_t ipv6_tclass;
    uint32_t ipv6_flow;
    uint16_t ipv6_plen;
    uint8_t ipv6_nexthdr;
    string ipv6_nextstr;
    uint8_t ipv6_hlim;
    in6_addr_t *ipv6_src;
    in6_addr_t *ipv6_dst;
    string ipv6_saddr;
    string ipv6_daddr;
    struct ipv6hdr *ipv6_hdr;
} ipv6info_t;

inline int IPH_MF = 0x1;
inline int IPH_DF = 0x2;

inline uint8_t __byte_at[uintptr_t header, int offset] = header != 0 ? *(uint8_t *)(header + offset) : 0;
inline uint16_t __short_at[uintptr_t header, int offset] = header != 0 ? ntohs(*(uint16_t *)(header + offset)) : 0;
inline uint32_t __word_at[uintptr_t header, int offset] = header != 0 ? ntohl(*(uint32_t *)(header + offset)) : 0;

inline int __header_version[uintptr_t header] = __byte_at[header, 0] >> 4;
inline string __header_address[uintptr_t header, int is_source] =
    header == 0 ? "<none>" :
    __header_version[header] == 4 ? inet_ntoa((ipaddr_t *)(header + (is_source ? 12 : 16)))
                                  : inet_ntoa6((in6_addr_t *)(header + (is_source ? 8 : 24)));
inline string __protocol_name[int number] =
    number == IPPROTO_TCP ? "TCP" : number == IPPROTO_UDP ? "UDP" : number == IPPROTO_ICMP ? "ICMP" :
    number == IPPROTO_ICMPV6 ? "ICMPV6" : number == IPPROTO_IGMP ? "IGMP" : number == IPPROTO_SCTP ? "SCTP" :
    number == IPPROTO_IPV6 ? "IPV6" : lltostr(number);

translator ipinfo_t < struct iphdr *H > {
    ip_ver = __header_version[(uintptr_t)H];
    ip_plength = arg7;
    ip_saddr = __header_address[(uintptr_t)H, 1];
    ip_daddr = __header_address[(uintptr_t)H, 0];
};

translator ifinfo_t < struct net_device *D > {
    if_name = stringof(D->name);
    if_local = (D->flags & 8) != 0; /* IFF_LOOPBACK */
    if_ipstack = D->nd_net.net->ns.inum;
    if_addr = (uintptr_t)D;
};

translator ipv4info_t < struct iphdr *H > {
    ipv4_ver = __header_version[(uintptr_t)H];
    ipv4_ihl = (__byte_at[(uintptr_t)H, 0] & 0xf) * 4;
    ipv4_tos = __byte_at[(uintptr_t)H, 1];
    ipv4_length = __short_at[(uintptr_t)H, 2];
    ipv4_ident = __short_at[(uintptr_t)H, 4];
    ipv4_flags = __short_at[(uintptr_t)H, 6] >> 13;
    ipv4_offset = __short_at[(uintptr_t)H, 6] & 0x1fff;
    ipv4_ttl = __byte_at[(uintptr_t)H, 8];
    ipv4_protocol = __byte_at[(uintptr_t)H, 9];
    ipv4_protostr = H != NULL ? __protocol_name[H->protocol] : "<none>";
    ipv4_checksum = __short_at[(uintptr_t)H, 10];
    ipv4_src = htonl(__word_at[(uintptr_t)H, 12]);
    ipv4_dst = htonl(__word_at[(uintptr_t)H, 16]);
    ipv4_saddr = __header_address[(uintptr_t)H, 1];
    ipv4_daddr = __header_address[(uintptr_t)H, 0];
    ipv4_hdr = H;
};

translator ipv6info_t < struct ipv6hdr *H > {
    ipv6_ver = __header_version[(uintptr_t)H];
    ipv6_tclass = __word_at[(uintptr_t)H, 0] >> 20;
    ipv6_flow = __word_at[(uintptr_t)H, 0] & 0xfffff;
    ipv6_plen = __short_at[(uintptr_t)H, 4];
    ipv6_nexthdr = __byte_at[(uintptr_t)H, 6];
    ipv6_nextstr = H != NULL ? __protocol_name[H->nexthdr] : "<none>";
    ipv6_hlim = __byte_at[(uintptr_t)H, 7];
    ipv6_src = (in6_addr_t *)(H != NULL ? (uintptr_t)H + 8 : 0);
    ipv6_dst = (in6_addr_t *)(H != NULL ? (uintptr_t)H + 24 : 0);
    ipv6_saddr = __header_address[(uintptr_t)H, 1];
    ipv6_daddr = __header_address[(uintptr_t)H, 0];
    ipv6_hdr = H;
};
