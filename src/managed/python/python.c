#include "managed/python/python.h"

#include "base/text.h"
#include "managed/python/code_tables.h"
#include "managed/python/death.h"
#include "managed/python/events.h"
#include "managed/python/exceptions.h"
#include "managed/python/heap.h"
#include "managed/python/interpreter_file.h"
#include "managed/python/interpreters.h"
#include "managed/python/sites.h"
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

static struct managed_crash crash_of(struct managed_process *process, const struct thread *thread,
                                     const struct stack *stack)
{
    return python_crash(process->state, find_thread(process, thread), stack);
}

static const struct managed_exception *exception_at(struct managed_process *process, uint64_t address)
{
    return python_exception(process->state, address);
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
    out->crash = crash_of;
    out->exception = exception_at;
}

/* The stack is unwound only if all else says so. */
static const struct thread *dying_thread(struct snapshot *snapshot)
{
    struct managed_process process = {0};
    if (!snapshot->signal.si_signo)
        read_process(snapshot, &process);
    VECTOR_EACH(thread, &snapshot->threads) {
        const struct python_thread *found =
            process.state && thread->id == snapshot->id ? find_thread(&process, thread) : NULL;
        if (!found || !python_has_died(process.state, found, NULL))
            continue;
        struct stack stack = unwind_thread(snapshot, thread);
        return python_has_died(process.state, found, &stack) ? thread : NULL;
    }
    return NULL;
}

/* As much of the path as an import would name. */
static const char *module_of(const char *file)
{
    const char *folder = strstr(file, "-packages/") ?: strstr(file, "/python3.");
    const char *slash = folder ? strchr(folder + 1, '/') : NULL;
    if (slash)
        return slash + 1;
    const char *name = basename(file);
    const char *package =
        name - file > 1 && string_equals(name, "__init__.py") ? memrchr(file, '/', name - file - 1) : NULL;
    return package ? package + 1 : name;
}

static const struct managed_interpreter interpreter = {python_describe_file, python_decode, python_line_at, module_of,
                                                       python_file_is_library};

const struct managed_runtime python_runtime = {"Python",
                                               read_process,
                                               dying_thread,
                                               .heap = &python_heap_reader,
                                               .find_sites = python_find_sites,
                                               .events = &python_events,
                                               .interpreter = &interpreter};
