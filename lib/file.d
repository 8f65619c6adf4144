/* Open files, and the directories of the current thread. */

inline int O_RDONLY = 0;
inline int O_WRONLY = 01;
inline int O_RDWR = 02;
inline int O_ACCMODE = 03;
inline int O_CREAT = 0100;
inline int O_EXCL = 0200;
inline int O_NOCTTY = 0400;
inline int O_TRUNC = 01000;
inline int O_APPEND = 02000;
inline int O_NONBLOCK = 04000;
inline int O_NDELAY = 04000;
inline int O_DSYNC = 010000;
inline int O_ASYNC = 020000;
inline int O_DIRECT = 040000;
inline int O_LARGEFILE = 0100000;
inline int O_DIRECTORY = 0200000;
inline int O_NOFOLLOW = 0400000;
inline int O_NOATIME = 01000000;
inline int O_CLOEXEC = 02000000;
inline int O_SYNC = 04010000;
inline int O_RSYNC = 04010000;
inline int O_PATH = 010000000;
inline int O_TMPFILE = 020200000;
inline int AT_FDCWD = -100;

typedef struct fileinfo {
    string fi_name;
    string fi_dirname;
    string fi_pathname;
    int64_t fi_offset;
    string fi_fs;    /* the kind of file system, such as ext4 */
    string fi_mount; /* where it is mounted */
    int fi_oflags;
} fileinfo_t;

translator fileinfo_t < struct file *F > {
    fi_name = F != NULL ? stringof(F->f_path.dentry->d_name.name) : "<none>";
    fi_dirname = F != NULL ? dirname(d_path(&F->f_path)) : "<none>";
    fi_pathname = F != NULL ? d_path(&F->f_path) : "<none>";
    fi_offset = F != NULL ? F->f_pos : 0;
    fi_fs = F != NULL ? stringof(F->f_path.dentry->d_sb->s_type->name) : "<none>";
    fi_mount = F != NULL ? d_mountpoint(F->f_path.mnt) : "<none>";
    fi_oflags = F != NULL ? F->f_flags : 0;
};

/* Below the file system only a file's name is known, and not through which mount it was reached. */
translator fileinfo_t < struct dentry *D > {
    fi_name = D != NULL ? stringof(D->d_name.name) : "<none>";
    fi_dirname = D != NULL ? __partial_directory[D->d_parent] : "<none>";
    fi_pathname = D != NULL ? strjoin(strjoin(__partial_directory[D->d_parent], "/"), stringof(D->d_name.name))
                            : "<none>";
    fi_offset = -1;
    fi_fs = D != NULL ? stringof(D->d_sb->s_type->name) : "<none>";
    fi_mount = D != NULL ? "<unknown>" : "<none>";
    fi_oflags = 0;
};

inline string __partial_directory[struct dentry *D] =
    D == D->d_parent ? "??" : strjoin("??/", stringof(D->d_name.name));

inline fileinfo_t fds[int fd] = xlate < fileinfo_t > ((struct file *)(
    curthread->files != NULL && (unsigned int)fd < curthread->files->fdt->max_fds
        ? (uintptr_t)curthread->files->fdt->fd[fd] : 0));

/* A thread that is exiting has given up its directories. */
inline string cwd = curthread->fs != NULL ? d_path(&curthread->fs->pwd) : "<none>";
inline string root = curthread->fs != NULL ? d_path(&curthread->fs->root) : "<none>";
