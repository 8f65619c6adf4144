/* The memory of a .NET process and the answers of its data access library, to frames, waits, exceptions and the heap.
 * An input is a header and then records, each of some bytes of memory or of one answer. With --seed=CORE, this writes
 * the input that has all that reading that core leads to. An input that starts as metadata does is read as a PDB. */
#include "fuzz.h"

#include "managed/dotnet/code_map.h"
#include "managed/dotnet/exceptions.h"
#include "managed/dotnet/heap.h"
#include "managed/dotnet/portable_pdb.h"
#include "managed/dotnet/waits.h"
#include "managed/runtimes.h"
#include "target/core/core_file.h"

#include <unistd.h>

enum {
    THREADS = 2,
    MOST_FRAMES = 64,
    LINE_BYTES = 64,
    BUDGET = 1 << 17,
    MOST_OBJECTS = 4096,
    MOST_QUESTIONS = 1 << 14
};

struct header {
    uint64_t major, globals;
    struct {
        uint64_t id, top, pc, sp, fp; /* the last three are of its first managed frame */
    } threads[THREADS];
};

struct record {
    uint64_t key; /* an address, or with its top bit the hash of a question */
    uint64_t length;
};

static struct {
    bool is_recording;
    struct header header;
    struct table records; /* the cursor of each */
    struct arena arena;
    uint64_t questions, calls_of_objects;
    uint64_t objects[MOST_OBJECTS];
    size_t object_count;
} run;

static const struct module runtime_module = {"libcoreclr.so", "libcoreclr.so"};

static void write_record(uint64_t key, const uint8_t *bytes, size_t length)
{
    void **slot = table_slot(&run.records, &run.arena, &key, sizeof key);
    if (*slot)
        return;
    *slot = &run;
    MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", &(struct record){key, length}, sizeof(struct record)));
    MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", bytes, length));
}

