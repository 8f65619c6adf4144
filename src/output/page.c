#include "output/page.h"

#include "output/escape.h"

#include <stdlib.h>

void page_align(struct page *page, size_t start, int width)
{
    size_t length = page->text.length - start;
    if (length >= (size_t)abs(width))
        return;
    size_t padding = abs(width) - length;
    text_repeat(&page->text, ' ', padding);
    if (width > 0) {
        memmove(page->text.bytes + start + padding, page->text.bytes + start, length);
        memset(page->text.bytes + start, ' ', padding);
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

void page_add_decimal(struct page *page, uint64_t number, bool is_signed, int width)
{
    char room[MOST_DIGITS];
    bool is_negative = is_signed && (int64_t)number < 0;
    char *first = digits_of(is_negative ? -number : number, 'd', room + sizeof room);
    if (is_negative)
        *--first = '-';
    size_t start = page->text.length;
    text_append(&page->text, first, room + sizeof room - first);
    page_align(page, start, width);
}

void page_add_untrusted(struct page *page, const void *bytes, size_t length)
{
    if (page->reaches_terminal)
        escape_for_terminal(&page->text, bytes, length);
    else
        text_append(&page->text, bytes, length);
}

void page_add_name(struct page *page, const char *untrusted, int width)
{
    size_t start = page->text.length;
    page_add_untrusted(page, untrusted, strlen(untrusted));
    page_align(page, start, width);
}
