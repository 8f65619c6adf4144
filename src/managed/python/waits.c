#include "managed/python/waits.h"

#include "base/text.h"
#include "machine/stack_frame.h"

#include <inttypes.h>

/* These structures are in no header. What is read from them is believed only where it names a known thread or object.
 */
enum {
    LOCK_INSIDE = 16,      /* of Lock and RLock: the lock itself, or a pointer to it */
    RLOCK_OWNER = 24,      /* an ident */
    PARKED_FOR_BEFORE = 8, /* from 3.13 a waiter has a semaphore of its own, after the address that it waits for */
    HANDLE_IDENT = 32,
    HANDLE_EVENT = 57,
};
enum { MOST_SLOTS = 1 << 13, LONGEST_METHOD_NAME = 16 };

static const struct python_thread *thread_by_ident(const struct python *python, uint64_t ident)
{
    VECTOR_EACH(thread, &python->threads)
        if ((*thread)->ident == ident)
            return *thread;
    return NULL;
}

/* The GIL starts with the interval between switches, in microseconds. */
static struct managed_wait wait_for_gil(struct python *python, uint64_t condition)
{
    uint64_t gil = condition - PYTHON_GIL_CONDITION;
    uint64_t holder = python_word(&python->memory, gil + PYTHON_GIL_HOLDER);
    uint32_t locked = python_int(&python->memory, gil + PYTHON_GIL_LOCKED);
    VECTOR_EACH(thread, &python->threads)
        if ((*thread)->state == holder && locked <= 1 && python_word(&python->memory, gil) <= UINT32_MAX)
            return (struct managed_wait){MANAGED_WAIT_TURN, "the GIL", gil, locked ? (*thread)->id : 0};
    return (struct managed_wait){MANAGED_WAIT_NONE};
}

/* A block that has been freed starts with a link where an object has its count of references. */
static bool is_lock(struct python_memory *memory, uint64_t object)
{
    return (python_is_a(memory, object, "_thread.lock") || python_is_a(memory, object, "_thread.RLock")) &&
           python_word(memory, object) - 1 < UINT32_MAX;
}

/* The object of a method written in C, if `value` is one; otherwise `value`. */
static uint64_t unbound(struct python_memory *memory, uint64_t value)
{
    return python_is_a(memory, value, "builtin_function_or_method") ? python_word(memory, value + PYTHON_BUILTIN_SELF)
                                                                    : value;
}

/* The Lock or RLock that has `inside`. Where that lies elsewhere, the caller's frame has the object or its method. */
static uint64_t find_lock(struct python *python, const struct python_thread *thread, uint64_t inside)
{
    struct python_memory *memory = &python->memory;
    if (memory->layout->minor >= 13 && is_lock(memory, inside - LOCK_INSIDE))
        return inside - LOCK_INSIDE;
    if (!thread->frames.count)
        return 0;
    const struct python_frame *frame = thread->frames.items;
    uint64_t slot = frame->values + WORD_BYTES * frame->value_room;
    for (size_t count = 0; slot > frame->locals && count < MOST_SLOTS; count++) {
        slot -= WORD_BYTES;
        uint64_t object = unbound(memory, python_reference(memory, slot));
        if (is_lock(memory, object) && python_word(memory, object + LOCK_INSIDE) == inside)
            return object;
    }
    return 0;
}

static bool is_exit(struct python_memory *memory, uint64_t definition)
{
    const char *name = snapshot_string(memory->snapshot, python_word(memory, definition), LONGEST_METHOD_NAME);
    return name && string_equals(name, "__exit__");
}

/* The object of the `with` statement that has left its __exit__ in this slot; or 0. From 3.14 that takes two slots. */
static uint64_t entered_at(struct python_memory *memory, uint64_t slot)
{
    uint64_t value = python_reference(memory, slot);
    if (python_is_a(memory, value, "builtin_function_or_method"))
        return is_exit(memory, python_word(memory, value + PYTHON_BUILTIN_DEFINITION)) ? unbound(memory, value) : 0;
    return python_is_a(memory, value, "method_descriptor") &&
                   is_exit(memory, python_word(memory, value + PYTHON_DESCRIPTOR_DEFINITION))
               ? python_reference(memory, slot + WORD_BYTES)
               : 0;
}

static bool is_in_condition_wait(const struct managed_frame *frame)
{
    return python_frame_is(frame, "threading.py", "Condition.wait");
}

