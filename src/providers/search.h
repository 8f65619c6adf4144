/* One description being matched, and the probes that providers have found for it so far. */
#pragma once

#include "providers/pattern.h"
#include "providers/probe.h"
#include "providers/scope.h"

struct search {
    struct probe_name pattern;
    struct arena *arena; /* of `found` */
    struct probes *found;
    struct scope scope;
    struct set_files files; /* of the scope's sets, in which to look */
};

enum name_field { FIELD_PROVIDER, FIELD_MODULE, FIELD_FUNCTION, FIELD_NAME };

const char *name_field(const struct probe_name *name, enum name_field field);

/* Adds the probe to the result if all four fields match. It must live as long as the catalog. */
void search_offer(struct search *search, const struct probe *probe);
/* Adds a probe that the provider has matched in its own way. */
void search_add(struct search *search, const struct probe *probe);
