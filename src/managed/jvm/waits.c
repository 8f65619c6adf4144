#include "managed/jvm/waits.h"

#include "base/text.h"
#include "machine/stack_frame.h"
#include "managed/jvm/objects.h"

#include <inttypes.h>

/* The bits of a Thread's status, as JVMTI defines them. */
enum { STATUS_ENDED = 0x2, STATUS_SLEEPS = 0x40, STATUS_WAITS = 0x80, STATUS_BLOCKED = 0x400 };
enum { ANONYMOUS_OWNER = 1, MOST_LIGHT_LOCKS = 8, MOST_NAMING_FRAMES = 32, MOST_SCANNED_WORDS = 1 << 10 };

struct waiter {
    struct jvm *jvm;
    const struct jvm_threads *threads;
    const struct jvm_thread *thread;
    uint64_t status;
    bool is_on_condition; /* as all the VM's own waits are */
};

static uint64_t status_of(struct jvm *jvm, uint64_t object)
{
    return jvm_get(jvm, jvm->layout->version > 17 ? jvm_get(jvm, object, "holder") : object, "threadStatus");
}

/* Of a java.lang.Thread. A virtual thread has none. */
static pid_t id_of(const struct waiter *waiter, uint64_t object)
{
    const struct jvm_thread *thread = jvm_thread_at(waiter->threads, jvm_get(waiter->jvm, object, "eetop"));
    return thread ? thread->id : 0;
}

static const struct jvm_field *static_field_with(struct jvm *jvm, struct jvm_class *class, uint64_t object)
{
    uint64_t mirror = jvm_class_mirror(jvm, class);
    VECTOR_EACH(field, jvm_class_fields(jvm, class)) {
        if (!field->is_static || !jvm_field_is_reference(field) || !jvm_spend(jvm, WORD_BYTES))
            continue;
        uint64_t value = jvm_reference(jvm, mirror + field->offset);
        bool may_wrap = string_starts_with(field->signature, "Ljava/util/concurrent/");
        if (value == object || (may_wrap && jvm_get(jvm, value, "sync") == object))
            return field;
    }
    return NULL;
}

/* A static field that has the object, in the class of one of the thread's inner frames; or NULL. */
static const char *find_name(const struct waiter *waiter, uint64_t object)
{
    struct jvm *jvm = waiter->jvm;
    for (size_t index = 0; object && index < smaller(waiter->thread->activations.count, MOST_NAMING_FRAMES); index++) {
        const struct jvm_frames *frames = jvm_frames_at(jvm, &waiter->thread->activations.items[index].site);
        for (size_t inner = 0; frames && inner < frames->classes.count; inner++) {
            struct jvm_class *class = frames->classes.items[inner];
            const struct jvm_field *field =
                jvm_name_is_library(class->name) ? NULL : static_field_with(jvm, class, object);
            if (field)
                return arena_format(&jvm->snapshot->arena, "%s.%s", class->name, field->name);
        }
    }
    return NULL;
}

static const char *describe_monitor(const struct waiter *waiter, uint64_t monitor, uint64_t object)
{
    struct jvm *jvm = waiter->jvm;
    struct arena *arena = &jvm->snapshot->arena;
    const struct jvm_class *class = jvm_class_of(jvm, object);
    const struct jvm_class *mirrored = jvm_class_of_mirror(jvm, object);
    const char *name = find_name(waiter, object);
    if (!class)
        return arena_format(arena, "monitor 0x%" PRIx64, monitor);
    if (mirrored)
        return arena_format(arena, "the monitor of %s.class", mirrored->name);
    return name ? arena_format(arena, "the monitor of %s", name)
                : arena_format(arena, "the monitor of %s 0x%" PRIx64, class->name, object);
}

static bool has_on_stack(struct jvm *jvm, const struct jvm_thread *thread, uint64_t address)
{
    uint64_t end = jvm_word(jvm, thread->address + jvm->layout->thread_stack_end);
    return address < end && end - address <= jvm_word(jvm, thread->address + jvm->layout->thread_stack_size);
}

/* The stack of locks starts with the offset of its top in the thread. */
static bool has_light_lock(struct jvm *jvm, const struct jvm_thread *thread, uint64_t object)
{
    uint64_t locks = thread->address + jvm->layout->thread_locks;
    uint64_t top = thread->address + (uint32_t)jvm_int(jvm, locks);
    uint64_t next = locks + jvm->layout->locks_base;
    for (size_t count = 0; count < MOST_LIGHT_LOCKS && next < top; count++, next += WORD_BYTES)
        if (jvm_word(jvm, next) == object)
            return true;
    return false;
}

/* A monitor is made by the first thread that has to wait. Until its holder next looks at it, it only says where to
 * search: it has an address in the holder's stack, or is anonymous, and the holder has the object on a list. */
static pid_t owner_of(const struct waiter *waiter, uint64_t monitor, uint64_t object)
{
    struct jvm *jvm = waiter->jvm;
    const struct jvm_layout *layout = jvm->layout;
    uint64_t owner = jvm_word(jvm, monitor + layout->monitor_owner);
    bool is_anonymous = owner == ANONYMOUS_OWNER;
    uint64_t in_stack = layout->thread_owner_id ? 0 : owner;
    if (is_anonymous)
        in_stack = layout->monitor_stack_locker ? jvm_word(jvm, monitor + layout->monitor_stack_locker) : 0;
    const struct jvm_thread *direct = jvm_thread_at(waiter->threads, owner);
    if (direct || !owner || !jvm_spend(jvm, waiter->threads->count))
        return direct ? direct->id : 0;
    VECTOR_EACH(thread, waiter->threads)
        if (in_stack       ? has_on_stack(jvm, thread, in_stack)
            : is_anonymous ? object && has_light_lock(jvm, thread, object)
                           : jvm_word(jvm, thread->address + layout->thread_owner_id) == owner)
            return thread->id;
    return 0;
}

/* A monitor that is free has woken a waiter, which only has yet to run. */
static struct managed_wait wait_to_enter(const struct waiter *waiter, uint64_t monitor)
{
    struct jvm *jvm = waiter->jvm;
    uint64_t object = jvm_handle(jvm, monitor + jvm->layout->monitor_object);
    pid_t owner = owner_of(waiter, monitor, object);
    bool is_passing = owner == waiter->thread->id || !jvm_word(jvm, monitor + jvm->layout->monitor_owner);
    return (struct managed_wait){is_passing ? MANAGED_WAIT_TURN : MANAGED_WAIT_LOCK,
                                 describe_monitor(waiter, monitor, object), monitor, owner, UNTIMED};
}

static bool is_in(const struct jvm_thread *thread, size_t depth, const char *function)
{
    for (size_t index = 0; index < smaller(thread->managed.frames.count, depth); index++)
        if (string_equals(thread->managed.frames.items[index].function, function))
            return true;
    return false;
}

static struct managed_wait wait_for_notice(const struct waiter *waiter, uint64_t monitor)
{
    struct jvm *jvm = waiter->jvm;
    uint64_t object = jvm_handle(jvm, monitor + jvm->layout->monitor_object);
    if (is_in(waiter->thread, 3, "java.lang.Thread.join"))
        return (struct managed_wait){MANAGED_WAIT_JOIN, "the end of a thread", monitor, id_of(waiter, object)};
    const char *words =
        arena_format(&jvm->snapshot->arena, "notify() on %s", describe_monitor(waiter, monitor, object));
    return (struct managed_wait){MANAGED_WAIT_CONDITION, words, monitor};
}

/* The classes of java.util.concurrent park their threads on inner classes. */
static const char *kind_of_blocker(struct arena *arena, const char *name)
{
    if (!jvm_name_is_library(name))
        return name;
    if (string_ends_with(name, "$ConditionObject"))
        return "Condition";
    name = strrchr(name, '.') + 1;
    return arena_copy(arena, name, strcspn(name, "$"));
}

