/* Refuses an output file that the same run also reads or executes. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/types.h>

/* Adds the program of `command`, or if that is NULL the program of `process`, unless that is 0. */
void input_files_add_program(struct strings *inputs, struct arena *arena, char *const *command, pid_t process);

enum output_manner { OUTPUT_REPLACES, OUTPUT_APPENDS };

/* Fails if `output`, which may be NULL, is one of them by any name. */
MUST_CHECK struct error *input_files_check_output(const struct strings *inputs, const char *output,
                                                  enum output_manner manner);
