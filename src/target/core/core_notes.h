/* The notes of a core file, for its reader and its writer. */
#pragma once

#include "base/cursor.h"
#include "target/snapshot.h"

/* Fathom's own note, which other tools pass over: a 32-bit version, 32 bits of flags, then an entry for each thread. */
#define FATHOM_NOTE_OWNER "FATHOM"
enum { FATHOM_NOTE_TYPE = 0x4d485446, FATHOM_NOTE_VERSION = 1, FATHOM_NOTE_JOB_STOPPED = 1 };
/* A second note has the same version, and then in 64 bits each the snapshot's time and the members of its seen wait. */
enum { FATHOM_NOTE_TIME_TYPE = 0x4d495446 };
/* A core of an exception has a third: the same version, 1 if it is thrown or 2 if unhandled in 32 bits, and its address
 * in 64. */
enum { FATHOM_NOTE_EXCEPTION_TYPE = 0x58455446 };

struct fathom_note_thread {
    int32_t id, inner_id;
    uint32_t is_uninterruptible;
    char name[THREAD_NAME_SIZE];
};

struct note {
    const char *owner;
    uint32_t type;
    struct cursor contents;
};

/* False at the end. A note that is cut short is the end, and leaves `notes` failed. */
bool note_next(struct cursor *notes, struct note *out);

/* What the notes say beyond the snapshot's own members. */
struct core_facts {
    struct regions files; /* without their permissions */
    uint64_t entry, loader_base, vdso;
    uid_t user;
    gid_t group;
};

/* Adds threads, the signal and the command to `snapshot`. False if the notes are damaged; what came before is kept. */
bool core_notes_read(struct cursor notes, struct snapshot *snapshot, struct core_facts *facts);
