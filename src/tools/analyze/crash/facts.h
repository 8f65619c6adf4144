/* What is known of a crash. */
#pragma once

#include "managed/death.h"
#include "managed/process.h"
#include "tools/analyze/crash/abort_cause.h"
#include "tools/analyze/crash/panic.h"
#include "tools/analyze/verdict.h"

struct crash {
    enum verdict verdict;
    const char *action; /* what the thread did, as in "read address 0x8" */
    siginfo_t signal;   /* if a handler caught a fault and then ended the process, the fault's signal */
    bool was_handled;   /* by such a handler */
    size_t frame;       /* the one that the signal interrupted */
    bool has_address;
    uint64_t address;    /* that could not be used */
    const char *message; /* the C library's or a panic's; or NULL */
    struct panic panic;
    struct exception exception;
    bool has_death; /* a runtime that schedules tasks is ending the process */
    struct managed_death death;
    struct managed_crash managed;
};

/* Whether the cause lies in the language's terms, so that the machine's instructions and registers tell nothing. */
static inline bool crash_is_managed(const struct crash *crash)
{
    return crash->managed.kind != MANAGED_CRASH_NONE && crash->managed.kind != MANAGED_CRASH_NATIVE_FAULT;
}
