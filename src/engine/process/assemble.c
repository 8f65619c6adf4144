#include "engine/process/assemble.h"

#include "engine/process/translate.h"
#include "image/elf/elf_symbols.h"
#include "machine/counter.h"

#include <string.h>

static const char *const layers[] = {"process", "common", NULL};

struct assembly {
    const struct process_engine *engine;
    const struct addresses *addresses;
    struct service service;
    bool is_in_tracer;
};

static struct error *resolve(void *context, const char *name, uint32_t table, struct link_value *out)
{
    static const struct slot_table no_slots;
    static const struct variable_table no_sizes;
    const struct assembly *assembly = context;
    const struct process_engine *engine = assembly->engine;
    const struct addresses *addresses = assembly->addresses;
    const struct storage *storage = &engine->setup.plan->compilation->storage;
    bool has_table = engine->slot_tables && table < storage->tables.count;
    const struct slot_table *slots = has_table ? &engine->slot_tables[table] : &no_slots;
    const struct variable_table *sizes = has_table ? &storage->tables.items[table] : &no_sizes;
    const struct {
        const char *name;
        uint64_t value;
    } symbols[] = {
        {"rt_memory", addresses->data},
        {"rt_buffers", addresses->code + offsetof(struct support_parameters, buffers)},
        {"rt_tables", addresses->code + offsetof(struct support_parameters, tables)},
        {"rt_table", addresses->data + slots->offset},
        {"table_homes", slots->homes},
        {"table_window", slots->window},
        {"table_near_mask", slots->near_mask},
        {"table_slot_size", slots->slot_size},
        {"table_key_size", sizes->key_size},
        {"table_value_size", slots->value_size},
        {"table_cells", slots->cells},
        {"table_cell_count", slots->cell_count},
        {"table_cell_size", slots->cell_size},
        {"argument_count", assembly->service.argument_count},
        {"has_thread_variables", storage->has_thread_variables},
        {"raises", (engine->setup.plan->compilation->program->needs & NEED_SIGNALS) != 0},
        {"is_in_tracer", assembly->is_in_tracer},
        {"hides_memory", assembly->is_in_tracer && engine->has_processes},
        {"follows", engine->follows},
        {"follows_goroutines", engine->setup.follows_goroutines},
        {"reads_memory", engine->reads_memory},
        {"shared_size", engine->data_size},
        {"stack_size", engine->stack_size ? assemble_stack_size(engine, addresses->is_go) : 0},
        {"tidying_step",
         larger(smaller(engine->stack_count, engine->engine.layout.lane_count * engine->engine.layout.levels) / 8,
                RT_LEVELS)},
        {"gate", addresses->gate},
        {"mailbox", addresses->data + engine->mailbox_offset},
    };
    out->kind = LINK_CONSTANT;
    for (size_t index = 0; index < COUNT_OF(symbols); index++) {
        if (string_equals(symbols[index].name, name)) {
            out->value = symbols[index].value;
            return NULL;
        }
    }
    return layout_constant(&engine->engine.layout, name, &out->value)
               ? NULL
               : error_new("the process engine does not define %s", name);
}

enum way_in { BY_SITE, BY_REQUEST, BY_WATCH };

static struct error *link_for(const struct process_engine *engine, enum way_in way, const struct addresses *addresses,
                              struct arena *arena, struct linked_program *out)
{
    static const char *const entries[] = {"rt_on_site", "rt_on_request", "rt_on_watch"};
    struct enabled_probes probes = {0};
    VECTOR_EACH(enabled, &engine->setup.probes)
        if (enabled_kind(*enabled) != SITE_ERROR && way == (enabled_is_in_process(*enabled) ? BY_SITE : BY_REQUEST))
            VECTOR_PUSH(arena, &probes, *enabled);
    struct assembly assembly = {engine, addresses, plan_service(engine->setup.plan, &probes, arena), way == BY_REQUEST};
    const struct link_request request = {entries[way], layers, assembly.service.driver, resolve, &assembly};
    return link_program(engine->setup.plan->compilation, &request, arena, out);
}

