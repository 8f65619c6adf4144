/* Finds what a process has mapped at an address, in the kernel's own tree, so the answer is that of this very moment.
 *
 * bpf_find_vma() will not do: it works only once in each interrupt, and not while another thread maps anything. So the
 * maple tree is read without a lock, and a mapping is believed only if it says itself that it holds the address. */
#include "probe/kernel/mappings.h"

#include "probe/kernel/line_cache.h"

/* From the kernel's maple_tree.h and mm.h. Where the members of a node lie comes from BTF. */
enum { NODE_MASK = 255, TYPE_SHIFT = 3, TYPE_MASK = 15, TYPE_LEAF = 1, TYPE_WITH_GAPS = 3, MOST_PIVOTS = 15 };
enum { VM_WRITE = 0x2, VM_EXEC = 0x4, VM_MAYSHARE = 0x80, VM_HUGETLB = 0x400000 };
enum { TALLEST_TREE = 8 };

#define AREA(member) RT_OFFSET(vm_area_struct, member)
#define VDSO_NAME UINT64_C(0x5d6f7364765b) /* "[vdso]" and its NUL, as the low seven bytes of a word */

/* In an exec, the registers are still those of the old program while the new one is being mapped. */
u64 rt_open_space(u64 scratch)
{
    struct rt_walker *walker = rt_walker(scratch);
    struct search *search = search_of(scratch);
    walker->space = kernel_word(rt_scratch(scratch)->thread + RT_OFFSET(task_struct, mm));
    walker->process = walker->salt = 0;
    walker->walk.first_sp = kernel_word(walker->space + RT_OFFSET(mm_struct, start_stack));
    search->first = 1;
    search->last = 0;
    line_cache_clear(scratch);
    return kernel_word(walker->space + RT_OFFSET(mm_struct, end_code)) != 0;
}

u64 rt_walk_word(u64 scratch, u64 address)
{
    return line_cache_word(scratch, address, false);
}

/* Slot N holds the addresses above pivot N - 1 and up to pivot N. Pivots are odd, so halves compare as the whole
 * numbers do, and no branch depends on them. Returns the slot. */
RT_INLINE u64 choose_slot(u64 pivots, u64 count, u64 address)
{
    const u64 *pivot = rt_aligned(pivots);
    u64 slot = 0;
    u64 goes_on = 1;
#pragma unroll
    for (unsigned index = 0; index < MOST_PIVOTS; index++) {
        u64 difference = (pivot[index] >> 1) - (address >> 1);
        RT_PIN(difference);
        goes_on &= difference >> 63;
        slot += goes_on;
    }
    return rt_min(slot, count);
}

/* Goes from the node that has been read to its child or, from a leaf, to a mapping. */
RT_INLINE void descend(u64 scratch, u64 address, u64 type)
{
    struct search *search = search_of(scratch);
    u64 node = search_offset(scratch) + offsetof(struct search, node);
    u64 pivots = node + RT_OFFSET(maple_range_64, pivot);
    u64 slots = type == TYPE_WITH_GAPS ? RT_OFFSET(maple_arange_64, slot) : RT_OFFSET(maple_range_64, slot);
    u64 count = (slots - RT_OFFSET(maple_range_64, pivot)) / sizeof(u64);
    u64 slot = choose_slot(pivots, count, address);
    search->entry = *(u64 *)rt_aligned(node + slots + sizeof(u64) * slot);
    search->range_last = slot < count ? *(u64 *)rt_aligned(pivots + sizeof(u64) * slot) : search->last;
    if (type == TYPE_LEAF)
        return;
    search->last = search->range_last;
    if (slot)
        search->first = *(u64 *)rt_aligned(pivots + sizeof(u64) * (slot - 1)) + 1;
}

/* Where a copy of the vm_area_struct is, or 0. Neighbours are mostly in the same leaf, which is kept. */
RT_INLINE u64 find_area(u64 scratch, u64 address)
{
    struct search *search = search_of(scratch);
    u64 space = rt_walker(scratch)->space;
    if (address < search->first || address > search->last) {
        search->entry = kernel_word(space + RT_OFFSET(mm_struct, mm_mt) + RT_OFFSET(maple_tree, ma_root));
        search->first = 0;
        search->last = search->range_last = UINT64_MAX;
#pragma nounroll
        for (unsigned level = 0; level < TALLEST_TREE; level++) {
            u64 entry = RT_READ(search->entry);
            u64 type = entry >> TYPE_SHIFT & TYPE_MASK;
            helper_read_kernel(search->node, sizeof search->node, entry & ~(u64)NODE_MASK);
            if (type <= TYPE_LEAF)
                break;
            descend(scratch, address, type);
        }
    }
    descend(scratch, address, TYPE_LEAF);
    if (!search->entry)
        return 0;
    u64 last = larger_of(larger_of(AREA(vm_start), AREA(vm_end)), larger_of(AREA(vm_mm), AREA(vm_flags)));
    u64 area = read_struct(scratch, search->entry, larger_of(last, larger_of(AREA(vm_file), AREA(vm_pgoff))));
    return word_at(area + AREA(vm_mm)) == space && space ? area : 0;
}

