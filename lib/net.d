/* Sockets, and the types that network providers share. */

inline int AF_UNSPEC = 0;
inline int AF_UNIX = 1;
inline int AF_LOCAL = AF_UNIX;
inline int AF_INET = 2;
inline int AF_INET6 = 10;
inline int AF_NETLINK = 16;
inline int AF_PACKET = 17;
inline int AF_CAN = 29;
inline int AF_BLUETOOTH = 31;
inline int AF_ALG = 38;
inline int AF_VSOCK = 40;
inline int AF_XDP = 44;

inline int SOCK_STREAM = 1;
inline int SOCK_DGRAM = 2;
inline int SOCK_RAW = 3;
inline int SOCK_SEQPACKET = 5;

inline int IPPROTO_IP = 0;
inline int IPPROTO_ICMP = 1;
inline int IPPROTO_IGMP = 2;
inline int IPPROTO_TCP = 6;
inline int IPPROTO_UDP = 17;
inline int IPPROTO_IPV6 = 41;
inline int IPPROTO_ICMPV6 = 58;
inline int IPPROTO_SCTP = 132;
inline int IPPROTO_RAW = 255;

typedef struct in6_addr in6_addr_t;

typedef struct pktinfo {
    uintptr_t pkt_addr; /* of the struct sk_buff, or 0 */
} pktinfo_t;

typedef struct csinfo {
    uintptr_t cs_addr; /* of the struct sock */
    uint64_t cs_cid;   /* tells the connection from all others that exist at the same time */
    pid_t cs_pid;      /* the process that used the socket last, or 0 if none has since tracing began */
    int cs_zoneid;
} csinfo_t;

typedef struct ipinfo {
    uint8_t ip_ver;
    uint32_t ip_plength; /* of what follows the IP header */
    string ip_saddr;
    string ip_daddr;
} ipinfo_t;

translator pktinfo_t < struct sk_buff *B > {
    pkt_addr = (uintptr_t)B;
};

translator csinfo_t < struct sock *S > {
    cs_addr = (uintptr_t)S;
    cs_cid = (uint64_t)S;
    cs_pid = __socket_user(S);
    cs_zoneid = 0;
};

/* An IPv6 socket whose peer is ::ffff:a.b.c.d speaks IPv4. */
inline int __ip_version[struct sock_common *S] =
    S->skc_family == AF_INET || *(uint64_t *)&S->skc_v6_daddr == 0 && ((uint32_t *)&S->skc_v6_daddr)[2] == 0xffff0000
        ? 4 : 6;
inline string __local_address[struct sock_common *S] =
    __ip_version[S] == 4 ? inet_ntoa((ipaddr_t *)&S->skc_rcv_saddr) : inet_ntoa6(&S->skc_v6_rcv_saddr);
inline string __remote_address[struct sock_common *S] =
    __ip_version[S] == 4 ? inet_ntoa((ipaddr_t *)&S->skc_daddr) : inet_ntoa6(&S->skc_v6_daddr);

/* The kinds of hardware address that link_ntop() knows. */
inline int ARPHRD_ETHER = 1;
inline int ARPHRD_INFINIBAND = 32;
