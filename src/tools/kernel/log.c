#include "tools/kernel/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "output/json/json.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { RECORD_SIZE = 8192, JSON_VERSION = 1 };

static const char not_the_log[] = "/dev/kmsg is not the kernel's log here; run this on the host";

/* PRIORITY,SEQUENCE,TIME,FLAGS;TEXT, and further lines about the device. */
static struct kernel_message parse(char *record)
{
    struct kernel_message message = {0};
    uint64_t *const fields[] = {&message.priority, &message.sequence, &message.microseconds};
    *strchrnul(record, '\n') = '\0';
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        *fields[index] = strtoull(record + (*record == ','), &record, 10);
    message.text = strchr(record, ';') ? strchr(record, ';') + 1 : "";
    return message;
}

void kernel_log_add_line(const struct kernel_message *message, bool wants_json, struct text *out)
{
    static const char *const levels[MESSAGE_LEVELS] = {"emerg",   "alert",  "crit", "err",
                                                       "warning", "notice", "info", "debug"};
    const char *level = levels[message->priority % MESSAGE_LEVELS];
    if (wants_json) {
        struct json json = {.text = out};
        json_open_object(&json, NULL);
        json_integer(&json, "version", JSON_VERSION);
        json_integer(&json, "sequence", (int64_t)message->sequence);
        json_integer(&json, "microseconds", (int64_t)message->microseconds);
        json_integer(&json, "facility", (int64_t)(message->priority / MESSAGE_LEVELS));
        json_string(&json, "level", level);
        json_string(&json, "message", message->text);
        json_close_object(&json);
    } else {
        text_format(out, "[%5" PRIu64 ".%06" PRIu64 "] %-7s %s", message->microseconds / 1000000,
                    message->microseconds % 1000000, level, message->text);
    }
    text_add(out, "\n");
}

struct error *kernel_log_read(struct kernel_reader *reader, bool wants_json, struct text *out)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct kernel_messages messages = {0};
    TRY(message_ring_read(reader, &arena, &messages));
    VECTOR_EACH(message, &messages)
        kernel_log_add_line(message, wants_json, out);
    return NULL;
}

struct reader {
    int log, output;
    uint64_t expected; /* the next sequence number, or 0 before the first message */
    bool was_overtaken, is_empty;
};

static struct error *copy_one(const struct log_request *request, struct reader *reader)
{
    char record[RECORD_SIZE + 1];
    ssize_t length = read(reader->log, record, RECORD_SIZE);
    reader->is_empty = length < 0 && errno == EAGAIN;
    if (length == 0)
        return error_new("%s", not_the_log);
    if (length < 0) {
        reader->was_overtaken |= errno == EPIPE;
        return errno == EAGAIN || errno == EPIPE ? NULL : error_system(errno, "cannot read /dev/kmsg");
    }
    record[length] = '\0';
    struct kernel_message message = parse(record);
    if (reader->expected && message.sequence > reader->expected)
        warn_user(&request->warner, "%" PRIu64 " messages were overwritten unread; boot with a larger log_buf_len",
                  message.sequence - reader->expected);
    else if (reader->was_overtaken)
        warn_user(&request->warner, "messages were overwritten unread; boot with a larger log_buf_len");
    reader->was_overtaken = false;
    reader->expected = message.sequence + 1;
    SCOPED(text_free) struct text line = {0};
    kernel_log_add_line(&message, request->wants_json, &line);
    return file_write(reader->output, request->output_path ?: "standard output", line.bytes, line.length);
}

static struct error *copy_messages(const struct log_request *request, int log, int output, int signals)
{
    struct reader reader = {log, output};
    uint64_t deadline = request->duration ? clock_now() + request->duration : UINT64_MAX;
    for (uint64_t now; (now = clock_now()) < deadline;) {
        TRY(copy_one(request, &reader));
        if (reader.is_empty && !request->follows)
            break;
        struct pollfd watched[] = {{signals, POLLIN}, {output}, {log, POLLIN}};
        struct timespec timeout = clock_span(reader.is_empty ? smaller(deadline - now, SECOND) : 0);
        if (ppoll(watched, COUNT_OF(watched), &timeout, NULL) > 0 && (watched[0].revents || watched[1].revents))
            break;
    }
    return NULL;
}

/* A read of the real log never gives end-of-file, but a container may have put a plain file in its place. */
static struct error *open_log(bool skips_old, int *out)
{
    *out = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*out < 0)
        return error_advise(error_system(errno, "cannot open the kernel's log, /dev/kmsg"),
                            "that needs root with CAP_SYSLOG, outside a container");
    char record[RECORD_SIZE];
    if (read(*out, record, sizeof record) == 0)
        return error_new("%s", not_the_log);
    return lseek(*out, 0, skips_old ? SEEK_END : SEEK_SET) < 0 ? error_system(errno, "cannot seek in /dev/kmsg") : NULL;
}

struct error *kernel_log_copy(const struct log_request *request)
{
    SCOPED(descriptor_close) int log = -1;
    SCOPED(descriptor_close) int file = -1;
    TRY(open_log(request->skips_old, &log));
    /* Opening a pipe waits for its reader, so signals are not blocked until that is over. */
    if (request->output_path)
        TRY(path_open_output(request->output_path, O_TRUNC, &file));
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    SCOPED(descriptor_close) int signals = signalfd(-1, &set, SFD_CLOEXEC);
    return signals < 0 ? error_system(errno, "cannot watch for signals")
                       : copy_messages(request, log, request->output_path ? file : STDOUT_FILENO, signals);
}
