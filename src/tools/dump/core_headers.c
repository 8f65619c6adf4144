#include "tools/dump/core_headers.h"

#include "machine/elf_abi.h"
#include "machine/page.h"
#include "target/core/core_notes.h"
#include "target/process/process.h"
#include "target/process/procfs.h"

#include <stdio.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { LARGEST_REGISTER_SET = 16 << 10 };

static void add_padded(struct text *out, const void *bytes, size_t size)
{
    text_append(out, bytes, size);
    text_repeat(out, '\0', align_up(size, 4) - size);
}

static void add_note(struct text *out, const char *owner, uint32_t type, const void *contents, size_t size)
{
    text_append(out, &(Elf64_Nhdr){strlen(owner) + 1, size, type}, sizeof(Elf64_Nhdr));
    add_padded(out, owner, strlen(owner) + 1);
    add_padded(out, contents, size);
}

static void add_register_set(struct text *out, pid_t thread, const char *owner, uint32_t type)
{
    uint8_t bytes[LARGEST_REGISTER_SET];
    struct iovec room = {bytes, sizeof bytes};
    if (ptrace(PTRACE_GETREGSET, thread, (long)type, &room) == 0)
        add_note(out, owner, type, bytes, room.iov_len);
}

static void add_files(const struct snapshot *snapshot, struct text *out)
{
    SCOPED(text_free) struct text ranges = {0};
    SCOPED(text_free) struct text paths = {0};
    uint64_t head[] = {0, PAGE_BYTES};
    text_append(&ranges, head, sizeof head);
    VECTOR_EACH(region, &snapshot->regions) {
        if (!region->is_file)
            continue;
        const uint64_t range[] = {region->start, region->end, region->offset / PAGE_BYTES};
        text_append(&ranges, range, sizeof range);
        text_append(&paths, region->path, strlen(region->path) + 1);
        head[0]++;
    }
    memcpy(ranges.bytes, head, sizeof head);
    text_append(&ranges, text_string(&paths), paths.length);
    add_note(out, "CORE", NT_FILE, ranges.bytes, ranges.length);
}

static void add_process(const struct snapshot *snapshot, struct text *out)
{
    int directory = process_directory(snapshot->process);
    SCOPED(text_free) struct text status = {0};
    error_free(procfs_read(directory, "status", &status));
    struct elf_prpsinfo process = {.pr_sname = 'R',
                                   .pr_uid = space_target_fs(snapshot->space)->user,
                                   .pr_gid = space_target_fs(snapshot->space)->group,
                                   .pr_pid = snapshot->id,
                                   .pr_ppid = procfs_number(&status, "\nPPid:")};
    SCOPED(text_free) struct text name = {0};
    error_free(procfs_read(directory, "comm", &name));
    memcpy(process.pr_fname, text_string(&name), smaller(strcspn(text_string(&name), "\n"), THREAD_NAME_SIZE - 1));
    memcpy(process.pr_psargs, snapshot->command, strnlen(snapshot->command, sizeof process.pr_psargs - 1));
    add_note(out, "CORE", NT_PRPSINFO, &process, sizeof process);
    if (snapshot->signal.si_signo)
        add_note(out, "CORE", NT_SIGINFO, &snapshot->signal, sizeof snapshot->signal);
    SCOPED(text_free) struct text vector = {0};
    error_free(procfs_read_living(directory, "auxv", &vector));
    add_note(out, "CORE", NT_AUXV, text_string(&vector), vector.length);
    add_files(snapshot, out);
}

