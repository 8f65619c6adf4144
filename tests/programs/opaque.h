/* Marks a function whose calls the compiler must make, and of whose body it may assume nothing. */
#pragma once

#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif
