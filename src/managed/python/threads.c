#include "managed/python/threads.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/python/code_tables.h"
#include "managed/python/interpreters.h"

enum { MOST_FRAMES = 1 << 17, MOST_VALUES = 1 << 12, FRAME_COST = 64 };

struct code {
    const char *name, *file; /* NULL if it is no code object */
    struct cursor lines, handlers;
};

/* An instruction of a code object. */
struct code_place {
    struct managed_frame shown;
    uint64_t local_count, value_room, live_values;
    bool has_begun; /* it is past what sets the frame up */
};

bool python_frame_is(const struct managed_frame *frame, const char *file, const char *function)
{
    return frame->is_library && string_equals(frame->function, function) && string_equals(basename(frame->file), file);
}

static const struct code *code_at(struct python *python, uint64_t address)
{
    struct python_memory *memory = &python->memory;
    void **slot = table_slot(&python->codes, &memory->snapshot->arena, &address, sizeof address);
    if (*slot)
        return *slot;
    struct code *code = *slot = ARENA_NEW(&memory->snapshot->arena, struct code);
    if (python_is_a(memory, address, "code"))
        *code = (struct code){python_string(memory, python_word(memory, address + PYTHON_CODE_NAME)),
                              python_string(memory, python_word(memory, address + PYTHON_CODE_FILE)),
                              python_bytes(memory, python_word(memory, address + PYTHON_CODE_LINES)),
                              python_bytes(memory, python_word(memory, address + PYTHON_CODE_HANDLERS))};
    return code;
}

/* NULL if that is no instruction of a code object. Before its first instruction, a frame may point just ahead of it. */
static const struct code_place *place_of(struct python *python, uint64_t address, uint64_t instruction)
{
    struct python_memory *memory = &python->memory;
    const struct python_layout *layout = memory->layout;
    const uint64_t key[] = {address, instruction};
    struct code_place *place = table_find(&python->places, key, sizeof key);
    if (place)
        return place;
    const struct code *code = code_at(python, address);
    int64_t index = (int64_t)(instruction - address - layout->code_instructions) / 2;
    if (!code->name || !code->file || index < -1 ||
        index >= (int64_t)python_word(memory, address + PYTHON_OBJECT_SIZE) ||
        !python_spend(memory, code->lines.left + code->handlers.left))
        return NULL;
    int first_line = (int)python_int(memory, address + layout->code_first_line);
    int line = index < 0 ? first_line : python_line_at(code->lines, first_line, index);
    const char *name = basename(code->file);
    uint64_t identity = 31 * (31 * hash_bytes(name, strlen(name)) + hash_bytes(code->name, strlen(code->name))) + line;
    place = ARENA_NEW(&memory->snapshot->arena, struct code_place);
    *place = (struct code_place){
        {code->name, code->file, line, .is_library = python_file_is_library(code->file), .identity = identity},
        .local_count = python_int(memory, address + layout->code_local_count),
        .value_room = smaller(python_int(memory, address + layout->code_stack_size), MOST_VALUES),
        .has_begun = index >= python_int(memory, address + layout->code_first_traced)};
    place->live_values = smaller(python_depth_at(code->handlers, index), place->value_room);
    *table_slot(&python->places, &memory->snapshot->arena, key, sizeof key) = place;
    return place;
}

const struct managed_frame *python_frame_at(struct python *python, uint64_t code, uint64_t instruction)
{
    const struct code_place *place = place_of(python, code, instruction);
    return place ? &place->shown : NULL;
}

static bool add_frame(struct python *python, struct python_thread *thread, uint64_t frame, uint64_t owner)
{
    struct python_memory *memory = &python->memory;
    const struct python_layout *layout = memory->layout;
    const struct code_place *place = place_of(python, python_reference(memory, frame + layout->frame_code),
                                              python_word(memory, frame + PYTHON_FRAME_INSTRUCTION));
    if (!place || (!place->has_begun && owner != PYTHON_OWNED_BY_GENERATOR))
        return place != NULL;
    uint64_t locals = frame + layout->frame_slots;
    VECTOR_PUSH(&memory->snapshot->arena, &thread->managed.frames, place->shown);
    VECTOR_PUSH(&memory->snapshot->arena, &thread->frames,
                (struct python_frame){python_word(memory, frame + layout->frame_globals), locals,
                                      locals + WORD_BYTES * place->local_count, place->value_room, place->live_values});
    return true;
}

/* Gives the frames that have no anchor yet the one of the call from C that they are under. */
static void anchor_frames(struct managed_thread *thread, uint64_t anchor)
{
    for (size_t index = thread->frames.count; index-- && !thread->frames.items[index].anchor;)
        thread->frames.items[index].anchor = anchor;
}

