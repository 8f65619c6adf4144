/* The lock covers the slots, the records and the depot. The slow parts, unwinding and changing access to a block, are
 * done outside it, while the record says GUARD_CHANGING. If another thread forks just then, the child loses a slot. */
#include "tools/guard/preload/pool.h"

#include "base/memory.h"
#include "tools/guard/preload/lock.h"
#include "tools/guard/preload/stacks/stack_depot.h"
#include "tools/guard/preload/syscall_gate.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum {
    PATTERN = 0xfa,           /* as a pointer, it faults */
    PATTERN_BEFORE = 64,      /* bytes before a block, at most */
    LARGEST_FILLED = 1 << 20, /* filling more would make memory resident that the program may never have touched */
    LEAST_RESERVE = 1 << 20,
    PACKED_OVERHEAD = 4, /* how much larger a packed slot can be than a block of glibc's */
};

static struct guard_heap *const heap = &fathom_guard_heap;
static uint64_t live_bytes, peak_bytes, reserved_for;
static bool is_unsettled, has_settled;
static THREAD_LOCAL pid_t thread_id;

/* libc's own copy of the id needs no call, and the thread's CPU clock is named after it. */
static pid_t find_thread_id(void)
{
    long id = gate_call(NEED_THREAD_ID, SYS_gettid, 0, 0, 0, 0);
    clockid_t clock = 0;
    return id > 0 || pthread_getcpuclockid(pthread_self(), &clock) ? (pid_t)id : ~(clock >> 3);
}

/* With the lock held, so that there is only ever one error. */
static _Noreturn void report_error(enum guard_error error, uint64_t address)
{
    heap->error_address = address;
    heap->error_thread = find_thread_id();
    __atomic_store_n(&heap->error, error, __ATOMIC_SEQ_CST);
    __builtin_trap();
}

static void start_child(void)
{
    thread_id = 0;
    is_unsettled = has_settled = false;
    gate_after_fork();
    stack_after_fork();
    lock_after_fork();
}

/* What glibc's pthread_atfork() is compiled to. */
__attribute__((weak)) int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
                                            void *module);

void pool_start(void)
{
    slots_start();
    stack_start();
    if (__register_atfork)
        __register_atfork(lock_before_fork, lock_after_fork, start_child, NULL);
    else
        ((__typeof__(pthread_atfork) *)dlsym(RTLD_NEXT, "pthread_atfork"))(lock_before_fork, lock_after_fork,
                                                                           start_child);
}

/* What the program can touch without a fault while the block is live. */
static struct pages reach_of(struct guard_slot slot)
{
    if (guard_is_packed(slot.class))
        return slot_pages(slot);
    const struct guard_record *record = slot_record(slot);
    uint64_t start = record->start / PAGE_BYTES * PAGE_BYTES;
    return (struct pages){start, align_up(record->start + larger(record->size, 1), PAGE_BYTES) - start};
}

static void check_pattern(uint64_t start, uint64_t end)
{
    const uint8_t *bytes = (const uint8_t *)start;
    if (start == end || (*bytes == PATTERN && memcmp(bytes, bytes + 1, end - start - 1) == 0))
        return;
    while (*bytes == PATTERN)
        bytes++;
    report_error(GUARD_PATTERN_CHANGED, (uint64_t)bytes);
}

/* Calls `visit` for the stretches before and after a block. */
static void visit_margins(struct guard_slot slot, void (*visit)(uint64_t start, uint64_t end))
{
    const struct guard_record *record = slot_record(slot);
    struct pages reach = reach_of(slot);
    visit(record->start + record->size, smaller(reach.start + reach.size, record->start + record->size + PAGE_BYTES));
    visit(larger(reach.start, record->start - PATTERN_BEFORE), record->start);
}

static void fill_pattern(uint64_t start, uint64_t end)
{
    memset((void *)start, PATTERN, end - start);
}

static void visit_contents(struct guard_slot slot, void (*visit)(uint64_t start, uint64_t end))
{
    const struct guard_record *record = slot_record(slot);
    visit(record->start, record->start + smaller(record->size, LARGEST_FILLED));
}

static void check_slot(struct guard_slot slot)
{
    uint32_t state = __atomic_load_n(&slot_record(slot)->state, __ATOMIC_ACQUIRE);
    bool is_filled = state == GUARD_LEFT_OPEN || (state == GUARD_FREED && guard_is_packed(slot.class));
    if (is_filled)
        visit_contents(slot, check_pattern);
    if (is_filled || state == GUARD_LIVE)
        visit_margins(slot, check_pattern);
}

