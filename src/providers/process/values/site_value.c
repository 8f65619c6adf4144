#include "providers/process/values/site_value.h"

#include "arch/dwarf_registers.h"
#include "base/text.h"
#include "image/dwarf/die.h"
#include "image/go/go_table.h"
#include "image/source/copy_points.h"
#include "image/source/source_index.h"
#include "machine/stack_frame.h"
#include "providers/process/values/location_steps.h"
#include "target/symbols/module_debug_info.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { ONE_PIECE_STEPS = 4 }; /* of a value that is whole in one register */

struct finder {
    const struct instruction_site *site;
    const struct module *module;
    struct site_state state;
    Dwarf_Die scope; /* the function, or the inlined copy that the site is of */
    bool is_copy;
    struct arena *arena;
};

static uint32_t stale_registers(const struct machine_instruction *instruction)
{
    if (instruction->flow != CONTROL_GOES_ON || instruction->operation == MACHINE_NOP)
        return 0;
    uint32_t stale = 1U << REGISTER_FLAGS;
    for (unsigned each = 0; each < GENERAL_REGISTERS; each++)
        stale |= (decoder_effect_on(instruction, each).kind != EFFECT_NONE) << each;
    return stale;
}

static enum frame_stage stage_of(const struct finder *finder, const struct machine_instruction *instruction)
{
    const struct instruction_site *site = finder->site;
    const struct site_state *state = &finder->state;
    if (instruction->flow == CONTROL_RETURNS || site->is_tail_call)
        return FRAME_GONE;
    if (site->scope)
        return FRAME_BUILT;
    if (site->role == INSTRUCTION_ENTRY)
        return FRAME_UNBUILT;
    struct source_index *index = source_index_of(state->image, state->debug);
    struct source_host *host = source_host_at(index, state->function_address);
    return host && site->address - host->address < source_prologue_end(source_function_of(index, host)) - host->address
               ? FRAME_UNBUILT
               : FRAME_BUILT;
}

/* Debuggers take the last, but for a function's first instruction. Its first row is the function's own. */
static enum location_turn turn_of(const struct instruction_site *site)
{
    if (site->role != INSTRUCTION_PLAIN || site->function_offset)
        return site->role == INSTRUCTION_ENTRY ? TURN_FIRST : TURN_LAST;
    return site->order <= ORDER_OF_LINE + 1 ? TURN_FIRST : TURN_BETWEEN;
}

/* Gives why the site has no DWARF, or NULL. */
static const char *open_site(struct finder *finder, const struct warner *warner)
{
    const struct instruction_site *site = finder->site;
    const struct module *module = finder->module = site->file->module;
    uint64_t function_address = site->address - site->function_offset;
    const struct source_frames *frames = module_source(module, function_address, warner);
    struct source_frame *function = &frames->items[frames->count - 1];
    const char *name = site->scope ? site->scope->name : function->function ?: "that function";
    finder->state = (struct site_state){module->image,  module_debug_file(module, warner), module->is_program,
                                        site->address,  site->stands_for ?: site->address, function_address,
                                        function->scope};
    finder->scope = function->scope;
    finder->is_copy = site->scope && site->scope->parent;
    if (frames->problem)
        return arena_format(finder->arena, "%s: %s", module->name, frames->problem);
    if (!function->has_scope ||
        (finder->is_copy && !source_scope_entry(site->scope, module->image, finder->state.debug, &finder->scope)))
        return arena_format(finder->arena, "%s has no DWARF for %s: build it with -g, or install its debug file",
                            module->name, name);
    if (die_lacks_types(&function->scope))
        return arena_format(finder->arena, "the DWARF of %s has lines for %s, but no types: build it with -g",
                            module->name, name);
    struct machine_instruction instruction = {0};
    decoder_decode(site->code, site->code_length, site->address, &instruction);
    finder->state.stage = stage_of(finder, &instruction);
    finder->state.turn = turn_of(site);
    finder->state.stale_registers = finder->state.stands_for == site->address ? 0 : stale_registers(&instruction);
    return NULL;
}

