#include "managed/python/code_tables.h"

enum { STARTS_ENTRY = 0x80, CONTINUES = 0x40, DIGIT_BITS = 6, MOST_DIGITS = 6 };
enum { FORM_SAME_LINE = 10, FORM_NO_COLUMNS = 13, FORM_NO_LINE = 15 };

/* The least digit comes first, and the least bit is the sign. */
static int64_t read_line_step(struct cursor *lines)
{
    uint64_t value = 0;
    uint64_t digit = CONTINUES;
    for (unsigned count = 0; count < MOST_DIGITS && digit & CONTINUES; count++) {
        digit = cursor_integer(lines, 1);
        value |= digit % CONTINUES << DIGIT_BITS * count;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

int python_line_at(struct cursor lines, int first_line, uint64_t index)
{
    int64_t line = first_line;
    for (uint64_t end = 0; lines.left;) {
        uint64_t head = cursor_integer(&lines, 1);
        if (!(head & STARTS_ENTRY))
            continue; /* columns */
        int64_t form = (int64_t)(head >> 3 & 15);
        if (form >= FORM_NO_COLUMNS && form != FORM_NO_LINE)
            line += read_line_step(&lines);
        else if (form >= FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        end += (head & 7) + 1;
        if (index < end)
            return form == FORM_NO_LINE || lines.failed || line < 0 || line > INT32_MAX ? 0 : (int)line;
    }
    return 0;
}

/* The greatest digit comes first. */
static uint64_t read_number(struct cursor *handlers)
{
    uint64_t value = 0;
    uint64_t digit = CONTINUES;
    for (unsigned count = 0; count < MOST_DIGITS && digit & CONTINUES; count++) {
        digit = cursor_integer(handlers, 1);
        value = value << DIGIT_BITS | digit % CONTINUES;
    }
    return value;
}

uint64_t python_depth_at(struct cursor handlers, uint64_t index)
{
    while (handlers.left) {
        uint64_t start = read_number(&handlers);
        uint64_t length = read_number(&handlers);
        read_number(&handlers); /* where the handler is */
        uint64_t depth = read_number(&handlers) >> 1;
        if (!handlers.failed && index >= start && index - start < length)
            return depth;
    }
    return 0;
}
