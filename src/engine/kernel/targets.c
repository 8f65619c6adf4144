/* The tracer's side of probe/targets.h. */
#include "engine/kernel/state.h"

#include "lang/builtin.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct selector *selector_of(const struct kernel_engine *engine)
{
    return &engine->setup.sets->selector;
}

static bool asks_for_targets(const struct kernel_engine *engine)
{
    return engine->setup.plan->compilation->program->needs & NEED_TARGETS;
}

static bool selects_descendants(const struct kernel_engine *engine)
{
    return selector_is_narrow(selector_of(engine)) && engine->options->follow;
}

static bool has_trees(const struct kernel_engine *engine)
{
    VECTOR_EACH(set, &engine->sets)
        if ((*set)->has_descendants)
            return true;
    return selects_descendants(engine) || (asks_for_targets(engine) && engine->setup.sets->targets.count);
}

static bool has_many(const struct kernel_engine *engine)
{
    VECTOR_EACH(set, &engine->sets)
        if (!process_set_is_single(*set))
            return true;
    return false;
}

struct error *targets_add_tables(struct kernel_engine *engine)
{
    const struct selector *selector = selector_of(engine);
    struct rt_targets row = {0};
    if (has_trees(engine) && engine->setup.sets->roots.count >= RT_FILTER_SELECTED)
        return error_new("the kernel engine can follow at most %d processes' descendants", RT_FILTER_SELECTED - 1);
    VECTOR_EACH(set, &engine->sets)
        engine->targets.holds_loaders |= !process_set_is_all(*set) && plan_awaits(engine->setup.plan, *set);
    if (selector->name)
        memcpy(row.name, selector->name, strnlen(selector->name, COMMAND_NAME_SIZE - 1));
    if (selector->cgroup)
        memcpy(row.cgroup_path, selector->cgroup, strlen(selector->cgroup));
    engine->targets.selects_descendants = selects_descendants(engine);
    engine->targets.filters_sites = has_many(engine);
    engine->targets.tells_apart = has_many(engine) || has_trees(engine) || selector_is_given(selector);
    if (engine->sets.count || engine->targets.tells_apart)
        engine->targets.row = storage_add(&engine->setup.plan->compilation->storage, &row, sizeof row);
    return NULL;
}

struct error *targets_create(struct kernel_engine *engine)
{
    struct targets *targets = &engine->targets;
    if (targets->holds_loaders &&
        (targets->calls_map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "fathom_holds", 0, 0, PAGE_BYTES, NULL)) < 0)
        return kernel_refusal(errno, "cannot create a BPF ring buffer");
    int failure = has_trees(engine)
                      ? maps_create_array("fathom_trees", RT_PROCESS_IDS, 1, &targets->trees_map, &targets->trees)
                      : 0;
    return failure ? kernel_refusal(failure, "cannot create a BPF map") : NULL;
}

void targets_destroy(struct kernel_engine *engine)
{
    if (engine->targets.trees)
        munmap(engine->targets.trees, RT_PROCESS_IDS);
    descriptor_close(&engine->targets.trees_map);
    descriptor_close(&engine->targets.calls_map);
}

static uint8_t mark_of(const struct process_set *set)
{
    return set->has_descendants ? plan_filter(set) | RT_IS_INHERITED : RT_FILTER_SELECTED;
}

/* A child that is born meanwhile is marked by the kernel if an ancestor is, and otherwise is found in the next round.
 */
static void mark_members(struct kernel_engine *engine, const struct process_set *set)
{
    enum { MOST_ROUNDS = 16 };
    uint8_t mark = mark_of(set);
    for (unsigned round = 0, is_new = true; is_new && round < MOST_ROUNDS; round++) {
        SCOPED(arena_free) struct arena arena = {0};
        struct ids members = process_set_members(set, &arena);
        is_new = false;
        VECTOR_EACH(id, &members) {
            uint8_t *place = &engine->targets.trees[*id % RT_PROCESS_IDS];
            if (*place & RT_IS_INHERITED || *place == mark)
                continue;
            __atomic_store_n(place, mark, __ATOMIC_SEQ_CST);
            is_new = true;
        }
    }
}

struct error *targets_attach(struct kernel_engine *engine)
{
    const struct selector *selector = selector_of(engine);
    if (selector->cgroup) {
        TRY(tracepoint_attach(engine, (struct program_request){"rt_on_new_cgroup", .is_hidden = true}, "cgroup_mkdir"));
        targets_row(engine)->cgroup = selector_cgroup_id(selector);
    }
    if (!engine->targets.trees)
        return NULL;
    VECTOR_EACH(set, &engine->setup.sets->all)
        if ((*set)->root && (*set)->has_descendants)
            engine->targets.trees[(*set)->root % RT_PROCESS_IDS] = mark_of(*set);
    targets_row(engine)->is_marking = true;
    TRY(tracepoint_attach(engine, (struct program_request){"rt_on_birth", .is_hidden = true}, "sched_process_fork"));
    VECTOR_EACH(set, &engine->setup.sets->all)
        if ((*set)->root || (*set)->has_descendants)
            mark_members(engine, *set);
    __atomic_store_n(&targets_row(engine)->is_marking, false, __ATOMIC_SEQ_CST);
    return NULL;
}

/* The probe that sees a new cgroup goes by its whole path, which is not ours in a cgroup namespace. */
void targets_serve(struct kernel_engine *engine)
{
    const struct selector *selector = selector_of(engine);
    if (!engine->targets.row)
        return;
    uint64_t id = selector->cgroup ? selector_cgroup_id(selector) : 0;
    if (id && __atomic_exchange_n(&targets_row(engine)->cgroup, id, __ATOMIC_SEQ_CST) != id)
        warn_user(&engine->setup.matcher->warner, "missed what fired in the cgroup %s in its first milliseconds",
                  selector->cgroup);
    engine->setup.sets->has_matched |= targets_row(engine)->has_chosen;
}

bool targets_include(const struct kernel_engine *engine, const struct process_set *set, pid_t id)
{
    if (process_set_is_single(set))
        return id == set->root;
    if (set->has_descendants && engine->targets.trees[id % RT_PROCESS_IDS] == (plan_filter(set) | RT_IS_INHERITED))
        return true;
    SCOPED(descriptor_close) int directory = set->root ? -1 : procfs_open_thread(id);
    return !set->root && id != getpid() && selector_chooses(set->selector, directory);
}

static bool is_living_descendant(const struct kernel_engine *engine, pid_t id)
{
    uint8_t mark = engine->targets.trees[id % RT_PROCESS_IDS];
    if (!(mark & RT_IS_INHERITED))
        return false;
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(directory, "status", &status));
    return !procfs_shows_death(&status) && procfs_number(&status, "\nTgid:") == id;
}

/* One that lives is remembered, so that most calls need no search. A process can start another and end while the list
 * is being read, so an empty one counts only if no id has been given out meanwhile, or the next is empty too. */
bool targets_have_descendants(struct kernel_engine *engine)
{
    enum { MOST_ROUNDS = 3 };
    if (!engine->targets.trees)
        return false;
    if (is_living_descendant(engine, engine->targets.witness))
        return true;
    for (pid_t round = 0, last = 0; round < MOST_ROUNDS && last != procfs_last_id(); round++) {
        SCOPED(arena_free) struct arena arena = {0};
        struct ids ids = {0};
        last = procfs_last_id();
        error_free(procfs_list(AT_FDCWD, "/proc", &arena, &ids));
        VECTOR_EACH(id, &ids)
            if (is_living_descendant(engine, engine->targets.witness = *id))
                return true;
    }
    return false;
}
