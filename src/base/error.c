#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct error *error_from_list(const char *format, va_list arguments)
{
    struct text message = {0};
    text_format_list(&message, format, arguments);
    struct error *error = memory_allocate(1, sizeof *error);
    error->message = text_take(&message);
    return error;
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_from_list(format, arguments);
    va_end(arguments);
    return error;
}

static struct error *reword(struct error *error, struct text *message)
{
    free(error->message);
    error->message = text_take(message);
    return error;
}

struct error *error_system(int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_from_list(format, arguments);
    va_end(arguments);

    struct text message = {0};
    text_format(&message, "%s: %s", error->message, strerror(number));
    if (number == EMFILE)
        text_add(&message, "; raise the limit (ulimit -n)");
    error->number = number;
    return reword(error, &message);
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    text_format(&message, ": %s", error->message);
    return reword(error, &message);
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    if (!error || error->number == EMFILE)
        return error;
    struct text message = {0};
    text_format(&message, string_ends_with(error->message, "?") ? "%s " : "%s; ", error->message);
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    return reword(error, &message);
}

struct error *error_numbered(int number, struct error *error)
{
    error->number = number;
    return error;
}

struct error *error_bare(int number)
{
    return error_numbered(number, error_new("%s", strerror(number)));
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->excerpt);
    free(error->gist);
    free(error);
}

void warn_user(const struct warner *warner, const char *format, ...)
{
    SCOPED(text_free) struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&message, format, arguments);
    va_end(arguments);
    warner->warn(warner->context, text_string(&message));
}

void warn_of_omissions(const struct warner *warner)
{
    bool *has_told = warner->has_told_of_omissions;
    if (!has_told || !*has_told)
        warn_user(warner, "left out some functions that cannot be probed; -v lists them");
    if (has_told)
        *has_told = true;
}
