#include "providers/process/call_ends.h"

#include "base/table.h"
#include "providers/process/pointer_targets.h"
#include "target/symbols/ifunc.h"

enum { MOST_FUNCTIONS = 2000, GUESSING_ROUNDS = 3 };

/* A function that a call may go through. */
struct step {
    const struct module *module;
    struct function function;
    bool is_first; /* calls start in it */
    bool is_guess;
};

struct walk {
    struct space *space;
    const struct modules *modules;
    struct arena *arena;
    struct table by_address; /* the steps */
    struct {
        VECTOR_OF(struct step *);
    } steps;
    size_t steps_taken;
    struct table ended; /* the instructions in `ends` */
    struct call_ends ends;
    bool is_guessing;
};

static uint64_t code_address(struct space *space, const struct module *module, uint64_t address, bool is_indirect)
{
    uint64_t chosen = is_indirect ? ifunc_resolve(space, module, address) : module->bias + address;
    return chosen >= module->start && chosen < module->end ? chosen - module->bias : 0;
}

uint64_t allocator_code_address(struct space *space, const struct module *module,
                                const struct allocator_function *function)
{
    return code_address(space, module, function->address, function->is_indirect);
}

static bool is_searched(const struct walk *walk, const struct module *module)
{
    VECTOR_EACH(each, walk->modules)
        if (*each == module)
            return true;
    return false;
}

/* NULL if the function can have no probes. */
static struct step *add_step(struct walk *walk, const struct module *module, uint64_t address)
{
    const uint64_t key[] = {(uintptr_t)module, address};
    struct step *step = table_find(&walk->by_address, key, sizeof key);
    if (!step && address && walk->steps.count < MOST_FUNCTIONS && is_searched(walk, module)) {
        step = *table_slot(&walk->by_address, walk->arena, key, sizeof key) = ARENA_NEW(walk->arena, struct step);
        *step = (struct step){module, function_examine(module->image, address, walk->arena), false, walk->is_guessing};
        VECTOR_PUSH(walk->arena, &walk->steps, step);
    }
    return step && !step->function.problem ? step : NULL;
}

/* Whether a jump there needs no probe. One that comes back to where the call began must not look like a new call. */
static bool follow(struct walk *walk, const struct step *from, const struct module *module, uint64_t address)
{
    const struct allocator_function *known = allocator_function_at(module->image, address);
    if (known && known->role >= ALLOCATOR_FREE)
        return false;
    const struct step *step = add_step(walk, module, address);
    if (known || (step && step->is_first))
        return from->is_first && step != from;
    return step;
}

/* The loader's choice among modules that define a name is not known before the first call, so all are followed. */
static bool follow_import(struct walk *walk, const struct step *from, const struct function_point *point,
                          struct way_out *way)
{
    bool is_defined = false;
    bool is_followed = true;
    VECTOR_EACH(each, space_modules(walk->space)) {
        const struct module *module = *each;
        const struct elf_symbol *symbol =
            module->image && !module->is_vdso ? elf_symbol_named(module->image, way->name) : NULL;
        if (!symbol || symbol->binding >= ELF_BINDING_LOCAL || symbol->kind == ELF_SYMBOL_VARIABLE)
            continue;
        uint64_t address = code_address(walk->space, module, symbol->address, symbol->kind == ELF_SYMBOL_INDIRECT);
        is_defined = true;
        is_followed &= follow(walk, from, module, address);
        if (module == from->module && allocator_function_at(module->image, address))
            way->operand = operand_for_address(point, address); /* the slot may not be bound yet */
    }
    return is_defined && is_followed;
}

static void take_step(struct walk *walk, const struct step *step)
{
    VECTOR_EACH(point, &step->function.exits) {
        struct way_out way = way_out_at(step->module->image, &step->function, point);
        if ((way.kind == WAY_JUMPS && follow(walk, step, step->module, way.target)) ||
            (way.kind == WAY_JUMPS_TO_IMPORT && follow_import(walk, step, point, &way)))
            continue;
        const uint64_t key[] = {(uintptr_t)step->module, point->address};
        void **ended = table_slot(&walk->ended, walk->arena, key, sizeof key);
        if (!*ended)
            VECTOR_PUSH(walk->arena, &walk->ends,
                        (struct call_end){step->module, &step->function, point, way, step->is_guess});
        *ended = point;
    }
}

static void take_steps(struct walk *walk)
{
    while (walk->steps_taken < walk->steps.count)
        take_step(walk, walk->steps.items[walk->steps_taken++]);
}

/* For the module's jumps through pointers, among the ends from `first` on. */
static void guess_targets(struct walk *walk, const struct module *module, size_t first)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct pointer_jumps jumps = {module};
    for (size_t index = first; index < walk->ends.count; index++) {
        const struct call_end *end = &walk->ends.items[index];
        if (end->module != module || end->way.kind != WAY_JUMPS_BY_POINTER)
            continue;
        VECTOR_PUSH(&temporary, &jumps.functions, end->function);
        jumps.reads_memory |= end->way.operand.in_memory;
    }
    if (!jumps.functions.count)
        return;
    VECTOR_EACH(step, &walk->steps)
        if ((*step)->module == module && !(*step)->is_guess)
            VECTOR_PUSH(&temporary, &jumps.functions, &(*step)->function);
    struct pointer_targets targets = pointer_targets_guess(walk->space, &jumps, &temporary);
    VECTOR_EACH(target, &targets) {
        const struct module *holder = space_module_at(walk->space, *target);
        if (!allocator_function_at(holder->image, *target - holder->bias))
            add_step(walk, holder, *target - holder->bias);
    }
}

struct call_ends call_ends_find(struct space *space, const struct modules *modules, struct arena *arena)
{
    struct walk walk = {space, modules, arena};
    VECTOR_EACH(module, modules) {
        VECTOR_EACH(function, allocator_functions_of((*module)->image)) {
            uint64_t address = function->role < ALLOCATOR_FREE ? allocator_code_address(space, *module, function) : 0;
            struct step *step = add_step(&walk, *module, address);
            if (step)
                step->is_first = true;
        }
    }
    take_steps(&walk);
    walk.is_guessing = true;
    for (size_t round = 0, first = 0; round < GUESSING_ROUNDS; round++) {
        VECTOR_EACH(module, modules)
            guess_targets(&walk, *module, first);
        first = walk.ends.count;
        take_steps(&walk);
    }
    return walk.ends;
}
