#include "engine/refusals.h"

#include "base/text.h"

void refusals_add(struct refusals *refusals, const struct probe *probe, const char *reason)
{
    size_t index = 0;
    while (index < refusals->count && !string_equals(refusals->items[index].reason, reason))
        index++;
    if (index == refusals->count)
        VECTOR_PUSH(refusals->arena, refusals, (struct refusal){.reason = reason});
    VECTOR_PUSH(refusals->arena, &refusals->items[index].probes, probe);
}

void refusals_report(const struct refusals *refusals, const struct warner *warner)
{
    VECTOR_EACH(refusal, refusals) {
        SCOPED(text_free) struct text names = {0};
        VECTOR_EACH(probe, &refusal->probes)
            if (probe == refusal->probes.items || probe[-1] != *probe)
                text_format(&names, "%s%s:%s:%s", names.length ? ", " : "", (*probe)->name.module,
                            (*probe)->name.function, (*probe)->name.name);
        warn_user(warner, "left out %zu site%s, because %s: %s", refusal->probes.count,
                  refusal->probes.count == 1 ? "" : "s", refusal->reason, text_string(&names));
    }
}