static void add_notes(const struct snapshot *snapshot, struct text *out)
{
    SCOPED(text_free) struct text ours = {0};
    const uint32_t head[] = {FATHOM_NOTE_VERSION, snapshot->is_job_stopped ? FATHOM_NOTE_JOB_STOPPED : 0};
    text_append(&ours, head, sizeof head);
    VECTOR_EACH(thread, &snapshot->threads) {
        struct elf_prstatus status;
        memset(&status, 0, sizeof status);
        status.pr_info.si_signo = status.pr_cursig = (short)snapshot->signal.si_signo;
        status.pr_pid = thread->id;
        status.pr_fpvalid = thread->extent == REGISTERS_ALL;
        memcpy(status.pr_reg, &thread->registers, sizeof status.pr_reg);
        add_note(out, "CORE", NT_PRSTATUS, &status, sizeof status);
        if (thread == snapshot->threads.items)
            add_process(snapshot, out);
        add_register_set(out, thread->id, "CORE", NT_FPREGSET);
        add_register_set(out, thread->id, "LINUX", ELF_NOTE_VECTOR_REGISTERS);

        struct fathom_note_thread entry = {thread->id, thread->inner_id, thread->is_uninterruptible};
        memcpy(entry.name, thread->name, sizeof entry.name);
        text_append(&ours, &entry, sizeof entry);
    }
    add_note(out, FATHOM_NOTE_OWNER, FATHOM_NOTE_TYPE, ours.bytes, ours.length);
    text_truncate(&ours, sizeof *head);
    text_append(&ours, &snapshot->time, sizeof snapshot->time);
    text_append(&ours, &snapshot->seen_wait, sizeof snapshot->seen_wait);
    add_note(out, FATHOM_NOTE_OWNER, FATHOM_NOTE_TIME_TYPE, ours.bytes, ours.length);
    text_truncate(&ours, sizeof *head);
    text_append(&ours, &(uint32_t){snapshot->raised.kind}, sizeof(uint32_t));
    text_append(&ours, &snapshot->raised.address, sizeof snapshot->raised.address);
    if (snapshot->raised.kind)
        add_note(out, FATHOM_NOTE_OWNER, FATHOM_NOTE_EXCEPTION_TYPE, ours.bytes, ours.length);
}

static Elf64_Phdr describe(const struct piece *piece)
{
    const struct region *region = piece->region;
    uint64_t size = piece->end - piece->start;
    uint32_t flags = (region->readable ? PF_R : 0) | (region->writable ? PF_W : 0) | (region->executable ? PF_X : 0);
    return (Elf64_Phdr){PT_LOAD, flags, piece->offset, piece->start, 0, piece->is_kept ? size : 0, size, PAGE_BYTES};
}

uint64_t core_headers_make(const struct snapshot *snapshot, struct pieces *pieces, struct text *out)
{
    SCOPED(text_free) struct text notes = {0};
    add_notes(snapshot, &notes);
    size_t count = pieces->count + 1;
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_CORE,
                         .e_machine = ELF_MACHINE,
                         .e_version = EV_CURRENT,
                         .e_phoff = sizeof header,
                         .e_ehsize = sizeof header,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = smaller(count, PN_XNUM)};
    uint64_t table_end = sizeof header + count * sizeof(Elf64_Phdr);
    /* A count too large for the header goes in a section header of its own. */
    if (count >= PN_XNUM) {
        header.e_shoff = table_end;
        header.e_shentsize = sizeof(Elf64_Shdr);
        header.e_shnum = 1;
    }
    uint64_t notes_offset = table_end + header.e_shentsize;
    text_append(out, &header, sizeof header);
    text_append(out, &(Elf64_Phdr){PT_NOTE, .p_offset = notes_offset, .p_filesz = notes.length, .p_align = 4},
                sizeof(Elf64_Phdr));
    uint64_t size = align_up(notes_offset + notes.length, PAGE_BYTES);
    VECTOR_EACH(piece, pieces) {
        piece->offset = size;
        Elf64_Phdr segment = describe(piece);
        text_append(out, &segment, sizeof segment);
        size += segment.p_filesz;
    }
    text_append(out, &(Elf64_Shdr){.sh_size = 1, .sh_info = count}, header.e_shentsize);
    text_append(out, notes.bytes, notes.length);
    return size;
}
