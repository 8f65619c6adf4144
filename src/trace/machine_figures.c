#include "trace/machine_figures.h"

#include "base/clock.h"
#include "base/file.h"
#include "probe/abi.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

/* /proc/loadavg rounds to hundredths by adding this much, and scripts only truncate. */
enum { LOAD_ROUNDING = 320 };

/* It is the last word of /proc/loadavg, and is of the reader's PID namespace. */
static uint64_t last_id(void)
{
    SCOPED(text_free) struct text loads = {0};
    error_free(file_read("/proc/loadavg", 256, &loads));
    const char *word = strrchr(text_string(&loads), ' ');
    return word ? strtoull(word, NULL, 10) : 0;
}

void machine_figures_read(uint64_t *figures)
{
    struct sysinfo machine = {0};
    struct timespec tick = {0};
    sysinfo(&machine);
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    for (size_t index = 0; index < sizeof machine.loads / sizeof *machine.loads; index++)
        figures[RT_FIGURE_LOADS + index] = machine.loads[index] + LOAD_ROUNDING;
    figures[RT_FIGURE_FREE_PAGES] = machine.freeram * machine.mem_unit / PAGE_BYTES;
    figures[RT_FIGURE_PAGES] = machine.totalram * machine.mem_unit / PAGE_BYTES;
    figures[RT_FIGURE_CPUS_ONLINE] = sysconf(_SC_NPROCESSORS_ONLN);
    figures[RT_FIGURE_CPUS] = sysconf(_SC_NPROCESSORS_CONF);
    figures[RT_FIGURE_LAST_ID] = last_id();
    figures[RT_FIGURE_TICK_RATE] = tick.tv_nsec ? (SECOND + tick.tv_nsec / 2) / tick.tv_nsec : 0;
}
