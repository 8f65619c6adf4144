/* A breakpoint in anything but the first byte of an instruction corrupts the target, so code is found by following
 * control from the entry, and bytes that control does not reach are left alone. Only a function with ways in that
 * cannot be followed (a switch, an exception's landing pad) has the rest decoded too. If any path fails to decode, or
 * two disagree on where an instruction starts, the whole function is refused. */
#include "image/code/function_points.h"

#include "arch/code_patterns.h"
#include "base/order.h"
#include "image/code/cold_part.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_PART = 64 << 20, MOST_PARTS = 8, LONGEST_STACK_CHECK = 7 /* instructions */ };
enum { BYTE_STARTS = 1, BYTE_CONTINUES = 2, BYTE_IS_TARGET = 4 };

struct part {
    struct code_range range;
    uint8_t *code;
    uint8_t *marks; /* BYTE_ flags */
};

struct walk {
    struct elf_image *image;
    struct function *function;
    struct arena *arena;
    struct arena temporary;
    struct part parts[MOST_PARTS]; /* the function proper, then its cold parts */
    size_t part_count;
    struct {
        VECTOR_OF(uint64_t);
    } pending;
    bool has_hidden_entries;
};

static void refuse(struct walk *walk, const char *problem)
{
    if (!walk->function->problem)
        walk->function->problem = problem;
}

static struct part *part_at(struct walk *walk, uint64_t address)
{
    for (size_t index = 0; index < walk->part_count; index++)
        if (code_range_holds(walk->parts[index].range, address))
            return &walk->parts[index];
    return NULL;
}

static struct part *add_part(struct walk *walk, struct code_range range)
{
    uint64_t size = range.end - range.start;
    const struct segment *segment = elf_image_segment_at(walk->image, range.start);
    if (segment && segment->executable && size && size <= LARGEST_PART && walk->part_count < MOST_PARTS) {
        struct part part = {range, arena_allocate(&walk->temporary, size, 1),
                            arena_allocate(&walk->temporary, size, 1)};
        if (elf_image_read(walk->image, range.start, part.code, size) == size) {
            walk->parts[walk->part_count] = part;
            return &walk->parts[walk->part_count++];
        }
    }
    refuse(walk, "is not within the file's code");
    return NULL;
}

static bool decode_at(const struct part *part, uint64_t address, struct machine_instruction *out)
{
    return decoder_decode(part->code + (address - part->range.start), part->range.end - address, address, out);
}

static struct function_point point_at(const struct part *part, const struct machine_instruction *instruction)
{
    struct function_point point = {.address = instruction->address, .code_length = instruction->length};
    memcpy(point.code, part->code + (point.address - part->range.start), point.code_length);
    return point;
}

static void add_exit(struct walk *walk, struct function_point point)
{
    VECTOR_PUSH(walk->arena, &walk->function->exits, point);
}

/* This is the one overlap of instructions that is sound. */
static bool skips_prefix(const struct part *part, const struct machine_instruction *jump)
{
    return jump->flow == CONTROL_BRANCHES && jump->target == jump->address + jump->length + 1 &&
           code_is_optional_prefix(part->code[jump->target - 1 - part->range.start]);
}

static void follow_jump(struct walk *walk, const struct part *from, const struct machine_instruction *jump)
{
    struct part *part = part_at(walk, jump->target);
    struct code_range cold;
    if (!part && cold_part_at(walk->image, walk->parts[0].range, jump->target, &cold))
        part = add_part(walk, cold);
    if (part && jump->target != walk->function->address) {
        part->marks[jump->target - part->range.start] |= BYTE_IS_TARGET;
        if (part != from || !skips_prefix(part, jump))
            VECTOR_PUSH(&walk->temporary, &walk->pending, jump->target);
        return;
    }

    struct function_point point = point_at(from, jump);
    if (jump->flow == CONTROL_BRANCHES) {
        point.condition = EXIT_IF_FLAGS;
        point.condition_code = jump->condition_code;
    } else if (jump->flow == CONTROL_BRANCHES_OTHER) {
        refuse(walk, "leaves by a branch that cannot be followed");
    }
    add_exit(walk, point);
}

