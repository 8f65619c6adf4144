#include "engine/unpaired_copies.h"

#include "probe/abi.h"

enum { EXAMPLES_SHOWN = 3 };

struct dropped {
    size_t count;
    struct text examples;
};

static bool reads_result(const struct enabled_probe *enabled, const struct program *program)
{
    VECTOR_EACH(index, &enabled->clauses) {
        const struct clause *clause = program->clauses.items[*index];
        if (clause->arguments_used >> 1)
            return true;
        VECTOR_EACH(value, &clause->source_values)
            if (string_starts_with(program->source_values.items[*value].label, "args["))
                return true;
    }
    return string_equals(enabled->probe->name.name, "result");
}

static void note(struct dropped *dropped, const struct probe *probe, const struct warner *warner)
{
    if (dropped->count++ < EXAMPLES_SHOWN || warner->wants_all)
        text_format(&dropped->examples, "%s%s (%s)", dropped->count > 1 ? ", " : "", probe->name.function,
                    probe->origin);
}

static void tell(struct dropped *dropped, const char *reason, const struct warner *warner)
{
    if (dropped->count > EXAMPLES_SHOWN && !warner->wants_all)
        text_format(&dropped->examples, " and %zu more, which -v lists", dropped->count - EXAMPLES_SHOWN);
    if (dropped->count)
        warn_user(warner, "left out the entry and the return of %s %s: %s",
                  dropped->count == 1 ? "an inlined copy" : "inlined copies", reason, text_string(&dropped->examples));
    text_free(&dropped->examples);
}

void unpaired_copies_drop(struct enabled_probes *probes, const struct program *program, const struct warner *warner)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table copies = {0};
    struct dropped endless = {0};
    struct dropped resultless = {0};
    VECTOR_EACH(enabled, probes) {
        const struct probe *probe = (*enabled)->probe;
        if (!probe->entry || (!probe->lacks_end && !reads_result(*enabled, program)))
            continue;
        note(probe->lacks_end ? &endless : &resultless, probe, warner);
        *table_slot(&copies, &arena, &probe->entry, sizeof(void *)) = *enabled;
    }
    size_t kept = 0;
    VECTOR_EACH(enabled, probes) {
        const struct probe *entry = (*enabled)->probe->entry ?: (*enabled)->probe;
        if ((*enabled)->probe->sites.count && !table_find(&copies, &entry, sizeof(void *)))
            probes->items[kept++] = *enabled;
    }
    probes->count = kept;
    tell(&endless, "whose end cannot be told", warner);
    tell(&resultless, "whose result cannot be read", warner);
}

void unpaired_copies_mute(const struct enabled_probes *probes, uint8_t *memory)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table entries = {0};
    VECTOR_EACH(enabled, probes)
        if ((*enabled)->probe->copy)
            *table_slot(&entries, &arena, &(*enabled)->probe, sizeof(void *)) = *enabled;
    VECTOR_EACH(enabled, probes) {
        const struct enabled_probe *entry = table_find(&entries, &(*enabled)->probe->entry, sizeof(void *));
        if (!entry || (!entry->is_incomplete && !(*enabled)->is_incomplete))
            continue;
        ((struct rt_probe *)(memory + entry->offset))->is_muted = true;
        ((struct rt_probe *)(memory + (*enabled)->offset))->is_muted = true;
    }
}
