#include "managed/go/heap_roots.h"

#include "base/text.h"
#include "image/elf/elf_symbols.h"
#include "machine/stack_frame.h"
#include "managed/go/frame_slots.h"
#include "managed/go/goroutines.h"
#include "managed/go/roots.h"
#include "target/unwind/unwind.h"

enum { SPECIAL_WORDS = 6, MOST_BY_ADDRESS = 1 << 14, MOST_OUTSIDE = 1 << 18, LONGEST_FIELD = 100 };

/* A value that a root leads to, and that is not in the heap. */
struct outside {
    struct go_target target;
    struct heap_root root;
};

/* The roots of the program's data, or of one stack. */
struct listing {
    struct go_typing *typing;
    struct code_range ranges[2]; /* in which values outside the heap are followed */
    struct heap_root root;       /* the one that is being walked */
    struct {
        VECTOR_OF(struct outside);
    } outside;
    struct table met;
    struct arena arena;
};

static void add_target(struct listing *listing, struct go_target target, heap_label_t label)
{
    struct managed_heap *heap = listing->typing->heap;
    struct heap_root root = listing->root;
    root.address = go_typing_claim(listing->typing, target);
    bool is_outside = false;
    for (size_t index = 0; index < COUNT_OF(listing->ranges) && target.shape && target.shape->size; index++)
        is_outside |= target.address >= listing->ranges[index].start && target.address < listing->ranges[index].end &&
                      larger(target.count, 1) <= (listing->ranges[index].end - target.address) / target.shape->size;
    if (!root.address && !is_outside)
        return;
    const char *outer = heap->labels.items[root.field];
    root.field = !*outer ? label : strlen(outer) > LONGEST_FIELD ? root.field : go_label_within(heap, outer, label);
    heap_add_root(heap, root);
    if (root.address || listing->met.count == MOST_OUTSIDE)
        return;
    go_shape_complete(&listing->typing->shapes, target.shape);
    void **met =
        target.shape->pointers.count ? table_slot(&listing->met, &listing->arena, &target, sizeof target) : NULL;
    if (met && !*met)
        VECTOR_PUSH(&listing->arena, &listing->outside, (struct outside){target, root});
    if (met)
        *met = listing;
}

static void add_pointer(void *context, const struct go_pointer *pointer, uint64_t place)
{
    struct listing *listing = context;
    add_target(listing, go_typing_target(listing->typing, pointer, place, place + pointer->companion), pointer->label);
}

static void walk(struct listing *listing, struct heap_root root, struct go_shape *shape, uint64_t start,
                 uint64_t length)
{
    listing->root = root;
    if (start + length > start)
        go_typing_walk(listing->typing, shape, start, start + length, (struct go_visitor){add_pointer, listing});
}

/* The compiler puts what a variable starts with in the program's data, and what does not escape on the stack. */
static void finish_listing(struct listing *listing)
{
    for (size_t index = 0; index < listing->outside.count; index++) {
        struct outside each = listing->outside.items[index];
        walk(listing, each.root, each.target.shape, each.target.address,
             larger(each.target.count, 1) * each.target.shape->size);
    }
    arena_free(&listing->arena);
}

static struct code_range in_process(const struct module *module, struct code_range range)
{
    return (struct code_range){range.start + module->bias, range.end + module->bias};
}

/* Of two names for one object, the program's own is the one that is shown. */
static void add_globals(struct go_typing *typing)
{
    const struct module *module = typing->runtime.module;
    const struct go_module *tables = go_module_of(module->image);
    for (int is_library = 0; is_library < 2; is_library++) {
        struct listing listing = {typing, {in_process(module, tables->data), in_process(module, tables->bss)}};
        VECTOR_EACH(variable, &typing->shapes.globals) {
            if (go_name_is_library(variable->name) != is_library)
                continue;
            go_shape_complete(&typing->shapes, variable->shape);
            if (!variable->shape->pointers.count && !variable->shape->is_loose)
                continue;
            heap_label_t words =
                heap_label(typing->heap, arena_format(&listing.arena, "the variable %s", variable->name));
            walk(&listing, (struct heap_root){.words = words}, variable->shape, variable->address,
                 variable->shape->size);
        }
        finish_listing(&listing);
    }
}

/* This finds what DWARF does not tell of. Without a mask, every word counts. */
static void add_section(struct listing *listing, const struct module *module, struct code_range section, uint64_t mask)
{
    struct go_typing *typing = listing->typing;
    struct managed_heap *heap = typing->heap;
    bool is_described = typing->shapes.globals.count && module == typing->runtime.module;
    uint64_t count = (section.end - section.start) / WORD_BYTES;
    size_t named = 0;
    if (!heap_spend(heap, count))
        return;
    for (uint64_t word = 0; word < count; word++) {
        uint64_t place = section.start + word * WORD_BYTES;
        if ((mask && !(page_cache_integer(&heap->memory, mask + word / 8, 1) >> word % 8 & 1)) ||
            !go_typing_find(typing, page_cache_word(&heap->memory, place + module->bias), &(struct go_object){0}))
            continue;
        const struct elf_symbol *symbol = elf_symbol_surely_at(module->image, place);
        SCOPED(text_free) struct text words = {0};
        if (symbol)
            text_format(&words, "the variable %s", symbol->name);
        else if (named++ < MOST_BY_ADDRESS)
            text_format(&words, "the variable at %s+%#jx", module->name, (uintmax_t)place);
        listing->root = (struct heap_root){.kind = is_described || !mask ? HEAP_ROOT_OTHER : HEAP_ROOT_STATIC,
                                           heap_label(heap, words.bytes ?: "a variable")};
        add_pointer(listing, &(struct go_pointer){.companion = -WORD_BYTES}, place + module->bias);
    }
}

