/* A process for code that comes from a target's files. A seccomp filter is in place before any of that code runs, the
 * loader's included. It lets the process compute, and use the one socket that it has. The process has no file system:
 * each open() comes to Fathom, which grants only the libraries that it was given, whatever the folder. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/types.h>

struct library_file {
    const char *name;
    int descriptor;
};

struct library_files {
    VECTOR_OF(struct library_file);
};

/* The files remain the caller's, and must stay open until the first packet has come. */
struct confinement_plan {
    int loader;
    int shared;                      /* a file that the process gets to read, in the place of its standard output */
    const char *program, *preloaded; /* names among the libraries */
    struct library_files libraries;
};

struct confinement {
    pid_t id; /* or 0, if there is no process */
    int socket, listener;
    const struct confinement_plan *plan; /* until the process has started */
    bool has_run_loader;
    int last_granted;
    const char *refused; /* the library that it was last refused, or NULL; it points at `path` */
    char path[512];
};

MUST_CHECK struct error *confinement_start(const struct confinement_plan *plan, struct confinement *out);
/* Waits for a packet, for at most so many milliseconds. Gives its length; or 0 if none has come yet; or -1 if the
 * process has ended. */
ssize_t confinement_receive(struct confinement *confinement, void *bytes, size_t room, int milliseconds);
/* Never waits. */
bool confinement_send(const struct confinement *confinement, const void *bytes, size_t length);
/* The time for which the process has run, in nanoseconds. */
uint64_t confinement_cpu_time(const struct confinement *confinement);
/* Kills the process, if there is one. */
void confinement_end(struct confinement *confinement);
