#include "managed/node/waits.h"

#include "base/text.h"
#include "machine/v8_frames.h"

#include <inttypes.h>
#include <sys/syscall.h>

enum { DEEPEST_IDLE = 10, WAIT_ARRAY = 0, WAIT_INDEX = 1 };

/* A thread of a pool that has work is deeper than this, or does not wait in libuv. From Node 22 they have names, which
 * serve where the symbols have been stripped. */
static bool is_idle(const struct thread *thread, const struct stack *stack)
{
    static const struct {
        const char *function, *name, *wait;
    } kinds[] = {
        {"PlatformWorkerThread", "V8Worker", "uv_cond_wait"},
        {"DelayedTaskScheduler", "DelayedTaskSche", "uv_run"},
        {"StartIoThreadMain", "SignalInspector", "uv_sem_wait"},
        {NULL, "libuv-worker", "uv_cond_wait"},
    };
    for (size_t index = 0; index < COUNT_OF(kinds) && stack->count <= DEEPEST_IDLE; index++) {
        const struct frame *wait = node_find_frame(stack, stack->count, kinds[index].wait);
        if (!wait || wait + 1 == stack->items + stack->count)
            continue;
        if (string_ends_with(thread->name, kinds[index].name) ||
            (kinds[index].function ? node_find_frame(stack, stack->count, kinds[index].function) != NULL
                                   : string_equals(frame_symbol(wait + 1), "worker")))
            return true;
    }
    return false;
}

/* The frame from which V8 calls a builtin of C++ has the function and its arguments. */
static struct managed_wait read_atomics_wait(struct node *node, const struct frame *exit)
{
    struct v8_memory *memory = &node->memory;
    const struct v8_layout *layout = &node->layout;
    uint64_t frame = exit->registers.values[DWARF_FP];
    uint64_t arguments = frame + (uint64_t)WORD_BYTES * V8_BUILTIN_ARGUMENTS;
    uint64_t target = v8_integer(memory, frame + (uint64_t)WORD_BYTES * V8_BUILTIN_TARGET, WORD_BYTES);
    uint64_t array = v8_integer(memory, arguments + (uint64_t)WORD_BYTES * WAIT_ARRAY, WORD_BYTES);
    uint64_t index = v8_integer(memory, arguments + (uint64_t)WORD_BYTES * WAIT_INDEX, WORD_BYTES);
    const char *name = v8_function_name(memory, v8_field(memory, target, WORD_BYTES * layout->walk.function_shared));
    if (v8_integer(memory, v8_slot_address(frame, V8_SLOT_TYPE), WORD_BYTES) != 2 * layout->told.builtin_exit_frame ||
        !string_equals(name ?: "", "wait") || v8_type(memory, array) != layout->told.typed_array_type)
        return (struct managed_wait){MANAGED_WAIT_NONE};
    struct arena *arena = &memory->snapshot->arena;
    uint64_t data = v8_field(memory, array, layout->told.typed_array_data);
    const char *item = (uint32_t)index ? "an item" : arena_format(arena, "item %" PRIu64, index >> 32);
    return (struct managed_wait){
        MANAGED_WAIT_LOCK, arena_format(arena, "Atomics.notify() on %s of the array at 0x%" PRIx64, item, data), data};
}

static bool has_timeout(const struct thread *thread)
{
    return thread_system_call_argument(&thread->registers, 3) != 0;
}

struct managed_wait node_wait_of(struct node *node, const struct thread *thread, const struct stack *stack,
                                 struct native_wait native)
{
    size_t count = node_count_native(node, stack);
    if (native.kind == NATIVE_NONE)
        return (struct managed_wait){MANAGED_WAIT_NONE};
    if (count == stack->count && is_idle(thread, stack))
        return (struct managed_wait){MANAGED_WAIT_IDLE, "work", .timing = UNTIMED};
    long call = thread_unfinished_call(thread);
    if (count == stack->count || (call != SYS_futex && call != SYS_restart_syscall))
        return (struct managed_wait){MANAGED_WAIT_NONE};
    struct managed_wait wait = read_atomics_wait(node, &stack->items[count]);
    if (!wait.kind && node_find_frame(stack, count, "14FutexEmulation"))
        wait = (struct managed_wait){MANAGED_WAIT_LOCK, "a notify from WebAssembly or Atomics"};
    /* With a timeout, it is how JavaScript sleeps. */
    if (wait.kind && has_timeout(thread))
        wait.kind = MANAGED_WAIT_CONDITION;
    wait.timing = has_timeout(thread) ? TIMED : UNTIMED;
    return wait;
}
