/* The CPU's counter, and the clocks that rest on it. */
#pragma once

#include <stdint.h>
#include <x86intrin.h>

/* The kernel's names for clock sources: the counter itself, and all that the vDSO reads with no system call. */
#define COUNTER_CLOCK_SOURCE "tsc"
#define VDSO_CLOCK_SOURCES "tsc", "kvm-clock", "hyperv_clocksource_tsc_page"
#define VDSO_CLOCK_FUNCTION "__vdso_clock_gettime"

static inline uint64_t counter_read(void)
{
    return __rdtsc();
}
