#include "target/kernel/kernel_memory.h"

#include "base/arena.h"
#include "image/kernel/kernel_image.h"
#include "machine/page.h"
#include "target/kernel/page_tables.h"

#include <bpf/bpf.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct kernel_memory {
    int core; /* or -1 */
    Elf64_Phdr *segments;
    size_t segment_count;

    int program;
    uint8_t *window; /* where the program copies to */

    struct page_tables tables;
    uint64_t approved_page; /* the last that they showed to be memory */
};

static struct error *refusal(int number, const char *what)
{
    struct error *error = error_system(number, "cannot read the kernel's memory %s", what);
    if (number != EPERM && number != EACCES && number != EINVAL)
        return error;
    if (geteuid() != 0)
        return error_advise(error, "run this with sudo");
    return error_advise(error, "the kernel is locked down (see /sys/kernel/security/lockdown), or root lacks "
                               "CAP_SYS_RAWIO, CAP_BPF or CAP_PERFMON here");
}

static struct error *read_segments(struct kernel_memory *memory)
{
    Elf64_Ehdr header;
    if (pread(memory->core, &header, sizeof header, 0) == sizeof header && !memcmp(header.e_ident, ELFMAG, SELFMAG)) {
        memory->segment_count = header.e_phnum;
        memory->segments = memory_allocate(header.e_phnum, sizeof(Elf64_Phdr));
        ssize_t size = (ssize_t)(header.e_phnum * sizeof(Elf64_Phdr));
        if (pread(memory->core, memory->segments, size, (off_t)header.e_phoff) == size)
            return NULL;
    }
    return error_new("/proc/kcore is not the kernel's memory: a container hides it; run this on the host");
}

/* The program is run with an address and a size, and gives 0 or -errno. */
static struct error *load_reader(struct kernel_memory *memory)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    SCOPED(descriptor_close)
    int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "fathom_window", sizeof(uint32_t), PAGE_BYTES, 1, &options);
    void *window = map < 0 ? MAP_FAILED : mmap(NULL, PAGE_BYTES, PROT_READ, MAP_SHARED, map, 0);
    if (window != MAP_FAILED) {
        const struct bpf_insn reader[] = {
            {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_3, BPF_REG_1, 0},
            {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 8},
            {BPF_JMP | BPF_JLE | BPF_K, BPF_REG_2, 0, 1, PAGE_BYTES},
            {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, PAGE_BYTES},
            {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map},
            {0},
            {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel},
            {BPF_JMP | BPF_EXIT},
        };
        memory->window = window;
        memory->program =
            bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "fathom_read", "Dual MIT/GPL", reader, COUNT_OF(reader), NULL);
    }
    return memory->program < 0 ? refusal(errno, "through BPF, and there is no /proc/kcore") : NULL;
}

/* Within one page. */
static bool read_unchecked(const void *context, uint64_t address, void *out, size_t size)
{
    const struct kernel_memory *memory = context;
    if (memory->core < 0) {
        const uint64_t arguments[] = {address, size};
        LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments);
        if (bpf_prog_test_run_opts(memory->program, &options) != 0 || options.retval != 0)
            return false;
        memcpy(out, memory->window, size);
        return true;
    }
    for (const Elf64_Phdr *segment = memory->segments; segment < memory->segments + memory->segment_count; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return pread(memory->core, out, size, (off_t)(segment->p_offset + address - segment->p_vaddr)) ==
                   (ssize_t)size;
    return false;
}

struct error *kernel_memory_open(struct kernel_image *kernel, struct kernel_memory **out)
{
    struct kernel_memory *memory = memory_allocate(1, sizeof *memory);
    *memory = (struct kernel_memory){.core = open("/proc/kcore", O_RDONLY | O_CLOEXEC), .program = -1};
    struct error *error = memory->core >= 0 ? read_segments(memory)
                          : errno == ENOENT ? load_reader(memory)
                                            : refusal(errno, "from /proc/kcore");
    if (error) {
        kernel_memory_close(&memory);
        return error;
    }
    memory->tables = (struct page_tables){.read = read_unchecked, .context = memory};
    page_tables_find(&memory->tables, kernel);
    *out = memory;
    return NULL;
}

void kernel_memory_close(struct kernel_memory **memory)
{
    if (!*memory)
        return;
    descriptor_close(&(*memory)->core);
    descriptor_close(&(*memory)->program);
    if ((*memory)->window)
        munmap((*memory)->window, PAGE_BYTES);
    free((*memory)->segments);
    free(*memory);
    *memory = NULL;
}

static const char not_mapped[] = "is not mapped in the kernel";

/* Why the page is not to be read, or NULL. /proc/kcore gives zeroes for a page that is not there, and BPF would read a
 * device's registers, which can change them. Only the page tables distinguish those two from memory. */
static const char *obstacle_at(struct kernel_memory *memory, uint64_t address)
{
    if (address <= INT64_MAX)
        return "is not a kernel address";
    if (address / PAGE_BYTES == memory->approved_page)
        return NULL;
    enum page_kind kind = page_tables_look_up(&memory->tables, address);
    if (kind != PAGE_OF_MEMORY)
        return kind == PAGE_NOT_MAPPED ? not_mapped : "belongs to a device, which a read could disturb";
    memory->approved_page = address / PAGE_BYTES;
    return NULL;
}

struct error *kernel_memory_read(struct kernel_memory *memory, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0, part = 0; done < size; done += part) {
        part = smaller(size - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        const char *obstacle = obstacle_at(memory, address + done);
        if (!obstacle && !read_unchecked(memory, address + done, (uint8_t *)out + done, part))
            obstacle = not_mapped;
        if (obstacle)
            return error_numbered(EFAULT, error_new("0x%" PRIx64 " %s", address + done, obstacle));
    }
    return NULL;
}
