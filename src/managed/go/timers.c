/* Each runtime.p has a heap of timers. One that is stopped may stay there: from Go 1.23 with a time of 0, and before
 * that with a status that says so. */
#include "managed/go/timers.h"

#include "machine/stack_frame.h"

enum { MOST_TIMERS = 1 << 24, PROCESSOR_IDLE = 0, TIMER_DELETED = 3, TIMER_REMOVED = 5 };

struct timers {
    struct table arguments; /* which for most are channels */
    size_t seen, pending;
    bool is_busy; /* a thread may have taken one, and be about to run it */
    struct arena arena;
};

static void read_heap(const struct go_heap_layout *layout, struct page_cache *memory, uint64_t processor,
                      struct timers *out)
{
    bool has_entries = layout->p.timer_entries != GO_FIELD_ABSENT;
    struct go_slice heap = go_slice_at(memory, processor + (has_entries ? layout->p.timer_entries : layout->p.timers));
    for (uint64_t index = 0; index < heap.count && !memory->has_failed && out->seen++ < MOST_TIMERS; index++) {
        uint64_t timer =
            page_cache_word(memory, heap.items + index * (has_entries ? layout->timer_entry.size : WORD_BYTES));
        uint32_t status = layout->timer.status == GO_FIELD_ABSENT
                              ? 0
                              : page_cache_integer(memory, timer + layout->timer.status, sizeof status);
        if (!page_cache_word(memory, timer + layout->timer.when) ||
            (status >= TIMER_DELETED && status <= TIMER_REMOVED))
            continue;
        uint64_t argument = page_cache_word(memory, timer + layout->timer.argument + WORD_BYTES);
        *table_slot(&out->arguments, &out->arena, &argument, sizeof argument) = out;
        out->pending++;
    }
}

static bool read_timers(const struct go_runtime *runtime, struct page_cache *memory, struct timers *out)
{
    const struct go_heap_layout *layout = go_heap_layout_of(runtime->module->image);
    struct go_records list = go_runtime_processors(runtime);
    memory->has_failed = false;
    VECTOR_EACH(processor, &list) {
        out->is_busy |= page_cache_integer(memory, *processor + layout->p.status, sizeof(uint32_t)) != PROCESSOR_IDLE;
        read_heap(layout, memory, *processor, out);
    }
    return list.count && !memory->has_failed;
}

/* A thread that is in C could call Go at any time. */
static bool may_be_standstill(const struct managed_tasks *process)
{
    const struct snapshot *snapshot = go_runtime_of(process)->snapshot;
    size_t waiting = 0;
    VECTOR_EACH(each, &process->groups) {
        if (!(*each)->is_system && !task_wait_is_for_task((*each)->wait))
            return false;
        waiting += !(*each)->is_system;
    }
    VECTOR_EACH(thread, &snapshot->threads)
        if (thread->extent == REGISTERS_NONE || !go_function_of(snapshot, thread_pc(&thread->registers)))
            return false;
    return waiting && !process->problem && !snapshot->problems.count;
}

void go_timers_examine(struct managed_tasks *process, struct page_cache *memory)
{
    bool is_quiet = may_be_standstill(process);
    bool is_needed = is_quiet;
    VECTOR_EACH(group, &process->groups)
        is_needed |= (*group)->may_have_timer;
    struct timers timers = {0};
    if (is_needed && read_timers(go_runtime_of(process), memory, &timers))
        process->is_standstill = is_quiet && !timers.pending && !timers.is_busy;
    VECTOR_EACH(goroutine, &process->tasks)
        for (size_t index = 0; goroutine->group->may_have_timer && index < goroutine->object_count; index++)
            goroutine->is_timed |= table_find(&timers.arguments, &goroutine->objects[index], WORD_BYTES) != NULL;
    arena_free(&timers.arena);
}
