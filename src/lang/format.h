/* The format strings of printf(), printa(), system() and freopen(). */
#pragma once

#include "base/error.h"
#include "lang/action.h"

struct format;

/* `function` names the action, for messages. Errors carry D's tags. The format lives in `arena`. */
MUST_CHECK struct error *format_parse(struct arena *arena, const char *function, const char *text, struct format **out);

/* Whether the conversion that takes argument `index` wants a string, so that a `char *` there is read as one. */
bool format_wants_string(const struct format *format, size_t index);

/* Checks the conversions against the arguments. A field of type void stands for an argument that has no value.
 * For printa(), `fields` are the keys, of which some may be left over, and `aggregation_count` is not 0.
 * On failure `*culprit` is the index of the argument at fault, or SIZE_MAX when it is the format itself. */
MUST_CHECK struct error *format_check(const struct format *format, const struct fields *fields,
                                      size_t aggregation_count, size_t *culprit);
bool format_wants_user_address(const struct format *format, size_t index);
