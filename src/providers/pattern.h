/* The fields of a probe description, each of which is a glob. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct processes;

/* Whether one field of a description matches: it is a glob, and "" matches anything. What base/go_name.h finds
 * in it stands for itself. */
bool field_matches(const char *pattern, const char *text);
/* Whether the field can match only its own text. */
bool field_is_literal(const char *pattern);

/* The length of a provider's name without the process id that ends it: 3 for pid123. Sets `*id` to -1 if there is none.
 * An id of one of the run's processes is preferred, so that the name itself may end in a digit. */
size_t split_provider_name(const struct processes *processes, const char *name, pid_t *id);

/* Which functions' inlined copies a description matches. */
enum copies_wanted {
    COPIES_OF_ALL,
    COPIES_OF_CALLED, /* if it matches every function, only those that also have code of their own */
    COPIES_OF_NONE,
};

/* The options that bear on matching. */
struct match_options {
    bool with_unnamed; /* wildcards also match the functions that have no symbol */
    enum copies_wanted copies;
};

/* Why a description matches no probe. */
struct mismatch {
    int field;          /* the first field at fault, 0 for the provider to 3 for the name; or -1 */
    const char *advice; /* such as "did you mean read?"; or NULL */
};
