#include "target/ptrace/family_watch.h"

#include "target/ptrace/freeze_state.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#define FAMILY_OPTIONS (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)

void family_watch_resume(struct freeze *freeze, struct frozen_thread *thread)
{
    freeze_resume_watched(freeze, thread);
}

void family_watch_begin(struct freeze *freeze, bool takes_children)
{
    freeze_watch_with(freeze, takes_children ? FAMILY_OPTIONS : 0);
}

struct freeze *family_watch_adopt(struct process *process)
{
    struct freeze *freeze = memory_allocate(1, sizeof *freeze);
    *freeze = (struct freeze){process, .is_watching = true, .options = WATCH_OPTIONS | FAMILY_OPTIONS};
    freeze_defer_suspension(process, 1);
    return freeze;
}

bool family_watch_has_any(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

pid_t family_watch_next(void)
{
    siginfo_t event = {0};
    return waitid(P_ALL, 0, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 ? 0 : event.si_pid;
}

struct frozen_thread *family_watch_serve(struct freeze *freeze, pid_t id)
{
    if (!frozen_threads_find(&freeze->threads, id))
        VECTOR_PUSH(&freeze->arena, &freeze->threads, (struct frozen_thread){.id = id});
    struct frozen_thread *thread = frozen_threads_find(&freeze->threads, id);
    if (!frozen_thread_poll(thread, freeze->process, freeze->is_stopping)) {
        *thread = freeze->threads.items[--freeze->threads.count];
        process_has_ended(freeze->process, NULL); /* which reaps one that we launched */
        return NULL;
    }
    if (!thread->is_stopped || freeze->is_stopping)
        return NULL;
    freeze_check_exit(freeze, thread);
    if (thread->is_at_exec) { /* which has ended the others */
        freeze->threads.items[0] = *thread;
        freeze->threads.count = 1;
        return freeze->threads.items;
    }
    if (thread->is_crashing || (thread->is_at_exit && freeze_crashed_thread(freeze)))
        return thread;
    family_watch_resume(freeze, thread);
    return NULL;
}

void family_watch_dismiss(pid_t id)
{
    siginfo_t event = {0};
    if (waitid(P_PID, id, &event, WSTOPPED | WEXITED | WNOHANG | __WALL) < 0 || event.si_code != CLD_TRAPPED)
        return;
    interruption_hide(id);
    ptrace(PTRACE_DETACH, id, NULL, event.si_status < NSIG ? (long)event.si_status : 0L);
}

void family_watch_leave_at_exec(struct freeze *freeze)
{
    ptrace(PTRACE_DETACH, freeze->threads.items->id, NULL, NULL);
    freeze->threads.count = 0;
    freeze->is_watching = false;
}

void family_watch_sample(struct freeze *freeze)
{
    frozen_threads_sample(&freeze->threads);
}
