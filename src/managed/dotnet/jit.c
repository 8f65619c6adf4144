#include "managed/dotnet/jit.h"

#include "base/clock.h"
#include "managed/dotnet/code_map.h"
#include "managed/dotnet/methods.h"

#include <stdlib.h>

enum { MOST_REMEMBERED = 1 << 16 }; /* methods and assemblies, after which all are forgotten */

/* How soon an image's tables are touched again, if probes still ask. The kernel may have taken the pages back. */
#define TOUCH_INTERVAL (2 * SECOND)

struct state {
    struct dotnet dotnet;
    struct arena arena;
    struct table touched; /* when, by the base of each image */
};

/* A probe cannot wait for a page, and the process reads those of an image's tables only when it collects or throws. So
 * they are read from here, which maps the file's pages in the process. */
static void touch_images(void *context, struct snapshot *memory)
{
    struct state *state = context;
    struct image_bases images = code_map_images(memory, state->dotnet.code_map);
    uint64_t now = clock_now();
    VECTOR_EACH(base, &images) {
        void **touched = table_slot(&state->touched, &state->arena, base, sizeof *base);
        if (*touched && now - (uint64_t)*touched < TOUCH_INTERVAL)
            continue;
        *touched = (void *)now;
        code_map_touch_image(memory, *base);
    }
}

static void close_state(void *context)
{
    struct state *state = context;
    dac_destroy(state->dotnet.dac);
    arena_free(&state->arena);
    free(state);
}

static void *open_state(struct snapshot *snapshot, struct rt_jit *out, const char **problem)
{
    struct state *state = memory_allocate(1, sizeof *state);
    struct error *error = dotnet_open(snapshot, &state->arena, &state->dotnet);
    *problem = error ? arena_string(&snapshot->arena, error->message) : NULL;
    error_free(error);
    if (!state->dotnet.code_map) {
        close_state(state);
        return NULL;
    }
    out->kind = RT_JIT_DOTNET;
    out->check_address = state->dotnet.code_map;
    out->check_word = dotnet_word(&state->dotnet, out->check_address);
    *(struct dotnet_layout *)out->layout = (struct dotnet_layout){state->dotnet.code_map};
    touch_images(state, snapshot);
    return state;
}

static void forget_when_full(struct state *state)
{
    struct dotnet *dotnet = &state->dotnet;
    if (dotnet->methods.count + dotnet->assemblies.count + state->touched.count < MOST_REMEMBERED)
        return;
    arena_free(&state->arena);
    dotnet->methods = dotnet->assemblies = state->touched = (struct table){0};
    dotnet->pdb_bytes = 0;
}

/* A snapshot that has no page yet is new, though it may lie where the last one did. */
static void look_at(struct state *state, struct snapshot *memory)
{
    if (memory == state->dotnet.snapshot && memory->pages.count)
        return;
    state->dotnet.snapshot = memory;
    dac_look_at(state->dotnet.dac, memory);
    forget_when_full(state);
}

static bool find_step(void *context, struct snapshot *memory, uint64_t site, bool is_interrupted, struct jit_step *out)
{
    struct state *state = context;
    look_at(state, memory);
    struct dotnet_search found = code_map_find_rule(memory, state->dotnet.code_map, site, is_interrupted);
    bool is_stub = found.kind == DOTNET_STUB && is_interrupted;
    const struct dotnet_rule *rule = &found.rule;
    int64_t fp_offset = rule->fp_offset ? (int64_t)(rule->fp_offset - 1 - rule->cfa_offset) : 0;
    *out = (struct jit_step){.rule = {.offset = (int32_t)rule->cfa_offset,
                                      .kind = RT_UNWIND_DIRECT,
                                      .base = rule->is_from_fp ? DWARF_FP : DWARF_SP,
                                      .return_register = RT_RETURN_ON_STACK,
                                      .saved_places = {fp_offset ? RT_SAVED_AT_CFA : RT_SAVED_UNCHANGED, RT_SAVED_LOST},
                                      .saved_offsets = {(int16_t)fp_offset}},
                             .frame = {{is_stub ? 0 : site, found.may_be_unloaded ? found.method : 0}},
                             .hides_caller = found.is_handler};
    return (is_stub || found.kind >= DOTNET_JITTED) && !found.has_failed && fp_offset >= INT16_MIN;
}

static void name_frame(void *context, struct snapshot *memory, const struct rt_jit_frame *frame,
                       struct managed_frames *out)
{
    struct state *state = context;
    struct dotnet *dotnet = &state->dotnet;
    uint64_t site = frame->words[DOTNET_WORD_SITE];
    uint64_t method = frame->words[DOTNET_WORD_METHOD];
    look_at(state, memory);
    if (method && method != code_map_search(memory, dotnet->code_map, site).method)
        return;
    struct managed_frame named =
        site ? method_frame_at(dotnet, site, 0) : (struct managed_frame){dotnet_stub_code, .is_library = true};
    if (named.function)
        managed_frames_add(&memory->arena, out, named);
}

static const char *problem_of(void *context)
{
    const struct state *state = context;
    return dac_problem(state->dotnet.dac);
}

const struct managed_jit dotnet_jit = {
    open_state, name_frame, close_state, .find_step = find_step, .serve = touch_images, .problem = problem_of};
