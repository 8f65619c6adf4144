/*
 * vfscount (Files): Which operations on files does each program do?
 *
 * Counts the probes of the fsinfo provider, for files of every kind, pipes and sockets too. Reads, writes, ioctls and
 * checks of access count even if they are refused, and the rest only if they succeed: syscount has the failures.
 */
#include "parts/common.d"

inline int interval = 0; /* --interval N: report every N seconds, or with 0 only at the end */
#include "parts/periodic.d"

fsinfo:::
/is_watched/
{
    @count[process_name, probename] = count();
    @bytes[process_name, probename] = sum(args[1]);
}

tick-1s, END
/is_due/
{
    printf("%-15s %-10s %10s %14s\n", "PROCESS", "OPERATION", "COUNT", "BYTES");
    /* json operation: process operation count bytes */
    printa("%-15s %-10s %@10d %@14d\n", @count, @bytes);
    trunc(@count); trunc(@bytes);
}
