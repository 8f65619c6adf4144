/* Ids, groups and capabilities belong to a thread. libc's wrapper would change the groups of all threads, so the system
 * call is made directly. */
#include "base/target_fs.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

struct own_rights {
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
    gid_t *groups;
    int group_count;
};

static bool exchange_capabilities(long call, struct __user_cap_data_struct *capabilities)
{
    return syscall(call, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, capabilities) == 0;
}

static bool note_rights(struct own_rights *out)
{
    int count = getgroups(0, NULL);
    out->groups = memory_allocate(count > 0 ? count : 0, sizeof *out->groups);
    out->group_count = getgroups(count, out->groups);
    return out->group_count >= 0 && exchange_capabilities(SYS_capget, out->capabilities);
}

/* setfsuid() reports no failure, but a second call tells what the first has done. */
static bool lower_rights(const struct target_fs *target_fs, struct own_rights own)
{
    if (syscall(SYS_setgroups, target_fs->group_count, target_fs->groups) < 0)
        return false;
    setfsgid(target_fs->group);
    setfsuid(target_fs->user);
    errno = EPERM;
    if ((gid_t)setfsgid(-1) != target_fs->group || (uid_t)setfsuid(-1) != target_fs->user)
        return false;
    for (size_t index = 0; index < COUNT_OF(own.capabilities); index++)
        own.capabilities[index].effective = 0;
    return exchange_capabilities(SYS_capset, own.capabilities);
}

static void restore_rights(struct own_rights *own)
{
    int saved = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    exchange_capabilities(SYS_capset, own->capabilities);
    syscall(SYS_setgroups, own->group_count, own->groups);
    errno = saved;
}

struct request {
    int root; /* or AT_FDCWD for ours */
    const char *path;
    uint64_t inode;
    int flags;
};

static int open_now(const struct request *request)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | request->flags,
                           .resolve = RESOLVE_NO_MAGICLINKS | (request->root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT)};
    SCOPED(descriptor_close) int place = (int)syscall(SYS_openat2, request->root, request->path, &how, sizeof how);
    if (place >= 0 && request->flags & O_PATH)
        return fcntl(place, F_DUPFD_CLOEXEC, 0);
    return place < 0 ? -1 : file_reopen_regular(place, request->inode);
}

/* Only root has rights to drop. */
static int open_as(const struct target_fs *target_fs, const struct request *request)
{
    if (geteuid() != 0 || target_fs->user == 0)
        return open_now(request);
    struct own_rights own = {0};
    int descriptor = -1;
    if (note_rights(&own)) {
        descriptor = lower_rights(target_fs, own) ? open_now(request) : -1;
        restore_rights(&own);
    }
    free(own.groups);
    return descriptor;
}

static int open_from(const struct target_fs *target_fs, enum target_fs_side side, struct request request)
{
    static const struct target_fs nobody = {.user = USER_NOBODY, .group = USER_NOBODY};
    bool is_inside = side == SIDE_TARGET && target_fs->root_kind != ROOT_OURS;
    request.root = is_inside ? target_fs->root : AT_FDCWD;
    if (is_inside && target_fs->root_kind == ROOT_SYSROOT)
        return open_now(&request);
    return open_as(!is_inside && target_fs->root_kind == ROOT_THEIRS ? &nobody : target_fs, &request);
}

int target_fs_open(const struct target_fs *target_fs, enum target_fs_side side, const char *path, uint64_t inode)
{
    return open_from(target_fs, side, (struct request){.path = path, .inode = inode});
}

int target_fs_open_directly(const struct target_fs *target_fs, const char *path)
{
    return open_from(target_fs, SIDE_TARGET, (struct request){.path = path, .flags = O_NOFOLLOW});
}

int target_fs_find_socket(const struct target_fs *target_fs, const char *path)
{
    return open_from(target_fs, SIDE_TARGET, (struct request){.path = path, .flags = O_PATH | O_NOFOLLOW});
}

const char *target_fs_path_inside(const struct target_fs *target_fs, const char *path)
{
    char link[32];
    char root[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", target_fs->root);
    ssize_t length = target_fs->root_kind == ROOT_THEIRS ? readlink(link, root, sizeof root) : -1;
    return length > 1 && strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : path;
}

void target_fs_close(struct target_fs *target_fs)
{
    if (target_fs->root_kind != ROOT_OURS)
        descriptor_close(&target_fs->root);
}