static void add_data(struct go_typing *typing)
{
    struct listing listing = {typing};
    VECTOR_EACH(each, space_modules(typing->heap->snapshot->space)) {
        const struct module *module = *each;
        if (!module->image || !elf_image_is_go(module->image))
            continue;
        const struct go_module *tables = go_module_of(module->image);
        if (!tables) {
            heap_add_gap(typing->heap, "the variables of a plugin cannot be read");
            continue;
        }
        struct go_masks masks = go_roots_masks(&typing->runtime, module, tables);
        add_section(&listing, module, tables->data, masks.data);
        add_section(&listing, module, tables->bss, masks.bss);
    }
    finish_listing(&listing);
}

static void add_goroutine(struct go_typing *typing, const struct managed_task *goroutine,
                          const struct go_frame_slots *slots)
{
    uint64_t end = goroutine->at.stack_end;
    struct listing listing = {typing, {{goroutine->stack_start, end}}};
    if (!heap_spend(typing->heap, slots->count))
        return;
    VECTOR_EACH(slot, slots) {
        listing.root = (struct heap_root){.kind = slot->kind, slot->words};
        struct go_target target = go_typing_target(typing, &slot->pointer, end - slot->depth,
                                                   slot->companion_depth ? end - slot->companion_depth : 0);
        /* A capacity that the code will not use again may have been overwritten. */
        struct go_object object;
        if (go_typing_find(typing, target.address, &object) && object.address == target.address)
            target.count = 0;
        add_target(&listing, target, slot->pointer.label);
    }
    struct heap_root rest = {.kind = HEAP_ROOT_OTHER, heap_label(typing->heap, "the stack of a goroutine")};
    walk(&listing, rest, NULL, end - slots->unknown_depth, slots->unknown_depth);
    /* Records of deferred calls can be on the stack, and the maps leave those out. */
    const struct go_layout *layout = typing->runtime.layout;
    rest.words = heap_label(typing->heap, "a deferred call");
    for (uint64_t record = page_cache_word(&typing->heap->memory, goroutine->address + layout->g.deferred);
         record && heap_spend(typing->heap, layout->deferred.size);
         record = page_cache_word(&typing->heap->memory, record + layout->deferred.link))
        walk(&listing, rest, NULL, record, layout->deferred.size);
    finish_listing(&listing);
}

static void add_goroutines(struct go_typing *typing)
{
    struct managed_heap *heap = typing->heap;
    struct snapshot *snapshot = heap->snapshot;
    struct stack *stacks = ARENA_ARRAY(&heap->arena, struct stack, snapshot->threads.count);
    heap_label_t in_register = heap_label(heap, "a register of a running thread");
    for (size_t index = 0; index < snapshot->threads.count; index++) {
        stacks[index] = unwind_thread(snapshot, &snapshot->threads.items[index]);
        VECTOR_EACH(frame, &stacks[index])
            for (unsigned number = 0; frame->is_interrupted &&
                                      thread_unfinished_call(&snapshot->threads.items[index]) < 0 && number < DWARF_PC;
                 number++)
                heap_add_root(heap, (struct heap_root){
                                        go_typing_claim(typing, (struct go_target){frame->registers.values[number]}),
                                        HEAP_ROOT_OTHER, in_register});
    }
    SCOPED(managed_tasks_release)
    struct managed_tasks *process = go_process_read(snapshot, &(struct task_request){.thread_stacks = stacks});
    if (process->problem)
        heap_add_gap(heap, arena_string(&heap->arena, process->problem));
    VECTOR_EACH(group, &process->groups) {
        SCOPED(arena_free) struct arena arena = {0};
        struct go_frame_slots slots = go_frame_slots_of(&typing->shapes, *group, &arena);
        VECTOR_EACH(member, &(*group)->members)
            add_goroutine(typing, *member, &slots);
    }
}

/* The function of a finalizer is kept outside the heap. Its object is garbage if nothing else holds it. */
static void add_specials(struct go_typing *typing)
{
    struct managed_heap *heap = typing->heap;
    const struct go_heap_layout *layout = typing->layout;
    struct listing listing = {typing};
    struct heap_root root = {.kind = HEAP_ROOT_OTHER, heap_label(heap, "a finalizer or a weak pointer")};
    VECTOR_EACH(span, &typing->spans)
        for (uint64_t record = span->specials; record && heap_spend(heap, SPECIAL_WORDS);
             record = page_cache_word(&heap->memory, record + layout->special.next))
            walk(&listing, root, NULL, record + layout->special.size,
                 SPECIAL_WORDS * WORD_BYTES - layout->special.size % (SPECIAL_WORDS * WORD_BYTES));
    finish_listing(&listing);
}

void go_heap_roots_list(struct go_typing *typing)
{
    add_globals(typing);
    add_goroutines(typing);
    add_data(typing);
    add_specials(typing);
}
