#include "tools/guard/preload/library.h"

#include <gnu/libc-version.h>

bool is_guarding;
uint64_t settings[GUARD_SETTINGS];
struct guard_counters private_counters;
struct guard_counters *counters = &private_counters;
uint32_t code_generation = 1;

#pragma weak gnu_get_libc_version

bool libc_is_musl(void)
{
    return !gnu_get_libc_version;
}
