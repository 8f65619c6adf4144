/* A compiler may make several versions of a function, or change one's parameters, and adds to the symbol's name then.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct clone_name {
    size_t length;    /* of the name without the additions; 0 if it is no clone's */
    bool is_reshaped; /* its parameters need not be those that the source declares */
    bool is_part;     /* it is the rest of a function whose start is elsewhere, and so no clone */
};

struct clone_name clone_name_read(const char *name);
