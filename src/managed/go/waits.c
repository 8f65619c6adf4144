/* The runtime gives a reason for each wait, but until Go 1.24 one reason served several types of package sync, so those
 * are told by their frames. Only a wait for channels always records its objects. The address of any other is an
 * argument that its function needs again after the wait, and so has kept on the stack. */
#include "managed/go/waits.h"

#include "base/text.h"
#include "image/go/pointer_maps.h"
#include "machine/stack_frame.h"

enum { STRING_BYTES = 16, MOST_CASES = 1 << 16, MOST_DESCRIBED = 16, MOST_OBJECTS = 1 << 25, SEARCHED_FRAMES = 8 };
/* Where the types of package sync have their semaphores */
enum { IN_MUTEX = 4, IN_WAIT_GROUP = 8, FOR_WRITERS = 8, FOR_READERS = 12 };

static const struct {
    const char *reason;
    enum task_wait wait;
} reasons[] = {
    {"chan receive", TASK_WAIT_RECEIVE},
    {"chan send", TASK_WAIT_SEND},
    {"select", TASK_WAIT_SELECT},
    {"chan receive (nil chan)", TASK_WAIT_FOREVER},
    {"chan send (nil chan)", TASK_WAIT_FOREVER},
    {"select (no cases)", TASK_WAIT_FOREVER},
    {"sleep", TASK_WAIT_SLEEP},
    {"IO wait", TASK_WAIT_NETWORK},
    {"preempted", TASK_WAIT_NONE},
    {"GC assist marking", TASK_WAIT_NONE},
};

static bool is_list_of_reasons(const struct go_runtime *runtime, uint64_t address)
{
    return !go_runtime_word(runtime, address + WORD_BYTES) &&
           string_equals(go_runtime_string(runtime, address + STRING_BYTES) ?: "", "GC assist marking");
}

static const char *state_of(struct managed_tasks *process, const struct managed_task *goroutine)
{
    static const char *const states[] = {
        [GO_RUNNABLE] = "runnable", [GO_RUNNING] = "running",         [GO_IN_SYSTEM_CALL] = "syscall",
        [GO_WAITING] = "waiting",   [GO_COPYING_STACK] = "copystack", [GO_PREEMPTED] = "preempted",
        [GO_LEAKED] = "leaked"};
    struct go_runtime *runtime = go_runtime_of(process);
    const struct task_position *at = &goroutine->at;
    if (at->reason && !runtime->reasons)
        runtime->reasons = go_runtime_variable(runtime, "runtime.waitReason.String", is_list_of_reasons)
                               ?: go_runtime_variable(runtime, "runtime.goroutineheader", is_list_of_reasons);
    const char *reason = at->reason && runtime->reasons
                             ? go_runtime_string(runtime, runtime->reasons + (uint64_t)at->reason * STRING_BYTES)
                             : NULL;
    return reason ?: (at->status < COUNT_OF(states) ? states[at->status] : NULL) ?: "unknown";
}

static const char *name_at(const struct stack *stack, size_t index)
{
    return index < stack->count ? go_frame_name(&stack->items[index]) : "";
}

/* The function's first argument is in its own slot if that is live, and otherwise may be the only pointer that is. */
static void set_object(struct task_group *group, enum task_wait wait, size_t index, uint64_t offset)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct frame *frame = &group->stack.items[index];
    uint64_t site = frame_site(frame) - frame->module->bias;
    uint64_t top = frame->frame_address - frame_sp(group->stack.items);
    struct go_slots slots = {0};
    group->wait = wait;
    group->object_offset = offset;
    if (go_pointer_slots(go_function_at(frame->module->image, site), site, frame->frame_address - frame_sp(frame),
                         &arena, &slots))
        for (size_t each = 0; each < slots.live_count; each++)
            if (!slots.items[each] || slots.live_count == 1)
                group->object_slot = top + slots.items[each];
}

/* RLock() is mostly inlined, so a reader is known by what it calls. */
static void examine_semaphore(struct task_group *group, size_t frame)
{
    const char *entry = name_at(&group->stack, frame + 1);
    const char *caller = name_at(&group->stack, frame + 2);
    static const char write_lock[] = "sync.(*RWMutex).Lock";
    if (string_ends_with(caller, "sync.(*Mutex).lockSlow"))
        set_object(group,
                   string_equals(name_at(&group->stack, frame + 3), write_lock) ? TASK_WAIT_WRITE_LOCK
                                                                                : TASK_WAIT_MUTEX,
                   frame, IN_MUTEX);
    else if (string_equals(caller, write_lock))
        set_object(group, TASK_WAIT_WRITE_LOCK, frame, FOR_WRITERS);
    else if (string_equals(caller, "sync.(*WaitGroup).Wait"))
        set_object(group, TASK_WAIT_GROUP, frame, IN_WAIT_GROUP);
    else if (string_equals(entry, "sync.runtime_SemacquireRWMutexR") ||
             string_equals(entry, "sync.runtime_SemacquireMutex"))
        set_object(group, TASK_WAIT_READ_LOCK, frame, FOR_READERS);
}

static void examine_parked(struct task_group *group)
{
    group->wait = TASK_WAIT_OTHER;
    for (size_t index = 0; index < COUNT_OF(reasons); index++)
        if (string_equals(group->state, reasons[index].reason))
            group->wait = reasons[index].wait;
    for (size_t index = 0; group->wait == TASK_WAIT_OTHER && index < SEARCHED_FRAMES; index++) {
        const char *name = name_at(&group->stack, index);
        if (string_equals(name, "runtime.semacquire1"))
            examine_semaphore(group, index);
        else if (string_equals(name, "sync.(*Cond).Wait") && string_starts_with(group->state, "sync.Cond.Wait"))
            set_object(group, TASK_WAIT_CONDITION, index, 0);
    }
}

static bool is_runtimes(const char *name)
{
    return string_starts_with(name, "runtime.") || string_starts_with(name, "internal/runtime/") ||
           string_starts_with(name, "runtime/internal/");
}

/* The runtime also starts those that run main(), finalizers, iterators and calls from C. */
static bool is_system(const struct managed_tasks *process, const struct managed_task *goroutine)
{
    const struct go_function *start = go_function_of(go_runtime_of(process)->snapshot, goroutine->start_pc);
    if (!start || !is_runtimes(start->name) || string_equals(start->name, "runtime.main"))
        return false;
    VECTOR_EACH(frame, &goroutine->group->stack)
        if (!is_runtimes(go_frame_name(frame)))
            return false;
    return true;
}

static void describe_channels(struct managed_tasks *process, const struct managed_task *first)
{
    const struct go_runtime *runtime = go_runtime_of(process);
    const struct go_layout *layout = runtime->layout;
    struct task_group *group = first->group;
    for (uint64_t entry = first->at.waiting; entry && group->channels.count < MOST_DESCRIBED;
         entry = go_runtime_word(runtime, entry + layout->sudog.wait_link)) {
        uint64_t channel = go_runtime_word(runtime, entry + layout->sudog.channel);
        const char *type =
            go_runtime_type_name(runtime, go_runtime_word(runtime, channel + layout->channel.element_type));
        group->hears_signals |= type && string_equals(type, "os.Signal") && group->wait != TASK_WAIT_SEND;
        group->may_have_timer |= type && string_equals(type, "time.Time") && group->wait != TASK_WAIT_SEND;
        VECTOR_PUSH(&process->arena, &group->channels,
                    (struct task_channel){type, go_runtime_word(runtime, channel + layout->channel.length),
                                          go_runtime_word(runtime, channel + layout->channel.capacity)});
    }
}

void go_wait_examine(struct managed_tasks *process, const struct managed_task *first)
{
    struct task_group *group = first->group;
    group->state = state_of(process, first);
    group->is_system = is_system(process, first);
    if (go_is_parked(first))
        examine_parked(group);
    else if (first->at.status == GO_IN_SYSTEM_CALL)
        group->wait =
            string_equals(name_at(&group->stack, 0), "runtime.cgocall") ? TASK_WAIT_C_CALL : TASK_WAIT_SYSTEM_CALL;
    if (task_wait_is_for_channel(group->wait))
        describe_channels(process, first);
}

void go_wait_read_objects(struct managed_tasks *process, struct page_cache *memory, struct managed_task *goroutine)
{
    const struct go_layout *layout = go_runtime_of(process)->layout;
    const struct task_group *group = goroutine->group;
    struct {
        VECTOR_OF(uint64_t);
    } objects = {0};
    uint64_t address = group->object_slot ? page_cache_word(memory, goroutine->at.sp + group->object_slot) : 0;
    if (address)
        VECTOR_PUSH(&process->arena, &objects, address - group->object_offset);
    for (uint64_t entry = task_wait_is_for_channel(group->wait) ? goroutine->at.waiting : 0;
         entry && objects.count < MOST_CASES && process->object_count++ < MOST_OBJECTS;
         entry = page_cache_word(memory, entry + layout->sudog.wait_link))
        VECTOR_PUSH(&process->arena, &objects, page_cache_word(memory, entry + layout->sudog.channel));
    goroutine->objects = objects.items;
    goroutine->object_count = objects.count;
}
