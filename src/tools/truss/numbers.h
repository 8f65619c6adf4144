/* The arguments of system calls that are not pointers, as text. */
#pragma once

#include "base/text.h"

void show_decimal(struct text *out, int64_t value);
void show_hexadecimal(struct text *out, uint64_t value);
void show_pointer(struct text *out, uint64_t address);
void show_octal(struct text *out, uint64_t value);
void show_signal(struct text *out, uint64_t number);

struct number_style;

/* For a word of providers/kernel/syscall_parameters.c, or one of a few more that are for members of structs. What has
 * no style of its own is a pointer. */
const struct number_style *number_style_of(const char *meaning);
void show_number(struct text *out, const struct number_style *style, uint64_t value);

/* Also those that only the kernel sees, such as ERESTARTSYS; NULL if it has no name. */
const char *error_name(int number);
const char *error_meaning(int number);
