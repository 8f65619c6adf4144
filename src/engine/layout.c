#include "engine/layout.h"

#include "base/file.h"
#include "probe/stacks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    PATH_ROOM = 4096 + CACHE_LINE,
    MEMORY_LIMIT = 256 << 20, /* the verifier follows offsets up to twice this */
    BYTES_PER_CHAIN = 128,
    SMALLEST_TABLE = 128,
    FORGIVEN_OVERHEAD = 4096,
    MOST_LANES = 64,
    LANES_BUDGET = 160 << 20, /* for the buffers and aggregation tables of a run, unless the user sizes them */
    COMMAND_ROOM = 64 << 10,
};

static uint64_t power_of_two_above(uint64_t value)
{
    uint64_t power = 1;
    while (power <= value)
        power *= 2;
    return power;
}

/* CPUs with higher numbers than there are lanes share them, so gaps in the numbers get lanes too, within reason. */
uint64_t layout_count_lanes(void)
{
    SCOPED(text_free) struct text list = {0};
    error_free(file_read("/sys/devices/system/cpu/online", PAGE_BYTES, &list));
    const char *last = text_string(&list);
    for (const char *rest = last; *rest; rest++)
        last = *rest == ',' || *rest == '-' ? rest + 1 : last;
    uint64_t online = sysconf(_SC_NPROCESSORS_ONLN);
    return smaller(larger(smaller(strtoull(last, NULL, 10) + 1, 2 * online), online), MOST_LANES);
}

static void plan_scratch(const struct compilation *compilation, struct layout *layout)
{
    const struct options *options = compilation->program->options;
    unsigned needs = compilation->program->needs;
    /* jstackhash has a stack pointer for each frame there, and then the frames as jstack() would record them. */
    uint64_t frames = (layout->most_frames + 1 + RT_TRACING_FRAMES) * (needs & NEED_MANAGED_HASH ? 5 : 1);
    uint64_t work_size = larger(larger(layout->string_size, PATH_ROOM), sizeof(uint64_t) * frames);
    VECTOR_EACH(table, &compilation->storage.tables)
        work_size = larger(work_size, table->holds_objects ? layout_entry_size(table) : 0);
    layout->work_offset = align_up(compilation->scratch_size, CACHE_LINE);
    layout->stack_copy_offset = layout->work_offset + align_up(work_size, CACHE_LINE);
    layout->tokens_offset = layout->stack_copy_offset + (needs & NEED_USER_MAPPINGS ? RT_WALK_ROOM : 0);
    layout->alloca_offset =
        layout->tokens_offset + (needs & NEED_TOKENIZER ? align_up(layout->string_size, CACHE_LINE) : 0);
    layout->alloca_size = needs & NEED_ALLOCA ? options->scratchsize : 0;
    size_t allocating = 0;
    for (size_t index = 0; index < compilation->program->clauses.count; index++)
        allocating += (compilation->clauses[index].needs & NEED_ALLOCA) != 0;
    layout->alloca_room = align_up(layout->alloca_size, CACHE_LINE) * (allocating > 1 ? 2 : 1);
    layout->slots_offset = layout->alloca_offset + layout->alloca_room + (layout->alloca_room ? CACHE_LINE : 0);
    layout->slots_size = align_up(compilation->storage.slots_size, CACHE_LINE);
    layout->scratch_size = layout->slots_offset + 2 * layout->slots_size;
}

/* Each of END's clauses either records or faults, and a fault runs ERROR's clauses. */
static uint64_t room_for_end(const struct plan *plan, uint64_t fault_size)
{
    const struct compiled_clause *clauses = plan->compilation->clauses;
    uint64_t after_fault = fault_size;
    uint64_t room = 0;
    if (plan->error)
        VECTOR_EACH(index, &plan->error->clauses)
            after_fault += larger(clauses[*index].record_size + sizeof(uint64_t), fault_size);
    if (plan->end)
        VECTOR_EACH(index, &plan->end->clauses)
            room += larger(clauses[*index].record_size + sizeof(uint64_t), clauses[*index].may_fault ? after_fault : 0);
    return room;
}

