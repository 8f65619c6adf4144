#include "providers/process/function_sites.h"

#include "image/go/conventions.h"
#include "providers/process/module_search.h"

#include <string.h>

static enum rt_convention convention_of(struct elf_image *image, const struct function *function,
                                        enum instruction_role role)
{
    const struct go_function *in_go = go_function_at(image, function->address);
    if (!in_go || in_go->is_foreign)
        return RT_CONVENTION_C;
    return role != INSTRUCTION_PLAIN && go_takes_stack_arguments(image, in_go) ? RT_CONVENTION_GO_STACK
                                                                               : RT_CONVENTION_GO;
}

struct site function_site_at(struct provider_context *context, const struct set_file *file,
                             const struct function *function, const struct function_point *point,
                             enum instruction_role role)
{
    static const enum site_condition conditions[] = {
        [EXIT_ALWAYS] = SITE_ALWAYS, [EXIT_IF_FLAGS] = SITE_IF_FLAGS, [EXIT_IF_LEAVES] = SITE_IF_LEAVES};
    struct site site = instruction_site_at(context, file, point->address);
    struct instruction_site *instruction = &site.instruction;
    instruction->role = role;
    instruction->convention = convention_of(file->module->image, function, role);
    instruction->function_offset = (int64_t)(point->address - function->address);
    instruction->function_size = function->size;
    instruction->condition = conditions[point->condition];
    instruction->condition_code = point->condition_code;
    if (point->condition == EXIT_IF_LEAVES)
        instruction->jump_target = point->jump_target;
    instruction->code_length = point->code_length;
    memcpy(instruction->code, point->code, sizeof instruction->code);
    struct machine_instruction decoded;
    instruction->is_tail_call = role == INSTRUCTION_RETURN &&
                                decoder_decode(point->code, point->code_length, point->address, &decoded) &&
                                decoded.flow != CONTROL_RETURNS;
    return site;
}

struct site result_site_at(struct provider_context *context, const struct set_file *file,
                           const struct result_point *result)
{
    const struct machine_operand operands[] = {{REGISTER_ZERO, REGISTER_ZERO, .size = sizeof(uint64_t)},
                                               operand_for_argument(0)};
    struct site site = function_site_at(context, file, result->function, result->point, INSTRUCTION_RETURN);
    if (result->is_first_argument)
        site_set_operands(context, &site, operands, COUNT_OF(operands));
    return site;
}

struct machine_operand operand_for_argument(unsigned index)
{
    return (struct machine_operand){register_of_argument(index), REGISTER_ZERO, .size = sizeof(uint64_t)};
}

void site_set_operands(struct provider_context *context, struct site *site, const struct machine_operand *operands,
                       size_t count)
{
    site->instruction.role = INSTRUCTION_MARKER;
    site->instruction.convention = RT_CONVENTION_C;
    site->instruction.operands = arena_copy(context->arena, operands, count * sizeof *operands);
    site->instruction.operand_count = count;
}
