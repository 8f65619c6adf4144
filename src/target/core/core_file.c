/* The headers are read here, not by libelf, which gives up on a file that is cut short. */
#include "target/core/core_file.h"

#include "base/order.h"
#include "base/path.h"
#include "base/target_fs.h"
#include "machine/elf_abi.h"
#include "machine/page.h"
#include "target/c_library.h"
#include "target/core/core_assemblies.h"
#include "target/core/core_modules.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct core {
    int descriptor;
    uint64_t size;
    struct segments saved; /* by address; `file_size` is what the file really holds */
    struct elf_pool pool;
    struct modules modules;
    struct core_assemblies assemblies;
    struct arena arena;
};

static int compare_with_segment(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct segment *segment = item;
    return address < segment->address ? -1 : address - segment->address >= segment->memory_size;
}

static const struct segment *saved_segment_at(const struct core *core, uint64_t address)
{
    const struct segment *segment = core->saved.count ? bsearch(&address, core->saved.items, core->saved.count,
                                                                sizeof *segment, compare_with_segment)
                                                      : NULL;
    return segment && address - segment->address < segment->file_size ? segment : NULL;
}

static bool is_saved(const struct space *space, uint64_t address)
{
    return saved_segment_at(space_context(space), address);
}

static size_t read_some(struct core *core, uint64_t address, uint8_t *bytes, size_t length)
{
    const struct segment *segment = saved_segment_at(core, address);
    if (!segment)
        return modules_read_constant(&core->modules, address, bytes, length)
                   ?: core_assemblies_read(&core->assemblies, address, bytes, length);
    length = smaller(length, segment->file_size - (address - segment->address));
    ssize_t done = pread(core->descriptor, bytes, length, (off_t)segment_file_offset(segment, address));
    return done < 0 ? 0 : done;
}

static struct error *read_memory(void *context, uint64_t address, void *bytes, size_t length)
{
    for (size_t done = 0, part = 0; done < length; done += part) {
        part = read_some(context, address + done, (uint8_t *)bytes + done, length - done);
        if (!part)
            return error_new("the core does not hold the memory at %#" PRIx64, address + done);
    }
    return NULL;
}

static struct error *list_modules(void *context, struct arena *arena, struct modules *out)
{
    VECTOR_EACH(module, &((struct core *)context)->modules)
        VECTOR_PUSH(arena, out, *module);
    return NULL;
}

static void destroy(void *context)
{
    struct core *core = context;
    VECTOR_EACH(module, &core->modules)
        elf_image_close((*module)->image);
    core_assemblies_close(&core->assemblies);
    descriptor_close(&core->descriptor);
    arena_free(&core->arena);
    free(core);
}

static const char *machine_name(unsigned machine)
{
    static const char *const names[] = {[EM_386] = "32-bit x86",  [EM_X86_64] = "x32",   [EM_ARM] = "32-bit Arm",
                                        [EM_AARCH64] = "AArch64", [EM_RISCV] = "RISC-V", [EM_PPC64] = "PowerPC",
                                        [EM_PPC] = "PowerPC",     [EM_S390] = "s390",    [EM_MIPS] = "MIPS"};
    return machine < COUNT_OF(names) && names[machine] ? names[machine] : "unknown";
}

static struct error *explain_other_file(const char *path, const char *start, size_t length)
{
    if (!length)
        return error_new("%s is empty; the limit on the size of cores (ulimit -c) may have been 0", path);
    static const char *const packed[][2] = {
        {"\x28\xb5\x2f\xfd", "zstd"}, {"\x1f\x8b", "gzip"}, {"\xfd\x37\x7a\x58", "xz"}, {"\x04\x22\x4d\x18", "lz4"}};
    for (size_t index = 0; index < COUNT_OF(packed); index++)
        if (memcmp(start, packed[index][0], strlen(packed[index][0])) == 0)
            return error_new("%s is compressed; unpack it with %s -d first", path, packed[index][1]);
    return error_new("%s is not a core file: it has no ELF header", path);
}

