/* The call's arguments and the memory around its address decide wherever they can, since a static program may have no
 * symbols, and since glibc's entry points often leave the stack by a tail call. The layouts are those of
 * <bits/struct_mutex.h> and <bits/struct_rwlock.h>, which cannot change because of static initialisers. */
#include "tools/analyze/hang/futex_wait.h"

#include "image/elf/demangle.h"
#include "machine/page.h"
#include "target/symbols/module_debug_info.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>

enum { KIND_ROBUST = 16, KIND_INHERIT = 32, KIND_PROTECT = 64, KIND_SHARED = 128, KIND_BITS = 0x3f3 };
enum { CONTENDED = 2, CEILING_SHIFT = 19, HIGHEST_ID = 1 << 22, LIBRARY_FRAMES = 4 };
enum { WRITE_PHASE = 1, READER_SHIFT = 3, WAITER_SHIFT = 3 };
enum { LIBRARY_STACK = 512 }; /* bytes that glibc's frames take in a wait, at most */

struct futex {
    struct snapshot *snapshot;
    const struct stack *stack;
    uint64_t address;
    uint32_t expected;
    int command;
    bool is_private;
};

static const char *name_object(struct snapshot *snapshot, const char *kind, uint64_t address)
{
    struct arena *arena = &snapshot->arena;
    const struct module *module = space_module_at(snapshot->space, address);
    if (!module)
        return arena_format(arena, "%s 0x%" PRIx64, kind, address);
    uint64_t place = address - module->bias;
    const struct elf_symbol *symbol = module->image ? module_symbol_at(module, place, NULL) : NULL;
    if (!symbol)
        return arena_format(arena, "%s %s+0x%" PRIx64, kind, module->name, place);
    const char *name = demangle_name(arena, symbol->name);
    if (place == symbol->address)
        return arena_format(arena, "%s %s", kind, name);
    return arena_format(arena, "%s %s+%" PRIu64, kind, name, place - symbol->address);
}

static struct wait wait_for(const struct futex *futex, enum wait_kind kind, const char *words, uint64_t address)
{
    return (struct wait){kind, name_object(futex->snapshot, words, address), address};
}

static bool is_within(const struct futex *futex, const char *function)
{
    for (size_t index = 0; index < smaller(futex->stack->count, LIBRARY_FRAMES); index++) {
        const char *symbol = frame_symbol(&futex->stack->items[index]);
        if (!futex->stack->items[index].is_guess && string_starts_with(symbol + strspn(symbol, "_"), function))
            return true;
    }
    return false;
}

static bool read_mutex(const struct futex *futex, uint64_t address, struct __pthread_mutex_s *out)
{
    return address % 4 == 0 && snapshot_read(futex->snapshot, address, out, offsetof(__typeof__(*out), __spins)) &&
           !(out->__kind & ~KIND_BITS);
}

static struct wait mutex_wait(const struct futex *futex, uint64_t address, const struct __pthread_mutex_s *mutex)
{
    struct wait wait = wait_for(futex, WAIT_MUTEX, "mutex", address);
    wait.is_shared = mutex->__kind & KIND_SHARED;
    wait.owner = mutex->__kind & (KIND_ROBUST | KIND_INHERIT) ? mutex->__lock & FUTEX_TID_MASK : mutex->__owner;
    return wait;
}

static bool is_awaited_mutex(const struct futex *futex, const struct __pthread_mutex_s *mutex)
{
    if (futex->command == FUTEX_LOCK_PI || futex->command == FUTEX_LOCK_PI2)
        return mutex->__kind & KIND_INHERIT;
    if (mutex->__kind & KIND_ROBUST)
        return futex->expected & FUTEX_WAITERS;
    uint32_t state = mutex->__kind & KIND_PROTECT ? futex->expected % (1 << CEILING_SHIFT) : futex->expected;
    return state == CONTENDED && mutex->__nusers > 0 && mutex->__owner > 0 && mutex->__owner <= HIGHEST_ID;
}

/* When the kernel refuses a priority-inheriting mutex, for a deadlock or a dead owner, glibc sleeps for ever on a word
 * of its own stack. A register then still points `offset` bytes into the mutex. */
