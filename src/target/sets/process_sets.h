/* The sets of processes that one run is about. */
#pragma once

#include "base/table.h"
#include "target/process/processes.h"
#include "target/sets/members.h"

#include <sys/stat.h>

struct process_set_list {
    VECTOR_OF(struct process_set *);
};

struct process_sets {
    /* The caller's to set */
    struct processes *processes;
    struct selector selector;
    struct ids targets;
    const bool *follows; /* the option, which a pragma may yet set */

    struct process_set_list all;
    struct ids roots;       /* of the trees, by number */
    struct table barred;    /* the ids of members that the user may not trace */
    bool has_matched;       /* some process of the selector's set has been seen with a probed file */
    struct set_files named; /* the files that are named by their paths */
    struct table seen;      /* the files that have been matched, for each set */
    struct arena seen_arena;
    struct target_fs own_fs;
    struct arena arena;
};

void process_sets_free(struct process_sets *sets);

/* Each gives the same pointer for the same set, and opens one process for each of its files. The first fails as
 * processes_open() does. */
MUST_CHECK struct error *process_sets_rooted(struct process_sets *sets, pid_t root, bool has_descendants,
                                             struct process_set **out);
MUST_CHECK struct error *process_sets_selected(struct process_sets *sets, struct process_set **out);

/* Has the selector's set include the file even if no process has it yet. Call it before that set is first wanted. A
 * path that leads to no ELF file is passed over. */
void process_sets_name_file(struct process_sets *sets, const char *path);

/* For a file that no process is known to have. NULL if it is no ELF file. The module lives in `arena`, and its image is
 * the caller's to close. */
const struct module *process_sets_open_file(struct process_sets *sets, const char *path, struct arena *arena);

/* These remember the files that have been matched for a set, without keeping them open. They may forget. */
void process_sets_note_file(struct process_sets *sets, const struct process_set *set, const struct stat *file);
bool process_sets_have_seen(const struct process_sets *sets, const struct process_set *set, const struct stat *file);
bool process_sets_have_seen_inode(const struct process_sets *sets, const struct process_set *set, uint64_t inode);
/* `directory` is that of a process, in /proc. */
bool process_sets_have_new_files(const struct process_sets *sets, const struct process_set *set, int directory);
void process_sets_note_files(struct process_sets *sets, const struct process_set *set, struct process *process);

/* Takes the error that opening a member gave. One that has ended is passed over, and one that the user may not trace is
 * counted. */
void process_sets_pass_over(struct process_sets *sets, pid_t id, struct error *error);

/* Lets go of the processes, and so of the files, that were opened in the search of every process and had nothing. */
void process_sets_trim(struct process_sets *sets, bool (*is_used)(void *context, const struct set_file *file),
                       void *context);

/* Those of the sets that the root of one of them is in. */
struct process_set_list process_sets_with(const struct process_set_list *sets, pid_t root, struct arena *arena);

/* Whether any set can have more than one process. */
bool process_sets_are_many(const struct process_sets *sets);
