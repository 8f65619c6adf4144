#include "engine/process/storage/shared_memory.h"

#include "engine/process/patch/limits.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/storage/stuck_firings.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MANY_STACKS = 8192,
    FEW_STACKS = 512,
    SMALL_BUDGET = 16 << 20,
    MOST_RESIDENT = 256 << 20,
    LATE_ROOM = 16 << 20,
    ROUNDS_OF_ENGINE = 1 << 26,
};

/* Whether addresses cost a process something even while they are unused. */
static bool must_save_addresses(const struct process_engine *engine)
{
    VECTOR_EACH(tracee, &engine->tracees) {
        struct error *limit = limits_check_none((*tracee)->process);
        bool has_limit = limit;
        error_free(limit);
        if (has_limit || limits_has_locked_memory((*tracee)->process))
            return true;
    }
    return false;
}

/* Every thread can be preempted in a probe, so there are thousands of probe stacks and scratch areas. Only those that
 * are used take any memory. Watches need only a stack, so some are left over for them. */
static struct error *plan_file(struct process_engine *engine)
{
    struct layout *layout = &engine->engine.layout;
    uint64_t lanes = layout_count_lanes();
    bool is_sparing = must_save_addresses(engine);
    uint64_t common_stacks = is_sparing ? FEW_STACKS : MANY_STACKS;
    engine->has_own_stacks = !is_sparing;
    engine->stack_count = common_stacks << engine->has_own_stacks;
    const struct layout_request request = {
        .lane_count = lanes,
        .buffer_size = is_sparing ? 0 : engine->setup.plan->compilation->program->options->process_bufsize,
        .late_room = LATE_ROOM,
        .scratch_areas = engine->has_processes ? common_stacks / 8 * 7 : 0,
        .scratch_budget = is_sparing ? SMALL_BUDGET : UINT64_MAX,
        .shares_entries = true,
        .is_alone = !engine->setup.call_mark,
    };
    TRY(layout_plan(engine->setup.plan, &engine->setup.probes, &request, layout));
    engine->buffers_offset = align_up(layout->memory_size, PAGE_BYTES);
    engine->tables_offset = engine->buffers_offset + lanes * layout->buffer_stride;
    engine->counters_offset = engine->tables_offset + 2 * lanes * layout->table_stride;
    const struct site_counters *counters = &engine->engine.counters;
    engine->slots_offset = align_up(engine->counters_offset + counters->row_count * counters->stride, PAGE_BYTES);
    TRY(slot_area_plan(engine->setup.plan->compilation, &engine->setup.sharing, &engine->arena, &engine->slots));
    engine->mailbox_offset = engine->slots_offset + engine->slots.size;
    engine->timebase_offset = align_up(engine->mailbox_offset + sizeof(struct rt_mailbox), PAGE_BYTES);
    engine->data_size = engine->timebase_offset + PAGE_BYTES;
    return NULL;
}

static struct error *add_overlay(struct process_engine *engine, struct overlay overlay)
{
    if (overlay.map < 0)
        return NULL;
    engine->overlays[engine->overlay_count++] = overlay;
    if (mmap(engine->engine.memory + overlay.offset, overlay.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             overlay.map, 0) == MAP_FAILED)
        return error_system(errno, "cannot share variables between the engines");
    return NULL;
}

