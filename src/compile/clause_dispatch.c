#include "compile/clause_dispatch.h"

#include "compile/emit.h"
#include "probe/abi.h"

enum { GROUP_INSTRUCTIONS = 2000, GROUP_LIMIT = 100, INLINE_CLEAR = 32, FEW_CLAUSES = 3 };

struct generator {
    const struct compilation *compilation;
    const struct dispatch_request *request;
    struct arena *arena;
    struct codes *out;
};

static struct error *add_function(struct generator *generator, const struct ir *ir, enum code_shape shape,
                                  const char *name)
{
    const struct code *code = NULL;
    TRY(emit_code(ir, shape, name, generator->arena, &(uint32_t){0}, &code));
    VECTOR_PUSH(generator->arena, generator->out, code);
    return NULL;
}

static void return_if_done(struct ir *ir)
{
    uint32_t goes_on = ir_new_label(ir);
    ir_branch(ir, BPF_JEQ, ir_load(ir, IR_SCRATCH_FIELD(done), 8), ir_constant(0), goes_on);
    ir_return(ir);
    ir_place_label(ir, goes_on);
}

static void run_clause(struct generator *generator, struct ir *ir, const struct compiled_clause *clause,
                       bool fires_error)
{
    fires_error &= clause->may_fault && generator->request->error_clauses.count;
    ir_include(ir, clause->code);
    if (clause->may_fault) {
        uint32_t fine = ir_new_label(ir);
        ir_branch(ir, BPF_JEQ, ir_load(ir, IR_SCRATCH_FIELD(fault), 8), ir_constant(RT_FAULT_NONE), fine);
        IR_CALL(ir, "rt_report_fault", ir_scratch(0));
        if (fires_error) {
            IR_CALL(ir, "rt_enter_error", ir_scratch(0));
            IR_CALL(ir, "errors", ir_scratch(0), IR_CONTEXT);
            IR_CALL(ir, "rt_leave_error", ir_scratch(0));
        }
        ir_place_label(ir, fine);
    }
    if (clause->may_exit || (fires_error && generator->compilation->program->exits))
        return_if_done(ir);
}

static void run_clauses(struct generator *generator, struct ir *ir, const struct clause_use *uses, size_t count,
                        bool fires_error)
{
    for (const struct clause_use *use = uses; count > 0; use++, count--) {
        uint32_t past = ir_new_label(ir);
        if (use->is_conditional) {
            struct operand flag = ir_add(ir, ir_load(ir, IR_SCRATCH_FIELD(clauses.flags), 4), use->index);
            ir_branch(ir, BPF_JEQ, ir_load(ir, flag, 1), ir_constant(0), past);
        }
        run_clause(generator, ir, &generator->compilation->clauses[use->index], fires_error);
        ir_place_label(ir, past);
    }
}

/* A probe's clauses mostly lie together, so halves of the list that are before its first or after its last are passed
 * over with one test. */
static void search_clauses(struct generator *generator, struct ir *ir, const struct clause_use *uses, size_t count)
{
    size_t half = count / 2;
    bool is_conditional = true;
    for (size_t index = 0; index < count; index++)
        is_conditional &= uses[index].is_conditional;
    if (count <= FEW_CLAUSES || !is_conditional || uses[half].index > UINT16_MAX) {
        run_clauses(generator, ir, uses, count, true);
        return;
    }
    uint32_t second = ir_new_label(ir);
    uint32_t past = ir_new_label(ir);
    const struct operand middle = ir_constant(uses[half].index);
    ir_branch(ir, BPF_JGE, ir_load(ir, IR_SCRATCH_FIELD(clauses.first), 2), middle, second);
    search_clauses(generator, ir, uses, half);
    ir_branch(ir, BPF_JLT, ir_load(ir, IR_SCRATCH_FIELD(clauses.last), 2), middle, past);
    ir_place_label(ir, second);
    search_clauses(generator, ir, uses + half, count - half);
    ir_place_label(ir, past);
}

/* A firing must not see what another left in the scratch area. */
static void clear_locals(const struct compilation *compilation, struct ir *ir)
{
    VECTOR_EACH(variable, &compilation->program->variables) {
        const struct variable_storage *storage = &compilation->storage.variables[(*variable)->index];
        uint32_t size = type_kind((*variable)->type) == TYPE_STRING ? 1 : storage->size;
        if ((*variable)->scope != SCOPE_CLAUSE)
            continue;
        if (size > INLINE_CLEAR)
            IR_CALL(ir, "rt_clear", ir_scratch(storage->offset), ir_constant(size));
        for (uint32_t done = 0; size <= INLINE_CLEAR && done < size; done += 8)
            ir_store(ir, ir_scratch(storage->offset + done), 8, ir_constant(0));
    }
}

static struct error *run_groups(struct generator *generator, struct ir *ir, uint64_t total)
{
    const struct clause_uses *uses = &generator->request->clauses;
    uint64_t limit = larger(GROUP_INSTRUCTIONS, total / GROUP_LIMIT);
    for (size_t first = 0, end = 0; first < uses->count; first = end) {
        for (uint64_t size = 0; end < uses->count && size < limit; end++)
            size += generator->compilation->clauses[uses->items[end].index].code->instruction_count;
        struct ir group = {.arena = ir->arena};
        const char *name = arena_format(generator->arena, "clauses_from_%u", uses->items[first].index + 1);
        search_clauses(generator, &group, &uses->items[first], end - first);
        TRY(add_function(generator, &group, SHAPE_CLAUSE_FUNCTION, name));
        uint32_t past = ir_new_label(ir);
        const uint32_t least = uses->items[first].index, most = uses->items[end - 1].index;
        if (most < UINT16_MAX) {
            ir_branch(ir, BPF_JGT, ir_load(ir, IR_SCRATCH_FIELD(clauses.first), 2), ir_constant(most), past);
            ir_branch(ir, BPF_JLT, ir_load(ir, IR_SCRATCH_FIELD(clauses.last), 2), ir_constant(least), past);
        }
        IR_CALL(ir, name, ir_scratch(0), IR_CONTEXT);
        return_if_done(ir);
        ir_place_label(ir, past);
    }
    return NULL;
}

