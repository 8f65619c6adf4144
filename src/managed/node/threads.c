#include "managed/node/threads.h"

#include "managed/node/frames.h"
#include "probe/v8_walk.h"

#include <string.h>

struct reader {
    struct node *node;
    const struct frame *frame;
    struct v8_walk walk;
};

static enum v8_code code_in(const struct node *node, const struct module *module, uint64_t address)
{
    if (!module)
        return snapshot_is_code(node->memory.snapshot, address) ? V8_GENERATED : V8_NOT_ITS_CODE;
    const struct v8_layout *layout = &node->layout;
    bool is_builtin = module->image == layout->image &&
                      address - module->bias + layout->bias - layout->walk.builtins < layout->walk.builtins_size;
    return is_builtin ? V8_BUILTIN : V8_NOT_ITS_CODE;
}

V8_INLINE bool v8_load(void *reader, uint64_t address, uint64_t count)
{
    struct reader *own = reader;
    return snapshot_read(own->node->memory.snapshot, address, own->walk.words,
                         WORD_BYTES * smaller(count, V8_LOADED_WORDS));
}

V8_INLINE uint64_t v8_read(void *reader, uint64_t address)
{
    return snapshot_integer(((struct reader *)reader)->node->memory.snapshot, address, WORD_BYTES);
}

V8_INLINE uint64_t v8_register(void *reader, uint64_t number)
{
    const struct registers *registers = &((struct reader *)reader)->frame->registers;
    return registers->known >> number & 1 ? registers->values[number] : 0;
}

V8_INLINE bool v8_is_its_code(void *reader, uint64_t address)
{
    const struct node *node = ((struct reader *)reader)->node;
    return code_in(node, space_module_at(node->memory.snapshot->space, address), address);
}

static uint64_t take_step(struct reader *reader, const struct frame *frame, struct v8_step *step,
                          struct rt_jit_frame *words)
{
    reader->frame = frame;
    enum v8_code code = code_in(reader->node, frame->module, frame_site(frame));
    if (code == V8_GENERATED)
        code = v8_code_in_no_file(reader, &reader->walk, &reader->node->layout.walk, frame_site(frame), 0, 0);
    *step =
        (struct v8_step){frame_pc(frame), frame_sp(frame), v8_register(reader, DWARF_FP), code, frame->is_interrupted};
    *words = (struct rt_jit_frame){0};
    return step->code ? v8_step(reader, &reader->walk, &reader->node->layout.walk, step, true, words) : 0;
}

enum generated_step node_step(void *state, __attribute__((unused)) const struct thread *thread, struct frame *frame,
                              struct frame *caller, __attribute__((unused)) enum stack_end *end)
{
    struct reader reader = {state};
    struct snapshot *snapshot = reader.node->memory.snapshot;
    struct v8_step step;
    struct rt_jit_frame words;
    uint64_t outcome = take_step(&reader, frame, &step, &words);
    if (!outcome || !snapshot_is_code(snapshot, step.pc - 1))
        return STEP_DECLINED;
    if (outcome & V8_NAMED)
        frame->generated = v8_name_of_code(&reader.node->memory, &words);
    frame->frame_address = v8_caller_sp(&step);
    struct registers registers = {.known = 1 << DWARF_PC | 1 << DWARF_SP | 1 << DWARF_FP};
    registers.values[DWARF_PC] = step.pc;
    registers.values[DWARF_SP] = frame->frame_address;
    registers.values[DWARF_FP] = step.fp_place ? v8_read(&reader, step.fp_place) : step.fp;
    *caller = frame_make(snapshot, &registers, false);
    return STEP_TAKEN;
}

static const struct managed_frames *names_of(struct node *node, const struct rt_jit_frame *words)
{
    struct arena *arena = &node->memory.snapshot->arena;
    void **slot = table_slot(&node->names, arena, words, sizeof *words);
    if (!*slot) {
        *slot = ARENA_NEW(arena, struct managed_frames);
        v8_name_frame(&node->memory, &node->lines, words, *slot);
    }
    return *slot;
}

struct managed_thread node_read_thread(struct node *node, const struct stack *stack)
{
    struct managed_thread thread = {0};
    struct reader reader = {node};
    VECTOR_EACH(frame, stack) {
        if (frame->is_guess)
            break;
        struct v8_step step;
        struct rt_jit_frame words;
        if (!(take_step(&reader, frame, &step, &words) & V8_NAMED) || !words.words[V8_WORD_SHARED])
            continue;
        const struct managed_frames *names = names_of(node, &words);
        thread.is_cut |= !names->count;
        VECTOR_EACH(each, names) {
            VECTOR_PUSH(&node->memory.snapshot->arena, &thread.frames, *each);
            thread.frames.items[thread.frames.count - 1].anchor = frame_sp(frame);
        }
    }
    return thread;
}

size_t node_count_native(const struct node *node, const struct stack *stack)
{
    size_t count = 0;
    while (count < stack->count && !stack->items[count].is_guess &&
           !code_in(node, stack->items[count].module, frame_site(&stack->items[count])))
        count++;
    return count;
}

const struct frame *node_find_frame(const struct stack *stack, size_t count, const char *name)
{
    for (size_t index = 0; index < count && !stack->items[index].is_guess; index++)
        if (strstr(frame_symbol(&stack->items[index]), name))
            return &stack->items[index];
    return NULL;
}