static void rely_on_patterns(void)
{
    if (!is_unsettled && !__atomic_exchange_n(&is_unsettled, true, __ATOMIC_RELAXED))
        counter_add(&counters->unsettled, 1);
}

static void set_aside(struct guard_slot slot, enum guard_state state)
{
    lock();
    slot_record(slot)->state = state;
    live_bytes -= slot_record(slot)->size + LEAST_ALIGNMENT;
    if (state != GUARD_LEFT_OPEN)
        slots_queue(slot);
    unlock();
}

static struct guard_event event_of(const struct taken_stack *stack)
{
    if (!thread_id)
        thread_id = find_thread_id();
    return (struct guard_event){stack_depot_keep(stack), thread_id};
}

/* With the lock held. */
static void reserve(void)
{
    reserved_for = larger(peak_bytes, LEAST_RESERVE / PACKED_OVERHEAD);
    stack_depot_reserve();
    slots_reserve(2 * PACKED_OVERHEAD * reserved_for);
}

struct request {
    uint64_t size, alignment;
    const struct taken_stack *stack;
    bool is_dirty; /* the slot has been used before */
};

static uint64_t place_block(struct guard_slot slot, const struct request *request)
{
    struct pages pages = slot_pages(slot);
    if (guard_is_packed(slot.class))
        return pages.start + request->alignment;
    if (settings[GUARD_UNDERRUN])
        return pages.start + larger(PAGE_BYTES, request->alignment);
    return (pages.start + pages.size - PAGE_BYTES - larger(request->size, 1)) & -request->alignment;
}

static bool claim(unsigned class, struct request *request, struct guard_slot *out)
{
    lock();
    bool found = slots_take(class, out);
    if (found) {
        check_slot(*out);
        request->is_dirty = slot_record(*out)->start;
        *slot_record(*out) = (struct guard_record){place_block(*out, request), request->size, event_of(request->stack),
                                                   .state = GUARD_CHANGING};
        live_bytes += request->size + LEAST_ALIGNMENT;
        peak_bytes = larger(peak_bytes, live_bytes);
        if (peak_bytes > 2 * reserved_for && gate_is_watched())
            reserve();
    }
    unlock();
    return found;
}

static void *publish(struct guard_slot slot, uint64_t *counter)
{
    visit_margins(slot, fill_pattern);
    __atomic_store_n(&slot_record(slot)->state, GUARD_LIVE, __ATOMIC_RELEASE);
    counter_add(counter, 1);
    return (void *)slot_record(slot)->start;
}

static unsigned shift_for(uint64_t size)
{
    return 64 - __builtin_clzll(size - 1);
}

static void merge_mappings(void)
{
    lock();
    slots_merge_mappings();
    unlock();
    rely_on_patterns();
    counter_add(&counters->merged, 1);
}

static enum opening allocate_guarded(struct request *request, struct guard_slot *slot)
{
    unsigned shift = shift_for(larger(request->size, 1) + larger(PAGE_BYTES, request->alignment));
    enum opening opening = pages_predict_open(pages_can_mark(shift));
    if (opening != OPENED)
        return opening;
    if (shift > heap->region_shift || !claim(shift, request, slot))
        return gate_allows(NEED_MAP) ? SHORT_OF_MEMORY : SANDBOXED;
    opening = pages_open(reach_of(*slot), slot_is_marked(*slot));
    if (opening != OPENED)
        set_aside(*slot, GUARD_UNUSED);
    if (opening == SHORT_OF_MAPPINGS && pages_exhaust_mappings())
        merge_mappings();
    return opening;
}

