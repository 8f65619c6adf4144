#include "tools/dump/core_plan.h"

#include "machine/page.h"
#include "machine/registers.h"
#include "managed/runtimes.h"
#include "target/c_library.h"
#include "target/core/core_assemblies.h"
#include "tools/analyze/crash/crash.h"
#include "tools/analyze/hang/task_examine.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { LARGEST_STACK = 64 << 20, MOST_LIBRARIES = 4096, LONGEST_PATH = 4096, GO_ARGUMENT_BYTES = 512 };

static void want(struct snapshot *snapshot, struct regions *wanted, uint64_t start, uint64_t end)
{
    struct region *last = wanted->count ? &wanted->items[wanted->count - 1] : NULL;
    if (last && last->start <= start && start <= last->end)
        last->end = larger(last->end, align_up(end, PAGE_BYTES));
    else
        VECTOR_PUSH(&snapshot->arena, wanted,
                    (struct region){start / PAGE_BYTES * PAGE_BYTES, align_up(end, PAGE_BYTES)});
}

/* Shared memory that has no name shows as a deleted file. A JVM's archive has no id by which to find it again. */
static bool is_irreplaceable(const struct region *region)
{
    return region->has_own_pages || string_equals(region->path, "[vdso]") || region_is_class_archive(region) ||
           (region->is_shared && region->readable && region_is_deleted(region));
}

static bool is_in_module(const struct snapshot *snapshot, const struct region *region)
{
    return space_module_at(snapshot->space, region->start) != NULL;
}

/* Debuggers find libraries through the loader's list, which is partly on the heap. */
static void read_library_list(struct snapshot *snapshot)
{
    uint64_t debug = snapshot_find_symbol(snapshot, "_r_debug");
    uint64_t next = snapshot_integer(snapshot, debug + offsetof(struct r_debug, r_map), sizeof next);
    struct link_map entry;
    for (int count = 0; count < MOST_LIBRARIES && snapshot_read(snapshot, next, &entry, sizeof entry); count++) {
        snapshot_string(snapshot, (uint64_t)entry.l_name, LONGEST_PATH);
        next = (uint64_t)entry.l_next;
    }
}

/* A thread may be on a signal stack or a coroutine's, and so on several. Go's stacks lie in its heap, so of those only
 * the frames are kept. */
static void want_stacks(struct snapshot *snapshot, const struct stack *stack, struct regions *wanted)
{
    const struct region *last = NULL;
    VECTOR_EACH(frame, stack) {
        uint64_t sp = frame_sp(frame);
        const struct region *region = snapshot_region_at(snapshot, sp);
        if (managed_frame_kind(frame) != TASK_FRAME_FOREIGN) {
            uint64_t top = frame->frame_address - sp < LARGEST_STACK ? frame->frame_address : sp;
            want(snapshot, wanted, sp, top + GO_ARGUMENT_BYTES);
            continue;
        }
        if (region && region != last)
            want(snapshot, wanted, sp - RED_ZONE, sp + smaller(region->end - sp, LARGEST_STACK));
        last = region;
    }
}

static void want_goroutines(struct snapshot *snapshot, const struct wait_graph *graph, struct regions *wanted)
{
    SCOPED(managed_tasks_release)
    struct managed_tasks *process = task_examine_read(
        snapshot, graph, (struct task_request){.search_limit = TASK_LIVE_SEARCH_LIMIT, .pages_read = wanted});
    if (process)
        VECTOR_EACH(goroutine, &process->tasks)
            if (!goroutine->is_running && goroutine->at.stack_end - goroutine->at.sp < LARGEST_STACK)
                want(snapshot, wanted, goroutine->at.sp, goroutine->at.stack_end);
}

/* What locks and verdicts need is found by examining them now, and keeping every page that was read to do so. */
static void want_evidence(struct snapshot *snapshot, struct regions *wanted)
{
    const struct thread *dying = managed_dying_thread(snapshot);
    SCOPED(wait_graph_free) struct wait_graph graph = {0};
    wait_graph_build(snapshot, NULL, &graph);
    struct c_library library = c_library_of(snapshot);
    VECTOR_EACH(waiter, &graph.waiters) {
        want_stacks(snapshot, &(*waiter)->stack, wanted);
        c_library_thread_id(snapshot, &library, thread_pointer(&(*waiter)->thread->registers));
        if (rust_panic_has_begun(&(*waiter)->stack))
            rust_panic_find(snapshot, &(*waiter)->stack, &(struct panic){0});
    }
    want_goroutines(snapshot, &graph, wanted);
    if ((snapshot->signal.si_signo || dying) && graph.waiters.items[0]->stack.count)
        crash_examine(snapshot, &graph.waiters.items[0]->stack, graph.waiters.items[0]->runtime);
    read_library_list(snapshot);
    void *page = NULL;
    size_t position = 0;
    for (const char *key = NULL; (key = table_next(&snapshot->pages, &position, &page));) {
        uint64_t address = 0;
        memcpy(&address, key, sizeof address);
        if (is_irreplaceable(snapshot_region_at(snapshot, address)))
            want(snapshot, wanted, address, address + PAGE_BYTES);
    }
}

static struct regions choose(struct snapshot *snapshot, bool is_small)
{
    struct regions wanted = {0};
    VECTOR_EACH(region, &snapshot->regions) {
        bool is_data = is_in_module(snapshot, region);
        if (is_data ? is_irreplaceable(region) || region->writable : is_irreplaceable(region) && !is_small)
            want(snapshot, &wanted, region->start, region->end);
        else if (!region->offset && region->readable && region_is_of_assembly(region))
            want(snapshot, &wanted, region->start, region->start + PAGE_BYTES);
    }
    VECTOR_EACH(module, space_modules(snapshot->space))
        want(snapshot, &wanted, (*module)->start, (*module)->start + PAGE_BYTES);
    /* A lock can be in a mapped file, which is otherwise left out. */
    VECTOR_EACH(thread, &snapshot->threads) {
        uint64_t futex = thread_system_call_argument(&thread->registers, 0);
        if (thread_unfinished_call(thread) == SYS_futex || thread_unfinished_call(thread) == SYS_restart_syscall)
            want(snapshot, &wanted, futex - smaller(futex, sizeof(pthread_rwlock_t)), futex + sizeof(pthread_rwlock_t));
    }
    if (is_small)
        want_evidence(snapshot, &wanted);
    regions_sort(&wanted);
    return wanted;
}

static void add_piece(struct snapshot *snapshot, struct pieces *pieces, struct piece piece)
{
    struct piece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
    if (last && last->region == piece.region && last->is_kept == piece.is_kept)
        last->end = piece.end;
    else
        VECTOR_PUSH(&snapshot->arena, pieces, piece);
}

struct pieces core_plan(struct snapshot *snapshot, bool is_small)
{
    struct regions wanted = choose(snapshot, is_small);
    struct pieces pieces = {0};
    size_t next = 0;
    VECTOR_EACH(region, &snapshot->regions) {
        for (uint64_t start = region->start; start < region->end;) {
            while (next < wanted.count && wanted.items[next].end <= start)
                next++;
            const struct region *range = next < wanted.count && !region->is_withheld ? &wanted.items[next] : NULL;
            bool is_kept = range && range->start <= start;
            uint64_t end = range ? smaller(is_kept ? range->end : range->start, region->end) : region->end;
            add_piece(snapshot, &pieces, (struct piece){region, start, end, is_kept});
            start = end;
        }
    }
    return pieces;
}
