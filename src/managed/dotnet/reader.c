#include "managed/dotnet/reader.h"

#include "base/utf8.h"
#include "managed/dotnet/code_map.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 2048 };

struct error *dotnet_open(struct snapshot *snapshot, struct arena *arena, struct dotnet *out)
{
    *out = (struct dotnet){snapshot, .arena = arena};
    TRY(coreclr_find(snapshot->space, &out->coreclr));
    out->code_map = code_map_find(snapshot, out->coreclr.globals);
    out->dac = dac_create(&out->coreclr, snapshot->space);
    dac_look_at(out->dac, snapshot);
    return NULL;
}

static char *decode(const uint16_t *units, size_t count, struct arena *arena)
{
    SCOPED(text_free) struct text text = {0};
    for (size_t index = 0; index < count && units[index]; index++) {
        uint32_t character = units[index];
        if (character >> 10 == 0x36 && index + 1 < count && units[index + 1] >> 10 == 0x37)
            character = 0x10000 + ((character & 0x3ff) << 10 | (units[++index] & 0x3ff));
        utf8_encode(&text, character);
    }
    return arena_string(arena, text_string(&text));
}

char *dotnet_ask_name(struct dotnet *dotnet, enum dac_method method, uint64_t address, struct arena *arena)
{
    uint16_t units[LONGEST_NAME];
    DAC_ASK(dotnet->dac, method, {address}, {COUNT_OF(units)}, DAC_OUT(&units), DAC_OUT(&(uint32_t){0}));
    return *units ? decode(units, COUNT_OF(units), arena) : NULL;
}

const char *dotnet_string(struct dotnet *dotnet, uint64_t address, size_t limit)
{
    uint32_t length = 0;
    if (!address || !snapshot_read(dotnet->snapshot, address + ARRAY_LENGTH, &length, sizeof length))
        return NULL;
    length = smaller(length, limit);
    SCOPED(memory_release) uint16_t *units = memory_allocate(length + 1, sizeof *units);
    return snapshot_read(dotnet->snapshot, address + STRING_CHARACTERS, units, length * sizeof *units)
               ? decode(units, length, dotnet->arena)
               : NULL;
}

char *dotnet_tidy_name(char *name)
{
    char *out = name;
    size_t depth = 0;
    for (const char *next = name; *next && (depth || *next != '(');) {
        if (*next == '`' && isdigit((unsigned char)next[1])) {
            next += 1 + strspn(next + 1, "0123456789");
        } else if (string_starts_with(next, "[[")) {
            *out++ = '<';
            next += 2;
            depth++;
        } else if (depth && string_starts_with(next, ", ")) { /* the assembly of an argument */
            next += strcspn(next, "]");
            bool goes_on = string_starts_with(next, "],[");
            *out++ = goes_on ? ',' : '>';
            next += strnlen(next, goes_on ? 3 : 2);
            depth -= !goes_on;
        } else {
            *out++ = *next == '+' ? '.' : *next;
            next++;
        }
    }
    *out = 0;
    return name;
}
