#include "engine/process/patch/uninstall.h"

#include "base/clock.h"
#include "engine/patched/layers.h"
#include "engine/process/patch/mappings.h"
#include "engine/process/patch/page_reader.h"
#include "engine/process/patch/parked_contexts.h"
#include "engine/process/support.h"
#include "probe/gate.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_UNDOING (3 * MILLISECOND) /* in one stop, if there is that much to do */
#define CATCHING_UP (3 * MILLISECOND)

enum { ATTEMPTS = 8 };

static bool is_ours(const struct mapping *mapping)
{
    return mapping->kind == MAPPING_OUR_CODE || mapping->kind == MAPPING_OUR_DATA;
}

bool uninstall_is_needed(const struct process *process)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct mappings mappings = {0};
    struct error *error = mappings_read(process_directory(process), &arena, &mappings);
    bool is_unknown = error && !procfs_means_gone(error);
    error_free(error);
    VECTOR_EACH(mapping, &mappings)
        if (is_ours(mapping))
            return true;
    return is_unknown;
}

void let_process_run(const struct process *process)
{
    struct timespec pause = clock_span(process_is_held(process) ? 0 : CATCHING_UP);
    nanosleep(&pause, NULL);
}

/* How far a journal has been undone, from its end. */
struct undoing {
    struct patch *patches;
    size_t left;
    struct patches islands; /* a thread may be about to take one, so they stay for as long as the code does */
};

struct undoings {
    VECTOR_OF(struct undoing *);
};

struct attempt {
    struct process *process;
    struct layer_survey survey;
    uint64_t area;        /* unless 0, only the mapping that starts here is to go */
    struct waiter waiter; /* zeroes if there is none, or none any more */
    enum parked_outlook outlook;
    bool is_last, is_done;
    struct remains remains;
    struct arena arena;
    struct table undoings; /* by the start of the journal */
    uint64_t stop_start;   /* unless 0, a stop ends early if it has much to undo */
    bool has_more_to_undo;
};

/* What one stop finds. */
struct look {
    struct attempt *attempt;
    struct injector *injector;
    struct arena arena;
    struct mappings code, data; /* the first with the private pages that follow a runtime mapping */
    struct mappings executable;
    struct remains borne; /* what stays for another run */
    uint64_t deadline;    /* of the undoing */
    struct patches islands;
    struct table island_addresses;
    uint64_t lowest_island, highest_island;
    size_t firings;     /* at most so many are under way */
    size_t own_firings; /* of those: not inherited at a fork */
    bool is_occupied;
};

static bool is_present(struct page_reader *reader, const struct patch *patch)
{
    return patch->length <= JUMP_SIZE && page_reader_finds(reader, patch->address, patch->patched, patch->length);
}

static struct error *take_away(const struct look *look, const struct patch *patch)
{
    return injector_write(look->injector, patch->address, patch->original, patch->length)
               ? NULL
               : error_system(errno, "cannot take the patch at 0x%llx away", (unsigned long long)patch->address);
}

static bool leads_to(const struct patch *patch, const struct patch *island)
{
    return patch->length == SHORT_JUMP_SIZE && is_short_jump_to(patch->patched, patch->address, island->address);
}

static void note_island(struct look *look, const struct patch *patch)
{
    VECTOR_PUSH(&look->arena, &look->islands, *patch);
    *table_slot(&look->island_addresses, &look->arena, &patch->address, sizeof patch->address) = look;
    look->lowest_island = smaller(look->lowest_island, patch->address);
    look->highest_island = larger(look->highest_island, patch->address);
}

/* Others may have raised the count since, or lowered it. */
static void lower_semaphores(const struct look *look, struct undoing *undoing, struct page_reader *reader)
{
    size_t jumps = undoing->left;
    while (jumps && undoing->patches[jumps - 1].is_semaphore)
        jumps--;
    bool is_in_force = jumps && is_present(reader, &undoing->patches[jumps - 1]);
    for (; undoing->left > jumps; undoing->left--) {
        uint64_t address = undoing->patches[undoing->left - 1].address;
        uint16_t count = 0;
        if (is_in_force && injector_read(look->injector, address, &count, sizeof count) && count)
            injector_write(look->injector, address, &(uint16_t){count - 1}, sizeof count);
    }
}

