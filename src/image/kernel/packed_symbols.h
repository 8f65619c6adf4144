/* Unpacks the kernel's own symbols from the tables in which it keeps them. The tables are not trusted. */
#pragma once

#include "base/text.h"
#include "image/kernel/kallsyms.h"

/* A name is a length, and that many bytes which each stand for a token. Its first letter is the symbol's type. */
struct packed_symbols {
    struct text offsets;     /* 32 bits for each symbol, from which its address follows */
    struct text names;       /* other bytes may follow the last */
    struct text tokens;      /* strings */
    struct text token_index; /* 16 bits for each byte: where its token starts */
};

/* `base` is the value of kallsyms_relative_base. Nothing else depends on where the kernel was placed. */
MUST_CHECK struct error *packed_symbols_unpack(const struct packed_symbols *packed, uint64_t base,
                                               struct kallsyms **out);
