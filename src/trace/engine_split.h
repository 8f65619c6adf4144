/* How a script's probes would be divided if the process engine took its part. BEGIN, END and tick go with that part
 * when no other probe needs the kernel, so that such a script needs no privileges. */
#pragma once

#include "engine/sharing.h"

struct engine_split {
    struct enabled_probes kernel, process; /* ERROR may be in both */
    bool has_process_probes;               /* pid or USDT ones */
    struct process_set_list sets;          /* that those are in */
    /* Each of these is a reason in words, or NULL. */
    const char *kernel_need;   /* why some probe that is not in a process needs the kernel engine */
    const char *unserved_need; /* why the process engine cannot run a clause of its part */
    /* What the two parts share */
    struct sharing sharing;
    const char *shared_name; /* of a variable in that, or else "a speculation" */
    bool shares_globals;
};

/* BEGIN, END, ERROR and tick can. */
bool engine_split_can_run_in_tracer(const struct enabled_probe *enabled);

/* The result lives in `arena`. */
struct engine_split engine_split_of(const struct plan *plan, struct arena *arena);
