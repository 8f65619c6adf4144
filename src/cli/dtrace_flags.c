#include "cli/dtrace_flags.h"

#include "base/path.h"
#include "base/quantity.h"
#include "cli/shell_words.h"

#include <getopt.h>
#include <string.h>
#include <sys/stat.h>

enum { OPERAND = 1, FLAG_HELP = 256, FLAG_NAME, FLAG_CGROUP, FLAG_ALL };

/* The leading - has operands come back in their places, and the : tells a missing value from an unknown flag. */
static const char short_flags[] = "-:3:6:aAb:c:CD:ef:FGhHi:I:lL:m:n:o:p:P:qs:SU:vVwx:X:Z";

static const struct option long_flags[] = {
    {"help", no_argument, NULL, FLAG_HELP},
    {"name", required_argument, NULL, FLAG_NAME},
    {"cgroup", required_argument, NULL, FLAG_CGROUP},
    {"all", no_argument, NULL, FLAG_ALL},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static const struct {
    char letter;
    const char *option;
} aliases[] = {
    {'b', "bufsize"}, {'C', "cpp"},    {'D', "define"},      {'F', "flowindent"}, {'H', "cpphdrs"},
    {'I', "incdir"},  {'L', "libdir"}, {'q', "quiet"},       {'S', "verbose"},    {'U', "undef"},
    {'X', "stdc"},    {'Z', "zdefs"},  {'w', "destructive"},
};

/* Whether `flags` came from the #! line of the file at `path`. */
static bool is_interpreter_line(const char *flags, const char *path)
{
    enum { KERNEL_LINE_LIMIT = 256 };
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    SCOPED(text_free) struct text start = {0};
    /* What was read before the limit is all that is needed. */
    error_free(path_read(path, PATH_ANYONES, KERNEL_LINE_LIMIT, &start));
    const char *line = text_string(&start);
    return string_starts_with(line, "#!") && memmem(line, strcspn(line, "\n"), flags, strlen(flags));
}

/* The kernel passes all that follows the interpreter on a #! line as one word, with any carriage return. */
static struct error *gather_words(int count, char **words, struct arena *arena, struct strings *out)
{
    for (int index = 0; index < count; index++) {
        if (index == 1 && count > 2 && strpbrk(words[1], " \t\r") && is_interpreter_line(words[1], words[2]))
            TRY(shell_words_split(words[1], arena, out));
        else
            VECTOR_PUSH(arena, out, words[index]);
    }
    return NULL;
}

static struct error *choose_job(struct dtrace_flags *flags, enum dtrace_job job)
{
    if (flags->job >= DTRACE_HELP)
        return NULL;
    if (flags->job != DTRACE_RUN && flags->job != job && job < DTRACE_HELP)
        return error_new("only one of -l, -h and -G can be given");
    flags->job = job;
    return NULL;
}

static void add_setting(struct dtrace_flags *flags, struct arena *arena, const char *assignment)
{
    char *value = arena_string(arena, assignment);
    const char *name = strsep(&value, "=");
    VECTOR_PUSH(arena, &flags->settings, (struct dtrace_setting){name, value});
}

static struct error *add_command(struct trace_request *request, struct arena *arena, const char *command)
{
    struct strings words = {0};
    TRY(error_prefix(shell_words_split(command, arena, &words), "-c"));
    if (!words.count)
        return error_new("-c needs a command");
    VECTOR_PUSH(arena, &words, NULL);
    VECTOR_PUSH(arena, &request->targets, (struct trace_target){.command = (char *const *)words.items});
    return NULL;
}

static struct error *add_process(struct trace_request *request, struct arena *arena, const char *text)
{
    pid_t id = 0;
    /* Wrappers pass "-p 123" as one word, so the value can start with a blank. */
    if (!quantity_process(text + strspn(text, " \t"), &id))
        return error_new("-p takes one process id, not \"%s\"", text);
    VECTOR_PUSH(arena, &request->targets, (struct trace_target){.process = id});
    return NULL;
}

static struct error *set_once(const char **place, const char *flag, const char *value)
{
    if (*place)
        return error_new("%s can be given only once", flag);
    *place = value;
    return NULL;
}

static struct error *choose_data_model(struct dtrace_flags *flags, int first, const char *rest)
{
    if (!string_equals(rest, first == '3' ? "2" : "4"))
        return error_new("there is no flag -%c%s", first, rest);
    if (first == '3')
        flags->refusal = "-32 is not supported: Fathom has only the 64-bit data model";
    return NULL;
}

static struct error *unknown_flag(const char *word)
{
    if (optopt > 0 && optopt < FLAG_HELP && !string_starts_with(word, "--"))
        return error_new("there is no flag -%c", optopt);
    return error_new("there is no flag %s", word);
}

static struct error *add_alias(struct dtrace_flags *flags, struct arena *arena, int letter, const char *value,
                               const char *word)
{
    for (size_t index = 0; index < COUNT_OF(aliases); index++) {
        if (aliases[index].letter == letter) {
            bool takes_value = strchr(short_flags, letter)[1] == ':';
            VECTOR_PUSH(arena, &flags->settings,
                        (struct dtrace_setting){aliases[index].option, takes_value ? value : NULL});
            return NULL;
        }
    }
    return unknown_flag(word);
}

/* `word` is the argument in which getopt found it. */
static struct error *take_flag(struct dtrace_flags *flags, struct arena *arena, int letter, const char *value,
                               const char *word)
{
    static const char description_flags[] = "Pmfni"; /* in the order of enum description_field */
    struct trace_request *request = &flags->request;
    switch (letter) {
    case OPERAND:
        VECTOR_PUSH(arena, &request->arguments, value);
        return NULL;
    case 'P':
    case 'm':
    case 'f':
    case 'n':
    case 'i':
        VECTOR_PUSH(arena, &request->scripts,
                    (struct script){NULL, value, strlen(value), strchr(description_flags, letter) - description_flags});
        return NULL;
    case 's':
        VECTOR_PUSH(arena, &request->scripts, (struct script){.path = value, .last_field = FIELD_OF_NAME});
        return NULL;
    case 'c':
        return add_command(request, arena, value);
    case 'p':
        return add_process(request, arena, value);
    case FLAG_NAME:
        return set_once(&request->selector.name, "--name", value);
    case FLAG_CGROUP:
        return set_once(&request->selector.cgroup, "--cgroup", value);
    case FLAG_ALL:
        request->selector.is_all = true;
        return NULL;
    case 'o':
        request->output_path = value;
        return NULL;
    case 'x':
        add_setting(flags, arena, value);
        return NULL;
    case 'e':
        flags->compiles_only = true;
        return NULL;
    case 'v':
        flags->in_detail = true;
        return NULL;
    case 'a':
    case 'A':
        flags->refusal = arena_format(
            arena,
            "-%c is not supported: there is no anonymous tracing, since probes last only as long as their tracer",
            letter);
        return NULL;
    case '3':
    case '6':
        return choose_data_model(flags, letter, value);
    case 'l':
        return choose_job(flags, DTRACE_LIST);
    case 'h':
        return choose_job(flags, DTRACE_HEADER);
    case 'G':
        return choose_job(flags, DTRACE_OBJECT);
    case 'V':
        return choose_job(flags, DTRACE_VERSION);
    case FLAG_HELP:
        return choose_job(flags, DTRACE_HELP);
    case ':':
        if (optopt > FLAG_HELP)
            return error_new("%s needs a value", word);
        return strchr("36", optopt) ? unknown_flag(word) : error_new("-%c needs a value", optopt);
    default:
        return add_alias(flags, arena, letter, value, word);
    }
}

/* libtool gives every compiler -fPIC, which reads as a probe description. */
static void drop_compiler_flags(struct scripts *scripts)
{
    size_t kept = 0;
    VECTOR_EACH(script, scripts)
        if (script->path || script->last_field != FIELD_OF_FUNCTION ||
            (strcasecmp(script->text, "pic") != 0 && strcasecmp(script->text, "pie") != 0))
            scripts->items[kept++] = *script;
    scripts->count = kept;
}

static struct error *check_scripts(struct dtrace_flags *flags)
{
    struct scripts *scripts = &flags->request.scripts;
    if (flags->job == DTRACE_HEADER || flags->job == DTRACE_OBJECT) {
        drop_compiler_flags(scripts);
        bool has_files = scripts->count > 0;
        VECTOR_EACH(script, scripts)
            has_files &= script->path != NULL;
        if (!has_files)
            return error_new("-%c needs the file that defines a provider, given with -s",
                             flags->job == DTRACE_HEADER ? 'h' : 'G');
    }
    if (flags->job == DTRACE_RUN && !scripts->count && !flags->compiles_only && !flags->refusal)
        return error_new("no probes specified: give a program with -n or -s");
    return NULL;
}

struct error *dtrace_flags_gather(int count, char **words, struct arena *arena, struct dtrace_flags *out)
{
    struct strings all = {0};
    TRY(gather_words(count, words, arena, &all));
    *out = (struct dtrace_flags){0};
    VECTOR_PUSH(arena, &all, NULL);
    all.count--; /* getopt wants the NULL, but not in its count */
    optind = 0;
    for (;;) {
        size_t position = larger(optind, 1);
        int letter = getopt_long((int)all.count, (char *const *)all.items, short_flags, long_flags, NULL);
        if (letter < 0)
            break;
        TRY(take_flag(out, arena, letter, optarg ? optarg : "", all.items[position]));
    }
    for (size_t index = optind; index < all.count; index++)
        VECTOR_PUSH(arena, &out->request.arguments, all.items[index]);
    return NULL;
}

struct error *dtrace_flags_read(int count, char **words, struct arena *arena, struct dtrace_flags *out)
{
    TRY(dtrace_flags_gather(count, words, arena, out));
    return check_scripts(out);
}
