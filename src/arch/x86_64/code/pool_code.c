/* Implements arch/pool_code.h for x86-64. Other instructions may come between these:
 *
 *     mov 8(pool), block          mov 8(pool), next
 *     mov (block), next           mov next, (block)
 *     mov next, 8(pool)           mov block, 8(pool)
 */
#include "arch/pool_code.h"

#include <string.h>

enum { OPCODE_STORE = 0x89, OPCODE_LOAD = 0x8b, OPCODE_STORE_CONSTANT = 0xc7, OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9 };
enum { NEEDS_INDEX_BYTE = 4, NO_INDEX = 0x24, RELATIVE_TO_CODE = 5 };
enum { FREE_LIST = 8, REACH = 40, LONGEST_STEP = 8 };

struct move {
    uint8_t value, base;
};

/* Whether it moves a whole register from or to `displacement(base)`. */
static bool is_move(const uint8_t *code, uint8_t opcode, uint8_t displacement, struct move *out)
{
    if (code[1] != opcode || (code[0] & 0xfa) != 0x48)
        return false;
    unsigned mode = code[2] >> 6;
    unsigned base = code[2] & 7;
    bool has_index_byte = base == NEEDS_INDEX_BYTE;
    *out = (struct move){(code[2] >> 3 & 7) | (code[0] & 4) << 1, base | (code[0] & 1) << 3};
    if (out->base == NEEDS_INDEX_BYTE || (has_index_byte && code[3] != NO_INDEX))
        return false;
    return mode ? mode == 1 && code[3 + has_index_byte] == displacement : !displacement && base != RELATIVE_TO_CODE;
}

static bool ends_step(const uint8_t *code, size_t end, struct pool_step *out)
{
    struct move first;
    struct move middle;
    struct move last;
    if (!is_move(code + end, OPCODE_STORE, FREE_LIST, &last))
        return false;
    for (size_t start = end; start-- > 0 && end - start <= REACH;) {
        if (!is_move(code + start, OPCODE_LOAD, FREE_LIST, &first) || first.base != last.base)
            continue;
        for (size_t offset = start; offset < end; offset++) {
            bool takes = is_move(code + offset, OPCODE_LOAD, 0, &middle) && middle.base == first.value &&
                         middle.value == last.value;
            if (takes || (is_move(code + offset, OPCODE_STORE, 0, &middle) && middle.value == first.value &&
                          middle.base == last.value)) {
                *out = (struct pool_step){takes ? POOL_TAKES_BLOCK : POOL_GETS_BLOCK, offset, middle.base, last.base};
                return true;
            }
        }
    }
    return false;
}

/* movl $0xffff, 36(pool) */
static bool marks_pool(const uint8_t *code)
{
    static const uint8_t rest[] = {36, 0xff, 0xff, 0, 0};
    if (code[1] != OPCODE_STORE_CONSTANT || (code[2] & 0xf8) != 0x40)
        return false;
    bool has_index_byte = (code[2] & 7) == NEEDS_INDEX_BYTE;
    return (!has_index_byte || code[0] == 0x41) && !memcmp(code + 3 + has_index_byte, rest, sizeof rest);
}

bool pool_code_next(const uint8_t *code, size_t length, size_t *position, struct pool_step *out)
{
    for (size_t offset = *position; offset + LONGEST_STEP < length; offset++) {
        if (marks_pool(code + offset))
            *out = (struct pool_step){POOL_IS_UNTOUCHED, offset + 1};
        else if (!ends_step(code, offset, out))
            continue;
        *position = offset + 1;
        return true;
    }
    return false;
}

size_t pool_code_count_calls(const uint8_t *code, size_t length, size_t target)
{
    size_t count = 0;
    for (size_t end = 1 + sizeof(int32_t); end <= length; end++) {
        int32_t distance = 0;
        memcpy(&distance, code + end - sizeof distance, sizeof distance);
        uint8_t opcode = code[end - sizeof distance - 1];
        count += end + distance == target && (opcode == OPCODE_CALL || opcode == OPCODE_JUMP);
    }
    return count;
}
