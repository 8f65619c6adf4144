#include "image/kernel/packed_symbols.h"

#include "base/cursor.h"

enum { TOKENS = 256, LONGEST_NAME = 512, LENGTH_GOES_ON = 0x80, MOST_NAME_BYTES = 256 << 20 };

static bool find_tokens(const struct packed_symbols *packed, const char *tokens[TOKENS])
{
    struct cursor index = cursor_over(packed->token_index.bytes, packed->token_index.length);
    for (size_t token = 0; token < TOKENS; token++) {
        uint64_t start = cursor_integer(&index, sizeof(uint16_t));
        if (index.failed || start >= packed->tokens.length)
            return false;
        tokens[token] = packed->tokens.bytes + start;
    }
    return true;
}

/* Returns the length, which is 0 if the name is damaged. */
static size_t expand_name(struct cursor *names, const char *const tokens[TOKENS], char name[LONGEST_NAME + 1])
{
    size_t count = cursor_integer(names, 1);
    if (count & LENGTH_GOES_ON)
        count = count - LENGTH_GOES_ON + cursor_integer(names, 1) * LENGTH_GOES_ON;
    const uint8_t *bytes = cursor_take(names, count);
    size_t length = 0;
    for (size_t index = 0; bytes && index < count; index++) {
        for (const char *letter = tokens[bytes[index]]; *letter; letter++) {
            if (length == LONGEST_NAME)
                return 0;
            name[length++] = *letter;
        }
    }
    name[length] = '\0';
    kallsyms_clean_name(name);
    return length;
}

static int32_t offset_at(const struct packed_symbols *packed, size_t index)
{
    int32_t offset = 0;
    memcpy(&offset, packed->offsets.bytes + index * sizeof offset, sizeof offset);
    return offset;
}

/* Until Linux 6.15 per-CPU variables have small addresses, which stand as they are, and the others count down from -1.
 * Since then, all count up. */
static uint64_t address_of(int32_t offset, uint64_t base, bool counts_down)
{
    return !counts_down ? base + (uint32_t)offset : offset >= 0 ? (uint64_t)offset : base - 1 - (uint64_t)offset;
}

struct error *packed_symbols_unpack(const struct packed_symbols *packed, uint64_t base, struct kallsyms **out)
{
    const char *tokens[TOKENS];
    size_t count = packed->offsets.length / sizeof(int32_t);
    if (!count || !find_tokens(packed, tokens))
        return error_new("the kernel's table of symbols is damaged");
    bool counts_down = offset_at(packed, count - 1) < 0;
    struct cursor names = cursor_over(packed->names.bytes, packed->names.length);
    struct kallsyms *symbols = kallsyms_create();
    for (size_t index = 0, total = 0; index < count; index++) {
        char name[LONGEST_NAME + 1];
        size_t length = expand_name(&names, tokens, name);
        total += length;
        if (length < 2 || total > MOST_NAME_BYTES) {
            kallsyms_destroy(symbols);
            return error_new("the kernel's table of symbols is damaged, at name %zu of %zu", index + 1, count);
        }
        uint64_t address = address_of(offset_at(packed, index), base, counts_down);
        if (address)
            kallsyms_add(symbols, NULL, name + 1, name[0], address);
    }
    *out = symbols;
    return NULL;
}
