/* Any program that has taken a signal has old signal frames lying about: below the stack pointer, on an alternate
 * stack, and on the stacks of threads that have ended. Those are told apart from the rest, and passed over. */
#include "engine/process/patch/parked_contexts.h"

#include "engine/process/patch/mappings.h"
#include "image/elf/elf_image.h"
#include "machine/patch.h"
#include "machine/signal_frame.h"
#include "machine/thread_registers.h"
#include "target/live_snapshot.h"
#include "target/process/procfs.h"
#include "target/unwind/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* The most private memory that is searched: in any process that handles signals, and in one that seems to park
 * contexts. */
enum { SMALL_PROCESS = 16 << 20, LARGE_PROCESS = 256 << 20 };
enum { PAGES_AT_ONCE = 2048, PAGES_IN_READ = 16, WORDS_IN_PAGE = PAGE_BYTES / sizeof(uint64_t), NEAR_WORDS = 24 };
enum { ALTERNATE_STACK_DISARMS = 1U << 31 };

#define HIGHEST_CODE (UINT64_C(1) << 57)
#define LARGEST_REGION (UINT64_C(1) << 36)
#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

struct search {
    int memory, page_map;
    struct regions regions;
    const struct region *region; /* in hand */
    uint64_t budget;             /* of bytes still to be read */
    bool (*matters)(void *context, uint64_t word);
    void (*examine)(struct search *search, uint64_t place, uint64_t word);
    void *context;
    uint64_t low, high; /* no word outside these matters */
    pid_t thread;
    struct arena arena;

    /* With the process frozen */
    const struct resume_point_visitor *visitor;
    const struct injector *injector;
    struct process *process;
    struct snapshot *snapshot;
};

static void search_end(struct search *search)
{
    snapshot_release(&search->snapshot);
    descriptor_close(&search->memory);
    descriptor_close(&search->page_map);
    arena_free(&search->arena);
}

static bool read_memory(const struct search *search, uint64_t address, void *bytes, size_t length)
{
    return pread(search->memory, bytes, length, (off_t)address) == (ssize_t)length;
}

static void search_words(struct search *search, uint64_t page, const uint64_t *words)
{
    uint64_t low = search->low;
    uint64_t span = search->high - low;
    search->budget -= smaller(search->budget, PAGE_BYTES);
    for (size_t index = 0; index < WORDS_IN_PAGE; index++)
        if (words[index] - low <= span && search->matters(search->context, words[index]))
            search->examine(search, page + index * sizeof *words, words[index]);
}

/* Reading many at once is faster, but is refused for some pages and processes that the file gives. */
static void search_pages(struct search *search, uint64_t start, size_t count)
{
    uint64_t words[PAGES_IN_READ][WORDS_IN_PAGE];
    ssize_t length = process_vm_readv(search->thread, &(struct iovec){words, count * PAGE_BYTES}, 1,
                                      &(struct iovec){(void *)start, count * PAGE_BYTES}, 1, 0);
    for (ssize_t index = 0; index < (ssize_t)count && search->budget; index++)
        if (index < length / (ssize_t)PAGE_BYTES ||
            read_memory(search, start + index * PAGE_BYTES, words[index], PAGE_BYTES))
            search_words(search, start + index * PAGE_BYTES, words[index]);
}

static bool is_written(uint64_t entry)
{
    return entry & PAGE_IS_IN_USE && !(entry & PAGE_IS_OF_FILE);
}

/* Only the pages that the process has written are read, since reading the rest would allocate them. */
static void search_region(struct search *search)
{
    uint64_t entries[PAGES_AT_ONCE];
    for (uint64_t start = search->region->start; start < search->region->end; start += PAGES_AT_ONCE * PAGE_BYTES) {
        size_t count = smaller((search->region->end - start) / PAGE_BYTES, PAGES_AT_ONCE);
        ssize_t length = pread(search->page_map, entries, count * sizeof *entries, (off_t)(start / WORDS_IN_PAGE));
        count = length < 0 ? 0 : length / sizeof *entries;
        for (size_t first = 0, end = 0; first < count && search->budget; first = larger(end, first + 1)) {
            for (end = first; end < count && end - first < PAGES_IN_READ && is_written(entries[end]);)
                end++;
            if (end > first)
                search_pages(search, start + first * PAGE_BYTES, end - first);
        }
        if (!search->budget)
            return;
    }
}

