#include "lang/arithmetic.h"

bool operation_holds(enum operation operation, int order)
{
    switch (operation) {
    case OPERATION_EQUAL:
        return order == 0;
    case OPERATION_NOT_EQUAL:
        return order != 0;
    case OPERATION_LESS:
        return order < 0;
    case OPERATION_LESS_EQUAL:
        return order <= 0;
    case OPERATION_GREATER:
        return order > 0;
    default:
        return order >= 0;
    }
}

uint64_t operation_apply(enum operation operation, bool is_signed, uint64_t left, uint64_t right)
{
    bool by_minus_one = is_signed && right == UINT64_MAX;
    switch (operation) {
    case OPERATION_ADD:
        return left + right;
    case OPERATION_SUBTRACT:
        return left - right;
    case OPERATION_MULTIPLY:
        return left * right;
    case OPERATION_DIVIDE:
        return by_minus_one ? -left : is_signed ? (uint64_t)((int64_t)left / (int64_t)right) : left / right;
    case OPERATION_REMAINDER:
        return by_minus_one ? 0 : is_signed ? (uint64_t)((int64_t)left % (int64_t)right) : left % right;
    case OPERATION_SHIFT_LEFT:
        return left << (right & 63);
    case OPERATION_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)left >> (right & 63)) : left >> (right & 63);
    case OPERATION_BIT_AND:
        return left & right;
    case OPERATION_BIT_OR:
        return left | right;
    case OPERATION_BIT_XOR:
        return left ^ right;
    case OPERATION_AND:
        return left && right;
    case OPERATION_OR:
        return left || right;
    case OPERATION_XOR:
        return !left != !right;
    default:
        return operation_holds(operation, left == right                                                 ? 0
                                          : (is_signed ? (int64_t)left < (int64_t)right : left < right) ? -1
                                                                                                        : 1);
    }
}