/* Position-independent code adds a table's address to an entry of it, and other code jumps through the table. */
static bool is_switch(struct walk *walk, const struct machine_operand *target,
                      const struct machine_instruction *previous)
{
    if (target->in_memory) {
        uint64_t first_case = 0;
        return target->base == REGISTER_ZERO && target->index != REGISTER_ZERO &&
               elf_image_read(walk->image, target->displacement, &first_case, sizeof first_case) &&
               first_case != walk->function->address && part_at(walk, first_case);
    }
    return previous && decoder_adds_register_to(previous, target->base);
}

/* Some compilers do not describe epilogues, so .eh_frame is not believed just after one. */
static bool keeps_frame(struct walk *walk, const struct machine_instruction *jump,
                        const struct machine_instruction *previous)
{
    return !(previous && previous->operation == MACHINE_POP) && frame_is_built(walk->image, jump->address);
}

static void follow_indirect_jump(struct walk *walk, const struct part *part, const struct machine_instruction *jump,
                                 const struct machine_instruction *previous)
{
    struct function_point point = point_at(part, jump);
    if (decoder_jump_operand(jump, &point.jump_target) && point.jump_target.base != REGISTER_PC) {
        walk->has_hidden_entries = true;
        if (is_switch(walk, &point.jump_target, previous) || keeps_frame(walk, jump, previous))
            return;
        point.condition = EXIT_IF_LEAVES;
    }
    add_exit(walk, point);
}

/* False if the bytes overlap another instruction. */
static bool claim_bytes(struct part *part, uint64_t offset, size_t length)
{
    bool is_clear = !(part->marks[offset] & BYTE_CONTINUES);
    part->marks[offset] |= BYTE_STARTS;
    for (size_t index = 1; index < length; index++) {
        is_clear &= !(part->marks[offset + index] & BYTE_STARTS);
        part->marks[offset + index] |= BYTE_CONTINUES;
    }
    return is_clear;
}

/* Hand-written code may run off its end into the next function: a tail call made by its last instruction. After a call
 * or a system call, the end only means that the call does not return. */
static void fall_off_end(struct walk *walk, const struct part *part, uint64_t last_address)
{
    struct machine_instruction last;
    if (!decode_at(part, last_address, &last) || last.operation == MACHINE_CALL ||
        last.operation == MACHINE_SYSTEM_CALL || last.flow == CONTROL_BRANCHES_OTHER)
        return;
    struct function_point point = point_at(part, &last);
    struct function *function = walk->function;
    if (function->exits.count && function->exits.items[function->exits.count - 1].address == last_address) {
        function->exits.count--;
    } else if (last.flow == CONTROL_BRANCHES) {
        point.condition = EXIT_IF_FLAGS;
        point.condition_code = decoder_opposite_condition(last.condition_code);
    }
    add_exit(walk, point);
}

/* Decodes from `address` until control stops, leaves, or joins what is decoded already. */
static void follow_run(struct walk *walk, uint64_t address)
{
    struct part *part = part_at(walk, address);
    struct machine_instruction pair[2];
    const struct machine_instruction *previous = NULL;
    uint64_t last_work = 0; /* the last instruction that is not padding */
    while (address < part->range.end && !(part->marks[address - part->range.start] & BYTE_STARTS)) {
        uint64_t offset = address - part->range.start;
        struct machine_instruction *instruction = &pair[previous == pair];
        if (!decode_at(part, address, instruction) || !claim_bytes(part, offset, instruction->length)) {
            refuse(walk, "does not decode");
            return;
        }
        enum control_flow flow = instruction->flow;
        if (flow == CONTROL_RETURNS)
            add_exit(walk, point_at(part, instruction));
        else if (flow == CONTROL_JUMPS_INDIRECTLY)
            follow_indirect_jump(walk, part, instruction, previous);
        else if (flow == CONTROL_JUMPS || decoder_is_branch(instruction))
            follow_jump(walk, part, instruction);
        if (!decoder_falls_through(instruction))
            return;
        if (instruction->operation != MACHINE_NOP)
            last_work = address;
        address += instruction->length;
        previous = instruction;
    }
    if (address == part->range.end && last_work)
        fall_off_end(walk, part, last_work);
}

