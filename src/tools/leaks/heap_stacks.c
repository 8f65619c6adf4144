#include "tools/leaks/heap_stacks.h"

#include "consume/address_names.h"
#include "probe/stacks.h"
#include "target/space.h"
#include "target/symbols/module_debug_info.h"
#include "target/symbols/module_names.h"
#include "trace/trace.h"

struct known_frame {
    struct return_address place;
    const struct heap_frame *managed; /* a language's own frame has this instead */
};

struct known_stack {
    VECTOR_OF(struct known_frame);
    bool is_cut;               /* the probe could go no further */
    bool goes_on;              /* past the frames that were asked for */
    struct heap_frames frames; /* once described */
};

static const struct heap_frame *managed_frame_of(struct heap_stacks *stacks, uint64_t word)
{
    struct namer namer = trace_namer(stacks->trace);
    struct symbolic_address name =
        address_is_location(word) ? namer.find(namer.context, 0, word) : (struct symbolic_address){0};
    if (!name.symbol || name.address)
        return NULL;
    struct source_place place = name.place_count ? *name.places : (struct source_place){0};
    SCOPED(text_free) struct text key = {0};
    text_format(&key, "%s\n%s\n%d", name.symbol, place.file ?: "", place.line);
    struct arena *arena = &stacks->arena;
    void **known = table_slot(&stacks->by_source, arena, key.bytes, key.length);
    if (!*known) {
        struct heap_frame frame = {name.module ? arena_string(arena, name.module) : NULL,
                                   arena_string(arena, name.symbol),
                                   place.file ? arena_string(arena, place.file) : NULL, .line = place.line};
        frame.declared_line = namer.define(namer.context, word).line;
        *known = arena_copy(arena, &frame, sizeof frame);
    }
    return *known;
}

void heap_stacks_add(struct heap_stacks *stacks, uint64_t number, const struct value *stack)
{
    void **slot = table_slot(&stacks->by_number, &stacks->arena, &number, sizeof number);
    if (*slot)
        return;
    SCOPED(arena_free) struct arena temporary = {0};
    struct known_stack found = {0};
    struct cursor words = cursor_over(stack->bytes, stack->length * sizeof(uint64_t));
    cursor_take(&words, sizeof(uint64_t)); /* the probe's own place */
    while (words.left && !found.is_cut && found.count < stacks->most_frames) {
        uint64_t word = cursor_integer(&words, sizeof word);
        found.is_cut = word - RT_CUT_MARK < RT_CUT_KINDS;
        struct return_address place = {0};
        place.module = trace_pin_frame(stacks->trace, word, &place.address);
        const struct heap_frame *managed = place.module ? NULL : managed_frame_of(stacks, word);
        VECTOR_PUSH(&temporary, &found,
                    (struct known_frame){found.is_cut || managed ? (struct return_address){0} : place, managed});
    }
    found.goes_on = words.left > 0;
    /* The workers of a server have the same stacks, each under numbers of its own. */
    size_t size = found.count * sizeof *found.items;
    void **same = table_slot(&stacks->by_frames, &stacks->arena, size ? (void *)found.items : "", size);
    if (!*same) {
        found.items = size ? arena_copy(&stacks->arena, found.items, size) : NULL;
        found.count -= found.is_cut;
        *same = arena_copy(&stacks->arena, &found, sizeof found);
    }
    *slot = *same;
}

static void describe(struct heap_stacks *stacks, const struct return_address *place, struct heap_frames *out)
{
    const struct module *module = place->module;
    struct heap_frame frame = {module ? module->name : NULL, .offset = place->address};
    if (!module || !module->image) {
        VECTOR_PUSH(&stacks->arena, out, frame);
        return;
    }
    const struct source_frames *sources = module_source(module, frame.offset - 1, stacks->warner);
    if (!sources->items[sources->count - 1].function)
        frame.stand_in =
            module_name_at(module, frame.offset - 1, NAME_OF_FUNCTION, stacks->warner, &stacks->arena).symbol;
    VECTOR_EACH(source, sources)
        VECTOR_PUSH(&stacks->arena, out,
                    (struct heap_frame){frame.module, source->function, source->file, frame.offset, source->line,
                                        source_frame_declared_line(source), frame.stand_in});
}

struct heap_frames heap_stacks_describe(struct heap_stacks *stacks, uint64_t number)
{
    struct known_stack *known = table_find(&stacks->by_number, &number, sizeof number);
    if (!known)
        return (struct heap_frames){0};
    if (known->frames.count)
        return known->frames;
    VECTOR_EACH(frame, known) {
        if (frame->managed)
            VECTOR_PUSH(&stacks->arena, &known->frames, *frame->managed);
        else
            describe(stacks, &frame->place, &known->frames);
    }
    if (known->is_cut)
        VECTOR_PUSH(&stacks->arena, &known->frames, (struct heap_frame){.function = "[truncated]"});
    known->frames.is_cut = known->goes_on;
    return known->frames;
}
