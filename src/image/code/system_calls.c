#include "image/code/system_calls.h"

#include "arch/code_patterns.h"
#include "arch/decoder.h"
#include "image/elf/elf_symbols.h"
#include "image/unwind/eh_frame.h"

#include <string.h>

enum { CHUNK = 1 << 16, LONGEST_FUNCTION = 1 << 20, LEAD = 256, STEPS_OF_EVIDENCE = 40, MOST_DATA_SECTIONS = 64 };

struct step {
    uint32_t offset, target; /* in the function; the target is of a direct jump or branch, or else UINT32_MAX */
    uint8_t length;
    enum machine_operation operation;
    bool falls_through, is_target, is_usual;
    uint32_t visited; /* a bit for each register that the search in hand has followed back to here */
};

struct function {
    uint64_t start, size;
    uint8_t *bytes;
    struct {
        VECTOR_OF(struct step);
    } steps;
    bool jumps_indirectly;
};

static bool decode_step(const struct function *function, uint64_t offset, struct machine_instruction *out)
{
    return decoder_decode(function->bytes + offset, function->size - offset, function->start + offset, out);
}

static void decode_function(struct function *function, struct arena *arena)
{
    bool *is_target = ARENA_ARRAY(arena, bool, function->size);
    for (uint32_t offset = 0; offset < function->size;) {
        struct machine_instruction instruction;
        struct step step = {offset, UINT32_MAX, 1};
        if (decode_step(function, offset, &instruction)) {
            enum control_flow flow = instruction.flow;
            step.length = instruction.length;
            step.falls_through = decoder_falls_through(&instruction);
            step.is_usual = instruction.is_usual;
            step.operation = instruction.operation;
            function->jumps_indirectly |= flow == CONTROL_JUMPS_INDIRECTLY;
            if (flow != CONTROL_GOES_ON && instruction.target - function->start < function->size)
                is_target[step.target = instruction.target - function->start] = true;
        }
        VECTOR_PUSH(arena, &function->steps, step);
        offset += step.length;
    }
    VECTOR_EACH(step, &function->steps)
        step->is_target = is_target[step->offset];
}

static struct register_effect effect_on(const struct function *function, const struct step *step, int wanted)
{
    struct machine_instruction instruction;
    return decode_step(function, step->offset, &instruction) ? decoder_effect_on(&instruction, wanted)
                                                             : (struct register_effect){EFFECT_UNKNOWN};
}

/* What a register holds just before a step. */
struct question {
    struct step *before;
    int wanted;
};

/* Works backward from a call, along every path, to the steps that set its number. */
struct search {
    struct function *function;
    struct arena *arena;
    struct {
        VECTOR_OF(struct question);
    } questions;
    int32_t number;
    bool has_number, is_uncertain;
};

static void step_back(struct search *search, struct step *step, int wanted)
{
    if (step->visited >> wanted & 1)
        return;
    step->visited |= 1U << wanted;
    struct register_effect effect = effect_on(search->function, step, wanted);
    if (effect.kind == EFFECT_NONE || effect.kind == EFFECT_COPIES) {
        VECTOR_PUSH(search->arena, &search->questions,
                    (struct question){step, effect.kind == EFFECT_COPIES ? effect.value : wanted});
        return;
    }
    search->is_uncertain |= effect.kind == EFFECT_UNKNOWN || (search->has_number && search->number != effect.value);
    search->number = effect.value;
    search->has_number = true;
}

/* An instruction to which nothing in the function leads is reached from outside, unless it is padding. An indirect jump
 * may land wherever a direct one does. */
static void answer(struct search *search, struct question question)
{
    struct function *function = search->function;
    struct step *step = question.before;
    bool is_first = step == function->steps.items;
    bool is_fallen_to = !is_first && step[-1].falls_through;
    search->is_uncertain |=
        is_first || (step->is_target ? function->jumps_indirectly : !is_fallen_to && step->operation != MACHINE_NOP);
    if (is_fallen_to)
        step_back(search, step - 1, question.wanted);
    if (step->is_target)
        VECTOR_EACH(source, &function->steps)
            if (source->target == step->offset)
                step_back(search, source, question.wanted);
}

static int32_t find_number(struct function *function, struct step *call, struct arena *arena)
{
    enum { EFFORT_LIMIT = 2000 };
    struct search search = {function, arena};
    VECTOR_EACH(step, &function->steps)
        step->visited = 0;
    VECTOR_PUSH(arena, &search.questions, (struct question){call, REGISTER_CALL_NUMBER});
    for (unsigned effort = 0; search.questions.count && !search.is_uncertain; effort++) {
        answer(&search, search.questions.items[--search.questions.count]);
        search.is_uncertain |= effort > EFFORT_LIMIT;
    }
    return search.has_number && !search.is_uncertain && search.number >= 0 ? search.number : CALL_SITE_ANY_NUMBER;
}

/* Code that neither .eh_frame nor a symbol covers is decoded from a little earlier, so that decoding is in step by the
 * time it reaches `address`. */
