/* The tcp provider. A row is for a packet, or else its tracepoint has the socket as its first argument. */
#include "providers/kernel/packets.h"

extern const struct provider tcp_provider;

#define SOCKET "((struct sock *)arg0)"
#define STATE SOCKET "->__sk_common.skc_state"

/* inet_sock_set_state(socket, old, new) serves other protocols too, and fires before the socket has its new state. */
#define IS_TCP SOCKET "->sk_protocol == IPPROTO_TCP"
#define CHANGES(from, to) "arg1 == TCP_STATE_" from " && arg2 == TCP_STATE_" to " && " IS_TCP

/* A translator has one input, so what the socket cannot tell travels beside its address: see lib/tcp.d. */
#define NOTED(note) "arg0 << 8 | (" note ")"
#define INCOMING_WITH(flags) "__TH_RECEIVED | " flags
#define RESENT_FLAGS "((struct tcp_skb_cb *)((struct sk_buff *)arg1)->cb)->tcp_flags & ~__TH_RECEIVED"

/* For a packet. Only a refusal is a reset that acknowledges, has no sequence number and comes from no connection. */
#define HEADER_ALONE "(arg8 << 8 | __NO_SOCKET | (arg6 ? __TH_RECEIVED : 0))"
#define ITS_CONNECTION "arg1 != 0 ? arg1 << 8 | ((struct sock *)arg1)->__sk_common.skc_state : " HEADER_ALONE
#define REFUSES "arg1 == 0 && ((uint8_t *)arg9)[13] == (TH_RST | TH_ACK) && ((struct tcphdr *)arg9)->seq == 0"

/* clang-format off */
#define PACKET                                                                                                         \
    PACKET_ARGUMENTS, {"uint64_t", "tcpsinfo_t *", ITS_CONNECTION}, {"struct tcphdr *", "tcpinfo_t *", "arg9"}
#define REFUSAL                                                                                                        \
    PACKET_AND_SOCKET,                                                                                                 \
    {"uint64_t", "ipinfo_t *", HEADER_ALONE},                                                                          \
    {"uint64_t", "tcpsinfo_t *", HEADER_ALONE},                                                                        \
    {"uint64_t", "tcpinfo_t *", HEADER_ALONE}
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
     .arguments =
         {NO_ARGUMENT, CONNECTION, NO_ARGUMENT, CONNECTION_IN("arg2"), NO_ARGUMENT, {"int", "tcplsinfo_t *", "arg1"}}},
    {"connect-request", "inet_sock_set_state", CHANGES("CLOSED", "SYN_SENT"), .order = 1,
     .arguments = {SEGMENT("0", "arg2", "TH_SYN")}},
    {"connect-established", "inet_sock_set_state", CHANGES("SYN_SENT", "ESTABLISHED"), .order = 1,
     .arguments = {SEGMENT("0", "arg2", INCOMING_WITH("TH_SYN | TH_ACK"))}},
    {"connect-refused", "tcp_receive_reset", STATE " == TCP_STATE_SYN_SENT",
     .arguments = {SEGMENT("0", STATE, INCOMING_WITH("TH_RST | TH_ACK"))}},
    {"accept-established", "inet_sock_set_state", CHANGES("SYN_RECEIVED", "ESTABLISHED"), .order = 1,
     .arguments = {SEGMENT("0", "arg2", INCOMING_WITH("TH_ACK"))}},
    /* Where the tracepoint has a third argument, it fires for attempts that fail too, and that is their error. */
    {"retransmit", "tcp_retransmit_skb", "arg2 == 0", .arguments = {SEGMENT("arg1", STATE, RESENT_FLAGS)},
     .needs_arguments = 3},
    {"retransmit", "tcp_retransmit_skb", .arguments = {SEGMENT("arg1", STATE, RESENT_FLAGS)}, .is_fallback = true},

    {"accept-refused", SENT(IPPROTO_TCP), .guard = REFUSES, .arguments = {REFUSAL}},
    {"send", SENT(IPPROTO_TCP), .order = 1, .arguments = {PACKET}},
    {"receive", RECEIVED(IPPROTO_TCP), .order = 1, .arguments = {PACKET}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &tcp_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), NULL, out);
}

const struct provider tcp_provider = {"tcp", FIRST_ID_TCP, match, explain};
