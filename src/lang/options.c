#include "lang/options.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/spelling.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define KILOBYTE UINT64_C(1024)
#define MEGABYTE (1024 * KILOBYTE)

enum option_time { BEFORE_TRACING, BEFORE_SCRIPTS, ANY_TIME };

struct setting;

struct option {
    const char *name;
    struct error *(*set)(const struct setting *setting);
    size_t place; /* 1 more than the offset of its member; 0 if it has no job here, and is only checked */
    enum option_time time;
    uint64_t least, most; /* `most` is 0 where there is no bound */
    const char *words;    /* the choices, with | between them; a flag for cpp; or the reason for a refusal */
};

struct setting {
    const struct option *option;
    const char *value;
    void *member;
    struct arena *arena;
};

static struct error *wrong_value(const struct setting *setting, const char *wanted)
{
    if (!setting->value)
        return error_new("option %s needs a value: %s", setting->option->name, wanted);
    return error_new("option %s takes %s, not \"%s\"", setting->option->name, wanted, setting->value);
}

/* The position of `word` among the choices, or -1. */
static int find_choice(const char *choices, const char *word)
{
    for (int position = 0; word && *choices; position++) {
        size_t length = strcspn(choices, "|");
        if (strlen(word) == length && strncasecmp(choices, word, length) == 0)
            return position;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

static struct error *set_flag(const struct setting *setting)
{
    bool on = !setting->value || find_choice("yes|true|on|set|enable|enabled|1", setting->value) >= 0;
    if (!on && find_choice("no|false|off|unset|disable|disabled|0", setting->value) < 0)
        return wrong_value(setting, "yes or no");
    *(bool *)setting->member = on;
    return NULL;
}

/* For an enum whose values are in the order of the choices. */
static struct error *set_choice(const struct setting *setting)
{
    int position = find_choice(setting->option->words, setting->value);
    if (position < 0)
        return wrong_value(setting, setting->option->words);
    memcpy(setting->member, &position, sizeof position);
    return NULL;
}

/* For a bool that the second of two choices turns on. */
static struct error *set_either(const struct setting *setting)
{
    int position = find_choice(setting->option->words, setting->value);
    if (position < 0)
        return wrong_value(setting, setting->option->words);
    *(bool *)setting->member = position == 1;
    return NULL;
}

static const char *spell_number(struct arena *arena, uint64_t number, bool is_size)
{
    if (is_size && number >= MEGABYTE)
        return arena_format(arena, "%" PRIu64 "m", number / MEGABYTE);
    if (is_size && number >= KILOBYTE)
        return arena_format(arena, "%" PRIu64 "k", number / KILOBYTE);
    return arena_format(arena, "%" PRIu64, number);
}

static struct error *set_bounded(const struct setting *setting, uint64_t number, bool is_size)
{
    const struct option *option = setting->option;
    bool is_low = number < option->least;
    if (is_low || (option->most && number > option->most)) {
        SCOPED(arena_free) struct arena arena = {0};
        return error_new("option %s must be at %s %s, not %s", option->name, is_low ? "least" : "most",
                         spell_number(&arena, is_low ? option->least : option->most, is_size), setting->value);
    }
    *(uint64_t *)setting->member = number;
    return NULL;
}

static bool has_fraction(const struct setting *setting)
{
    return setting->value && strchr(setting->value, '.');
}

static struct error *set_size(const struct setting *setting)
{
    uint64_t bytes = 0;
    if (!setting->value || !quantity_size(setting->value, &bytes))
        return wrong_value(setting, has_fraction(setting) ? "a size with a whole number, such as 1536k"
                                                          : "a size such as 512, 64k or 4m");
    return set_bounded(setting, bytes, true);
}

static struct error *set_count(const struct setting *setting)
{
    uint64_t count = 0;
    if (!setting->value || !quantity_count(setting->value, &count))
        return wrong_value(setting, "a whole number");
    return set_bounded(setting, count, false);
}

static struct error *set_rate(const struct setting *setting)
{
    if (!setting->value || !quantity_interval(setting->value, setting->member))
        return wrong_value(setting, has_fraction(setting) ? "a rate or a period with a whole number, such as 1500ms"
                                                          : "a rate such as 10hz or a period such as 100ms");
    return NULL;
}

static struct error *set_cpu(const struct setting *setting)
{
    if (find_choice("all", setting->value) < 0)
        return set_count(setting);
    *(int64_t *)setting->member = -1;
    return NULL;
}

static struct error *set_limit(const struct setting *setting)
{
    return find_choice("unlimited", setting->value) < 0 ? set_size(setting) : NULL;
}

static struct error *need_text(const struct setting *setting)
{
    if (!setting->value || !setting->value[0])
        return error_new("option %s needs a value, as in %s=VALUE", setting->option->name, setting->option->name);
    return NULL;
}

static struct error *set_text(const struct setting *setting)
{
    TRY(need_text(setting));
    *(const char **)setting->member = arena_string(setting->arena, setting->value);
    return NULL;
}

/* Adds the value to a list, behind the option's words if it has any. */
static struct error *add_text(const struct setting *setting)
{
    TRY(need_text(setting));
    const char *prefix = setting->option->words ? setting->option->words : "";
    struct strings *list = setting->member;
    VECTOR_PUSH(setting->arena, list, arena_format(setting->arena, "%s%s", prefix, setting->value));
    return NULL;
}

static struct error *add_words(const struct setting *setting)
{
    TRY(need_text(setting));
    struct strings *list = setting->member;
    char *rest = arena_string(setting->arena, setting->value);
    for (const char *word = strsep(&rest, " \t"); word; word = strsep(&rest, " \t"))
        if (word[0])
            VECTOR_PUSH(setting->arena, list, word);
    return NULL;
}

static struct error *add_flag(const struct setting *setting)
{
    bool on = false;
    TRY(set_flag(&(struct setting){setting->option, setting->value, &on}));
    struct strings *list = setting->member;
    if (on)
        VECTOR_PUSH(setting->arena, list, setting->option->words);
    return NULL;
}

static struct error *add_assignment(const struct setting *setting)
{
    bool is_right = setting->value && setting->value[0] != '=' && strchr(setting->value, '=');
    return is_right ? add_text(setting) : wrong_value(setting, "NAME=VALUE");
}

static struct error *add_removal(const struct setting *setting)
{
    bool is_right = setting->value && !strchr(setting->value, '=');
    return is_right ? add_text(setting) : wrong_value(setting, "the name of an environment variable");
}

static struct error *refuse(const struct setting *setting)
{
    return error_new("option %s is not supported: %s", setting->option->name, setting->option->words);
}

#define IN(member) .place = (offsetof(struct options, member) + 1)

static const struct option table[] = {
    {"agghist", set_flag, IN(agghist), ANY_TIME},
    {"aggkeys", set_count, IN(aggkeys), .least = 1, .most = UINT32_MAX},
    {"aggpack", set_flag, IN(aggpack), ANY_TIME},
    {"aggrate", set_rate, IN(aggrate), ANY_TIME},
    {"aggsize", set_size, IN(aggsize), .least = 1},
    {"aggsortkey", set_flag, IN(aggsortkey), ANY_TIME},
    {"aggsortkeypos", set_count, IN(aggsortkeypos), ANY_TIME},
    {"aggsortpos", set_count, IN(aggsortpos), ANY_TIME},
    {"aggsortrev", set_flag, IN(aggsortrev), ANY_TIME},
    {"aggzoom", set_flag, IN(aggzoom), ANY_TIME},
    {"argref", set_flag, IN(argref)},
    {"bufpolicy", set_choice, IN(bufpolicy), .words = "switch|fill|ring"},
    {"bufresize", set_either, IN(bufresize), .words = "manual|auto"},
    {"bufsize", set_size, IN(bufsize), .least = 64},
    {"cpp", set_flag, IN(cpp)},
    {"cppargs", add_words, IN(cpp_arguments), BEFORE_SCRIPTS},
    {"cpphdrs", add_flag, IN(cpp_arguments), BEFORE_SCRIPTS, .words = "-H"},
    {"cpppath", set_text, IN(cpppath), BEFORE_SCRIPTS},
    {"cpu", set_cpu, IN(cpu), .most = INT32_MAX},
    {"defaultargs", set_flag, IN(defaultargs)},
    {"define", add_text, IN(cpp_arguments), BEFORE_SCRIPTS, .words = "-D"},
    {"destructive", set_flag, IN(destructive)},
    {"droptags", set_flag, IN(droptags), ANY_TIME},
    {"dynvarsize", set_size, IN(dynvarsize), .least = 1},
    {"empty", set_flag, IN(empty)},
    {"encoding", set_either, IN(utf8), ANY_TIME, .words = "ascii|utf8"},
    {"engine", set_choice, IN(engine), .words = "auto|kernel|process"},
    {"errtags", set_flag, IN(errtags)},
    {"flowindent", set_flag, IN(flowindent), ANY_TIME},
    {"follow", set_flag, IN(follow)},
    {"incdir", add_text, IN(cpp_arguments), BEFORE_SCRIPTS, .words = "-I"},
    {"libdir", add_text, IN(libdir)},
    {"lines", set_flag, IN(lines)},
    {"maxframes", set_count, IN(maxframes), .least = 1, .most = 1024},
    {"nolibs", set_flag, IN(nolibs)},
    {"noresolve", set_flag, IN(noresolve)},
    {"oneline", set_flag, IN(oneline)},
    {"nspec", set_count, IN(nspec), .most = 1024},
    {"oformat", set_either, IN(json), .words = "text|json"},
    {"printsize", set_size, IN(printsize), ANY_TIME, .least = 1, .most = MEGABYTE},
    {"quiet", set_flag, IN(quiet), ANY_TIME},
    {"rawbytes", set_flag, IN(rawbytes), ANY_TIME},
    {"scratchsize", set_size, IN(scratchsize), .most = MEGABYTE},
    {"setenv", add_assignment, IN(environment), BEFORE_SCRIPTS},
    {"specsize", set_size, IN(specsize), .most = LARGEST_BUFFER},
    {"stackframes", set_count, IN(stackframes), .least = 1, .most = INT32_MAX},
    {"stackindent", set_count, IN(stackindent), ANY_TIME, .most = 1024},
    {"strsize", set_size, IN(strsize), .least = 2, .most = 32 * KILOBYTE},
    {"switchrate", set_rate, IN(switchrate), ANY_TIME},
    {"syslibdir", add_text, IN(libdir), BEFORE_SCRIPTS},
    {"undef", add_text, IN(cpp_arguments), BEFORE_SCRIPTS, .words = "-U"},
    {"inlined", set_choice, IN(inlined), .words = "all|called|none"},
    {"noidle", set_flag, IN(noidle)},
    {"nativecalls", set_flag, IN(nativecalls)},
    {"unnamed", set_flag, IN(unnamed)},
    {"unsetenv", add_removal, IN(environment), BEFORE_SCRIPTS},
    {"unwindsize", set_size, IN(unwindsize), .least = 1, .most = 128 * MEGABYTE},
    {"ustackframes", set_count, IN(ustackframes), .least = 1, .most = INT32_MAX},
    {"verbose", set_flag, IN(verbose)},
    {"zdefs", set_flag, IN(zdefs)},

    /* These tune parts of other implementations that Fathom does without. */
    {"amin", set_text},
    {"bpflog", set_flag},
    {"bpflogsize", set_size},
    {"btfpath", set_text, .time = BEFORE_SCRIPTS},
    {"cleanrate", set_rate},
    {"core", set_flag},
    {"ctfpath", set_text, .time = BEFORE_SCRIPTS},
    {"ctypes", set_text},
    {"debug", set_flag},
    {"debugassert", set_text},
    {"disasm", set_count},
    {"dtypes", set_text},
    {"evaltime", set_choice, .words = "exec|preinit|postinit|main"},
    {"iregs", set_count, .least = 1, .most = 8},
    {"jstackframes", set_count},
    {"jstackstrsize", set_size},
    {"kdefs", set_flag},
    {"knodefs", set_flag},
    {"late", set_choice, .words = "dynamic|static"},
    {"lazyload", set_flag},
    {"ldpath", set_text, .time = BEFORE_SCRIPTS},
    {"linkmode", set_choice, .words = "kernel|primary|dynamic|static"},
    {"linknommap", set_flag},
    {"linktype", set_choice, .words = "elf|dof"},
    {"lockmem", set_limit},
    {"modpath", set_text, .time = BEFORE_SCRIPTS},
    {"pcapsize", set_size},
    {"pgmax", set_count},
    {"preallocate", set_size},
    {"procfspath", set_text, .time = BEFORE_SCRIPTS},
    {"pspec", set_flag},
    {"quietresize", set_flag, .time = ANY_TIME},
    {"statusrate", set_rate, .time = ANY_TIME},
    {"stdc", set_choice, .time = BEFORE_SCRIPTS, .words = "a|c|s|t"},
    {"strip", set_flag},
    {"sysslice", set_text},
    {"temporal", set_flag},
    {"tree", set_count},
    {"tregs", set_count, .least = 1},
    {"udefs", set_flag},
    {"unodefs", set_flag},
    {"useruid", set_count},
    {"version", set_text},

    {"aggpercpu", refuse, .words = "make cpu a key of the aggregation instead"},
    {"grabanon", refuse, .words = "there is no anonymous tracing, since probes last only as long as their tracer"},
    {"zone", refuse, .words = "Linux has no zones"},
};

struct options options_default(void)
{
    return (struct options){
        .cpppath = "cpp",
        .strsize = 256,
        .scratchsize = 64 * KILOBYTE,
        .printsize = 16 * KILOBYTE,
        .stackframes = 20,
        .ustackframes = 100,
        .maxframes = 127,
        .bufresize = true,
        .bufsize = 4 * MEGABYTE,
        .aggsize = 2 * MEGABYTE,
        .dynvarsize = 4 * MEGABYTE,
        .nspec = 1,
        .specsize = 32 * KILOBYTE,
        .cpu = -1,
        .aggrate = SECOND,
        .stackindent = 14,
    };
}

static const char *value_of(const struct option *option)
{
    if (option->set == set_flag || option->set == add_flag)
        return NULL;
    if (option->set == set_choice || option->set == set_either)
        return option->words;
    if (option->set == set_count || option->set == set_cpu)
        return "NUMBER";
    return option->set == set_size ? "SIZE" : option->set == set_rate ? "RATE" : "TEXT";
}

bool options_summarize(size_t index, struct option_summary *out)
{
    if (index < COUNT_OF(table))
        *out = (struct option_summary){table[index].name, value_of(&table[index]), table[index].place != 0};
    return index < COUNT_OF(table);
}

static struct error *find_option(const char *name, const struct option **out)
{
    struct spelling spelling = {.written = name};
    for (*out = table; *out < table + COUNT_OF(table); ++*out) {
        if (string_equals((*out)->name, name))
            return NULL;
    }
    for (size_t index = 0; index < COUNT_OF(table); index++)
        spelling_consider(&spelling, table[index].name);
    struct error *error = error_new("there is no option \"%s\"", name);
    return spelling.best ? error_advise(error, "did you mean %s?", spelling.best) : error;
}

/* The sizes and the policy may come in either order, so this is asked after every change. */
static struct error *check_buffers(const struct options *options)
{
    const char *name = options->bufsize > LARGEST_BUFFER      ? "bufsize"
                       : options->aggsize > LARGEST_BUFFER    ? "aggsize"
                       : options->dynvarsize > LARGEST_BUFFER ? "dynvarsize"
                                                              : NULL;
    if (options->bufresize || !name)
        return NULL;
    return error_new("option %s must be at most %" PRIu64 "m under bufresize=manual", name, LARGEST_BUFFER / MEGABYTE);
}

struct error *options_set(struct options *options, struct arena *arena, const char *name, const char *value,
                          bool running)
{
    const struct option *option = NULL;
    TRY(find_option(name, &option));
    if (running && option->time != ANY_TIME)
        return error_new("option %s cannot change while tracing runs; set it with -x", name);
    if (options->command_line_ended && option->time == BEFORE_SCRIPTS)
        return error_new("option %s acts before scripts are read, so a script cannot set it; set it with -x", name);

    struct options changed = *options;
    max_align_t unused;
    void *member = option->place ? (char *)&changed + option->place - 1 : (void *)&unused;
    TRY(option->set(&(struct setting){option, value, member, arena}));
    TRY(check_buffers(&changed));
    changed.is_bufsize_chosen |= member == &changed.bufsize;
    changed.is_aggsize_chosen |= member == &changed.aggsize;
    *options = changed;
    return NULL;
}
