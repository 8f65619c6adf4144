#include "engine/kernel/engine.h"

#include "engine/kernel/uprobes/moved_code.h"
#include "engine/kernel/uprobes/uprobe_links.h"
#include "engine/site_chains.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* The kernel's memory for them is all there from the start. */
enum { LATE_ROOM_OF_PROCESS = 4 << 20, LATE_ROOM_OF_MANY = 12 << 20 };

static struct kernel_engine *kernel_engine_of(struct engine *engine)
{
    return (struct kernel_engine *)engine;
}

static struct error *fire(struct engine *base, const struct enabled_probe *probe)
{
    int failure = requests_run(kernel_engine_of(base)->request_program, probe,
                               enabled_kind(probe) == SITE_END ? RT_FIRING_ENDING : 0);
    if (failure == EBUSY)
        return error_new("cannot run %s: other firings hold all of this CPU's scratch areas", probe->probe->name.name);
    return failure ? kernel_refusal(failure, "cannot run BEGIN or END") : NULL;
}

static struct error *start(struct engine *base)
{
    return samples_start(kernel_engine_of(base));
}

static void detach(struct engine *base)
{
    struct kernel_engine *engine = kernel_engine_of(base);
    late_files_destroy(engine);
    samples_detach(engine);
    functions_count_missed(engine);
    uprobes_give_up_links(engine);
    links_close(&engine->links);
    code_copies_serve(engine);
    probed_processes_forget(engine);
    uprobes_forget_files(engine);
    functions_forget(engine);
}

/* The kernel does not run a program inside itself, and counts the times that it would have had to. */
static uint64_t count_missed(struct engine *base)
{
    uint64_t missed = functions_count_missed(kernel_engine_of(base));
    VECTOR_EACH(program, &kernel_engine_of(base)->programs) {
        struct bpf_prog_info info = {0};
        if (bpf_obj_get_info_by_fd(*program, &info, &(uint32_t){sizeof info}) == 0)
            missed += info.recursion_misses;
    }
    return missed;
}

static void count_values(struct engine *base, uint64_t *counts)
{
    maps_count_values(kernel_engine_of(base), counts);
}

static void destroy(struct engine *base)
{
    struct kernel_engine *engine = kernel_engine_of(base);
    detach(base);
    VECTOR_EACH(program, &engine->programs)
        close(*program);
    targets_destroy(engine);
    maps_destroy(engine);
    arena_free(&engine->arena);
    free(engine);
}

static void review(struct engine *base)
{
    struct kernel_engine *engine = kernel_engine_of(base);
    samples_tell(engine);
    shared_map_review(engine);
    maps_free_ended(engine);
    targets_serve(engine);
    probed_processes_review(engine);
    late_files_review(engine);
    uprobes_review(engine);
}

static void serve(struct engine *base)
{
    late_files_serve(kernel_engine_of(base));
}

static void tend(struct engine *base)
{
    struct kernel_engine *engine = kernel_engine_of(base);
    samples_serve(engine);
    targets_serve(engine);
    uprobes_serve(engine);
    code_copies_serve(engine);
    late_files_poll(engine);
}

static bool has_descendants(struct engine *base)
{
    return targets_have_descendants(kernel_engine_of(base));
}

static const struct engine_operations operations = {fire,  start,  detach, count_missed,    count_values,
                                                    serve, review, tend,   has_descendants, destroy};

static struct error *load_begin_and_end(struct kernel_engine *engine)
{
    struct enabled_probes probes = probes_of_kind(engine, SITE_BEGIN);
    struct enabled_probes ends = probes_of_kind(engine, SITE_END);
    VECTOR_EACH(end, &ends)
        VECTOR_PUSH(&engine->arena, &probes, *end);
    return requests_load(engine, &probes, &engine->request_program);
}

/* More CPUs may come online. A uprobe can be preempted, and a read of a process can wait for a page, so many of those
 * can be under way. */
static struct error *plan_memory(struct kernel_engine *engine, uint64_t possible_cpus, bool has_uprobes)
{
    enum { AREAS_FOR_UPROBES = 1024, AREAS_FOR_READS = 256, BUDGET = 6 << 20, BUDGET_FOR_LANE = 768 << 10 };
    uint64_t lanes = layout_count_lanes();
    bool reads = engine->setup.plan->compilation->program->needs & NEED_USER_MEMORY;
    const struct layout_request request = {
        .lane_count = lanes,
        .late_room = process_sets_are_many(engine->setup.sets) ? LATE_ROOM_OF_MANY : LATE_ROOM_OF_PROCESS,
        .cpu_count = possible_cpus,
        .scratch_areas = larger(RT_LEVELS * smaller(possible_cpus, 8 * lanes), has_uprobes ? AREAS_FOR_UPROBES
                                                                               : reads     ? AREAS_FOR_READS
                                                                                           : 0),
        .scratch_budget = BUDGET + lanes * BUDGET_FOR_LANE,
        .is_alone = !engine->setup.call_mark,
    };
    return layout_plan(engine->setup.plan, &engine->setup.probes, &request, &engine->engine.layout);
}

