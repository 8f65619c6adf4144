/* Parses the flags of dtrace(1). This opens no script and starts nothing. */
#pragma once

#include "trace/trace.h"

enum dtrace_job {
    DTRACE_RUN,
    DTRACE_LIST,
    DTRACE_HEADER,
    DTRACE_OBJECT,
    DTRACE_HELP,
    DTRACE_VERSION,
};

/* As -x takes it: NAME or NAME=VALUE. Many flags are short for one of these. */
struct dtrace_setting {
    const char *name, *value;
};

struct dtrace_flags {
    enum dtrace_job job;
    bool compiles_only;  /* -e */
    bool in_detail;      /* -v */
    const char *refusal; /* why a flag that dtrace(1) has cannot be obeyed; or NULL */
    struct {
        VECTOR_OF(struct dtrace_setting);
    } settings;
    /* Without its options and warner. Scripts from files have only their paths. */
    struct trace_request request;
};

/* An error here is wrong usage. All that `out` holds lives in `arena` or in `words`. */
MUST_CHECK struct error *dtrace_flags_read(int count, char **words, struct arena *arena, struct dtrace_flags *out);
/* The same, but there need be no script. */
MUST_CHECK struct error *dtrace_flags_gather(int count, char **words, struct arena *arena, struct dtrace_flags *out);
