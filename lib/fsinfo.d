/* The first argument of the fsinfo provider. It is the address of a struct file, or else of a path in the process. Such
 * a path starts at the directory whose descriptor is the probe's arg2. */

struct __file_or_path {
    char unused;
};

inline int __names_path[uintptr_t address] = address != 0 && *(userland char *)address != 0;
inline int __is_path[struct __file_or_path *O] = (intptr_t)O > 0;
inline fileinfo_t __open_file[struct __file_or_path *O] =
    xlate < fileinfo_t > ((struct file *)(__is_path[O] ? 0 : (uintptr_t)O));
inline string __whole_path[string path] =
    cleanpath(path[0] == '/' ? path : strjoin(strjoin(arg2 == AT_FDCWD ? cwd : fds[arg2].fi_pathname, "/"), path));
inline string __path_named[struct __file_or_path *O] = __whole_path[copyinstr((uintptr_t)O)];

translator fileinfo_t < struct __file_or_path *O > {
    fi_name = __is_path[O] ? basename(__path_named[O]) : __open_file[O].fi_name;
    fi_dirname = __is_path[O] ? dirname(__path_named[O]) : __open_file[O].fi_dirname;
    fi_pathname = __is_path[O] ? __path_named[O] : __open_file[O].fi_pathname;
    fi_offset = __is_path[O] ? -1 : __open_file[O].fi_offset;
    fi_fs = __is_path[O] ? "<unknown>" : __open_file[O].fi_fs;
    fi_mount = __is_path[O] ? "<unknown>" : __open_file[O].fi_mount;
    fi_oflags = __open_file[O].fi_oflags;
    fi_family = __open_file[O].fi_family;
    fi_protocol = __open_file[O].fi_protocol;
    fi_laddr = __open_file[O].fi_laddr;
    fi_raddr = __open_file[O].fi_raddr;
    fi_lport = __open_file[O].fi_lport;
    fi_rport = __open_file[O].fi_rport;
};
