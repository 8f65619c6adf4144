/* Tells the user what a description matched in a process but cannot probe. */
#pragma once

#include "base/text.h"
#include "providers/provider.h"

/* Those of one description. A zeroed one is empty. */
struct omissions {
    size_t count;
    struct text examples;
    bool has_unlisted;
};

/* Adds one to be named with its reason, once in a run. `name` is within `module`, or NULL for all of it. */
void omissions_add(struct omissions *omissions, struct provider_context *context, const struct module *module,
                   const char *name, const char *reason);
/* For a function that only a wildcard matched. It is named only if the warner wants all; otherwise one short line
 * stands for all of these in the run. */
void omissions_add_unasked(struct omissions *omissions, struct provider_context *context, const struct module *module,
                           const char *name, const char *reason);
/* Tells the user, and leaves `omissions` empty. */
void omissions_report(struct omissions *omissions, struct provider_context *context, const char *provider);
/* The same, with other words than "left out" before the list. */
void omissions_report_as(struct omissions *omissions, struct provider_context *context, const char *provider,
                         const char *what);
