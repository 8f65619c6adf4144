#include "diagnose/kernel/log.h"

#include "base/clock.h"
#include "base/file.h"
#include "render/json.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { RECORD_SIZE = 8192, JSON_VERSION = 1, LEVELS = 8 };

struct message {
    uint64_t priority, sequence, microseconds;
    const char *text; /* in which the kernel has escaped all but printable ASCII */
};

/* PRIORITY,SEQUENCE,TIME,FLAGS;TEXT, and further lines about the device. */
static struct message parse(char *record)
{
    struct message message = {0};
    uint64_t *const fields[] = {&message.priority, &message.sequence, &message.microseconds};
    *strchrnul(record, '\n') = '\0';
    for (size_t index = 0; index < COUNT_OF(fields); index++)
        *fields[index] = strtoull(record + (*record == ','), &record, 10);
    message.text = strchr(record, ';') ? strchr(record, ';') + 1 : "";
    return message;
}

static struct error *show(const struct log_request *request, const struct message *message)
{
    static const char *const levels[LEVELS] = {"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"};
    const char *level = levels[message->priority % LEVELS];
    SCOPED(text_free) struct text line = {0};
    if (request->wants_json) {
        struct json json = {.text = &line};
        json_open_object(&json, NULL);
        json_integer(&json, "version", JSON_VERSION);
        json_integer(&json, "sequence", (int64_t)message->sequence);
        json_integer(&json, "microseconds", (int64_t)message->microseconds);
        json_integer(&json, "facility", (int64_t)(message->priority / LEVELS));
        json_string(&json, "level", level);
        json_string(&json, "message", message->text);
        json_close_object(&json);
    } else {
        text_format(&line, "[%5" PRIu64 ".%06" PRIu64 "] %-7s %s", message->microseconds / 1000000,
                    message->microseconds % 1000000, level, message->text);
    }
    text_add(&line, "\n");
    return file_write(request->output, request->output_name, line.bytes, line.length);
}

struct reader {
    int log;
    uint64_t expected; /* the next sequence number, or 0 before the first message */
    bool was_overtaken, is_empty;
};

static struct error *copy_one(const struct log_request *request, struct reader *reader)
{
    char record[RECORD_SIZE + 1];
    ssize_t length = read(reader->log, record, RECORD_SIZE);
    reader->is_empty = length < 0 && errno == EAGAIN;
    if (length == 0)
        return error_new("/dev/kmsg is not the kernel's log here; run this on the host");
    if (length < 0) {
        reader->was_overtaken |= errno == EPIPE;
        return errno == EAGAIN || errno == EPIPE ? NULL : error_system(errno, "cannot read /dev/kmsg");
    }
    record[length] = '\0';
    struct message message = parse(record);
    if (reader->expected && message.sequence > reader->expected)
        warn_user(&request->warner, "%" PRIu64 " messages were overwritten unread; boot with a larger log_buf_len",
                  message.sequence - reader->expected);
    else if (reader->was_overtaken)
        warn_user(&request->warner, "messages were overwritten unread; boot with a larger log_buf_len");
    reader->was_overtaken = false;
    reader->expected = message.sequence + 1;
    return show(request, &message);
}

static struct error *follow(const struct log_request *request, int log, int signals)
{
    struct reader reader = {log};
    uint64_t deadline = request->duration ? clock_now() + request->duration : UINT64_MAX;
    for (uint64_t now; (now = clock_now()) < deadline;) {
        TRY(copy_one(request, &reader));
        if (reader.is_empty && !request->follows)
            break;
        struct pollfd watched[] = {{signals, POLLIN}, {request->output}, {log, POLLIN}};
        struct timespec timeout = clock_span(reader.is_empty ? smaller(deadline - now, SECOND) : 0);
        if (ppoll(watched, COUNT_OF(watched), &timeout, NULL) > 0 && (watched[0].revents || watched[1].revents))
            break;
    }
    return NULL;
}

struct error *kernel_log_copy(const struct log_request *request)
{
    SCOPED(descriptor_close) int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log < 0)
        return error_advise(error_system(errno, "cannot open the kernel's log, /dev/kmsg"),
                            "that needs root with CAP_SYSLOG, outside a container");
    if (request->skips_old && lseek(log, 0, SEEK_END) < 0)
        return error_system(errno, "cannot skip to the end of /dev/kmsg");
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    SCOPED(descriptor_close) int signals = signalfd(-1, &set, SFD_CLOEXEC);
    return signals < 0 ? error_system(errno, "cannot watch for signals") : follow(request, log, signals);
}
