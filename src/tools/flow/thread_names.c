#include "tools/flow/thread_names.h"

#include "base/file.h"
#include "target/process/procfs.h"

struct thread_name {
    const char *name; /* or NULL */
    bool is_known, is_final;
};

static struct thread_name *entry_of(struct thread_names *names, pid_t process, pid_t thread)
{
    const pid_t key[] = {process, thread};
    void **slot = table_slot(&names->by_thread, &names->arena, key, sizeof key);
    return *slot = *slot ?: ARENA_NEW(&names->arena, struct thread_name);
}

bool thread_names_take(struct thread_names *names, const struct firing *firing)
{
    if (firing->action_count != 2 || !string_equals(firing->probe->name.name, "lwp-exit"))
        return false;
    const struct value *name = firing->actions[1].values;
    *entry_of(names, (pid_t)firing->actions[0].values->integer, firing->thread) =
        (struct thread_name){arena_copy(&names->log->arena, name->bytes, name->length), .is_final = true};
    return true;
}

static pid_t process_of(const struct thread_names *names, const struct logged_stack *stack)
{
    return stack->process ? stack->process->process : names->log->process;
}

static void look_up(struct thread_names *names, const struct logged_stack *stack, struct thread_name *entry)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(process_of(names, stack));
    SCOPED(text_free) struct text name = {0};
    error_free(procfs_read_thread(directory, stack->thread, "comm", &name));
    if (name.length)
        entry->name = arena_copy(&names->log->arena, name.bytes, name.length - 1);
}

void thread_names_look_up_new(struct thread_names *names)
{
    for (; names->stacks_seen < names->log->count; names->stacks_seen++) {
        const struct logged_stack *stack = names->log->items[names->stacks_seen];
        struct thread_name *entry = entry_of(names, process_of(names, stack), stack->thread);
        if (!entry->is_known && !entry->is_final)
            look_up(names, stack, entry);
        entry->is_known = true;
    }
}

void thread_names_apply(struct thread_names *names)
{
    VECTOR_EACH(each, names->log) {
        struct logged_stack *stack = *each;
        /* The label of a process has the name of its main thread, and for each program that it ran. */
        if (stack->process && stack->process->process == stack->thread)
            continue;
        struct thread_name *entry = entry_of(names, process_of(names, stack), stack->thread);
        if (!entry->is_final)
            look_up(names, stack, entry);
        entry->is_final = true;
        stack->name = entry->name;
    }
}
