#include "tools/guard/answers.h"

#include "base/clock.h"
#include "machine/ptrace.h"
#include "machine/system_call_abi.h"
#include "target/ptrace/stop_codes.h"
#include "tools/guard/forbidden_calls.h"
#include "tools/guard/preload/questions.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_LOADER_STOPS = 100000, MOST_VAIN_POLLS = 4, POLL_NANOSECONDS = 100000 };
enum { UNKNOWN_CODE = NEED_ALL & ~NEED_ALLOCATOR };

static const enum __rlimit_resource resources[] = {RLIMIT_AS, RLIMIT_DATA};

/* As the program would have had it, and as the library has set it. Zero until then. */
struct raised_limit {
    struct rlimit wanted, real;
};

/* A new thread or process starts with a copy of its parent's. */
struct guarded_thread {
    pid_t id;
    uint64_t gate;         /* its address, once the library has started */
    unsigned forbidden;    /* by the first `filters` of its filters */
    unsigned filters;      /* those that the tracer knows: only root can read the others */
    unsigned loader_stops; /* how much longer to watch it while it loads code */
    struct raised_limit limits[COUNT_OF(resources)];
    uint64_t filter_time;     /* of its last call that installs a filter */
    unsigned newly_forbidden; /* by that filter */
    bool is_watched;          /* it stops at every system call */
    bool is_held;   /* at a call that installs a filter, until the library's calls that it forbids have ended */
    bool is_wanted; /* by another tracer */
    bool is_guess;  /* the copy is of a likely parent, since the thread was seen before its parent told of it */
    bool is_vforked;
    bool is_main_thread;
};