static void read_frames(struct python *python, struct python_thread *thread)
{
    struct python_memory *memory = &python->memory;
    const struct python_layout *layout = memory->layout;
    uint64_t activation =
        layout->thread_activation ? python_word(memory, thread->state + layout->thread_activation) : 0;
    uint64_t frame = 0;
    bool is_read = snapshot_read(
        memory->snapshot, activation ? activation + layout->activation_frame : thread->state + layout->thread_frame,
        &frame, sizeof frame);
    for (size_t count = 0; frame && count < MOST_FRAMES && python_spend(memory, FRAME_COST); count++) {
        uint64_t owner = snapshot_integer(memory->snapshot, frame + layout->frame_owner, 1);
        if (owner >= PYTHON_OWNED_BY_INTERPRETER)
            anchor_frames(&thread->managed, frame);
        else if (!add_frame(python, thread, frame, owner))
            break;
        if (layout->frame_is_entry && snapshot_integer(memory->snapshot, frame + layout->frame_is_entry, 1)) {
            anchor_frames(&thread->managed, activation);
            activation = python_word(memory, activation + layout->activation_previous);
        }
        if (!snapshot_read(memory->snapshot, frame + layout->frame_previous, &frame, sizeof frame))
            break;
    }
    thread->managed.is_cut = frame || !is_read;
    anchor_frames(&thread->managed, layout->frame_is_entry && activation ? activation : UINT64_MAX);
}

/* The outermost frames of a threading.Thread are its own methods. */
static const char *find_name(struct python *python, const struct python_thread *thread)
{
    size_t count = thread->frames.count;
    if (!count || !python_frame_is(&thread->managed.frames.items[count - 1], "threading.py", "Thread._bootstrap"))
        return NULL;
    uint64_t self = python_reference(&python->memory, thread->frames.items[count - 1].locals);
    return python_string(&python->memory, python_attribute(&python->memory, self, "_name"));
}

/* The id that Python has is the parent's after a fork, in some versions. A thread that is not stopped shows no more. */
static struct table index_threads(struct snapshot *snapshot)
{
    struct table threads = {0};
    VECTOR_EACH(thread, &snapshot->threads) {
        uint64_t key =
            thread->extent == REGISTERS_ALL ? thread_pointer(&thread->registers) : (uint64_t)thread->inner_id;
        *table_slot(&threads, &snapshot->arena, &key, sizeof key) = thread;
    }
    return threads;
}

static void add_thread(struct python *python, const struct table *natives, uint64_t state)
{
    struct python_memory *memory = &python->memory;
    struct arena *arena = &memory->snapshot->arena;
    struct python_thread *thread = ARENA_NEW(arena, struct python_thread);
    *thread = (struct python_thread){state, python_word(memory, state + memory->layout->thread_ident)};
    uint64_t id = python_word(memory, state + memory->layout->thread_native_id);
    const struct thread *native = table_find(natives, &thread->ident, sizeof id) ?: table_find(natives, &id, sizeof id);
    if (!native)
        return;
    thread->id = native->inner_id;
    read_frames(python, thread);
    thread->managed.name = find_name(python, thread);
    VECTOR_PUSH(arena, &python->threads, thread);
    struct python_thread **known =
        (struct python_thread **)table_slot(&python->by_id, arena, &thread->id, sizeof(pid_t));
    if (!*known || !(*known)->frames.count)
        *known = thread;
}

/* Whether the address is new. */
static bool visit(struct python *python, struct table *seen, uint64_t address)
{
    void **slot = table_slot(seen, &python->memory.snapshot->arena, &address, sizeof address);
    bool is_new = !*slot;
    *slot = seen;
    return is_new && python_spend(&python->memory, FRAME_COST);
}

bool python_read_threads(struct python *python, uint64_t runtime)
{
    struct python_memory *memory = &python->memory;
    struct snapshot *snapshot = memory->snapshot;
    const struct python_layout *layout = memory->layout;
    uint64_t head = layout->interpreters ? layout->interpreter_threads
                                         : python_word(memory, runtime + PYTHON_TOLD_INTERPRETER_THREADS);
    python->runtime = runtime;
    struct table natives = index_threads(snapshot);
    struct table seen = {0};
    struct python_interpreters interpreters = python_interpreters_of(memory, runtime);
    VECTOR_EACH(interpreter, &interpreters) {
        uint64_t state = 0;
        if (!snapshot_read(snapshot, *interpreter + head, &state, sizeof state))
            return false;
        for (; state; state = python_word(memory, state + PYTHON_THREAD_NEXT)) {
            if (!visit(python, &seen, state) || python_word(memory, state + PYTHON_THREAD_INTERPRETER) != *interpreter)
                return false;
            add_thread(python, &natives, state);
        }
    }
    return !interpreters.is_cut && memory->budget > 0;
}
