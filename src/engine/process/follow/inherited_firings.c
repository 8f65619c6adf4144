#include "engine/process/follow/inherited_firings.h"

#include "engine/process/patch/mappings.h"
#include "engine/process/patch/parked_contexts.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct child {
    const struct process_engine *engine;
    struct process *process;
    const struct addresses *addresses;
    struct rt_stack_lock *locks;
    bool is_cut_off;
};

static uint64_t lock_address(const struct child *child, size_t index)
{
    return child->addresses->gate + sizeof(struct rt_gate) + index * sizeof(struct rt_stack_lock);
}

/* The child's own have no id in them, since its gate is new. */
static size_t count_locks(const struct child *child, int memory, bool are_inherited)
{
    size_t count = 0;
    (void)!pread(memory, child->locks, child->engine->stack_count * sizeof *child->locks,
                 (off_t)lock_address(child, 0));
    for (size_t index = 0; index < child->engine->stack_count; index++)
        count += child->locks[index].holder && (child->locks[index].holder >> 32 != 0) == are_inherited;
    return count;
}

/* A firing comes to a harmless end in memory that is all zeroes. */
static struct error *cut_off(struct child *child, struct injector *injector)
{
    const struct addresses *addresses = child->addresses;
    int theirs = -1;
    SCOPED(descriptor_close) int ours = memfd_create(DATA_FILE_NAME, MFD_CLOEXEC);
    child->is_cut_off = true;
    injector_write(injector, addresses->gate, &(uint32_t){RT_GATE_CLOSED}, sizeof(uint32_t));
    if (ours < 0 || ftruncate(ours, (off_t)child->engine->data_size) != 0)
        return error_system(errno, "cannot allocate memory for a child");
    TRY(injector_pass(injector, &ours, 1, &theirs));
    struct error *error = INJECT(injector, mmap, NULL, addresses->data, child->engine->data_size,
                                 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, theirs, 0);
    error_free(error ? NULL
                     : INJECT(injector, madvise, NULL, addresses->data, child->engine->data_size, MADV_DONTDUMP));
    return error_first(error, INJECT(injector, close, NULL, theirs));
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
    if (outlook == PARKED_UNKNOWN || contexts.count > count_locks(child, memory, false))
        return cut_off(child, injector);
    for (size_t index = 0; index < child->engine->stack_count; index++)
        if (child->locks[index].holder >> 32)
            injector_write(injector, lock_address(child, index), &(struct rt_stack_lock){0}, sizeof *child->locks);
    return NULL;
}

struct error *inherited_firings_end(const struct process_engine *engine, struct process *process,
                                    const struct addresses *addresses, bool *is_cut_off)
{
    SCOPED(memory_release) struct rt_stack_lock *locks = memory_allocate(engine->stack_count, sizeof *locks);
    SCOPED(descriptor_close) int memory = -1;
    struct child child = {engine, process, addresses, locks};
    TRY(process_open_memory(process, &memory));
    struct error *error = count_locks(&child, memory, true) ? injector_run(process, settle, &child) : NULL;
    *is_cut_off = child.is_cut_off;
    return error;
}
