/* Rows and rules are only ever added, until their room is used up. Lists of mappings come and go with processes: when
 * their room is used up all are forgotten, and those that are still needed are asked for again.
 *
 * A traced process can read and write its engine's memory. So only a private engine may ask about a process that is not
 * the run's own, and only it learns where such a process has its code. */
#include "trace/stack_tables.h"

#include "base/clock.h"
#include "image/kernel/kernel_image.h"
#include "image/unwind/eh_frame.h"
#include "image/unwind/unwind_table.h"
#include "lang/builtin.h"
#include "probe/stacks.h"
#include "target/process/processes.h"
#include "target/space.h"
#include "target/symbols/symbolizer.h"

#include <stdlib.h>
#include <string.h>

enum {
    LISTS_SIZE = 256 << 10,
    SPARE_FOR_LIBRARIES = 4 << 20,
    SPARE_FOR_MACHINE = 32 << 20,
    MOST_AT_START = 96 << 20,
    SLOTS = RT_PROCESS_SETS * RT_PROCESS_WAYS,
};

/* Code that belongs to no file, such as a JIT compiler's, never gets a table, so probes would ask without end. A look
 * that finds nothing new doubles the wait for the next. */
#define SHORTEST_WAIT (2 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)
/* The buffers are not read meanwhile. */
#define LONGEST_SERVICE (20 * MILLISECOND)

_Static_assert((int)UNWIND_KIND_OUTERMOST == RT_UNWIND_OUTERMOST && (int)SAVED_LOST == RT_SAVED_LOST &&
                   (int)RETURN_ON_STACK == RT_RETURN_ON_STACK &&
                   sizeof(struct unwind_rule) == sizeof(struct rt_unwind_rule),
               "the runtime mirrors the image's rules");

struct room {
    uint32_t start, next, end;
};

struct slot {
    union rt_process process;
    uint64_t looked, wait;
};

struct stack_tables {
    struct storage *storage;
    const struct host *host;
    const struct engines *engines;
    struct room rows; /* with no end until the first processes have theirs */
    struct room lists;
    bool is_full;
    struct table files, rules; /* where each has been put */
    struct arena arena;
    struct table known_lists;
    struct arena lists_arena;
    struct slot slots[SLOTS];
};

/* An aligned word is written at once. */
static void store(uint8_t *to, const void *bytes, size_t size)
{
    if (size == sizeof(uint64_t))
        __atomic_store_n((uint64_t *)to, *(const uint64_t *)bytes, __ATOMIC_RELEASE);
    else
        memcpy(to, bytes, size);
}

static void publish(struct stack_tables *tables, uint32_t offset, const void *bytes, size_t size, bool is_secret)
{
    if (!is_secret)
        store((uint8_t *)tables->storage->data.bytes + offset, bytes, size);
    VECTOR_EACH(engine, tables->engines)
        if (!is_secret || (*engine)->is_private)
            store((*engine)->memory + offset, bytes, size);
}

static struct room reserve(struct storage *storage, size_t size)
{
    uint32_t start = storage->data.length;
    text_repeat(&storage->data, 0, align_up(size, sizeof(uint64_t)));
    return (struct room){start, start, storage->data.length};
}

/* These two give 0 when there is no room. */
static uint32_t put(struct stack_tables *tables, struct room *room, const void *bytes, size_t size, bool is_secret)
{
    if (size > room->end - room->next)
        return 0;
    publish(tables, room->next, bytes, size, is_secret);
    room->next += size;
    return room->next - size;
}

static uint32_t put_rows(struct stack_tables *tables, const void *bytes, size_t size)
{
    if (tables->rows.end)
        return put(tables, &tables->rows, bytes, size, false);
    return tables->storage->data.length + size > MOST_AT_START ? 0 : storage_add(tables->storage, bytes, size);
}

static uint32_t place_rule(struct stack_tables *tables, const struct unwind_rule *rule)
{
    if (rule->kind == UNWIND_KIND_NONE)
        return RT_NO_RULE;
    uint32_t **offset = (uint32_t **)table_slot(&tables->rules, &tables->arena, rule, sizeof *rule);
    if (!*offset) {
        *offset = ARENA_NEW(&tables->arena, uint32_t);
        **offset = put_rows(tables, rule, sizeof *rule) ?: RT_NO_RULE;
    }
    return **offset;
}

static void tell_full(struct stack_tables *tables, const struct module *module)
{
    if (!tables->is_full)
        warn_user(&tables->host->warner,
                  "no room for the unwind table of %s, so stacks through it may be cut short; raise unwindsize",
                  module->name);
    tables->is_full = true;
}

