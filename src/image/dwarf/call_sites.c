#include "image/dwarf/call_sites.h"

#include "base/table.h"
#include "image/code/endless_calls.h"
#include "image/code/file_instruction.h"
#include "image/code/function_points.h"
#include "image/dwarf/die.h"
#include "image/dwarf/expression.h"
#include "image/elf/elf_symbols.h"

#include <dwarf.h>

enum { DEEPEST_NESTING = 256, MOST_TAIL_CALLS = 32 };

struct listing {
    struct table by_target;
    bool is_read;
    struct elf_image *image;
    struct arena *arena;
};

/* A library calls its own exported functions through stubs. */
static uint64_t target_of(struct elf_image *image, const struct machine_instruction *call)
{
    const char *imported = call_imported_name(image, call);
    const struct elf_symbol *symbol = imported ? elf_symbol_named(image, imported) : NULL;
    return symbol ? symbol->address : imported ? 0 : call->target;
}

/* The instruction tells the callee better than DWARF does, which names a function and its clones alike. */
static uint64_t callee_of(struct elf_image *image, uint64_t return_address)
{
    struct machine_instruction call;
    return file_instruction_decode(image, return_address - DIRECT_CALL_LENGTH, &call) && call.target &&
                   call.operation == MACHINE_CALL && call.length == DIRECT_CALL_LENGTH
               ? target_of(image, &call)
               : 0;
}

static void add_calls(struct listing *listing, const struct dwarf_function *caller, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    for (int end = depth > DEEPEST_NESTING || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        Dwarf_Attribute attribute;
        struct call_site call = {0, child, caller};
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            add_calls(listing, caller, &child, depth + 1);
        if ((tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) || dwarf_haschildren(&child) <= 0 ||
            dwarf_formaddr(
                dwarf_attr(&child, tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
                &call.return_address) != 0)
            continue;
        uint64_t callee = callee_of(listing->image, call.return_address);
        struct call_sites **calls =
            (struct call_sites **)table_slot(&listing->by_target, listing->arena, &callee, sizeof callee);
        *calls = *calls ?: ARENA_NEW(listing->arena, struct call_sites);
        if (callee)
            VECTOR_PUSH(listing->arena, *calls, call);
    }
}

/* A function of another file is taken not to. */
static bool may_come_back(struct elf_image *image, uint64_t from, uint64_t to, int *steps)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct function function = function_examine(image, from, &arena);
    VECTOR_EACH(exit, &function.exits) {
        struct machine_instruction jump;
        if (!decoder_decode(exit->code, exit->code_length, exit->address, &jump) || jump.flow == CONTROL_RETURNS)
            continue;
        uint64_t target = target_of(image, &jump);
        if (target ? target == to || ++*steps > MOST_TAIL_CALLS || may_come_back(image, target, to, steps)
                   : !call_imported_name(image, &jump))
            return true;
    }
    return function.problem;
}

static void *begin_listing(struct elf_image *image, struct arena *arena)
{
    return arena_copy(arena, &(struct listing){.image = image, .arena = arena}, sizeof(struct listing));
}

const struct call_sites *call_sites_to(struct elf_image *image, struct debug_file *debug, uint64_t address)
{
    static const struct elf_table kind = {begin_listing};
    static const struct call_sites none;
    struct listing *listing = elf_image_table(image, &kind);
    if (!listing->is_read)
        VECTOR_EACH(function, dwarf_functions_of(debug))
            add_calls(listing, function, &function->entry, 0);
    listing->is_read = true;
    const struct call_sites *calls = table_find(&listing->by_target, &address, sizeof address);
    return calls && !may_come_back(image, address, address, &(int){0}) ? calls : &none;
}

static bool is_for(Dwarf_Die *passed, int number, Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    Dwarf_Die named;
    if (parameter)
        return (die_referent(passed, DW_AT_call_parameter, &named) ||
                die_referent(passed, DW_AT_abstract_origin, &named)) &&
               named.addr == parameter->addr;
    return dwarf_getlocation(dwarf_attr(passed, DW_AT_location, &attribute), &operations, &count) == 0 &&
           expression_register(operations, count) == number;
}

bool call_site_value(const struct call_site *call, int number, Dwarf_Die *parameter, Dwarf_Attribute *out)
{
    Dwarf_Die entry = call->entry;
    Dwarf_Die child;
    for (int end = dwarf_child(&entry, &child); !end; end = dwarf_siblingof(&child, &child))
        if (is_for(&child, number, parameter))
            return dwarf_attr(&child, DW_AT_call_value, out) || dwarf_attr(&child, DW_AT_GNU_call_site_value, out);
    return false;
}
