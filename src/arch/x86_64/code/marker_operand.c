/* Reads the operands of static probes, which are in AT&T syntax. */
#include "image/elf/usdt_markers.h"

#include "arch/x86_64/code/decode.h"
#include "image/elf/elf_symbols.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SYMBOL = 1024 };

struct operand_reader {
    struct elf_image *image;
    const char *next;
    bool has_symbol;
};

static bool accept(struct operand_reader *reader, char character)
{
    if (*reader->next != character)
        return false;
    reader->next++;
    return true;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

static bool read_register(struct operand_reader *reader, struct machine_operand *out)
{
    const char *name = reader->next;
    reader->next += word_length(name);
    return x86_register_named(name, reader->next - name, out);
}

static bool read_term(struct operand_reader *reader, uint64_t *value)
{
    if (isdigit((unsigned char)*reader->next)) {
        char *end = NULL;
        *value = strtoull(reader->next, &end, 0);
        reader->next = end;
        return true;
    }
    char name[LONGEST_SYMBOL] = "";
    size_t length = word_length(reader->next);
    if (length >= sizeof name || reader->has_symbol)
        return false;
    memcpy(name, reader->next, length);
    const struct elf_symbol *symbol = elf_symbol_named(reader->image, name);
    if (!symbol)
        return false;
    /* Static variables of several source files can share a name, and nothing says which is meant. */
    VECTOR_EACH(other, elf_symbols_of(reader->image))
        if (other->address != symbol->address && strcmp(other->name, name) == 0)
            return false;
    reader->next += length;
    reader->has_symbol = true;
    *value = symbol->address;
    return true;
}

static bool read_sum(struct operand_reader *reader, int64_t *sum)
{
    uint64_t total = 0;
    do {
        bool is_negative = accept(reader, '-');
        uint64_t term = 0;
        if (!read_term(reader, &term))
            return false;
        total += is_negative ? -term : term;
    } while (accept(reader, '+') || *reader->next == '-');
    *sum = (int64_t)total;
    return true;
}

/* (base,index,scale), after its parenthesis. */
static bool read_address(struct operand_reader *reader, uint64_t site, struct machine_operand *out)
{
    struct machine_operand named;
    if (strcmp(reader->next, "%rip)") == 0) {
        reader->next += strlen(reader->next);
        out->base = REGISTER_PC;
        out->displacement = (int64_t)(out->displacement - site);
        return reader->has_symbol;
    }
    if (accept(reader, '%')) {
        if (!read_register(reader, &named))
            return false;
        out->base = named.base;
    }
    if (accept(reader, ',')) {
        uint64_t scale = 1;
        if (!accept(reader, '%') || !read_register(reader, &named) ||
            (accept(reader, ',') && !read_term(reader, &scale)) || scale > 8 || __builtin_popcountl(scale) != 1)
            return false;
        out->index = named.base;
        out->scale = scale;
    }
    return accept(reader, ')');
}

static bool read_location(struct operand_reader *reader, uint64_t site, struct machine_operand *out)
{
    if (accept(reader, '$'))
        return read_sum(reader, &out->displacement);
    if (accept(reader, '%')) {
        struct machine_operand named;
        if (!read_register(reader, &named))
            return false;
        out->base = named.base;
        out->shift = named.shift;
        return true;
    }
    out->in_memory = true;
    if (*reader->next != '(' && !read_sum(reader, &out->displacement))
        return false;
    return !accept(reader, '(') || read_address(reader, site, out);
}

bool marker_read_operand(struct elf_image *image, uint64_t address, const char *text, struct machine_operand *out)
{
    const struct machine_operand zero = {.base = REGISTER_ZERO, .index = REGISTER_ZERO, .size = 8, .is_signed = true};
    struct operand_reader reader = {image, text};
    *out = zero;

    /* The oldest notes give no size. An f after it marks a floating-point value, whose bits are passed on. */
    char *end = NULL;
    long size = strtol(text, &end, 10);
    end += *end == 'f';
    if (*end == '@')
        reader.next = end + 1;
    else
        size = -8;
    if (size >= -8 && size <= 8 && __builtin_popcountl(labs(size)) == 1) {
        out->size = labs(size);
        out->is_signed = size < 0;
        if (read_location(&reader, address, out) && !*reader.next)
            return true;
    }
    *out = zero;
    return false;
}
