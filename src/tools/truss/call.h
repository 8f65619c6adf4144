/* One system call, as `fathom truss` captures it. */
#pragma once

#include "base/arena.h"
#include "providers/kernel/syscall_parameters.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
    MOST_PIECES = 4,     /* of an array of iovecs */
    MOST_WORDS = 32,     /* of a program's arguments */
    LONGEST_WORD = 254,  /* as __try_word() has it */
    LONGEST_PATH = 4096, /* one more than the kernel takes */
    ADDRESS_ROOM = 128,  /* for a socket's address */
    MOST_PARTS = MOST_WORDS + 1,
};

/* A piece of the process's memory. */
struct part {
    enum { PART_ABSENT, PART_UNREADABLE, PART_READ } state;
    const char *bytes;
    size_t length;
};

/* What a parameter leads to, and so which parts the probes record for it. */
enum shape {
    SHAPE_STRING,  /* one */
    SHAPE_STRUCT,  /* one of `size` bytes */
    SHAPE_ARRAY,   /* one: the next argument, or for output the result, counts elements of `size` bytes */
    SHAPE_BITS,    /* one: the first argument counts bits */
    SHAPE_ADDRESS, /* one: the next argument points at its size */
    SHAPE_PIECES,  /* an array of iovecs, and what each of the first few has */
    SHAPE_MESSAGE, /* a msghdr, its address, and then as SHAPE_PIECES */
    SHAPE_WORDS,   /* one for each of the first MOST_WORDS strings of an array */
};

enum direction {
    INPUT,  /* read at the entry, and again at the return, by when the kernel has paged it in */
    DATA,   /* input that is read only at the return, which halves the cost of the most common calls */
    OUTPUT, /* read at the return, if the call succeeded */
};

struct text;
struct argument;

struct decoder {
    const char *meaning;
    enum shape shape;
    enum direction direction;
    void (*show)(struct text *out, const struct argument *argument);
    size_t size;
    size_t most; /* elements of an array; 0 for as many as --bytes says */
};

struct parameter {
    const struct syscall_parameter *kind;
    const struct decoder *decoder; /* or NULL */
    const struct number_style *style;
    size_t first_before, first_after; /* its place among the call's parts */
};

/* What is the same in every call of one name. */
struct call_type {
    const char *name;
    struct parameter parameters[SYSCALL_PARAMETERS];
    size_t count;
    const struct number_style *result;
    bool never_returns, starts_program, starts_thread;
};

enum call_start { START_SEEN, START_BEFORE_TRACING, START_LOST };

enum call_outcome {
    END_RETURNED,
    END_NEVER,      /* such a call does not return */
    END_WAITING,    /* not yet; it will be shown again */
    END_UNFINISHED, /* tracing ended first */
    END_KILLED,     /* its thread ended first */
    END_LEFT,       /* its process changed its name or its cgroup, and so is traced no more */
    END_LOST,
};

struct call {
    const struct call_type *type;
    pid_t process, thread;
    enum call_start start;
    enum call_outcome end;
    bool has_arguments;
    uint64_t arguments[SYSCALL_PARAMETERS];
    uint64_t start_time, end_time;
    int64_t result;                    /* the error, negated, if it failed */
    const struct part *before, *after; /* MOST_PARTS of each; or NULL */
};

enum { LARGEST_ERROR = 4095 };

static inline int call_error(const struct call *call)
{
    return call->end == END_RETURNED && call->result < 0 && call->result >= -LARGEST_ERROR ? (int)-call->result : 0;
}
