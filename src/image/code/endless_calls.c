#include "image/code/endless_calls.h"

#include "base/table.h"
#include "image/code/file_instruction.h"
#include "image/code/function_points.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/imports.h"

#include <fnmatch.h>

static bool is_named_endless(const char *name)
{
    static const char *const patterns[] = {
        "abort",
        "exit",
        "_exit",
        "_Exit",
        "quick_exit",
        "pthread_exit",
        "err",
        "errx",
        "*longjmp",
        "__longjmp_chk",
        "__assert_fail",
        "__stack_chk_fail",
        "_Unwind_Resume",
        "__cxa_throw*",
        "__cxa_rethrow",
        "__cxa_bad_*",
        "_ZSt9terminatev",
        "_ZSt*__throw_*",
        "_ZN4core9panicking*",
        "runtime.panic[A-Z]*",
        "runtime.gopanic",
    };
    for (size_t index = 0; name && index < COUNT_OF(patterns); index++)
        if (fnmatch(patterns[index], name, 0) == 0)
            return true;
    return false;
}

const char *call_imported_name(struct elf_image *image, const struct machine_instruction *call)
{
    uint64_t slots[MOST_NAMED_ADDRESSES] = {0};
    if (call->target)
        slots[0] = file_instruction_stub_slot(image, call->target);
    else
        decoder_named_addresses(call, slots);
    return slots[0] ? import_at(image, slots[0]) : NULL;
}

static bool is_endless(struct elf_image *image, const struct machine_instruction *call)
{
    const char *imported = call_imported_name(image, call);
    if (imported || !call->target)
        return is_named_endless(imported);
    const struct elf_symbol *symbol = elf_symbol_at(image, call->target);
    if (!symbol || symbol->address != call->target)
        return false;
    SCOPED(arena_free) struct arena arena = {0};
    struct function callee = function_examine(image, call->target, &arena);
    /* Go's runtime comes back from some of its assembly by changing stacks. */
    return is_named_endless(symbol->name) || (!callee.problem && !callee.exits.count && !elf_image_is_go(image));
}

struct answers {
    struct table by_target;
    struct arena *arena;
};

static void *begin_answers(struct elf_image *image, struct arena *arena)
{
    (void)image;
    return arena_copy(arena, &(struct answers){.arena = arena}, sizeof(struct answers));
}

bool call_never_returns(struct elf_image *image, const struct machine_instruction *call)
{
    static const struct elf_table kind = {begin_answers};
    static bool yes_and_no[] = {false, true};
    if (!call->target)
        return is_endless(image, call);
    struct answers *answers = elf_image_table(image, &kind);
    void **slot = table_slot(&answers->by_target, answers->arena, &call->target, sizeof call->target);
    if (!*slot)
        *slot = &yes_and_no[is_endless(image, call)];
    return *(bool *)*slot;
}