/* The linker puts these in the place of the functions that they are named after. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(snapshot_read) __real_snapshot_read, __wrap_snapshot_read;
__typeof__(snapshot_integer) __wrap_snapshot_integer;
__typeof__(page_cache_read) __wrap_page_cache_read;
__typeof__(coreclr_find) __real_coreclr_find, __wrap_coreclr_find;
__typeof__(dac_call) __real_dac_call, __wrap_dac_call;

bool __wrap_snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t length)
{
    uint8_t line[LINE_BYTES];
    for (uint64_t next = address / LINE_BYTES * LINE_BYTES; run.is_recording && next < address + length;
         next += LINE_BYTES)
        if (__real_snapshot_read(snapshot, next, line, sizeof line))
            write_record(next, line, sizeof line);
    return __real_snapshot_read(snapshot, address, bytes, length);
}

uint64_t __wrap_snapshot_integer(struct snapshot *snapshot, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return __wrap_snapshot_read(snapshot, address, &value, size) ? value : 0;
}

bool __wrap_page_cache_read(struct page_cache *cache, uint64_t address, void *bytes, size_t length)
{
    memset(bytes, 0, length);
    return __wrap_snapshot_read(cache->snapshot, address, bytes, length);
}

struct error *__wrap_coreclr_find(struct space *space, struct coreclr *out)
{
    *out = (struct coreclr){&runtime_module, "", 8 + (run.header.major - 8) % 3, run.header.globals};
    return space_modules(space)->count ? __real_coreclr_find(space, out) : NULL;
}

static bool record_answer(struct dac *dac, uint64_t object, enum dac_method method,
                          const struct dac_argument *arguments, size_t count, uint64_t key)
{
    run.is_recording = false;
    bool has_succeeded = __real_dac_call(dac, object, method, arguments, count);
    run.is_recording = true;
    SCOPED(text_free) struct text answer = {0};
    for (const struct dac_argument *each = arguments; each < arguments + count; each++) {
        uint16_t length = each->size;
        while (length && !((const uint8_t *)each->value)[length - 1])
            length--;
        text_append(&answer, &length, sizeof length);
        text_append(&answer, length ? (const void *)each->value : "", length);
    }
    if (has_succeeded)
        write_record(key, (const uint8_t *)text_string(&answer), answer.length);
    return has_succeeded;
}

/* The real helper is ended when it takes too long. */
bool __wrap_dac_call(struct dac *dac, uint64_t object, enum dac_method method, const struct dac_argument *arguments,
                     size_t count)
{
    uint64_t question[DAC_MOST_ARGUMENTS + 1] = {method + (object ? ++run.calls_of_objects << 16 : 0)};
    size_t room = 0;
    for (size_t index = 0; index < count; index++) {
        question[index + 1] = arguments[index].size ?: arguments[index].value;
        room += align_up(arguments[index].size, sizeof(uint64_t));
    }
    MUST_HOLD(room <= DAC_DATA_ROOM);
    uint64_t key = hash_bytes(question, sizeof question) | UINT64_C(1) << 63;
    if (run.is_recording)
        return record_answer(dac, object, method, arguments, count, key);
    const struct cursor *found = ++run.questions < MOST_QUESTIONS ? table_find(&run.records, &key, sizeof key) : NULL;
    struct cursor answer = found ? *found : (struct cursor){0};
    for (const struct dac_argument *each = arguments; each < arguments + count; each++) {
        size_t length = cursor_integer(&answer, sizeof(uint16_t));
        const void *bytes = cursor_take(&answer, length);
        if (each->size)
            memset((void *)each->value, 0, each->size);
        if (each->size && bytes)
            memcpy((void *)each->value, bytes, smaller(length, each->size));
    }
    return found;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static struct stack *unwind_managed(struct dotnet *dotnet, size_t index)
{
    struct stack *stack = ARENA_NEW(dotnet->arena, struct stack);
    struct frame frame = {.module = dotnet->coreclr.module};
    registers_set(&frame.registers, DWARF_SP, run.header.threads[index].top);
    VECTOR_PUSH(dotnet->arena, stack, frame);
    registers_set(&frame.registers, DWARF_PC, run.header.threads[index].pc);
    registers_set(&frame.registers, DWARF_SP, run.header.threads[index].sp);
    registers_set(&frame.registers, DWARF_FP, run.header.threads[index].fp);
    frame = frame_make(dotnet->snapshot, &frame.registers, run.header.major >> 8 & 1);
    for (enum generated_step step = STEP_TAKEN; step == STEP_TAKEN && stack->count < MOST_FRAMES;) {
        struct frame caller = {0};
        step = code_map_step(dotnet->snapshot, dotnet->code_map, &frame, &caller, &stack->end);
        MUST_HOLD(step != STEP_TAKEN || frame_sp(&caller) > frame_sp(&frame));
        VECTOR_PUSH(dotnet->arena, stack, frame);
        frame = caller;
    }
    return stack;
}

/* Returns how many threads wait for a lock or have crashed. */
static size_t read_threads(struct snapshot *snapshot)
{
    struct dotnet dotnet;
    struct dotnet_threads threads = {0};
    struct dotnet_monitors monitors = {0};
    MUST_SUCCEED(dotnet_open(snapshot, &snapshot->arena, &dotnet));
    threads_read(&dotnet, &threads);
    size_t found = 0;
    for (size_t index = 0; index < THREADS; index++) {
        struct dotnet_thread *thread = threads_find(&threads, (pid_t)run.header.threads[index].id);
        if (!thread)
            continue;
        thread_describe(&dotnet, &threads, thread, unwind_managed(&dotnet, index));
        VECTOR_EACH(frame, &thread->managed.frames)
            MUST_HOLD(frame->function && frame->line >= 0);
        struct managed_wait wait = {MANAGED_WAIT_NONE};
        if (thread->managed.frames.count)
            wait = dotnet_wait_of(&dotnet, &threads, &monitors, thread, (struct native_wait){NATIVE_CONDITION});
        MUST_HOLD(wait.kind == MANAGED_WAIT_NONE || wait.object);
        struct managed_crash crash = dotnet_crash_of(&dotnet, thread);
        for (const struct managed_exception *each = crash.exception; each; each = each->cause)
            MUST_HOLD(each->type);
        found += wait.owner || crash.exception;
    }
    dac_destroy(dotnet.dac);
    return found;
}

static bool take_object(__attribute__((unused)) void *context, uint64_t address)
{
    if (run.object_count < MOST_OBJECTS)
        run.objects[run.object_count++] = address;
    return true;
}

static void take_reference(void *context, __attribute__((unused)) uint64_t address, heap_label_t label)
{
    MUST_HOLD(label < ((const struct managed_heap *)context)->labels.count);
}

static void read_heap(struct snapshot *snapshot)
{
    const struct heap_reader *reader = &dotnet_heap_reader;
    struct managed_heap heap;
    heap_begin(snapshot, &heap);
    heap.budget = BUDGET;
    heap.take_object = take_object;
    heap.take_reference = take_reference;
    heap.context = &heap;
    if (!is_refused(reader->open(&heap)) && !heap.unsettled) {
        reader->list_objects(&heap);
        reader->list_roots(&heap);
    }
    for (size_t index = 0; index < run.object_count; index++) {
        struct heap_object object;
        MUST_HOLD(!reader->examine(&heap, run.objects[index], &object) || (object.type && object.size));
        if (index % 64 == 0)
            reader->describe(&heap, run.objects[index], &(struct heap_layout){0});
        reader->summarize(&heap, run.objects[index]);
    }
    reader->close(&heap);
    heap_free(&heap);
}

static void write_seed(const char *core)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    struct coreclr coreclr;
    MUST_SUCCEED(core_file_open(core, "", &snapshot));
    MUST_SUCCEED(coreclr_find(snapshot->space, &coreclr));
    struct header header = {coreclr.major, coreclr.globals};
    struct managed_process *process = managed_process_read(snapshot);
    size_t count = 0;
    VECTOR_EACH(thread, &snapshot->threads) {
        struct stack stack = unwind_thread_through(snapshot, thread, process->code);
        const struct frame *frame = stack.items;
        while (frame < stack.items + stack.count && !frame->generated)
            frame++;
        if (frame < stack.items + stack.count && count < THREADS)
            header.threads[count++] =
                (__typeof__(*header.threads)){thread->inner_id, frame_sp(stack.items), frame_pc(frame), frame_sp(frame),
                                              frame->registers.values[DWARF_FP]};
    }
    managed_process_release(process);
    MUST_SUCCEED(file_write(STDOUT_FILENO, "the seed", &header, sizeof header));
    run = (__typeof__(run)){true, header};
    MUST_HOLD(read_threads(snapshot) > 0);
    if (!snapshot->signal.si_signo)
        read_heap(snapshot);
    arena_free(&run.arena);
}

