#include "trace/engine_split.h"

#include "engine/process/engine.h"

#include <linux/perf_event.h>

static bool is_tick(const struct enabled_probe *enabled)
{
    const struct sample_site *site = &enabled->probe->sites.items[0].sample;
    return enabled_kind(enabled) == SITE_SAMPLE && site->type == PERF_TYPE_SOFTWARE &&
           site->config == PERF_COUNT_SW_CPU_CLOCK && !site->every_cpu;
}

bool engine_split_can_run_in_tracer(const struct enabled_probe *enabled)
{
    return enabled_kind(enabled) <= SITE_ERROR || is_tick(enabled);
}

/* Why the process engine cannot run the probe's clauses, or NULL. `is_cleared` remembers those that it can. */
static const char *find_unserved_need(const struct compilation *compilation, const struct enabled_probe *enabled,
                                      bool *is_cleared, struct arena *arena)
{
    VECTOR_EACH(index, &enabled->clauses) {
        const char *lacking = is_cleared[*index] ? NULL : process_engine_lacks(&compilation->clauses[*index]);
        is_cleared[*index] = !lacking;
        if (lacking) {
            struct position position = place_position(compilation->program->clauses.items[*index]->place);
            return arena_format(arena, "the clause at %s:%u needs %s, which only the kernel engine has", position.file,
                                position.line, lacking);
        }
    }
    return NULL;
}

/* Marks the variables that the probes' clauses use, and returns their needs. */
static unsigned mark_variables(const struct compilation *compilation, const struct enabled_probes *probes,
                               bool *is_used)
{
    unsigned needs = 0;
    VECTOR_EACH(enabled, probes) {
        VECTOR_EACH(index, &(*enabled)->clauses) {
            needs |= compilation->clauses[*index].needs;
            VECTOR_EACH(variable, &compilation->clauses[*index].variables)
                is_used[*variable] = true;
        }
    }
    return needs;
}

static void find_sharing(const struct compilation *compilation, struct arena *arena, struct engine_split *split)
{
    const struct variables *variables = &compilation->program->variables;
    bool *in_kernel = ARENA_ARRAY(arena, bool, variables->count);
    bool *in_process = ARENA_ARRAY(arena, bool, variables->count);
    unsigned needs = mark_variables(compilation, &split->kernel, in_kernel);
    bool *is_shared = ARENA_ARRAY(arena, bool, variables->count);
    struct sharing *sharing = &split->sharing;
    sharing->has_speculations = needs & mark_variables(compilation, &split->process, in_process) & NEED_SPECULATION;
    sharing->variables = is_shared;
    VECTOR_EACH(variable, variables) {
        uint32_t index = (*variable)->index;
        if (!in_kernel[index] || !in_process[index])
            continue;
        is_shared[index] = variable_is_dynamic(*variable);
        split->shares_globals |= !is_shared[index] && (*variable)->scope == SCOPE_GLOBAL;
        if (is_shared[index]) {
            sharing->tables |= 1U << compilation->storage.variables[index].table;
            split->shared_name = split->shared_name ?: (*variable)->name;
        }
    }
    split->shared_name = split->shared_name ?: "a speculation";
}

struct engine_split engine_split_of(const struct plan *plan, struct arena *arena)
{
    const struct compilation *compilation = plan->compilation;
    struct engine_split split = {0};
    bool *is_cleared = ARENA_ARRAY(arena, bool, compilation->program->clauses.count);
    VECTOR_EACH(enabled, &plan->probes) {
        const struct probe_name *name = &(*enabled)->probe->name;
        split.has_process_probes |= enabled_is_in_process(*enabled) && !(*enabled)->is_hidden;
        if (!enabled_is_in_process(*enabled) && !split.kernel_need)
            split.kernel_need = engine_split_can_run_in_tracer(*enabled)
                                    ? find_unserved_need(compilation, *enabled, is_cleared, arena)
                                    : arena_format(arena, "%s:::%s fires in the kernel", name->provider, name->name);
    }
    VECTOR_EACH(enabled, &plan->probes) {
        bool is_in_kernel = split.kernel_need && !enabled_is_in_process(*enabled);
        if (is_in_kernel)
            VECTOR_PUSH(arena, &split.kernel, *enabled);
        if (is_in_kernel && enabled_kind(*enabled) != SITE_ERROR)
            continue;
        VECTOR_PUSH(arena, &split.process, *enabled);
        if (!split.unserved_need)
            split.unserved_need = find_unserved_need(compilation, *enabled, is_cleared, arena);
    }
    find_sharing(compilation, arena, &split);
    split.sets = plan_sets(plan, arena);
    return split;
}
