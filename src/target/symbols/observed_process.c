#include "target/symbols/observed_process.h"

#include "base/clock.h"
#include "target/process/procfs.h"

#include <sys/stat.h>
#include <unistd.h>

static const struct observed_process gone = {-1, -1, {.user = USER_NOBODY, .group = USER_NOBODY}};

static uint64_t tick(void)
{
    return SECOND / sysconf(_SC_CLK_TCK);
}

uint64_t observed_process_start_time(int directory)
{
    return procfs_start_time(directory) * tick();
}

static uint64_t inode_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return status.st_ino;
}

/* Returns whether the process still has a root. */
static bool follow(int directory, struct target_fs *target_fs)
{
    struct target_fs found = {.user = (uid_t)-1};
    SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
    procfs_follow_target_fs(living.directory, &found);
    if (found.user != (uid_t)-1)
        *target_fs = found;
    return found.user != (uid_t)-1;
}

static struct observed_process open_process(pid_t id)
{
    struct observed_process process = gone;
    if (id > 0)
        error_free(procfs_open(id, &process.pidfd, &process.directory));
    return process;
}

static void borrow_root(const struct observation *observation, struct target_fs *out)
{
    SCOPED(observed_process_close) struct observed_process parent = open_process(observation->parent);
    struct stat root = {0};
    if (parent.directory < 0 || !follow(parent.directory, &parent.target_fs) ||
        parent.target_fs.root_kind != ROOT_THEIRS || fstat(parent.target_fs.root, &root) < 0 ||
        root.st_ino != observation->root_inode)
        return;
    *out = (struct target_fs){ROOT_THEIRS, parent.target_fs.root, observation->user, observation->group};
    parent.target_fs = gone.target_fs;
}

struct observed_process observed_process_open(const struct observation *observation)
{
    struct observed_process process = open_process(observation->id);
    if (process.directory >= 0 &&
        observed_process_start_time(process.directory) / tick() != observation->started / tick())
        observed_process_close(&process);
    if (process.directory >= 0 && follow(process.directory, &process.target_fs))
        return process;
    if (observation->mount_namespace == inode_of("/proc/self/ns/mnt") && observation->root_inode == inode_of("/"))
        process.target_fs = (struct target_fs){.user = observation->user, .group = observation->group};
    else
        borrow_root(observation, &process.target_fs);
    return process;
}

void observed_process_close(struct observed_process *process)
{
    descriptor_close(&process->pidfd);
    descriptor_close(&process->directory);
    target_fs_close(&process->target_fs);
    *process = gone;
}
