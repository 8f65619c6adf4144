#include "compile/compile.h"

#include "compile/emit.h"
#include "compile/lower/lower.h"

/* Below BPF's longest jump, since the clause is itself jumped over, and below the verifier's 8192 pending branches. */
enum { CLAUSE_INSTRUCTION_LIMIT = 30000, SCRATCH_LIMIT = 8 << 20 };

static struct lowering lowering_for(struct compilation *compilation, struct compiled_clause *clause, struct ir *ir)
{
    return (struct lowering){
        .compilation = compilation,
        .storage = &compilation->storage,
        .clause = clause,
        .ir = ir,
        .temporaries = compilation->storage.locals_end,
        .most_temporaries = compilation->storage.locals_end,
        .end = ir_new_label(ir),
    };
}

static struct error *finish(struct lowering *lowering)
{
    struct compilation *compilation = lowering->compilation;
    if (lowering->most_temporaries > SCRATCH_LIMIT)
        return error_new("this clause needs more than the limit of %d bytes for its record and its strings; "
                         "split it, or lower strsize",
                         SCRATCH_LIMIT);
    ir_place_label(lowering->ir, lowering->end);
    uint32_t scratch_size = lowering->most_temporaries;
    struct error *error =
        emit_code(lowering->ir, SHAPE_FRAGMENT, "", compilation->arena, &scratch_size, &lowering->clause->code);
    if (error || lowering->clause->code->instruction_count > CLAUSE_INSTRUCTION_LIMIT) {
        error_free(error);
        return error_new("this clause is over the limit of %d instructions; split it in two", CLAUSE_INSTRUCTION_LIMIT);
    }
    compilation->scratch_size = larger(compilation->scratch_size, scratch_size);
    return NULL;
}

static void start_clause(struct lowering *lowering, const struct clause *clause)
{
    unsigned needs = lowering->compilation->program->needs;
    ir_store(lowering->ir, IR_SCRATCH_FIELD(clause), 8, ir_constant(clause->ordinal));
    if (needs & NEED_ALLOCA)
        ir_store(lowering->ir, IR_SCRATCH_FIELD(alloca_end), 8, ir_constant(0));
    if (needs & NEED_TOKENIZER)
        ir_store(lowering->ir, IR_SCRATCH_FIELD(tokens), 8, ir_constant(0));
    if (needs & NEED_SPECULATION)
        ir_store(lowering->ir, IR_SCRATCH_FIELD(speculation), 8, ir_constant(0));
}

static void lower_clause(struct lowering *lowering, const struct clause *clause)
{
    struct ir *ir = lowering->ir;
    uint64_t actions_size = record_size_of(clause->predicate) + record_size_of(clause->body);
    uint64_t record_size = actions_size || clause->records_always ? sizeof(struct rt_record) + actions_size : 0;
    struct operand record = lower_temporary(lowering, record_size);
    struct operand empty = ir_add(ir, record, sizeof(struct rt_record));
    lowering->cursor = empty;
    lowering->clause->record_size = smaller(record_size, SCRATCH_LIMIT);

    start_clause(lowering, clause);
    if (clause->predicate)
        lower_branch(lowering, clause->predicate, false, lowering->end);
    lower_statement(lowering, clause->body);
    if (!record_size)
        return;
    if (lowering->cursor.kind == OPERAND_REGISTER)
        ir_branch(ir, BPF_JEQ, lowering->cursor, empty, lowering->end);
    const char *function = lowering->clause->has_command ? "rt_record_command" : "rt_record";
    IR_CALL(ir, lowering->speculates ? "rt_record_speculatively" : function, SCRATCH, record, lowering->cursor);
}

struct error *compile_program(const struct program *program, struct arena *arena, struct compilation *out)
{
    *out = (struct compilation){
        .program = program,
        .arena = arena,
        .clauses = ARENA_ARRAY(arena, struct compiled_clause, program->clauses.count),
        .largest_record = sizeof(struct rt_record) + sizeof(struct rt_fault_report),
    };
    VECTOR_PUSH(arena, &out->places, (struct place){0});
    TRY(storage_plan(&out->storage, program, arena));
    out->scratch_size = out->storage.locals_end;
    VECTOR_EACH(clause, &program->clauses) {
        SCOPED(arena_free) struct arena temporary = {0};
        struct ir ir = {.arena = &temporary};
        struct lowering lowering = lowering_for(out, &out->clauses[(*clause)->index], &ir);
        lower_clause(&lowering, *clause);
        struct error *error = finish(&lowering);
        if (error)
            return error_locate(error, (*clause)->place, "D_UNKNOWN", NULL);
        out->largest_record = larger(out->largest_record, lowering.clause->record_size);
    }
    return NULL;
}

void compilation_free(struct compilation *compilation)
{
    storage_free(&compilation->storage);
}

/* An argument that is a string becomes a pointer to it. It must last through the firing, so it is made beyond the
 * temporaries of every clause. */
static struct operand lower_argument(struct lowering *lowering, const struct node *node)
{
    if (type_kind(node->type) != TYPE_STRING)
        return lower_value(lowering, node);
    lowering->temporaries = larger(lowering->temporaries, lowering->compilation->scratch_size);
    return ir_operate(lowering->ir, BPF_OR, lower_string(lowering, node), ir_constant(RT_POINTER_BASE));
}

struct error *compile_prologue(struct compilation *compilation, const struct prologue *prologue,
                               struct compiled_clause *out)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct ir ir = {.arena = &temporary};
    struct lowering lowering = lowering_for(compilation, out, &ir);
    ir_store(&ir, IR_SCRATCH_FIELD(done), 8, ir_constant(true));
    if (prologue->guard)
        lower_branch(&lowering, prologue->guard, false, lowering.end);

    /* Each reads the tracepoint's own arguments, so none is replaced until all are known. */
    struct operand thread = prologue->thread ? lower_value(&lowering, prologue->thread) : ir_constant(0);
    struct operand values[PROBE_ARGUMENT_LIMIT] = {0};
    for (size_t index = 0; index < PROBE_ARGUMENT_LIMIT; index++)
        if (prologue->arguments[index])
            values[index] = lower_argument(&lowering, prologue->arguments[index]);
    for (size_t index = 0; index < PROBE_ARGUMENT_LIMIT; index++)
        if (prologue->arguments[index])
            ir_store(&ir, ir_add(&ir, IR_SCRATCH_FIELD(arguments), 8 * index), 8, values[index]);
    if (prologue->thread)
        ir_store(&ir, IR_SCRATCH_FIELD(thread), 8, thread);
    if (prologue->thread_guard)
        lower_branch(&lowering, prologue->thread_guard, false, lowering.end);
    ir_store(&ir, IR_SCRATCH_FIELD(done), 8, ir_constant(false));
    return finish(&lowering);
}
