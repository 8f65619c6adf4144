/* The probes' lists fill two rooms by turns, so that one is not written over while a firing may still be in it. */
#include "trace/stacks/mapping_lists.h"

#include "base/clock.h"
#include "base/order.h"
#include "probe/stacks.h"
#include "target/process/processes.h"
#include "target/symbols/perf_maps.h"

#include <stdlib.h>

enum { ROOM_SIZE = 256 << 10, REMEMBERED = 1 << 14, SLOTS = RT_PROCESS_SETS * RT_PROCESS_WAYS };

/* Code that belongs to no file, such as a JIT compiler's, is never in a list, so probes would ask without end. A look
 * that finds nothing new doubles the wait for the next. */
#define SHORTEST_WAIT (2 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)

struct listed_module {
    uint64_t start, end, bias;
    uint64_t key;
};

struct list {
    uint32_t number;
    size_t count;
    struct listed_module modules[];
};

struct slot {
    union rt_process process;
    uint64_t looked, wait;
};

struct mapping_lists {
    const struct shared_tables *shared;
    struct symbolizer *symbolizer;
    struct room room, other_room;
    bool has_changed_rooms;
    struct table placed; /* by their modules, which processes that were forked from one share */
    struct arena arena;
    uint32_t last_number;
    struct list *remembered[REMEMBERED];
    struct slot slots[SLOTS];
};

struct mapping_lists *mapping_lists_create(const struct shared_tables *shared, struct symbolizer *symbolizer)
{
    struct mapping_lists *lists = memory_allocate(1, sizeof *lists);
    lists->shared = shared;
    lists->symbolizer = symbolizer;
    lists->room = shared_tables_reserve(shared, ROOM_SIZE);
    lists->other_room = shared_tables_reserve(shared, ROOM_SIZE);
    return lists;
}

void mapping_lists_destroy(struct mapping_lists *lists)
{
    for (size_t index = 0; index < REMEMBERED; index++)
        free(lists->remembered[index]);
    arena_free(&lists->arena);
    free(lists);
}

/* No probe's key has the top bit. The file keeps its image open, so the address is not used again while it lasts. */
static struct code_file *file_of(const struct mapping_lists *lists, const struct module *module)
{
    uint64_t key = hash_bytes(module->path, strlen(module->path)) + (uintptr_t)module->image;
    return code_files_add_module(lists->symbolizer->files, key | UINT64_C(1) << 63, module);
}

static void add_segments(const struct module *module, uint32_t table, struct text *out)
{
    if (!module->image) {
        struct rt_mapping mapping = {module->start, module->end - module->start, 0, table};
        text_append(out, &mapping, sizeof mapping);
        return;
    }
    VECTOR_EACH(segment, elf_image_segments(module->image)) {
        struct rt_mapping mapping = {segment->address + module->bias, segment->memory_size, segment->offset, table};
        if (module->is_view && module->start - mapping.start < mapping.size)
            mapping = (struct rt_mapping){module->start, module->end - module->start,
                                          segment->offset + module->start - mapping.start, table};
        if (segment->executable && (!module->is_view || mapping.start == module->start))
            text_append(out, &mapping, sizeof mapping);
    }
}

static uint32_t remember(struct mapping_lists *lists, const struct listed_module *modules, size_t count)
{
    uint32_t number = lists->last_number = lists->last_number % UINT32_MAX + 1;
    struct list **list = &lists->remembered[number % REMEMBERED];
    *list = memory_resize(*list, 1, sizeof **list + count * sizeof *modules);
    **list = (struct list){number, count};
    memcpy((*list)->modules, modules, count * sizeof *modules);
    return number;
}

static void change_rooms(struct mapping_lists *lists)
{
    struct room full = lists->room;
    lists->room = lists->other_room;
    lists->other_room = (struct room){full.start, full.start, full.end};
    lists->placed = (struct table){0};
    arena_free(&lists->arena);
    lists->has_changed_rooms = true;
}

static uint32_t put_list(struct mapping_lists *lists, struct unwind_tables *tables, const struct space *space,
                         const struct listed_module *listed)
{
    const struct modules *modules = space_modules_and_views(space);
    struct rt_mappings head = {.number = remember(lists, listed, modules->count)};
    SCOPED(text_free) struct text list = {0};
    text_repeat(&list, 0, sizeof head);
    for (size_t index = 0; index < modules->count; index++) {
        const struct module *module = modules->items[index];
        add_segments(module, tables ? unwind_tables_make_whole(tables, file_of(lists, module)) : RT_NO_TABLE, &list);
        if (space_module_is_successor(space, module))
            head.salt = rt_stack_hash(head.salt, file_of(lists, module)->identity);
    }
    head.count = (list.length - sizeof head) / sizeof(struct rt_mapping);
    memcpy(list.bytes, &head, sizeof head);
    if (list.length > lists->room.end - lists->room.next && !lists->has_changed_rooms)
        change_rooms(lists);
    return shared_tables_put(lists->shared, &lists->room, list.bytes, list.length);
}

