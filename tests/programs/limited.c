/* limited WHAT: limits itself, and then needs nearly all that the limit leaves it. */
#include "steps.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { ROOM = 64 << 20, NEEDED = ROOM - (64 << 10), MOST_DESCRIPTORS = 32 };

static long status_size(const char *label)
{
    static char text[4096];
    int file = open("/proc/self/status", O_RDONLY);
    if (read(file, text, sizeof text - 1) < 0 || close(file))
        abort();
    return strtol(strstr(text, label) + strlen(label), NULL, 10) * 1024;
}

static void limit(const char *what, long size, long data)
{
    struct rlimit limits = {size + ROOM, is(what, "soft") ? RLIM_INFINITY : (rlim_t)size + ROOM};
    if (is(what, "descriptors")) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS});
        while (dup(STDIN_FILENO) >= 0)
            continue;
    } else if (is(what, "data")) {
        setrlimit(RLIMIT_DATA, &(struct rlimit){data + ROOM, data + ROOM});
    } else if (is(what, "lock")) {
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){size + (1 << 20), size + (1 << 20)});
    } else {
        setrlimit(RLIMIT_AS, &limits);
    }
}

static int has_room(const char *what)
{
    if (is(what, "lock"))
        return mlockall(MCL_CURRENT) == 0;
    return mmap(NULL, NEEDED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

int main(int count, char **words)
{
    const char *what = words[1];
    long size = status_size("VmSize:");
    long data = status_size("VmData:");
    int status = 0;
    step("ready");
    work_often("before");
    if (is(what, "child") && fork() != 0)
        return wait(&status) < 0 || status;
    limit(what, size, data);
    if (count == 2)
        step("limited");
    int has = has_room(what);
    work_often("after");
    step(has ? "has room" : "has no room");
}
