#include "engine/process/patch/resume_points.h"

#include "target/space.h"

#include <stdlib.h>
#include <sys/uio.h>

enum { CHUNK = 32 << 10, STACKS_PER_THREAD = 4, VDSO_WORDS = 32 };

struct scan {
    struct space *space;
    const struct injector *injector;
    const struct resume_point_visitor *visitor;
    uint64_t *words;
};

/* Reads as the thread itself could, and so stops at the guard page below the next stack. Returns how many words. */
static size_t read_stack(pid_t thread, uint64_t start, uint64_t *words)
{
    size_t done = 0;
    for (ssize_t length = 1; length > 0 && done<HANDLER_REACH; done += length> 0 ? length : 0) {
        struct iovec local = {(char *)words + done, CHUNK};
        struct iovec remote = {(void *)(start + done), CHUNK}; /* NOLINT(performance-no-int-to-ptr) */
        length = process_vm_readv(thread, &local, 1, &remote, 1, 0);
    }
    return done / sizeof *words;
}

/* arch/x86_64/jit/support.S calls it through a word of its parameters. */
static bool is_return_from_vdso(const struct scan *scan, uint64_t address)
{
    enum { CALL_SIZE = 6, CALL_THROUGH_WORD = 0x15ff };
    uint16_t opcode = 0;
    return injector_read(scan->injector, address - CALL_SIZE, &opcode, sizeof opcode) && opcode == CALL_THROUGH_WORD;
}

static void visit_point(const struct scan *scan, uint64_t *address, uint64_t stack)
{
    const struct module *module = space_module_at(scan->space, *address);
    const struct resume_point_visitor *visitor = scan->visitor;
    uint64_t words[VDSO_WORDS];
    if (module && module->is_vdso && injector_read(scan->injector, stack, words, sizeof words))
        for (size_t index = 0; index < VDSO_WORDS; index++)
            if (visitor->matters(visitor->context, words[index]) && is_return_from_vdso(scan, words[index]))
                visitor->visit(visitor->context, &words[index], false);
    if (visitor->matters(visitor->context, *address))
        visitor->visit(visitor->context, address, true);
}

/* A frame that was left behind in memory that is now uninitialised looks the same, and changing it does no harm.
 * Returns another stack that a frame leads to, as one on an alternate signal stack does; or 0. */
static uint64_t scan_stack(const struct scan *scan, pid_t thread, uint64_t start)
{
    start &= ~(uint64_t)7;
    size_t count = read_stack(thread, start, scan->words);
    uint64_t other = 0;
    for (size_t index = RSP_BEFORE_SEGMENTS; index < count; index++) {
        if (scan->words[index] != SIGNAL_FRAME_SEGMENTS)
            continue;
        uint64_t address = scan->words[index - RIP_BEFORE_SEGMENTS];
        visit_point(scan, &address, scan->words[index - RSP_BEFORE_SEGMENTS]);
        if (address != scan->words[index - RIP_BEFORE_SEGMENTS])
            injector_write(scan->injector, start + (index - RIP_BEFORE_SEGMENTS) * sizeof address, &address,
                           sizeof address);
        if (!other && scan->words[index - RSP_BEFORE_SEGMENTS] - start >= count * sizeof address)
            other = scan->words[index - RSP_BEFORE_SEGMENTS];
    }
    return other;
}

struct error *resume_points_visit(struct process *process, const struct injector *injector,
                                  const struct resume_point_visitor *visitor)
{
    SCOPED(memory_release) uint64_t *words = memory_resize(NULL, HANDLER_REACH + CHUNK, 1);
    const struct scan scan = {process_space(process), injector, visitor, words};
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
