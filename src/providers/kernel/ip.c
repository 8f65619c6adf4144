/* The ip provider: each packet of IPv4 or IPv6 that an interface sends or receives. */
#include "providers/kernel/packets.h"

extern const struct provider ip_provider;

#define HEADER_IF(version) "__header_version[arg8] == " version " ? arg8 : 0"

/* clang-format off */
#define ARGUMENTS                                                                                                      \
    PACKET_ARGUMENTS,                                                                                                  \
    {"struct net_device *", "ifinfo_t *", "arg2"},                                                                     \
    {"struct iphdr *", "ipv4info_t *", HEADER_IF("4")},                                                                \
    {"struct ipv6hdr *", "ipv6info_t *", HEADER_IF("6")}
/* clang-format on */

static const struct tracepoint_probe rows[] = {
    {"send", SENT(0), .order = 2, .arguments = {ARGUMENTS}},
    {"receive", RECEIVED(0), .arguments = {ARGUMENTS}},
};

static struct error *match(struct provider_context *context, struct search *search)
{
    return tracepoint_match(context, search, &ip_provider, rows, COUNT_OF(rows));
}

static bool explain(struct provider_context *context, const struct search *search, struct mismatch *out)
{
    return tracepoint_explain(context, search, rows, COUNT_OF(rows), NULL, out);
}

const struct provider ip_provider = {"ip", FIRST_ID_IP, match, explain};