static struct error *read_header(const struct core *core, const char *path, Elf64_Ehdr *out)
{
    ssize_t length = pread(core->descriptor, out, sizeof *out, 0);
    if (length < 0)
        return error_system(errno, "cannot read %s", path);
    if (memcmp(out->e_ident, ELFMAG, SELFMAG) != 0)
        return explain_other_file(path, (const char *)out, length);
    if (length != sizeof *out)
        return error_new("%s is truncated: it ends within its ELF header", path);
    bool is_swapped = out->e_ident[EI_DATA] == ELFDATA2MSB;
    if ((is_swapped ? __builtin_bswap16(out->e_type) : out->e_type) != ET_CORE)
        return error_new("%s is not a core file: it is a program, a library or an object file", path);
    unsigned machine = is_swapped ? __builtin_bswap16(out->e_machine) : out->e_machine;
    if (machine != ELF_MACHINE || out->e_ident[EI_CLASS] != ELFCLASS64 || is_swapped)
        return error_new("%s is a core of another architecture (%s); only " PROCESSOR_NAME " cores can be read", path,
                         machine_name(machine));
    return NULL;
}

/* As many of the bytes as the file has. */
static struct cursor read_part(const struct core *core, uint64_t offset, uint64_t size, struct arena *arena)
{
    enum { LARGEST_PART = 1 << 30 };
    size = smaller(smaller(size, LARGEST_PART), core->size - smaller(core->size, offset));
    void *bytes = arena_allocate(arena, size, 1);
    ssize_t done = pread(core->descriptor, bytes, size, (off_t)offset);
    return cursor_over(bytes, done < 0 ? 0 : done);
}

static uint64_t count_segments(const struct core *core, const Elf64_Ehdr *header)
{
    Elf64_Shdr first;
    if (header->e_phnum == PN_XNUM && pread(core->descriptor, &first, sizeof first, header->e_shoff) == sizeof first)
        return first.sh_info;
    return header->e_phnum;
}

static void add_memory(struct core *core, struct snapshot *snapshot, const Elf64_Phdr *header)
{
    uint64_t end = header->p_vaddr + header->p_memsz;
    if (end <= header->p_vaddr)
        return;
    uint64_t present = smaller(header->p_filesz, core->size - smaller(core->size, header->p_offset));
    VECTOR_PUSH(&core->arena, &core->saved,
                (struct segment){header->p_vaddr, header->p_memsz, header->p_offset, present});
    VECTOR_PUSH(&snapshot->arena, &snapshot->regions,
                (struct region){header->p_vaddr, end, .path = "", .readable = header->p_flags & PF_R,
                                .writable = header->p_flags & PF_W, .executable = header->p_flags & PF_X});
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment *first = left;
    const struct segment *second = right;
    return compare_numbers(first->address, second->address);
}

static struct error *read_segments(struct core *core, const char *path, struct snapshot *snapshot,
                                   struct core_facts *facts)
{
    Elf64_Ehdr header = {0};
    TRY(read_header(core, path, &header));
    SCOPED(arena_free) struct arena arena = {0};
    uint64_t table_size = count_segments(core, &header) * sizeof(Elf64_Phdr);
    struct cursor table = read_part(core, header.e_phoff, table_size, &arena);
    uint64_t whole_size = header.e_phoff + table_size;
    bool notes_are_whole = true;
    for (const Elf64_Phdr *segment = NULL; (segment = cursor_take(&table, sizeof *segment));) {
        if (segment->p_filesz)
            whole_size = larger(whole_size, segment->p_offset + segment->p_filesz);
        if (segment->p_type == PT_LOAD)
            add_memory(core, snapshot, segment);
        if (segment->p_type == PT_NOTE) {
            SCOPED(arena_free) struct arena brief = {0};
            struct cursor notes = read_part(core, segment->p_offset, segment->p_filesz, &brief);
            notes_are_whole &= core_notes_read(notes, snapshot, facts) && notes.left == segment->p_filesz;
        }
    }
    if (core->saved.count)
        qsort(core->saved.items, core->saved.count, sizeof *core->saved.items, compare_segments);

