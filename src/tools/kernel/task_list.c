/* Prints the kernel's own list of tasks, and compares it with /proc, for fathom kernel ps.
 *
 * The list is walked without its lock, so each link is checked against the one that points back, and a walk that meets
 * a change starts again. A task is called hidden only if it is on the list both before and after /proc is read. A
 * stopped kernel has neither changes nor /proc. */
#include "tools/kernel/kernel_view.h"

#include "base/file.h"
#include "output/escape.h"
#include "target/process/procfs.h"
#include "tools/kernel/named_stack.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ATTEMPTS = 100, MOST_TASKS = 1 << 22, COMMAND_SIZE = 16, STACK_LIMIT = 64 << 10 };
enum { STATES_REPORTED = 0x7f, STATE_IDLE = 0x402, STATES_LIKE_DISK_SLEEP = 0x9000 };

struct offsets {
    uint64_t tasks, thread_node, signal, thread_head, pid, tgid, real_parent, state, exit_state, comm;
};

struct task {
    uint64_t address;
    int32_t process, thread, parent;
    char state;
    char command[COMMAND_SIZE + 1];
    bool is_hidden;
};

struct tasks {
    VECTOR_OF(struct task);
};

struct walk {
    struct kernel_view *view;
    struct offsets offsets;
    uint64_t first_task;
};

static struct error *find_offsets(struct kernel_view *view, struct offsets *out)
{
    const struct {
        const char *structure, *member;
        uint64_t *offset;
    } wanted[] = {
        {"task_struct", "tasks", &out->tasks},   {"task_struct", "thread_node", &out->thread_node},
        {"task_struct", "signal", &out->signal}, {"task_struct", "pid", &out->pid},
        {"task_struct", "tgid", &out->tgid},     {"task_struct", "real_parent", &out->real_parent},
        {"task_struct", "__state", &out->state}, {"task_struct", "exit_state", &out->exit_state},
        {"task_struct", "comm", &out->comm},     {"signal_struct", "thread_head", &out->thread_head},
    };
    for (size_t index = 0; index < COUNT_OF(wanted); index++)
        TRY(btf_types_offset(&view->types, wanted[index].structure, wanted[index].member, wanted[index].offset));
    return NULL;
}

/* The objects on a list_head, in each of which the link lies at `offset`. */
static struct error *read_list(struct kernel_view *view, uint64_t head, uint64_t offset, struct kernel_addresses *out)
{
    if (view->stopped) {
        kernel_list(&view->stopped->reader, head, offset, &view->arena, out);
        return kernel_reader_outcome(&view->stopped->reader);
    }
    struct {
        uint64_t next, previous;
    } link;
    TRY(kernel_view_read(view, head, &link, sizeof link));
    for (uint64_t previous = head; link.next != head;) {
        uint64_t current = link.next;
        TRY(kernel_view_read(view, current, &link, sizeof link));
        if (link.previous != previous || out->count == MOST_TASKS)
            return error_system(EAGAIN, "the link at 0x%" PRIx64 " does not point back", current);
        VECTOR_PUSH(&view->arena, out, current - offset);
        previous = current;
    }
    return NULL;
}

/* As /proc has it. */
static char state_letter(uint32_t state, uint32_t exit_state)
{
    uint32_t reported = (state | exit_state) & STATES_REPORTED;
    if ((state & STATE_IDLE) == STATE_IDLE)
        return 'I';
    if (state & STATES_LIKE_DISK_SLEEP)
        return 'D';
    return "RSDTtXZP"[reported ? 32 - __builtin_clz(reported) : 0];
}

static struct error *read_task(const struct walk *walk, uint64_t address, struct tasks *out)
{
    struct kernel_view *view = walk->view;
    const struct offsets *at = &walk->offsets;
    struct task task = {address};
    uint64_t parent = 0;
    uint32_t state = 0;
    uint32_t exit_state = 0;
    TRY(kernel_view_read(view, address + at->tgid, &task.process, sizeof task.process));
    TRY(kernel_view_read(view, address + at->pid, &task.thread, sizeof task.thread));
    TRY(kernel_view_read(view, address + at->state, &state, sizeof state));
    TRY(kernel_view_read(view, address + at->exit_state, &exit_state, sizeof exit_state));
    TRY(kernel_view_read(view, address + at->comm, task.command, COMMAND_SIZE));
    TRY(kernel_view_read(view, address + at->real_parent, &parent, sizeof parent));
    TRY(kernel_view_read(view, parent + at->tgid, &task.parent, sizeof task.parent));
    task.state = state_letter(state, exit_state);
    VECTOR_PUSH(&view->arena, out, task);
    return NULL;
}

