/* What the parts of the pid provider share while they match one description in one module. */
#pragma once

#include "image/source/source_index.h"
#include "providers/process/module_search.h"
#include "providers/process/omissions.h"

/* Of the provider, in one catalog. */
struct pid_state {
    struct table functions;   /* by image and address */
    struct table probes;      /* by set, and what tells the probe from the others in its file */
    struct table twins;       /* what tell_of_twin() has seen, by image and address */
    struct table originals;   /* the names of the functions that have clones, each once */
    struct table copy_points; /* by source function */
    struct table line_points; /* by set, scope, file and line: the probe */
};

struct matching {
    struct provider_context *context;
    struct pid_state *state;
    struct search *search;
    bool names_one_function; /* without a wildcard */
    const struct set_file *file;
    const char *provider;
    const struct module *module;
    struct omissions omissions, doubts;
    struct arena temporary;
};

/* inlined_probes.c */

/* NULL if the description is not to match inlined copies in the module. `has_function` says whether it has matched a
 * symbol there. */
struct source_index *inlined_index_for(struct matching *matching, bool has_function);

/* The functions whose copies have been matched, each under one name. A zeroed one is empty. */
struct inlined_search {
    struct source_index *index;
    struct table done;
};

/* For the function whose own code is at `address`, which the description has matched as `name`. */
void inlined_match_function(struct matching *matching, struct inlined_search *search, uint64_t address,
                            const char *name);
/* For the other functions that it matches. */
void inlined_match_rest(struct matching *matching, struct inlined_search *search);

/* The one of the function's names that the pattern matches, or NULL. */
const char *source_name_matching(const struct source_name *name, const char *pattern);
/* As -l shows it: "inlined in main at shop.c:12". */
const char *inlined_origin(const struct source_scope *copy, struct arena *arena);
/* Tells the user that a probe may fire more often or less often than the source says. */
void matching_doubt(struct matching *matching, const struct probe *probe);

/* line_probes.c */

bool names_lines(const char *pattern);
void lines_match(struct matching *matching);
/* Why the description matches no line in any of `files`. */
struct mismatch lines_explain(struct provider_context *context, const struct search *search,
                              const struct set_files *files);
