#include "managed/dotnet/diagnostics.h"

#include "base/cursor.h"
#include "base/file.h"
#include "target/process/process.h"
#include "target/process/procfs.h"
#include "target/space.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { HEADER_SIZE = 20, SET_EVENT_PIPE = 2, STOP_TRACING = 1, COLLECT_TRACING_2 = 3, ANSWER_OK = 0x00ff };
enum { FORMAT_NETTRACE = 1, BUFFER_MEGABYTES = 32 };

static const char magic[] = "DOTNET_IPC_V1";

static const char *temporary_folder(const struct text *environment)
{
    for (size_t at = 0; at < environment->length; at += strlen(environment->bytes + at) + 1)
        if (string_starts_with(environment->bytes + at, "TMPDIR=/"))
            return environment->bytes + at + strlen("TMPDIR=");
    return "/tmp";
}

/* The process chooses the path, so nothing is sent unless it is the one that listens there. */
static struct error *connect_to(struct process *process, int *out)
{
    SCOPED(text_free) struct text status = {0};
    SCOPED(text_free) struct text environment = {0};
    SCOPED(text_free) struct text path = {0};
    int directory = process_directory(process);
    TRY(procfs_read(directory, "status", &status));
    TRY(procfs_read_living(directory, "environ", &environment));
    text_format(&path, "%s/dotnet-diagnostic-%d-%" PRIu64 "-socket", temporary_folder(&environment),
                procfs_inner_id(&status), procfs_start_time(directory));
    SCOPED(descriptor_close) int place = target_fs_find_socket(space_target_fs(process_space(process)), path.bytes);
    if (place < 0)
        return error_advise(error_system(errno, "cannot open %s", path.bytes),
                            "is the process run with DOTNET_EnableDiagnostics=0?");
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", place);
    *out = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer = {0};
    if (*out < 0 || connect(*out, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(*out, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return error_system(errno, "cannot connect to %s", path.bytes);
    return peer.pid == process_id(process) ? NULL : error_new("another process listens on %s", path.bytes);
}

static void add_integer(struct text *out, uint64_t value, size_t size)
{
    text_append(out, &value, size);
}

static struct error *ask(struct process *process, uint8_t command, const struct text *payload, int *out)
{
    SCOPED(text_free) struct text message = {0};
    text_append(&message, magic, sizeof magic);
    add_integer(&message, HEADER_SIZE + payload->length, 2);
    add_integer(&message, SET_EVENT_PIPE | command << 8, 4);
    text_append(&message, payload->bytes, payload->length);
    struct error *error = connect_to(process, out);
    if (!error && send(*out, message.bytes, message.length, MSG_NOSIGNAL) != (ssize_t)message.length)
        error = error_system(errno, "cannot write to its socket");
    if (error)
        descriptor_close(out);
    return error;
}

struct error *diagnostics_start(struct process *process, struct session_request request, int *out)
{
    static const char provider[] = "Microsoft-Windows-DotNETRuntime";
    SCOPED(text_free) struct text payload = {0};
    add_integer(&payload, BUFFER_MEGABYTES, 4);
    add_integer(&payload, FORMAT_NETTRACE, 4);
    add_integer(&payload, request.ends_with_rundown, 1);
    add_integer(&payload, 1, 4); /* provider */
    add_integer(&payload, request.keywords, 8);
    add_integer(&payload, request.level, 4);
    add_integer(&payload, sizeof provider, 4);
    for (size_t index = 0; index < sizeof provider; index++)
        add_integer(&payload, provider[index], 2);
    add_integer(&payload, 0, 4); /* no filter */
    return ask(process, COLLECT_TRACING_2, &payload, out);
}

struct error *diagnostics_read_answer(const uint8_t answer[SESSION_ANSWER_SIZE], uint64_t *session)
{
    struct cursor cursor = cursor_over(answer, SESSION_ANSWER_SIZE);
    bool is_answer = !memcmp(cursor_take(&cursor, sizeof magic), magic, sizeof magic);
    is_answer &= cursor_integer(&cursor, 2) == SESSION_ANSWER_SIZE;
    is_answer &= (uint16_t)cursor_integer(&cursor, 4) == ANSWER_OK;
    *session = cursor_integer(&cursor, 8);
    return is_answer ? NULL : error_new("it has refused a session");
}

struct error *diagnostics_stop(struct process *process, uint64_t session, int *out)
{
    SCOPED(text_free) struct text payload = {0};
    add_integer(&payload, session, 8);
    return ask(process, STOP_TRACING, &payload, out);
}
