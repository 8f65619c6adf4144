/* Where HotSpot keeps its generated code, and what a frame of that is. This header is compiled both to BPF and
 * natively. */
#pragma once

#include <stdint.h>

enum { JVM_CODE_HEAPS = 3, JVM_MOST_HOPS = 48, JVM_MOST_PUSHED_WORDS = 48, JVM_MOST_ENTRY_PLACES = 32 };

/* A heap is made of segments, with a byte for each in its map: how many to go back, or 0 where a blob's block starts.
 */
struct jvm_code_heap {
    uint64_t start, size, map;
};

/* For probe/jvm_frozen.h. It is all zeroes in a VM without virtual threads. */
struct jvm_chunks {
    uint64_t stubs, stubs_size, barrier; /* the code that fetches frames */
    uint64_t is_collecting;              /* the address of a flag */
    uint64_t bad_colors;                 /* the address of a mask of ZGC's; or 0 */
    uint64_t reference_base, chunk_class;
    uint16_t highest_null; /* above 0 if colours are the low bits of a reference */
    uint8_t reference_shift;
    uint8_t above_reference, above_class, around_class; /* how many bits of their words are something else */
    /* The offsets of a Continuation's members, and of a chunk's. Early builds of 21 have the size in the place of
     * `bottom`, and `arguments` to take from that. */
    uint8_t tail, is_mounted;
    uint8_t class_offset, owner, parent, sp, bottom, arguments, stack;
};

struct jvm_code {
    uint64_t start, size; /* of all the heaps */
    struct jvm_code_heap heaps[JVM_CODE_HEAPS];
    uint64_t segment_bits, block_header_size;
    uint64_t interpreter, interpreter_size;
    uint64_t call_return; /* in the stub through which the VM calls Java */
    uint64_t nmethod_size;
    uint64_t has_offsets; /* the places in a blob count from its start, in 32 bits, and are not pointers */
    /* The offsets of members. */
    uint64_t blob_name, blob_header_size, blob_frame_size, blob_code;
    uint64_t nmethod_id, nmethod_deoptimize, nmethod_deoptimize_handle, nmethod_original_pc;
    uint64_t method_body, body_size, body_code_size, body_pool, pool_class, class_name;
    struct jvm_chunks chunks;
};

enum jvm_site_kind {
    JVM_UNREADABLE,
    JVM_INTERPRETED,   /* `code` is a Method, and `place` the address of a bytecode */
    JVM_COMPILED,      /* `code` is an nmethod, and `place` the pc */
    JVM_COMPILED_EDGE, /* in its prologue or its epilogue */
    JVM_STUB,          /* `code` is a blob */
    JVM_BETWEEN_METHODS,
    JVM_CALL_FROM_VM,
    JVM_FROZEN_FRAMES, /* those of a virtual thread's that are in the heap */
    JVM_CONTINUATION_ENTRY,
};

struct jvm_site {
    uint64_t kind, code, place;
    uint64_t version; /* which tells the code from other code that has had its address */
};

/* One step from a frame of generated code to its caller: see probe/jvm_step.h. */
struct jvm_step {
    uint64_t pc, sp, fp;
    uint64_t is_interrupted, is_frozen;
    uint64_t bytecode, calling, returning; /* the registers of machine/jvm_frame.h, if they are known; or 0 */
    /* The rest start as 0. */
    struct jvm_site site;
    uint64_t caller_pc, caller_sp;
    uint64_t fp_place; /* where the caller's frame pointer is saved; or 0 if it is still in its register */
};

enum jvm_frozen_state {
    JVM_ON_STACK,
    JVM_ABOVE_BARRIER, /* in these two the entry is being looked for */
    JVM_ABOVE_STUB,
    JVM_IN_CHUNK,
    JVM_BETWEEN_CHUNKS,
    JVM_CHUNK_LOST,
    JVM_AT_ENTRY,
};

/* How far a walk has got in a virtual thread's chunks: see probe/jvm_frozen.h. It starts as zeroes. */
struct jvm_frozen {
    uint64_t state, entry, parking_pc;
    uint64_t next;       /* where the reference to the next chunk is */
    uint64_t end;        /* of the frames in this one */
    uint64_t pc, sp, fp; /* of the frame in it */
};
