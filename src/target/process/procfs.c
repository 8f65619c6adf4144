#include "target/process/procfs.h"

#include "base/cursor.h"
#include "base/file.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_FILE = 256 << 20, PATH_SIZE = 64, MOST_THREADS_TRIED = 16, FLAG_KERNEL_THREAD = 0x00200000 };

struct error *procfs_read(int directory, const char *name, struct text *out)
{
    SCOPED(descriptor_close) int descriptor = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_system(errno, "cannot open its %s in /proc", name);
    return file_read_descriptor(descriptor, name, LARGEST_FILE, out);
}

/* The number after `label` in a file, or 0. */
static long read_field(const char *path, const char *label)
{
    SCOPED(text_free) struct text contents = {0};
    error_free(file_read(path, LARGEST_FILE, &contents));
    return procfs_number(&contents, label);
}

static struct error *explain_refusal(pid_t id, int number)
{
    if (number == ESRCH || id <= 0)
        return error_numbered(ESRCH, error_new("there is no process %d", id));
    if (number != EINVAL && number != ENOENT)
        return error_system(number, "cannot open process %d", id);
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/proc/%d/status", id);
    long group = read_field(path, "\nTgid:");
    if (group > 0 && group != id)
        return error_new("%d is a thread, not a process; give the id of its process, %ld", id, group);
    return error_numbered(ESRCH, error_new("there is no process %d; it may be the id of a thread", id));
}

