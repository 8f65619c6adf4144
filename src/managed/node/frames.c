#include "managed/node/frames.h"

#include "image/code/symbol_extent.h"
#include "machine/v8_frames.h"
#include "managed/node/moves.h"
#include "managed/node/translation.h"
#include "managed/runtime.h"
#include "target/symbols/module_debug_info.h"

enum { KIND_MASK = 15, MOST_INLINED = 256, MAGLEV_SAFEPOINTS = 16, MOST_SAFEPOINTS = 1 << 18 };
enum tier { SPARKPLUG, MAGLEV, TURBOFAN };
enum { INLINING_SIZE = 16, DEOPTIMIZATION_WORDS = 3, WIDE = 0, EXTRA_WIDE = 1 };

struct naming {
    struct v8_memory *memory;
    struct v8_lines *lines;
    uint64_t shared;
    uint64_t code, data; /* the second is what the code was made from, or what it needs to be given up */
    uint64_t start, size;
    int64_t offset; /* of the site */
    struct managed_frames frames;
};

/* Just before the instructions is a header that points at their Code, which points back. */
static bool find_code(struct naming *work, uint64_t site)
{
    struct v8_memory *memory = work->memory;
    const struct v8_version *version = memory->layout->version;
    uint64_t code = 0;
    for (uint64_t start = site / V8_CODE_ALIGNMENT * V8_CODE_ALIGNMENT;
         site - start < V8_LARGEST_CODE && v8_spend(memory, WORD_BYTES) &&
         snapshot_read(memory->snapshot, start - version->stream_header + WORD_BYTES, &code, sizeof code);
         start -= V8_CODE_ALIGNMENT) {
        if (v8_field(memory, code, V8_CODE_START) != start || v8_type(memory, code) != memory->layout->told.code_type)
            continue;
        work->code = code;
        work->data = v8_field(memory, code, version->code_data);
        work->start = start;
        work->size = v8_integer(memory, code - 1 + version->code_size, sizeof(uint32_t));
        work->offset = (int64_t)(site - start);
        return site - start < work->size;
    }
    return false;
}

static bool add(struct naming *work, uint64_t shared, int64_t position)
{
    return v8_add_frame(work->memory, work->lines, shared, position, &work->frames);
}

static bool add_at_bytecode(struct naming *work, uint64_t shared, int64_t offset)
{
    return add(work, shared, v8_position_in_bytecode(work->memory, v8_bytecode_of(work->memory, shared), offset));
}

/* A prefix makes some operands two or four times as long. */
static uint64_t bytecode_size(struct v8_memory *memory, uint64_t address)
{
    const struct v8_version *version = memory->layout->version;
    uint64_t prefix = v8_integer(memory, address, 1);
    uint64_t opcode = prefix > EXTRA_WIDE ? prefix : v8_integer(memory, address + 1, 1);
    if (opcode >= strlen(version->bytecode_sizes))
        return 1;
    uint64_t size = version->bytecode_sizes[opcode] - '0';
    uint64_t scaled = version->scaled_operands[opcode] - '0';
    return prefix == WIDE ? 1 + size + scaled : prefix == EXTRA_WIDE ? 1 + size + 3 * scaled : size;
}

/* The table has the length of the prologue's instructions, and then of each bytecode's. If the function has
 * been compiled again, its code is the same. */
static bool name_sparkplug(struct naming *work, uint64_t site)
{
    struct v8_memory *memory = work->memory;
    const struct v8_version *version = memory->layout->version;
    uint64_t bytecode = v8_bytecode_of(memory, work->shared);
    uint64_t code = v8_field(memory, work->shared, V8_SHARED_DATA);
    if (v8_type(memory, code) != memory->layout->told.code_type)
        return add(work, work->shared, V8_NO_POSITION);
    struct cursor lengths = v8_bytes(memory, v8_field(memory, code, version->code_positions));
    uint64_t offset = -1;
    for (uint64_t next = 0, end = cursor_leb128(&lengths); end <= site && lengths.left;) {
        end += cursor_leb128(&lengths);
        offset = next;
        next += bytecode_size(memory, bytecode - 1 + version->bytecode_data + next);
    }
    return add_at_bytecode(work, work->shared, (int64_t)offset);
}