static size_t place_of(const struct guard_answers *answers, pid_t id)
{
    size_t low = 0;
    for (size_t high = answers->threads.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (answers->threads.items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct guarded_thread *find(const struct guard_answers *answers, pid_t id)
{
    size_t place = place_of(answers, id);
    return place < answers->threads.count && answers->threads.items[place].id == id ? &answers->threads.items[place]
                                                                                    : NULL;
}

/* Adds or replaces a record. Other records may move. */
static struct guarded_thread *put(struct guard_answers *answers, pid_t id, const struct guarded_thread *model)
{
    struct guarded_thread copy = model ? *model : (struct guarded_thread){0};
    copy.id = id;
    copy.is_held = copy.is_wanted = copy.is_guess = false;
    if (!find(answers, id)) {
        size_t place = place_of(answers, id);
        VECTOR_PUSH(&answers->arena, &answers->threads, copy);
        struct guarded_thread *slot = &answers->threads.items[place];
        memmove(slot + 1, slot, (answers->threads.count - 1 - place) * sizeof *slot);
        slot->id = id;
    }
    return memcpy(find(answers, id), &copy, sizeof copy);
}

void guard_answers_forget(struct guard_answers *answers, pid_t id)
{
    struct guarded_thread *thread = find(answers, id);
    if (!thread)
        return;
    answers->held_count -= thread->is_held;
    memmove(thread, thread + 1, (answers->threads.items + --answers->threads.count - thread) * sizeof *thread);
}

static void read_status(pid_t id, struct text *out)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    error_free(procfs_read(directory, "status", out));
}

static long status_number(pid_t id, const char *label)
{
    SCOPED(text_free) struct text status = {0};
    read_status(id, &status);
    return procfs_number(&status, label);
}

/* Before Linux 5.9 the kernel gives no count, and any number of filters is taken for one. */
static unsigned count_filters(pid_t id)
{
    return status_number(id, "\nSeccomp_filters:") ?: status_number(id, "\nSeccomp:") != 0;
}

/* For a thread that is seen before its parent's report of it. The parent is still stopped at the call that made it. */
static struct guarded_thread *adopt(struct guard_answers *answers, pid_t id)
{
    pid_t process = process_tree_process_of(id);
    pid_t parent = process == id ? (pid_t)status_number(id, "\nPPid:") : process;
    struct guarded_thread *thread = put(answers, id, find(answers, parent));
    thread->is_guess = true;
    thread->is_vforked = process == id && syscall(SYS_kcmp, id, parent, KCMP_VM, 0, 0) == 0;
    thread->is_main_thread = process == id;
    return thread;
}

static void note_child(struct guard_answers *answers, const struct guarded_thread *parent, bool is_vforked)
{
    unsigned long id = 0;
    ptrace(PTRACE_GETEVENTMSG, parent->id, NULL, &id);
    const struct guarded_thread *child = find(answers, (pid_t)id);
    pid_t process = process_tree_process_of((pid_t)id);
    if (process && (!child || child->is_guess))
        put(answers, (pid_t)id, parent)->is_main_thread = process == (pid_t)id;
    if (find(answers, (pid_t)id))
        find(answers, (pid_t)id)->is_vforked = is_vforked;
}

static struct ids list_siblings(pid_t id, struct arena *arena)
{
    struct ids ids = {0};
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    error_free(procfs_list(directory, "task", arena, &ids));
    return ids;
}

static void watch_process(struct guard_answers *answers, pid_t id)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids siblings = list_siblings(id, &arena);
    VECTOR_EACH(sibling, &siblings) {
        struct guarded_thread *thread = find(answers, *sibling);
        if (thread && !thread->is_watched && *sibling != id)
            ptrace(PTRACE_INTERRUPT, *sibling, NULL, NULL);
        if (thread)
            thread->is_watched = true;
    }
}

/* Any thread may be the one to call exec, and a filter may be for them all. */
static unsigned note_filter(struct guard_answers *answers, pid_t id, uint64_t filter)
{
    unsigned forbidden = guard_needs_forbidden_by_next(id, filter);
    unsigned before = count_filters(id);
    SCOPED(arena_free) struct arena arena = {0};
    struct ids siblings = list_siblings(id, &arena);
    VECTOR_EACH(sibling, &siblings) {
        struct guarded_thread *thread = find(answers, *sibling);
        if (thread) {
            thread->forbidden |= forbidden;
            thread->filters += thread->filters == before;
            thread->is_guess = false;
        }
    }
    return forbidden;
}

static void note_limit(struct guard_answers *answers, pid_t id, size_t which, uint64_t address)
{
    errno = 0;
    struct raised_limit limit = {
        {ptrace(PTRACE_PEEKDATA, id, address, NULL), ptrace(PTRACE_PEEKDATA, id, address + 8, NULL)}};
    prlimit(id, resources[which], NULL, &limit.real);
    SCOPED(arena_free) struct arena arena = {0};
    struct ids siblings = errno ? (struct ids){0} : list_siblings(id, &arena);
    VECTOR_EACH(sibling, &siblings)
        if (find(answers, *sibling))
            find(answers, *sibling)->limits[which] = limit;
}

/* A hard limit cannot be raised again, so it stays as it is for a program that will have the library. */
static void restore_limits(struct guarded_thread *thread, bool will_load_library)
{
    for (size_t index = 0; index < COUNT_OF(resources); index++) {
        struct raised_limit *limit = &thread->limits[index];
        struct rlimit present = {0};
        if (!limit->real.rlim_max || prlimit(thread->id, resources[index], NULL, &present) < 0 ||
            memcmp(&present, &limit->real, sizeof present) != 0) {
            *limit = (struct raised_limit){0};
            continue;
        }
        limit->real.rlim_cur = smaller(present.rlim_cur, limit->wanted.rlim_cur);
        if (!will_load_library)
            limit->real.rlim_max = smaller(present.rlim_max, limit->wanted.rlim_max);
        prlimit(thread->id, resources[index], &limit->real, NULL);
    }
}

static struct rlimit limit_of(pid_t id, enum __rlimit_resource resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    prlimit(id, resource, NULL, &limit);
    return limit;
}

void guard_answers_note_exec(struct guard_answers *answers, pid_t id, bool will_load_library)
{
    struct guarded_thread *thread = find(answers, id);
    if (!thread)
        thread = put(answers, id, &(struct guarded_thread){0, 0, answers->forbidden_here, answers->own_filters});
    answers->vain_polls = 0;
    restore_limits(thread, will_load_library);
    unsigned count = count_filters(id);
    if (count > answers->own_filters) {
        SCOPED(arena_free) struct arena arena = {0};
        struct seccomp_filters filters = seccomp_read(id, &arena);
        if (!filters.unread || count > thread->filters)
            thread->forbidden = guard_needs_forbidden_by(&filters);
    } else {
        thread->forbidden = answers->forbidden_here;
    }
    *thread = (struct guarded_thread){id,
                                      0,
                                      thread->forbidden,
                                      count,
                                      will_load_library ? MOST_LOADER_STOPS : 0,
                                      {thread->limits[0], thread->limits[1]},
                                      .is_wanted = thread->is_wanted,
                                      .is_main_thread = true};
}

/* If the process's memory is closed to the tracer, the file of counters is the only way to reach its library. */
static void impose(struct guard_answers *answers, const struct guarded_thread *thread, unsigned forbidden)
{
    uint64_t place = thread->gate + offsetof(struct guard_gate, imposed);
    long imposed = ptrace(PTRACE_PEEKDATA, thread->id, place, NULL);
    if (ptrace(PTRACE_POKEDATA, thread->id, place, imposed | forbidden) < 0 && errno != ESRCH)
        guard_setup_stop_watching(answers->setup);
}

/* The next tracer must not see the signal of a question. The gate of a child of vfork() is its parent's. */
static void release(struct guard_answers *answers, const struct guarded_thread *thread)
{
    if (thread->gate && !thread->is_vforked)
        impose(answers, thread, thread->is_watched ? UNKNOWN_CODE : NEED_SIGNAL);
    answers->released += thread->is_main_thread;
    interruption_hide(thread->id);
    process_tree_release(answers->process_tree, thread->id, 0);
    guard_answers_forget(answers, thread->id);
}

/* Has a thread released for another tracer, and returns whether the asker must wait for that. An id from another
 * PID namespace means nothing here. */
static bool request_release(struct guard_answers *answers, struct guarded_thread *asker, pid_t id)
{
    SCOPED(text_free) struct text status = {0};
    read_status(asker->id, &status);
    struct guarded_thread *wanted = !id ? asker : procfs_inner_id(&status) == asker->id ? find(answers, id) : NULL;
    if (wanted)
        wanted->is_wanted = true;
    return wanted && wanted != asker && ptrace(PTRACE_INTERRUPT, id, NULL, NULL) == 0;
}

/* A process that is already too large to lock is not made so by the pool. */
static bool could_lock(pid_t id)
{
    uint64_t limit = limit_of(id, RLIMIT_MEMLOCK).rlim_max;
    return status_number(id, "\nUid:") && limit != RLIM_INFINITY &&
           (uint64_t)status_number(id, "\nVmSize:") < limit >> 10;
}

static uint64_t examine_code(struct guard_answers *answers, struct guarded_thread *thread)
{
    thread->loader_stops = 0;
    if (thread->is_watched)
        return ANSWER_IS_WATCHED;
    struct code_scan code = code_scan_process(thread->id, &answers->cache);
    if (code.has_bare_calls)
        watch_process(answers, thread->id);
    return (code.has_bare_calls ? ANSWER_IS_WATCHED : 0) | (code.is_unknown ? UNKNOWN_CODE : 0) |
           (code.locks_all && could_lock(thread->id) ? ANSWER_MAY_LOCK : 0);
}

static uint64_t answer_start(struct guard_answers *answers, struct guarded_thread *thread, uint64_t gate)
{
    thread->gate = gate;
    answers->uncounted += (thread->forbidden & NEED_COUNTERS) != 0;
    uint64_t megabytes =
        smaller(limit_of(thread->id, RLIMIT_AS).rlim_cur, limit_of(thread->id, RLIMIT_DATA).rlim_cur) >> 20;
    uint64_t limit = megabytes > UINT32_MAX ? 0 : larger(megabytes, 1) << ANSWER_LIMIT_SHIFT;
    return thread->forbidden | examine_code(answers, thread) | limit;
}

static uint64_t answer(struct guard_answers *answers, struct guarded_thread *thread, uint64_t question,
                       uint64_t argument)
{
    switch (question) {
    case GUARD_MAY_START:
        return answer_start(answers, thread, argument);
    case GUARD_WILL_LOAD:
        thread->loader_stops = MOST_LOADER_STOPS;
        return 0;
    case GUARD_HAS_LOADED:
        return examine_code(answers, thread);
    case GUARD_WILL_FILTER:
        return note_filter(answers, thread->id, argument);
    case GUARD_LIMITS_SPACE:
    case GUARD_LIMITS_DATA:
        note_limit(answers, thread->id, question - GUARD_LIMITS_SPACE, argument);
        return 0;
    case GUARD_HARD_LIMIT:
        return thread->limits[argument != 0].wanted.rlim_max ?: RLIM_INFINITY;
    case GUARD_LET_GO:
        return request_release(answers, thread, (pid_t)argument);
    default:
        answers->uncounted += !(thread->forbidden & NEED_COUNTERS);
        return 0;
    }
}

static bool take_question(struct guard_answers *answers, struct guarded_thread *thread)
{
    struct user_regs_struct registers;
    if (!thread_get_registers(thread->id, &registers) ||
        thread_system_call_argument(&registers, GUARD_PLACE_OF_ANSWER) != GUARD_ASKING ||
        (thread_system_call(&registers) != SYS_close && thread_system_call(&registers) != SYS_tgkill))
        return false;
    uint64_t result = answer(answers, thread, thread_system_call_argument(&registers, GUARD_PLACE_OF_QUESTION),
                             thread_system_call_argument(&registers, GUARD_PLACE_OF_ARGUMENT));
    thread_set_system_call_argument(&registers, GUARD_PLACE_OF_ANSWER, result);
    thread_set_registers(thread->id, &registers);
    return true;
}

/* Whether any thread is making a call that the new filter forbids. If the process's memory is closed to the tracer,
 * such calls are given a second to end. */
static bool has_calls_under_way(const struct guarded_thread *thread)
{
    uint64_t counts = thread->gate + offsetof(struct guard_gate, calls_under_way);
    for (unsigned index = 0; index < NEED_COUNT; index++) {
        if (!(thread->newly_forbidden >> index & 1))
            continue;
        long count = ptrace(PTRACE_PEEKDATA, thread->id, counts + index * sizeof(uint64_t), NULL);
        if (count > 0 || (count < 0 && clock_now() < thread->filter_time + SECOND))
            return true;
    }
    return false;
}

static void take_call(struct guard_answers *answers, struct guarded_thread *thread)
{
    struct __ptrace_syscall_info call = {0};
    thread->loader_stops -= thread->loader_stops > 0;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread->id, sizeof call, &call) < 0 || call.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    const uint64_t *with = call.entry.args;
    uint32_t number = call.entry.nr;
    if (with[GUARD_PLACE_OF_ANSWER] == GUARD_ASKING && take_question(answers, thread))
        return;
    bool is_native = call.arch == NATIVE_AUDIT_ARCH;
    if (!is_native)
        number = number == SYS_PRCTL_32_BIT ? SYS_prctl : number == SYS_SECCOMP_32_BIT ? SYS_seccomp : 0;
    uint64_t filter = guard_filter_of(number, with[0], with[1], with[2]);
    if (filter == GUARD_NO_FILTER)
        return;
    unsigned forbidden = note_filter(answers, thread->id, is_native ? filter : GUARD_STRICT_MODE);
    if (!thread->gate || !forbidden)
        return;
    impose(answers, thread, forbidden);
    thread->filter_time = clock_now();
    thread->newly_forbidden = forbidden;
    thread->is_held = number == SYS_seccomp && with[1] & SECCOMP_FILTER_FLAG_TSYNC && has_calls_under_way(thread);
    answers->held_count += thread->is_held;
}

