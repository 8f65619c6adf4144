/* The threads that CPython knows, with their frames. */
#pragma once

#include "managed/process.h"
#include "managed/python/objects.h"

/* What else is known of each of a thread's managed frames. */
struct python_frame {
    uint64_t globals;
    uint64_t locals, values; /* the addresses of its variables and of its stack of values, which follows them */
    uint64_t value_room, live_values; /* how many there can be, and how many of the lowest surely are */
};

/* A thread has one of these in each interpreter that it has entered. */
struct python_thread {
    uint64_t state; /* the address of its PyThreadState */
    uint64_t ident; /* as threading.get_ident() gives it */
    pid_t id;       /* the inner id of the thread that it is; or 0 */
    struct managed_thread managed;
    struct {
        VECTOR_OF(struct python_frame);
    } frames;
};

struct python {
    struct python_memory memory;
    struct {
        VECTOR_OF(struct python_thread *);
    } threads;
    struct table by_id;   /* of several, the one that has frames */
    struct table places;  /* by a code object and an instruction */
    struct table codes;   /* by address */
    struct table holders; /* of locks, by address, once any is asked for */
    bool has_holders;
    uint64_t runtime;
};

/* `runtime` is the address of _PyRuntime. Returns false if a list is broken, and so some may be missing. */
bool python_read_threads(struct python *python, uint64_t runtime);
/* What a frame would show at an instruction of a code object; NULL if that is none. */
const struct managed_frame *python_frame_at(struct python *python, uint64_t code, uint64_t instruction);
/* Whether the frame is of that function in that file of the library. */
bool python_frame_is(const struct managed_frame *frame, const char *file, const char *function);