static bool find_refused_mutex(const struct futex *futex, size_t offset, struct wait *out)
{
    if (futex->expected || futex->address - frame_sp(futex->stack->items) > PAGE_BYTES / 4)
        return false;
    const struct frame *first = futex->stack->items;
    for (const struct frame *frame = first; frame < first + smaller(futex->stack->count, LIBRARY_FRAMES); frame++) {
        for (unsigned number = 0; frame->module == first->module && number < DWARF_PC; number++) {
            uint64_t address = frame->registers.values[number] - offset;
            struct __pthread_mutex_s mutex;
            if (registers_have(&frame->registers, number) && read_mutex(futex, address, &mutex) &&
                (mutex.__kind & KIND_INHERIT) && mutex.__owner > 0 && mutex.__count == 1 &&
                (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner) {
                *out = mutex_wait(futex, address, &mutex);
                return true;
            }
        }
    }
    return false;
}

/* A thread waits on one of three words, and the alignment and the expected value tell which. */
static struct wait read_write_wait(const struct futex *futex)
{
    struct __pthread_rwlock_arch_t lock = {0};
    uint64_t address = futex->address;
    if (address % 8)
        address -= offsetof(__typeof__(lock), __writers_futex);
    else if (futex->expected >> READER_SHIFT == 0)
        address -= offsetof(__typeof__(lock), __wrphase_futex);
    struct wait wait = wait_for(futex, WAIT_READ_WRITE_LOCK, "read-write lock", address);
    if (snapshot_read(futex->snapshot, address, &lock, sizeof lock)) {
        wait.is_shared = lock.__shared;
        wait.owner = lock.__cur_writer;
        wait.readers = lock.__readers & WRITE_PHASE ? 0 : lock.__readers >> READER_SHIFT;
    }
    return wait;
}

/* A semaphore is a count of 0, the number of waiters, and whether it is shared. */
static bool is_semaphore(const struct futex *futex)
{
    uint64_t waiters = snapshot_integer(futex->snapshot, futex->address + 4, 4);
    return !futex->expected && futex->address % 8 == 0 && waiters > 0 && waiters <= HIGHEST_ID &&
           snapshot_integer(futex->snapshot, futex->address + 8, 4) == (futex->is_private ? 0 : FUTEX_PRIVATE_FLAG);
}

/* What pthread_cond_wait() keeps on its stack while it sleeps, for the handler that runs if the thread is cancelled. */
struct condition_waiter {
    uint64_t sequence; /* its place among the waiters, above a bit for its group */
    uint64_t condition, mutex;
};

/* Each group of waiters has a word. The two lie 32 or 40 bytes into the variable, after the number of waiters. */
static bool is_waiter(const struct futex *futex, const struct condition_waiter *waiter)
{
    uint64_t words = futex->address - waiter->sequence % 2 * sizeof(uint32_t);
    return (words - waiter->condition == 32 || words - waiter->condition == 40) && waiter->mutex &&
           snapshot_integer(futex->snapshot, words - sizeof(uint32_t), 4) >> WAITER_SHIFT &&
           snapshot_integer(futex->snapshot, waiter->condition, 8) / 2 > waiter->sequence / 2;
}

/* The layout of a condition variable differs between builds of one version of glibc, so the futex's address does not
 * give the variable's. The waiter's own record does. It is found by the handler's address, which a pointer to it
 * follows. Returns 0 if there is none. */
static uint64_t find_condition(const struct futex *futex)
{
    const struct frame *first = futex->stack->items;
    for (uint64_t place = frame_sp(first); place - frame_sp(first) < LIBRARY_STACK; place += sizeof place) {
        uint64_t handler = snapshot_integer(futex->snapshot, place, 8);
        uint64_t argument = snapshot_integer(futex->snapshot, place + 8, 8);
        struct condition_waiter waiter;
        if (argument - frame_sp(first) < LIBRARY_STACK &&
            space_module_at(futex->snapshot->space, handler) == first->module &&
            snapshot_read(futex->snapshot, argument, &waiter, sizeof waiter) && is_waiter(futex, &waiter))
            return waiter.condition;
    }
    return 0;
}

/* Go, Rust and others make the call themselves or through syscall(), and their words mean other things. */
static bool is_glibc(const struct futex *futex)
{
    const struct module *module = futex->stack->items->module;
    bool is_static = space_modules(futex->snapshot->space)->count <= 2;
    return module && !is_within(futex, "syscall") &&
           (is_static || string_starts_with(module->name, "libc") || string_starts_with(module->name, "libpthread"));
}

static struct wait classify(const struct futex *futex)
{
    struct snapshot *snapshot = futex->snapshot;
    struct wait wait = wait_for(futex, WAIT_FUTEX, "futex", futex->address);
    if (!futex->stack->count || !is_glibc(futex))
        return wait;
    uint64_t condition = find_condition(futex);
    if (condition)
        return wait_for(futex, WAIT_CONDITION, "condition variable", condition);
    if (is_within(futex, "pthread_rwlock_"))
        return read_write_wait(futex);
    pid_t joined = snapshot_pthread_id(snapshot, futex->address - PTHREAD_ID_OFFSET);
    if (joined > 0 && (uint32_t)joined == futex->expected)
        return (struct wait){WAIT_JOIN, "the end of a thread", futex->address, .owner = joined};
    struct __pthread_mutex_s mutex;
    if (read_mutex(futex, futex->address, &mutex) && is_awaited_mutex(futex, &mutex))
        return mutex_wait(futex, futex->address, &mutex);
    /* The lock of a FILE records its owner as a pthread_t. */
    pid_t writer = snapshot_pthread_id(snapshot, snapshot_integer(snapshot, futex->address + 8, 8));
    if (futex->expected == CONTENDED && writer > 0) {
        wait = wait_for(futex, WAIT_MUTEX, "stream lock", futex->address);
        wait.owner = writer;
    } else if (!find_refused_mutex(futex, offsetof(__typeof__(mutex), __kind), &wait) &&
               !find_refused_mutex(futex, 0, &wait) && !is_within(futex, "pthread_cond_") && is_semaphore(futex)) {
        wait = wait_for(futex, WAIT_SEMAPHORE, "semaphore", futex->address);
    }
    return wait;
}

struct wait futex_wait_examine(struct snapshot *snapshot, const struct thread *thread, const struct stack *stack)
{
    uint64_t arguments[ARGUMENT_REGISTERS];
    thread_call_arguments(thread, arguments);
    struct futex futex = {snapshot,
                          stack,
                          arguments[0],
                          arguments[2],
                          (int)arguments[1] & FUTEX_CMD_MASK,
                          arguments[1] & FUTEX_PRIVATE_FLAG};
    struct wait wait = classify(&futex);
    wait.is_timed = arguments[3] != 0;
    return wait;
}