struct safepoint {
    int64_t offset;         /* within the call */
    int64_t deoptimization; /* its index, or -1 */
};

/* Their table follows the instructions. In code that has been given up, calls return to trampolines instead. */
static struct safepoint find_safepoint(struct naming *work, enum tier tier)
{
    struct v8_memory *memory = work->memory;
    uint64_t table = work->start + work->size;
    uint64_t header = table + memory->layout->version->safepoint_count;
    uint64_t count = smaller(v8_integer(memory, header, sizeof(uint32_t)), MOST_SAFEPOINTS);
    uint64_t format = v8_integer(memory, header + sizeof(uint32_t), sizeof(uint32_t));
    uint64_t offset_size = format >> 4 & 7;
    uint64_t index_size = format >> 7 & 7;
    uint64_t size = 2 * offset_size + index_size + (format >> 1 & 7) + (tier == MAGLEV);
    uint64_t entry = tier == MAGLEV ? table + MAGLEV_SAFEPOINTS : header + 2 * sizeof(uint32_t);
    for (; format & 1 && count && memory->budget; count--, entry += size) {
        int64_t offset = (int64_t)v8_integer(memory, entry, offset_size) - 1;
        int64_t trampoline = (int64_t)v8_integer(memory, entry + offset_size + index_size, offset_size) - 1;
        if (offset == work->offset || (trampoline > 0 && (uint64_t)(trampoline - work->offset) <= 1))
            return (struct safepoint){offset, (int64_t)v8_integer(memory, entry + offset_size, index_size) - 1};
    }
    return (struct safepoint){work->offset, -1};
}

static uint64_t literal_at(struct naming *work, int64_t index)
{
    return v8_item(work->memory, v8_item(work->memory, work->data, work->memory->layout->told.literals_index), index);
}

/* A builtin that has been inlined has no source. */
static bool is_builtin(struct v8_memory *memory, uint64_t shared)
{
    return v8_type(memory, shared) == memory->layout->walk.shared_type && !v8_script_of(memory, shared);
}

/* Between its calls, nothing says which line or which inlined function the code is at. */
static bool name_maglev(struct naming *work)
{
    struct v8_memory *memory = work->memory;
    const struct v8_version *version = memory->layout->version;
    int64_t index = find_safepoint(work, MAGLEV).deoptimization;
    if (index < 0 || !version->translation_operands)
        return add(work, work->shared, V8_NO_POSITION);
    uint64_t start =
        v8_item(memory, work->data, version->first_deoptimization + DEOPTIMIZATION_WORDS * index + 1) >> 32;
    struct v8_virtual_frames frames =
        v8_translation_read(&memory->snapshot->arena, v8_bytes(memory, v8_item(memory, work->data, 0)), start,
                            version->translation_operands);
    for (size_t left = frames.count; left-- > 0;) {
        uint64_t shared = literal_at(work, frames.items[left].literal);
        if (!is_builtin(memory, shared) && !add_at_bytecode(work, shared, frames.items[left].offset))
            return false;
    }
    return frames.count && literal_at(work, frames.items->literal) == work->shared;
}

