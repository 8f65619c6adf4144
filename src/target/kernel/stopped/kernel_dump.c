#include "target/kernel/stopped/kernel_dump.h"

#include "base/order.h"
#include "base/path.h"
#include "image/elf/elf_image.h"
#include "machine/elf_abi.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_NOTES = 64 << 20, MAGIC_SIZE = 16 };

struct cpus {
    VECTOR_OF(struct kernel_cpu);
};

struct dump {
    struct stopped_machine machine;
    const char *path;
    int descriptor;
    struct segments memory; /* by physical address, and without overlaps */
    struct cpus by_qemu, by_kernel;
    bool is_of_kernel;
    struct arena arena;
};

static const struct packing {
    const char *magic;
    const char *program; /* that undoes it; NULL for makedumpfile's formats */
} packings[] = {
    {"KDUMP   "},          {"makedumpfile"},       {"DISKDUMP"},     {"\x1f\x8b", "gzip"},
    {"\xfd\x37zXZ", "xz"}, {"(\xb5/\xfd", "zstd"}, {"BZh", "bzip2"}, {"\x04\"M\x18", "lz4"},
};

static const struct packing *packing_of(int descriptor)
{
    char start[MAGIC_SIZE + 1] = "";
    if (pread(descriptor, start, MAGIC_SIZE, 0) > 0)
        for (const struct packing *packing = packings; packing < packings + COUNT_OF(packings); packing++)
            if (string_starts_with(start, packing->magic))
                return packing;
    return NULL;
}

static struct error *read_physical(struct stopped_machine *machine, uint64_t address, void *out, size_t size)
{
    const struct dump *dump = (struct dump *)machine;
    for (size_t done = 0; done < size;) {
        size_t before = COUNT_UP_TO(dump->memory.items, dump->memory.count, address, address + done);
        const struct segment *segment = before ? &dump->memory.items[before - 1] : NULL;
        uint64_t within = segment ? address + done - segment->address : 0;
        if (!segment || within >= segment->file_size)
            return error_numbered(EFAULT, error_new("the dump lacks physical address 0x%" PRIx64, address + done));
        ssize_t part = pread(dump->descriptor, (uint8_t *)out + done, smaller(size - done, segment->file_size - within),
                             (off_t)(segment->offset + within));
        if (part < 0)
            return error_system(errno, "cannot read %s", dump->path);
        if (part == 0)
            return error_new("%s is cut short; was the disk full?", dump->path);
        done += part;
    }
    return NULL;
}

static struct error *read_cpu(struct stopped_machine *machine, size_t index, struct kernel_cpu *out)
{
    const struct dump *dump = (struct dump *)machine;
    *out = (dump->by_qemu.count ? &dump->by_qemu : &dump->by_kernel)->items[index];
    return NULL;
}

static void read_notes(struct dump *dump, Elf_Data *notes)
{
    GElf_Nhdr note;
    size_t name_at = 0;
    size_t body_at = 0;
    for (size_t next = 0; (next = gelf_getnote(notes, next, &note, &name_at, &body_at));) {
        const char *name = arena_copy(&dump->arena, (const char *)notes->d_buf + name_at, note.n_namesz);
        const uint8_t *body = (const uint8_t *)notes->d_buf + body_at;
        struct kernel_cpu cpu;
        dump->is_of_kernel |= string_equals(name, "VMCOREINFO") || string_equals(name, "QEMU");
        if (string_equals(name, "VMCOREINFO"))
            dump->machine.vmcoreinfo = arena_copy(&dump->arena, body, note.n_descsz);
        else if (string_equals(name, "QEMU") && kernel_cpu_from_qemu_note(body, note.n_descsz, &cpu))
            VECTOR_PUSH(&dump->arena, &dump->by_qemu, cpu);
        else if (string_equals(name, "CORE") && note.n_type == NT_PRSTATUS &&
                 kernel_cpu_from_status_note(body, note.n_descsz, &cpu))
            VECTOR_PUSH(&dump->arena, &dump->by_kernel, cpu);
    }
}