static void place_rows(struct stack_tables *tables, const struct module *module, struct rt_mapping *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct unwind_rows rows = unwind_table_make(module->image, &temporary);
    if (!rows.count)
        return;
    struct rt_unwind_row *packed = ARENA_ARRAY(&temporary, struct rt_unwind_row, rows.count + 1);
    size_t count = 0;
    packed[count++].rule = RT_NO_RULE;
    VECTOR_EACH(row, &rows) {
        uint64_t start = row->address + module->bias - module->start;
        if (start <= UINT32_MAX)
            packed[count++] = (struct rt_unwind_row){start, place_rule(tables, &row->rule)};
    }
    out->rows = put_rows(tables, packed, count * sizeof *packed);
    out->row_count = out->rows ? count : 0;
    if (!out->rows)
        tell_full(tables, module);
}

static struct rt_mapping mapping_for(struct stack_tables *tables, const struct module *module)
{
    struct rt_mapping mapping = {0};
    if (module->image) {
        uint64_t digest = frames_digest(module->image);
        void **known = table_slot(&tables->files, &tables->arena, &digest, sizeof digest);
        if (!*known) {
            *known = ARENA_NEW(&tables->arena, struct rt_mapping);
            place_rows(tables, module, *known);
        }
        mapping = *(struct rt_mapping *)*known;
    }
    mapping.start = module->start;
    mapping.size = module->end - module->start;
    return mapping;
}

static void set_slot(struct stack_tables *tables, struct slot *slot, union rt_process process, bool is_secret)
{
    slot->process = process;
    size_t offset = offsetof(struct rt_stacks, processes) + sizeof process * (slot - tables->slots);
    publish(tables, tables->storage->stacks + offset, &process.word, sizeof process, is_secret);
}

static void set_inherited(struct stack_tables *tables, uint64_t list)
{
    publish(tables, tables->storage->stacks + offsetof(struct rt_stacks, inherited), &list, sizeof list, false);
}

static void forget_lists(struct stack_tables *tables)
{
    set_inherited(tables, 0);
    for (struct slot *slot = tables->slots; slot < tables->slots + SLOTS; slot++)
        set_slot(tables, slot, (union rt_process){0}, false);
    for (size_t index = 0; index < 1 << RT_RECENT_STEP_BITS; index++)
        publish(tables, tables->storage->stacks + offsetof(struct rt_stacks, recent_steps[index]), &(uint64_t){0},
                sizeof(uint64_t), false);
    tables->known_lists = (struct table){0};
    arena_free(&tables->lists_arena);
    tables->lists.next = tables->lists.start;
}

/* Processes that were forked from one share a list. */
static uint32_t place_list(struct stack_tables *tables, const struct space *space, bool is_secret)
{
    const struct modules *modules = space_modules(space);
    uint64_t count = smaller(modules->count, LISTS_SIZE / 2 / sizeof(struct rt_mapping));
    SCOPED(text_free) struct text list = {0};
    text_append(&list, &count, sizeof count);
    for (size_t index = 0; index < count; index++) {
        struct rt_mapping mapping = mapping_for(tables, modules->items[index]);
        text_append(&list, &mapping, sizeof mapping);
    }
    size_t size = list.length;
    text_append(&list, &is_secret, sizeof is_secret);
    const uint32_t *known = table_find(&tables->known_lists, list.bytes, list.length);
    if (known)
        return *known;
    if (size > tables->lists.end - tables->lists.next)
        forget_lists(tables);
    uint32_t offset = put(tables, &tables->lists, list.bytes, size, is_secret);
    *table_slot(&tables->known_lists, &tables->lists_arena, list.bytes, list.length) =
        arena_copy(&tables->lists_arena, &offset, sizeof offset);
    return offset;
}

/* The process's own, or else the one that was looked at longest ago. */
static struct slot *slot_for(struct stack_tables *tables, pid_t id)
{
    struct slot *set = &tables->slots[(size_t)id % RT_PROCESS_SETS * RT_PROCESS_WAYS];
    struct slot *oldest = set;
    for (struct slot *slot = set; slot < set + RT_PROCESS_WAYS; slot++) {
        if (slot->process.id == (uint32_t)id)
            return slot;
        if (slot->looked < oldest->looked)
            oldest = slot;
    }
    return oldest;
}

