#include "tools/truss/call_type.h"

#include "base/text.h"
#include "tools/truss/arguments.h"
#include "tools/truss/numbers.h"

#include <fnmatch.h>

size_t shape_part_count(enum shape shape)
{
    static const size_t several[] = {
        [SHAPE_PIECES] = 1 + MOST_PIECES, [SHAPE_MESSAGE] = 3 + MOST_PIECES, [SHAPE_WORDS] = MOST_WORDS};
    return several[shape] ?: 1;
}

static bool is_like(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

struct call_type call_type_of(const char *name)
{
    const struct syscall_parameters parameters = syscall_parameters_of(name);
    struct call_type type = {
        .name = name,
        .count = parameters.count,
        .result = number_style_of(is_like(name, "@(mmap|mremap|brk|shmat|map_shadow_stack)") ? "word"
                                  : is_like(name, "umask")                                   ? "mode"
                                                                                             : "long"),
        .never_returns = is_like(name, "@(exit|exit_group|rt_sigreturn)"),
        .starts_program = is_like(name, "execve*"),
        .starts_thread = is_like(name, "@(clone|clone3|fork|vfork)"),
    };
    size_t before = 0;
    size_t after = 0;
    for (size_t index = 0; index < type.count; index++) {
        const char *meaning = parameters.items[index]->meaning;
        const struct decoder *decoder = decoder_of(meaning);
        type.parameters[index] =
            (struct parameter){parameters.items[index], decoder, number_style_of(meaning), before, after};
        before += decoder && decoder->direction == INPUT ? shape_part_count(decoder->shape) : 0;
        after += decoder ? shape_part_count(decoder->shape) : 0;
    }
    return type;
}
