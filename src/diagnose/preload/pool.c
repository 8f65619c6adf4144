/* One lock covers the classes, the records and the depot. The slow parts, unwinding and changing access to a block, are
 * done outside it, while the record says GUARD_CHANGING. If another thread forks just then, the child loses a slot. */
#include "diagnose/preload/pool.h"

#include "base/memory.h"
#include "diagnose/preload/pages.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum {
    PATTERN = 0xfa,      /* as a pointer, it faults */
    PATTERN_BEFORE = 64, /* bytes before a block, at most */
    LEAST_PACKED_SHIFT = 6,
    LEAST_REGION_SHIFT = 20,
    GROWTH = 1 << 20,
    CLOSED_QUARANTINE = 256 << 20, /* of address space for each class: 32,768 small blocks */
    PACKED_QUARANTINE = 4 << 20,   /* of memory for each class */
    LEAST_QUARANTINE = 16,         /* guarded blocks, however large */
};

static struct class
{
    uint64_t used, prepared;          /* slots */
    uint32_t oldest, newest, waiting; /* the queue of freed slots */
} classes[GUARD_CLASSES];

/* Until there is a pool, it is where no pointer leads. */
struct guard_heap fathom_guard_heap = {.pool = UINT64_C(1) << 63};
static struct guard_heap *const heap = &fathom_guard_heap;
static struct guard_ledger *counts;
static bool blocks_come_first;

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static THREAD_LOCAL bool is_forking; /* and so holds the lock, while other fork handlers may allocate */
static THREAD_LOCAL pid_t thread_id;

static void lock(void)
{
    if (!is_forking)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (!is_forking)
        pthread_mutex_unlock(&mutex);
}

static void before_fork(void)
{
    lock();
    is_forking = true;
}

static void after_fork(void)
{
    is_forking = false;
    thread_id = 0;
    unlock();
}