static void follow_all(struct walk *walk, uint64_t address)
{
    follow_run(walk, address);
    while (walk->pending.count && !walk->function->problem)
        follow_run(walk, walk->pending.items[--walk->pending.count]);
}

static void follow_hidden_entries(struct walk *walk)
{
    struct code_range cold;
    if (cold_part_of(walk->image, walk->parts[0].range, &cold) && !part_at(walk, cold.start))
        add_part(walk, cold);
    for (const struct part *part = walk->parts; part < walk->parts + walk->part_count; part++)
        for (uint64_t address = part->range.start; address < part->range.end && !walk->function->problem; address++)
            if (!(part->marks[address - part->range.start] & (BYTE_STARTS | BYTE_CONTINUES)))
                follow_all(walk, address);
}

static void place_entry(struct walk *walk)
{
    const struct part *part = &walk->parts[0];
    struct machine_instruction instruction;
    for (uint64_t address = part->range.start; decode_at(part, address, &instruction);) {
        walk->function->entry = point_at(part, &instruction);
        address += instruction.length;
        if (address == part->range.end || (part->marks[address - part->range.start] & BYTE_IS_TARGET) ||
            !decoder_defers_entry(&instruction))
            break;
    }
}

/* The jump back to the function's start, if the code at `address` leads straight to that through a call; or 0. */
static uint64_t find_restart(const struct part *part, uint64_t address)
{
    struct machine_instruction instruction;
    bool has_called = false;
    for (; code_range_holds(part->range, address) && decode_at(part, address, &instruction);
         address += instruction.length) {
        if (instruction.flow != CONTROL_GOES_ON)
            return has_called && instruction.flow == CONTROL_JUMPS && instruction.target == part->range.start ? address
                                                                                                              : 0;
        has_called |= instruction.operation == MACHINE_CALL;
    }
    return 0;
}

/* A Go function that lacks stack, or is to be preempted, calls the runtime and then starts again. That is still one
 * call, which begins once the check is passed. Returns whether the function has such a check. */
static bool pass_stack_check(struct walk *walk)
{
    const struct part *part = &walk->parts[0];
    struct function *function = walk->function;
    struct machine_instruction instruction;
    uint64_t slow_path = 0;
    uint64_t restart = 0;
    uint64_t body = 0;
    uint64_t address = part->range.start;
    for (unsigned count = 0; count < LONGEST_STACK_CHECK && decode_at(part, address, &instruction); count++) {
        address += instruction.length;
        if (instruction.flow == CONTROL_GOES_ON)
            continue;
        uint64_t found = instruction.flow == CONTROL_BRANCHES ? find_restart(part, instruction.target) : 0;
        if (!found || (restart && instruction.target != slow_path))
            break;
        slow_path = instruction.target;
        restart = found;
        body = address;
    }
    if (!restart || body == part->range.end || !elf_image_is_go(walk->image) ||
        part->marks[body - part->range.start] & BYTE_IS_TARGET || !decode_at(part, body, &instruction))
        return false;
    function->entry = point_at(part, &instruction);
    size_t kept = 0;
    VECTOR_EACH(exit, &function->exits)
        if (exit->address != restart)
            function->exits.items[kept++] = *exit;
    function->exits.count = kept;
    return true;
}

