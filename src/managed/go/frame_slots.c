#include "managed/go/frame_slots.h"

#include "image/dwarf/die.h"
#include "image/go/pointer_maps.h"
#include "machine/stack_frame.h"
#include "managed/go/shape_pointers.h"

#include <dwarf.h>

enum { DEEPEST_BLOCK = 64, MOST_IN_VARIABLE = 1024, LARGEST_FRAME = 16 << 20, COST_OF_SLOT = 4 };

struct reading {
    struct go_shapes *shapes;
    const struct frame *frame;
    const char *function;
    uint64_t stack_end;
    struct table named; /* slots, by depth */
    struct arena *arena;
};

/* The address of the byte that far into a variable, if it is on the stack; or 0. */
static uint64_t place_in(const struct frame *frame, const Dwarf_Op *operations, size_t count, uint64_t offset)
{
    uint64_t address = 0;
    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        if (operation->atom == DW_OP_piece && offset < operation->number)
            break;
        offset -= operation->atom == DW_OP_piece ? operation->number : 0;
        address = operation->atom == DW_OP_fbreg            ? frame->frame_address + operation->number
                  : operation->atom == DW_OP_call_frame_cfa ? frame->frame_address
                                                            : 0;
    }
    return address ? address + offset : 0;
}

static void name_pointers(struct reading *reading, const struct go_shape *shape, heap_label_t words,
                          const Dwarf_Op *operations, size_t count)
{
    size_t left = MOST_IN_VARIABLE;
    VECTOR_EACH(pointer, &shape->pointers) {
        for (uint64_t index = 0; index < pointer->count && left; index++, left--) {
            uint64_t offset = pointer->offset + index * pointer->stride;
            uint64_t place = place_in(reading->frame, operations, count, offset);
            uint64_t companion = place_in(reading->frame, operations, count, offset + pointer->companion);
            struct go_frame_slot slot = {reading->stack_end - place, companion ? reading->stack_end - companion : 0,
                                         *pointer, HEAP_ROOT_STACK, words};
            void **known = place ? table_slot(&reading->named, reading->arena, &slot.depth, sizeof slot.depth) : NULL;
            if (known && !*known)
                *known = arena_copy(reading->arena, &slot, sizeof slot);
        }
    }
}

/* A variable may be said to be in a register until the call returns, though it was saved before. */
static void name_variable(struct reading *reading, Dwarf_Die *entry)
{
    struct managed_heap *heap = reading->shapes->heap;
    const struct frame *frame = reading->frame;
    struct go_shape *shape = go_shapes_type_of(reading->shapes, entry);
    const char *name = dwarf_diename(entry);
    if (!shape || !name)
        return;
    go_shape_complete(reading->shapes, shape);
    const uint64_t sites[] = {frame_site(frame), frame_pc(frame)};
    for (size_t index = 0; shape->pointers.count && index < COUNT_OF(sites); index++) {
        Dwarf_Attribute attribute;
        Dwarf_Op *operations = NULL;
        size_t count = 0;
        if (dwarf_getlocation_addr(die_location(entry, DW_AT_location, &attribute), sites[index] - frame->module->bias,
                                   &operations, &count, 1) > 0)
            name_pointers(reading, shape,
                          heap_label(heap, arena_format(reading->arena, "the variable %s of %s", name + (*name == '&'),
                                                        reading->function)),
                          operations, count);
    }
}

static void name_block(struct reading *reading, Dwarf_Die *block, int depth)
{
    Dwarf_Die child;
    for (int end = depth > DEEPEST_BLOCK || dwarf_child(block, &child);
         !end && heap_spend(reading->shapes->heap, COST_OF_SLOT); end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) == DW_TAG_variable || dwarf_tag(&child) == DW_TAG_formal_parameter)
            name_variable(reading, &child);
        else if (dwarf_haspc(&child, frame_site(reading->frame) - reading->frame->module->bias) > 0)
            name_block(reading, &child, depth + 1);
    }
}

/* The compiler's maps are for calls. Where a frame was interrupted, and in the frame that has its registers, any word
 * may be a pointer. So may any word of a variable whose address is taken, though that may be dead. */
static void add_frame(struct go_shapes *shapes, const struct frame *frame, bool is_exact, uint64_t stack_end,
                      struct arena *arena, struct go_frame_slots *out)
{
    SCOPED(arena_free) struct arena brief = {0};
    const struct go_function *function = go_function_of(shapes->heap->snapshot, frame_site(frame));
    struct reading reading = {shapes, frame, function ? function->name : "a goroutine", stack_end, .arena = &brief};
    Dwarf_Die *die = function && frame->module == shapes->runtime->module
                         ? table_find(&shapes->function_dies, &function->entry, sizeof function->entry)
                         : NULL;
    if (die)
        name_block(&reading, die, 0);
    struct go_slots slots = {0};
    uint64_t size = frame->frame_address - frame_sp(frame);
    if (!function || !is_exact ||
        !go_pointer_slots(function, frame_site(frame) - frame->module->bias, size, &brief, &slots)) {
        slots = (struct go_slots){0};
        for (uint64_t offset = WORD_BYTES; offset <= size; offset += WORD_BYTES)
            VECTOR_PUSH(&brief, &slots, -(int64_t)offset);
    }
    heap_label_t words = heap_label(shapes->heap, arena_format(&brief, "a variable of %s", reading.function));
    if (!heap_spend(shapes->heap, slots.count * COST_OF_SLOT))
        return;
    for (size_t index = 0; index < slots.count; index++) {
        uint64_t depth = stack_end - frame->frame_address - slots.items[index];
        const struct go_frame_slot *named = table_find(&reading.named, &depth, sizeof depth);
        struct go_frame_slot plain = {depth,
                                      depth + WORD_BYTES,
                                      {.companion = -WORD_BYTES},
                                      index < slots.live_count ? HEAP_ROOT_STACK : HEAP_ROOT_OTHER,
                                      words};
        VECTOR_PUSH(arena, out, named ? *named : plain);
    }
}

struct go_frame_slots go_frame_slots_of(struct go_shapes *shapes, const struct task_group *group, struct arena *arena)
{
    const struct managed_task *first = group->members.items[0];
    const struct stack *stack = &group->stack;
    uint64_t end = first->at.stack_end;
    uint64_t lowest = first->at.status == GO_RUNNING ? first->stack_start : larger(first->stack_start, first->at.sp);
    struct go_frame_slots slots = {.unknown_depth = end - smaller(end, lowest)};
    size_t count = 0;
    for (; count < stack->count && !stack->items[count].is_guess && stack->items[count].frame_address; count++)
        if (stack->items[count].frame_address <= end && stack->items[count].frame_address > first->stack_start)
            slots.unknown_depth = end - stack->items[count].frame_address;
    /* The outermost comes first, since its name for a value is the one that lasts. */
    while (count--) {
        const struct frame *frame = &stack->items[count];
        bool is_exact = !frame->is_interrupted && !(count + 1 < stack->count && frame[1].is_interrupted);
        if (frame_sp(frame) >= first->stack_start && frame->frame_address <= end &&
            frame->frame_address - frame_sp(frame) <= LARGEST_FRAME)
            add_frame(shapes, frame, is_exact, end, arena, &slots);
    }
    return slots;
}
