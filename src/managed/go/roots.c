#include "managed/go/roots.h"

#include "machine/registers.h"
#include "machine/stack_frame.h"

enum { SPECIAL_WORDS = 6, MOST_SLOTS = 1 << 20, LARGEST_FRAME = 1 << 20, MODULE_WORDS = 96 };

static bool find_slots(struct go_marking *marking, const struct stack *stack, struct go_slots *out)
{
    VECTOR_EACH(frame, stack) {
        const struct go_function *function =
            go_function_of(go_runtime_of(marking->process)->snapshot, frame_site(frame));
        size_t first = out->count;
        if (function && function->flags & GO_TOP_FRAME && frame == &stack->items[stack->count - 1])
            return true;
        if (!function || frame->is_interrupted || frame->is_guess || out->count > MOST_SLOTS ||
            frame->frame_address - frame_sp(frame) > LARGEST_FRAME ||
            !go_pointer_slots(function, frame_site(frame) - frame->module->bias, frame->frame_address - frame_sp(frame),
                              &marking->arena, out))
            return false;
        for (size_t index = first; index < out->count; index++)
            out->items[index] += (int64_t)(frame->frame_address - frame_sp(stack->items));
    }
    return false;
}

/* Records of deferred calls can be on the stack, and the maps leave those out. */
static void scan_deferred(struct go_marking *marking, const struct managed_task *goroutine)
{
    const struct go_layout *layout = go_runtime_of(marking->process)->layout;
    for (uint64_t record = page_cache_word(&marking->memory, goroutine->address + layout->g.deferred);
         record && !go_marking_must_stop(marking);
         record = page_cache_word(&marking->memory, record + layout->deferred.link))
        go_marking_scan(marking, record, record + layout->deferred.size);
}

static uint64_t lowest_used(const struct managed_task *goroutine)
{
    const struct stack *stack = &goroutine->group->stack;
    if (goroutine->at.status != GO_RUNNING)
        return larger(goroutine->stack_start, goroutine->at.sp);
    bool is_known = stack->count && goroutine->group->members.count == 1;
    return larger(goroutine->stack_start, is_known ? frame_sp(stack->items) : 0);
}

void go_roots_scan_goroutine(struct go_marking *marking, const struct managed_task *goroutine)
{
    struct go_group_slots *known = &marking->slots[goroutine->group->index];
    if (!known->is_known)
        known->is_exact =
            goroutine->at.status != GO_RUNNING && find_slots(marking, &goroutine->group->stack, &known->slots);
    known->is_known = true;
    marking->is_in_running_code = goroutine->group->wait == TASK_WAIT_NONE;
    if (known->is_exact) {
        VECTOR_EACH(slot, &known->slots)
            go_marking_reach(marking, page_cache_word(&marking->memory, goroutine->at.sp + *slot));
        marking->bytes_scanned += known->slots.count * WORD_BYTES;
    } else {
        go_marking_scan(marking, lowest_used(goroutine), goroutine->at.stack_end);
    }
    marking->is_in_running_code = false;
    go_marking_scan_record(marking, goroutine->address, &marking->layout->g_pointers);
    scan_deferred(marking, goroutine);
    for (size_t index = 0; index < goroutine->object_count; index++)
        go_marking_reach(marking, goroutine->objects[index]);
}

/* A thread that runs the scheduler can have a timer's argument in hand. */
static void scan_threads(struct go_marking *marking)
{
    const struct threads *threads = &go_runtime_of(marking->process)->snapshot->threads;
    marking->is_in_running_code = true;
    for (size_t index = 0; marking->request->thread_stacks && index < threads->count; index++) {
        if (thread_unfinished_call(&threads->items[index]) >= 0)
            continue;
        VECTOR_EACH(frame, &marking->request->thread_stacks[index]) {
            for (unsigned number = 0; frame->is_interrupted && number < DWARF_PC; number++)
                go_marking_reach(marking, frame->registers.values[number]);
            if (!frame->is_guess && frame->frame_address - frame_sp(frame) < LARGEST_FRAME)
                go_marking_scan(marking, frame_sp(frame), frame->frame_address);
        }
    }
    marking->is_in_running_code = false;
}