/* A thread that has been signalled is moved to the queue of the condition's lock, but is not woken until its turn. */
static uint64_t find_blocker(const struct waiter *waiter)
{
    struct jvm *jvm = waiter->jvm;
    uint64_t mounted =
        jvm->layout->thread_virtual ? jvm_handle(jvm, waiter->thread->address + jvm->layout->thread_virtual) : 0;
    uint64_t thread = mounted ?: waiter->thread->object;
    uint64_t blocker = jvm_get(jvm, thread, "parkBlocker");
    const struct jvm_class *class = jvm_class_of(jvm, blocker);
    uint64_t lock = class && string_ends_with(class->name, "$ConditionObject") ? jvm_get(jvm, blocker, "this$0") : 0;
    uint64_t node = jvm_get(jvm, lock, "tail");
    for (size_t count = 0; node && count < waiter->threads->count; count++, node = jvm_get(jvm, node, "prev"))
        if (jvm_get(jvm, node, "waiter") == thread)
            return lock;
    return blocker;
}

/* A thread that has been woken is parked until it runs, so a lock may be free. Readers are counted, but not named. */
static struct managed_wait wait_while_parked(const struct waiter *waiter)
{
    struct jvm *jvm = waiter->jvm;
    struct arena *arena = &jvm->snapshot->arena;
    uint64_t blocker = find_blocker(waiter);
    const struct jvm_class *class = jvm_class_of(jvm, blocker);
    if (!class)
        return (struct managed_wait){blocker ? MANAGED_WAIT_LOCK : MANAGED_WAIT_CONDITION, "unpark()"};
    const char *kind = kind_of_blocker(arena, class->name);
    const char *name = find_name(waiter, blocker) ?: arena_format(arena, "0x%" PRIx64, blocker);
    struct managed_wait wait = {MANAGED_WAIT_CONDITION, arena_format(arena, "%s %s", kind, name), blocker};
    uint64_t holder = jvm_get(jvm, blocker, "exclusiveOwnerThread");
    if (holder) {
        wait.kind = MANAGED_WAIT_LOCK;
        wait.owner = status_of(jvm, holder) & STATUS_ENDED ? MANAGED_OWNER_ENDED : id_of(waiter, holder);
    } else if (string_equals(kind, "ReentrantLock")) {
        wait.kind = MANAGED_WAIT_TURN;
    } else if (string_ends_with(kind, "Lock")) {
        wait.kind = MANAGED_WAIT_LOCK;
    } else if (string_equals(kind, "FutureTask") && (wait.owner = id_of(waiter, jvm_get(jvm, blocker, "runner")))) {
        wait.kind = MANAGED_WAIT_JOIN;
    }
    return wait;
}

/* The VM does not record which class a thread waits to see initialized, but its frames have that at hand. */
static struct managed_wait wait_for_class(const struct waiter *waiter, uint64_t end)
{
    struct jvm *jvm = waiter->jvm;
    struct managed_wait wait = {MANAGED_WAIT_LOCK, "the initialization of a class", .timing = UNTIMED};
    uint64_t next = end;
    for (uint64_t first = frame_sp(waiter->thread->stack->items);
         next > first && end - next < WORD_BYTES * MOST_SCANNED_WORDS;) {
        next -= WORD_BYTES;
        uint64_t address = jvm_word(jvm, next);
        const struct jvm_thread *other =
            address % WORD_BYTES
                ? NULL
                : jvm_thread_at(waiter->threads, jvm_word(jvm, address + jvm->layout->class_initializer));
        if (!other || other == waiter->thread || address == wait.address ||
            jvm_byte(jvm, address + jvm->layout->class_state) != jvm->layout->initializing)
            continue;
        const struct jvm_class *class = jvm_class_at(jvm, address);
        if (class && wait.address)
            return (struct managed_wait){MANAGED_WAIT_LOCK, "the initialization of a class", .timing = UNTIMED};
        if (class)
            wait = (struct managed_wait){MANAGED_WAIT_LOCK,
                                         arena_format(&jvm->snapshot->arena, "the initialization of %s", class->name),
                                         address, other->id, UNTIMED};
    }
    return wait;
}

