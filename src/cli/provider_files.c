#include "cli/provider_files.h"

#include "base/file.h"
#include "base/path.h"
#include "base/pending_file.h"
#include "cli/input_files.h"
#include "providers/definition/definition.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *choose_output(const struct provider_file_request *request, struct arena *arena, const char **out)
{
    const char *path = request->scripts.items[0];
    const char *name = basename(path);
    bool is_header = request->kind == PROVIDER_FILE_HEADER;
    if (request->output)
        *out = request->output;
    else if (string_ends_with(name, ".d"))
        *out = arena_format(arena, "%.*s%c", (int)strlen(name) - 1, name, is_header ? 'h' : 'o');
    else if (is_header)
        return error_new("%s does not end in .d; name the header with -o", path);
    else
        *out = "d.out";
    return NULL;
}

static struct error *check_inputs(const struct provider_file_request *request, const char *output)
{
    VECTOR_EACH(object, &request->objects)
        if (access(*object, R_OK) < 0)
            return error_system(errno, "cannot read %s", *object);
    TRY(input_files_check_output(&request->scripts, output, OUTPUT_REPLACES));
    return input_files_check_output(&request->objects, output, OUTPUT_REPLACES);
}

/* make would take half a file for a finished one. A device or a link, such as /dev/stdout, must not be replaced. */
static struct error *write_whole(const char *path, const struct text *contents)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return path_write(path, contents->bytes, contents->length);
    SCOPED(pending_file_close) struct pending_file file = {0};
    TRY(pending_file_open(path, 0666, &file));
    TRY(file_write(file.descriptor, path, contents->bytes, contents->length));
    return pending_file_publish(&file);
}

struct error *provider_file_write(const struct provider_file_request *request)
{
    SCOPED(arena_free) struct arena arena = {0};
    const char *output = "";
    struct defined_probes probes = {0};
    TRY(choose_output(request, &arena, &output));
    TRY(check_inputs(request, output));
    TRY(definition_parse(request->scripts.items[0], request->script, &arena, &probes));

    SCOPED(text_free) struct text contents = {0};
    if (request->kind == PROVIDER_FILE_HEADER)
        definition_write_header(&probes, &contents);
    else
        definition_write_object(&probes, &contents);
    return write_whole(output, &contents);
}
