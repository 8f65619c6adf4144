/* Where the fields of Go's runtime lie in its records, as the file's own type descriptors tell. They need no symbols
 * and no DWARF. All are offsets in bytes, and each field lies within its record's size. */
#pragma once

#include "image/go/type_descriptors.h"

#define GO_FIELD_ABSENT UINT32_MAX /* only for those marked as optional */

struct go_layout {
    const char *problem; /* why none of the rest is known; or NULL */
    struct {
        uint32_t size;
        uint32_t stack_start, stack_end, panic, m, saved_sp, saved_pc, saved_fp, syscall_sp, syscall_pc, status, goid;
        uint32_t wait_since, wait_reason, locked_m, waiting, signal, signal_code, signal_address, signal_pc;
        uint32_t creator_pc, start_pc;
        uint32_t parent_goid; /* optional */
    } g;                      /* a goroutine */
    struct {
        uint32_t size;
        uint32_t g0, curg, gsignal, thread_id, dying, in_cgo, vdso_sp, vdso_pc;
    } m; /* a thread */
    struct {
        uint32_t size;
        uint32_t g, element, channel, wait_link;
    } sudog; /* a goroutine's place in a queue */
    struct {
        uint32_t size;
        uint32_t length, capacity, element_type;
        uint32_t timer; /* optional */
    } channel;
    struct {
        uint32_t size;
        uint32_t value, link, recovered, is_goexit;
    } panic;
    struct go_type g_type;
};

/* Never NULL. It lives as long as the image. */
const struct go_layout *go_layout_of(struct elf_image *image);
