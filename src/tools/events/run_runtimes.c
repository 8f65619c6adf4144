#include "tools/events/run_runtimes.h"

#include "base/clock.h"
#include "managed/runtimes.h"
#include "target/process/processes.h"
#include "target/sets/members.h"

#include <inttypes.h>

#define LAST_PATIENCE (10 * SECOND)

enum { MOST_LACKS = 100 };

struct open_stream {
    const struct managed_stream *operations;
    struct process *process;
    void *state;
};

static const char *const fact_words[EVENT_FACTS] = {
    [FACT_COLLECTIONS] = "its collections",
    [FACT_FREED_BYTES] = "the bytes that a collection frees",
    [FACT_FINALIZERS] = "the finalizers that run",
    [FACT_FINALIZER_QUEUE] = "finalizers being queued",
    [FACT_EXCEPTIONS] = "its exceptions",
    [FACT_FAILED_LOADS] = "its failed loads",
    [FACT_ALLOCATIONS] = "its allocations",
    [FACT_SMALL_ALLOCATIONS] = "small objects that take the place of freed ones (unless PYTHONMALLOC=malloc is set)",
    [FACT_ALLOCATED_TYPES] = "the types that it allocates",
};

static bool lists(const char *list, const char *word)
{
    for (size_t length = 0; *list; list += length + (list[length] == ' '))
        if ((length = strcspn(list, " ")) == strlen(word) && !strncmp(list, word, length))
            return true;
    return false;
}

/* `module` is NULL for any. */
static bool has_probe(const struct run_runtimes *runtimes, const char *module, const char *names)
{
    VECTOR_EACH(probe, trace_script_probes(runtimes->run->trace, 0))
        if (names && (!module || string_equals((*probe)->name.module, module)) && lists(names, (*probe)->name.name))
            return true;
    return false;
}

bool run_runtimes_offer(const struct run_runtimes *runtimes, const struct managed_runtime *runtime,
                        enum event_fact fact)
{
    return has_probe(runtimes, NULL, runtime->events->probes[fact]);
}

static void add_lack(struct run_runtimes *runtimes, const char *sentence)
{
    VECTOR_EACH(known, &runtimes->lacks)
        if (string_equals(*known, sentence))
            return;
    if (runtimes->lacks.count < MOST_LACKS)
        VECTOR_PUSH(&runtimes->run->arena, &runtimes->lacks, arena_string(&runtimes->run->arena, sentence));
    warn_user(&runtimes->warner, "%s", sentence);
}

static void overhear(void *context, const char *message)
{
    struct run_runtimes *runtimes = context;
    bool is_lack = string_starts_with(message, "cannot follow") || string_starts_with(message, "left out");
    runtimes->has_failed |= is_lack;
    if (is_lack)
        add_lack(runtimes, message);
    else
        warn_user(&runtimes->warner, "%s", message);
}

struct error *run_runtimes_open(struct run_runtimes *runtimes, const char *name, const char *script)
{
    struct script_run *run = runtimes->run;
    runtimes->warner = run->warner;
    run->warner.warn = overhear;
    run->warner.context = runtimes;
    struct error *error = script_run_open(run, name, script);
    run->warner = runtimes->warner;
    TRY(error);
    script_run_tell_of_workers(run);
    return NULL;
}

static void meet(struct run_runtimes *runtimes, const struct managed_runtime *runtime, const char *module)
{
    bool is_known = false;
    VECTOR_EACH(known, &runtimes->seen)
        is_known |= *known == runtime;
    if (!is_known)
        VECTOR_PUSH(&runtimes->run->arena, &runtimes->seen, runtime);
    SCOPED(text_free) struct text sentence = {0};
    text_format(&sentence, "%s, in %s, does not tell of ", runtime->language, module);
    size_t count = 0;
    for (enum event_fact fact = 0; fact < EVENT_FACTS; fact++)
        if (runtimes->facts >> fact & 1 && !has_probe(runtimes, module, runtime->events->probes[fact]))
            text_format(&sentence, "%s%s", count++ ? ", nor of " : "", fact_words[fact]);
    if (count)
        add_lack(runtimes, sentence.bytes);
}

static void meet_new_runtimes(struct run_runtimes *runtimes)
{
    const struct probes *probes = trace_script_probes(runtimes->run->trace, 0);
    for (; runtimes->probes_seen < probes->count; runtimes->probes_seen++) {
        struct probe_name name = probes->items[runtimes->probes_seen]->name;
        const struct managed_runtime *runtime = NULL;
        for (size_t index = 0; (runtime = managed_runtime_at(index)); index++)
            if (runtime->events && string_equals(runtime->events->presence, name.name))
                meet(runtimes, runtime, name.module);
    }
}

static void fail(struct run_runtimes *runtimes, pid_t id, struct error *error)
{
    SCOPED(text_free) struct text sentence = {0};
    text_format(&sentence, "the events of process %d are not all known: %s", id, error->message);
    add_lack(runtimes, sentence.bytes);
    runtimes->has_failed = true;
    error_free(error);
}

static void pass_event(void *context, const struct managed_event *event)
{
    struct run_runtimes *runtimes = context;
    runtimes->sink.take(runtimes->sink.context, event);
}

static void count_losses(void *context, pid_t process, uint64_t count)
{
    struct run_runtimes *runtimes = context;
    if (!count) {
        SCOPED(arena_free) struct arena arena = {0};
        add_lack(runtimes,
                 arena_format(&arena, "process %d was slow to answer, so its first events may be missing", process));
        return;
    }
    runtimes->losses += count;
    warn_user(&runtimes->run->warner, "%" PRIu64 " event%s of process %d dropped", count, count == 1 ? "" : "s",
              process);
}

