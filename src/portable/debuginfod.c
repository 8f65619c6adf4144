#include "portable/debuginfod.h"

#include "base/child_program.h"
#include "base/embedded.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

extern const struct packed_file portable_helpers[];

/* `build_id` may be NULL. */
static struct error *run_helper(const char *build_id, struct text *answer)
{
    SCOPED(text_free) struct text contents = {0};
    embedded_unpack(portable_helpers, "debuginfod_helper", &contents);
    SCOPED(descriptor_close) int program = memfd_create("fathom-debuginfod", MFD_CLOEXEC);
    int ends[2];
    if (program < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_bare(errno);
    SCOPED(descriptor_close) int reader = ends[0];
    SCOPED(descriptor_close) int writer = ends[1];
    TRY(file_write(program, "the helper", contents.bytes, contents.length));
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    pid_t helper = 0;
    TRY(child_program_start((const char *[]){path, build_id, NULL}, STDIN_FILENO, writer, &helper));
    descriptor_close(&writer);
    struct error *error = file_read_descriptor(reader, "the helper", (size_t)2 * PATH_MAX, answer);
    descriptor_close(&reader);
    child_program_wait(helper);
    return error;
}

/* The library's own arguments and result: a descriptor, or a negative errno value. The id is in hexadecimal. */
static int find_debuginfo(void *client, const char *build_id, int length, char **path)
{
    (void)client;
    if (length || path)
        return -EINVAL;
    SCOPED(text_free) struct text answer = {0};
    struct error *error = run_helper(build_id, &answer);
    bool has_answer = !error && answer.length;
    error_free(error);
    if (!has_answer)
        return -EIO;
    if (answer.bytes[0] != '0')
        return -(int)strtol(answer.bytes, NULL, 10);
    int file = file_open_regular(AT_FDCWD, answer.bytes + 1, 0);
    return file < 0 ? -errno : file;
}

static void *begin(void)
{
    static char client;
    return &client;
}

static void end(void *client)
{
    (void)client;
}

const struct built_in_symbol *debuginfod_stand_in(void)
{
    static const struct built_in_symbol symbols[] = {
        {"debuginfod_begin", begin}, {"debuginfod_find_debuginfo", find_debuginfo}, {"debuginfod_end", end}, {0}};
    static atomic_bool is_present;
    if (!is_present) {
        SCOPED(text_free) struct text answer = {0};
        error_free(run_helper(NULL, &answer));
        is_present = answer.length > 0;
    }
    return is_present ? symbols : NULL;
}
