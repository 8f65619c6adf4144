#include "target/core/core_notes.h"

#include "base/text.h"
#include "machine/partial_registers.h"
#include "target/ptrace/freeze.h"

#include <sys/procfs.h>

bool note_next(struct cursor *notes, struct note *out)
{
    if (!notes->left)
        return false;
    size_t owner_size = cursor_integer(notes, 4);
    size_t size = cursor_integer(notes, 4);
    out->type = cursor_integer(notes, 4);
    const char *owner = cursor_take(notes, align_up(owner_size, 4));
    out->contents = cursor_over(cursor_take(notes, size), size);
    cursor_take(notes, smaller(align_up(size, 4) - size, notes->left));
    out->owner = owner && owner_size && !owner[owner_size - 1] ? owner : "";
    return !notes->failed;
}

static bool copy_out(struct cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    return bytes != NULL;
}

/* The first thread is the one that took the signal. */
static void read_status(struct cursor *contents, struct snapshot *snapshot)
{
    struct elf_prstatus status;
    if (!copy_out(contents, &status, sizeof status))
        return;
    struct thread thread = {.id = status.pr_pid, .extent = REGISTERS_ALL};
    memcpy(&thread.registers, status.pr_reg, sizeof thread.registers);
    if (registers_are_partial(&thread.registers))
        thread.extent = thread_pc(&thread.registers) ? REGISTERS_OF_CALL : REGISTERS_NONE;
    if (!snapshot->threads.count && signal_is_crash(status.pr_cursig))
        snapshot->signal = (siginfo_t){.si_signo = status.pr_cursig, .si_code = SI_KERNEL};
    VECTOR_PUSH(&snapshot->arena, &snapshot->threads, thread);
}

static void read_signal(struct cursor *contents, struct snapshot *snapshot)
{
    siginfo_t signal;
    if (copy_out(contents, &signal, sizeof signal) && snapshot->threads.count == 1 && signal_is_crash(signal.si_signo))
        snapshot->signal = signal;
}

static void read_process(struct cursor *contents, struct snapshot *snapshot, struct core_facts *facts)
{
    struct elf_prpsinfo process;
    if (!copy_out(contents, &process, sizeof process))
        return;
    snapshot->id = process.pr_pid;
    facts->user = process.pr_uid;
    facts->group = process.pr_gid;
    size_t length = strnlen(process.pr_psargs, sizeof process.pr_psargs);
    while (length && process.pr_psargs[length - 1] == ' ')
        length--;
    snapshot->command = arena_copy(&snapshot->arena, process.pr_psargs, length);
}

static void read_auxiliary(struct cursor *contents, struct core_facts *facts)
{
    while (contents->left) {
        uint64_t key = cursor_integer(contents, 8);
        uint64_t value = cursor_integer(contents, 8);
        if (key == AT_ENTRY)
            facts->entry = value;
        if (key == AT_BASE)
            facts->loader_base = value;
        if (key == AT_SYSINFO_EHDR)
            facts->vdso = value;
    }
}

/* A count, the unit of offsets, three words for each mapping, and then their paths. */
static void read_files(struct cursor *contents, struct arena *arena, struct core_facts *facts)
{
    uint64_t count = smaller(cursor_integer(contents, 8), UINT32_MAX);
    uint64_t unit = cursor_integer(contents, 8);
    struct cursor ranges = cursor_over(cursor_take(contents, 24 * count), 24 * count);
    while (!contents->failed && ranges.left) {
        struct region file = {.start = cursor_integer(&ranges, 8), .is_file = true};
        file.end = cursor_integer(&ranges, 8);
        file.offset = cursor_integer(&ranges, 8) * unit;
        file.path = arena_string(arena, cursor_string(contents));
        if (file.start < file.end)
            VECTOR_PUSH(arena, &facts->files, file);
    }
}

static void read_ours(struct cursor *contents, struct snapshot *snapshot)
{
    if (cursor_integer(contents, 4) != FATHOM_NOTE_VERSION)
        return;
    snapshot->is_job_stopped = cursor_integer(contents, 4) & FATHOM_NOTE_JOB_STOPPED;
    VECTOR_EACH(thread, &snapshot->threads) {
        struct fathom_note_thread entry;
        if (!copy_out(contents, &entry, sizeof entry) || entry.id != thread->id)
            return;
        thread->inner_id = entry.inner_id;
        thread->is_uninterruptible = entry.is_uninterruptible;
        memcpy(thread->name, entry.name, sizeof thread->name - 1);
    }
}

static void read_times(struct cursor *contents, struct snapshot *snapshot)
{
    if (cursor_integer(contents, 4) != FATHOM_NOTE_VERSION)
        return;
    snapshot->time = cursor_integer(contents, 8);
    copy_out(contents, &snapshot->seen_wait, sizeof snapshot->seen_wait);
}

static void read_exception(struct cursor *contents, struct snapshot *snapshot)
{
    if (cursor_integer(contents, 4) != FATHOM_NOTE_VERSION)
        return;
    uint64_t kind = cursor_integer(contents, 4);
    if (kind <= RAISED_UNHANDLED)
        snapshot->raised = (struct raised){kind, cursor_integer(contents, 8)};
}

bool core_notes_read(struct cursor notes, struct snapshot *snapshot, struct core_facts *facts)
{
    bool is_whole = true;
    for (struct note note; note_next(&notes, &note); is_whole &= !note.contents.failed) {
        if (string_equals(note.owner, FATHOM_NOTE_OWNER) && note.type == FATHOM_NOTE_TYPE)
            read_ours(&note.contents, snapshot);
        else if (string_equals(note.owner, FATHOM_NOTE_OWNER) && note.type == FATHOM_NOTE_TIME_TYPE)
            read_times(&note.contents, snapshot);
        else if (string_equals(note.owner, FATHOM_NOTE_OWNER) && note.type == FATHOM_NOTE_EXCEPTION_TYPE)
            read_exception(&note.contents, snapshot);
        else if (!string_equals(note.owner, "CORE"))
            continue;
        else if (note.type == NT_PRSTATUS)
            read_status(&note.contents, snapshot);
        else if (note.type == NT_SIGINFO)
            read_signal(&note.contents, snapshot);
        else if (note.type == NT_PRPSINFO)
            read_process(&note.contents, snapshot, facts);
        else if (note.type == NT_AUXV)
            read_auxiliary(&note.contents, facts);
        else if (note.type == NT_FILE)
            read_files(&note.contents, &snapshot->arena, facts);
    }
    return is_whole && !notes.failed;
}
