#include "tools/heap/wording.h"

#include "output/escape.h"

#include <inttypes.h>
#include <stdio.h>

struct amount heap_number(int64_t number, bool has_sign)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number < 0 ? -(uint64_t)number : (uint64_t)number);
    struct amount amount = {0};
    char *next = amount.text;
    if (number < 0 || has_sign)
        *next++ = number < 0 ? '-' : '+';
    for (int index = 0; index < count; index++) {
        if (index && (count - index) % 3 == 0)
            *next++ = ',';
        *next++ = digits[index];
    }
    return amount;
}

struct amount heap_percent(uint64_t part, uint64_t whole)
{
    struct amount amount;
    uint64_t percent = whole ? (uint64_t)(100 * (double)part / (double)whole + 0.5) : 0;
    (void)snprintf(amount.text, sizeof amount.text, "%s%" PRIu64 "%%", part && !percent ? "under " : "",
                   part && !percent ? 1 : smaller(percent, part < whole ? 99 : 100));
    return amount;
}

void heap_add_line(struct text *out, const char *format, ...)
{
    SCOPED(text_free) struct text raw = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&raw, format, arguments);
    va_end(arguments);
    while (raw.length && raw.bytes[raw.length - 1] == ' ')
        raw.length--;
    escape_for_line(out, text_string(&raw), raw.length);
    text_add(out, "\n");
}

void heap_add_gaps(struct text *out, const struct strings *gaps)
{
    VECTOR_EACH(gap, gaps)
        heap_add_line(out, "Partial: %s", *gap);
}
