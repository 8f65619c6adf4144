/* The names of the native ABI's system calls. Each processor implements it in providers/syscall_names.c. */
#pragma once

/* Every call's number is below this. */
enum { SYSCALL_NUMBERS = 512 };

/* NULL if no call has the number. */
const char *syscall_name(unsigned number);

/* UINT_MAX if no call has the name. */
unsigned syscall_number(const char *name);

/* A word for each parameter, with spaces between; NULL if they are not known. In providers/syscall_signatures.c. */
const char *syscall_signature(const char *name);