/* Halves the sizes that the user has not chosen, until all the lanes fit the budget. */
static void fit_budget(const struct options *options, const struct layout_request *request, uint64_t *buffer,
                       uint64_t *table)
{
    uint64_t budget = (request->is_alone ? LANES_BUDGET : LANES_BUDGET / 2) / request->lane_count;
    while ((options->is_bufsize_chosen ? 0 : *buffer) + (options->is_aggsize_chosen ? 0 : 2 * *table) > budget) {
        if (options->is_bufsize_chosen || (!options->is_aggsize_chosen && 2 * *table >= *buffer))
            *table /= 2;
        else
            *buffer /= 2;
    }
}

/* BEGIN and END fire once, so where nothing else records or aggregates, the most that can be needed is known. */
static void plan_buffers(const struct plan *plan, const struct enabled_probes *probes,
                         const struct layout_request *request, struct layout *layout)
{
    const struct compilation *compilation = plan->compilation;
    const struct options *options = compilation->program->options;
    uint64_t fault_size = sizeof(struct rt_record) + sizeof(struct rt_fault_report) + sizeof(uint64_t);
    uint64_t records = compilation->program->needs & NEED_SPECULATION ? LARGEST_BUFFER : fault_size;
    uint64_t entries = 0;
    VECTOR_EACH(enabled, probes) {
        bool fires_once = *enabled == plan->begin || *enabled == plan->end;
        bool arguments_fault = (*enabled)->prologue || (enabled_is_in_process(*enabled) && (*enabled)->arguments_used);
        VECTOR_EACH(index, &(*enabled)->clauses) {
            const struct compiled_clause *clause = &compilation->clauses[*index];
            bool records_anything = clause->record_size || clause->may_fault || arguments_fault;
            records += fires_once ? clause->record_size + fault_size : records_anything ? LARGEST_BUFFER : 0;
            entries += fires_once ? clause->table_size : clause->table_size ? LARGEST_BUFFER : 0;
            layout->has_commands |= !fires_once && clause->has_command && options->bufpolicy == BUFFER_SWITCH;
        }
    }
    layout->buffer_policy = options->bufpolicy;
    layout->record_mask =
        power_of_two_above(larger(compilation->largest_record, layout->speculation_size + sizeof(struct rt_record))) -
        1;
    uint64_t buffer = smaller(request->buffer_size ?: options->bufsize, records);
    uint64_t table = smaller(options->aggsize, 2 * entries + SMALLEST_TABLE);
    fit_budget(options, request, &buffer, &table);
    layout_set_buffers(layout, larger(buffer, room_for_end(plan, fault_size)));
    layout_set_tables(layout, table);
}

/* A flood of data must not crowd out printa() and its kin. Their room is taken out of a large buffer, whose size so
 * stays a power of two, and is added to a small one. */
void layout_set_buffers(struct layout *layout, uint64_t size)
{
    uint64_t reserve = layout->has_commands ? larger(COMMAND_ROOM, 4 * (layout->record_mask + 1)) : 0;
    size = smaller(size, LARGEST_BUFFER) & ~(sizeof(uint64_t) - 1);
    layout->buffer_size = size < 16 * reserve ? power_of_two_above(size + reserve - 1) : size;
    layout->common_room = smaller(size, layout->buffer_size - reserve);
    layout->buffer_stride = align_up(layout->buffer_size + layout->record_mask + 1, CACHE_LINE);
}

void layout_set_tables(struct layout *layout, uint64_t size)
{
    layout->table_size = smaller(size, LARGEST_BUFFER) & ~(sizeof(uint64_t) - 1);
    layout->chain_mask = power_of_two_above(larger(layout->table_size / BYTES_PER_CHAIN, 2) - 1) - 1;
    layout->table_stride = align_up(layout->table_size + sizeof(struct rt_entry) + layout->record_mask + 1, CACHE_LINE);
}

static uint64_t largest_object(const struct compilation *compilation)
{
    uint64_t largest = 0;
    for (size_t index = 0; index < compilation->program->variables.count; index++)
        largest = larger(largest, compilation->storage.variables[index].size);
    VECTOR_EACH(table, &compilation->storage.tables)
        largest = larger(largest, larger(table->key_size, layout_entry_size(table)));
    return largest;
}