int LLVMFuzzerInitialize(int *count, char ***words)
{
    if (*count != 2 || !string_starts_with((*words)[1], "--seed="))
        return 0;
    write_seed(strchr((*words)[1], '=') + 1);
    exit(0);
}

static bool read_input(void *context, uint64_t offset, void *bytes, size_t length)
{
    struct cursor input = *(const struct cursor *)context;
    cursor_take(&input, offset);
    const void *found = cursor_take(&input, length);
    return found && memcpy(bytes, found, length);
}

static void read_pdb(struct cursor input)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct memory_reader memory = {read_input, &input};
    struct metadata metadata;
    uint8_t id[PDB_ID_BYTES];
    if (!metadata_read(memory, 0, &metadata) || !read_input(&input, metadata.pdb.address, id, sizeof id))
        return;
    metadata_find_type(memory, &metadata, "Mutex");
    struct portable_pdb *pdb = portable_pdb_open(input, id, &arena);
    for (uint32_t row = 0; row < 64; row++) {
        metadata_field_name(memory, &metadata, row, &arena);
        struct source_line found = portable_pdb_line(pdb, row, row % 2 ? DAC_IL_UNMAPPED : row);
        MUST_HOLD(found.file ? found.line > 0 : !found.line);
    }
}

static void take_record(struct snapshot *snapshot, uint64_t key, struct cursor bytes)
{
    uint64_t address = key / PAGE_BYTES * PAGE_BYTES;
    if (key >> 63) {
        *table_slot(&run.records, &run.arena, &key, sizeof key) = arena_copy(&run.arena, &bytes, sizeof bytes);
        return;
    }
    void **page = table_slot(&snapshot->pages, &snapshot->arena, &address, sizeof address);
    *page = *page ?: arena_allocate(&snapshot->arena, PAGE_BYTES, 1);
    memcpy((uint8_t *)*page + key % PAGE_BYTES, bytes.next, smaller(bytes.left, PAGE_BYTES - key % PAGE_BYTES));
}

static struct error *refuse_memory(__attribute__((unused)) void *context, __attribute__((unused)) uint64_t address,
                                   __attribute__((unused)) void *bytes, __attribute__((unused)) size_t length)
{
    return error_new("it is not in the input");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct space_source source = {NULL, refuse_memory, free};
    struct cursor input = cursor_over(bytes, size);
    run = (__typeof__(run)){0};
    if (!cursor_take(&input, sizeof run.header))
        return 0;
    if (memcmp(bytes, "BSJB", 4) == 0) {
        read_pdb(cursor_over(bytes, size));
        return 0;
    }
    memcpy(&run.header, bytes, sizeof run.header);
    struct snapshot snapshot = {.space = space_create(&source, NULL), .signal.si_signo = SIGABRT};
    VECTOR_PUSH(&snapshot.arena, &snapshot.regions,
                (struct region){.end = UINT64_MAX, .path = "", .writable = true, .executable = true});
    for (size_t index = 0; index < THREADS; index++)
        VECTOR_PUSH(&snapshot.arena, &snapshot.threads,
                    (struct thread){.inner_id = (pid_t)run.header.threads[index].id});
    while (input.left) {
        uint64_t key = cursor_integer(&input, sizeof key);
        uint64_t length = (uint16_t)cursor_integer(&input, sizeof length);
        const void *record = cursor_take(&input, length);
        if (record)
            take_record(&snapshot, key, cursor_over(record, length));
    }
    read_threads(&snapshot);
    read_heap(&snapshot);
    space_destroy(snapshot.space);
    arena_free(&snapshot.arena);
    arena_free(&run.arena);
    return 0;
}
