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
    int fi_family;   /* of a socket, such as AF_INET. For another file, these six are 0 or "<none>". */
    int fi_protocol; /* such as IPPROTO_TCP */
    string fi_laddr; /* an IP address, or the name of a Unix socket */
    string fi_raddr;
    uint16_t fi_lport;
    uint16_t fi_rport;
} fileinfo_t;

inline struct sock *__file_socket[struct file *F] = (struct sock *)(
    F != NULL && (F->f_inode->i_mode & 0170000) == 0140000 && F->private_data != NULL
        ? (uintptr_t)((struct socket *)F->private_data)->sk : 0);
inline int __family[struct sock *S] = S != NULL ? S->__sk_common.skc_family : AF_UNSPEC;
inline int __is_internet[struct sock *S] = __family[S] == AF_INET || __family[S] == AF_INET6;

/* An abstract name starts with a NUL, which is shown as @, and need not end in one. */
inline string __unix_text[char *name, int length] =
    name[0] != 0 ? stringof(name) : strjoin("@", substr(stringof(name + 1), 0, length - 1));
inline string __unix_name[struct unix_sock *U] =
    U == NULL || U->addr == NULL ? "<none>" : __unix_text[(char *)U->addr->name + 2, U->addr->len - 2];
inline string __near_end[struct sock *S] =
    __is_internet[S] ? __local_address[&S->__sk_common] :
    __family[S] == AF_UNIX ? __unix_name[(struct unix_sock *)S] : "<none>";
inline string __far_end[struct sock *S] =
    __is_internet[S] ? __remote_address[&S->__sk_common] :
    __family[S] == AF_UNIX ? __unix_name[(struct unix_sock *)((struct unix_sock *)S)->peer] : "<none>";

translator fileinfo_t < struct file *F > {
    fi_name = F != NULL ? stringof(F->f_path.dentry->d_name.name) : "<none>";
    fi_dirname = F != NULL ? dirname(d_path(&F->f_path)) : "<none>";
    fi_pathname = F != NULL ? d_path(&F->f_path) : "<none>";
    fi_offset = F != NULL ? F->f_pos : 0;
    fi_fs = F != NULL ? stringof(F->f_path.dentry->d_sb->s_type->name) : "<none>";
    fi_mount = F != NULL ? d_mountpoint(F->f_path.mnt) : "<none>";
    fi_oflags = F != NULL ? F->f_flags : 0;
    fi_family = __family[__file_socket[F]];
    fi_protocol = __file_socket[F] != NULL ? __file_socket[F]->sk_protocol : 0;
    fi_laddr = __near_end[__file_socket[F]];
    fi_raddr = __far_end[__file_socket[F]];
    fi_lport = __is_internet[__file_socket[F]] ? ntohs(((struct inet_sock *)__file_socket[F])->inet_sport) : 0;
    fi_rport = __is_internet[__file_socket[F]] ? ntohs(__file_socket[F]->__sk_common.skc_dport) : 0;
};

/* Below the file system it is not known through which mount a file was reached, so one that leads to it is taken. */
inline string __path_through[struct vfsmount *M, struct dentry *D] =
    M != NULL ? __mounted_path(M, D) : strjoin("??/", stringof(D->d_name.name));
inline string __dentry_path[struct dentry *D] = __path_through[(struct vfsmount *)__mount_of(D), D];
inline string __mount_point[struct vfsmount *M] = M != NULL ? __mounted_path(M, M->mnt_root) : "<unknown>";

translator fileinfo_t < struct dentry *D > {
    fi_name = D != NULL ? stringof(D->d_name.name) : "<none>";
    fi_dirname = D != NULL ? dirname(__dentry_path[D]) : "<none>";
    fi_pathname = D != NULL ? __dentry_path[D] : "<none>";
    fi_offset = -1;
    fi_fs = D != NULL ? stringof(D->d_sb->s_type->name) : "<none>";
    fi_mount = D != NULL ? __mount_point[(struct vfsmount *)__mount_of(D)] : "<none>";
    fi_oflags = 0;
    fi_family = AF_UNSPEC;
    fi_protocol = 0;
    fi_laddr = "<none>";
    fi_raddr = "<none>";
    fi_lport = 0;
    fi_rport = 0;
};

inline struct file *__file[int fd] = (struct file *)(
    curthread->files != NULL && (unsigned int)fd < curthread->files->fdt->max_fds
        ? (uintptr_t)curthread->files->fdt->fd[fd] : 0);
inline fileinfo_t fds[int fd] = xlate < fileinfo_t > (__file[fd]);

/* A thread that is exiting has given up its directories. */
inline string cwd = curthread->fs != NULL ? d_path(&curthread->fs->pwd) : "<none>";
inline string root = curthread->fs != NULL ? d_path(&curthread->fs->root) : "<none>";
