/* The arguments of the tcp provider. */

inline int TCP_STATE_ESTABLISHED = 1;
inline int TCP_STATE_SYN_SENT = 2;
inline int TCP_STATE_SYN_RECEIVED = 3;
inline int TCP_STATE_FIN_WAIT_1 = 4;
inline int TCP_STATE_FIN_WAIT_2 = 5;
inline int TCP_STATE_TIME_WAIT = 6;
inline int TCP_STATE_CLOSED = 7;
inline int TCP_STATE_CLOSE_WAIT = 8;
inline int TCP_STATE_LAST_ACK = 9;
inline int TCP_STATE_LISTEN = 10;
inline int TCP_STATE_CLOSING = 11;

inline string tcp_state_string[int state] =
    state == TCP_STATE_ESTABLISHED ? "state-established" :
    state == TCP_STATE_SYN_SENT ? "state-syn-sent" :
    state == TCP_STATE_SYN_RECEIVED ? "state-syn-received" :
    state == TCP_STATE_FIN_WAIT_1 ? "state-fin-wait1" :
    state == TCP_STATE_FIN_WAIT_2 ? "state-fin-wait2" :
    state == TCP_STATE_TIME_WAIT ? "state-time-wait" :
    state == TCP_STATE_CLOSED ? "state-closed" :
    state == TCP_STATE_CLOSE_WAIT ? "state-close-wait" :
    state == TCP_STATE_LAST_ACK ? "state-last-ack" :
    state == TCP_STATE_LISTEN ? "state-listen" :
    state == TCP_STATE_CLOSING ? "state-closing" :
    "<unknown>";

inline int TH_FIN = 0x01;
inline int TH_SYN = 0x02;
inline int TH_RST = 0x04;
inline int TH_PUSH = 0x08;
inline int TH_ACK = 0x10;
inline int TH_URG = 0x20;
inline int TH_ECE = 0x40;
inline int TH_CWR = 0x80;

typedef struct tcpsinfo {
    uintptr_t tcps_addr;
    int tcps_local; /* both ends have the same address */
    uint16_t tcps_lport;
    uint16_t tcps_rport;
    string tcps_laddr;
    string tcps_raddr;
    int32_t tcps_state;
    uint32_t tcps_suna;
    uint32_t tcps_snxt;
    uint32_t tcps_rack;
    uint32_t tcps_rnxt;
    uint32_t tcps_swnd;
    int32_t tcps_snd_ws;
    uint32_t tcps_rwnd;
    int32_t tcps_rcv_ws;
    uint32_t tcps_cwnd;          /* in bytes */
    uint32_t tcps_cwnd_ssthresh; /* in bytes */
    uint32_t tcps_srtt;          /* in microseconds */
    uint32_t tcps_mss;
    int tcps_retransmit;
} tcpsinfo_t;

typedef struct tcplsinfo {
    int32_t tcps_state;
} tcplsinfo_t;

typedef struct tcpinfo {
    uint16_t tcp_sport;
    uint16_t tcp_dport;
    uint8_t tcp_flags;
    uint32_t tcp_seq; /* only send and receive have this and those below */
    uint32_t tcp_ack;
    uint8_t tcp_offset; /* the length of the header, in bytes */
    uint16_t tcp_window;
    uint16_t tcp_checksum;
    uint16_t tcp_urgent;
    struct tcphdr *tcp_hdr;
} tcpinfo_t;

/*
 * These translators take a socket's address shifted left by a byte, which loses nothing because the top byte of a
 * kernel address is all ones. The low byte is a note of what the socket itself does not show. For tcpsinfo_t that is
 * the state. For the others it is the segment's flags, with the direction in the place of TH_CWR.
 *
 * For a packet whose socket is not known, they take the address of its IP header in the same way, with the note
 * __NO_SOCKET and the direction. Its TCP header is at arg9.
 */
inline int __TH_RECEIVED = 0x80;
inline int __NO_SOCKET = 0x7f;
inline int __lacks_socket[uint64_t N] = (N & 0x7f) == __NO_SOCKET;
inline struct sock_common *__socket[uint64_t N] = (struct sock_common *)(N >> 8 | 0xff00000000000000);
inline struct tcp_sock *__tcp[uint64_t N] = (struct tcp_sock *)__socket[N];
inline uint16_t __local_port[uint64_t N] =
    __lacks_socket[N] ? __short_at[arg9, N & __TH_RECEIVED ? 2 : 0] : ntohs(__tcp[N]->inet_conn.icsk_inet.inet_sport);
