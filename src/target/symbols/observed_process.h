/* A process as a probe saw it. It may have ended since, and its id may be another's. */
#pragma once

#include "base/target_fs.h"

struct observation {
    pid_t id, inner_id, parent; /* the second is in its own PID namespace */
    uid_t user;
    gid_t group;
    uint64_t started; /* by CLOCK_BOOTTIME */
    uint64_t mount_namespace, root_inode;
};

struct observed_process {
    int pidfd, directory; /* -1 if it has gone */
    struct target_fs target_fs;
};

/* If the process has gone from a root that is not ours, its parent's root stands in for that. */
struct observed_process observed_process_open(const struct observation *observation);
/* For SCOPED. */
void observed_process_close(struct observed_process *process);

/* When the process with this directory in /proc was started, by CLOCK_BOOTTIME, to a clock tick. */
uint64_t observed_process_start_time(int directory);
