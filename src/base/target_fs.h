/* Opens the files that a target names: modules, debug files, sources and perf maps. (For those that the operator names,
 * see base/path.h.)
 *
 * Whoever runs the target chooses those names, and where they lead. So root opens them as that user would: with the
 * user's ids and groups, with no capability, and with no way out of the target's root directory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { TARGET_FS_MOST_GROUPS = 64, USER_NOBODY = 65534 };

struct target_fs {
    enum {
        ROOT_OURS,
        ROOT_THEIRS,  /* a container's or a chroot's; outside it, the target counts as the user nobody */
        ROOT_SYSROOT, /* copies that the operator has gathered, which are opened with the operator's rights */
    } root_kind;
    int root; /* a descriptor, unless it is ours */
    uid_t user;
    gid_t group;
    size_t group_count;
    gid_t groups[TARGET_FS_MOST_GROUPS];
};

/* Where a path starts. With ROOT_OURS there is no difference. */
enum target_fs_side { SIDE_TARGET, SIDE_MACHINE };

/* As file_open_regular(). */
int target_fs_open(const struct target_fs *target_fs, enum target_fs_side side, const char *path, uint64_t inode);
/* The same from the target's root, but the last part of the path must be no link. */
int target_fs_open_directly(const struct target_fs *target_fs, const char *path);

/* Opens the place of a socket, with O_PATH, so that it can be connected to through /proc/self/fd. */
int target_fs_find_socket(const struct target_fs *target_fs, const char *path);
/* The kernel names the files of a process in a chroot from our root. This gives the end of `path` that starts at its.
 */
const char *target_fs_path_inside(const struct target_fs *target_fs, const char *path);

/* Closes the root. A zeroed one may be closed too. */
void target_fs_close(struct target_fs *target_fs);
