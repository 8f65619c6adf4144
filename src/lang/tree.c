#include "lang/tree.h"

struct field node_field(const struct node *node)
{
    struct field field = {.kind = FIELD_BYTES, .type = node->type, .size = type_size(node->type)};
    if (type_is_scalar(node->type)) {
        field.kind = FIELD_INTEGER;
    } else if (type_kind(node->type) == TYPE_STRING) {
        field.kind = FIELD_STRING;
        field.size = node->string_size;
    } else if (node->kind == NODE_STACK) {
        field.kind = node->field;
        /* The frames, their count, the mark of a stack that was cut short, and perhaps places and the process. */
        field.size = (node->value + 2 + (node->field == FIELD_USER_STACK ? node->value + 1 : 0)) * sizeof(uint64_t);
        /* As many of a language's frames, one more that says why they end, and an anchor for each. */
        field.size += node->has_managed_frames ? 2 * (node->value + 1) * sizeof(uint64_t) : 0;
    } else if (node->kind == NODE_SYMBOL) {
        field.kind = node->field;
        field.size = (node->field == FIELD_SYMBOL || node->field == FIELD_MODULE ? 1 : 3) * sizeof(uint64_t);
    }
    return field;
}

bool node_has_effects(const struct node *node)
{
    if (!node)
        return false;
    if (node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE)
        return true;
    VECTOR_EACH(child, &node->list)
        if (node_has_effects(*child))
            return true;
    return node_has_effects(node->condition) || node_has_effects(node->left) || node_has_effects(node->right);
}
