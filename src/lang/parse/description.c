#include "lang/parse/description.h"

#include "base/go_name.h"
#include "base/text.h"
#include "base/utf8.h"

#include <ctype.h>
#include <string.h>

/* Go's names may have any letter. The spaces and marks that word processors put in are left for the lexer to refuse. */
static size_t letter_length(const char *text)
{
    uint32_t code = 0;
    size_t length = *text ? utf8_decode((const uint8_t *)text, strnlen(text, 4), &code) : 0;
    return length > 1 && code > 0xa0 && (code < 0x2000 || code > 0x3000) && code != 0xfeff ? length : 0;
}

/* Up to a slash, at the most. */
static size_t run_length(const char *text)
{
    size_t length = 0;
    for (bool has_dot = false, is_in_receiver = false;;) {
        const char *next = text + length;
        size_t step = has_dot ? go_type_arguments_length(next) ?: letter_length(next) : 0;
        if (*next == '(' ? length && next[-1] == '.' : *next == ')' && is_in_receiver) {
            is_in_receiver = *next == '(';
            step = 1;
        }
        if (!step && !isalnum((unsigned char)*next) && !(*next && strchr("_`-+$:.?*\\[]!^<>~@%", *next)))
            return length;
        has_dot |= *next == '.';
        length += step ?: 1;
    }
}

static size_t count_colons(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t index = 0; index < length; index++)
        count += text[index] == ':';
    return count;
}

/* A slash is in the module if the description has all four fields. */
static size_t past_module(const char *text, size_t length)
{
    if (text[length] != '/' || count_colons(text, length) != 1)
        return length;
    for (size_t end = length; text[end] == '/';) {
        size_t start = end + 1;
        end = start + run_length(text + start);
        size_t colons = count_colons(text + start, end - start);
        if (colons)
            return colons >= 2 || (text[end] == '/' && string_starts_with(text, "pid")) ? end : length;
    }
    return length;
}

static const char *past_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Whether what comes next could follow a description, and so is not the rest of a predicate. */
static bool may_follow(const char *text)
{
    text = past_space(text);
    return *text == '/' ? !strchr("{", *past_space(text + 1)) : strchr("{,", *text) != NULL;
}

/* The last part of a package's path is followed by a dot and the function, or by a wildcard. */
static size_t past_package(const char *text, size_t length)
{
    size_t colons = count_colons(text, length);
    bool is_in_function = colons == 2 && string_starts_with(text, "pid");
    size_t found = length;
    for (size_t end = length; colons < 3 && text[end] == '/';) {
        const char *part = text + end + 1;
        size_t size = run_length(part);
        size_t own_colons = count_colons(part, size);
        end += 1 + size;
        size_t mark = strcspn(part, ".*:/ \t\r\n");
        if (mark < size && part[mark] != ':' && (is_in_function || own_colons) && may_follow(text + end))
            found = end;
        if (own_colons || !size)
            break;
    }
    return found;
}

/* Any other slash starts the predicate. */
size_t description_length(const char *text)
{
    return past_package(text, past_module(text, run_length(text)));
}
