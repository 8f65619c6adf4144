#include "managed/jvm/probes.h"

#include "image/elf/elf_symbols.h"
#include "managed/jvm/chunks.h"
#include "managed/jvm/methods.h"
#include "managed/jvm/steps.h"

#include <stdlib.h>

enum { FRAME_BUDGET = 4 << 20 };

static void *open_vm(struct snapshot *snapshot, struct rt_jit *out, const char **problem)
{
    struct jvm_layout layout;
    if (!jvm_layout_read(snapshot, &layout, problem))
        return NULL;
    jvm_chunks_describe(snapshot, &layout);
    *out = (struct rt_jit){.kind = RT_JIT_JVM, .check_address = layout.code_start, .check_word = layout.code.start};
    memcpy(out->layout, &layout.code, sizeof layout.code);
    return memcpy(memory_allocate(1, sizeof layout), &layout, sizeof layout);
}

static void name_frame(void *state, struct snapshot *memory, const struct rt_jit_frame *frame,
                       struct managed_frames *out)
{
    struct jvm jvm = {memory, state, FRAME_BUDGET};
    struct jvm_site site;
    memcpy(&site, frame, sizeof site);
    const struct jvm_frames *found = jvm_frames_at(&jvm, &site);
    if (found && found->frames.count)
        *out = found->frames;
    else if (found)
        managed_frames_add(&memory->arena, out, (struct managed_frame){jvm_site_name(&jvm, &site), .is_library = true});
}

/* A probe leaves a walk to the tracer at a native frame, so those of Java that follow have made calls. */
static bool find_step(void *state, struct snapshot *memory, uint64_t site, bool is_interrupted, struct jit_step *out)
{
    struct jvm jvm = {memory, state, FRAME_BUDGET};
    if (is_interrupted || !jvm_has_code_at(&jvm, site))
        return false;
    jvm_step_in_copy(&jvm, site + 1, out);
    return true;
}

/* The VM has some 60,000 symbols, which are read at the first search. */
static void find_tables(struct elf_image *image)
{
    elf_symbol_named(image, "gHotSpotVMStructs");
}

const struct managed_jit jvm_jit = {
    open_vm, name_frame, free, find_step, .prepare = find_tables, .generates_all = true};
