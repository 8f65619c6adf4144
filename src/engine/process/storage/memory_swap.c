#include "engine/process/storage/memory_swap.h"

#include "engine/process/assemble.h"
#include "probe/goroutine.h"
#include "probe/slots/homes.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void stack_locks_read(const struct process_engine *engine, const struct addresses *addresses, int memory,
                      struct stack_locks *out)
{
    uint64_t used = UINT64_MAX - 1;
    (void)!pread(memory, &used, sizeof used, (off_t)(addresses->gate + offsetof(struct rt_gate, lock_bits)));
    out->count = smaller(engine->stack_count, used / sizeof *out->items + 1);
    out->items = ARENA_ARRAY(&out->arena, struct rt_stack_lock, out->count);
    (void)!pread(memory, out->items, out->count * sizeof *out->items, (off_t)stack_lock_address(addresses, 0));
}

static struct error *swap(const struct process_engine *engine, const struct addresses *addresses,
                          struct injector *injector, int ours)
{
    int theirs = -1;
    TRY(injector_pass(injector, &ours, 1, &theirs));
    struct error *error = INJECT(injector, mmap, NULL, addresses->data, engine->data_size, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_FIXED, theirs, 0);
    error_free(error ? NULL : INJECT(injector, madvise, NULL, addresses->data, engine->data_size, MADV_DONTDUMP));
    return error_first(error, INJECT(injector, close, NULL, theirs));
}

struct error *memory_swap_cut_off(const struct process_engine *engine, const struct addresses *addresses,
                                  struct injector *injector)
{
    SCOPED(descriptor_close) int ours = memfd_create(DATA_FILE_NAME, MFD_CLOEXEC);
    injector_write(injector, addresses->gate, &(uint32_t){RT_GATE_CLOSED}, sizeof(uint32_t));
    if (ours < 0 || ftruncate(ours, (off_t)engine->data_size) != 0)
        return error_system(errno, "cannot allocate memory for a process that is followed no further");
    return swap(engine, addresses, injector, ours);
}

struct move {
    const struct process_engine *from, *to;
    const struct slot_table *table;
    pid_t process;
    struct table threads;
};

static struct rt_slot *slot_in(const struct process_engine *engine, const struct slot_table *table, uint64_t index)
{
    return (struct rt_slot *)(engine->engine.memory + engine->slots_offset + table->start + index * table->slot_size);
}

static bool is_of_process(const struct move *move, const struct rt_slot *slot)
{
    const struct engine_setup *setup = &move->from->setup;
    const struct rt_variable_key *key = (const struct rt_variable_key *)(slot + 1);
    if (rt_process_of_goroutine(key->thread))
        return rt_process_of_goroutine(key->thread) == (uint64_t)move->process;
    return key->thread
               ? table_find(&move->threads, &key->thread, sizeof key->thread) != NULL
               : key->variable < setup->plan->compilation->program->variables.count &&
                     setup->is_by_process[key->variable] && *(const uint64_t *)(key + 1) == (uint64_t)move->process;
}

/* It goes to its home, as a key does whose first choices are taken: see probe/slots/slots.h. That choice is this slot
 * or the one before, or else it is marked in the old table. */
static void move_slot(const struct move *move, uint64_t index)
{
    const struct slot_table *table = move->table;
    struct rt_slot *old = slot_in(move->from, table, index);
    uint64_t home = slot_home(old->tag, table->homes);
    uint32_t *reach = &slot_in(move->to, table, home)->reach;
    for (uint32_t distance = 0; distance < table->window; distance++) {
        struct rt_slot *new = slot_in(move->to, table, home + distance);
        if (!__atomic_compare_exchange_n(&new->tag, &(uint32_t){0}, RT_SLOT_FILLING, false, __ATOMIC_SEQ_CST,
                                         __ATOMIC_RELAXED))
            continue;
        memcpy(new + 1, old + 1, table->slot_size - sizeof *old);
        uint32_t known = *reach;
        for (unsigned attempt = 0; attempt < RT_SLOT_WINDOW && known % RT_SLOT_OVERFLOWED <= distance; attempt++)
            __atomic_compare_exchange_n(reach, &known, (known & RT_SLOT_OVERFLOWED) + distance + 1, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
        for (uint64_t choice = index - (index > 0); choice <= index; choice++)
            __atomic_fetch_or(&slot_in(move->to, table, choice)->reach, RT_SLOT_OVERFLOWED, __ATOMIC_SEQ_CST);
        __atomic_store_n(&new->tag, old->tag, __ATOMIC_RELEASE);
        __atomic_store_n(&old->tag, 0, __ATOMIC_RELEASE);
        return;
    }
    __atomic_fetch_add(
        &((struct rt_lane *)(move->to->engine.memory + move->to->engine.layout.lanes))->drops[RT_DROP_VARIABLE], 1,
        __ATOMIC_RELAXED);
}

/* Most of a table has never been touched, and reading it would give it pages. */
static void move_table(const struct move *move)
{
    const struct slot_table *table = move->table;
    off_t start = (off_t)(move->from->slots_offset + table->start);
    for (uint64_t index = 0; index < table->count;) {
        off_t data = lseek(move->from->data_file, start + (off_t)(index * table->slot_size), SEEK_DATA);
        if (data < 0)
            return;
        uint64_t end =
            (lseek(move->from->data_file, data, SEEK_HOLE) - start + table->slot_size - 1) / table->slot_size;
        for (index = (data - start) / table->slot_size; index < smaller(end, table->count); index++) {
            const struct rt_slot *slot = slot_in(move->from, table, index);
            if (slot->reach & RT_SLOT_OVERFLOWED)
                __atomic_fetch_or(&slot_in(move->to, table, index)->reach, RT_SLOT_OVERFLOWED, __ATOMIC_SEQ_CST);
            if (slot->tag & RT_SLOT_IN_USE && is_of_process(move, slot))
                move_slot(move, index);
        }
    }
}

/* A probe stack remembers the scratch area that it had last, which is not ready for use in the other memory. */
struct error *memory_swap_to(const struct process_engine *from, const struct process_engine *to,
                             const struct tracee *tracee, struct injector *injector)
{
    const struct addresses *addresses = &tracee->addresses;
    struct stack_locks locks = {0};
    struct move move = {from, to, .process = process_id(tracee->process)};
    TRY(swap(to, addresses, injector, to->data_file));
    stack_locks_read(from, addresses, tracee->memory, &locks);
    for (size_t index = 0; index < locks.count; index++)
        injector_write(injector,
                       assemble_first_stack(from, addresses) + index * assemble_stack_size(from, addresses->is_go) +
                           offsetof(struct rt_stack_head, scratch),
                       &(uint64_t){0}, sizeof(uint64_t));
    VECTOR_EACH(thread, injector_threads(injector))
        *table_slot(&move.threads, &locks.arena, &(uint64_t){thread->id}, sizeof(uint64_t)) = &move;
    for (size_t index = 0; index < from->setup.plan->compilation->storage.tables.count; index++) {
        move.table = &from->slots.tables[index];
        move_table(&move);
    }
    arena_free(&locks.arena);
    return NULL;
}
