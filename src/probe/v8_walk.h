/* The step from a frame of V8's to its caller, and the words by which the frame is named. Probes and snapshots both
 * take it, so this header is compiled both to BPF and natively.
 *
 * V8's code has no unwind tables, but its frames are chained. Only code that was interrupted can be without a frame: a
 * function at its start or its end, which its instructions show, or a builtin. The frame pointer is then the caller's.
 */
#pragma once

#include "machine/page.h"
#include "probe/v8_layout.h"

enum { V8_LOADED_WORDS = 8, V8_DEEPEST_RETURN = 4, V8_COPY_ALIGNMENT = 256 << 10, V8_COPY_STEPS = 10 };

/* It lasts for a walk, and starts zeroed. */
struct v8_walk {
    uint64_t words[V8_LOADED_WORDS];
    uint64_t shared_map, bytecode_map; /* known to be of those types */
    uint64_t script, script_id, heap;  /* the last */
    uint64_t interpreter_offset;       /* from the registers, for the frame of this bytecode */
    uint64_t interpreter_bytecode;
    uint64_t copy, searched; /* of the builtins, or 0; and the last stretch of addresses that was looked at for that */
};

struct v8_step {
    uint64_t pc, sp, fp;
    enum v8_code code;
    bool is_interrupted;
    /* The rest are results, and so is `pc`. */
    uint64_t return_place, fp_place; /* where the caller's were saved; the second is 0 if it is in its register */
    uint64_t frame;                  /* the frame pointer of this code's frame; or 0 */
    uint64_t floor;                  /* slots below this are not filled in yet */
    uint64_t coming_type;            /* which the code is about to give its frame; or 0 */
    bool is_entering;                /* the function is still in its register */
};

/* Whoever includes this defines these. `reader` is theirs. The first fills the walk's `words`, and the second gives 0
 * for a word that cannot be read. */
V8_INLINE bool v8_load(void *reader, uint64_t address, uint64_t count);
V8_INLINE uint64_t v8_read(void *reader, uint64_t address);
V8_INLINE uint64_t v8_register(void *reader, uint64_t number);
V8_INLINE bool v8_is_its_code(void *reader, uint64_t address);

/* A copy is a mapping of its own, and a thread runs one at most. `size` is that of the address's mapping, or 0 if that
 * is not known. */
V8_INLINE enum v8_code v8_code_in_no_file(void *reader, struct v8_walk *walk, const struct v8_walk_layout *layout,
                                          uint64_t address, uint64_t start, uint64_t size)
{
    if (!walk->copy && size - layout->builtins_size + PAGE_BYTES <= 2L * PAGE_BYTES &&
        v8_read(reader, start) == layout->builtins_word)
        walk->copy = start;
    if (!walk->copy && !size && walk->searched != address / V8_COPY_ALIGNMENT) {
        walk->searched = address / V8_COPY_ALIGNMENT;
        for (uint64_t steps = 0; steps < V8_COPY_STEPS; steps++) {
            start = (address / V8_COPY_ALIGNMENT - steps) * V8_COPY_ALIGNMENT;
            uint64_t first = address - start < layout->builtins_size ? v8_read(reader, start) : 0;
            if (first == layout->builtins_word)
                walk->copy = start;
            if (first == layout->builtins_word || !first)
                break;
        }
    }
    return address - walk->copy < layout->builtins_size ? V8_COPIED_BUILTIN : V8_GENERATED;
}

/* While the collector is moving an object, its first word says where to. */
V8_INLINE uint64_t v8_type_by_map(void *reader, uint64_t map)
{
    return (uint16_t)v8_read(reader, (map & 1 ? map : v8_read(reader, map)) - 1 + V8_MAP_TYPE);
}

