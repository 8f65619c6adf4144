#include "cli/input_files.h"

#include "base/executable.h"
#include "base/path.h"

void input_files_add_program(struct strings *inputs, struct arena *arena, char *const *command, pid_t process)
{
    const char *path = NULL;
    if (command)
        path = executable_find(command[0], arena);
    else if (process)
        path = arena_format(arena, "/proc/%d/exe", process);
    if (path)
        VECTOR_PUSH(arena, inputs, path);
}

struct error *input_files_check_output(const struct strings *inputs, const char *output, enum output_manner manner)
{
    VECTOR_EACH(input, inputs)
        if (output && path_is_same_file(*input, output))
            return error_new("the output would %s the input %s; name another with -o",
                             manner == OUTPUT_APPENDS ? "be appended to" : "replace", *input);
    return NULL;
}
