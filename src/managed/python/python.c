#include "managed/python/python.h"

#include "managed/python/heap.h"
#include "managed/python/interpreters.h"
#include "managed/python/waits.h"

enum { READING_BUDGET = 256 << 20 };

static const struct python_thread *find_thread(const struct managed_process *process, const struct thread *thread)
{
    const struct python *python = process->state;
    return table_find(&python->by_id, &thread->inner_id, sizeof thread->inner_id);
}

static const struct managed_thread *thread_of(struct managed_process *process, const struct thread *thread,
                                              __attribute__((unused)) const struct stack *stack)
{
    const struct python_thread *found = find_thread(process, thread);
    return found ? &found->managed : NULL;
}

static struct managed_wait wait_of(struct managed_process *process, const struct thread *thread,
                                   struct native_wait native)
{
    if (native.kind > NATIVE_CONDITION)
        return (struct managed_wait){MANAGED_WAIT_NONE};
    return python_wait_of(process->state, find_thread(process, thread), native);
}

/* Tasks that wait are on no thread's stack, but the loop that would run them is. */
static const char *find_scheduler(const struct python *python)
{
    static const char *const schedulers[][2] = {{"asyncio", "/asyncio/"},
                                                {"gevent", "/gevent/"},
                                                {"eventlet", "/eventlet/"},
                                                {"Trio", "/trio/"},
                                                {"Twisted", "/twisted/"}};
    VECTOR_EACH(thread, &python->threads)
        VECTOR_EACH(frame, &(*thread)->managed.frames)
            for (size_t index = 0; index < COUNT_OF(schedulers); index++)
                if (strstr(frame->file, schedulers[index][1]))
                    return schedulers[index][0];
    return NULL;
}

static void read_process(struct snapshot *snapshot, struct managed_process *out)
{
    uint64_t runtime = 0;
    const struct python_layout *layout = NULL;
    out->problem = python_find(snapshot, &runtime, &layout);
    if (out->problem)
        return;

    struct python *python = out->state = ARENA_NEW(&snapshot->arena, struct python);
    python->memory = (struct python_memory){snapshot, layout, READING_BUDGET};
    if (!python_read_threads(python, runtime))
        out->problem = "the list of its threads is damaged, or is not at hand";
    VECTOR_EACH(thread, &python->threads)
        if ((*thread)->managed.is_cut && !out->problem)
            out->problem = "some are damaged, or are not at hand";
    out->unread_tasks = find_scheduler(python);
    out->thread = thread_of;
    out->wait = wait_of;
}

const struct managed_runtime python_runtime = {"Python", read_process, .heap = &python_heap_reader};
