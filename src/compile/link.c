#include "compile/link.h"

#include <errno.h>
#include <string.h>

struct linker {
    const struct link_request *request;
    struct arena *arena;
    struct table codes;  /* by name */
    struct table starts; /* by code and table */
    struct linked_program *program;
};

/* Appends the function unless it is there, and returns its first instruction. */
static uint32_t include(struct linker *linker, const struct code *code, uint32_t table)
{
    struct linked_program *program = linker->program;
    const uintptr_t key[] = {(uintptr_t)code, code->is_per_table ? table : 0};
    uint32_t **start = (uint32_t **)table_slot(&linker->starts, linker->arena, key, sizeof key);
    if (!*start) {
        *start = ARENA_NEW(linker->arena, uint32_t);
        **start = program->instructions.count;
        VECTOR_PUSH(linker->arena, &program->functions, (struct linked_function){code, key[1], **start});
        for (uint32_t index = 0; index < code->instruction_count; index++)
            VECTOR_PUSH(linker->arena, &program->instructions, code_instruction(code, index));
    }
    return **start;
}

static void patch_value(struct bpf_insn *load, struct link_value value)
{
    static const uint8_t sources[] = {[LINK_MAP] = BPF_PSEUDO_MAP_FD, [LINK_MAP_VALUE] = BPF_PSEUDO_MAP_VALUE};
    if (value.kind == LINK_CONSTANT)
        value.value += (uint32_t)load[0].imm;
    load[0].src_reg = sources[value.kind];
    load[1].imm = value.kind == LINK_MAP_VALUE ? load[0].imm : (int32_t)(value.value >> 32);
    load[0].imm = (int32_t)value.value;
}

static const struct code *find_in_layer(const char *layer, size_t length, const char *name)
{
    for (const struct code *code = runtime_functions; code < runtime_functions + runtime_function_count; code++)
        if (string_equals(code->name, name) && strlen(code->layer) == length && !memcmp(code->layer, layer, length))
            return code;
    return NULL;
}

/* NULL if the name is of no function. */
static const struct code *find_callee(const struct linker *linker, const struct code *caller, const char *name,
                                      uint32_t table, bool is_call)
{
    const char *mark = is_call ? strstr(name, "__") : NULL;
    if (mark)
        return find_in_layer(name, mark - name, mark + 2);
    bool is_shared = is_call && !caller->layer && linker->request->shared_tables >> table & 1;
    return (is_shared ? find_in_layer("sharing", strlen("sharing"), name) : NULL) ?: table_get(&linker->codes, name);
}

static struct error *relocate(struct linker *linker, struct linked_function function, struct relocation relocation)
{
    struct linked_program *program = linker->program;
    uint32_t position = function.start + relocation.instruction;
    uint32_t table = function.code->layer ? function.table : relocation.table;
    bool is_call = program->instructions.items[position].code == (BPF_JMP | BPF_CALL);
    const struct code *code = find_callee(linker, function.code, relocation.symbol, table, is_call);
    if (code) {
        uint32_t start = include(linker, code, table);
        struct bpf_insn *instruction = &program->instructions.items[position];
        instruction->src_reg = is_call ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC;
        instruction->imm = (int32_t)(start - position - 1);
        return NULL;
    }
    if (is_call) {
        struct error *error = error_new("%s", relocation.symbol);
        error->number = ENOSYS;
        return error;
    }
    struct link_value value = {0};
    TRY(linker->request->resolve(linker->request->context, relocation.symbol, table, &value));
    patch_value(&program->instructions.items[position], value);
    return NULL;
}

struct error *link_program(const struct compilation *compilation, const struct link_request *request,
                           struct arena *arena, struct linked_program *out)
{
    struct linker linker = {.request = request, .arena = arena, .program = out};
    struct codes generated = {0};
    TRY(dispatch_generate(compilation, &request->driver, arena, &generated));
    VECTOR_EACH(code, &generated)
        table_put(&linker.codes, arena, (*code)->name, *code);
    for (const char *const *layer = request->layers; *layer; layer++)
        for (const struct code *code = runtime_functions; code < runtime_functions + runtime_function_count; code++)
            if (string_equals(code->layer, *layer) && !table_get(&linker.codes, code->name))
                table_put(&linker.codes, arena, code->name, code);

    *out = (struct linked_program){0};
    include(&linker, table_get(&linker.codes, request->entry), 0);
    for (size_t index = 0; index < out->functions.count; index++) {
        struct linked_function function = out->functions.items[index];
        for (uint32_t each = 0; each < function.code->relocation_count; each++)
            TRY(relocate(&linker, function, code_relocation(function.code, each)));
    }
    return NULL;
}
