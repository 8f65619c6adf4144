/* The system calls that older programs and Solaris make, and which of today's calls do their work. */
#pragma once

#include "base/arena.h"
#include "probe/call_routes.h"

/* While the test holds, the call `modern` is the call `name`, with these operands for arguments. */
struct call_form {
    const char *name, *modern;
    uint8_t operands[RT_CALL_ARGUMENTS];
    struct rt_call_test test;
};

struct call_forms {
    VECTOR_OF(struct call_form);
};

/* Where several names have the same test for one call, the better comes first. Different tests exclude each other. */
struct call_forms traditional_call_forms(struct arena *arena);
