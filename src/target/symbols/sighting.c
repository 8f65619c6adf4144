#include "target/symbols/sighting.h"

#include "base/clock.h"
#include "target/process/procfs.h"

#include <sys/stat.h>
#include <unistd.h>

static const struct sighted_process gone = {-1, -1, {.user = USER_NOBODY, .group = USER_NOBODY}};

static uint64_t tick(void)
{
    return SECOND / sysconf(_SC_CLK_TCK);
}

uint64_t sighting_start_time(int directory)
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

static struct sighted_process open_process(pid_t id)
{
    struct sighted_process process = gone;
    if (id > 0)
        error_free(procfs_open(id, &process.pidfd, &process.directory));
    return process;
}

static void borrow_root(const struct sighting *sighting, struct target_fs *out)
{
    SCOPED(sighting_close) struct sighted_process parent = open_process(sighting->parent);
    struct stat root = {0};
    if (parent.directory < 0 || !follow(parent.directory, &parent.target_fs) ||
        parent.target_fs.root_kind != ROOT_THEIRS || fstat(parent.target_fs.root, &root) < 0 ||
        root.st_ino != sighting->root_inode)
        return;
    *out = (struct target_fs){ROOT_THEIRS, parent.target_fs.root, sighting->user, sighting->group};
    parent.target_fs = gone.target_fs;
}

struct sighted_process sighting_open(const struct sighting *sighting)
{
    struct sighted_process process = open_process(sighting->id);
    if (process.directory >= 0 && sighting_start_time(process.directory) / tick() != sighting->started / tick())
        sighting_close(&process);
    if (process.directory >= 0 && follow(process.directory, &process.target_fs))
        return process;
    if (sighting->mount_namespace == inode_of("/proc/self/ns/mnt") && sighting->root_inode == inode_of("/"))
        process.target_fs = (struct target_fs){.user = sighting->user, .group = sighting->group};
    else
        borrow_root(sighting, &process.target_fs);
    return process;
}

void sighting_close(struct sighted_process *process)
{
    descriptor_close(&process->pidfd);
    descriptor_close(&process->directory);
    target_fs_close(&process->target_fs);
    *process = gone;
}
