/* Where HotSpot keeps its generated code, and what a frame of that is. This header is compiled both to BPF and
 * natively. */
#pragma once

#include <stdint.h>

enum { JVM_CODE_HEAPS = 3, JVM_MOST_HOPS = 48, JVM_MOST_PUSHED_WORDS = 48 };

/* A heap is made of segments, with a byte for each in its map: how many to go back, or 0 where a blob's block starts.
 */
struct jvm_code_heap {
    uint64_t start, size, map;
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
};

enum jvm_site_kind {
    JVM_UNREADABLE,
    JVM_INTERPRETED,   /* `code` is a Method, and `place` the address of a bytecode */
    JVM_COMPILED,      /* `code` is an nmethod, and `place` the pc */
    JVM_COMPILED_EDGE, /* in its prologue or its epilogue */
    JVM_STUB,          /* `code` is a blob */
    JVM_BETWEEN_METHODS,
    JVM_CALL_FROM_VM,
    JVM_FROZEN_FRAMES, /* the rest of a virtual thread's frames are in the heap */
};

struct jvm_site {
    uint64_t kind, code, place;
    uint64_t version; /* which tells the code from other code that has had its address */
};

/* One step from a frame of generated code to its caller: see probe/jvm_step.h. */
struct jvm_step {
    uint64_t pc, sp, fp;
    uint64_t is_interrupted;
    uint64_t bytecode, calling, returning; /* the registers of machine/jvm_frame.h, if it was interrupted; or 0 */
    /* The rest start as 0. */
    struct jvm_site site;
    uint64_t caller_pc, caller_sp;
    uint64_t fp_place; /* where the caller's frame pointer is saved; or 0 if it is still in its register */
    uint64_t word;     /* for whoever reads memory */
};
