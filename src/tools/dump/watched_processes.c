#include "tools/dump/watched_processes.h"

#include "base/clock.h"
#include "target/process/processes.h"
#include "target/ptrace/family_watch.h"
#include "target/ptrace/process_tree.h"
#include "target/sets/members.h"
#include "tools/dump/exception_watch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHORTEST_SEARCH_PERIOD (20 * MILLISECOND)

enum { MOST_SERVED = 1000, MOST_ROUNDS = 16, REST_FOR_SEARCH = 50 };

/* So a process is tried again if it runs another program. */
struct identity {
    uint64_t id, start_time, program;
};

static struct identity identity_of(pid_t id, int directory)
{
    struct stat program = {0};
    fstatat(directory, "exe", &program, 0);
    return (struct identity){id, procfs_start_time(directory), program.st_ino};
}

static void pass_over(struct watched_processes *watched, pid_t id, int directory)
{
    struct identity identity = identity_of(id, directory);
    *table_slot(&watched->passed_over, &watched->arena, &identity, sizeof identity) = watched;
}

static struct watched_process *find(const struct watched_processes *watched, pid_t id)
{
    return table_find(&watched->by_id, &id, sizeof id);
}

static struct watched_process *add(struct watched_processes *watched, struct process *process)
{
    struct watched_process *member = memory_allocate(1, sizeof *member);
    *member = (struct watched_process){process, .hang = {process, watched->triggers->hang}};
    VECTOR_PUSH(&watched->arena, watched, member);
    *table_slot(&watched->by_id, &watched->arena, &(pid_t){process_id(process)}, sizeof(pid_t)) = member;
    return member;
}

void watched_processes_drop(struct watched_processes *watched, struct watched_process *member)
{
    pid_t id = process_id(member->process);
    freeze_destroy(member->freeze);
    member->freeze = NULL;
    member->is_dropped = true;
    if (find(watched, id) == member)
        *table_slot(&watched->by_id, &watched->arena, &id, sizeof id) = NULL;
}

static bool takes_children(const struct watched_processes *watched)
{
    return watched->targets->follows || selector_is_given(&watched->targets->selector);
}

static struct error *begin_watch(struct watched_processes *watched, struct watched_process *member)
{
    if (trigger_is_set(watched->triggers))
        TRY(trigger_check_watchable(member->process, watched->triggers));
    if (watched->triggers->on_crash) {
        TRY(freeze_process(member->process, TRIGGER_STOP_TIMEOUT, &member->freeze));
        TRY(freeze_check_complete(member->freeze));
        freeze_check_exits(member->freeze,
                           exception_watch_check(watched->triggers->exceptions, member->process, &trigger_exit_check));
        family_watch_begin(member->freeze, takes_children(watched));
        watched->has_crash |= freeze_crashed_thread(member->freeze) != NULL;
    }
    return process_release(member->process);
}

static struct error *watch(struct watched_processes *watched, struct process *process)
{
    struct watched_process *member = add(watched, process);
    struct error *error = begin_watch(watched, member);
    if (error)
        watched_processes_drop(watched, member);
    watched->seen_count += !error;
    return error;
}

/* Says whether it is watched from now on. A child that is ours from birth is added when it first stops. */
static bool consider(struct watched_processes *watched, pid_t id)
{
    if (find(watched, id) || id == getppid())
        return false;
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    SCOPED(text_free) struct text status = {0};
    struct identity identity = identity_of(id, directory);
    error_free(procfs_read(directory, "status", &status));
    if (table_find(&watched->passed_over, &identity, sizeof identity) ||
        procfs_number(&status, "\nTracerPid:") == getpid())
        return false;
    struct process *process = NULL;
    struct error *error = processes_adopt(watched->processes, id, &process) ?: watch(watched, process);
    if (!error)
        return true;
    pass_over(watched, id, directory);
    if (error->number == EACCES || error->number == EPERM)
        watched->barred_count++;
    else if (!procfs_means_gone(error) && !procfs_thread_has_ended(directory, id))
        warn_user(watched->warner, "left out process %d: %s", id, error->message);
    error_free(error);
    return false;
}

/* Says whether it found any. */
static bool search_set(struct watched_processes *watched, pid_t root)
{
    SCOPED(arena_free) struct arena arena = {0};
    const struct process_set set = {root, watched->targets->follows, &watched->targets->selector, &watched->roots};
    struct ids ids = process_set_members(&set, &arena);
    bool has_new = false;
    VECTOR_EACH(id, &ids) {
        if (consider(watched, *id)) {
            has_new = true;
            watched_processes_serve(watched);
        }
    }
    return has_new;
}

static bool search(struct watched_processes *watched)
{
    bool has_new = selector_is_given(&watched->targets->selector) && search_set(watched, 0);
    VECTOR_EACH(root, &watched->roots)
        has_new |= watched->targets->follows && find(watched, *root) && search_set(watched, *root);
    return has_new;
}

struct error *watched_processes_start(struct watched_processes *watched)
{
    const struct targets *targets = watched->targets;
    struct process *process = NULL;
    if (takes_children(watched))
        TRY(error_prefix(procfs_check_ids(), "cannot look for processes"));
    if (targets->command)
        TRY(processes_launch(watched->processes, targets->command, &process));
    TRY(exception_watch_start(watched->triggers->exceptions, process, watched->warner));
    if (targets->command) {
        VECTOR_PUSH(&watched->arena, &watched->roots, process_id(process));
        TRY(watch(watched, process));
        process_spare(process);
    }
    VECTOR_EACH(id, &targets->ids) {
        VECTOR_PUSH(&watched->arena, &watched->roots, *id);
        TRY(processes_adopt(watched->processes, *id, &process));
        TRY(watch(watched, process));
    }
    /* One that is born of a process which is not watched yet is found in the next round. */
    for (unsigned round = 0; round < MOST_ROUNDS && search(watched) && watched->triggers->on_crash;)
        round++;
    return NULL;
}

