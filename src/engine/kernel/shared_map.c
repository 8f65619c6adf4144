/* The kernel engine's side of engine/sharing.h. */
#include "engine/kernel/state.h"

#include <bpf/bpf.h>
#include <errno.h>

void shared_map_add_tables(struct kernel_engine *engine)
{
    const struct engine_setup *setup = &engine->setup;
    struct compilation *compilation = setup->plan->compilation;
    if (!sharing_is_on(&setup->sharing))
        return;
    struct process_set_list sets = plan_sets(setup->plan, &engine->arena);
    struct ids ids = {0};
    VECTOR_EACH(set, &sets)
        VECTOR_PUSH(&engine->arena, &ids, (*set)->root);
    SCOPED(text_free) struct text flags = {0};
    text_append(&flags, setup->sharing.variables, compilation->program->variables.count);
    text_repeat(&flags, 0, compilation->storage.virtual_time_variable + 1 - flags.length);
    struct rt_sharing row = {.variables = storage_add(&compilation->storage, flags.bytes, flags.length)};
    row.processes = storage_add(&compilation->storage, ids.items, ids.count * sizeof *ids.items);
    engine->shared.row = storage_add(&compilation->storage, &row, sizeof row);
    engine->shared.process_count = ids.count;
}

/* The verifier must see that a key, a value and an offset into that fit after any masked offset. */
struct error *shared_map_create(struct kernel_engine *engine)
{
    struct shared_map *shared = &engine->shared;
    if (!shared->row)
        return NULL;
    TRY(slot_area_plan(engine->setup.plan->compilation, &engine->setup.sharing, &engine->arena, &shared->area));
    uint64_t span = UINT64_C(1) << (64 - __builtin_clzll(shared->area.shared_size - 1));
    shared->mask = span - sizeof(uint64_t);
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    shared->map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "fathom_shared", sizeof(uint32_t),
                                 span + 3 * (engine->engine.layout.size_mask + 1), 1, &options);
    if (shared->map < 0)
        return error_advise(error_system(errno, "cannot allocate memory for the variables that both engines share"),
                            "lower dynvarsize");
    if (engine->setup.sharing.is_trusted)
        return NULL;
    return tracepoint_attach(engine, (struct program_request){.entry = "rt_on_sharer_exec"}, "sched_process_exec");
}

void shared_map_review(struct kernel_engine *engine)
{
    struct shared_map *shared = &engine->shared;
    if (!shared->row || shared->has_told || !((struct rt_sharing *)(engine->engine.memory + shared->row))->has_ended)
        return;
    shared->has_told = true;
    warn_user(&engine->setup.warner,
              "a traced process has run a program that has more rights, so the variables that it shared with probes in "
              "the kernel have started again from 0%s",
              engine->setup.sharing.has_speculations ? ", and what those probes speculate is dropped" : "");
}
