#include "tools/analyze/hang/futex_wait.h"

#include "arch/code_patterns.h"
#include "tools/analyze/hang/glibc_wait.h"
#include "tools/analyze/hang/musl_wait.h"

#include <linux/futex.h>

/* Libraries that call futex() themselves are known only by a part of a function's symbol. None records an owner. */
static const struct {
    const char *symbol;
    const char *words;
    enum wait_kind kind;
    bool is_parked;
} others[] = {
    {"5Mutex14lock_contended", "mutex", WAIT_MUTEX}, /* Rust */
    {"8RawMutex9lock_slow", "mutex", WAIT_MUTEX},
    {"6RwLock14read_contended", "read-write lock", WAIT_READ_WRITE_LOCK},
    {"6RwLock15write_contended", "read-write lock", WAIT_READ_WRITE_LOCK},
    {"7Condvar4wait", "condition variable", WAIT_CONDITION, true},
    {"7Condvar12wait_timeout", "condition variable", WAIT_CONDITION, true},
    {"4sync4mpmc", "channel", WAIT_CONDITION, true},
    {"4sync4mpsc", "channel", WAIT_CONDITION, true},
    {"g_mutex_lock", "mutex", WAIT_MUTEX}, /* GLib */
    {"g_cond_wait", "condition variable", WAIT_CONDITION},
    {"_M_futex_wait_until", "future", WAIT_CONDITION}, /* libstdc++ */
    {"__cxa_guard_acquire", "one-time initialization", WAIT_ONCE},
};

/* Go, Rust and others make the call themselves or through syscall(), and their words mean other things. */
static bool is_made_by_library(const struct futex *futex)
{
    const struct frame *frame = futex->stack->items;
    if (!frame->module || !(futex->library->is_static || c_library_is_module(frame->module)))
        return false;
    if (*frame_symbol(frame))
        return !string_equals(frame_symbol(frame), "syscall");
    /* musl makes its own calls through just such a function. */
    uint8_t code[ANY_CALL_REACH];
    return futex->library->kind == LIBRARY_MUSL ||
           !snapshot_read(futex->snapshot, frame_pc(frame) - sizeof code, code, sizeof code) ||
           !code_makes_any_call(code);
}

static struct wait classify(const struct futex *futex)
{
    struct wait wait;
    if (futex->stack->count && is_made_by_library(futex) &&
        ((futex->library->kind == LIBRARY_GLIBC && glibc_wait_examine(futex, &wait)) ||
         (futex->library->kind == LIBRARY_MUSL && musl_wait_examine(futex, &wait))))
        return wait;
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        if (futex_is_within(futex, others[index].symbol)) {
            wait = futex_object(futex, others[index].kind, others[index].words, futex->address);
            wait.is_parked = others[index].is_parked;
            return wait;
        }
    }
    return futex_object(futex, WAIT_FUTEX, "futex", futex->address);
}

/* Shared memory has a path, even if it is anonymous. */
static bool is_in_private_memory(const struct futex *futex)
{
    const struct region *region = snapshot_region_at(futex->snapshot, futex->address);
    return region && !region->is_shared &&
           (region->path[0] != '/' || space_module_at(futex->snapshot->space, futex->address));
}

struct wait futex_wait_examine(struct snapshot *snapshot, const struct c_library *library, const struct thread *thread,
                               const struct stack *stack)
{
    uint64_t arguments[ARGUMENT_REGISTERS];
    thread_call_arguments(thread, arguments);
    struct futex futex = {snapshot,
                          library,
                          stack,
                          .address = arguments[0],
                          .expected = arguments[2],
                          .command = (int)arguments[1] & FUTEX_CMD_MASK,
                          .is_private = arguments[1] & FUTEX_PRIVATE_FLAG,
                          .is_timed = arguments[3] != 0,
                          .is_by_real_time = arguments[1] & FUTEX_CLOCK_REALTIME};
    /* The kernel will find that the word has changed, and let the thread go on. */
    uint32_t value = 0;
    bool compares = futex.command == FUTEX_WAIT || futex.command == FUTEX_WAIT_BITSET;
    bool is_ending =
        compares && snapshot_read(snapshot, futex.address, &value, sizeof value) && value != futex.expected;
    struct wait wait = classify(&futex);
    if (is_ending && wait_is_for_lock(&wait) && wait.address && !wait.owner)
        return (struct wait){WAIT_NONE};
    wait.is_timed = futex.is_timed;
    wait.needs_own_thread = !futex.is_timed && !is_ending && (futex.is_private || is_in_private_memory(&futex));
    return wait;
}
