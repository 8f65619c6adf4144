#include "engine/process/resumption.h"

#include "target/space.h"

#include <stdlib.h>
#include <sys/uio.h>

enum { STACK_REACH = 1 << 20, CHUNK = 32 << 10, STACKS_PER_THREAD = 4, VDSO_WORDS = 32 };

/* A signal frame holds rsp, rip, the flags and then this word, which is cs, gs, fs and ss. */
#define SEGMENTS UINT64_C(0x002b000000000033)
enum { RSP_BEFORE = 3, RIP_BEFORE = 2 };

struct scan {
    struct space *space;
    const struct injector *injector;
    void (*visit)(void *context, uint64_t *address);
    void *context;
    uint64_t *words;
};

/* Reads as the thread itself could, and so stops at the guard page below the next stack. Returns how many words. */
static size_t read_stack(pid_t thread, uint64_t start, uint64_t *words)
{
    size_t done = 0;
    for (ssize_t length = 1; length > 0 && done<STACK_REACH; done += length> 0 ? length : 0) {
        struct iovec local = {(char *)words + done, CHUNK};
        struct iovec remote = {(void *)(start + done), CHUNK}; /* NOLINT(performance-no-int-to-ptr) */
        length = process_vm_readv(thread, &local, 1, &remote, 1, 0);
    }
    return done / sizeof *words;
}

static void visit_point(const struct scan *scan, uint64_t *address, uint64_t stack)
{
    const struct module *module = space_module_at(scan->space, *address);
    uint64_t words[VDSO_WORDS];
    if (module && module->is_vdso && injector_read(scan->injector, stack, words, sizeof words))
        for (size_t index = 0; index < VDSO_WORDS; index++)
            scan->visit(scan->context, &words[index]);
    scan->visit(scan->context, address);
}

/* A frame that was left behind in memory that is now uninitialised looks the same, and changing it does no harm.
 * Returns another stack that a frame leads to, as one on an alternate signal stack does; or 0. */
static uint64_t scan_stack(const struct scan *scan, pid_t thread, uint64_t start)
{
    start &= ~(uint64_t)7;
    size_t count = read_stack(thread, start, scan->words);
    uint64_t other = 0;
    for (size_t index = RSP_BEFORE; index < count; index++) {
        if (scan->words[index] != SEGMENTS)
            continue;
        uint64_t address = scan->words[index - RIP_BEFORE];
        visit_point(scan, &address, scan->words[index - RSP_BEFORE]);
        if (address != scan->words[index - RIP_BEFORE])
            injector_write(scan->injector, start + (index - RIP_BEFORE) * sizeof address, &address, sizeof address);
        if (!other && scan->words[index - RSP_BEFORE] - start >= count * sizeof address)
            other = scan->words[index - RSP_BEFORE];
    }
    return other;
}

struct error *resumptions_visit(struct process *process, const struct injector *injector,
                                void (*visit)(void *context, uint64_t *address), void *context)
{
    SCOPED(memory_release) uint64_t *words = memory_resize(NULL, STACK_REACH + CHUNK, 1);
    const struct scan scan = {process_space(process), injector, visit, context, words};
    VECTOR_EACH(thread, injector_threads(injector)) {
        struct user_regs_struct registers;
        TRY(freeze_get_registers(thread->id, &registers));
        uint64_t address = registers.rip;
        visit_point(&scan, &address, registers.rsp);
        if (address != registers.rip) {
            registers.rip = address;
            TRY(freeze_set_registers(thread->id, &registers));
        }
        uint64_t stack = registers.rsp;
        for (int count = 0; stack && count < STACKS_PER_THREAD; count++)
            stack = scan_stack(&scan, thread->id, stack);
    }
    return NULL;
}
