/* What the reports of fathom kernel share. The kernel keeps running while it is read. Each report appends text, or
 * members to an open JSON object. */
#pragma once

#include "output/json/json.h"
#include "output/printer.h"
#include "types/btf_types.h"

#include <sys/types.h>

struct kernel_view {
    struct arena arena;
    struct kernel_image *image;
    struct btf_types types;
    struct kernel_memory *memory; /* opened by the first read */
    struct printer printer;
    struct json json;
    bool wants_json;
    struct warner warner;
};

void kernel_view_open(struct kernel_view *view, bool wants_json, struct warner warner);
/* Ends the report, which is then in `printer.text`. */
void kernel_view_finish(struct kernel_view *view);
void kernel_view_close(struct kernel_view *view);

MUST_CHECK struct error *kernel_view_read(struct kernel_view *view, uint64_t address, void *out, size_t size);
/* NAME or MODULE`NAME. The error's number is ENOENT when there is no such symbol. */
MUST_CHECK struct error *kernel_view_symbol(struct kernel_view *view, const char *name, uint64_t *address);
/* A number as in C, 16 hexadecimal digits without their 0x, or a symbol with perhaps +OFFSET. */
MUST_CHECK struct error *kernel_view_address(struct kernel_view *view, const char *text, uint64_t *address);
/* module`symbol+0x1f, or NULL. */
const char *kernel_view_name(struct kernel_view *view, uint64_t address);

/* task_list.c. With a `process`, only its threads. */
MUST_CHECK struct error *kernel_report_tasks(struct kernel_view *view, pid_t process, bool with_stacks);
/* syscall_table.c */
MUST_CHECK struct error *kernel_report_syscalls(struct kernel_view *view);
/* print_object.c. The words are a type, a symbol, or a type and then an address. */
MUST_CHECK struct error *kernel_report_object(struct kernel_view *view, const struct strings *words);
/* type_layout.c */
void kernel_report_layout(struct kernel_view *view, const struct type *type);
/* memory_words.c */
MUST_CHECK struct error *kernel_report_words(struct kernel_view *view, const char *place, uint64_t count);
/* disassemble.c */
MUST_CHECK struct error *kernel_report_code(struct kernel_view *view, const char *function);
