#include "providers/pattern.h"

#include "base/text.h"
#include "target/process/processes.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool field_is_literal(const char *pattern)
{
    return *pattern && !strpbrk(pattern, "*?[\\");
}

bool field_matches(const char *pattern, const char *text)
{
    if (field_is_literal(pattern))
        return string_equals(pattern, text);
    return !*pattern || fnmatch(pattern, text, 0) == 0;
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
