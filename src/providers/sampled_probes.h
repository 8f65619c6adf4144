/* For providers whose probes are made from their names, such as tick-5s. */
#pragma once

#include "providers/provider.h"

/* Offers the probe `provider`:::`name`, made if it is new. `id` is 0 unless it is one of those that are listed. */
void sampled_offer(struct provider_context *context, struct search *search, const char *provider, const char *name,
                   uint32_t id, struct sample_site site);

/* Whether the module and function fields allow for probes that have neither. */
bool sampled_may_match(const struct probe_name *pattern);
