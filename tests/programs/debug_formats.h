/* The types of debug_formats.c and debug_formats_shelf.c. */
#pragma once

enum colour { RED, GREEN, BLUE };
typedef enum colour colour_t;

struct pair {
    int halves[2];
};

typedef struct {
    struct pair pairs[2];
} quad_t;

/* Only debug_formats.c knows what is in it. */
struct secret;

struct order {
    long number;
    colour_t colour;
    struct pair pair;
    struct secret *secret;
};

#ifdef __clang__
#define APART __attribute__((noinline, used))
#else
#define APART __attribute__((noipa))
#endif

extern volatile long total;
extern int *volatile nowhere;

long stock(struct order *order, colour_t colour, quad_t quad, int crashes);