static struct error *search_memory(struct search *search, struct process *process)
{
    SCOPED(procfs_release_living) struct living living = procfs_find_living(process_directory(process));
    search->page_map = openat(living.directory, "pagemap", O_RDONLY | O_CLOEXEC);
    if (search->page_map < 0)
        return error_system(errno, "cannot search the memory of process %d", process_id(process));
    search->thread = living.thread ?: process_id(process);
    TRY(process_open_memory(process, &search->memory));
    TRY(regions_read(living.directory, false, &search->arena, &search->regions));
    uint64_t our_end = 0;
    VECTOR_EACH(region, &search->regions) {
        search->region = region;
        bool is_ours = region->start - our_end <= PAGE_BYTES; /* the gate's first page, and the rest */
        our_end = string_equals(region->path, CODE_MAPPING_NAME) && !region->offset ? region->end : our_end;
        if (region->writable && !region->is_shared && !is_ours && region->end - region->start <= LARGEST_REGION)
            search_region(search);
    }
    return NULL;
}

/* A C library puts a guard below a thread's stack, and the thread's control block at its top. That starts with its own
 * address. Gives the address, or 0 for a region that is no such stack. */
static uint64_t find_control_block(const struct search *search)
{
    enum { TOP_WORDS = 2 * WORDS_IN_PAGE };
    const struct region *region = search->region;
    uint64_t words[TOP_WORDS];
    uint64_t start = region->end - sizeof words;
    if (region == search->regions.items || region[-1].end != region->start || region[-1].readable ||
        !read_memory(search, start, words, sizeof words))
        return 0;
    for (size_t index = 0; index + 2 < TOP_WORDS; index++)
        if (words[index] == start + index * sizeof *words && words[index + 2] == words[index])
            return words[index];
    return 0;
}

static bool is_main_stack(const struct region *region)
{
    return string_equals(region->path, "[stack]");
}

/* `mark` is the address of a signal frame's mark. The next signal would overwrite a frame on an alternate
 * stack, so none is parked there, unless the stack disarms itself. */
static bool is_on_alternate_stack(const struct search *search, uint64_t mark)
{
    uint64_t start = mark - SIGNAL_FRAME_MARK_OFFSET;
    stack_t stack;
    return read_memory(search, start + offsetof(ucontext_t, uc_stack), &stack, sizeof stack) &&
           start - (uintptr_t)stack.ss_sp < stack.ss_size && !(stack.ss_flags & ALTERNATE_STACK_DISARMS);
}

/* A signal frame points to the saved vector registers just above it, which the kernel marks. A later frame at nearly
 * the same place overwrites the mark. A copy of a frame points elsewhere. */
static bool is_overwritten(const struct search *search, uint64_t mark)
{
    uint64_t place = mark - SIGNAL_FRAME_MARK_OFFSET + SIGNAL_FRAME_VECTORS_OFFSET;
    uint64_t vectors = 0;
    uint32_t vectors_mark = 0;
    return read_memory(search, place, &vectors, sizeof vectors) && vectors - place < VECTORS_DISTANCE &&
           read_memory(search, vectors + VECTORS_MARK_OFFSET, &vectors_mark, sizeof vectors_mark) &&
           vectors_mark != VECTORS_MARK;
}

static bool is_mark(void *context, uint64_t word)
{
    (void)context;
    return word == SIGNAL_FRAME_MARK;
}

static void note_stray_frame(struct search *search, uint64_t place, uint64_t word)
{
    (void)word;
    if (is_main_stack(search->region) || is_on_alternate_stack(search, place) || find_control_block(search))
        return;
    *(bool *)search->context = true;
    search->budget = 0;
}

static bool has_stray_frame(struct process *process)
{
    bool has_one = false;
    SCOPED(search_end)
    struct search search = {
        -1, -1, .budget = LARGE_PROCESS, is_mark, note_stray_frame, &has_one, SIGNAL_FRAME_MARK, SIGNAL_FRAME_MARK};
    error_free(search_memory(&search, process));
    return has_one;
}

/* The C library's own two signals and those of faults preempt nothing. Signals that ask a program to end or to reload
 * could, but that is too unlikely to justify searching a large process. */
enum parked_outlook parked_contexts_foresee(struct process *process, bool is_suspected)
{
    const uint64_t harmless = BIT_OF(SIGILL) | BIT_OF(SIGABRT) | BIT_OF(SIGBUS) | BIT_OF(SIGFPE) | BIT_OF(SIGSEGV) |
                              BIT_OF(SIGSYS) | BIT_OF(__SIGRTMIN) | BIT_OF(__SIGRTMIN + 1);
    const uint64_t unlikely = BIT_OF(SIGHUP) | BIT_OF(SIGINT) | BIT_OF(SIGQUIT) | BIT_OF(SIGTERM) | BIT_OF(SIGPIPE) |
                              BIT_OF(SIGCHLD) | BIT_OF(SIGWINCH);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read_living(process_directory(process), "status", &status));
    const char *line = strstr(text_string(&status), "\nSigCgt:");
    uint64_t handled = line ? strtoull(line + strlen("\nSigCgt:"), NULL, 16) & ~harmless : 0;
    uint64_t size = (procfs_number(&status, "\nRssAnon:") + procfs_number(&status, "\nVmSwap:")) * UINT64_C(1024);
    if (process_is_held(process) || (!handled && !is_suspected))
        return PARKED_NONE;
    if (size <= SMALL_PROCESS)
        return PARKED_SEARCHED;
    if (!is_suspected && !(handled & ~unlikely && has_stray_frame(process)))
        return PARKED_NONE;
    return size <= LARGE_PROCESS ? PARKED_SEARCHED : PARKED_UNKNOWN;
}