/* Condition.wait() lets go of the condition's lock, though its caller is still inside the `with`. */
static uint64_t lock_let_go(struct python *python, const struct python_thread *thread)
{
    for (size_t index = 0; index < thread->frames.count; index++)
        if (is_in_condition_wait(&thread->managed.frames.items[index]))
            return python_attribute(&python->memory,
                                    python_reference(&python->memory, thread->frames.items[index].locals), "_lock");
    return 0;
}

/* A Lock records no owner, so this goes by who is inside a `with` on it. If several are, it was released in between. */
static void find_holders(struct python *python)
{
    static struct python_thread several;
    struct python_memory *memory = &python->memory;
    python->has_holders = true;
    VECTOR_EACH(each, &python->threads) {
        uint64_t let_go = lock_let_go(python, *each);
        VECTOR_EACH(frame, &(*each)->frames) {
            for (uint64_t index = 0; index < frame->live_values && memory->budget; index++) {
                uint64_t object = entered_at(memory, frame->values + WORD_BYTES * index);
                if (!object || object == let_go)
                    continue;
                void **holder = table_slot(&python->holders, &memory->snapshot->arena, &object, sizeof object);
                *holder = !*holder || *holder == *each ? *each : &several;
            }
        }
    }
}

/* Before 3.13, a thread is joined by taking a lock that is released as it ends. */
static const struct python_thread *thread_that_ends(struct python *python, uint64_t lock)
{
    struct python_memory *memory = &python->memory;
    if (!memory->layout->thread_end_lock)
        return NULL;
    VECTOR_EACH(thread, &python->threads) {
        uint64_t reference = python_word(memory, (*thread)->state + memory->layout->thread_end_lock);
        if (reference && python_word(memory, reference + PYTHON_WEAK_REFERENT) == lock)
            return *thread;
    }
    return NULL;
}

static struct managed_wait join_of(const struct python_thread *joined, uint64_t address)
{
    return (struct managed_wait){MANAGED_WAIT_JOIN, "the end of a thread", address, joined->id};
}

static struct managed_wait wait_for_lock(struct python *python, const struct python_thread *thread, uint64_t lock)
{
    struct python_memory *memory = &python->memory;
    bool is_recursive = python_is_a(memory, lock, "_thread.RLock");
    if (!is_recursive && !python->has_holders)
        find_holders(python);
    const struct python_thread *holder = is_recursive ? thread_by_ident(python, python_word(memory, lock + RLOCK_OWNER))
                                                      : table_find(&python->holders, &lock, sizeof lock);
    const char *name = NULL;
    for (size_t index = 0; !name && index < thread->frames.count; index++)
        if (!index || thread->frames.items[index].globals != thread->frames.items[index - 1].globals)
            name = python_key_of(memory, thread->frames.items[index].globals, lock);
    struct arena *arena = &memory->snapshot->arena;
    const char *words = arena_format(arena, "%s %s", is_recursive ? "RLock" : "Lock",
                                     name ? name : arena_format(arena, "0x%" PRIx64, lock));
    return (struct managed_wait){MANAGED_WAIT_LOCK, words, lock, holder ? holder->id : 0};
}

struct managed_wait python_wait_of(struct python *python, const struct python_thread *thread, struct native_wait native)
{
    struct python_memory *memory = &python->memory;
    struct managed_wait wait = {MANAGED_WAIT_NONE};
    uint64_t address = native.address;
    if (native.kind == NATIVE_CONDITION)
        return wait_for_gil(python, address);
    if (!thread)
        return wait;
    uint64_t parked_for = memory->layout->minor >= 13 ? python_word(memory, address - PARKED_FOR_BEFORE) : 0;
    uint64_t lock = find_lock(python, thread, address) ?: parked_for ? find_lock(python, thread, parked_for) : 0;
    const struct python_thread *joined =
        lock         ? thread_that_ends(python, lock)
        : parked_for ? thread_by_ident(python, python_word(memory, parked_for - HANDLE_EVENT + HANDLE_IDENT))
                     : NULL;
    if (joined)
        return join_of(joined, lock ? lock : parked_for);
    if (!lock)
        return wait;
    /* Each waiter for a condition, an event or a queue has a Lock that it has taken itself, for another to release. */
    uint64_t condition = thread->frames.count && is_in_condition_wait(thread->managed.frames.items)
                             ? python_reference(memory, thread->frames.items->locals)
                             : 0;
    if (condition && python_attribute(memory, condition, "_lock") != lock)
        return (struct managed_wait){MANAGED_WAIT_CONDITION,
                                     arena_format(&memory->snapshot->arena, "Condition 0x%" PRIx64, condition),
                                     condition};
    return wait_for_lock(python, thread, lock);
}
