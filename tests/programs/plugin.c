/* A library for offspring.c to load. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <sys/sdt.h>

__attribute__((section(".probes"))) unsigned short plugin_working_semaphore;

__attribute__((noinline)) long plugin_work(long value)
{
    if (plugin_working_semaphore)
        DTRACE_PROBE1(plugin, working, value);
    return value + 1;
}

__attribute__((constructor)) static void plugin_start(void)
{
    plugin_work(100);
}
