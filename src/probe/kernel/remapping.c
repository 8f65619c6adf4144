/* Stops a process as it returns from a call that has replaced code with uprobes in it. */
#include "probe/remapping.h"

#include "machine/system_calls.h"
#include "probe/kernel/kernel.h"

enum { SIGNAL_STOP = 19, MAP_FIXED = 0x10, MREMAP_FIXED = 2, LATER_STOPS = 4 };

static long (*const helper_signal_thread)(u32 signal) = (void *)117;
static long (*const helper_ids_in_namespace)(u64 device, u64 inode, void *to, u32 size) = (void *)120;

RT_INLINE bool is_of_this_process(const struct rt_probed_range *range)
{
    struct {
        u32 thread, process;
    } ids;
    return helper_ids_in_namespace(range->namespace_device, range->namespace_inode, &ids, sizeof ids) == 0 &&
           ids.process == range->inner_id;
}

/* `start` and `end` are of the memory that the call replaces. After mremap() the copy is in place. After mmap() or
 * munmap() it has yet to be made, and the program will then protect it, or unmap what it was made from.
 *
 * Inlined in the loop, it is verified by Linux 6.1 for only some of the numbers, and then miscompiled for the rest. */
__attribute__((noinline)) u64 rt_heed_remapping(u64 offset, u64 number, u64 start, u64 end)
{
    struct rt_probed_range *range = rt_aligned(offset);
    bool is_replaced = start < range->end && end > range->start;
    if ((!is_replaced && (!range->stops_left || number == CALL_MMAP)) || !is_of_this_process(range))
        return range->process;
    if (is_replaced && number == CALL_MUNMAP && end >= range->module_end) {
        range->end = range->stops_left = 0;
    } else if (is_replaced && number != CALL_MREMAP) {
        range->stops_left = LATER_STOPS;
    } else {
        range->stops_left = is_replaced ? 0 : range->stops_left - 1;
        if (helper_signal_thread(SIGNAL_STOP) == 0)
            range->has_stopped = true;
    }
    return true;
}

struct call {
    u64 number, start, end;
};

RT_LOOP(heed_range, struct call)
{
    return rt_heed_remapping(RT_CONSTANT(dispatch) + index * sizeof(struct rt_probed_range), state->number,
                             state->start, state->end);
}

RT_INLINE u64 call_argument(const struct kernel_registers *registers, unsigned index)
{
    return kernel_register(registers, register_of_system_call_argument(index));
}

/* On sys_enter. */
int rt_on_remapping(const u64 *arguments)
{
    u64 number = arguments[1];
    struct kernel_registers registers;
    if ((number != CALL_MMAP && number != CALL_MREMAP && number != CALL_MPROTECT && number != CALL_MUNMAP) ||
        helper_read_kernel(&registers, KERNEL_REGISTERS_CALL_NUMBER, arguments[0]))
        return 0;
    u64 start = number == CALL_MREMAP ? call_argument(&registers, 4) : call_argument(&registers, 0);
    u64 size = number == CALL_MREMAP ? call_argument(&registers, 2) : call_argument(&registers, 1);
    bool is_fixed = call_argument(&registers, 3) & (number == CALL_MMAP ? MAP_FIXED : MREMAP_FIXED);
    u64 end = number == CALL_MUNMAP || (number != CALL_MPROTECT && is_fixed) ? start + size : 0;
    rt_repeat(RT_PROBED_RANGES, heed_range, &(struct call){number, start, end});
    return 0;
}
