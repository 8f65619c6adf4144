#include "tools/leaks/heap_stacks.h"

#include "probe/stacks.h"
#include "target/space.h"
#include "target/symbols/module_debug_info.h"

struct return_address {
    const struct module *module; /* or NULL */
    uint64_t address;
};

struct known_stack {
    VECTOR_OF(struct return_address);
    bool is_cut;
    struct heap_frames frames; /* once described */
};

void heap_stacks_add(struct heap_stacks *stacks, uint64_t number, const struct value *stack)
{
    void **slot = table_slot(&stacks->by_number, &stacks->arena, &number, sizeof number);
    if (*slot)
        return;
    struct known_stack *known = *slot = ARENA_NEW(&stacks->arena, struct known_stack);
    struct space *space = process_space(stacks->process);
    struct cursor words = cursor_over(stack->bytes, stack->length * sizeof(uint64_t));
    cursor_take(&words, sizeof(uint64_t)); /* the probe's own place */
    for (bool has_looked = false; words.left && !known->is_cut;) {
        uint64_t address = cursor_integer(&words, sizeof address);
        known->is_cut = address >= RT_CUT_MARK;
        if (!known->is_cut && !has_looked && !space_module_at(space, address - 1)) {
            error_free(space_refresh(space));
            has_looked = true;
        }
        if (!known->is_cut)
            VECTOR_PUSH(&stacks->arena, known, (struct return_address){space_module_at(space, address - 1), address});
    }
}

static void describe(struct heap_stacks *stacks, const struct return_address *place, struct heap_frames *out)
{
    const struct module *module = place->module;
    struct heap_frame frame = {module ? module->name : NULL, .offset = place->address - (module ? module->bias : 0)};
    if (!module || !module->image) {
        VECTOR_PUSH(&stacks->arena, out, frame);
        return;
    }
    const struct source_frames *sources = module_source(module, frame.offset - 1, stacks->warner);
    VECTOR_EACH(source, sources)
        VECTOR_PUSH(&stacks->arena, out,
                    (struct heap_frame){frame.module, source->function, source->file, frame.offset, source->line});
}

struct heap_frames heap_stacks_describe(struct heap_stacks *stacks, uint64_t number)
{
    struct known_stack *known = table_find(&stacks->by_number, &number, sizeof number);
    if (!known)
        return (struct heap_frames){0};
    if (known->frames.count)
        return known->frames;
    VECTOR_EACH(place, known)
        describe(stacks, place, &known->frames);
    if (known->is_cut)
        VECTOR_PUSH(&stacks->arena, &known->frames, (struct heap_frame){.function = "[truncated]"});
    return known->frames;
}
