/* A program without libc that crashes. It and its core are seeds, so both are to be small and varied. */
#include <sys/sdt.h>

_Noreturn void _start(void);

static volatile long *volatile nowhere;
static volatile long total;

__attribute__((noinline)) static long fall(const char *why, long depth)
{
    volatile char room[depth + 1];
    room[depth] = *why;
    DTRACE_PROBE3(specimen, fall, why, total, -1);
    return depth ? fall(why, depth - 1) + room[depth] : nowhere[total];
}

__attribute__((noinline)) static long choose(long choice)
{
    _Alignas(64) volatile long aligned = choice;
    switch (choice) {
    case 0:
        return fall("on purpose", 2);
    case 1:
        return total++;
    case 2:
        return total * 3;
    case 3:
        return aligned / total;
    case 4:
        return choose(total) + 1;
    default:
        return 0;
    }
}

_Noreturn void _start(void)
{
    for (;;)
        total = choose(total);
}
