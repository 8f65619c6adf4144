#include "lang/parse/macro.h"

#include "base/spelling.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

uint32_t macro_length(const char *text)
{
    uint32_t length = text[1] == '$' ? 2 : 1;
    bool numbered = isdigit((unsigned char)text[length]);
    while (numbered ? isdigit((unsigned char)text[length]) : isalpha((unsigned char)text[length]))
        length++;
    return length;
}

static struct error *argument_value(struct macros *macros, struct place place, const char *digits, const char **out)
{
    unsigned long index = strtoul(digits, NULL, 10);
    if (index == 0) {
        *out = macros->script_name;
    } else if (index <= macros->arguments.count) {
        macros->referenced[index - 1] = true;
        *out = macros->arguments.items[index - 1];
    } else if (macros->options->defaultargs) {
        *out = place.source->text[place.offset + 1] == '$' ? "" : "0";
    } else {
        return error_locate(error_new("macro argument $%s is not defined", digits), place, "D_MACRO_UNDEF",
                            "give it after the script, or set the defaultargs option");
    }
    return NULL;
}

struct error *macro_value(struct macros *macros, struct place place, const char **out)
{
    const char *written = place.source->text + place.offset;
    uint32_t dollars = written[1] == '$' ? 2 : 1;
    const char *name = arena_copy(macros->arena, written + dollars, place.length - dollars);
    if (isdigit((unsigned char)name[0]))
        return argument_value(macros, place, name, out);
    if (!name[0])
        return error_locate(error_new("a name or a number must follow $"), place, "D_SYNTAX", NULL);

    if (macros->has_selector && string_equals(name, "target")) {
        *out = MANY_TARGETS;
        return NULL;
    }

    const struct {
        const char *name;
        long value;
    } named[] = {
        {"egid", getegid()}, {"euid", geteuid()}, {"gid", getgid()},  {"pgid", getpgrp()},
        {"pid", getpid()},   {"ppid", getppid()}, {"sid", getsid(0)}, {"target", macros->target},
        {"uid", getuid()},   {"projid", 0},       {"taskid", 0},
    };
    struct spelling spelling = {.written = name};
    for (size_t index = 0; index < COUNT_OF(named); index++) {
        if (string_equals(name, named[index].name)) {
            macros->missed_target |= string_equals(name, "target") && !macros->target;
            *out = arena_format(macros->arena, "%ld", named[index].value);
            return NULL;
        }
        spelling_consider(&spelling, named[index].name);
    }
    return error_locate(error_new("macro variable $%s is not defined", name), place, "D_MACRO_UNDEF",
                        spelling.best ? arena_format(macros->arena, "did you mean $%s?", spelling.best) : NULL);
}

struct error *macro_expand(struct macros *macros, struct place place, const char **out)
{
    SCOPED(text_free) struct text expanded = {0};
    const char *text = place.source->text;
    for (uint32_t offset = place.offset, end = offset + place.length; offset < end;) {
        if (text[offset] == '\\' && text[offset + 1] == '$') {
            text_add(&expanded, "$");
            offset += 2;
        } else if (text[offset] == '$') {
            struct place reference = {place.source, offset, macro_length(text + offset)};
            const char *value = "";
            TRY(macro_value(macros, reference, &value));
            text_add(&expanded, macros->has_selector && string_equals(value, MANY_TARGETS) ? "*" : value);
            offset += reference.length;
        } else {
            text_append(&expanded, &text[offset++], 1);
        }
    }
    *out = arena_string(macros->arena, text_string(&expanded));
    return NULL;
}

struct error *macros_check_used(const struct macros *macros)
{
    /* As in DTrace, if the last argument is used, those before it need not be. */
    size_t count = macros->arguments.count;
    if (count == 0 || macros->referenced[count - 1] || macros->options->argref)
        return NULL;
    struct error *error =
        error_new("extraneous argument '%s': the script never uses $%zu", macros->arguments.items[count - 1], count);
    error->tag = "D_MACRO_UNUSED";
    return error;
}
