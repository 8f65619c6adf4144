#include "trace/stacks/managed_codes.h"

#include "managed/runtimes.h"
#include "probe/managed.h"

#include <stdlib.h>

enum { USUAL_BYTES = 32 << 20, MOST_BYTES = 2 * USUAL_BYTES };

struct told_code {
    const char *name, *file;
    int first_line;
    struct cursor lines[RT_MOST_PARTS - RT_FIRST_PART_OF_LINES];
};

/* What is forgotten stays until the next time, since its stacks may be on their way. */
struct generation {
    struct table codes;
    struct table generated, strings; /* jit_names, and what those point at */
    struct arena arena;
    size_t bytes;
};

struct managed_codes {
    const struct shared_tables *shared;
    struct jit_processes *jits;
    struct warner warner;
    struct rt_interpreter interpreters[RT_INTERPRETERS];
    uint32_t interpreter_count;
    bool has_warned, has_nameless;
    uint64_t sent; /* by all engines together, when they were last served */
    struct generation young, old;
};

static const struct managed_interpreter *interpreter(void)
{
    return managed_interpreted_runtime()->interpreter;
}

struct managed_codes *managed_codes_create(const struct shared_tables *shared, struct jit_processes *jits,
                                           struct warner warner)
{
    struct managed_codes *codes = memory_allocate(1, sizeof *codes);
    codes->shared = shared;
    codes->jits = jits;
    codes->warner = warner;
    shared->storage->managed = shared_tables_reserve(shared, sizeof(struct rt_managed)).start;
    return codes;
}

void managed_codes_destroy(struct managed_codes *codes)
{
    if (codes) {
        arena_free(&codes->young.arena);
        arena_free(&codes->old.arena);
    }
    free(codes);
}

uint32_t managed_codes_add_file(struct managed_codes *codes, const struct module *module)
{
    struct rt_interpreter found;
    memset(&found, 0, sizeof found);
    const char *problem = NULL;
    if (codes && module->image && interpreter()->describe_file(module->image, &found, &problem)) {
        for (uint32_t index = 0; index < codes->interpreter_count; index++)
            if (memcmp(&codes->interpreters[index], &found, offsetof(struct rt_interpreter, layout.minor) + 1) == 0)
                return index + 1;
        if (codes->interpreter_count < RT_INTERPRETERS) {
            codes->interpreters[codes->interpreter_count] = found;
            shared_tables_write(codes->shared,
                                codes->shared->storage->managed + codes->interpreter_count * sizeof found, &found,
                                sizeof found);
            return ++codes->interpreter_count;
        }
        problem = "the run has met too many builds of Python";
    }
    if (problem && !codes->has_warned) {
        warn_user(&codes->warner, "stacks in %s have only native frames: %s", module->name, problem);
        codes->has_warned = true;
    }
    return 0;
}

static struct rt_managed *shared_by(const struct managed_codes *codes, const struct engine *engine)
{
    return (struct rt_managed *)(engine->memory + codes->shared->storage->managed);
}

/* `part` is a copy, since a traced process may write to the original. */
static void take_part(struct generation *young, const struct rt_part *part)
{
    if (part->number >= RT_MOST_PARTS || !part->length || part->length > RT_PART_ROOM || young->bytes > MOST_BYTES)
        return;
    void **slot = table_slot(&young->codes, &young->arena, &part->key, sizeof part->key);
    if (!*slot) {
        *slot = ARENA_NEW(&young->arena, struct told_code);
        young->bytes += sizeof(struct told_code);
    }
    struct told_code *code = *slot;
    code->first_line = part->first_line;
    const char **string = part->number == RT_PART_OF_NAME ? &code->name : &code->file;
    if (part->number < RT_FIRST_PART_OF_LINES && !*string)
        *string = interpreter()->decode(&young->arena, cursor_over(part->bytes, part->length), part->width);
    else if (part->number >= RT_FIRST_PART_OF_LINES && !code->lines[part->number - RT_FIRST_PART_OF_LINES].left)
        code->lines[part->number - RT_FIRST_PART_OF_LINES] =
            cursor_over(arena_copy(&young->arena, part->bytes, part->length), part->length);
    else
        return;
    young->bytes += part->length;
}

static const char *keep_string(struct generation *young, const char *string)
{
    void **slot = string ? table_slot(&young->strings, &young->arena, string, strlen(string)) : NULL;
    if (slot && !*slot) {
        *slot = arena_string(&young->arena, string);
        young->bytes += 2 * strlen(string);
    }
    return slot ? *slot : NULL;
}

static bool is_whole(const struct jit_names *names)
{
    return names->frames.count && !string_equals(names->frames.items->function, MANAGED_UNKNOWN);
}

/* One that cannot be named now is not tried again for a second: see managed_codes_review(). */
static void take_generated(struct managed_codes *codes, const struct rt_part *part)
{
    struct generation *young = &codes->young;
    struct jit_names *kept = table_find(&young->generated, &part->key, sizeof part->key);
    if ((kept && is_whole(kept)) || young->bytes > MOST_BYTES)
        return;
    struct jit_names names = jit_processes_name(codes->jits, part->jit.salt, &part->jit.frame);
    codes->has_nameless |= !is_whole(&names);
    if (kept && !names.frames.count)
        return;
    if (!kept) {
        kept = *table_slot(&young->generated, &young->arena, &part->key, sizeof part->key) =
            ARENA_NEW(&young->arena, struct jit_names);
        young->bytes += 2 * sizeof *kept;
    }
    VECTOR_EACH(frame, &names.frames) {
        frame->function = keep_string(young, frame->function);
        frame->file = keep_string(young, frame->file);
    }
    size_t size = names.frames.count * sizeof *names.frames.items;
    names.frames.items = size ? arena_copy(&young->arena, names.frames.items, size) : NULL;
    *kept = names;
    young->bytes += size;
}

