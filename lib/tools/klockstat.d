/*
 * klockstat (Locks): For which of the kernel's locks do threads wait, and from where?
 *
 * Adds up waits as they end, by the program, the kind of lock and the kernel's stack, and the longest come last. A wait
 * in an interrupt goes to the program that it held up. The kernel does not tell who held a lock.
 */
#include "parts/common.d"

inline int min_us = 0; /* --min-us N: count waits of at least N microseconds */

inline string kind =
    probename == "spin-spin" ? "spin lock" : probename == "rw-spin" ? "rwlock" : probename == "rw-block" ? "rwsem" :
    probename == "semaphore-block" ? "semaphore" : "mutex";

lockstat:::
/is_watched && arg1 >= min_us * 1000L/
{
    @waited[process_name, kind, stack(12)] = sum(arg1);
    @waits[process_name, kind, stack(12)] = count();
}

END
{
    normalize(@waited, 1000);
    /* json lock: process kind kernel_stack waited_us waits */
    printa("\n%s, %s: waited for %@d us in all, count %@d, in:%-4k", @waited, @waits);
}
