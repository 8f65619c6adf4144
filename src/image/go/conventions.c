#include "image/go/conventions.h"

#include "image/code/function_points.h"

bool go_takes_stack_arguments(struct elf_image *image, const struct go_function *function)
{
    if (!(function->flags & GO_ASSEMBLY))
        return false;
    SCOPED(arena_free) struct arena arena = {0};
    struct function_points points = function_instructions(image, function->entry, &arena);
    VECTOR_EACH(point, &points) {
        struct machine_instruction instruction;
        int32_t delta = 0;
        if (decoder_decode(point->code, point->code_length, point->address, &instruction) &&
            go_stack_delta(function, point->address, &delta) &&
            decoder_uses_stack_at(&instruction, delta + STACK_ARGUMENTS_OFFSET))
            return true;
    }
    return false;
}

/* Code that may be placed anywhere puts the offset in a register first. */
static int32_t find_thread_offset(struct elf_image *image)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct go_function *function = go_function_named(image, "runtime.systemstack");
    struct function_points points =
        function ? function_instructions(image, function->entry, &arena) : (struct function_points){0};
    int64_t offset = 0;
    VECTOR_EACH(point, &points) {
        struct machine_instruction instruction;
        if (!decoder_decode(point->code, point->code_length, point->address, &instruction))
            break;
        if (decoder_thread_offset(&instruction, &offset))
            return (int32_t)offset;
        offset = 0;
        for (unsigned each = 0; each < GENERAL_REGISTERS; each++)
            if (decoder_effect_on(&instruction, each).kind == EFFECT_SETS_CONSTANT)
                offset = decoder_effect_on(&instruction, each).value;
    }
    return 0;
}

static void *read_thread_offset(struct elf_image *image, struct arena *arena)
{
    return arena_copy(arena, &(int32_t){find_thread_offset(image)}, sizeof(int32_t));
}

int32_t go_thread_offset(struct elf_image *image)
{
    static const struct elf_table kind = {read_thread_offset};
    return *(const int32_t *)elf_image_table(image, &kind);
}
