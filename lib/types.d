/* What scripts from Solaris take for granted, beyond the integer types that are built in. */

typedef enum { B_FALSE, B_TRUE } boolean_t;
