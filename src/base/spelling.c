#include "base/spelling.h"

#include "base/memory.h"

#include <string.h>

enum { LONGEST_NAME = 128 };

/* How many insertions, deletions, replacements and swaps of neighbours turn one string into the other. */
static size_t edit_distance(const char *from, size_t from_length, const char *to, size_t to_length)
{
    size_t rows[3][LONGEST_NAME + 1] = {0};
    for (size_t column = 0; column <= to_length; column++)
        rows[0][column] = column;
    for (size_t line = 1; line <= from_length; line++) {
        size_t *row = rows[line % 3];
        const size_t *above = rows[(line - 1) % 3];
        row[0] = line;
        for (size_t column = 1; column <= to_length; column++) {
            size_t replaced = above[column - 1] + (from[line - 1] != to[column - 1]);
            row[column] = smaller(replaced, smaller(above[column], row[column - 1]) + 1);
            if (line > 1 && column > 1 && from[line - 1] == to[column - 2] && from[line - 2] == to[column - 1])
                row[column] = smaller(row[column], rows[(line - 2) % 3][column - 2] + 1);
        }
    }
    return rows[from_length % 3][to_length];
}

void spelling_consider(struct spelling *spelling, const char *candidate)
{
    size_t written = strlen(spelling->written);
    size_t offered = strlen(candidate);
    size_t tolerance = smaller(written / 3, 3);
    if (larger(written, offered) > LONGEST_NAME || larger(written, offered) - smaller(written, offered) > tolerance)
        return;
    size_t distance = edit_distance(spelling->written, written, candidate, offered);
    if (distance > 0 && distance <= tolerance && (!spelling->best || distance < spelling->distance)) {
        spelling->best = candidate;
        spelling->distance = distance;
    }
}