/* Returns whether anything was new. */
static bool update(struct stack_tables *tables, pid_t id, const struct space *space)
{
    const struct process *member = processes_find(tables->host->processes, id);
    union rt_process process = {.id = id, .mappings = place_list(tables, space, !member)};
    struct slot *slot = slot_for(tables, id);
    slot->looked = clock_now();
    if (slot->process.word == process.word)
        return false;
    set_slot(tables, slot, process, !member);
    if (member && member == processes_at(tables->host->processes, 0))
        set_inherited(tables, process.mappings);
    return true;
}

void stack_tables_update(struct stack_tables *tables, struct process *member)
{
    if (tables && tables->lists.end)
        update(tables, process_id(member), process_space(member));
}

void stack_tables_refresh(struct stack_tables *tables)
{
    struct process *member = NULL;
    for (size_t index = 0; tables && (member = processes_at(tables->host->processes, index)); index++)
        if (!process_has_ended(member, NULL))
            stack_tables_update(tables, member);
}

/* Returns false if it is too soon to look again. */
static bool look_at(struct stack_tables *tables, pid_t id)
{
    struct slot *slot = slot_for(tables, id);
    if (slot->process.id == (uint32_t)id && clock_now() - slot->looked < slot->wait)
        return false;
    const struct space *space = symbolizer_look_at(tables->host->symbolizer, id);
    if (space)
        slot->wait = update(tables, id, space) ? 0 : smaller(2 * slot->wait + SHORTEST_WAIT, LONGEST_WAIT);
    return true;
}

void stack_tables_serve(struct stack_tables *tables)
{
    if (!tables || !tables->lists.end)
        return;
    uint64_t start = clock_now();
    VECTOR_EACH(engine, tables->engines) {
        struct rt_stacks *stacks = (struct rt_stacks *)((*engine)->memory + tables->storage->stacks);
        for (uint32_t *wanted = stacks->wanted; wanted < stacks->wanted + RT_WANTED; wanted++) {
            pid_t id = (pid_t)__atomic_load_n(wanted, __ATOMIC_RELAXED);
            if (id <= 0 || (!(*engine)->is_private && !processes_find(tables->host->processes, id)))
                continue;
            if (look_at(tables, id))
                __atomic_store_n(wanted, 0, __ATOMIC_RELAXED);
            if (clock_now() - start > LONGEST_SERVICE)
                return;
        }
    }
}

static bool is_tracing_function(const char *name)
{
    return string_starts_with(name, "bpf_trace_run") || string_starts_with(name, "__bpf_trace_") ||
           string_starts_with(name, "__traceiter_");
}

/* The kernel and its modules lie within the last 2 GB, so the low half of an address tells it. */
static void add_tracing_code(struct stack_tables *tables)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct symbol_bounds bounds = kernel_image_bounds(tables->host->kernel, is_tracing_function, &temporary);
    uint32_t *halves = ARENA_ARRAY(&temporary, uint32_t, bounds.count);
    for (size_t index = 0; index < bounds.count; index++)
        halves[index] = (uint32_t)bounds.items[index];
    uint32_t offset = bounds.count ? storage_add(tables->storage, halves, bounds.count * sizeof *halves) : 0;
    struct rt_stacks *stacks = (struct rt_stacks *)(tables->storage->data.bytes + tables->storage->stacks);
    stacks->tracing_code = offset;
    stacks->tracing_code_count = bounds.count;
}

struct stack_tables *stack_tables_create(struct compilation *compilation, const struct host *host,
                                         const struct engines *engines)
{
    const struct program *program = compilation->program;
    if (!(program->needs & (NEED_USER_STACK | NEED_KERNEL_STACK)))
        return NULL;
    struct stack_tables *tables = memory_allocate(1, sizeof *tables);
    struct storage *storage = tables->storage = &compilation->storage;
    tables->host = host;
    tables->engines = engines;
    storage->stacks = reserve(storage, sizeof(struct rt_stacks)).start;
    if (program->needs & NEED_KERNEL_STACK)
        add_tracing_code(tables);
    if (program->needs & NEED_USER_STACK) {
        tables->lists = reserve(storage, LISTS_SIZE);
        stack_tables_refresh(tables);
        uint64_t usual = processes_at(host->processes, 0) ? SPARE_FOR_LIBRARIES : SPARE_FOR_MACHINE;
        tables->rows = reserve(storage, program->options->unwindsize ?: usual);
    }
    return tables;
}

void stack_tables_destroy(struct stack_tables *tables)
{
    if (!tables)
        return;
    arena_free(&tables->lists_arena);
    arena_free(&tables->arena);
    free(tables);
}