/* A patch that is not there was never made, or its library has been unloaded. Two bytes can match by chance, so they
 * are ours only beside a whole jump. */
static struct error *undo_patches(struct look *look, struct undoing *undoing)
{
    struct page_reader reader = {look->injector};
    lower_semaphores(look, undoing, &reader);
    size_t first = 0;
    while (first < undoing->left &&
           (undoing->patches[first].length != JUMP_SIZE || !is_present(&reader, &undoing->patches[first])))
        first++;
    for (bool leads_to_island = false; undoing->left > first; undoing->left--) {
        const struct patch *patch = &undoing->patches[undoing->left - 1];
        bool is_island = leads_to_island;
        if (!is_island && clock_now() > look->deadline) {
            look->attempt->has_more_to_undo = true;
            return NULL;
        }
        leads_to_island = undoing->left > 1 && leads_to(patch, patch - 1);
        if (is_island)
            VECTOR_PUSH(&look->attempt->arena, &undoing->islands, *patch);
        else if (is_present(&reader, patch) && (!leads_to_island || is_present(&reader, patch - 1)))
            TRY(take_away(look, patch));
    }
    undoing->left = 0;
    VECTOR_EACH(island, &undoing->islands)
        if (is_present(&reader, island))
            note_island(look, island);
    return NULL;
}

/* No watch is left to restrict the firings that are under way, so they lose all their rights now. */
static void close_gate(struct look *look, uint64_t gate, uint64_t lock_count)
{
    struct rt_stack_lock *locks = ARENA_ARRAY(&look->arena, struct rt_stack_lock, lock_count);
    uint64_t used = 0;
    if (injector_read(look->injector, gate + offsetof(struct rt_gate, lock_bits), &used, sizeof used))
        lock_count = smaller(lock_count, used / sizeof *locks + 1);
    injector_write(look->injector, gate + offsetof(struct rt_gate, state), &(uint32_t){RT_GATE_CLOSED},
                   sizeof(uint32_t));
    injector_write(look->injector, gate + offsetof(struct rt_gate, lasting.imposed),
                   &(uint32_t){RT_NOTHING_ALLOWED | RT_DETACHED}, sizeof(uint32_t));
    look->firings += !injector_read(look->injector, gate + sizeof(struct rt_gate), locks, lock_count * sizeof *locks);
    uint32_t process = 0;
    injector_read(look->injector, gate + offsetof(struct rt_gate, process), &process, sizeof process);
    for (size_t index = 0; index < lock_count; index++) {
        look->firings += locks[index].holder != 0;
        look->own_firings += locks[index].holder && locks[index].holder >> 32 == process;
    }
}

static struct error *open_journal(struct look *look, const struct layer_part *part, enum layer_fate fate,
                                  struct undoings *out)
{
    const struct journal *journal = &part->head.journal;
    struct mapping mapping = {part->region.start, part->region.end};
    uint64_t lock_count = part->head.lock_count;
    bool is_runtime = layer_part_is_runtime(part);
    if (is_runtime && lock_count && lock_count < journal->size / sizeof(struct rt_stack_lock))
        close_gate(look, mapping.end, lock_count);
    else
        look->firings += is_runtime;
    if (fate == LAYER_GOES || is_runtime)
        VECTOR_PUSH(&look->arena, &look->executable, mapping);
    if (fate != LAYER_GOES) {
        look->borne.size += journal->size;
        look->borne.patches += journal->patch_count;
        return NULL;
    }
    mapping.end = mapping.start + journal->size;
    VECTOR_PUSH(&look->arena, &look->code, mapping);
    struct arena *arena = &look->attempt->arena;
    struct undoing **known =
        (struct undoing **)table_slot(&look->attempt->undoings, arena, &mapping.start, sizeof mapping.start);
    if (!*known) {
        *known = ARENA_NEW(arena, struct undoing);
        **known = (struct undoing){ARENA_ARRAY(arena, struct patch, journal->patch_count), journal->patch_count};
        if (!injector_read(look->injector, part->patches, (*known)->patches,
                           journal->patch_count * sizeof(struct patch)))
            return error_new("cannot read the list of patches in the process");
    }
    VECTOR_PUSH(&look->arena, out, *known);
    return NULL;
}

