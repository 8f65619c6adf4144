/* A process as a probe saw it. It may have ended since, and its id may be another's. */
#pragma once

#include "base/target_fs.h"

struct sighting {
    pid_t id, inner_id, parent; /* the second is in its own PID namespace */
    uid_t user;
    gid_t group;
    uint64_t started; /* by CLOCK_BOOTTIME */
    uint64_t mount_namespace, root_inode;
};

struct sighted_process {
    int pidfd, directory; /* -1 if it has gone */
    struct target_fs target_fs;
};

/* If the process has gone from a root that is not ours, its parent's root stands in for that. */
struct sighted_process sighting_open(const struct sighting *sighting);
/* For SCOPED. */
void sighting_close(struct sighted_process *process);

/* When the process with this directory in /proc was started, by CLOCK_BOOTTIME, to a clock tick. */
uint64_t sighting_start_time(int directory);
