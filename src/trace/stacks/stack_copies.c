#include "trace/stacks/stack_copies.h"

#include "base/order.h"
#include "image/unwind/unwind_table.h"
#include "managed/runtime.h"
#include "probe/managed.h"
#include "probe/walk.h"

#include <stdlib.h>

enum { REMEMBERED = 1 << 16 };

struct ending {
    uint64_t number;
    size_t size;
    uint64_t words[];
};

struct stack_copies {
    struct code_files *files;
    struct unwind_tables *tables;
    struct jit_processes *jits;
    struct managed_codes *managed; /* or NULL */
    bool makes_whole;
    uint64_t unfinished; /* the key of a runtime's file whose table is being made; or 0 */
    struct ending *endings[REMEMBERED];
};

struct unwinding {
    struct walk walk; /* first, so that it leads here */
    struct stack_copies *copies;
    const struct rt_copy *copy;
    const struct rt_copied_mapping *mappings;
    struct rt_unwind_rule rule;
    uint64_t salt; /* if the frame is of generated code, and has a `step` */
    struct jit_step step;
};

struct stack_copies *stack_copies_create(struct code_files *files, struct unwind_tables *tables,
                                         struct jit_processes *jits, struct managed_codes *managed, bool makes_whole)
{
    struct stack_copies *copies = memory_allocate(1, sizeof *copies);
    copies->files = files;
    copies->tables = tables;
    copies->jits = jits;
    copies->managed = managed;
    copies->makes_whole = makes_whole;
    return copies;
}

void stack_copies_destroy(struct stack_copies *copies)
{
    for (size_t index = 0; index < REMEMBERED; index++)
        free(copies->endings[index]);
    free(copies);
}

WALK_INLINE uint64_t walk_read(const struct walk *state, uint64_t address)
{
    const struct unwinding *unwinding = (const struct unwinding *)state;
    const struct rt_copy *copy = unwinding->copy;
    uint64_t word = 0;
    if (address - copy->start < copy->length && copy->start + copy->length - address >= sizeof word)
        memcpy(&word, (const uint8_t *)(unwinding->mappings + copy->mapping_room) + (address - copy->start),
               sizeof word);
    return word;
}

WALK_INLINE uint64_t walk_thread_register(const struct walk *state, uint64_t number)
{
    return ((const struct unwinding *)state)->copy->registers[number % DWARF_PC];
}

static const struct rt_copied_mapping *mapping_at(const struct unwinding *unwinding, uint64_t address)
{
    size_t count = COUNT_UP_TO(unwinding->mappings, unwinding->copy->mapping_count, start, address);
    const struct rt_copied_mapping *mapping = count ? &unwinding->mappings[count - 1] : NULL;
    return mapping && address - mapping->start < mapping->size ? mapping : NULL;
}

static uint64_t find_rule_in_file(struct unwinding *unwinding, struct code_file *file, uint64_t offset)
{
    struct stack_copies *copies = unwinding->copies;
    if (unwind_tables_make_part(copies->tables, file, offset) && copies->makes_whole)
        unwind_tables_make_whole(copies->tables, file);
    if (file->is_runtime && !copies->unfinished)
        copies->unfinished = file->key;
    struct elf_image *image = code_file_read(file);
    uint64_t address = 0;
    if (!image || !unwind_table_exists(image) || !code_file_address(file, offset, &address))
        return RT_NO_TABLE;
    SCOPED(arena_free) struct arena arena = {0};
    struct unwind_rows rows = unwind_table_make(image, (struct code_range){address, address + 1}, &arena);
    if (!rows.count || rows.items->rule.kind == UNWIND_KIND_NONE)
        return RT_NO_RULE;
    memcpy(&unwinding->rule, &rows.items->rule, sizeof unwinding->rule);
    return RT_NO_RULE + 1;
}

WALK_INLINE uint64_t walk_find_rule(struct walk *state, uint64_t address)
{
    struct unwinding *unwinding = (struct unwinding *)state;
    if (unwinding->salt) {
        unwinding->rule = unwinding->step.rule;
        return RT_NO_RULE + 1;
    }
    const struct rt_copied_mapping *mapping = mapping_at(unwinding, address);
    if (!mapping || (int64_t)mapping->place <= 0)
        return walk_is_address(address) && address > unwinding->copy->mappings_end ? RT_NOT_YET : RT_NO_MAPPING;
    struct code_file *file = code_files_find(unwinding->copies->files, mapping->place >> RT_PLACE_PAGE_BITS);
    uint64_t offset = mapping->place % (1 << RT_PLACE_PAGE_BITS) * PAGE_BYTES + address - mapping->start;
    return file ? find_rule_in_file(unwinding, file, offset) : RT_NOT_YET;
}

WALK_INLINE const struct rt_unwind_rule *walk_rule(const struct walk *state, __attribute__((unused)) uint64_t found)
{
    return &((const struct unwinding *)state)->rule;
}

