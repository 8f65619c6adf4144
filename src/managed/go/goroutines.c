#include "managed/go/goroutines.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/go/collections.h"
#include "managed/go/reachability.h"
#include "managed/go/stacks.h"
#include "managed/go/timers.h"
#include "managed/go/waits.h"

#include <inttypes.h>

enum { STATUS_BEING_SCANNED = 0x1000, CACHE_PAGES = 509, MOST_GOROUTINES = 1 << 24, MOST_UNREADABLE = 10000 };
/* An earlier look did not stop the process, so it may have read a stack as that changed. So many are not wrong alike.
 */
enum { FEWEST_TO_TRUST = 32 };
enum { MAIN_GOROUTINE = 1 };

struct listing {
    struct managed_tasks *process;
    const struct task_request *request;
    struct page_cache memory;
    struct go_grouping grouping;
    struct task_group **successors; /* of the earlier look's groups */
    size_t next_earlier;
};

static bool is_list_of_goroutines(const struct go_runtime *runtime, uint64_t address)
{
    uint64_t count = go_runtime_word(runtime, address + WORD_BYTES);
    return count && count <= MOST_GOROUTINES &&
           go_runtime_is_goroutine(runtime, go_runtime_word(runtime, go_runtime_word(runtime, address)));
}

static uint64_t field(const uint8_t *record, uint32_t offset, size_t size)
{
    return offset == GO_FIELD_ABSENT ? 0 : cursor_integer(&(struct cursor){record + offset, size}, size);
}

static struct managed_task decode(const struct go_layout *layout, const uint8_t *record)
{
    uint32_t status = field(record, layout->g.status, sizeof status) & ~STATUS_BEING_SCANNED;
    bool is_in_call = status == GO_IN_SYSTEM_CALL;
    return (struct managed_task){
        .at = {.id = field(record, layout->g.goid, WORD_BYTES),
               .sp = field(record, is_in_call ? layout->g.syscall_sp : layout->g.saved_sp, WORD_BYTES),
               .pc = field(record, is_in_call ? layout->g.syscall_pc : layout->g.saved_pc, WORD_BYTES),
               .fp = field(record, layout->g.saved_fp, WORD_BYTES),
               .stack_end = field(record, layout->g.stack_end, WORD_BYTES),
               .waiting = field(record, layout->g.waiting, WORD_BYTES),
               .status = status,
               .reason = status == GO_WAITING || status == GO_LEAKED ? record[layout->g.wait_reason] : 0,
               .run_count = record[layout->g.run_count]},
        .stack_start = field(record, layout->g.stack_start, WORD_BYTES),
        .m = field(record, layout->g.m, WORD_BYTES),
        .creator_pc = field(record, layout->g.creator_pc, WORD_BYTES),
        .start_pc = field(record, layout->g.start_pc, WORD_BYTES),
        .parent_id = field(record, layout->g.parent_goid, WORD_BYTES),
        .wait_since = field(record, layout->g.wait_since, WORD_BYTES),
        .is_main = field(record, layout->g.goid, WORD_BYTES) == MAIN_GOROUTINE,
        .is_running = status == GO_RUNNING,
        .is_locked = field(record, layout->g.locked_m, WORD_BYTES) != 0,
    };
}

/* The same goroutine in the earlier look, if it has not run since. The runtime only appends to its list. */
static const struct managed_task *find_unmoved(struct listing *listing, const struct managed_task *goroutine)
{
    const struct managed_tasks *earlier = listing->request->earlier;
    size_t count = earlier ? earlier->tasks.count : 0;
    while (listing->next_earlier < count && earlier->tasks.items[listing->next_earlier].slot < goroutine->slot)
        listing->next_earlier++;
    const struct managed_task *before =
        listing->next_earlier < count ? &earlier->tasks.items[listing->next_earlier] : NULL;
    bool is_still = go_is_parked(goroutine) || goroutine->at.status == GO_IN_SYSTEM_CALL;
    return before && is_still && memcmp(&before->at, &goroutine->at, sizeof before->at) == 0 ? before : NULL;
}

static void place(struct listing *listing, struct managed_task *goroutine)
{
    struct managed_tasks *process = listing->process;
    const struct managed_task *before = find_unmoved(listing, goroutine);
    bool is_trusted = before && go_is_parked(goroutine) && before->group->members.count >= FEWEST_TO_TRUST;
    struct task_group **successor = is_trusted ? &listing->successors[before->group->index] : NULL;
    goroutine->seen_since = before ? before->seen_since : 0;
    if (successor && *successor) {
        goroutine->group = *successor;
        goroutine->object_count = before->object_count;
        goroutine->objects = arena_copy(&process->arena, before->objects, before->object_count * sizeof(uint64_t));
    } else {
        goroutine->group = go_grouping_find(&listing->grouping, goroutine);
        if (!goroutine->group->members.count)
            go_wait_examine(process, goroutine);
        go_wait_read_objects(process, &listing->memory, goroutine);
    }
    if (successor && goroutine->group->fingerprint == before->group->fingerprint)
        *successor = goroutine->group;
    VECTOR_PUSH(&process->arena, &goroutine->group->members, goroutine);
}

