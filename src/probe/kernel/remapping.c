/* Stops a process as it returns from a call that has replaced code with uprobes in it. */
#include "probe/remapping.h"

#include "machine/system_calls.h"
#include "probe/kernel/firing.h"

enum { SIGNAL_STOP = 19, MAP_FIXED = 0x10, MREMAP_FIXED = 2, LATER_STOPS = 4 };
enum { AREA_WRITES = 2, AREA_EXECUTES = 4, MOST_AREAS = 16 };

static long (*const helper_find_area)(void *task, u64 address, void *callback, void *context, u64 flags) = (void *)180;

/* What lies in the range that a call replaces. */
struct replaced {
    u64 scratch, process;
    u64 low, high; /* what is left of the range to look at */
    u64 has_sites, has_data;
};

/* The part of a file that is replaced. */
struct part {
    u64 size, first, end, inode, process;
    u64 has_sites;
};

RT_INLINE struct rt_remapping *remapping(void)
{
    return rt_aligned(RT_CONSTANT(dispatch));
}

RT_LOOP(compare_file, struct part)
{
    const struct rt_guarded_file *file =
        rt_aligned(RT_CONSTANT(dispatch) + offsetof(struct rt_remapping, files) + index * sizeof *file);
    state->has_sites = file->inode == state->inode && file->size == state->size && state->first <= file->last &&
                       state->end > file->first && (!file->process || file->process == state->process);
    return !state->has_sites;
}

__attribute__((noinline)) u64 rt_note_area(u64 scratch, u64 area)
{
    struct replaced *replaced = rt_outer_loop_state(scratch);
    u64 file = kernel_word(area + RT_OFFSET(vm_area_struct, vm_file));
    u64 flags = file ? kernel_word(area + RT_OFFSET(vm_area_struct, vm_flags)) : 0;
    u64 start = kernel_word(area + RT_OFFSET(vm_area_struct, vm_start));
    u64 end = kernel_word(area + RT_OFFSET(vm_area_struct, vm_end));
    replaced->has_data |= (flags & (AREA_WRITES | AREA_EXECUTES)) == AREA_WRITES;
    if (flags & AREA_EXECUTES) {
        u64 inode = kernel_word(file + RT_OFFSET(file, f_inode));
        u64 bias = kernel_word(area + RT_OFFSET(vm_area_struct, vm_pgoff)) * PAGE_BYTES - start;
        struct part *part = rt_loop_state(scratch);
        *part = (struct part){kernel_word(inode + RT_OFFSET(inode, i_size)),
                              bias + (start > replaced->low ? start : replaced->low),
                              bias + rt_min(end, replaced->high),
                              kernel_int(inode + RT_OFFSET(inode, i_ino)),
                              replaced->process,
                              false};
        rt_repeat(remapping()->file_count, compare_file, part);
        replaced->has_sites |= RT_READ(part->has_sites);
    }
    if (start <= replaced->low)
        replaced->low = end;
    else
        replaced->high = start;
    return 0;
}

static long take_area(__attribute__((unused)) void *task, u64 area, const u64 *scratch)
{
    rt_scratch(*scratch)->word = area;
    return 0;
}

/* 0 for a hole. */
__attribute__((noinline)) u64 rt_area_at(u64 scratch, u64 address)
{
    u64 context = scratch;
    return helper_find_area(helper_typed_task(), address, take_area, &context, 0) ? 0
                                                                                  : RT_READ(rt_scratch(scratch)->word);
}

/* The range is gone through from its start to the first hole, and then from its end. */
RT_LOOP(look_further, struct replaced)
{
    u64 area = state->low >= state->high
                   ? 0
                   : rt_area_at(state->scratch, state->low) ?: rt_area_at(state->scratch, state->high - 1);
    if (area)
        rt_note_area(state->scratch, area);
    return area;
}

/* `start` and `end` are of the memory that the call replaces. After mremap() the copy is in place. After mmap() or
 * munmap() it has yet to be made, and the program will then protect it, or unmap what it was made from. A range that
 * has a file's data too is a library that is being unloaded. */
__attribute__((noinline)) u64 rt_heed_remapping(u64 scratch, u64 number, u64 start, u64 end)
{
    u64 process = rt_pid(scratch);
    struct replaced *replaced = rt_outer_loop_state(scratch);
    *replaced = (struct replaced){scratch, process, start, end, false, false};
    rt_repeat(MOST_AREAS, look_further, replaced);
    struct rt_copier *copier = rt_aligned(RT_CONSTANT(dispatch) + offsetof(struct rt_remapping, copiers) +
                                          process % RT_COPIERS * sizeof *copier);
    bool is_replaced = RT_READ(replaced->has_sites) && !(number == CALL_MUNMAP && RT_READ(replaced->has_data));
    if (!process || (!is_replaced && (copier->process != process || !copier->stops_left || number == CALL_MMAP)))
        return 0;
    if (is_replaced && number != CALL_MREMAP) {
        copier->process = process;
        copier->stops_left = LATER_STOPS;
        remapping()->has_copiers = true;
    } else if (!__sync_val_compare_and_swap(&copier->stopped, 0, process)) {
        copier->stops_left -= !is_replaced;
        helper_signal_thread(SIGNAL_STOP);
    }
    return 0;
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
    u64 scratch = end || RT_READ(remapping()->has_copiers) ? rt_claim(0, 0) : 0;
    if (!scratch)
        return 0;
    rt_heed_remapping(scratch, number, start, end);
    rt_release_scratch(rt_scratch(scratch));
    return 0;
}