/* Code that is having its frame made is no caller yet. */
V8_INLINE bool v8_follows_preamble(void *reader, uint64_t address)
{
    uint64_t first = v8_read(reader, address - V8_BASELINE_PREAMBLE);
    return v8_baseline_preamble(first) == V8_BASELINE_PREAMBLE ||
           v8_baseline_preamble(first >> 8 * (V8_BASELINE_PREAMBLE - V8_SHORT_BASELINE_PREAMBLE)) ==
               V8_SHORT_BASELINE_PREAMBLE;
}

/* Finds a return address among the top words, where a builtin without a frame has it. But a frame's unused slots can
 * hold old ones. So if the frame may be the builtin's own, the call must plainly have been to it. */
V8_INLINE uint64_t v8_find_return(void *reader, const struct v8_step *step, uint64_t end, bool may_own_frame)
{
    for (uint64_t index = 0; index < V8_DEEPEST_RETURN; index++) {
        uint64_t place = step->sp + WORD_BYTES * index;
        if (place >= end)
            break;
        uint64_t word = v8_read(reader, place);
        uint64_t before = v8_read(reader, word - WORD_BYTES);
        bool fits = may_own_frame ? v8_call_distance(before) && step->pc - word - v8_call_distance(before) < 2048
                                  : v8_ends_in_call(before);
        if (fits && !v8_follows_preamble(reader, word) && v8_is_its_code(reader, word))
            return place;
    }
    return 0;
}

/* Looks at the instructions of code that was interrupted. Returns where its return address is if it has no frame. */
V8_INLINE uint64_t v8_examine_instructions(void *reader, struct v8_step *step)
{
    uint64_t before = v8_read(reader, step->pc - WORD_BYTES);
    uint64_t after = v8_read(reader, step->pc);
    step->floor = v8_is_about_to_pop_fp(before, after) ? 0 : step->sp;
    step->is_entering = step->code == V8_GENERATED;
    step->coming_type = v8_type_to_push(before, after);
    if (v8_is_at_prologue(after))
        return step->sp;
    if (v8_has_only_saved_fp(before, after))
        return step->sp + WORD_BYTES;
    if (step->code == V8_GENERATED) {
        uint64_t entry = v8_register(reader, V8_REGISTER_ENTRY);
        if (entry % V8_CODE_ALIGNMENT == 0 && step->pc - entry < V8_LONGEST_PREAMBLE &&
            step->pc - entry < v8_preamble_size(v8_read(reader, entry), v8_read(reader, entry + V8_CHECK_SIZE)))
            return step->sp;
        /* What has been popped is still there. */
        struct v8_departure left = v8_departure_of(before, after);
        uint64_t frame = step->sp - WORD_BYTES * (left.words + (left.count ? v8_register(reader, left.count) : 0));
        if (left.words && v8_read(reader, frame) == step->fp) {
            step->frame = frame;
            step->floor = 0;
            return 0;
        }
    }
    if (!v8_is_at_return(after))
        return 0;
    step->is_entering = false;
    return step->sp;
}

V8_INLINE bool v8_is_bytecode(void *reader, struct v8_walk *walk, const struct v8_walk_layout *layout, uint64_t object)
{
    uint64_t map = v8_is_object(object) ? v8_read(reader, object - 1) : 0;
    if (!map || (map != walk->bytecode_map && v8_type_by_map(reader, map) != layout->bytecode_type))
        return false;
    walk->bytecode_map = map;
    return true;
}

/* Gives the script itself, or 0 for a function that has none, as a builtin. */
V8_INLINE uint64_t v8_enter_script(void *reader, struct v8_walk *walk, const struct v8_walk_layout *layout,
                                   uint64_t script)
{
    if (script == walk->script)
        return script;
    uint64_t type = v8_type_by_map(reader, v8_read(reader, script - 1));
    if (type == layout->debug_type)
        script = v8_read(reader, script - 1 + (uint64_t)WORD_BYTES * V8_DEBUG_SCRIPT);
    else if (type != layout->script_type)
        return 0;
    walk->script_id = v8_read(reader, script - 1 + (uint64_t)WORD_BYTES * V8_SCRIPT_ID) >> 32;
    if (!walk->heap) {
        uint64_t page = script / V8_PAGE_BYTES * V8_PAGE_BYTES;
        uint64_t record = layout->page_record ? v8_read(reader, page + WORD_BYTES * layout->page_record) : page;
        walk->heap = v8_read(reader, record + WORD_BYTES * layout->page_heap);
    }
    return walk->script = script;
}