/* .NET's socket is there by the time that it loads these. */
static bool is_loaded_at_start(const char *module)
{
    return string_equals(module, "libSystem.Native.so") || string_equals(module, "libclrjit.so");
}

static const struct managed_stream *stream_of(struct process *process)
{
    const struct managed_stream *stream = NULL;
    bool is_ready = false;
    VECTOR_EACH(module, space_modules(process_space(process))) {
        const struct managed_runtime *runtime = managed_runtime_in(*module);
        stream = runtime && runtime->events && runtime->events->stream ? runtime->events->stream : stream;
        is_ready |= is_loaded_at_start((*module)->name) || (runtime && (*module)->is_program);
    }
    return is_ready ? stream : NULL;
}

/* Says whether it has opened one. */
static bool open_stream(struct run_runtimes *runtimes, pid_t id, unsigned flags)
{
    struct arena *arena = &runtimes->run->arena;
    SCOPED(descriptor_close) int directory = procfs_open_thread(id);
    const uint64_t key[] = {id, procfs_start_time(directory)};
    struct open_stream stream = {0};
    if (table_find(&runtimes->tried, key, sizeof key))
        return false;
    runtimes->processes = runtimes->processes ?: processes_create();
    error_free(processes_adopt(runtimes->processes, id, &stream.process));
    stream.operations = stream.process ? stream_of(stream.process) : NULL;
    if (stream.operations) {
        *table_slot(&runtimes->tried, arena, key, sizeof key) = runtimes;
        *table_slot(&runtimes->tried, arena, &id, sizeof id) = runtimes;
        struct error *error =
            stream.operations->open(stream.process, runtimes->kinds | flags,
                                    &(struct event_sink){pass_event, count_losses, runtimes}, &stream.state);
        if (error)
            fail(runtimes, id, error);
    }
    if (stream.state)
        VECTOR_PUSH(arena, &runtimes->streams, stream);
    else if (stream.process)
        processes_close(runtimes->processes, stream.process);
    return stream.state != NULL;
}

/* For one of the run's processes, or with 0 for all. Says whether it has opened any. */
static bool open_streams(struct run_runtimes *runtimes, pid_t wanted, unsigned flags)
{
    bool has_opened = false;
    SCOPED(arena_free) struct arena arena = {0};
    const struct targets *targets = &runtimes->run->targets;
    struct selector selector = targets->selector;
    struct ids roots = targets->ids;
    error_free(selector_resolve(&selector, &arena));
    pid_t first = trace_process(runtimes->run->trace) ? process_id(trace_process(runtimes->run->trace)) : 0;
    if (!roots.count)
        roots = (struct ids){&first, 1};
    VECTOR_EACH(root, &roots) {
        struct ids members =
            process_set_members(&(struct process_set){*root, targets->follows, &selector, &roots}, &arena);
        VECTOR_EACH(id, &members)
            if (!wanted || *id == wanted)
                has_opened |= open_stream(runtimes, *id, flags);
    }
    return has_opened;
}

void run_runtimes_take_probe(struct run_runtimes *runtimes, const struct probe *probe)
{
    if (is_loaded_at_start(probe->name.module))
        open_streams(runtimes, 0, targets_are_many(&runtimes->run->targets) ? 0 : STREAM_IS_STARTING);
}

/* A process can forge the id, so it must be among the run's. */
void run_runtimes_take_process(struct run_runtimes *runtimes, pid_t id)
{
    SCOPED(arena_free) struct arena arena = {0};
    if (id <= 0)
        return;
    if (open_streams(runtimes, id, 0))
        add_lack(runtimes, arena_format(&arena, "process %d was asked late, so its first events may be missing", id));
    else if (!table_find(&runtimes->tried, &id, sizeof id))
        fail(runtimes, id, error_new("it could not be asked for them in time"));
}

static void close_stream(struct run_runtimes *runtimes, size_t index)
{
    struct open_stream stream = runtimes->streams.items[index];
    runtimes->streams.items[index] = runtimes->streams.items[--runtimes->streams.count];
    stream.operations->close(stream.state);
    processes_close(runtimes->processes, stream.process);
}

static void poll_streams(struct run_runtimes *runtimes)
{
    for (size_t index = runtimes->streams.count; index-- > 0;) {
        struct open_stream *stream = &runtimes->streams.items[index];
        bool is_over = false;
        struct error *error = stream->operations->poll(stream->state, &is_over);
        is_over |= error != NULL;
        if (error)
            fail(runtimes, process_id(stream->process), error);
        if (is_over)
            close_stream(runtimes, index);
    }
}

void run_runtimes_poll(struct run_runtimes *runtimes)
{
    meet_new_runtimes(runtimes);
    for (size_t index = 0; !runtimes->has_begun && index < runtimes->seen.count; index++)
        if (runtimes->seen.items[index]->events->stream)
            open_streams(runtimes, 0, 0);
    runtimes->has_begun = true;
    poll_streams(runtimes);
}

void run_runtimes_finish(struct run_runtimes *runtimes)
{
    meet_new_runtimes(runtimes);
    VECTOR_EACH(stream, &runtimes->streams)
        stream->operations->stop(stream->state);
    for (uint64_t deadline = clock_now() + LAST_PATIENCE; runtimes->streams.count && clock_now() < deadline;) {
        struct timespec pause = clock_span(MILLISECOND);
        nanosleep(&pause, NULL);
        poll_streams(runtimes);
    }
    while (runtimes->streams.count) {
        fail(runtimes, process_id(runtimes->streams.items->process), error_new("it has not sent its last ones"));
        close_stream(runtimes, 0);
    }
    if (runtimes->processes)
        processes_destroy(runtimes->processes);
    runtimes->processes = NULL;
}
