#include "cli/dtrace_request.h"

#include "base/file.h"
#include "base/path.h"
#include "cli/messages.h"
#include "tools/dump/dump.h"
#include "trace/preprocess.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool terminal_shows_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t index = 0; index < COUNT_OF(variables); index++) {
        const char *locale = getenv(variables[index]);
        if (locale && locale[0])
            return (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8")) && isatty(STDOUT_FILENO);
    }
    return false;
}

/* DTRACE_OPT_BUFSIZE=8m is -x bufsize=8m, as in Oracle's DTrace. */
static struct error *set_options_from_environment(struct options *options, struct arena *arena)
{
    static const char prefix[] = "DTRACE_OPT_";
    for (char **variable = environ; *variable; variable++) {
        if (!string_starts_with(*variable, prefix))
            continue;
        char *value = arena_string(arena, *variable + strlen(prefix));
        char *name = strsep(&value, "=");
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        TRY(error_prefix(options_set(options, arena, name, value && value[0] ? value : NULL, false), "%s", *variable));
    }
    return NULL;
}

static struct error *set_options(struct dtrace_flags *flags, struct arena *arena)
{
    struct options *options = &flags->request.options;
    *options = options_default();
    options->utf8 = !flags->request.output_path && terminal_shows_utf8();
    TRY(set_options_from_environment(options, arena));
    VECTOR_EACH(setting, &flags->settings)
        TRY(options_set(options, arena, setting->name, setting->value, false));
    options->command_line_ended = true;

    VECTOR_EACH(change, &options->environment) {
        char *value = arena_string(arena, *change);
        const char *name = strsep(&value, "=");
        if (value ? setenv(name, value, true) : unsetenv(name))
            return error_new("cannot change %s in the environment", name);
    }
    return NULL;
}

static struct error *read_script(struct script *script, struct arena *arena)
{
    SCOPED(text_free) struct text text = {0};
    if (string_equals(script->path, "-"))
        script->path = "/dev/stdin";
    /* It is not opened by that name, which fails for a socket and for another user's pipe. */
    if (string_equals(script->path, "/dev/stdin"))
        TRY(file_read_descriptor(STDIN_FILENO, script->path, SCRIPT_SIZE_LIMIT, &text));
    else
        TRY(path_read(script->path, PATH_UNPLANTED, SCRIPT_SIZE_LIMIT, &text));
    script->text = arena_copy(arena, text.bytes, text.length);
    script->length = text.length;
    return NULL;
}

struct error *with_some_tag(struct error *error)
{
    if (error && !error->tag && (error->excerpt || !error->number))
        error->tag = "D_UNKNOWN";
    return error;
}

static struct error *read_scripts(struct trace_request *request, struct arena *arena)
{
    VECTOR_EACH(script, &request->scripts) {
        if (!script->path)
            continue;
        TRY(read_script(script, arena));
        if (request->options.cpp)
            TRY(with_some_tag(preprocess(script, &request->options, arena)));
    }
    return NULL;
}

struct error *dtrace_prepare(struct dtrace_flags *flags, struct arena *arena)
{
    struct trace_request *request = &flags->request;
    if (flags->refusal)
        return error_new("%s", flags->refusal);
    request->program_name = messages_program();
    request->warner = messages_warner;
    request->warner.wants_all = flags->in_detail;
    request->dump = dump_at_probe;
    request->explains_engines = flags->in_detail;
    TRY(set_options(flags, arena));
    return read_scripts(request, arena);
}