/* Returns the processor that the file is for, or EM_NONE if it is no core. */
static unsigned read_headers(struct dump *dump)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(dump->descriptor, ELF_C_READ, NULL);
    GElf_Ehdr file;
    GElf_Phdr header;
    bool is_core = elf && gelf_getehdr(elf, &file) && file.e_type == ET_CORE;
    uint64_t room = LARGEST_NOTES;
    for (int index = 0; is_core && gelf_getphdr(elf, index, &header); index++) {
        if (header.p_type == PT_NOTE && header.p_filesz <= room && header.p_offset <= INT64_MAX) {
            room -= header.p_filesz;
            Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, ELF_T_NHDR);
            if (notes)
                read_notes(dump, notes);
        } else if (header.p_type == PT_LOAD && (header.p_paddr | header.p_filesz | header.p_offset) >> 62 == 0) {
            VECTOR_PUSH(&dump->arena, &dump->memory,
                        (struct segment){header.p_paddr, .offset = header.p_offset, .file_size = header.p_filesz});
        }
    }
    elf_end(elf);
    return is_core ? file.e_machine : EM_NONE;
}

static int compare_segments(const void *first, const void *second)
{
    return compare_numbers(((const struct segment *)first)->address, ((const struct segment *)second)->address);
}

/* Memory that has two virtual addresses may be listed twice. */
static void order_segments(struct segments *memory)
{
    if (memory->count)
        qsort(memory->items, memory->count, sizeof *memory->items, compare_segments);
    size_t kept = 0;
    uint64_t end = 0;
    VECTOR_EACH(segment, memory) {
        uint64_t known = end - smaller(end, segment->address);
        if (known >= segment->file_size)
            continue;
        end = segment->address + segment->file_size;
        memory->items[kept++] = (struct segment){segment->address + known, .offset = segment->offset + known,
                                                 .file_size = segment->file_size - known};
    }
    memory->count = kept;
}

static struct error *load(struct dump *dump)
{
    const char *path = dump->path;
    TRY(path_open(path, PATH_ANYONES, O_RDONLY | O_NONBLOCK, &dump->descriptor));
    const struct packing *packing = packing_of(dump->descriptor);
    if (packing && packing->program)
        return error_new("%s is compressed; unpack it with %s -d", path, packing->program);
    if (packing)
        return error_new("%s is a compressed dump, in makedumpfile's format, and Fathom reads only ELF; run QEMU's "
                         "dump-guest-memory without -z, -l or -s, or makedumpfile with -E",
                         path);
    unsigned processor = read_headers(dump);
    if (processor == EM_NONE)
        return error_new("%s is not an ELF dump of a kernel", path);
    if (!dump->is_of_kernel)
        return error_new("%s is not a dump of a kernel: it has neither VMCOREINFO nor QEMU's notes; for the core of a "
                         "process, use analyze",
                         path);
    if (processor != ELF_MACHINE)
        return error_new("%s is not of an " PROCESSOR_NAME " kernel, or that had not finished booting", path);
    order_segments(&dump->memory);
    dump->machine.cpu_count = dump->by_qemu.count ?: dump->by_kernel.count;
    return dump->machine.cpu_count ? NULL : error_new("%s has the registers of no CPU", path);
}

static struct dump *dump_create(const char *path)
{
    struct dump *dump = memory_allocate(1, sizeof *dump);
    *dump = (struct dump){{read_physical, read_cpu, .is_dump = true}, path, -1};
    return dump;
}

/* Opening a pipe has effects, so only a regular file is looked at. */
bool kernel_dump_is(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    struct dump *dump = dump_create(path);
    error_free(load(dump));
    const struct packing *packing = packing_of(dump->descriptor);
    bool is_of_kernel = dump->is_of_kernel || (packing && !packing->program);
    kernel_dump_close(&dump->machine);
    return is_of_kernel;
}

struct error *kernel_dump_open(const char *path, struct stopped_machine **out)
{
    struct dump *dump = dump_create(path);
    struct error *error = load(dump);
    if (error)
        kernel_dump_close(&dump->machine);
    else
        *out = &dump->machine;
    return error;
}

void kernel_dump_close(struct stopped_machine *machine)
{
    struct dump *dump = (struct dump *)machine;
    descriptor_close(&dump->descriptor);
    arena_free(&dump->arena);
    free(dump);
}
