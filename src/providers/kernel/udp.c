/* The udp provider: the datagrams that this machine sends, and those that come for it. */
#include "providers/kernel/packets.h"

extern const struct provider udp_provider;

/* clang-format off */
#define ARGUMENTS PACKET_ARGUMENTS, {"struct udphdr *", "udpsinfo_t *", "arg9"}, {"struct udphdr *", "udpinfo_t *", "arg9"}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"send", SENT(IPPROTO_UDP), .arguments = {ARGUMENTS}},
    {"receive", RECEIVED(IPPROTO_UDP), .order = 1, .arguments = {ARGUMENTS}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &udp_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), NULL, out);
}

const struct provider udp_provider = {"udp", FIRST_ID_UDP, match, explain};