/* A finalizer or a weak pointer can bring an object back. */
static void scan_specials(struct go_marking *marking)
{
    const struct go_heap_layout *layout = marking->layout;
    VECTOR_EACH(span, &marking->spans) {
        for (uint64_t record = span->specials; record && !go_marking_must_stop(marking);
             record = page_cache_word(&marking->memory, record + layout->special.next)) {
            go_marking_reach(marking,
                             span->start + page_cache_integer(&marking->memory, record + layout->special.offset, 2));
            for (uint64_t word = 0; word < SPECIAL_WORDS; word++)
                go_marking_reach(marking, go_runtime_word(go_runtime_of(marking->process), record + word * WORD_BYTES));
            marking->bytes_scanned += (uint64_t)SPECIAL_WORDS * WORD_BYTES;
        }
    }
}

/* First they are all marked, so that none is taken for a plain object. */
static void scan_scheduler(struct go_marking *marking)
{
    const struct go_runtime *runtime = go_runtime_of(marking->process);
    struct go_records threads = go_runtime_threads(runtime);
    struct go_records processors = go_runtime_processors(runtime);
    struct go_records stacks = {0};
    VECTOR_EACH(m, &threads) {
        VECTOR_PUSH(&marking->arena, &stacks, go_runtime_word(runtime, *m + runtime->layout->m.g0));
        VECTOR_PUSH(&marking->arena, &stacks, go_runtime_word(runtime, *m + runtime->layout->m.gsignal));
    }
    const struct go_records *lists[] = {&threads, &processors, &stacks};
    const struct code_ranges *pointers[] = {&marking->layout->m_pointers, &marking->layout->p_pointers,
                                            &marking->layout->g_pointers};
    for (size_t kind = 0; kind < COUNT_OF(lists); kind++) {
        VECTOR_EACH(record, lists[kind]) {
            struct go_span *span = go_span_at(&marking->spans, *record);
            if (span)
                *go_marking_mark_of(marking, span, *record) = GO_FIRST_PASS;
        }
    }
    for (size_t kind = 0; kind < COUNT_OF(lists); kind++)
        VECTOR_EACH(record, lists[kind])
            if (go_span_at(&marking->spans, *record))
                go_marking_scan_record(marking, *record, pointers[kind]);
}

/* runtime.moduledata has the number of bits and the mask's address, first for the data and then for the bss. */
struct go_masks go_roots_masks(const struct go_runtime *runtime, const struct module *module,
                               const struct go_module *tables)
{
    for (uint64_t word = 0; word < MODULE_WORDS; word++) {
        uint64_t place = module->bias + tables->address + word * WORD_BYTES;
        if ((uint32_t)go_runtime_word(runtime, place) == (tables->data.end - tables->data.start) / WORD_BYTES &&
            (uint32_t)go_runtime_word(runtime, place + 2 * sizeof place) ==
                (tables->bss.end - tables->bss.start) / WORD_BYTES)
            return (struct go_masks){go_runtime_word(runtime, place + sizeof place),
                                     go_runtime_word(runtime, place + 3 * sizeof place)};
    }
    return (struct go_masks){0};
}

/* Without a mask, every word counts. */
static void scan_section(struct go_marking *marking, uint64_t bias, struct code_range section, uint64_t mask)
{
    if (!mask)
        go_marking_scan(marking, bias + section.start, bias + section.end);
    for (uint64_t word = 0; mask && word < (section.end - section.start) / WORD_BYTES && !go_marking_must_stop(marking);
         word++)
        if (page_cache_integer(&marking->memory, mask + word / 8, 1) >> word % 8 & 1)
            go_marking_reach(marking, page_cache_word(&marking->memory, bias + section.start + word * WORD_BYTES));
}

static void scan_variables(struct go_marking *marking)
{
    VECTOR_EACH(each, space_modules(go_runtime_of(marking->process)->snapshot->space)) {
        const struct module *module = *each;
        if (!module->image || !elf_image_is_go(module->image))
            continue;
        const struct go_module *tables = go_module_of(module->image);
        marking->memory.has_failed |= !tables;
        if (tables) {
            struct go_masks masks = go_roots_masks(go_runtime_of(marking->process), module, tables);
            scan_section(marking, module->bias, tables->data, masks.data);
            scan_section(marking, module->bias, tables->bss, masks.bss);
        }
    }
}

void go_roots_scan_rest(struct go_marking *marking)
{
    scan_scheduler(marking);
    scan_threads(marking);
    scan_variables(marking);
    scan_specials(marking);
}
