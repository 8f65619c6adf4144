/* The memory of a CPython process, to its threads, frames, waits and exceptions. An input is a header and then pages.
 * With --seed=CORE, this writes the input that has all the pages which that core's threads lead to. */
#include "fuzz.h"

#include "base/text.h"
#include "managed/python/death.h"
#include "managed/python/exceptions.h"
#include "managed/python/waits.h"
#include "target/core/core_file.h"

#include <unistd.h>

enum { THREADS = 4, BUDGET = 1 << 20 };

struct header {
    uint64_t minor, runtime;
    struct {
        uint64_t ident, awaited;
    } threads[THREADS];
};

struct page {
    uint64_t address;
    uint8_t bytes[PAGE_BYTES];
};

static bool is_sound(const struct managed_exception *exception)
{
    for (const struct managed_exception *each = exception; each; each = each->cause) {
        MUST_HOLD(each->type);
        VECTOR_EACH(frame, &each->trace)
            MUST_HOLD(frame->function && frame->file);
    }
    return exception != NULL;
}

/* Returns how many threads wait for something of Python's, or have an exception. */
static size_t examine(struct snapshot *snapshot, const struct header *header)
{
    struct python python = {{snapshot, python_layout_of(3, 11 + (header->minor - 11) % 4), BUDGET}};
    python_read_threads(&python, header->runtime);
    size_t waits = 0;
    VECTOR_EACH(each, &python.threads) {
        MUST_HOLD((*each)->frames.count == (*each)->managed.frames.count);
        VECTOR_EACH(frame, &(*each)->managed.frames)
            MUST_HOLD(frame->function && frame->file && frame->anchor);
        waits += is_sound(python_exception_in_flight(&python, *each)) + python_has_died(&python, *each, NULL);
        is_sound(python_crash(&python, *each, &(struct stack){0}).exception);
        for (size_t index = 0; index < THREADS; index++) {
            if (header->threads[index].ident != (*each)->ident)
                continue;
            struct native_wait native = {header->minor & 64 ? NATIVE_CONDITION : NATIVE_SEMAPHORE,
                                         header->threads[index].awaited};
            struct managed_wait wait = python_wait_of(&python, *each, native);
            MUST_HOLD(wait.kind == MANAGED_WAIT_NONE || wait.object);
            waits += wait.kind != MANAGED_WAIT_NONE;
        }
    }
    return waits;
}

static void write_seed(const char *core)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    MUST_SUCCEED(core_file_open(core, "", &snapshot));
    struct header header = {snapshot_integer(snapshot, snapshot_find_symbol(snapshot, "Py_Version") + 2, 1),
                            snapshot_find_symbol(snapshot, "_PyRuntime")};
    for (size_t index = 0; index < smaller(snapshot->threads.count, THREADS); index++) {
        uint64_t arguments[ARGUMENT_REGISTERS];
        thread_call_arguments(&snapshot->threads.items[index], arguments);
        header.threads[index].ident = thread_pointer(&snapshot->threads.items[index].registers);
        header.threads[index].awaited = arguments[0];
    }
    snapshot->pages = (struct table){0};
    MUST_HOLD(examine(snapshot, &header) > 0);
    MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", &header, sizeof header));
    void *bytes = NULL;
    size_t position = 0;
    for (const char *address = NULL; (address = table_next(&snapshot->pages, &position, &bytes));) {
        MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", address, sizeof(uint64_t)));
        MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", bytes, PAGE_BYTES));
    }
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    if (*count != 2 || !string_starts_with((*words)[1], "--seed="))
        return 0;
    write_seed(strchr((*words)[1], '=') + 1);
    exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    struct header header;
    if (!cursor_take(&input, sizeof header))
        return 0;
    memcpy(&header, bytes, sizeof header);
    struct snapshot snapshot = {0};
    for (const uint8_t *page = NULL; (page = cursor_take(&input, sizeof(struct page)));)
        *table_slot(&snapshot.pages, &snapshot.arena, page, sizeof(uint64_t)) = (void *)(page + sizeof(uint64_t));
    for (size_t index = 0; index < THREADS; index++) {
        struct thread thread = {.inner_id = (pid_t)index + 1, .extent = REGISTERS_ALL};
        thread.registers.fs_base = header.threads[index].ident;
        VECTOR_PUSH(&snapshot.arena, &snapshot.threads, thread);
    }
    examine(&snapshot, &header);
    arena_free(&snapshot.arena);
    return 0;
}
