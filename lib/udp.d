/* The arguments of the udp provider. For arg6 and arg8, see ip.d. */

typedef struct udpsinfo {
    uintptr_t udps_addr; /* of the struct sock; 0 for a datagram that is received, whose socket is not known yet */
    uint16_t udps_lport;
    uint16_t udps_rport;
    string udps_laddr;
    string udps_raddr;
} udpsinfo_t;

typedef struct udpinfo {
    uint16_t udp_sport;
    uint16_t udp_dport;
    uint16_t udp_length; /* with the header */
    uint16_t udp_checksum;
    struct udphdr *udp_hdr;
} udpinfo_t;

translator udpsinfo_t < struct udphdr *H > {
    udps_addr = arg1;
    udps_lport = ntohs(arg6 ? H->dest : H->source);
    udps_rport = ntohs(arg6 ? H->source : H->dest);
    udps_laddr = __header_address[arg8, !arg6];
    udps_raddr = __header_address[arg8, arg6];
};

translator udpinfo_t < struct udphdr *H > {
    udp_sport = ntohs(H->source);
    udp_dport = ntohs(H->dest);
    udp_length = ntohs(H->len);
    udp_checksum = ntohs(H->check);
    udp_hdr = H;
};
