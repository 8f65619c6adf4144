#include "managed/node/node.h"

#include "machine/stack_frame.h"
#include "managed/node/crash.h"
#include "managed/node/errors.h"
#include "managed/node/events.h"
#include "managed/node/frames.h"
#include "managed/node/waits.h"
#include "target/live_snapshot.h"
#include "target/process/processes.h"
#include "target/process/procfs.h"

#include <elf.h>
#include <stdlib.h>

enum { READING_BUDGET = 256 << 20, NAMING_TRIES = 3 };

static const struct managed_thread *thread_of(struct managed_process *process, const struct thread *thread,
                                              const struct stack *stack)
{
    struct node *node = process->state;
    struct arena *arena = &node->memory.snapshot->arena;
    *table_slot(&node->threads, arena, &thread->id, sizeof thread->id) = (void *)stack;
    struct managed_thread read = node_read_thread(node, stack);
    if (read.is_cut)
        process->problem = "some are damaged, or are not at hand";
    return read.frames.count || read.is_cut ? arena_copy(arena, &read, sizeof read) : NULL;
}

static struct managed_wait wait_of(struct managed_process *process, const struct thread *thread,
                                   struct native_wait native)
{
    struct node *node = process->state;
    return node_wait_of(node, thread, table_find(&node->threads, &thread->id, sizeof thread->id), native);
}

static struct managed_crash crash_of(struct managed_process *process, const struct thread *thread,
                                     const struct stack *stack)
{
    return node_crash_of(process->state, thread, stack);
}

static const struct managed_exception *exception_at(struct managed_process *process, uint64_t address)
{
    struct node *node = process->state;
    return v8_read_thrown(&node->memory, &node->lines, address);
}

static void release(struct managed_process *process)
{
    arena_free(&((struct node *)process->state)->lines.arena);
}

static struct node *open_node(struct snapshot *snapshot, const char **problem)
{
    struct node *node = ARENA_NEW(&snapshot->arena, struct node);
    node->memory = (struct v8_memory){snapshot, &node->layout, READING_BUDGET};
    return v8_layout_read(snapshot, &node->layout, problem) ? node : NULL;
}

static void read_process(struct snapshot *snapshot, struct managed_process *out)
{
    struct node *node = open_node(snapshot, &out->problem);
    if (!node) {
        out->problem = out->problem ?: "its version cannot be read";
        return;
    }
    *out = (struct managed_process){out->language,     .code = {node_step, node}, .thread = thread_of, .wait = wait_of,
                                    .crash = crash_of, .exception = exception_at, .release = release,  .state = node};
}

/* Node prints an exception that nothing has caught, and exits. */
static const struct thread *find_dying(struct snapshot *snapshot)
{
    VECTOR_EACH(thread, &snapshot->threads) {
        struct node *node = node_thread_is_failing(thread) ? open_node(snapshot, &(const char *){NULL}) : NULL;
        if (!node)
            continue;
        struct stack stack = unwind_thread_through(snapshot, thread, (struct generated_code){node_step, node});
        if (node_find_report(&stack, stack.count))
            return thread;
    }
    return NULL;
}

struct traced_node {
    struct v8_layout layout;
    struct v8_lines lines;
};

/* The random bytes that the kernel gives a program are in a page of its stack, which probes can always read. */
static void *open_jit(struct snapshot *snapshot, struct rt_jit *out, const char **problem)
{
    struct v8_layout layout;
    if (!v8_layout_read(snapshot, &layout, problem))
        return NULL;
    out->kind = RT_JIT_V8;
    out->check_address = procfs_auxiliary_value(process_directory(snapshot->process), AT_RANDOM);
    out->check_word = snapshot_integer(snapshot, out->check_address, WORD_BYTES);
    memcpy(out->layout, &layout.walk, sizeof layout.walk);
    struct traced_node *traced = memory_allocate(1, sizeof *traced);
    traced->layout = layout;
    return traced;
}

static bool are_alike(const struct managed_frames *first, const struct managed_frames *second)
{
    for (size_t index = 0; first->count == second->count && index < first->count; index++)
        if (first->items[index].identity != second->items[index].identity)
            return false;
    return first->count == second->count;
}

/* The collector may move an object between the read of a pointer and the read of what it points at, and put another in
 * its place. So names count only if a fresh reading gives them again. */
static void name_jit_frame(void *state, struct snapshot *memory, const struct rt_jit_frame *frame,
                           struct managed_frames *out)
{
    struct traced_node *traced = state;
    if (!frame->words[V8_WORD_SHARED]) {
        const char *name = v8_name_of_code(&(struct v8_memory){memory, &traced->layout}, frame);
        managed_frames_add(&memory->arena, out, (struct managed_frame){name, .is_library = true});
        return;
    }
    struct managed_frames last = {0};
    v8_name_frame(&(struct v8_memory){memory, &traced->layout, READING_BUDGET}, &traced->lines, frame, &last);
    for (unsigned tries = 0; tries < NAMING_TRIES; tries++) {
        SCOPED(snapshot_release) struct snapshot *fresh = live_snapshot_of_memory(memory->process);
        struct managed_frames again = {0};
        v8_name_frame(&(struct v8_memory){fresh, &traced->layout, READING_BUDGET}, &traced->lines, frame, &again);
        if (again.count && are_alike(&last, &again)) {
            *out = last;
            return;
        }
        last = (struct managed_frames){0};
        VECTOR_EACH(each, &again) {
            each->function = arena_string(&memory->arena, each->function);
            each->file = each->file ? arena_string(&memory->arena, each->file) : NULL;
            VECTOR_PUSH(&memory->arena, &last, *each);
        }
    }
}

static void close_jit(void *state)
{
    arena_free(&((struct traced_node *)state)->lines.arena);
    free(state);
}

static const struct managed_jit jit = {open_jit, name_jit_frame, close_jit};

const struct managed_runtime node_runtime = {
    "Node", read_process, find_dying, &jit, .find_sites = node_find_sites, .events = &node_events};