static struct site_value value_of(const struct finder *finder, Dwarf_Die type, struct steps steps)
{
    const char *loss = steps.has_piece ? NULL : steps.loss ?: OPTIMISED_OUT;
    return (struct site_value){
        finder->state.debug, type, NULL, loss ? arena_format(finder->arena, "it %s", loss) : NULL, steps, -1};
}

static struct site_value lost_value(const struct finder *finder, Dwarf_Die type, const char *loss)
{
    struct step_builder builder = steps_begin(&finder->state, type, finder->arena);
    builder.steps.loss = loss;
    return value_of(finder, type, steps_end(&builder));
}

static struct site_value located_value(const struct finder *finder, const struct variable_entry *variable)
{
    return value_of(finder, variable->type, location_steps(&finder->state, variable, finder->arena));
}

static struct site_value conventional_value(const struct finder *finder, const struct parameter *parameter)
{
    struct step_builder builder = steps_begin(&finder->state, parameter->type, finder->arena);
    steps_add_parts(&builder, parameter);
    return value_of(finder, parameter->type, steps_end(&builder));
}

/* Go's DWARF leaves some parameters out, which its table of functions shows. */
static bool go_follows_convention(const struct finder *finder, const struct prototype *prototype)
{
    const struct go_function *function = go_function_at(finder->state.image, finder->state.function_address);
    return function && finder->site->convention != RT_CONVENTION_GO_STACK &&
           (uint64_t)function->argument_bytes == prototype->go_argument_bytes;
}

/* An optimiser may drop or reorder the parameters of a function that is local to its file. */
static bool c_follows_convention(struct finder *finder, const struct prototype *prototype)
{
    if (finder->site->convention != RT_CONVENTION_C)
        return false;
    if (dwarf_hasattr_integrate(&finder->scope, DW_AT_external))
        return true;
    VECTOR_EACH(parameter, &prototype->parameters) {
        Dwarf_Die concrete = die_concrete(&finder->scope, &parameter->entry);
        int number = location_register_at(&concrete, finder->state.function_address);
        const struct value_part *part = parameter->parts.items;
        if (part && (!dwarf_hasattr(&concrete, DW_AT_location) ||
                     (number >= 0 && part->kind == PART_GENERAL && number != (int)dwarf_register_of(part->place))))
            return false;
    }
    return true;
}

static int slot_of(const struct finder *finder, const struct prototype *prototype, const struct value_part *part)
{
    int slot = prototype_slot(prototype, part);
    return finder->site->convention == RT_CONVENTION_C && part->size <= WORD_BYTES && slot < RT_FUNCTION_ARGUMENTS
               ? slot
               : -1;
}

/* At its entry, code that is not optimised has yet to store its parameters where DWARF says they are. */
static struct site_value parameter_value(struct finder *finder, const struct prototype *prototype,
                                         struct parameter *parameter)
{
    struct variable_entry variable = {die_concrete(&finder->scope, &parameter->entry), parameter->type, true};
    if (finder->site->role != INSTRUCTION_ENTRY || finder->is_copy)
        return located_value(finder, &variable);
    if (prototype->is_go && go_follows_convention(finder, prototype))
        return conventional_value(finder, parameter);
    if (!location_is_fixed_in_frame(&variable.entry)) {
        struct site_value value = located_value(finder, &variable);
        int number = location_register_at(&variable.entry, finder->state.stands_for);
        if (number >= 0 && number < DWARF_PC && !value.steps.loss && value.steps.count == ONE_PIECE_STEPS)
            value.slot = slot_of(
                finder, prototype,
                &(struct value_part){0, die_type_size(&variable.type), PART_GENERAL, register_of_dwarf(number)});
        if (!value.steps.loss || !dwarf_hasattr(&variable.entry, DW_AT_location) || parameter->is_unsure ||
            prototype->is_go || !c_follows_convention(finder, prototype))
            return value;
    }
    if (parameter->is_unsure || prototype->is_go || !c_follows_convention(finder, prototype))
        return lost_value(finder, parameter->type, "is in a place that DWARF does not tell");
    struct site_value value = conventional_value(finder, parameter);
    if (parameter->parts.count == 1)
        value.slot = slot_of(finder, prototype, parameter->parts.items);
    return value;
}