/* Fills the first four words, if this is a function that is written in JavaScript. */
V8_INLINE bool v8_identify(void *reader, struct v8_walk *walk, const struct v8_walk_layout *layout, uint64_t function,
                           struct rt_jit_frame *out)
{
    uint64_t shared = v8_is_object(function) ? v8_read(reader, function - 1 + WORD_BYTES * layout->function_shared) : 0;
    if (!v8_is_object(shared) || !v8_load(reader, shared - 1, layout->shared_script + 3))
        return false;
    if (walk->words[0] != walk->shared_map && v8_type_by_map(reader, walk->words[0]) != layout->shared_type)
        return false;
    walk->shared_map = walk->words[0];
    const uint64_t *fields = &walk->words[layout->shared_script % 8];
    if (!v8_enter_script(reader, walk, layout, fields[0]))
        return false;
    out->words[V8_WORD_SHARED] = shared;
    out->words[V8_WORD_HEAP] = walk->heap;
    out->words[V8_WORD_NUMBERS] = walk->script_id << 32 | fields[2] >> 32;
    /* A name's second word starts with its hash. */
    uint64_t mark = fields[1];
    uint64_t scope = walk->words[(layout->shared_script - 2) % 8] - 1;
    if (v8_load(reader, scope, V8_SCOPE_LOCAL_COUNT + 1) && v8_has_name(walk->words[1])) {
        uint64_t name =
            v8_read(reader, scope + WORD_BYTES * v8_name_index(layout, walk->words[V8_SCOPE_LOCAL_COUNT] >> 32));
        mark ^= v8_is_object(name) ? v8_read(reader, name - 1 + WORD_BYTES) : 0;
    }
    out->words[V8_WORD_SHAPE] = mark << 32;
    return true;
}

V8_INLINE void v8_note_site(void *reader, const struct v8_walk_layout *layout, const struct v8_step *step,
                            struct rt_jit_frame *out)
{
    if (step->code != V8_GENERATED)
        return;
    uint64_t site = step->pc - !step->is_interrupted;
    uint64_t code = v8_read(reader, out->words[V8_WORD_SHARED] - 1 + V8_SHARED_DATA) - 1;
    uint64_t offset = site - v8_read(reader, code + V8_CODE_START);
    if (offset < V8_LARGEST_CODE && offset < (uint32_t)v8_read(reader, code + layout->code_size)) {
        out->words[V8_WORD_SITE] = V8_IN_SPARKPLUG + offset;
        return;
    }
    out->words[V8_WORD_SITE] = site;
    out->words[V8_WORD_CODE] = v8_read(reader, step->pc - WORD_BYTES / 2);
}

V8_INLINE void v8_return_without_frame(void *reader, struct v8_step *step, uint64_t place)
{
    step->frame = step->fp_place = 0;
    step->return_place = place;
    step->pc = v8_read(reader, place);
}

/* An epilogue may have dropped the arguments too. */
V8_INLINE uint64_t v8_caller_sp(const struct v8_step *step)
{
    return (step->return_place > step->sp ? step->return_place : step->sp) + RETURN_ADDRESS_TO_CFA;
}

enum { V8_NAMED = 1, V8_STEPPED = 2 };

