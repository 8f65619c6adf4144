/* What is shown only on a terminal: colour, and a line of status on standard error. */
#pragma once

#include <stdbool.h>

/* Whether it is a terminal that can show colour, and NO_COLOR does not forbid it. */
bool terminal_wants_colour(int descriptor);

/* Replaces the status line, though at most ten times a second. Does nothing unless standard error is a terminal and
 * the program is in its foreground. */
void terminal_show_status(const char *words);
/* Call it before anything else is written. */
void terminal_clear_status(void);
