#include "managed/dotnet/events.h"

#include "base/clock.h"
#include "base/file.h"
#include "machine/stack_frame.h"
#include "managed/dotnet/diagnostics.h"
#include "managed/dotnet/event_decoder.h"
#include "target/process/process.h"
#include "target/process/procfs.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define QUIET (50 * MILLISECOND)
#define RUNDOWN_PATIENCE (10 * SECOND)

enum { LEVEL_INFORMATION = 4, LEVEL_VERBOSE = 5, READ_SIZE = 64 << 10, MOST_READS = 64, ANSWER_MILLISECONDS = 700 };

struct session {
    int descriptor; /* -1 once it has ended */
    int stopper;
    uint8_t answer[SESSION_ANSWER_SIZE];
    size_t answered;
    uint64_t id, last_news;
    bool should_stop;
    struct nettrace trace;
};

/* A second session is stopped at once, for the sake of its rundown, which names the methods that there already are. */
struct stream {
    struct process *process;
    struct event_decoder decoder;
    struct session main, names;
};

static struct error *start(struct stream *stream, struct session *session, struct session_request request)
{
    session->trace = (struct nettrace){event_decoder_take, &stream->decoder};
    session->last_news = clock_now();
    return diagnostics_start(stream->process, request, &session->descriptor);
}

static void end(struct session *session)
{
    nettrace_flush(&session->trace);
    descriptor_close(&session->descriptor);
    descriptor_close(&session->stopper);
}

static void close_stream(void *state)
{
    struct stream *stream = state;
    end(&stream->names);
    end(&stream->main);
    nettrace_free(&stream->names.trace);
    nettrace_free(&stream->main.trace);
    event_decoder_finish(&stream->decoder);
    free(stream);
}

/* The runtime names a new method only at the verbose level, at which it also samples allocations. */
static struct error *open_stream(struct process *process, unsigned kinds, const struct event_sink *sink, void **out)
{
    SCOPED(text_free) struct text status = {0};
    TRY(procfs_read(process_directory(process), "status", &status));
    struct stream *stream = memory_allocate(1, sizeof *stream);
    *stream = (struct stream){process,
                              {*sink, kinds, process_id(process), procfs_inner_id(&status) != process_id(process)},
                              {-1, -1},
                              {-1, -1, .should_stop = true}};
    bool wants_allocations = kinds >> EVENT_ALLOCATION & 1;
    bool wants_places = kinds & (1 << EVENT_EXCEPTION | 1 << EVENT_FAILED_LOAD);
    struct error *error =
        start(stream, &stream->main,
              (struct session_request){event_decoder_keywords(kinds),
                                       wants_allocations || wants_places ? LEVEL_VERBOSE : LEVEL_INFORMATION,
                                       wants_allocations});
    if (!error && wants_places && !(kinds & STREAM_IS_STARTING))
        error = start(stream, &stream->names, (struct session_request){.level = 1, .ends_with_rundown = true});
    /* The answer comes once events are being kept. The thread that starts the runtime waits for at most a second. */
    struct pollfd answer = {stream->main.descriptor, POLLIN};
    if (!error && poll(&answer, 1, ANSWER_MILLISECONDS) == 0)
        sink->lose(sink->context, process_id(process), 0);
    if (error)
        close_stream(stream);
    *out = error ? NULL : stream;
    return error;
}

static struct error *take_bytes(struct session *session, const uint8_t *bytes, size_t length)
{
    size_t part = smaller(length, sizeof session->answer - session->answered);
    memcpy(session->answer + session->answered, bytes, part);
    session->answered += part;
    if (part && session->answered == sizeof session->answer)
        TRY(diagnostics_read_answer(session->answer, &session->id));
    return nettrace_feed(&session->trace, bytes + part, length - part);
}

static struct error *read_session(struct stream *stream, struct session *session)
{
    uint8_t bytes[READ_SIZE];
    ssize_t length = 0;
    for (int count = 0; count < MOST_READS && (length = read(session->descriptor, bytes, sizeof bytes)) > 0; count++) {
        session->last_news = clock_now();
        TRY(take_bytes(session, bytes, length));
    }
    if (!length || (length < 0 && errno != EAGAIN && errno != EINTR)) {
        end(session);
        if (session->trace.is_over)
            return NULL;
        return error_new(session->id ? "its stream has broken off, so its last events are missing"
                                     : "it has refused a session");
    }
    if (clock_now() - session->last_news > QUIET)
        nettrace_flush(&session->trace);
    if (session->should_stop && session->id && session->stopper < 0) /* which fails if it is ending by itself */
        error_free(diagnostics_stop(stream->process, session->id, &session->stopper));
    return NULL;
}

static struct error *poll_stream(void *state, bool *is_over)
{
    struct stream *stream = state;
    if (stream->names.descriptor >= 0) {
        struct error *error = read_session(stream, &stream->names);
        if (error || clock_now() - stream->names.last_news > RUNDOWN_PATIENCE)
            end(&stream->names);
        error_free(error);
        return NULL;
    }
    struct error *error = read_session(stream, &stream->main);
    if (stream->main.trace.lost)
        stream->decoder.sink.lose(stream->decoder.sink.context, stream->decoder.process, stream->main.trace.lost);
    stream->main.trace.lost = 0;
    *is_over = stream->main.descriptor < 0;
    return error;
}

static void stop_stream(void *state)
{
    ((struct stream *)state)->main.should_stop = true;
}

/* From .NET 9 the managed code that throws calls the runtime by name, with a reference to the exception. Before that,
 * the function that notes a thread's last exception is known by what it would log. */
void dotnet_find_sites(struct managed_sites *sites)
{
    sites_add_named(sites, "coreclr_shutdown_2", (struct managed_site){"dotnet-present"});
    struct managed_site site = {"dotnet-throw", sites_listed_function(sites, "AppendExceptionStackFrame", WORD_BYTES),
                                .arguments = {SITE_PARAMETER(0), SITE_CONSTANT(1)}};
    if (!site.function)
        site = (struct managed_site){site.name,
                                     sites_function_with_text(sites, "in Thread::SetLastThrownObject: obj = %p\n"),
                                     .arguments = {SITE_PARAMETER(1), SITE_CONSTANT(0)}};
    sites_add(sites, site);
}

static bool is_machinery(const struct managed_frame *frame)
{
    return frame->is_library;
}

static const char always[] = "dotnet-present";

const struct managed_events dotnet_events = {
    always,
    {always, always, always, always, always, always, always, always, always},
    .is_machinery = is_machinery,
    .stream = &(const struct managed_stream){open_stream, poll_stream, stop_stream, close_stream},
};
