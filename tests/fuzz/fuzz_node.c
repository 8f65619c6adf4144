/* The memory of a Node process, to a thread's frames, its wait and what it has thrown. An input is a header and then
 * pages. With --seed=CORE, this writes the input that has all the pages which that core's first thread leads to. */
#include "fuzz.h"

#include "base/text.h"
#include "managed/node/errors.h"
#include "managed/node/waits.h"
#include "target/core/core_file.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BUDGET = 4 << 20, MOST_FRAMES = 256, VERSIONS = 3, SCANNED_WORDS = 64 };

struct header {
    uint64_t version, is_interrupted, thrown;
    uint64_t builtins, generated_start, generated_end;
    struct registers registers;
    struct v8_walk_layout walk;
    struct v8_constants told;
};

struct page {
    uint64_t address;
    uint8_t bytes[PAGE_BYTES];
};

static void check_frames(const struct managed_frames *frames, bool has_anchors)
{
    VECTOR_EACH(frame, frames)
        MUST_HOLD(frame->function && frame->line >= 0 && (frame->anchor || !has_anchors));
}

/* Returns how many frames have names. */
static size_t examine(struct snapshot *snapshot, const struct header *header, struct v8_layout layout)
{
    struct node node = {{snapshot, &node.layout, BUDGET}, layout};
    struct stack stack = {0};
    struct frame frame = frame_make(snapshot, &header->registers, header->is_interrupted & 1);
    for (bool goes_on = frame_sp(&frame); goes_on && stack.count < MOST_FRAMES;) {
        struct frame caller = {0};
        goes_on = node_step(&node, NULL, &frame, &caller, &stack.end) == STEP_TAKEN;
        MUST_HOLD(!goes_on || frame_sp(&caller) > frame_sp(&frame));
        VECTOR_PUSH(&snapshot->arena, &stack, frame);
        frame = caller;
    }
    struct managed_thread thread = node_read_thread(&node, &stack);
    check_frames(&thread.frames, true);
    struct thread waiter = {.extent = REGISTERS_ALL, .registers = {.orig_rax = SYS_futex, .rax = -ENOSYS}};
    struct managed_wait wait = node_wait_of(&node, &waiter, &stack, (struct native_wait){NATIVE_CONDITION});
    MUST_HOLD(wait.kind == MANAGED_WAIT_NONE || wait.object);
    for (const struct managed_exception *each = v8_read_thrown(&node.memory, &node.lines, header->thrown); each;
         each = each->cause) {
        MUST_HOLD(each->type);
        check_frames(&each->trace, false);
    }
    arena_free(&node.lines.arena);
    return thread.frames.count;
}

/* The exception is an argument of the innermost frame of V8's. */
static struct header header_for(struct node *node, const struct stack *stack)
{
    const struct frame *first = &stack->items[node_count_native(node, stack)];
    const struct v8_layout *layout = &node->layout;
    struct header header = {layout->version - v8_version_at(0),
                            .builtins = first->module->bias - layout->bias + layout->walk.builtins,
                            .generated_start = UINT64_MAX,
                            .registers = first->registers,
                            .walk = layout->walk,
                            .told = layout->told};
    VECTOR_EACH(frame, stack) {
        header.generated_start = smaller(header.generated_start, frame->module ? UINT64_MAX : frame_site(frame));
        header.generated_end = larger(header.generated_end, frame->module ? 0 : frame_pc(frame) + 1);
    }
    for (size_t index = 0; index < SCANNED_WORDS && v8_type(&node->memory, header.thrown) != layout->told.error_type;)
        header.thrown = v8_integer(&node->memory, frame_sp(first) + WORD_BYTES * index++, WORD_BYTES);
    return header;
}

static void write_seed(const char *core)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    MUST_SUCCEED(core_file_open(core, "", &snapshot));
    struct node node = {{snapshot, &node.layout, BUDGET}};
    MUST_HOLD(v8_layout_read(snapshot, &node.layout, &(const char *){NULL}));
    struct stack stack =
        unwind_thread_through(snapshot, snapshot->threads.items, (struct generated_code){node_step, &node});
    struct header header = header_for(&node, &stack);
    snapshot->pages = (struct table){0};
    MUST_HOLD(examine(snapshot, &header, node.layout) > 0);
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

static struct error *list_builtins(void *module, struct arena *arena, struct modules *out)
{
    VECTOR_PUSH(arena, out, module);
    return NULL;
}

static struct error *read_nothing(__attribute__((unused)) void *module, __attribute__((unused)) uint64_t address,
                                  __attribute__((unused)) void *bytes, __attribute__((unused)) size_t length)
{
    return error_new("the input lacks that page");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct space_source source = {list_builtins, read_nothing, free};
    struct cursor input = cursor_over(bytes, size);
    struct header header;
    if (!cursor_take(&input, sizeof header))
        return 0;
    memcpy(&header, bytes, sizeof header);
    struct v8_layout layout = {v8_version_at(header.version % VERSIONS), header.walk, header.told, NULL,
                               header.walk.builtins - header.builtins};
    layout.walk.shared_script = layout.version->shared_script / WORD_BYTES; /* which is not the target's to say */
    struct module *builtins = memory_allocate(1, sizeof *builtins);
    *builtins = (struct module){"", "", .start = header.builtins, .end = header.builtins + header.walk.builtins_size};
    struct snapshot snapshot = {.space = space_create(&source, builtins)};
    MUST_SUCCEED(space_refresh(snapshot.space));
    VECTOR_PUSH(&snapshot.arena, &snapshot.regions,
                (struct region){builtins->start, builtins->end, .path = "", .executable = true});
    VECTOR_PUSH(&snapshot.arena, &snapshot.regions,
                (struct region){header.generated_start, header.generated_end, .path = "", .executable = true});
    regions_sort(&snapshot.regions);
    for (const uint8_t *page = NULL; (page = cursor_take(&input, sizeof(struct page)));)
        *table_slot(&snapshot.pages, &snapshot.arena, page, sizeof(uint64_t)) = (void *)(page + sizeof(uint64_t));
    examine(&snapshot, &header, layout);
    space_destroy(snapshot.space);
    arena_free(&snapshot.arena);
    return 0;
}