static struct error *generate_clauses(struct generator *generator, struct arena *temporary)
{
    const struct dispatch_request *request = generator->request;
    const struct compiled_clause *clauses = generator->compilation->clauses;
    uint64_t total = 0;
    bool uses_locals = false;
    VECTOR_EACH(use, &request->clauses) {
        total += clauses[use->index].code->instruction_count;
        uses_locals |= clauses[use->index].uses_locals;
    }
    VECTOR_EACH(use, &request->error_clauses)
        uses_locals |= clauses[use->index].uses_locals;

    struct ir ir = {.arena = temporary};
    if (generator->compilation->program->needs & NEED_ALLOCA) {
        ir_store(&ir, IR_SCRATCH_FIELD(alloca_used), 8, ir_constant(0));
        ir_store(&ir, IR_SCRATCH_FIELD(alloca_end), 8, ir_constant(0));
    }
    if (request->prologue) {
        run_clause(generator, &ir, request->prologue, false);
        return_if_done(&ir);
    }
    if (uses_locals)
        clear_locals(generator->compilation, &ir);
    if (total <= GROUP_INSTRUCTIONS)
        search_clauses(generator, &ir, request->clauses.items, request->clauses.count);
    else
        TRY(run_groups(generator, &ir, total));
    TRY(add_function(generator, &ir, SHAPE_CLAUSE_FUNCTION, "rt_clauses"));

    ir = (struct ir){.arena = temporary};
    run_clauses(generator, &ir, request->error_clauses.items, request->error_clauses.count, false);
    return add_function(generator, &ir, SHAPE_CLAUSE_FUNCTION, "errors");
}

static struct error *generate_forgetting(struct generator *generator, struct arena *temporary)
{
    const struct program *program = generator->compilation->program;
    const struct storage *storage = &generator->compilation->storage;
    struct ir ir = {.arena = temporary};
    struct operand thread = ir_parameter(&ir);
    VECTOR_EACH(variable, &program->variables)
        if ((*variable)->scope == SCOPE_THREAD && !(*variable)->keys.count)
            IR_CALL_ON_TABLE(&ir, "rt_variable_forget", storage->variables[(*variable)->index].table,
                             ir_constant((*variable)->index), thread);
    if (program->needs & NEED_VIRTUAL_TIME)
        IR_CALL(&ir, "rt_variable_forget", ir_constant(storage->virtual_time_variable), thread);

    uint32_t past = ir_new_label(&ir);
    bool is_first = true;
    VECTOR_EACH(table, &storage->tables) {
        if (!table->has_thread_arrays)
            continue;
        if (is_first)
            ir_branch(&ir, BPF_JEQ,
                      IR_CALL(&ir, "rt_variable_forget", ir_constant(storage->has_arrays_variable), thread),
                      ir_constant(0), past);
        is_first = false;
        IR_CALL_ON_TABLE(&ir, "rt_variable_sweep", table - storage->tables.items, thread);
    }
    ir_place_label(&ir, past);
    return add_function(generator, &ir, SHAPE_PLAIN_FUNCTION, "rt_forget_thread");
}

/* Gives whether the variable had a value. */
static struct operand release_owned(struct ir *ir, uint32_t variable, uint32_t table)
{
    struct operand key = IR_SCRATCH_FIELD(bytes);
    ir_store(ir, key, 8, ir_constant(variable));
    ir_store(ir, ir_add(ir, key, offsetof(struct rt_variable_key, thread)), 8,
             IR_CALL(ir, "rt_variable_owner", ir_scratch(0), ir_constant(variable)));
    return IR_CALL_ON_TABLE(ir, "rt_variable_release", table, key);
}

/* The variables that stay with threads are left alone. */
static struct error *generate_goroutine_end(struct generator *generator, struct arena *temporary)
{
    const struct storage *storage = &generator->compilation->storage;
    const bool *is_owned = generator->request->goroutine_variables;
    struct ir ir = {.arena = temporary};
    uint32_t past = ir_new_label(&ir);
    VECTOR_EACH(variable, &generator->compilation->program->variables)
        if (is_owned && is_owned[(*variable)->index] && !(*variable)->keys.count)
            release_owned(&ir, (*variable)->index, storage->variables[(*variable)->index].table);
    if (is_owned && is_owned[storage->has_arrays_variable]) {
        ir_branch(&ir, BPF_JEQ, release_owned(&ir, storage->has_arrays_variable, 0), ir_constant(0), past);
        VECTOR_EACH(table, &storage->tables)
            if (table->has_thread_arrays)
                IR_CALL_ON_TABLE(
                    &ir, "rt_variable_sweep", table - storage->tables.items,
                    IR_CALL(&ir, "rt_variable_owner", ir_scratch(0), ir_constant(storage->has_arrays_variable)));
    }
    ir_place_label(&ir, past);
    return add_function(generator, &ir, SHAPE_CLAUSE_FUNCTION, "rt_forget_goroutine");
}

struct error *dispatch_generate(const struct compilation *compilation, const struct dispatch_request *request,
                                struct arena *arena, struct codes *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct generator generator = {compilation, request, arena, out};
    TRY(generate_clauses(&generator, &temporary));
    TRY(generate_goroutine_end(&generator, &temporary));
    return generate_forgetting(&generator, &temporary);
}
