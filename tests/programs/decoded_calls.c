/* Makes system calls whose arguments are known. The first argument says which, and the second is an empty directory. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static void pass_values(void)
{
    char room[16];
    int pair[2];
    dup2(open("new\n\033[1m", O_RDWR | O_CREAT | O_EXCL, 0640), 40);
    syscall(SYS_write, 40, "0123456789012345678901234567890123456789", 40);
    writev(40,
           (struct iovec[]){{"ab", 2},
                            {"\0"
                             "1",
                             2}},
           2);
    syscall(SYS_pread64, 40, room, sizeof room, 38);
    syscall(SYS_mkdir, 8, 0700);
    syscall(SYS_symlink, "far/away", "link");
    syscall(SYS_readlink, "link", room, sizeof room);
    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair);
    dup2(pair[0], 41);
    dup2(pair[1], 42);
    sendmsg(41, &(struct msghdr){.msg_iov = &(struct iovec){"hello", 5}, .msg_iovlen = 1}, MSG_NOSIGNAL);
    syscall(SYS_poll, &(struct pollfd){42, POLLIN, 0}, 1, -1);
    readv(42, (struct iovec[]){{room, 3}, {room + 3, 9}}, 2);
    struct sockaddr_un local = {AF_UNIX, "nobody"};
    (void)connect(41, (struct sockaddr *)&local, sizeof local);
    struct sockaddr_in loopback = {AF_INET, htons(8080), {htonl(INADDR_LOOPBACK)}, {0}};
    (void)bind(-1, (struct sockaddr *)&loopback, sizeof loopback);
}

/* The text, on a page that has never been touched. */
static char *out_of_reach(const char *text)
{
    int file = memfd_create("text", 0);
    syscall(SYS_write, file, text, strlen(text) + 1);
    return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0);
}

static void pass_absent_pages(void)
{
    char longest[4096] = {0};
    memset(longest, '/', sizeof longest - 1);
    syscall(SYS_chdir, longest);
    syscall(SYS_rename, out_of_reach("/no/first"), out_of_reach("/no/second"));
    execv(out_of_reach("/bin/true"), (char *[]){out_of_reach("true"), "near", out_of_reach("far"), NULL});
}

static void *run_true(void *unused)
{
    execl("/bin/true", "true", NULL);
    return unused;
}

int main(int count, char **words)
{
    pthread_t thread;
    if (count < 3 || chdir(words[2]) < 0)
        return 1;
    if (strcmp(words[1], "values") == 0) {
        pass_values();
    } else if (strcmp(words[1], "absent") == 0) {
        pass_absent_pages();
    } else if (strcmp(words[1], "thread-exec") == 0) {
        pthread_create(&thread, NULL, run_true, NULL);
        pthread_join(thread, NULL);
    } else {
        getchar();
        for (long call = 0; call < 20000; call++)
            syscall(SYS_umask, call % 0777);
        puts("done");
        (void)fflush(stdout);
        getchar();
    }
    return 3;
}
