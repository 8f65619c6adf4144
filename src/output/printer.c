#include "output/printer.h"

#include "output/escape.h"

#include <stdlib.h>

void printer_align(struct printer *printer, size_t start, int width)
{
    size_t length = printer->text.length - start;
    if (length >= (size_t)abs(width))
        return;
    size_t padding = abs(width) - length;
    text_repeat(&printer->text, ' ', padding);
    if (width > 0) {
        memmove(printer->text.bytes + start + padding, printer->text.bytes + start, length);
        memset(printer->text.bytes + start, ' ', padding);
    }
}

/* Inlined, so that each base is a constant and no real division is left. */
static inline char *digits_in_base(uint64_t number, unsigned base, const char *alphabet, char *end)
{
    do {
        *--end = alphabet[number % base];
        number /= base;
    } while (number);
    return end;
}

char *digits_of(uint64_t number, char letter, char *end)
{
    if (letter == 'x' || letter == 'X')
        return digits_in_base(number, 16, letter == 'x' ? "0123456789abcdef" : "0123456789ABCDEF", end);
    if (letter == 'o')
        return digits_in_base(number, 8, "01234567", end);
    return digits_in_base(number, 10, "0123456789", end);
}

void printer_add_decimal(struct printer *printer, uint64_t number, bool is_signed, int width)
{
    char room[MOST_DIGITS];
    bool is_negative = is_signed && (int64_t)number < 0;
    char *first = digits_of(is_negative ? -number : number, 'd', room + sizeof room);
    if (is_negative)
        *--first = '-';
    size_t start = printer->text.length;
    text_append(&printer->text, first, room + sizeof room - first);
    printer_align(printer, start, width);
}

void printer_add_untrusted(struct printer *printer, const void *bytes, size_t length)
{
    if (printer->keeps_lines)
        escape_for_line(&printer->text, bytes, length);
    else if (printer->reaches_terminal)
        escape_for_terminal(&printer->text, bytes, length);
    else
        text_append(&printer->text, bytes, length);
}

void printer_add_name(struct printer *printer, const char *untrusted, int width)
{
    size_t start = printer->text.length;
    printer_add_untrusted(printer, untrusted, strlen(untrusted));
    printer_align(printer, start, width);
}