static bool has_linked(const struct linked_program *program, const char *name)
{
    VECTOR_EACH(function, &program->functions)
        if (string_equals(function->code->name, name))
            return true;
    return false;
}

/* A function's first six arguments and its result are in registers. A marker's may be anywhere. */
static bool may_read_memory(const struct compilation *compilation, const struct enabled_probe *enabled)
{
    VECTOR_EACH(clause, &enabled->clauses)
        if (compilation->clauses[*clause].needs & (NEED_USER_MEMORY | NEED_USER_STACK))
            return true;
    bool is_of_function = string_starts_with(enabled->probe->name.provider, "pid");
    return enabled->arguments_used >> (is_of_function ? 6 : 0);
}

struct error *assemble_find_needs(struct process_engine *engine)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct linked_program program;
    TRY(link_for(engine, BY_SITE, &(struct addresses){0}, &arena, &program));
    engine->reads_registers = has_linked(&program, "rt_user_register") || engine->setup.follows_goroutines;
    engine->reads_memory = engine->setup.follows_goroutines;
    VECTOR_EACH(enabled, &engine->setup.probes) {
        if (!enabled_is_in_process(*enabled))
            continue;
        engine->reads_registers |= (*enabled)->arguments_used != 0;
        engine->reads_memory |= may_read_memory(engine->setup.plan->compilation, *enabled);
    }
    return NULL;
}

struct assembled {
    struct translation main, watch;
};

static struct error *translate_all(const struct process_engine *engine, bool is_for_requests,
                                   const struct addresses *addresses, struct text *code, struct assembled *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct linked_program program;
    *out = (struct assembled){0};
    TRY(link_for(engine, is_for_requests ? BY_REQUEST : BY_SITE, addresses, &arena, &program));
    text_append(code, support_start, support_end - support_start);
    TRY(translate_program(&program, addresses->data, is_for_requests, code, &out->main));
    if (is_for_requests)
        return NULL;
    TRY(link_for(engine, BY_WATCH, addresses, &arena, &program));
    return translate_program(&program, addresses->data, false, code, &out->watch);
}

static uint64_t power_of_two_from(uint64_t size)
{
    return UINT64_C(1) << (64 - __builtin_clzll(size - 1));
}

static uint64_t stack_needed(const struct assembled *assembled)
{
    return HEAD_SIZE + larger(assembled->main.stack_size, assembled->watch.stack_size) + 2 * HELPER_STACK_SIZE;
}

/* How long the code is depends a little on the addresses in it. */
struct error *assemble_measure(struct process_engine *engine)
{
    const uint64_t far = UINT64_C(1) << 44;
    SCOPED(text_free) struct text code = {0};
    struct assembled assembled;
    TRY(translate_all(engine, false, &(struct addresses){far, 2 * far, 3 * far}, &code, &assembled));
    engine->code_size_limit = 2 * code.length;
    engine->stack_size = power_of_two_from(stack_needed(&assembled));
    return NULL;
}

/* In a Go program the return addresses and the vDSO's frames are on the probe stack too. */
uint64_t assemble_stack_size(const struct process_engine *engine, bool is_go)
{
    return is_go ? power_of_two_from(engine->stack_size + PAGE_BYTES) : engine->stack_size;
}

static uint64_t size_before_stacks(const struct process_engine *engine)
{
    return sizeof(struct rt_gate) + engine->stack_count * sizeof(struct rt_stack_lock);
}

/* Each stack is aligned to its size, which may take one more. */
uint64_t assemble_private_size(const struct process_engine *engine, bool is_go)
{
    return align_up(size_before_stacks(engine) + (engine->stack_count + 1) * assemble_stack_size(engine, is_go),
                    PAGE_BYTES);
}

uint64_t assemble_first_stack(const struct process_engine *engine, const struct addresses *addresses)
{
    return align_up(addresses->gate + size_before_stacks(engine), assemble_stack_size(engine, addresses->is_go));
}

