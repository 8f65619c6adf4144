/* The interface between the catalog and a provider. To add one, define a `struct provider` in a file
 * of its own, and add it to the list at the top of catalog.c. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "providers/search.h"

struct kernel_image;

/* One for each provider in each catalog. */
struct provider_context {
    struct arena *arena; /* lives as long as the catalog */
    struct kernel_image *kernel;
    const struct warner *warner;
    void *state;              /* the provider's own, in `arena`; NULL at first */
    struct table *shared;     /* in `arena`, for what several providers must agree on */
    struct probes *on_demand; /* of all providers, by id */
    struct match_options options;
};

/* Probes that exist without being asked for have ids that are the same in every run: each provider numbers its own
 * from its first. The rest get theirs from provider_new_probe(). */
enum {
    FIRST_ID_DTRACE = 1,
    FIRST_ID_SYSCALL = 4,
    FIRST_ID_PROFILE = 1100,
    FIRST_ID_CPC = 1200,
    FIRST_ID_SCHED = 1300,
    FIRST_ID_PROC = 1400,
    FIRST_ID_IO = 1500,
    FIRST_ID_TCP = 1600,
    FIRST_ID_LOCKSTAT = 1700,
    FIRST_ID_IP = 1750,
    FIRST_ID_UDP = 1775,
    FIRST_ID_SYSINFO = 1800,
    FIRST_ID_VMINFO = 1850,
    FIRST_ID_FSINFO = 1900,
    FIRST_ID_SDT = 2000,
    FIRST_ID_ON_DEMAND = 20000,
};

struct provider {
    /* The catalog calls on the provider only for descriptions whose first field matches this. NULL for a provider whose
     * name holds a process id: it sees them all. */
    const char *name;
    uint32_t first_id; /* or 0 if all its probes are made on demand */
    /* Offers each probe that may match to search_offer(), once. A description such as BEGIN comes to every provider,
     * so rule it out before reading anything large. */
    struct error *(*match)(struct provider_context *context, struct search *search);
    /* Optional. Says why nothing matched, or returns false to leave that to the catalog, which compares the description
     * with the probes that the provider lists. */
    bool (*explain)(struct provider_context *context, const struct search *search, struct mismatch *out);
    /* Optional. As `match`, for probes that do not exist yet but can be enabled ahead. */
    struct error *(*anticipate)(struct provider_context *context, struct search *search);
};

/* A probe in the catalog's arena with the next free id, by which catalog_find() knows it. The names are not copied. */
struct probe *provider_new_probe(struct provider_context *context, struct probe_name name);
/* The sites of a probe that has just one. */
struct sites provider_one_site(struct provider_context *context, struct site site);
/* "did you mean NAME?", or NULL for NULL. */
const char *provider_suggest(struct provider_context *context, const char *name);