static struct site_value result_value(struct finder *finder, const struct prototype *prototype,
                                      struct parameter *result)
{
    if (finder->is_copy)
        return lost_value(finder, result->type,
                          "is the result of an inlined copy, and DWARF does not say where that is");
    bool is_on_stack = result->parts.count && result->parts.items->kind == PART_STACK;
    if (result->is_unsure || (prototype->is_go && (is_on_stack ? !go_follows_convention(finder, prototype)
                                                               : finder->site->convention != RT_CONVENTION_GO)))
        return lost_value(finder, result->type, "is in a place that DWARF does not tell");
    const struct value_part *part = result->parts.items;
    struct site_value value = finder->site->is_tail_call
                                  ? lost_value(finder, result->type, "is not known at a tail call")
                                  : conventional_value(finder, result);
    if (!prototype->is_go && result->parts.count == 1 && part->kind == PART_GENERAL) {
        value.slot = 1;
        value.loss = NULL;
    }
    return value;
}

/* Older Go gives a parameter named _ no DWARF, so those after it would be miscounted. */
static bool may_follow_blank(struct finder *finder, const struct prototype *prototype, struct parameter *parameter)
{
    if (!prototype->is_go || finder->is_copy || go_follows_convention(finder, prototype))
        return false;
    Dwarf_Die concrete = die_concrete(&finder->scope, &parameter->entry);
    const struct value_part *part = parameter->parts.items;
    return !part || part->kind != PART_GENERAL ||
           location_register_at(&concrete, finder->state.function_address) != (int)dwarf_register_of(part->place);
}

static struct site_value argument_value(struct finder *finder, uint64_t index)
{
    struct prototype prototype = prototype_of(&finder->scope, go_version(finder->state.image), finder->arena);
    if (finder->site->role == INSTRUCTION_RETURN) {
        if (index - 1 < prototype.results.count)
            return result_value(finder, &prototype, &prototype.results.items[index - 1]);
        return (struct site_value){.loss = finder->is_copy ? "an inlined copy has no result" : NULL};
    }
    VECTOR_EACH(parameter, &prototype.parameters) {
        if (parameter->is_hidden || index--)
            continue;
        if (may_follow_blank(finder, &prototype, parameter))
            return (struct site_value){.problem = "Go's DWARF leaves out some parameter of the function; name the one "
                                                  "that you want, as in locals.count"};
        return parameter_value(finder, &prototype, parameter);
    }
    return (struct site_value){.loss = finder->is_copy && prototype.is_go ? "it " OPTIMISED_OUT : NULL};
}

static struct site_value local_value(struct finder *finder, const char *name)
{
    struct variable_entry variable;
    struct spelling spelling = {.written = name};
    if (!variable_find_local(&finder->scope, finder->state.stands_for, name, &spelling, &variable)) {
        const char *advice = variable_find_globals(finder->state.debug, name)
                                 ? arena_format(finder->arena, "; write ``%s for the global", name)
                             : spelling.best ? arena_format(finder->arena, " (did you mean %s?)", spelling.best)
                                             : "";
        return (struct site_value){.problem = arena_format(finder->arena, "%s has no such variable%s",
                                                           dwarf_diename(&finder->scope) ?: "the function", advice)};
    }
    struct prototype prototype = prototype_of(&finder->scope, go_version(finder->state.image), finder->arena);
    bool is_return = finder->site->role == INSTRUCTION_RETURN;
    bool is_parameter = dwarf_tag(&variable.entry) == DW_TAG_formal_parameter && !variable.is_indirect;
    VECTOR_EACH(parameter, is_return ? &prototype.results : &prototype.parameters)
        if (is_parameter && !parameter->is_hidden && (prototype.is_go || !is_return) &&
            string_equals(dwarf_diename(&parameter->entry) ?: "", name))
            return (is_return ? result_value : parameter_value)(finder, &prototype, parameter);
    return located_value(finder, &variable);
}

static bool is_defined(Dwarf_Die *variable)
{
    return dwarf_hasattr(variable, DW_AT_location) || dwarf_hasattr_integrate(variable, DW_AT_const_value);
}

/* With link-time optimisation, what the source put in one unit has its origins there. */
static bool is_in_unit_of(Dwarf_Die *variable, struct source_frame *function)
{
    return function && function->has_scope && die_declaration(variable).cu == die_declaration(&function->scope).cu;
}

