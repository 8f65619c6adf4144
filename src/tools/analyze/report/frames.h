/* The frames of a stack, in text and in JSON. */
#pragma once

#include "output/json/json.h"
#include "tools/analyze/backtrace.h"

/* A line for each call, and one that says why the stack ends early if it does. */
void report_backtrace_text(struct arena *arena, const struct backtrace *backtrace, enum stack_end end,
                           struct text *out);

/* Adds the member "frames". */
void report_backtrace_json(struct json *json, const struct backtrace *backtrace);
void report_call_json(struct json *json, const char *key, const struct call *call);