static struct error *read_threads(const struct walk *walk, uint64_t leader, struct tasks *out)
{
    struct kernel_addresses threads = {0};
    uint64_t signal = 0;
    TRY(kernel_view_read(walk->view, leader + walk->offsets.signal, &signal, sizeof signal));
    TRY(read_list(walk->view, signal + walk->offsets.thread_head, walk->offsets.thread_node, &threads));
    if (out->count + threads.count > MOST_TASKS)
        return error_new("the list of tasks is damaged: it has more than a kernel can");
    VECTOR_EACH(thread, &threads)
        TRY(read_task(walk, *thread, out));
    return NULL;
}

static bool is_transient(const struct walk *walk, const struct error *error)
{
    return error && !walk->view->stopped && (error->number == EAGAIN || error->number == EFAULT);
}

/* A task that has left the list still points at its old neighbours, but they no longer point at it. */
static bool has_left(const struct walk *walk, uint64_t leader)
{
    uint64_t link = leader + walk->offsets.tasks;
    uint64_t previous = 0;
    uint64_t back = 0;
    error_free(kernel_view_read(walk->view, link + sizeof link, &previous, sizeof previous));
    error_free(kernel_view_read(walk->view, previous, &back, sizeof back));
    return back != link;
}

static struct error *read_process(const struct walk *walk, uint64_t leader, struct tasks *out)
{
    size_t before = out->count;
    struct error *error = NULL;
    for (unsigned attempt = 0; attempt == 0 || (attempt < ATTEMPTS && is_transient(walk, error)); attempt++) {
        error_free(error);
        out->count = before;
        error = read_threads(walk, leader, out);
        if (!walk->view->stopped && has_left(walk, leader)) {
            error_free(error);
            out->count = before;
            return NULL;
        }
    }
    return error;
}

static struct error *read_tasks(const struct walk *walk, struct tasks *out)
{
    struct kernel_addresses leaders = {0};
    struct error *error = NULL;
    for (unsigned attempt = 0; attempt == 0 || (attempt < ATTEMPTS && is_transient(walk, error)); attempt++) {
        error_free(error);
        leaders.count = 0;
        error = read_list(walk->view, walk->first_task + walk->offsets.tasks, walk->offsets.tasks, &leaders);
    }
    VECTOR_EACH(leader, &leaders)
        if (!error)
            error = read_process(walk, *leader, out);
    if (walk->view->stopped && error && error->number == EFAULT)
        return error_prefix(error, "the list of tasks is damaged");
    return is_transient(walk, error) ? error_prefix(error, "the list of tasks is damaged, or never held still") : error;
}

static void add_listed(struct table *listed, struct arena *arena, const char *folder)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        table_put(listed, arena, arena_format(arena, "%s/%s", folder, entry->d_name), listed);
    if (listing)
        closedir(listing);
}

/* A task can be hidden from a listing and still be there by its path, so only listings count. */
static struct error *mark_hidden(const struct walk *walk, struct tasks *tasks)
{
    struct arena *arena = &walk->view->arena;
    struct table listed = {0};
    struct table suspects = {0};
    add_listed(&listed, arena, "/proc");
    VECTOR_EACH(task, tasks) {
        bool is_first = task == tasks->items || task[-1].process != task->process;
        if (is_first && table_get(&listed, arena_format(arena, "/proc/%d", task->process)))
            add_listed(&listed, arena, arena_format(arena, "/proc/%d/task", task->process));
        if (!table_get(&listed, arena_format(arena, "/proc/%d/task/%d", task->process, task->thread)))
            *table_slot(&suspects, arena, &task->address, sizeof task->address) = task;
    }
    struct tasks later = {0};
    if (suspects.count)
        TRY(read_tasks(walk, &later));
    VECTOR_EACH(task, &later) {
        struct task *suspect = table_find(&suspects, &task->address, sizeof task->address);
        if (suspect && suspect->thread == task->thread && task->state != 'X')
            suspect->is_hidden = true;
    }
    return NULL;
}

/* The kernel unwinds it: each line is "[<0>] function+0x1f/0x80 [module]". */
static struct strings read_stack(struct kernel_view *view, const struct task *task)
{
    struct strings frames = {0};
    SCOPED(text_free) struct text text = {0};
    const char *path = arena_format(&view->arena, "/proc/%d/task/%d/stack", task->process, task->thread);
    struct error *error = file_read(path, STACK_LIMIT, &text);
    if (error && (task->is_hidden || (error->number != ENOENT && error->number != ESRCH)))
        warn_user(&view->warner, "no stack for thread %d: %s", task->thread, error->message);
    error_free(error);
    for (char *rest = text.bytes; rest;) {
        const char *name = strchr(strsep(&rest, "\n"), ' ');
        const char *module = name ? strchr(name, '[') : NULL;
        module = module ? module + 1 : "vmlinux";
        if (name)
            VECTOR_PUSH(&view->arena, &frames,
                        arena_format(&view->arena, "%.*s`%.*s", (int)strcspn(module, " ]"), module,
                                     (int)strcspn(name + 1, "/ "), name + 1));
    }
    return frames;
}

