#include "tools/dump/dump.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/pending_file.h"
#include "managed/runtimes.h"
#include "target/live_snapshot.h"
#include "target/process/processes.h"
#include "target/ptrace/helper_process.h"
#include "tools/dump/core_headers.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* All that needs the process to be stopped. Warnings are put off until later, since standard error can block. */
static struct error *capture(struct process *process, const struct dump_moment *moment,
                             const struct dump_request *request, int descriptor, struct core_gaps *gaps,
                             struct dump_result *out)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    TRY(live_snapshot_take(process, moment->freeze, SNAPSHOT_FOR_DUMP, &snapshot));
    snapshot->seen_wait = moment->seen_wait;
    snapshot->raised = moment->raised;
    snapshot->is_job_stopped &= !request->is_at_probe;
    const struct thread *dying = managed_dying_thread(snapshot);
    if (dying)
        snapshot_put_first(snapshot, dying);
    struct pieces pieces = core_plan(snapshot, request->is_small);
    SCOPED(text_free) struct text headers = {0};
    out->size = core_headers_make(snapshot, &pieces, &headers);
    out->threads = snapshot->threads.count;
    out->signal = snapshot->signal.si_signo;
    out->language = (managed_runtime_of(snapshot->space) ?: &(struct managed_runtime){0})->language;
    if (ftruncate(descriptor, (off_t)out->size) < 0)
        return error_system(errno, "cannot write %s", request->path);
    TRY(file_write(descriptor, request->path, headers.bytes, headers.length));
    return error_prefix(core_copy(snapshot, &pieces, descriptor, request->meanwhile, gaps), "cannot write %s",
                        request->path);
}

static void tell_of_gaps(const struct core_gaps *gaps, const struct warner *warner)
{
    if (gaps->unreadable)
        warn_user(warner, "%" PRIu64 " bytes of memory cannot be read, and are zero in the core", gaps->unreadable);
    if (gaps->unknown)
        warn_user(warner,
                  "%" PRIu64
                  " bytes of shared memory that the process is not using are zero in the core, since reading "
                  "could allocate them%s",
                  gaps->unknown,
                  geteuid() ? "; dump as root to get what other processes wrote there, and what is swapped out" : "");
}

/* `error` is why there will be no core, or NULL. */
static struct error *finish(struct process *process, const struct dump_request *request, struct pending_file *file,
                            const struct dump_moment *moment, struct error *error, struct dump_result *out)
{
    struct core_gaps gaps = {0};
    *out = (struct dump_result){moment->reason};
    struct error *straggler = error ? NULL : freeze_check_complete(moment->freeze);
    if (!error)
        error = capture(process, moment, request, file->descriptor, &gaps, out);
    if (moment->freeze && request->is_at_probe)
        freeze_end_job_stop(moment->freeze);
    freeze_destroy(moment->freeze);
    out->pause = clock_now() - moment->stopped_at;

    if (straggler)
        warn_user(&request->warner, "a thread is in an uninterruptible sleep, so the core lacks most of its registers");
    error_free(straggler);
    freeze_tell_remains(process, &request->warner);
    tell_of_gaps(&gaps, &request->warner);
    if (!error)
        error = pending_file_publish(file);
    if (error && (error->number == ENOSPC || error->number == EDQUOT || error->number == EFBIG))
        return error_advise(error, "nothing was kept, and the process goes on; make room, or try --small");
    struct stat status;
    out->stored = fstat(file->descriptor, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
    return error;
}

/* A runtime's file can have a hundred thousand symbols and unwind rules, which need not be read during the stop. */
static void read_files(struct process *process, bool is_small)
{
    SCOPED(snapshot_release) struct snapshot *snapshot = NULL;
    error_free(live_snapshot_take(process, NULL, SNAPSHOT_PLAIN, &snapshot));
    if (snapshot && managed_runtime_of(snapshot->space) && is_small)
        VECTOR_EACH(thread, &snapshot->threads)
            unwind_thread(snapshot, thread);
}

struct error *dump_process(struct process *process, const struct dump_request *request, struct dump_result *out)
{
    SCOPED(helper_process_allow_ending) __attribute__((unused)) sigset_t before = helper_process_defer_ending();
    SCOPED(pending_file_close) struct pending_file file = {0};
    TRY(pending_file_open(request->path, S_IRUSR | S_IWUSR, &file));
    if (!process_is_held(process))
        read_files(process, request->is_small);
    struct dump_moment moment;
    struct error *error = trigger_await(process, &request->triggers, &request->warner, &moment);
    return finish(process, request, &file, &moment, error, out);
}

struct error *dump_at_moment(struct process *process, const struct dump_request *request,
                             const struct dump_moment *moment, struct dump_result *out)
{
    SCOPED(pending_file_close) struct pending_file file = {0};
    return finish(process, request, &file, moment, pending_file_open(request->path, S_IRUSR | S_IWUSR, &file), out);
}

const char *dump_unused_path(const char *stem, pid_t id, struct arena *arena)
{
    const char *path = arena_format(arena, "%s.%d", stem, id);
    for (int count = 1; access(path, F_OK) == 0; count++)
        path = arena_format(arena, "%s.%d.%d", stem, id, count);
    return path;
}

struct probe_dump {
    pid_t id;
    const struct dump_request *request;
};

static struct error *dump_stopped(void *context)
{
    const struct probe_dump *dump = context;
    struct processes *processes = processes_create();
    struct process *process = NULL;
    struct error *error = processes_examine(processes, dump->id, 0, &process);
    if (!error)
        error = dump_process(process, dump->request, &(struct dump_result){0});
    processes_destroy(processes);
    return error;
}

struct error *dump_at_probe(pid_t id, const char *path, const struct warner *warner)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct dump_request request = {path ?: dump_unused_path("core", id, &arena), .is_at_probe = true,
                                   .warner = *warner};
    struct probe_dump dump = {id, &request};
    /* A freeze refuses to stop its caller, but a helper process could. */
    struct error *error = id == getpid() ? dump_stopped(&dump) : helper_process_run(dump_stopped, &dump);
    if (!error)
        warn_user(warner, "dumped process %d to %s", id, request.path);
    else if (id > 0 && error->number != ESRCH)
        kill(id, SIGCONT);
    return error;
}
