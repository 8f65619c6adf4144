#include "managed/jvm/jvm.h"

#include "base/text.h"
#include "managed/jvm/chunks.h"
#include "managed/jvm/crashes.h"
#include "managed/jvm/events.h"
#include "managed/jvm/exceptions.h"
#include "managed/jvm/heap.h"
#include "managed/jvm/probes.h"
#include "managed/jvm/waits.h"

struct java_process {
    struct jvm jvm;
    struct jvm_threads threads;
    struct table workers; /* the threads that the VM has made for itself, and that run no Java, by their ids */
};

static bool is_worker(const struct jvm *jvm, const struct stack *stack)
{
    const struct module *library = space_module_at(jvm->snapshot->space, jvm->layout->library);
    VECTOR_EACH(frame, stack)
        if (library && frame->module == library && !frame->is_guess)
            return true;
    return false;
}

static const struct managed_thread *thread_of(struct managed_process *process, const struct thread *native,
                                              const struct stack *stack)
{
    struct java_process *java = process->state;
    struct jvm_thread *thread = jvm_thread_with_id(&java->threads, native->inner_id);
    if (!thread) {
        if (is_worker(&java->jvm, stack))
            *table_slot(&java->workers, &java->jvm.snapshot->arena, &native->inner_id, sizeof(pid_t)) = java;
        return NULL;
    }
    jvm_thread_read_frames(&java->jvm, thread, stack);
    if (thread->managed.is_cut && !process->problem && !process->unread_tasks)
        process->problem = "some are damaged, or are not at hand";
    return &thread->managed;
}

static struct managed_wait wait_of(struct managed_process *process, const struct thread *native,
                                   struct native_wait wait)
{
    struct java_process *java = process->state;
    const struct jvm_thread *thread = jvm_thread_with_id(&java->threads, native->inner_id);
    if (thread)
        return jvm_wait_of(&java->jvm, &java->threads, thread, wait);
    if (wait.kind <= NATIVE_CONDITION && table_find(&java->workers, &native->inner_id, sizeof(pid_t)))
        return (struct managed_wait){MANAGED_WAIT_IDLE, "work", wait.address};
    return (struct managed_wait){MANAGED_WAIT_NONE};
}

static struct managed_crash crash_of(struct managed_process *process, const struct thread *native,
                                     const struct stack *stack)
{
    struct java_process *java = process->state;
    return jvm_crash_of(&java->jvm, jvm_thread_with_id(&java->threads, native->inner_id), stack);
}

static const struct managed_exception *exception_at(struct managed_process *process, uint64_t address)
{
    return jvm_exception_at(&((struct java_process *)process->state)->jvm, address);
}

static void read_vm(struct snapshot *snapshot, const struct jvm_layout *layout, struct managed_process *out)
{
    struct java_process *java = out->state = ARENA_NEW(&snapshot->arena, struct java_process);
    java->jvm = (struct jvm){snapshot, layout, JVM_BUDGET};
    out->code = jvm_generated_code(&java->jvm);
    if (!jvm_has_classes(&java->jvm)) {
        out->problem = jvm_lack_of_classes;
        return;
    }
    if (!jvm_threads_read(&java->jvm, &java->threads))
        out->problem = "the list of its threads is damaged, or is not at hand";
    else if (!jvm_has_plain_references(layout))
        out->problem = arena_format(&snapshot->arena,
                                    "objects cannot be read with %s, and so nor can exceptions, the full names of "
                                    "threads, and the locks of java.util.concurrent",
                                    jvm_collector_name(layout));
    if (jvm_has_virtual_threads(&java->jvm))
        out->unread_tasks = "a scheduler of virtual threads";
    out->thread = thread_of;
    out->wait = wait_of;
    out->crash = crash_of;
    out->exception = exception_at;
}

static void read_process(struct snapshot *snapshot, struct managed_process *out)
{
    struct jvm_layout *layout = ARENA_NEW(&snapshot->arena, struct jvm_layout);
    if (!jvm_layout_read(snapshot, layout, &out->problem)) {
        out->problem = out->problem ?: "the VM is still starting, or its memory is not at hand";
        return;
    }
    jvm_chunks_describe(snapshot, layout);
    read_vm(snapshot, layout, out);
}

static const struct thread *dying_thread(struct snapshot *snapshot)
{
    struct jvm_layout layout;
    struct jvm jvm = {snapshot, &layout, JVM_BUDGET};
    struct jvm_threads threads = {0};
    if (!jvm_layout_read(snapshot, &layout, &(const char *){NULL}))
        return NULL;
    jvm_chunks_describe(snapshot, &layout);
    jvm_threads_read(&jvm, &threads);
    return jvm_dying_thread(&jvm, &threads);
}

const struct managed_runtime java_runtime = {"Java",
                                             read_process,
                                             dying_thread,
                                             &jvm_jit,
                                             .heap = &jvm_heap_reader,
                                             .find_sites = jvm_find_sites,
                                             .events = &jvm_events};
