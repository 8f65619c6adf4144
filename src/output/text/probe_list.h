/* Prints lists of probes for -l, and their stability for -v. */
#pragma once

#include "output/printer.h"

/* -l: a heading and a line for each. With `in_detail`, also how stable each is, and the types of its arguments. */
void render_listing(struct printer *printer, const struct probes *probes, bool in_detail);

/* -v: the least stable of the probes that a script enables. `subject` is such as "script a.d". */
void render_stability(struct printer *printer, const char *subject, const struct probes *probes);
