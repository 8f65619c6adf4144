/* The names of system calls that Solaris has and Linux lacks. */
#pragma once

#include <stdint.h>

struct solaris_call {
    const char *name;
    const char *same; /* the call of Linux that it is; NULL if it has only the forms of trace/call_forms.c, or none */
    uint8_t operands[6]; /* which argument of that call each of its own is, from 1; or 0 for none */
};

/* Ends with a zeroed one. */
extern const struct solaris_call solaris_calls[];
