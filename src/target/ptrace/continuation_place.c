/* Where the stub goes. The page in which a module's code ends has slack that nothing uses:
 *
 *   | the end of the code | ... | unwind rules | the stub | 64 bytes for target/ptrace/inject.c | */
#include "target/ptrace/continuation_place.h"

#include "base/file.h"
#include "machine/page.h"
#include "target/process/procfs.h"
#include "target/process/region.h"
#include "target/process/thread_access.h"
#include "target/ptrace/continuation_stub.h"
#include "target/ptrace/continuation_unwind.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

enum { INJECTOR_BYTES = 64, MOST_SEGMENTS = 64 };

static uint64_t stub_in_page_of(uint64_t address)
{
    return address / PAGE_BYTES * PAGE_BYTES + PAGE_BYTES - INJECTOR_BYTES - continuation_stub_code().size;
}

uint64_t continuation_stub_around(pid_t thread, uint64_t address)
{
    uint64_t stub = stub_in_page_of(address);
    struct continuation_stub code = continuation_stub_code();
    uint8_t bytes[MOST_CONTINUATION_STUB_BYTES];
    bool is_there = address - stub < code.size && thread_read(thread, stub, bytes, code.size) &&
                    memcmp(bytes, code.bytes, code.size) == 0;
    return is_there ? stub : 0;
}

static const struct region *region_at(const struct regions *regions, uint64_t address)
{
    VECTOR_EACH(region, regions)
        if (address >= region->start && address < region->end)
            return region;
    return NULL;
}

/* Where the ELF header is of the module that has code at `address`, or 0. */
static uint64_t find_header(const struct regions *regions, uint64_t address)
{
    const struct region *code = region_at(regions, address);
    if (!code || !code->executable || code->is_shared)
        return 0;
    if (!code->inode)
        return string_equals(code->path, "[vdso]") ? code->start : 0;
    for (size_t index = code - regions->items + 1; index-- > 0;) {
        const struct region *region = &regions->items[index];
        if (region->inode == code->inode && region->device == code->device && !region->offset)
            return region->start;
    }
    return 0;
}

/* Of the module that has code at `address`. The whole file of the vDSO is mapped and debuggers read all of it, so
 * its slack starts after the section headers. Unwinders do not count that slack as part of it, so it gets no rules. */
static struct module_layout read_layout(pid_t thread, const struct regions *regions, uint64_t address)
{
    struct module_layout layout = {0};
    uint64_t start = find_header(regions, address);
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!start || !thread_read(thread, start, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phnum > MOST_SEGMENTS ||
        !thread_read(thread, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return layout;
    uint64_t lowest = UINT64_MAX;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++)
        if (segment->p_type == PT_LOAD)
            lowest = smaller(lowest, segment->p_vaddr / PAGE_BYTES * PAGE_BYTES);
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && !(segment->p_flags & PF_W))
            layout.code_end = start - lowest + segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            layout.unwind_table = start - lowest + segment->p_vaddr;
    }
    if (!region_at(regions, address)->inode)
        layout = (struct module_layout){
            larger(layout.code_end, start + header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize)};
    return find_header(regions, layout.code_end - 1) == start ? layout : (struct module_layout){0};
}

static uint64_t place_in_module(pid_t thread, const struct regions *regions, uint64_t address, bool needs_rules)
{
    struct module_layout module = read_layout(thread, regions, address);
    uint64_t stub = stub_in_page_of(module.code_end - 1);
    if (!module.code_end || stub < module.code_end)
        return 0;
    if (needs_rules && !continuation_unwind_find(thread, &module, stub) &&
        !continuation_unwind_install(thread, &module, stub))
        return 0;
    if (!continuation_stub_around(thread, stub))
        thread_patch(thread, stub, continuation_stub_code().bytes, continuation_stub_code().size);
    return continuation_stub_around(thread, stub);
}

/* The caller's own module comes first, in case a sandbox lets only that make system calls. */
uint64_t continuation_stub_place(pid_t stopped_thread, uint64_t caller)
{
    SCOPED(descriptor_close) int directory = procfs_open_thread(stopped_thread);
    SCOPED(arena_free) struct arena arena = {0};
    struct regions regions = {0};
    if (directory < 0)
        return 0;
    error_free(regions_read(directory, false, &arena, &regions));
    uint64_t loader = procfs_auxiliary_value(directory, AT_BASE);
    uint64_t loader_entry = 0;
    if (loader)
        thread_read(stopped_thread, loader + offsetof(Elf64_Ehdr, e_entry), &loader_entry, sizeof loader_entry);
    const uint64_t candidates[] = {caller, procfs_auxiliary_value(directory, AT_ENTRY), loader + loader_entry,
                                   procfs_auxiliary_value(directory, AT_SYSINFO_EHDR)};
    uint64_t stub = 0;
    for (int needs_rules = 1; needs_rules >= 0; needs_rules--)
        for (size_t index = 0; index < COUNT_OF(candidates) && !stub; index++)
            stub = place_in_module(stopped_thread, &regions, candidates[index], needs_rules);
    return stub;
}

void continuation_tell_remains(pid_t process, int directory, const struct warner *warner)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct regions regions = {0};
    error_free(regions_read(directory, false, &arena, &regions));
    VECTOR_EACH(region, &regions) {
        struct module_layout module = read_layout(process, &regions, region->start);
        uint64_t stub = stub_in_page_of(module.code_end - 1);
        if (stub < region->start || stub >= region->end || !continuation_stub_around(process, stub))
            continue;
        uint64_t rules = continuation_unwind_find(process, &module, stub);
        uint64_t start = rules ?: stub;
        warn_user(warner,
                  "%" PRIu64 " bytes stay in process %d at %#" PRIx64 ", in the padding after the code of %s%s: they "
                  "finish a system call that was under way, and are inert afterwards",
                  stub + continuation_stub_code().size - start, process, start, region->path,
                  rules ? ", and its unwind table refers to them" : "");
    }
}
