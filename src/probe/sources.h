/* The sources of probes that take more than a tracepoint's own arguments. This header is compiled both to BPF and
 * natively. The arguments that each source gives to a probe's guard and translators are:
 *
 *     a lock's wait   0 the lock, 1 the result, 2 how long it took, 3 the flags of contention_begin
 *     a system call   0 to 5 its arguments, 6 its result (0 at the entry), 7 its number, 8 its handle, 9 its path or 0
 *     a priority      0 the thread, 1 its old priority, 2 its new one
 *     a packet        0 the sk_buff, 1 the socket or 0, 2 the device, 6 whether it was received,
 *                     7 the length after the IP header, 8 that header, 9 the next one or 0
 *
 * A probe's own arguments replace the first six at most, so its translators can still read the rest. */
#pragma once

#include <stdint.h>

enum rt_call_operand {
    RT_OPERAND_NONE,
    RT_OPERAND_FIRST,
    RT_OPERAND_SECOND,
    RT_OPERAND_RESULT = 7,
    RT_OPERAND_CURRENT_DIRECTORY,
};

/* A table of calls has one of these for each number. A call that it leaves out has no handle. */
struct rt_listed_call {
    uint8_t handle, path;
};

/* Something that the kernel does not keep, about one of its objects. Notes are a cache: a new one may take the place of
 * any other, even while that is being read, so a reader checks what it finds against the object. */
struct rt_note {
    uint64_t key;
    uint64_t words[7];
};

enum { RT_NOTES = 16384 };