int procfs_open_thread(pid_t thread)
{
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/proc/%d", thread);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool has_program(int directory)
{
    return readlinkat(directory, "exe", &(char){0}, 1) >= 0;
}

/* task/ID has no map_files, but the unlisted /proc/ID does. It is checked to be of the same process once it is open. */
static struct living find_other_thread(int directory)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct ids threads = {0};
    error_free(procfs_list(directory, "task", &arena, &threads));
    VECTOR_EACH(thread, &threads) {
        int other = openat(directory, arena_format(&arena, "../%d", *thread), O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (other >= 0 && faccessat(directory, arena_format(&arena, "task/%d", *thread), F_OK, 0) == 0 &&
            has_program(other))
            return (struct living){other, *thread};
        descriptor_close(&other);
    }
    return (struct living){directory};
}

static bool has_ended_before_others(int directory)
{
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    return procfs_shows_death(&status) && procfs_number(&status, "\nThreads:") > 1;
}

/* The threads that were listed may all have given way to others by the time that they are tried. */
struct living procfs_find_living(int directory)
{
    if (has_program(directory))
        return (struct living){directory};
    for (unsigned attempt = 1;; attempt++) {
        struct living living = find_other_thread(directory);
        if (living.thread || attempt == MOST_THREADS_TRIED || !has_ended_before_others(directory))
            return living;
    }
}

void procfs_release_living(struct living *living)
{
    if (living->thread)
        descriptor_close(&living->directory);
}

/* A thread that ends during the read leaves an error, or a file that is empty or cut short. */
struct error *procfs_read_living(int directory, const char *name, struct text *out)
{
    size_t length = out->length;
    for (unsigned attempt = 1;; attempt++) {
        SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
        struct error *error = procfs_read(living.directory, name, out);
        if (has_program(living.directory) || attempt >= (living.thread ? MOST_THREADS_TRIED : 2))
            return error;
        error_free(error);
        text_truncate(out, length);
    }
}

struct error *procfs_open(pid_t id, int *pidfd, int *directory)
{
    SCOPED(descriptor_close) int handle = (int)syscall(SYS_pidfd_open, id, 0);
    if (handle < 0)
        return explain_refusal(id, errno);

    /* This gives the id as the mounted /proc has it, and -1 once the process has been reaped. */
    char information[PATH_SIZE];
    (void)snprintf(information, sizeof information, "/proc/self/fdinfo/%d", handle);
    long listed = read_field(information, "\nPid:");
    if (listed == 0)
        return error_new("cannot find process %d in /proc; mount a /proc for this PID namespace", id);

    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/proc/%ld", listed);
    SCOPED(descriptor_close) int opened = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int number = errno;
    if (read_field(information, "\nPid:") < 0)
        return error_numbered(ESRCH, error_new("process %d has exited", id));
    if (opened < 0)
        return error_system(number, "cannot open %s", path);
    *pidfd = handle;
    *directory = opened;
    handle = opened = -1;
    return NULL;
}

uint64_t procfs_auxiliary_value(int directory, uint64_t type)
{
    SCOPED(text_free) struct text vector = {0};
    error_free(procfs_read_living(directory, "auxv", &vector));
    for (struct cursor cursor = cursor_over(vector.bytes, vector.length); cursor.left;) {
        uint64_t key = cursor_integer(&cursor, 8);
        uint64_t value = cursor_integer(&cursor, 8);
        if (key == type)
            return value;
    }
    return 0;
}

/* Fields are counted from the end of the command's name, which may itself hold anything. */
enum stat_field { STAT_PARENT = 2, STAT_FLAGS = 7, STAT_CHILDRENS_FAULTS = 9, STAT_START_TIME = 20 };

static uint64_t field_of_stat(const struct text *text, enum stat_field wanted)
{
    const char *field = strrchr(text_string(text), ')');
    for (unsigned count = 0; field && count < wanted; count++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static uint64_t read_stat(int directory, enum stat_field wanted)
{
    SCOPED(text_free) struct text text = {0};
    error_free(procfs_read(directory, "stat", &text));
    return field_of_stat(&text, wanted);
}

pid_t procfs_parent_of_program(int directory)
{
    SCOPED(text_free) struct text text = {0};
    error_free(procfs_read(directory, "stat", &text));
    bool is_program = text.length && !(field_of_stat(&text, STAT_FLAGS) & FLAG_KERNEL_THREAD);
    return is_program ? (pid_t)field_of_stat(&text, STAT_PARENT) : -1;
}

/* A thread has an id in each PID namespace from that of /proc to its own. Gives the last, and counts them. */
static size_t read_ids(const struct text *status, pid_t *innermost)
{
    *innermost = (pid_t)procfs_number(status, "\nPid:");
    char *next = (char *)strstr(text_string(status), "\nNSpid:");
    size_t count = 0;
    for (next = next ? next + strlen("\nNSpid:") : NULL; next && *next == '\t' && isdigit((unsigned char)next[1]);
         count++)
        *innermost = (pid_t)strtol(next, &next, 10);
    return count;
}

struct error *procfs_check_ids(void)
{
    SCOPED(text_free) struct text status = {0};
    TRY(file_read("/proc/self/status", LARGEST_FILE, &status));
    if (read_ids(&status, &(pid_t){0}) > 1)
        return error_new("/proc is that of another PID namespace; mount one for this, as unshare --mount-proc does");
    return NULL;
}

struct error *procfs_check_traceable(int directory, const char *name)
{
    if (read_stat(directory, STAT_FLAGS) & FLAG_KERNEL_THREAD)
        return error_numbered(ENOEXEC,
                              error_new("%s is a kernel thread and has no user code; only kernel probes see it", name));

    SCOPED(procfs_release_living) struct living living = procfs_find_living(directory);
    SCOPED(descriptor_close) int program = openat(living.directory, "exe", O_PATH | O_CLOEXEC);
    if (program < 0 && (errno == ENOENT || errno == ESRCH))
        return error_numbered(ESRCH, error_new("%s has exited", name));
    if (program < 0)
        return error_advise(error_system(errno, "may not inspect %s", name), "run as its owner or as root");

    /* A program that may be run but not read is taken to be a 64-bit one. */
    SCOPED(descriptor_close) int file = openat(living.directory, "exe", O_RDONLY | O_CLOEXEC);
    unsigned char identity[EI_NIDENT];
    if (file >= 0 && read(file, identity, sizeof identity) == sizeof identity && identity[EI_CLASS] == ELFCLASS32)
        return error_new("%s is a 32-bit program; only x86-64 programs can be traced", name);
    return NULL;
}

struct error *procfs_read_thread(int directory, pid_t thread, const char *name, struct text *out)
{
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "task/%d/%s", thread, name);
    return procfs_read(directory, path, out);
}

bool procfs_means_gone(const struct error *error)
{
    return error && (error->number == ENOENT || error->number == ESRCH);
}

bool procfs_thread_has_ended(int directory, pid_t thread)
{
    SCOPED(text_free) struct text status = {0};
    struct error *error = procfs_read_thread(directory, thread, "status", &status);
    bool has_ended = error ? procfs_means_gone(error) : procfs_shows_death(&status);
    error_free(error);
    return has_ended;
}

uint64_t procfs_pid_namespace(void)
{
    const uint64_t first = 0xeffffffc;
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != first ? namespace.st_ino : 0;
}

struct error *procfs_list(int directory, const char *name, struct arena *arena, struct ids *out)
{
    int descriptor = openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing) {
        descriptor_close(&descriptor);
        return error_system(errno == ENOENT ? ESRCH : errno, "cannot list its %s in /proc", name);
    }
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        if (isdigit((unsigned char)entry->d_name[0]))
            VECTOR_PUSH(arena, out, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(listing);
    return NULL;
}

long procfs_number(const struct text *status, const char *label)
{
    const char *field = strstr(text_string(status), label);
    return field ? strtol(field + strlen(label), NULL, 10) : 0;
}

pid_t procfs_inner_id(const struct text *status)
{
    pid_t id = 0;
    read_ids(status, &id);
    return id;
}

bool procfs_shows_death(const struct text *status)
{
    return !status->length || strstr(status->bytes, "\nState:\tZ") || strstr(status->bytes, "\nState:\tX");
}

bool procfs_shows_default_action(const struct text *status, int signal)
{
    static const char *const labels[] = {"\nSigIgn:", "\nSigCgt:"};
    for (size_t index = 0; index < COUNT_OF(labels); index++) {
        const char *line = strstr(text_string(status), labels[index]);
        if (!line || strtoull(line + strlen(labels[index]), NULL, 16) >> (signal - 1) & 1)
            return false;
    }
    return true;
}

static bool is_our_root(int root)
{
    struct statx theirs;
    struct statx ours;
    return statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 && theirs.stx_ino == ours.stx_ino &&
           theirs.stx_mnt_id == ours.stx_mnt_id;
}

static void read_groups(const struct text *status, struct target_fs *out)
{
    char *next = (char *)strstr(text_string(status), "\nGroups:\t");
    for (next = next ? next + strlen("\nGroups:\t") : NULL;
         next && isdigit((unsigned char)*next) && out->group_count < COUNT_OF(out->groups); next += *next == ' ')
        out->groups[out->group_count++] = strtoul(next, &next, 10);
}

/* The real ids count: a set-uid program does not make its owner's files those of whoever started it. */
void procfs_follow_target_fs(int directory, struct target_fs *target_fs)
{
    SCOPED(text_free) struct text status = {0};
    struct error *error = procfs_read(directory, "status", &status);
    int root = error ? -1 : openat(directory, "root", O_PATH | O_CLOEXEC);
    error_free(error);
    if (root < 0)
        return;
    target_fs_close(target_fs);
    *target_fs = (struct target_fs){is_our_root(root) ? ROOT_OURS : ROOT_THEIRS, root, procfs_number(&status, "\nUid:"),
                                    procfs_number(&status, "\nGid:")};
    read_groups(&status, target_fs);
    if (target_fs->root_kind == ROOT_OURS)
        descriptor_close(&target_fs->root);
}

uint64_t procfs_start_time(int directory)
{
    return read_stat(directory, STAT_START_TIME);
}

/* No child runs without taking a page fault. */
bool procfs_has_had_children(int directory)
{
    SCOPED(text_free) struct text children = {0};
    SCOPED(arena_free) struct arena arena = {0};
    struct ids threads = {0};
    if (read_stat(directory, STAT_CHILDRENS_FAULTS))
        return true;
    error_free(procfs_list(directory, "task", &arena, &threads));
    VECTOR_EACH(thread, &threads)
        if (!children.length)
            error_free(procfs_read_thread(directory, *thread, "children", &children));
    return children.length;
}

pid_t procfs_last_id(void)
{
    SCOPED(text_free) struct text load = {0};
    error_free(file_read("/proc/loadavg", LARGEST_FILE, &load));
    return (pid_t)strtol(strrchr(text_string(&load), ' ') ?: "", NULL, 10);
}
