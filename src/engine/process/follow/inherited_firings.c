#include "engine/process/follow/inherited_firings.h"

#include "engine/process/patch/parked_contexts.h"
#include "engine/process/storage/memory_swap.h"

struct child {
    const struct process_engine *engine;
    struct process *process;
    const struct addresses *addresses;
    struct stack_locks locks;
    bool is_cut_off;
};

/* The child's own have no id in them, since its gate is new. */
static size_t count_locks(struct child *child, int memory, bool are_inherited)
{
    size_t count = 0;
    stack_locks_read(child->engine, child->addresses, memory, &child->locks);
    VECTOR_EACH(lock, &child->locks)
        count += lock->holder && (lock->holder >> 32 != 0) == are_inherited;
    return count;
}

static struct error *settle(struct injector *injector, void *context)
{
    struct child *child = context;
    struct resume_point_counter contexts = {child->addresses->code, child->engine->code_size_limit};
    const struct resume_point_visitor visitor = resume_points_counting(&contexts);
    SCOPED(descriptor_close) int memory = -1;
    TRY(process_open_memory(child->process, &memory));
    TRY(resume_points_visit(child->process, injector, &visitor));
    enum parked_outlook outlook = parked_contexts_foresee(child->process, false);
    if (outlook == PARKED_SEARCHED)
        TRY(parked_contexts_visit(child->process, injector, &visitor));
    child->is_cut_off = outlook == PARKED_UNKNOWN || contexts.count > count_locks(child, memory, false);
    if (child->is_cut_off)
        return memory_swap_cut_off(child->engine, child->addresses, injector);
    VECTOR_EACH(lock, &child->locks)
        if (lock->holder >> 32)
            injector_write(injector, stack_lock_address(child->addresses, lock - child->locks.items),
                           &(struct rt_stack_lock){0}, sizeof *lock);
    return NULL;
}

struct error *inherited_firings_end(const struct process_engine *engine, struct process *process,
                                    const struct addresses *addresses, bool *is_cut_off)
{
    SCOPED(descriptor_close) int memory = -1;
    struct child child = {engine, process, addresses};
    TRY(process_open_memory(process, &memory));
    struct error *error = count_locks(&child, memory, true) ? injector_run(process, settle, &child) : NULL;
    *is_cut_off = child.is_cut_off;
    arena_free(&child.locks.arena);
    return error;
}