RT_INLINE void look_up_file(struct rt_code *code, u64 key)
{
    const volatile struct rt_file *set = rt_aligned(RT_CONSTANT(stacks) + offsetof(struct rt_stacks, files) +
                                                    sizeof(struct rt_file) * RT_FILE_WAYS * (key % RT_FILE_SETS));
    code->place = key << RT_PLACE_PAGE_BITS | code->offset / PAGE_BYTES;
    code->table = RT_NOT_YET;
#pragma nounroll
    for (unsigned way = 0; way < RT_FILE_WAYS; way++) {
        if (set[way].key != key)
            continue;
        u64 table = set[way].table;
        if (set[way].key == key) {
            code->table = table;
            code->is_unknown = false;
        }
        return;
    }
}

/* A new file can get the number and the times of one that has just been deleted, but not its generation. */
RT_INLINE u64 key_of(u64 scratch, const struct rt_code *code)
{
    struct rt_file_status *status = &search_of(scratch)->status;
    u64 inode = read_status(scratch, code->file, status);
    bool is_new = status->changed >= ((const struct rt_stacks *)rt_aligned(RT_CONSTANT(stacks)))->start_time;
    return rt_file_key(status, code->flags << 32 | (is_new ? kernel_int(inode + RT_OFFSET(inode, i_generation)) : 0));
}

/* A 32-bit process has another one. */
RT_INLINE bool is_vdso(u64 scratch, u64 address)
{
    u64 special = kernel_word(search_of(scratch)->entry + AREA(vm_private_data));
    return special && address >> 32 &&
           kernel_word(kernel_word(special + RT_OFFSET(vm_special_mapping, name))) << 8 == VDSO_NAME << 8;
}

/* A program may copy its own code to huge pages, and put those in its place. The copy can start before the code, with
 * the headers, and that part is then cut off, unless `wanted` lies in it. */
RT_INLINE void follow_moved_code(u64 space, u64 wanted, struct rt_code *code)
{
    u64 first = kernel_word(space + RT_OFFSET(mm_struct, start_code)) / PAGE_BYTES * PAGE_BYTES;
    if (code->start < first && first - code->start < code->size && wanted >= first) {
        code->size -= first - code->start;
        code->start = first;
    }
    if (code->start < first || code->start >= kernel_word(space + RT_OFFSET(mm_struct, end_code)))
        return;
    code->file = kernel_word(space + RT_OFFSET(mm_struct, exe_file));
    code->offset = code->start - first;
    code->flags = RT_NOTICE_MOVED;
}

RT_INLINE void describe(u64 scratch, u64 area, u64 rights, u64 wanted, struct rt_code *code)
{
    code->file = word_at(area + AREA(vm_file));
    code->offset = word_at(area + AREA(vm_pgoff)) * PAGE_BYTES;
    code->flags = 0;
    code->is_shared = rights & VM_MAYSHARE;
    code->table = RT_NO_MAPPING;
    code->is_unknown = true;
    if (!code->file || rights & (VM_HUGETLB | VM_MAYSHARE))
        follow_moved_code(rt_walker(scratch)->space, wanted, code);
    if (code->file ? (code->offset + code->size) >> 32 == 0 : is_vdso(scratch, code->start)) {
        code->offset = code->file ? code->offset : 0;
        look_up_file(code, code->file ? key_of(scratch, code) : RT_KEY_OF_VDSO);
    }
    if (RT_READ(code->table) == RT_NO_MAPPING) {
        code->place = rt_place_at_time(rt_scratch(scratch)->timestamp ?: helper_clock());
        code->flags = RT_NOTICE_GENERATED;
        code->is_unknown = true;
    } else if (!(rights & VM_EXEC)) {
        code->table = RT_NO_TABLE;
    }
}

u64 rt_find_code(u64 scratch, u64 address, u64 only_code)
{
    struct rt_walker *walker = rt_walker(scratch);
#pragma unroll
    for (unsigned index = 0; index < RT_KNOWN_CODES; index++)
        if (!only_code && address - walker->codes[index].start < walker->codes[index].size)
            return rt_code_offset(scratch, index);
    u64 area = find_area(scratch, address);
    u64 rights = area ? word_at(area + AREA(vm_flags)) : 0;
    if (only_code && !(rights & VM_EXEC))
        return 0;
    u64 offset = rt_code_offset(scratch, walker->found++);
    struct rt_code *code = rt_aligned(offset);
    code->size = 0;
    if (area) {
        code->start = word_at(area + AREA(vm_start));
        code->size = word_at(area + AREA(vm_end)) - code->start;
    }
    if (address - code->start >= code->size) {
        code->size = 0;
        search_of(scratch)->first = UINT64_MAX;
        return 0;
    }
    describe(scratch, area, rights, only_code ? UINT64_MAX : address, code);
    return offset;
}

/* A file's zeroed variables lie in anonymous pages, just after the last of its own. */
u64 rt_place_of(u64 scratch, u64 address)
{
    u64 offset = rt_find_code(scratch, address, false) ?: rt_find_code(scratch, address, false);
    if (!offset)
        return 0;
    const struct rt_code *code = rt_aligned(offset);
    u64 rights = search_of(scratch)->entry + AREA(vm_flags);
    if (!code->file && (kernel_word(rights) & (VM_WRITE | VM_EXEC)) == VM_WRITE) {
        u64 before = rt_find_code(scratch, code->start - 1, false);
        const struct rt_code *data = rt_aligned(before);
        if ((s64)data->place > 0 && (data->offset + address - data->start) >> 32 == 0)
            offset = before;
    }
    code = rt_aligned(offset);
    if (code->is_unknown)
        rt_tell_code(scratch, offset, true);
    return rt_place_after(code->place, address - code->start);
}