/* The end of the innermost frames, if those are the VM's for initializing a class; or 0. */
static uint64_t find_initialization(const struct stack *stack)
{
    VECTOR_EACH(frame, stack) {
        if (frame->generated || frame->is_guess)
            break;
        if (string_starts_with(frame_symbol(frame), "_ZN13InstanceKlass15initialize_impl"))
            return frame->frame_address;
    }
    return 0;
}

/* The JDK's own threads run none of the program's code. Those of its pools wait for the program's tasks. */
static bool is_of_vm(const struct jvm_thread *thread)
{
    static const char *const loops[] = {"java.lang.ref.", "jdk.internal.ref.", "java.lang.VirtualThread.unblock"};
    VECTOR_EACH(frame, &thread->managed.frames)
        if (!frame->is_library)
            return false;
    VECTOR_EACH(frame, &thread->managed.frames)
        for (size_t index = 0; index < COUNT_OF(loops); index++)
            if (string_starts_with(frame->function, loops[index]))
                return true;
    return !thread->managed.frames.count && !thread->managed.is_cut;
}

static struct managed_wait find_wait(const struct waiter *waiter)
{
    struct jvm *jvm = waiter->jvm;
    const struct jvm_thread *thread = waiter->thread;
    uint64_t entering = jvm_word(jvm, thread->address + jvm->layout->thread_entering);
    uint64_t waiting = jvm_word(jvm, thread->address + jvm->layout->thread_waiting);
    uint64_t initialization = entering ? 0 : find_initialization(thread->stack);
    if (initialization)
        return wait_for_class(waiter, initialization);
    if (entering || (waiting && waiter->status & STATUS_BLOCKED))
        return wait_to_enter(waiter, entering ?: waiting);
    /* Without symbols, a wait for a class shows only as one that no method has asked for. */
    const struct jvm_activation *innermost = thread->activations.count ? thread->activations.items : NULL;
    if (!jvm->layout->stubs && waiter->is_on_condition && innermost && thread->stack->count &&
        !is_in(thread, 2, "java.lang.Object.wait") && !(waiter->status & STATUS_WAITS)) {
        struct managed_wait wait = wait_for_class(waiter, innermost->sp);
        if (wait.owner || waiting)
            return wait;
    }
    if (waiting)
        return wait_for_notice(waiter, waiting);
    if (waiter->status & STATUS_SLEEPS)
        return (struct managed_wait){MANAGED_WAIT_CONDITION, "the end of Thread.sleep()"};
    if (thread->object && is_in(thread, 1, "jdk.internal.misc.Unsafe.park"))
        return wait_while_parked(waiter);
    return (struct managed_wait){MANAGED_WAIT_NONE};
}

struct managed_wait jvm_wait_of(struct jvm *jvm, const struct jvm_threads *threads, const struct jvm_thread *thread,
                                struct native_wait native)
{
    /* One of those that want a monitor wakes now and then to look at it, and may be caught at that. */
    if (native.kind == NATIVE_NONE && !jvm_word(jvm, thread->address + jvm->layout->thread_entering))
        return (struct managed_wait){MANAGED_WAIT_NONE};
    struct managed_wait wait = find_wait(
        &(struct waiter){jvm, threads, thread, status_of(jvm, thread->object), native.kind == NATIVE_CONDITION});
    if (wait.kind <= MANAGED_WAIT_CONDITION && native.kind != NATIVE_OTHER && is_of_vm(thread))
        return (struct managed_wait){MANAGED_WAIT_IDLE, "work", native.address};
    return wait;
}