uint64_t managed_codes_add_generated(struct managed_codes *codes, uint64_t salt, const struct rt_jit_frame *frame)
{
    struct rt_part part = {.jit = {salt, *frame}};
    part.key = RT_JIT_FRAME | hash_bytes(&part.jit, sizeof part.jit) >> 8;
    take_generated(codes, &part);
    return part.key;
}

/* Each page of a process is read once for all the parts, so one that comes meanwhile waits for the next time: its code
 * may be newer than what has been read. */
void managed_codes_serve(struct managed_codes *codes)
{
    if (!codes)
        return;
    uint64_t sent = 0;
    VECTOR_EACH(engine, codes->shared->engines)
        sent += __atomic_load_n(&shared_by(codes, *engine)->sent, __ATOMIC_SEQ_CST);
    if (sent == codes->sent)
        return;
    codes->sent = sent;
    VECTOR_EACH(engine, codes->shared->engines) {
        struct rt_part *parts = shared_by(codes, *engine)->parts;
        bool is_ready[RT_PARTS];
        for (size_t index = 0; index < RT_PARTS; index++)
            is_ready[index] = __atomic_load_n(&parts[index].state, __ATOMIC_ACQUIRE) == RT_PART_READY;
        for (struct rt_part *part = parts; part < parts + RT_PARTS; part++) {
            if (!is_ready[part - parts])
                continue;
            struct rt_part copy = *part;
            __atomic_store_n(&part->state, RT_PART_FREE, __ATOMIC_RELEASE);
            if (copy.number == RT_PART_OF_JIT)
                take_generated(codes, &copy);
            else
                take_part(&codes->young, &copy);
        }
        jit_processes_forget_memory(codes->jits);
    }
}

void managed_codes_review(struct managed_codes *codes)
{
    if (!codes || (codes->young.bytes < USUAL_BYTES && !codes->has_nameless))
        return;
    if (codes->young.bytes >= USUAL_BYTES) {
        arena_free(&codes->old.arena);
        codes->old = codes->young;
        codes->young = (struct generation){0};
    }
    codes->has_nameless = false;
    VECTOR_EACH(engine, codes->shared->engines)
        memset(shared_by(codes, *engine)->told, 0, sizeof shared_by(codes, *engine)->told);
}

static int line_of(const struct told_code *code, uint64_t instruction)
{
    if (instruction == RT_NO_INSTRUCTION)
        return 0;
    if (!code->lines[1].left)
        return interpreter()->line_at(code->lines[0], code->first_line, instruction);
    SCOPED(text_free) struct text table = {0};
    for (size_t index = 0; index < COUNT_OF(code->lines) && code->lines[index].left; index++)
        text_append(&table, code->lines[index].next, code->lines[index].left);
    return interpreter()->line_at(cursor_over(table.bytes, table.length), code->first_line, instruction);
}

uint64_t managed_codes_locate(struct managed_codes *codes, struct locations *locations, uint64_t word)
{
    uint64_t key = (word - RT_MANAGED_FRAME) >> RT_MANAGED_INDEX_BITS;
    if (key == RT_KEY_MISSED)
        return locations_in_source(locations, "runtime", (struct source_place){"[frames missed]"}, 0, false);
    const struct told_code *code = codes ? table_find(&codes->young.codes, &key, sizeof key) : NULL;
    if (codes && (!code || !code->name || !code->file))
        code = table_find(&codes->old.codes, &key, sizeof key);
    if (!code || !code->name || !code->file) {
        const char *words = key == RT_KEY_TOO_DEEP     ? "[truncated]"
                            : key == RT_KEY_UNREADABLE ? "[unreadable]"
                                                       : "[unknown]";
        return locations_in_source(locations, managed_interpreted_runtime()->language, (struct source_place){words}, 0,
                                   false);
    }
    int line = line_of(code, word % (1 << RT_MANAGED_INDEX_BITS));
    return locations_in_source(locations, interpreter()->module_of(code->file),
                               (struct source_place){code->name, code->file, line}, code->first_line,
                               !interpreter()->is_library(code->file));
}

const char *managed_codes_locate_generated(struct managed_codes *codes, struct locations *locations, uint64_t word,
                                           struct text *out)
{
    const struct jit_names *names = codes ? table_find(&codes->young.generated, &word, sizeof word) : NULL;
    if (codes && (!names || !names->frames.count))
        names = table_find(&codes->old.generated, &word, sizeof word) ?: names;
    const char *language = names && names->language ? names->language : "runtime";
    if (!names || !names->frames.count) {
        uint64_t unknown = locations_in_source(locations, language, (struct source_place){MANAGED_UNKNOWN}, 0, false);
        text_append(out, &unknown, sizeof unknown);
        return NULL;
    }
    VECTOR_EACH(frame, &names->frames) {
        uint64_t location =
            locations_in_source(locations, frame->file ? basename(frame->file) : language,
                                (struct source_place){frame->function, frame->file, frame->file ? frame->line : 0},
                                frame->first_line, !frame->is_library);
        text_append(out, &location, sizeof location);
    }
    return names->frames.imprecision;
}