__attribute__((noinline)) static void *allocate(uint64_t size, uint64_t alignment, struct caller caller)
{
    struct request request = {size, alignment, stack_take(caller)};
    struct guard_slot slot = {0};
    bool could_mark = gate_allows(NEED_MARK);
    enum opening opening = allocate_guarded(&request, &slot);
    /* If another thread's filter has ruled marks out meanwhile, the block can still be guarded without them. */
    if (opening == SANDBOXED && could_mark && !gate_allows(NEED_MARK))
        opening = allocate_guarded(&request, &slot);
    if (opening == OPENED)
        return publish(slot, &counters->guarded);
    unsigned shift = larger(shift_for(alignment + size + LEAST_ALIGNMENT), LEAST_PACKED_SHIFT);
    /* A packed slot never gives its memory back. */
    if ((size > LARGEST_FILLED && !gate_forbids(NEED_ALLOCATOR)) || shift > heap->region_shift ||
        !claim(GUARD_SHIFTS + shift, &request, &slot))
        return NULL;
    if (request.is_dirty)
        memset((void *)slot_record(slot)->start, 0, size);
    rely_on_patterns();
    return publish(slot, opening == SANDBOXED           ? &counters->sandboxed
                         : opening == SHORT_OF_MAPPINGS ? &counters->short_of_mappings
                                                        : &counters->short_of_memory);
}

void *pool_allocate(size_t size, size_t alignment, struct caller caller)
{
    /* The kernel judges a request for more than there is, when the program's own allocator makes it. */
    if ((size | alignment) >> heap->region_shift || size >= settings[GUARD_MEMORY] || lock_is_ours())
        return NULL;
    if (stack_is_cramped(caller))
        return stack_borrow(size, alignment, caller, allocate);
    return allocate(size, alignment, caller);
}

/* With the lock held. */
static struct guard_slot slot_of_block(const void *pointer)
{
    uint64_t address = (uint64_t)pointer;
    if (!slots_hold(pointer))
        report_error(GUARD_BAD_POINTER, address);
    struct guard_slot slot = guard_slot_at(heap, address);
    if (slot_record(slot)->start != address)
        report_error(GUARD_BAD_POINTER, address);
    if (slot_record(slot)->state != GUARD_LIVE)
        report_error(GUARD_FREED_TWICE, address);
    return slot;
}

__attribute__((noinline)) static void *release(uint64_t address, uint64_t unused, struct caller caller)
{
    (void)unused;
    const struct taken_stack *stack = stack_take(caller);
    lock();
    struct guard_slot slot = slot_of_block((void *)address);
    check_slot(slot);
    slot_record(slot)->release = event_of(stack);
    slot_record(slot)->state = GUARD_CHANGING;
    unlock();

    bool is_packed = guard_is_packed(slot.class);
    if (!is_packed && pages_close(reach_of(slot), slot_is_marked(slot))) {
        set_aside(slot, GUARD_FREED);
        return NULL;
    }
    visit_contents(slot, fill_pattern);
    rely_on_patterns();
    counter_add(&counters->left_open, !is_packed);
    set_aside(slot, is_packed ? GUARD_FREED : GUARD_LEFT_OPEN);
    return NULL;
}

/* A signal handler that has interrupted the library loses the block, rather than hang. */
void pool_free(void *pointer, struct caller caller)
{
    if (lock_is_ours())
        return;
    if (stack_is_cramped(caller))
        stack_borrow((uint64_t)pointer, 0, caller, release);
    else
        release((uint64_t)pointer, 0, caller);
}

size_t pool_size_of(const void *pointer)
{
    if (lock_is_ours())
        return slot_record(slot_of_block(pointer))->size;
    lock();
    size_t size = slot_record(slot_of_block(pointer))->size;
    unlock();
    return size;
}

void pool_check(bool is_thorough)
{
    if (!(is_thorough || is_unsettled) || !lock_if_possible())
        return;
    for (unsigned class = 0; class < GUARD_CLASSES; class ++)
        for (uint64_t index = 0; index < slot_classes[class].used; index++)
            check_slot((struct guard_slot){class, index});
    if (is_unsettled && !has_settled) {
        has_settled = true;
        counter_add(&counters->unsettled, -1);
    }
    unlock();
}

void pool_reserve(void)
{
    if (!heap->records || !lock_if_possible())
        return;
    reserve();
    unlock();
}

void pool_shrink(void)
{
    slots_unmap_idle();
    reserved_for = 0;
}

bool pool_make_room(uint64_t size)
{
    if (!lock_if_possible())
        return false;
    uint64_t taken = budget_taken();
    if (size < budget_limit() && budget_limit() != UINT64_MAX) {
        budget_give_up();
        pool_shrink();
    }
    bool has_shrunk = budget_taken() < taken;
    unlock();
    if (has_shrunk || !pages_exhaust_mappings())
        return has_shrunk;
    merge_mappings();
    return true;
}