static void plan_lanes(const struct layout_request *request, struct layout *layout)
{
    uint64_t speculation_size = sizeof(struct rt_speculation) + layout->speculation_size;
    layout->cpus = align_up(layout->speculations + layout->speculation_count * speculation_size, CACHE_LINE);
    layout->lanes = layout->cpus + layout->cpu_count * sizeof(struct rt_cpu);
    uint64_t room = MEMORY_LIMIT - smaller(layout->lanes + MOST_LANES * sizeof(struct rt_lane) + 1, MEMORY_LIMIT);
    uint64_t areas = smaller(request->scratch_areas, smaller(request->scratch_budget, room) / layout->scratch_size);
    layout->levels = larger(areas / layout->lane_count, RT_LEVELS);
    layout->lane_size = sizeof(struct rt_lane) + layout->levels * layout->scratch_size;
}

struct error *layout_plan(const struct plan *plan, const struct enabled_probes *probes,
                          const struct layout_request *request, struct layout *out)
{
    const struct compilation *compilation = plan->compilation;
    const struct options *options = compilation->program->options;
    bool speculates = compilation->program->needs & NEED_SPECULATION;
    if (compilation->program->aggregations.count && options->aggsize < SMALLEST_TABLE)
        return error_new("aggsize is too small to hold any aggregation: it must be at least %d bytes", SMALLEST_TABLE);
    uint64_t room = 0;
    VECTOR_EACH(enabled, probes)
        room = enabled_kind(*enabled) == SITE_AWAITED ? request->late_room : room;
    *out = (struct layout){
        .globals_end = compilation->storage.globals_end,
        .tables_end = compilation->storage.data.length + room,
        .lock_calls = compilation->storage.lock_calls,
        .speculations = align_up(compilation->storage.data.length + room, CACHE_LINE),
        .speculation_count = speculates ? options->nspec : 0,
        .speculation_size = speculates ? options->specsize & ~(sizeof(uint64_t) - 1) : 0,
        .locals_end = compilation->storage.locals_end,
        .cpu_count = request->cpu_count,
        .lane_count = request->lane_count,
        .shares_entries = request->shares_entries,
        .string_size = options->strsize + 1,
        .most_frames = options->maxframes,
        .stacks = compilation->storage.stacks,
        .managed = compilation->storage.managed,
        .probe_count = plan->probes.count + room / sizeof(struct rt_probe),
        .error_probe = plan->error ? plan->error->offset : 0,
        .virtual_time_variable = compilation->storage.virtual_time_variable,
    };
    plan_scratch(compilation, out);
    plan_buffers(plan, probes, request, out);
    plan_lanes(request, out);
    out->memory_mask = power_of_two_above(layout_lane(out, out->lane_count)) - 1;
    out->word_mask = out->memory_mask & ~(sizeof(uint64_t) - 1);
    out->size_mask =
        power_of_two_above(larger(larger(out->scratch_size, out->record_mask), largest_object(compilation))) - 1;
    out->memory_size = out->memory_mask + 1 + out->size_mask + 1;
    if (out->memory_mask >= MEMORY_LIMIT || out->size_mask >= MEMORY_LIMIT / 2)
        return error_new(
            "the script needs more than the limit of %d MB for its variables, speculations and scratch memory; "
            "lower nspec, specsize, scratchsize or strsize",
            MEMORY_LIMIT >> 20);
    return NULL;
}

static bool holds_arrays(const struct variable_table *table)
{
    return table->key_size > sizeof(struct rt_variable_key);
}

/* The tables share dynvarsize equally, up to what is ample for plain self-> variables. The rest goes to arrays. */
static uint64_t share_of(const struct compilation *compilation, const struct variable_table *table)
{
    const uint64_t ample = 8 << 20;
    uint64_t whole = smaller(compilation->program->options->dynvarsize, LARGEST_BUFFER);
    size_t tables = compilation->storage.tables.count;
    size_t with_arrays = 0;
    VECTOR_EACH(each, &compilation->storage.tables)
        with_arrays += holds_arrays(each);
    if (!with_arrays || whole / tables <= ample)
        return whole / tables;
    return holds_arrays(table) ? (whole - (tables - with_arrays) * ample) / with_arrays : ample;
}