void guard_answers_catch_up(struct guard_answers *answers)
{
    for (size_t index = 0; answers->held_count && index < answers->threads.count; index++) {
        struct guarded_thread *thread = &answers->threads.items[index];
        if (thread->is_held && !has_calls_under_way(thread)) {
            thread->is_held = false;
            answers->held_count--;
            ptrace(PTRACE_SYSCALL, thread->id, NULL, NULL);
        }
    }
}

static void note_end(struct guard_answers *answers, pid_t id, int status)
{
    const struct guarded_thread *thread = find(answers, id);
    /* A filter can kill one thread alone. */
    if (thread && WIFSIGNALED(status) && (thread->is_main_thread || WTERMSIG(status) == SIGSYS)) {
        answers->killed += thread->is_main_thread;
        answers->last_signal = WTERMSIG(status);
    }
    guard_answers_forget(answers, id);
}

/* A thread that calls exec takes the id of its process. */
static void note_new_id(struct guard_answers *answers, pid_t id)
{
    unsigned long former = 0;
    if (ptrace(PTRACE_GETEVENTMSG, id, NULL, &former) == 0 && (pid_t)former != id) {
        guard_answers_forget(answers, id);
        put(answers, id, find(answers, (pid_t)former));
        guard_answers_forget(answers, (pid_t)former);
    }
}

