#include "target/process/wrapper.h"

#include "base/executable.h"
#include "base/file.h"
#include "target/process/procfs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

enum { LARGEST_SCRIPT = 1 << 20 };

#define EXECS                                                                                                          \
    "@(env|nice|nohup|taskset|chrt|ionice|numactl|setarch|setsid|stdbuf|prlimit|setpriv|choom|uclampset|cgexec)"
#define FORKS "@(timeout|time|xargs|flock|sudo|su|runuser|unshare|nsenter|chroot|watch|make)"
#define SHELLS "@(sh|dash|bash|ash|ksh|ksh93|mksh|zsh)"

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static struct strings read_command(struct process *process, struct arena *arena)
{
    SCOPED(text_free) struct text line = {0};
    struct strings words = {0};
    error_free(procfs_read_living(process_directory(process), "cmdline", &line));
    for (size_t next = 0; next < line.length; next += strlen(line.bytes + next) + 1)
        VECTOR_PUSH(arena, &words, arena_string(arena, line.bytes + next));
    return words;
}

/* Whether `line` ends in a command that is `exec` and a program, and not a mere redirection. */
static bool ends_in_exec(char *line)
{
    const char *program = NULL;
    bool is_first = true; /* word of a command */
    bool follows_exec = false;
    for (char *rest = NULL, *word = strtok_r(line, " \t", &rest); word && *word != '#';
         word = strtok_r(NULL, " \t", &rest)) {
        if (is_first && !matches("@(fi|esac|}|;;)?(;)", word))
            program = NULL;
        if (follows_exec && !matches("*([0-9])[<>]*", word))
            program = word;
        follows_exec = is_first && string_equals(word, "exec");
        is_first = matches("@(*;|&&|then|else|{)", word) ||
                   (is_first && !follows_exec && matches("@(+([A-Za-z0-9_])=*|*[)])", word));
    }
    return program;
}

/* Lines that only close a compound command, or exit, do not count. */
static bool script_ends_in_exec(char *text)
{
    for (char *joint = text; (joint = strstr(joint, "\\\n"));)
        memset(joint, ' ', 2);
    char *last = NULL;
    for (char *line = NULL; (line = strsep(&text, "\n"));) {
        line += strspn(line, " \t");
        if (*line && *line != '#' && !matches("@(fi|esac|}|;;|exit|exit +([0-9$?]))*([ \t])", line))
            last = line;
    }
    return last && ends_in_exec(last);
}

static enum wrapper judge_shell(const char *shell, const struct strings *words, struct arena *arena)
{
    bool is_inline = false;
    VECTOR_EACH(word, words) {
        if (**word == '-') {
            is_inline |= matches("-*([a-z])c*([a-z])", *word);
            continue;
        }
        /* bash runs a lone command in its own place. One with a slash in it is no built-in. */
        if (is_inline && string_equals(shell, "bash") && !strpbrk(*word, ";&|<>()`\n") &&
            memchr(*word, '/', strcspn(*word, " =")))
            return WRAPPER_EXECS;
        SCOPED(text_free) struct text script = {0};
        SCOPED(descriptor_close) int file = is_inline ? -1 : file_open_regular(AT_FDCWD, *word, 0);
        if (is_inline)
            text_add(&script, *word);
        else if (file >= 0)
            error_free(file_read_descriptor(file, *word, LARGEST_SCRIPT, &script));
        return script_ends_in_exec(arena_string(arena, text_string(&script))) ? WRAPPER_EXECS : WRAPPER_FORKS;
    }
    return WRAPPER_NONE;
}

enum wrapper wrapper_of(struct process *process)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct strings words = read_command(process, &arena);
    if (!words.count)
        return WRAPPER_NONE;
    const char *name = basename(words.items[0]);
    const struct strings arguments = {words.items + 1, words.count - 1};
    if (matches(SHELLS, name))
        return judge_shell(name, &arguments, &arena);
    if (matches(EXECS, name))
        VECTOR_EACH(word, &arguments)
            if (executable_find(*word, &arena))
                return WRAPPER_EXECS;
    return matches(FORKS, name) ? WRAPPER_FORKS : WRAPPER_NONE;
}
