#pragma once

/* The name of the x86-64 system call with this number, or NULL. */
const char *syscall_name(unsigned number);