/* A table's share covers the engine's own overhead too, all but the first page of that. */
struct error *layout_table_capacity(const struct compilation *compilation, const struct variable_table *table,
                                    uint64_t cost, uint64_t *count)
{
    size_t tables = compilation->storage.tables.count;
    uint64_t share = share_of(compilation, table);
    *count = smaller(smaller(share / table->declared_size, larger((share + FORGIVEN_OVERHEAD) / cost, 1)), INT32_MAX);
    if (*count == 0)
        return error_new("dynvarsize is too small to hold one value of each variable: raise it to at least %llu",
                         (unsigned long long)table->declared_size * tables);
    return NULL;
}

#define CONSTANT(name)                                                                                                 \
    {                                                                                                                  \
#name, offsetof(struct layout, name)                                                                           \
    }

bool layout_constant(const struct layout *layout, const char *name, uint64_t *value)
{
    static const struct {
        const char *name;
        size_t offset;
    } constants[] = {
        CONSTANT(memory_mask),   CONSTANT(word_mask),      CONSTANT(size_mask),         CONSTANT(globals_end),
        CONSTANT(tables_end),    CONSTANT(lock_calls),     CONSTANT(speculation_count), CONSTANT(speculation_size),
        CONSTANT(cpus),          CONSTANT(lanes),          CONSTANT(lane_count),        CONSTANT(levels),
        CONSTANT(common_room),   CONSTANT(shares_entries), CONSTANT(locals_end),        CONSTANT(lane_size),
        CONSTANT(scratch_size),  CONSTANT(work_offset),    CONSTANT(tokens_offset),     CONSTANT(alloca_offset),
        CONSTANT(alloca_size),   CONSTANT(alloca_room),    CONSTANT(slots_offset),      CONSTANT(slots_size),
        CONSTANT(buffer_policy), CONSTANT(buffer_size),    CONSTANT(buffer_stride),     CONSTANT(table_stride),
        CONSTANT(record_mask),   CONSTANT(table_size),     CONSTANT(chain_mask),        CONSTANT(string_size),
        CONSTANT(most_frames),   CONSTANT(probe_count),    CONSTANT(error_probe),       CONSTANT(virtual_time_variable),
        CONSTANT(stacks),        CONSTANT(managed),        CONSTANT(stack_copy_offset),
    };
    for (size_t index = 0; index < COUNT_OF(constants); index++) {
        if (string_equals(constants[index].name, name)) {
            memcpy(value, (const char *)layout + constants[index].offset, sizeof *value);
            return true;
        }
    }
    return false;
}

/* A row lies after those that it leads to. */
struct error *layout_publish(struct layout *layout, const struct plan *plan, uint8_t *memory,
                             const struct probed_instructions *instructions)
{
    const struct text *data = &plan->compilation->storage.data;
    uint64_t end = smaller(data->length, layout->tables_end);
    memcpy(memory + layout->published, data->bytes + layout->published, end - layout->published);
    layout->published = end;
    VECTOR_EACH(instruction, instructions)
        if (end < data->length &&
            instruction->first + sizeof(struct rt_site) + RT_ARGUMENTS * sizeof(struct rt_operand) > end)
            return error_new("the probes that came after the start have filled their room; describe fewer");
    return NULL;
}

void layout_initialize(struct layout *layout, const struct plan *plan, uint8_t *memory)
{
    layout->published = smaller(plan->compilation->storage.data.length, layout->tables_end);
    memcpy(memory, plan->compilation->storage.data.bytes, layout->published);
    for (uint64_t lane = 0; lane < layout->lane_count; lane++) {
        struct rt_scratch *first = (struct rt_scratch *)(memory + layout_scratch(layout, lane, 0));
        first->self = layout_scratch(layout, lane, 0);
        first->lane = layout_lane(layout, lane);
        first->lane_index = lane;
    }
}
