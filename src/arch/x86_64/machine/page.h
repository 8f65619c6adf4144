/* The address space. This header is compiled both to BPF and natively. */
#pragma once

#include <stdint.h>

#define PAGE_BYTES UINT64_C(4096)

/* No address of a process has a bit set from this one up, even with five levels of page tables. */
enum { USER_ADDRESS_BITS = 56 };
