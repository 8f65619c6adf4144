/* Unwind rules for a copy of the continuation stub, in the tables of the module that holds it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Addresses in the process, or 0. */
struct module_layout {
    uint64_t code_end;
    uint64_t unwind_table; /* .eh_frame_hdr */
};

/* Puts the rules just before the stub. False if they do not fit, or the module's own are unusual. */
bool continuation_unwind_install(pid_t stopped_thread, const struct module_layout *module, uint64_t stub);
/* Where they start, or 0 if there are none. */
uint64_t continuation_unwind_find(pid_t thread, const struct module_layout *module, uint64_t stub);