inline uint16_t __remote_port[uint64_t N] =
    __lacks_socket[N] ? __short_at[arg9, N & __TH_RECEIVED ? 0 : 2] : ntohs(__socket[N]->skc_dport);
inline string __address_of_end[uint64_t N, int is_local] =
    __lacks_socket[N] ? __header_address[(uintptr_t)__socket[N], is_local ^^ N & __TH_RECEIVED] :
    is_local ? __local_address[__socket[N]] : __remote_address[__socket[N]];

translator tcpsinfo_t < uint64_t N > {
    tcps_addr = __lacks_socket[N] ? 0 : (uintptr_t)__socket[N];
    tcps_local = __address_of_end[N, 1] == __address_of_end[N, 0];
    tcps_lport = __local_port[N];
    tcps_rport = __remote_port[N];
    tcps_laddr = __address_of_end[N, 1];
    tcps_raddr = __address_of_end[N, 0];
    tcps_state = __lacks_socket[N] ? 0 : N & 0xff;
    tcps_suna = __lacks_socket[N] ? 0 : __tcp[N]->snd_una;
    tcps_snxt = __lacks_socket[N] ? 0 : __tcp[N]->snd_nxt;
    tcps_rack = __lacks_socket[N] ? 0 : __tcp[N]->rcv_wup;
    tcps_rnxt = __lacks_socket[N] ? 0 : __tcp[N]->rcv_nxt;
    tcps_swnd = __lacks_socket[N] ? 0 : __tcp[N]->snd_wnd;
    tcps_snd_ws = __lacks_socket[N] ? 0 : __tcp[N]->rx_opt.snd_wscale;
    tcps_rwnd = __lacks_socket[N] ? 0 : __tcp[N]->rcv_wnd;
    tcps_rcv_ws = __lacks_socket[N] ? 0 : __tcp[N]->rx_opt.rcv_wscale;
    tcps_cwnd = __lacks_socket[N] ? 0 : __tcp[N]->snd_cwnd * __tcp[N]->mss_cache;
    /* Until the first loss there is no threshold, which the kernel writes as 0x7fffffff segments. */
    tcps_cwnd_ssthresh = __lacks_socket[N] ? 0 :
        __tcp[N]->snd_ssthresh == 0x7fffffff ? 0x7fffffff : __tcp[N]->snd_ssthresh * __tcp[N]->mss_cache;
    tcps_srtt = __lacks_socket[N] ? 0 : __tcp[N]->srtt_us >> 3;
    tcps_mss = __lacks_socket[N] ? 0 : __tcp[N]->mss_cache;
    tcps_retransmit = __lacks_socket[N] ? 0 : __tcp[N]->retrans_out != 0 || __tcp[N]->inet_conn.icsk_retransmits != 0;
};

translator tcplsinfo_t < int S > {
    tcps_state = S;
};

translator tcpinfo_t < uint64_t N > {
    tcp_sport = N & __TH_RECEIVED ? __remote_port[N] : __local_port[N];
    tcp_dport = N & __TH_RECEIVED ? __local_port[N] : __remote_port[N];
    tcp_flags = __lacks_socket[N] ? __byte_at[arg9, 13] : N & 0xff & ~__TH_RECEIVED;
};

translator ipinfo_t < uint64_t N > {
    ip_ver = __lacks_socket[N] ? __header_version[(uintptr_t)__socket[N]] : __ip_version[__socket[N]];
    ip_saddr = __address_of_end[N, !(N & __TH_RECEIVED)];
    ip_daddr = __address_of_end[N, (N & __TH_RECEIVED) != 0];
};

translator tcpinfo_t < struct tcphdr *H > {
    tcp_sport = ntohs(H->source);
    tcp_dport = ntohs(H->dest);
    tcp_flags = __byte_at[(uintptr_t)H, 13];
    tcp_seq = ntohl(H->seq);
    tcp_ack = ntohl(H->ack_seq);
    tcp_offset = (__byte_at[(uintptr_t)H, 12] >> 4) * 4;
    tcp_window = ntohs(H->window);
    tcp_checksum = ntohs(H->check);
    tcp_urgent = ntohs(H->urg_ptr);
    tcp_hdr = H;
};