    const char *cut = arena_format(&snapshot->arena, "%s is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes",
                                   path, core->size, whole_size);
    if (!snapshot->threads.count && whole_size > core->size)
        return error_new("%s, and the notes that describe its threads are among those lost", cut);
    if (!snapshot->threads.count)
        return error_new("%s is damaged: its notes describe no thread", path);
    if (whole_size > core->size)
        VECTOR_PUSH(&snapshot->arena, &snapshot->problems, cut);
    if (!notes_are_whole)
        VECTOR_PUSH(&snapshot->arena, &snapshot->problems,
                    "the core's notes are incomplete, so threads and modules may be missing");
    return NULL;
}

static void inspect_threads(struct snapshot *snapshot)
{
    struct c_library library = c_library_of(snapshot);
    size_t stackless = 0;
    VECTOR_EACH(thread, &snapshot->threads) {
        if (!thread->inner_id)
            thread->inner_id = c_library_thread_id(snapshot, &library, thread_pointer(&thread->registers));
        if (!thread->inner_id)
            thread->inner_id = thread->id;
        const struct region *stack = snapshot_region_at(snapshot, thread_sp(&thread->registers));
        stackless += stack && stack->writable && !snapshot_read(snapshot, thread_sp(&thread->registers), &(char){0}, 1);
    }
    if (stackless)
        VECTOR_PUSH(&snapshot->arena, &snapshot->problems,
                    arena_format(&snapshot->arena, "the core lacks the stack of %zu of its %zu threads", stackless,
                                 snapshot->threads.count));
}

static struct error *open_sysroot(const char *root, struct target_fs *target_fs)
{
    if (!*root)
        return NULL;
    struct stat status;
    if (stat(root, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_new("the sysroot %s is not a directory", root);
    SCOPED(text_free) struct text inside = {0};
    text_format(&inside, "%s/", root);
    TRY(path_open_folder(inside.bytes, &target_fs->root));
    target_fs->root_kind = ROOT_SYSROOT;
    return NULL;
}

static struct error *load(struct core *core, const char *path, const char *root, struct snapshot *snapshot)
{
    struct target_fs *target_fs = space_target_fs(snapshot->space);
    TRY(open_sysroot(root, target_fs));
    TRY(path_open(path, PATH_ANYONES, O_RDONLY | O_NONBLOCK, &core->descriptor));
    struct stat status;
    if (fstat(core->descriptor, &status) < 0 || !S_ISREG(status.st_mode))
        return error_new("%s is not a core file: it is not a regular file", path);
    core->size = status.st_size;
    struct core_facts facts = {.user = USER_NOBODY, .group = USER_NOBODY};
    TRY(read_segments(core, path, snapshot, &facts));
    /* Whoever owns the file can have written any user into it. */
    target_fs->user = status.st_uid ?: facts.user;
    target_fs->group = status.st_uid ? status.st_gid : facts.group;
    core_modules_find(snapshot, &facts, &core->pool, &core->arena, &core->modules);
    regions_sort(&facts.files);
    core->assemblies = (struct core_assemblies){snapshot, facts.files, status.st_mtim, is_saved};
    TRY(space_refresh(snapshot->space));
    inspect_threads(snapshot);
    return NULL;
}

struct error *core_file_open(const char *path, const char *root, struct snapshot **out)
{
    static const struct space_source source = {list_modules, read_memory, destroy};
    struct core *core = memory_allocate(1, sizeof *core);
    struct snapshot *snapshot = memory_allocate(1, sizeof *snapshot);
    *snapshot = (struct snapshot){.command = "", .space = space_create(&source, core)};
    core->descriptor = -1;
    struct error *error = load(core, path, root, snapshot);
    if (error)
        snapshot_release(&snapshot);
    *out = snapshot;
    return error;
}
