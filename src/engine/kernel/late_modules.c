#include "engine/kernel/late_modules.h"

#include "target/process/processes.h"
#include "target/space.h"

static bool see(struct late_modules *late, const void *thing, struct arena *arena)
{
    void **slot = table_slot(&late->seen, arena, &thing, sizeof thing);
    bool is_new = !*slot;
    *slot = late;
    return is_new;
}

struct enabled_probes late_modules_start(struct late_modules *late, const struct engine_setup *setup,
                                         struct arena *arena)
{
    struct enabled_probes rest = {0};
    VECTOR_EACH(enabled, &setup->probes) {
        if (enabled_kind(*enabled) != SITE_AWAITED) {
            VECTOR_PUSH(arena, &rest, *enabled);
            continue;
        }
        struct process *process = processes_find(setup->processes, (*enabled)->probe->sites.items[0].awaited_in);
        if (see(late, process, arena))
            VECTOR_PUSH(arena, &late->processes, process);
    }
    VECTOR_EACH(process, &late->processes)
        VECTOR_EACH(module, space_modules(process_space(*process)))
            see(late, *module, arena);
    return rest;
}

/* Matching may refresh the list of modules, so it is walked by index. */
void late_modules_review(struct late_modules *late, const struct late_matcher *matcher, const struct warner *warner,
                         struct arena *arena)
{
    VECTOR_EACH(process, &late->processes) {
        for (size_t index = 0; index < space_modules(process_space(*process))->count; index++) {
            const struct module *module = space_modules(process_space(*process))->items[index];
            size_t count = see(late, module, arena) ? matcher->count(matcher->context, *process, module) : 0;
            if (count)
                warn_user(warner,
                          "left out %zu probe%s in %s, which process %d loaded after tracing began; only the process "
                          "engine follows that, and -v says why it is not in use",
                          count, count == 1 ? "" : "s", module->name, process_id(*process));
        }
    }
}
