/* No version is consulted: builds of one version differ. The records themselves show which library made them, and where
 * it keeps an id. */
#include "target/c_library.h"

#include "base/text.h"
#include "machine/stack_frame.h"

enum { LARGEST_ID_OFFSET = 2048 };

bool c_library_is_module(const struct module *module)
{
    static const char *const names[] = {"libc.so", "libc-2.", "libc.musl", "libpthread", "ld-musl", "ld-linux"};
    for (size_t index = 0; module && index < COUNT_OF(names); index++)
        if (string_starts_with(module->name, names[index]))
            return true;
    return false;
}

static uint64_t word_at(struct snapshot *snapshot, uint64_t address)
{
    return snapshot_integer(snapshot, address, WORD_BYTES);
}

/* Each record starts with its own address. musl's are in a ring, and glibc's have their address a second time. */
static enum c_library_kind kind_of_record(struct snapshot *snapshot, uint64_t record)
{
    if (!record || word_at(snapshot, record) != record)
        return LIBRARY_UNKNOWN;
    if (word_at(snapshot, word_at(snapshot, record + MUSL_NEXT_OFFSET) + MUSL_PREVIOUS_OFFSET) == record)
        return LIBRARY_MUSL;
    return word_at(snapshot, record + PTHREAD_SELF_OFFSET) == record ? LIBRARY_GLIBC : LIBRARY_UNKNOWN;
}

bool c_library_has_thread_at(struct snapshot *snapshot, const struct c_library *library, uint64_t record)
{
    return library->kind != LIBRARY_UNKNOWN && kind_of_record(snapshot, record) == library->kind;
}

/* For a process that was not stopped, and so shows no thread pointers. Only glibc's start-up files add that note. */
static enum c_library_kind kind_by_files(struct snapshot *snapshot)
{
    bool has_file = false;
    VECTOR_EACH(each, space_modules(snapshot->space)) {
        struct elf_image *image = (*each)->is_vdso ? NULL : (*each)->image;
        if (image && ((*each)->is_program || c_library_is_module(*each))) {
            has_file = true;
            if (elf_image_named_section(image, ".note.ABI-tag", &(GElf_Shdr){0}))
                return LIBRARY_GLIBC;
        }
    }
    return has_file ? LIBRARY_MUSL : LIBRARY_UNKNOWN;
}

static bool is_id_offset(struct snapshot *snapshot, const struct c_library *library, uint64_t offset)
{
    bool has_record = false;
    VECTOR_EACH(thread, &snapshot->threads) {
        uint64_t record = thread_pointer(&thread->registers);
        if (!c_library_has_thread_at(snapshot, library, record))
            continue;
        if ((pid_t)snapshot_integer(snapshot, record + offset, sizeof(pid_t)) != (thread->inner_id ?: thread->id))
            return false;
        has_record = true;
    }
    return has_record;
}

/* glibc publishes it for debuggers, after a size and a count. Otherwise it is where each thread has its own. */
static uint64_t find_id_offset(struct snapshot *snapshot, const struct c_library *library)
{
    uint64_t usual = library->kind == LIBRARY_MUSL ? MUSL_PTHREAD_ID_OFFSET : PTHREAD_ID_OFFSET;
    if (is_id_offset(snapshot, library, usual))
        return usual;
    uint64_t published = snapshot_find_symbol(snapshot, "_thread_db_pthread_tid");
    if (published)
        return snapshot_integer(snapshot, published + 2 * sizeof(uint32_t), sizeof(uint32_t));
    for (uint64_t offset = 0; offset < LARGEST_ID_OFFSET; offset += sizeof(pid_t))
        if (is_id_offset(snapshot, library, offset))
            return offset;
    return usual;
}

struct c_library c_library_of(struct snapshot *snapshot)
{
    struct c_library library = {.is_static = true};
    VECTOR_EACH(module, space_modules(snapshot->space))
        library.is_static &= !c_library_is_module(*module);
    bool has_pointers = false;
    VECTOR_EACH(thread, &snapshot->threads) {
        has_pointers |= thread->extent == REGISTERS_ALL;
        if (library.kind == LIBRARY_UNKNOWN)
            library.kind = kind_of_record(snapshot, thread_pointer(&thread->registers));
    }
    if (!has_pointers)
        library.kind = kind_by_files(snapshot);
    if (library.kind != LIBRARY_UNKNOWN)
        library.id_offset = find_id_offset(snapshot, &library);
    return library;
}

pid_t c_library_thread_id(struct snapshot *snapshot, const struct c_library *library, uint64_t record)
{
    if (!c_library_has_thread_at(snapshot, library, record))
        return 0;
    return (pid_t)snapshot_integer(snapshot, record + library->id_offset, sizeof(pid_t));
}
