#include "output/destination.h"

#include "base/blocking.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe that someone at a terminal has set up probably ends there, through grep or tee. */
static bool reaches_terminal(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || S_ISREG(status.st_mode))
        return false;
    return isatty(descriptor) || (!S_ISCHR(status.st_mode) && (isatty(STDERR_FILENO) || isatty(STDIN_FILENO)));
}

static struct error *open_sink(const char *path, struct sink *out)
{
    int descriptor = STDOUT_FILENO;
    if (path)
        TRY(path_open_output(path, O_APPEND, &descriptor));
    struct text name = {0};
    text_add(&name, path ? path : "standard output");
    *out = (struct sink){descriptor, text_take(&name), reaches_terminal(descriptor)};
    return NULL;
}

static void close_sink(struct sink *sink)
{
    if (sink->name && sink->descriptor != STDOUT_FILENO)
        close(sink->descriptor);
    free(sink->name);
}

static void switch_to(struct destination *destination, struct sink sink)
{
    if (destination->current.name != destination->first.name)
        close_sink(&destination->current);
    destination->current = sink;
}

struct error *destination_open(const char *path, struct destination *out)
{
    TRY(open_sink(path, &out->first));
    out->current = out->first;
    return NULL;
}

void destination_close(struct destination *destination)
{
    switch_to(destination, destination->first);
    close_sink(&destination->first);
    *destination = (struct destination){0};
}

struct error *destination_write(struct destination *destination, struct text *text)
{
    const struct sink *sink = &destination->current;
    struct error *error = blocking_write(sink->descriptor, sink->name, text->bytes, text->length);
    text_truncate(text, 0);
    return error;
}

struct error *destination_reopen(struct destination *destination, const char *path)
{
    struct sink sink = destination->first;
    if (path[0])
        TRY(open_sink(path, &sink));
    switch_to(destination, sink);
    return NULL;
}

struct error *destination_truncate(struct destination *destination)
{
    const struct sink *sink = &destination->current;
    struct stat status;
    if (fstat(sink->descriptor, &status) == 0 && !S_ISREG(status.st_mode))
        return NULL;
    if (ftruncate(sink->descriptor, 0) != 0 || lseek(sink->descriptor, 0, SEEK_SET) < 0)
        return error_system(errno, "cannot truncate %s", sink->name);
    return NULL;
}
