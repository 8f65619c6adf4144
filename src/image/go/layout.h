/* Where the fields of Go's runtime lie in its records, as the file's own type descriptors tell. They need no symbols
 * and no DWARF. All are offsets in bytes, and each field lies within its record's size. */
#pragma once

#include "image/go/type_descriptors.h"

#define GO_FIELD_ABSENT UINT32_MAX /* only for those marked as optional */

struct go_layout {
    const char *problem; /* why none of the rest is known; or NULL */
    struct {
        uint32_t size;
        uint32_t stack_start, stack_end, panic, m, saved_sp, saved_pc, saved_fp, saved_self, syscall_sp, syscall_pc,
            status, goid;
        uint32_t wait_since, wait_reason, locked_m, waiting, signal, signal_code, signal_address;
        uint32_t creator_pc, start_pc;
        uint32_t deferred, run_count; /* the second is one byte, and counts the times that it has stopped running */
        uint32_t parent_goid;         /* optional */
    } g;                              /* a goroutine */
    struct {
        uint32_t size;
        uint32_t g0, curg, gsignal, thread_id, dying, vdso_sp, vdso_pc, next;
    } m; /* a thread */
    struct {
        uint32_t size;
        uint32_t g, element, channel, wait_link;
    } sudog; /* a goroutine's place in a queue */
    struct {
        uint32_t size;
        uint32_t length, capacity, element_type;
    } channel;
    struct {
        uint32_t size;
        uint32_t value, link, recovered, is_goexit;
        uint32_t is_repeated; /* optional */
    } panic;
    struct {
        uint32_t size;
        uint32_t link;
    } deferred;
    struct go_type g_type;
};

/* The scheduler's and the allocator's records, which change more often and which few callers need. */
struct go_heap_layout {
    const char *problem;
    struct {
        uint32_t size;
        uint32_t id, status;
        uint32_t timers;        /* a slice of pointers, unless the next is present */
        uint32_t timer_entries; /* optional: a slice of structs that start with a pointer */
    } p;                        /* a right to run goroutines */
    struct {
        uint32_t size; /* optional */
    } timer_entry;
    struct {
        uint32_t size;
        uint32_t when, argument;
        uint32_t status; /* optional */
    } timer;
    struct {
        uint32_t size;
        uint32_t start, pages, object_size, size_class, state, specials;
        uint32_t slots, slots_in_use, first_free; /* the low 16 bits of each will do */
        uint32_t slots_before;                    /* optional: how many were in use when a thread's cache took it */
        uint32_t kept_bits, mark_bits;
        uint32_t large_type; /* optional: it came with the headers of objects */
    } span;
    struct {
        uint32_t size;
        uint32_t next, offset;
    } special;                                             /* a finalizer, a weak pointer or the like */
    struct code_ranges g_pointers, m_pointers, p_pointers; /* where those records can have any */
};

/* Never NULL. They live as long as the image. */
const struct go_layout *go_layout_of(struct elf_image *image);
const struct go_heap_layout *go_heap_layout_of(struct elf_image *image);