V8_INLINE uint64_t v8_take_step(void *reader, struct v8_walk *walk, const struct v8_walk_layout *layout,
                                struct v8_step *step, bool wants_name, struct rt_jit_frame *out)
{
    step->frame = step->fp;
    uint64_t place = step->is_interrupted ? v8_examine_instructions(reader, step) : 0;
    if (place) {
        bool is_named =
            step->is_entering && v8_identify(reader, walk, layout, v8_register(reader, V8_REGISTER_FUNCTION), out);
        if (is_named)
            v8_note_site(reader, layout, step, out);
        v8_return_without_frame(reader, step, place);
        return V8_STEPPED + is_named;
    }
    uint64_t frame = step->frame;
    if (step->fp < step->sp || frame % WORD_BYTES || !v8_load(reader, v8_slot_address(frame, 0), V8_SLOTS))
        return 0;
    uint64_t offset = walk->words[V8_SLOT_OFFSET];
    uint64_t bytecode = walk->words[V8_SLOT_BYTECODE];
    uint64_t function = walk->words[V8_SLOT_FUNCTION];
    uint64_t type = walk->words[V8_SLOT_TYPE];
    uint64_t caller = walk->words[V8_SLOT_PC];
    if (v8_slot_address(frame, V8_SLOT_TYPE) < step->floor)
        type = 1;
    if (v8_slot_address(frame, V8_SLOT_FUNCTION) < step->floor)
        function = step->is_entering ? v8_register(reader, V8_REGISTER_FUNCTION) : 0;

    bool is_builtin = step->code != V8_GENERATED;
    bool is_script = type & 1 && (wants_name || (is_builtin && step->is_interrupted)) &&
                     v8_identify(reader, walk, layout, function, out);
    bool is_interpreted = is_script && !(uint32_t)offset && v8_slot_address(frame, V8_SLOT_OFFSET) >= step->floor &&
                          v8_is_bytecode(reader, walk, layout, bytecode);
    if (is_builtin && (step->is_interrupted || (is_script && !is_interpreted)))
        place = v8_find_return(reader, step, v8_slot_address(frame, V8_SLOT_TYPE), !is_script);
    if (place) {
        /* The frame has the offset of the last bytecode that made a call. */
        if (is_interpreted && step->is_interrupted && v8_register(reader, V8_REGISTER_BYTECODE) == bytecode) {
            walk->interpreter_bytecode = bytecode;
            walk->interpreter_offset = v8_register(reader, V8_REGISTER_OFFSET);
        }
        v8_return_without_frame(reader, step, place);
        return V8_STEPPED;
    }
    if (is_interpreted) {
        bool is_newer = walk->interpreter_bytecode == bytecode &&
                        walk->interpreter_offset - layout->bytecode_start < v8_read(reader, bytecode + 7) >> 32;
        out->words[V8_WORD_SHAPE] |= is_newer ? walk->interpreter_offset : offset >> 32;
    }
    walk->interpreter_bytecode = 0;
    if (is_script)
        v8_note_site(reader, layout, step, out);
    else if (!(type & 1))
        out->words[V8_WORD_NUMBERS] = (uint8_t)(type >> 1);
    step->fp_place = frame;
    step->return_place = v8_slot_address(frame, V8_SLOT_PC);
    step->pc = caller;
    return V8_STEPPED + (is_script || (!is_builtin && !(type & 1)));
}

/* Returns a sum of those two. `out` is zeroed. Without `wants_name`, no more is read than the step needs. */
V8_INLINE uint64_t v8_step(void *reader, struct v8_walk *walk, const struct v8_walk_layout *layout,
                           struct v8_step *step, bool wants_name, struct rt_jit_frame *out)
{
    uint64_t site = step->pc - !step->is_interrupted;
    uint64_t outcome = v8_take_step(reader, walk, layout, step, wants_name, out);
    bool is_copied = step->code == V8_COPIED_BUILTIN;
    if (outcome != V8_STEPPED || !(is_copied || (step->code == V8_GENERATED && step->coming_type)))
        return outcome;
    *out = (struct rt_jit_frame){0};
    if (is_copied)
        out->words[V8_WORD_SITE] = site - walk->copy + layout->builtins;
    else
        out->words[V8_WORD_NUMBERS] = step->coming_type >> 1;
    return V8_STEPPED + V8_NAMED;
}
