#include "managed/go/marking.h"

#include "machine/stack_frame.h"

enum { SIZE_CLASS_SLACK = 16, MUTEX_BYTES = 8, WORK_FOR_EACH_BYTE = 4 };

bool go_marking_is_over_limit(const struct go_marking *marking)
{
    return larger(marking->memory.bytes_read, marking->bytes_scanned / WORK_FOR_EACH_BYTE) >
           marking->request->search_limit;
}

bool go_marking_must_stop(const struct go_marking *marking)
{
    return marking->memory.has_failed || go_marking_is_over_limit(marking) || !marking->undecided;
}

bool go_marking_is_in_doubt(const struct managed_task *goroutine)
{
    return !goroutine->group->is_system && task_wait_is_for_task(goroutine->group->wait) && !goroutine->is_timed &&
           (goroutine->object_count || goroutine->group->wait == TASK_WAIT_FOREVER);
}

void go_marking_wake(struct go_marking *marking, size_t index)
{
    const struct managed_task *goroutine = &marking->process->tasks.items[index];
    if (marking->pass != GO_FIRST_PASS || marking->is_awake[index] || goroutine->is_stuck)
        return;
    marking->is_awake[index] = true;
    marking->undecided -= go_marking_is_in_doubt(goroutine);
    VECTOR_PUSH(&marking->arena, &marking->goroutines, index);
}

uint8_t *go_marking_mark_of(struct go_marking *marking, struct go_span *span, uint64_t address)
{
    if (!span->marks)
        span->marks = arena_allocate(&marking->arena, (span->end - span->start) / span->object_size, 1);
    return &span->marks[(address - span->start) / span->object_size];
}

/* The goroutine whose record the object is, or whose place in a queue; or NULL. */
static const struct managed_task *owner_of_record(struct go_marking *marking, const struct go_span *span,
                                                  uint64_t object)
{
    const struct go_layout *layout = go_runtime_of(marking->process)->layout;
    if (!span->has_pointers)
        return NULL;
    if (span->object_size - layout->sudog.size <= SIZE_CLASS_SLACK)
        object = page_cache_word(&marking->memory, object + layout->sudog.g);
    else if (span->object_size < layout->g.size)
        return NULL;
    return table_find(&marking->by_address, &object, sizeof object);
}

/* Small objects without pointers share a block. What follows a mutex there gives no way to it. */
static bool is_past_mutexes(const struct go_marking *marking, const struct go_waiter *waiter, uint64_t address)
{
    for (; waiter; waiter = waiter->next) {
        const struct managed_task *goroutine = &marking->process->tasks.items[waiter->goroutine];
        if (goroutine->group->wait != TASK_WAIT_MUTEX || address < goroutine->objects[0] + MUTEX_BYTES)
            return false;
    }
    return true;
}

void go_marking_reach(struct go_marking *marking, uint64_t address)
{
    struct go_span *span = go_span_at(&marking->spans, address);
    uint8_t *mark = span ? go_marking_mark_of(marking, span, address) : NULL;
    if (!mark || *mark == GO_FIRST_PASS || *mark == marking->pass)
        return;
    uint64_t object = go_span_object_at(span, address);
    const struct managed_task *owner = owner_of_record(marking, span, object);
    if (owner && marking->is_in_running_code)
        go_marking_wake(marking, owner - marking->process->tasks.items);
    if (owner)
        return;
    const struct go_waiter *waiter = table_find(&marking->waiters, &object, sizeof object);
    if (waiter && go_span_is_packed(span) && is_past_mutexes(marking, waiter, address))
        return;
    *mark = marking->pass;
    if (span->has_pointers)
        VECTOR_PUSH(&marking->arena, &marking->objects, object);
    for (; waiter; waiter = waiter->next)
        go_marking_wake(marking, waiter->goroutine);
}

void go_marking_scan(struct go_marking *marking, uint64_t start, uint64_t end)
{
    uint64_t words[PAGE_BYTES / WORD_BYTES];
    for (start = start / WORD_BYTES * WORD_BYTES; start < end && !go_marking_must_stop(marking);) {
        size_t length = smaller(end - start, PAGE_BYTES - start % PAGE_BYTES);
        page_cache_read(&marking->memory, start, words, length);
        for (size_t index = 0; index < length / WORD_BYTES; index++)
            go_marking_reach(marking, words[index]);
        marking->bytes_scanned += length;
        start += length;
    }
}

void go_marking_scan_record(struct go_marking *marking, uint64_t address, const struct code_ranges *pointers)
{
    VECTOR_EACH(range, pointers)
        go_marking_scan(marking, address + range->start, address + range->end);
}

/* The runtime keeps the records of goroutines that have ended. */
void go_marking_scan_object(struct go_marking *marking, uint64_t object)
{
    const struct go_layout *layout = go_runtime_of(marking->process)->layout;
    struct page_cache *memory = &marking->memory;
    uint64_t size = go_span_at(&marking->spans, object)->object_size;
    if (size >= layout->g.size && size - layout->g.size < layout->g.size / 4 &&
        page_cache_word(memory, object + layout->g.saved_self) == object &&
        page_cache_integer(memory, object + layout->g.status, sizeof(uint32_t)) == GO_DEAD &&
        go_function_of(memory->snapshot, page_cache_word(memory, object + layout->g.start_pc)))
        go_marking_scan_record(marking, object, &marking->layout->g_pointers);
    else
        go_marking_scan(marking, object, object + size);
}
