#include "trace/preprocess.h"

#include "base/child_program.h"
#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

/* As dtrace(1) defines it: -D__Linux_6_1_0 and the like. */
static const char *release_macro(struct arena *arena)
{
    struct utsname system = {0};
    uname(&system);
    char *flag = arena_format(arena, "-D__%s_%s", system.sysname, system.release);
    for (char *next = flag + strlen("-D"); *next; next++)
        if (!isalnum((unsigned char)*next))
            *next = '_';
    return flag;
}

static struct strings command_for(const struct script *script, const struct options *options, struct arena *arena)
{
    static const char *const fixed[] = {
        "-D__FATHOM__=1", "-D__SUNW_D=1", "-D__SUNW_D_64=1", "-D__SUNW_D_VERSION=0x02000000",
        "-U__GNUC__",               /* so that system headers keep to standard C */
        "-Ulinux",        "-Uunix", /* which are fair names in a script */
    };
    struct strings command = {0};
    VECTOR_PUSH(arena, &command, options->cpppath);
    for (size_t index = 0; index < COUNT_OF(fixed); index++)
        VECTOR_PUSH(arena, &command, fixed[index]);
    VECTOR_PUSH(arena, &command, release_macro(arena));
    /* cpp reads a copy, and so cannot tell for itself which headers lie beside the script. */
    VECTOR_PUSH(arena, &command, "-iquote");
    VECTOR_PUSH(arena, &command, dirname(arena_string(arena, script->path)));
    VECTOR_EACH(argument, &options->cpp_arguments)
        VECTOR_PUSH(arena, &command, *argument);
    VECTOR_PUSH(arena, &command, "-");
    VECTOR_PUSH(arena, &command, NULL);
    return command;
}

/* Without __GNUC__, glibc's first header defines attributes away, and with them the layout of such as epoll_event. It
 * is left to be read again, so that the script can still choose its features. */
static const char keep_attributes[] = "#if defined __has_include\n#if __has_include(<features.h>)\n"
                                      "#include <features.h>\n#undef _FEATURES_H\n#undef __attribute__\n"
                                      "#endif\n#endif\n";

/* The script under its own name, without the byte-order mark and the #! that cpp would trip over. */
static void make_copy(const struct script *script, struct text *copy)
{
    if (strstr(script->text, "include"))
        text_add(copy, keep_attributes);
    text_add(copy, "#line 1 \"");
    for (const char *next = script->path; *next; next++) {
        if (*next == '"' || *next == '\\' || *next == '\n')
            text_format(copy, "\\%03o", *next);
        else
            text_append(copy, next, 1);
    }
    text_add(copy, "\"\n");
    const char *start = script->text;
    if (string_starts_with(start, "\xef\xbb\xbf"))
        start += 3;
    if (string_starts_with(start, "#!"))
        start += strcspn(start, "\n");
    text_append(copy, start, script->text + script->length - start);
}

static struct error *open_copy(const struct script *script, int *out)
{
    SCOPED(text_free) struct text copy = {0};
    make_copy(script, &copy);
    *out = memfd_create("script", MFD_CLOEXEC);
    if (*out < 0)
        return error_system(errno, "cannot copy %s for cpp", script->path);
    TRY(file_write(*out, "a copy of the script", copy.bytes, copy.length));
    return lseek(*out, 0, SEEK_SET) == 0 ? NULL : error_system(errno, "cannot copy %s for cpp", script->path);
}

static struct error *run_cpp(const char *const *command, int input, struct text *out)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(errno, "cannot make a pipe for %s", command[0]);
    SCOPED(descriptor_close) int reader = ends[0];
    SCOPED(descriptor_close) int writer = ends[1];
    pid_t cpp = 0;
    TRY(error_advise(child_program_start(command, input, writer, &cpp),
                     "install cpp, or name one with -x cpppath=PATH"));
    descriptor_close(&writer);
    struct error *error = file_read_descriptor(reader, "the preprocessed script", SCRIPT_SIZE_LIMIT, out);
    if (error)
        kill(cpp, SIGKILL);
    descriptor_close(&reader);
    return child_program_wait(cpp) ? error : error_first(error, error_new("the preprocessor failed"));
}

struct error *preprocess(struct script *script, const struct options *options, struct arena *arena)
{
    SCOPED(descriptor_close) int input = -1;
    TRY(open_copy(script, &input));
    SCOPED(text_free) struct text output = {0};
    TRY(error_prefix(run_cpp(command_for(script, options, arena).items, input, &output), "%s", script->path));
    script->text = arena_copy(arena, output.bytes, output.length);
    script->length = output.length;
    return NULL;
}
