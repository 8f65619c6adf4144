/* The library that mappings.c loads and unloads. */
#include <stdint.h>

static uint64_t factor;

__attribute__((constructor)) static void start_library(void)
{
    factor = 0x9e3779b1;
}

uint64_t library_work(const char *text, uint64_t value)
{
    return value * factor + (unsigned char)text[0];
}