/* Gives 0 when there is no room. */
static uint32_t place_list(struct mapping_lists *lists, struct unwind_tables *tables, const struct space *space)
{
    const struct modules *modules = space_modules_and_views(space);
    SCOPED(memory_release) struct listed_module *listed = memory_allocate(modules->count + 1, sizeof *listed);
    for (size_t index = 0; index < modules->count; index++) {
        const struct module *module = modules->items[index];
        listed[index] = (struct listed_module){module->start, module->end, module->bias, file_of(lists, module)->key};
    }
    size_t size = modules->count * sizeof *listed;
    const uint32_t *known = table_find(&lists->placed, listed, size);
    if (known)
        return *known;
    uint32_t offset = put_list(lists, tables, space, listed);
    *table_slot(&lists->placed, &lists->arena, listed, size) = arena_copy(&lists->arena, &offset, sizeof offset);
    return offset;
}

/* The process's own, or else the one that was looked at longest ago. */
static struct slot *slot_for(struct mapping_lists *lists, pid_t id)
{
    struct slot *set = &lists->slots[rt_first_in_set(id)];
    struct slot *oldest = set;
    for (struct slot *slot = set; slot < set + RT_PROCESS_WAYS; slot++) {
        if (slot->process.id == (uint32_t)id)
            return slot;
        if (slot->looked < oldest->looked)
            oldest = slot;
    }
    return oldest;
}

/* Returns whether anything was new. A process may have dropped its list, so it is given again in any case. */
static bool renew(struct mapping_lists *lists, struct unwind_tables *tables, struct process *member)
{
    union rt_process process = {.id = process_id(member), .mappings = place_list(lists, tables, process_space(member))};
    struct slot *slot = slot_for(lists, process_id(member));
    slot->looked = clock_now();
    bool is_new = slot->process.word != process.word;
    slot->process = process;
    shared_tables_set(lists->shared, offsetof(struct rt_stacks, processes) + sizeof process * (slot - lists->slots),
                      process.word, false);
    return is_new;
}

static void renew_all(struct mapping_lists *lists, struct unwind_tables *tables)
{
    struct process *member = NULL;
    for (size_t index = 0; (member = processes_at(lists->symbolizer->processes, index)); index++)
        if (!process_has_ended(member, NULL))
            renew(lists, tables, member);
}

/* After a change of rooms, every process needs its list in the new one. */
static void settle(struct mapping_lists *lists, struct unwind_tables *tables)
{
    if (lists->has_changed_rooms)
        renew_all(lists, tables);
    lists->has_changed_rooms = false;
}

void mapping_lists_update(struct mapping_lists *lists, struct unwind_tables *tables, struct process *member)
{
    perf_maps_add_member(lists->symbolizer->perf_maps, member, false);
    renew(lists, tables, member);
    settle(lists, tables);
}

void mapping_lists_refresh(struct mapping_lists *lists, struct unwind_tables *tables)
{
    renew_all(lists, tables);
    settle(lists, tables);
}

/* Returns false if it is too soon to look again. */
static bool look_at(struct mapping_lists *lists, struct unwind_tables *tables, struct process *member)
{
    struct slot *slot = slot_for(lists, process_id(member));
    if (slot->process.id == (uint32_t)process_id(member) && clock_now() - slot->looked < slot->wait)
        return false;
    process_refresh(member);
    perf_maps_add_member(lists->symbolizer->perf_maps, member, true);
    slot->wait = renew(lists, tables, member) ? 0 : smaller(2 * slot->wait + SHORTEST_WAIT, LONGEST_WAIT);
    settle(lists, tables);
    return true;
}

void mapping_lists_serve(struct mapping_lists *lists, struct unwind_tables *tables)
{
    VECTOR_EACH(engine, lists->shared->engines) {
        struct rt_stacks *stacks = (struct rt_stacks *)((*engine)->memory + lists->shared->storage->stacks);
        for (uint32_t *wanted = stacks->wanted; wanted < stacks->wanted + RT_WANTED; wanted++) {
            pid_t id = (pid_t)__atomic_load_n(wanted, __ATOMIC_RELAXED);
            struct process *member = id > 0 ? processes_find(lists->symbolizer->processes, id) : NULL;
            if (member && look_at(lists, tables, member))
                __atomic_store_n(wanted, 0, __ATOMIC_RELAXED);
        }
    }
}

struct code_file *mapping_lists_find(const struct mapping_lists *lists, uint32_t number, uint64_t address,
                                     uint64_t *own_address)
{
    const struct list *list = number ? lists->remembered[number % REMEMBERED] : NULL;
    size_t count = list && list->number == number ? COUNT_UP_TO(list->modules, list->count, start, address) : 0;
    if (!count || address >= list->modules[count - 1].end)
        return NULL;
    *own_address = address - list->modules[count - 1].bias;
    return code_files_find(lists->symbolizer->files, list->modules[count - 1].key);
}
