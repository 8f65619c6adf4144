#include "providers/pattern.h"

#include "base/go_name.h"
#include "base/text.h"
#include "target/process/processes.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char special[] = "*?[\\";

bool field_is_literal(const char *pattern)
{
    for (const char *next = pattern; *next; next += go_literal_length(next) ?: 1)
        if (strchr(special, *next) && !go_literal_length(next))
            return false;
    return *pattern;
}

/* Escapes the parts of a Go name. */
static const char *as_glob(const char *pattern, struct text *glob)
{
    if (!strpbrk(pattern, "(["))
        return pattern;
    for (size_t literal = 0; *pattern; pattern++) {
        literal = literal > 1 ? literal - 1 : go_literal_length(pattern);
        text_repeat(glob, '\\', literal && strchr(special, *pattern));
        text_append(glob, pattern, 1);
    }
    return text_string(glob);
}

bool field_matches(const char *pattern, const char *text)
{
    if (!*pattern || string_equals(pattern, text))
        return true;
    if (!strpbrk(pattern, special) || field_is_literal(pattern))
        return false;
    SCOPED(text_free) struct text glob = {0};
    return fnmatch(as_glob(pattern, &glob), text, 0) == 0;
}

static pid_t read_id(const char *digits)
{
    return (pid_t)smaller(strtoull(digits, NULL, 10), INT32_MAX);
}

size_t split_provider_name(const struct processes *processes, const char *name, pid_t *id)
{
    size_t stem = strlen(name);
    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    *id = name[stem] ? read_id(name + stem) : -1;
    for (size_t length = stem; processes && name[length]; length++) {
        if (name[length] != '0' && processes_find(processes, read_id(name + length))) {
            *id = read_id(name + length);
            return length;
        }
    }
    return stem;
}
