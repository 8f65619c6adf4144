/* turns NAME COUNT: prints the address at which it keeps NAME, and gives up its CPU so many times. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char name[16];

int main(int count, char **words)
{
    if (count != 3 || snprintf(name, sizeof name, "%s", words[1]) < 0 || printf("%p\n", name) < 0 || fflush(stdout))
        return 1;
    for (long left = strtol(words[2], NULL, 10); left > 0; left--)
        sched_yield();
    return usleep(20000); /* a yield need not leave the CPU */
}
