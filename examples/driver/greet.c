/* Asks /dev/hello for a greeting. */
#include "hello.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

__attribute__((noinline)) static int say_hello(int device, const char *name)
{
    struct hello_greeting greeting = {0};
    snprintf(greeting.text, sizeof greeting.text, "%s", name);
    if (ioctl(device, HELLO_SAY, &greeting) != 0) {
        perror("HELLO_SAY");
        return 1;
    }
    puts(greeting.text);
    return 0;
}

int main(int count, char **words)
{
    int device = open("/dev/hello", O_RDWR);
    if (device < 0) {
        perror("/dev/hello");
        return 1;
    }
    /* isatty() is an ioctl too, and one that the driver refuses. */
    if (isatty(device)) {
        fputs("/dev/hello is a terminal, not the driver\n", stderr);
        return 1;
    }
    return say_hello(device, count > 1 ? words[1] : "world");
}
