/* What is printed before and after the output of a firing: the columns that name its probe, or its place in the flow of
 * calls. */
#pragma once

#include "output/printer.h"

/* A zeroed one is ready. */
struct lines {
    bool has_heading, has_flow_heading;
    bool is_open; /* a line was begun, and needs its end */

    struct flow *flow;
    bool has_thread, has_named_thread;
    pid_t thread; /* of the last line of flow */

    /* Where the last line's columns lie in the printer's text, if it is a return; otherwise `return_end` is 0. */
    size_t return_start, return_end;
};

void lines_begin(struct lines *lines, struct printer *printer, const struct firing *firing);
void lines_end(struct lines *lines, struct printer *printer);
/* Does nothing unless there is a flow. */
void lines_mark_gap(struct lines *lines, struct printer *printer, const struct record_gap *gap);
/* Call it whenever the printer is emptied. */
void lines_forget_positions(struct lines *lines);
void lines_free(struct lines *lines);
