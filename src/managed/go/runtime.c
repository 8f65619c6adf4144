#include "managed/go/runtime.h"

#include "image/code/named_addresses.h"
#include "machine/stack_frame.h"

enum { LONGEST_TEXT = 1000, LONGEST_FUNCTION = 16 << 10, MOST_THREADS = 1 << 17, MOST_PROCESSORS = 1 << 14 };

/* A plugin has a copy of the runtime, and uses the program's. */
bool go_runtime_find(struct snapshot *snapshot, struct go_runtime *out)
{
    const struct module *found = NULL;
    VECTOR_EACH(each, space_modules(snapshot->space))
        if ((*each)->image && (!found || (*each)->is_program) && elf_image_is_go((*each)->image))
            found = *each;
    if (!found)
        return false;
    *out = (struct go_runtime){snapshot, found, go_layout_of(found->image)};
    out->problem = go_module_of(found->image) ? out->layout->problem
                                              : go_table_problem(found->image) ?: "it has no table of functions";
    return true;
}

static bool is_named(const struct named_addresses *named, uint64_t address)
{
    VECTOR_EACH(each, named)
        if (each->address == address)
            return true;
    return false;
}

static uint64_t find_variable(const struct go_runtime *runtime, const char *name, bool is_slice,
                              bool (*fits)(const struct go_runtime *runtime, uint64_t address))
{
    struct elf_image *image = runtime->module->image;
    const struct go_function *function = go_function_named(image, name);
    if (!function)
        return 0;
    SCOPED(arena_free) struct arena arena = {0};
    struct code_range code = {function->entry, smaller(function->end, function->entry + LONGEST_FUNCTION)};
    struct named_addresses named = named_addresses_in(image, code, &arena);
    VECTOR_EACH(each, &named)
        if (!each->is_target && address_is_variable(image, each->address) &&
            (!is_slice || is_named(&named, each->address + WORD_BYTES)) &&
            fits(runtime, each->address + runtime->module->bias))
            return each->address + runtime->module->bias;
    return 0;
}

uint64_t go_runtime_variable(const struct go_runtime *runtime, const char *function,
                             bool (*fits)(const struct go_runtime *runtime, uint64_t address))
{
    return find_variable(runtime, function, false, fits);
}

uint64_t go_runtime_slice(const struct go_runtime *runtime, const char *function,
                          bool (*fits)(const struct go_runtime *runtime, uint64_t address))
{
    return find_variable(runtime, function, true, fits);
}

uint64_t go_runtime_word(const struct go_runtime *runtime, uint64_t address)
{
    return snapshot_integer(runtime->snapshot, address, WORD_BYTES);
}

bool go_runtime_is_goroutine(const struct go_runtime *runtime, uint64_t address)
{
    return address && go_runtime_word(runtime, address + runtime->layout->g.saved_self) == address;
}

static bool is_list_of_threads(const struct go_runtime *runtime, uint64_t address)
{
    uint64_t m = go_runtime_word(runtime, address);
    uint64_t g0 = go_runtime_word(runtime, m + runtime->layout->m.g0);
    return g0 && go_runtime_word(runtime, g0 + runtime->layout->g.m) == m;
}

struct go_records go_runtime_threads(const struct go_runtime *runtime)
{
    struct go_records threads = {0};
    uint64_t m = go_runtime_word(runtime, go_runtime_variable(runtime, "runtime.mcommoninit", is_list_of_threads));
    for (; m && threads.count < MOST_THREADS; m = go_runtime_word(runtime, m + runtime->layout->m.next))
        VECTOR_PUSH(&runtime->snapshot->arena, &threads, m);
    return threads;
}

static bool is_list_of_processors(const struct go_runtime *runtime, uint64_t address)
{
    const struct go_heap_layout *layout = go_heap_layout_of(runtime->module->image);
    uint64_t last = go_runtime_word(runtime, address + WORD_BYTES) - 1;
    uint64_t processor = go_runtime_word(runtime, go_runtime_word(runtime, address) + last * WORD_BYTES);
    uint32_t id = 0;
    return last < MOST_PROCESSORS && snapshot_read(runtime->snapshot, processor + layout->p.id, &id, sizeof id) &&
           id == last;
}

struct go_records go_runtime_processors(const struct go_runtime *runtime)
{
    struct go_records processors = {0};
    if (go_heap_layout_of(runtime->module->image)->problem)
        return processors;
    uint64_t list = go_runtime_slice(runtime, "runtime.preemptall", is_list_of_processors);
    uint64_t count = list ? smaller(go_runtime_word(runtime, list + WORD_BYTES), MOST_PROCESSORS) : 0;
    for (uint64_t index = 0; index < count; index++)
        VECTOR_PUSH(&runtime->snapshot->arena, &processors,
                    go_runtime_word(runtime, go_runtime_word(runtime, list) + index * WORD_BYTES));
    return processors;
}

const char *go_runtime_string(const struct go_runtime *runtime, uint64_t address)
{
    uint64_t text = go_runtime_word(runtime, address);
    uint64_t length = 0;
    if (!snapshot_read(runtime->snapshot, address + WORD_BYTES, &length, sizeof length) || length > INT32_MAX)
        return NULL;
    return length ? snapshot_string(runtime->snapshot, text, smaller(length, LONGEST_TEXT)) : "";
}

bool go_runtime_type(const struct go_runtime *runtime, uint64_t address, struct go_type *out)
{
    return go_type_at(runtime->module->image, address - runtime->module->bias, out);
}

const char *go_runtime_type_name(const struct go_runtime *runtime, uint64_t address)
{
    struct elf_image *image = runtime->module->image;
    struct go_type type;
    return go_runtime_type(runtime, address, &type)
               ? go_type_name(image, go_module_of(image)->types.start, &type, &runtime->snapshot->arena)
               : NULL;
}

static const struct go_function *function_in(const struct module *module, uint64_t address)
{
    const struct go_function *function =
        module && module->image ? go_function_at(module->image, address - module->bias) : NULL;
    return function && !function->is_foreign ? function : NULL;
}

const struct go_function *go_function_of(const struct snapshot *snapshot, uint64_t address)
{
    return function_in(space_module_at(snapshot->space, address), address);
}

const char *go_frame_name(const struct frame *frame)
{
    const struct go_function *function = function_in(frame->module, frame_site(frame));
    return function ? function->name : "";
}
