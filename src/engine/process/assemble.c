#include "engine/process/assemble.h"

#include "engine/process/translate.h"
#include "image/elf/elf_symbols.h"
#include "machine/counter.h"

#include <string.h>

#define LAYERS "process", "common", "slots", NULL

struct assembly {
    const struct process_engine *engine;
    const struct addresses *addresses;
    struct service service;
    bool is_in_tracer;
};

static struct error *resolve(void *context, const char *name, uint32_t table, struct link_value *out)
{
    static const struct slot_table no_slots;
    const struct assembly *assembly = context;
    const struct process_engine *engine = assembly->engine;
    const struct addresses *addresses = assembly->addresses;
    const struct storage *storage = &engine->setup.plan->compilation->storage;
    const struct layout *layout = &engine->engine.layout;
    bool has_table = engine->slots.tables && table < storage->tables.count;
    bool shares_speculations = engine->setup.sharing.has_speculations;
    const struct {
        const char *name;
        uint64_t value;
    } symbols[] = {
        {"rt_memory", addresses->data},
        {"rt_buffers", addresses->data + engine->buffers_offset},
        {"rt_tables", addresses->data + engine->tables_offset},
        {"rt_slots", addresses->data + engine->slots_offset},
        {"slots_mask", UINT64_MAX},
        {"rt_speculations", addresses->data + (shares_speculations ? engine->slots_offset : layout->speculations)},
        {"speculations", 0},
        {"speculations_mask", UINT64_MAX},
        {"shares_speculations", false}, /* which only the kernel's side must know */
        {"sharing", 0},
        {"reads_names", engine->reads_names},
        {"reads_ids", engine->reads_ids},
        {"argument_count", assembly->service.argument_count},
        {"has_thread_variables", storage->has_thread_variables},
        {"raises", (engine->setup.plan->compilation->program->needs & NEED_SIGNALS) != 0},
        {"has_markers", engine->has_markers},
        {"reads_thread_pointer", !assembly->is_in_tracer && support_can_read_thread_pointer()},
        {"is_in_kernel", false},
        {"is_in_tracer", assembly->is_in_tracer},
        {"hides_memory", assembly->is_in_tracer && engine->has_processes},
        {"follows", engine->follows},
        {"parts_users", engine->parts_users},
        {"filters_sites", engine->filters_sites},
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
    return slot_table_constant(has_table ? &engine->slots.tables[table] : &no_slots, name, &out->value) ||
                   layout_constant(layout, name, &out->value) || plan_constant(engine->setup.plan, name, &out->value)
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
    const char *const layers[] = {plan_source_layer(engine->setup.plan), plan_goroutine_layer(engine->setup.plan),
                                  LAYERS};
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

static bool may_be_marker(const struct enabled_probe *enabled)
{
    return !string_starts_with(enabled->probe->name.provider, "pid");
}

/* A function's first six arguments and its result are in registers. A marker's may be anywhere. */
static bool may_read_memory(const struct compilation *compilation, const struct enabled_probe *enabled)
{
    VECTOR_EACH(clause, &enabled->clauses)
        if (compilation->clauses[*clause].needs & (NEED_USER_MEMORY | NEED_USER_STACK))
            return true;
    const struct site *site = enabled->probe->sites.items;
    if (site && site->kind == SITE_INSTRUCTION && site->instruction.convention > RT_CONVENTION_GO)
        return enabled->arguments_used;
    return enabled->arguments_used >> (may_be_marker(enabled) ? 0 : ARGUMENT_REGISTERS);
}

static bool has_marker_site(const struct enabled_probe *enabled)
{
    VECTOR_EACH(site, &enabled->probe->sites)
        if (site->kind == SITE_INSTRUCTION && site->instruction.role == INSTRUCTION_MARKER)
            return true;
    return false;
}

/* At a function's entry, or at its return. */
static uint32_t registers_of_arguments(uint32_t arguments)
{
    uint32_t registers = (arguments >> 1 & 1) << REGISTER_RESULT | (arguments >> 2 & 1) << REGISTER_SECOND_RESULT;
    for (unsigned index = 0; index < ARGUMENT_REGISTERS; index++)
        registers |= (arguments >> index & 1) << register_of_argument(index);
    return registers;
}

struct error *assemble_find_needs(struct process_engine *engine)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct linked_program program;
    TRY(link_for(engine, BY_SITE, &(struct addresses){0}, &arena, &program));
    engine->reads_registers = has_linked(&program, "rt_user_register") || engine->setup.follows_goroutines;
    engine->reads_memory = engine->setup.follows_goroutines || engine->setup.plan->has_go;
    engine->reads_names = has_linked(&program, "rt_execname");
    engine->reads_ids = has_linked(&program, "rt_uid") || has_linked(&program, "rt_gid");
    uint32_t arguments = 0;
    VECTOR_EACH(enabled, &engine->setup.probes) {
        if (!enabled_is_in_process(*enabled))
            continue;
        engine->has_markers |= may_be_marker(*enabled) || has_marker_site(*enabled);
        arguments |= (*enabled)->arguments_used;
        engine->reads_memory |= may_read_memory(engine->setup.plan->compilation, *enabled);
    }
    engine->reads_registers |= engine->has_markers && arguments;
    engine->noted_registers = engine->reads_registers ? 0 : registers_of_arguments(arguments);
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
    const struct layout *layout = &engine->engine.layout;
    struct translation_request request = {&program, {addresses->data, layout->memory_size}};
    if (is_for_requests)
        return translate_program(&request, code, &out->main);
    struct translation_request for_sites = {&program, request.surroundings, engine->noted_registers};
    for_sites.surroundings.scratch_size = layout->scratch_size;
    for_sites.surroundings.last_scratch = layout_scratch(layout, layout->lane_count - 1, layout->levels - 1);
    TRY(translate_program(&for_sites, code, &out->main));
    TRY(link_for(engine, BY_WATCH, addresses, &arena, &program));
    return translate_program(&request, code, &out->watch);
}

static uint64_t power_of_two_from(uint64_t size)
{
    return UINT64_C(1) << (64 - __builtin_clzll(size - 1));
}

static uint64_t stack_needed(const struct assembled *assembled)
{
    return larger(assembled->main.stack_size, HEAD_SIZE + assembled->watch.stack_size);
}

/* How long the code is, and how much stack it needs, depend a little on the addresses in it. */
struct error *assemble_measure(struct process_engine *engine)
{
    const uint64_t far = UINT64_C(1) << 44;
    SCOPED(text_free) struct text code = {0};
    struct assembled assembled;
    TRY(translate_all(engine, false, &(struct addresses){far, 2 * far, far - (1 << 24)}, &code, &assembled));
    engine->code_size_limit = 2 * code.length;
    engine->stack_size = power_of_two_from(stack_needed(&assembled) * 9 / 8 + HELPER_STACK_SIZE);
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

/* A stack keeps its scratch area, so those that CPUs own are few enough to leave most scratch areas to the others. */
static void describe_locks(const struct process_engine *engine, const struct addresses *addresses,
                           struct support_parameters *parameters)
{
    const struct layout *layout = &engine->engine.layout;
    parameters->locks = addresses->gate + sizeof(struct rt_gate);
    parameters->lock_count = engine->stack_count >> engine->has_own_stacks;
    parameters->lock_spacing = sizeof(struct rt_stack_lock) << engine->has_own_stacks;
    parameters->locks_mask = (parameters->lock_count - 1) * parameters->lock_spacing;
    parameters->lock_step = (layout->lane_count | 1) * parameters->lock_spacing;
    parameters->owning_cpus = engine->has_own_stacks ? smaller(layout->lane_count, RT_OWNING_CPUS) : 0;
    parameters->own_step = layout->lane_count * parameters->lock_spacing;
    parameters->own_end = parameters->locks + layout->levels / 3 * parameters->own_step;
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
    parameters->lock_sequence =
        sequence_of(addresses, support_lock_start, support_lock_end - support_lock_start, support_lock_abort);
    describe_locks(engine, addresses, parameters);
    parameters->stacks = assemble_first_stack(engine, addresses);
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
        .exit = addresses->code + assembled.main.exit,
        .clock = addresses->clock,
        .watch = addresses->code + assembled.watch.entry,
        .reads_registers = engine->reads_registers,
        .shares_scratch = engine->follows || engine->parts_users,
        .counters = {addresses->data + engine->counters_offset, engine->engine.counters.stride,
                     engine->engine.counters.row_count},
        .features = support_find_features(),
        .call_mark = engine->setup.call_mark,
        .needs_polling = addresses->data + engine->mailbox_offset + offsetof(struct rt_mailbox, needs_polling),
        .stack_size = align_up(stack_needed(&assembled), 16),
    };
    if (!is_for_requests)
        describe_stacks(engine, addresses, code->length, &parameters);
    memcpy(code->bytes, &parameters, sizeof parameters);
    return NULL;
}

struct error *assemble_for_process(struct process_engine *engine, const struct addresses *addresses,
                                   const struct text **out)
{
    struct engine_group *group = engine->group;
    const struct addresses *last = &group->translated_for;
    *out = &group->translation;
    if (last->data == addresses->data && last->code == addresses->code && last->gate == addresses->gate &&
        last->clock == addresses->clock && last->is_go == addresses->is_go)
        return NULL;
    group->translated_for = (struct addresses){0};
    text_truncate(&group->translation, 0);
    TRY(assemble_program(engine, false, addresses, &group->translation));
    group->translated_for = *addresses;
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
    static const char *const layers[] = {"source", LAYERS};
    for (const struct code *code = runtime_functions; code < runtime_functions + runtime_function_count; code++)
        for (const char *const *layer = layers; *layer; layer++)
            if (string_equals(code->name, name) && string_equals(code->layer, *layer))
                return true;
    return false;
}