bool site_value_global(const struct module *module, uint64_t address, const char *name, const struct warner *warner,
                       Dwarf_Die *out, const char **problem)
{
    const struct global_entries *entries = variable_find_globals(module_debug_file(module, warner), name);
    const struct source_frames *frames = entries && address ? module_source(module, address, warner) : NULL;
    int best = 0;
    bool is_ambiguous = false;
    for (size_t index = 0; entries && index < entries->count; index++) {
        Dwarf_Die *entry = &entries->items[index];
        int rank = 1 + is_defined(entry) + 2 * !!dwarf_hasattr_integrate(entry, DW_AT_external) +
                   4 * is_in_unit_of(entry, frames ? &frames->items[frames->count - 1] : NULL);
        is_ambiguous = rank == best ? is_ambiguous || location_in_file(entry) != location_in_file(out)
                                    : is_ambiguous && rank < best;
        if (rank > best)
            *out = *entry;
        best = larger(best, rank);
    }
    *problem = is_ambiguous ? "several source files or namespaces have a variable of that name" : NULL;
    return best && !is_ambiguous;
}

static struct site_value global_value(struct finder *finder, const char *name)
{
    struct variable_entry variable = {.is_in_scope = true};
    const char *problem = NULL;
    if (!site_value_global(finder->module, finder->state.function_address, name, NULL, &variable.entry, &problem) ||
        !die_referent(&variable.entry, DW_AT_type, &variable.type))
        return (struct site_value){.problem = problem ?: "there is no such variable"};
    finder->state.stale_registers = 0;
    return located_value(finder, &variable);
}

struct site_value site_value_find(const struct instruction_site *site, const char *label, const struct warner *warner,
                                  struct arena *arena)
{
    struct finder finder = {site, .arena = arena};
    const char *problem = open_site(&finder, warner);
    if (string_starts_with(label, "``"))
        return global_value(&finder, label + strlen("``"));
    if (problem)
        return site->convention == RT_CONVENTION_LOCATED ? (struct site_value){.loss = problem}
                                                         : (struct site_value){.problem = problem};
    if (string_starts_with(label, "args["))
        return argument_value(&finder, strtoull(label + strlen("args["), NULL, 10));
    return local_value(&finder, label + strlen("locals."));
}

static bool is_signed_number(Dwarf_Die type)
{
    Dwarf_Die underlying;
    if (die_peel_type(&type, &type) && dwarf_tag(&type) == DW_TAG_enumeration_type &&
        die_referent(&type, DW_AT_type, &underlying))
        die_peel_type(&underlying, &type);
    return die_number(&type, DW_AT_encoding) == DW_ATE_signed ||
           die_number(&type, DW_AT_encoding) == DW_ATE_signed_char;
}

/* It is the word that would be in that slot if the function had been called as it is declared. */
struct located_argument site_value_argument(const struct instruction_site *site, unsigned index, struct arena *arena)
{
    static struct rt_step lost_steps[] = {{RT_STEP_LOST}};
    const struct located_argument lost = {{lost_steps, COUNT_OF(lost_steps)}, .size = WORD_BYTES};
    struct finder finder = {site, .arena = arena};
    if (site->role == INSTRUCTION_RETURN)
        return index ? lost : (struct located_argument){0};
    if (open_site(&finder, NULL))
        return lost;
    struct prototype prototype = prototype_of(&finder.scope, go_version(finder.state.image), arena);
    VECTOR_EACH(parameter, &prototype.parameters) {
        VECTOR_EACH(part, &parameter->parts) {
            int slot = prototype_slot(&prototype, part);
            uint64_t start = part->start + (uint64_t)(index - slot) * WORD_BYTES;
            if (parameter->is_unsure || (parameter->is_hidden && slot == (int)index))
                return lost;
            if (slot >= 0 && (unsigned)slot <= index && start < part->start + part->size)
                return (struct located_argument){parameter_value(&finder, &prototype, parameter).steps, start,
                                                 smaller(part->start + part->size - start, WORD_BYTES),
                                                 is_signed_number(parameter->type)};
        }
    }
    return (struct located_argument){0};
}
