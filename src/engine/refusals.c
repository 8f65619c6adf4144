#include "engine/refusals.h"

#include "base/text.h"
#include "image/code/restartable.h"
#include "target/space.h"

void refusals_add(struct refusals *refusals, struct enabled_probe *enabled, const char *reason)
{
    size_t index = 0;
    while (index < refusals->count && !string_equals(refusals->items[index].reason, reason))
        index++;
    if (index == refusals->count)
        VECTOR_PUSH(refusals->arena, refusals, (struct refusal){.reason = reason});
    VECTOR_PUSH(refusals->arena, &refusals->items[index].probes, enabled);
}

void refusals_add_instruction(struct refusals *refusals, const struct probed_instruction *instruction,
                              const char *reason)
{
    VECTOR_EACH(enabled, &instruction->probes)
        refusals_add(refusals, *enabled, reason);
}

static void add_names(const struct enabled_probes *probes, struct text *out)
{
    for (size_t first = 0, end = 0; first < probes->count; first = end) {
        const struct probe_name *name = &probes->items[first]->probe->name;
        while (end < probes->count && probes->items[end] == probes->items[first])
            end++;
        text_format(out, "%s%s:%s:%s", first ? ", " : "", name->module, name->function, name->name);
        if (end - first > 1)
            text_format(out, " (%zu)", end - first);
    }
}

void refusals_report(const struct refusals *refusals, const struct warner *warner)
{
    VECTOR_EACH(refusal, refusals) {
        struct enabled_probes listed = {0};
        VECTOR_EACH(enabled, &refusal->probes) {
            (*enabled)->is_incomplete = true;
            if (warner->wants_all || !(*enabled)->probe->is_unasked)
                VECTOR_PUSH(refusals->arena, &listed, *enabled);
        }
        SCOPED(text_free) struct text names = {0};
        add_names(&listed, &names);
        if (listed.count)
            warn_user(warner, "left out %zu site%s, because %s: %s", listed.count, listed.count == 1 ? "" : "s",
                      refusal->reason, text_string(&names));
        size_t unlisted = refusal->probes.count - listed.count;
        if (unlisted && string_starts_with(refusal->reason, REFUSAL_OF_MAPPING))
            warn_user(warner, "left out %zu site%s that wildcards match, because %s; -v lists them", unlisted,
                      unlisted == 1 ? "" : "s", refusal->reason);
        else if (unlisted)
            warn_of_omissions(warner);
    }
}

bool site_is_restartable(const struct instruction_site *site)
{
    return restartable_overlaps(site->file->module->image, site->address, site->code_length);
}
