#include "cli/provider_files.h"

#include "base/file.h"
#include "providers/definition.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *choose_output(const struct provider_file_request *request, struct arena *arena, const char **out)
{
    const char *slash = strrchr(request->script_path, '/');
    const char *name = slash ? slash + 1 : request->script_path;
    bool is_header = request->kind == PROVIDER_FILE_HEADER;
    if (request->output)
        *out = request->output;
    else if (string_ends_with(name, ".d"))
        *out = arena_format(arena, "%.*s%c", (int)strlen(name) - 1, name, is_header ? 'h' : 'o');
    else if (is_header)
        return error_new("%s does not end in .d; name the header with -o", request->script_path);
    else
        *out = "d.out";
    return NULL;
}

static bool is_same_file(const char *first_path, const char *second_path)
{
    struct stat first;
    struct stat second;
    return stat(first_path, &first) == 0 && stat(second_path, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static struct error *check_inputs(const struct provider_file_request *request, const char *output)
{
    bool is_input = is_same_file(request->script_path, output);
    VECTOR_EACH(object, &request->objects) {
        if (access(*object, R_OK) < 0)
            return error_system(errno, "cannot read %s", *object);
        is_input |= is_same_file(*object, output);
    }
    return is_input ? error_new("the output would replace the input %s; name another with -o", output) : NULL;
}

static struct error *write_to(const char *path, int flags, const char *name, const struct text *contents)
{
    SCOPED(descriptor_close) int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (file < 0)
        return error_system(errno, "cannot create %s", name);
    return file_write(file, name, contents->bytes, contents->length);
}

/* make would take half a file for a finished one. A device or a link, such as /dev/stdout, must not be replaced. */
static struct error *write_whole(const char *path, const struct text *contents, struct arena *arena)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_to(path, O_TRUNC, path, contents);
    const char *unfinished = arena_format(arena, "%s.%d.part", path, getpid());
    struct error *error = write_to(unfinished, O_EXCL, path, contents);
    if (!error && rename(unfinished, path) < 0)
        error = error_system(errno, "cannot create %s", path);
    if (error)
        unlink(unfinished);
    return error;
}

struct error *provider_file_write(const struct provider_file_request *request)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *output = "";
    struct defined_probes probes = {0};
    TRY(choose_output(request, &arena, &output));
    TRY(check_inputs(request, output));
    TRY(definition_parse(request->script_path, request->script, &arena, &probes));

    SCOPED(text_free) struct text contents = {0};
    if (request->kind == PROVIDER_FILE_HEADER)
        definition_write_header(&probes, &contents);
    else
        definition_write_object(&probes, &contents);
    return write_whole(output, &contents, &arena);
}
