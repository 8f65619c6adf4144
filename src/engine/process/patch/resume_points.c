#include "engine/process/patch/resume_points.h"

#include "machine/patch.h"
#include "machine/signal_frame.h"
#include "machine/thread_registers.h"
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
    for (ssize_t length = 1; length > 0 && done < HANDLER_REACH;) {
        struct iovec local = {(char *)words + done, CHUNK};
        struct iovec remote = {(void *)(start + done), CHUNK}; /* NOLINT(performance-no-int-to-ptr) */
        length = process_vm_readv(thread, &local, 1, &remote, 1, 0);
        done += length > 0 ? length : 0;
    }
    return done / sizeof *words;
}

static bool is_return_from_vdso(const struct scan *scan, uint64_t address)
{
    uint8_t bytes[CALL_THROUGH_WORD_SIZE];
    return injector_read(scan->injector, address - sizeof bytes, bytes, sizeof bytes) && is_call_through_word(bytes);
}

static void note_registers(const struct scan *scan, const uint64_t *words, size_t count)
{
    if (scan->visitor->note_registers)
        scan->visitor->note_registers(scan->visitor->context, words, count);
}

static void visit_point(const struct scan *scan, uint64_t *address, uint64_t stack, const uint64_t *registers,
                        size_t register_count)
{
    const struct module *module = space_module_at(scan->space, *address);
    const struct resume_point_visitor *visitor = scan->visitor;
    uint64_t words[VDSO_WORDS];
    bool is_in_vdso = module && module->is_vdso && injector_read(scan->injector, stack, words, sizeof words);
    for (size_t index = 0; is_in_vdso && index < VDSO_WORDS; index++) {
        if (!visitor->matters(visitor->context, words[index]) || !is_return_from_vdso(scan, words[index]))
            continue;
        note_registers(scan, registers, register_count);
        note_registers(scan, words, index);
        visitor->visit(visitor->context, &words[index], false);
    }
    if (visitor->matters(visitor->context, *address)) {
        note_registers(scan, registers, register_count);
        visitor->visit(visitor->context, address, true);
    }
}

/* A frame that was left behind in memory that is now uninitialised looks the same, and changing it does no harm.
 * Returns another stack that a frame leads to, as one on an alternate signal stack does; or 0. */
static uint64_t scan_stack(const struct scan *scan, pid_t thread, uint64_t start)
{
    start &= ~(uint64_t)7;
    size_t count = read_stack(thread, start, scan->words);
    uint64_t other = 0;
    for (size_t index = SP_BEFORE_MARK; index < count; index++) {
        if (scan->words[index] != SIGNAL_FRAME_MARK)
            continue;
        uint64_t address = scan->words[index - PC_BEFORE_MARK];
        size_t saved = smaller(index, REGISTERS_BEFORE_MARK);
        visit_point(scan, &address, scan->words[index - SP_BEFORE_MARK], &scan->words[index - saved], saved);
        if (address != scan->words[index - PC_BEFORE_MARK])
            injector_write(scan->injector, start + (index - PC_BEFORE_MARK) * sizeof address, &address, sizeof address);
        if (!other && scan->words[index - SP_BEFORE_MARK] - start >= count * sizeof address)
            other = scan->words[index - SP_BEFORE_MARK];
    }
    return other;
}

static bool is_counted(void *context, uint64_t address)
{
    const struct resume_point_counter *counter = context;
    return address - counter->start < counter->size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void count_point(void *context, uint64_t *address, bool can_change)
{
    (void)address;
    (void)can_change;
    ((struct resume_point_counter *)context)->count++;
}

struct resume_point_visitor resume_points_counting(struct resume_point_counter *counter)
{
    return (struct resume_point_visitor){is_counted, count_point, counter};
}

struct error *resume_points_visit(struct process *process, const struct injector *injector,
                                  const struct resume_point_visitor *visitor)
{
    SCOPED(memory_release) uint64_t *words = memory_resize(NULL, HANDLER_REACH + CHUNK, 1);
    const struct scan scan = {process_space(process), injector, visitor, words};
    VECTOR_EACH(thread, injector_threads(injector)) {
        struct user_regs_struct registers;
        TRY(freeze_get_registers(thread->id, &registers));
        uint64_t address = thread_pc(&registers);
        uint64_t values[GENERAL_REGISTERS];
        for (unsigned each = 0; each < GENERAL_REGISTERS; each++)
            values[each] = *thread_register(&registers, each);
        visit_point(&scan, &address, thread_sp(&registers), values, GENERAL_REGISTERS);
        if (address != thread_pc(&registers)) {
            thread_set_pc(&registers, address);
            TRY(freeze_set_registers(thread->id, &registers));
        }
        uint64_t stack = thread_sp(&registers);
        for (int count = 0; stack && count < STACKS_PER_THREAD; count++)
            stack = scan_stack(&scan, thread->id, stack);
    }
    return NULL;
}
