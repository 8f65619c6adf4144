/* The heap is marked as the collector would, from the program's variables and the stacks of the goroutines that do not
 * wait for others. A goroutine whose object is reached may be woken, so its stack is then marked from too. Those that
 * are left are stuck.
 *
 * Every doubt counts as a way to reach an object. Any word of an object with pointers is taken for one, and so is any
 * word of a stack that the compiler's maps do not cover. Only the runtime's own records and the program's variables,
 * which are full of addresses that are no pointers, are read by their types. A variable reaches its object whether or
 * not any code will use it.
 *
 * The runtime's own records of a goroutine and of its place in a queue point at the object too, and are passed over.
 * But code that is running with one of those in hand may be about to wake the goroutine. */
#include "managed/go/reachability.h"

#include "managed/go/roots.h"

enum { MOST_TRACED = 64, MOST_TRACED_OF_GROUP = 4, CACHE_PAGES = 16381 };

static void drain(struct go_marking *marking)
{
    while (!go_marking_must_stop(marking) && (marking->objects.count || marking->goroutines.count)) {
        if (marking->objects.count) {
            go_marking_scan_object(marking, marking->objects.items[--marking->objects.count]);
        } else {
            go_roots_scan_goroutine(
                marking, &marking->process->tasks.items[marking->goroutines.items[--marking->goroutines.count]]);
        }
    }
}

/* Says whether all of the goroutine's objects are in the heap. */
static bool enlist(struct go_marking *marking, size_t index)
{
    const struct managed_task *goroutine = &marking->process->tasks.items[index];
    for (size_t each = 0; each < goroutine->object_count; each++) {
        const struct go_span *span = go_span_at(&marking->spans, goroutine->objects[each]);
        if (!span)
            return false;
        uint64_t object = go_span_object_at(span, goroutine->objects[each]);
        void **first = table_slot(&marking->waiters, &marking->arena, &object, sizeof object);
        struct go_waiter *waiter = ARENA_NEW(&marking->arena, struct go_waiter);
        *waiter = (struct go_waiter){index, *first};
        *first = waiter;
    }
    return true;
}

static void mark_from_roots(struct go_marking *marking)
{
    struct managed_tasks *process = marking->process;
    marking->pass = GO_FIRST_PASS;
    VECTOR_EACH(goroutine, &process->tasks) {
        table_insert(&marking->by_address, &goroutine->address, sizeof goroutine->address, goroutine);
        marking->undecided += go_marking_is_in_doubt(goroutine) && goroutine->group->wait != TASK_WAIT_FOREVER;
        marking->memory.has_failed |= !go_span_at(&marking->spans, goroutine->address);
    }
    for (size_t index = 0; index < process->tasks.count; index++)
        if (!go_marking_is_in_doubt(&process->tasks.items[index]) || !enlist(marking, index))
            go_marking_wake(marking, index);
    go_roots_scan_rest(marking);
    drain(marking);
}

static bool share_object(const struct managed_task *first, const struct managed_task *second)
{
    for (size_t mine = 0; mine < smaller(first->object_count, MOST_TRACED); mine++)
        for (size_t theirs = 0; theirs < smaller(second->object_count, MOST_TRACED); theirs++)
            if (first->objects[mine] == second->objects[theirs])
                return true;
    return false;
}

static bool has_reached(struct go_marking *marking, const struct managed_task *goroutine)
{
    for (size_t index = 0; index < goroutine->object_count; index++) {
        struct go_span *span = go_span_at(&marking->spans, goroutine->objects[index]);
        if (span && *go_marking_mark_of(marking, span, goroutine->objects[index]) == marking->pass)
            return true;
    }
    return false;
}

/* Marks from each of a few stuck goroutines in turn, to find whose objects it has. */
static void trace_waits(struct go_marking *marking)
{
    struct managed_task *traced[MOST_TRACED];
    uint64_t waits_on[MOST_TRACED] = {0};
    size_t count = 0;
    VECTOR_EACH(group, &marking->process->groups) {
        size_t end = smaller(count + MOST_TRACED_OF_GROUP, MOST_TRACED);
        VECTOR_EACH(member, &(*group)->members)
            if ((*member)->is_stuck && count < end)
                traced[count++] = *member;
    }
    for (size_t holder = 0; holder < count && count > 1; holder++) {
        marking->pass++;
        go_roots_scan_goroutine(marking, traced[holder]);
        drain(marking);
        for (size_t waiter = 0; waiter < count; waiter++) {
            if (!has_reached(marking, traced[waiter]) || share_object(traced[waiter], traced[holder]))
                continue;
            waits_on[waiter] |= UINT64_C(1) << holder;
            traced[waiter]->waits_on = traced[waiter]->waits_on ?: traced[holder];
        }
    }
    for (size_t middle = 0; middle < count; middle++)
        for (size_t waiter = 0; waiter < count; waiter++)
            waits_on[waiter] |= waits_on[waiter] >> middle & 1 ? waits_on[middle] : 0;
    for (size_t waiter = 0; waiter < count; waiter++)
        traced[waiter]->is_in_cycle = waits_on[waiter] >> waiter & 1;
}

static enum task_search run(struct go_marking *marking)
{
    struct managed_tasks *process = marking->process;
    if (go_spans_read(go_runtime_of(process), &marking->memory, marking->request->search_limit, &marking->arena,
                      &marking->spans))
        mark_from_roots(marking);
    else
        marking->memory.has_failed = true;
    if (go_marking_is_over_limit(marking))
        return TASK_SEARCH_TOO_LARGE;
    if (marking->memory.has_failed)
        return TASK_SEARCH_UNREADABLE;
    for (size_t index = 0; marking->undecided && index < process->tasks.count; index++)
        process->tasks.items[index].is_stuck |= !marking->is_awake[index];
    trace_waits(marking);
    return TASK_SEARCH_DONE;
}

void go_reachability_search(struct managed_tasks *process, const struct task_request *request)
{
    bool is_needed = false;
    VECTOR_EACH(goroutine, &process->tasks)
        is_needed |= go_marking_is_in_doubt(goroutine) && !goroutine->is_stuck;
    if (!is_needed)
        return;
    struct snapshot *snapshot = go_runtime_of(process)->snapshot;
    struct regions pages = {0};
    struct go_marking marking = {process, request, {snapshot, CACHE_PAGES, request->pages_read ? &pages : NULL}};
    marking.layout = go_heap_layout_of(go_runtime_of(process)->module->image);
    marking.slots = ARENA_ARRAY(&marking.arena, struct go_group_slots, process->groups.count);
    marking.is_awake = ARENA_ARRAY(&marking.arena, bool, process->tasks.count);
    process->search = run(&marking);
    process->bytes_searched = marking.memory.bytes_read;
    if (process->search == TASK_SEARCH_DONE && marking.undecided)
        VECTOR_EACH(page, &pages)
            VECTOR_PUSH(&snapshot->arena, request->pages_read, *page);
    page_cache_free(&marking.memory);
    table_free(&marking.by_address);
    arena_free(&marking.arena);
}
