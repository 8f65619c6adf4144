/* Which C library a process has, and how to read that library's record of a thread, to which a pthread_t and the thread
 * pointer both point. */
#pragma once

#include "target/snapshot.h"

struct c_library {
    enum c_library_kind { LIBRARY_UNKNOWN, LIBRARY_GLIBC, LIBRARY_MUSL } kind;
    bool is_static;     /* so its code cannot be told from the program's by its module */
    uint64_t id_offset; /* of a thread's id in its record */
};

struct c_library c_library_of(struct snapshot *snapshot);
/* Whether the module is a shared C library, or a part of one. */
bool c_library_is_module(const struct module *module);

/* Whether the library has a thread's record at this address. */
bool c_library_has_thread_at(struct snapshot *snapshot, const struct c_library *library, uint64_t record);
/* The inner id of the thread whose record that is, or 0. */
pid_t c_library_thread_id(struct snapshot *snapshot, const struct c_library *library, uint64_t record);
