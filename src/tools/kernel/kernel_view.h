/* What the reports of fathom kernel share. The kernel is this machine's, which keeps running while it is read, or a
 * stopped one. Each report appends text, or members to an open JSON object. */
#pragma once

#include "arch/decoder.h"
#include "output/json/json.h"
#include "output/printer.h"
#include "types/btf_types.h"

#include <sys/types.h>

struct stopped_kernel;

struct kernel_view {
    struct arena arena; /* for one report */
    struct arena type_arena;
    struct stopped_kernel *stopped; /* or NULL */
    struct kernel_image *image;
    struct btf_types types;
    struct kernel_memory *memory; /* opened by the first read */
    struct printer printer;
    struct json json;
    bool wants_json;
    struct warner warner;
};

/* `stopped` is NULL for the running kernel. It remains the caller's. */
void kernel_view_open(struct kernel_view *view, struct stopped_kernel *stopped, bool wants_json, struct warner warner);
/* Ends the report, which is then in `printer.text`. */
void kernel_view_finish(struct kernel_view *view);
void kernel_view_close(struct kernel_view *view);

MUST_CHECK struct error *kernel_view_read(struct kernel_view *view, uint64_t address, void *out, size_t size);
/* False if there is none that can be read. */
bool kernel_view_decode(struct kernel_view *view, uint64_t address, struct machine_instruction *out);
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
/* Gives NULL if neither BTF nor Fathom knows it. */
MUST_CHECK struct error *kernel_symbol_type(struct kernel_view *view, const char *name, uint64_t address,
                                            const struct type **out);
/* type_layout.c */
void kernel_report_layout(struct kernel_view *view, const struct type *type);
/* memory_words.c. Without a `text`, the count is the usual one. */
MUST_CHECK struct error *kernel_word_count(const char *text, uint64_t *out);
MUST_CHECK struct error *kernel_report_words(struct kernel_view *view, const char *place, uint64_t count);
/* disassemble.c. The text marks the instruction at `current`, unless that is 0. */
MUST_CHECK struct error *kernel_report_code(struct kernel_view *view, const char *function, uint64_t current);
/* One line of that. Nothing if the address cannot be read. */
void kernel_report_instruction(struct kernel_view *view, uint64_t address);