/* Code that nothing describes, as in a stripped musl, reaches at most to the next that something does. */
static uint64_t room_at(struct elf_image *image, uint64_t address)
{
    const struct elf_symbols *symbols = elf_symbols_of(image);
    const struct frame_ranges *frames = frame_ranges_of(image);
    const struct segment *segment = elf_image_segment_at(image, address);
    size_t next_symbol = COUNT_UP_TO(symbols->items, symbols->count, address, address);
    size_t next_frame = COUNT_UP_TO(frames->items, frames->count, start, address);
    uint64_t end = segment ? segment->address + segment->file_size : address;
    if (next_symbol < symbols->count)
        end = smaller(end, symbols->items[next_symbol].address);
    if (next_frame < frames->count)
        end = smaller(end, frames->items[next_frame].start);
    return end - address;
}

static uint64_t find_size(struct elf_image *image, uint64_t address, const struct frame_range *frame)
{
    const struct elf_symbol *symbol = elf_symbol_at(image, address);
    if (symbol && symbol->address != address)
        symbol = NULL;
    if (frame && frame->start == address && (!symbol || symbol->size_is_guess))
        return frame->end - address;
    if (symbol)
        return symbol->size;
    return frame || elf_symbol_surely_at(image, address) ? 0 : room_at(image, address);
}

static int compare_points(const void *left, const void *right)
{
    const struct function_point *first = left;
    const struct function_point *second = right;
    return compare_numbers(first->address, second->address);
}

static void examine(struct walk *walk, const struct frame_range *frame)
{
    struct function *function = walk->function;
    const struct part *part =
        add_part(walk, (struct code_range){function->address, function->address + function->size});
    if (!part)
        return;
    if (function->address == elf_image_entry(walk->image) && function->address != 0)
        refuse(walk, "starts the program and has no caller");
    else if ((frame && frame->is_signal_frame) || code_is_signal_trampoline(part->code, function->size))
        refuse(walk, "is a signal trampoline");
    else
        follow_all(walk, function->address);
    if (!function->problem && (walk->has_hidden_entries || (frame && frame->has_landing_pads)))
        follow_hidden_entries(walk);
    if (function->problem)
        return;
    place_entry(walk);
    if (pass_stack_check(walk))
        follow_hidden_entries(walk); /* where it goes on once it has recovered from a panic */
}

struct function function_examine(struct elf_image *image, uint64_t address, struct arena *arena)
{
    const struct frame_range *frame = frame_range_at(image, address);
    struct function function = {.address = address, .size = find_size(image, address, frame)};
    struct walk walk = {.image = image, .function = &function, .arena = arena};
    examine(&walk, frame);
    arena_free(&walk.temporary);
    if (function.problem)
        function.exits.count = 0;
    if (function.exits.count)
        qsort(function.exits.items, function.exits.count, sizeof *function.exits.items, compare_points);
    return function;
}

static struct function_points list_instructions(struct elf_image *image, uint64_t address, size_t most_parts,
                                                struct arena *arena)
{
    const struct frame_range *frame = frame_range_at(image, address);
    struct function function = {.address = address, .size = find_size(image, address, frame)};
    struct walk walk = {.image = image, .function = &function, .arena = &walk.temporary};
    struct function_points points = {0};
    examine(&walk, frame);
    for (const struct part *part = walk.parts; part < walk.parts + smaller(walk.part_count, most_parts); part++) {
        for (uint64_t at = part->range.start; at < part->range.end && !function.problem; at++) {
            struct machine_instruction instruction;
            if (part->marks[at - part->range.start] & BYTE_STARTS && decode_at(part, at, &instruction))
                VECTOR_PUSH(arena, &points, point_at(part, &instruction));
        }
    }
    arena_free(&walk.temporary);
    return points;
}

struct function_points function_instructions(struct elf_image *image, uint64_t address, struct arena *arena)
{
    return list_instructions(image, address, 1, arena);
}

struct function_points function_all_instructions(struct elf_image *image, uint64_t address, struct arena *arena)
{
    struct function_points points = list_instructions(image, address, MOST_PARTS, arena);
    if (points.count)
        qsort(points.items, points.count, sizeof *points.items, compare_points);
    return points;
}
