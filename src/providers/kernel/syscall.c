/* Entry to and return from each system call of the native ABI. A probe's id follows from the call's number. */
#include "base/text.h"
#include "providers/kernel/solaris_calls.h"
#include "providers/kernel/syscall_names.h"
#include "providers/provider.h"

#include <limits.h>

_Static_assert(FIRST_ID_SYSCALL + 2 * SYSCALL_NUMBERS <= FIRST_ID_PROFILE,
               "the ids of system calls must fit their range");

static const struct {
    const char *name;
    enum site_kind kind;
    enum probe_flow flow;
    size_t argument_count;
} sides[] = {{"entry", SITE_SYSCALL_ENTRY, PROBE_FLOW_SYSCALL, 6},
             {"return", SITE_SYSCALL_RETURN, PROBE_FLOW_SYSRETURN, 2}};

/* Those of an entry get their types only when a script asks: see syscall_parameters.h. */
static const struct probe_argument words[] = {{"long"}, {"long"}, {"long"}, {"long"}, {"long"}, {"long"}};

struct made_probes {
    struct probe *by_number[2 * SYSCALL_NUMBERS];
    struct table of_solaris[2]; /* by name */
};

static void fill_in(struct provider_context *context, struct probe *probe, const char *name, unsigned number,
                    size_t side)
{
    probe->name = (struct probe_name){"syscall", "vmlinux", name, sides[side].name};
    probe->flow = sides[side].flow;
    probe->arguments = words;
    probe->argument_count = sides[side].argument_count;
    probe->sites = provider_one_site(context, (struct site){sides[side].kind, .syscall_number = number});
}

static const struct probe *probe_for(struct provider_context *context, unsigned number, size_t side)
{
    size_t index = 2 * number + side;
    struct probe **probe = &((struct made_probes *)context->state)->by_number[index];
    if (!*probe) {
        *probe = ARENA_NEW(context->arena, struct probe);
        (*probe)->id = FIRST_ID_SYSCALL + index;
        fill_in(context, *probe, syscall_name(number), number, side);
    }
    return *probe;
}

/* It has no number, and fires only for the calls that trace/call_mapping.c gives it. */
static const struct probe *solaris_probe(struct provider_context *context, const char *name, size_t side)
{
    struct table *made = &((struct made_probes *)context->state)->of_solaris[side];
    struct probe *probe = table_get(made, name);
    if (!probe) {
        probe = provider_new_probe(context, (struct probe_name){0});
        fill_in(context, probe, name, UINT_MAX, side);
        table_put(made, context->arena, name, probe);
    }
    return probe;
}

/* A glob that finds calls of Linux is not about Solaris's too, except that `*read` means pread64 as well. */
static bool is_meant(const char *pattern, const struct solaris_call *call, bool has_found_others)
{
    const char *name = call->name;
    if (!field_matches(pattern, name))
        return false;
    bool is_transfer = string_equals(name, "pread") || string_equals(name, "pwrite");
    return !has_found_others || (is_transfer && !field_matches(pattern, call->same));
}

static void match_side(struct provider_context *context, struct search *search, size_t side)
{
    bool has_found = false;
    const char *name = NULL;
    if (!context->state)
        context->state = ARENA_NEW(context->arena, struct made_probes);
    for (unsigned number = 0; number < SYSCALL_NUMBERS; number++) {
        if ((name = syscall_name(number)) && field_matches(search->pattern.function, name)) {
            search_offer(search, probe_for(context, number, side));
            has_found = true;
        }
    }
    /* `-f send` and `:::entry` are about other providers. */
    for (const struct solaris_call *call = solaris_calls; *search->pattern.provider && call->name; call++)
        if (is_meant(search->pattern.function, call, has_found))
            search_offer(search, solaris_probe(context, call->name, side));
}

static struct error *match(struct provider_context *context, struct search *search)
{
    for (size_t side = 0; side < COUNT_OF(sides); side++)
        if (field_matches(search->pattern.name, sides[side].name))
            match_side(context, search, side);
    return NULL;
}

const struct provider syscall_provider = {"syscall", FIRST_ID_SYSCALL, match};
