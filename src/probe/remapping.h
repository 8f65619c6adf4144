/* The code that has uprobes in it, for the program that watches whether a process maps other memory in its place. See
 * engine/kernel/probed_processes.c. */
#pragma once

#include "probe/abi.h"

enum { RT_PROBED_RANGES = 128 };

/* From the first site in a module to its last. */
struct rt_probed_range {
    uint64_t start, end; /* `end` becomes 0 when the module has gone */
    uint64_t module_end;
    uint64_t namespace_device, namespace_inode; /* of the process's PID namespace */
    uint32_t inner_id;                          /* the process's, there */
    uint32_t process;                           /* as the tracer has it; 0 after the last range */
    uint32_t stops_left;                        /* for the calls that follow a replacement */
    uint32_t has_stopped;                       /* set once the signal is sent, and cleared by the tracer */
};
