/* scribbler BYTE: reads a line, and then fills the memory that it shares with its tracer, from the end down. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) int scribble(char byte)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; maps && fgets(line, sizeof line, maps);) {
        char *start = NULL;
        char *end = NULL;
        if (!strstr(line, "fathom-data") || sscanf(line, "%p-%p", (void **)&start, (void **)&end) != 2)
            continue;
        for (; end > start; end -= 64)
            memset(end - 64, byte, 64);
        puts("scribbled");
    }
    return !maps || fclose(maps);
}

int main(int count, char **arguments)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("waiting");
    getchar();
    return count != 2 || scribble((char)strtol(arguments[1], NULL, 0));
}