static struct rseq_cs sequence_of(const struct addresses *addresses, const char *start, size_t size, const char *abort)
{
    return (struct rseq_cs){.start_ip = addresses->code + (start - support_start),
                            .post_commit_offset = size,
                            .abort_ip = addresses->code + (abort - support_start)};
}

static void describe_stacks(const struct process_engine *engine, const struct addresses *addresses, size_t code_size,
                            struct support_parameters *parameters)
{
    parameters->sequence =
        sequence_of(addresses, support_sequence, code_size - (support_sequence - support_start), support_abort);
    parameters->count_sequence =
        sequence_of(addresses, support_count_start, support_count_end - support_count_start, support_count_abort);
    parameters->atomic_count_sequence =
        sequence_of(addresses, support_count_atomically_start,
                    support_count_atomically_end - support_count_atomically_start, support_count_abort);
    parameters->locks = addresses->gate + sizeof(struct rt_gate);
    parameters->locks_mask = engine->stack_count * sizeof(struct rt_stack_lock) - 1;
    parameters->lock_step = (engine->engine.layout.lane_count | 1) * sizeof(struct rt_stack_lock);
    parameters->stacks = assemble_first_stack(engine, addresses);
    parameters->stack_count = engine->stack_count;
    parameters->stack_size = assemble_stack_size(engine, addresses->is_go);
    parameters->stack_scale = parameters->stack_size / sizeof(struct rt_stack_lock);
    parameters->stack_mask = -parameters->stack_size;
    parameters->moves_sp = addresses->is_go;
}

struct error *assemble_program(struct process_engine *engine, bool is_for_requests, const struct addresses *addresses,
                               struct text *code)
{
    struct assembled assembled;
    TRY(translate_all(engine, is_for_requests, addresses, code, &assembled));
    if (!is_for_requests && stack_needed(&assembled) > engine->stack_size)
        return error_new("the code outgrew its stack");
    const struct layout *layout = &engine->engine.layout;
    struct support_parameters parameters = {
        .gate = addresses->gate,
        .timebase = engine->timebase.shared ? addresses->data + engine->timebase_offset : 0,
        .memory = addresses->data,
        .lanes = addresses->data + layout->lanes,
        .entry = addresses->code + assembled.main.entry,
        .clock = addresses->clock,
        .watch = addresses->code + assembled.watch.entry,
        .reads_registers = engine->reads_registers,
        .shares_scratch = engine->follows,
        .counters = {addresses->data + engine->counters_offset, engine->engine.counters.stride,
                     engine->engine.counters.row_count},
        .features = support_find_features(),
        .call_mark = engine->setup.call_mark,
        .needs_polling = addresses->data + engine->mailbox_offset + offsetof(struct rt_mailbox, needs_polling),
        .stack_size = align_up(stack_needed(&assembled), 16),
        .buffers = {addresses->data + engine->buffers_offset, layout->buffer_stride, layout->lane_count},
        .tables = {addresses->data + engine->tables_offset, layout->table_stride, 2 * layout->lane_count},
    };
    if (!is_for_requests)
        describe_stacks(engine, addresses, code->length, &parameters);
    memcpy(code->bytes, &parameters, sizeof parameters);
    return NULL;
}

uint64_t assemble_find_clock(struct process *process)
{
    VECTOR_EACH(module, space_modules(process_space(process))) {
        const struct elf_symbol *symbol =
            (*module)->is_vdso && (*module)->image ? elf_symbol_named((*module)->image, VDSO_CLOCK_FUNCTION) : NULL;
        if (symbol)
            return (*module)->bias + symbol->address;
    }
    return 0;
}

bool assemble_has_function(const char *name)
{
    for (const struct code *code = runtime_functions; code < runtime_functions + runtime_function_count; code++)
        if (string_equals(code->name, name) &&
            (string_equals(code->layer, layers[0]) || string_equals(code->layer, layers[1])))
            return true;
    return false;
}