bool watched_processes_await_child(const struct watched_processes *watched)
{
    return watched->triggers->on_crash && family_watch_has_any();
}

bool watched_processes_still_want(const struct watched_processes *watched, const struct watched_process *member)
{
    return watched->targets->follows ||
           selector_chooses(&watched->targets->selector, process_directory(member->process));
}

/* NULL if it is not wanted. */
static struct watched_process *adopt(struct watched_processes *watched, pid_t id)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    struct identity identity = identity_of(id, directory);
    struct process *process = NULL;
    if (takes_children(watched) && !table_find(&watched->passed_over, &identity, sizeof identity))
        error_free(processes_adopt(watched->processes, id, &process));
    if (!process)
        return NULL;
    struct watched_process *member = add(watched, process);
    member->freeze = family_watch_adopt(process);
    freeze_check_exits(member->freeze, exception_watch_check(watched->triggers->exceptions, NULL, &trigger_exit_check));
    watched->seen_count++;
    return member;
}

static void pass_exec(struct watched_processes *watched, struct watched_process *member, struct frozen_thread *thread)
{
    pid_t id = process_id(member->process);
    const char *obstacle = trigger_obstacle_at_exec(member->process);
    bool is_wanted = watched_processes_still_want(watched, member);
    if (!obstacle && is_wanted) {
        family_watch_resume(member->freeze, thread);
        return;
    }
    if (obstacle)
        pass_over(watched, id, process_directory(member->process));
    family_watch_leave_at_exec(member->freeze);
    watched_processes_drop(watched, member);
    if (is_wanted)
        warn_user(watched->warner, "process %d goes on unwatched: its new program %s", id, obstacle);
}

static void serve_thread(struct watched_processes *watched, pid_t thread)
{
    struct watched_process *member = find(watched, thread);
    if (member && member->freeze && !member->is_being_dumped && !freeze_threads(member->freeze)->count &&
        process_has_ended(member->process, NULL)) {
        watched_processes_drop(watched, member); /* its id has been used again */
        member = NULL;
    }
    pid_t id = member ? thread : process_tree_process_of(thread);
    member = find(watched, id) ?: adopt(watched, id);
    if (!member || !member->freeze) {
        family_watch_dismiss(thread);
        return;
    }
    struct frozen_thread *held = family_watch_serve(member->freeze, thread);
    if (held && held->is_at_exec)
        pass_exec(watched, member, held);
    else if (held)
        watched->has_crash = true;
}

void watched_processes_serve(struct watched_processes *watched)
{
    if (!watched->triggers->on_crash)
        return;
    pid_t thread = 0;
    for (size_t served = 0; served < MOST_SERVED && (thread = family_watch_next()); served++)
        serve_thread(watched, thread);
    uint64_t now = clock_now();
    if (now < watched->next_sample)
        return;
    VECTOR_EACH(member, watched)
        if ((*member)->freeze)
            family_watch_sample((*member)->freeze);
    watched->next_sample = interruption_next_round(now);
}

static void sweep(struct watched_processes *watched)
{
    size_t kept = 0;
    VECTOR_EACH(each, watched) {
        struct watched_process *member = *each;
        if (!member->is_dropped && !process_has_ended(member->process, NULL)) {
            watched->items[kept++] = member;
            continue;
        }
        watched_processes_drop(watched, member);
        hang_watch_free(&member->hang);
        processes_close(watched->processes, member->process);
        free(member);
    }
    watched->count = kept;
}

void watched_processes_review(struct watched_processes *watched)
{
    sweep(watched);
    uint64_t start = clock_now();
    bool sees_all_births = watched->triggers->on_crash && !selector_is_given(&watched->targets->selector);
    if (sees_all_births || start < watched->next_search)
        return;
    bool has_new = search(watched);
    watched->next_search =
        clock_now() + larger(SHORTEST_SEARCH_PERIOD, has_new ? 0 : REST_FOR_SEARCH * (clock_now() - start));
}

void watched_processes_go_on(struct watched_processes *watched, struct watched_process *member, bool has_crashed)
{
    member->has_been_dumped = true;
    struct error *error = has_crashed ? NULL : begin_watch(watched, member);
    if (error && !procfs_means_gone(error))
        warn_user(watched->warner, "process %d goes on unwatched: %s", process_id(member->process), error->message);
    if (error || has_crashed) {
        pass_over(watched, process_id(member->process), process_directory(member->process));
        watched_processes_drop(watched, member);
    }
    error_free(error);
}

/* Children go first, since a parent in vfork() cannot stop until its child has run. */
void watched_processes_end(struct watched_processes *watched)
{
    watched_processes_serve(watched);
    for (size_t index = watched->count; index-- > 0;)
        watched_processes_drop(watched, watched->items[index]);
    for (pid_t thread = 0; watched->triggers->on_crash && (thread = family_watch_next());)
        family_watch_dismiss(thread);
    sweep(watched);
    arena_free(&watched->arena);
}