/* The seals keep a traced process from shrinking the file under the tracer. */
static struct error *create_file(struct process_engine *engine)
{
    struct engine *base = &engine->engine;
    engine->data_file = memfd_create(DATA_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *data = MAP_FAILED;
    if (engine->data_file < 0 || ftruncate(engine->data_file, (off_t)engine->data_size) != 0 ||
        fcntl(engine->data_file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
        (engine->own_mark = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED, engine->data_file, 0)) == MAP_FAILED ||
        (data = mmap(NULL, engine->data_size, PROT_READ | PROT_WRITE, MAP_SHARED, engine->data_file, 0)) == MAP_FAILED)
        return error_advise(error_system(errno, "cannot allocate the buffers"), "lower bufsize, aggsize or dynvarsize");
    base->memory = data;
    base->buffers = base->memory + engine->buffers_offset;
    base->tables = base->memory + engine->tables_offset;
    base->counters.rows = base->memory + engine->counters_offset;
    base->takes_plainly = engine->has_processes && !engine->follows && !engine->parts_users;
    base->control = (struct rt_control *)(base->memory + RT_CONTROL);
    engine->mailbox = (struct rt_mailbox *)(base->memory + engine->mailbox_offset);
    layout_initialize(&base->layout, engine->setup.plan, base->memory);
    return NULL;
}

struct error *shared_memory_create(struct process_engine *engine, int globals, int shared)
{
    TRY(plan_file(engine));
    TRY(create_file(engine));
    TRY(add_overlay(engine, (struct overlay){globals, 0, align_up(engine->engine.layout.globals_end, PAGE_BYTES)}));
    return add_overlay(engine, (struct overlay){shared, engine->slots_offset, engine->slots.shared_size});
}

void shared_memory_copy_globals(struct process_engine *engine, const struct process_engine *first)
{
    uint64_t start = RT_CONTROL + sizeof(struct rt_control);
    memcpy(engine->engine.memory + start, first->engine.memory + start, first->engine.layout.globals_end - start);
}

/* A process that comes from another engine looks once more for the answer to its call, and must not take another's for
 * it. So each engine's calls count their rounds from a different number. */
struct error *shared_memory_create_copy(struct process_engine *engine, const struct process_engine *first)
{
    TRY(create_file(engine));
    const struct rt_control *control = first->engine.control;
    struct layout *layout = &engine->engine.layout;
    layout->published = first->engine.layout.published;
    memcpy(engine->engine.memory, first->engine.memory, layout->published);
    *engine->engine.control = (struct rt_control){control->running, control->generation, control->wall_offset};
    memcpy(engine->engine.control->figures, control->figures, sizeof control->figures);
    for (struct rt_call *call = engine->mailbox->calls; call < engine->mailbox->calls + RT_CALLS; call++)
        call->state = engine->group->count * ROUNDS_OF_ENGINE;
    return NULL;
}

/* Otherwise a probe would take a page fault for each few records, and the process would be charged for the pages. */
void shared_memory_make_resident(struct process_engine *engine)
{
    uint64_t size = engine->tables_offset - engine->buffers_offset;
    if (!engine->has_filled_buffers)
        engine->are_buffers_resident = size * engine->group->count <= MOST_RESIDENT &&
                                       madvise(engine->engine.buffers, size, MADV_POPULATE_WRITE) == 0;
    engine->has_filled_buffers = true;
}

/* A process that has had to keep its mapping must not keep the pages too. A firing that is under way keeps its scratch
 * area.
 */
void shared_memory_destroy(struct process_engine *engine)
{
    if (engine->engine.memory && engine->has_processes) {
        uint64_t start = firings_have_ended(engine) ? 0 : engine->buffers_offset;
        fallocate(engine->data_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                  (off_t)(engine->data_size - start));
    }
    if (engine->engine.memory)
        munmap(engine->engine.memory, engine->data_size);
    if (engine->own_mark && engine->own_mark != MAP_FAILED)
        munmap(engine->own_mark, PAGE_BYTES);
    descriptor_close(&engine->data_file);
}

/* Either all that threads may have, or all that hold a value. */
static void visit_slots(const struct process_engine *engine, bool is_for_threads,
                        void (*visit)(void *context, struct rt_slot *slot, uint32_t tag, struct rt_variable_key key),
                        void *context)
{
    for (size_t table = 0; table < engine->setup.plan->compilation->storage.tables.count; table++) {
        const struct slot_table *slots = &engine->slots.tables[table];
        const struct variable_table *kind = &engine->setup.plan->compilation->storage.tables.items[table];
        if (is_for_threads && kind->key_size > sizeof(struct rt_variable_key) && !kind->has_thread_arrays)
            continue;
        for (uint64_t index = 0; index < slots->count; index++) {
            struct rt_slot *slot = (struct rt_slot *)(engine->engine.memory + engine->slots_offset + slots->start +
                                                      index * slots->slot_size);
            uint32_t tag = __atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE);
            const struct rt_variable_key *key = (const struct rt_variable_key *)(slot + 1);
            if (tag & RT_SLOT_IN_USE && (is_for_threads || !slots->keeps_slots || *(const uint64_t *)(key + 1)))
                visit(context, slot, tag, *key);
        }
    }
}

static void free_if_orphaned(void *context, struct rt_slot *slot, uint32_t tag, struct rt_variable_key key)
{
    (void)context;
    if (key.thread && key.thread <= INT32_MAX && sched_getscheduler((pid_t)key.thread) < 0 && errno == ESRCH)
        __atomic_compare_exchange_n(&slot->tag, &tag, 0, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

void shared_memory_sweep(struct process_engine *engine)
{
    visit_slots(engine, true, free_if_orphaned, NULL);
}

void shared_memory_free_ended(struct process_engine *engine)
{
    enum { SLOTS_AT_ONCE = 4096 };
    struct ended_search *search = &engine->ended_search;
    for (bool has_more = ended_search_resume(search, &engine->setup); has_more && ended_search_has_time(search);) {
        const struct slot_table *slots = &engine->slots.tables[search->table];
        uint8_t *start = engine->engine.memory + engine->slots_offset + slots->start;
        for (uint64_t end = smaller(search->position + SLOTS_AT_ONCE, slots->count); search->position < end;) {
            struct rt_slot *slot = (struct rt_slot *)(start + search->position++ * slots->slot_size);
            uint32_t tag = __atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE);
            if (tag & RT_SLOT_IN_USE && ended_search_finds(search, &engine->setup, (void *)(slot + 1)))
                __atomic_compare_exchange_n(&slot->tag, &tag, 0, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
        }
        has_more = search->position < slots->count || ended_search_next_table(search, &engine->setup);
    }
}

struct census {
    uint64_t *counts;
    uint64_t last_variable;
};

static void count_value(void *context, struct rt_slot *slot, uint32_t tag, struct rt_variable_key key)
{
    struct census *census = context;
    (void)slot;
    (void)tag;
    if (key.variable <= census->last_variable)
        census->counts[key.variable]++;
}

void shared_memory_count_values(const struct process_engine *engine, uint64_t *counts)
{
    visit_slots(engine, false, count_value,
                &(struct census){counts, engine->setup.plan->compilation->storage.virtual_time_variable});
}