/* Each inlined call has its own position, which may be in another, and the index of its function. */
static bool name_turbofan(struct naming *work)
{
    struct v8_memory *memory = work->memory;
    const struct v8_layout *layout = memory->layout;
    struct cursor table = v8_bytes(memory, v8_field(memory, work->code, layout->version->code_positions));
    uint64_t entry = v8_source_entry_at(table, find_safepoint(work, TURBOFAN).offset);
    uint64_t inlinings = v8_item(memory, work->data, layout->told.inlinings_index);
    while (v8_entry_inlining(entry) >= 0) {
        uint64_t offset = INLINING_SIZE * v8_entry_inlining(entry);
        if (work->frames.count == MOST_INLINED || offset >= (uint32_t)v8_small(memory, inlinings, V8_ARRAY_LENGTH))
            return false;
        int32_t literal = (int32_t)v8_field(memory, inlinings, V8_ARRAY_DATA + offset + WORD_BYTES);
        if (!add(work, literal < 0 ? work->shared : literal_at(work, literal), v8_entry_position(entry)))
            return false;
        entry = v8_field(memory, inlinings, V8_ARRAY_DATA + offset);
    }
    return add(work, work->shared, v8_entry_position(entry));
}

/* Fails for code that has gone, or whose place other code has taken. */
static bool name_function(struct naming *work, const uint64_t *words)
{
    struct v8_memory *memory = work->memory;
    const struct v8_layout *layout = memory->layout;
    uint64_t tier = UINT64_MAX;
    if (words[V8_WORD_SITE] >= V8_IN_SPARKPLUG)
        return name_sparkplug(work, words[V8_WORD_SITE] - V8_IN_SPARKPLUG);
    if (words[V8_WORD_SITE] && !find_code(work, words[V8_WORD_SITE]))
        return false;
    if (words[V8_WORD_SITE])
        tier = (v8_integer(memory, work->code - 1 + layout->version->code_flags, 1) & KIND_MASK) -
               layout->told.baseline_kind;
    if (tier == SPARKPLUG) /* which the function no longer led to */
        return work->data == v8_bytecode_of(memory, work->shared) && add(work, work->shared, V8_NO_POSITION);
    if (tier == MAGLEV || tier == TURBOFAN) {
        uint64_t owner = v8_item(memory, work->data, layout->told.function_index);
        if (owner == work->shared || v8_field(memory, owner, WORD_BYTES) == work->shared)
            return tier == MAGLEV ? name_maglev(work) : name_turbofan(work);
        return false;
    }
    uint32_t offset = words[V8_WORD_SHAPE];
    return offset ? add_at_bytecode(work, work->shared, (int64_t)offset - (int64_t)layout->walk.bytecode_start)
                  : add(work, work->shared, V8_NO_POSITION);
}

const char *v8_name_of_code(struct v8_memory *memory, const struct rt_jit_frame *frame)
{
    const struct v8_constants *told = &memory->layout->told;
    uint64_t site = frame->words[V8_WORD_SITE];
    uint64_t type = frame->words[V8_WORD_NUMBERS];
    if (frame->words[V8_WORD_SHARED])
        return "[JavaScript]";
    if (!site)
        return type == told->wasm_frame     ? "[WebAssembly]"
               : type == told->regexp_frame ? "[regular expression]"
                                            : "[stub]";
    const struct module *module = space_module_at(memory->snapshot->space, site);
    const struct elf_symbol *symbol =
        module && module->image ? symbol_reaching(module_bare_image(module), site - module->bias) : NULL;
    return symbol ? symbol->name : "[builtin]";
}

void v8_name_frame(struct v8_memory *memory, struct v8_lines *lines, const struct rt_jit_frame *frame,
                   struct managed_frames *out)
{
    struct naming work = {memory, lines, v8_find_function(memory, frame->words, &lines->scripts_distance)};
    if (!work.shared)
        return;
    if (!name_function(&work, frame->words)) {
        work.frames.count = 0;
        if (frame->words[V8_WORD_SITE]) /* nothing else says what was inlined there */
            managed_frames_add(&memory->snapshot->arena, &work.frames,
                               (struct managed_frame){MANAGED_UNKNOWN, .is_library = true});
        if (!add(&work, work.shared, V8_NO_POSITION))
            return;
    }
    VECTOR_EACH(each, &work.frames) {
        each->is_inlined = each + 1 < work.frames.items + work.frames.count;
        VECTOR_PUSH(&memory->snapshot->arena, out, *each);
    }
}
