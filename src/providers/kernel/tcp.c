/* The tcp provider. Every tracepoint here has the socket as its first argument. */
#include "providers/kernel/tracepoint.h"

extern const struct provider tcp_provider;

#define SOCKET "((struct sock *)arg0)"
#define STATE SOCKET "->__sk_common.skc_state"

/* inet_sock_set_state(socket, old, new) serves other protocols too, and fires before the socket has its new state. */
#define IS_TCP SOCKET "->sk_protocol == IPPROTO_TCP"
#define CHANGES(from, to) "arg1 == TCP_STATE_" from " && arg2 == TCP_STATE_" to " && " IS_TCP

/* A translator has one input, so what the socket cannot tell travels beside its address: see lib/tcp.d. */
#define NOTED(note) "arg0 << 8 | (" note ")"
#define RECEIVED(flags) "__TH_RECEIVED | " flags
#define RESENT_FLAGS "((struct tcp_skb_cb *)((struct sk_buff *)arg1)->cb)->tcp_flags & ~__TH_RECEIVED"

/* clang-format off */
#define NOTHING {"void *", .value = "0"}
#define CONNECTION {"struct sock *", "csinfo_t *", "arg0"}
#define CONNECTION_IN(state) {"uint64_t", "tcpsinfo_t *", NOTED(state)}
#define SEGMENT(packet, state, flags)                                                                                  \
    {"struct sk_buff *", "pktinfo_t *", packet},                                                                       \
    CONNECTION,                                                                                                        \
    {"uint64_t", "ipinfo_t *", NOTED(flags)},                                                                          \
    CONNECTION_IN(state),                                                                                              \
    {"uint64_t", "tcpinfo_t *", NOTED(flags)}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"state-change", "inet_sock_set_state", "arg1 != arg2 && " IS_TCP,
     .arguments = {NOTHING, CONNECTION, NOTHING, CONNECTION_IN("arg2"), NOTHING, {"int", "tcplsinfo_t *", "arg1"}}},
    {"connect-request", "inet_sock_set_state", CHANGES("CLOSED", "SYN_SENT"), .order = 1,
     .arguments = {SEGMENT("0", "arg2", "TH_SYN")}},
    {"connect-established", "inet_sock_set_state", CHANGES("SYN_SENT", "ESTABLISHED"), .order = 1,
     .arguments = {SEGMENT("0", "arg2", RECEIVED("TH_SYN | TH_ACK"))}},
    {"connect-refused", "tcp_receive_reset", STATE " == TCP_STATE_SYN_SENT",
     .arguments = {SEGMENT("0", STATE, RECEIVED("TH_RST | TH_ACK"))}},
    {"accept-established", "inet_sock_set_state", CHANGES("SYN_RECEIVED", "ESTABLISHED"), .order = 1,
     .arguments = {SEGMENT("0", "arg2", RECEIVED("TH_ACK"))}},
    /* Where the tracepoint has a third argument, it fires for attempts that fail too, and that is their error. */
    {"retransmit", "tcp_retransmit_skb", "arg2 == 0", .arguments = {SEGMENT("arg1", STATE, RESENT_FLAGS)},
     .needs_arguments = 3},
    {"retransmit", "tcp_retransmit_skb", .arguments = {SEGMENT("arg1", STATE, RESENT_FLAGS)}, .is_fallback = true},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &tcp_provider, rows, COUNT_OF(rows));
}

const struct provider tcp_provider = {"tcp", FIRST_ID_TCP, match};