/* A loader stops hundreds of times, microseconds apart, and waking a tracer that sleeps takes longer than that. So this
 * lets the thread go on, and polls until there is a stop or an end for the process tree to take. Polls are in vain
 * when the thread has to wait for a processor, and are then given up until the next exec. */
static void resume_loader(struct guard_answers *answers, pid_t id)
{
    ptrace(PTRACE_SYSCALL, id, NULL, NULL);
    uint64_t deadline = clock_now() + POLL_NANOSECONDS;
    siginfo_t change = {0};
    while (waitid(P_ALL, 0, &change, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && !change.si_pid &&
           clock_now() < deadline)
        ;
    answers->vain_polls = change.si_pid ? 0 : answers->vain_polls + 1;
}

static bool take_status(void *context, pid_t id, int status)
{
    struct guard_answers *answers = context;
    guard_answers_catch_up(answers);
    if (!WIFSTOPPED(status)) {
        note_end(answers, id, status);
        return false;
    }
    struct guarded_thread *thread = find(answers, id) ?: adopt(answers, id);
    int cause = status >> 16;
    int signal = WSTOPSIG(status);
    bool may_leave = cause == PTRACE_EVENT_STOP || signal == SYSCALL_STOP;
    if (cause == PTRACE_EVENT_FORK || cause == PTRACE_EVENT_VFORK || cause == PTRACE_EVENT_CLONE) {
        note_child(answers, thread, cause == PTRACE_EVENT_VFORK);
        return false;
    }
    if (cause == PTRACE_EVENT_EXEC) {
        note_new_id(answers, id);
        return false;
    }
    if (signal == SYSCALL_STOP)
        take_call(answers, thread);
    else if (!cause && (signal == SIGURG || signal == SIGWINCH || signal == SIGCHLD))
        may_leave = take_question(answers, thread);
    if (thread->is_held)
        return true;
    if (thread->is_wanted && may_leave)
        release(answers, thread);
    else if (signal == SYSCALL_STOP && thread->loader_stops && answers->vain_polls < MOST_VAIN_POLLS)
        resume_loader(answers, id);
    else
        return false;
    return true;
}

static bool wants_calls(void *context, pid_t id)
{
    const struct guarded_thread *thread = find(context, id);
    return thread && (thread->is_watched || thread->loader_stops);
}

void guard_answers_start(struct guard_answers *answers, struct process_tree *process_tree, struct guard_setup *setup)
{
    *answers = (struct guard_answers){process_tree, setup, count_filters(getpid())};
    answers->forbidden_here = answers->own_filters ? guard_needs_forbidden_here() : 0;
    process_tree->observer = (struct process_tree_observer){take_status, wants_calls, answers};
}

void guard_answers_free(struct guard_answers *answers)
{
    arena_free(&answers->cache.arena);
    arena_free(&answers->arena);
}
