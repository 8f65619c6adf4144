/* Errors are values. A function that can fail returns `struct error *`, NULL for success, and the caller owns it. */
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdbool.h>

#define MUST_CHECK __attribute__((warn_unused_result))

struct error {
    char *message;   /* one line: what happened, where, and what to do */
    char *excerpt;   /* further lines that show the place, or NULL */
    char *gist;      /* with an excerpt: one line that does without the place, for a reader who cannot see it */
    const char *tag; /* a static name such as "D_SYNTAX", or NULL */
    int number;      /* the errno value behind it, or 0 */
};

#define ERROR_MAKER MUST_CHECK __attribute__((returns_nonnull))

ERROR_MAKER PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
ERROR_MAKER PRINTF_LIKE(1, 0) struct error *error_from_list(const char *format, va_list arguments);
/* The message, a colon and strerror(number). */
ERROR_MAKER PRINTF_LIKE(2, 3) struct error *error_system(int number, const char *format, ...);
/* Puts the words and a colon before the message of `error`, and returns it. NULL stays NULL. */
MUST_CHECK PRINTF_LIKE(2, 3) struct error *error_prefix(struct error *error, const char *format, ...);
/* Puts a semicolon and the words after the message of `error`, and returns it. NULL stays NULL. An error for a lack of
 * descriptors is left unchanged, since its remedy is the same whatever was being done. */
MUST_CHECK PRINTF_LIKE(2, 3) struct error *error_advise(struct error *error, const char *format, ...);
/* Gives `error` an errno value that its message does not spell out, and returns it. */
ERROR_MAKER struct error *error_numbered(int number, struct error *error);
/* The message is strerror(number) alone, for a caller that will say what failed. */
ERROR_MAKER struct error *error_bare(int number);

/* The first of the two that is not NULL. Frees the other. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);

/* Returns from the calling function when `call` fails. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        struct error *tried_ = (call);                                                                                 \
        if (tried_)                                                                                                    \
            return tried_;                                                                                             \
    } while (0)

/* Receives warnings: problems that the user must hear of, but that do not stop the work. */
struct warner {
    void (*warn)(void *context, const char *message);
    void *context;
    bool wants_all;              /* of a list that would otherwise be cut short */
    bool *has_told_of_omissions; /* see warn_of_omissions(); it may be NULL */
};

/* One short line, once in a run, stands for all that only a wildcard matched and that cannot be probed. */
void warn_of_omissions(const struct warner *warner);
PRINTF_LIKE(2, 3) void warn_user(const struct warner *warner, const char *format, ...);