static struct error *attach_to_files(struct kernel_engine *engine, const struct probed_instructions *instructions)
{
    probed_files_start(&engine->files, &engine->sets, instructions);
    probed_processes_watch(engine);
    TRY(uprobes_load(engine));
    TRY(code_copies_watch(engine));
    TRY(late_files_create(engine));
    TRY(uprobes_attach(engine, &engine->files, &engine->setup.warner));
    return late_files_start(engine);
}

static struct error *set_up(struct kernel_engine *engine)
{
    const struct engine_setup *setup = &engine->setup;
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return error_system(-cpus, "cannot count the CPUs in /sys/devices/system/cpu/possible");
    if (engine->options->cpu >= cpus)
        return error_new("the cpu option is %lld, but this machine's CPUs are 0 to %d", (long long)engine->options->cpu,
                         cpus - 1);
    engine->pid_namespace = procfs_pid_namespace();

    struct probed_instructions instructions = {0};
    const uint32_t dispatch = syscalls_add_tables(engine);
    sources_add_tables(engine);
    shared_map_add_tables(engine);
    TRY(site_chains_add(setup->plan, &setup->probes, &engine->arena, &instructions));
    VECTOR_EACH(enabled, &setup->probes)
        if (enabled_is_in_process(*enabled) && !engine->sets.count)
            engine->sets = plan_sets(setup->plan, &engine->arena);
    if (engine->sets.count)
        code_copies_add_tables(engine);
    TRY(targets_add_tables(engine));
    TRY(plan_memory(engine, cpus, engine->sets.count));
    TRY(maps_create(engine));
    TRY(targets_create(engine));
    TRY(targets_attach(engine));
    TRY(shared_map_create(engine));
    TRY(load_begin_and_end(engine));
    TRY(functions_attach(engine));
    TRY(samples_attach(engine));
    TRY(tracepoints_attach(engine));
    TRY(syscalls_attach(engine, dispatch));
    return engine->sets.count ? attach_to_files(engine, &instructions) : NULL;
}

struct error *kernel_engine_create(const struct engine_setup *setup, struct engine **out)
{
    libbpf_set_print(NULL);
    struct kernel_engine *engine = memory_allocate(1, sizeof *engine);
    *engine = (struct kernel_engine){
        .engine.operations = &operations,
        .engine.is_private = true,
        .engine.calls = -1,
        .engine.wakeups = -1,
        .setup = *setup,
        .options = setup->plan->compilation->program->options,
        .memory_map = -1,
        .buffers_map = -1,
        .tables_map = -1,
        .call_states_map = -1,
        .notices_map = -1,
        .shared.map = -1,
        .targets = {.trees_map = -1, .calls_map = -1},
        .request_program = -1,
    };
    struct error *error = set_up(engine);
    if (error)
        destroy(&engine->engine);
    else
        *out = &engine->engine;
    return error;
}

bool kernel_engine_is_allowed(void)
{
    libbpf_set_print(NULL);
    SCOPED(descriptor_close)
    int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), sizeof(uint64_t), 1, NULL);
    return map >= 0;
}

static bool can_reach_file(const struct enabled_probes *probes, const struct set_file *file)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct regions regions = {0};
    bool is_read = false;
    VECTOR_EACH(enabled, probes) {
        VECTOR_EACH(site, &(*enabled)->probe->sites) {
            if (site->kind != SITE_INSTRUCTION || site->instruction.file->module != file->module)
                continue;
            error_free(is_read ? NULL : regions_read(process_directory(file->process), false, &arena, &regions));
            is_read = true;
            if (moved_code_obstacle(&regions, file->module, &site->instruction))
                return false;
        }
    }
    return true;
}

bool kernel_engine_can_reach(const struct enabled_probes *probes, const struct process_set_list *sets)
{
    VECTOR_EACH(set, sets)
        VECTOR_EACH(file, &(*set)->files)
            if (file->process && !can_reach_file(probes, file))
                return false;
    return true;
}

int kernel_engine_memory(const struct engine *engine)
{
    return ((const struct kernel_engine *)engine)->memory_map;
}

int kernel_engine_shared_map(const struct engine *engine)
{
    return ((const struct kernel_engine *)engine)->shared.map;
}
