/* What the driver and its user agree on. */
#pragma once

#include <linux/ioctl.h>

struct hello_greeting {
    char text[32];
};

/* Replaces the name in `text` with a greeting. Its code is 0xc0206801. */
#define HELLO_SAY _IOWR('h', 1, struct hello_greeting)
