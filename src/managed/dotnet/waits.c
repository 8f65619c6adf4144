#include "managed/dotnet/waits.h"

#include "base/text.h"
#include "managed/dotnet/types.h"

#include <inttypes.h>

#define THREADING "System.Threading."

enum { MOST_SYNC_BLOCKS = 1 << 26, SYNC_BLOCK_BYTES = 96, LARGEST_FRAME = 4096, LARGEST_NATIVE_FRAMES = 1 << 16 };

/* A thread that waits at a monitor has this on its stack, and points at it. A monitor starts its sync block. */
struct blocking_item {
    uint64_t monitor, domain;
    enum { ENTERS_MONITOR, AWAITS_PULSE } kind;
    int32_t timeout;
};

/* One that waits for a System.Threading.Lock has this in its frame. It clears the pointer afterwards. */
struct blocking_info {
    uint64_t place_of_object;
    enum { BLOCKS_ON_LOCK = 2 } kind;
    int32_t timeout;
};

struct waiter {
    struct dotnet *dotnet;
    const struct dotnet_threads *threads;
    const struct dotnet_thread *thread;
};

static const char *object_words(struct dotnet *dotnet, const char *prefix, uint64_t object)
{
    const struct dotnet_type *type = type_of_object(dotnet, object);
    return arena_format(dotnet->arena, "%s%s 0x%" PRIx64, prefix, type ? type->name : "object", object);
}

static pid_t id_by_record(const struct dotnet_threads *threads, uint64_t address)
{
    VECTOR_EACH(each, threads)
        if ((*each)->address == address)
            return (pid_t)(*each)->data.id;
    return 0;
}

static pid_t id_by_managed_id(const struct dotnet_threads *threads, uint64_t id)
{
    VECTOR_EACH(each, threads)
        if (id && (*each)->data.managed_id == id)
            return (pid_t)(*each)->data.id;
    return 0;
}

/* A thin lock gets a sync block as soon as a thread has to sleep for it. The DAC takes a block's number, which is one
 * of its first few fields. */
static bool find_sync_block(struct dotnet *dotnet, uint64_t address, struct dac_sync_block *out)
{
    for (size_t offset = 0; offset < SYNC_BLOCK_BYTES; offset += sizeof(uint32_t)) {
        uint64_t number = snapshot_integer(dotnet->snapshot, address + offset, sizeof(uint32_t)) & INT32_MAX;
        if (number && number < MOST_SYNC_BLOCKS && DAC_ASK(dotnet->dac, DAC_SYNC_BLOCK, {number}, DAC_OUT(out)) &&
            !out->is_free && out->address == address)
            return true;
    }
    return false;
}

static const struct dac_sync_block *find_monitor(struct dotnet *dotnet, struct dotnet_monitors *monitors,
                                                 uint64_t address)
{
    void **known = table_slot(&monitors->by_address, dotnet->arena, &address, sizeof address);
    struct dac_sync_block block;
    if (!*known && find_sync_block(dotnet, address, &block))
        *known = arena_copy(dotnet->arena, &block, sizeof block);
    return *known;
}

static bool find_blocking_item(const struct waiter *waiter, struct blocking_item *out)
{
    const struct dotnet_thread *thread = waiter->thread;
    uint64_t low = frame_sp(thread->stack->items);
    uint64_t high = thread->managed.frames.items->anchor;
    for (size_t offset = 0; offset < THREAD_RECORD_BYTES; offset += sizeof(uint64_t)) {
        uint64_t address = dotnet_word(waiter->dotnet, thread->address + offset);
        if (address >= low && address < high && snapshot_read(waiter->dotnet->snapshot, address, out, sizeof *out) &&
            out->domain == thread->data.domain && out->kind == ENTERS_MONITOR)
            return true;
    }
    return false;
}

static struct managed_wait wait_for_monitor(const struct waiter *waiter, struct dotnet_monitors *monitors)
{
    struct blocking_item item;
    if (!find_blocking_item(waiter, &item))
        return (struct managed_wait){MANAGED_WAIT_NONE};
    const struct dac_sync_block *block = find_monitor(waiter->dotnet, monitors, item.monitor);
    if (!block)
        return (struct managed_wait){MANAGED_WAIT_LOCK, "a lock", item.monitor};
    const char *words = object_words(waiter->dotnet, "the lock of ", block->object);
    /* The lowest bit says that it is locked. If it is not, the waiter has yet to wake. */
    return (struct managed_wait){block->held & 1 ? MANAGED_WAIT_LOCK : MANAGED_WAIT_TURN, words, block->object,
                                 block->held & 1 ? id_by_record(waiter->threads, block->holder) : 0,
                                 item.timeout < 0 ? UNTIMED : TIMED};
}

static struct managed_wait wait_for_lock(const struct waiter *waiter, const struct managed_frame *frame)
{
    struct dotnet *dotnet = waiter->dotnet;
    const struct managed_frames *frames = &waiter->thread->managed.frames;
    uint64_t size = frame + 1 < frames->items + frames->count ? frame[1].anchor - frame->anchor : 0;
    for (uint64_t offset = 0; offset < smaller(size, LARGEST_FRAME); offset += sizeof offset) {
        struct blocking_info info;
        if (!snapshot_read(dotnet->snapshot, frame->anchor + offset, &info, sizeof info) ||
            info.place_of_object - frame->anchor >= size || info.kind != BLOCKS_ON_LOCK)
            continue;
        uint64_t lock = dotnet_word(dotnet, info.place_of_object);
        struct dotnet_type *type = object_class_named(dotnet, lock, THREADING "Lock");
        if (!type)
            continue;
        pid_t owner = (pid_t)object_field(dotnet, type, lock, "_owningThreadId", sizeof owner);
        return (struct managed_wait){owner ? MANAGED_WAIT_LOCK : MANAGED_WAIT_TURN, object_words(dotnet, "", lock),
                                     lock, owner, info.timeout < 0 ? UNTIMED : TIMED};
    }
    return (struct managed_wait){MANAGED_WAIT_LOCK, "a " THREADING "Lock"};
}

static uint64_t find_receiver(const struct waiter *waiter, const struct managed_frame *frame, const char *class)
{
    return thread_find_object(waiter->dotnet, waiter->thread, frame->anchor, class);
}

static bool is_in_native_frames(const struct waiter *waiter, uint64_t word)
{
    uint64_t low = frame_sp(waiter->thread->stack->items);
    uint64_t size = smaller(waiter->thread->managed.frames.items->anchor - low, LARGEST_NATIVE_FRAMES);
    for (uint64_t offset = 0; offset < size; offset += sizeof word)
        if (dotnet_word(waiter->dotnet, low + offset) == word)
            return true;
    return false;
}

/* Where Join() has been inlined, its frame may refer to several threads. The runtime's frames hold the record of the
 * one that is meant, among words that are left from earlier calls. */
static struct managed_wait wait_for_thread(const struct waiter *waiter, const struct managed_frame *frame)
{
    static const char words[] = "the end of a thread";
    struct stack_references references = {0};
    thread_references(waiter->dotnet, waiter->thread, &references);
    const struct dotnet_thread *found = NULL;
    VECTOR_EACH(reference, &references) {
        if (reference->stack_pointer > frame->anchor)
            break;
        VECTOR_EACH(each, waiter->threads) {
            if (!reference->object || (*each)->object != reference->object || *each == found ||
                !is_in_native_frames(waiter, (*each)->address))
                continue;
            if (found)
                return (struct managed_wait){MANAGED_WAIT_LOCK, words};
            found = *each;
        }
    }
    return found ? (struct managed_wait){MANAGED_WAIT_JOIN, words, found->object, (pid_t)found->data.id}
                 : (struct managed_wait){MANAGED_WAIT_LOCK, words};
}

/* Readers are only counted. */
static struct managed_wait wait_for_writer(const struct waiter *waiter, const struct managed_frame *frame)
{
    static const char class[] = THREADING "ReaderWriterLockSlim";
    struct dotnet *dotnet = waiter->dotnet;
    uint64_t lock = find_receiver(waiter, frame, class);
    if (!lock)
        return (struct managed_wait){MANAGED_WAIT_LOCK, class};
    uint64_t writer = object_field(dotnet, object_class_named(dotnet, lock, class), lock, "_writeLockOwnerId", 4);
    return (struct managed_wait){MANAGED_WAIT_LOCK, object_words(dotnet, "", lock), lock,
                                 id_by_managed_id(waiter->threads, writer)};
}

/* It may serve as a lock, but records no holder. */
static struct managed_wait wait_for_semaphore(const struct waiter *waiter, const struct managed_frame *frame)
{
    static const char class[] = THREADING "SemaphoreSlim";
    uint64_t object = find_receiver(waiter, frame, class);
    return (struct managed_wait){MANAGED_WAIT_LOCK, object ? object_words(waiter->dotnet, "", object) : class, object};
}

/* The frames have let go of the object, and its handle does not tell an event from a Mutex. But most programs have
 * never loaded that class. */
static struct managed_wait wait_for_handle(const struct waiter *waiter)
{
    struct dotnet *dotnet = waiter->dotnet;
    struct dac_well_known_types known;
    DAC_ASK(dotnet->dac, DAC_WELL_KNOWN_TYPES, DAC_OUT(&known));
    const struct dotnet_type *root = type_at(dotnet, known.object);
    const struct assembly *core = root ? assembly_at(dotnet, root->data.module) : NULL;
    uint32_t row = core ? metadata_find_type(snapshot_reader(dotnet->snapshot), &core->metadata, "Mutex") : 0;
    if (row && !type_in_row(dotnet, core, row))
        return (struct managed_wait){MANAGED_WAIT_CONDITION, "a WaitHandle"};
    return (struct managed_wait){MANAGED_WAIT_LOCK, "a WaitHandle that may be a Mutex"};
}

static bool is_idle_loop(const char *function)
{
    static const char *const loops[] = {
        THREADING "LowLevelLifoSemaphore.Wait",
        THREADING "PortableThreadPool.GateThread.",
        THREADING "PortableThreadPool.WaitThread.WaitThreadStart",
        THREADING "TimerQueue.TimerThread",
        "System.Net.Sockets.SocketAsyncEngine.EventLoop",
    };
    for (size_t index = 0; index < COUNT_OF(loops); index++)
        if (string_starts_with(function, loops[index]))
            return true;
    return false;
}

/* `frame` is that of the method, or of the one that it was inlined in. */
static struct managed_wait wait_in_method(const struct waiter *waiter, const char *function,
                                          const struct managed_frame *frame, bool is_called_by_program)
{
    if (!string_starts_with(function, THREADING))
        return (struct managed_wait){MANAGED_WAIT_NONE};
    function += strlen(THREADING);
    if (string_starts_with(function, "Thread.") && strstr(function, "Join"))
        return wait_for_thread(waiter, frame);
    if (string_starts_with(function, "Lock.TryEnterSlow"))
        return wait_for_lock(waiter, frame);
    if (string_starts_with(function, "ReaderWriterLockSlim."))
        return wait_for_writer(waiter, frame);
    if (string_starts_with(function, "SpinLock."))
        return (struct managed_wait){MANAGED_WAIT_LOCK, THREADING "SpinLock"};
    if (string_starts_with(function, "Tasks.Task.") && strstr(function, "Wait"))
        return (struct managed_wait){MANAGED_WAIT_CONDITION, "a task"};
    if (!is_called_by_program)
        return (struct managed_wait){MANAGED_WAIT_NONE};
    if (string_starts_with(function, "SemaphoreSlim.Wait"))
        return wait_for_semaphore(waiter, frame);
    if (string_starts_with(function, "WaitHandle."))
        return wait_for_handle(waiter);
    if (string_starts_with(function, "Thread.") && strstr(function, "Sleep"))
        return (struct managed_wait){MANAGED_WAIT_CONDITION, "the end of its sleep"};
    return (struct managed_wait){MANAGED_WAIT_NONE};
}

static bool is_in_runtime(const struct waiter *waiter)
{
    const struct stack *stack = waiter->thread->stack;
    const struct frame *frame = stack->items;
    while (frame + 1 < stack->items + stack->count && !frame[1].generated)
        frame++;
    return frame->module == waiter->dotnet->coreclr.module;
}

/* The library's methods call each other, so the outermost that is known says most. Where all have been inlined in the
 * program's code, the runtime's record of the transition still names the last. A thread that sleeps in the runtime
 * without having asked to may be at a lock that has not been recognised. */
static struct managed_wait wait_in_library(const struct waiter *waiter)
{
    const struct managed_frames *frames = &waiter->thread->managed.frames;
    const struct managed_frame *end = frames->items;
    while (end < frames->items + frames->count && end->is_library &&
           (string_starts_with(end->function, THREADING) || strstr(end->function, "IL_STUB_")))
        end++;
    bool is_program = end < frames->items + frames->count && !end->is_library;
    const char *outermost = NULL;
    for (const struct managed_frame *frame = end; frame > frames->items; frame--) {
        struct managed_wait wait = wait_in_method(waiter, frame[-1].function, frame - 1, is_program && !outermost);
        if (wait.kind != MANAGED_WAIT_NONE)
            return wait;
        if (!outermost && string_starts_with(frame[-1].function, THREADING))
            outermost = frame[-1].function;
    }
    if (!is_program || !is_in_runtime(waiter) || waiter->threads->collecting)
        return (struct managed_wait){MANAGED_WAIT_NONE};
    struct managed_wait wait = {MANAGED_WAIT_NONE};
    if (!outermost) {
        outermost = thread_transition(waiter->dotnet, waiter->thread);
        wait = wait_in_method(waiter, outermost, end, true);
    }
    bool has_asked = string_starts_with(outermost, THREADING) && !strstr(outermost, "Enter");
    return wait.kind != MANAGED_WAIT_NONE || has_asked
               ? wait
               : (struct managed_wait){MANAGED_WAIT_LOCK, "something of the runtime's"};
}

struct managed_wait dotnet_wait_of(struct dotnet *dotnet, const struct dotnet_threads *threads,
                                   struct dotnet_monitors *monitors, const struct dotnet_thread *thread,
                                   struct native_wait native)
{
    const struct waiter waiter = {dotnet, threads, thread};
    struct managed_wait wait = {MANAGED_WAIT_NONE};
    if (native.kind == NATIVE_CONDITION)
        wait = wait_for_monitor(&waiter, monitors);
    if (native.kind == NATIVE_CONDITION && wait.kind == MANAGED_WAIT_NONE)
        wait = wait_in_library(&waiter);
    bool is_idle = false;
    VECTOR_EACH(frame, &thread->managed.frames) {
        if (!frame->is_library)
            return wait;
        is_idle |= is_idle_loop(frame->function);
    }
    return is_idle && wait.kind <= MANAGED_WAIT_CONDITION ? (struct managed_wait){MANAGED_WAIT_IDLE, "work"} : wait;
}
