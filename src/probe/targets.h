/* How probes in the kernel tell a run's processes from the rest, and hold one up while it gets the probes of a file
 * that is new. This header is compiled both to BPF and natively. */
#pragma once

#include "probe/abi.h"

/* A map has a byte for each process id: 0, or its tree's number or RT_FILTER_SELECTED, and perhaps RT_IS_INHERITED. It
 * is written anew at each birth, so nothing need be done at an exit. */
enum { RT_PROCESS_IDS = 4 << 20, RT_IS_INHERITED = 128 };

enum { RT_HOLDS = 128, RT_CGROUP_PATH = 1024 };

struct rt_targets {
    uint64_t name[2];     /* that the selector asks for, padded with NULs */
    uint64_t cgroup;      /* the id of the one that it asks for; 0 while there is none */
    uint64_t has_chosen;  /* a probe has fired in a process that it chooses */
    uint64_t is_marking;  /* the tracer has yet to mark some of the members that it found at the start */
    uint64_t tracer_task; /* 0 until the tracer attends to holds */
    uint64_t is_busy;     /* the tracer is at work on one */
    uint64_t is_away;     /* a hold has ended without an answer, so the next need not wait */
    uint64_t has_skipped; /* some thread has gone on without one */
    /* For each thread that waits, its id in the high half and its process's in the low; or 0 */
    uint64_t holds[RT_HOLDS];
    char cgroup_path[RT_CGROUP_PATH];
};
