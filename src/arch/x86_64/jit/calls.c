#include "arch/x86_64/jit/calls.h"

#include "arch/x86_64/jit/offsets.h"

#define BIT(name) (1U << X86_##name)

static const struct helper {
    int32_t number;
    const char *code; /* NULL for one that is a single instruction */
    unsigned changes; /* besides %rax, %rcx, %rdx and its arguments */
    bool uses_stack;
} helpers[] = {
    {BPF_FUNC_ktime_get_ns, support_clock, BIT(RSI) | BIT(RDI), true},
    {BPF_FUNC_probe_read_kernel, support_copy},
    {BPF_FUNC_probe_read_kernel_str, support_copy_string},
    {RT_HELPER_READER, support_reader},
    {RT_HELPER_SPIN, support_spin},
    {RT_HELPER_ABANDON, support_abandon},
    {RT_HELPER_SYSCALL, support_syscall, BIT(R8) | BIT(R9) | BIT(R10) | BIT(R11), true},
    {RT_HELPER_IN_PLACE, support_in_place, BIT(R8) | BIT(R9), true},
    {RT_HELPER_VECTOR_WORD, support_vector_word},
    {RT_HELPER_THREAD_POINTER, support_thread_pointer},
    {RT_HELPER_THREAD_WORD},
    {RT_HELPER_HIGHEST_BIT},
};

/* NULL for a routine, or for a helper that is not there. */
static const struct helper *helper_of(const struct step *call)
{
    for (const struct helper *helper = helpers; !call->routine && helper < helpers + COUNT_OF(helpers); helper++)
        if (helper->number == call->number)
            return helper;
    return NULL;
}

/* The one that runs: the callee, or one that a helper is to call. */
static const struct routine *routine_of(const struct step *call)
{
    VECTOR_EACH(operand, &call->operands)
        if (!call->routine && term_is_of(*operand, STEP_ROUTINE))
            return operand->step->routine;
    return call->routine;
}

static unsigned changed_by(const struct step *call)
{
    const struct helper *helper = helper_of(call);
    unsigned changed = (helper ? helper->changes : 0) | (routine_of(call) ? routine_of(call)->changed_registers : 0);
    for (unsigned index = 0; index < call->operands.count && (!helper || helper->code); index++)
        changed |= 1U << register_of_argument(index);
    return changed;
}

struct error *calls_measure(struct routine *routine, uint32_t start)
{
    unsigned most_saved = 0;
    uint32_t deepest = HELPER_STACK_SIZE;
    routine->changed_registers = routine->registers;
    VECTOR_EACH(block, &routine->blocks) {
        VECTOR_EACH(each, &(*block)->steps) {
            const struct step *call = *each;
            if (call->kind != STEP_CALL)
                continue;
            if (!routine_of(call) && (!helper_of(call) || call->number == RT_HELPER_IN_PLACE))
                return error_new("the runtime calls helper %d in a way that the process engine lacks", call->number);
            routine->changed_registers |= changed_by(call);
            most_saved = larger(most_saved, __builtin_popcount(call->live_across & changed_by(call)));
            deepest = larger(deepest, routine_of(call) ? routine_of(call)->stack_size : 0);
        }
    }
    routine->own_stack_size = start + routine->frames_size + (routine->spill_count + most_saved) * sizeof(uint64_t);
    routine->stack_size = routine->own_stack_size + deepest;
    return NULL;
}

static void translate_single_instruction(struct emitter *emitter, const struct step *call)
{
    unsigned argument = term_in_register(emitter, call->operands.items[0], X86_RAX);
    if (call->number == RT_HELPER_THREAD_WORD)
        encode_memory(emitter->code, OF_THREAD, 0x8b, result_register(call), (struct x86_address){argument});
    else
        encode_registers(emitter->code, WIDE, 0x0fbd, result_register(call), argument);
    keep_result(emitter, call, result_register(call));
}

/* `opcode` stores or loads. */
static void transfer_saved(struct emitter *emitter, unsigned saved, unsigned opcode)
{
    for (unsigned word = emitter->routine->spill_count; saved; saved &= saved - 1)
        encode_memory(emitter->code, WIDE, opcode, __builtin_ctz(saved), stack_word(emitter, word++));
}

void translate_call(struct emitter *emitter, const struct step *call)
{
    const struct helper *helper = helper_of(call);
    if (helper && !helper->code) {
        translate_single_instruction(emitter, call);
        return;
    }
    struct move arguments[ARGUMENT_REGISTERS];
    for (unsigned index = 0; index < call->operands.count; index++)
        arguments[index] = move_of(register_of_argument(index), call->operands.items[index]);
    unsigned saved = call->live_across & changed_by(call);
    int32_t growth = !helper || helper->uses_stack ? (int32_t)emitter->routine->own_stack_size : 0;
    transfer_saved(emitter, saved, 0x89);
    move_all(emitter, arguments, call->operands.count);
    if (growth)
        encode_immediate(emitter->code, WIDE, X86_ADD, X86_RBP, growth);
    encode_number(emitter->code, 0xe8, 1);
    if (helper)
        encode_number(emitter->code, (size_t)(helper->code - support_start) - emitter->code->length - 4, 4);
    else
        put_target(emitter, call->routine->layout.items[0]);
    if (growth)
        encode_immediate(emitter->code, WIDE, X86_SUBTRACT, X86_RBP, growth);
    keep_result(emitter, call, X86_RAX);
    transfer_saved(emitter, saved, 0x8b);
}