static bool is_still_mapped(const struct mappings *all, const struct region *region)
{
    VECTOR_EACH(mapping, all)
        if (mapping->start == region->start && mapping->inode == region->inode && mapping->kind == MAPPING_OUR_CODE)
            return true;
    return false;
}

/* The top layer comes first. */
static struct error *open_journals(struct look *look, struct undoings *out)
{
    const struct attempt *attempt = look->attempt;
    const struct layer_survey *survey = &attempt->survey;
    struct mappings all;
    TRY(mappings_read(process_directory(attempt->process), &look->arena, &all));
    VECTOR_EACH(part, &survey->parts) {
        enum layer_fate fate = survey->fates[part - survey->parts.items];
        if (attempt->area)
            fate = part->region.start == attempt->area ? LAYER_GOES : LAYER_LIVES;
        if (fate != LAYER_LIVES && is_still_mapped(&all, &part->region))
            TRY(open_journal(look, part, fate, out));
    }
    VECTOR_EACH(mapping, &all)
        if (mapping->kind == MAPPING_OUR_DATA && !attempt->area &&
            !layers_use_data(survey, mapping->start, mapping->inode))
            VECTOR_PUSH(&look->arena, &look->data, *mapping);
    return NULL;
}

static bool is_in_our_code(void *context, uint64_t address)
{
    const struct look *look = context;
    VECTOR_EACH(mapping, &look->executable)
        if (address >= mapping->start && address < mapping->end)
            return true;
    return address >= look->lowest_island && address <= look->highest_island &&
           table_find(&look->island_addresses, &address, sizeof address);
}

static void note_occupant(void *context, uint64_t *address,
                          bool can_change) /* NOLINT(readability-non-const-parameter) */
{
    struct look *look = context;
    (void)can_change;
    look->is_occupied = true;
    /* A thread that has only just started goes on with a count, where any other would start again. */
    VECTOR_EACH(mapping, &look->executable) {
        uint64_t start = mapping->start + JOURNAL_ROOM + (support_count_atomically_start - support_start);
        look->firings += *address - start < (uint64_t)(support_count_atomically_end - support_count_atomically_start);
    }
}

/* A firing that no thread accounts for may be parked. */
static struct error *find_occupants(struct look *look)
{
    struct attempt *attempt = look->attempt;
    const struct resume_point_visitor visitor = {is_in_our_code, note_occupant, look};
    TRY(resume_points_visit(attempt->process, look->injector, &visitor));
    attempt->remains.reason = "a thread is stopped in a probe, or is in a signal handler that interrupted one";
    if (look->is_occupied)
        return NULL;
    if (look->own_firings && attempt->outlook == PARKED_NONE)
        attempt->outlook = parked_contexts_foresee(attempt->process, true);
    attempt->remains.reason = "it may have put a context of its own aside in a probe";
    look->is_occupied = attempt->outlook == PARKED_UNKNOWN;
    attempt->is_last |= look->is_occupied && !look->firings;
    return attempt->outlook == PARKED_SEARCHED ? parked_contexts_visit(attempt->process, look->injector, &visitor)
                                               : NULL;
}

static struct error *unmap_all(struct look *look, const struct mappings *mappings)
{
    VECTOR_EACH(mapping, mappings) {
        TRY(INJECT(look->injector, munmap, NULL, mapping->start, mapping->end - mapping->start));
        look->attempt->remains.size -= mapping->end - mapping->start;
    }
    return NULL;
}

/* Once the gates are closed, only those that are counted in `firings` can touch the shared memory. */
static struct error *unmap_unused(struct look *look)
{
    struct attempt *attempt = look->attempt;
    TRY(find_occupants(look));
    attempt->is_done = !look->is_occupied || attempt->is_last || (!look->code.count && !look->firings);
    attempt->remains.is_idle = !look->is_occupied || !look->firings;
    if (!look->is_occupied) {
        VECTOR_EACH(island, &look->islands)
            TRY(take_away(look, island));
        attempt->remains.patches = 0;
    }
    struct error *error = attempt->remains.is_idle ? unmap_all(look, &look->data) : NULL;
    if (!error && !look->is_occupied)
        error = unmap_all(look, &look->code);
    if (!error || error->number != EPERM)
        return error;
    attempt->remains.reason = "its sandbox might not allow munmap()";
    error_free(error);
    return NULL;
}

