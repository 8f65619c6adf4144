/* The ready-made tools: the D files in lib/tools, and what their comments say of them.
 *
 *     a first comment whose first line is   NAME (TOPIC): the question that it answers
 *     #include "parts/FILE"                 stands for that file
 *     inline int min_us = 10;               is set by a flag, if the line ends in a comment `--min-us N: meaning`
 *     a comment `json TYPE: MEMBER...`      names the values of the next printf() or printa(); see named_records.h
 */
#pragma once

#include "base/error.h"
#include "output/json/named_records.h"

struct tool_setting {
    const char *flag; /* with its dashes */
    const char *meaning;
    bool takes_number; /* otherwise the flag makes the value 1 */
    uint64_t value;
    size_t start, end; /* of the value's digits in the body */
};

struct tool {
    const char *name, *topic, *question;
    const char *description; /* lines of prose */
    const char *head;        /* the first comment */
    const char *body;        /* the rest, with its parts */
    bool needs_target;       /* it has probes inside processes */
    struct {
        VECTOR_OF(struct tool_setting);
    } settings;
    struct named_records records;
};

struct tools {
    VECTOR_OF(struct tool);
};

/* All of them, with those of one topic together. */
struct tools tools_read(struct arena *arena);
/* Or NULL. */
struct tool *tools_named(const struct tools *tools, const char *name);
/* The error suggests another name. */
MUST_CHECK struct error *tools_find(const struct tools *tools, const char *name, struct tool **out);
/* The body, with the present values of the settings. */
const char *tool_settled_body(const struct tool *tool, struct arena *arena);