/* `running` has the registers of the tasks that are on a CPU, by their addresses. */
static struct error *unwind_stack(struct kernel_view *view, const struct table *running, const struct task *task,
                                  struct strings *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct stopped_cpu *cpu = table_find(running, &task->address, sizeof task->address);
    struct kernel_stack stack = {0};
    if (!cpu && (task->state == 'Z' || task->state == 'X')) /* its stack has been freed */
        return NULL;
    struct error *error = cpu ? stopped_kernel_cpu_stack(view->stopped, &cpu->state, MOST_KERNEL_FRAMES, &arena, &stack)
                              : stopped_kernel_task_stack(view->stopped, task->address, &arena, &stack);
    if (error && error->number != EFAULT)
        return error;
    if (error || stack.problem)
        warn_user(&view->warner, "the stack of thread %d is not whole: %s", task->thread,
                  error ? error->message : stack.problem);
    error_free(error);
    struct named_stack named = named_stack_of(view, NULL, &stack);
    VECTOR_EACH(frame, &named)
        if (!frame->is_in_user_mode)
            VECTOR_PUSH(&view->arena, out, named_frame_place(frame, &view->arena));
    return NULL;
}

static struct error *find_running(struct kernel_view *view, struct table *out)
{
    for (size_t index = 0; index < view->stopped->reader.space.machine->cpu_count; index++) {
        struct stopped_cpu *cpu = ARENA_NEW(&view->arena, struct stopped_cpu);
        TRY(stopped_kernel_cpu(view->stopped, index, cpu));
        *table_slot(out, &view->arena, &cpu->task, sizeof cpu->task) = cpu;
    }
    return NULL;
}

static void add_text(struct printer *printer, const struct task *task, const struct strings *stack)
{
    text_format(&printer->text, "%7d %7d %7d %c %016" PRIx64 " ", task->process, task->thread, task->parent,
                task->state, task->address);
    escape_as_source(&printer->text, task->command, strlen(task->command), '"');
    text_add(&printer->text, task->is_hidden ? "  HIDDEN from /proc\n" : "\n");
    VECTOR_EACH(frame, stack)
        text_format(&printer->text, "%26s%s\n", "", *frame);
}

static void add_json(struct json *json, const struct task *task, bool knows_hidden, const struct strings *stack)
{
    json_open_object(json, NULL);
    json_integer(json, "pid", task->process);
    json_integer(json, "tid", task->thread);
    json_integer(json, "ppid", task->parent);
    json_string(json, "state", (char[]){task->state, '\0'});
    json_address(json, "address", task->address);
    json_string(json, "command", task->command);
    if (knows_hidden)
        json_boolean(json, "hidden", task->is_hidden);
    else
        json_string(json, "hidden", NULL);
    if (stack) {
        json_open_array(json, "stack");
        VECTOR_EACH(frame, stack)
            json_string(json, NULL, *frame);
        json_close_array(json);
    }
    json_close_object(json);
}

struct error *kernel_report_tasks(struct kernel_view *view, pid_t process, bool with_stacks)
{
    struct walk walk = {view};
    struct tasks tasks = {0};
    TRY(kernel_view_symbol(view, "vmlinux`init_task", &walk.first_task));
    TRY(find_offsets(view, &walk.offsets));
    TRY(read_tasks(&walk, &tasks));
    struct table running = {0};
    if (view->stopped)
        TRY(find_running(view, &running));
    else if (!procfs_pid_namespace())
        TRY(mark_hidden(&walk, &tasks));
    else if (with_stacks)
        return error_new("stacks come from /proc, which has other ids in this PID namespace; run this on the host");
    else
        warn_user(&view->warner, "/proc has other ids in this PID namespace, so hidden tasks are not looked for");

    size_t shown = 0;
    if (view->wants_json)
        json_open_array(&view->json, "tasks");
    else
        text_format(&view->printer.text, "%7s %7s %7s S %-16s COMMAND\n", "PID", "TID", "PPID", "TASK");
    VECTOR_EACH(task, &tasks) {
        if (process && task->process != process)
            continue;
        struct strings stack = {0};
        if (with_stacks && view->stopped)
            TRY(unwind_stack(view, &running, task, &stack));
        else if (with_stacks)
            stack = read_stack(view, task);
        if (view->wants_json)
            add_json(&view->json, task, !view->stopped, with_stacks ? &stack : NULL);
        else
            add_text(&view->printer, task, &stack);
        shown++;
    }
    if (view->wants_json)
        json_close_array(&view->json);
    return shown ? NULL : error_new("the kernel has no process %d", process);
}
