/* A kernel's packed symbols, to names for addresses. The input is the number of symbols, the size of the tokens, the
 * offsets, the tokens and the names. A byte of a name is the place of its token. */
#include "fuzz.h"

#include "base/cursor.h"
#include "image/kernel/packed_symbols.h"

static void take(struct cursor *input, size_t size, struct text *out)
{
    size = smaller(size, input->left);
    if (size)
        text_append(out, cursor_take(input, size), size);
}

static void examine(struct kallsyms *symbols)
{
    struct kernel_symbol symbol;
    kallsyms_add(symbols, "module", "", '?', UINT64_C(0xffffffff81000100));
    kallsyms_symbolize(symbols, UINT64_MAX); /* which sorts them */
    kallsyms_drop_modules(symbols);
    for (size_t index = 0; kallsyms_at(symbols, index, &symbol); index++) {
        struct symbolic_address place = kallsyms_symbolize(symbols, symbol.address);
        MUST_HOLD(*symbol.name && !strchr(symbol.name, '\033') && string_equals(symbol.module, "vmlinux"));
        MUST_HOLD(symbol.address <= INT64_MAX || (place.symbol && place.offset == 0));
    }
    kallsyms_destroy(symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    struct packed_symbols packed = {0};
    size_t count = cursor_integer(&input, 1);
    size_t token_size = cursor_integer(&input, 1);
    take(&input, count * sizeof(int32_t), &packed.offsets);
    take(&input, token_size, &packed.tokens);
    take(&input, SIZE_MAX, &packed.names);
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        uint16_t place = byte == UINT8_MAX && size % 2 ? bytes[size - 1] : byte % larger(token_size, 1);
        text_append(&packed.token_index, &place, sizeof place);
    }
    struct kallsyms *symbols = NULL;
    if (!is_refused(packed_symbols_unpack(&packed, UINT64_C(0xffffffff81000000), &symbols)))
        examine(symbols);
    text_free(&packed.offsets);
    text_free(&packed.tokens);
    text_free(&packed.names);
    text_free(&packed.token_index);
    return 0;
}