/* The outermost frame of a thread is at the program's entry, or just after the system call that made the thread. */
static bool is_first_frame(struct snapshot *snapshot, const struct frame *frame)
{
    enum { NEAR = 64 };
    uint8_t code[NEAR];
    const struct module *module = frame->module;
    if (module && module->image && frame_pc(frame) - module->bias - elf_image_entry(module->image) < NEAR)
        return true;
    return snapshot_read(snapshot, frame_pc(frame) - sizeof code, code, sizeof code) &&
           may_hold_system_call(code, sizeof code);
}

/* A program may cut the stacks of its contexts out of a thread's own. But while the thread runs on its own, all that
 * lies below its stack pointer is dead. */
static bool runs_on_own_stack(const struct search *search, const struct thread *thread)
{
    if (thread_sp(&thread->registers) < search->region->start || thread_sp(&thread->registers) >= search->region->end)
        return false;
    struct stack stack = unwind_thread(search->snapshot, thread);
    return stack.end == STACK_COMPLETE && is_first_frame(search->snapshot, &stack.items[stack.count - 1]);
}

/* Whether a word on a thread's own stack needs no visit: it is dead, or resume_points_visit() has seen it. */
static bool is_left_over(struct search *search, uint64_t place, bool is_in_frame)
{
    uint64_t block = is_main_stack(search->region) ? 0 : find_control_block(search);
    if (!block && !is_main_stack(search->region))
        return false;
    if (!search->snapshot)
        error_free(
            live_snapshot_take(search->process, injector_freeze(search->injector), SNAPSHOT_PLAIN, &search->snapshot));
    if (!search->snapshot)
        return false;
    VECTOR_EACH(thread, &search->snapshot->threads) {
        uint64_t sp = thread_sp(&thread->registers);
        if (block ? thread_pointer(&thread->registers) == block
                  : sp >= search->region->start && sp < search->region->end)
            return runs_on_own_stack(search, thread) && (!is_in_frame || place < sp + HANDLER_REACH);
    }
    return block;
}

static bool lies_beside_flags(const struct search *search, uint64_t place)
{
    for (int distance = -NEAR_WORDS; distance <= NEAR_WORDS; distance++) {
        uint64_t word = 0;
        if (read_memory(search, place + distance * (int64_t)sizeof word, &word, sizeof word) &&
            looks_like_saved_flags(word))
            return true;
    }
    return false;
}

/* Whether the word is one of the other registers of a signal frame, as one may hold the program counter after a system
 * call. */
static bool is_saved_register(const struct search *search, uint64_t place)
{
    uint64_t words[REGISTERS_BEFORE_MARK + 1];
    if (read_memory(search, place, words, sizeof words))
        for (size_t index = 0; index < COUNT_OF(words); index++)
            if (words[index] == SIGNAL_FRAME_MARK)
                return true;
    return false;
}

static void note_neighbours(const struct search *search, uint64_t place)
{
    for (int distance = -NEAR_WORDS; distance <= NEAR_WORDS && search->visitor->note_registers; distance++) {
        uint64_t word = 0;
        if (read_memory(search, place + distance * (int64_t)sizeof word, &word, sizeof word))
            search->visitor->note_registers(search->visitor->context, &word, 1);
    }
}

static void visit_word(struct search *search, uint64_t place, uint64_t word)
{
    uint64_t mark = place + PC_BEFORE_MARK * sizeof word;
    uint64_t there = 0;
    bool is_in_frame = read_memory(search, mark, &there, sizeof there) && there == SIGNAL_FRAME_MARK;
    if (is_in_frame ? is_on_alternate_stack(search, mark) || is_overwritten(search, mark)
                    : is_saved_register(search, place) || !lies_beside_flags(search, place))
        return;
    if (is_left_over(search, place, is_in_frame))
        return;
    uint64_t address = word;
    note_neighbours(search, place);
    search->visitor->visit(search->visitor->context, &address, is_in_frame);
    if (address != word)
        injector_write(search->injector, place, &address, sizeof address);
}

struct error *parked_contexts_visit(struct process *process, const struct injector *injector,
                                    const struct resume_point_visitor *visitor)
{
    SCOPED(search_end)
    struct search search = {-1, -1, .budget = UINT64_MAX, visitor->matters, visit_word, visitor->context};
    search.low = PAGE_BYTES;
    search.high = HIGHEST_CODE;
    search.visitor = visitor;
    search.injector = injector;
    search.process = process;
    return search_memory(&search, process);
}