static void read_list(struct listing *listing, struct go_slice list)
{
    struct managed_tasks *process = listing->process;
    const struct go_layout *layout = go_runtime_of(process)->layout;
    SCOPED(memory_release) uint8_t *record = memory_allocate(1, layout->g.size);
    size_t unreadable = 0;
    uint32_t slot = 0;
    process->tasks.items = ARENA_ARRAY(&process->arena, struct managed_task, list.count);
    for (; slot < list.count && unreadable < MOST_UNREADABLE; slot++) {
        uint64_t address = page_cache_word(&listing->memory, list.items + (uint64_t)slot * WORD_BYTES);
        if (!address && slot + 1 == list.count) /* it is being added */
            continue;
        bool is_read = page_cache_read(&listing->memory, address, record, layout->g.size);
        struct managed_task goroutine = decode(layout, record);
        uint32_t status = goroutine.at.status;
        unreadable += !is_read || status == GO_IDLE;
        if (status == GO_IDLE || status == GO_DEAD || status == GO_DEAD_EXTRA)
            continue;
        goroutine.address = address;
        goroutine.slot = slot;
        process->tasks.items[process->tasks.count++] = goroutine;
        place(listing, &process->tasks.items[process->tasks.count - 1]);
    }
    if (unreadable)
        process->problem = arena_format(&process->arena, "%" PRIu64 " of its %" PRIu64 " goroutines cannot be read",
                                        unreadable + list.count - slot, list.count);
}

/* A core that does not say when it was taken was taken after the last collection. */
static void measure_waits(struct managed_tasks *process, const struct managed_tasks *earlier, uint64_t began)
{
    uint64_t now = go_runtime_of(process)->snapshot->time;
    const struct seen_wait *seen = &go_runtime_of(process)->snapshot->seen_wait;
    struct go_collections collections;
    go_collections_read(go_runtime_of(process), &collections);
    if (!now && collections.count)
        now = collections.items[collections.count - 1].end;
    uint64_t ended = clock_now();
    VECTOR_EACH(goroutine, &process->tasks) {
        if (goroutine->group->wait == TASK_WAIT_NONE)
            continue;
        uint64_t since = go_collections_date(&collections, goroutine->wait_since);
        goroutine->estimate = goroutine->wait_since ? now - smaller(now, goroutine->wait_since) : 0;
        goroutine->waited =
            larger(since ? now - smaller(now, since) : 0, goroutine->seen_since ? began - goroutine->seen_since : 0);
        if (goroutine->at.id == seen->goroutine && task_wait_is_for_lock(goroutine->group->wait))
            goroutine->waited = larger(goroutine->waited, seen->duration);
        goroutine->seen_since = goroutine->seen_since ?: ended;
    }
    process->first_look = earlier ? earlier->first_look : ended;
    process->watched = earlier ? began - earlier->first_look : 0;
}

static void find_stuck(struct managed_tasks *process, const struct task_request *request, struct page_cache *memory)
{
    go_timers_examine(process, memory);
    if (process->is_standstill)
        VECTOR_EACH(goroutine, &process->tasks)
            goroutine->is_stuck = !goroutine->group->is_system;
    VECTOR_EACH(goroutine, &process->tasks)
        goroutine->is_stuck |= goroutine->group->wait == TASK_WAIT_FOREVER || goroutine->at.status == GO_LEAKED;
    if (request->search_limit && !process->problem)
        go_reachability_search(process, request);
}

struct managed_tasks *go_process_read(struct snapshot *snapshot, const struct task_request *request)
{
    struct go_runtime runtime;
    if (!go_runtime_find(snapshot, &runtime))
        return NULL;
    uint64_t began = clock_now();
    struct managed_tasks *process = memory_allocate(1, sizeof *process);
    *process = (struct managed_tasks){runtime.module, .problem = runtime.problem, .first_look = began};
    process->state = arena_copy(&process->arena, &runtime, sizeof runtime);
    if (process->problem)
        return process;
    struct listing listing = {process, request, {snapshot, CACHE_PAGES, request->pages_read}};
    uint64_t variable = go_runtime_slice(&runtime, "runtime.allgadd", is_list_of_goroutines);
    struct go_slice list = go_slice_at(&listing.memory, variable);
    if (list.count && list.count <= MOST_GOROUTINES) {
        listing.grouping = (struct go_grouping){process, &listing.memory, request->thread_stacks};
        listing.successors =
            ARENA_ARRAY(&process->arena, struct task_group *, request->earlier ? request->earlier->groups.count : 0);
        read_list(&listing, list);
        measure_waits(process, request->earlier, began);
        find_stuck(process, request, &listing.memory);
    } else {
        process->problem = "its list of goroutines is not in the memory at hand";
    }
    page_cache_free(&listing.memory);
    return process;
}

enum task_frame_kind go_frame_kind(const struct frame *frame)
{
    const char *name = go_frame_name(frame);
    return string_equals(name, "runtime.futex") ? TASK_FRAME_IDLE : *name ? TASK_FRAME_OWN : TASK_FRAME_FOREIGN;
}