static void count(uint64_t *counter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

/* With the lock held, so that there is only ever one complaint. */
static _Noreturn void complain(enum guard_complaint complaint, uint64_t address)
{
    heap->complaint_address = address;
    heap->complaining_thread = gettid();
    __atomic_store_n(&heap->complaint, complaint, __ATOMIC_SEQ_CST);
    __builtin_trap();
}

void pool_start(struct guard_ledger *ledger, bool guards_underruns)
{
    counts = ledger;
    blocks_come_first = guards_underruns;
    pages_start();
    heap->depot = depot_create();
    /* Less will do where the address space is limited. */
    for (unsigned shift = GUARD_SHIFTS - 1; shift >= LEAST_REGION_SHIFT && !heap->records; shift--) {
        uint64_t size = (uint64_t)GUARD_CLASSES << shift;
        uint64_t space = pages_reserve(2 * size, UINT64_C(1) << shift);
        if (space)
            *heap = (struct guard_heap){space, space + size, heap->depot, shift};
    }
    pthread_atfork(before_fork, after_fork, after_fork);
}

static struct guard_record *record_of(struct guard_slot slot)
{
    return (struct guard_record *)guard_record_address(heap, slot);
}

static struct pages pages_of_slot(struct guard_slot slot)
{
    unsigned shift = slot.class % GUARD_SHIFTS;
    uint64_t region = heap->pool + ((uint64_t)slot.class << heap->region_shift);
    return (struct pages){region + (slot.index << shift), UINT64_C(1) << shift};
}

/* What the program can touch without a fault while the block is live. */
static struct pages reach_of(struct guard_slot slot)
{
    if (guard_is_packed(slot.class))
        return pages_of_slot(slot);
    const struct guard_record *record = record_of(slot);
    uint64_t start = record->start / GUARD_PAGE * GUARD_PAGE;
    return (struct pages){start, align_up(record->start + larger(record->size, 1), GUARD_PAGE) - start};
}

static void check_pattern(uint64_t start, uint64_t end)
{
    const uint8_t *bytes = (const uint8_t *)start;
    if (start == end || (*bytes == PATTERN && memcmp(bytes, bytes + 1, end - start - 1) == 0))
        return;
    while (*bytes == PATTERN)
        bytes++;
    complain(GUARD_PATTERN_CHANGED, (uint64_t)bytes);
}

/* Calls `visit` for the stretches before and after a block. */
static void visit_margins(struct guard_slot slot, void (*visit)(uint64_t start, uint64_t end))
{
    const struct guard_record *record = record_of(slot);
    struct pages reach = reach_of(slot);
    visit(record->start + record->size, smaller(reach.start + reach.size, record->start + record->size + GUARD_PAGE));
    visit(larger(reach.start, record->start - PATTERN_BEFORE), record->start);
}

static void fill_pattern(uint64_t start, uint64_t end)
{
    memset((void *)start, PATTERN, end - start);
}

static void check_slot(struct guard_slot slot)
{
    const struct guard_record *record = record_of(slot);
    uint32_t state = __atomic_load_n(&record->state, __ATOMIC_ACQUIRE);
    bool is_filled = state == GUARD_FREED && guard_is_packed(slot.class);
    if (is_filled)
        check_pattern(record->start, record->start + record->size);
    if (is_filled || state == GUARD_LIVE)
        visit_margins(slot, check_pattern);
}

static bool grow(unsigned class)
{
    struct guard_slot first = {class, classes[class].prepared};
    struct pages slot = pages_of_slot(first);
    uint64_t added = larger(GROWTH / slot.size, 1);
    struct pages slots = {slot.start, added * slot.size};
    if ((first.index + added) * slot.size > UINT64_C(1) << heap->region_shift ||
        !pages_commit((struct pages){(uint64_t)record_of(first), added * sizeof(struct guard_record)}) ||
        !(guard_is_packed(class) ? pages_commit(slots) : pages_prepare(slots, class)))
        return false;
    classes[class].prepared += added;
    return true;
}

/* A slot that has never been used, until enough are in quarantine; then the one that has waited longest. */
static bool take_slot(unsigned number, struct guard_slot *out)
{
    struct class *class = &classes[number];
    unsigned shift = number % GUARD_SHIFTS;
    uint64_t quarantine = guard_is_packed(number) ? (uint64_t)PACKED_QUARANTINE >> shift
                                                  : larger((uint64_t)CLOSED_QUARANTINE >> shift, LEAST_QUARANTINE);
    if (class->waiting <= quarantine && (class->used < class->prepared || grow(number))) {
        *out = (struct guard_slot){number, class->used++};
        return true;
    }
    if (!class->waiting)
        return false;
    *out = (struct guard_slot){number, class->oldest};
    check_slot(*out);
    class->oldest = record_of(*out)->next;
    class->waiting--;
    return true;
}

static void queue_slot(struct guard_slot slot, enum guard_state state)
{
    struct class *class = &classes[slot.class];
    lock();
    record_of(slot)->state = state;
    if (class->waiting++)
        record_of((struct guard_slot){slot.class, class->newest})->next = slot.index;
    else
        class->oldest = slot.index;
    class->newest = slot.index;
    unlock();
}

static struct guard_event event_of(const struct taken_stack *stack)
{
    if (!thread_id)
        thread_id = gettid();
    return (struct guard_event){depot_keep(stack), thread_id};
}

struct request {
    uint64_t size, alignment;
    struct taken_stack stack;
};

static uint64_t place_block(struct guard_slot slot, const struct request *request)
{
    struct pages pages = pages_of_slot(slot);
    if (guard_is_packed(slot.class))
        return pages.start + request->alignment;
    if (blocks_come_first)
        return pages.start + larger(GUARD_PAGE, request->alignment);
    return (pages.start + pages.size - GUARD_PAGE - larger(request->size, 1)) & -request->alignment;
}

static bool claim(unsigned class, const struct request *request, struct guard_slot *out)
{
    lock();
    bool found = take_slot(class, out);
    if (found)
        *record_of(*out) = (struct guard_record){place_block(*out, request), request->size, event_of(&request->stack),
                                                 .state = GUARD_CHANGING};
    unlock();
    return found;
}

static void *publish(struct guard_slot slot, uint64_t *counter)
{
    visit_margins(slot, fill_pattern);
    __atomic_store_n(&record_of(slot)->state, GUARD_LIVE, __ATOMIC_RELEASE);
    count(counter);
    return (void *)record_of(slot)->start;
}

static unsigned shift_for(uint64_t size)
{
    return 64 - __builtin_clzll(size - 1);
}

static void *allocate(const struct request *request)
{
    unsigned shift = shift_for(larger(request->size, 1) + larger(GUARD_PAGE, request->alignment));
    struct guard_slot slot;
    enum opening opening = pages_outlook(shift);
    if (opening == OPENED && shift <= heap->region_shift && claim(shift, request, &slot)) {
        opening = pages_open(reach_of(slot), shift);
        if (opening == OPENED)
            return publish(slot, &counts->guarded);
        queue_slot(slot, GUARD_UNUSED);
    }
    shift = larger(shift_for(request->alignment + request->size + LEAST_ALIGNMENT), LEAST_PACKED_SHIFT);
    if (shift > heap->region_shift || !claim(GUARD_SHIFTS + shift, request, &slot))
        return NULL;
    memset((void *)record_of(slot)->start, 0, request->size);
    return publish(slot, opening == SHORT_OF_MAPPINGS ? &counts->short_of_mappings : &counts->short_of_memory);
}

void *pool_allocate(size_t size, size_t alignment, struct caller caller)
{
    if ((size | alignment) >> heap->region_shift)
        return NULL;
    int saved = errno;
    struct request request = {size, alignment};
    stack_take(caller, &request.stack);
    void *block = allocate(&request);
    errno = saved;
    return block;
}

/* With the lock held. */
static struct guard_slot slot_of_block(const void *pointer)
{
    uint64_t address = (uint64_t)pointer;
    if (!pool_holds(pointer))
        complain(GUARD_BAD_POINTER, address);
    struct guard_slot slot = guard_slot_at(heap, address);
    if (slot.index >= classes[slot.class].used || record_of(slot)->start != address)
        complain(GUARD_BAD_POINTER, address);
    if (record_of(slot)->state != GUARD_LIVE)
        complain(GUARD_FREED_TWICE, address);
    return slot;
}

void pool_free(void *pointer, struct caller caller)
{
    int saved = errno;
    struct taken_stack stack;
    stack_take(caller, &stack);
    lock();
    struct guard_slot slot = slot_of_block(pointer);
    check_slot(slot);
    struct guard_record *record = record_of(slot);
    record->release = event_of(&stack);
    record->state = GUARD_CHANGING;
    unlock();

    if (guard_is_packed(slot.class))
        fill_pattern(record->start, record->start + record->size);
    if (guard_is_packed(slot.class) || pages_close(reach_of(slot), slot.class))
        queue_slot(slot, GUARD_FREED);
    else
        count(&counts->left_open);
    errno = saved;
}

size_t pool_size_of(const void *pointer)
{
    lock();
    size_t size = record_of(slot_of_block(pointer))->size;
    unlock();
    return size;
}

void pool_check(void)
{
    lock();
    for (unsigned class = 0; class < GUARD_CLASSES; class ++)
        for (uint64_t index = 0; index < classes[class].used; index++)
            check_slot((struct guard_slot){class, index});
    unlock();
}
