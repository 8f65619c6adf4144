/* What continuation_stub.S finds on the stack, and where the stub itself lies. */
#pragma once

#define FRAME_STEP 0
#define FRAME_PASSED_ERROR 8
#define FRAME_ARGUMENTS 16
#define FRAME_RSP 80
#define FRAME_RIP 88
#define FRAME_FLAGS 96

#define STEP_EXPECTED 56
#define STEP_DONE 64
#define STEP_IF_ZERO 72
#define STEP_SIZE 80

#ifndef __ASSEMBLER__
#include "target/ptrace/continuation.h"

struct continuation_frame {
    uint64_t step; /* the address of the one that is under way */
    int64_t passed_error;
    uint64_t arguments[6];
    uint64_t number;
    uint64_t began;
    /* As in a signal frame, so that whoever searches stacks for places that a thread will return to finds this one. */
    uint64_t rsp, rip, flags, segments;
};

extern const uint8_t continuation_stub_start[], continuation_stub_returned[], continuation_stub_advanced[],
    continuation_stub_summed[], continuation_stub_pushed[], continuation_stub_left[], continuation_stub_end[];

#define STUB_OFFSET(label) ((uint64_t)continuation_stub_##label - (uint64_t)continuation_stub_start)

/* Addresses in the process, or 0. */
struct module_layout {
    uint64_t code_end;
    uint64_t unwind_table; /* .eh_frame_hdr */
};

/* continuation_unwind.c */

/* Puts unwind rules for the stub just before it. False if they do not fit, or the module's own are unusual. */
bool continuation_stub_describe(pid_t stopped_thread, const struct module_layout *module, uint64_t stub);
/* Where those start, or 0 if there are none. */
uint64_t continuation_stub_rules(pid_t thread, const struct module_layout *module, uint64_t stub);

/* continuation_place.c */

/* The start of the stub, if `address` lies in a copy of it; or 0. */
uint64_t continuation_stub_around(pid_t thread, uint64_t address);
/* Finds or makes a copy that stays mapped for as long as the code at `caller` does. 0 if there is no room. */
uint64_t continuation_stub_place(pid_t stopped_thread, uint64_t caller);
#endif
