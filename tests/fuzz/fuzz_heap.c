/* A managed heap with some of its words changed, to every report of it. The heaps are those of the cores in CORES,
 * which scripts/fuzz makes. An input is a byte that chooses a core, and then changes. */
#include "fuzz.h"

#include "base/cursor.h"
#include "target/core/core_file.h"
#include "tools/heap/census_json.h"
#include "tools/heap/census_text.h"
#include "tools/heap/report.h"
#include "tools/heap/retention.h"

#include <glob.h>

#define CORES "build/fuzz/heap/cores/*"

enum { MOST_CHANGES = 256, MOST_CORES = 8, OBJECTS_SHOWN = 8 };

struct __attribute__((packed)) change {
    uint32_t word; /* one of those that the sound heap's reader has met, and that are not 0 */
    uint8_t how;
    uint64_t value;
};

struct word {
    uint64_t address, value;
};

static struct core {
    struct snapshot *snapshot;
    struct table pages;
    struct {
        VECTOR_OF(struct word);
    } words;
    bool is_known;
} cores[MOST_CORES];
static size_t core_count;

struct changed_core {
    struct core *core;
    struct word words[MOST_CHANGES];
    size_t count;
};

static void note_words(struct core *core, uint64_t address, const uint8_t *bytes, size_t length)
{
    void **known = table_slot(&core->pages, &core->snapshot->arena, &address, sizeof address);
    for (struct cursor next = cursor_over(bytes, *known ? 0 : length); next.left >= sizeof address;
         address += sizeof address) {
        struct word word = {address, cursor_integer(&next, sizeof address)};
        if (word.value)
            VECTOR_PUSH(&core->snapshot->arena, &core->words, word);
    }
    *known = core;
}

static struct error *read_changed(void *context, uint64_t address, void *bytes, size_t length)
{
    struct changed_core *changed = context;
    TRY(space_read(changed->core->snapshot->space, address, bytes, length));
    if (!changed->core->is_known)
        note_words(changed->core, address, bytes, length);
    for (const struct word *word = changed->words; word < changed->words + changed->count; word++)
        if (word->address >= address && word->address + sizeof word->value <= address + length)
            memcpy((uint8_t *)bytes + (word->address - address), &word->value, sizeof word->value);
    return NULL;
}

static struct error *list_modules(void *context, struct arena *arena, struct modules *out)
{
    VECTOR_EACH(module, space_modules(((struct changed_core *)context)->core->snapshot->space))
        VECTOR_PUSH(arena, out, *module);
    return NULL;
}

static void keep(void *context)
{
    (void)context;
}

static void report_object(struct heap_analysis *analysis, uint32_t object, struct text *text)
{
    SCOPED(text_free) struct text stored = {0};
    struct json json = {.text = &stored};
    const struct heap_report reports[] = {{analysis, 5, text}, {analysis, 5, .json = &json}};
    json_open_object(&json, NULL);
    for (const struct heap_report *report = reports; report < reports + COUNT_OF(reports); report++) {
        heap_report_paths(report, analysis->graph.types[object]);
        heap_report_layout(report, analysis->graph.types[object]);
        is_refused(heap_report_object(report, object_index_address(&analysis->graph.index, object)));
    }
    json_close_object(&json);
    MUST_HOLD(is_json(stored.bytes, stored.length));
}

static void report(struct heap_analysis *analysis, const struct changed_core *changed)
{
    SCOPED(text_free) struct text text = {0};
    SCOPED(profile_free) struct profile profile = {0};
    const struct census *census = census_take(analysis, &analysis->heap.arena);
    heap_retention_profile(analysis, &profile);
    MUST_HOLD(profile.root.total == (uint64_t)census->reachable.bytes);
    MUST_HOLD(changed->count || (census->reachable.count && !census->gaps.count));
    VECTOR_EACH(type, &census->types)
        MUST_HOLD(type->retained >= type->reachable.bytes && type->retained <= census->reachable.bytes);
    census_text(census, "a core", 0, &text);
    for (size_t index = 0; index < smaller(changed->count, OBJECTS_SHOWN); index++) {
        uint32_t object = graph_object_at(&analysis->graph, changed->words[index].address);
        if (object != NO_OBJECT)
            report_object(analysis, object, &text);
    }
    MUST_HOLD(!memchr(text.bytes, '\033', text.length));
}

static void examine(struct changed_core *changed)
{
    static const struct space_source source = {list_modules, read_changed, keep};
    const struct snapshot *sound = changed->core->snapshot;
    struct snapshot *snapshot = memory_allocate(1, sizeof *snapshot);
    *snapshot = (struct snapshot){.space = space_create(&source, changed), sound->threads, .regions = sound->regions};
    MUST_SUCCEED(space_refresh(snapshot->space));
    const struct heap_reader *reader = NULL;
    MUST_SUCCEED(heap_reader_of(snapshot->space, &reader));
    SCOPED(heap_analysis_free) struct heap_analysis analysis = {0};
    if (!is_refused(heap_analyze_snapshot(snapshot, reader, &analysis)))
        report(&analysis, changed);
    else
        MUST_HOLD(changed->count);
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    (void)count;
    (void)words;
    unsetenv("DEBUGINFOD_URLS");
    glob_t paths;
    MUST_HOLD(glob(CORES, 0, NULL, &paths) == 0 && paths.gl_pathc <= MOST_CORES);
    for (; core_count < paths.gl_pathc; core_count++) {
        MUST_SUCCEED(core_file_open(paths.gl_pathv[core_count], "", &cores[core_count].snapshot));
        examine(&(struct changed_core){&cores[core_count]});
        cores[core_count].is_known = true;
    }
    globfree(&paths);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    struct changed_core changed = {&cores[cursor_integer(&input, 1) % core_count]};
    const struct word *words = changed.core->words.items;
    size_t count = changed.core->words.count;
    for (const struct change *change = NULL;
         changed.count < MOST_CHANGES && (change = cursor_take(&input, sizeof *change));) {
        struct word word = words[change->word % count];
        const uint64_t values[] = {change->value,
                                   0,
                                   UINT64_MAX,
                                   word.value + (uint64_t)(int8_t)change->value * 8,
                                   word.value ^ UINT64_C(1) << change->value % 64,
                                   words[change->value % count].value,
                                   words[(change->word + change->value % 64) % count].value,
                                   word.address};
        changed.words[changed.count++] = (struct word){word.address, values[change->how % COUNT_OF(values)]};
    }
    examine(&changed);
    return 0;
}