static void enter_frame(struct unwinding *unwinding)
{
    uint64_t address = walk_address(&unwinding->walk);
    const struct rt_copied_mapping *mapping = mapping_at(unwinding, address);
    struct code_file *file = mapping && (int64_t)mapping->place > 0
                                 ? code_files_find(unwinding->copies->files, mapping->place >> RT_PLACE_PAGE_BITS)
                                 : NULL;
    const struct rt_copy *copy = unwinding->copy;
    unwinding->salt = 0;
    unwinding->step =
        (struct jit_step){.sp = unwinding->walk.sp,
                          walk_register(&unwinding->walk, DWARF_FP),
                          {copy->start, copy->length, (const uint8_t *)(unwinding->mappings + copy->mapping_room)}};
    if (mapping && (!file || !code_file_read(file)))
        unwinding->salt = jit_processes_find_step(unwinding->copies->jits, (pid_t)unwinding->copy->process, address,
                                                  unwinding->walk.context != WALK_NOWHERE, &unwinding->step);
}

static bool take_step(struct unwinding *unwinding)
{
    struct walk *walk = &unwinding->walk;
    const struct jit_step *step = &unwinding->step;
    if (!unwinding->salt || !step->caller.is_told)
        return walk_step(walk);
    walk->saved[RT_SAVED_FP] = step->caller.fp_place ?: walk->saved[RT_SAVED_FP];
    walk->saved[RT_SAVED_SECOND_FP] = WALK_NOWHERE;
    walk->is_in_chain = walk->is_frameless = false;
    return step->caller.pc ? walk_move(walk, step->caller.pc, step->caller.sp) : walk_stop(walk, RT_CUT_UNREADABLE);
}

static void add_frame(struct unwinding *unwinding, struct text *out)
{
    bool is_hidden = unwinding->salt && unwinding->step.hides_caller;
    enter_frame(unwinding);
    if (is_hidden && unwinding->salt)
        return;
    uint64_t pc = unwinding->walk.pc;
    const struct rt_copied_mapping *mapping = mapping_at(unwinding, walk_address(&unwinding->walk));
    uint64_t words[] = {RT_HEIGHT_MARK + (uint32_t)(unwinding->walk.sp - unwinding->copy->walk.sp),
                        pc | RT_PLACE_FOLLOWS, mapping ? rt_place_after(mapping->place, pc - mapping->start) : 0};
    bool is_named = unwinding->salt && unwinding->copy->wants_names && unwinding->copies->managed;
    if (is_named)
        words[1] = managed_codes_add_generated(unwinding->copies->managed, unwinding->salt, &unwinding->step.frame);
    text_append(out, words, sizeof words - is_named * sizeof *words);
}

static void remember(struct stack_copies *copies, uint64_t number, const struct text *words)
{
    struct ending **ending = &copies->endings[number % REMEMBERED];
    *ending = memory_resize(*ending, 1, sizeof **ending + words->length);
    **ending = (struct ending){number, words->length};
    memcpy((*ending)->words, text_string(words), words->length);
}

void stack_copies_unwind(struct stack_copies *copies, const struct rt_copy *copy)
{
    struct unwinding unwinding = {copy->walk, copies, copy, (const struct rt_copied_mapping *)(copy + 1)};
    struct walk *walk = &unwinding.walk;
    walk->saved[RT_SAVED_FP] = walk->saved[RT_SAVED_SECOND_FP] = walk->goroutine = WALK_IN_THREAD;
    walk->context = walk->context == WALK_NOWHERE ? WALK_NOWHERE : WALK_IN_THREAD;
    SCOPED(text_free) struct text words = {0};
    uint64_t left = copy->frames_left;
    enter_frame(&unwinding);
    for (; take_step(&unwinding) && (left || walk_stop(walk, RT_CUT_TOO_DEEP)); left--)
        add_frame(&unwinding, &words);
    if (walk->cut && (left || copy->marks_depth))
        text_append(&words, &(uint64_t){RT_CUT_MARK + walk->cut}, sizeof(uint64_t));
    remember(copies, copy->number, &words);
}

void stack_copies_forget_memory(struct stack_copies *copies)
{
    jit_processes_forget_memory(copies->jits);
}

bool stack_copies_take(struct stack_copies *copies, uint64_t number, struct text *out)
{
    struct ending **ending = &copies->endings[number % REMEMBERED];
    if (!*ending || (*ending)->number != number)
        return false;
    text_append(out, (*ending)->words, (*ending)->size);
    free(*ending);
    *ending = NULL;
    return true;
}

void stack_copies_serve(struct stack_copies *copies, uint64_t deadline)
{
    struct code_file *file = copies->unfinished ? code_files_find(copies->files, copies->unfinished) : NULL;
    if (!file || !unwind_tables_make_more(copies->tables, file, deadline))
        copies->unfinished = 0;
}
