/* Opens the files that the operator names: scripts, cores and outputs. (For those that a target names, see
 * base/target_fs.h.)
 *
 * Such a path often runs through a folder in which others can write, and their links must not redirect root. So the
 * path is walked one component at a time, by descriptors, and the file that was checked is the one that is opened. A
 * stranger is any user but root and the one who called sudo. Without root there are no strangers.
 *
 * - A stranger's link may lead only to a file of that stranger's, or into a folder of theirs.
 * - A file with several names is not written where a stranger could have made the link.
 * - Beyond that, `enum path_trust` says whose the file may be. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

enum path_trust {
    PATH_ANYONES,   /* data, such as a core; but a stranger's must be a regular file */
    PATH_UNPLANTED, /* a script or an output: not what a stranger has put in a folder that is open to all */
    PATH_OURS, /* what is found by a search and then obeyed: a regular file that no stranger owns or all may write */
};

/* `flags` are those of open(). With O_CREAT, a new file is as open to others as the umask allows. */
MUST_CHECK struct error *path_open(const char *path, enum path_trust trust, int flags, int *out);
MUST_CHECK struct error *path_read(const char *path, enum path_trust trust, size_t limit, struct text *out);

/* Creates the file if need be. `flags` is O_TRUNC, O_APPEND or 0. */
MUST_CHECK struct error *path_open_output(const char *path, int flags, int *out);
/* Replaces what the file holds. */
MUST_CHECK struct error *path_write(const char *path, const void *bytes, size_t length);
/* Fails as path_write() would, but changes nothing: for use before a run that may be hard to repeat. */
MUST_CHECK struct error *path_check_output(const char *path);

/* The folder in which `path` has its last part, for the calls that end in "at". */
MUST_CHECK struct error *path_open_folder(const char *path, int *out);

/* Makes a new folder with a name that starts with `stem`, under TMPDIR or a usual place. It is one from which a library
 * can be preloaded, and that no stranger can rename or replace. The caller removes it. */
MUST_CHECK struct error *path_make_temporary_folder(const char *stem, struct arena *arena, const char **out);

/* Whether both lead to one regular file. */
bool path_is_same_file(const char *first_path, const char *second_path);