static struct function bound_function(struct elf_image *image, const struct segment *segment, uint64_t address)
{
    struct frame_range frame;
    bool has_frame = frame_range_look_up(image, address, &frame);
    const struct elf_symbol *symbol = has_frame ? NULL : elf_symbol_surely_at(image, address);
    struct function function = {symbol ? symbol->address : 0, symbol ? symbol->size : 0};
    /* The range of a signal's return starts a byte early, for the sake of unwinders. */
    if (has_frame)
        function = (struct function){frame.start + frame.is_signal_frame, frame.end - frame.start};
    if (function.size && function.size <= LONGEST_FUNCTION && function.start >= segment->address)
        return function;
    uint64_t start = larger(segment->address, address - smaller(address, LEAD));
    return (struct function){start, address + CALL_SITE_SIZE - start, .jumps_indirectly = true};
}

/* Hand-written assembly keeps tables among its code. Decoding may be out of step in the first few bytes. */
static bool looks_like_code(const struct function *function, const struct step *call)
{
    size_t index = call - function->steps.items;
    for (const struct step *step = call - smaller(index, STEPS_OF_EVIDENCE); step < call; step++)
        if (!step->is_usual && step->offset >= LONGEST_INSTRUCTION)
            return false;
    return true;
}

/* Most functions have the bytes of a system call only inside other instructions. This decodes no further than the last
 * such bytes, and keeps nothing. */
static bool makes_system_call(const struct function *function)
{
    uint64_t offset = 0;
    while (offset < function->size) {
        uint64_t candidate = offset + code_find_system_call(function->bytes + offset, function->size - offset);
        while (candidate < function->size && offset <= candidate) {
            struct machine_instruction instruction;
            bool is_valid = decode_step(function, offset, &instruction);
            if (is_valid &&
                (instruction.operation == MACHINE_SYSTEM_CALL || instruction.operation == MACHINE_32_BIT_SYSTEM_CALL))
                return true;
            offset += is_valid ? instruction.length : 1;
        }
        offset = larger(offset, candidate);
    }
    return false;
}

/* Returns where the function ends. */
static uint64_t search_function(struct elf_image *image, const struct segment *segment, uint64_t address,
                                struct arena *arena, struct call_sites *sites)
{
    SCOPED(arena_free) struct arena temporary = {0};
    struct function function = bound_function(image, segment, address);
    uint64_t end = function.start + function.size;
    function.bytes = arena_allocate(&temporary, function.size + LONGEST_INSTRUCTION, 1);
    function.size = elf_image_read(image, function.start, function.bytes, function.size + LONGEST_INSTRUCTION);
    if (!makes_system_call(&function))
        return end;
    decode_function(&function, &temporary);
    VECTOR_EACH(step, &function.steps) {
        uint64_t place = function.start + step->offset;
        bool is_32_bit = step->operation == MACHINE_32_BIT_SYSTEM_CALL;
        if (place < address || place >= end || step->length != CALL_SITE_SIZE ||
            (step->operation != MACHINE_SYSTEM_CALL && !is_32_bit))
            continue;
        struct call_site site = {place, find_number(&function, step, &temporary), is_32_bit};
        if (site.number != CALL_SITE_ANY_NUMBER || looks_like_code(&function, step))
            VECTOR_PUSH(arena, sites, site);
    }
    return end;
}

/* A linker may put constants and the loader's tables in the same segment as the code, and then only the sections tell
 * them apart. */
struct data_sections {
    struct {
        uint64_t start, size;
    } items[MOST_DATA_SECTIONS];
    size_t count;
};

static struct data_sections find_data_sections(const struct elf_image *image)
{
    struct data_sections data = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         data.count < MOST_DATA_SECTIONS && (section = elf_nextscn(elf_image_handle(image), section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
            (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC)
            continue;
        data.items[data.count].start = header.sh_addr;
        data.items[data.count++].size = header.sh_size;
    }
    return data;
}

/* What has unwind rules is code, whichever section holds it. */
static bool is_data(struct elf_image *image, const struct data_sections *data, uint64_t address)
{
    for (size_t index = 0; index < data->count; index++)
        if (address - data->items[index].start < data->items[index].size)
            return !frame_range_at(image, address);
    return false;
}

static void *read_sites(struct elf_image *image, struct arena *arena)
{
    struct call_sites *sites = ARENA_NEW(arena, struct call_sites);
    SCOPED(memory_release) uint8_t *chunk = memory_resize(NULL, CHUNK + 1, 1);
    struct data_sections data = find_data_sections(image);
    VECTOR_EACH(segment, elf_image_segments(image)) {
        uint64_t searched = 0;
        for (uint64_t done = 0; segment->executable && done < segment->file_size; done += CHUNK) {
            size_t length = elf_image_read(image, segment->address + done, chunk, CHUNK + 1);
            for (size_t offset = 0; (offset += code_find_system_call(chunk + offset, length - offset)) < length;
                 offset++)
                if (segment->address + done + offset >= searched &&
                    !is_data(image, &data, segment->address + done + offset))
                    searched = search_function(image, segment, segment->address + done + offset, arena, sites);
        }
    }
    return sites;
}

const struct call_sites *system_call_sites_of(struct elf_image *image)
{
    static const struct elf_table kind = {read_sites};
    return elf_image_table(image, &kind);
}