static struct error *look_and_uninstall(struct look *look)
{
    struct attempt *attempt = look->attempt;
    struct undoings undoings = {0};
    TRY(open_journals(look, &undoings));
    uint64_t now = clock_now();
    look->deadline = attempt->stop_start ? now + larger(SHORTEST_UNDOING, now - attempt->stop_start) : UINT64_MAX;
    attempt->has_more_to_undo = false;
    VECTOR_EACH(undoing, &undoings)
        TRY(undo_patches(look, *undoing));
    if (attempt->has_more_to_undo)
        return NULL;
    attempt->remains = (struct remains){.patches = look->islands.count};
    VECTOR_EACH(mapping, &look->code)
        attempt->remains.size += mapping->end - mapping->start;
    VECTOR_EACH(mapping, &look->data)
        attempt->remains.size += mapping->end - mapping->start;
    if (attempt->waiter.end_firing && look->own_firings == 1 &&
        attempt->waiter.end_firing(look->injector, attempt->waiter.context)) {
        attempt->waiter = (struct waiter){0};
        look->firings--;
        look->own_firings--;
    }
    struct error *error = unmap_unused(look);
    if (!attempt->remains.size && look->borne.size)
        attempt->remains =
            (struct remains){.reason = "another fathom's probes rest on them, and it will take them away",
                             .is_idle = true,
                             .is_borne = true};
    attempt->remains.size += look->borne.size;
    attempt->remains.patches += look->borne.patches;
    return error;
}

static struct error *try_to_uninstall(struct injector *injector, void *context)
{
    struct look look = {context, injector, .lowest_island = UINT64_MAX};
    struct error *error = look_and_uninstall(&look);
    arena_free(&look.arena);
    return error;
}

/* The gates are closed in the first stop, so the patches can go in several. */
static struct error *stop_until_undone(struct attempt *attempt)
{
    for (;; let_process_run(attempt->process)) {
        attempt->stop_start = process_is_held(attempt->process) ? 0 : clock_now();
        TRY(injector_run(attempt->process, try_to_uninstall, attempt));
        if (!attempt->has_more_to_undo)
            return NULL;
    }
}

static struct error *keep_trying(struct attempt *attempt)
{
    struct error *error = NULL;
    for (unsigned count = 0; count < ATTEMPTS && !attempt->is_done && !error; count++) {
        struct timespec pause = clock_span(count ? MILLISECOND << count : 0);
        nanosleep(&pause, NULL);
        attempt->is_last = count == ATTEMPTS - 1;
        error = stop_until_undone(attempt);
    }
    return error;
}

/* Nothing can go on in the trampolines of a library that has been unloaded, any more than in the library. */
struct error *uninstall_area(struct process *process, uint64_t start)
{
    struct attempt attempt = {process, .area = start};
    struct error *error =
        layers_survey(process, 0, &attempt.arena, &attempt.survey) ?: injector_run(process, try_to_uninstall, &attempt);
    arena_free(&attempt.arena);
    return error;
}

/* An inert layer that has no shared memory any more needs no stop. */
static bool has_work(const struct layer_survey *survey)
{
    bool has_some = survey->has_dead_data;
    for (size_t index = 0; index < survey->parts.count; index++)
        has_some |= survey->fates[index] == LAYER_GOES;
    return has_some;
}

static struct error *survey_and_try(struct attempt *attempt, uint64_t own)
{
    struct error *error = layers_survey(attempt->process, own, &attempt->arena, &attempt->survey);
    if (procfs_means_gone(error)) {
        error_free(error);
        error = NULL;
    } else if (!error && has_work(&attempt->survey)) {
        attempt->outlook = parked_contexts_foresee(attempt->process, false);
        error = keep_trying(attempt);
    }
    arena_free(&attempt->arena);
    return error;
}

struct error *uninstall_with_waiter(struct process *process, uint64_t own, struct waiter waiter)
{
    return survey_and_try(&(struct attempt){process, .waiter = waiter}, own);
}

struct error *uninstall(struct process *process, uint64_t own, struct remains *out)
{
    struct attempt attempt = {process};
    struct error *error = survey_and_try(&attempt, own);
    *out = attempt.remains;
    return error;
}
