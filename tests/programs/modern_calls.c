/* Makes each of the modern system calls that stand in for a traditional one. Its argument is an empty directory. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *do_nothing(void *unused)
{
    return unused;
}

static void use_files(void)
{
    struct stat status;
    struct statx extended;
    struct open_how how = {.flags = O_RDWR | O_CREAT, .mode = 0604};
    syscall(SYS_mkdirat, AT_FDCWD, "folder", 0750);
    long file = syscall(SYS_openat, AT_FDCWD, "first", O_WRONLY | O_CREAT, 0640);
    syscall(SYS_openat2, AT_FDCWD, "second", &how, sizeof how);
    syscall(SYS_open, "third", O_RDONLY, 0);
    syscall(SYS_dup3, file, 40, 0);
    syscall(SYS_pwrite64, 40, "words", 5, 0);
    syscall(SYS_newfstatat, AT_FDCWD, "first", &status, 0);
    syscall(SYS_newfstatat, AT_FDCWD, "second", &status, AT_SYMLINK_NOFOLLOW);
    syscall(SYS_newfstatat, 40, "", &status, AT_EMPTY_PATH);
    syscall(SYS_newfstatat, AT_FDCWD, "folder", &status, AT_EMPTY_PATH);
    syscall(SYS_statx, AT_FDCWD, "third", AT_SYMLINK_NOFOLLOW, STATX_SIZE, &extended);
    syscall(SYS_renameat2, AT_FDCWD, "first", AT_FDCWD, "last", 0);
    syscall(SYS_unlinkat, AT_FDCWD, "last", 0);
    syscall(SYS_unlinkat, AT_FDCWD, "folder", AT_REMOVEDIR);
    syscall(SYS_ppoll, NULL, 0, &(struct timespec){0, 2000000}, NULL, 8);
}

int main(int count, char **words)
{
    if (count < 2 || chdir(words[1]) < 0)
        return 1;
    use_files();
    pthread_t thread;
    pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", "spawned", NULL}, NULL);
    waitpid(child, NULL, 0);
    return 0;
}
