/* All that the program says on standard error, under the name it was called by. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum exit_status { STATUS_SUCCESS, STATUS_FAILURE, STATUS_USAGE };

void messages_set_program(const char *path);
const char *messages_program(void);

/* One line. */
void messages_say(const char *message);
extern const struct warner messages_warner;

/* These print and free the error, and return the status to exit with. No error, or a closed pipe, is a quiet success.
 */
int messages_fail(struct error *error, bool with_tag);
int messages_misuse(struct error *error);
