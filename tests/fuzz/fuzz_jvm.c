/* The memory of HotSpot with some of its words changed, to its layout, threads, frames, waits and exceptions. The
 * memory is that of the cores in CORES, which scripts/fuzz makes. An input is a byte that chooses one, and changes. */
#include "fuzz.h"

#include "base/cursor.h"
#include "managed/jvm/jvm.h"
#include "target/core/core_file.h"

#include <glob.h>

#define CORES "build/fuzz/jvm/cores/*"

enum { MOST_CHANGES = 256, MOST_CORES = 8, LONGEST_CHAIN = 64 };

struct __attribute__((packed)) change {
    uint32_t word;
    uint8_t how;
    uint64_t value;
};

static struct core {
    struct snapshot *snapshot; /* whose pages are those that the sound VM's reader has read */
    struct {
        VECTOR_OF(uint64_t *);
    } words; /* in those, but for zeroes and the files' constants */
} cores[MOST_CORES];
static size_t core_count;

static void check_frames(const struct managed_frames *frames)
{
    VECTOR_EACH(frame, frames)
        MUST_HOLD(frame->function && *frame->function && frame->line >= 0);
}

static void check_crash(struct managed_crash crash, const struct stack *stack)
{
    size_t length = 0;
    MUST_HOLD(crash.kind != MANAGED_CRASH_NATIVE_FAULT || crash.fault_frame < stack->count);
    for (const struct managed_exception *each = crash.exception; each; each = each->cause) {
        MUST_HOLD(each->type && ++length < LONGEST_CHAIN);
        check_frames(&each->trace);
    }
}

/* Returns how many threads wait for a lock or are dying. */
static size_t examine(struct snapshot *snapshot)
{
    struct managed_process process = {0};
    size_t found = java_runtime.dying_thread(snapshot) != NULL;
    java_runtime.read(snapshot, &process);
    MUST_HOLD(process.thread || process.problem);
    struct stack *stacks = ARENA_ARRAY(&snapshot->arena, struct stack, snapshot->threads.count);
    for (size_t index = 0; process.thread && index < snapshot->threads.count; index++) {
        stacks[index] = unwind_thread_through(snapshot, &snapshot->threads.items[index], process.code);
        const struct managed_thread *thread = process.thread(&process, &snapshot->threads.items[index], &stacks[index]);
        if (thread)
            check_frames(&thread->frames);
    }
    for (size_t index = 0; process.thread && index < snapshot->threads.count; index++) {
        const struct thread *thread = &snapshot->threads.items[index];
        struct managed_wait wait = process.wait(&process, thread, (struct native_wait){NATIVE_CONDITION});
        MUST_HOLD(wait.kind == MANAGED_WAIT_NONE || wait.object);
        found += wait.kind == MANAGED_WAIT_LOCK;
        check_crash(process.crash(&process, thread, &stacks[index]), &stacks[index]);
    }
    return found;
}

static void open_core(const char *path, struct core *core)
{
    MUST_SUCCEED(core_file_open(path, "", &core->snapshot));
    MUST_HOLD(examine(core->snapshot) > 0);
    void *page = NULL;
    size_t position = 0;
    for (const char *key = NULL; (key = table_next(&core->snapshot->pages, &position, &page));) {
        uint64_t address = 0;
        memcpy(&address, key, sizeof address);
        if (!snapshot_region_at(core->snapshot, address)->writable && space_module_at(core->snapshot->space, address))
            continue;
        for (uint64_t *word = page; word < (uint64_t *)page + PAGE_BYTES / sizeof *word; word++)
            if (*word)
                VECTOR_PUSH(&core->snapshot->arena, &core->words, word);
    }
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *count, __attribute__((unused)) char ***words)
{
    unsetenv("DEBUGINFOD_URLS");
    glob_t paths;
    MUST_HOLD(glob(CORES, 0, NULL, &paths) == 0 && paths.gl_pathc <= MOST_CORES);
    for (; core_count < paths.gl_pathc; core_count++)
        open_core(paths.gl_pathv[core_count], &cores[core_count]);
    globfree(&paths);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    const struct core *core = &cores[cursor_integer(&input, 1) % core_count];
    struct {
        uint64_t *word, value;
    } originals[MOST_CHANGES];
    size_t count = 0;
    for (const struct change *change = NULL; count < MOST_CHANGES && (change = cursor_take(&input, sizeof *change));) {
        uint64_t *word = originals[count].word = core->words.items[change->word % core->words.count];
        const uint64_t values[] = {change->value, UINT64_MAX, *word + (uint64_t)(int8_t)change->value * 8,
                                   *word ^ UINT64_C(1) << change->value % 64,
                                   *core->words.items[(change->word + change->value % 64) % core->words.count]};
        originals[count++].value = *word;
        *word = values[change->how % COUNT_OF(values)];
    }
    const struct snapshot *sound = core->snapshot;
    struct snapshot snapshot = {.space = sound->space, sound->threads, .regions = sound->regions};
    void *page = NULL;
    size_t position = 0;
    for (const char *key = NULL; (key = table_next(&sound->pages, &position, &page));)
        *table_slot(&snapshot.pages, &snapshot.arena, key, sizeof(uint64_t)) = page;
    examine(&snapshot);
    arena_free(&snapshot.arena);
    while (count--)
        *originals[count].word = originals[count].value;
    return 0;
}
