#include "managed/node/translation.h"

/* The first opcodes start frames of JavaScript. The last repeats some operations of an earlier translation, and so does
 * any greater number. */
enum { INTERPRETED_OPCODES = 2, SCRIPT_OPCODES = 4, MOST_OPERANDS = 9, MOST_FRAMES = 256 };

struct operation {
    uint64_t opcode, operands[MOST_OPERANDS];
};

static struct operation read_operation(struct cursor *cursor, const char *operands)
{
    struct operation operation = {cursor_integer(cursor, 1)};
    size_t opcodes = strlen(operands);
    if (operation.opcode >= opcodes)
        return (struct operation){opcodes - 1, {operation.opcode - opcodes}};
    for (int index = 0; index < operands[operation.opcode] - '0'; index++)
        operation.operands[index] = cursor_leb128(cursor);
    return operation;
}

/* The lowest bit is the sign. */
static int64_t signed_operand(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

static struct cursor cursor_from(struct cursor all, uint64_t start)
{
    cursor_take(&all, start);
    return all;
}

/* It begins with how far back that earlier one is, and its counts of all frames and of JavaScript's. */
struct v8_virtual_frames v8_translation_read(struct arena *arena, struct cursor all, uint64_t start,
                                             const char *operands)
{
    struct v8_virtual_frames frames = {0};
    struct cursor own = cursor_from(all, start);
    struct operation first = read_operation(&own, operands);
    struct cursor earlier = cursor_from(all, start - first.operands[0]);
    read_operation(&earlier, operands);
    uint64_t count = signed_operand(first.operands[2]);
    for (uint64_t repeats = 0; frames.count < count && count <= MOST_FRAMES;) {
        struct operation operation = repeats ? first : read_operation(&own, operands);
        if (!repeats && operation.opcode == strlen(operands) - 1)
            repeats = operation.operands[0];
        struct operation theirs = read_operation(&earlier, operands);
        if (own.failed || (repeats && earlier.failed))
            return (struct v8_virtual_frames){0};
        operation = repeats ? theirs : operation;
        repeats -= repeats > 0;
        if (operation.opcode < SCRIPT_OPCODES)
            VECTOR_PUSH(arena, &frames,
                        (struct v8_virtual_frame){
                            operation.opcode < INTERPRETED_OPCODES ? signed_operand(operation.operands[0]) : -2,
                            signed_operand(operation.operands[1])});
    }
    return frames;
}
