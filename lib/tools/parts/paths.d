#pragma D option strsize=8192

/* A path is read as its call returns: at the entry, its page may not be in memory yet. */
inline string directory_of[int fd] = fd == AT_FDCWD ? cwd : fds[fd].fi_pathname;
inline string joined[string directory, string name] =
    name == "" ? directory : strjoin(directory == "/" ? "" : directory, strjoin("/", name));
inline string absolute[int fd, string path] =
    path[0] == '/' || (path == "" && fd == AT_FDCWD) ? path : joined[directory_of[fd], path];
inline string path_at[int fd, uintptr_t address] =
    cancopyin(address) ? absolute[fd, copyinstr(address)] : "<unreadable>";
